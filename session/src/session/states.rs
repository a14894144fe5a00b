//! The states of many sessions, with the events that they share applied once.

use std::ops::RangeInclusive;

use jar_journal::{Folds, Forks};
use jar_reducers::{BUILD, State};

use crate::{Result, Session};

/// Applying so few events costs less than loading a checkpoint.
const FEW_EVENTS: u64 = 256;

#[derive(Default)]
pub struct States(Folds<State>);

impl States {
    pub fn new(forks: Forks) -> Self {
        Self(Folds::new(forks))
    }

    pub fn at_head(&self, session: &Session) -> Result<State> {
        let head_seq = session.head_seq();
        if let Some(saved) = session.saved_state(session.inherited_seq() + 1..=head_seq) {
            return session.apply_through(saved, head_seq);
        }
        self.0.fold(session.history(), head_seq, State::default(), |state, seqs| session.advance(state, *seqs.end()))
    }
}

impl Session {
    /// Like [`Self::apply_through`], by way of a checkpoint if that saves time.
    pub fn advance(&self, state: State, seq: u64) -> Result<State> {
        let saved = self.saved_state(state.seq + FEW_EVENTS..=seq);
        self.apply_through(saved.unwrap_or(state), seq)
    }

    /// The latest checkpoint after one of these events.
    pub(super) fn saved_state(&self, seqs: RangeInclusive<u64>) -> Option<State> {
        if seqs.is_empty() {
            return None;
        }
        jar_events::unpack::positional(&self.history.checkpoint_within(BUILD, seqs)?.state).ok()
    }
}
