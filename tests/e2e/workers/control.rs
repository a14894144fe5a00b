//! Stepping in while a worker runs, its limits, and votes.

use jar_testkit::{Reply, Running, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::{PARENT, Team, delegate, tell, worker};
use crate::recording::{bash, done};

impl Team {
    /// Returns once a worktree worker is inside a long command. The parent then waits, or goes on with `replies`.
    fn with_a_stuck_worker(replies: impl IntoIterator<Item = Reply>) -> (Self, Running) {
        let team = Self::with_files(&[("a.txt", "a\n")]);
        team.script(1, [bash("touch begun; sleep 300")]);
        let held = worker("status", 1).hang_before_headers();
        team.script(PARENT, [delegate(&[("worktree", "Work.")]), held].into_iter().chain(replies));
        let running = team.begin(&["Go."], []);
        wait_until(|| team.worktrees().iter().any(|worktree| worktree.join("begun").exists()));
        team.server.release();
        (team, running)
    }
}

#[test]
fn a_steer_reaches_a_worker_once_its_call_is_cancelled() {
    let orders = [tell("steer", 1, "Try another way."), worker("cancel_tool", 1), worker("wait", 1)];
    let (team, running) = Team::with_a_stuck_worker(orders);
    running.wait().success();
    team.assert_heard(PARENT, &["now: bash"]);
    team.assert_heard(1, &["Try another way."]);
    assert_eq!(team.workers("status"), ["idle"]);
    team.assert_sound();
}

#[test]
fn a_paused_worker_resumes() {
    let (team, running) = Team::with_a_stuck_worker([worker("pause", 1)]);
    running.wait().success();
    assert_eq!(team.workers("status"), ["paused"]);
    team.script(1, [Reply::text("Back at it.")]);
    team.go_on([worker("resume", 1), worker("wait", 1)]);
    team.assert_heard(PARENT, &["Back at it."]);
    team.assert_sound();
}

#[test]
fn what_a_running_or_killed_worker_has_written_is_applied_by_stop_and_not_by_discard() {
    for actions in [&["stop"][..], &["kill", "stop"], &["discard"]] {
        let (team, running) = Team::with_a_stuck_worker(actions.iter().map(|action| worker(action, 1)));
        running.wait().success();
        assert_eq!(team.exists("begun"), actions.contains(&"stop"), "{actions:?}");
        assert!(team.worktrees().is_empty(), "{actions:?}");
        team.assert_sound();
    }
}

#[test]
fn a_signal_ends_the_run_and_keeps_the_worktree() {
    let (team, mut running) = Team::with_a_stuck_worker([worker("wait", 1)]);
    wait_until(|| running.stderr_so_far().contains("wait w1"));
    running.signal(Signal::INT);
    running.wait().exits(1).stderr_has("its worktree is kept");
    team.go_on([worker("stop", 1)]);
    assert!(team.exists("begun"));
    team.assert_sound();
}

#[test]
fn a_silent_worker_is_flagged_and_its_request_is_sent_again() {
    let team = Team::with_files(&[]);
    team.script(1, [done().hang_before_headers(), Reply::text("At last.")]);
    let args = ["--set", "workers.stall_seconds=1", "--set", "workers.stale_seconds=3", "Go."];
    team.lead(&args, [delegate(&[("fresh", "Think.")]), worker("wait", 1), worker("wait", 1)]);
    team.assert_heard(PARENT, &["has been silent", "At last."]);
    team.assert_sound();
}

#[test]
fn a_vote_has_a_majority_or_goes_to_the_user() {
    for (ballots, exit) in [([2, 1, 2], 0), ([1, 2, 3], 4)] {
        let team = Team::with_files(&[]);
        for (number, ballot) in (1..).zip(ballots) {
            team.script(number, [Reply::calling("report", json!({"kind": "result", "text": "So.", "ballot": ballot}))]);
        }
        team.script(
            PARENT,
            [Reply::calling("vote", json!({"question": "Which?", "options": ["red", "green", "blue"]}))],
        );
        team.play(&["Go."], []).exits(exit);
        if exit == 0 {
            team.assert_heard(PARENT, &["The majority chose: green"]);
        }
        assert_eq!(team.workers("status"), ["stopped"; 3]);
        team.assert_sound();
    }
}
