//! Reading a session with its ancestors. Readers take no file lock and can follow a live log.

use std::collections::HashSet;
use std::ops::{Bound, ControlFlow, RangeBounds, RangeInclusive};
use std::sync::{Arc, Mutex, OnceLock};

use jar_hash::Hash;

use crate::ancestry::{Link, link_up};
use crate::bundle::source_prefix;
use crate::checkpoint::Weight;
use crate::frame::Frame;
use crate::redaction::{Overlay, Redactions, Replacements};
use crate::segment::Segment;
use crate::source::Source;
use crate::{
    Error, Flags, Header, Manifest, Marks, Objects, Point, Record, RecordRef, Result, SessionId, Store, locked,
};

/// The chain of events that ends at a session's head. Clones share their view and caches.
#[derive(Clone)]
pub struct History(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    header: Header,
    /// `None` for a bundle, which has no caches and does not grow.
    pub(crate) store: Option<Store>,
    pub(crate) manifest: OnceLock<Manifest>,
    pub(crate) packed: Arc<dyn Objects>,
    /// Those of a bundle, or of the bundles that these logs came in. The store's own apply after them.
    pub(crate) redactions: Redactions,
    pub(crate) base: OnceLock<Arc<dyn Objects>>,
    pub(crate) omitted_roots: OnceLock<HashSet<Hash>>,
    /// A new session's is absent until its log exists.
    own: Mutex<Option<Arc<Segment>>>,
    parent: Option<Arc<Link>>,
    pub(crate) last_checkpoint: Mutex<Weight>,
    pub(crate) decoded: crate::Decoded,
}

impl Store {
    /// Fails if the log has lost events, or its header or last frame is damaged. Whatever reads other damage reports it.
    pub fn history(&self, id: SessionId) -> Result<History> {
        // A writer may cut a torn tail off while it is being examined.
        let open = || self.whole_log(id);
        let own = self.sparing_descriptors(open().or_else(|_| open())?);
        self.history_of(Header::clone(&own.header), Some(own))
    }

    /// The history with the session's own log read only as far as `seq`, whatever state it is in after that.
    pub fn history_through(&self, id: SessionId, seq: u64) -> Result<History> {
        let own = self.open_log(id)?.through(seq)?;
        self.history_of(Header::clone(&own.header), Some(own))
    }

    pub(crate) fn history_of(&self, header: Header, own: Option<Segment>) -> Result<History> {
        self.packs().format().check()?;
        let parent = self.ancestors(&header)?;
        self.packs().redactions().refresh()?;
        let mut redactions = Redactions::default();
        if own.is_some() {
            redactions = Redactions::load(&self.imported_redactions_path(header.id))?;
        }
        for (hash, replacement) in Link::chain(parent.as_ref()).flat_map(|link| &link.redactions.0) {
            redactions.0.entry(*hash).or_insert(*replacement);
        }
        let packed = Arc::new(self.packs().clone());
        Ok(History::new(header, own.map(Arc::new), parent, packed, redactions, Some(self.clone())))
    }

    fn holding(&self, point: Point) -> Result<Option<History>> {
        let direct = self.log_path(point.session).exists().then(|| self.history(point.session)).transpose()?;
        if let Some(direct) = direct.filter(|direct| direct.has(point)) {
            return Ok(Some(direct));
        }
        // An import or a pull takes another id when its own is in use.
        let prefix = source_prefix(point.session);
        let copies = self.catalog()?.flatten().filter(|row| {
            row.source.as_ref().is_some_and(|it| it.starts_with(&prefix))
                || row.pulled.as_ref().is_some_and(|pulled| pulled.fork_of == Some(point.session))
        });
        Ok(copies.filter_map(|row| self.history(row.id).ok()).find(|copy| copy.has(point)))
    }
}

impl History {
    fn new(
        header: Header,
        own: Option<Arc<Segment>>,
        parent: Option<Arc<Link>>,
        packed: Arc<dyn Objects>,
        redactions: Redactions,
        store: Option<Store>,
    ) -> Self {
        let (manifest, base, omitted_roots, last_checkpoint) = Default::default();
        Self(Arc::new(Shared {
            header,
            store,
            manifest,
            packed,
            redactions,
            base,
            omitted_roots,
            own: Mutex::new(own),
            parent,
            last_checkpoint,
            decoded: crate::Decoded::default(),
        }))
    }

    /// A history outside any store. `ancestor_logs` are found by id; `packed` has the objects that no log holds.
    pub(crate) fn from_sources(
        own: Source,
        ancestor_logs: &[Source],
        packed: Arc<dyn Objects>,
        redactions: Redactions,
    ) -> Result<Self> {
        let own = Segment::open(own)?.through_end()?;
        let logs = ancestor_logs.iter().cloned().map(Segment::open).collect::<Result<Vec<_>>>()?;
        let open = |id: SessionId| {
            let log = logs.iter().find(|log| log.header.id == id).cloned();
            log.ok_or_else(|| own.source.damaged(0, &format!("its ancestor {id} is missing")))
        };
        let parent = link_up(&own.header, |_| None, open, |_| Ok(Redactions::default()))?;
        Ok(Self::new(Header::clone(&own.header), Some(Arc::new(own)), parent, packed, redactions, None))
    }

    /// The same events, where these objects read as their replacements. Nothing on disk changes.
    pub fn with_replacements(&self, replacements: Replacements) -> Self {
        let mut redactions = self.0.redactions.clone();
        let mut overlay = Overlay { added: Default::default(), below: self.0.packed.clone() };
        for (hash, replacement) in replacements {
            let stored = Hash::of(&replacement);
            redactions.0.insert(hash, stored);
            overlay.added.insert(stored, replacement);
        }
        Self(Arc::new(Shared {
            header: self.header().clone(),
            store: self.0.store.clone(),
            manifest: self.0.manifest.clone(),
            packed: Arc::new(overlay),
            redactions,
            base: self.0.base.clone(),
            omitted_roots: OnceLock::new(),
            own: Mutex::new(self.own()),
            parent: self.0.parent.clone(),
            last_checkpoint: Mutex::default(),
            decoded: crate::Decoded::default(),
        }))
    }

    /// This history, with the objects and replacements of `other` too.
    fn reading_as(&self, other: &Self) -> Self {
        let mut redactions = self.0.redactions.clone();
        redactions.0.extend(&other.0.redactions.0);
        let (parent, packed) = (self.0.parent.clone(), other.0.packed.clone());
        Self::new(self.header().clone(), self.own(), parent, packed, redactions, self.0.store.clone())
    }

    pub fn header(&self) -> &Header {
        &self.0.header
    }

    pub fn id(&self) -> SessionId {
        self.0.header.id
    }

    /// The number of events, and the address of the last.
    pub fn head(&self) -> (u64, Option<Hash>) {
        match self.own() {
            Some(own) => (own.last_seq, own.last_address),
            None => self.header().base(),
        }
    }

    /// The time of the session's last own event, or else of its creation.
    pub fn updated_ms(&self) -> i64 {
        self.own().map_or(self.header().created_ms, |own| own.tip().time_ms)
    }

    /// The bytes after the last whole frame: a write in progress, or one that a crash cut short.
    pub fn torn_bytes(&self) -> u64 {
        self.own().map_or(0, |own| own.source.len().saturating_sub(own.end()))
    }

    /// Each log of the chain with the events that it contributes, oldest first.
    pub fn lineage(&self) -> Vec<(Arc<Header>, RangeInclusive<u64>)> {
        let own = self.own();
        let mut logs = Vec::from_iter(self.newest_first(&own).map(|segment| (segment.header.clone(), segment.seqs())));
        logs.reverse();
        logs
    }

    /// Those of [`Self::lineage`] that hold events from an import, a repair or a remote, with their marks in `store`.
    pub fn logs_from_elsewhere(&self, store: &Store) -> Vec<(Arc<Header>, RangeInclusive<u64>, Marks)> {
        let mut logs = Vec::new();
        self.each_marked(store, |segment, marks| {
            let is_marked = |marks: &Marks| marks.foreign_through.is_some() || !marks.received.is_empty();
            let marks = marks.ok();
            if segment.header.source.is_some() || marks.is_some_and(is_marked) {
                logs.push((segment.header.clone(), segment.seqs(), marks.cloned().unwrap_or_default()));
            }
        });
        logs.reverse();
        logs
    }

    /// Visits each log with its marks, newest first.
    pub(crate) fn each_marked(&self, store: &Store, mut visit: impl FnMut(&Segment, Result<&Marks>)) {
        if let Some(own) = self.own() {
            match store.marks(self.id()) {
                Ok(marks) => visit(&own, Ok(&marks)),
                Err(error) => visit(&own, Err(error)),
            }
        }
        for link in self.links() {
            visit(&link.segment, link.marks(store));
        }
    }

    /// Takes in what has been appended since. True if the head moved.
    pub fn refresh(&self) -> Result<bool> {
        let Some(store) = &self.0.store else { return Ok(false) };
        let before = self.head();
        let own = match self.own() {
            Some(own) if own.source.is_still_at_path()? => own.with_source(Source::whole(own.source.file()?.clone())?),
            None if !store.log_path(self.id()).exists() => return Ok(false),
            _ => store.open_log(self.id())?,
        };
        self.set_own(own.through_end()?);
        Ok(self.head() != before)
    }

    /// Visits the events in `seqs` that exist, in order. Checksums are checked; nothing is hashed, no body decoded.
    pub fn scan(
        &self,
        seqs: impl RangeBounds<u64>,
        mut visit: impl FnMut(u64, RecordRef<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.scan_segments(inclusive(seqs), false, |seq, _, record| visit(seq, record))
    }

    /// Like [`Self::scan`], with each event's address. A frame's addresses are verified before any is shown.
    pub fn scan_addressed(
        &self,
        seqs: impl RangeBounds<u64>,
        mut visit: impl FnMut(u64, Hash, RecordRef<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.scan_segments(inclusive(seqs), true, |seq, address, record| {
            visit(seq, address.expect("a hashed scan addresses every record"), record)
        })
    }

    fn scan_segments(
        &self,
        seqs: RangeInclusive<u64>,
        hashed: bool,
        mut visit: impl FnMut(u64, Option<Hash>, RecordRef<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let (own, mut wanted) = (self.own(), Vec::new());
        for segment in self.newest_first(&own).filter(|segment| segment.first_seq() <= *seqs.end()) {
            wanted.push(segment);
            if segment.first_seq() <= *seqs.start() {
                break;
            }
        }
        for segment in wanted.into_iter().rev() {
            if segment.scan(seqs.clone(), hashed, &mut visit)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub fn record(&self, seq: u64) -> Result<Record> {
        let mut found = None;
        self.scan(seq..=seq, |_, record| {
            found = Some(record.to_record());
            ControlFlow::Break(())
        })?;
        found.ok_or_else(|| self.no_such_event(seq))
    }

    pub fn address(&self, seq: u64) -> Result<Hash> {
        let address = self.segment_of(seq).map(|segment| segment.address(seq)).transpose()?;
        address.flatten().ok_or_else(|| self.no_such_event(seq))
    }

    /// The event `seq` of this session, as a branch's parent or a record's reference.
    pub fn point(&self, seq: u64) -> Result<Point> {
        Ok(Point { session: self.id(), seq, hash: self.address(seq)? })
    }

    /// The body of the first title record: the session's own if it has one, else its nearest ancestor's.
    pub fn title(&self) -> Result<Option<String>> {
        let own = self.own();
        for segment in self.newest_first(&own) {
            let Some(seq) = segment.tip().title_seq.filter(|seq| segment.seqs().contains(seq)) else { continue };
            let mut title = None;
            self.scan(seq..=seq, |_, record| {
                title = record.title();
                ControlFlow::Break(())
            })?;
            return title.map(|hash| Ok(String::from_utf8_lossy(&self.object(&hash)?).into_owned())).transpose();
        }
        Ok(None)
    }

    fn no_such_event(&self, seq: u64) -> Error {
        Error::NotFound { what: format!("event {seq} of session {}, which has {} events,", self.id(), self.head().0) }
    }

    /// The ancestors, nearest first.
    pub(crate) fn links(&self) -> impl Iterator<Item = &Arc<Link>> {
        Link::chain(self.0.parent.as_ref())
    }

    pub(crate) fn inherited(&self) -> impl Iterator<Item = &Segment> {
        self.links().map(|link| &link.segment)
    }

    /// `own` is [`Self::own`], held still meanwhile.
    pub(crate) fn newest_first<'a>(&'a self, own: &'a Option<Arc<Segment>>) -> impl Iterator<Item = &'a Segment> {
        own.as_deref().into_iter().chain(self.inherited())
    }

    /// A copy of each, oldest first.
    pub(crate) fn segments(&self) -> Vec<Segment> {
        let mut segments = Vec::from_iter(self.newest_first(&self.own()).cloned());
        segments.reverse();
        segments
    }

    pub(crate) fn segment_of(&self, seq: u64) -> Option<Segment> {
        let own = self.own();
        self.newest_first(&own).find(|segment| segment.seqs().contains(&seq)).cloned()
    }

    pub(crate) fn own(&self) -> Option<Arc<Segment>> {
        locked(&self.0.own).clone()
    }

    pub(crate) fn set_own(&self, own: Segment) {
        *locked(&self.0.own) = Some(Arc::new(own));
    }

    /// Takes in a frame that this process has just appended to `own`.
    pub(crate) fn appended(&self, own: &Segment, frame: Frame) {
        self.set_own(own.with_source(own.source.with_len(frame.end())).ending_with(Some(frame)));
    }

    /// The events after which the rest of a step may be absent, in order. A writer never stops inside a step, but a
    /// branch or an export can end at any event.
    pub fn cuts(&self) -> Result<Vec<u64>> {
        let mut cuts = self.manifest().map(|manifest| manifest.cuts.clone()).unwrap_or_default();
        cuts.extend(self.inherited().map(|segment| segment.last_seq));
        let mut outcome = Ok(());
        if let Some(store) = &self.0.store {
            self.each_marked(store, |segment, marks| match marks {
                Ok(marks) => cuts.extend(marks.cuts.iter().filter(|seq| **seq <= segment.last_seq)),
                Err(error) => outcome = Err(error),
            });
        }
        cuts.sort_unstable();
        cuts.dedup();
        outcome.map(|()| cuts)
    }

    /// The cuts of a copy that ends with `last_seq`.
    pub(crate) fn cuts_through(&self, last_seq: u64) -> Result<Vec<u64>> {
        let mut cuts = self.cuts()?;
        cuts.retain(|seq| *seq <= last_seq);
        let step_goes_on = last_seq < self.head().0 && !self.record(last_seq + 1)?.flags.contains(Flags::STEP);
        cuts.extend(step_goes_on.then_some(last_seq));
        cuts.dedup();
        Ok(cuts)
    }

    /// The session of the same store or bundle that holds `point`, and may go on after it. It reads objects with this
    /// one's replacements.
    pub fn named(&self, point: Point) -> Result<Self> {
        let found = match &self.0.store {
            Some(store) => store.holding(point)?.map(|other| other.reading_as(self)),
            None => self.bundled_workers()?.into_iter().find(|worker| worker.has(point)),
        };
        found.ok_or_else(|| Error::NotFound { what: format!("event {} of session {}", point.seq, point.session) })
    }

    /// Whether its chain has that event, under whichever id.
    pub(crate) fn has(&self, point: Point) -> bool {
        self.address(point.seq).is_ok_and(|address| address == point.hash)
    }
}

pub(crate) fn locate_known<'a>(
    mut segments: impl Iterator<Item = &'a Segment>,
    hash: &Hash,
) -> Option<(&'a Segment, u64)> {
    segments.find_map(|segment| Some((segment, segment.locate_known(hash)?)))
}

pub(crate) fn search<'a>(
    segments: impl Iterator<Item = &'a Segment>,
    hash: &Hash,
) -> Result<Option<(&'a Segment, u64)>> {
    for segment in segments {
        if let Some(offset) = segment.search(hash)? {
            return Ok(Some((segment, offset)));
        }
    }
    Ok(None)
}

fn inclusive(seqs: impl RangeBounds<u64>) -> RangeInclusive<u64> {
    let first = match seqs.start_bound() {
        Bound::Included(&seq) => seq,
        Bound::Excluded(&seq) => seq.saturating_add(1),
        Bound::Unbounded => 1,
    };
    let last = match seqs.end_bound() {
        Bound::Included(&seq) => seq,
        Bound::Excluded(&seq) => seq.saturating_sub(1),
        Bound::Unbounded => u64::MAX,
    };
    first..=last
}

impl std::fmt::Debug for History {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "History({}@{})", self.id(), self.head().0)
    }
}
