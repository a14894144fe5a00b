//! Whether an agent is really being recorded: its hooks are there, may run, and did run for its newest session.

mod notes;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use jar_describe::health::{Finding, Health};
use jar_journal::Store;
use jar_runtime::live::Recorder;
use jar_runtime::platform::config::Home;
use jar_session::now_ms;
pub use notes::note_hook;
use notes::{Kind, Note, modified_ms};
use serde::{Serialize, Serializer};

use super::AGENTS;
use super::wiring::server::Registration;
use super::wiring::{Installed, Wiring, settings};
use crate::Agent;

/// An agent goes on writing a session after a hook, for as long as one response takes.
const LONGEST_RESPONSE_MS: i64 = 30 * 60 * 1000;
/// It also closes a session without a prompt just after that session's last hook.
const LONGEST_EXIT_MS: i64 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Recording,
    /// Nothing is known to be wrong, and no hook has run yet.
    Waiting,
    Absent,
    NotInstalled,
    Unreadable,
    Moved,
    Disabled,
    Untrusted,
    Failing,
    Missed,
    Outdated,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub agent: &'static str,
    #[serde(rename = "status")]
    pub standing: Standing,
    pub installed: bool,
    /// Nothing in the agent's settings keeps the hooks from running.
    pub trusted: bool,
    pub file: String,
    #[serde(serialize_with = "as_time")]
    pub last_recorded: Option<i64>,
    pub last_session: Option<String>,
    /// When the agent last wrote a session of its own.
    #[serde(serialize_with = "as_time")]
    pub last_used: Option<i64>,
    #[serde(serialize_with = "as_time")]
    pub last_failed: Option<i64>,
    pub last_failure: Option<String>,
    pub text: String,
    pub fix: Option<String>,
    /// Of `jar mcp serve`.
    pub mcp: Registration,
    pub mcp_file: String,
}

/// Why an agent is not recorded.
pub(crate) struct Obstacle {
    pub standing: Standing,
    pub cause: String,
    pub fix: String,
}

impl Obstacle {
    pub(crate) fn new(standing: Standing, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { standing, cause: cause.into(), fix: fix.into() }
    }

    pub(crate) fn setting(name: &str, file: &Path) -> Self {
        let cause = format!("{name} in {} turns jar's hooks off", file.display());
        Self::new(Standing::Disabled, cause, "take that setting out")
    }

    /// The first of `files` that has the setting decides.
    pub(crate) fn all_hooks_disabled(mut files: impl Iterator<Item = PathBuf>) -> Option<Self> {
        let name = "disableAllHooks";
        let (is_disabled, file) = files.find_map(|file| Some((settings::peek(&file)[name].as_bool()?, file)))?;
        if is_disabled { Some(Self::setting(name, &file)) } else { None }
    }
}

/// The session that an agent wrote last.
pub(crate) struct Newest {
    /// As its hooks name it.
    pub id: String,
    pub time_ms: i64,
}

impl Newest {
    /// Among the `.jsonl` files that lie `depth` folders below `root`, and have an id.
    pub(crate) fn below(root: &Path, depth: usize, id_of: impl Fn(&Path) -> Option<String>) -> Option<Self> {
        let files = session_files_below(root, depth);
        files.into_iter().find_map(|(time_ms, path)| Some(Self { id: id_of(&path)?, time_ms }))
    }
}

/// The newest first, each with its time.
pub(crate) fn session_files_below(root: &Path, depth: usize) -> Vec<(i64, PathBuf)> {
    let mut paths = vec![root.to_owned()];
    for _ in 0..=depth {
        let entries = paths.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
        paths = entries.map(|entry| entry.path()).collect();
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl") && path.is_file());
    let mut files: Vec<_> = paths.into_iter().filter_map(|path| Some((modified_ms(&path)?, path))).collect();
    files.sort_by_key(|(time_ms, _)| Reverse(*time_ms));
    files
}

/// What the store and the agent's own files show.
struct Evidence {
    installed_ms: Option<i64>,
    newest: Option<Newest>,
    is_newest_recorded: bool,
    recorded: Option<Note>,
    failed: Option<Note>,
    idle: Option<Note>,
}

impl Evidence {
    fn gather(store: &Store, wiring: &Wiring) -> Self {
        let [recorded, failed, idle] =
            [Kind::Recorded, Kind::Failed, Kind::Idle].map(|kind| notes::read(store, wiring.agent, kind));
        let newest = wiring.hooks.newest_session(&wiring.directory);
        let log = newest.as_ref().and_then(|newest| {
            let id = Recorder::session_id(&format!("{}:{}", wiring.agent.name(), newest.id));
            Some(Note { time_ms: modified_ms(&store.log_path(id))?, text: id.to_string() })
        });
        let installed_ms = modified_ms(&wiring.file());
        Self { installed_ms, newest, is_newest_recorded: log.is_some(), recorded: recorded.or(log), failed, idle }
    }

    fn failure_since_the_last_record(&self) -> Option<&Note> {
        self.failed.as_ref().filter(|failed| Some(failed.time_ms) >= time_of(&self.recorded))
    }

    /// The newest session, if it was written since the installation and no hook ran for it.
    fn missed(&self) -> Option<&Newest> {
        let newest = self.newest.as_ref()?;
        let lag_ms = if self.is_newest_recorded { LONGEST_RESPONSE_MS } else { 0 };
        let after_record = time_of(&self.recorded).map(|time_ms| time_ms + lag_ms);
        let after_idle = time_of(&self.idle).map(|time_ms| time_ms + LONGEST_EXIT_MS);
        if Some(newest.time_ms) > after_record.max(after_idle).max(self.installed_ms) { Some(newest) } else { None }
    }

    fn fault(&self, wiring: &Wiring, installed: &Installed, obstacle: Option<Obstacle>) -> Option<Obstacle> {
        let again = format!("run `jar hooks install {}` again", wiring.agent.name());
        if !installed.jar.is_file() {
            let cause = format!("its hooks call {}, which is gone", installed.jar.display());
            return Some(Obstacle::new(Standing::Moved, cause, again));
        }
        if obstacle.is_some() {
            return obstacle;
        }
        if let Some(failed) = self.failure_since_the_last_record() {
            let cause = format!("its last hook failed {}: {}", ago(failed.time_ms), failed.text);
            return Some(Obstacle::new(Standing::Failing, cause, "put that right; the next recorded step clears this"));
        }
        if let Some(newest) = self.missed() {
            let cause = format!("it wrote session {} {}, and no hook ran", newest.id, ago(newest.time_ms));
            let fix = format!("restart it if it was running at the installation. {}", wiring.hooks.silence());
            return Some(Obstacle::new(Standing::Missed, cause, fix + ". `jar import` saves that conversation"));
        }
        if installed.is_current {
            return None;
        }
        Some(Obstacle::new(Standing::Outdated, "its hooks are not those of this version, and may miss steps", again))
    }
}

pub fn status(home: &Home, wiring: &Wiring, project: &Path) -> Status {
    let (name, found) = (wiring.agent.name(), wiring.installed());
    let evidence = Evidence::gather(&Store::open(home.store_dir()), wiring);
    let (installed, obstacle) = (matches!(found, Ok(Some(_))), wiring.hooks.obstacle(wiring, project));
    let trusted = installed && obstacle.is_none();
    let fault = match found {
        Ok(Some(found)) => evidence.fault(wiring, &found, obstacle),
        Ok(None) => {
            let fix = format!("run `jar hooks install {name}`, or `jar record -- {name}` for one run");
            Some(Obstacle::new(Standing::NotInstalled, "jar's hooks are not installed", fix))
        }
        Err(error) => {
            let fix = format!("correct that file, and run `jar hooks install {name}`");
            Some(Obstacle::new(Standing::Unreadable, error.to_string(), fix))
        }
    };
    let last = evidence.recorded.as_ref().map(|last| format!("last recorded {}", ago(last.time_ms)));
    let (standing, text, fix) = match (fault, last) {
        _ if !wiring.is_present() => (Standing::Absent, "not found on this machine".into(), None),
        (Some(fault), Some(last)) => (fault.standing, format!("{}; {last}", fault.cause), Some(fault.fix)),
        (Some(fault), None) => (fault.standing, fault.cause, Some(fault.fix)),
        (None, Some(last)) => (Standing::Recording, last, None),
        (None, None) => (Standing::Waiting, "installed, and nothing is recorded yet".into(), None),
    };
    Status {
        agent: name,
        standing,
        installed,
        trusted,
        file: wiring.file().display().to_string(),
        last_recorded: time_of(&evidence.recorded),
        last_session: evidence.recorded.map(|note| note.text),
        last_used: evidence.newest.map(|newest| newest.time_ms),
        last_failed: time_of(&evidence.failed),
        last_failure: evidence.failed.map(|note| note.text),
        text,
        fix,
        mcp: wiring.registration(),
        mcp_file: wiring.server_file().display().to_string(),
    }
}

impl Status {
    pub fn health(&self) -> Health {
        match self.standing {
            Standing::Recording | Standing::Waiting => Health::Ok,
            Standing::Absent | Standing::NotInstalled => Health::Note,
            _ => Health::Warning,
        }
    }

    /// The answer, in a word or two.
    pub fn verdict(&self) -> &'static str {
        match self.standing {
            Standing::Recording => "recorded",
            Standing::Waiting => "ready",
            Standing::Absent => "absent",
            Standing::Outdated => "partly recorded",
            _ => "not recorded",
        }
    }

    /// How `jar mcp serve` stands with the agent, and what to do about it.
    pub fn about_server(&self) -> String {
        let (file, install) = (&self.mcp_file, format!("`jar hooks install {} --mcp`", self.agent));
        match self.mcp {
            Registration::Registered => format!("registered in {file}"),
            Registration::NotRegistered => format!("not registered; {install} lets it ask jar's history"),
            Registration::Moved => format!("registered with a jar that is gone; run {install} again"),
            Registration::Disabled => format!("switched off in {file}"),
            Registration::Taken => format!("not registered, as {file} has another server named jar"),
            Registration::Unreadable => format!("unknown, as {file} cannot be read"),
        }
    }

    /// For the doctor: a finding for each agent on this machine, and one for the rest.
    pub fn findings(place: &jar_runtime::Workplace) -> Vec<Finding> {
        let of = |agent: Agent| Some(status(&place.home, &Wiring::locate(agent).ok()?, place.root()));
        let (absent, present): (Vec<_>, Vec<_>) =
            AGENTS.into_iter().filter_map(of).partition(|status| status.standing == Standing::Absent);
        let mut findings = Vec::new();
        for status in present {
            let text = format!("{} is {}: {}", status.agent, status.verdict(), status.text);
            let text = place.secrets.scrub(&text).into();
            findings.push(Finding { area: "recording", verdict: status.health(), text, fix: status.fix });
        }
        if !absent.is_empty() {
            let names: Vec<_> = absent.iter().map(|status| status.agent).collect();
            let text = format!("not found on this machine: {}", names.join(", "));
            let fix = Some("if one is here after all, name it: `jar hooks install AGENT`".into());
            findings.push(Finding { area: "recording", verdict: Health::Note, text, fix });
        }
        findings
    }
}

fn time_of(note: &Option<Note>) -> Option<i64> {
    note.as_ref().map(|note| note.time_ms)
}

fn ago(time_ms: i64) -> String {
    jar_describe::figures::age(time_ms, now_ms())
}

fn as_time<S: Serializer>(time_ms: &Option<i64>, serializer: S) -> Result<S::Ok, S::Error> {
    let time = time_ms.and_then(|time_ms| jiff::Timestamp::from_millisecond(time_ms).ok());
    time.map(|time| time.to_string()).serialize(serializer)
}
