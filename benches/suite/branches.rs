//! Commands that read every session, over 400 branches in a row and over 100.

use std::process::Command;

use jar_journal::{Header, SessionId, Store};
use jar_testkit::{Dialect, ModelServer, Reply, Sandbox};
use serde_json::json;

use crate::harness::process::to_exit;
use crate::harness::table::{Figure, Row, Target};
use crate::harness::{git_project, interleave};

const ROUNDS: usize = 7;
const BRANCHES: usize = 400;
/// Linear is 4x, and quadratic 16x.
const LINEAR: Target = Target::Within(5.0);
const COMMANDS: [&[&str]; 4] = [&["verify"], &["gc"], &["redact", "--all", "--dry-run"], &["usage"]];

pub(crate) fn run() -> Vec<Row> {
    let (mut sandbox, server) = (git_project(), ModelServer::start([]));
    sandbox.connect(&server);
    turn(&sandbox, &server, &[]);
    let (store, short_store) = (Store::open(sandbox.jar_home()), sandbox.root().join("short"));
    let mut last = store.session_ids().expect("list sessions")[0];
    for number in 1..=BRANCHES {
        let parent = store.history(last).expect("open the parent");
        let (cut, created_ms) = (parent.point(parent.head().0).expect("find its end"), parent.updated_ms() + 1);
        last = SessionId::random();
        let header = Header { id: last, created_ms, parent: Some(cut), ..parent.header().clone() };
        store.branch(header).expect("branch").close().expect("end the lease");
        turn(&sandbox, &server, &["--resume", last.as_str()]);
        if number == BRANCHES / 4 {
            to_exit(Command::new("cp").arg("-R").arg(store.root()).arg(&short_store));
        }
    }
    let mut rows = Vec::new();
    for args in COMMANDS {
        let run = |home: &std::path::Path| {
            to_exit(sandbox.command(args).env("JAR_HOME", home).stderr(std::process::Stdio::null()))
        };
        let runs = interleave(ROUNDS, [&mut || run(store.root()), &mut || run(&short_store)]);
        let name = format!("`{}` over {BRANCHES} branches in a row, against {}", args[0], BRANCHES / 4);
        let [long, short] = runs.each_ref().map(|runs| runs.median(|run| run.wall));
        rows.push(Row::ratio(&name, long, short, LINEAR));
        let [long, short] = runs.each_ref().map(|runs| Figure::Bytes(runs.median(|run| run.read_bytes)));
        rows.push(Row::ratio("Its bytes read", long, short, LINEAR));
    }
    rows
}

/// One shell call, which changes a file.
fn turn(sandbox: &Sandbox, server: &ModelServer, args: &[&str]) {
    let name = SessionId::random();
    let call = Reply::calling("bash", json!({"command": format!("echo {name} > note.txt")}));
    server.push([call, Reply::text(format!("Noted {name}."))]);
    sandbox.run(Dialect::Messages, &[args, &[format!("Note {name}.").as_str()]].concat()).success();
}
