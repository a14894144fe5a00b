//! The overview, the verdict on the checks, and the viewer's ways through a session.

use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::import::{active, import, jsonl};
use crate::recording::{Recording, bash, done};
use crate::terminal::pty::Key;
use crate::workers::Team;
use crate::workflow::write;

const BACKSPACE: &str = "\x7f";

fn verdict(jar: &Recording, reference: &str) -> Value {
    jar.jar(&["replay", reference, "--summary", "--json"]).success().json()["verdict"].take()
}

/// A call of Claude Code's, a record that means nothing to jar, and the result.
pub(crate) fn call(id: &str, tool: &str, input: Value, is_error: bool) -> Vec<Value> {
    let asked = json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]);
    let result = json!([{"type": "tool_result", "tool_use_id": id, "content": "output", "is_error": is_error}]);
    let usage = json!({"input_tokens": 41_000, "output_tokens": 10});
    vec![
        json!({"type": "assistant", "message": {"model": "claude-opus-4-6", "content": asked, "usage": usage}}),
        json!({"type": "progress", "data": {"type": "hook_progress"}}),
        json!({"type": "user", "message": {"content": result}}),
    ]
}

/// Its tests fail, and pass after a write. It ends with `last_command`, and an answer that has no count of tokens.
fn import_a_fix(jar: &Recording, last_command: &str) -> String {
    let user = |text: &str| vec![json!({"type": "user", "message": {"content": text}})];
    let said =
        json!({"model": "<synthetic>", "content": [{"type": "text", "text": "Done."}], "usage": {"input_tokens": 0}});
    let answer = vec![json!({"type": "assistant", "message": said})];
    let mut rows = [
        user("Why is it red?"),
        call("a", "Bash", json!({"command": "pytest"}), true),
        answer.clone(),
        user("Then mend it"),
        call("b", "Write", json!({"file_path": "/app/sum.py", "content": "total = 1\n"}), false),
        call("c", "Bash", json!({"command": "pytest"}), false),
        call("d", "Bash", json!({"command": last_command}), false),
        answer,
    ]
    .concat();
    let mut parent = Value::Null;
    for (index, row) in rows.iter_mut().enumerate() {
        (row["sessionId"], row["cwd"]) = (json!(format!("fix-{}", last_command.len())), json!("/app"));
        row["uuid"] = json!(format!("row{index}"));
        row["parentUuid"] = std::mem::replace(&mut parent, row["uuid"].clone());
    }
    active(&import(jar, jsonl(&rows))).to_owned()
}

#[test]
fn a_stale_check_looks_good_in_no_view() {
    let jar = Recording::new();
    jar.write("test.sh", "true\n");
    jar.play(&["Greet"], [bash("sh test.sh"), write("late.txt"), done()]).success();
    let tested_seq = &jar.fields("tool_result", "seq")[0];
    let words = format!("not tested since event {tested_seq}");
    let stale = verdict(&jar, "1");
    assert_eq!([&stale["standing"], &stale["text"], &stale["seq"]], [&json!("stale"), &json!(words), tested_seq]);
    let write_seq = &jar.fields("tool_call", "seq")[1];
    assert_eq!(stale["detail"], format!("that run passed, and files changed afterwards, last at event {write_seq}"));
    assert_eq!(verdict(&jar, &format!("1@{tested_seq}"))["standing"], "passed");
    jar.jar(&["replay", "1", "--summary"]).success().stdout_has(&words).stdout_has("stale    sh test.sh");
    let markdown = jar.jar(&["export", "1", "--format", "markdown", "-o", "-"]);
    markdown.success().stdout_has(&format!("Checks: **{words}**")).stdout_has("- **stale** `sh test.sh`");
    let mut viewer = jar.on_terminal(&["replay", "1"]);
    viewer.wait_for(&format!("! {words}")).wait_for("(new, +1) 1 change").wait_for("stale   sh test.sh");
    assert!(!viewer.screen().contains('✓'), "{}", viewer.screen());
}

#[test]
fn a_test_in_a_background_shell_counts_when_it_ends() {
    let jar = Recording::new();
    jar.write("test.sh", "exit 3\n");
    let start = Reply::calling("shell", json!({"action": "start", "command": "sh test.sh", "notify": false}));
    jar.play(&["Test"], [start, Reply::calling("shell", json!({"action": "wait", "id": "s1"})), done()]).success();
    assert_eq!(verdict(&jar, "1")["text"], format!("tests failed at event {}", jar.fields("shell_ended", "seq")[0]));
}

#[test]
fn without_snapshots_a_command_after_the_tests_leaves_them_unknown() {
    let jar = Recording::new();
    for (command, standing) in [("git commit -am mend", "passed"), ("sed -i s/1/2/ sum.py", "unknown")] {
        let id = import_a_fix(&jar, command);
        let summary = jar.jar(&["replay", &id, "--summary", "--json"]).success().json();
        assert_eq!([&summary["verdict"]["standing"], &summary["context_tokens"]], [&json!(standing), &json!(41_000)]);
        jar.jar(&["replay", &id, "--summary"]).success().stdout_has(&format!("{standing:<7}  pytest: passed at"));
        jar.on_terminal(&["replay", &id]).wait_for(&format!("{standing:<7} pytest"));
    }
}

#[test]
fn a_line_counts_only_for_what_its_exit_code_shows_of_these_files() {
    for (line, standing) in [
        ("sh test.sh >log && tail log", "passed"),
        ("sh test.sh && echo bad >a", "stale"),
        ("mv a b && sh test.sh && mv b a", "unknown"),
        ("sh -c 'sh failing_test.sh | tail'", "unknown"),
        ("true || sh failing_test.sh", "unknown"),
        ("sh -n failing_test.sh", "untested"),
        ("cd ../other && sh test.sh", "unknown"),
        ("sh test.sh && grep absent a", "unknown"),
        ("cd absent && sh test.sh", "untested"),
        ("cd . && sh failing_test.sh 2>&1 && echo ok", "failed"),
    ] {
        let jar = Recording::with_files(&[("a", "good\n"), ("test.sh", "true\n"), ("failing_test.sh", "false\n")]);
        jar.write("../other/test.sh", "true\n");
        jar.play(&["Test"], [bash(line), done()]).success();
        assert_eq!(verdict(&jar, "1")["standing"], standing, "{line}");
    }
}

#[test]
fn a_pass_does_not_cover_another_test_that_may_have_failed() {
    for (lines, standing) in [
        (["sh test.sh", "sh failing_test.sh | tail"], "unknown"),
        (["sh failing_test.sh && grep a a", "sh test.sh"], "unknown"),
        (["sh test.sh", "sh test.sh | tail"], "passed"),
    ] {
        let jar = Recording::with_files(&[("test.sh", "true\n"), ("failing_test.sh", "false\n")]);
        jar.play(&["Test"], lines.map(bash).into_iter().chain([done()])).success();
        assert_eq!(verdict(&jar, "1")["standing"], standing, "{lines:?}");
    }
}

#[test]
fn an_import_reads_as_turns_and_calls_with_ways_between_them() {
    let jar = Recording::new();
    let mut viewer = jar.on_terminal(&["replay", &import_a_fix(&jar, "ls")]);
    viewer.wait_for("tests passed at event").wait_for("context 41k tokens").wait_for("± Write sum.py");
    assert!(!viewer.screen().contains("own record"), "{}", viewer.screen());
    viewer.type_text("B").wait_for("own record").type_text("B").wait_for_no("own record");
    viewer.type_text("JJ").press(Key::Enter).wait_for("for prompt");
    viewer.press(Key::Down).press(Key::Enter).wait_for("[1 Transcript]").wait_for("total = 1");
    viewer.type_text("u").wait_for_no("total = 1").wait_for("┃ Then mend it");
    viewer.type_text(BACKSPACE).wait_for("total = 1").type_text(BACKSPACE).wait_for("[0 Overview]");
    viewer.type_text("F").press(Key::Enter).wait_for("[1 Transcript]").wait_for_no("┃ Then mend it");
}

#[test]
fn the_overview_tells_of_the_plan_the_goal_and_the_parent() {
    let jar = Recording::new();
    super::page::record(&jar);
    let (id, head_seq) = (jar.id(), jar.events().len());
    jar.jar(&["branch", &format!("{id}@{head_seq}")]).success();
    let mut viewer = jar.on_terminal(&["replay", "1"]);
    viewer.wait_for(&format!("branched from {id}@{head_seq}")).wait_for("plan approved");
    viewer.wait_for("goal (complete): Leave a late word");
}

/// Claude Code's rows of one conversation, a second apart from `minute` on.
pub(crate) fn conversation(name: &str, minute: usize, mut rows: Vec<Value>) -> Vec<Value> {
    rows.insert(0, json!({"type": "user", "message": {"content": "Go"}}));
    for (index, row) in rows.iter_mut().enumerate() {
        (row["sessionId"], row["cwd"], row["uuid"]) = (json!("s"), json!("/app"), json!(format!("{name}{index}")));
        row["parentUuid"] = json!(index.checked_sub(1).map(|before| format!("{name}{before}")));
        row["timestamp"] = json!(format!("2026-06-01T12:{minute:02}:{index:02}Z"));
    }
    rows
}

#[test]
fn what_a_subagent_checks_and_changes_counts() {
    let test = |id, is_error| call(id, "Bash", json!({"command": "pytest"}), is_error);
    let edit = || call("w", "Write", json!({"file_path": "/app/sum.py", "content": "total = 1\n"}), false);
    let sed = || call("s", "Bash", json!({"command": "sed -i s/1/2/ sum.py"}), false);
    // The parent acts at minute 5, and its subagent before or after that.
    for (own, minute, theirs, standing) in [
        (edit(), 9, test("t", false), "passed"),
        (test("o", false), 9, test("t", true), "failed"),
        (test("o", false), 1, test("t", true), "passed"),
        (test("o", false), 9, edit(), "stale"),
        (test("o", false), 9, sed(), "unknown"),
        (edit(), 1, test("t", false), "stale"),
        (sed(), 1, test("t", false), "unknown"),
        (edit(), 9, sed(), "untested"),
    ] {
        let jar = Recording::new();
        let mut theirs = conversation("x", minute, theirs);
        for row in &mut theirs {
            (row["agentId"], row["isSidechain"]) = (json!("x"), json!(true));
        }
        jar.write("session/subagents/agent-x.jsonl", jsonl(&theirs));
        let rows = [call("a", "Agent", json!({"prompt": "Go"}), false), own].concat();
        let id = active(&import(&jar, jsonl(&conversation("p", 5, rows)))).to_owned();
        let verdict = verdict(&jar, &id);
        assert_eq!(verdict["standing"], standing, "{verdict}");
        jar.on_terminal(&["replay", &id]).wait_for(&verdict["text"].as_str().unwrap()[..20]);
    }
}

#[test]
fn a_subagents_subagent_counts_in_the_viewer_too() {
    let jar = Recording::new();
    let import_thread = |id: &str, parent: Option<&str>, tool: &str, arguments: Value, output: &str| {
        let row = |kind, payload| json!({"timestamp": "2026-06-01T12:00:00Z", "type": kind, "payload": payload});
        let prompt = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go"}]});
        let asked = json!({"type": "function_call", "call_id": id, "name": tool, "arguments": arguments.to_string()});
        let answer = json!({"type": "function_call_output", "call_id": id, "output": output});
        let mut rows = vec![row("session_meta", json!({"id": id, "cwd": jar.project(), "parent_thread_id": parent}))];
        rows.extend([prompt, asked, answer].map(|payload| row("response_item", payload)));
        let file = format!("{id}.jsonl");
        jar.write(&file, jsonl(&rows));
        active(&jar.jar(&["import", &file, "--json"]).success().json()).to_owned()
    };
    let id = import_thread("a", None, "spawn_agent", json!({"message": "Go"}), "started");
    import_thread("b", Some("a"), "spawn_agent", json!({"message": "Go"}), "started");
    let failed = "Chunk ID: a1\nWall time: 1.0 seconds\nProcess exited with code 1\nOutput:\n";
    import_thread("c", Some("b"), "exec_command", json!({"cmd": "pytest"}), failed);
    assert_eq!(verdict(&jar, &id)["standing"], "failed");
    jar.on_terminal(&["replay", &id]).wait_for("tests failed at event");
}

#[test]
fn a_workers_test_of_its_copy_is_told_and_does_not_count() {
    let team = Team::with_files(&[("test.sh", "true\n")]);
    team.leave_unmerged([bash("sh test.sh")]);
    let verdict = verdict(&team, "1");
    assert_eq!(verdict["text"], "not tested: checks ran only on a copy of the files");
    let detail = verdict["detail"].as_str().unwrap();
    assert!(detail.starts_with("tests passed") && detail.ends_with("of worker w1, on a copy of the files"), "{detail}");
    team.on_terminal(&["replay", "1"]).wait_for("! not tested: checks ran only on a copy").wait_for("of worker w1");
}

/// Imports a session of Codex in the project. Each call is a tool, its arguments and its output.
pub(super) fn import_codex(jar: &Recording, calls: &[(&str, Value, &str)]) -> String {
    let row =
        |kind: &str, payload: Value| json!({"timestamp": "2026-06-01T12:00:00Z", "type": kind, "payload": payload});
    let prompt = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go"}]});
    let mut rows = vec![row("session_meta", json!({"id": "c", "cwd": jar.project()})), row("response_item", prompt)];
    for (number, (tool, arguments, output)) in calls.iter().enumerate() {
        let id = format!("c{number}");
        let asked = json!({"type": "function_call", "call_id": id, "name": tool, "arguments": arguments.to_string()});
        let answer = json!({"type": "function_call_output", "call_id": id, "output": output});
        rows.extend([asked, answer].map(|payload| row("response_item", payload)));
    }
    active(&import(jar, jsonl(&rows))).to_owned()
}

#[test]
fn a_poll_names_its_command_and_that_shows_how_it_ended() {
    let jar = Recording::new();
    let output = |how: &str| format!("Chunk ID: a1\nWall time: 1.0 seconds\nProcess {how}\nOutput:\n");
    let (running, ended) = (output("running with session ID 41"), output("exited with code 3"));
    let calls = [
        ("exec_command", json!({"cmd": "./deploy"}), running.as_str()),
        ("write_stdin", json!({"session_id": 41, "chars": ""}), ended.as_str()),
    ];
    let id = import_codex(&jar, &calls);
    jar.on_terminal(&["replay", &id]).wait_for("✗ write_stdin 41 (./deploy)");
    let page = jar.jar(&["export", &id, "--format", "html", "-o", "-"]).success().stdout();
    assert!(page.contains("write_stdin 41 (./deploy)") && page.contains("\"outcome\":\"failed with exit 3 at event"));
}
