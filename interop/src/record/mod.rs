//! Records another agent while it works.
//!
//! The agent starts `jar hook AGENT` at each step, and waits for it. `wiring` arranges that, `payload` reads what the
//! agent says, and `writer` turns it into events. What one hook must tell the next is in the `ledger`. `keeping`
//! imports the agent's own file. In a large project, a `resident` process spares each hook its scan.

mod checkout;
mod keeping;
mod ledger;
pub(crate) mod payload;
mod receipts;
pub mod resident;
pub(crate) mod status;
#[cfg(test)]
mod tests;
mod todos;
mod transcript;
pub(crate) mod wiring;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

use jar_events::foreign::Imported;
use jar_events::hook_ledger::{Ledger, Transcripts};
use jar_journal::{Place, SessionId, Store};
use jar_runtime::Workplace;
use jar_runtime::live::Recorder;
use jar_runtime::platform::config::{self, ConfigError, Home};
use jar_session::library::RemovedSource;
use jar_session::{Library, now_ms};
use jar_workspace::Project;
use keeping::Due;
pub use keeping::{catch_up, import_due, keep_history, sweep};
use ledger::{LedgerFile, begin_call};
use payload::{HookEvent, Payload, Sender};
pub use receipts::{RECEIPTS_VARIABLE, Receipt};
use serde::Deserialize;
pub use status::{Standing, Status, note_hook, status};
pub(crate) use wiring::Hooks;
pub use wiring::server::Registration;
pub use wiring::{Launch, Wiring};
use writer::HookWriter;

use crate::Agent;

/// The first argument of the command that agents call.
pub const HOOK_ARGUMENT: &str = "hook";
pub const AGENTS: [Agent; 6] = [Agent::Claude, Agent::Codex, Agent::Pi, Agent::Opencode, Agent::Gemini, Agent::Copilot];

/// Credentials of these agents that jar's own providers do not name.
const KEY_VARIABLES: [&str; 9] = [
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "OPENCODE_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_PROVIDER_API_KEY",
    "COPILOT_PROVIDER_BEARER_TOKEN",
];

type Result<T> = std::result::Result<T, RecordError>;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("the agent's message to the hook cannot be read: {0}")]
    Payload(#[from] serde_json::Error),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Runtime(#[from] jar_session::Error),
    #[error(transparent)]
    Import(#[from] crate::Error),
}

pub struct Hooked {
    /// The hooks' own log, if there is one yet.
    pub session: Option<SessionId>,
    pub follow_up: FollowUp,
}

/// Work that takes too long for a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FollowUp {
    Nothing,
    /// [`sweep`]
    Sweep,
    /// [`import_due`]
    Import,
    /// The same, and worth a short wait: the agent may be about to rewrite or delete its file.
    ImportNow,
    /// [`resident::start`]
    Resident,
}

impl RecordError {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

pub fn agent_named(name: &str) -> Option<Agent> {
    AGENTS.into_iter().find(|agent| agent.name() == name)
}

/// Journals one hook's payload.
pub fn record(home: &Home, agent: Agent, bytes: &[u8]) -> Result<Hooked> {
    let (store, payload) = (Store::open(home.store_dir()), payload::read(agent, bytes)?);
    let source = format!("{}:{}", agent.name(), Sender::deserialize(&payload)?.session_id);
    let id = Recorder::session_id(&source);
    // A turn that is taken and never saved leaves a gap.
    let payload = Payload::deserialize(&payload).inspect_err(|_| drop(LedgerFile::take_turn(&store, id)))?;
    if payload.is_routine() && resident::record(&store, id, bytes)? {
        return Ok(Hooked { session: Some(id), follow_up: FollowUp::Nothing });
    }
    let Some(step) = payload.step() else { return Ok(Hooked { session: None, follow_up: FollowUp::Nothing }) };
    if payload.is_end() {
        resident::dismiss(&store, id);
    }
    let is_new = !store.log_path(id).exists();
    let is_installed = || Wiring::locate(agent).is_ok_and(|wiring| wiring.is_installed());
    let follow_up = match step {
        HookEvent::TurnEnded(..) => FollowUp::Import,
        HookEvent::Compacting => FollowUp::ImportNow,
        HookEvent::Rest if payload.is_end() => FollowUp::ImportNow,
        HookEvent::Rest if is_installed() => FollowUp::Sweep,
        _ => FollowUp::Nothing,
    };
    if is_new && matches!(step, HookEvent::Rest | HookEvent::Compacting) {
        if follow_up == FollowUp::ImportNow {
            due(agent, &payload, payload.transcript_path.clone()).leave(&store)?;
        }
        return Ok(Hooked { session: None, follow_up });
    }
    let (mut file, mut ledger) = LedgerFile::take_turn(&store, id)?;
    // The hooks of calls may be a subagent's, and name its file.
    if follow_up != FollowUp::Nothing || matches!(step, HookEvent::Prompt(_)) {
        ledger.file = payload.transcript_path.clone().or(ledger.file);
    }
    let (place, mut hooked) = (place(home, &store, id, &payload.cwd)?, Hooked { session: Some(id), follow_up });
    let Some(step) = take_in(agent, &payload, step, &place, &mut ledger)? else {
        return file.save(&ledger).map(|()| hooked);
    };
    let worktree = ledger.worktree.clone();
    let (mut out, writer) = Recorder::open(place, source)?;
    if out.state().seq == 0 {
        let cwd = out.place().cwd.to_string_lossy().into_owned();
        out.emit(Imported { agent: agent.name().into(), source_id: payload.session_id.clone(), cwd });
        out.observe_environment();
    }
    HookWriter { agent, out: &mut out, ledger: &mut ledger }.write(step)?;
    if payload.is_routine() && resident::is_wanted(&out) {
        hooked.follow_up = FollowUp::Resident;
    }
    let project = out.place().project.key();
    out.close(writer)?;
    note_move(&store, id, project, worktree, &ledger)?;
    file.save(&ledger)?;
    if matches!(follow_up, FollowUp::Import | FollowUp::ImportNow) {
        due(agent, &payload, ledger.file).leave(&store)?;
    }
    Ok(hooked)
}

/// Notes what any payload may tell. Gives `step` back, unless it adds no event and the session need not be opened.
fn take_in<'a>(
    agent: Agent,
    payload: &Payload,
    step: HookEvent<'a>,
    place: &Workplace,
    ledger: &mut Ledger,
) -> Result<Option<HookEvent<'a>>> {
    ledger.model = payload.main_model().or(ledger.model.take());
    if agent == Agent::Claude && ledger.transcripts.is_none() {
        let unread = |main| Transcripts { main, since_ms: now_ms(), cursors: Default::default() };
        ledger.transcripts = payload.transcript_path.clone().map(unread);
    }
    let source = format!("{}:{}", agent.name(), payload.session_id);
    if matches!(step, HookEvent::Prompt(_) | HookEvent::CallBegan(_) | HookEvent::CallEnded(..)) {
        bring_back(place, &source)?;
    }
    let has_log = || place.store.log_path(Recorder::session_id(&source)).exists();
    match step {
        HookEvent::CallBegan(call) if !call.may_write && !ledger.has_waiting_prompt && has_log() => {
            begin_call(ledger, call, None, &place.secrets);
            Ok(None)
        }
        step => Ok(Some(step)),
    }
}

/// A session is listed in the worktree in which its agent last wrote. Before this hook, that was `before`.
fn note_move(store: &Store, id: SessionId, project: String, before: Option<PathBuf>, ledger: &Ledger) -> Result<()> {
    if ledger.worktree != before {
        let place = ledger.worktree.clone().map(|cwd| Place { project, cwd });
        store.update_marks(id, |marks| marks.moved_to = place).map_err(jar_session::Error::from)?;
    }
    Ok(())
}

/// Work in a conversation that the user removed takes the removal back, or it would be hidden and then collected.
fn bring_back(place: &Workplace, source: &str) -> Result<()> {
    let (store, id) = (&place.store, Recorder::session_id(source));
    if store.marks(id).is_ok_and(|marks| marks.removed) {
        let runs = store.runs().map_err(jar_session::Error::from)?;
        Library::new(store.clone(), place.project.clone(), place.cwd.clone()).bring_back(&runs, store.whole_of(id))?;
    }
    RemovedSource::of(store, source).forget();
    Ok(())
}

fn due(agent: Agent, payload: &Payload, file: Option<PathBuf>) -> Due {
    Due { agent, id: payload.session_id.clone(), file, cwd: payload.cwd.clone() }
}

/// Closes what an agent that has exited left open, and imports its file. Gives the session that stands for the run.
pub fn settle(home: &Home, agent: Agent, id: SessionId) -> Result<SessionId> {
    let store = Store::open(home.store_dir());
    let header = store.header(id).map_err(jar_session::Error::from)?;
    let source = header.source.unwrap_or_default();
    let session_id = source.split_once(':').unwrap_or_default().1;
    let cwd = header.cwd.to_string_lossy();
    let end = serde_json::json!({"hook_event_name": "SessionEnd", "session_id": session_id, "cwd": cwd});
    record(home, agent, end.to_string().as_bytes())?;
    keeping::import_now(home)?;
    Ok(store.whole_of(id))
}

/// A session stays with the directory in which it began, wherever the agent's shell has gone since.
fn place(home: &Home, store: &Store, id: SessionId, agent_cwd: &Path) -> Result<Workplace> {
    let began_in = store.header(id).ok().map(|header| header.cwd).filter(|cwd| cwd.is_dir());
    let cwd = began_in.map_or_else(|| agent_cwd.canonicalize(), Ok).map_err(RecordError::file(agent_cwd))?;
    let project = Project::discover(&cwd).map_err(jar_session::Error::from)?;
    let settings = config::load(home, &project.root, &[])?;
    let place = Workplace::new(home.clone(), project, cwd, settings);
    KEY_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).for_each(|key| place.secrets.add(&key));
    Ok(place)
}
