//! Words and phrases across sessions. The index narrows the events down, and their text confirms each hit.

use std::collections::{BTreeSet, HashMap};

use jar_journal::{CatalogRow, History, Posting, RecordRef, SessionId, Store, Table};
use jar_reducers::message::Block;
use jar_reducers::plain::one_line;
use jar_reducers::{Bodies, Event, Recorded, Text, describe};
use jar_runtime::session::codec::from_record;
use jar_runtime::{Error, Result, Session};
use serde::Serialize;

use crate::rfc3339;

const WORDS: Table = Table { name: "words.1", keys };
const KINDS: [&str; 4] = ["prompt", "model_response", "tool_call", "tool_result"];
/// Longer runs are encoded data, which nobody types.
const MAX_WORD_BYTES: usize = 80;
const SNIPPET_BEFORE_BYTES: usize = 50;
const SNIPPET_COLUMNS: usize = 160;

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Each is a word, or several that must follow each other. All must occur in one event.
    phrases: Vec<Vec<String>>,
    /// Only this tool's calls and results.
    pub tool: Option<String>,
    /// Only in sessions with a call that names this path.
    pub file: Option<String>,
    pub since_ms: Option<i64>,
    pub until_ms: Option<i64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    #[serde(rename = "ref")]
    pub reference: String,
    pub session: SessionId,
    pub seq: u64,
    pub time: String,
    pub agent: String,
    pub title: Option<String>,
    pub kind: String,
    pub tool: Option<String>,
    pub snippet: String,
}

/// What was found, and why some sessions could not be searched.
pub struct Found {
    pub hits: Vec<Hit>,
    pub problems: Vec<String>,
}

/// Each word in lower case, with its offset.
fn words(text: &str) -> impl Iterator<Item = (usize, String)> {
    let runs = text.split(|c: char| !c.is_alphanumeric()).filter(|run| (1..=MAX_WORD_BYTES).contains(&run.len()));
    runs.map(|run| (run.as_ptr() as usize - text.as_ptr() as usize, run.to_lowercase()))
}

impl Query {
    /// Words, and phrases in double quotes. `None` if there is no word in it.
    pub fn parse(text: &str) -> Option<Self> {
        let parts = text.split('"').enumerate().flat_map(|(position, part)| match position % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let phrases = parts.map(|part| words(part).map(|(_, word)| word).collect::<Vec<_>>());
        let phrases: Vec<_> = phrases.filter(|phrase| !phrase.is_empty()).collect();
        (!phrases.is_empty()).then(|| Self { phrases, ..Self::default() })
    }

    /// Where the first phrase stands, if `text` has them all.
    fn find_in(&self, text: &str) -> Option<usize> {
        let all: Vec<_> = words(text).collect();
        let find =
            |phrase: &Vec<String>| all.windows(phrase.len()).find(|run| run.iter().map(|(_, word)| word).eq(phrase));
        self.phrases.iter().map(|phrase| Some(find(phrase)?[0].0)).collect::<Option<Vec<_>>>()?.first().copied()
    }
}

/// `jar`, or the agent that an import came from.
pub fn agent_of(row: &CatalogRow) -> &str {
    row.source.as_deref().and_then(|source| source.split(':').next()).unwrap_or("jar")
}

/// The text of an event that can be found, and its tool.
fn searchable(event: &Event, bodies: &dyn Bodies) -> Option<(String, Option<String>)> {
    let read = |text: Text| bodies.text(text).ok();
    match event {
        Event::Prompt(prompt) => Some((read(prompt.text)?, None)),
        Event::ModelResponse(response) if response.blocks.iter().any(|block| matches!(block, Block::Text { .. })) => {
            Some((describe::spoken(&response.blocks, bodies).ok()?, None))
        }
        Event::ToolCall(call) => Some((unescaped(read(call.arguments)?), Some(call.name.clone()))),
        Event::ToolResult(result) => {
            let whole = result.whole.map(|blob| Text { hash: blob.hash, bytes: blob.bytes });
            Some((read(whole.unwrap_or(result.output))?, Some(result.name.clone())))
        }
        _ => None,
    }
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

fn keys(history: &History, record: &RecordRef<'_>) -> Vec<Vec<u8>> {
    let event = KINDS.contains(&record.kind).then(|| from_record(0, record).ok()).flatten();
    let text = event.and_then(|recorded| searchable(&recorded.event, &Session::from(history.clone())));
    let distinct: BTreeSet<_> = text.iter().flat_map(|(text, _)| words(text)).map(|(_, word)| word).collect();
    distinct.into_iter().map(String::into_bytes).collect()
}

/// The first `limit` hits in the sessions that are `wanted`: the newest session first, and its newest event first.
pub fn search(
    store: &Store,
    query: &Query,
    mut wanted: impl FnMut(&CatalogRow) -> bool,
    limit: usize,
) -> Result<Found> {
    let mut rows = HashMap::new();
    let mut index = store.index(WORDS, |row| {
        let is_wanted = query.since_ms.is_none_or(|since_ms| row.updated_ms >= since_ms) && wanted(row);
        rows.extend(is_wanted.then(|| (row.id, row.clone())));
        is_wanted
    })?;
    let mut holding_all = |query: &Query| {
        let postings = query.phrases.iter().flatten().map(|word| index.find(word.as_bytes()));
        let both = |kept: Vec<Posting>, next: Vec<Posting>| {
            kept.into_iter().filter(|p| next.binary_search(p).is_ok()).collect()
        };
        postings.reduce(both).unwrap_or_default()
    };
    let mut candidates = holding_all(query);
    let file = query.file.as_ref().and_then(|path| Query::parse(&format!("\"{}\"", path.replace('"', " "))));
    let naming_file = file.map(|file| (holding_all(&file), file));
    let mut found = Found { hits: Vec::new(), problems: index.unreadable().iter().map(ToString::to_string).collect() };
    drop(index);
    candidates.sort_by_key(|posting| std::cmp::Reverse((rows[&posting.session].updated_ms, *posting)));
    for postings in candidates.chunk_by(|a, b| a.session == b.session) {
        let searched = Session::open(store, postings[0].session).and_then(|session| {
            let is_relevant =
                naming_file.as_ref().map_or(Ok(true), |(all, file)| has_call_naming(&session, all, file))?;
            for posting in postings.iter().filter(|_| is_relevant) {
                if found.hits.len() < limit {
                    found.hits.extend(confirm(&session, posting.seq, query, &rows[&posting.session])?);
                }
            }
            Ok::<_, Error>(())
        });
        found.problems.extend(searched.err().map(|error| error.to_string()));
        if found.hits.len() >= limit {
            break;
        }
    }
    Ok(found)
}

fn has_call_naming(session: &Session, candidates: &[Posting], file: &Query) -> Result<bool> {
    for posting in candidates.iter().filter(|posting| posting.session == session.id()) {
        let calls =
            session.events(posting.seq..=posting.seq)?.into_iter().filter(|e| matches!(e.event, Event::ToolCall(_)));
        if calls.filter_map(|call| searchable(&call.event, session)).any(|(text, _)| file.find_in(&text).is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn confirm(session: &Session, seq: u64, query: &Query, row: &CatalogRow) -> Result<Option<Hit>> {
    let hit = |Recorded { time_ms, event, .. }: Recorded| {
        let is_in_time =
            query.since_ms.is_none_or(|since| time_ms >= since) && query.until_ms.is_none_or(|until| time_ms < until);
        let (text, tool) = searchable(&event, session).filter(|_| is_in_time)?;
        let is_of_tool = query
            .tool
            .as_ref()
            .is_none_or(|wanted| tool.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(wanted)));
        let from =
            text.floor_char_boundary(query.find_in(&text).filter(|_| is_of_tool)?.saturating_sub(SNIPPET_BEFORE_BYTES));
        Some(Hit {
            reference: format!("{}@{seq}", row.id),
            session: row.id,
            seq,
            time: rfc3339(time_ms),
            agent: agent_of(row).into(),
            title: row.title.clone(),
            kind: event.kind().into(),
            tool,
            snippet: one_line(&text[from..text.floor_char_boundary(from + 8 * SNIPPET_COLUMNS)], SNIPPET_COLUMNS),
        })
    };
    Ok(session.events(seq..=seq)?.pop().and_then(hit))
}
