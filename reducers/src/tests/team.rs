//! Workers: examples of each rule.

use serde_json::{Value, json};

use super::crew::Crew;
use super::driver::Driver;
use super::inputs::{changing, reply, says};
use crate::diff::{Author, FileStatus};
use crate::message::Failure;
use crate::pairing::Typing;
use crate::team::{Silent, Standing};
use crate::tools::Status;
use crate::turn::{Ending, Halt};

fn one(context: &str) -> Crew {
    Crew::delegating(false, json!([{"prompt": "find the parser", "context": context}]))
}

fn scouts(count: usize) -> Crew {
    Crew::delegating(false, json!(vec![json!({"prompt": "look"}); count]))
}

fn control(action: &str) -> Value {
    json!({"action": action, "id": "w1", "message": "the second one"})
}

fn report(kind: &str, text: &str) -> super::inputs::Reply {
    reply().call("report", json!({"kind": kind, "text": text}))
}

fn tools(driver: &Driver) -> Vec<&str> {
    driver.request().tools.iter().map(|tool| &*tool.name).collect()
}

#[test]
fn delegate_returns_at_once_and_a_result_arrives_at_the_next_tool_boundary() {
    let mut crew = one("fresh");
    crew.parent.assert_last_result(Status::Ok, "w1 (fresh)");
    assert_eq!((crew.worker(1).times_told("find the parser"), crew.worker(1).times_told("user: go")), (1, 0));
    crew.works(1, says("it is in p.rs"));
    crew.parent.play([reply().read("a")]);
    assert_eq!((crew.parent.times_told("it is in p.rs"), crew.standing(1)), (1, Standing::Idle));
}

#[test]
fn a_fork_knows_the_conversation_and_has_none_of_its_parents_work() {
    let mut parent = Driver::new();
    parent.turn(
        "go",
        [reply().tasks(&["mine"]), reply().call("delegate", json!({"prompt": "review", "context": "fork"}))],
    );
    let mut crew = Crew { parent, workers: Default::default() };
    crew.deliver();
    let fork = crew.worker(1);
    assert_eq!((fork.times_told("user: go"), fork.state.tasks.tasks.len(), fork.state.team.workers.len()), (1, 0, 0));
    assert_eq!(
        tools(fork),
        ["read", "bash", "grep", "find", "ls", "recall", "lsp", "web_fetch", "web_search", "todo", "discuss", "report"]
    );
    fork.respond(reply().bash("rm a"));
    fork.assert_last_result(Status::NotRun, "read-only worker");
}

#[test]
fn a_result_starts_a_turn_only_when_nobody_is_typing_and_nobody_interrupted() {
    let mut crew = Crew::delegating(true, json!([{"prompt": "a"}, {"prompt": "b"}]));
    crew.parent.respond(says("they are on it"));
    crew.parent.feed(Typing { is_typing: true });
    crew.works(1, says("first"));
    assert_eq!(crew.parent.ending(), Some(Ending::Done));
    crew.parent.feed(Typing { is_typing: false });
    assert_eq!((crew.parent.ending(), crew.parent.times_told("first")), (None, 1));
    crew.parent.interrupt(Halt::User);
    crew.parent.fail(Failure::Interrupted, None);
    crew.works(2, says("second"));
    assert_eq!((crew.parent.ending(), crew.parent.state.conversation.has_news()), (Some(Ending::Interrupted), true));
}

#[test]
fn a_headless_turn_outlasts_its_workers() {
    let mut crew = one("fresh");
    crew.parent.respond(says("it is on it"));
    assert_eq!(crew.parent.ending(), None);
    crew.works(1, says("found"));
    crew.parent.respond(says("done"));
    assert_eq!((crew.parent.times_told("found"), crew.parent.ending()), (1, Some(Ending::Done)));
}

#[test]
fn a_wait_is_bounded_and_takes_a_structured_result_once() {
    let mut crew = one("fresh");
    crew.calls("worker", json!({"action": "wait", "timeout": 7}));
    assert_eq!(crew.parent.fire_timer(), 7000);
    crew.parent.assert_last_result(Status::Ok, "Nothing arrived in time");
    crew.calls("worker", json!({"action": "wait"}));
    let finding = json!({"severity": "risk", "location": "p.rs:3", "text": "it may loop"});
    crew.works(1, reply().call("report", json!({"kind": "result", "text": "read it", "findings": [finding]})));
    crew.parent.assert_last_result(Status::Ok, "read it\n- RISK p.rs:3: it may loop");
    assert_eq!((crew.parent.times_told("it may loop"), crew.worker(1).requests.len()), (1, 1));
}

#[test]
fn a_question_is_answered_or_times_out() {
    let mut crew = one("fresh");
    crew.works(1, report("question", "which parser?"));
    crew.calls("worker", control("answer"));
    crew.worker(1).assert_last_result(Status::Ok, "the second one");
    crew.works(1, report("question", "and now?"));
    assert_eq!((crew.standing(1), crew.parent.fire_timer()), (Standing::Asking, 600_000));
    crew.deliver();
    crew.worker(1).assert_last_result(Status::Ok, "Decide for yourself");
}

#[test]
fn a_worker_is_steered_paused_resumed_and_followed_up_in_one_context() {
    let mut crew = one("fresh");
    crew.calls("worker", control("steer"));
    crew.works(1, reply().read("a"));
    assert_eq!(crew.worker(1).times_told("the second one"), 1);
    crew.calls("worker", control("pause"));
    crew.worker(1).fail(Failure::Interrupted, None);
    crew.deliver();
    assert_eq!(crew.standing(1), Standing::Paused);
    crew.calls("worker", json!({"action": "resume"}));
    crew.works(1, says("found"));
    crew.calls("worker", json!({"action": "follow_up", "id": 1, "message": "and its tests"}));
    let told = ["find the parser", "the second one", "and its tests"].map(|text| crew.worker(1).times_told(text));
    assert_eq!((told, crew.standing(1)), ([1, 1, 1], Standing::Working));
}

#[test]
fn cancelling_a_tool_leaves_the_worker_at_work() {
    let mut crew = one("fresh");
    crew.worker(1).respond(reply().read("fifo"));
    crew.calls("worker", control("cancel_tool"));
    crew.worker(1).finish_tool("c0", Status::Interrupted, "Interrupted.");
    assert_eq!((crew.worker(1).cancels, crew.worker(1).requests.len()), (1, 2));
}

#[test]
fn a_full_pool_and_an_unknown_id_are_clear_results() {
    let mut crew = scouts(3);
    crew.calls("delegate", json!({"tasks": [{"prompt": "a"}, {"prompt": "b"}]}));
    crew.parent.assert_last_result(Status::Error, "the pool is full");
    crew.calls("worker", json!({"action": "stop", "id": "w9"}));
    crew.parent.assert_last_result(Status::Error, "no worker `w9`. The workers: w1 (working)");
    crew.calls("worker", control("kill"));
    crew.calls("delegate", json!({"tasks": [{"prompt": "a"}, {"prompt": "b"}]}));
    crew.parent.assert_last_result(Status::Ok, "w4 (fresh), w5 (fresh)");
}

#[test]
fn there_are_at_most_four_worktrees() {
    let mut driver = Driver::new();
    driver.set("workers.max", "16");
    driver.turn("go", [reply().call("delegate", json!({"tasks": vec![json!({"prompt": "a", "preset": "task"}); 5]}))]);
    driver.assert_last_result(Status::Error, "there may be 4 worktrees");
}

#[test]
fn a_worker_never_has_more_rights_than_its_parent_has_now() {
    let mut crew = one("worktree");
    crew.works(1, reply().write("../outside", "x"));
    crew.worker(1).assert_last_result(Status::NotRun, "outside your worktree");
    crew.parent.set("permissions.mode", "ask");
    crew.deliver();
    crew.works(1, reply().bash("make"));
    crew.worker(1).assert_last_result(Status::NotRun, "needs the user's permission");
    crew.parent.command("plan");
    crew.deliver();
    crew.works(1, reply().write("a.py", "x"));
    crew.worker(1).assert_last_result(Status::NotRun, "parent may not change files");
    crew.calls("worker", control("stop"));
    assert_eq!((crew.parent.statuses().last(), crew.standing(1)), (Some(&Status::NotRun), Standing::Working));
}

#[test]
fn a_worker_takes_no_part_in_its_parents_pairing() {
    for (mode, is_swapped) in [("agent-driver", false), ("human-driver", true)] {
        let mut parent = Driver::new();
        for (key, value) in [("pair.mode", mode), ("pair.plan_phase", "false"), ("pair.review_budget", "40")] {
            parent.set(key, value);
        }
        if is_swapped {
            parent.command("pair swap");
        }
        parent.turn("go", [reply().call("delegate", json!({"prompt": "build", "context": "worktree"}))]);
        let mut crew = Crew { parent, workers: Default::default() };
        crew.deliver();
        crew.works(1, reply().write("a.py", "1").write("b.py", "2").write("c.py", "3"));
        assert!(crew.worker(1).statuses().ends_with(&[Status::Ok; 3]), "{mode}");
    }
}

#[test]
fn a_stop_waits_for_rest_is_priced_and_can_be_retried_after_a_conflict() {
    let mut crew = one("worktree");
    crew.worker(1).feed(changing(Author::Call("c".into()), "a.py", FileStatus::Modified));
    crew.calls("worker", control("stop"));
    assert_eq!((crew.standing(1), crew.parent.outstanding.len()), (Standing::Pausing, 0));
    crew.worker(1).fail(Failure::Interrupted, None);
    crew.deliver();
    for (has_conflict, standing, points) in [(true, Standing::Conflicted, 0), (false, Standing::Stopped, 41)] {
        crew.parent.finish_snapshot();
        assert!(crew.finish_merge(has_conflict));
        assert_eq!((crew.standing(1), crew.parent.state.review_load.points), (standing, points));
        assert_eq!(crew.parent.removed_worktrees, usize::from(!has_conflict));
        crew.calls("worker", control("stop"));
    }
}

#[test]
fn silence_is_flagged_once_and_the_third_hang_fails_the_worker() {
    let mut crew = one("fresh");
    for _ in 0..3 {
        crew.worker(1).feed(Silent { for_ms: 180_000 });
        crew.worker(1).feed(Silent { for_ms: 600_000 });
        crew.worker(1).fail(Failure::Interrupted, None);
    }
    crew.deliver();
    crew.parent.play([reply().read("a")]);
    assert_eq!((crew.parent.times_told("has been silent"), crew.parent.times_told("hung for the third time")), (1, 1));
    assert_eq!((crew.worker(1).requests.len(), crew.standing(1)), (3, Standing::Failed));
}

#[test]
fn after_a_crash_a_finished_worker_reports_and_another_resumes_with_the_message_that_was_lost() {
    let mut crew = scouts(2);
    crew.worker(2).respond(says("finished in time"));
    crew.parent.respond(reply().call("worker", control("steer")));
    crew.crash(|_| {});
    crew.parent.prompt("where were we");
    let told = ["finished in time", "w1 was cut off", "w2 was cut off"].map(|text| crew.parent.times_told(text));
    assert_eq!(told, [1, 1, 0]);
    crew.calls("worker", json!({"action": "resume", "id": "w1"}));
    assert_eq!(crew.worker(1).times_told("the second one"), 1);
}

fn mail(crew: &mut Crew, from: u32, arguments: Value) {
    crew.works(from, reply().call("discuss", arguments));
}

#[test]
fn mail_has_threads_and_cursors_and_wakes_nobody() {
    let mut crew = scouts(2);
    crew.works(2, says("idle now"));
    mail(&mut crew, 1, json!({"action": "ask", "text": "which port?"}));
    assert_eq!(crew.standing(2), Standing::Idle);
    crew.calls("worker", json!({"action": "follow_up", "id": "w2", "message": "go on"}));
    for (arguments, shown) in [
        (json!({"action": "pending"}), "Unread: 1"),
        (json!({"action": "list"}), "d1 from w1: which port?"),
        (json!({"action": "list"}), "no messages"),
        (json!({"action": "list", "since": "d0"}), "which port?"),
        (json!({"action": "answer", "id": "d1", "text": "8080"}), "Posted as d2."),
    ] {
        mail(&mut crew, 2, arguments);
        crew.worker(2).assert_last_result(Status::Ok, shown);
    }
    assert_eq!(crew.worker(2).times_told("unread messages"), 1);
    mail(&mut crew, 1, json!({"action": "thread", "id": "d2"}));
    crew.worker(1).assert_last_result(Status::Ok, "which port?\nd2 from w2, on d1: 8080");
}

#[test]
fn nothing_unread_is_dropped_and_finished_threads_make_room() {
    let mut crew = scouts(1);
    let ask = json!({"action": "ask", "text": "?"});
    crew.calls("discuss", json!({"action": "ask", "text": "x".repeat(1601)}));
    crew.parent.assert_last_result(Status::Error, "1600 characters");
    (0..128).for_each(|_| crew.calls("discuss", ask.clone()));
    crew.parent.assert_last_result(Status::Error, "none is ever dropped");
    mail(&mut crew, 1, json!({"action": "answer", "id": "d1", "text": "!"}));
    crew.calls("discuss", ask.clone());
    crew.parent.assert_last_result(Status::Error, "none is ever dropped");
    crew.calls("discuss", json!({"action": "list"}));
    crew.calls("discuss", ask);
    crew.parent.assert_last_result(Status::Ok, "d129");
}

fn voted(ballots: [&str; 3]) -> Crew {
    let mut crew = scouts(1);
    crew.works(1, says("idle"));
    crew.calls("vote", json!({"question": "Which lock?", "options": ["mutex", "channel", "none"]}));
    mail(&mut crew, 2, json!({"action": "ask", "text": "yours?"}));
    crew.worker(2).assert_last_result(Status::Error, "private");
    (1..).zip(ballots).for_each(|(voter, ballot)| crew.works(voter, says(ballot)));
    crew
}

#[test]
fn a_strict_majority_of_those_invited_wins_and_nothing_follows() {
    let crew = voted(["2. it is simple", "Ballot: 2", "1"]);
    crew.parent.assert_last_result(Status::Ok, "majority chose: channel");
    assert_eq!([1, 2, 3].map(|voter| crew.standing(voter)), [Standing::Idle, Standing::Stopped, Standing::Stopped]);
    assert_eq!(crew.parent.times_told("w2"), 0);
}

#[test]
fn without_a_majority_the_user_decides() {
    let mut crew = voted(["2", "I cannot say", "9"]);
    crew.parent.answer("1");
    crew.parent.assert_last_result(Status::Ok, "The user chose: mutex");
    crew.calls("vote", json!({"question": "Which?", "options": ["only"]}));
    crew.parent.assert_last_result(Status::Error, "2 to 8 options");
}
