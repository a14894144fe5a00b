//! Tests on real temporary directories and repositories.

mod applying;
mod checkouts;
mod diffs;
pub(crate) mod faults;
mod ignored;
mod patches;
mod paths;
mod planning;
mod private;
mod projects;
mod repositories;
mod scans;
mod stat_cache;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use jar_journal::{Objects, Packs};
use tempfile::TempDir;

use crate::*;

/// A project directory, with a store beside it.
struct Sandbox {
    temp: TempDir,
    root: PathBuf,
    packs: Packs,
}

impl Sandbox {
    fn with(files: &[(&str, &str)]) -> Self {
        let temp = TempDir::new().unwrap();
        let root = temp.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let sandbox = Self { packs: Packs::open(temp.path().join("store")), temp, root };
        for (path, text) in files {
            sandbox.write(path, text);
        }
        sandbox
    }

    /// A repository with `files` committed on `main`. `None` where git is missing or too old for `init_flags`.
    fn repository(init_flags: &str, files: &[(&str, &str)]) -> Option<Self> {
        let sandbox = Self::with(files);
        if sandbox.try_sh(&format!("git init -b main {init_flags}")).is_err() {
            assert!(std::env::var("JAR_TEST_FULL").as_deref() != Ok("1"), "a full run needs `git init {init_flags}`");
            eprintln!("skipped: `git init {init_flags}` does not work here");
            return None;
        }
        if !files.is_empty() {
            sandbox.sh("git add -f . && git commit -m first");
        }
        Some(sandbox)
    }

    fn try_sh(&self, script: &str) -> std::result::Result<String, String> {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.root).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.temp.path());
        shell.env("GIT_CONFIG_NOSYSTEM", "1").env("EMAIL", "test@example.invalid");
        let output = shell.envs([("GIT_AUTHOR_NAME", "test"), ("GIT_COMMITTER_NAME", "test")]).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap()
    }

    fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    fn cache_dir(&self) -> PathBuf {
        self.temp.path().join("cache")
    }

    fn snapshotter(&self) -> Snapshotter {
        self.snapshotter_with(options())
    }

    fn snapshotter_with(&self, options: Options) -> Snapshotter {
        Snapshotter::new(&self.root, self.packs.clone(), &self.cache_dir(), options)
    }

    fn scan(&self) -> Snapshot {
        self.snapshotter().scan().unwrap()
    }

    fn files(&self, snapshot: &Snapshot) -> Vec<String> {
        let files = diff_trees(&self.packs, None, snapshot.tree, &DiffOptions::default()).unwrap();
        files.iter().map(|change| change.path.to_string()).collect()
    }

    fn state(&self, snapshot: &Snapshot, path: &str) -> FileState {
        lookup(&self.packs, snapshot.tree, &path.parse().unwrap()).unwrap().unwrap()
    }

    fn content(&self, snapshot: &Snapshot, path: &str) -> Vec<u8> {
        self.packs.object(&self.state(snapshot, path).hash).unwrap().to_vec()
    }

    fn changes(&self, from: &Snapshot, to: &Snapshot) -> Vec<String> {
        self.changes_with(from, to, DiffOptions::default())
    }

    fn changes_with(&self, from: &Snapshot, to: &Snapshot, mut options: DiffOptions) -> Vec<String> {
        options.unseen_before = Unseen::load(&self.packs, from.unseen).unwrap();
        options.unseen_after = Unseen::load(&self.packs, to.unseen).unwrap();
        diff_trees(&self.packs, Some(from.tree), to.tree, &options).unwrap().iter().map(describe).collect()
    }
}

fn options() -> Options {
    Options { home: None, global_ignores: false, ..Options::default() }
}

fn describe(change: &Change) -> String {
    let verb = match (&change.renamed_from, change.old, change.new) {
        _ if change.revealed => return format!("revealed {}", change.path),
        (Some(source), ..) => format!("renamed {source} to"),
        (_, None, _) => "added".to_owned(),
        (_, _, None) => "deleted".to_owned(),
        _ => "modified".to_owned(),
    };
    let counts = if change.binary { "binary".to_owned() } else { format!("+{} -{}", change.added, change.removed) };
    format!("{verb} {} {counts}", change.path)
}

fn skips(snapshot: &Snapshot) -> Vec<String> {
    snapshot.skipped.iter().map(|skipped| format!("{} {:?}", skipped.path, skipped.reason)).collect()
}

/// The files that only restores see.
fn private_files(sandbox: &Sandbox, snapshot: &Snapshot) -> Vec<String> {
    let files = diff_trees(&sandbox.packs, Some(snapshot.tree), snapshot.whole, &DiffOptions::default()).unwrap();
    files.iter().map(|change| change.path.to_string()).collect()
}
