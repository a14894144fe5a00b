//! Keeps a recorded session in memory from one hook to the next. It takes no lease, and appends nothing.

use std::path::PathBuf;
use std::time::Duration;

use jar_hash::Hash;
use jar_journal::{SessionId, Store};
use jar_reducers::State;
use jar_session::{Result, Session};

use super::recorder::{Addition, Checkout, Recorder};
use crate::Workplace;

/// Of the worktrees in which a session works. One that has dropped out is scanned whole.
const KEPT_CHECKOUTS: usize = 4;

pub struct Standby {
    store: Store,
    session: Session,
    state: State,
    /// Of the last event that `state` has.
    address: Option<Hash>,
    setup: Option<Setup>,
    checkouts: Vec<Checkout>,
}

/// What snapshots take from a workplace.
#[derive(PartialEq)]
struct Setup {
    root: PathBuf,
    cwd: PathBuf,
    max_file_bytes: u64,
    git: (PathBuf, Duration),
    secrets: Vec<String>,
}

impl Setup {
    fn of(place: &Workplace) -> Self {
        Self {
            root: place.root().into(),
            cwd: place.cwd.clone(),
            max_file_bytes: place.config.settings.snapshots.max_file_bytes,
            git: (place.project.git.path.clone(), place.project.git.timeout),
            secrets: place.secrets.spellings(),
        }
    }
}

impl Standby {
    pub fn open(store: &Store, id: SessionId) -> Result<Self> {
        let session = Session::open(store, id)?;
        let (state, address) = (session.bare_state()?, session.history().head().1);
        Ok(Self { store: store.clone(), session, state, address, setup: None, checkouts: Vec::new() })
    }

    /// What `write` would add. Only the objects of its snapshots are stored, and the caller keeps `gc` from them.
    pub fn draft(&mut self, place: Workplace, write: impl FnOnce(&mut Recorder) -> Result<()>) -> Result<Addition> {
        self.catch_up()?;
        let setup = Some(Setup::of(&place));
        if self.setup != setup {
            (self.setup, self.checkouts) = (setup, Vec::new());
        }
        let place = Workplace { store: self.store.clone(), ..place };
        let mut recorder = Recorder::at(place, self.session.clone(), self.state.clone());
        (recorder.checkouts, recorder.is_watching) = (std::mem::take(&mut self.checkouts), true);
        write(&mut recorder)?;
        let addition = recorder.take_addition();
        self.checkouts = recorder.checkouts.split_off(recorder.checkouts.len().saturating_sub(KEPT_CHECKOUTS));
        Ok(addition)
    }

    /// The log alone says what was recorded: a draft may never have reached it.
    fn catch_up(&mut self) -> Result<()> {
        self.session.history().refresh()?;
        if self.session.history().address(self.state.seq).ok() != self.address {
            *self = Self::open(&self.store, self.session.id())?;
        }
        let (seq, address) = self.session.history().head();
        (self.state, self.address) = (self.session.apply_through(self.state.clone(), seq)?, address);
        self.state.conversation.entries.clear();
        Ok(())
    }

    /// Closes the files that `gc` or `redact` has replaced, and forgets removed worktrees. Fails if the log has gone.
    pub fn tidy(&mut self) -> Result<()> {
        self.checkouts.retain(|checkout| checkout.snapshots.root.is_dir());
        self.session.history().refresh()?;
        Ok(self.store.packs().refresh()?)
    }
}
