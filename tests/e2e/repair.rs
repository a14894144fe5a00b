//! `jar repair`

use serde_json::json;

use crate::recording::{Recording, bash, done};

fn two_turns() -> Recording {
    let jar = Recording::new();
    jar.play(&["first prompt"], [bash("echo one >> notes"), jar_testkit::Reply::text("Wrote one.")]).success();
    jar.play(&["--resume", "1", "second prompt"], [bash("echo two >> notes"), jar_testkit::Reply::text("Two.")])
        .success();
    jar
}

fn frame_offsets(log: &[u8]) -> Vec<usize> {
    (0..log.len()).filter(|at| log[*at..].starts_with(b"\xf5jfr")).collect()
}

#[test]
fn whichever_frame_is_lost_the_rest_verifies_checks_and_resumes_without_running_anything_again() {
    let jar = two_turns();
    let (id, log, events) = (jar.id(), jar.log(), jar.events().len() as u64);
    let good = std::fs::read(&log).unwrap();
    for at in frame_offsets(&good) {
        let mut bad = good.clone();
        bad[at + 10] ^= 1;
        std::fs::write(&log, &bad).unwrap();
        let repaired = jar.jar(&["repair", &id, "--json"]).success().json();
        let (new, saved) = (repaired["id"].as_str().unwrap(), repaired["saved_events"].as_u64().unwrap());
        assert!(saved < events && saved > events / 2 && repaired["missing"] != json!([]), "{repaired}");
        assert_eq!(std::fs::read(&log).unwrap(), bad);

        jar.play(&["--resume", new, "third prompt"], [done()]).success();
        let request = jar.server.last_request();
        assert!(request.contains("record was lost") && request.contains("third prompt"), "{repaired}");
        assert!(request.contains("Wrote one.") || request.contains("Two."), "{repaired}");
        assert_eq!(jar.read("notes"), "one\ntwo\n");
        jar.jar(&["verify", new]).success();
        jar.jar(&["replay", new, "--check"]).success().stdout_has("not judged");
    }
    jar.server.assert_no_rejections();
}

#[test]
fn an_intact_session_is_left_alone_and_a_damaged_header_costs_no_event() {
    let jar = two_turns();
    let (id, log, state) = (jar.id(), jar.log(), jar.state());
    jar.jar(&["repair", "1"]).success().stdout_has("needs no repair");
    assert_eq!(jar.sessions().len(), 1);

    let mut bytes = std::fs::read(&log).unwrap();
    bytes[20] ^= 1;
    std::fs::write(&log, bytes).unwrap();
    jar.jar(&["verify", &id]).exits(3).stderr_has("jar repair");
    let said = jar.jar(&["repair", &id]).success().stdout_has("missing: the header").stdout();
    let new = said.lines().next().unwrap();
    assert_eq!(jar.jar(&["replay", new, "--state"]).success().json()["state_hash"], state["state_hash"]);
    assert!(state["state_hash"].is_string());
    jar.jar(&["replay", new]).success().stdout_has("second prompt");
}
