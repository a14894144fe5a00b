//! What both hooks add to a shell call that changes one file among three or among 120,000.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use jar_interop::record::RECEIPTS_VARIABLE;
use jar_testkit::{Sandbox, wait_until};
use serde_json::{Value, json};

use crate::harness::process::to_exit;
use crate::harness::table::Row;
use crate::harness::{git_project, interleave};
use crate::peers::calls::large_project;

const ROUNDS: usize = 101;
const LIMIT: Duration = Duration::from_millis(20);
/// It tells what `jar record` gave it, and stays until its input ends.
const STAND_IN: &str = "#!/bin/sh\necho \"$2\"\necho \"$JAR_RECORD_RECEIPTS\"\ncat\n";

/// Plays Claude Code's part: it gives the line in its settings to a shell.
struct Agent<'a> {
    sandbox: &'a Sandbox,
    session: &'static str,
    line: String,
    receipts: Option<String>,
    calls: usize,
}

impl<'a> Agent<'a> {
    fn new(sandbox: &'a Sandbox, session: &'static str, settings: &Path, receipts: Option<String>) -> Self {
        let settings: Value = serde_json::from_str(&sandbox.read(settings)).expect("parse the settings");
        let line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().expect("find the hook").into();
        Self { sandbox, session, line, receipts, calls: 0 }
    }

    fn hook(&self, event: &str, mut payload: Value) -> Duration {
        payload["hook_event_name"] = event.into();
        payload["session_id"] = self.session.into();
        payload["cwd"] = json!(self.sandbox.project());
        let file = self.sandbox.write(self.sandbox.tmp().join("payload"), payload.to_string());
        let mut shell = self.sandbox.program("sh");
        shell.args(["-c", &self.line]).envs(self.receipts.iter().map(|path| (RECEIPTS_VARIABLE, path)));
        to_exit(shell.stdin(File::open(file).expect("open the payload"))).wall
    }

    fn call(&mut self) -> Duration {
        self.calls += 1;
        let text = format!("{} {}", self.session, self.calls);
        let input = json!({"command": format!("echo {text} > probe.txt")});
        let mut call = json!({"tool_use_id": format!("call_{}", self.calls), "tool_name": "Bash", "tool_input": input});
        let before = self.hook("PreToolUse", call.clone());
        self.sandbox.write("probe.txt", text + "\n");
        call["tool_response"] = json!({"stdout": "", "stderr": ""});
        before + self.hook("PostToolUse", call)
    }

    /// A hook tells of no failure, so the record must show each call's change.
    fn finish(&self) {
        let events = self.sandbox.jar(&["replay", "1", "--events"]).success().json_lines();
        let changes = events.iter().filter(|event| event["changes"][0]["path"] == "probe.txt");
        assert_eq!(changes.count(), self.calls);
        self.hook("SessionEnd", json!({}));
    }
}

pub(crate) fn run() -> Vec<Row> {
    let projects = [git_project(), large_project()];
    let mut rows = under_record(&projects);
    let installed = projects.each_ref().map(|sandbox| {
        sandbox.jar(&["hooks", "install", "claude", "--no-mcp"]).success();
        Agent::new(sandbox, "installed", &sandbox.home().join(".claude/settings.json"), None)
    });
    rows.extend(measure("installed hooks", installed));
    rows
}

fn under_record(projects: &[Sandbox; 2]) -> Vec<Row> {
    let mut recorders = Vec::new();
    let agents = projects.each_ref().map(|sandbox| {
        let [script, program, told] = ["agent", "claude", "told"].map(|name| sandbox.tmp().join(name));
        to_exit(sandbox.program("install").arg(sandbox.write(script, STAND_IN)).arg(&program));
        let mut record = sandbox.command(&["record", "--"]);
        record.arg(program).stdin(Stdio::piped()).stdout(File::create(&told).expect("make a file"));
        recorders.push(record.stderr(Stdio::null()).spawn().expect("start jar record"));
        let lines =
            || -> Vec<String> { fs::read_to_string(&told).unwrap_or_default().lines().map(Into::into).collect() };
        wait_until(|| lines().len() == 2);
        Agent::new(sandbox, "recorded", Path::new(&lines()[0]), lines().pop())
    });
    let rows = measure("`jar record`", agents);
    for mut recorder in recorders {
        assert!(recorder.wait().expect("end jar record").success());
    }
    rows
}

fn measure(way: &str, [mut small, mut large]: [Agent<'_>; 2]) -> Vec<Row> {
    for agent in [&small, &large] {
        agent.hook("UserPromptSubmit", json!({"prompt": "Count."}));
    }
    let first_call = large.call();
    let [few, many] = interleave(ROUNDS, [&mut || small.call(), &mut || large.call()]);
    [small, large].iter().for_each(Agent::finish);
    let name = format!("A shell call through {way}");
    vec![
        Row::under(&format!("{name}, among 120,000 files"), many.median(|wall| *wall), LIMIT),
        Row::without_target(&format!("{name}, among 120,000 files: a session's first"), first_call),
        Row::without_target(&format!("{name}, among 3 files"), few.median(|wall| *wall)),
    ]
}
