//! Moving a stretch of a log from one store to another, and remembering where it came from.
//!
//! A stretch brings the objects that its events are the first of the chain to reach. Whoever has the events before it
//! has the rest.

mod erase;
mod receive;
mod trail;

use std::collections::{BTreeSet, HashSet};
use std::ops::{ControlFlow, RangeBounds};

use jar_hash::Hash;
pub use receive::Arrival;
use serde::{Deserialize, Serialize};
pub use trail::Trail;

use crate::reach::{self, Reached};
use crate::{Flags, History, Objects, RecordRef, Result, SessionId};

/// A session that began in another store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pulled {
    /// `Name <email>`, as its pusher said.
    pub author: String,
    pub remote: String,
    /// The last event that came from a remote. With more, the user has gone on in the session.
    pub through_seq: u64,
    /// The store that pushed its first events. No other may name, regroup or withdraw it.
    pub writer: String,
    /// Its id there, if other events have that id here.
    pub fork_of: Option<SessionId>,
    /// The hash of the name that it last had there.
    pub named: Option<Hash>,
    /// A pull marked it as removed: it was withdrawn, or came only for a branch's sake.
    pub is_hidden: bool,
}

/// The events `after + 1..=through`, which one writer supplied and may therefore redact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Received {
    pub remote: String,
    pub writer: String,
    pub author: String,
    pub after: u64,
    pub through: u64,
    /// The address of event `through`.
    pub head: Hash,
    /// Changes when the writer has redacted something.
    pub revision: i64,
    pub is_withdrawn: bool,
}

/// An object that an event reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Needed {
    Body(Hash),
    File(Hash),
    Tree(Hash),
}

impl Needed {
    pub fn hash(self) -> Hash {
        let (Self::Body(hash) | Self::File(hash) | Self::Tree(hash)) = self;
        hash
    }
}

/// Consecutive events, as they are stored.
#[derive(Debug, Default)]
pub struct Stretch {
    pub records: Vec<Vec<u8>>,
    /// The roots of the snapshots that do not come along.
    pub withheld: BTreeSet<Hash>,
    /// The events after which a step may stop short.
    pub cuts: Vec<u64>,
}

impl Stretch {
    /// The address of each event, given the one before the first.
    pub fn addresses(&self, mut before: Option<Hash>) -> Vec<Hash> {
        self.records.iter().map(|record| *before.insert(crate::record::address_of(before, record))).collect()
    }

    /// Whether each record is one.
    pub fn is_well_formed(&self) -> bool {
        self.records.iter().all(|record| RecordRef::decode(record).is_some())
    }
}

/// What the events so far have reached.
#[derive(Default)]
struct Reach(HashSet<Needed>);

impl Reach {
    /// Returns what is new with `record`.
    fn add(
        &mut self,
        record: RecordRef<'_>,
        trees: &impl Objects,
        is_left_out: impl Fn(&Hash) -> bool,
    ) -> Result<Vec<Needed>> {
        let needed = |object| match object {
            Reached::Tree(hash) => Needed::Tree(hash),
            Reached::Blob(hash) => Needed::File(hash),
        };
        let mut new = Vec::from_iter(record.bodies().map(Needed::Body).filter(|body| self.0.insert(*body)));
        for root in record.trees().filter(|root| !is_left_out(root)) {
            let (reached, errors) = reach::walk(trees, root, |object| self.0.insert(needed(object)));
            errors.into_iter().next().map_or(Ok(()), Err)?;
            new.extend(reached.into_iter().map(needed));
        }
        Ok(new)
    }

    /// [`Self::add`] for stored events, less the snapshots that are `private` or absent.
    fn add_all(
        &mut self,
        history: &History,
        seqs: impl RangeBounds<u64>,
        private: &BTreeSet<Hash>,
    ) -> Result<Vec<Needed>> {
        let (mut new, mut outcome) = (Vec::new(), Ok(()));
        history.scan(seqs, |_, record| {
            let added = self.add(record, history, |root| private.contains(root) || history.lacks_snapshot(root));
            outcome = added.map(|added| new.extend(added));
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome.map(|()| new)
    }

    fn has(&self, hash: Hash) -> bool {
        [Needed::Body, Needed::File, Needed::Tree].iter().any(|role| self.0.contains(&role(hash)))
    }
}

impl History {
    /// The events `after + 1..=through`, or the whole steps of them that make about `enough_bytes`.
    pub fn stretch(&self, after: u64, through: u64, private: &BTreeSet<Hash>, enough_bytes: usize) -> Result<Stretch> {
        let (mut stretch, mut bytes) = (Stretch::default(), 0);
        self.scan_addressed(after + 1..=through, |_, _, record| {
            if bytes >= enough_bytes && record.flags.contains(Flags::STEP) {
                return ControlFlow::Break(());
            }
            bytes += record.encoded.len();
            stretch.records.push(record.encoded.to_vec());
            stretch.withheld.extend(record.trees().filter(|root| private.contains(root) || self.lacks_snapshot(root)));
            ControlFlow::Continue(())
        })?;
        stretch.cuts = self.cuts_through(after + stretch.records.len() as u64)?;
        stretch.cuts.retain(|seq| *seq > after);
        Ok(stretch)
    }

    /// What must be sent with the events `after + 1..=through`. Nothing that only the `private` trees reach is among it.
    pub fn needed_with(&self, after: u64, through: u64, private: &BTreeSet<Hash>) -> Result<Vec<Needed>> {
        Trail::default().needed_with(self, (after, through), private)
    }

    /// The bodies and files that came with `received`. Nothing that an earlier event reaches is its writer's to redact.
    pub fn brought_by(&self, received: &Received) -> Result<Vec<Hash>> {
        let (mut before, none) = (Reach::default(), BTreeSet::new());
        before.add_all(self, ..=received.after, &none)?;
        let mut new = Reach(before.0.clone()).add_all(self, received.after + 1..=received.through, &none)?;
        new.retain(|needed| !matches!(needed, Needed::Tree(_)) && !before.has(needed.hash()));
        Ok(new.into_iter().map(Needed::hash).collect())
    }

    /// Whether this is the root of a snapshot that did not come along.
    pub fn withholds(&self, root: &Hash) -> bool {
        self.0.redactions.withholds(root)
    }

    /// The bytes of a tree.
    pub fn stored_tree(&self, hash: &Hash) -> Result<std::sync::Arc<[u8]>> {
        self.held(hash)
    }

    /// Whether event `seq` of its chain has this address.
    pub fn has_event(&self, seq: u64, address: Hash) -> bool {
        seq <= self.head().0 && self.address(seq).is_ok_and(|own| own == address)
    }

    /// What its own log has had from remotes. A pull that was killed may have announced more.
    pub fn received(&self) -> Result<Vec<Received>> {
        let Some(store) = &self.0.store else { return Ok(Vec::new()) };
        let mut received = store.marks(self.id())?.received;
        received.retain(|it| self.has_event(it.through, it.head));
        Ok(received)
    }

    /// Whether any event of its chain came from a remote.
    pub fn is_pulled(&self) -> bool {
        let Some(store) = &self.0.store else { return false };
        let mut is_pulled = false;
        self.each_marked(store, |segment, marks| {
            let Ok(marks) = marks else { return };
            is_pulled |= marks.pulled.is_some() || marks.received.iter().any(|it| it.after < segment.last_seq);
        });
        is_pulled
    }
}
