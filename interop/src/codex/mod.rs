//! Codex's rollouts: the format before the envelope, and legacy and paginated history.

mod base;
mod items;
mod records;
mod script;
mod survey;
#[cfg(test)]
mod tests;
mod transcribe;
mod usage;

use jar_journal::{SessionId, Store};
pub(crate) use records::recognizes;
pub(crate) use script::nested_calls;

use self::base::Joined;
use self::transcribe::Reader;
use crate::import::Filing;
use crate::lines::Lines;
use crate::{Agent, Error, Importer, Report, Result};

pub(crate) fn import(importer: &Importer, store: &Store, lines: &mut Lines, report: &mut Report) -> Result<()> {
    let joined = Joined::join(lines)?;
    let mut survey = survey::survey(lines, &joined, report)?;
    let Some(imported) = survey.root.take() else {
        return Err(Error::NoSession { path: lines.path().to_owned(), why: "none of its lines is a whole record" });
    };
    let owner = survey.parent_id.as_deref().map(|thread| session_of(store, thread)).transpose()?.flatten();
    let filing =
        Filing { started_ms: survey.started_ms.unwrap_or_default(), imported, name: survey.name.take(), owner };
    let mut reader = Reader::new(&survey);
    importer.store(filing, &survey.outline, lines, report, |out, line| reader.transcribe(out, line))?;
    joined.renumber(report);
    Ok(())
}

/// The trunk that an earlier import made of a thread.
fn session_of(store: &Store, thread: &str) -> Result<Option<SessionId>> {
    let source = Some(format!("{}:{thread}", Agent::Codex.name()));
    let mut rows = store.catalog()?.flatten();
    Ok(rows.find(|row| row.source == source && row.parent.is_none() && !row.removed).map(|row| row.id))
}
