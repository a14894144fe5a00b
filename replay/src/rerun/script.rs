//! What a recording asks of a rerun: the calls that ran, and the changes that others made between them.

use std::collections::HashMap;
use std::path::{Component, PathBuf};

use jar_reducers::describe;
use jar_reducers::diff::{Capture, Snapshot};
use jar_reducers::message::CallId;
use jar_reducers::tools::{self, HostCall, Status, ToolCall, ToolResult, Verdict};
use jar_reducers::{Bodies, Event, Origin, Recorded};
use jar_runtime::files::snapshot_at;
use jar_runtime::session::codec::stored;
use jar_runtime::{Error, Result, Session};
use jar_workspace::RelPath;

use super::worker::Ending;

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
    pub duration_ms: u64,
    pub files: Option<Transition>,
}

pub(super) enum Step {
    Run(Box<Call>),
    /// Made by the user, by a restore, or by a call that was cut short.
    Bring(Transition),
}

#[derive(Default)]
pub(super) struct Script {
    pub steps: Vec<Step>,
    pub start: Option<Snapshot>,
    pub end: Option<Capture>,
    /// Where the session was last.
    pub place: Place,
}

impl Call {
    pub(super) fn label(&self) -> String {
        describe::call(&self.name, &self.arguments)
    }

    pub(super) fn command(&self) -> Option<&str> {
        if let HostCall::Bash(args) = &self.parsed { Some(&args.command) } else { None }
    }

    pub(super) fn touched(&self) -> &[RelPath] {
        self.files.as_ref().map_or(&[], |files| &files.paths)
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
        let mut reader = Reader { session, script, open: HashMap::new(), settled_steps: 0 };
        for recorded in session.events(1..=seq)? {
            reader.take(recorded)?;
        }
        let mut script = reader.script;
        if let Some(agent) = session.state_at(seq)?.imported_from.filter(|_| script.calls().next().is_none()) {
            let cause =
                format!("the session was imported from {agent}: it has no snapshots, and no calls of jar's tools");
            return Err(Error::failed(cause, "`--live --model SPEC` sends its prompts to a model"));
        }
        script.start = script.start.or(start);
        script.place = script.place.checked()?;
        Ok(script)
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().filter_map(|step| if let Step::Run(call) = step { Some(&**call) } else { None })
    }
}

struct Reader<'a> {
    session: &'a Session,
    script: Script,
    /// Calls that wait for their result, with their event and their changes.
    open: HashMap<CallId, (u64, ToolCall, Option<Transition>)>,
    /// The steps before the last prompt or change. An outside change is noticed late, so it goes before the reads since.
    settled_steps: usize,
}

impl Reader<'_> {
    fn take(&mut self, Recorded { seq, origin, event, .. }: Recorded) -> Result<()> {
        let place = &mut self.script.place;
        match event {
            _ if origin == Origin::Imported => {}
            Event::Opened(opened) if !opened.bounds.root.is_empty() => {
                (place.root, place.home) = ((&opened.bounds.root).into(), opened.bounds.home.clone());
            }
            // What a fork has inherited was its parent's work, on its parent's files.
            Event::Assigned(_) => {
                self.script = Script { place: place.clone(), ..Script::default() };
                (self.open, self.settled_steps) = Default::default();
            }
            Event::Environment(environment) => place.cwd = environment.cwd.into(),
            Event::Prompt(_) | Event::Answer(_) => self.settled_steps = self.script.steps.len(),
            Event::Snapshot(snapshot) => self.snapshot(snapshot)?,
            Event::ToolCall(call) if matches!(call.verdict, Verdict::Reads | Verdict::Writes) => {
                self.open.insert(call.id.clone(), (seq, call, None));
            }
            Event::ToolResult(result) => self.result(&result)?,
            _ => {}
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
        let transition = Transition { from, to, paths };
        match snapshot.by.call().and_then(|id| self.open.get_mut(id)) {
            Some((_, _, files @ None)) => *files = Some(transition),
            _ if from.tree == to.tree => {}
            _ => {
                self.script.steps.insert(self.settled_steps, Step::Bring(transition));
                self.settled_steps += 1;
            }
        }
        Ok(())
    }

    fn result(&mut self, result: &ToolResult) -> Result<()> {
        let Some((seq, call, files)) = self.open.remove(&result.id) else { return Ok(()) };
        let (arguments, may_write) = (self.session.text(call.arguments)?.to_string(), call.verdict == Verdict::Writes);
        let ran_to_its_end = matches!(result.status, Status::Ok | Status::Error | Status::TimedOut);
        let step = match tools::parse(&call.name, &arguments) {
            Ok(tools::Call::Host(HostCall::Recall(_))) => None,
            _ if ran_to_its_end && self.session.history().is_redacted(&stored(call.arguments.hash)) => {
                let cause =
                    format!("the `{}` call at event {seq} cannot be rerun: its arguments are redacted", call.name);
                return Err(Error::failed(cause, format!("rerun up to it, with REF@{}", seq - 1)));
            }
            Ok(tools::Call::Host(parsed)) if ran_to_its_end => {
                let text = self.session.text(result.output)?.to_string();
                Some(Step::Run(Box::new(Call {
                    seq,
                    name: call.name,
                    arguments,
                    parsed,
                    may_write,
                    place: self.script.place.checked()?,
                    ending: Ending { status: result.status, exit_code: result.exit_code, text },
                    duration_ms: result.duration_ms,
                    files,
                })))
            }
            Err(why) if ran_to_its_end => {
                let cause = format!("the `{}` call at event {seq} cannot be rerun: {why}", call.name);
                return Err(Error::failed(cause, format!("rerun up to it, with REF@{}", seq - 1)));
            }
            _ => files.map(Step::Bring),
        };
        self.script.steps.extend(step);
        if may_write {
            self.settled_steps = self.script.steps.len();
        }
        Ok(())
    }
}
