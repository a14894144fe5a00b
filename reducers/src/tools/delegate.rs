//! The `delegate` tool.

use jar_events::workers::Context;

use super::{Deserialize, JsonSchema, Tool, ToolVerdict};
use crate::Correction;

pub(super) const TOOL: Tool<DelegateArgs> = Tool {
    description: "Start workers on tasks that can run beside you. It returns at once, and each result reaches you by \
        itself. Contexts: fresh knows only its prompt and reads; fork knows this conversation and reads; worktree \
        knows it too and edits a private copy of the files, which reaches yours only when you stop that worker. \
        Presets: explore (find things in the code), librarian (outside sources), advisor, debugger, reviewer, task (a \
        slice of work, in a worktree).",
    offer: "delegate (parallel workers)",
    subject: |delegate| delegate.tasks().next().map(|task| task.prompt.clone()).unwrap_or_default(),
    added_by: Some(Correction::Workers),
    claude_names: &["Agent", "Task"],
    ..Tool::new("delegate", ToolVerdict::Workflow)
};

/// Models also send a single task at the top level.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct DelegateArgs {
    #[serde(default)]
    #[schemars(!default)]
    pub(crate) tasks: Vec<Task>,
    #[serde(flatten)]
    #[schemars(skip)]
    single: Option<Task>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Task {
    pub prompt: String,
    pub context: Option<Context>,
    pub preset: Option<String>,
    /// A model role
    pub role: Option<String>,
    /// Only these
    #[serde(default)]
    pub tools: Vec<String>,
    /// To preload
    #[serde(default)]
    pub skills: Vec<String>,
}

impl DelegateArgs {
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().chain(&self.single)
    }
}
