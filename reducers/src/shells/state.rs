//! The shells that a session has started, and how each stands.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ShellEnd, ShellEnded, ShellId, ShellMatched, ShellStarted, ShellStopped, Stopper};
use crate::conversation::{Timing, Topic};
use crate::message::CallId;
use crate::tools::{Progress, Status};
use crate::{Event, State, Text};

/// Beyond this, the oldest shell that has ended is forgotten.
const MAX_LISTED: usize = 48;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shells {
    /// Oldest first.
    listed: Vec<Shell>,
    pub(super) started: u32,
    /// The shell that the open call waits for, and its `shell_awaited` event.
    pub(super) awaited: Option<(ShellId, u64)>,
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
    pub(super) unseen_match: Option<Text>,
    pub(super) news: Option<News>,
}

/// The model has yet to hear how a shell stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum News {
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

    pub(super) fn can_be_stopped(&self) -> bool {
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
                if let Some(shell) = self.running_mut(*id) {
                    shell.stopped_by.get_or_insert(*by);
                }
            }
            Event::ShellEnded(ShellEnded { id, end, output }) => {
                if let Some(shell) = self.running_mut(*id) {
                    shell.finish(time_ms, *end, Some(*output));
                }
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

pub(super) fn is_about_shells(topic: Topic) -> bool {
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
