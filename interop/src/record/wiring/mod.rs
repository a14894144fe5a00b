//! Makes an agent call jar: for one run through its command line, or always through its own files.

pub(crate) mod server;
pub(crate) mod settings;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use jar_events::models::Dialect;
use jar_runtime::platform::{Readers, replace_whole};
use serde_json::Value;

use self::server::Registry;
use super::status::{Newest, Obstacle};
use super::{HOOK_ARGUMENT, RecordError};
use crate::Agent;

/// After this the agent goes on without the hook.
pub(crate) const TIMEOUT_SECONDS: u32 = 60;
/// How the line begins in which a script names jar.
const SCRIPT_NAMES_JAR: &str = "const JAR = ";

pub(crate) type Result<T> = std::result::Result<T, RecordError>;

/// All that is particular to recording one agent.
pub(crate) trait Hooks: Sync {
    /// Where its settings lie. It need not exist.
    fn directory(&self) -> Option<PathBuf>;

    fn installation(&self, wiring: &Wiring) -> Installation;

    /// Where its MCP servers are listed.
    fn registry(&self, wiring: &Wiring) -> Registry;

    /// Adds the hooks to one run, and changes no file of the agent's.
    fn attach(&self, wiring: &Wiring, launch: &mut Launch) -> Result<()>;

    /// Readies a run whose hooks are installed already.
    fn keep_attached(&self, _: &mut Launch) {}

    /// Its payload in the shape of [`super::payload::Payload`].
    fn translate(&self, payload: Value) -> Value {
        payload
    }

    /// The provider and dialect of a model whose hooks name neither.
    fn usual_provider(&self) -> (&'static str, Dialect) {
        ("unknown", Dialect::Chat)
    }

    /// What in its settings keeps installed hooks from running in `project`.
    fn obstacle(&self, wiring: &Wiring, project: &Path) -> Option<Obstacle>;

    /// Why else it may run no hook.
    fn silence(&self) -> &'static str;

    fn newest_session(&self, directory: &Path) -> Option<Newest>;
}

/// What `jar hooks install` writes. Paths are relative to the agent's directory.
pub(crate) enum Installation {
    /// Hooks among the user's own, each for an event and with its timeout in seconds.
    Merged(&'static str, Vec<(&'static str, u32)>),
    /// Whole files with their text. The first names jar.
    Files(Vec<(String, String)>),
}

/// Hooks as they were found.
pub(crate) struct Installed {
    /// The program that they call.
    pub jar: PathBuf,
    /// This version would write the same.
    pub is_current: bool,
}

/// How to start an agent for one run. Dropping it removes what was written for that run.
pub struct Launch {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(&'static str, OsString)>,
    pub(crate) scratch: PathBuf,
    pub(crate) kept: Vec<Box<dyn Any>>,
}

impl Launch {
    /// The arguments before any `--`.
    pub(crate) fn options(&self) -> &[OsString] {
        self.arguments.split(|argument| argument == "--").next().unwrap_or_default()
    }

    pub(crate) fn insert(&mut self, at: usize, added: impl IntoIterator<Item = OsString>) {
        self.arguments.splice(at..at, added);
    }

    /// Writes a file that lasts as long as the run.
    pub(crate) fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.scratch.join(name);
        replace(&path, text).map(|()| path)
    }
}

#[derive(Clone)]
pub struct Wiring {
    pub agent: Agent,
    /// jar's own path: the `jar` on `PATH` may be Java's.
    pub(crate) jar: String,
    pub(crate) directory: PathBuf,
    pub(crate) hooks: &'static dyn Hooks,
}

impl Wiring {
    /// For this program, and the agent's settings where its variable or the home directory puts them.
    pub fn locate(agent: Agent) -> io::Result<Self> {
        let hooks = hooks_of(agent).ok_or_else(|| io::Error::other(format!("{} has no hooks", agent.name())))?;
        let directory = hooks.directory().ok_or_else(|| io::Error::other("there is no home directory"))?;
        let jar = std::env::current_exe()?.into_os_string().into_string();
        Ok(Self { agent, jar: jar.map_err(|_| io::Error::other("jar's own path is not UTF-8"))?, directory, hooks })
    }

    /// Whether the agent is on `PATH`, or has been used.
    pub fn is_present(&self) -> bool {
        let paths = std::env::var_os("PATH").unwrap_or_default();
        let is_on_path = || std::env::split_paths(&paths).any(|path| path.join(self.agent.name()).is_file());
        self.directory.is_dir() || is_on_path()
    }

    /// Where a lasting installation goes.
    pub fn file(&self) -> PathBuf {
        match self.hooks.installation(self) {
            Installation::Merged(file, _) => self.directory.join(file),
            Installation::Files(files) => self.directory.join(files.first().map_or("", |(file, _)| file)),
        }
    }

    /// Why the agent may have run no hook, with what to do.
    pub fn silence(&self, project: &Path) -> String {
        match self.hooks.obstacle(self, project) {
            Some(Obstacle { cause, fix, .. }) => format!("{cause}: {fix}"),
            None => self.hooks.silence().into(),
        }
    }

    /// A run with the user's arguments and the hooks. Files that it needs are written in `scratch`.
    pub fn launch(&self, arguments: Vec<OsString>, scratch: &Path) -> Result<Launch> {
        let mut launch = Launch { arguments, environment: Vec::new(), scratch: scratch.into(), kept: Vec::new() };
        match self.installed() {
            // Each step would be recorded twice.
            Ok(Some(installed)) if installed.jar.is_file() => self.hooks.keep_attached(&mut launch),
            _ => self.hooks.attach(self, &mut launch)?,
        }
        Ok(launch)
    }

    pub(crate) fn is_installed(&self) -> bool {
        matches!(self.installed(), Ok(Some(_)))
    }

    pub(crate) fn installed(&self) -> Result<Option<Installed>> {
        let file = self.file();
        let Some(text) = settings::text_of(&file).map_err(RecordError::file(&file))? else { return Ok(None) };
        let jar = match text.lines().find_map(|line| line.strip_prefix(SCRIPT_NAMES_JAR)) {
            Some(quoted) => serde_json::from_str(quoted.trim_end_matches(';')).ok(),
            None => self.jar_named_in(&Value::Object(settings::read(&file)?)),
        };
        let Some(jar) = jar else { return Ok(None) };
        let theirs = Self { jar, ..self.clone() };
        let is_current = match self.hooks.installation(&theirs) {
            Installation::Merged(_, events) => {
                let found = Value::Object(settings::read(&file)?);
                events.iter().all(|(event, _)| self.jar_named_in(&found["hooks"][*event]).is_some())
            }
            Installation::Files(files) => files.iter().all(|(file, text)| {
                settings::text_of(&self.directory.join(file)).is_ok_and(|found| found.as_ref() == Some(text))
            }),
        };
        Ok(Some(Installed { jar: theirs.jar.into(), is_current }))
    }

    /// Replaces the hooks of an earlier installation.
    pub fn install(&self) -> Result<()> {
        match self.hooks.installation(self) {
            Installation::Merged(_, events) => {
                let file = self.file();
                let mut found = settings::read(&file)?;
                settings::remove_hooks(&mut found, &self.command_ending());
                settings::add_hooks(&mut found, &self.command(), &events).map_err(RecordError::file(&file))?;
                replace(&file, &settings::text(found))
            }
            Installation::Files(files) => {
                files.iter().rev().try_for_each(|(file, text)| replace(&self.directory.join(file), text))
            }
        }
    }

    /// False if nothing was installed.
    pub fn uninstall(&self) -> Result<bool> {
        let file = self.file();
        if !file.exists() {
            return Ok(false);
        }
        match self.hooks.installation(self) {
            Installation::Merged(..) => {
                let mut found = settings::read(&file)?;
                if !settings::remove_hooks(&mut found, &self.command_ending()) {
                    return Ok(false);
                }
                replace(&file, &settings::text(found))?;
            }
            Installation::Files(files) => {
                files.iter().try_for_each(|(file, _)| self.remove(&self.directory.join(file)))?;
            }
        }
        Ok(true)
    }

    /// The folders that held nothing else go with it.
    fn remove(&self, file: &Path) -> Result<()> {
        if file.exists() {
            fs::remove_file(file).map_err(RecordError::file(file))?;
        }
        for folder in file.ancestors().skip(1).take_while(|folder| !self.directory.starts_with(folder)) {
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// The hook as a line for a shell.
    pub(crate) fn command(&self) -> String {
        format!("'{}{}", self.jar.replace('\'', r"'\''"), self.command_ending())
    }

    /// By this a hook is known as jar's, also after jar has moved.
    pub(crate) fn command_ending(&self) -> String {
        format!("' {HOOK_ARGUMENT} {} || true # jar record", self.agent.name())
    }

    /// An extension's source with its blanks filled in.
    pub(crate) fn script(&self, template: &str) -> String {
        template
            .replace("__TIMEOUT_SECONDS__", &TIMEOUT_SECONDS.to_string())
            .replace("__JAR__", &Value::from(self.jar.as_str()).to_string())
    }

    fn jar_named_in(&self, settings: &Value) -> Option<String> {
        match settings {
            Value::String(command) => {
                let quoted = command.strip_suffix(&self.command_ending())?.strip_prefix('\'')?;
                Some(quoted.replace(r"'\''", "'"))
            }
            Value::Array(items) => items.iter().find_map(|item| self.jar_named_in(item)),
            Value::Object(fields) => fields.values().find_map(|field| self.jar_named_in(field)),
            _ => None,
        }
    }
}

pub(crate) fn hooks_of(agent: Agent) -> Option<&'static dyn Hooks> {
    agent.parts()?.hooks
}

/// The directory that `variable` names, or else `default` in the home directory.
pub(crate) fn named_or_in_home(variable: &str, default: &str) -> Option<PathBuf> {
    match std::env::var_os(variable) {
        Some(path) if !path.is_empty() => Some(path.into()),
        _ => Some(std::env::home_dir()?.join(default)),
    }
}

/// Writes all or nothing, through a symbolic link, and keeps the file's permissions.
pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    let directory = fs::create_dir_all(path.parent().unwrap_or(path));
    directory.and_then(|()| replace_whole(path, text.as_bytes(), Readers::AsBefore)).map_err(RecordError::file(path))
}
