//! `--rerun` on the sessions of other agents.

use std::cell::Cell;

use jar_testkit::{Output, Peer, Reply};
use serde_json::{Value, json};

use crate::record_peers::scripted;
use crate::recording::{Recording, done};
use crate::sandbox::can_confine;

const BROKEN: &str = "one\nBUG\n";
const TEST: &str = "sh test.sh";

/// Sends the hooks that Claude Code and Codex send.
pub(super) struct Hooked<'a> {
    jar: &'a Recording,
    agent: &'static str,
    calls: Cell<u32>,
}

impl<'a> Hooked<'a> {
    pub(super) fn begin(jar: &'a Recording, agent: &'static str) -> Self {
        let hooked = Self { jar, agent, calls: Cell::new(0) };
        hooked.hook("UserPromptSubmit", json!({"prompt": "go"}));
        hooked
    }

    fn hook(&self, event: &str, mut payload: Value) {
        (payload["hook_event_name"], payload["session_id"]) = (event.into(), "one".into());
        payload["cwd"] = json!(self.jar.project());
        self.jar.jar_with_stdin(&["hook", self.agent], payload.to_string()).success();
    }

    fn around(&self, mut call: Value, effect: &str) {
        self.calls.set(self.calls.get() + 1);
        if call["tool_use_id"].is_null() {
            call["tool_use_id"] = format!("c{}", self.calls.get()).into();
        }
        self.hook("PreToolUse", call.clone());
        let ran = self.jar.start(self.jar.program("sh").args(["-c", effect])).wait();
        if let (Some(code @ 1..), "claude") = (ran.code(), self.agent) {
            call["error"] = format!("Exit code {code}\n{}", ran.stdout()).into();
            return self.hook("PostToolUseFailure", call);
        }
        call["tool_response"] = ran.stdout().into();
        self.hook("PostToolUse", call);
    }

    /// `effect` is a shell line that does what the agent's tool would.
    pub(super) fn call(&self, tool: &str, input: &Value, effect: &str) {
        self.around(json!({"tool_name": tool, "tool_input": input}), effect);
    }

    pub(super) fn shell(&self, command: &str) {
        self.call("Bash", &json!({"command": command}), command);
    }

    pub(super) fn export(&self, path: &str) {
        self.hook("Stop", json!({"last_assistant_message": "Done."}));
        self.jar.jar(&["export", "1", "-o", path]).success();
    }
}

fn project() -> Recording {
    let jar = Recording::new();
    jar.write("notes", BROKEN);
    jar.write("test.sh", "! grep -q BUG notes\n");
    jar.write("sub/keep", "");
    jar
}

pub(super) fn rerun(jar: &Recording, reference: &str, more: &[&str]) -> Output {
    let confinement: &[&str] = if can_confine() { &[] } else { &["--unconfined"] };
    jar.jar(&[&["replay", reference, "--rerun"], confinement, more].concat())
}

#[track_caller]
fn assert_catches_the_bug_coming_back(jar: &Recording, reference: &str) {
    let final_checks = ["--onto", ".", "--final-checks"];
    rerun(jar, reference, &final_checks).success().stdout_has("1 final check passed");
    rerun(jar, reference, &["--onto", "."]).success();
    let fixed = jar.read("notes");
    jar.write("notes", BROKEN);
    rerun(jar, reference, &final_checks).exits(1).stdout_has("regression").stdout_has(TEST);
    rerun(jar, reference, &["--onto", ".", "--expect", TEST]).success();
    jar.write("notes", fixed);
}

fn a_real_session_reruns(peer: Peer, edit: impl Fn(&str) -> Vec<Reply>) {
    let mut jar = project();
    let edits = edit(jar.path("notes").to_str().unwrap());
    let rest = [peer.shell("cp notes sub/copy"), peer.shell(TEST), done()];
    let model = scripted([peer.shell(TEST)].into_iter().chain(edits).chain(rest));
    let Some(_installed) = peer.install(&mut jar, &model) else { return };
    let ran = jar.jar(&[vec!["record", "--"], peer.headless("mend it")].concat());
    assert_eq!(jar.read("sub/copy"), "one\ntwo\n", "{ran}");
    let bundle = jar.tmp().join("a.replay").to_str().unwrap().to_owned();
    jar.jar(&["export", "1", "-o", &bundle]).success();
    rerun(&jar, "1", &["--strict", "--expect", "cmp notes sub/copy"]).success().stdout_has("4 calls rerun");
    assert_catches_the_bug_coming_back(&jar, &bundle);
}

#[test]
fn claude() {
    a_real_session_reruns(Peer::Claude, |path| {
        let edit = json!({"file_path": path, "old_string": "BUG", "new_string": "two"});
        vec![Reply::calling("Read", json!({"file_path": path})), Reply::calling("Edit", edit)]
    });
}

#[test]
fn codex() {
    let patch = "apply_patch <<'E'\n*** Begin Patch\n*** Update File: notes\n@@\n one\n-BUG\n+two\n*** End Patch\nE\n";
    a_real_session_reruns(Peer::Codex, |_| vec![Peer::Codex.shell(patch)]);
}

#[test]
fn pi() {
    let edit = json!({"path": "notes", "edits": [{"oldText": "BUG", "newText": "two"}]});
    a_real_session_reruns(Peer::Pi, |_| vec![Reply::calling("edit", edit.clone())]);
}

#[test]
fn opencode() {
    a_real_session_reruns(Peer::Opencode, |path| {
        let edit = json!({"filePath": path, "oldString": "BUG", "newString": "two"});
        vec![Reply::calling("read", json!({"filePath": path})), Reply::calling("edit", edit)]
    });
}

#[test]
fn gemini() {
    a_real_session_reruns(Peer::Gemini, |path| {
        let edit = json!({"file_path": path, "old_string": "BUG", "new_string": "two", "instruction": "mend"});
        vec![Reply::calling("replace", edit)]
    });
}

#[test]
fn copilot() {
    a_real_session_reruns(Peer::Copilot, |path| {
        vec![Reply::calling("edit", json!({"path": path, "old_str": "BUG", "new_str": "two"}))]
    });
}

#[test]
fn directories_and_subagents_are_followed_and_the_rest_comes_from_the_snapshots() {
    let jar = project();
    let agent = Hooked::begin(&jar, "claude");
    agent.call("mcp__notes__make", &json!({}), "echo made > made");
    agent.call("Write", &json!({"file_path": "formatted", "content": "a=1"}), "echo 'a = 1' > formatted");
    agent.call("Write", &json!({"file_path": jar.tmp().join("plan"), "content": "x"}), "true");
    agent.call("Bash", &json!({"command": "grep absent notes"}), "true");
    agent.shell("cd sub");
    agent.call("Bash", &json!({"command": "cat ../made ../formatted > both"}), "cat made formatted > sub/both");
    let command = "cp sub/both last";
    agent.around(json!({"tool_name": "Bash", "tool_input": {"command": command}, "agent_id": "7"}), command);
    agent.export("../a.replay");
    rerun(&jar, "../a.replay", &["--expect", "test -s last"])
        .success()
        .stdout_has("4 calls rerun")
        .stdout_has("3 calls not judged");
    assert!(!jar.exists(jar.tmp().join("plan")));
}

#[test]
fn a_command_that_now_writes_something_else_is_named() {
    let jar = project();
    let agent = Hooked::begin(&jar, "codex");
    agent.shell("echo same > a");
    agent.call("Bash", &json!({"command": "echo now > b"}), "echo then > b");
    agent.export("../a.replay");
    let line = rerun(&jar, "1", &["--json"]).exits(1).json();
    assert_eq!(line["seq"], jar.fields("tool_call", "seq")[1], "{line}");
    // These hooks show no exit code.
    rerun(&jar, "1", &["--final-checks"]).exits(1).stdout_has("skipped");
}

#[test]
fn a_script_of_codex_reruns_with_or_without_its_hooks() {
    let patch = "*** Begin Patch\n*** Update File: notes\n@@\n one\n-BUG\n+two\n*** Delete File: sub/keep\n\
        *** Update File: old\n*** Move to: sub/new\n@@\n-x\n+y\n*** End Patch";
    let script = format!(
        "await tools.exec_command({{cmd: {TEST:?}}}); await tools.apply_patch({patch:?});\n\
        if (false) await tools.exec_command({{cmd: 'rm notes'}});\n\
        await tools.exec_command({{cmd: ['cp', 'new', 'copy'].join(' '), workdir: 'sub'}}); await tools.exec_command({{cmd: {TEST:?}}});"
    );
    for has_hooks in [true, false] {
        let jar = project();
        jar.write("old", "x\n");
        let effect = "sed -i s/BUG/two/ notes && rm old sub/keep && echo y > sub/new";
        if has_hooks {
            let agent = Hooked::begin(&jar, "codex");
            agent.call("apply_patch", &json!({"command": patch}), effect);
            agent.call("Bash", &json!({"command": "cp new copy"}), "cp sub/new sub/copy");
            agent.hook("Stop", json!({"last_assistant_message": "Done."}));
        } else {
            jar.start(jar.program("sh").args(["-c", effect])).wait().success();
        }
        let (began, ended) = ("2020-01-01T00:00:00.000Z", "2099-01-01T00:00:00.000Z");
        let row = |time: &str, kind: &str, payload: Value| {
            format!("{}\n", json!({"timestamp": time, "type": kind, "payload": payload}))
        };
        let ran = |id: &str, command: &str, directory: &str, code: i32| {
            let (command, cwd) = (["bash", "-lc", command], format!("file://{}", jar.path(directory).display()));
            let item = json!({"type": "CommandExecution", "id": id, "command": command, "cwd": cwd, "exit_code": code});
            row(began, "event_msg", json!({"type": "item_completed", "item": item}))
        };
        let output = "Script completed\nWall time 0.1 seconds\nOutput:\n";
        let rows = [
            row(
                began,
                "session_meta",
                json!({"id": "one", "cwd": jar.project(), "timestamp": began, "cli_version": "0.177.3"}),
            ),
            row(
                began,
                "response_item",
                json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "go"}]}),
            ),
            row(
                began,
                "response_item",
                json!({"type": "custom_tool_call", "name": "exec", "call_id": "s", "input": script}),
            ),
            ran("exec-1", TEST, "", 1),
            ran("exec-2", "cp new copy", "sub", 0),
            ran("exec-3", TEST, "", 0),
            row(ended, "response_item", json!({"type": "custom_tool_call_output", "call_id": "s", "output": output})),
        ];
        let file = jar.write(jar.tmp().join("rollout.jsonl"), rows.concat());
        jar.jar(&["import", file.to_str().unwrap()]).success();
        if has_hooks {
            rerun(&jar, "1", &["--expect", "cmp sub/new sub/copy"]).success().stdout_has("7 calls rerun");
        } else {
            rerun(&jar, "1", &[]).exits(1).stdout_has("skipped").stdout_has("--onto");
        }
        assert_catches_the_bug_coming_back(&jar, "1");
    }
}
