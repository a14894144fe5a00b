//! A scratch project for the user's own command on the user's own session, which keeps their rights and variables.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use jar_runtime::platform::sandbox;
use jar_session::Result;
use jar_workspace::{RelPath, real_or_given};

use super::{Grants, Plan, Scratch, failed_to};

/// These would lead git to the user's repository, and cargo to what was built from today's source.
const LEADING_AWAY: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "CARGO_TARGET_DIR"];

impl Scratch {
    /// Where there are namespaces, its commands find it in the place of today's project.
    pub(crate) fn attended(plan: &Plan<'_>) -> Result<Self> {
        let holds_home = |top: &Path| env::home_dir().is_some_and(|home| home.starts_with(top));
        let can_substitute = sandbox::is_available() && sandbox::can_isolate();
        let today = plan.project.map(real_or_given);
        let stands_at = today.filter(|top| can_substitute && !holds_home(top) && !env::temp_dir().starts_with(top));
        let grants = Grants { unconfined: true, ..plan.grants.clone() };
        Self::lay_out(&Plan { grants: &grants, git: plan.git.clone(), ..*plan }, stands_at, None)
    }

    /// `below` if the files have that directory, and else the top.
    pub fn directory(&self, below: &RelPath) -> RelPath {
        let location = self.area.project().join(below.as_path());
        if location.is_dir() && real_or_given(&location) == location { below.clone() } else { RelPath::default() }
    }

    /// For a scratch project that is attended. `words` must not be empty.
    pub fn command(&self, words: &[OsString], cwd: &RelPath) -> Result<Command> {
        let mut command = Command::new(self.lead_here(&words[0]));
        command.args(words[1..].iter().map(|word| self.lead_here(word)));
        command.envs(env::vars_os().map(|(name, value)| (name, self.lead_here(&value))));
        for name in LEADING_AWAY {
            command.env_remove(name);
        }
        let (project, cwd) = (self.area.project(), self.seen_root.join(cwd.as_path()));
        command.env("PWD", cwd.components().as_path());
        command.envs(self.redirection(env::var_os("PYTHONPATH").map(|value| self.lead_here(&value))));
        if self.seen_root == project {
            command.current_dir(cwd);
        } else {
            sandbox::substitute(&mut command, &project, &self.seen_root, &cwd).map_err(failed_to("show the files"))?;
        }
        Ok(command)
    }
}
