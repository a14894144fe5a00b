//! Verdicts that say what was judged, today's project under `--check`, and reruns of other agents' sessions.

mod final_checks;
mod foreign;
mod today;
mod workflow;

use serde_json::json;

use crate::recording::{Recording, bash, done};
use crate::sandbox::can_confine;
use foreign::Hooked;

#[test]
fn a_session_of_which_nothing_was_judged_is_skipped_and_alone_fails_the_run() {
    let jar = Recording::new();
    let agent = Hooked::begin(&jar, "claude");
    agent.call("Read", &json!({"file_path": "a"}), "true");
    agent.export("fixtures/a.replay");
    for mode in ["--check", "--rerun"] {
        let ran = jar.jar(&["replay", "fixtures", mode, "--junit", "j.xml"]);
        ran.exits(1).stdout_has("a.replay: skipped, ").stderr_has("nothing was judged");
        let xml = jar.read("j.xml");
        assert!(xml.contains(r#"failures="0" errors="0" skipped="1""#) && xml.contains("<skipped message="), "{xml}");
    }
    jar.play(&["go"], [bash("echo x > x"), done()]).success();
    jar.jar(&["export", "1", "-o", "fixtures/b.replay"]).success();
    for mode in ["--check", "--rerun"].into_iter().filter(|mode| *mode == "--check" || can_confine()) {
        jar.jar(&["replay", "fixtures", mode]).success().stdout_has("1 of 2 sessions passed, 1 skipped");
        let lines = jar.jar(&["replay", "fixtures", mode, "--json"]).success().json_lines();
        let facts = Vec::from_iter(lines.iter().map(|line| json!([line["session"], line["outcome"], line["seq"]])));
        assert_eq!(
            facts,
            [json!(["fixtures/a.replay", "skipped", null]), json!(["fixtures/b.replay", "passed", null])]
        );
        jar.jar(&["replay", "fixtures", mode, "--shard", "3/3"]).exits(1).stderr_has("holds no session");
    }
}

#[test]
fn a_failure_in_json_names_its_event_or_its_error() {
    let jar = Recording::with_a_session();
    jar.write("AGENTS.md", "New.\n");
    let line = jar.jar(&["replay", "1", "--check", "--current-prompts", "--json"]).exits(1).json();
    assert_eq!([&line["outcome"], &line["seq"]], [&json!("failed"), &jar.fields("prefix_set", "seq")[0]]);
    jar.write("bad.replay", "no bundle");
    let ran = jar.jar(&["replay", "bad.replay", "--check", "--json"]);
    assert!(ran.code() != Some(0) && ran.json()["outcome"] == "failed" && ran.json()["error"].is_string(), "{ran}");
    jar.jar(&["replay", "1", "--unconfined"]).exits(2);
}
