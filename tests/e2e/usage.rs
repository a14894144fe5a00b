//! `jar usage`, and the limits that providers report. The models are scripted.

use jar_testkit::Usage;
use serde_json::{Value, json};

use crate::recording::{Recording, done};

impl Recording {
    fn spend(&self, args: &[&str], output: u64) {
        self.play(args, [done().usage(Usage { input: 100, output, cache_read: 0, cache_write: 0 })]).success();
    }

    #[track_caller]
    fn usage(&self, args: &[&str]) -> Value {
        self.jar(&[&["usage", "--json"], args].concat()).success().json()
    }
}

fn outputs_by_session(usage: &Value) -> Vec<u64> {
    usage["sessions"].as_array().unwrap().iter().map(|session| session["output"].as_u64().unwrap()).collect()
}

#[test]
fn branches_and_bundles_count_shared_history_once() {
    let jar = Recording::new();
    jar.spend(&["first"], 1);
    let (parent, seq) = (jar.id(), jar.state()["seq"].clone());
    jar.spend(&["--resume", &parent, "second"], 20);
    jar.spend(&["--resume", &format!("{parent}@{seq}"), "another way"], 300);
    let branch = jar.id();
    jar.jar(&["export", &branch, "--format", "replay", "-o", "b.replay"]).success();
    jar.jar(&["import", "b.replay"]).success();
    let usage = jar.usage(&[]);
    assert_eq!(outputs_by_session(&usage), [300, 21]);
    assert_eq!((&usage["total"]["output"], &usage["roles"]["default"]["calls"]), (&json!(321), &json!(3)));
    assert_eq!(usage["total"]["cost_usd"], Value::Null);
    jar.jar(&["usage"]).success().stdout_has("unknown  total");
    assert_eq!(outputs_by_session(&jar.usage(&[&branch])), [301]);
    assert_eq!(outputs_by_session(&jar.usage(&[&format!("{parent}@{seq}")])), [1]);
    jar.jar(&["rm", &parent]).success();
    assert_eq!(outputs_by_session(&jar.usage(&[])), [301]);
}

/// A Pi session that began on one day of March 2025, with a turn on each of `days`.
fn pi_session(began: u32, days: &[u32]) -> String {
    let time = |day: u32| format!("2025-03-{day:02}T12:00:00.000Z");
    let header =
        json!({"type": "session", "version": 3, "id": format!("s{began}"), "timestamp": time(began), "cwd": "/gone"});
    let (mut text, mut parent) = (format!("{header}\n"), None);
    for &day in days {
        let usage = json!({"input": 1, "output": day, "cost": {"total": 0.25}});
        let content = json!([{"type": "text", "text": "Done."}]);
        let answer = json!({"role": "assistant", "content": content, "stopReason": "stop", "usage": usage});
        for (id, message) in
            [(format!("u{day}"), json!({"role": "user", "content": "go"})), (format!("a{day}"), answer)]
        {
            let entry =
                json!({"type": "message", "id": id, "parentId": parent, "timestamp": time(day), "message": message});
            text += &format!("{entry}\n");
            parent = Some(id);
        }
    }
    text
}

#[test]
fn an_imported_forks_copy_of_its_past_counts_once() {
    let jar = Recording::new();
    jar.write("original.jsonl", pi_session(1, &[1, 2]));
    jar.write("fork.jsonl", pi_session(10, &[1, 10]));
    jar.jar(&["import", "fork.jsonl", "original.jsonl"]).success();
    let usage = jar.usage(&["--all"]);
    assert_eq!((outputs_by_session(&usage), &usage["total"]["cost_usd"]), (vec![10, 3], &json!(0.75)));
    assert_eq!(outputs_by_session(&jar.usage(&["--all", "--since", "2025-03-05"])), [10]);
    assert_eq!(outputs_by_session(&jar.usage(&["--all", "--since", "2025-03-02T12:00:00Z"])), [10, 2]);
    jar.jar(&["usage", "--since", "last week"]).exits(2).stderr_has("2026-01-31");
}

#[test]
fn reported_limits_are_recorded() {
    let jar = Recording::new();
    let reply = done().header("x-ratelimit-limit-requests", "50").header("x-ratelimit-remaining-requests", "49");
    jar.play(&["go"], [reply.header("x-ratelimit-reset-requests", "2s")]).success();
    let limits = json!([{"name": "requests", "limit": 50, "remaining": 49, "resets_in_ms": 2000}]);
    assert_eq!(jar.fields("rate_limits", "limits"), [limits]);
    jar.assert_replays_exactly();
}
