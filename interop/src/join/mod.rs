//! Makes one session of one run.
//!
//! An import has the conversation, and the hooks' log has the snapshots. Logs only grow, so both stay as they are:
//! `pairing` finds what they have in common, `weave` writes a third that has all of it, and `parts` has that listed
//! in their place. The third is made of the other two alone, so the order in which they came does not matter.

mod account;
mod pairing;
mod parts;
mod weave;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;

use account::Account;
use jar_events::message::Stop;
use jar_events::{Event, Origin};
use jar_journal::{CatalogRow, SessionId, Store};
use jar_runtime::live::Recorder;
use jar_runtime::platform;
use jar_session::Session;
use parts::{Naming, absorb};

use crate::conversations::SourceConversation;
use crate::{Agent, Report, Result};

/// So many of the newest sessions are looked at again, before it is worth noting that they were.
const RECENT_SESSIONS: usize = 64;

/// Waits for imports that hooks have set off, and holds the next ones back. `None` in a store without hooks.
pub(crate) fn take_turn(store: &Store) -> Option<File> {
    let path = store.cache_dir().join("recording").join("imports.lock");
    let file = File::options().write(true).create(true).truncate(false).open(path).ok()?;
    file.lock().ok().map(|()| file)
}

/// Joins each conversation of `report` with the other logs of its run, and names the sessions that stand for them.
pub(crate) fn after_import(store: &Store, report: &mut Report) -> Result<()> {
    if report.agent == Agent::Jar {
        return Ok(());
    }
    let mut conversations = BTreeMap::<String, Vec<SessionId>>::new();
    for &id in &report.sessions {
        if let Some(conversation) = SourceConversation::imported_as(store, id) {
            conversations.entry(conversation.source().into()).or_default().push(id);
        }
    }
    for (source, branches) in &conversations {
        if store.marks(branches[0])?.hooks.is_none() {
            parts::supersede_earlier_imports(store, source, branches)?;
            join(store, source, branches)?;
        }
    }
    for id in &mut report.sessions {
        *id = store.whole_of(*id);
    }
    Ok(())
}

/// Joins the hooks' log of `source` with its latest import, if there is one.
pub(crate) fn join_stored(store: &Store, source: &str) -> Result<()> {
    let imported = SourceConversation::of_source(store, source.into()).session()?;
    imported.map_or(Ok(()), |imported| join(store, source, &[imported]))
}

/// `branches` are the imports of the conversation, the active one first.
fn join(store: &Store, source: &str, branches: &[SessionId]) -> Result<()> {
    let Some(recorded) = store.catalog_row(Recorder::session_id(source)) else { return Ok(()) };
    // What the user removed alone stays out. A run that was removed as one comes back as one, with its import.
    if recorded.damage.is_some() || (recorded.removed && recorded.part_of.is_none()) {
        return Ok(());
    }
    SourceConversation::of_source(store, source.into()).arrive(branches[0])?;
    // In this order, because an agent writes a result down only after its hook has ended.
    let imported = Account::open(store, branches[0])?;
    let hooks = Account::open(store, recorded.id)?;
    if imported.events.is_empty() || hooks.events.is_empty() {
        return Ok(());
    }
    let woven = weave::weave(store, source, &imported, &hooks, is_at_rest(&hooks.session)?)?;
    let (earlier, whole) = (store.whole_of(recorded.id), woven.session);
    let moved_to = store.marks(recorded.id)?.moved_to;
    store.update_marks(whole, |marks| {
        (marks.hooks, marks.part_of, marks.removed) = (Some(recorded.id), None, false);
        marks.moved_to = moved_to;
    })?;
    // The agent's user may have gone back, and left a branch that is worth listing.
    let is_left_branch = branches[1..].iter().any(|branch| store.whole_of(*branch) == earlier);
    if ![recorded.id, whole].contains(&earlier) && !is_left_branch {
        absorb(store, &Account::open(store, earlier)?, whole, Naming::Wins, None)?;
    }
    absorb(store, &hooks, whole, Naming::Yields, woven.stops_after_seq)?;
    absorb(store, &imported, whole, Naming::Yields, None)
}

/// Whether the agent's last turn has ended.
fn is_at_rest(hooks: &Session) -> Result<bool> {
    let sign = hooks.find_back(hooks.head_seq(), |recorded| match recorded.event {
        _ if recorded.origin != Origin::Imported => None,
        Event::TurnEnded(_) => Some(true),
        Event::ModelResponse(response) => Some(response.stop == Stop::Done),
        Event::Prompt(_) => Some(false),
        _ => None,
    })?;
    Ok(sign.unwrap_or(true))
}

/// Joins the runs that list as two: those that an earlier jar stored, and those of which a part has grown.
pub(crate) fn join_strays(store: &Store) -> Result<()> {
    let mark = store.cache_dir().join("joined");
    let seen_ms: Option<i64> = platform::read_cache(&mark);
    let is_new = |row: &CatalogRow| seen_ms.is_none_or(|seen_ms| row.used_ms > seen_ms);
    let rows: Vec<_> = store.catalog()?.with_parts().map_while(|row| row.ok()).take_while(is_new).collect();
    let is_hooks = |row: &CatalogRow| row.source.as_deref().map(Recorder::session_id) == Some(row.id);
    let joined: HashSet<_> = rows.iter().filter_map(|row| row.hooks).collect();
    let imported: HashSet<_> = rows.iter().filter(|row| !is_hooks(row)).filter_map(|row| row.source.as_ref()).collect();
    let mut outcome = Ok(());
    // A run that was pulled is joined in the store that records it.
    for row in rows.iter().filter(|row| row.damage.is_none() && row.pulled.is_none()) {
        let Some(source) = &row.source else { continue };
        let is_stray = match row.part_of {
            Some(part) => row.events > part.through_seq,
            None => is_hooks(row) && !joined.contains(&row.id) && imported.contains(source),
        };
        if is_stray {
            outcome = outcome.and(join_stray(store, row, source, is_hooks(row)));
        }
    }
    if rows.len() > RECENT_SESSIONS && outcome.is_ok() {
        _ = platform::write_cache(&mark, &rows[0].used_ms);
    }
    outcome
}

fn join_stray(store: &Store, row: &CatalogRow, source: &str, is_hooks: bool) -> Result<()> {
    if is_hooks && row.part_of.is_some() && !is_at_rest(&Session::open(store, row.id)?)? {
        return Ok(());
    }
    let _turn = take_turn(store);
    join_stored(store, source)?;
    let whole = store.whole_of(row.id);
    if is_hooks || whole == row.id {
        return Ok(());
    }
    absorb(store, &Account::open(store, row.id)?, whole, Naming::Yields, None)
}
