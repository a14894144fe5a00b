//! Erased files that a later snapshot has stored again, because the project still holds them.
//!
//! A redacted session goes on reading them as their replacements. Only a restore gets the bytes.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use jar_hash::Hash;

use crate::reach::{self, Reached};
use crate::{History, Objects, Result, SessionId, Store, Tree};

struct Restorable {
    history: History,
    seq: u64,
}

impl History {
    /// The objects from which to write the user's files as of event `seq`, or of any event if that is `u64::MAX`.
    pub fn for_restoring(&self, seq: u64) -> impl Objects + use<> {
        Restorable { history: self.clone(), seq }
    }

    /// Whether this session reads the object as a replacement, though the store has it again.
    pub fn is_recaptured(&self, hash: &Hash) -> bool {
        let is_stored = |store: &Store| store.packs().contains(hash).unwrap_or(false);
        self.is_redacted(hash) && self.0.store.as_ref().is_some_and(is_stored)
    }

    /// The last event of this chain that came before the object was erased.
    fn erased_through(&self, hash: &Hash) -> u64 {
        let Some(store) = &self.0.store else { return 0 };
        let (erased, own) = (store.packs().redactions().current(), self.own());
        let heads = self.newest_first(&own).map(|segment| erased.head(hash, segment.header.id).min(segment.last_seq));
        heads.max().unwrap_or(0)
    }
}

impl Restorable {
    fn has_original(&self, hash: &Hash) -> bool {
        self.history.is_recaptured(hash) && self.seq > self.history.erased_through(hash)
    }
}

impl Objects for Restorable {
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        if self.has_original(hash) { self.history.held(hash) } else { self.history.object(hash) }
    }

    fn tree(&self, hash: &Hash) -> Result<Tree> {
        self.history.tree(hash)
    }

    fn is_redacted(&self, hash: &Hash) -> bool {
        self.history.is_redacted(hash) && !self.has_original(hash)
    }
}

impl Store {
    /// The erased objects that the packs hold, and that none of `sessions` has recorded since their erasure.
    pub(crate) fn erased_and_unneeded(&self, sessions: impl IntoIterator<Item = SessionId>) -> Result<HashSet<Hash>> {
        self.packs().refresh()?;
        let (erased, pass) = (self.packs().redactions().current(), self.for_new_pass());
        let mut unneeded: HashSet<_> = erased.0.keys().copied().filter(|hash| self.packs().is_known(hash)).collect();
        for id in sessions {
            let mut by_head = BTreeMap::<u64, Vec<Hash>>::new();
            for hash in &unneeded {
                by_head.entry(erased.head(hash, id)).or_default().push(*hash);
            }
            for (head, hashes) in by_head {
                let recorded = recorded_after(&pass.history(id)?, head)?;
                for hash in hashes.iter().filter(|hash| recorded.contains(&Reached::Blob(**hash))) {
                    unneeded.remove(hash);
                }
            }
        }
        Ok(unneeded)
    }
}

/// What the session's own events after `seq` reach. Their first change starts from the snapshot before them.
fn recorded_after(history: &History, seq: u64) -> Result<HashSet<Reached>> {
    let inherited_seq = history.header().base().0;
    let (mut reached, mut roots, mut last_before) = (HashSet::new(), Vec::new(), Vec::new());
    history.scan(inherited_seq.saturating_add(1).., |at, record| {
        if at > seq {
            reached.extend(record.bodies().map(Reached::Blob));
            roots.extend(record.trees());
        } else if record.trees().next().is_some() {
            last_before = record.trees().collect();
        }
        ControlFlow::Continue(())
    })?;
    if !roots.is_empty() {
        let mut earlier = history.inherited();
        while last_before.is_empty()
            && let Some(segment) = earlier.next()
        {
            let _ = segment.scan(segment.seqs(), false, &mut |_, _, record| {
                if record.trees().next().is_some() {
                    last_before = record.trees().collect();
                }
                ControlFlow::Continue(())
            })?;
        }
        roots.extend(last_before);
    }
    for root in roots {
        // A snapshot that cannot be read restores nothing.
        reach::walk(history, root, |object| reached.insert(object));
    }
    Ok(reached)
}
