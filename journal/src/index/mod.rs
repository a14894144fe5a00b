//! The index across sessions: named tables from keys to the events that have them.
//!
//! It is a cache. Only those who search open it, and each brings it up to date from the catalog first.

mod database;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use database::{Database, Head, Unusable};

use crate::{CatalogRow, Error, History, RecordRef, Result, SessionId, Store};

/// What to index. A table whose keys change their meaning needs a new name.
#[derive(Clone, Copy)]
pub struct Table {
    pub name: &'static str,
    pub keys: fn(&History, &RecordRef<'_>) -> Vec<Vec<u8>>,
}

/// An event that has a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting {
    pub session: SessionId,
    pub seq: u64,
}

type Entry = (Vec<u8>, u64);

/// One table, for the sessions that it was opened for. While it lives, other processes scan the logs.
pub struct Index {
    store: Store,
    table: Table,
    listed: HashSet<SessionId>,
    wanted: HashMap<SessionId, CatalogRow>,
    /// `None` while another process has it, or if it cannot be written. `scanned` then holds the table.
    database: Option<Database>,
    scanned: HashMap<Vec<u8>, Vec<Posting>>,
    unreadable: Vec<Error>,
}

impl Store {
    /// Reads only the events that `table` has not seen, in the sessions that are `wanted` and not removed.
    pub fn index(&self, table: Table, mut wanted: impl FnMut(&CatalogRow) -> bool) -> Result<Index> {
        let rows = self.catalog()?.collect::<Result<Vec<_>>>()?;
        let mut index = Index {
            store: self.clone(),
            table,
            listed: rows.iter().map(|row| row.id).collect(),
            wanted: rows.into_iter().filter(|row| wanted(row)).map(|row| (row.id, row)).collect(),
            database: None,
            scanned: HashMap::new(),
            unreadable: Vec::new(),
        };
        if !index.wanted.is_empty() {
            match index.catch_up() {
                Ok(()) => {}
                Err(Unusable::Busy) => index.scan_logs(),
                Err(Unusable::Damaged) => index.rebuild(),
            }
        }
        Ok(index)
    }
}

impl Index {
    /// The events that have `key`, by session and number. Shared history is listed under the session that recorded it.
    pub fn find(&mut self, key: &[u8]) -> Vec<Posting> {
        let stored = |index: &Self| index.database.as_ref().map(|database| database.find(key));
        let mut found = stored(self);
        if matches!(found, Some(Err(_))) {
            self.rebuild();
            found = stored(self);
        }
        if matches!(found, Some(Err(_))) {
            self.scan_logs();
        }
        let mut postings = found.and_then(Result::ok).or_else(|| self.scanned.get(key).cloned()).unwrap_or_default();
        postings.retain(|posting| self.wanted.contains_key(&posting.session));
        postings.sort_unstable();
        postings.dedup();
        postings
    }

    /// Why some sessions are missing from the answers.
    pub fn unreadable(&self) -> &[Error] {
        &self.unreadable
    }

    fn rebuild(&mut self) {
        self.database = None;
        if Database::discard(&self.store).and_then(|()| self.catch_up()).is_err() {
            self.scan_logs();
        }
    }

    fn catch_up(&mut self) -> Result<(), Unusable> {
        let database = Database::open(&self.store, self.table.name)?;
        let mut heads = database.heads()?;
        let is_void = |id: &SessionId, head: &Head| match self.wanted.get(id) {
            Some(row) => !self.is_current(row, head) && !self.continues(row, head),
            None => !self.listed.contains(id),
        };
        let void: HashSet<_> = heads.iter().filter(|(id, head)| is_void(id, head)).map(|(id, _)| *id).collect();
        database.forget(&void)?;
        heads.retain(|id, _| !void.contains(id));
        self.unreadable.clear();
        for row in self.wanted.values() {
            let known = heads.get(&row.id);
            if !known.is_some_and(|head| self.is_current(row, head)) {
                match self.read(row, known.map_or(0, |head| head.seq)) {
                    Ok((head, entries)) => database.extend(row.id, &head, &entries)?,
                    Err(error) => self.unreadable.push(error),
                }
            }
        }
        database.flush()?;
        self.database = Some(database);
        Ok(())
    }

    fn scan_logs(&mut self) {
        self.database = None;
        self.unreadable.clear();
        for row in self.wanted.values() {
            match self.read(row, 0) {
                Ok((_, entries)) => entries.into_iter().for_each(|(key, seq)| {
                    self.scanned.entry(key).or_default().push(Posting { session: row.id, seq });
                }),
                Err(error) => self.unreadable.push(error),
            }
        }
    }

    /// A branch answers for its parent's events once the parent is removed.
    fn first_seq(&self, row: &CatalogRow) -> u64 {
        row.parent.filter(|parent| self.listed.contains(&parent.session)).map_or(1, |parent| parent.seq + 1)
    }

    fn is_current(&self, row: &CatalogRow, head: &Head) -> bool {
        (head.first_seq, head.seq, head.updated_ms) == (self.first_seq(row), row.events, row.updated_ms)
    }

    /// Whether the log still holds the events that were indexed.
    fn continues(&self, row: &CatalogRow, head: &Head) -> bool {
        let address = self.store.history(row.id).and_then(|history| history.address(head.seq));
        head.first_seq == self.first_seq(row) && address.ok().map(|address| address.0) == head.address
    }

    fn read(&self, row: &CatalogRow, after_seq: u64) -> Result<(Head, Vec<Entry>)> {
        let (history, first_seq) = (self.store.history(row.id)?, self.first_seq(row));
        let mut entries = Vec::new();
        history.scan(first_seq.max(after_seq + 1).., |seq, record| {
            entries.extend((self.table.keys)(&history, &record).into_iter().map(|key| (key, seq)));
            ControlFlow::Continue(())
        })?;
        let (seq, address) = history.head();
        let address = address.map(|address| address.0);
        Ok((Head { first_seq, seq, address, updated_ms: history.updated_ms() }, entries))
    }
}
