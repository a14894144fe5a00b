//! The task list, the plan and the review load of an imported session.

use jar_reducers::Text;
use jar_reducers::plan::{Plan, PlanStatus};
use jar_reducers::review_load::{Charge, price};
use jar_reducers::tasks::{Task, TaskStatus, Tasks};
use jar_reducers::tools::HostCall;

use super::Transcriber;
use crate::Result;

impl Transcriber<'_> {
    pub(crate) fn tasks(&mut self, list: &[(impl AsRef<str>, TaskStatus)]) -> Result<()> {
        let list = list.iter().map(|(content, status)| (self.text(content.as_ref()), *status)).collect();
        relisted(&self.past.state.tasks, list).map_or(Ok(()), |tasks| self.emit(tasks))
    }

    /// A new text is a new revision. A session that ends with a plan drafted or submitted resumes read-only.
    pub(crate) fn plan(&mut self, text: &str, status: PlanStatus) -> Result<()> {
        let (text, before) = (Some(self.text(text)), &self.past.state.plan);
        let revision = before.revision + u32::from(text != before.text);
        self.emit(Plan { status, text, revision, ..Plan::default() })
    }

    pub(super) fn charge(&self, tool: &str, arguments: &str) -> Option<Charge> {
        price(&self.past.state, &HostCall::of_another_agent(tool, arguments)?)
    }
}

/// Replaces the list, unless it is the same. A task whose content is unchanged keeps its id, and only the first in
/// progress stays so.
pub(crate) fn relisted(before: &Tasks, list: Vec<(Text, TaskStatus)>) -> Option<Tasks> {
    let Tasks { tasks: mut unmatched, mut last_id } = before.clone();
    let mut tasks: Vec<Task> = Vec::new();
    for (content, status) in list {
        let id = if let Some(at) = unmatched.iter().position(|task| task.content == content) {
            unmatched.remove(at).id
        } else {
            last_id += 1;
            last_id.to_string()
        };
        let must_wait = status == TaskStatus::InProgress && tasks.iter().any(|task| task.status == status);
        let status = if must_wait { TaskStatus::Pending } else { status };
        tasks.push(Task { id, content, status, subtasks: Vec::new() });
    }
    (tasks != before.tasks).then_some(Tasks { tasks, last_id })
}
