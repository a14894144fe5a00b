//! Goes on from a point of any session in another agent, by writing a new session into that agent's own store.
//!
//! `history` turns the context into turns that fit the agent's window, and `deed` its calls into the agent's tools.
//! The agent's [`Target`] writes them. `origin` lets a later import file the new session as a branch.

mod deed;
mod history;
mod origin;
mod placing;
mod script;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(crate) use deed::Deed;
pub(crate) use history::{Call, Content, Turn};
pub use history::{Fit, History};
use jar_hash::Hash;
use jar_journal::{Point, SessionId, Store, now_ms};
use jar_reducers::wording::fixed;
use jar_session::Session;
use jar_session::redact::Removed;
pub(crate) use origin::Origin;
pub(crate) use placing::{Placed, directory, option, read_json};
use serde_json::Value;

use crate::Agent;

/// An agent that can go on from a session which jar wrote.
pub(crate) trait Target: Sync {
    fn facts(&self) -> Facts;

    /// The model that it would use in `cwd`, as far as `arguments` and its settings tell.
    fn model(&self, cwd: &Path, arguments: &[OsString]) -> Model;

    /// Whether this is a call of one of its own tools, which is then passed on as it is.
    fn is_own(&self, tool: &str, arguments: &Value) -> bool;

    /// The calls of its own tools that do the same.
    fn calls(&self, deed: &Deed) -> Vec<(&'static str, Value)>;

    fn id(&self, seed: Hash) -> String {
        uuid(seed)
    }

    /// The session's file.
    fn render(&self, draft: &Draft<'_>) -> String;

    /// Puts the file where the agent finds it, whole or not at all.
    fn place(&self, draft: &Draft<'_>, text: &str, start: &Start<'_>) -> io::Result<Placed>;

    /// The user's arguments, with those that resume the session.
    fn resuming(&self, id: &str, placed: &Placed, given: Vec<OsString>) -> Vec<OsString>;
}

#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// On npm.
    pub package: &'static str,
    /// The arguments with which it would choose a session itself.
    pub choosers: &'static [&'static str],
}

pub(crate) struct Model {
    pub provider: String,
    pub name: String,
    pub window_tokens: u64,
}

/// A session that is about to be written.
pub(crate) struct Draft<'a> {
    pub id: String,
    /// For the ids of its records.
    pub seed: Hash,
    pub cwd: &'a Path,
    pub time_ms: i64,
    pub model: &'a Model,
    pub title: &'a str,
    pub turns: &'a [Turn],
}

impl Draft<'_> {
    /// Each turn has a millisecond of its own, before the first that the agent adds.
    pub(crate) fn timed_turns(&self) -> impl Iterator<Item = (i64, &Turn)> {
        (self.started_ms()..).zip(self.turns)
    }

    pub(crate) fn started_ms(&self) -> i64 {
        self.time_ms - self.turns.len() as i64
    }

    pub(crate) fn record_seed(&self, number: usize) -> Hash {
        Hash::of(format!("{}/{number}", self.seed).as_bytes())
    }
}

/// How the agent is going to be started.
pub struct Start<'a> {
    pub program: &'a Path,
    pub cwd: &'a Path,
    pub arguments: &'a [OsString],
}

#[derive(Debug, thiserror::Error)]
pub enum HandoffError {
    #[error("jar cannot write a session for {0}")]
    NoTarget(String),
    #[error("{agent} is not installed: no such program is on PATH")]
    Missing { agent: &'static str, package: &'static str },
    #[error("`{0}` would make the agent choose a session itself")]
    Chooses(String),
    #[error("cannot write a session for {agent}: {cause}")]
    Unwritten { agent: &'static str, cause: io::Error },
}

impl HandoffError {
    pub fn hint(&self) -> String {
        match self {
            Self::NoTarget(_) => format!("name one of {}", names().join(", ")),
            Self::Missing { package, .. } => {
                format!("install it with `npm install -g {package}`, or put its directory on PATH")
            }
            Self::Chooses(_) => "leave it out: jar adds what makes the agent resume".into(),
            Self::Unwritten { agent, .. } => format!("check that `{agent}` starts, and that its directory is writable"),
        }
    }
}

fn targets() -> impl Iterator<Item = Receiver> {
    crate::record::AGENTS.into_iter().filter_map(|agent| Some(Receiver { agent, target: agent.parts()?.target? }))
}

/// Of the agents that can take a session over.
pub fn names() -> Vec<&'static str> {
    targets().map(|receiver| receiver.agent.name()).collect()
}

/// The agent that takes a session over.
#[derive(Clone, Copy)]
pub struct Receiver {
    pub agent: Agent,
    target: &'static dyn Target,
}

impl Receiver {
    pub fn named(name: &str) -> Result<Self, HandoffError> {
        targets().find(|receiver| receiver.agent.name() == name).ok_or_else(|| HandoffError::NoTarget(name.into()))
    }

    pub fn program(&self) -> Result<PathBuf, HandoffError> {
        let (agent, package) = (self.agent.name(), self.target.facts().package);
        placing::find_program(agent).ok_or(HandoffError::Missing { agent, package })
    }

    pub fn check(&self, arguments: &[OsString]) -> Result<(), HandoffError> {
        let options = arguments.iter().take_while(|argument| *argument != "--");
        let mut names = options.filter_map(|argument| argument.to_str()?.split('=').next());
        match names.find(|name| self.target.facts().choosers.contains(name)) {
            Some(name) => Err(HandoffError::Chooses(name.into())),
            None => Ok(()),
        }
    }

    /// `session` is the view that may leave. Without `window_tokens`, the agent's settings tell the window.
    pub fn history(
        &self,
        (session, seq): (&Session, u64),
        start: &Start<'_>,
        window_tokens: Option<u64>,
    ) -> jar_session::Result<History> {
        let mut model = self.target.model(start.cwd, start.arguments);
        model.window_tokens = window_tokens.unwrap_or(model.window_tokens);
        History::read(session, seq, self.target, start.cwd, model)
    }

    /// Writes `history` as a new session that continues `parent`. `differing` names the files that are not as they were.
    pub fn write(
        &self,
        store: &Store,
        (parent, mut history): (Point, History),
        (differing, removed): (&[String], &Removed),
        start: &Start<'_>,
    ) -> Result<Written, HandoffError> {
        let unwritten = |cause| HandoffError::Unwritten { agent: self.agent.name(), cause };
        let seed = Hash::of(&[*SessionId::random().as_bytes(), *SessionId::random().as_bytes()].concat());
        let id = self.target.id(seed);
        history.close(&format!("{}\n{}", fixed::files_differ(differing), origin::mark(&id)));
        let draft = history.draft(id.clone(), seed, start.cwd, now_ms());
        let text = removed.mask(self.target.render(&draft));
        let placed = self.target.place(&draft, &text, start).map_err(unwritten)?;
        let note = origin::note(store, &format!("{}:{id}", self.agent.name()), parent).map_err(unwritten)?;
        let arguments = self.target.resuming(&id, &placed, start.arguments.to_vec());
        let holders = placed.path().map_or_else(|| self.databases(), |file| vec![file.to_owned()]);
        Ok(Written { id, arguments, stamps: stamps(&holders), holders, _placed: [placed, note] })
    }

    /// With their write-ahead logs.
    fn databases(&self) -> Vec<PathBuf> {
        let stores = self.agent.parts().map(|parts| parts.reader.stores()).unwrap_or_default();
        let files = stores.iter().flat_map(|store| crate::session_files(store)).flatten();
        files.flat_map(|file| [PathBuf::from(format!("{}-wal", file.display())), file]).collect()
    }

    /// The file that [`Self::write`] would write, the same each time.
    pub fn export(&self, session: &Session, seq: u64) -> jar_session::Result<String> {
        let (state, seed) = (session.state_at(seq)?, session.history().point(seq)?.hash);
        let cwd = &session.history().header().cwd;
        let mut history = History::read(session, seq, self.target, cwd, self.target.model(cwd, &[]))?;
        history.close(&fixed::files_differ(&[]));
        Ok(self.target.render(&history.draft(self.target.id(seed), seed, cwd, state.time_ms)))
    }
}

/// A session in the agent's store. Dropping this takes it out again, so it is held until jar exits with the agent.
pub struct Written {
    pub id: String,
    /// Those to start the agent with.
    pub arguments: Vec<OsString>,
    /// The files that the agent changes when it adds to the session.
    holders: Vec<PathBuf>,
    stamps: Vec<Option<(u64, SystemTime)>>,
    _placed: [Placed; 2],
}

impl Written {
    /// Whether it is certain that the agent has added nothing.
    pub fn is_untouched(&self) -> bool {
        self.stamps.iter().any(Option::is_some) && stamps(&self.holders) == self.stamps
    }
}

fn stamps(files: &[PathBuf]) -> Vec<Option<(u64, SystemTime)>> {
    let stamp = |file: &PathBuf| file.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
    files.iter().map(stamp).collect()
}

/// Of version 4.
pub(crate) fn uuid(seed: Hash) -> String {
    let hex = seed.to_string();
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

pub(crate) fn json_lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// `fields` without those that are null, which no tool's schema allows.
pub(crate) fn without_nulls(mut fields: Value) -> Value {
    if let Value::Object(fields) = &mut fields {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}
