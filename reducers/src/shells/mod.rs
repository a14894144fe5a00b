//! Commands that run on in the background, beside the turns.
//!
//! A running shell's output stays with the driver. Only what a call reads, and the tail at its end, are journaled.

mod args;
mod events;
mod news;
mod tool;
mod window;

use std::sync::Arc;

pub(crate) use args::Fields;
pub use args::{Action, Background, ShellArgs};
pub use events::*;
pub(crate) use news::restate;
use serde::{Deserialize, Serialize};
pub(crate) use tool::{control, holds_a_call, refusal, starting};
pub use window::Window;

use crate::conversation::{Timing, Topic};
use crate::message::CallId;
use crate::step::{Effect, Step};
use crate::tools::{Progress, Status};
use crate::{Event, State, Text, turn};

/// Beyond this, the oldest shell that has ended is forgotten.
const MAX_LISTED: usize = 48;

/// Work on a running shell. Starting one is a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShellEffect {
    /// Yields `shell_read`.
    Read(ShellId, Window),
    /// Report the next line that matches, if there is a pattern.
    Watch(ShellId),
    /// Hastens its `shell_ended`.
    Stop(ShellId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shells {
    /// Oldest first.
    listed: Vec<Shell>,
    started: u32,
    /// The shell that the open call waits for, and its `shell_awaited` event.
    awaited: Option<(ShellId, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shell {
    pub started: ShellStarted,
    pub started_ms: i64,
    pub stopped_by: Option<Stopper>,
    /// `None` while it runs.
    pub end: Option<ShellEnd>,
    pub ended_ms: Option<i64>,
    /// The tail of its output, once it has ended.
    pub output: Option<Text>,
    /// Its call has no result yet. A later call may have the same id.
    is_starting: bool,
    /// A matching line that no call has shown yet.
    unseen_match: Option<Text>,
    news: Option<News>,
}

/// The model has yet to hear how a shell stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum News {
    /// With the next request, whenever that is.
    Quiet,
    Waking,
}

impl Shell {
    pub fn id(&self) -> ShellId {
        self.started.id
    }

    pub fn is_running(&self) -> bool {
        self.end.is_none()
    }

    fn can_be_stopped(&self) -> bool {
        self.is_running() && self.stopped_by.is_none()
    }

    fn finish(&mut self, time_ms: i64, end: ShellEnd, output: Option<Text>) {
        (self.end, self.ended_ms, self.output) = (Some(end), Some(time_ms), output);
        let ended_by_itself = self.stopped_by.is_none() && end != ShellEnd::Lost;
        self.news = if ended_by_itself { self.started.notify.then_some(News::Waking) } else { Some(News::Quiet) };
    }
}

impl Shells {
    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Shell> {
        self.listed.iter()
    }

    pub fn running(&self) -> impl Iterator<Item = &Shell> {
        self.iter().filter(|shell| shell.is_running())
    }

    pub fn get(&self, id: ShellId) -> Option<&Shell> {
        self.iter().find(|shell| shell.id() == id)
    }

    pub fn started_by(&self, call: &CallId) -> Option<&Shell> {
        self.iter().rfind(|shell| shell.started.call == *call)
    }

    pub fn is_running(&self, id: ShellId) -> bool {
        self.get(id).is_some_and(Shell::is_running)
    }

    /// Whether one was told to end, and has not yet.
    pub fn is_stopping(&self) -> bool {
        self.running().any(|shell| shell.stopped_by.is_some())
    }

    pub(crate) fn awaits_timer(&self, set_seq: u64) -> bool {
        self.awaited.is_some_and(|(_, seq)| seq == set_seq)
    }

    /// Why the user cannot kill this shell.
    pub(crate) fn allows_kill(&self, id: ShellId) -> Result<(), String> {
        if self.is_running(id) {
            return Ok(());
        }
        let running: Vec<_> = self.running().map(|shell| shell.id().to_string()).collect();
        Err(match running.is_empty() {
            true => "no shell is running".into(),
            false => format!("{id} is not running; these are: {}", running.join(", ")),
        })
    }

    fn add(&mut self, time_ms: i64, started: &ShellStarted) {
        let is_done_with = |shell: &Shell| !shell.is_running() && shell.news.is_none();
        if let Some(oldest) = self.listed.iter().position(is_done_with).filter(|_| self.listed.len() >= MAX_LISTED) {
            self.listed.remove(oldest);
        }
        self.started = started.id.0;
        self.listed.push(Shell {
            started: started.clone(),
            started_ms: time_ms,
            stopped_by: None,
            end: None,
            ended_ms: None,
            output: None,
            is_starting: true,
            unseen_match: None,
            news: None,
        });
    }

    fn running_mut(&mut self, id: ShellId) -> Option<&mut Shell> {
        self.listed.iter_mut().find(|shell| shell.id() == id && shell.is_running())
    }

    fn fold(&mut self, seq: u64, time_ms: i64, event: &Event) {
        match event {
            Event::ShellStarted(started) => self.add(time_ms, started),
            Event::ShellMatched(ShellMatched { id, line }) => {
                if let Some(shell) = self.running_mut(*id).filter(|shell| shell.stopped_by.is_none()) {
                    (shell.unseen_match, shell.news) = (Some(*line), shell.started.notify.then_some(News::Waking));
                    self.awaited.take_if(|(awaited, _)| awaited == id);
                }
            }
            Event::ShellStopped(ShellStopped { id, by }) => {
                self.running_mut(*id).into_iter().for_each(|shell| _ = shell.stopped_by.get_or_insert(*by))
            }
            Event::ShellEnded(ShellEnded { id, end, output }) => {
                self.running_mut(*id).into_iter().for_each(|shell| shell.finish(time_ms, *end, Some(*output)));
                self.awaited.take_if(|(awaited, _)| awaited == id);
            }
            Event::ShellAwaited(awaited) => self.awaited = Some((awaited.id, seq)),
            Event::ShellSeen(seen) => {
                for shell in self.listed.iter_mut().filter(|shell| shell.id() == seen.id) {
                    (shell.unseen_match, shell.news) = (None, None);
                }
            }
            Event::TimerFired(timer) if self.awaits_timer(timer.set_seq) => self.awaited = None,
            Event::Prompt(prompt) if prompt.timing == Timing::Steer => self.awaited = None,
            Event::Interrupt(_) => self.awaited = None,
            // Those that a fork inherits are its parent's.
            Event::Assigned(_) => *self = Self::default(),
            Event::ToolResult(result) => self.listed.retain_mut(|shell| {
                let is_its_own = shell.started.call == result.id && std::mem::take(&mut shell.is_starting);
                !is_its_own || matches!(result.status, Status::Ok | Status::Unknown)
            }),
            Event::Notice(notice) if is_about_shells(notice.topic) => {
                self.listed.iter_mut().for_each(|shell| shell.news = None)
            }
            Event::Opened(_) => {
                self.awaited = None;
                for shell in &mut self.listed {
                    if shell.is_running() {
                        shell.finish(time_ms, ShellEnd::Lost, None);
                    }
                    // Opening a session must not begin a turn.
                    shell.news = shell.news.and(Some(News::Quiet));
                }
            }
            _ => {}
        }
    }
}

fn is_about_shells(topic: Topic) -> bool {
    matches!(topic, Topic::Shell | Topic::ShellGone)
}

impl State {
    /// Whether a shell that could write has ended since the last snapshot, and the driver should take one now.
    pub fn owes_shell_snapshot(&self) -> bool {
        self.diff.shell_writers.iter().any(|(id, _)| !self.shells.is_running(*id)) && !self.has_call_between_snapshots()
    }

    /// Such a call's snapshot is counted from the record as it stands, and may have missed a shell's last write.
    fn has_call_between_snapshots(&self) -> bool {
        self.turn.calls.iter().any(|call| call.is_writing() || call.progress == Progress::Snapshotting)
    }

    /// Before whatever else `event` does to the state.
    pub(crate) fn fold_into_shells(&mut self, event: &Event) {
        if self.shells.listed.is_empty()
            && self.diff.shell_writers.is_empty()
            && !matches!(event, Event::ShellStarted(_))
        {
            return;
        }
        Arc::make_mut(&mut self.shells).fold(self.seq, self.time_ms, event);
        let is_owed = self.owes_shell_snapshot();
        let (shells, diff) = (&self.shells, &mut self.diff);
        let is_running = |(id, _): &(ShellId, CallId)| shells.is_running(*id);
        match event {
            Event::ShellStarted(started) if started.may_write => {
                diff.shell_writers.push((started.id, started.call.clone()))
            }
            Event::Snapshot(snapshot) if is_owed && snapshot.by.is_beside_shell() => {
                diff.shell_writers.retain(is_running)
            }
            Event::Assigned(_) => diff.shell_writers.clear(),
            Event::SnapshotFailed(_) | Event::Opened(_) if !diff.shell_writers.iter().all(is_running) => {
                diff.unobserved = true;
                diff.shell_writers.retain(is_running);
            }
            _ => {}
        }
    }
}

/// After the other reactions to `input`, and before the turn moves on. `before` is the state without the input.
pub(crate) fn react(step: &mut Step, before: &State, input: &Event) {
    match input {
        Event::ShellStopped(stopped) if before.shells.get(stopped.id).is_some_and(Shell::can_be_stopped) => {
            step.perform(Effect::Shell(ShellEffect::Stop(stopped.id)));
        }
        Event::ShellRead(read) => tool::read_arrived(step, read),
        _ => {}
    }
    if let Some((id, _)) = before.shells.awaited.filter(|_| step.state.shells.awaited.is_none()) {
        tool::wait_is_over(step, id);
    }
    if before.shells != step.state.shells || matches!(input, Event::Opened(_)) {
        news::update(step);
    }
    if matches!(input, Event::ShellMatched(_) | Event::ShellEnded(_)) {
        turn::rules::wake_for_news(step);
    }
}

/// At the end of every step. A sandbox cannot be tightened around a running process, so the process must go.
pub(crate) fn stop_writers_if_read_only(step: &mut Step) {
    let writers = step.state.shells.iter().filter(|shell| shell.started.may_write && shell.can_be_stopped());
    let ids: Vec<_> = writers.filter(|_| step.state.is_read_only()).map(Shell::id).collect();
    ids.into_iter().for_each(|id| stop(step, id, Stopper::ReadOnlyPhase));
}

fn stop(step: &mut Step, id: ShellId, by: Stopper) {
    step.emit(ShellStopped { id, by });
    step.perform(Effect::Shell(ShellEffect::Stop(id)));
}
