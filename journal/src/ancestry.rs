//! The logs that a branch continues. Within one pass over a store, the branches of a log share it, opened once.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use jar_hash::Hash;

use crate::reach::NamedTrees;
use crate::redaction::Redactions;
use crate::segment::Segment;
use crate::source::{Decompressors, Source};
use crate::{Header, Marks, Point, Result, SessionId, Store, locked};

/// Finding the cut in a log this small would read most of it anyway.
const SMALL_LOG_BYTES: u64 = 32 << 10;
/// A larger log keeps its descriptor, however few are left.
const MAX_COPIED_BYTES: u64 = 64 << 20;

/// A pass keeps so many times its heaviest chain, and this much more.
const KEPT_CHAINS: u64 = 4;
const SPARE_WEIGHT: u64 = 64 << 20;
/// What an open file weighs, beside the bytes of one that was copied.
const DESCRIPTOR_WEIGHT: u64 = 2 << 20;
const LINK_WEIGHT: u64 = 4 << 10;

/// An ancestor, cut where its child leaves it.
pub(crate) struct Link {
    pub(crate) segment: Segment,
    cut: Point,
    before: Option<Arc<Link>>,
    /// Those of the bundle that this log came in.
    pub(crate) redactions: Redactions,
    pub(crate) trees: OnceLock<Vec<NamedTrees>>,
    /// What they say of the events up to the cut does not change.
    marks: OnceLock<Marks>,
}

impl Link {
    /// From `nearest` to the oldest.
    pub(crate) fn chain(nearest: Option<&Arc<Self>>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(nearest, |link| link.before.as_ref())
    }

    pub(crate) fn marks(&self, store: &Store) -> Result<&Marks> {
        if let Some(marks) = self.marks.get() {
            return Ok(marks);
        }
        let marks = store.marks(self.segment.header.id)?;
        Ok(self.marks.get_or_init(|| marks))
    }

    fn weight(&self) -> u64 {
        let source = &self.segment.source;
        LINK_WEIGHT + if source.file().is_ok() { DESCRIPTOR_WEIGHT } else { source.len() }
    }
}

/// One at a time, since a chain may be deeper than the stack.
impl Drop for Link {
    fn drop(&mut self) {
        while let Some(mut unshared) = self.before.take().and_then(Arc::into_inner) {
            self.before = unshared.before.take();
        }
    }
}

/// What a store's handles share in reading ancestors.
#[derive(Default)]
pub(crate) struct Ancestry {
    decompressors: Arc<Decompressors>,
    /// `None` outside a pass.
    opened: Option<Mutex<Opened>>,
}

impl std::fmt::Debug for Ancestry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Ancestry")
    }
}

#[derive(Default)]
struct Opened {
    /// Each with the weight of its whole chain.
    links: HashMap<(SessionId, u64, Hash), (Arc<Link>, u64)>,
    weight: u64,
    heaviest_chain: u64,
}

fn key(cut: Point) -> (SessionId, u64, Hash) {
    (cut.session, cut.seq, cut.hash)
}

impl Opened {
    fn keep(&mut self, nearest: &Arc<Link>) {
        self.add(nearest);
        if self.weight > KEPT_CHAINS * self.heaviest_chain + SPARE_WEIGHT {
            self.links.clear();
            self.weight = 0;
            self.add(nearest);
        }
    }

    fn add(&mut self, nearest: &Arc<Link>) {
        let (mut new, mut chain_weight) = (Vec::new(), 0);
        for link in Link::chain(Some(nearest)) {
            if let Some((_, weight)) = self.links.get(&key(link.cut)) {
                chain_weight = *weight;
                break;
            }
            new.push(link);
        }
        for link in new.into_iter().rev() {
            chain_weight += link.weight();
            self.weight += link.weight();
            self.links.insert(key(link.cut), (link.clone(), chain_weight));
        }
        self.heaviest_chain = self.heaviest_chain.max(chain_weight);
    }
}

impl Store {
    /// The same store, for a command that reads many sessions and then ends: an ancestor is opened once, however many
    /// branches continue it. As with an open history, what happens to that log afterwards goes unseen.
    pub fn for_one_pass(&self) -> Self {
        if self.ancestry.opened.is_some() { self.clone() } else { self.for_new_pass() }
    }

    /// One that has opened nothing yet.
    pub fn for_new_pass(&self) -> Self {
        let mut store = self.clone();
        store.ancestry = Arc::new(Ancestry { opened: Some(Mutex::default()), ..Ancestry::default() });
        store
    }

    /// The nearest of the logs that `header` continues.
    pub(crate) fn ancestors(&self, header: &Header) -> Result<Option<Arc<Link>>> {
        let opened = self.ancestry.opened.as_ref();
        let known = |cut| Some(locked(opened?).links.get(&key(cut))?.0.clone());
        let open = |id| self.open_log_as(id, |source| self.copied(source, SMALL_LOG_BYTES));
        let redactions = |id| Redactions::load(&self.imported_redactions_path(id));
        let nearest = link_up(header, known, open, redactions)?;
        if let (Some(opened), Some(nearest)) = (opened, &nearest) {
            locked(opened).keep(nearest);
        }
        Ok(nearest)
    }

    /// A session's own log. A pass may hold more sessions open than the process has descriptors.
    pub(crate) fn sparing_descriptors(&self, own: Segment) -> Segment {
        if self.ancestry.opened.is_some() { own.with_source(self.copied(own.source.clone(), 0)) } else { own }
    }

    /// Trades the descriptor for memory, if the log is that small or descriptors are running out.
    fn copied(&self, source: Source, small_bytes: u64) -> Source {
        let is_scarce = || source.len() <= MAX_COPIED_BYTES && source.file().is_ok_and(|file| file.is_one_of_many());
        if source.len() <= small_bytes || is_scarce() {
            // Whoever reads the file will meet the error again, if it matters.
            return source.in_memory(&self.ancestry.decompressors).unwrap_or(source);
        }
        source
    }
}

/// Opens the logs that `header` continues, as far back as one that is `known`, and returns the nearest.
pub(crate) fn link_up(
    header: &Header,
    known: impl Fn(Point) -> Option<Arc<Link>>,
    open: impl Fn(SessionId) -> Result<Segment>,
    redactions: impl Fn(SessionId) -> Result<Redactions>,
) -> Result<Option<Arc<Link>>> {
    let (mut opened, mut passed, mut before) = (Vec::new(), HashSet::from([header.id]), None);
    let mut next = header.parent;
    while let Some(cut) = next {
        before = known(cut);
        if before.is_some() {
            break;
        }
        let segment = open(cut.session)?;
        if !passed.insert(cut.session) {
            return Err(segment.source.damaged(0, "the session is its own ancestor"));
        }
        let segment = segment.through(cut.seq)?;
        next = match segment.header.parent {
            Some(parent) if cut.seq <= parent.seq => Some(Point { session: parent.session, ..cut }),
            parent if segment.last.is_some() && segment.last_address == Some(cut.hash) => parent,
            _ => {
                let what = format!("its event {} is not the one that session {} continues", cut.seq, header.id);
                return Err(segment.source.damaged(segment.start, &what));
            }
        };
        opened.push((cut, segment));
    }
    for (cut, segment) in opened.into_iter().rev() {
        let (redactions, trees, marks) = (redactions(cut.session)?, OnceLock::new(), OnceLock::new());
        before = Some(Arc::new(Link { segment, cut, before, redactions, trees, marks }));
    }
    Ok(before)
}
