//! The task list, the plan and the review load of an imported session.

use jar_reducers::plan::{Plan, PlanStatus};
use jar_reducers::review_load::{Charge, price};
use jar_reducers::tasks::{Task, TaskStatus, Tasks};
use jar_reducers::tools::HostCall;

use super::Transcriber;
use crate::Result;

impl Transcriber<'_> {
    /// Replaces the list. A task whose content is unchanged keeps its id, and only the first in progress stays so.
    pub(crate) fn tasks(&mut self, list: &[(impl AsRef<str>, TaskStatus)]) -> Result<()> {
        let Tasks { tasks: mut unmatched, mut last_id } = Tasks::clone(&self.past.state.tasks);
        let mut tasks: Vec<Task> = Vec::new();
        for (content, status) in list {
            let content = self.text(content.as_ref());
            let id = if let Some(at) = unmatched.iter().position(|task| task.content == content) {
                unmatched.remove(at).id
            } else {
                last_id += 1;
                last_id.to_string()
            };
            let must_wait = *status == TaskStatus::InProgress && tasks.iter().any(|task| task.status == *status);
            let status = if must_wait { TaskStatus::Pending } else { *status };
            tasks.push(Task { id, content, status, subtasks: Vec::new() });
        }
        if tasks == self.past.state.tasks.tasks { Ok(()) } else { self.emit(Tasks { tasks, last_id }) }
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
