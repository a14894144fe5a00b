//! Tells from a file's content which agent wrote it.

use crate::lines::Lines;
use crate::{Agent, Error, Result, pi};

/// The first lines may be the damaged ones.
const LINES_TRIED: u64 = 64;
const BUNDLE_MAGIC: &[u8] = b"jarbndl";

/// Leaves `lines` at the start.
pub(crate) fn detect(lines: &mut Lines) -> Result<Agent> {
    if lines.starts_with(BUNDLE_MAGIC)? {
        return Ok(Agent::Jar);
    }
    let mut why = "it is empty";
    while let Some(line) = lines.next()?.filter(|line| line.position.ordinal <= LINES_TRIED) {
        if line.text.as_deref().is_some_and(crate::codex::recognizes) {
            return lines.rewind().map(|()| Agent::Codex);
        }
        if line.text.is_some_and(|text| pi::recognizes(&text)) {
            return lines.rewind().map(|()| Agent::Pi);
        }
        why = "it does not begin with the records of a format that jar reads";
    }
    Err(Error::NoSession { path: lines.path().to_owned(), why })
}
