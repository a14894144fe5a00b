//! Reading an object as its replacement. Events keep the original's hash, so the chain still verifies.
//!
//! A store's own map covers the sessions that [`erased`] says. A map that came in a bundle covers only the session that it came with.

mod erase;
mod erased;
mod recaptured;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use erase::Erasure;
pub(crate) use erased::{Erased, StoreRedactions};
use jar_hash::Hash;
use serde::{Deserialize, Serialize};

use crate::source::Source;
use crate::{History, Objects, Result, SessionId, Store, block, disk};

/// What each object, named by its hash, is to be replaced with.
pub type Replacements = BTreeMap<Hash, Arc<[u8]>>;

/// What a bundle's map gives for the root of a private tree. No tree is ever replaced, so this only says why it is absent.
pub(crate) const WITHHELD_TREE: &[u8] = b"[private files stay in the store that recorded them]\n";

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

    pub(crate) fn withholds(&self, root: &Hash) -> bool {
        self.0.get(root).is_some_and(|replacement| *replacement == Hash::of(WITHHELD_TREE))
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

    /// Takes in all that `store` has erased, for a copy of a session that was written without those objects.
    pub(crate) fn include(&mut self, store: &Store) {
        for (hash, replacement) in &store.packs().redactions().current().0 {
            self.0.entry(*hash).or_insert(*replacement);
        }
    }

    /// Empty if there is no such file.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Source::open(path)?.map_or_else(|| Ok(Self::default()), |source| block::read_last(&source, 0, "redactions"))
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        if self.is_empty() { disk::remove(path) } else { disk::publish(path, &block::encode_checked(self)?) }
    }
}

impl Store {
    /// The hash of what stands for the object in the sessions that it has been erased from. Else its own.
    pub fn replacement_of(&self, hash: &Hash) -> Hash {
        Redactions::default().stored_as(hash, Some(self))
    }

    /// Holds the map of the bundle that the session came in.
    pub(crate) fn imported_redactions_path(&self, id: SessionId) -> PathBuf {
        self.log_path(id).with_extension("redactions")
    }
}

impl History {
    /// Two histories of a store that agree in this read each body and file alike.
    pub(crate) fn reading(&self) -> Hash {
        let erased = self.0.store.as_ref().map(|store| store.packs().redactions().current());
        let first_round = erased.filter(|erased| !erased.is_empty()).and_then(|erased| {
            let headers = self.inherited().map(|segment| &*segment.header).chain([self.header()]);
            headers.filter_map(|header| erased.first_round(header)).min()
        });
        let (mut bytes, withheld) = (first_round.unwrap_or(usize::MAX).to_le_bytes().to_vec(), Hash::of(WITHHELD_TREE));
        for (hash, replacement) in self.0.redactions.0.iter().filter(|(_, replacement)| **replacement != withheld) {
            bytes.extend([hash.0, replacement.0].as_flattened());
        }
        Hash::of(&bytes)
    }

    /// The replacements that came with a bundle, for a copy of its events.
    pub fn bundled_replacements(&self) -> Result<Replacements> {
        self.0.redactions.0.iter().map(|(hash, stored)| Ok((*hash, self.exact(stored)?))).collect()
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
