//! `jar import` of Codex's rollouts. Those written here are scripted.

use jar_testkit::Dialect;
use serde_json::{Value, json};

use crate::import::{PNG, active, import, jsonl, owner, resume, state, totals};
use crate::sandbox::sandbox;

fn record(kind: &str, payload: impl Into<Value>) -> Value {
    json!({"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload.into()})
}

fn rollout(header: Value, parts: &[Vec<Value>]) -> String {
    jsonl(&[vec![record("session_meta", header)], parts.concat()].concat())
}

/// One call of `script`, and 7 output tokens.
fn turn(prompt: &str, script: &str) -> Vec<Value> {
    vec![
        record("event_msg", json!({"type": "task_started"})),
        record("response_item", json!({"type": "message", "role": "user", "content": prompt})),
        record(
            "response_item",
            json!({"type": "custom_tool_call", "name": "exec", "call_id": prompt, "input": script}),
        ),
        record("token_usage_record", json!({"response_id": prompt, "usage": {"output_tokens": 7}})),
        record("response_item", json!({"type": "custom_tool_call_output", "call_id": prompt, "output": "done"})),
        record("event_msg", json!({"type": "task_complete"})),
    ]
}

fn rollback(turns: u64) -> Vec<Value> {
    vec![record("event_msg", json!({"type": "thread_rolled_back", "num_turns": turns}))]
}

#[test]
fn a_rollback_is_a_branch_without_the_turns_that_it_undid() {
    let (mut sandbox, header) = (sandbox(), json!({"id": "a"}));
    let said = |prompt| turn(prompt, "1");
    let parts =
        [said("kept1"), said("undone2"), said("undone3"), rollback(1), said("undone4"), rollback(2), said("kept5")];
    let before = import(&sandbox, rollout(header.clone(), &parts[..3]));
    let report = import(&sandbox, rollout(header.clone(), &parts));
    assert_eq!((totals(&report), &report["sessions"][2]), ((5, 35), &before["sessions"][0]));
    let request = resume(&mut sandbox, Dialect::Responses, active(&report)).json.to_string();
    assert!(request.contains("kept1") && request.contains("kept5"), "{request}");
    assert!((2..=4).all(|turn| !request.contains(&format!("undone{turn}"))), "{request}");
    for (turns, prompts) in [(0, 1), (9, 0)] {
        let report = import(&sandbox, rollout(header.clone(), &[said("only"), rollback(turns)]));
        assert_eq!(state(&sandbox, active(&report))["counts"]["prompts"], prompts);
    }
}

#[test]
fn a_proposed_plan_and_a_scripts_steps_feed_the_plan_and_the_tasks() {
    let proposed = json!({"type": "item_completed", "item": {"type": "Plan", "text": "# Steps"}});
    let mode = |mode| vec![record("turn_context", json!({"collaboration_mode": {"mode": mode}}))];
    let script = "await tools.update_plan({plan: [{step: 'test', status: 'completed'}]})";
    for (answered_in, answer, status) in [
        ("plan", "Why?", "submitted"),
        ("default", "Leave it.", "none"),
        ("default", "Implement the plan.", "approved"),
    ] {
        let proposal = vec![record("event_msg", proposed.clone())];
        let (sandbox, parts) =
            (sandbox(), [mode("plan"), turn("plan", "1"), proposal, mode(answered_in), turn(answer, script)]);
        let state = state(&sandbox, active(&import(&sandbox, rollout(json!({"id": "a"}), &parts))));
        assert_eq!((&state["plan"]["status"], &state["plan"]["text"]), (&json!(status), &json!("# Steps")));
        assert_eq!(
            (&state["tasks"][0]["content"], &state["tasks"][0]["status"]),
            (&json!("test"), &json!("completed"))
        );
    }
}

#[test]
fn an_image_that_a_compaction_keeps_reaches_the_model_once() {
    let text = |text| json!({"type": "input_text", "text": text});
    let image = json!({"type": "input_image", "image_url": format!("data:image/png;base64,{PNG}")});
    let content = [text("<image name=[Image #1]>"), image, text("</image>"), text("what is this")];
    let prompt = json!({"type": "message", "role": "user", "content": content});
    let compacted = record("compacted", json!({"message": "in short", "replacement_history": [prompt]}));
    let generated = record("response_item", json!({"type": "image_generation_call", "id": "g", "result": PNG}));
    let file = rollout(json!({"id": "a"}), &[vec![record("response_item", prompt), compacted, generated]]);
    for dialect in Dialect::ALL {
        let mut sandbox = sandbox();
        let report = import(&sandbox, &file);
        assert_eq!(state(&sandbox, active(&report))["counts"]["prompts"], 1);
        let request = resume(&mut sandbox, dialect, active(&report)).json.to_string();
        assert_eq!((request.matches(PNG).count(), request.contains("</image>")), (2, false));
    }
}

#[test]
fn the_subagent_of_a_fork_is_filed_under_it_in_any_order() {
    let base = json!({"thread_id": "a", "end_ordinal_exclusive": 7});
    let headers =
        [json!({"id": "a"}), json!({"id": "b", "history_base": base}), json!({"id": "c", "parent_thread_id": "b"})];
    for order in [[0, 1, 2], [2, 1, 0]] {
        let (sandbox, mut ids) = (sandbox(), [const { String::new() }; 3]);
        let files = ["a", "b", "c"].map(|thread| format!("rollout-{thread}.jsonl"));
        for (file, header) in files.iter().zip(&headers) {
            sandbox.write(file, rollout(header.clone(), &[turn(file, "1")]));
        }
        for at in order {
            ids[at] = active(&sandbox.jar(&["import", &files[at], "--json"]).success().json()).into();
        }
        assert_eq!(ids.each_ref().map(|id| owner(&sandbox, id)), [Value::Null, Value::Null, json!(ids[1])]);
    }
}

#[test]
fn threads_that_name_each_other_as_parent_leave_one_on_top() {
    let sandbox = sandbox();
    let reports = [("a", "b"), ("b", "a")]
        .map(|(id, parent)| import(&sandbox, rollout(json!({"id": id, "parent_thread_id": parent}), &[turn(id, "1")])));
    assert_eq!(reports.iter().filter(|report| owner(&sandbox, active(report)).is_null()).count(), 1);
}

#[test]
fn a_rollout_that_repeats_its_history_at_each_compaction_imports_in_less_memory_than_it_has_bytes() {
    const LIMIT_KB: usize = 48 * 1024;
    let sandbox = sandbox();
    let prompt = json!({"type": "message", "role": "user", "content": "A long prompt. ".repeat(50_000)});
    let compacted = record("compacted", json!({"message": "in short", "replacement_history": [prompt]}));
    let file = rollout(json!({"id": "a"}), &[vec![record("response_item", prompt)]]) + &jsonl(&[compacted]).repeat(100);
    assert!(file.len() > LIMIT_KB * 1024);
    sandbox.write("session.jsonl", &file);
    let mut limited = sandbox.program("sh");
    let line = format!(r#"ulimit -d {LIMIT_KB} && exec "$0" import session.jsonl --json"#);
    let report = sandbox.start(limited.args(["-c", &line, env!("CARGO_BIN_EXE_jar")])).wait().success().json();
    assert_eq!(state(&sandbox, active(&report))["counts"]["compactions"], 100);
    let stored = crate::recording::paths_under(&sandbox.jar_home()).into_iter().filter(|path| path.is_file());
    assert!(stored.map(|path| path.metadata().unwrap().len()).sum::<u64>() < file.len() as u64 / 100);
}
