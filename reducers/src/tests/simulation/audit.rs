//! Follows a live session through its stored bytes alone, as a reader in another process would.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use jar_events::{Bodies, Event, NewBodies, PAYLOAD_VERSION, Recorded, Reference};

use super::ledger::Ledger;
use super::oracle;
use crate::{Effect, State, apply, decide};

const RECENT_EVENTS: usize = 40;
const MAX_LINE_CHARS: usize = 260;
/// A prime, so that checkpoints fall on every place in a step.
const EVENTS_PER_CHECKPOINT: u64 = 47;

/// How often each kind of event, and each other thing of note, occurred.
pub(super) type Tally = BTreeMap<String, u64>;

#[derive(Clone, Default)]
pub(in crate::tests) struct Audit {
    /// The latest checkpoint, with the decoded events after it.
    replayed: State,
    ledger: Ledger,
    /// Shared by all sessions of a seed.
    trace: Rc<RefCell<Trace>>,
}

#[derive(Default)]
struct Trace {
    /// Each with its session and position.
    recent: VecDeque<(String, Event)>,
    tally: Tally,
}

impl Audit {
    /// For a process that has folded `log` into `state`.
    pub(in crate::tests) fn restarted(&self, state: &State, log: &[Recorded]) -> Self {
        let mut ledger = Ledger::default();
        for recorded in log {
            ledger.note(recorded);
        }
        Self { replayed: through_a_checkpoint(state), ledger, trace: self.trace.clone() }
    }

    /// Before the rules run, as they may panic.
    pub(in crate::tests) fn begin_step(&self, input: &Event) {
        self.count("steps");
        self.remember(self.replayed.seq + 1, '>', input);
    }

    /// `step` is an input with the events decided from it, and `live` is the state that they left.
    pub(in crate::tests) fn check_step(
        &mut self,
        live: &State,
        step: &[Recorded],
        effects: &[Effect],
        bodies: &NewBodies,
    ) {
        step[1..].iter().for_each(|decided| self.remember(decided.seq, ' ', &decided.event));
        let (stored, time_ms): (Vec<_>, _) =
            (step.iter().map(|it| read_back(&it.event, bodies)).collect(), step[0].time_ms);
        let again = decide(&self.replayed, time_ms, &stored[0], bodies).unwrap();
        assert_eq!((&again.events[..], &again.effects[..]), (&stored[1..], effects), "a replay decides otherwise");
        for event in &stored {
            self.count(event.kind());
            apply(&mut self.replayed, time_ms, event);
            if self.replayed.seq.is_multiple_of(EVENTS_PER_CHECKPOINT) {
                self.replayed = through_a_checkpoint(&self.replayed);
            }
        }
        assert_eq!(self.replayed, *live, "a checkpoint and its tail differ from the live state");
        for gate in oracle::judge(&mut self.ledger, step, effects).into_iter() {
            self.count(gate);
        }
    }

    pub(super) fn count(&self, what: &str) {
        *self.trace.borrow_mut().tally.entry(what.into()).or_default() += 1;
    }

    pub(super) fn tally(&self) -> Tally {
        self.trace.borrow().tally.clone()
    }

    /// Inputs are marked with `>`.
    pub(super) fn last_events(&self) -> String {
        let line = |(place, event): &(String, Event)| format!("{:.MAX_LINE_CHARS$}\n", format!("{place} {event:?}"));
        self.trace.borrow().recent.iter().map(line).collect()
    }

    fn remember(&self, seq: u64, mark: char, event: &Event) {
        let session =
            self.replayed.as_worker.as_ref().map_or("main".into(), |as_worker| as_worker.assignment.worker.to_string());
        let recent = &mut self.trace.borrow_mut().recent;
        recent.push_back((format!("{session:>4}@{seq} {mark}"), event.clone()));
        recent.drain(..recent.len().saturating_sub(RECENT_EVENTS));
    }
}

/// In the form in which the runtime stores one.
fn through_a_checkpoint(state: &State) -> State {
    jar_events::unpack::positional(&rmp_serde::to_vec(state).unwrap()).unwrap()
}

fn read_back(event: &Event, bodies: &NewBodies) -> Event {
    let payload = event.encode();
    for reference in Reference::all_in(&payload) {
        if let Reference::Text(text) = reference {
            assert_eq!(bodies.bytes(text.hash).unwrap().len(), text.bytes as usize);
        }
    }
    let decoded = Event::decode(event.kind(), PAYLOAD_VERSION, event.is_ignorable(), &payload).unwrap();
    assert_eq!(decoded, *event);
    decoded
}
