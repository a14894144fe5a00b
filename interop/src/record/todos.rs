//! What the agents' to-do tools do to their list.

use jar_events::hook_ledger::Todo;
use jar_events::tasks::TaskStatus;
use serde::Deserialize;
use serde_json::Value;

/// Elsewhere `description` is the detail beside a subject.
fn described(item: &Value) -> Option<Todo> {
    let status = TaskStatus::deserialize(&item["status"]).ok()?;
    Some(Todo { id: None, content: item["description"].as_str()?.into(), status })
}

pub(super) enum Edit {
    Replace(Vec<Todo>),
    Add(Todo),
    Update { id: Option<String>, content: Option<String>, status: Option<TaskStatus> },
    Delete { id: Option<String> },
}

impl Edit {
    /// Of a call that has succeeded.
    pub(super) fn of(tool: &str, input: &Value, response: &Value) -> Option<Self> {
        let list = |name| Some(input.get(name)?.as_array()?.iter().flat_map(Todo::deserialize).collect());
        // Written as a string or as a number.
        let id = |id: &Value| id.as_str().map(String::from).or_else(|| Some(id.as_u64()?.to_string()));
        Some(match tool {
            _ if response["success"] == false => return None,
            "TodoWrite" | "todowrite" => Self::Replace(list("todos")?),
            "write_todos" => Self::Replace(input["todos"].as_array()?.iter().filter_map(described).collect()),
            "update_plan" => Self::Replace(list("plan")?),
            "TaskCreate" => Self::Add(Todo { id: id(&response["task"]["id"]), ..Todo::deserialize(input).ok()? }),
            "TaskUpdate" if input["status"] == "deleted" => Self::Delete { id: id(&input["taskId"]) },
            "TaskUpdate" => Self::Update {
                id: id(&input["taskId"]),
                content: input["subject"].as_str().map(String::from),
                status: TaskStatus::deserialize(&input["status"]).ok(),
            },
            _ => return None,
        })
    }

    pub(super) fn apply(self, list: &mut Vec<Todo>) {
        match self {
            Self::Replace(todos) => *list = todos,
            Self::Add(todo) => list.push(todo),
            Self::Delete { id } => list.retain(|todo| todo.id != id),
            Self::Update { id, content, status } => {
                if let Some(todo) = list.iter_mut().rfind(|todo| todo.id == id) {
                    todo.status = status.unwrap_or(todo.status);
                    todo.content = content.unwrap_or_else(|| todo.content.clone());
                }
            }
        }
    }
}
