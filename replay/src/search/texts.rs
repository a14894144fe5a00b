//! The text by which an event is found.

use std::collections::HashSet;
use std::ops::ControlFlow;

use jar_describe::calls;
use jar_events::diff::{Author, Snapshot};
use jar_events::message::Block;
use jar_events::{Blob, Bodies, Event, Recorded, Text};
use jar_hash::Hash;
use jar_journal::Objects;
use jar_reducers::limits::{MAX_SEARCHED_DIFF_BYTES, MAX_SEARCHED_FILE_BYTES};
use jar_reducers::paths::may_hold_secrets;
use jar_reducers::plain::without_escapes;
use jar_reducers::state::message;
use jar_reducers::tools::reading::Kind;
use jar_session::Session;
use jar_session::changes::snapshot_before;
use jar_workspace::{RelPath, lookup};

/// Events of other kinds need not be decoded.
pub(super) const KINDS: [&str; 8] =
    ["prompt", "model_response", "tool_call", "tool_result", "snapshot", "note", "command_started", "command_finished"];
/// A call that edits files lies this near to the snapshot of its work.
const CALL_WITHIN_EVENTS: u64 = 8;
/// The one character that stands for `ESC [`.
const CSI: &[u8] = "\u{9b}".as_bytes();

/// What sort of text it is. The index keeps these numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Prompt,
    Answer,
    Call,
    Output,
    Diff,
    Note,
    /// One that the user ran, or its output.
    Command,
}

impl Sort {
    pub(super) const ALL: [Self; 7] =
        [Self::Prompt, Self::Answer, Self::Call, Self::Output, Self::Diff, Self::Note, Self::Command];
}

pub(super) struct Searchable {
    pub sort: Sort,
    pub text: String,
    pub tool: Option<String>,
}

pub(super) fn searchable(session: &Session, recorded: &Recorded) -> Option<Searchable> {
    let read = |text: Text| session.text(text).ok();
    let read_whole =
        |cut: Text, whole: Option<Blob>| read(whole.map_or(cut, |Blob { hash, bytes }| Text { hash, bytes }));
    let (sort, text, tool) = match &recorded.event {
        Event::Prompt(prompt) => (Sort::Prompt, read(prompt.text)?, None),
        Event::ModelResponse(response) if response.blocks.iter().any(|block| matches!(block, Block::Text { .. })) => {
            (Sort::Answer, message::spoken(&response.blocks, session).ok()?, None)
        }
        Event::ToolCall(call) if Kind::of(&call.name) == Kind::Script => {
            (Sort::Call, calls::details(&call.name, &read(call.arguments)?), Some(&call.name))
        }
        Event::ToolCall(call) => (Sort::Call, unescaped(read(call.arguments)?), Some(&call.name)),
        Event::ToolResult(result) => {
            (Sort::Output, calls::answer(result, &read_whole(result.output, result.whole)?).text, Some(&result.name))
        }
        Event::Snapshot(snapshot) => (Sort::Diff, diff(session, recorded.seq, snapshot)?, None),
        Event::Note(note) => (Sort::Note, read(note.text)?, None),
        Event::CommandStarted(command) if !command.private => (Sort::Command, read(command.line)?, None),
        Event::CommandFinished(command) => {
            match session.events(command.started_seq..=command.started_seq).ok()?.pop()? {
                Recorded { event: Event::CommandStarted(started), .. } if !started.private => {
                    (Sort::Command, read_whole(command.output, command.whole)?, None)
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(Searchable { sort, text: uncoloured(text), tool: tool.cloned() })
}

/// An escape sequence ends in a letter, which would join the word after it.
fn uncoloured(text: String) -> String {
    if memchr::memchr(0x1b, text.as_bytes()).is_none() && memchr::memmem::find(text.as_bytes(), CSI).is_none() {
        return text;
    }
    // These part words, and would go with the escapes.
    without_escapes(&text.replace(['\r', '\0', '\x0b', '\x0c'], "\n"))
}

/// The strings of a JSON text, so that a word after `\n` is still that word.
fn unescaped(arguments: String) -> String {
    fn strings(value: &serde_json::Value) -> Vec<&str> {
        match value {
            serde_json::Value::String(text) => vec![text],
            serde_json::Value::Array(items) => items.iter().flat_map(strings).collect(),
            serde_json::Value::Object(fields) => fields.values().flat_map(strings).collect(),
            _ => Vec::new(),
        }
    }
    serde_json::from_str(&arguments).map_or(arguments, |value| strings(&value).join("\n"))
}

/// The files that a command or a hook changed, each with the lines that it lost and gained.
fn diff(session: &Session, seq: u64, snapshot: &Snapshot) -> Option<String> {
    let is_others = matches!(snapshot.by, Author::Outside | Author::Restore(_));
    if is_others || snapshot.changes.is_empty() || is_spelt_out_by_call(session, seq, snapshot) {
        return None;
    }
    let (before, mut text) = (snapshot_before(session, seq, snapshot).ok()??, String::new());
    for change in snapshot.changes.iter().filter(|change| !snapshot.is_brought(&change.path)) {
        text.extend([change.path.as_str(), "\n"]);
        let is_secret = may_hold_secrets(&change.path) || change.renamed_from.as_deref().is_some_and(may_hold_secrets);
        if change.binary || is_secret || text.len() > MAX_SEARCHED_DIFF_BYTES {
            continue;
        }
        let contents = |tree| contents(session, tree, &change.path, MAX_SEARCHED_FILE_BYTES);
        let (Some(old), Some(new)) = (contents(before.tree.0), contents(snapshot.tree.0)) else { continue };
        for (sign, side, other) in [("-", &old, &new), ("+", &new, &old)] {
            let kept: HashSet<&str> = other.lines().collect();
            for line in side.lines().filter(|line| !kept.contains(line)) {
                text.extend([sign, line, "\n"]);
            }
        }
    }
    Some(text)
}

/// The arguments of a write or an edit have its lines already, and one hit is enough.
fn is_spelt_out_by_call(session: &Session, seq: u64, snapshot: &Snapshot) -> bool {
    let Author::Call(id) = &snapshot.by else { return false };
    let mut is_edit = false;
    let scanned = session.scan(seq.saturating_sub(CALL_WITHIN_EVENTS)..seq, |recorded| {
        if let Event::ToolCall(call) = recorded.event
            && call.id == *id
        {
            is_edit = matches!(Kind::of(&call.name), Kind::Write | Kind::Edit | Kind::Patch);
        }
        ControlFlow::Continue(())
    });
    scanned.is_ok() && is_edit
}

/// Empty if there is no such file.
pub(crate) fn contents(session: &Session, tree: Hash, path: &str, max_bytes: u64) -> Option<String> {
    match lookup(session, tree, &path.parse::<RelPath>().ok()?).ok()? {
        Some(file) if file.size > max_bytes => None,
        Some(file) => Some(String::from_utf8_lossy(&session.object(&file.hash).ok()?).into_owned()),
        None => Some(String::new()),
    }
}
