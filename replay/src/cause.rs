//! From a snapshot back to the call that made its changes, and to the prompt behind that.

use jar_events::diff::{Author, Snapshot};
use jar_events::tools::{Handling, ToolCall};
use jar_events::{Bodies, Event, Recorded};
use jar_journal::SessionId;
use jar_session::{Result, Session};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub session: SessionId,
    /// The `tool_call` event, or the snapshot if no call made the change.
    pub seq: u64,
    pub by: Maker,
    pub tool: Option<String>,
    /// The tool and what it acted on, in one line.
    pub call: Option<String>,
    /// The recorded agent's subagent that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    pub prompt: Option<String>,
    /// Something other than the call may have made the change.
    pub uncertain: bool,
    /// Only the text of an imported edit call says so.
    pub rebuilt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Maker {
    Call,
    Outside,
    Restore,
    Hook,
}

impl Cause {
    /// Of the snapshot at `seq`.
    pub(crate) fn of(session: &Session, seq: u64, author: &Author) -> Result<Self> {
        let by = if matches!(author, Author::Restore(_)) { Maker::Restore } else { Maker::Outside };
        let uncertain = matches!(author, Author::Uncertain { .. });
        let (tool, call, subagent, prompt) = Default::default();
        let callless = Self { session: session.id(), seq, by, tool, call, subagent, prompt, uncertain, rebuilt: false };
        if matches!(author, Author::Outside | Author::Restore(_)) {
            return Ok(callless);
        }
        if let Author::Hook(event) = author {
            let (call, prompt) = (Some(format!("{event} hook")), prompt_at(session, seq)?);
            return Ok(Self { by: Maker::Hook, tool: Some("hook".into()), call, prompt, ..callless });
        }
        // When no snapshot followed a call, the suspect is the last one that could write.
        let found = session.find_back(seq, |recorded| match recorded.event {
            Event::ToolCall(call) if author.call().map_or(call.verdict == Handling::Writes, |id| *id == call.id) => {
                Some((recorded.seq, call))
            }
            _ => None,
        })?;
        let Some((seq, call)) = found else { return Ok(callless) };
        Ok(Self { uncertain, ..Self::of_call(session, seq, &call, prompt_at(session, seq)?)? })
    }

    /// Of the `tool_call` event at `seq`.
    pub(crate) fn of_call(session: &Session, seq: u64, call: &ToolCall, prompt: Option<String>) -> Result<Self> {
        Ok(Self {
            session: session.id(),
            seq,
            by: Maker::Call,
            tool: Some(call.name.clone()),
            call: Some(jar_describe::call(&call.name, &session.text(call.arguments)?)),
            subagent: call.subagent.clone(),
            prompt,
            uncertain: false,
            rebuilt: false,
        })
    }
}

/// The last prompt that had reached the model. A later one may still have been waiting.
pub(crate) fn prompt_at(session: &Session, seq: u64) -> Result<Option<String>> {
    let delivered = session.find_back(seq, |recorded| match recorded.event {
        Event::Delivered(delivered) => Some(delivered.prompt_seq.min(seq)),
        _ => None,
    })?;
    let text = session.find_back(delivered.unwrap_or(seq), |recorded| match recorded.event {
        Event::Prompt(prompt) => Some(prompt.text),
        _ => None,
    })?;
    Ok(text.map(|text| session.text(text)).transpose()?)
}

/// A snapshot at its place in a session.
pub(crate) struct RecordedSnapshot {
    pub seq: u64,
    pub time_ms: i64,
    pub snapshot: Snapshot,
}

impl RecordedSnapshot {
    pub(crate) fn of(Recorded { seq, time_ms, event, .. }: Recorded) -> Option<Self> {
        if let Event::Snapshot(snapshot) = event { Some(Self { seq, time_ms, snapshot }) } else { None }
    }
}
