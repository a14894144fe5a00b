//! One step of the loop. Whatever makes a session, for real or in a test, makes its steps here.

use std::collections::VecDeque;

use jar_events::{Bodies, Event, MissingBody, NewBodies, Origin, Recorded};

use crate::{Effect, State, apply, decide};

/// An input and the events decided from it. Each is applied apart, as a request needs the state at its event.
pub struct Stepping {
    time_ms: i64,
    events: VecDeque<(Origin, Event)>,
    pub effects: Vec<Effect>,
}

impl Stepping {
    /// The rules read `bodies` before `earlier` ones, and add their own to them.
    pub fn new(
        state: &State,
        time_ms: i64,
        input: Event,
        bodies: &mut NewBodies,
        earlier: &dyn Bodies,
    ) -> Result<Self, MissingBody> {
        let decision = decide(state, time_ms, &input, &bodies.over(earlier))?;
        bodies.merge(decision.bodies);
        let decided = decision.events.into_iter().map(|event| (Origin::Decided, event));
        let events = [(Origin::Input, input)].into_iter().chain(decided).collect();
        Ok(Self { time_ms, events, effects: decision.effects })
    }

    pub fn apply_next(&mut self, state: &mut State) -> Option<Recorded> {
        let (origin, event) = self.events.pop_front()?;
        apply(state, self.time_ms, &event);
        Some(Recorded { seq: state.seq, time_ms: self.time_ms, origin, event })
    }
}
