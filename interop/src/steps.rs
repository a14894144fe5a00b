//! A conversation as plain steps, for the formats that rewrite or nest their records.
//!
//! A reader settles what each record finally says, and the steps are then stored as any file's records are.

use std::borrow::Cow;
use std::collections::HashSet;

use jar_events::conversation::Topic;
use jar_events::foreign::Imported;
use jar_events::message::{Block, Failure, Seal, Stop};
use jar_events::models::{Dialect, ModelId};
use jar_events::tasks::TaskStatus;
use jar_events::turn::Ending;
use jar_events::usage::Spend;
use jar_journal::SessionId;
use jar_reducers::limits::MAX_IMPORT_BLOCKS;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::conversations::{SourceConversation, adopt};
use crate::documents::Loose;
use crate::import::Filing;
use crate::lines::{Lines, Position};
use crate::outline::{Index, Node, Outline};
use crate::queue::Turn;
use crate::transcriber::{Content, Outcome, Response, Transcriber};
use crate::{Agent, Error, Importer, Report, Result};

#[derive(Serialize, Deserialize)]
pub(crate) enum Step {
    Prompt(Said),
    /// Words that the model read, and the user did not type.
    Notice(Said),
    Reply(Reply),
    Answer(Answer),
    Tasks(Vec<(String, TaskStatus)>),
    Compaction {
        summary: String,
        first_kept: Option<Index>,
    },
    /// The model now reads `replacement`, or nothing, in the place of an earlier step.
    Revision {
        target: Index,
        replacement: Option<String>,
    },
    Spent {
        purpose: String,
        model: Option<ModelId>,
        spend: Spend,
    },
    Stop(Ending),
    /// A record that stays out of the context.
    Kept {
        kind: String,
        known: bool,
        record: String,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Said {
    pub text: String,
    /// In base 64. An empty one stands for an attachment that cannot be had.
    pub images: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    pub model: ModelId,
    blocks: Vec<Block<String>>,
    #[serde(skip)]
    call_ids: HashSet<String>,
    pub spend: Spend,
    /// By default it follows from whether there are calls.
    pub stop: Option<Stop>,
    pub failure: Option<(Failure, String)>,
}

/// A call's result.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub call: String,
    pub said: Said,
    pub is_error: bool,
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    /// All of an output that the model saw a part of.
    pub whole: Option<String>,
    /// The file that the call changed, as it was before.
    pub original: Option<String>,
    pub overwrites: bool,
}

impl Step {
    pub(crate) fn kept(kind: &str, known: bool, record: &Value) -> Self {
        Self::Kept { kind: kind.into(), known, record: record.to_string() }
    }

    /// From a to-do tool's list, whose items have their text under `key`. Cancelled ones are left out.
    pub(crate) fn tasks(todos: &[Value], key: &str) -> Self {
        let wanted = todos.iter().filter(|todo| todo["status"] != "cancelled" && todo[key].is_string());
        let task =
            |todo: &Value| (todo[key].text().to_owned(), TaskStatus::deserialize(&todo["status"]).unwrap_or_default());
        Self::Tasks(wanted.map(task).collect())
    }
}

impl Said {
    pub(crate) fn of(text: &str) -> Self {
        Self { text: text.into(), images: Vec::new() }
    }

    pub(crate) fn add(&mut self, text: &str) {
        if !self.text.is_empty() && !text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(text);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.images.is_empty()
    }

    fn content(&self, out: &mut Transcriber<'_>) -> Content<'_> {
        let mut content = Content::default();
        content.add_text(self.text.as_str().into());
        for image in &self.images {
            content.add_image(image);
        }
        if content.is_partial {
            out.warn("it has an image or another part that cannot be sent to a model, which stays out of the context");
        }
        content
    }
}

pub(crate) fn model(provider: &str, name: &str) -> ModelId {
    let known = |name: &str| if name.is_empty() { "unknown" } else { name }.to_owned();
    ModelId { provider: known(provider), name: known(name), dialect: Dialect::Chat }
}

impl Reply {
    pub(crate) fn new(model: ModelId, spend: Spend) -> Self {
        Self { model, blocks: Vec::new(), call_ids: HashSet::new(), spend, stop: None, failure: None }
    }

    pub(crate) fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.blocks.push(Block::text(text.into()));
        }
    }

    pub(crate) fn think(&mut self, text: &str) {
        if !text.is_empty() {
            self.blocks.push(Block::Thinking { text: text.into(), seal: Seal::None });
        }
    }

    /// Returns the call's id, which is `id` unless that is empty or taken. Free text becomes `{"input": TEXT}`.
    pub(crate) fn call(&mut self, id: &str, name: &str, arguments: &Value) -> String {
        let mut id = id.to_owned();
        while id.is_empty() || !self.call_ids.insert(id.clone()) {
            id = format!("{id}_{}", self.blocks.len());
        }
        let arguments = match arguments {
            Value::Null => "{}".to_owned(),
            Value::Object(_) => arguments.to_string(),
            Value::String(text) if serde_json::from_str(text).is_ok_and(|inner: Value| inner.is_object()) => {
                text.clone()
            }
            other => json!({ "input": other }).to_string(),
        };
        self.blocks.push(Block::ToolCall { id: id.as_str().into(), name: name.into(), arguments, item: None });
        id
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.blocks.iter().any(Block::is_call)
    }
}

pub(crate) struct Conversation {
    agent: Agent,
    imported: Imported,
    started_ms: Option<i64>,
    /// The agent's id for the conversation whose subagent this is.
    pub parent: Option<String>,
    /// The step that the next one continues. Setting it back begins a branch.
    pub tip: Option<Index>,
    /// Whether the next steps are copies from another session, which counts them.
    pub is_inherited: bool,
    outline: Outline,
    text: Vec<u8>,
    line: u64,
    time_ms: Option<i64>,
    has_words: bool,
    /// A step has more calls, texts or results than the cap, so it will be refused.
    is_too_large: bool,
}

impl Conversation {
    pub(crate) fn new(agent: Agent, id: &str, cwd: &str, started_ms: Option<i64>) -> Self {
        Self {
            agent,
            imported: Imported { agent: agent.name().into(), source_id: id.into(), cwd: cwd.into() },
            started_ms,
            parent: None,
            tip: None,
            is_inherited: false,
            outline: Outline::default(),
            text: Vec::new(),
            line: 0,
            time_ms: None,
            has_words: false,
            is_too_large: false,
        }
    }

    /// Places the next steps. In a document, a message's number stands for its line.
    pub(crate) fn at(&mut self, line: u64, time_ms: Option<i64>) {
        self.line = line;
        self.at_time(time_ms);
    }

    pub(crate) fn at_time(&mut self, time_ms: Option<i64>) {
        self.time_ms = time_ms;
        self.started_ms = self.started_ms.or(time_ms);
    }

    pub(crate) fn next_index(&self) -> Index {
        self.outline.len()
    }

    /// Counts one step's calls, texts or results. False once [`Self::store`] is sure to refuse, so a reader may stop.
    pub(crate) fn admits(&mut self, blocks: usize) -> bool {
        self.is_too_large |= blocks > MAX_IMPORT_BLOCKS;
        !self.is_too_large
    }

    pub(crate) fn push(&mut self, mut step: Step) {
        if self.is_inherited
            && let Step::Reply(Reply { spend, .. }) | Step::Spent { spend, .. } = &mut step
        {
            *spend = Spend::default();
        }
        self.has_words |= matches!(step, Step::Prompt(_) | Step::Reply(_));
        if let Step::Reply(reply) = &step {
            self.admits(reply.blocks.len());
        }
        let offset = self.text.len() as u64;
        serde_json::to_writer(&mut self.text, &(self.time_ms, step)).expect("a step has only strings for keys");
        self.text.push(b'\n');
        let (ordinal, len) = (self.outline.len() as u64 + 1, self.text.len() as u64 - offset);
        let position = Position { line: self.line, ordinal, offset, len };
        self.tip = Some(self.outline.push(Node { position, torn_bytes: 0, inherited: self.is_inherited }, self.tip));
    }

    /// Adds its sessions and totals to `report`, and returns its active branch. Without words it is not stored.
    pub(crate) fn store(self, importer: &Importer, turn: &Turn<'_>, report: &mut Report) -> Result<Option<SessionId>> {
        if self.is_too_large {
            let found = format!("one step with more than {MAX_IMPORT_BLOCKS} calls, texts or results");
            return Err(Error::TooLarge { path: report.source.clone().into(), found });
        }
        if !self.has_words {
            return Ok(None);
        }
        let Self { agent, imported, started_ms, parent, outline, text, .. } = self;
        let store = importer.journal();
        let own = SourceConversation::new(store, agent, &imported.source_id);
        let parent = parent.map(|id| SourceConversation::new(store, agent, &id));
        if parent.is_some() {
            turn.wait_for_earlier();
        }
        let owner = parent.as_ref().map(SourceConversation::session).transpose()?.flatten();
        let filing = Filing { started_ms: started_ms.unwrap_or_default(), imported, name: None, owner };
        let mut lines = Lines::made_from(report.source.as_ref(), &text)?;
        let earlier = std::mem::take(&mut report.sessions);
        importer.store(turn, filing, &outline, &mut lines, report, transcribe)?;
        let sessions = std::mem::replace(&mut report.sessions, earlier);
        turn.wait_for_earlier();
        if let Some(active) = sessions.first() {
            own.arrive(*active)?;
        }
        match (owner, parent) {
            (Some(owner), _) => adopt(store, owner, &sessions)?,
            (None, Some(parent)) => parent.claim(&sessions)?,
            (None, None) => {}
        }
        report.sessions.extend(&sessions);
        let mut seen = HashSet::new();
        report.sessions.retain(|id| seen.insert(*id));
        Ok(sessions.first().copied())
    }
}

fn transcribe(out: &mut Transcriber<'_>, record: &str) -> Result<()> {
    let Ok((time_ms, step)) = serde_json::from_str::<(Option<i64>, Step)>(record) else {
        out.skip("it could not be read back");
        return Ok(());
    };
    out.set_time(time_ms);
    match step {
        Step::Prompt(said) => {
            let content = said.content(out);
            out.prompt(&content)
        }
        Step::Notice(said) if said.images.is_empty() => out.notice(Topic::Imported, &said.text),
        Step::Notice(said) => {
            let content = said.content(out);
            out.notice_with_images(&content)
        }
        Step::Reply(reply) => {
            let stop = if reply.has_calls() { Stop::ToolUse } else { reply.stop.unwrap_or(Stop::Done) };
            let blocks = reply.blocks.iter().map(|block| block.map(|text| Cow::Owned(text.clone()))).collect();
            let response = Response { model: reply.model, blocks, spend: reply.spend };
            match reply.failure {
                Some((failure, message)) => out.failed_response(response, failure, &message),
                None => out.response(response, stop),
            }
        }
        Step::Answer(Answer { call, said, is_error, exit_code, duration_ms, whole, original, overwrites }) => {
            let is_error = is_error || exit_code.is_some_and(|code| code != 0);
            let outcome = Outcome { call: &call, content: said.content(out), is_error, exit_code, duration_ms };
            out.file_before(&call, || original, || overwrites);
            if out.cut_result(&outcome, whole.as_deref())? { Ok(()) } else { out.foreign("result", true, record) }
        }
        Step::Tasks(list) => out.tasks(&list),
        Step::Compaction { summary, first_kept } => out.compaction(&summary, first_kept),
        Step::Revision { target, replacement } => out.context_edit(record, Some(target), replacement.as_deref()),
        Step::Spent { purpose, model, spend } => out.spent(&purpose, model, spend),
        Step::Stop(ending) => out.stop_turn(ending),
        Step::Kept { kind, known, record } => out.foreign(&kind, known, &record),
    }
}
