//! Contexts, questions, failures, and what a crash or a branch does to workers.

use jar_testkit::{Reply, wait_until};
use serde_json::json;

use super::{PARENT, Team, delegate, report, tell, worker};
use crate::recording::{bash, done, read};
use crate::trees::write;

#[test]
fn a_fork_knows_the_conversation_a_fresh_worker_does_not_and_neither_writes() {
    let team = Team::with_files(&[("notes.txt", "the key is under the mat\n")]);
    team.script(1, [read("notes.txt"), write("fresh.txt", "x"), Reply::text("Under the mat.")]);
    team.script(2, [bash("touch fork.txt"), report("progress", "Halfway."), report("result", "No objections.")]);
    let tasks = delegate(&[("fresh", "Find the key."), ("fork", "Judge the plan.")]);
    team.lead(&["The password is swordfish."], [tasks, worker("wait", 1), worker("wait", 2), worker("status", 2)]);

    team.assert_heard(1, &["the key is under the mat"]);
    assert!(!team.last_request_of(1).contains("swordfish"));
    team.assert_heard(2, &["swordfish"]);
    team.assert_heard(PARENT, &["Under the mat.", "No objections.", "progress: Halfway."]);
    assert!(!team.exists("fresh.txt") && !team.exists("fork.txt"));
    assert_eq!(team.workers("status"), ["idle", "idle"]);
    assert_eq!(team.workers("context"), ["fresh", "fork"]);
    assert_eq!(team.sessions().len(), 1);
    team.assert_sound();
}

#[test]
fn a_result_that_nobody_waits_for_starts_a_turn() {
    let team = Team::with_files(&[]);
    team.script(1, [Reply::text("A late result.").then_hang()]);
    team.script(PARENT, [delegate(&[("fresh", "Take your time.")]), Reply::text("Delegated."), Reply::text("Heard.")]);
    let running = team.begin(&["Go."], []);
    wait_until(|| running.stdout_so_far().contains("Delegated."));
    team.server.release();
    running.wait().success().stdout_has("Heard.");
    team.assert_heard(PARENT, &["A late result."]);
    team.assert_sound();
}

#[test]
fn a_worker_asks_is_answered_and_recalls_from_its_parent() {
    let team = Team::with_files(&[("colours.txt", "the ochre one\n")]);
    team.script(1, [report("question", "Which colour?"), Reply::calling("recall", json!({"query": "ochre"}))]);
    let start = [read("colours.txt"), delegate(&[("fresh", "Paint it.")]), worker("wait", 1)];
    team.lead(&["Go."], start.into_iter().chain([tell("answer", 1, "Look in my history."), worker("wait", 1)]));
    team.assert_heard(PARENT, &["Which colour?"]);
    team.assert_heard(1, &["Look in my history.", "the ochre one"]);
    assert_eq!(team.workers("status"), ["idle"]);
    team.assert_sound();
}

#[test]
fn the_parent_goes_on_after_a_failed_worker_a_full_pool_and_an_unknown_id() {
    let team = Team::with_files(&[]);
    team.script(1, [Reply::http_error(400, "no such model")]);
    let too_many = delegate(&[("fresh", "More."); 4]);
    team.lead(&["Go."], [delegate(&[("fresh", "Try.")]), worker("wait", 1), too_many, worker("stop", 9)]);
    team.assert_heard(PARENT, &["no such model", "the pool is full", "There is no worker `w9`"]);
    assert_eq!(team.workers("status"), ["failed"]);

    team.script(1, [Reply::text("It works now.")]);
    team.go_on([worker("resume", 1), worker("wait", 1)]);
    team.assert_heard(PARENT, &["It works now."]);
    team.assert_sound();
}

#[test]
fn workers_mail_each_other_through_their_parent() {
    let team = Team::with_files(&[]);
    let discuss = |arguments| Reply::calling("discuss", arguments);
    team.script(1, [discuss(json!({"action": "ask", "to": "w2", "text": "Tabs or spaces?"}))]);
    let tasks = delegate(&[("fresh", "Ask."), ("fresh", "Stand by.")]);
    team.lead(&["Go."], [tasks, worker("wait", 1), worker("wait", 2)]);
    team.script(2, [discuss(json!({"action": "list"}))]);
    team.go_on([tell("follow_up", 2, "Read your mail."), worker("wait", 2)]);
    team.assert_heard(2, &["from w1: Tabs or spaces?"]);
    team.assert_sound();
}

#[test]
fn a_branch_follows_up_an_inherited_worker_and_leaves_the_original_alone() {
    let team = Team::with_files(&[("a.txt", "a\n")]);
    team.leave_unmerged([write("first.txt", "1\n")]);
    let (original, theirs, worktree) = (team.id(), team.worker_session(1), team.worktrees().remove(0));
    let events = || team.jar(&["replay", &theirs, "--events"]).success().stdout();
    let before = events();

    team.jar(&["branch", "1"]).success();
    team.script(1, [write("second.txt", "2\n")]);
    team.go_on([tell("follow_up", 1, "One more."), worker("wait", 1), worker("stop", 1)]);
    assert!(team.id() != original && team.worker_session(1) != theirs);
    assert_eq!([team.read("first.txt"), team.read("second.txt")], ["1\n", "2\n"]);
    assert_eq!(events(), before);
    assert!(worktree.join("first.txt").exists() && !worktree.join("second.txt").exists());
    assert_eq!(team.jar(&["blame", "first.txt", "--json"]).success().json()[0]["session"], theirs);
    team.assert_bundle_stands_alone();

    team.jar(&["rm", "--yes", &original]).success();
    team.assert_sound();
}

#[test]
fn workers_that_were_editing_when_jar_was_killed_are_reconciled() {
    let team = Team::with_files(&[("a.txt", "a\n"), ("b.txt", "b\n")]);
    team.commit_all();
    team.script(1, [write("a.txt", "a, by one\n"), bash("echo half > half.txt; sleep 300")]);
    team.script(2, [write("b.txt", "b, by two\n"), done().then_hang()]);
    team.script(PARENT, [delegate(&[("worktree", "Do a."), ("worktree", "Do b.")]), worker("wait", 1)]);
    let running = team.begin(&["Share the work."], []);
    let is_half_done = |tree: &std::path::PathBuf| std::fs::read(tree.join("half.txt")).is_ok_and(|it| it == b"half\n");
    wait_until(|| team.server.hanging() > 0 && team.worktrees().iter().any(is_half_done));
    assert_eq!(running.kill().code(), None);
    assert_eq!([team.read("a.txt"), team.read("b.txt")], ["a\n", "b\n"]);

    team.script(2, [write("c.txt", "c, after the crash\n")]);
    team.go_on([worker("stop", 1), worker("resume", 2), worker("wait", 2), worker("stop", 2)]);
    team.assert_heard(PARENT, &["Worker w1 was cut off", "Worker w2 was cut off"]);
    let files = ["a.txt", "half.txt", "b.txt", "c.txt"].map(|path| team.read(path));
    assert_eq!(files, ["a, by one\n", "half\n", "b, by two\n", "c, after the crash\n"]);
    assert_eq!(team.workers("status"), ["stopped", "stopped"]);
    assert_eq!(team.git(&["worktree", "list"]).lines().count(), 1);
    team.assert_sound();
    team.assert_bundle_stands_alone();
}

#[test]
fn a_worker_has_only_the_skill_that_was_preloaded() {
    let shared = "---\nname: paint\ndescription: Painting\naudience: any\n---\nUse two coats.\n";
    let private = crate::skills::skill("signing", "For the lead alone", "Sign it.");
    let team = Team::with_files(&[(".jar/skills/paint.md", shared), (".jar/skills/signing.md", &private)]);
    let with =
        |skill: &str| Reply::calling("delegate", json!({"context": "fresh", "prompt": "Go.", "skills": [skill]}));
    team.lead(&["Go."], [with("signing"), with("paint"), worker("wait", 1)]);
    team.assert_heard(PARENT, &["`signing` is no skill that a worker can have"]);
    team.assert_heard(1, &["Use two coats."]);
    assert!(!team.last_request_of(1).contains("For the lead alone"));
    team.assert_sound();
}
