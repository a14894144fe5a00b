//! A recorded session, read: its events, its bodies, and its state at any point.

mod read_ahead;
mod states;
mod workers;

use std::collections::HashMap;
use std::ops::{Bound, ControlFlow, RangeBounds, RangeInclusive};
use std::sync::{Arc, Mutex};

use jar_events::{Bodies, Event, MissingBody, Recorded, SessionPoint, unpack};
use jar_hash::Hash;
use jar_journal::{History, Objects, Point, SessionId, Store, locked};
use jar_reducers::state::conversation::outgoing::outgoing;
use jar_reducers::{BUILD, State, apply};
use read_ahead::{Sink, read_ahead};
pub use states::States;
pub use workers::WorkerPart;

use crate::encode::{self, ENCODER_VERSION};
use crate::redact::context_is_redacted;
use crate::{Error, Result, codec};

/// From this many events on, decoding them on a second thread repays starting it.
const LONG_SCAN_EVENTS: u64 = 8192;

/// Reading takes no lock and changes nothing. Clones share their caches.
#[derive(Clone)]
pub struct Session {
    history: History,
    /// Contents that were worked out from events, and are stored nowhere.
    derived: Arc<Mutex<HashMap<Hash, Arc<[u8]>>>>,
}

/// A model request, rebuilt from the journal.
pub struct RebuiltRequest {
    pub seq: u64,
    pub bytes: Vec<u8>,
    /// Whether `bytes` has the hash that was recorded when the request was sent.
    pub is_as_sent: bool,
    /// It differs, and some of its context has been redacted.
    pub is_redacted: bool,
}

impl From<History> for Session {
    fn from(history: History) -> Self {
        Self { history, derived: Arc::default() }
    }
}

impl Session {
    pub fn open(store: &Store, id: SessionId) -> Result<Self> {
        Ok(store.history(id)?.into())
    }

    pub fn id(&self) -> SessionId {
        self.history.id()
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Makes `content` readable by its hash, for as long as this session is open.
    pub fn remember(&self, content: &[u8]) -> Hash {
        let hash = Hash::of(content);
        locked(&self.derived).insert(hash, content.into());
        hash
    }

    /// The last event.
    pub fn head_seq(&self) -> u64 {
        self.history.head().0
    }

    /// The events up to this one are those of the session that it forked or branched from.
    pub fn inherited_seq(&self) -> u64 {
        self.history.header().parent.map_or(0, |parent| parent.seq)
    }

    /// Event `seq`, as another session names it.
    pub fn point(&self, seq: u64) -> Result<SessionPoint> {
        Ok(codec::session_point(self.history.point(seq)?))
    }

    /// The last event that is not a note.
    pub fn last_worked_seq(&self) -> Result<u64> {
        let worked = |recorded: Recorded| (!matches!(recorded.event, Event::Note(_))).then_some(recorded.seq);
        Ok(self.find_back(self.head_seq(), worked)?.unwrap_or(0))
    }

    /// Where this branch left its parent, if nothing but notes has happened in it since.
    pub fn fresh_fork(&self) -> Result<Option<Point>> {
        let Some(fork) = self.history.header().parent else { return Ok(None) };
        Ok((self.last_worked_seq()? <= fork.seq).then_some(fork))
    }

    /// Visits the events in `seqs` in order.
    pub fn scan(&self, seqs: impl RangeBounds<u64>, mut visit: impl FnMut(Recorded) -> ControlFlow<()>) -> Result<()> {
        let seqs = (seqs.start_bound().cloned(), seqs.end_bound().cloned());
        let seq_of = |bound| if let Bound::Included(seq) | Bound::Excluded(seq) = bound { Some(seq) } else { None };
        let (first, last) = (seq_of(seqs.0).unwrap_or(0), seq_of(seqs.1).unwrap_or(u64::MAX).min(self.head_seq()));
        if last.saturating_sub(first) < LONG_SCAN_EVENTS {
            return self.decode(seqs, &mut visit);
        }
        read_ahead(|sink| self.decode(seqs, sink), visit)
    }

    /// Like [`Self::scan`], with each event's verified address and its payload as stored.
    ///
    /// `prepare` makes of these what `visit` gets. In a long scan it runs ahead, on another thread.
    pub fn scan_verified<T: Send>(
        &self,
        seqs: RangeInclusive<u64>,
        prepare: impl Fn(Recorded, Hash, &[u8]) -> T + Sync,
        mut visit: impl FnMut(T) -> ControlFlow<()>,
    ) -> Result<()> {
        let produce = |sink: Sink<'_, T>| {
            let mut outcome = Ok(());
            self.history.scan_addressed(seqs.clone(), |seq, address, record| {
                match codec::from_record(seq, &record) {
                    Ok(recorded) => sink(prepare(recorded, address, record.payload)),
                    Err(source) => {
                        outcome = Err(Error::Undecodable { session: self.id(), seq, source });
                        ControlFlow::Break(())
                    }
                }
            })?;
            outcome
        };
        if seqs.end().saturating_sub(*seqs.start()) < LONG_SCAN_EVENTS {
            return produce(&mut visit);
        }
        read_ahead(produce, visit)
    }

    pub(crate) fn decode(&self, seqs: (Bound<u64>, Bound<u64>), visit: Sink<'_, Recorded>) -> Result<()> {
        let mut outcome = Ok(());
        self.history.scan(seqs, |seq, record| match codec::from_record(seq, &record) {
            Ok(recorded) => visit(recorded),
            Err(source) => {
                outcome = Err(Error::Undecodable { session: self.id(), seq, source });
                ControlFlow::Break(())
            }
        })?;
        outcome
    }

    /// [`Self::scan`], to the end.
    pub fn each(&self, seqs: impl RangeBounds<u64>, mut visit: impl FnMut(Recorded)) -> Result<()> {
        self.scan(seqs, |recorded| {
            visit(recorded);
            ControlFlow::Continue(())
        })
    }

    pub fn events(&self, seqs: impl RangeBounds<u64>) -> Result<Vec<Recorded>> {
        let mut events = Vec::new();
        self.each(seqs, |recorded| events.push(recorded))?;
        Ok(events)
    }

    /// The first event in `seqs` for which `pick` gives something.
    pub fn find<T>(
        &self,
        seqs: impl RangeBounds<u64>,
        mut pick: impl FnMut(Recorded) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.scan(seqs, |recorded| {
            found = pick(recorded);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(found)
    }

    /// The latest event at or before `seq` for which `pick` gives something. It reads backwards, a page at a time.
    pub fn find_back<T>(&self, seq: u64, mut pick: impl FnMut(Recorded) -> Option<T>) -> Result<Option<T>> {
        let (mut last, mut page_events) = (seq, 2);
        while last > 0 {
            let before = last.saturating_sub(page_events);
            if let Some(found) = self.events(before + 1..=last)?.into_iter().rev().find_map(&mut pick) {
                return Ok(Some(found));
            }
            (last, page_events) = (before, (page_events * 2).min(4096));
        }
        Ok(None)
    }

    /// The nearest checkpoint, and the events after it.
    pub fn state_at(&self, seq: u64) -> Result<State> {
        let checkpoint = self.history.checkpoint_at_or_before(BUILD, seq);
        let state = checkpoint.and_then(|checkpoint| unpack::positional(&checkpoint.state).ok());
        self.apply_through(state.unwrap_or_default(), seq)
    }

    /// Carries `state` forward through event `seq`.
    pub fn apply_through(&self, mut state: State, seq: u64) -> Result<State> {
        self.each(state.seq + 1..=seq, |recorded| apply(&mut state, recorded.time_ms, &recorded.event))?;
        Ok(state)
    }

    /// Caches `state`, with the places of the bodies that it refers to.
    pub fn save_checkpoint(&self, state: &State) {
        let Ok(bytes) = rmp_serde::to_vec(state) else { return };
        let wanted = codec::bodies_in(within_reach(state).as_ref().unwrap_or(&bytes));
        self.history.save_checkpoint(BUILD, state.seq, &bytes, &wanted);
    }

    /// The state at the head without its context, which is all of it that grows with every call. Whoever appends
    /// and sends no request needs no more, and gets it in a time that does not depend on the session's length.
    pub fn bare_state(&self) -> Result<State> {
        let checkpoint = self.history.checkpoint_at_or_before(&bare_build(), self.head_seq());
        match checkpoint.and_then(|checkpoint| unpack::positional(&checkpoint.state).ok()) {
            Some(state) => self.apply_through(state, self.head_seq()),
            None => self.state_at(self.head_seq()),
        }
    }

    /// Caches `state` for [`Self::bare_state`].
    pub fn save_bare_checkpoint(&self, mut state: State) {
        state.conversation.entries.clear();
        let Ok(bytes) = rmp_serde::to_vec(&state) else { return };
        self.history.save_checkpoint(&bare_build(), state.seq, &bytes, &[]);
    }

    /// The last conversation request at or before `seq`.
    pub fn request_at(&self, seq: u64) -> Result<Option<RebuiltRequest>> {
        let request = self.find_back(seq, |recorded| match recorded.event {
            Event::ModelRequest(request) => Some((recorded.seq, request)),
            _ => None,
        })?;
        let Some((seq, request)) = request else { return Ok(None) };
        if request.encoder > ENCODER_VERSION {
            return Err(Error::Newer { what: format!("request {seq} of session {}", self.id()) });
        }
        let state = self.state_at(seq)?;
        Ok(encode_request(&state, self)?.map(|bytes| {
            let is_as_sent = request.sent == Some(Hash::of(&bytes));
            RebuiltRequest { seq, bytes, is_as_sent, is_redacted: !is_as_sent && context_is_redacted(self, &state) }
        }))
    }
}

fn bare_build() -> String {
    format!("{BUILD} bare")
}

/// The encoded state without the middle of a context that no window could hold, as a long import has.
fn within_reach(state: &State) -> Option<Vec<u8>> {
    const NEWEST_ENTRIES: usize = 8192;
    let entries = &state.conversation.entries;
    let left_out = entries.len().checked_sub(NEWEST_ENTRIES)?;
    let mut near = state.clone();
    near.conversation.entries = entries.take(1) + entries.skip(left_out);
    rmp_serde::to_vec(&near).ok()
}

/// The bytes of the request whose `model_request` event `state` has just applied.
pub fn encode_request(state: &State, bodies: &dyn Bodies) -> Result<Option<Vec<u8>>, MissingBody> {
    Ok(outgoing(state, bodies)?.map(|request| encode::encode(&request)))
}

impl Bodies for Session {
    fn bytes(&self, hash: Hash) -> Result<Arc<[u8]>, MissingBody> {
        self.object(&hash).map_err(|error| MissingBody { hash, reason: error.to_string() })
    }
}

impl Objects for Session {
    fn object(&self, hash: &Hash) -> jar_journal::Result<Arc<[u8]>> {
        let derived = locked(&self.derived).get(hash).cloned();
        derived.map_or_else(|| self.history.object(hash), Ok)
    }

    fn is_redacted(&self, hash: &Hash) -> bool {
        self.history.is_redacted(hash)
    }

    fn decoded(&self) -> Option<&jar_journal::Decoded> {
        self.history.decoded()
    }
}
