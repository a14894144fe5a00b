//! The payloads are written for these tests. No agent and no model runs.

use std::fs;

use jar_events::diff::{Author, Doubt};
use jar_events::{Bodies, Event};
use jar_session::Session;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

struct Run {
    home: TempDir,
    project: TempDir,
}

impl Run {
    fn prompted() -> Self {
        let run = Self { home: TempDir::new().unwrap(), project: TempDir::new().unwrap() };
        run.hook("UserPromptSubmit", json!({"prompt": "fix it"})).unwrap();
        run
    }

    fn hook(&self, event: &str, mut payload: Value) -> Result<Option<SessionId>> {
        payload["hook_event_name"] = event.into();
        payload["session_id"] = "one".into();
        payload["cwd"] = self.project.path().to_str().into();
        record(&Home::at(self.home.path()), Agent::Claude, payload.to_string().as_bytes()).map(|hooked| hooked.session)
    }

    fn shell(&self, event: &str, id: &str) -> Result<Option<SessionId>> {
        let (input, response) = (json!({"command": "make"}), json!({"stdout": "made", "stderr": ""}));
        self.hook(
            event,
            json!({"tool_use_id": id, "tool_name": "Bash", "tool_input": input, "tool_response": response}),
        )
    }

    fn touch(&self, name: &str) {
        fs::write(self.project.path().join(name), name).unwrap();
    }

    /// Ends the turn, and gives each changed path with its author.
    fn finish(&self) -> (Session, Vec<(String, Author)>) {
        let id = self.hook("Stop", json!({"last_assistant_message": "done"})).unwrap().unwrap();
        let session = Session::open(&Store::open(Home::at(self.home.path()).store_dir()), id).unwrap();
        let state = session.state_at(session.head_seq()).unwrap();
        assert!(state.anomalies.is_empty() && !state.turn.is_active(), "{:?}", state.anomalies);
        assert_eq!(state.counts.tool_calls, state.counts.tool_results);
        let mut changes = Vec::new();
        for recorded in session.events(1..).unwrap() {
            if let Event::Snapshot(snapshot) = recorded.event {
                changes.extend(snapshot.changes.into_iter().map(|change| (change.path, snapshot.by.clone())));
            }
        }
        (session, changes)
    }
}

fn maybe(call: &str) -> Author {
    Author::Uncertain { call: Some(call.into()), why: Doubt::Unobserved }
}

#[test]
fn a_shell_edit_is_the_calls_and_an_edit_between_calls_is_not() {
    let run = Run::prompted();
    for (call, afterwards) in [("a", "mine"), ("b", "unseen")] {
        run.shell("PreToolUse", call).unwrap();
        run.touch(call);
        run.shell("PostToolUse", call).unwrap();
        run.touch(afterwards);
    }
    let by_call = |id: &str| (id.to_owned(), Author::Call(id.into()));
    assert_eq!(run.finish().1, [by_call("a"), ("mine".into(), Author::Outside), by_call("b")]);
}

#[test]
fn concurrent_hooks_take_turns_and_parallel_writers_are_uncertain() {
    let run = &Run::prompted();
    let all_at_once = |event| {
        std::thread::scope(|scope| {
            for id in ["a", "b", "c"] {
                scope.spawn(move || run.shell(event, id).unwrap());
            }
        });
    };
    all_at_once("PreToolUse");
    run.touch("file");
    all_at_once("PostToolUse");
    let (session, changes) = run.finish();
    assert!(matches!(changes[..], [(_, Author::Uncertain { call: Some(_), .. })]), "{changes:?}");
    assert_eq!(session.state_at(session.head_seq()).unwrap().counts.tool_calls, 3);
}

#[test]
fn a_call_without_an_end_is_closed_as_uncertain() {
    let run = Run::prompted();
    run.shell("PreToolUse", "a").unwrap();
    run.touch("file");
    assert_eq!(run.finish().1, [("file".into(), maybe("a"))]);
}

#[test]
fn hooks_that_fail_leave_a_gap() {
    let run = Run::prompted();
    run.shell("PreToolUse", "a").unwrap();
    let id = run.shell("PostToolUse", "a").unwrap().unwrap();
    let lease = Store::open(Home::at(run.home.path()).store_dir()).resume(id).unwrap();
    run.shell("PreToolUse", "b").unwrap_err();
    run.touch("file");
    run.shell("PostToolUse", "b").unwrap_err();
    lease.close().unwrap();
    assert_eq!(run.finish().1, [("file".into(), Author::UNOBSERVED)]);
}

#[test]
fn a_result_holds_the_commands_output() {
    let run = Run::prompted();
    run.shell("PostToolUse", "a").unwrap();
    let session = run.finish().0;
    let output = session.find_back(session.head_seq(), |recorded| match recorded.event {
        Event::ToolResult(result) => Some(result.output),
        _ => None,
    });
    assert_eq!(session.text(output.unwrap().unwrap()).unwrap(), "made");
}

#[test]
fn a_payload_that_cannot_be_read_leaves_a_gap() {
    let run = Run::prompted();
    run.shell("PreToolUse", "a").unwrap();
    run.shell("PostToolUse", "a").unwrap();
    run.hook("PreToolUse", json!({"tool_name": 7})).unwrap_err();
    run.touch("file");
    assert_eq!(run.finish().1, [("file".into(), Author::UNOBSERVED)]);
}

#[test]
fn each_new_response_of_a_growing_transcript_counts_once_with_its_last_usage() {
    let run = Run::prompted();
    let path = run.home.path().join("one.jsonl");
    let row = |id: &str, year: u32, output: u64, stop: Option<&str>| {
        let message = json!({"id": id, "model": "m", "stop_reason": stop, "usage": {"output_tokens": output}});
        format!(
            "{}\r\n",
            json!({"type": "assistant", "timestamp": format!("{year}-01-01T00:00:00Z"), "message": message})
        )
    };
    let (ended, mut written) = (row("a", 9000, 20, Some("tool_use")), String::new());
    let (torn, rest) = ended.split_at(30);
    let (inherited, begun) = (row("old", 2001, 4000, Some("end_turn")), row("a", 9000, 1, None));
    for part in [&inherited, &begun, torn, rest, &ended, &row("b", 9000, 300, Some("end_turn"))] {
        written += part;
        fs::write(&path, &written).unwrap();
        run.hook("PostToolBatch", json!({"transcript_path": path})).unwrap();
    }
    let session = run.finish().0;
    let usage = session.state_at(session.head_seq()).unwrap().usage;
    assert_eq!((usage.total.calls, usage.by_model["anthropic/m"].usage.output), (2, 320));
}

#[test]
fn to_do_lists_feed_the_tasks() {
    let run = Run::prompted();
    let tasks_after = |tool: &str, input: Value, more: Value| {
        let mut payload = json!({"tool_use_id": "a", "tool_name": tool, "tool_input": input});
        payload.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        run.hook("PostToolUse", payload).unwrap();
        let session = run.finish().0;
        session.state_at(session.head_seq()).unwrap().tasks.progress()
    };
    let plan = json!({"plan": [{"step": "one", "status": "completed"}, {"step": "two", "status": "pending"}]});
    assert_eq!(tasks_after("update_plan", plan, Value::Null), (1, 2));
    assert_eq!(tasks_after("TodoWrite", json!({"todos": []}), json!({"agent_id": "sub"})), (1, 2));
    assert_eq!(tasks_after("TodoWrite", json!({"todos": [{"content": "one"}]}), Value::Null), (0, 1));
    let created = json!({"tool_response": {"task": {"id": "7"}}});
    assert_eq!(tasks_after("TaskCreate", json!({"subject": "three"}), created), (0, 2));
    assert_eq!(tasks_after("TaskUpdate", json!({"taskId": 7, "status": "completed"}), Value::Null), (1, 2));
    assert_eq!(tasks_after("TaskUpdate", json!({"taskId": "7", "status": "deleted"}), Value::Null), (0, 1));
}

#[test]
fn a_transcript_that_never_ends_is_not_read() {
    let run = Run::prompted();
    run.hook("PostToolBatch", json!({"transcript_path": "/dev/zero"})).unwrap();
    assert_eq!(run.finish().1, []);
}
