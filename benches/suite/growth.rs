//! What the whole store, with its caches, gains by a small change of a large file or of a wide directory.

use std::fs;

use jar_hash::Hash;
use jar_testkit::{Dialect, ModelServer, Reply, Sandbox};
use rusqlite::Connection;
use serde_json::json;

use crate::harness::table::{Figure, Row};
use crate::harness::{bytes_under, git_project};

/// Of 200 bytes each, which makes 19 MB.
const ROWS: u32 = 90_000;
const ADDED_ROWS: u32 = 10;
const DATABASE_BYTES: u64 = 2_000_000;
const FILES: usize = 10_000;
const WRITES: usize = 9;
const WRITE_BYTES: u64 = 20_000;

pub(crate) fn run() -> Vec<Row> {
    database().into_iter().chain([wide_directory()]).collect()
}

fn bash(command: &str) -> Reply {
    Reply::calling("bash", json!({"command": command}))
}

/// Runs one turn in a new process, and returns what the store gained.
fn turn(project: &mut Sandbox, args: &[&str], calls: impl IntoIterator<Item = Reply>) -> u64 {
    let size = |project: &Sandbox| if project.jar_home().exists() { bytes_under(&project.jar_home()) } else { 0 };
    let (before, server) = (size(project), ModelServer::start(calls.into_iter().chain([Reply::text("Done.")])));
    project.connect(&server);
    project.run(Dialect::Responses, args).success();
    size(project).saturating_sub(before)
}

fn push(project: &Sandbox) -> u64 {
    let remote = project.root().join("remote").display().to_string();
    let pushed = project.jar(&["push", &remote, "--yes", "--json"]).success().json();
    pushed["traffic"]["sent_bytes"].as_u64().expect("a count")
}

fn database() -> [Row; 3] {
    let mut project = git_project();
    let path = project.tmp().join("growing.db");
    let database = Connection::open(&path).expect("create a database");
    let insert = |row: u32| {
        let text: String = (0..4).map(|part| Hash::of(&(row * 4 + part).to_le_bytes()).to_string()).collect();
        database.execute("insert into t values (?1)", [&text[..200]]).expect("add a row");
    };
    database.execute_batch("create table t (x); begin").expect("create a table");
    (0..ROWS).for_each(insert);
    database.execute_batch("commit").expect("commit");
    fs::copy(&path, project.path("dev.db")).expect("copy the database");
    let first_copy = turn(&mut project, &["Begin."], [bash("touch begun")]);
    push(&project);

    // Each call copies a version into place, so that the benchmark needs no other program.
    let mut calls = Vec::new();
    for row in ROWS..ROWS + ADDED_ROWS {
        insert(row);
        let version = project.tmp().join(format!("{row}.db"));
        fs::copy(&path, &version).expect("copy the database");
        calls.push(bash(&format!("cp '{}' dev.db", version.display())));
    }
    let gained = turn(&mut project, &["--resume", "1", "Add the rows."], calls);
    assert!(fs::read(&path).ok() == fs::read(project.path("dev.db")).ok(), "the calls did not run");
    [
        Row::without_target("Stored by the first copy of a 19 MB database", Figure::Bytes(first_copy)),
        Row::under("Stored by ten more rows, one a call", Figure::Bytes(gained), Figure::Bytes(DATABASE_BYTES)),
        Row::without_target("Sent by a push of those ten calls", Figure::Bytes(push(&project))),
    ]
}

fn wide_directory() -> Row {
    let mut project = git_project();
    for index in 0..FILES {
        project.write(format!("wide/file-{index}.txt"), index.to_string());
    }
    turn(&mut project, &["Begin."], [bash("touch begun")]);
    let write = |index: usize| {
        let path = format!("wide/file-{}.new", index * FILES / WRITES);
        let call = Reply::calling("write", json!({"path": path, "content": format!("new {index}")}));
        let gained = turn(&mut project, &["--resume", "1", "Write a file."], [call]);
        assert!(project.exists(&path), "the call did not run");
        gained
    };
    let most = (0..WRITES).map(write).max().unwrap_or(0);
    let name = format!("Stored by a turn with one write in a directory of 10,000 files, the most of {WRITES}");
    Row::under(&name, Figure::Bytes(most), Figure::Bytes(WRITE_BYTES))
}
