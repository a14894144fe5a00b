//! The live driver: journals each input with the events decided from it, and only then performs the effects.

pub mod ahead;
pub mod attach;
mod choice;
pub mod commands;
mod consulting;
pub mod doctor;
mod door;
mod effects;
pub mod files;
pub mod git;
mod handle;
mod hooks;
mod inputs;
pub mod instructions;
pub mod inventory;
mod masked_calls;
mod mentioned;
mod modes;
mod open;
mod outside;
mod plan_file;
mod recorder;
mod refusals;
mod requests;
mod restore;
mod review;
pub mod schema;
mod seen_files;
mod shells;
mod spool;
mod standby;
pub(crate) mod status_hook;
mod surroundings;
pub mod today;
mod tool_calls;
pub mod trials;
pub mod vacating;
mod watch;
mod workers;
pub mod worktree;

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

pub use choice::ModelChoice;
pub use door::{Expanding, Run, RunEnd, Said, SayError};
use effects::Effects;
use handle::Message;
pub use handle::{Handle, Streamed, Update, Waker};
pub use hooks::{Leaving, Said as HookOutput};
pub use inputs::Inputs;
use jar_events::turn::{Halt, Interrupt, TimerFired};
use jar_journal::Writer;
use jar_reducers::{Effect, State};
use jar_session::{Result, Session, Stepper, codec, now_ms};
pub use modes::{mode_options, without_unasked_pairing};
pub use open::{Choices, Start};
pub use recorder::{Addition, Recorder, add_note};
pub use standby::Standby;
pub use workers::{WorkerProgress, WorkerThreads, collect_worktrees, worker_session_id};

use crate::{Cancel, Host, Workplace};

const STOP_GRACE: Duration = Duration::from_secs(4);

/// A session under this process's lease. After an error nothing more runs; drop it, and resume later.
pub struct Live {
    host: Host,
    writer: Writer,
    session: Session,
    state: State,
    effects: Effects,
    messages: Receiver<Message>,
    /// When each is due, and the event that set it.
    timers: Vec<(Instant, u64)>,
    updates: VecDeque<Update>,
    watch: watch::Watch,
    _shells: shells::ShellGuard,
    /// Set when the session closes.
    closing: Cancel,
}

impl Live {
    fn new(host: Host, writer: Writer, state: State) -> Self {
        let session = Session::from(writer.history().clone());
        let (sender, messages) = mpsc::channel();
        let effects = Effects {
            snapshots: host.snapshots(&session).watching(),
            spools: spool::Spools::of(&host.store, writer.id()),
            handle: Handle { sender, secrets: host.secrets.clone(), waker: host.waker.clone() },
            cancel: Cancel::default(),
            workers: WorkerThreads::default(),
            shells: Default::default(),
            async_hooks: Default::default(),
            session: session.clone(),
            place: host.place.clone(),
            models: host.models.clone(),
            servers: host.servers.clone(),
        };
        Self {
            host,
            _shells: shells::ShellGuard(effects.shells.clone()),
            writer,
            session,
            state,
            effects,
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
        &self.host
    }

    fn place(&self) -> &Workplace {
        &self.effects.place
    }

    pub fn handle(&self) -> Handle {
        self.effects.handle.clone()
    }

    /// True when the turn is over or waits at a card, and every update has been taken.
    pub fn is_idle(&self) -> bool {
        self.updates.is_empty() && self.state.is_at_rest()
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
                self.submit(self.effects.handle.inputs().with(TimerFired { set_seq }))?;
                continue;
            }
            let wake = self.next_timer().into_iter().chain(deadline).min();
            match self.messages.recv_timeout(wake.map_or(Duration::MAX, |wake| wake - now)) {
                Ok(Message::Inputs(inputs)) => self.submit(inputs)?,
                Ok(Message::Finished(finished)) => self.finish_effect(finished?)?,
                Ok(Message::Watched(result)) => self.take_watch_result(result)?,
                Ok(Message::Update(update)) => return Ok(Some(update)),
                Err(_) if deadline.is_some_and(|deadline| deadline <= Instant::now()) => return Ok(None),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
            }
        }
    }

    /// Decides on the inputs, makes all of it durable with one sync, and starts the effects.
    pub fn submit(&mut self, mut inputs: Inputs) -> Result<()> {
        let mut batch = Stepper::new(self.state.clone(), self.session.clone(), std::mem::take(&mut inputs.bodies));
        // Sessions are ordered by time, which a clock set back must not upset.
        let time_ms = now_ms().max(self.state.time_ms.min(self.session.history().updated_ms()));
        for input in std::mem::take(&mut inputs.events) {
            batch.step(time_ms, input)?;
        }
        let records = batch.records();
        let addresses = self.writer.append(&records, &codec::referenced_bodies(&records, &batch.bodies))?;
        drop(inputs);
        self.state = batch.state;
        self.updates.extend(batch.events.into_iter().zip(addresses).map(|(e, hash)| Update::Recorded(e.into(), hash)));
        for effect in batch.effects {
            self.perform(effect, &mut batch.request)?;
        }
        self.follow_state();
        for effect in Effect::owed(&self.state) {
            self.perform(effect, &mut None)?;
        }
        Ok(())
    }

    /// Keeps what the driver holds in line with the state: timers, shells, the watcher and the checkpoint.
    fn follow_state(&mut self) {
        self.timers.retain(|(_, set_seq)| self.state.awaits_timer(*set_seq));
        self.effects.shells.retain(|id| self.state.shells.is_running(id));
        self.follow_watch();
        if self.writer.checkpoint_due() {
            self.session.save_checkpoint(&self.state);
        }
    }

    /// Interrupts what is running, and waits a little for its outcome to be recorded.
    pub fn stop(&mut self) -> Result<()> {
        if self.state.is_busy() {
            self.submit(self.effects.handle.inputs().with(Interrupt { cause: Halt::User }))?;
        }
        let deadline = Instant::now() + STOP_GRACE;
        while self.state.is_busy() && self.next(Some(deadline))?.is_some() {}
        Ok(())
    }

    /// Ends the lease, leaving a checkpoint for the next resume.
    pub fn close(mut self) -> Result<()> {
        self.outlive_shells()?;
        self.effects.cancel.cancel();
        self.closing.cancel();
        self.effects.workers.dismiss();
        self.remove_copies();
        if !self.state.turn.is_active() {
            self.effects.spools.discard_all();
        }
        self.session.save_checkpoint(&self.state);
        Ok(self.writer.close()?)
    }
}
