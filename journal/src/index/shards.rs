//! Brings the text index up to date with the catalog. What a shard holds is the business of its [`Draft`].

use std::collections::{BTreeMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use super::shelf::{Listing, Manifest, Part, Shelf, shard_name};
use super::{Progress, Scope};
use crate::{CatalogRow, Error, History, Result, SessionId, Store, locked};

/// A long session may go on in the next shard after this many events.
const EVENTS_PER_READ: u64 = 256;
/// Fewer are not worth a second thread, and the second shard that it makes.
const MANY_EVENTS: u64 = 2000;
/// A search waits for another that is indexing about as long as it would take to do the work itself.
const PATIENCE_PER_EVENT: Duration = Duration::from_micros(40);
const MAX_PATIENCE: Duration = Duration::from_secs(60);

/// A shard being made: documents, numbered from 0.
pub trait Draft {
    fn add(&mut self, history: &History, seqs: RangeInclusive<u64>) -> Result<()>;
    fn documents(&self) -> u32;
    fn is_full(&self) -> bool;
    fn finish(self: Box<Self>) -> Vec<u8>;
}

type NewDraft = fn() -> Box<dyn Draft>;

pub struct Shard {
    pub number: u64,
    pub contents: Contents,
    /// The documents that count, each range with its session's place in [`Shards::sessions`].
    pub parts: Vec<(usize, Range<u32>)>,
}

pub enum Contents {
    File(PathBuf),
    /// It could not be stored, and serves one search.
    Memory(Vec<u8>),
}

/// The text index, for the sessions that it was opened for.
pub struct Shards {
    scope: Scope,
    format: u32,
    new_draft: NewDraft,
}

impl Store {
    /// For the sessions that are `wanted` and not removed. Shards of another `format` are made again.
    pub fn shards(
        &self,
        format: u32,
        new_draft: NewDraft,
        wanted: &mut dyn FnMut(&CatalogRow) -> bool,
    ) -> Result<Shards> {
        Ok(Shards { scope: Scope::new(self, wanted)?, format, new_draft })
    }
}

impl Shards {
    /// Newest first.
    pub fn sessions(&self) -> &[CatalogRow] {
        &self.scope.wanted
    }

    /// The first event that is listed under this session, and not under the one that it branched from.
    pub fn first_seq(&self, row: &CatalogRow) -> u64 {
        self.scope.first_seq(row)
    }

    /// Reads the events that are new, or that were in a shard that is `damaged`. Also says why some could not be read.
    pub fn catch_up(&self, damaged: &HashSet<u64>) -> (Vec<Shard>, Vec<Error>) {
        let (mut manifest, has_dropped) = self.load(damaged);
        let mut shelf = None;
        if has_dropped || !self.behind(&manifest).is_empty() {
            let events = u32::try_from(self.events_behind(&manifest)).unwrap_or(u32::MAX);
            shelf = Shelf::claim(&self.scope.store, MAX_PATIENCE.min(PATIENCE_PER_EVENT * events));
        }
        if shelf.is_some() {
            (manifest, _) = self.load(damaged);
            manifest.drop_scattered();
        }
        self.complete(manifest, shelf)
    }

    /// The same from the logs alone.
    pub fn in_memory(&self) -> (Vec<Shard>, Vec<Error>) {
        self.complete(Manifest::default(), None)
    }

    /// Also tells whether it named a shard that must go.
    fn load(&self, damaged: &HashSet<u64>) -> (Manifest, bool) {
        let (store, dir) = (&self.scope.store, self.scope.store.text_index_dir());
        let mut manifest = Manifest::load(&dir, self.format);
        // One that is not listed may be newer than this search.
        let is_gone =
            |id: &SessionId| !self.scope.listed.contains(id) && store.catalog_row(*id).is_none_or(|row| row.removed);
        let has_dropped = manifest.drop_shards(&|number, listing| {
            damaged.contains(&number) || listing.sessions.iter().any(is_gone) || !dir.join(shard_name(number)).exists()
        });
        (manifest, has_dropped)
    }

    fn behind(&self, manifest: &Manifest) -> Vec<&CatalogRow> {
        let is_current =
            |row: &CatalogRow| manifest.progress(row.id).is_some_and(|read| self.scope.is_current(row, &read));
        self.sessions().iter().filter(|row| !is_current(row)).collect()
    }

    fn events_behind(&self, manifest: &Manifest) -> u64 {
        let read = |row: &CatalogRow| manifest.progress(row.id).map_or(self.first_seq(row) - 1, |read| read.seq);
        self.behind(manifest).into_iter().map(|row| row.events.saturating_sub(read(row))).sum()
    }

    fn complete(&self, manifest: Manifest, shelf: Option<Shelf>) -> (Vec<Shard>, Vec<Error>) {
        let (queue, events) = (self.behind(&manifest), self.events_behind(&manifest));
        let shared = Mutex::new(Shared { queue, manifest, shelf, unstored: BTreeMap::new(), unreadable: Vec::new() });
        let work = || Worker { shards: self, shared: &shared, open: None }.run();
        // No more than two, since each draft takes its share of memory.
        if events < MANY_EVENTS {
            work();
        } else {
            rayon::join(work, work);
        }
        let Shared { mut manifest, shelf, mut unstored, unreadable, .. } =
            shared.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(shelf) = shelf {
            manifest.drop_unused();
            // The next search does the work again.
            let _ = shelf.settle(&manifest);
        }
        let mut parts = BTreeMap::<u64, Vec<_>>::new();
        for (place, row) in self.sessions().iter().enumerate() {
            for part in manifest.parts.get(&row.id).into_iter().flatten().filter(|part| !part.documents.is_empty()) {
                parts.entry(part.shard).or_default().push((place, part.documents.clone()));
            }
        }
        let mut shards = Vec::new();
        for (number, parts) in parts {
            let file = || Contents::File(self.scope.store.text_index_dir().join(shard_name(number)));
            shards.push(Shard {
                number,
                contents: unstored.remove(&number).map_or_else(file, Contents::Memory),
                parts,
            });
        }
        (shards, unreadable)
    }
}

struct Shared<'a> {
    /// Taken from its end, so that the newest sessions, which may go on, lie together in the last shard.
    queue: Vec<&'a CatalogRow>,
    manifest: Manifest,
    /// `None` once anything could not be stored.
    shelf: Option<Shelf>,
    unstored: BTreeMap<u64, Vec<u8>>,
    unreadable: Vec<Error>,
}

struct Worker<'a, 'b> {
    shards: &'a Shards,
    shared: &'b Mutex<Shared<'a>>,
    open: Option<OpenShard>,
}

struct OpenShard {
    draft: Box<dyn Draft>,
    sessions: Vec<SessionId>,
    parts: Vec<(SessionId, Range<u32>, Progress)>,
}

impl Worker<'_, '_> {
    fn run(mut self) {
        loop {
            let Some(row) = locked(self.shared).queue.pop() else { break };
            if let Err(error) = self.add(row) {
                locked(self.shared).unreadable.push(error);
            }
        }
        self.close();
    }

    /// What comes before an error stays.
    fn add(&mut self, row: &CatalogRow) -> Result<()> {
        let scope = &self.shards.scope;
        // It was removed since the catalog was read, and its text must not come back.
        if scope.store.marks(row.id).is_ok_and(|marks| marks.removed) {
            return Ok(());
        }
        let (history, first_seq) = (scope.store.history(row.id)?, scope.first_seq(row));
        let known = locked(self.shared).manifest.progress(row.id);
        let mut read_seq = match known {
            Some(read) if scope.continues(row, &history, &read) => read.seq,
            _ => {
                locked(self.shared).manifest.parts.remove(&row.id);
                first_seq - 1
            }
        };
        loop {
            let last_seq = history.head().0.min(read_seq + EVENTS_PER_READ);
            let open = self.open.get_or_insert_with(|| OpenShard {
                draft: (self.shards.new_draft)(),
                sessions: Vec::new(),
                parts: Vec::new(),
            });
            open.add(&history, read_seq + 1..=last_seq, Progress::through(&history, first_seq, last_seq)?)?;
            if open.draft.is_full() {
                self.close();
            }
            if last_seq == history.head().0 {
                return Ok(());
            }
            read_seq = last_seq;
        }
    }

    /// The manifest is saved with each shard, so that a search that is stopped has not worked in vain.
    fn close(&mut self) {
        let Some(OpenShard { draft, sessions, parts }) = self.open.take() else { return };
        let has_documents = parts.iter().any(|(_, documents, _)| !documents.is_empty());
        let bytes = if has_documents { Some(draft.finish()) } else { None };
        let number = getrandom::u64().expect("the system has random numbers");
        let shared = &mut *locked(self.shared);
        for (session, documents, read) in parts {
            shared.manifest.add_part(session, Part { shard: number, documents, read });
        }
        let Some(bytes) = bytes else { return };
        shared.manifest.shards.insert(number, Listing { bytes: bytes.len() as u64, sessions });
        let store = |shelf: &Shelf| shelf.put(&shard_name(number), &bytes).and_then(|()| shelf.save(&shared.manifest));
        if shared.shelf.as_ref().is_none_or(|shelf| store(shelf).is_err()) {
            shared.shelf = None;
            shared.unstored.insert(number, bytes);
        }
    }
}

impl OpenShard {
    fn add(&mut self, history: &History, seqs: RangeInclusive<u64>, read: Progress) -> Result<()> {
        let (session, mut start) = (history.id(), self.draft.documents());
        if self.sessions.last() != Some(&session) {
            self.sessions.push(session);
        }
        self.draft.add(history, seqs)?;
        if let Some((_, before, _)) = self.parts.pop_if(|(last, _, _)| *last == session) {
            start = before.start;
        }
        self.parts.push((session, start..self.draft.documents(), read));
        Ok(())
    }
}
