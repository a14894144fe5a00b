//! `jar record` and `jar hooks`. A shell script stands in for Claude Code.

use serde_json::{Value, json};

use crate::sandbox::sandbox;

const KEY: &str = "dummy-key-0123456789abcdef";
const AGENT: &str = r#"#!/bin/sh
hook() { printf '{"session_id":"one","cwd":"%s","hook_event_name":"%s"%s}' "$PWD" "$1" "$2" | "$JAR" hook claude; }
call=',"tool_name":"Bash","tool_use_id":"first","tool_input":{"command":"echo hi > made.txt"}'
hook SessionStart
hook UserPromptSubmit ',"prompt":"make it"'
hook PreToolUse "$call"
echo hi > made.txt
hook PostToolUse "$call"',"tool_response":{"stdout":"leaked '"$ANTHROPIC_API_KEY"'"}'
hook Stop
exit 7
"#;

#[test]
fn a_recorded_shell_edit_is_blamed_and_undone() {
    let mut sandbox = sandbox();
    sandbox.set_env("JAR", env!("CARGO_BIN_EXE_jar"));
    sandbox.set_env("ANTHROPIC_API_KEY", KEY);
    // Another process makes the program: one that this process has just written can still be busy.
    let (script, agent) = (sandbox.write("agent.sh", AGENT), sandbox.tmp().join("claude"));
    assert!(sandbox.program("install").arg(script).arg(&agent).status().unwrap().success());

    let ran = sandbox.command(&["record", "--", agent.to_str().unwrap()]).output().unwrap();
    assert_eq!(ran.status.code(), Some(7), "{}", String::from_utf8_lossy(&ran.stderr));
    sandbox.jar(&["blame", "made.txt"]).success().stdout_has("Bash").stdout_has("make it");
    sandbox.jar(&["search", "leaked"]).success().stdout_has("leaked [API key removed]");
    sandbox.jar(&["restore", "1@1", "--yes"]).success();
    assert!(!sandbox.exists("made.txt") && sandbox.exists("agent.sh"));
}

#[test]
fn uninstalling_hooks_gives_back_the_settings() {
    let sandbox = sandbox();
    let own = json!({"theme": "dark", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    let file = sandbox.write(sandbox.home().join(".claude/settings.json"), format!("\u{feff}{own}"));
    let after = |action| {
        sandbox.jar(&["hooks", action, "claude"]).success();
        serde_json::from_str::<Value>(&sandbox.read(&file)).unwrap()
    };
    let installed = after("install");
    assert_eq!(installed["hooks"]["Stop"].as_array().unwrap().len(), 2);
    assert_eq!(after("install"), installed);
    assert_eq!(after("uninstall"), own);
}
