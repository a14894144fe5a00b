//! What a store has erased, and from which sessions.
//!
//! An erasure covers the sessions that were there at the time, their branches, and every import. A session that begins
//! afterwards records the same bytes like any others: otherwise it could never restore a file that still has them.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jar_hash::Hash;
use serde::{Deserialize, Serialize};

use super::Redactions;
use crate::source::Source;
use crate::{Header, Result, SessionId, block, disk, locked};

/// The store's `redactions` file.
#[derive(Clone, Default)]
pub(crate) struct Erased {
    map: Arc<Redactions>,
    rounds: Rounds,
}

/// Erasures are numbered from 0.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Rounds {
    /// The last that took each object. One that is not listed is erased from every session.
    objects: BTreeMap<Hash, usize>,
    /// The first that each session was there for.
    sessions: BTreeMap<SessionId, usize>,
    /// For each erasure, the last event of the sessions that held its objects.
    heads: Vec<BTreeMap<SessionId, u64>>,
}

impl Deref for Erased {
    type Target = Redactions;

    fn deref(&self) -> &Redactions {
        &self.map
    }
}

impl Erased {
    /// Whether the object is erased from a session with this header, or that continues one.
    pub(crate) fn applies(&self, hash: &Hash, header: &Header) -> bool {
        let Some(round) = self.rounds.objects.get(hash) else { return self.map.covers(hash) };
        header.source.is_some() || self.rounds.sessions.get(&header.id).is_some_and(|first| first <= round)
    }

    /// The first erasure that applies to a session with this header. So do all later ones.
    pub(super) fn first_round(&self, header: &Header) -> Option<usize> {
        if header.source.is_some() { Some(0) } else { self.rounds.sessions.get(&header.id).copied() }
    }

    /// The session's last event when the object was erased from it, or 0.
    pub(super) fn head(&self, hash: &Hash, session: SessionId) -> u64 {
        let heads = self.rounds.objects.get(hash).and_then(|round| self.rounds.heads.get(*round));
        heads.and_then(|heads| heads.get(&session)).copied().unwrap_or(0)
    }

    /// Adds an erasure from `sessions`, which are all that the store has.
    pub(super) fn begin_round(&mut self, replacements: BTreeMap<Hash, Hash>, sessions: &[SessionId]) {
        let round = self.rounds.heads.len();
        self.rounds.heads.push(BTreeMap::new());
        for (hash, replacement) in replacements {
            self.replace(hash, replacement);
            self.rounds.objects.insert(hash, round);
        }
        for id in sessions {
            self.rounds.sessions.entry(*id).or_insert(round);
        }
    }

    pub(super) fn replace(&mut self, hash: Hash, replacement: Hash) {
        Arc::make_mut(&mut self.map).0.insert(hash, replacement);
    }

    /// Notes how far a session that held the latest erasure's objects had come.
    pub(super) fn note_head(&mut self, session: SessionId, seq: u64) {
        if let Some(heads) = self.rounds.heads.last_mut() {
            heads.insert(session, seq);
        }
    }

    fn read(source: &Source) -> Result<Self> {
        let (map, rounds, end) = block::read_pair(source)?;
        let rounds = if end == source.len() { rounds } else { block::read_last(source, end, "redactions")? };
        Ok(Self { map: Arc::new(map), rounds })
    }
}

/// A store's [`Erased`], as this process last read it.
pub(crate) struct StoreRedactions {
    path: PathBuf,
    loaded: Mutex<(Option<Source>, Arc<Erased>)>,
}

impl StoreRedactions {
    pub(crate) fn of(store_root: &Path) -> Self {
        Self { path: store_root.join("redactions"), loaded: Mutex::default() }
    }

    pub(crate) fn current(&self) -> Arc<Erased> {
        locked(&self.loaded).1.clone()
    }

    /// Takes in what other processes have redacted.
    pub(crate) fn refresh(&self) -> Result<Arc<Redactions>> {
        let mut loaded = locked(&self.loaded);
        if !loaded.0.as_ref().map_or(Ok(false), Source::is_still_at_path)?
            && let Some(source) = Source::open(&self.path)?
        {
            loaded.1 = Arc::new(Erased::read(&source)?);
            loaded.0 = Some(source);
        }
        Ok(loaded.1.map.clone())
    }

    pub(super) fn publish(&self, erased: &Erased) -> Result<()> {
        disk::publish(&self.path, &block::encode_pair(&*erased.map, &erased.rounds)?)?;
        self.refresh().map(drop)
    }
}
