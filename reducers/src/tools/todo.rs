//! The `todo` tool.

use jar_events::plan::PlanStatus;
use jar_events::tasks::TaskStatus;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::args::Call;
use super::malformed::{Fault, Malformed, fields};
use super::worker::Spelled;
use super::{JsonSchema, Share, Tool, ToolVerdict, schema, verb};
use crate::Correction;

pub(super) const TOOL: Tool<TodoArgs> = Tool {
    description: "Keep the task list for work of several steps. write replaces the list; append adds todos, below \
        parent if given; update, start, done and remove take an id. One task is in progress at a time, and a parent's \
        status follows its subtasks. Mark each task done as you finish it.",
    offer: "todo (a task list for long work)",
    is_in_use: |state| state.tasks.has_open(),
    subject: |todo| format!("{} {}", verb(todo.action), todo.id.unwrap_or_default().to_lowercase()),
    is_needed: |state| state.goal.is_some() || state.plan.status != PlanStatus::None,
    added_by: Some(Correction::WorkflowTools),
    share: Some(Share::Own(3)),
    ruled_as: Some("TodoWrite"),
    ..Tool::read_by(read, schema::of::<TodoArgs>, "todo", ToolVerdict::Workflow)
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TodoArgs {
    pub action: TodoAction,
    #[serde(default)]
    pub todos: Vec<NewTask>,
    #[serde(default, deserialize_with = "id")]
    pub id: Option<String>,
    pub status: Option<TaskStatus>,
    pub content: Option<String>,
    #[serde(default, deserialize_with = "id")]
    pub parent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoAction {
    Write,
    Update,
    Append,
    Remove,
    Start,
    Done,
    List,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewTask {
    pub content: String,
    /// Shown while in progress
    #[serde(default, rename = "activeForm", skip_serializing_if = "Option::is_none")]
    pub active_form: Option<String>,
    #[serde(default)]
    pub status: TaskStatus,
    #[serde(default)]
    #[schemars(with = "Vec<Subtask>")]
    pub subtasks: Vec<NewTask>,
}

/// What the schema shows of a task below another, as not every provider follows a reference.
#[derive(JsonSchema)]
pub struct Subtask {
    pub content: String,
}

fn read(arguments: &Value) -> Result<Call, Malformed> {
    // A misnamed list would otherwise read as an empty one, and wipe the tasks.
    if arguments["action"] == "write" && arguments["todos"].is_null() {
        return Err(Fault::Missing.at("todos"));
    }
    fields::<TodoArgs>(arguments).map(Call::from)
}

/// Ids look like numbers, so models also send them as numbers.
fn id<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|id| match id {
        Spelled::Number(number) => number.to_string(),
        Spelled::Word(text) => text,
    }))
}

impl TodoArgs {
    pub fn new(action: TodoAction) -> Self {
        Self { action, todos: Vec::new(), id: None, status: None, content: None, parent: None }
    }
}

impl NewTask {
    pub fn pending(content: &str) -> Self {
        Self { content: content.into(), active_form: None, status: TaskStatus::Pending, subtasks: Vec::new() }
    }
}
