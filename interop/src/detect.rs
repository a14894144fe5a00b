//! Tells from a file's content which agent wrote it.

use crate::lines::Lines;
use crate::{Agent, Error, Result, claude, codex, pi};

/// The first lines may be the damaged ones.
const LINES_TRIED: u64 = 64;
const BUNDLE_MAGIC: &[u8] = b"jarbndl";
const FORMATS: &[(Agent, Recognizer)] =
    &[(Agent::Codex, codex::recognizes), (Agent::Pi, pi::recognizes), (Agent::Claude, claude::recognizes)];

/// Whether a line is one of a format's.
type Recognizer = fn(&str) -> bool;

/// Leaves `lines` at the start.
pub(crate) fn detect(lines: &mut Lines) -> Result<Agent> {
    if lines.starts_with(BUNDLE_MAGIC)? {
        return Ok(Agent::Jar);
    }
    let mut why = "it is empty";
    while let Some(line) = lines.next()?.filter(|line| line.position.ordinal <= LINES_TRIED) {
        let text = line.text.unwrap_or_default();
        if let Some((agent, _)) = FORMATS.iter().find(|(_, recognizes)| recognizes(&text)) {
            return lines.rewind().map(|()| *agent);
        }
        if line.position.ordinal == 1 {
            why = if is_array_of_objects(&text) {
                "it is one JSON array, and a session has one record on each line (`jq -c '.[]'` converts it)"
            } else {
                "it does not begin with the records of a format that jar reads"
            };
        }
    }
    Err(Error::NoSession { path: lines.path().to_owned(), why })
}

fn is_array_of_objects(first_line: &str) -> bool {
    first_line.strip_prefix('[').is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('{'))
}
