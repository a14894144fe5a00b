//! A server's answers as lines for the model, with lines and columns counted from 1.

use std::path::Path;

use jar_session::Secrets;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::path_of;
use crate::tools::Closed;

pub(super) const WARNING: usize = 2;
pub(super) const HINT: usize = 4;
const SEVERITIES: [&str; 4] = ["error", "warning", "note", "hint"];
const SYMBOL_KINDS: &str = "file module namespace package class method property field constructor enum interface function \
    variable constant string number boolean array object key null variant struct event operator type";
const COLUMNS: usize = 300;
/// Quoting a line costs a read of its file.
const MAX_QUOTED: usize = 200;

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{}:{}", line.saturating_add(1), character.saturating_add(1))]
struct Position {
    line: u64,
    character: u64,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Range {
    start: Position,
    end: Position,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Location {
    #[serde(alias = "targetUri")]
    uri: String,
    #[serde(default, alias = "targetSelectionRange")]
    range: Range,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Symbol {
    name: String,
    kind: usize,
    uri: Option<String>,
    location: Option<Location>,
    selection_range: Option<Range>,
    children: Option<Vec<Symbol>>,
}

#[derive(Deserialize)]
struct Diagnostic {
    range: Range,
    severity: Option<usize>,
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TextEdit {
    range: Range,
    new_text: String,
}

/// A list, one item or none. What does not fit is passed over.
fn items<T: DeserializeOwned>(answer: Value) -> Vec<T> {
    let all = if let Value::Array(all) = answer { all } else { vec![answer] };
    all.into_iter().filter_map(|item| serde_json::from_value(item).ok()).collect()
}

/// The gravest first, down to `mildest`.
pub(super) fn diagnostics(found: &[Value], mildest: usize, max: usize, secrets: &Secrets) -> Vec<String> {
    let severity = |found: &Diagnostic| found.severity.unwrap_or(1).clamp(1, HINT);
    let mut found: Vec<Diagnostic> = items(found.into());
    found.retain(|found| severity(found) <= mildest);
    found.sort_by_key(|found| (severity(found), found.range));
    let line = |found: &Diagnostic| {
        let message = secrets.one_line(&found.message, COLUMNS);
        format!("{} {}: {message}", found.range.start, SEVERITIES[severity(found) - 1])
    };
    at_most(max, found.iter().map(line).collect())
}

/// With a line that counts the rest.
pub(super) fn at_most(max: usize, mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > max {
        let more = lines.drain(max..).count();
        lines.push(format!("and {more} more"));
    }
    lines
}

pub(super) fn hover(contents: &Value) -> Vec<String> {
    match contents {
        Value::Array(parts) => parts.iter().flat_map(hover).collect(),
        other => {
            other.as_str().or(other["value"].as_str()).into_iter().flat_map(str::lines).map(String::from).collect()
        }
    }
}

pub(super) struct Renderer<'a> {
    pub cwd: &'a Path,
    pub secrets: &'a Secrets,
    pub closed: &'a Closed,
}

impl Renderer<'_> {
    fn is_open(&self, uri: &str) -> bool {
        path_of(uri).is_none_or(|path| self.closed.may_read(&path))
    }

    pub(super) fn are_all_open(&self, locations: Value) -> bool {
        let found: Vec<Location> = items(locations);
        found.iter().all(|location| self.is_open(&location.uri))
    }

    fn file(&self, uri: &str) -> String {
        path_of(uri)
            .map_or_else(|| uri.into(), |path| path.strip_prefix(self.cwd).unwrap_or(&path).display().to_string())
    }

    pub(super) fn locations(&self, answer: Value) -> Vec<String> {
        let mut found: Vec<Location> = items(answer);
        found.retain(|location| self.is_open(&location.uri));
        found.sort();
        let line = |(number, Location { uri, range }): (usize, &Location)| {
            let path = if number < MAX_QUOTED { path_of(uri) } else { None };
            let text = path.and_then(|path| super::read(&path).ok()).unwrap_or_default();
            let quoted = text.lines().nth(range.start.line as usize).unwrap_or_default();
            format!("{}:{}: {}", self.file(uri), range.start, self.secrets.one_line(quoted, COLUMNS))
        };
        found.iter().enumerate().map(line).collect()
    }

    pub(super) fn symbols(&self, answer: Value) -> Vec<String> {
        items(answer).iter().flat_map(|symbol| self.symbol(symbol, 0)).collect()
    }

    fn symbol(&self, symbol: &Symbol, depth: usize) -> Vec<String> {
        let uri = symbol.uri.as_ref().or(symbol.location.as_ref().map(|location| &location.uri));
        if uri.is_some_and(|uri| !self.is_open(uri)) {
            return Vec::new();
        }
        let range =
            symbol.selection_range.or(symbol.location.as_ref().map(|location| location.range)).unwrap_or_default();
        let kind = SYMBOL_KINDS.split_whitespace().nth(symbol.kind.saturating_sub(1)).unwrap_or("symbol");
        let file = uri.map(|uri| self.file(uri) + ":").unwrap_or_default();
        let name = self.secrets.one_line(&symbol.name, COLUMNS);
        let mut lines = vec![format!("{}{kind} {name} at {file}{}", "  ".repeat(depth), range.start)];
        lines.extend(symbol.children.iter().flatten().flat_map(|child| self.symbol(child, depth + 1)));
        lines
    }

    pub(super) fn calls(&self, answer: Value) -> Vec<String> {
        #[derive(Deserialize)]
        struct Call {
            #[serde(alias = "from")]
            to: Symbol,
        }
        items(answer).iter().flat_map(|call: &Call| self.symbol(&call.to, 0)).collect()
    }

    /// Each with its edits, for the model to make with its own tool.
    pub(super) fn actions(&self, answer: Value) -> Vec<String> {
        let mut lines = Vec::new();
        for action in items::<Value>(answer).iter().filter(|action| action["title"].is_string()) {
            lines.push(self.secrets.one_line(action["title"].as_str().unwrap_or_default(), COLUMNS));
            let by_file =
                action["edit"]["changes"].as_object().into_iter().flatten().map(|(uri, edits)| (uri.as_str(), edits));
            let by_document = action["edit"]["documentChanges"].as_array().into_iter().flatten();
            let by_document =
                by_document.filter_map(|change| Some((change["textDocument"]["uri"].as_str()?, &change["edits"])));
            for (uri, edits) in by_file.chain(by_document).filter(|(uri, _)| self.is_open(uri)) {
                let line = |TextEdit { range, new_text }| {
                    format!("  in {}, replace {} to {} by {new_text:?}", self.file(uri), range.start, range.end)
                };
                lines.extend(items(edits.clone()).into_iter().map(line));
            }
        }
        lines
    }
}
