//! The scratch project, in which reruns, bisections, replayed agents and evaluations work.
//! docs/reference/replays.md describes it.

mod area;
mod attended;
mod copying;
mod files;
mod grants;
mod lacking;
mod lending;
mod normalise;
mod programs;
mod publishing;
mod repository;
mod toolchains;
mod worker;

use std::io;
use std::path::{Component, Path, PathBuf};

use area::Area;
use copying::Source;
pub(crate) use files::is_same;
pub use files::{is_cache, shorten};
pub use grants::{Grants, HOME};
use jar_events::Text;
use jar_events::diff::Snapshot;
use jar_hash::Hash;
use jar_journal::{Objects, Packs};
use jar_runtime::platform::sandbox;
use jar_session::{Error, Result};
use jar_workspace::{GitFacts, GitProgram, RelPath, Snapshotter, Unseen, checkout};
pub(crate) use lacking::{Lacking, complaints};
use lending::Loans;
pub use normalise::normalise;
pub(crate) use normalise::replace_path;
pub use programs::{Ended, Program, Running};
pub(crate) use publishing::before_publishing;
pub use publishing::publishes;
pub use toolchains::installation;
use worker::Worker;
pub(crate) use worker::{Ending, Order, Request};
pub use worker::{WORKER_ARGUMENT, serve};

/// The files to begin with.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// A recorded tree.
    Tree(&'a dyn Objects, Hash),
    /// A copy of today's project, with its ignored files.
    Copy(&'a Path),
}

pub struct Plan<'a> {
    /// The recorded project path, at which programs see the files.
    pub root: &'a Path,
    pub start: Start<'a>,
    /// The HEAD and branch that the repository gets.
    pub git: Option<GitFacts>,
    /// Today's project, which lends its dependencies and its history.
    pub project: Option<&'a Path>,
    pub grants: &'a Grants,
}

/// Dropping it ends its processes and deletes it. Its sandbox also ends with the thread that started that.
pub struct Scratch {
    /// Comes before `area`, since it must end first.
    worker: Option<Worker>,
    root: PathBuf,
    seen_root: PathBuf,
    grants: Grants,
    lender: Option<Source>,
    loans: Loans,
    snapshotter: Snapshotter,
    packs: Packs,
    /// The recorded tree that was written last.
    written: Option<Hash>,
    /// The latest snapshot of the scratch files.
    latest: Option<Hash>,
    area: Area,
}

impl Scratch {
    pub fn new(plan: &Plan<'_>) -> Result<Self> {
        Self::lending(plan, None)
    }

    /// With `had`, only the dependencies that it covers are lent: a session that made its own makes them again.
    pub(crate) fn lending(plan: &Plan<'_>, had: Option<&Unseen>) -> Result<Self> {
        if !plan.grants.unconfined && !sandbox::is_available() && sandbox::can_isolate() {
            let hint = format!("unset JAR_SANDBOX; {UNCONFINED_HINT}");
            return Err(Error::usage("there is no sandbox to rerun in", hint));
        }
        let mut scratch = Self::lay_out(plan, None, had)?;
        scratch.worker()?;
        Ok(scratch)
    }

    /// `stands_at` is where programs without a sandbox see the files, if not where they are.
    fn lay_out(plan: &Plan<'_>, stands_at: Option<PathBuf>, had: Option<&Unseen>) -> Result<Self> {
        check_root(plan.root)?;
        let area = Area::new().map_err(failed_to("create a scratch directory"))?;
        let (packs, project) = (Packs::open(area.store()), area.project());
        let settings = jar_workspace::Options { home: None, global_ignores: false, ..Default::default() };
        let snapshotter = Snapshotter::new(&project, packs.clone(), &area.store().join("cache"), settings);
        let seen_root = if plan.grants.unconfined { stands_at.unwrap_or(project) } else { plan.root.into() };
        let lender = if let Start::Copy(source) = plan.start { Some(source) } else { plan.project };
        let lender = lender.filter(|top| top.is_dir()).map(|top| Source::new(top, &seen_root, &plan.grants.private));
        let mut scratch = Self {
            worker: None,
            root: plan.root.into(),
            seen_root,
            grants: plan.grants.clone(),
            lender,
            loans: Loans::default(),
            snapshotter,
            packs,
            written: None,
            latest: None,
            area,
        };
        scratch.fill(plan, had)?;
        Ok(scratch)
    }

    fn fill(&mut self, plan: &Plan<'_>, had: Option<&Unseen>) -> Result<()> {
        let (project, mut git) = (self.area.project(), plan.git.clone().unwrap_or_default());
        if let Start::Tree(objects, tree) = plan.start {
            checkout::write_tree(objects, tree, &project)?;
            copying::age_python_sources(&project);
            self.snapshotter.seed(objects, tree, None)?;
            self.written = Some(tree);
        } else if let Some(lender) = &self.lender {
            lender.copy_project(&project).map_err(failed_to("copy the project"))?;
            let today = GitFacts::read(&lender.top, &GitProgram::default());
            git = GitFacts { head: today.head.or(git.head), branch: git.branch.or(today.branch) };
        }
        if let Some(lender) = &self.lender {
            let mut found = lending::find(lender, &project, matches!(plan.start, Start::Copy(_)));
            found.retain(|path| had.is_none_or(|had| had.covers(path)));
            self.loans = Loans::of(found);
        }
        self.make_repository(&git)?;
        self.lend(!self.grants.unconfined)?;
        self.area.furnish().map_err(failed_to("fill the scratch home"))
    }

    fn make_repository(&self, git: &GitFacts) -> Result<()> {
        let history = self.lender.as_ref().map(|lender| lender.top.as_path());
        repository::make(&self.area.project(), &self.seen_root, git, history, &self.loans.paths)
            .map_err(failed_to("make the scratch repository"))
    }

    /// Makes HEAD hold `paths` as the commit of `first` did, so that a session's work is not yet committed. No program
    /// may have run here.
    pub(crate) fn uncommit<'a>(&self, first: &Snapshot, paths: impl Iterator<Item = &'a RelPath>) -> Result<()> {
        let Some(commit) = &first.git_head else { return Ok(()) };
        repository::uncommit(&self.area.project(), commit, paths).map_err(failed_to("make the scratch repository"))
    }

    fn lend(&mut self, may_overlay: bool) -> Result<()> {
        let Some(lender) = &self.lender else { return Ok(()) };
        self.loans.deliver(lender, &self.area, may_overlay).map_err(failed_to("lend the project's dependencies"))
    }

    /// Where programs find the project.
    pub fn seen_root(&self) -> PathBuf {
        self.seen_root.clone()
    }

    pub fn seen_home(&self) -> PathBuf {
        if self.grants.unconfined { self.area.home() } else { HOME.into() }
    }

    /// Programs can plant links in it, which jar must not follow.
    pub fn project_dir(&self) -> PathBuf {
        self.area.project()
    }

    /// Likewise.
    pub fn home_dir(&self) -> PathBuf {
        self.area.home()
    }

    /// `text`, with the recorded project path changed to where programs find the project.
    pub fn relocate(&self, text: &str) -> String {
        replace_path(text, &self.root.to_string_lossy(), &self.seen_root.to_string_lossy())
    }

    /// For a session that went on in another directory.
    pub(crate) fn show_at(&mut self, root: &Path) -> Result<()> {
        if root != self.root {
            check_root(root)?;
            self.root = root.into();
            if !self.grants.unconfined {
                (self.seen_root, self.worker) = (root.into(), None);
            }
        }
        Ok(())
    }

    /// Makes the files and HEAD those of `snapshot`. Only what was lent or carried stays. The sandbox starts anew.
    pub(crate) fn move_to_snapshot(&mut self, objects: &dyn Objects, snapshot: &Snapshot) -> Result<()> {
        // Nothing may run meanwhile, which could put a link in a directory's place.
        self.worker = None;
        let tree = snapshot.tree.0;
        checkout::move_tree(objects, self.written.replace(tree), tree, &self.area.project(), &self.loans.paths)?;
        self.make_repository(&git_facts(objects, snapshot))
    }

    /// A listener on 127.0.0.1 as programs see that, for jar to serve from outside.
    pub fn listen(&mut self) -> Result<std::net::TcpListener> {
        self.worker()?.listen()
    }

    /// Copies `path` of today's project, to stay through every move. A recorded file of the same name wins.
    pub fn carry(&mut self, path: RelPath) -> Result<()> {
        let is_there = self.loans.paths.iter().any(|lent| path.starts_with(lent));
        let Some(lender) = self.lender.as_ref().filter(|_| !is_there) else { return Ok(()) };
        lender
            .carry(path.as_path(), &self.area.project())
            .map_err(|error| Error::failed(format!("cannot copy {error}"), "name only what is needed, with --with"))?;
        self.loans.paths.push(path);
        Ok(())
    }

    /// Carries all that `unseen` covers.
    pub(crate) fn carry_unseen(&mut self, unseen: &Unseen) -> Result<()> {
        let Some(top) = self.lender.as_ref().map(|lender| lender.top.clone()) else { return Ok(()) };
        let mut present = unseen.paths().filter(|path| top.join(path.as_path()).symlink_metadata().is_ok());
        present.try_for_each(|path| self.carry(path.clone()))
    }

    pub(crate) fn ask(&mut self, request: &Request) -> Result<Ending> {
        self.worker()?.ask(request)
    }

    fn worker(&mut self) -> Result<&mut Worker> {
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.start_worker()?,
        };
        Ok(self.worker.insert(worker))
    }

    fn start_worker(&mut self) -> Result<Worker> {
        let started = Worker::start(self.environment(), self.isolation());
        // Old kernels and some file systems have no overlays.
        if started.is_err() && !self.loans.overlays.is_empty() && sandbox::can_isolate() {
            self.lend(false)?;
            return self.start_worker();
        }
        started
    }
}

const UNCONFINED_HINT: &str = "`--unconfined` runs the recorded commands with all your rights";

pub(crate) fn git_facts(objects: &dyn Objects, snapshot: &Snapshot) -> GitFacts {
    let read = |text: Text| objects.object(&text.hash).ok().map(|name| String::from_utf8_lossy(&name).into_owned());
    GitFacts {
        head: snapshot.git_head.clone(),
        branch: snapshot.git_branch.as_ref().and_then(|name| name.spelled(read)),
    }
}

/// A bundle can name any path.
fn check_root(root: &Path) -> Result<()> {
    if root.is_absolute() && root.parent().is_some() && root.components().all(|part| part != Component::ParentDir) {
        return Ok(());
    }
    let cause = format!("the recorded project path `{}` is no directory to work in", root.display());
    Err(Error::failed(cause, "record the session in a project's directory"))
}

fn failed_to(what: &str) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::failed(format!("cannot {what}: {cause}"), "check the permissions, and the free space in TMPDIR")
}
