//! What has to go with a stretch, for one branch after another, without reading again what they share.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, RangeInclusive};

use jar_hash::Hash;

use super::{Needed, Reach};
use crate::{History, Result};

/// What the events of the last stretch, and all before them, have reached. One serves to send or to receive, not both.
#[derive(Default)]
pub struct Trail {
    /// With the last of those events.
    last: Option<(History, u64)>,
    reach: Reach,
    /// Each object with the first event to reach it, in order.
    order: Vec<(u64, Needed)>,
}

impl Trail {
    /// What must be sent with the events `after + 1..=through`. Nothing that only the `private` trees reach is among it.
    pub fn needed_with(
        &mut self,
        history: &History,
        (after, through): (u64, u64),
        private: &BTreeSet<Hash>,
    ) -> Result<Vec<Needed>> {
        // A tree that is ordinary now may have been private when the earlier events went.
        let mut private_before = history.private_trees(after)?;
        private_before.extend(private);
        let mut known = self.last.take().map_or(0, |(last, seq)| shared_seq(history, &last).min(seq).min(after));
        self.go_back_to(known);
        if private_before.iter().any(|root| self.reach.0.contains(&Needed::Tree(*root))) {
            known = 0;
            self.go_back_to(known);
        }
        self.follow(history, known + 1..=after, &private_before)?;
        let earlier = self.order.len();
        self.follow(history, after + 1..=through, private)?;
        self.last = Some((history.clone(), through.min(history.head().0)));
        Ok(self.order[earlier..].iter().map(|(_, needed)| *needed).collect())
    }

    /// What all the events of `history` reach, private snapshots included.
    pub(super) fn reach_of(&mut self, history: &History) -> Result<&Reach> {
        let head = history.head().0;
        let known = self.last.take().map_or(0, |(last, seq)| shared_seq(history, &last).min(seq));
        self.go_back_to(known);
        self.follow(history, known + 1..=head, &BTreeSet::new())?;
        self.last = Some((history.clone(), head));
        Ok(&self.reach)
    }

    fn go_back_to(&mut self, seq: u64) {
        // After an error, the order may lack some of what was reached.
        if seq == 0 {
            (self.reach, self.order) = Default::default();
        }
        while let Some((_, needed)) = self.order.pop_if(|(first_seq, _)| *first_seq > seq) {
            self.reach.0.remove(&needed);
        }
    }

    fn follow(&mut self, history: &History, seqs: RangeInclusive<u64>, private: &BTreeSet<Hash>) -> Result<()> {
        let mut outcome = Ok(());
        history.scan(seqs, |seq, record| {
            let added = self.reach.add(record, history, |root| private.contains(root) || history.lacks_snapshot(root));
            outcome = added.map(|added| self.order.extend(added.into_iter().map(|needed| (seq, needed))));
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome
    }
}

/// The last event that both take from the same log, or 0.
fn shared_seq(one: &History, other: &History) -> u64 {
    let own = one.own();
    let shared = one.newest_first(&own).filter(|segment| segment.last.is_some()).find_map(|segment| {
        let same = other.segment_of(segment.first_seq()).filter(|same| same.header.id == segment.header.id)?;
        Some(same.last_seq.min(segment.last_seq))
    });
    shared.unwrap_or(0)
}
