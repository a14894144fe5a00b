//! Snapshots of 20,000 files, beside `git add -A && git write-tree` into a separate object store; and branching.

use std::path::Path;
use std::time::Duration;

use jar_journal::Store;
use jar_testkit::{Dialect, ModelServer, Reply, Sandbox};
use jar_workspace::{Options, Snapshotter};
use serde_json::json;
use tempfile::TempDir;

use crate::harness::generator::Generator;
use crate::harness::process::{jar_first_request, to_exit};
use crate::harness::table::{Row, Target};
use crate::harness::text::Texts;
use crate::harness::{git_project, interleave, timed};

const FILES: usize = 20_000;
const IGNORED_FILES: usize = 200_000;
const FIRST_ROUNDS: usize = 3;
const ROUNDS: usize = 21;

pub(crate) fn run() -> Vec<Row> {
    let mut project = large_project();
    let mut rows = vec![first(&project), first_request(&mut project)];
    rows.extend(warm(&mut project));
    rows.extend([after_write(&project), ignored_files(&project), branching()]);
    rows
}

/// Untracked files of 0.5 to 8 KB, twenty in each directory.
pub(crate) fn large_project() -> Sandbox {
    let (project, mut texts) = (git_project(), Texts::load());
    project.write(".gitignore", "build/\n");
    for index in 0..FILES {
        project.write(format!("src/{}/{}/{index}.rs", index / 1000, index / 20), texts.take(500 + index * 37 % 7500));
    }
    project
}

pub(crate) fn new_store(project: &Sandbox) -> TempDir {
    tempfile::tempdir_in(project.tmp()).expect("create a directory for a store")
}

pub(crate) fn snapshotter(project: &Sandbox, store: &Path) -> Snapshotter {
    let (store, options) = (Store::open(store), Options { home: None, global_ignores: false, ..Options::default() });
    Snapshotter::new(&project.project(), store.packs().clone(), &store.stat_cache_dir(), options)
}

pub(crate) fn scan(snapshotter: &mut Snapshotter) -> Duration {
    timed(|| assert_eq!(snapshotter.scan().expect("take a snapshot").skipped, []))
}

/// A repository that lies outside the project, with an index of its own.
struct ShadowGit<'a> {
    project: &'a Sandbox,
    store: TempDir,
}

impl<'a> ShadowGit<'a> {
    fn new(project: &'a Sandbox) -> Self {
        let git = Self { project, store: new_store(project) };
        git.run(&["init", "--quiet"]);
        git
    }

    fn run(&self, args: &[&str]) -> Duration {
        let mut git = self.project.program("git");
        to_exit(git.env("GIT_DIR", self.store.path()).env("GIT_WORK_TREE", self.project.project()).args(args)).wall
    }

    fn snapshot(&self) -> Duration {
        self.run(&["add", "-A"]) + self.run(&["write-tree"])
    }
}

fn medians<const N: usize>(rounds: usize, cases: [&mut dyn FnMut() -> Duration; N]) -> [Duration; N] {
    interleave(rounds, cases).map(|samples| samples.median(|wall| *wall))
}

fn first(project: &Sandbox) -> Row {
    let mut by_jar = || scan(&mut snapshotter(project, new_store(project).path()));
    let [jar, git] = medians(FIRST_ROUNDS, [&mut by_jar, &mut || ShadowGit::new(project).snapshot()]);
    Row::ratio("First snapshot of 20,000 files, against git", jar, git, Target::Better(4.0))
}

fn first_request(project: &mut Sandbox) -> Row {
    let (mut small, ask) = (git_project(), |project: &mut Sandbox| jar_first_request(project, &["Say done."]).wall);
    let [large, small] = medians(ROUNDS, [&mut || ask(project), &mut || ask(&mut small)]);
    Row::ratio("First request among 20,000 files, against 2", large, small, Target::Within(1.2))
}

/// The new process is a whole `jar restore --dry-run`, which also loads a session and plans.
fn warm(project: &mut Sandbox) -> [Row; 2] {
    let server = ModelServer::start([Reply::calling("bash", json!({"command": "touch made"})), Reply::text("Done.")]);
    project.connect(&server);
    project.run(Dialect::Responses, &["Make a file."]).success();
    let (store, git) = (new_store(project), ShadowGit::new(project));
    let mut snapshotter = snapshotter(project, store.path());
    let mut new_process = || timed(|| _ = project.jar(&["restore", "1@1", "--dry-run"]).success().stdout_has("made"));
    let [same, new, git] = medians(ROUNDS, [&mut || scan(&mut snapshotter), &mut new_process, &mut || git.snapshot()]);
    [
        Row::ratio("Warm snapshot, against git", same, git, Target::Within(1.0)),
        Row::ratio("Warm snapshot in a new process, against git", new, git, Target::Within(1.0)),
    ]
}

fn after_write(project: &Sandbox) -> Row {
    let (store, git) = (new_store(project), ShadowGit::new(project));
    let (mut snapshotter, mut jars_texts, mut gits_texts) =
        (snapshotter(project, store.path()), Texts::load(), Texts::load());
    let mut by_jar = || {
        let path = project.write("src/0/0/0.rs", jars_texts.take(4000));
        timed(|| _ = snapshotter.update(&[path]).expect("take a snapshot"))
    };
    let mut by_git = || {
        project.write("src/0/0/0.rs", gits_texts.take(4001));
        git.snapshot()
    };
    let [jar, git] = medians(ROUNDS, [&mut by_jar, &mut by_git]);
    Row::ratio("Snapshot after `write`, against git", jar, git, Target::Better(20.0))
}

fn ignored_files(plain: &Sandbox) -> Row {
    let cluttered = large_project();
    for index in 0..IGNORED_FILES {
        cluttered.write(format!("build/{}/{index}.o", index / 200), "");
    }
    let stores = [&cluttered, plain].map(new_store);
    let (mut with, mut without) = (snapshotter(&cluttered, stores[0].path()), snapshotter(plain, stores[1].path()));
    let [with, without] = medians(ROUNDS, [&mut || scan(&mut with), &mut || scan(&mut without)]);
    Row::ratio("Warm snapshot with 200,000 ignored files, against none", with, without, Target::Within(1.1))
}

fn branching() -> Row {
    let [mut long, mut short] = [100_000, 100].map(|events| {
        let mut project = git_project();
        let mut generator = Generator::new(&mut project);
        let mut draft = generator.begin();
        draft.grow_to(events);
        let point = format!("{}@{}", draft.finish(), events - 10);
        move || to_exit(&mut project.command(&["branch", &point, "--json"])).wall
    });
    let [long, short] = medians(ROUNDS, [&mut long, &mut short]);
    Row::ratio("Branch from 100,000 events, against 100", long, short, Target::Within(1.5))
}
