//! The machine as a live session sees it: a directory, settings, a store and a way to reach models.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jar_journal::Store;
use jar_reducers::routing::{Catalog, Slot};
use jar_workspace::{GitProgram, Project};

use crate::Secrets;
use crate::config::{Home, Loaded};
use crate::models::{HttpModels, ModelClient};

#[derive(Clone)]
pub struct Host {
    pub home: Home,
    pub store: Store,
    pub project: Project,
    pub cwd: PathBuf,
    pub config: Arc<Loaded>,
    pub models: Arc<dyn ModelClient>,
    pub secrets: Secrets,
    /// For a worker, the files of the session that started it.
    pub parent_root: Option<PathBuf>,
    pub waker: Option<crate::live::Waker>,
}

impl Host {
    pub fn new(home: Home, project: Project, cwd: PathBuf, config: Loaded) -> Self {
        let secrets = Secrets::default();
        config.secrets().iter().for_each(|secret| secrets.add(secret));
        let models = Arc::new(HttpModels::new(config.settings.clone(), secrets.clone()));
        let store = Store::open(home.store_dir());
        Self { home, store, project, cwd, config: Arc::new(config), models, secrets, parent_root: None, waker: None }
            .choosing_git()
    }

    /// The same machine with other settings. Keys that it has seen stay secret.
    pub fn with_settings(&self, config: Loaded) -> Self {
        config.secrets().iter().for_each(|secret| self.secrets.add(secret));
        let models = self.models.with_settings(&config.settings).unwrap_or_else(|| self.models.clone());
        Self { config: Arc::new(config), models, ..self.clone() }.choosing_git()
    }

    fn choosing_git(self) -> Self {
        self.git_program().choose();
        self
    }

    pub(crate) fn git_program(&self) -> GitProgram {
        let git = &self.config.settings.git;
        GitProgram { path: self.program_path(&git.path), timeout: Duration::from_secs(git.timeout_seconds) }
    }

    /// A bare name is looked up in `PATH`, and any other relative path starts at the project's root.
    pub(crate) fn program_path(&self, configured: &str) -> PathBuf {
        match (configured.strip_prefix("~/"), user_home()) {
            (Some(below), Some(home)) => home.join(below),
            _ if configured.contains('/') => self.root().join(configured),
            _ => configured.into(),
        }
    }

    /// The catalog for listings: what every slot, the settings and `spec` can reach.
    pub fn catalog_with_slots(&self, spec: Option<&str>) -> Catalog {
        let slots: Vec<_> = Slot::all().map(|slot| slot.to_string()).collect();
        self.models.catalog(&slots.iter().map(String::as_str).chain(spec).collect::<Vec<_>>())
    }

    /// A file name that stands for the root.
    pub(crate) fn root_key(&self) -> String {
        format!("{:.32}", jar_journal::Hash::of(self.root().as_os_str().as_encoded_bytes()).to_string())
    }

    pub fn root(&self) -> &Path {
        &self.project.root
    }
}

pub(crate) fn user_home() -> Option<PathBuf> {
    std::env::home_dir()
}

pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
