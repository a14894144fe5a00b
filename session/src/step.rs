//! Gathers steps for the journal, and hashes each request.

use std::sync::Arc;

use jar_events::{Bodies, Event, MissingBody, NewBodies, Origin, Recorded};
use jar_hash::Hash;
use jar_journal::Record;
use jar_reducers::{Effect, State, Stepping, apply};

use crate::session::encode_request;
use crate::{Result, Session, codec};

/// The bodies of the events before the first step.
pub trait Earlier: Bodies {
    /// Whether the store gives a replacement in place of this body.
    fn replaces(&self, _hash: Hash) -> bool {
        false
    }
}

impl Earlier for NewBodies {}

impl Earlier for Session {
    fn replaces(&self, hash: Hash) -> bool {
        self.history().is_redacted(&hash)
    }
}

/// Steps that are decided and not yet written. Its driver writes the events, and only then performs the effects.
#[derive(Default)]
pub struct Stepper<E = NewBodies> {
    pub state: State,
    pub earlier: E,
    pub bodies: NewBodies,
    pub events: Vec<Recorded>,
    pub effects: Vec<Effect>,
    /// The bytes of the last request, with its `model_request` event.
    pub request: Option<(u64, Vec<u8>)>,
    /// Encoding costs the whole context each time, which a made-up session that sends nothing can save.
    pub skips_encoding: bool,
}

impl<E: Earlier> Stepper<E> {
    pub fn new(state: State, earlier: E, bodies: NewBodies) -> Self {
        Self { state, earlier, bodies, events: Vec::new(), effects: Vec::new(), request: None, skips_encoding: false }
    }

    pub fn step(&mut self, time_ms: i64, input: Event) -> Result<()> {
        let mut step = Stepping::new(&self.state, time_ms, input, &mut self.bodies, &self.earlier)?;
        while let Some(recorded) = step.apply_next(&mut self.state) {
            self.keep(recorded)?;
        }
        self.effects.extend(step.effects);
        Ok(())
    }

    /// Adds an event on which no rule runs.
    pub fn record(&mut self, time_ms: i64, origin: Origin, event: Event) -> Result<()> {
        apply(&mut self.state, time_ms, &event);
        self.keep(Recorded { seq: self.state.seq, time_ms, origin, event })
    }

    fn keep(&mut self, mut applied: Recorded) -> Result<()> {
        if let Event::ModelRequest(request) = &mut applied.event
            && !self.skips_encoding
        {
            let body = encode_request(&self.state, self)?;
            request.sent = body.as_deref().map(Hash::of);
            self.request = body.map(|body| (self.state.seq, body));
        }
        self.events.push(applied);
        Ok(())
    }

    /// The events, as the journal takes them.
    pub fn records(&self) -> Vec<Record> {
        self.events.iter().map(|new| codec::to_record(new.time_ms, new.origin, &new.event)).collect()
    }
}

/// Each body as it will read once it is journaled, so that one request agrees with the next.
impl<E: Earlier> Bodies for Stepper<E> {
    fn bytes(&self, hash: Hash) -> Result<Arc<[u8]>, MissingBody> {
        match self.bodies.get(hash) {
            Some(body) if !self.earlier.replaces(hash) => Ok(body.clone()),
            _ => self.earlier.bytes(hash),
        }
    }
}
