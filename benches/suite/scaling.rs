//! Whole runs at the usual size of each input and at ten times it. Anything quadratic would show as a hundred times.

use std::fs;

use jar_testkit::{Dialect, ModelServer, Reply, Sandbox};
use serde_json::json;

use crate::harness::foreign::{Author, Format};
use crate::harness::process::{Watched, watch_command};
use crate::harness::table::{Figure, Row, Target};
use crate::harness::text::Texts;
use crate::harness::{git_project, interleave};

const ROUNDS: usize = 3;
const FACTOR: usize = 10;
/// Linear, with room for noise.
const LINEAR: Target = Target::Within(12.0);

/// An input, its usual size, and a run with that much of it. The sizes are at least the largest of real sessions.
type Case = (&'static str, usize, fn(usize) -> Watched);

const CASES: [Case; 10] = [
    ("Prompt, bytes", 100_000, prompt),
    ("Streamed response, bytes", 100_000, response),
    ("Tool output, bytes", 1_000_000, output),
    ("Edited file, lines", 10_000, edit),
    ("Shell line, bytes", 1600, shell_line),
    ("Plan, bytes", 50_000, plan),
    ("Calls in a response", 100, calls),
    ("Import line, bytes", 1_000_000, import_line),
    ("Import file, bytes", 3_000_000, import_file),
    ("Bundle, bytes of its source", 3_000_000, bundle),
];

pub(crate) fn run() -> Vec<Row> {
    let measure = |(name, usual, case): Case| {
        eprintln!("  {name}");
        let [small, large] = interleave(ROUNDS, [&mut || case(usual), &mut || case(usual * FACTOR)]);
        let name = format!("{name}: {} against {usual}", usual * FACTOR);
        let [time, usual_time] = [&large, &small].map(|runs| runs.median(|run| run.wall));
        let [memory, usual_memory] = [&large, &small].map(|runs| Figure::Bytes(runs.median(|run| run.peak_rss_bytes)));
        [
            Row::ratio(&format!("{name}, time"), time, usual_time, LINEAR),
            Row::ratio(&format!("{name}, peak memory"), memory, usual_memory, LINEAR),
        ]
    };
    CASES.into_iter().flat_map(measure).collect()
}

fn text(bytes: usize) -> String {
    Texts::load().spliced(bytes)
}

/// `jar run`, which must use all `replies`, have no call fail, and end with `exit`.
fn play(mut sandbox: Sandbox, args: &[&str], prompt: &str, replies: Vec<Reply>, exit: i32) -> Watched {
    let (count, server) = (replies.len(), ModelServer::start(replies));
    sandbox.connect(&server);
    let input = fs::File::open(sandbox.write(sandbox.tmp().join("prompt"), prompt)).expect("open the prompt");
    let fixed = ["run", "-", "--model", Dialect::Responses.model_spec(), "--set", "context.window_tokens=2000000"];
    let (run, output) = watch_command(&sandbox, sandbox.command(&[&fixed, args].concat()).stdin(input));
    output.exits(exit);
    assert_eq!(server.requests().len(), count);
    assert!(server.last_request().results().iter().all(|result| !result.is_error));
    run
}

fn call(sandbox: Sandbox, reply: Reply) -> Watched {
    play(sandbox, &[], "Go.", vec![reply, Reply::text("Done.")], 0)
}

fn prompt(bytes: usize) -> Watched {
    play(git_project(), &[], &text(bytes), vec![Reply::text("Done.")], 0)
}

fn response(bytes: usize) -> Watched {
    play(git_project(), &[], "Go.", vec![Reply::text(text(bytes))], 0)
}

fn output(bytes: usize) -> Watched {
    let sandbox = git_project();
    let log = sandbox.write(sandbox.tmp().join("log"), text(bytes));
    call(sandbox, Reply::calling("bash", json!({"command": format!("cat '{}'", log.display())})))
}

/// One line in a hundred is replaced.
fn edit(lines: usize) -> Watched {
    let (sandbox, line) = (git_project(), |number| format!("let value_{number} = {number};\n"));
    sandbox.write("long.rs", (0..lines).map(line).collect::<String>());
    let replace = |number| json!({"oldText": line(number), "newText": format!("// {number}\n")});
    let edits: Vec<_> = (0..lines).step_by(100).map(replace).collect();
    call(sandbox, Reply::calling("edit", json!({"path": "long.rs", "edits": edits})))
}

fn shell_line(bytes: usize) -> Watched {
    const PART: &str = "echo 'a b' && ";
    call(git_project(), Reply::calling("bash", json!({"command": PART.repeat(bytes / PART.len()) + "pwd"})))
}

fn plan(bytes: usize) -> Watched {
    const STEP: &str = "1. Change the parser, and then run its tests.\n";
    let sections = ["Context", "Approach", "Critical files", "Verification", "Assumptions"];
    let section = |name| format!("## {name}\n{}", STEP.repeat(bytes / sections.len() / STEP.len()));
    let submit = Reply::calling("plan_submit", json!({"plan": sections.map(section).concat()}));
    play(git_project(), &["--plan"], "Go.", vec![submit], 4)
}

fn calls(count: usize) -> Watched {
    let read = |reply: Reply, number| reply.call("read", json!({"path": "calc.py", "limit": number}));
    call(git_project(), (1..=count).fold(Reply::new(), read))
}

fn finish(sandbox: &Sandbox, args: &[&str]) -> (Watched, serde_json::Value) {
    let (run, output) = watch_command(sandbox, &mut sandbox.command(args));
    let report = output.success().json();
    assert_eq!(report["skipped"], json!([]));
    (run, report)
}

/// Imports a session of at least `bytes`, whose first prompt ends with `planted`.
fn import(sandbox: &Sandbox, bytes: usize, planted: &str) -> (Watched, serde_json::Value) {
    Author::new().write(&sandbox.path("source.jsonl"), Format::Claude, bytes as u64, planted);
    finish(sandbox, &["import", "--json", "source.jsonl"])
}

fn import_line(bytes: usize) -> Watched {
    import(&git_project(), bytes, &text(bytes)).0
}

fn import_file(bytes: usize) -> Watched {
    import(&git_project(), bytes, "").0
}

fn bundle(bytes: usize) -> Watched {
    let (sender, receiver) = (git_project(), git_project());
    let (report, path) = (import(&sender, bytes, "").1, receiver.path("a.replay"));
    let session = report["sessions"][0].as_str().expect("a session");
    sender.jar(&["export", session, "--format", "replay", "-o", &path.to_string_lossy()]).success();
    finish(&receiver, &["import", "--json", "a.replay"]).0
}
