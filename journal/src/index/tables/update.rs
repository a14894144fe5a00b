//! Brings a table up to date with the catalog.

use std::collections::{HashMap, HashSet};
use std::ops::{ControlFlow, RangeInclusive};

use super::Table;
use super::run::{Draft, Run};
use super::stored::{Head, Part, StoredTable};
use crate::index::database::Unusable;
use crate::index::{Progress, Scope};
use crate::{CatalogRow, Error, History, Result, SessionId};

/// A long session may go on in the next run after this many events.
const EVENTS_PER_READ: u64 = 4096;
/// Every update adds a run. Beyond this many small ones, their sessions are read again into one.
const MAX_SMALL_RUNS: usize = 64;

pub(super) type Heads = HashMap<SessionId, Head>;

/// Returns the heads, and why some sessions have none.
pub(super) fn catch_up(scope: &Scope, table: Table, database: &StoredTable) -> Result<(Heads, Vec<Error>), Unusable> {
    let mut heads = database.heads()?;
    forget_void(scope, database, &mut heads)?;
    let (mut writer, mut unreadable) = (RunWriter::new(database, table), Vec::new());
    for row in &scope.wanted {
        if !heads.get(&row.id).is_some_and(|head| scope.is_current(row, &head.read)) {
            let known = heads.remove(&row.id);
            match scope.store.history(row.id) {
                Ok(history) => unreadable.extend(writer.add(&history, scope.first_seq(row), known)?.err()),
                Err(error) => unreadable.push(error),
            }
        }
    }
    if !writer.heads.is_empty() {
        writer.store_run()?;
        heads.extend(writer.heads);
        database.flush()?;
    }
    Ok((heads, unreadable))
}

fn forget_void(scope: &Scope, database: &StoredTable, heads: &mut Heads) -> Result<(), Unusable> {
    let runs = |heads: &Heads| -> HashSet<Run> { heads.values().flat_map(Head::runs).collect() };
    let is_scattered = runs(heads).iter().filter(|run| run.is_small()).count() > MAX_SMALL_RUNS;
    let is_void = |row: &CatalogRow, head: &Head| {
        let continues = || scope.store.history(row.id).is_ok_and(|history| scope.continues(row, &history, &head.read));
        (is_scattered && head.runs().any(Run::is_small)) || !(scope.is_current(row, &head.read) || continues())
    };
    let changed = scope.wanted.iter().filter(|row| heads.get(&row.id).is_some_and(|head| is_void(row, head)));
    let removed = heads.keys().copied().filter(|id| !scope.listed.contains(id));
    for id in changed.map(|row| row.id).chain(removed).collect::<Vec<_>>() {
        heads.remove(&id);
        database.remove_head(id)?;
    }
    database.retain_runs(&runs(heads).iter().map(|run| run.number).collect())
}

/// Adds the keys of `seqs` to `draft`, where the first of them is event number `first_event`.
pub(super) fn read_keys(
    table: Table,
    history: &History,
    seqs: RangeInclusive<u64>,
    first_event: u64,
    draft: &mut Draft,
) -> Result<()> {
    history.scan(seqs.clone(), |seq, record| {
        (table.keys)(history, seq, &record, &mut |key| draft.add(first_event + seq - seqs.start(), key));
        ControlFlow::Continue(())
    })
}

struct RunWriter<'a> {
    database: &'a StoredTable,
    table: Table,
    draft: Draft,
    events: u64,
    /// What `draft` holds. These parts learn their run when it is stored.
    parts: Vec<(SessionId, Part)>,
    heads: Heads,
    /// Read to their end, so their heads are stored with the run.
    complete: Vec<SessionId>,
}

impl<'a> RunWriter<'a> {
    fn new(database: &'a StoredTable, table: Table) -> Self {
        let (draft, parts, heads, complete) = Default::default();
        Self { database, table, draft, events: 0, parts, heads, complete }
    }

    /// The inner error costs only this session.
    fn add(&mut self, history: &History, first_seq: u64, known: Option<Head>) -> Result<Result<()>, Unusable> {
        let (id, (seq, address)) = (history.id(), history.head());
        let (from, parts) =
            known.map_or((first_seq, Vec::new()), |head| (first_seq.max(head.read.seq + 1), head.parts));
        let read = Progress { first_seq, seq, address, updated_ms: history.updated_ms() };
        self.heads.insert(id, Head { read, parts });
        for first_seq in (from..=seq).step_by(EVENTS_PER_READ as usize) {
            if self.draft.is_full() {
                self.store_run()?;
            }
            let (first_event, events) = (self.events, EVENTS_PER_READ.min(seq + 1 - first_seq));
            self.events += events;
            let seqs = first_seq..=first_seq + events - 1;
            if let Err(error) = read_keys(self.table, history, seqs, first_event, &mut self.draft) {
                self.heads.remove(&id);
                return Ok(Err(error));
            }
            self.parts.push((id, Part { run: Run::default(), first_event, first_seq, events }));
        }
        self.complete.push(id);
        Ok(Ok(()))
    }

    /// Heads go last, so that a crash leaves only a run that nothing names.
    fn store_run(&mut self) -> Result<(), Unusable> {
        let run = self.database.add_run(std::mem::take(&mut self.draft))?;
        self.events = 0;
        for (id, part) in self.parts.drain(..).filter(|_| run.buckets > 0) {
            self.heads.entry(id).and_modify(|head| head.parts.push(Part { run, ..part }));
        }
        self.complete.drain(..).try_for_each(|id| self.database.set_head(id, &self.heads[&id]))
    }
}
