//! The actions on a task list. Each gives a new list, or refuses.

use serde::{Deserialize, Serialize};

use super::{Task, TaskStatus, Tasks};
use crate::Text;
use crate::limits::MAX_TASKS;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTask {
    pub(crate) content: String,
    #[serde(default, rename = "activeForm", skip_serializing_if = "Option::is_none")]
    pub(crate) active_form: Option<String>,
    #[serde(default)]
    pub(crate) status: TaskStatus,
    #[serde(default)]
    pub(crate) subtasks: Vec<NewTask>,
}

/// Ids look like numbers, so models also send them as numbers.
fn id<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Id {
        Number(u64),
        Text(String),
    }
    Ok(Option::deserialize(deserializer)?.map(|id| match id {
        Id::Number(number) => number.to_string(),
        Id::Text(text) => text,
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

pub(super) struct Refusal {
    pub phrase: &'static str,
    pub subject: String,
}

fn refusal(phrase: &'static str, subject: &str) -> Refusal {
    Refusal { phrase, subject: subject.into() }
}

type Store<'a> = &'a mut dyn FnMut(&str) -> Text;

pub(super) fn apply(before: &Tasks, args: &TodoArgs, store: Store<'_>) -> Result<Tasks, Refusal> {
    let mut list = before.clone();
    let id = || args.id.as_deref().ok_or_else(|| refusal("todo.needs", "id"));
    match args.action {
        TodoAction::List => {}
        TodoAction::Write => {
            list.tasks.clear();
            list.add(&args.todos, None, store)?;
        }
        TodoAction::Append if args.todos.is_empty() => return Err(refusal("todo.needs", "todos")),
        TodoAction::Append => {
            if !list.has_open() && args.parent.is_none() {
                list.tasks.clear();
            }
            list.add(&args.todos, args.parent.as_deref(), store)?;
        }
        TodoAction::Remove => list.remove(id()?)?,
        TodoAction::Start => list.set_status(id()?, TaskStatus::InProgress)?,
        TodoAction::Done => list.set_status(id()?, TaskStatus::Completed)?,
        TodoAction::Update if args.status.is_none() && args.content.is_none() => {
            return Err(refusal("todo.needs", "status or content"));
        }
        TodoAction::Update => {
            if let Some(content) = &args.content {
                let content = stored(content, store)?;
                let task = list.find(id()?)?;
                // It described the old text.
                task.active_form.take_if(|_| task.content != content);
                task.content = content;
            }
            args.status.map(|status| list.set_status(id()?, status)).transpose()?;
        }
    }
    list.tasks.iter_mut().for_each(roll_up);
    if list.leaves().count() > MAX_TASKS { Err(refusal("todo.too_many", &MAX_TASKS.to_string())) } else { Ok(list) }
}

fn stored(content: &str, store: Store<'_>) -> Result<Text, Refusal> {
    if content.trim().is_empty() { Err(refusal("todo.needs", "content")) } else { Ok(store(content.trim())) }
}

fn roll_up(task: &mut Task) {
    let all_are = |status| task.subtasks.iter().all(|subtask| subtask.status == status);
    if !task.subtasks.is_empty() {
        task.status = [TaskStatus::Pending, TaskStatus::Completed]
            .into_iter()
            .find(|status| all_are(*status))
            .unwrap_or(TaskStatus::InProgress);
    }
}

impl Tasks {
    fn find(&mut self, id: &str) -> Result<&mut Task, Refusal> {
        let found = self.tasks.iter_mut().find_map(|task| match task.id == id {
            true => Some(task),
            false => task.subtasks.iter_mut().find(|subtask| subtask.id == id),
        });
        found.ok_or_else(|| refusal("todo.unknown", id))
    }

    fn remove(&mut self, id: &str) -> Result<(), Refusal> {
        self.find(id)?;
        self.tasks.retain_mut(|task| {
            task.subtasks.retain(|subtask| subtask.id != id);
            task.id != id
        });
        Ok(())
    }

    fn set_status(&mut self, id: &str, status: TaskStatus) -> Result<(), Refusal> {
        let task = self.find(id)?;
        if !task.subtasks.is_empty() {
            return if task.status == status { Ok(()) } else { Err(refusal("todo.parent", id)) };
        }
        if status == TaskStatus::InProgress {
            self.pause_current();
        }
        self.find(id)?.status = status;
        Ok(())
    }

    fn pause_current(&mut self) {
        let current = self.current().filter(|task| task.status == TaskStatus::InProgress).map(|task| task.id.clone());
        if let Some(Ok(task)) = current.map(|id| self.find(&id)) {
            task.status = TaskStatus::Pending;
        }
    }

    fn add(&mut self, new: &[NewTask], parent: Option<&str>, store: Store<'_>) -> Result<(), Refusal> {
        let tasks = new.iter().map(|task| self.make(task, parent.is_some(), store)).collect::<Result<_, _>>()?;
        let mut added = Self { tasks, last_id: 0 };
        match added.leaves().filter(|task| task.status == TaskStatus::InProgress).count() {
            0 => {}
            1 => self.pause_current(),
            _ => return Err(refusal("todo.one_in_progress", "")),
        }
        match parent {
            None => self.tasks.append(&mut added.tasks),
            Some(id) if self.tasks.iter().any(|task| task.id == id) => self.find(id)?.subtasks.append(&mut added.tasks),
            Some(id) => return self.find(id).and(Err(refusal("todo.too_deep", id))),
        }
        Ok(())
    }

    fn make(&mut self, new: &NewTask, is_subtask: bool, store: Store<'_>) -> Result<Task, Refusal> {
        if is_subtask && !new.subtasks.is_empty() {
            return Err(refusal("todo.too_deep", &new.content));
        }
        self.last_id = self.last_id.saturating_add(1);
        let (id, content) = (self.last_id.to_string(), stored(&new.content, store)?);
        let subtasks = new.subtasks.iter().map(|subtask| self.make(subtask, true, store)).collect::<Result<_, _>>()?;
        let active_form = new.active_form.as_deref().and_then(|text| stored(text, store).ok());
        Ok(Task { id, content, active_form, status: new.status, subtasks })
    }
}
