//! A branch or an export can end at any event, and so inside a step.

use jar_testkit::sized;

use crate::recording::{Recording, question};

const PLAN_MODE: &str = "Plan mode is on";

/// A session in plan mode, and the event that turned it on. The notice to the model follows in the same step.
fn planning() -> (Recording, u64) {
    let jar = Recording::new();
    jar.play(&["--plan", "go"], [question()]).exits(4);
    assert!(jar.server.last_request().contains(PLAN_MODE));
    let seq = jar.fields("plan_changed", "seq")[0].as_u64().unwrap();
    (jar, seq)
}

fn export(jar: &Recording, reference: &str) -> String {
    let path = jar.tmp().join("cut.replay").to_str().unwrap().to_owned();
    jar.jar(&["export", reference, "-o", &path]).success();
    jar.jar(&["replay", &path, "--check"]).success();
    path
}

/// Imports, continues and passes on a bundle, which must check all along.
fn assert_travels(bundle: &str) {
    let other = Recording::new();
    other.jar(&["import", bundle]).success();
    other.jar(&["replay", "1", "--check"]).success();
    other.play(&["--resume", "1", "go on"], [question()]).exits(4);
    other.jar(&["replay", "1", "--check"]).success();
    export(&other, "1");
}

#[test]
fn a_bundle_that_ends_at_any_event_checks_and_goes_on_elsewhere() {
    let (jar, _) = planning();
    (1..=jar.events().len()).step_by(sized(3, 1)).for_each(|seq| assert_travels(&export(&jar, &format!("1@{seq}"))));
}

#[test]
fn a_branch_that_cuts_a_change_from_its_notice_still_tells_the_model() {
    let (jar, seq) = planning();
    jar.play(&["--resume", &format!("1@{seq}"), "hello"], [question()]).exits(4);
    assert!(jar.server.last_request().contains(PLAN_MODE));
    jar.assert_all_check();
    assert_travels(&export(&jar, "1"));
}

#[test]
fn a_repair_remembers_where_a_branch_or_a_bundle_was_cut() {
    let (branched, seq) = planning();
    let (point, imported) = (format!("1@{seq}"), Recording::new());
    imported.jar(&["import", &export(&branched, &point)]).success();
    for (jar, reference) in [(&branched, point.as_str()), (&imported, "1")] {
        jar.play(&["--resume", reference, "hello"], [question()]).exits(4);
        let (id, log) = (jar.id(), jar.log());
        let mut bytes = std::fs::read(&log).unwrap();
        *bytes.iter_mut().nth_back(20).unwrap() ^= 1;
        std::fs::write(&log, bytes).unwrap();
        let repaired = jar.jar(&["repair", &id, "--json"]).success().json();
        jar.jar(&["replay", repaired["id"].as_str().unwrap(), "--check"]).success();
    }
}
