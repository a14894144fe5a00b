//! `jar replay` and `jar demo` on a terminal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jar_testkit::Reply;
use serde_json::json;

use super::pty::{Key, Terminal};
use crate::recording::{Recording, bash, done, paths_under};

impl Terminal {
    #[track_caller]
    pub(crate) fn wait_for_position(&mut self, seq: u64) -> &mut Self {
        self.wait_for(&format!("event {seq} of"))
    }

    #[track_caller]
    pub(crate) fn go_to_end(&mut self, head_seq: u64) -> &mut Self {
        self.wait_for(&format!(" of {head_seq}")).press(Key::End).wait_for_position(head_seq)
    }

    #[track_caller]
    fn leave_viewer(&mut self) {
        assert_eq!(self.type_text("q").wait_for_exit(), 0, "{}", self.screen());
    }
}

fn contents(directory: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    paths_under(directory).into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect()
}

#[test]
fn viewing_runs_nothing_and_changes_nothing() {
    let jar = Recording::new();
    jar.play(&["count"], [bash("echo ran-$((6*7)) >> runs"), done()]).success();
    let (head_seq, before) = (jar.events().len() as u64, contents(jar.root()));
    let mut terminal = jar.on_terminal(&["replay", "1"]);
    terminal.go_to_end(head_seq);
    for seq in (1..head_seq).rev() {
        terminal.press(Key::Tab).press(Key::Left).wait_for_position(seq);
    }
    terminal.leave_viewer();
    assert!(contents(jar.root()) == before, "a file in the store, the home or the project changed");
    assert_eq!(jar.server.requests().len(), 2);
}

#[test]
fn the_viewer_follows_a_session_that_another_process_writes() {
    let jar = Recording::new();
    let writer = jar.begin(&["take your time"], [Reply::text("Here at last.").hang_before_headers()]);
    jar.server.wait_for_hang();
    let mut terminal = jar.on_terminal(&["replay", "1"]);
    terminal.go_to_end(jar.events().len() as u64).type_text("f").wait_for("follow");
    jar.server.release();
    writer.wait().success();
    terminal.wait_for("Here at last.").wait_for_position(jar.events().len() as u64).leave_viewer();
    jar.assert_all_check();
}

#[test]
fn the_demo_plays_live_and_ends_in_the_viewer() {
    let mut jar = Recording::new();
    let mut terminal = jar.on_terminal(&["demo", "--set", "ui.icons=ascii"]);
    terminal
        .wait_for("| > Add to this run")
        .wait_for("FAIL: the mean")
        .wait_for("exit code 2")
        .wait_for("Replay event")
        .leave_viewer();
    terminal.wait_for("Try next").wait_for("record -- claude");
    assert!(jar.server.received().is_empty() && !jar.jar_home().exists());
    let scratch = fs::read_dir(jar.tmp()).unwrap().next().unwrap().unwrap().path();
    jar.set_env("JAR_HOME", scratch.join("store"));
    jar.jar(&["-C", scratch.join("project").to_str().unwrap(), "replay", "tidy", "--check"]).success();
}

#[test]
fn seeks_back_and_forth_in_a_long_session_show_the_state_of_that_event() {
    let jar = Recording::new();
    jar.write("notes", "one\n");
    let read = |limit: u32| json!({"path": "notes", "limit": limit});
    let steps = (1..=50).map(|step| Reply::text(format!("Step {step}.")).call("read", read(step)));
    jar.play(&["keep reading"], steps.chain([done()])).success();
    let responses = jar.fields("model_response", "seq");
    let mut terminal = jar.on_terminal(&["replay", "1"]);
    terminal.go_to_end(jar.events().len() as u64).type_text("T");
    for step in [45, 20, 19, 40, 3] {
        let seq = responses[step - 1].as_u64().unwrap();
        terminal.submit(&format!(":{seq}")).wait_for_position(seq).wait_for(&format!("Step {step}."));
        assert!(!terminal.screen().contains(&format!("Step {}.", step + 1)), "{}", terminal.screen());
    }
    terminal.leave_viewer();
}
