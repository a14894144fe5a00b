//! The loop in memory. A test feeds inputs and answers the effects, in any order; every step is held to `invariants`.

mod looking;
mod outcomes;
mod user;

use std::collections::VecDeque;
use std::rc::Rc;

use jar_events::environment::Environment;
use jar_events::routing::{Catalog, Model, Provider};
use jar_events::workers::WorkerOrdered;
use jar_events::{Event, NewBodies, Recorded};
pub(super) use looking::transcript;

use super::inputs::{Reply, route};
use super::invariants;
use super::simulation::{Audit, contradiction};
use crate::state::conversation::outgoing::outgoing;
use crate::state::message::Outgoing;
use crate::{Effect, State, Stepping, WORDING, apply};

const STEP_MS: i64 = 10;

#[derive(Clone, Default)]
pub(super) struct Driver {
    pub state: State,
    pub bodies: NewBodies,
    pub log: Vec<Recorded>,
    /// Effects that have started and have not yielded their outcome.
    pub outstanding: Vec<Effect>,
    /// Every request sent, with the event that sent it.
    pub requests: Vec<(u64, Rc<Outgoing>)>,
    pub cancels: usize,
    /// For workers, each with its event.
    pub orders: VecDeque<(u64, WorkerOrdered)>,
    pub removed_worktrees: usize,
    /// How far the clock jumps before the next step.
    pub jump_ms: i64,
    /// Set in a simulation.
    pub audit: Option<Audit>,
}

impl Driver {
    /// A session in `/p` with every rule, default settings and a model.
    pub(super) fn new() -> Self {
        Self::audited(None)
    }

    pub(super) fn audited(audit: Option<Audit>) -> Self {
        let mut driver = Self { audit, ..Self::default() };
        driver.open(|_| {});
        driver.choose_model("first");
        driver.change_environment(|environment| {
            *environment = Environment { cwd: "/p".into(), date: "2026-01-01".into(), ..Environment::default() };
        });
        driver
    }

    /// A session whose first request is outstanding.
    pub(super) fn prompted() -> Self {
        let mut driver = Self::new();
        driver.prompt("go");
        driver
    }

    /// A session whose first request got `reply`.
    pub(super) fn answered(reply: Reply) -> Self {
        let mut driver = Self::prompted();
        driver.respond(reply);
        driver
    }

    /// What a crash or a branch after event `seq` leaves. It must be opened before any other input.
    pub(super) fn cut_at(&self, seq: u64) -> Self {
        let log = self.log[..seq as usize].to_vec();
        let requests = self.requests.iter().filter(|(sent_seq, _)| *sent_seq <= seq).cloned().collect();
        let state = fold(State::default(), &log);
        let audit = self.audit.as_ref().map(|audit| audit.restarted(&state, &log));
        Self { state, bodies: self.bodies.clone(), log, requests, audit, ..Self::default() }
    }

    /// Drops all but the journal. It must be opened before any other input.
    pub(super) fn crash(&mut self) {
        let resumed = self.cut_at(self.state.seq);
        assert_eq!(resumed.state, self.state, "a full fold differs from the live state");
        *self = resumed;
    }

    /// Runs one step, and returns the kinds of the events decided.
    pub(super) fn feed(&mut self, input: impl Into<Event>) -> Vec<String> {
        let (input, time_ms) = (input.into(), self.state.time_ms + STEP_MS + std::mem::take(&mut self.jump_ms));
        self.audit.iter().for_each(|audit| audit.begin_step(&input));
        let earlier = self.log.len();
        let mut step = Stepping::new(&self.state, time_ms, input, &mut self.bodies, &NewBodies::default()).unwrap();
        while let Some(recorded) = step.apply_next(&mut self.state) {
            self.keep(recorded);
        }
        let kinds = self.log[earlier + 1..].iter().map(|decided| decided.event.kind().to_owned()).collect();
        if let Some(audit) = &mut self.audit {
            audit.check_step(&self.state, &self.log[earlier..], &step.effects, &self.bodies);
        }
        for effect in step.effects {
            invariants::of_effect(&self.state, &effect);
            match effect {
                Effect::Cancel => self.cancels += 1,
                Effect::Order { seq, ordered } => self.orders.push_back((seq, *ordered)),
                Effect::Remember { .. } | Effect::SaveRules(_) | Effect::AfterCommit { .. } => {}
                Effect::RemoveWorktree { .. } => self.removed_worktrees += 1,
                _ => self.outstanding.push(effect),
            }
        }
        self.outstanding
            .retain(|effect| !matches!(effect, Effect::Timer { set_seq, .. } if !self.state.awaits_timer(*set_seq)));
        invariants::after_step(self);
        kinds
    }

    fn keep(&mut self, applied: Recorded) {
        if matches!(applied.event, Event::ModelRequest(_)) {
            let request = outgoing(&self.state, &self.bodies).unwrap().expect("a request has a model and a prefix");
            invariants::of_request(&request);
            // A fork is told that all it inherits is its parent's, and a state without a log is a probe's shuffle.
            if self.state.as_worker.is_none() && self.log.len() as u64 + 1 == self.state.seq {
                assert_eq!(contradiction(&request, &WORDING), None, "in {:#?}", transcript(&request));
            }
            if let Some((earlier_seq, earlier)) = self.requests.last() {
                invariants::of_next_request(earlier, &self.log[*earlier_seq as usize..], &request);
            }
            self.requests.push((self.state.seq, request.into()));
        }
        self.log.push(applied);
    }
}

pub(super) fn catalog() -> Catalog {
    let route = route("first");
    let model = Model { facts: route.facts, efforts: None, served: true };
    let models = ["first", "second"].map(|name| (name.to_owned(), model.clone())).into();
    let provider = Provider { dialect: route.model.dialect, missing_key: None, missing_url: None, models };
    Catalog { providers: [(route.model.provider, provider)].into() }
}

pub(super) fn fold<'a>(mut state: State, events: impl IntoIterator<Item = &'a Recorded>) -> State {
    events.into_iter().for_each(|recorded| apply(&mut state, recorded.time_ms, &recorded.event));
    state
}
