//! Language servers: one for each language and project root, started when it is first needed.

mod client;
mod diagnostics;
pub mod install;
pub(crate) mod languages;
mod query;
mod render;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use client::Client;
use jar_journal::locked;
use jar_reducers::limits::MAX_LSP_FILE_BYTES;
pub(crate) use languages::{Language, languages};
pub(super) use query::run;

use crate::Cancel;
use crate::platform::config::Loaded;
use crate::platform::sandbox::caches::Caches;
use crate::platform::{self, Programs, program_path};
use crate::tools::{self, Access};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// A server that ends sooner than this has failed to start, as far as the backoff goes.
const PROVEN_AFTER: Duration = Duration::from_secs(60);
/// How long an edit's result waits for diagnostics.
const MOMENT: Duration = Duration::from_millis(1000);
const MAX_AFTER_EDIT: usize = 20;

type LanguageAndRoot = (String, PathBuf);

#[derive(Default)]
pub(crate) struct Servers(Mutex<BTreeMap<LanguageAndRoot, Arc<Mutex<Slot>>>>);

/// A project's way to its servers.
pub(crate) struct Lsp {
    pub servers: Arc<Servers>,
    pub config: Arc<Loaded>,
    pub programs: Programs,
    pub context: tools::Context,
    pub cache_dir: PathBuf,
}

#[derive(Default)]
struct Slot {
    client: Option<(Arc<Client>, Instant)>,
    /// In a row.
    failures: u32,
    /// Why it last failed, and when it may be tried again.
    setback: Option<(String, Instant)>,
}

fn read(path: &Path) -> io::Result<String> {
    match platform::read_regular(path, MAX_LSP_FILE_BYTES) {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            Err(io::Error::other("it is too large for a language server"))
        }
        read => Ok(encoding_rs::UTF_8.decode(&read?).0.into_owned()),
    }
}

impl Servers {
    /// After an install, what failed before is tried again at once.
    fn forget(&self, language: &str) {
        locked(&self.0).retain(|(name, _), _| name != language);
    }
}

impl Slot {
    fn fail(&mut self, why: String) {
        let backoff = (FIRST_BACKOFF * 2_u32.pow(self.failures.min(10))).min(MAX_BACKOFF);
        *self = Self { client: None, failures: self.failures + 1, setback: Some((why, Instant::now() + backoff)) };
    }

    fn running(&mut self, language: &Language) -> Option<Arc<Client>> {
        let (client, started) = self.client.clone().filter(|(client, _)| client.language == *language)?;
        if !client.heard().has_ended {
            return Some(client);
        } else if started.elapsed() >= PROVEN_AFTER {
            *self = Self::default();
        } else if client.heard().capabilities.is_some() {
            self.fail("it ended soon after it started".into());
        }
        self.client.as_ref().map(|_| client)
    }
}

impl Lsp {
    fn language_of(&self, path: &Path) -> Option<Language> {
        languages(&self.config.settings.lsp).into_iter().find(|language| language.serves(path))
    }

    fn slot(&self, language: &Language, path: &Path) -> (Arc<Mutex<Slot>>, PathBuf) {
        let root = language.root_for(path, &self.programs.root);
        (locked(&self.servers.0).entry((language.name.clone(), root.clone())).or_default().clone(), root)
    }

    /// The server for `path`, which may still be starting. The error says why there is none.
    fn start(&self, language: &Language, path: &Path) -> Result<(Arc<Client>, Arc<Mutex<Slot>>), String> {
        let (shared, root) = self.slot(language, path);
        let mut slot = locked(&shared);
        if let Some(client) = slot.running(language) {
            return Ok((client, shared.clone()));
        } else if let Some((why, at)) = slot.setback.as_ref().filter(|(_, at)| *at > Instant::now()) {
            return Err(format!("{why}; it is tried again in {} s", at.duration_since(Instant::now()).as_secs() + 1));
        }
        let command = self.command(language, &root)?;
        let client = Client::spawn(language.clone(), command, &self.context.secrets)
            .map_err(|error| format!("it cannot be started: {error}"));
        let client = Arc::new(client.inspect_err(|why| slot.fail(why.clone()))?);
        slot.client = Some((client.clone(), Instant::now()));
        let (starting, its_slot) = (client.clone(), shared.clone());
        std::thread::spawn(move || {
            if let Err(why) = starting.initialize(&root, START_TIMEOUT) {
                locked(&its_slot).fail(why);
                starting.heard().has_ended = true;
            }
        });
        Ok((client, shared.clone()))
    }

    fn ready(&self, language: &Language, path: &Path, cancel: &Cancel) -> Result<Arc<Client>, String> {
        let (client, slot) = self.start(language, path)?;
        if client.wait_for(START_TIMEOUT, cancel, |heard| heard.capabilities.as_ref().map(drop)).is_some() {
            return Ok(client);
        }
        // The thread that starts it is about to say why it failed.
        let deadline = Instant::now() + MOMENT;
        while locked(&slot).client.is_some() && Instant::now() < deadline && !cancel.is_cancelled() {
            std::thread::sleep(Duration::from_millis(5));
        }
        Err(locked(&slot).setback.as_ref().map_or("it did not start".into(), |(why, _)| why.clone()))
    }

    /// After a read, so that the next edit finds its server ready. It returns at once.
    pub(crate) fn warm(self, path: &Path) {
        let Ok(path) = path.canonicalize() else { return };
        let Some(language) = self.language_of(&path).filter(|_| path.starts_with(&self.programs.root)) else { return };
        std::thread::spawn(move || {
            let client = self.ready(&language, &path, &Cancel::default()).ok()?;
            read(&path).ok().map(|text| client.show(&path, &text))
        });
    }

    /// The errors and warnings in a file that has just changed. It starts no server.
    pub(crate) fn after_edit(&self, path: &Path, cancel: &Cancel) -> Option<String> {
        let path = path.canonicalize().ok().filter(|_| self.config.settings.lsp.diagnostics_after_edit)?;
        let language = self.language_of(&path)?;
        let client = locked(&self.slot(&language, &path).0).running(&language)?;
        client.heard().capabilities.as_ref()?;
        client.show(&path, &read(&path).ok()?);
        let found = client.diagnostics(&path, MOMENT, cancel).ok()?;
        let lines = render::diagnostics(&found, render::WARNING, MAX_AFTER_EDIT, &self.context.secrets);
        let name = path.strip_prefix(&self.context.cwd).unwrap_or(&path).display();
        (!lines.is_empty()).then(|| format!("<diagnostics file=\"{name}\">\n{}\n</diagnostics>", lines.join("\n")))
    }

    /// Those of a directory that is about to go.
    pub(crate) fn stop_below(&self, directory: &Path) {
        locked(&self.servers.0).retain(|(_, root), _| !root.starts_with(directory));
    }

    /// A server can run a project's build scripts, and starts in read-only phases too. So it may write only to caches.
    fn command(&self, language: &Language, root: &Path) -> Result<std::process::Command, String> {
        if let Some(problem) = &language.problem {
            return Err(problem.clone());
        }
        let (program, arguments) = language.command.split_first().ok_or("it has no command")?;
        if self.programs.find(program).is_none() {
            let advice = match install::recipe(&language.name) {
                Some(_) => "The action `install` asks the user whether to fetch it. Or use `grep`.",
                None => "The user would have to put it on PATH. Use `grep`.",
            };
            return Err(format!("`{program}` is not installed. {advice}"));
        }
        let mut command = self.programs.command(program);
        let target_dir = self.cache_dir.join(platform::name_for(&self.programs.root));
        command.args(arguments).current_dir(root).env("CARGO_TARGET_DIR", target_dir).envs(&language.env);
        let caches =
            self.config.settings.policy.permissions.writable.iter().map(|path| program_path(&self.programs.root, path));
        let _ = std::fs::create_dir_all(&self.cache_dir);
        let mut writable = caches.chain([std::env::temp_dir(), self.cache_dir.clone()]).collect();
        let kept = self.context.home.as_ref().map(|home| Caches { home }.follow(&mut writable));
        let access = Access::Within { writable, protected: kept.unwrap_or_default() };
        let context = tools::Context { access, ..self.context.clone() };
        tools::access::confine(&mut command, &context, program, true)?;
        Ok(command)
    }
}
