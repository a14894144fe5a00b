//! `jar acp`, driven by the protocol's TypeScript client library.

use std::path::PathBuf;

use jar_testkit::{Reply, skip};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done};

const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/acp/client.mjs");

fn of_kind<'a>(seen: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    seen["updates"].as_array().unwrap().iter().filter(move |update| update["sessionUpdate"] == kind)
}

fn said(seen: &Value, kind: &str) -> String {
    of_kind(seen, kind).map(|update| update["content"]["text"].as_str().unwrap()).collect()
}

#[test]
fn the_official_client_prompts_answers_cancels_and_loads() {
    let paths = std::env::var_os("PATH").unwrap_or_default();
    let node = std::env::split_paths(&paths).map(|directory| directory.join("node")).find(|path| path.is_file());
    let (Some(node), Some(library)) = (node, std::env::var_os("JAR_ACP_CLIENT").map(PathBuf::from)) else {
        return skip(
            "it needs node, and JAR_ACP_CLIENT to name a directory where @agentclientprotocol/sdk is installed",
        );
    };
    let jar = Recording::new();
    let tasks = Reply::calling("todo", json!({"action": "write", "todos": [{"content": "make it"}]}));
    jar.server.push([tasks, bash("echo hi > made.txt"), done(), Reply::text("Once upon").then_hang()]);
    let ran = jar.program(node).arg(CLIENT).arg(library).arg(env!("CARGO_BIN_EXE_jar")).output().unwrap();
    assert!(ran.status.success() && ran.stderr.is_empty(), "{}", String::from_utf8_lossy(&ran.stderr));
    let seen: Value = serde_json::from_slice(&ran.stdout).unwrap();
    let (first, loaded) = (&seen["first"], &seen["loaded"]);

    assert_eq!(first["stops"], json!(["end_turn", "cancelled", "end_turn"]));
    assert_eq!((&first["asked"][0]["toolCall"]["kind"], jar.read("made.txt")), (&json!("execute"), "hi\n".into()));
    assert_eq!(of_kind(first, "plan").next().unwrap()["entries"][0]["content"], "make it");
    assert_eq!(
        Vec::from_iter(of_kind(first, "current_mode_update").map(|update| &update["currentModeId"])),
        ["plan", "default"]
    );
    assert_eq!((of_kind(first, "usage_update").count(), of_kind(first, "available_commands_update").count()), (3, 1));
    for seen in [first, loaded] {
        let diff = &of_kind(seen, "tool_call_update").last().unwrap()["content"][0];
        assert_eq!((&diff["type"], &diff["newText"]), (&json!("diff"), &json!("hi\n")));
        assert!(said(seen, "agent_message_chunk").starts_with("Done."));
    }
    assert_eq!(said(loaded, "user_message_chunk"), "make a filetell a story");
    jar.assert_replays_exactly();
}

#[test]
fn bad_messages_get_errors_and_the_server_goes_on() {
    let lines =
        ["{", r#"{"id":1,"method":"nope"}"#, r#"{"id":2,"method":"session/prompt","params":{"sessionId":"x"}}"#];
    let answers = Recording::new().jar_with_stdin(&["acp"], lines.join("\n")).success().json_lines();
    assert_eq!(Vec::from_iter(answers.iter().map(|answer| &answer["error"]["code"])), [-32700, -32601, -32602]);
}
