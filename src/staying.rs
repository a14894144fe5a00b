//! Leaves a worktree of `--worktree` when a command ends, and says what became of it.

use jar_runtime::live::vacating::{Left, Stay};
use jar_workspace::Project;

use crate::{Context, Output};

pub(crate) struct Staying {
    stay: Option<Stay>,
    output: Output,
}

impl Staying {
    pub(crate) fn with(context: &Context, project: &Project) -> Self {
        Self { stay: Stay::in_worktree_of(project, &context.cwd), output: context.output }
    }
}

impl Drop for Staying {
    fn drop(&mut self) {
        let Some(stay) = self.stay.take() else { return };
        let (root, branch) = (stay.root().display().to_string(), stay.branch());
        match stay.leave() {
            Ok(Left::Removed) => self.output.note(format!("removed the worktree {root}, as nothing in it has changed")),
            Ok(Left::WithWork) => self.output.note(format!("the work stays in {root}, on the branch {branch}")),
            Ok(Left::InUse) => {}
            Err(error) => self.output.warn(format!("the worktree {root} stays: {error}")),
        }
    }
}
