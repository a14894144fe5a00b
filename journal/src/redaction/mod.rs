//! Reading an object as its replacement. Events keep the original's hash, so the chain still verifies.
//!
//! A store's own map covers all of its sessions. A map that came in a bundle covers only the session that it came with.

mod erase;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use erase::Erasure;
use serde::{Deserialize, Serialize};

use crate::source::Source;
use crate::{Hash, Objects, Result, SessionId, Store, block, disk, locked};

/// What each object, named by its hash, is to be replaced with.
pub type Replacements = BTreeMap<Hash, Arc<[u8]>>;

/// From the hash of an erased object to the hash of its replacement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Redactions(pub(crate) BTreeMap<Hash, Hash>);

impl Redactions {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn covers(&self, hash: &Hash) -> bool {
        self.0.contains_key(hash)
    }

    /// A replacement may have been redacted in its turn.
    pub(crate) fn follow(&self, hash: Hash) -> Hash {
        std::iter::successors(Some(hash), |hash| self.0.get(hash).copied())
            .take(self.0.len() + 1)
            .last()
            .unwrap_or(hash)
    }

    /// What `hash` reads as in a session that has this map. The store's own applies after it.
    pub(crate) fn stored_as(&self, hash: &Hash, store: Option<&Store>) -> Hash {
        let hash = *self.0.get(hash).unwrap_or(hash);
        store.map_or(hash, |store| store.packs().redactions().current().follow(hash))
    }

    /// Empty if there is no such file.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Source::open(path)?.as_ref().map_or_else(|| Ok(Self::default()), Self::read)
    }

    fn read(source: &Source) -> Result<Self> {
        match block::read(source, 0)? {
            (map, end) if end == source.len() => Ok(map),
            (_, end) => Err(source.damaged(end, "there are bytes after the redactions")),
        }
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        if self.is_empty() { disk::remove(path) } else { disk::publish(path, &block::encode_checked(self)?) }
    }
}

/// A store's own map, as this process last read it.
pub(crate) struct StoreRedactions {
    path: PathBuf,
    loaded: Mutex<(Option<Source>, Arc<Redactions>)>,
}

impl StoreRedactions {
    pub(crate) fn of(store_root: &Path) -> Self {
        Self { path: store_root.join("redactions"), loaded: Mutex::default() }
    }

    pub(crate) fn current(&self) -> Arc<Redactions> {
        locked(&self.loaded).1.clone()
    }

    /// Takes in what other processes have redacted.
    pub(crate) fn refresh(&self) -> Result<Arc<Redactions>> {
        let mut loaded = locked(&self.loaded);
        if !loaded.0.as_ref().map_or(Ok(false), |source| source.file().is_still_at_path())?
            && let Some(source) = Source::open(&self.path)?
        {
            loaded.1 = Arc::new(Redactions::read(&source)?);
            loaded.0 = Some(source);
        }
        Ok(loaded.1.clone())
    }
}

impl Store {
    /// Holds the map of the bundle that the session came in.
    pub(crate) fn imported_redactions_path(&self, id: SessionId) -> PathBuf {
        self.log_path(id).with_extension("redactions")
    }
}

/// Replacements that are in no store, in front of the objects that are.
pub(crate) struct Overlay {
    pub(crate) added: BTreeMap<Hash, Arc<[u8]>>,
    pub(crate) below: Arc<dyn Objects>,
}

impl Objects for Overlay {
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        self.added.get(hash).cloned().map_or_else(|| self.below.object(hash), Ok)
    }
}
