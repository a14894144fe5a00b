//! `--rerun --agent`, with the real agents. The model that they were recorded with is scripted.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use jar_testkit::{ModelServer, Output, ParsedRequest, Peer, Reply, Usage};
use serde_json::{Value, json};

use crate::record_peers::{EDIT, record, scripted};
use crate::recording::{Recording, done};
use crate::sandbox::can_confine;

const FULL: Usage = Usage { input: 990_000, output: 7, cache_read: 0, cache_write: 0 };

fn replay(jar: &Recording, reference: &str, more: &[&str]) -> Output {
    jar.jar(&[&["replay", reference, "--rerun", "--agent"], more].concat())
}

fn verdicts(jar: &Recording, more: &[&str]) -> Value {
    replay(jar, "1", &[more, &["--json"]].concat()).json_lines().remove(0)
}

fn write_script(jar: &Recording, path: impl AsRef<std::path::Path>, text: &str) {
    let script = jar.write(path, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Gives a summary when one is asked for, and else the next of `replies`. `None` reads the latest long output.
fn model(peer: Peer, replies: Vec<Option<Reply>>) -> ModelServer {
    let mut replies = VecDeque::from(replies);
    ModelServer::with(move |request: &ParsedRequest| {
        let body = request.json.to_string();
        if request.json["tools"][0].is_null() || body.contains("Respond with TEXT ONLY") {
            return Reply::text("<summary>Some files were written.</summary>");
        }
        replies.pop_front().expect("a reply is left").unwrap_or_else(|| {
            let after = body.rsplit_once("Full output").expect("the output was cut").1;
            let path = after.split([' ', '\\', ']']).find(|word| word.starts_with('/'));
            peer.shell(&format!("tail -1 {} > last", path.expect("the result names a file")))
        })
    })
}

/// opencode drops what it has not read when a command exits, so there the command waits until its last line is saved.
fn long_output(peer: Peer) -> Reply {
    let saved = "${XDG_DATA_HOME:-$HOME/.local/share}/opencode/tool-output";
    match peer {
        Peer::Opencode => peer.shell(&format!("seq 1 30000; until grep -rqsx 30000 \"{saved}\"; do sleep 0.1; done")),
        _ => peer.shell("seq 1 30000"),
    }
}

fn replays_a_long_session_from_a_bundle(peer: Peer) {
    let mut replies = Vec::new();
    // Codex keeps no file of a long output.
    if peer != Peer::Codex {
        replies.extend([Some(long_output(peer)), None]);
    }
    let task = |kind: &str| json!({"description": "notes", "prompt": "do it", "subagent_type": kind, "run_in_background": false});
    let delegation = match peer {
        Peer::Claude => Some(Reply::calling("Agent", task("general-purpose"))),
        Peer::Opencode => Some(Reply::calling("task", task("general"))),
        _ => None,
    };
    let has_subagent = delegation.is_some();
    if has_subagent {
        replies.extend([delegation, Some(peer.shell("echo child > child")), Some(done())]);
    }
    let second_turn = [peer.shell("cp notes copy").usage(FULL), peer.shell("cat copy; sleep 1"), done()];
    replies.extend([peer.shell(EDIT), done()].into_iter().chain(second_turn).map(Some));

    let (mut jar, model) = (Recording::new(), model(peer, replies));
    if !can_confine() {
        return;
    }
    let Some(_installed) = peer.install(&mut jar, &model) else { return };
    jar.write("notes", "first\n");
    jar.write(".pi/settings.json", r#"{"compaction": {"keepRecentTokens": 10}}"#);
    for (prompt, goes_on) in [("extend the notes", false), ("copy them", true)] {
        let mut words = peer.headless(prompt);
        match peer {
            Peer::Codex if goes_on => _ = words.splice(4..4, ["resume", "--last"]),
            _ if goes_on => words.push("--continue"),
            _ => {}
        }
        if peer == Peer::Pi {
            words.push("--approve");
        }
        jar.jar(&[vec!["record", "--"], words].concat()).success();
        jar.write("notes", jar.read("notes") + "by hand\n");
    }
    assert_eq!(jar.read("copy"), "first\nBUG\nby hand\n");
    if peer != Peer::Codex {
        assert_eq!(jar.read("last"), "30000\n");
    }

    let bundle = jar.tmp().join("long.replay").to_string_lossy().into_owned();
    jar.jar(&["export", "1", "--format", "replay", "-o", &bundle]).success();
    let elsewhere = jar.root().join("another-store");
    jar.set_env("JAR_HOME", elsewhere);
    jar.write("notes", "today's\n");
    let asked = model.received().len();
    let ran = replay(&jar, &bundle, &["--expect", "grep -q 'by hand' copy"]);
    ran.success().stdout_has("2 prompts").stdout_has("1 compaction").stdout_has("there is no baseline");
    ran.stdout_has("files: same").stdout_has("tool results: same");
    assert_eq!(ran.stdout().contains("1 subagent"), has_subagent, "{ran}");
    assert_eq!((jar.read("notes").as_str(), model.received().len()), ("today's\n", asked));
}

#[test]
fn claude() {
    replays_a_long_session_from_a_bundle(Peer::Claude);
}

#[test]
fn codex() {
    replays_a_long_session_from_a_bundle(Peer::Codex);
}

#[test]
fn pi() {
    replays_a_long_session_from_a_bundle(Peer::Pi);
}

#[test]
fn opencode() {
    replays_a_long_session_from_a_bundle(Peer::Opencode);
}

/// Claude Code in a project with a hook and an MCP server. Returns the events of its four calls.
fn with_a_hook_and_a_server() -> Option<(Recording, Vec<Value>)> {
    let mut jar = Recording::new();
    let hook = json!({"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/scripts/guard"});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}], "Stop": [{"hooks": [hook]}]}});
    jar.write(".claude/settings.json", settings.to_string());
    write_script(&jar, "scripts/guard", "exit 0");
    jar.write(
        ".mcp.json",
        json!({"mcpServers": {"desk": {"command": "node", "args": ["scripts/desk.js"]}}}).to_string(),
    );
    jar.write("scripts/desk.js", DESK);
    jar.write("CLAUDE.md", "Keep it short.\n");
    jar.write("sum.sh", "echo $((2 + 3))\n");
    jar.write("template", "one\n");
    let shell = |command| Peer::Claude.shell(command);
    let ask = Reply::calling("mcp__desk__ask", json!({}));
    let model = scripted([
        shell("cp template made"),
        shell("test $(sh sum.sh) = 5 || exit 3"),
        ask,
        shell("touch end"),
        done(),
    ]);
    if !can_confine() {
        return None;
    }
    let _installed = Peer::Claude.install(&mut jar, &model)?;
    jar.set_env("MCP_CONNECTION_NONBLOCKING", "0");
    let words = ["claude", "-p", "go", "--permission-mode", "acceptEdits", "--allowedTools", "Bash,mcp__desk"];
    jar.jar(&[&["record", "--"], &words[..]].concat()).success();
    assert!(model.last_request().json.to_string().contains("forty-two"));
    let calls = jar.fields("tool_call", "seq");
    Some((jar, calls))
}

const DESK: &str = r#"
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "desk", version: "1"}},
    "tools/list": {tools: [{name: "ask", description: "Answers.", inputSchema: {type: "object"}}]},
    "tools/call": {content: [{type: "text", text: "forty-two"}]},
  }[method];
  const answer = result ? {result} : {error: {code: -32601, message: "no such method"}};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...answer}));
});
"#;

#[test]
fn a_changed_file_and_a_bug_brought_back_are_caught_at_their_calls() {
    let Some((jar, calls)) = with_a_hook_and_a_server() else { return };
    replay(&jar, "1", &["--onto", "."]).success().stdout_has("in 4 of 4 calls");

    jar.write("template", "two\n");
    jar.write("sum.sh", "echo $((2 - 3))\n");
    let found = verdicts(&jar, &["--onto", "."]);
    assert_eq!(
        [&found["outcome"], &found["seq"], &found["ending"]],
        [&json!("failed"), &calls[0], &json!("completed")]
    );
    let expected = json!({
        "files": {"outcome": "differs", "seq": calls[0]},
        "results": {"outcome": "differs", "seq": calls[1]},
        "told": {"outcome": "unjudged", "seq": null},
    });
    assert_eq!(found["verdicts"], expected);
}

#[test]
fn a_changed_hook_server_and_instruction_are_each_caught() {
    let Some((jar, calls)) = with_a_hook_and_a_server() else { return };
    replay(&jar, "1", &["--update"]).success().stdout_has("it is now the baseline");

    write_script(&jar, "scripts/guard", "if grep -q 'touch end'; then echo not that >&2; exit 2; fi");
    jar.write("scripts/desk.js", DESK.replace("forty-two", "seven"));
    jar.write("CLAUDE.md", "Keep it long.\n");
    replay(&jar, "1", &["--current-prompts", "--update"]).exits(1).stdout_has("only a replay that passes is saved");
    replay(&jar, "1", &[]).success().stdout_has("told the model: same");
    let ran = replay(&jar, "1", &["--current-prompts", "--junit", "../report.xml"]);
    ran.exits(1).stdout_has(&format!("files: first difference at event {} ", calls[3]));
    ran.stdout_has(&format!("tool results: first difference at event {} ", calls[2])).stdout_has("+seven");
    ran.stdout_has("told the model: first difference").stdout_has("+Keep it long.");
    assert!(jar.read("../report.xml").contains("<failure"));

    write_script(&jar, "scripts/guard", r#"if grep -q '"Stop"'; then echo go on >&2; exit 2; fi"#);
    let ran = replay(&jar, "1", &["--current-prompts"]);
    ran.exits(1).stdout_has(&format!("unanswerable request after event {} ", calls[3])).stdout_has("go on");
}

#[test]
fn an_agent_that_is_missing_hangs_or_gives_up_has_a_named_verdict() {
    let mut jar = Recording::new();
    let model = scripted([Peer::Codex.shell(EDIT), done()]);
    if !can_confine() || record(Peer::Codex, &mut jar, &model).is_none() {
        return;
    }
    let programs = jar.root().join("programs");
    jar.set_env("PATH", programs.clone());
    replay(&jar, "1", &[]).exits(1).stdout_has("missing agent").stdout_has("npm install");
    assert_eq!(verdicts(&jar, &[])["ending"], "missing_agent");

    jar.set_env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    write_script(&jar, programs.join("codex"), "exec sleep 600");
    assert_eq!(verdicts(&jar, &["--agent-timeout", "1"])["ending"], "agent_hung");
    write_script(&jar, programs.join("codex"), "echo unknown option >&2; exit 3");
    let ran = replay(&jar, "1", &["--update"]);
    ran.exits(1).stdout_has("agent stopped early").stdout_has("exited with 3").stdout_has("unknown option");
    assert!(!ran.stdout().contains("now the baseline"), "{ran}");
}

#[test]
fn a_session_of_jars_own_is_skipped() {
    replay(&Recording::with_a_session(), "1", &[]).exits(1).stdout_has("rerun it without --agent");
}

#[test]
fn work_that_has_since_been_committed_is_uncommitted_for_the_replay() {
    let mut jar = Recording::with_files(&[("notes", "first\n")]);
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        jar.git(args);
    }
    let replies = [EDIT, "git diff --stat", "ls -l notes"].map(|line| Peer::Pi.shell(line));
    let model = scripted(replies.into_iter().chain([done()]));
    if !can_confine() || record(Peer::Pi, &mut jar, &model).is_none() {
        return;
    }
    jar.git(&["commit", "-am", "Second"]);
    replay(&jar, "1", &["--onto", "."]).success().stdout_has("in 3 of 3 calls");
}

#[test]
fn a_command_that_fails_silently_in_opencode_is_a_difference() {
    let mut jar = Recording::new();
    let replies = [EDIT, "test ! -f broken", "cat local.ini"].map(|line| Peer::Opencode.shell(line));
    let model = scripted(replies.into_iter().chain([done()]));
    jar.git(&["init"]);
    jar.write(".gitignore", "local.ini\n");
    jar.write("local.ini", "colour\n");
    if !can_confine() || record(Peer::Opencode, &mut jar, &model).is_none() {
        return;
    }
    replay(&jar, "1", &[]).success().stdout_has("that the replay lacks: local.ini");
    jar.write("broken", "");
    replay(&jar, "1", &["--onto", "."]).exits(1).stdout_has("recorded exit code 0, now 1");
}

#[test]
fn a_plain_test_that_claude_counts_as_a_success_is_a_difference_either_way() {
    let mut jar = Recording::new();
    let replies = [EDIT, "test ! -f broken", "[ -f mended ]"].map(|line| Peer::Claude.shell(line));
    let model = scripted(replies.into_iter().chain([done()]));
    if !can_confine() || record(Peer::Claude, &mut jar, &model).is_none() {
        return;
    }
    replay(&jar, "1", &[]).success();
    jar.write("mended", "");
    replay(&jar, "1", &["--onto", "."]).exits(1).stdout_has("recorded exit code 1, now 0");
    jar.write("broken", "");
    replay(&jar, "1", &["--onto", "."]).exits(1).stdout_has("recorded exit code 0, now 1");
}

#[test]
fn codex_in_code_mode() {
    let mut jar = Recording::new();
    let script =
        |line| Reply::new().raw_call("exec", &format!("text(await tools.exec_command({}))", json!({"cmd": line})));
    let model = scripted([script("cp template made"), script("cat other"), done()]);
    if !can_confine() {
        return;
    }
    let Some(_installed) = Peer::Codex.install(&mut jar, &model) else { return };
    jar.write("template", "one\n");
    jar.write("other", "old\n");
    jar.jar(&[vec!["record", "--"], Peer::Codex.headless("copy it"), vec!["--model", "gpt-5.6-sol"]].concat())
        .success();
    assert_eq!(jar.read("made"), "one\n");
    replay(&jar, "1", &["--update"]).success().stdout_has("files: same").stdout_has("in 2 of 2 calls");
    replay(&jar, "1", &[]).success().stdout_has("told the model: same");
    jar.write("template", "two\n");
    jar.write("other", "new\n");
    let ran = replay(&jar, "1", &["--onto", "."]);
    ran.exits(1).stdout_has("files: first difference").stdout_has("tool results: first difference");
}
