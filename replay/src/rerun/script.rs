//! What a recording asks of a rerun: the calls that ran, and the changes that others made between them.

mod edits;
mod foreign;
mod nested;
mod told;

use std::collections::HashMap;
use std::path::{Component, PathBuf};
use std::time::Duration;

use jar_events::diff::{Author, Capture, Snapshot};
use jar_events::message::CallId;
use jar_events::shells::{Purpose, ShellId, ShellStarted};
use jar_events::tools::{Handling, Status, ToolCall, ToolResult};
use jar_events::{Bodies, Event, Origin, Recorded};
use jar_reducers::tools::args::{self, HostCall};
use jar_reducers::tools::catalog;
use jar_runtime::tools::Mask;
use jar_session::changes::snapshot_at;
use jar_session::{Error, Result, Session};
use jar_workspace::RelPath;
pub(super) use told::Told;

use crate::scratch::{Ending, Order};

/// The recorded directories. They need not exist on this machine.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub root: PathBuf,
    pub cwd: PathBuf,
    pub home: Option<String>,
}

/// From one snapshot to the next.
pub(super) struct Transition {
    pub from: Capture,
    pub to: Capture,
    pub paths: Vec<RelPath>,
    /// Only private files changed, which a rerun does not have.
    is_private: bool,
}

pub(super) struct Call {
    /// Its `tool_call` event.
    pub seq: u64,
    pub name: String,
    pub arguments: String,
    pub parsed: HostCall,
    pub may_write: bool,
    pub place: Place,
    pub ending: Ending,
    pub told: Told,
    pub duration_ms: u64,
    pub files: Option<Transition>,
    /// The files that another agent's edit names. They count where there is no snapshot.
    pub named: Vec<RelPath>,
    /// No background shell that may write was running, so the changes around it can only be its own.
    pub has_own_files: bool,
}

/// A background shell that later calls may need. A task is not run again: its changes are brought in.
pub(super) struct Service {
    pub id: ShellId,
    pub order: Order,
    pub place: Place,
}

pub(super) enum Move {
    Run(Box<Call>),
    Service(Service),
    /// Made by the user, by a restore, by a hook, by a background shell, or by a call that was cut short.
    Bring(Transition),
}

#[derive(Default)]
pub(super) struct Script {
    pub steps: Vec<Move>,
    pub start: Option<Snapshot>,
    pub end: Option<Capture>,
    /// Where the session was last.
    pub place: Place,
    /// The other agent that it began in.
    pub agent: Option<String>,
    /// Calls that are not run. What they changed is brought in.
    pub not_judged: u64,
}

impl Call {
    pub(super) fn command(&self) -> Option<&str> {
        self.parsed.command()
    }

    pub(super) fn touched(&self) -> &[RelPath] {
        self.files.as_ref().map_or(&self.named, |files| &files.paths)
    }
}

impl Move {
    /// The recorded files after it, if a snapshot was taken.
    fn leaves(&self) -> Option<Capture> {
        match self {
            Self::Run(call) => call.files.as_ref().map(|files| files.to),
            Self::Bring(files) => Some(files.to),
            Self::Service(_) => None,
        }
    }
}

impl Place {
    /// A bundle can name any path.
    fn checked(&self) -> Result<Self> {
        let is_plain =
            |path: &PathBuf| path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
        if !is_plain(&self.root) || self.root.parent().is_none() {
            let cause = format!("the recorded project path `{}` is no directory to work in", self.root.display());
            return Err(Error::failed(cause, "record the session in a project's directory"));
        }
        let is_inside = is_plain(&self.cwd) && self.cwd.starts_with(&self.root);
        Ok(Self { cwd: if is_inside { &self.cwd } else { &self.root }.clone(), ..self.clone() })
    }
}

impl Script {
    pub(super) fn read(session: &Session, seq: u64) -> Result<Self> {
        let start = snapshot_at(session, seq)?;
        let root = start.as_ref().map_or_else(|| session.history().header().cwd.clone(), |first| (&first.root).into());
        let script = Self { place: Place { root, ..Place::default() }, ..Self::default() };
        let (open, shells, ending) = Default::default();
        let events = session.events(1..=seq)?;
        let foreign = foreign::Foreign::survey(&events, session)?;
        let mut reader = Reader {
            session,
            script,
            open,
            settled_steps: 0,
            shells,
            ending,
            awaited: None,
            last_writer_seq: 0,
            foreign,
        };
        for (index, recorded) in events.iter().enumerate() {
            if recorded.origin == Origin::Imported {
                reader.take_foreign(recorded, &events[index + 1..])?;
            } else {
                reader.take(recorded.clone())?;
            }
        }
        let mut script = reader.script;
        script.start = script.start.or(start);
        script.place = script.place.checked()?;
        Ok(script)
    }

    /// Each step, with the recorded files as it left them.
    pub(super) fn steps_with_files(&self) -> impl Iterator<Item = (&Move, Option<Capture>)> {
        self.steps.iter().scan(self.start.as_ref().map(Snapshot::capture), |files, step| {
            *files = step.leaves().or(*files);
            Some((step, *files))
        })
    }

    pub(super) fn calls_with_files(&self) -> impl Iterator<Item = (&Call, Option<Capture>)> {
        self.steps_with_files()
            .filter_map(|(step, files)| if let Move::Run(call) = step { Some((&**call, files)) } else { None })
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().filter_map(|step| if let Move::Run(call) = step { Some(&**call) } else { None })
    }
}

struct Reader<'a> {
    session: &'a Session,
    script: Script,
    /// Calls that wait for their result, with their event and their changes.
    open: HashMap<CallId, (u64, ToolCall, Option<Transition>)>,
    /// The steps before the last prompt or change. An outside change is noticed late, so it goes before the reads since.
    settled_steps: usize,
    /// The background shells that are running.
    shells: Vec<ShellStarted>,
    /// Those that ended during a call. It may need them, so they are stopped after it.
    ending: Vec<ShellId>,
    /// The shell of the latest wait, and when that began.
    awaited: Option<(ShellId, i64)>,
    /// Where a shell that may write last ended.
    last_writer_seq: u64,
    foreign: foreign::Foreign,
}

impl Reader<'_> {
    fn take(&mut self, Recorded { seq, time_ms, event, .. }: Recorded) -> Result<()> {
        self.follow_shells(seq, time_ms, &event)?;
        let place = &mut self.script.place;
        match event {
            Event::Opened(opened) if !opened.bounds.root.is_empty() => {
                (place.root, place.home) = ((&opened.bounds.root).into(), opened.bounds.home.clone());
            }
            // What a fork has inherited was its parent's work, on its parent's files.
            Event::Assigned(_) => {
                self.script = Script { place: place.clone(), ..Script::default() };
                (self.open, self.settled_steps, self.shells) = Default::default();
            }
            Event::Environment(environment) => place.cwd = environment.cwd.into(),
            Event::Prompt(_) | Event::Answer(_) => self.settled_steps = self.script.steps.len(),
            Event::Snapshot(snapshot) => {
                self.first_snapshot_follows();
                self.snapshot(snapshot)?;
            }
            Event::ToolCall(call) if matches!(call.verdict, Handling::Reads | Handling::Writes) => {
                self.open.insert(call.id.clone(), (seq, call, None));
            }
            Event::ToolResult(result) => {
                self.result(&result)?;
                if self.open.is_empty() {
                    std::mem::take(&mut self.ending).into_iter().try_for_each(|id| self.end_shell(seq, id))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn follow_shells(&mut self, seq: u64, time_ms: i64, event: &Event) -> Result<()> {
        match event {
            Event::ShellStarted(started) => {
                self.shells.push(started.clone());
                if let Some((_, call, _)) = self.open.get(&started.call)
                    && !self.session.history().is_redacted(&call.arguments.hash)
                {
                    let (arguments, may_write) = (self.session.text(call.arguments)?, call.verdict == Handling::Writes);
                    self.direct(started.id, Order::Start { arguments, cwd: self.script.place.cwd.clone(), may_write })?;
                }
            }
            Event::ShellMatched(matched) => self.direct(matched.id, Order::Await(Duration::MAX))?,
            Event::ShellAwaited(awaited) => self.awaited = Some((awaited.id, time_ms)),
            Event::ShellRead(_) => {
                if let Some((id, since_ms)) = self.awaited.take() {
                    self.direct(id, Order::Await(Duration::from_millis(time_ms.abs_diff(since_ms))))?;
                }
            }
            Event::ShellEnded(ended) if !self.open.is_empty() => self.ending.push(ended.id),
            Event::ShellEnded(ended) => self.end_shell(seq, ended.id)?,
            Event::Opened(_) => self.shells.clone().iter().try_for_each(|shell| self.end_shell(seq, shell.id))?,
            _ => {}
        }
        Ok(())
    }

    fn end_shell(&mut self, seq: u64, id: ShellId) -> Result<()> {
        self.direct(id, Order::Stop)?;
        if self.shells.extract_if(.., |shell| shell.id == id).next().is_some_and(|shell| shell.may_write) {
            self.last_writer_seq = seq;
        }
        Ok(())
    }

    /// Adds a step, if that shell is a running service.
    fn direct(&mut self, id: ShellId, order: Order) -> Result<()> {
        if self.shells.iter().any(|shell| shell.id == id && shell.purpose == Purpose::Service) {
            self.script.steps.push(Move::Service(Service { id, order, place: self.script.place.checked()? }));
            self.settled_steps = self.script.steps.len();
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: Snapshot) -> Result<()> {
        let to = snapshot.capture();
        let Some(from) = self.script.end.replace(to) else {
            self.script.start = Some(snapshot);
            return Ok(());
        };
        let paths = snapshot.changes.iter().map(|change| change.path.parse()).collect::<Result<_, _>>()?;
        let is_private = snapshot.changes.is_empty() && !snapshot.private_changes.is_empty();
        let transition = Transition { from, to, paths, is_private };
        if matches!(snapshot.by, Author::Hook(_)) {
            // Unlike an outside change, it is known to have come after the reads.
            self.settled_steps = self.script.steps.len();
        }
        match snapshot.by.call().and_then(|id| self.open.get_mut(id)) {
            Some((_, _, files @ None)) => *files = Some(transition),
            _ if from.tree == to.tree => {}
            _ => {
                self.script.steps.insert(self.settled_steps, Move::Bring(transition));
                self.settled_steps += 1;
            }
        }
        Ok(())
    }

    fn result(&mut self, result: &ToolResult) -> Result<()> {
        let Some((seq, call, files)) = self.open.remove(&result.id) else { return Ok(()) };
        let (arguments, may_write) = (self.session.text(call.arguments)?, call.verdict == Handling::Writes);
        let is_beside_shell = self.last_writer_seq > seq || self.shells.iter().any(|shell| shell.may_write);
        let ran_to_its_end = matches!(result.status, Status::Ok | Status::Error | Status::TimedOut);
        let step = match catalog::parse(&call.name, &arguments) {
            Ok(args::Call::Host(call)) if !call.is_repeatable() => {
                self.script.not_judged += 1;
                files.map(Move::Bring)
            }
            Ok(args::Call::Host(start)) if start.background().is_some() => files.map(Move::Bring),
            _ if ran_to_its_end && self.session.history().is_redacted(&call.arguments.hash) => {
                return Err(cannot_rerun(&call.name, seq, "its arguments are redacted"));
            }
            // The key that took the mask's place is not at hand in a rerun.
            Ok(args::Call::Host(edit)) if edit.written_path().is_some() && !Mask::all_in(&arguments).is_empty() => {
                files.map(Move::Bring)
            }
            Ok(args::Call::Host(edit)) if edit.edits() && files.as_ref().is_some_and(|files| files.is_private) => None,
            Ok(args::Call::Host(parsed)) if ran_to_its_end => {
                let text = self.session.text(result.output)?;
                Some(Move::Run(Box::new(Call {
                    seq,
                    name: call.name,
                    arguments,
                    parsed,
                    may_write,
                    place: self.script.place.checked()?,
                    ending: Ending { status: result.status, exit_code: result.exit_code, text },
                    told: Told::Everything,
                    duration_ms: result.duration_ms,
                    files,
                    named: Vec::new(),
                    has_own_files: !is_beside_shell,
                })))
            }
            Err(why) if ran_to_its_end => return Err(cannot_rerun(&call.name, seq, why)),
            _ => files.map(Move::Bring),
        };
        self.script.steps.extend(step);
        if may_write {
            self.settled_steps = self.script.steps.len();
        }
        Ok(())
    }
}

fn cannot_rerun(tool: &str, seq: u64, why: impl std::fmt::Display) -> Error {
    let cause = format!("the `{tool}` call at event {seq} cannot be rerun: {why}");
    Error::failed(cause, format!("rerun up to it, with REF@{}", seq - 1))
}
