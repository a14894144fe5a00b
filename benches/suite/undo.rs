//! The undo of a restore of 30,000 files, beside `git checkout` of the same change.

use std::process::Command;

use jar_testkit::{Dialect, ModelServer, Reply};
use serde_json::json;

use crate::harness::process::{Watched, to_exit, watch, watch_command};
use crate::harness::table::{Row, Target};
use crate::harness::{git_project, interleave};

const ROUNDS: usize = 3;
const FILES: usize = 30_000;
const FILES_PER_DIRECTORY: usize = 100;
const UNDO: &[&str] = &["restore", "--undo", "--yes"];

pub(crate) fn run() -> Vec<Row> {
    let mut sandbox = git_project();
    for number in 0..FILES {
        let path = format!("src/part_{}/file_{number}.txt", number / FILES_PER_DIRECTORY);
        sandbox.write(path, format!("// old\n{}", format!("line of file {number}\n").repeat(20)));
    }
    let commit = |sandbox: &jar_testkit::Sandbox| {
        sandbox.git(&["add", "-A"]);
        sandbox.git(&["-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "-qm", "Change"]);
        sandbox.git(&["rev-parse", "HEAD"])
    };
    let old = commit(&sandbox);
    let change =
        Reply::calling("bash", json!({"command": "find src -type f | xargs sed -i 1s/old/new/", "timeout": 600}));
    let server = ModelServer::start([change, Reply::text("Done.")]);
    sandbox.connect(&server);
    sandbox.run(Dialect::Messages, &["Change every file."]).success();
    let mut commits = [old, commit(&sandbox)].into_iter().cycle();
    let clone = sandbox.root().join("clone");
    to_exit(sandbox.program("git").args(["clone", "-q", "."]).arg(&clone));

    // Files that were never written out are much cheaper to replace, and a user's have been.
    let settle = || to_exit(&mut Command::new("sync"));
    let restore = |args: &[&str]| {
        settle();
        let (run, output) = watch(&sandbox, args);
        output.stderr_has(&format!("restored {FILES} files"));
        run
    };
    let mut checkout = || {
        settle();
        let commit = commits.next().expect("a cycle has no end");
        let (run, output) =
            watch_command(&sandbox, sandbox.program("git").args(["checkout", "-q", &commit]).current_dir(&clone));
        output.success();
        run
    };
    let restored = restore(&["restore", "1@1", "--yes"]);
    // An undo is a restore too, so the next takes it back.
    let runs = interleave(ROUNDS, [&mut || restore(UNDO), &mut checkout]);
    let [undo, git] = runs.each_ref().map(|runs| runs.median(|run: &Watched| run.processor));
    let [undo_wall, git_wall] = runs.each_ref().map(|runs| runs.median(|run| run.wall));
    vec![
        Row::ratio(
            "Undo of a restore of 30,000 files: processor time, against `git checkout`",
            undo,
            git,
            Target::Within(2.0),
        ),
        Row::ratio("The restore itself, against the same", restored.processor, git, Target::Within(2.0)),
        Row::without_target("The undo from start to exit, with its files synced", undo_wall),
        Row::without_target("`git checkout` from start to exit, which syncs none", git_wall),
    ]
}
