//! The stand-in for an event that damage destroyed. It keeps the numbers of later events, by which they name each other.

use serde::{Deserialize, Serialize};

use crate::conversation::{Delivered, Item};
use crate::tools::{Progress, Verdict};
use crate::{State, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lost {
    /// What the model is told, at the first of a run of lost events.
    pub notice: Option<Text>,
}

impl Lost {
    /// Whatever was waiting may have happened in the gap, so none of it may happen again unasked.
    pub(crate) fn apply(&self, state: &mut State) {
        let seq = state.seq;
        state.cards.clear();
        for call in state.turn.calls.iter_mut().filter(|call| !call.is_running()) {
            call.progress = Progress::Running { seq, verdict: Verdict::Writes };
        }
        state.diff.unobserved = true;
        while let Some(prompt_seq) = state.conversation.inbox.first().map(|queued| queued.seq) {
            _ = state.conversation.deliver(seq, &Delivered { prompt_seq });
        }
        if let Some(notice) = self.notice {
            state.conversation.push(seq, Item::Notice(notice));
        }
        state.conversation.retire_reasoning(seq);
    }
}
