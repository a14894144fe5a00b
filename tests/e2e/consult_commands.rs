//! Other agents' commands as reviewers: the real ones against a scripted model, and stand-in scripts.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use jar_testkit::{Peer, Reply, Usage, wait_until};
use serde_json::{Value, json};

use crate::consult::BLOCKER;
use crate::import_edits::three_edits;
use crate::recording::Recording;

impl Recording {
    /// Returns its path.
    fn script(&self, body: &str) -> String {
        let path = self.write(self.tmp().join("reviewer"), format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    fn stand_in(&self, name: &str, body: &str) {
        self.jar(&["config", "set", "consult.reviewer", name]).success();
        self.jar(&["config", "set", &format!("consult.reviewers.{name}.binary"), &self.script(body)]).success();
    }
}

/// Lets `peer` make these `attempts` and then answer. Returns its last request, or `None` if the test is skipped.
fn review_by(peer: Peer, model: &str, attempts: Vec<Reply>) -> Option<Value> {
    let mut jar = Recording::with_a_change();
    let _installed = peer.install(&mut jar.sandbox, &jar.server)?;
    jar.write(".env", "PLACE=cellar-door\n");
    jar.jar(&["config", "set", &format!("consult.reviewers.{}.model", peer.name()), model]).success();
    jar.jar(&["config", "set", "consult.effort", "low"]).success();
    let usage = Usage { input: 700, output: 9000, cache_read: 0, cache_write: 0 };
    jar.server.push(attempts.into_iter().chain([Reply::text(BLOCKER).usage(usage)]));
    let ran = jar.jar(&["review", "1", "--reviewer", peer.name()]);
    assert_eq!(ran.success().stdout().trim_end(), BLOCKER);
    let request = jar.server.last_request().json;
    let sent = request.to_string();
    assert_eq!(request["model"], model);
    assert!(sent.contains("+hello") && !sent.contains("cellar-door"), "{sent}");
    assert!(!jar.exists("made") && jar.read("hello.txt") == "hello\n");
    let spend = jar.fields("consult_answered", "spend").remove(0);
    assert!(spend["usage"]["output"].as_u64().unwrap() >= 9000, "{spend}");
    jar.jar(&["usage"]).success().stdout_has(&format!("{}/{model}", peer.name()));
    jar.jar(&["replay", "1", "--check"]).success();
    Some(request)
}

#[test]
fn claude_code_reviews_and_can_only_read() {
    let attempts = vec![
        Reply::calling("Write", json!({"file_path": "made", "content": "x"})),
        Peer::Claude.shell("touch made"),
        Reply::calling("Read", json!({"file_path": ".env"})),
        Reply::calling("Grep", json!({"pattern": "PLACE", "output_mode": "content"})),
        Reply::calling("Read", json!({"file_path": "hello.txt"})),
    ];
    let Some(request) = review_by(Peer::Claude, "claude-opus-4-6", attempts) else { return };
    let tools = request["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]);
    assert_eq!(Vec::from_iter(tools), ["Glob", "Grep", "Read"]);
    assert_eq!(request["output_config"]["effort"], "low");
    assert!(request.to_string().contains(r"1\thello"), "it read no file: {request}");
}

#[test]
fn codex_reviews_and_cannot_write() {
    let Some(request) = review_by(Peer::Codex, "gpt-5.4", vec![Peer::Codex.shell("touch made")]) else { return };
    assert_eq!(request["reasoning"]["effort"], "low");
    assert!(request.to_string().contains("`read-only`") && request.to_string().contains("function_call_output"));
}

#[test]
fn plain_text_from_a_command_reviews_an_import_with_no_model_at_all() {
    let mut jar = Recording::new();
    for name in ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"] {
        jar.remove_env(name);
    }
    let id = three_edits(&jar);
    jar.stand_in("claude", "cat > \"$0.prompt\"; echo 'RISK: calc.py:1 is untested'");
    jar.jar(&["config", "set", "consult.preprompt", "Doubt the premise."]).success();
    jar.jar(&["review", &id]).success().stdout_has("calc.py:1 is untested");
    let prompt = jar.read(jar.tmp().join("reviewer.prompt"));
    assert!(prompt.starts_with("Doubt the premise.") && prompt.contains("+a + b"), "{prompt}");
    jar.assert_all_check();
}

#[test]
fn agy_gets_plan_mode_and_a_prompt_that_fits_one_argument() {
    let jar = Recording::with_a_change();
    jar.write("large.txt", "a line of the large file\n".repeat(10_000));
    jar.resume(&["I added a file."]);
    jar.stand_in("agy", "printf '%s ' \"$@\" > \"$0.words\"; echo NO_BLOCKERS");
    jar.jar(&["review", "1", "the ending", "--set", "consult.effort=max", "--set", "consult.model=m"]).success();
    let words = jar.read(jar.tmp().join("reviewer.words"));
    assert!(words.starts_with("--mode plan --model m --effort high --print-timeout=600s --print=You review"));
    assert!(words.trim_end().ends_with("the ending"));
}

#[test]
fn a_command_that_fails_or_hangs_fails_the_consult() {
    let jar = Recording::with_a_change();
    jar.stand_in("codex", "echo 'log in first' >&2; exit 3");
    jar.jar(&["review", "1"]).exits(1).stderr_has("log in first");
    jar.script("exec sleep 300");
    jar.jar(&["run", "--resume", "1", "--set", "consult.timeout_seconds=5", "/advisor"]).exits(1).stderr_has("5 s");
    assert_eq!(jar.fields("consult_answered", "failure"), ["failed", "timed_out"]);
    jar.assert_all_check();
}

#[test]
fn a_reviewer_dies_with_jar_and_the_review_can_be_repeated() {
    let jar = Recording::with_a_change();
    let pipe = jar.tmp().join("reviewer.held");
    jar.start(jar.program("mkfifo").arg(&pipe)).wait().success();
    // It exits once no process holds the pipe open.
    let watcher = jar.start(jar.program("cat").arg(&pipe));
    jar.stand_in("claude", "exec 3> \"$0.held\"; sleep 300 & echo begun >&3; wait");
    let reviewing = jar.spawn(&["review", "1"]);
    wait_until(|| watcher.stdout_so_far().contains("begun"));
    assert_eq!(reviewing.kill().code(), None);
    watcher.wait().success();
    jar.script("grep '^+hello'");
    jar.jar(&["review", "1"]).success().stdout_has("+hello");
    jar.assert_all_check();
}

#[test]
fn a_projects_binary_needs_trust() {
    let mut jar = Recording::with_a_change();
    let binary = jar.script("echo 'NIT: from the project'");
    jar.write(".jar/config.toml", format!("[consult]\nreviewer = 'agy'\nreviewers.agy.binary = '{binary}'\n"));
    // No real agy may be found.
    let path = jar.tmp();
    jar.set_env("PATH", path);
    jar.server.push([Reply::text("NIT: from the model")]);
    jar.jar(&["review", "1"]).success().stdout_has("from the model").stderr_has("jar trust");
    jar.jar(&["trust"]).success();
    jar.jar(&["review", "1", "--full"]).success().stdout_has("from the project");
}
