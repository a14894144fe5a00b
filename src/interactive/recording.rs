//! A stored session, as the views read it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jar_events::{Bodies, MissingBody, NewBodies, Recorded};
use jar_hash::Hash;
use jar_journal::Store;
use jar_reducers::state::workers::Worker;
use jar_reducers::{BUILD, State};
use jar_session::changes::{self, changes_since, file_change};
use jar_session::{Error, Session};
use jar_tui::ports::{Fetched, FileDiff, Recording, Since};
use jar_workspace::{Change, FileState};

/// The most events that a seek folds, in a stretch that was folded before.
const EVENTS_BETWEEN_WAYPOINTS: u64 = 64;

pub(crate) struct StoredRecording {
    store: Store,
    session: Session,
    /// States met on the way, by event. Checkpoints thin out with age, and viewing may write none.
    waypoints: RefCell<BTreeMap<u64, State>>,
}

impl StoredRecording {
    pub(crate) fn new(store: Store, session: Session) -> Self {
        Self { store, session, waypoints: RefCell::default() }
    }

    fn seek(&self, seq: u64) -> Result<State, Error> {
        let mut waypoints = self.waypoints.borrow_mut();
        let mut state = waypoints.range(..=seq).next_back().map(|(_, state)| state.clone()).unwrap_or_default();
        if seq - state.seq > EVENTS_BETWEEN_WAYPOINTS {
            let checkpoint = self.session.history().checkpoint_at_or_before(BUILD, seq);
            if let Some(nearer) = checkpoint.filter(|checkpoint| checkpoint.seq > state.seq) {
                state = self.session.state_at(nearer.seq)?;
            }
            for stop in (state.seq..=seq).step_by(EVENTS_BETWEEN_WAYPOINTS as usize) {
                state = self.session.apply_through(state, stop)?;
                waypoints.insert(stop, state.clone());
            }
        }
        self.session.apply_through(state, seq)
    }
}

pub(super) fn explained(error: Error) -> String {
    format!("{error}; {}", error.hint())
}

impl Bodies for StoredRecording {
    fn bytes(&self, hash: Hash) -> Result<Arc<[u8]>, MissingBody> {
        self.session.bytes(hash)
    }
}

impl Recording for StoredRecording {
    fn plan_file(&self, revision: u32) -> Option<String> {
        let path = self.store.plan_file(self.session.id(), revision);
        path.exists().then(|| path.display().to_string())
    }

    fn id(&self) -> Option<String> {
        Some(self.session.id().to_string())
    }

    fn name(&self) -> Option<String> {
        self.store.marks(self.session.id()).ok()?.name
    }

    fn parent(&self) -> Option<(String, u64)> {
        self.session.history().header().parent.map(|at| (at.session.to_string(), at.seq))
    }

    fn head_seq(&self) -> u64 {
        self.session.head_seq()
    }

    /// What was read so far stays readable when the rest is not.
    fn refresh(&self) -> bool {
        self.session.history().refresh().unwrap_or(false)
    }

    fn events(&self, seqs: RangeInclusive<u64>) -> Fetched<Vec<Recorded>> {
        self.session.events(seqs).map_err(explained)
    }

    fn state_at(&self, seq: u64) -> Fetched<State> {
        self.seek(seq.min(self.head_seq())).map_err(explained)
    }

    fn request_at(&self, seq: u64) -> Fetched<Option<(u64, String)>> {
        let Some(request) = self.session.request_at(seq).map_err(explained)? else { return Ok(None) };
        if !request.is_as_sent {
            let seq = request.seq;
            return Err(format!("request {seq} does not rebuild to the bytes that were sent; run `jar verify`"));
        }
        Ok(Some((request.seq, String::from_utf8_lossy(&request.bytes).into_owned())))
    }

    fn diff(&self, since: Since, seq: u64) -> Fetched<Vec<FileDiff>> {
        let changes = changes_since(&self.session, since, &self.state_at(seq)?).map_err(explained)?;
        let hash = |file: Option<FileState>| file.map(|file| file.hash);
        let diff =
            |change: Change| FileDiff { change: file_change(&change), old: hash(change.old), new: hash(change.new) };
        Ok(changes.into_iter().flatten().map(diff).collect())
    }

    fn files_at(&self, seq: u64) -> Fetched<Vec<(String, Hash)>> {
        changes::files_at(&self.session, seq).map_err(explained)
    }

    fn worker(&self, worker: &Worker) -> Fetched<Box<dyn Recording>> {
        Ok(Box::new(Self::new(self.store.clone(), self.session.worker(worker).map_err(explained)?)))
    }

    /// Damage is reported by the view that reaches it.
    fn notes(&self) -> Vec<jar_events::note::Note> {
        self.session.state_at(self.head_seq()).into_iter().flat_map(|state| state.notes).collect()
    }
}

/// Stands in until the first prompt creates the session.
pub(crate) struct NoRecording;

impl Bodies for NoRecording {
    fn bytes(&self, hash: Hash) -> Result<Arc<[u8]>, MissingBody> {
        NewBodies::default().bytes(hash)
    }
}

impl Recording for NoRecording {
    fn id(&self) -> Option<String> {
        None
    }

    fn name(&self) -> Option<String> {
        None
    }

    fn head_seq(&self) -> u64 {
        0
    }

    fn refresh(&self) -> bool {
        false
    }

    fn events(&self, _: RangeInclusive<u64>) -> Fetched<Vec<Recorded>> {
        Ok(Vec::new())
    }

    fn state_at(&self, _: u64) -> Fetched<State> {
        Ok(State::default())
    }

    fn request_at(&self, _: u64) -> Fetched<Option<(u64, String)>> {
        Ok(None)
    }

    fn diff(&self, _: Since, _: u64) -> Fetched<Vec<FileDiff>> {
        Ok(Vec::new())
    }

    fn files_at(&self, _: u64) -> Fetched<Vec<(String, Hash)>> {
        Ok(Vec::new())
    }
}
