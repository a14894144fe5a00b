//! The demo's scratch directory: two copies of a project with a store each, a home, and the stand-in agent.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jar_workspace::Project;

use super::script;
use crate::output::shell_word;
use crate::{Failure, Outcome};

/// Where one person works.
pub(super) struct Desk {
    pub project: PathBuf,
    pub store: PathBuf,
}

pub(super) struct Stage {
    pub top: PathBuf,
}

pub(super) fn cannot_set_up(error: io::Error) -> Failure {
    Failure::failed(format!("cannot set the demo up: {error}")).hint("name a writable directory: `jar demo DIR`")
}

impl Stage {
    /// In `directory`, which must be new or empty, or else in a temporary one. Either stays, to be explored.
    pub(super) fn create(directory: Option<PathBuf>) -> Outcome<Self> {
        let top = match directory {
            Some(directory) => directory,
            None => tempfile::Builder::new().prefix("jar-demo-").tempdir().map_err(cannot_set_up)?.keep(),
        };
        fs::create_dir_all(&top).map_err(cannot_set_up)?;
        if fs::read_dir(&top).map_err(cannot_set_up)?.next().is_some() {
            let failure = Failure::usage(format!("{} is not empty", top.display()));
            return Err(failure.hint("name a new directory, or none for a temporary one"));
        }
        let stage = Self { top: top.canonicalize().map_err(cannot_set_up)? };
        let is_in_a_repository = Project::discover(&stage.top)?.root != stage.top;
        stage.furnish(is_in_a_repository).map_err(cannot_set_up)?;
        Ok(stage)
    }

    pub(super) fn home(&self) -> PathBuf {
        self.top.join("home")
    }

    pub(super) fn own(&self) -> Desk {
        Desk::at(&self.top)
    }

    pub(super) fn teammates(&self) -> Desk {
        Desk::at(&self.top.join("teammate"))
    }

    fn furnish(&self, is_in_a_repository: bool) -> io::Result<()> {
        write(&self.home().join(".gitconfig"), script::GIT_SETTINGS)?;
        for desk in [self.own(), self.teammates()] {
            write(&desk.store.join("config.toml"), script::SETTINGS)?;
            script::FILES.iter().try_for_each(|(name, text)| write(&desk.project.join(name), text))?;
            if is_in_a_repository {
                // Otherwise the reader's whole repository would be the project.
                start_repository(&desk.project.join(".git"))?;
            }
        }
        self.write_stand_in()
    }

    fn write_stand_in(&self) -> io::Result<()> {
        let project = self.own().project;
        let jar = shell_word(&std::env::current_exe()?.to_string_lossy());
        let cwd = shell_word(&serde_json::to_string(&project)?);
        let path = project.join(script::STAND_IN_PATH);
        write(&path, &format!("#!/bin/sh\njar={jar}\ncwd={cwd}\n{}", script::STAND_IN))?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))
    }

    /// As `git pull` would.
    pub(super) fn hand_the_files_over(&self) -> io::Result<()> {
        let (from, to) = (self.own().project, self.teammates().project);
        script::FILES.iter().try_for_each(|(name, _)| fs::copy(from.join(name), to.join(name)).map(drop))
    }
}

impl Desk {
    fn at(directory: &Path) -> Self {
        Self { project: directory.join("project"), store: directory.join("store") }
    }
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

/// The least that git takes for a repository.
fn start_repository(git_dir: &Path) -> io::Result<()> {
    ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(git_dir.join(name)))?;
    fs::write(git_dir.join("HEAD"), "ref: refs/heads/main\n")
}
