//! Permission cards through `jar run`.

use jar_testkit::{Reply, skip};
use serde_json::json;

use crate::recording::{Recording, bash, done};
use crate::sandbox::can_confine;
use crate::workflow::write;

fn in_mode(mode: &str) -> Recording {
    let recording = Recording::new();
    recording.jar(&["config", "set", "permissions.mode", mode]).success();
    recording
}

/// A directory outside the workspace, wherever the build is: of the temporary ones, only `$TMPDIR` stays writable.
fn with_outside_directory() -> (Recording, tempfile::TempDir) {
    let recording = in_mode("workspace");
    recording.jar(&["config", "remove", "permissions.writable", "/tmp", "/var/tmp"]).success();
    (recording, tempfile::tempdir_in(std::fs::canonicalize(env!("CARGO_TARGET_TMPDIR")).unwrap()).unwrap())
}

#[test]
fn a_resume_at_an_approval_asks_again_and_has_run_nothing() {
    let recording = in_mode("ask");
    let reply = Reply::text("Half an answer.").call("bash", json!({"command": "echo ran >> calls"}));
    recording.play(&["go"], [reply]).exits(4).stdout_has("echo ran >> calls");
    recording.jar(&["run", "--resume", "1"]).exits(4).stdout_has("echo ran >> calls");
    recording.jar(&["replay", "1"]).success().stdout_has("Half an answer.");
    assert!(!recording.exists("calls"));
    recording.answer(&["allow"], [done()]).success();
    assert_eq!(recording.read("calls"), "ran\n");
    recording.assert_replays_exactly();
}

#[test]
fn ask_mode_asks_for_each_change_until_always() {
    let recording = in_mode("ask");
    recording.play(&["go"], [bash("ls"), write("a")]).exits(4);
    recording.answer(&["deny", "not that one"], [write("b")]).exits(4);
    assert!(recording.server.last_request().last_result().contains("not that one"));
    recording.answer(&["always"], [write("c"), done()]).success();
    recording.play(&["--resume", "1", "more"], [write("d"), done()]).success();
    assert_eq!(["a", "b", "c", "d"].map(|path| recording.exists(path)), [false, true, true, true]);
    recording.assert_replays_exactly();
}

#[test]
fn without_a_sandbox_a_command_that_may_write_asks() {
    let mut recording = in_mode("workspace");
    recording.set_env("JAR_SANDBOX", "off");
    recording.play(&["go"], [write("a"), bash("cat a"), bash("touch b")]).exits(4).stdout_has("no sandbox");
    recording.answer(&["always"], [bash("touch c"), bash("rm a")]).exits(4);
    recording.answer(&["dismiss"], []).success();
    assert!(["a", "b", "c"].iter().all(|path| recording.exists(path)));
    recording.assert_replays_exactly();
}

#[test]
fn a_write_outside_the_workspace_asks() {
    let (recording, outside) = with_outside_directory();
    let [first, second] = ["a", "b"].map(|name| outside.path().join(name));
    recording.play(&["go"], [write(first.to_str().unwrap())]).exits(4).stdout_has("outside the project");
    assert!(!first.exists());
    recording.answer(&["always"], [write(second.to_str().unwrap()), done()]).success();
    assert!(first.exists() && second.exists());
    recording.assert_replays_exactly();
}

#[test]
fn a_command_leaves_the_workspace_only_when_allowed() {
    let (recording, outside) = with_outside_directory();
    if !can_confine() {
        return skip("this machine has no sandbox");
    }
    let file = outside.path().join("a");
    let command = format!("touch inside '{}'", file.display());
    let again = Reply::calling("bash", json!({"command": command, "unsandboxed": true}));
    recording.play(&["go"], [bash(&command), again]).exits(4);
    assert!(recording.exists("inside") && !file.exists());
    recording.answer(&["allow"], [done()]).success();
    assert!(file.exists());
    recording.assert_replays_exactly();
}
