//! The overview, the verdict on the checks, and the viewer's ways through a session.

use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::import::{active, import, jsonl};
use crate::recording::{Recording, bash, done};
use crate::terminal::pty::Key;
use crate::workflow::write;

const BACKSPACE: &str = "\x7f";

fn verdict(jar: &Recording, reference: &str) -> Value {
    jar.jar(&["replay", reference, "--summary", "--json"]).success().json()["verdict"].take()
}

/// A call of Claude Code's, a record that means nothing to jar, and the result.
fn call(id: &str, tool: &str, input: Value, is_error: bool) -> Vec<Value> {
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
