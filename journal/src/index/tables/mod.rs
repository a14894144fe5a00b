//! Named tables from keys to the events that have them.

mod run;
mod stored;
mod update;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use run::{Draft, Run};
use stored::StoredTable;
use update::Heads;

use super::Scope;
use super::database::{Database, Unusable};
use crate::{CatalogRow, Error, History, RecordRef, Result, SessionId, Store};

/// What to index. A table whose keys change their meaning needs a new name.
#[derive(Clone, Copy)]
pub struct Table {
    pub name: &'static str,
    /// Gives each key of the event with this number to the last argument. They may repeat.
    pub keys: fn(&History, u64, &RecordRef<'_>, &mut dyn FnMut(Key)),
}

/// Only a hash is kept, so a table holds no text, and whoever finds an event must confirm it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    hash: u64,
}

impl Key {
    /// FNV-1a, which is quick on short keys and the same in every build.
    pub fn new(bytes: &[u8]) -> Self {
        let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        Self { hash: bytes.iter().fold(0xcbf2_9ce4_8422_2325, step) }
    }
}

/// An event that has a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting {
    pub session: SessionId,
    pub seq: u64,
}

/// One table, for the sessions that it was opened for. While it lives, other processes scan the logs.
pub struct Index {
    scope: Scope,
    table: Table,
    /// `None` while another process has it, or if it cannot be written. Logs are then scanned as they are asked about.
    stored: Option<Stored>,
    scanned: HashMap<SessionId, Draft>,
    unreadable: Vec<Error>,
}

struct Stored {
    database: StoredTable,
    heads: Heads,
    /// A run serves many sessions, and is asked about each key once.
    found: HashMap<(Run, Key), Vec<u64>>,
}

impl Store {
    /// Reads only the events that `table` has not seen, in the sessions that are `wanted` and not removed.
    pub fn index(&self, table: Table, mut wanted: impl FnMut(&CatalogRow) -> bool) -> Result<Index> {
        let scope = Scope::new(self, &mut wanted)?;
        let mut index = Index { scope, table, stored: None, scanned: HashMap::new(), unreadable: Vec::new() };
        if !index.scope.wanted.is_empty() && matches!(index.catch_up(), Err(Unusable::Damaged)) {
            index.rebuild();
        }
        Ok(index)
    }
}

impl Index {
    /// The events that have `key`, by session and number. Shared history is listed under the session that recorded it.
    pub fn find(&mut self, key: Key) -> Vec<Posting> {
        let mut postings = Vec::new();
        for at in 0..self.scope.wanted.len() {
            let session = self.scope.wanted[at].id;
            // Blame asks for many keys, and copying every row for each would be most of the cost.
            let stored = self.stored.as_mut().and_then(|stored| stored.seqs(session, key).ok());
            let seqs = stored.unwrap_or_else(|| self.seqs(&self.scope.wanted[at].clone(), key));
            postings.extend(seqs.into_iter().map(|seq| Posting { session, seq }));
        }
        postings.sort_unstable();
        postings
    }

    /// Why some sessions were missing from the answers so far.
    pub fn take_unreadable(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.unreadable)
    }

    fn seqs(&mut self, row: &CatalogRow, key: Key) -> Vec<u64> {
        let stored = |index: &mut Self| index.stored.as_mut().map(|stored| stored.seqs(row.id, key));
        let mut found = stored(self);
        if matches!(found, Some(Err(_))) {
            self.rebuild();
            found = stored(self);
        }
        found.and_then(Result::ok).unwrap_or_else(|| self.scan(row).find(key))
    }

    fn rebuild(&mut self) {
        self.stored = None;
        self.unreadable.clear();
        // If this fails too, the logs answer.
        let _ = Database::discard(&self.scope.store.index_dir()).and_then(|()| self.catch_up());
    }

    fn catch_up(&mut self) -> Result<(), Unusable> {
        let database = StoredTable::open(&self.scope.store, self.table.name)?;
        let (heads, unreadable) = update::catch_up(&self.scope, self.table, &database)?;
        (self.stored, self.unreadable) = (Some(Stored { database, heads, found: HashMap::new() }), unreadable);
        Ok(())
    }

    /// A run of one session, whose events have their own numbers.
    fn scan(&mut self, row: &CatalogRow) -> &Draft {
        self.stored = None;
        self.scanned.entry(row.id).or_insert_with(|| {
            let (mut draft, first) = (Draft::default(), self.scope.first_seq(row));
            let read = |history| update::read_keys(self.table, &history, first..=u64::MAX, first, &mut draft);
            self.unreadable.extend(self.scope.store.history(row.id).and_then(read).err());
            draft
        })
    }
}

impl Stored {
    fn seqs(&mut self, session: SessionId, key: Key) -> Result<Vec<u64>, Unusable> {
        let mut seqs = Vec::new();
        for part in self.heads.get(&session).into_iter().flat_map(|head| &head.parts) {
            let events = match self.found.entry((part.run, key)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(self.database.find(part.run, key)?),
            };
            let from_part = &events[events.partition_point(|event| *event < part.first_event)..];
            let places = from_part.iter().map(|event| event - part.first_event);
            seqs.extend(places.take_while(|place| *place < part.events).map(|place| part.first_seq + place));
        }
        Ok(seqs)
    }
}
