//! Replaying what `jar run` recorded.

use std::fs;

use jar_testkit::Reply;

use crate::recording::{Recording, bash, done};

fn record_a_retry_and_a_change(recording: &Recording) {
    let replies = [bash("echo ran >> calls"), Reply::http_error(529, "overloaded").retry_after_ms(1), done()];
    recording.play(&["change it"], replies).success();
}

#[test]
fn a_check_needs_neither_the_server_nor_the_project() {
    for recording in Recording::in_each_dialect() {
        record_a_retry_and_a_change(&recording);
        let (id, last_sent) = (recording.id(), recording.server.received().pop().unwrap().body);
        let Recording { mut sandbox, server, .. } = recording;
        drop(server);
        sandbox.disconnect();
        fs::remove_dir_all(sandbox.project()).unwrap();

        sandbox.jar(&["replay", &id, "--check"]).success();
        assert_eq!(sandbox.jar(&["replay", &id, "--request"]).success().stdout, last_sent);
        assert!(!sandbox.project().exists() && !sandbox.exists(sandbox.home().join("calls")));
    }
}

#[test]
fn a_check_fails_at_the_first_event_that_an_altered_rule_decides_differently() {
    for recording in Recording::in_each_dialect() {
        record_a_retry_and_a_change(&recording);
        let seq = recording.fields("retry_scheduled", "seq")[0].as_u64().unwrap();
        let check = |reference: &str| recording.jar(&["replay", reference, "--check", "--set", "retry.max_retries=0"]);
        check("1").exits(1).stdout_has(&format!("diverged at event {seq},")).stdout_has("turn_ended");
        check(&format!("1@{}", seq - 1)).success();
    }
}

#[test]
fn a_check_uses_the_recorded_settings_and_not_todays() {
    let recording = Recording::new();
    record_a_retry_and_a_change(&recording);
    recording.jar(&["config", "set", "retry.max_retries", "0"]).success();
    recording.play(&["--resume", "1", "again"], [Reply::http_error(529, "overloaded")]).exits(1);
    recording.assert_replays_exactly();
}

#[test]
fn the_state_at_a_point_is_the_same_later_and_in_a_bundle() {
    let recording = Recording::new();
    record_a_retry_and_a_change(&recording);
    let then = recording.state();
    recording.resume(&["more"]);
    let now = recording.state();
    assert_ne!(now["state_hash"], then["state_hash"]);
    assert_eq!(recording.jar(&["replay", &format!("1@{}", then["seq"]), "--state"]).success().json(), then);

    recording.jar(&["export", "1", "--format", "replay", "-o", "a.replay"]).success();
    fs::remove_dir_all(recording.jar_home()).unwrap();
    assert_eq!(recording.jar(&["replay", "a.replay", "--state"]).success().json(), now);
    recording.jar(&["replay", "a.replay", "--check"]).success();
    recording.jar(&["verify", "a.replay"]).success();
    assert_eq!(recording.read("calls"), "ran\n");
}

#[test]
fn the_timeline_tells_the_story_and_keeps_control_characters_from_the_terminal() {
    let recording = Recording::new();
    let replies = [bash("printf '\\033[2Jwiped'; false"), Reply::text("\u{1b}]0;title\u{7}Fixed.")];
    let run = recording.play(&["fix the build"], replies);
    let timeline = recording.jar(&["replay", "1"]);
    timeline.success().stdout_has("fix the build").stdout_has("printf").stdout_has("Fixed.");
    assert!(!(timeline.stdout() + &run.success().stderr()).contains('\u{1b}'), "{timeline}{run}");
}
