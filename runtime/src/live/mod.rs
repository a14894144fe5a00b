//! The live driver: journals each input with the events decided from it, and only then performs the effects.

mod choice;
mod consulting;
mod crew;
mod effects;
mod inputs;
mod note;
mod onlooker;
mod open;
mod outside;
mod plan_file;
mod restore;
mod review;
mod shells;
mod spool;
mod surroundings;
mod watch;

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

pub use choice::choose_models;
pub use crew::{Crew, Glimpse, collect_worktrees, worker_session_id};
use effects::{Finished, Performer};
pub use inputs::Inputs;
use jar_journal::Writer;
use jar_reducers::message::CallId;
use jar_reducers::turn::{Halt, Interrupt, TimerFired};
use jar_reducers::{Effect, Event, Hash, NewBodies, Origin, Recorded, State, apply, decide};
pub use note::add_note;
pub use onlooker::Onlooker;
pub use open::{Choices, Start};

use crate::files::Camera;
use crate::redact::AsStored;
use crate::session::{codec, encode_request};
use crate::{Cancel, Host, Result, Secrets, Session, now_ms};

const STOP_GRACE: Duration = Duration::from_secs(4);

/// A session under this process's lease. After an error nothing more runs; drop it, and resume later.
pub struct Live {
    writer: Writer,
    session: Session,
    state: State,
    performer: Performer,
    messages: Receiver<Message>,
    /// When each is due, and the event that set it.
    timers: Vec<(Instant, u64)>,
    updates: VecDeque<Update>,
    watch: watch::Watch,
    _shells: shells::Tether,
    /// Set when the session closes.
    closing: Cancel,
}

/// What a frontend shows.
pub enum Update {
    /// An event is durable, at this address.
    Recorded(Box<Recorded>, jar_journal::Hash),
    Streamed(Streamed),
    Warning(String),
}

/// Work in progress. Its final form arrives as an event.
#[derive(Clone, Debug)]
pub enum Streamed {
    Text(String),
    Thinking(String),
    Call { name: String, arguments: String },
    Output { call: CallId, text: String },
}

enum Message {
    Inputs(Inputs),
    Finished(Result<Finished>),
    Sighted(watch::Sighting),
    Streamed(Streamed),
    Update(Update),
}

/// Called from any thread when the session has work, for a frontend that waits on other things too.
pub type Waker = std::sync::Arc<dyn Fn() + Send + Sync>;

/// Gives inputs to a live session from any thread.
#[derive(Clone)]
pub struct Handle {
    sender: Sender<Message>,
    secrets: Secrets,
    waker: Option<Waker>,
}

impl Handle {
    pub fn inputs(&self) -> Inputs {
        Inputs::new(&self.secrets)
    }

    pub fn send(&self, inputs: Inputs) {
        self.post(Message::Inputs(inputs));
    }

    /// A session that has ended wants nothing more.
    fn post(&self, message: Message) {
        let _ = self.sender.send(message);
        self.waker.iter().for_each(|wake| wake());
    }
}

/// Steps that are decided and not yet durable.
struct Batch {
    state: State,
    events: Vec<Recorded>,
    bodies: NewBodies,
    effects: Vec<Effect>,
    request_body: Option<(u64, Vec<u8>)>,
}

impl Live {
    fn new(host: Host, writer: Writer, state: State) -> Self {
        let session = Session::from(writer.history().clone());
        let (sender, messages) = mpsc::channel();
        let performer = Performer {
            camera: Camera::new(host.clone(), session.clone()),
            spools: spool::Spools::of(&host.store, writer.id()),
            handle: Handle { sender, secrets: host.secrets.clone(), waker: host.waker.clone() },
            cancel: Cancel::default(),
            crew: Crew::default(),
            shells: Default::default(),
            session: session.clone(),
            host,
        };
        Self {
            _shells: shells::Tether(performer.shells.clone()),
            writer,
            session,
            state,
            performer,
            messages,
            timers: Vec::new(),
            updates: VecDeque::new(),
            watch: watch::Watch::default(),
            closing: Cancel::default(),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn host(&self) -> &Host {
        &self.performer.host
    }

    pub fn handle(&self) -> Handle {
        self.performer.handle.clone()
    }

    /// True when the turn is over or waits at a card, and every update has been taken.
    pub fn is_idle(&self) -> bool {
        self.updates.is_empty()
            && !self.state.is_busy()
            && !self.state.pairing.watch.is_reading
            && !self.state.shells.is_stopping()
            && !self.state.consults.is_pending()
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.iter().map(|(due, _)| *due).min()
    }

    /// Drives the session until there is something to show. `None` if there is nothing by `deadline`.
    pub fn next(&mut self, deadline: Option<Instant>) -> Result<Option<Update>> {
        loop {
            let now = Instant::now();
            if let Some(update) = self.updates.pop_front() {
                return Ok(Some(update));
            } else if let Some(due) = self.timers.iter().position(|(due, _)| *due <= now) {
                let (_, set_seq) = self.timers.remove(due);
                self.submit(self.performer.handle.inputs().with(TimerFired { set_seq }))?;
                continue;
            }
            let wake = self.next_timer().into_iter().chain(deadline).min();
            match self.messages.recv_timeout(wake.map_or(Duration::MAX, |wake| wake - now)) {
                Ok(Message::Inputs(inputs)) => self.submit(inputs)?,
                Ok(Message::Finished(finished)) => self.finish_effect(finished?)?,
                Ok(Message::Sighted(sighting)) => self.sighted(sighting)?,
                Ok(Message::Update(update)) => return Ok(Some(update)),
                Ok(Message::Streamed(streamed)) => return Ok(Some(Update::Streamed(streamed))),
                Err(_) if deadline.is_some_and(|deadline| deadline <= Instant::now()) => return Ok(None),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
            }
        }
    }

    /// Decides on the inputs, makes all of it durable with one sync, and starts the effects.
    pub fn submit(&mut self, mut inputs: Inputs) -> Result<()> {
        let bodies = std::mem::take(&mut inputs.bodies);
        let mut batch =
            Batch { state: self.state.clone(), events: Vec::new(), bodies, effects: Vec::new(), request_body: None };
        // Sessions are ordered by time, which a clock set back must not upset.
        let time_ms = now_ms().max(self.state.time_ms.min(self.session.history().updated_ms()));
        for input in std::mem::take(&mut inputs.events) {
            batch.decide(time_ms, input, &self.session)?;
        }
        let records: Vec<_> = batch.events.iter().map(|e| codec::to_record(e.time_ms, e.origin, &e.event)).collect();
        let addresses = self.writer.append(&records, &codec::referenced_bodies(&records, &batch.bodies))?;
        drop(inputs);
        self.state = batch.state;
        self.updates.extend(batch.events.into_iter().zip(addresses).map(|(e, hash)| Update::Recorded(e.into(), hash)));
        for effect in batch.effects {
            self.perform(effect, &mut batch.request_body);
        }
        self.timers.retain(|(_, set_seq)| self.state.awaits_timer(*set_seq));
        self.write_plan_file();
        self.follow_watch();
        if self.writer.checkpoint_due() {
            self.session.save_checkpoint(&self.state);
        }
        self.follow_shells()
    }

    /// Interrupts what is running, and waits a little for its outcome to be recorded.
    pub fn stop(&mut self) -> Result<()> {
        if self.state.is_busy() {
            self.submit(self.performer.handle.inputs().with(Interrupt { cause: Halt::User }))?;
        }
        let deadline = Instant::now() + STOP_GRACE;
        while self.state.is_busy() && self.next(Some(deadline))?.is_some() {}
        Ok(())
    }

    /// Ends the lease, leaving a checkpoint for the next resume.
    pub fn close(mut self) -> Result<()> {
        self.outlive_shells()?;
        self.performer.cancel.cancel();
        self.closing.cancel();
        self.performer.crew.dismiss();
        if !self.state.turn.is_active() {
            self.performer.spools.discard_all();
        }
        self.session.save_checkpoint(&self.state);
        Ok(self.writer.close()?)
    }

    fn finish_effect(&mut self, finished: Finished) -> Result<()> {
        let mut inputs = self.performer.handle.inputs();
        let mut environment = (*self.state.environment).clone();
        surroundings::add_instructions(self.host(), &mut environment, finished.instructions, &mut inputs);
        if environment != *self.state.environment {
            inputs.push(environment);
        }
        inputs.append(finished.inputs);
        self.submit(inputs)?;
        if let Some(seq) = finished.spool_seq {
            self.performer.spools.discard(seq);
        }
        Ok(())
    }

    fn perform(&mut self, effect: Effect, request_body: &mut Option<(u64, Vec<u8>)>) {
        let state = self.state.clone();
        match effect {
            Effect::Request => {
                if let (Some((seq, body)), Some(route)) = (request_body.take(), state.route) {
                    self.performer.spawn(move |performer| Ok(performer.request(seq, &route, body)));
                }
            }
            Effect::RunTool { id, call, confinement } => {
                self.performer.spawn(move |performer| performer.tool(&state, id, &call, confinement))
            }
            Effect::Snapshot { scan, path } => {
                self.performer.spawn(move |performer| performer.snapshot(&state, scan, path.as_deref()));
            }
            Effect::Side { seq, request } => self.performer.spawn(move |performer| performer.side_call(seq, &request)),
            Effect::Gather { seq, since_seq, baseline } => {
                self.performer.spawn(move |performer| Ok(performer.gather(&state, seq, (since_seq, baseline))))
            }
            Effect::Consult { seq, request } => self.performer.spawn(move |performer| performer.consult(seq, &request)),
            Effect::UserCommand { seq, line } => {
                self.performer.spawn(move |performer| Ok(performer.user_command(seq, line)))
            }
            Effect::Shell(effect) => self.performer.shell_effect(effect),
            Effect::ReadDiff { from, to } => {
                self.performer.spawn(move |performer| performer.read_diff(&state, from, to))
            }
            Effect::Timer { set_seq, delay_ms } => {
                self.timers.push((Instant::now() + Duration::from_millis(delay_ms), set_seq))
            }
            Effect::Order { seq, ordered } => self.performer.order(&state, seq, *ordered),
            Effect::RemoveWorktree { worker } => self.performer.remove_worktree(&state, worker),
            Effect::Cancel => std::mem::take(&mut self.performer.cancel).cancel(),
        }
    }
}

impl Batch {
    fn decide(&mut self, time_ms: i64, input: Event, session: &Session) -> Result<()> {
        let decision = decide(&self.state, time_ms, &input, &self.bodies.over(session))?;
        self.bodies.merge(decision.bodies);
        self.effects.extend(decision.effects);
        let decided = decision.events.into_iter().map(|event| (Origin::Decided, event));
        for (origin, mut event) in std::iter::once((Origin::Input, input)).chain(decided) {
            apply(&mut self.state, time_ms, &event);
            if let Event::ModelRequest(request) = &mut event {
                let body = encode_request(&self.state, &AsStored { new: &self.bodies, session })?;
                request.sent = body.as_deref().map(Hash::of);
                self.request_body = body.map(|body| (self.state.seq, body));
            }
            self.events.push(Recorded { seq: self.state.seq, time_ms, origin, event });
        }
        Ok(())
    }
}
