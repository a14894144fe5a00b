//! What every command starts from. Anything that costs a file read is loaded on first use.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use jar_events::settings::Assignment;
use jar_journal::Store;
use jar_runtime::Locks;
use jar_runtime::models::Prices;
use jar_runtime::platform::config::{self, ConfigError, Home, Loaded};
use jar_runtime::platform::git_program;
use jar_session::Library;
use jar_workspace::{GitProgram, Project};

use crate::cli::Globals;
use crate::{Exit, Failure, Outcome, Output};

pub(crate) struct Context {
    pub cwd: PathBuf,
    pub home: Home,
    pub output: Output,
    /// `--model`.
    pub model: Option<String>,
    /// Each `--set`, as `KEY=VALUE`, known to be valid.
    pub overrides: Vec<String>,
    /// Every session of this run shares them, since two may work in one project.
    pub locks: Locks,
    project_root: OnceCell<PathBuf>,
    settings: OnceCell<Loaded>,
}

impl Context {
    pub(crate) fn new(Globals { directory, model, overrides, .. }: Globals, output: Output) -> Outcome<Self> {
        // Before `-C`, so that a relative JAR_HOME means what it did in the user's shell.
        let home = Home::locate()?;
        let cwd = enter(directory.as_deref())?;
        for typed in &overrides {
            Assignment::parse(typed).map_err(ConfigError::from)?;
        }
        Ok(Self {
            cwd,
            home,
            output,
            model,
            overrides,
            locks: Locks::default(),
            project_root: OnceCell::new(),
            settings: OnceCell::new(),
        })
    }

    /// The top of the checkout, or else the working directory.
    pub(crate) fn project_root(&self) -> &Path {
        self.project_root
            .get_or_init(|| Project::discover(&self.cwd).map_or_else(|_| self.cwd.clone(), |found| found.root))
    }

    /// The store's sessions as seen from here. Nothing is created.
    pub(crate) fn library(&self) -> Outcome<Library> {
        let project = Project::discover(&self.cwd)?;
        jar_interop::record::catch_up(&self.home);
        Ok(Library::new(Store::open(self.home.store_dir()), project, self.cwd.clone()))
    }

    /// Any command will do, so that a half-restored directory lasts as short a time as can be.
    pub(crate) fn finish_interrupted_restores(&self) {
        match jar_runtime::live::files::restore::recover(&jar_journal::Store::open(self.home.store_dir())) {
            Ok(reports) => reports.iter().for_each(|report| self.output.warn(report)),
            Err(error) => self.output.warn(format!("a restore was cut short and cannot be rolled back yet: {error}")),
        }
    }

    /// The settings in force. The first call prints their warnings.
    pub(crate) fn settings(&self) -> Outcome<&Loaded> {
        if let Some(loaded) = self.settings.get() {
            return Ok(loaded);
        }
        let loaded = self.settings_of(self.project_root())?;
        Ok(self.settings.get_or_init(|| loaded))
    }

    /// Broken settings keep no recording from being read.
    pub(crate) fn prices(&self) -> Prices {
        match config::load(&self.home, self.project_root(), &self.overrides) {
            Ok(loaded) => Prices::new(&loaded.settings),
            Err(error) => {
                self.output.warn(format!("prices in the settings are left out: {error}"));
                Prices::default()
            }
        }
    }

    pub(crate) fn git(&self) -> Outcome<GitProgram> {
        Ok(git_program(self.project_root(), &self.settings()?.settings.git))
    }

    /// The settings of any project, with their warnings printed.
    pub(crate) fn settings_of(&self, project_root: &Path) -> Outcome<Loaded> {
        let loaded = config::load(&self.home, project_root, &self.overrides)?;
        loaded.warnings.iter().chain(&loaded.trust_warnings()).for_each(|warning| self.output.warn(warning));
        Ok(loaded)
    }
}

pub(crate) fn scratch_directory() -> Outcome<tempfile::TempDir> {
    tempfile::tempdir().map_err(|error| {
        Failure::failed(format!("cannot make a scratch directory: {error}")).hint("set TMPDIR to a writable directory")
    })
}

fn enter(directory: Option<&Path>) -> Outcome<PathBuf> {
    let entered = directory.map_or(Ok(()), std::env::set_current_dir).and_then(|()| std::env::current_dir());
    entered.map_err(|error| {
        let name = directory.map_or("the current directory".into(), Path::to_string_lossy);
        Failure::usage(format!("cannot work in {name}: {error}")).hint("name a directory with `-C DIR`")
    })
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        let exit = if matches!(error, ConfigError::Write { .. }) { Exit::Store } else { Exit::Usage };
        Self::new(exit, &error).hint(error.hint())
    }
}
