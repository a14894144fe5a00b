//! Performs effects. Most run on a thread of their own, and their outcomes come back as inputs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jar_events::diff::Capture;
use jar_events::pairing::DiffRead;
use jar_events::{Bodies, Event};
use jar_reducers::state::tools::Progress;
use jar_reducers::tools::args::{Call, HostCall};
use jar_reducers::{Effect, State};
use jar_session::changes::{Comparison, readable_patch};
use jar_session::{Result, Session};

use super::spool::Spools;
use super::workers::Task;
use super::{Handle, Inputs, Live, Message, WorkerThreads};
use crate::live::files::{Scope, Snapshots};
use crate::live::instructions::{self, InstructionFile};
use crate::tools::guards;
use crate::tools::shells::Shells;
use crate::{Cancel, ModelClient, Servers, Workplace, tools};

/// What an effect hands back.
pub(super) struct Finished {
    pub inputs: Inputs,
    /// The spool that `inputs` make redundant.
    pub spool_seq: Option<u64>,
    /// Instruction files above a file that the call touched.
    pub instructions: Vec<InstructionFile>,
}

impl From<Inputs> for Finished {
    fn from(inputs: Inputs) -> Self {
        Self { inputs, spool_seq: None, instructions: Vec::new() }
    }
}

/// All that an effect's thread needs.
#[derive(Clone)]
pub(super) struct Effects {
    pub place: Workplace,
    pub models: Arc<dyn ModelClient>,
    pub servers: Servers,
    pub session: Session,
    pub snapshots: Snapshots,
    pub spools: Spools,
    pub shells: Shells,
    pub handle: Handle,
    pub cancel: Cancel,
    pub workers: WorkerThreads,
    pub async_hooks: super::hooks::AsyncHooks,
}

impl Live {
    pub(super) fn finish_effect(&mut self, finished: Finished) -> Result<()> {
        let mut inputs = self.effects.handle.inputs();
        let mut environment = (*self.state.environment).clone();
        instructions::add(&mut environment, self.place().root(), finished.instructions, |text| inputs.text(text));
        if environment != *self.state.environment {
            inputs.push(environment);
        }
        inputs.append(finished.inputs);
        self.submit(inputs)?;
        if let Some(seq) = finished.spool_seq {
            self.effects.spools.discard(seq);
        }
        Ok(())
    }

    pub(super) fn perform(&mut self, effect: Effect, request_body: &mut Option<(u64, Vec<u8>)>) -> Result<()> {
        let state = self.state.clone();
        match effect {
            Effect::Request => {
                if let (Some((seq, body)), Some(route)) = (request_body.take(), state.route.clone()) {
                    self.effects.spawn(move |effects| effects.request(&state, seq, &route, body));
                }
            }
            Effect::RunTool { id, call, confinement } => {
                self.effects.spawn(move |effects| effects.tool(&state, id, &call, confinement));
            }
            Effect::Snapshot { scan, path } => {
                self.effects.spawn(move |effects| effects.snapshot(&state, scan, path.as_deref()));
            }
            Effect::Side { seq, request } => self.effects.spawn(move |effects| effects.side_call(seq, &request)),
            Effect::Gather { seq, since_seq, baseline } => {
                self.effects.spawn(move |effects| Ok(effects.gather(&state, seq, (since_seq, baseline))));
            }
            Effect::Consult { seq, request } => self.effects.spawn(move |effects| effects.consult(seq, &request)),
            Effect::UserCommand { seq, line } => self.effects.spawn(move |effects| Ok(effects.user_command(seq, line))),
            Effect::Hooks { hooks } => self.effects.spawn(move |effects| effects.hooks(&state, &hooks)),
            Effect::Shell(effect) => self.effects.shell_effect(effect),
            Effect::ReadDiff { from, to } => self.effects.spawn(move |effects| effects.read_diff(&state, from, to)),
            Effect::Timer { set_seq, delay_ms } => {
                self.timers.push((Instant::now() + Duration::from_millis(delay_ms), set_seq));
            }
            Effect::Order { seq, ordered } => self.effects.give(&state, ordered.worker, Task::Order(seq, ordered)),
            Effect::RemoveWorktree { worker } => self.effects.give(&state, worker, Task::RemoveWorktree),
            Effect::Remember { model, repairs } => self.effects.models.remember(&model, &repairs),
            Effect::SaveRules(rules) => self.save_rules(rules),
            Effect::AfterCommit { committed } => self.after_commit(committed.as_deref())?,
            Effect::CopyPlan(text) => self.copy_plan(text),
            // On this thread, so that no call can begin to write during it.
            Effect::SnapshotAfterShell => {
                let (diff, mut inputs) = (&state.diff, self.handle().inputs());
                self.effects.snapshots.record(diff, Scope::WHOLE_TREE, diff.author_between_calls(), &mut inputs)?;
                self.submit(inputs)?;
            }
            Effect::Cancel => std::mem::take(&mut self.effects.cancel).cancel(),
        }
        Ok(())
    }
}

impl Effects {
    pub(super) fn spawn(&self, work: impl FnOnce(&Self) -> Result<Finished> + Send + 'static) {
        let effects = self.clone();
        std::thread::spawn(move || {
            // Without an outcome the session would wait for ever.
            let finished = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&effects)));
            let hint = "this is a bug in jar: please report it; the session can be resumed";
            let finished =
                finished.unwrap_or_else(|_| Err(jar_session::Error::failed("an effect stopped unexpectedly", hint)));
            effects.handle.post(Message::Finished(finished));
        });
    }

    pub(super) fn read_diff(&self, state: &State, from: Capture, to: Capture) -> Result<Finished> {
        let mut inputs = self.handle.inputs();
        let changes = Comparison::new(&self.session, from, to).changes(&state.diff)?;
        let patch = inputs.text(&readable_patch(&self.session, changes, &self.place.closed_in_project())?);
        Ok(inputs.with(DiffRead { to, patch }).into())
    }

    pub(super) fn snapshot(&self, state: &State, scan: bool, path: Option<&str>) -> Result<Finished> {
        let path = path.map(|path| tools::resolve(&self.tool_context(), path));
        let mut inputs = self.handle.inputs();
        let scope = Scope { scan, paths: path.as_slice() };
        self.snapshots.record(&state.diff, scope, state.diff.author_between_calls(), &mut inputs)?;
        if let (Some(Event::Snapshot(snapshot)), Some(call)) = (inputs.events.last_mut(), self.waiting_call(state)?) {
            let (context, objects) = (self.tool_context(), self.session.history());
            snapshot.at_stake = guards::at_stake(&self.place, &context, objects, state, snapshot, &call)?;
        }
        Ok(inputs.into())
    }

    /// The call that waits for a snapshot, if it acts on the machine.
    fn waiting_call(&self, state: &State) -> Result<Option<HostCall>> {
        let Some(open) = state.turn.calls.iter().find(|open| open.progress == Progress::Snapshotting) else {
            return Ok(None);
        };
        match jar_reducers::tools::catalog::parse(&open.name, &self.session.text(open.arguments)?) {
            Ok(Call::Host(call)) => Ok(Some(call)),
            _ => Ok(None),
        }
    }
}

pub(super) fn elapsed_ms(started: Instant) -> u64 {
    started.elapsed().as_millis().try_into().unwrap_or(u64::MAX)
}
