//! Finding a history's objects: in its logs, in packs, behind a redaction, or in the commit under a bundle.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use jar_hash::Hash;

use crate::history::{locate_known, search};
use crate::redaction::Erased;
use crate::{Error, History, Objects, Result, Store, Tree};

/// Asking so many logs what they are known to hold costs about as much as asking the packs.
const NEAR_LOGS: usize = 32;

impl History {
    /// Whether reading this object gives a replacement, and not the bytes that have this hash.
    pub fn is_redacted(&self, hash: &Hash) -> bool {
        self.stored_as(hash) != *hash
    }

    /// False if [`Self::is_redacted`] is false of every hash.
    pub fn has_redactions(&self) -> bool {
        let in_store = self.0.store.as_ref().is_some_and(|store| !store.packs().redactions().current().is_empty());
        in_store || !self.0.redactions.is_empty()
    }

    /// The hash of the bytes that reading this object gives.
    pub fn stored_as(&self, hash: &Hash) -> Hash {
        let is_erased = |store: &Store| self.is_covered_by(&store.packs().redactions().current(), hash);
        if self.0.redactions.covers(hash) || self.0.store.as_ref().is_some_and(is_erased) {
            return self.0.redactions.stored_as(hash, self.0.store.as_ref());
        }
        *hash
    }

    pub(crate) fn is_covered_by(&self, erased: &Erased, hash: &Hash) -> bool {
        let is_inherited = || self.inherited().any(|segment| erased.applies(hash, &segment.header));
        erased.covers(hash) && (erased.applies(hash, self.header()) || is_inherited())
    }

    /// Supplies the files that a bundle left to its manifest's `base` commit.
    pub fn set_base(&self, files: Arc<dyn Objects>) {
        self.0.base.get_or_init(|| files);
    }

    /// The bytes that have this hash, from the logs or the packs.
    pub(crate) fn held(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        let own = self.own();
        let mut logs = self.newest_first(&own).peekable();
        let mut known = locate_known(logs.by_ref().take(NEAR_LOGS), hash);
        let is_packed = || self.0.store.as_ref().is_some_and(|store| store.packs().is_known(hash));
        if known.is_none() && logs.peek().is_some() && !is_packed() {
            known = locate_known(logs, hash);
        }
        if let Some((segment, offset)) = known {
            return segment.read_body(offset, hash);
        }
        // Damaged packs must not hide a body that is in the log.
        self.0.packed.object(hash).or_else(|error| {
            search(self.newest_first(&own), hash)?
                .map_or(Err(error), |(segment, offset)| segment.read_body(offset, hash))
        })
    }

    /// The bytes that have this hash, wherever they are.
    pub(crate) fn exact(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        match (self.held(hash), self.manifest().and_then(|manifest| manifest.base.as_ref())) {
            (Err(Error::MissingObject { .. }), Some(commit)) => {
                self.0.base.get().ok_or_else(|| Error::NeedsCommit { commit: commit.clone() })?.object(hash)
            }
            (found, _) => found,
        }
    }

    /// Whether a bundle left this snapshot out, and nothing has brought it since.
    pub fn lacks_snapshot(&self, root: &Hash) -> bool {
        self.may_lack(root) && matches!(self.held(root), Err(Error::MissingObject { .. }))
    }

    /// Tells a snapshot that a bundle left out from one that is lost.
    fn explain(&self, error: Error) -> Error {
        match error {
            Error::MissingObject { hash } if self.may_lack(&hash) => Error::SnapshotOmitted,
            other => other,
        }
    }

    fn may_lack(&self, root: &Hash) -> bool {
        let omitted_roots = || self.0.omitted_roots.get_or_init(|| self.find_omitted_roots());
        self.0.redactions.withholds(root) || omitted_roots().contains(root)
    }

    /// What cannot be read here stays unexplained, and so is reported as damage.
    fn find_omitted_roots(&self) -> HashSet<Hash> {
        let mut roots = HashSet::new();
        if let Ok(through @ 1..) = self.snapshots_omitted_through() {
            let scanned = self.scan(..=through, |_, record| {
                roots.extend(record.trees());
                ControlFlow::Continue(())
            });
            scanned.ok();
        }
        roots
    }
}

/// Bodies and trees, wherever they lie, each checked against its hash or its replacement's.
impl Objects for History {
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        let stored = self.stored_as(hash);
        // A miss brings the store's map up to date.
        self.exact(&stored).or_else(|error| match self.stored_as(hash) {
            newer if newer != stored => self.exact(&newer),
            _ => Err(self.explain(error)),
        })
    }

    /// A tree is never replaced, so that no map can change a snapshot's shape.
    fn tree(&self, hash: &Hash) -> Result<Tree> {
        Tree::decode(&self.held(hash).map_err(|error| self.explain(error))?)
    }

    fn is_redacted(&self, hash: &Hash) -> bool {
        Self::is_redacted(self, hash)
    }

    fn decoded(&self) -> Option<&crate::Decoded> {
        Some(&self.0.decoded)
    }
}
