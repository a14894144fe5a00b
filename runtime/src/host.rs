//! The machine as a live session sees it. It hands each part of the runtime what that part needs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jar_journal::Store;
use jar_session::{Secrets, Session};
use jar_workspace::{Options, Project, real_or_given};

use crate::Cancel;
use crate::live::ModelChoice;
use crate::live::files::{Activity, Snapshots};
use crate::live::git::Git;
use crate::live::status_hook::StatusHook;
use crate::models::setup::Setup;
use crate::models::{HttpModels, ModelClient};
use crate::platform::config::{Home, Loaded};
use crate::platform::sandbox::Launchers;
use crate::platform::{Programs, git_program};
use crate::tools::guards::Watches;
use crate::tools::skills::search::Search;
use crate::tools::{self, lsp, mcp};

/// Only what assembles a session sees it whole.
#[derive(Clone)]
pub struct Host {
    pub place: Workplace,
    pub models: Arc<dyn ModelClient>,
    pub servers: Servers,
    pub waker: Option<crate::live::Waker>,
}

/// A directory of a project, with the settings and the store that hold there. It reaches no model and no server.
#[derive(Clone)]
pub struct Workplace {
    pub home: Home,
    pub store: Store,
    pub project: Project,
    pub cwd: PathBuf,
    pub config: Arc<Loaded>,
    pub secrets: Secrets,
    /// For a worker, the files of the session that started it.
    pub parent_root: Option<PathBuf>,
    /// For a worker with files of its own, the variables that lead its commands there.
    pub own_env: std::collections::BTreeMap<String, String>,
    pub locks: Locks,
    pub launchers: Arc<Launchers>,
    /// What answers `recall` from the project's other sessions.
    pub historian: Option<tools::recall::Historian>,
}

/// The servers that a session has started. Its workers share them.
#[derive(Clone, Default)]
pub struct Servers {
    lsp: Arc<lsp::Servers>,
    mcp: Arc<mcp::Servers>,
}

/// What keeps calls from undoing each other. Sessions that may work in one project must share them, as clones do.
#[derive(Clone, Default)]
pub struct Locks {
    pub(crate) watches: Arc<Watches>,
    writing: Arc<Mutex<()>>,
}

impl Host {
    pub fn new(home: Home, project: Project, cwd: PathBuf, config: Loaded) -> Self {
        let place = Workplace::new(home, project, cwd, config);
        let models = HttpModels::new(place.home.clone(), place.config.settings.clone(), place.secrets.clone());
        Self { place, models: Arc::new(models), servers: Servers::default(), waker: None }
    }

    /// The same machine with other settings. Keys that it has seen stay secret.
    pub fn with_settings(&self, mut config: Loaded) -> Self {
        config.read_rules_below(self.root(), &self.cwd);
        let models = self.models.with_settings(&config.settings).unwrap_or_else(|| self.models.clone());
        let place = Workplace { config: Arc::new(config), ..self.place.clone() }.taking_up_settings();
        Self { place, models, ..self.clone() }
    }
}

impl std::ops::Deref for Host {
    type Target = Workplace;

    fn deref(&self) -> &Workplace {
        &self.place
    }
}

impl Servers {
    pub(crate) fn lsp(&self, place: &Workplace) -> lsp::Lsp {
        lsp::Lsp {
            servers: self.lsp.clone(),
            config: place.config.clone(),
            programs: place.programs(),
            context: place.tool_context(Cancel::default()),
            cache_dir: place.store.cache_dir().join("lsp"),
        }
    }

    /// Those that are in use, wherever they are declared.
    pub(crate) fn mcp(&self, place: &Workplace) -> Vec<mcp::Server> {
        let programs = Programs { root: place.search().root.into(), ..place.programs() };
        self.mcp.enabled(&place.config.servers.in_use, &programs, &place.store.cache_dir().join("mcp"))
    }
}

impl Workplace {
    pub fn new(home: Home, project: Project, cwd: PathBuf, mut config: Loaded) -> Self {
        config.read_rules_below(&project.root, &cwd);
        let store = Store::open(home.store_dir());
        let secrets = Secrets::following(home.token_files());
        let (own_env, locks, launchers, historian) = Default::default();
        let config = Arc::new(config);
        Self { home, store, project, cwd, config, secrets, parent_root: None, own_env, locks, launchers, historian }
            .taking_up_settings()
    }

    fn taking_up_settings(mut self) -> Self {
        for secret in self.config.secrets() {
            self.secrets.add(&secret);
        }
        self.project.git = git_program(self.root(), &self.config.settings.git);
        self
    }

    pub fn root(&self) -> &Path {
        &self.project.root
    }

    pub fn programs(&self) -> Programs {
        Programs {
            root: self.root().into(),
            tools_dir: self.store.root().join("tools"),
            mcp_token_file: self.home.mcp_token_file(),
            hidden_env: self.config.key_variables(),
            secrets: self.secrets.clone(),
        }
    }

    pub fn setup(&self) -> Setup<'_> {
        Setup { home: &self.home, root: self.root(), config: &self.config, secrets: &self.secrets }
    }

    pub fn model_choice<'a>(&'a self, models: &'a dyn ModelClient) -> ModelChoice<'a> {
        ModelChoice { policy: &self.config.settings.policy, models, search: self.search() }
    }

    pub fn git(&self) -> Git<'_> {
        Git {
            project: &self.project,
            hidden_env: self.config.key_variables(),
            commit_timeout: Duration::from_secs(self.config.settings.git.commit_timeout_seconds),
            secrets: &self.secrets,
            closed: self.closed(),
            index: None,
        }
    }

    pub(crate) fn status_hook(&self) -> Option<StatusHook> {
        let status = &self.config.settings.status;
        let interval = Duration::from_secs(status.interval_seconds);
        Some(StatusHook { line: status.command.clone()?, interval, cwd: self.cwd.clone(), programs: self.programs() })
    }

    /// The store and the settings.
    pub(crate) fn own_directories(&self) -> [PathBuf; 2] {
        [self.store.root(), self.home.config_dir()].map(real_or_given)
    }

    /// Among the user's own files. A worker's worktree may lack what is ignored, and the worker can change it.
    pub(crate) fn search(&self) -> Search<'_> {
        let root = self.parent_root.as_deref().unwrap_or(self.root());
        Search { root, config_dir: self.home.config_dir(), secrets: &self.secrets }
    }

    pub fn snapshots(&self, session: &Session) -> Snapshots {
        // A worker's worktree lies inside the store.
        let holds_worktree = |own: &PathBuf| {
            self.parent_root.is_some() && own.canonicalize().is_ok_and(|own| self.root().starts_with(own))
        };
        let own_directories = [self.store.root(), self.home.config_dir()].map(PathBuf::from);
        let options = Options {
            max_file_bytes: self.config.settings.snapshots.max_file_bytes,
            excluded: own_directories.into_iter().filter(|own| !holds_worktree(own)).collect(),
            names_secrets: jar_reducers::paths::may_hold_secrets,
            start: Some(self.cwd.clone()),
            git: self.project.git.clone(),
            ..Options::default()
        };
        Snapshots {
            activity: Activity::new(&self.store, self.root(), session.id()),
            store: self.store.clone(),
            root: self.root().into(),
            options,
            secrets: self.secrets.clone(),
            session: session.clone(),
            snapshotter: Arc::default(),
            is_watching: false,
        }
    }

    /// It may write nowhere.
    pub(crate) fn tool_context(&self, cancel: Cancel) -> tools::Context {
        let settings = &self.config.settings;
        let seconds = if self.parent_root.is_some() {
            settings.policy.workers.bash_seconds
        } else {
            settings.bash.timeout_seconds
        };
        let Programs { tools_dir, secrets, .. } = self.programs();
        tools::Context {
            cwd: self.cwd.clone(),
            home: std::env::home_dir(),
            hidden_env: self.config.keys_kept_from_commands(),
            first_on_path: Some(tools_dir.join("bin")).filter(|installed| installed.is_dir()),
            own_env: self.config.command_env.clone().into_iter().chain(self.own_env.clone()).collect(),
            default_timeout: Duration::from_secs(seconds),
            access: tools::Access::Nowhere,
            cancel,
            secrets,
            masks_in_use: Vec::new(),
            closed: self.closed(),
            write_lock: self.locks.writing.clone(),
            launchers: self.launchers.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::config;

    #[test]
    fn the_write_lock_reaches_workers_and_sessions_that_share_it_and_no_others() {
        let directory = tempfile::tempdir().unwrap();
        let (root, home) = (directory.path(), Home::at(directory.path().join("home")));
        let settings = || config::load(&home, root, &[]).unwrap();
        let fresh = || Host::new(home.clone(), Project::discover(root).unwrap(), root.into(), settings());
        let must_wait = |place: &Workplace| place.tool_context(Cancel::default()).write_lock.try_lock().is_err();
        let session = fresh();
        let context = session.tool_context(Cancel::default());
        let _writing = context.write_lock.lock().unwrap();
        assert!(must_wait(&Workplace { parent_root: Some(root.into()), ..session.place.clone() }));
        assert!(must_wait(&session.with_settings(settings())));
        assert!(must_wait(&Workplace { locks: session.locks.clone(), ..fresh().place }));
        assert!(!must_wait(&fresh()));
    }
}
