//! Plans, questions, tasks and goals through `jar run`.

use std::fs;

use jar_testkit::{Dialect, Output, Reply};
use serde_json::{Value, json};

use crate::context::summarising;
use crate::recording::{Recording, bash, done, paths_under};

pub(crate) const PLAN: &str = "# Greet\n## Context\nNothing greets.\n## Approach\n1. Write hello.txt\n2. Check it\n\
    ## Critical files\nhello.txt\n## Verification\ncat hello.txt\n## Assumptions\nEnglish.";

pub(crate) fn submit(plan: &str) -> Reply {
    Reply::calling("plan_submit", json!({"plan": plan}))
}

pub(crate) fn write(path: &str) -> Reply {
    Reply::calling("write", json!({"path": path, "content": "hello\n"}))
}

pub(crate) fn one_task() -> Reply {
    Reply::calling("todo", json!({"action": "write", "todos": [{"content": "Write hello.txt"}]}))
}

pub(crate) fn finish_task(id: &str) -> Reply {
    Reply::calling("todo", json!({"action": "done", "id": id}))
}

pub(crate) fn complete() -> Reply {
    Reply::calling("goal", json!({"action": "complete", "evidence": "cat shows the greeting"}))
}

pub(crate) fn ask() -> Reply {
    let first = json!({"question": "Which language?", "options": ["English", "French"], "recommended": 1});
    let second = json!({"question": "For whom?", "options": ["Ops", "Devs", "All"], "multi_select": true});
    Reply::calling("ask", json!({"questions": [first, second]}))
}

impl Recording {
    /// Answers the newest session's card.
    #[track_caller]
    pub(crate) fn answer(&self, answer: &[&str], replies: impl IntoIterator<Item = Reply>) -> Output {
        self.server.push(replies);
        self.jar(&[&["run", "--resume", "1", "--answer"], answer].concat())
    }

    fn tasks(&self, field: &str) -> Vec<Value> {
        self.state()["tasks"].as_array().unwrap().iter().map(|task| task[field].clone()).collect()
    }
}

fn at_plan_card(recording: Recording) -> Recording {
    recording.play(&["--plan", "greet"], [submit(PLAN)]).exits(4).stdout_has("2. Check it").stderr_has("--answer");
    recording
}

#[test]
fn an_approved_plan_opens_editing_and_seeds_the_tasks() {
    for recording in Recording::in_each_dialect().map(at_plan_card) {
        assert_eq!(recording.state()["plan"], json!({"status": "submitted", "text": PLAN}));
        recording.answer(&["approve"], [write("hello.txt"), done()]).success();
        assert_eq!(recording.read("hello.txt"), "hello\n");
        assert_eq!(recording.tasks("content"), ["Write hello.txt", "Check it"]);
        recording.assert_replays_exactly();
    }
}

#[test]
fn no_other_answer_approves_a_plan() {
    let recording = at_plan_card(Recording::new());
    recording.answer(&["allow"], []).exits(2).stderr_has("approve-compact");
    recording.answer(&["refine"], []).exits(2).stderr_has("needs a text");
    recording.answer(&["refine", "in French"], [submit(PLAN)]).exits(4);
    assert!(recording.server.last_request().last_result().contains("in French"));
    recording.answer(&["explore"], [submit(PLAN)]).exits(4);
    recording.answer(&["stop"], []).success().stderr_has("plan mode is still on");
    recording.answer(&["approve"], []).exits(2).stderr_has("no card");
    recording.play(&["--resume", "1", "again"], [submit(PLAN)]).exits(4);
    recording.answer(&["dismiss"], []).success();
    assert_eq!(recording.state()["plan"]["status"], "submitted");

    recording.jar(&["run", "--resume", "1", "/plan exit"]).success();
    recording.play(&["--resume", "1", "just do it"], [write("hello.txt"), done()]).success();
    assert!(recording.exists("hello.txt") && recording.tasks("id").is_empty());
    recording.assert_replays_exactly();
}

#[test]
fn edits_to_the_plan_file_are_approved_and_never_overwritten() {
    let recording = at_plan_card(Recording::new());
    let file = paths_under(&recording.jar_home()).into_iter().find(|path| path.ends_with("plan-1.md")).unwrap();
    let edited = format!("\u{feff}{}", PLAN.replace("Check it", "Frame it").replace('\n', "\r\n"));
    fs::write(&file, &edited).unwrap();
    recording.answer(&["approve"], [done()]).success();
    assert_eq!(recording.tasks("content"), ["Write hello.txt", "Frame it"]);
    assert_eq!(fs::read_to_string(file).unwrap(), edited);
    recording.assert_checks("1");
}

#[test]
fn a_plan_file_that_is_too_large_is_named_in_a_warning_and_counts_once_shortened() {
    let recording = at_plan_card(Recording::new());
    let file = paths_under(&recording.jar_home()).into_iter().find(|path| path.ends_with("plan-1.md")).unwrap();
    let edited = PLAN.replace("Check it", "Frame it");
    fs::write(&file, format!("{edited}\n{}", "word ".repeat(250_000))).unwrap();
    let shown = recording.jar(&["run", "--resume", "1"]);
    shown.exits(4).stderr_has("plan-1.md are ignored: it is larger than 1 MiB").stderr_has("shorten it");
    assert_eq!(recording.state()["plan"]["text"], PLAN);
    fs::write(&file, edited).unwrap();
    assert!(!recording.answer(&["approve"], [done()]).success().stderr().contains("ignored"));
    assert_eq!(recording.tasks("content"), ["Write hello.txt", "Frame it"]);
}

#[test]
fn planning_implementing_and_auditing_each_use_their_role() {
    let recording = Recording::new();
    for role in ["default", "plan", "implement", "advisor"] {
        recording.jar(&["config", "set", &format!("roles.{role}"), &format!("anthropic/{role}-model")]).success();
    }
    recording.server.push([submit(PLAN)]);
    recording.jar(&["run", "--plan", "greet"]).exits(4);
    recording.answer(&["approve"], [done()]).success();
    recording.resume(&["thanks"]);
    recording.server.push([finish_task("1"), finish_task("2"), done(), complete()]);
    recording.resume(&["--goal", "greet"]);
    let models: Vec<_> =
        recording.server.requests().iter().map(|request| request.model.replace("-model", "")).collect();
    assert_eq!(models[..7], ["plan", "implement", "default", "implement", "implement", "implement", "advisor"]);
    recording.assert_checks("1");
}

#[test]
fn the_shell_changes_nothing_in_plan_mode() {
    let recording = Recording::new();
    recording.write("a.txt", "a\n");
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        recording.git(args);
    }
    let head = recording.git(&["rev-parse", "HEAD"]);
    let changes = ["echo b > a.txt", "python3 - <<EOF\nopen('b.txt', 'w')\nEOF", "git commit --amend -m Second"];
    let replies = changes.map(bash).into_iter().chain([write("b.txt"), bash("git log"), submit(PLAN)]);
    recording.play(&["--plan", "greet"], replies).exits(4);
    assert!(recording.server.last_request().last_result().contains("First"));
    assert_eq!(recording.fields("tool_call", "verdict")[..4], ["refused"; 4]);
    assert_eq!((recording.git(&["rev-parse", "HEAD"]), recording.git(&["status", "--porcelain"])), (head, "".into()));
    recording.assert_checks("1");
}

#[test]
fn compaction_keeps_the_approved_plan_and_its_progress_and_drops_a_rejected_one() {
    let recording = summarising(Dialect::Messages, 100_000, |_| done());
    recording.play(&["--plan", "greet"], [submit(&PLAN.replace("Check it", "Shout it"))]).exits(4);
    let plan = PLAN.replace("2. Check it", "2. Two\n3. Three\n4. Four\n5. Five");
    recording.answer(&["refine", "quietly"], [submit(&plan)]).exits(4);
    recording.answer(&["approve-compact"], []).success().stderr_has("context compacted");
    recording.play(&["--resume", "1", "do the first three"], ["1", "2", "3"].map(finish_task)).success();
    recording.jar(&["run", "--resume", "1", "/compact"]).success();
    recording.resume(&["go on"]);

    let told: String = recording.server.last_request().messages.iter().map(|message| &*message.text).collect();
    for part in [&plan, "3. [completed] Three\n4. [pending] Four", "do the first three"] {
        assert!(told.contains(part), "{part} is not in {told}");
    }
    assert!(!told.contains("Shout it"), "{told}");
    assert_eq!(recording.fields("answer", "choice"), ["refine", "approve-compact"]);
    assert!(recording.fields("plan_changed", "text").iter().any(|text| text.to_string().contains("Shout it")));
    recording.assert_checks("1");
}

#[test]
fn a_branch_has_the_card_plan_tasks_and_files_of_its_point() {
    let recording = at_plan_card(Recording::new());
    let (id, at_card) = (recording.id(), recording.state());
    recording.answer(&["approve"], [write("hello.txt"), finish_task("1"), done()]).success();
    let halfway = recording.state();
    recording.play(&["--resume", "1", "go on"], [write("late.txt"), finish_task("2"), done()]).success();

    recording.play(&["--resume", &format!("{id}@{}", halfway["seq"]), "--restore", "again"], [done()]).success();
    let branch = recording.state();
    assert_eq!((&branch["plan"], &branch["tasks"]), (&halfway["plan"], &halfway["tasks"]));
    assert!(recording.id() != id && recording.exists("hello.txt") && !recording.exists("late.txt"));
    recording.assert_checks("1");

    recording.jar(&["branch", &format!("{id}@{}", at_card["seq"])]).success();
    recording.jar(&["run", "--resume", "1"]).exits(4).stdout_has("2. Check it");
    assert_eq!(recording.state()["card"], at_card["card"]);
    recording.answer(&["stop"], []).success();
    assert!(recording.tasks("id").is_empty());
    recording.assert_checks("1");
}

#[test]
fn questions_are_answered_one_run_at_a_time() {
    let recording = Recording::new();
    recording.play(&["greet"], [ask()]).exits(4).stdout_has("1. English (recommended)");
    recording.answer(&["3"], []).exits(2).stderr_has("no option 3");
    recording.answer(&["text", "Welsh"], []).exits(4).stdout_has("Question 2/2: For whom?");
    recording.answer(&["1,2", "mostly"], [done()]).success();
    let request = recording.server.last_request();
    assert!(["Welsh", "Ops; Devs", "mostly"].iter().all(|part| request.last_result().contains(part)));
    recording.assert_replays_exactly();
}

#[test]
fn a_goal_needs_tasks_and_ends_through_an_audit_that_no_change_has_voided() {
    let mut recording = Recording::new();
    recording.set_env("JAR_SANDBOX", "off");
    let building = [write("early.txt"), one_task(), write("hello.txt"), finish_task("1"), complete(), done()];
    let voided = [write("audit.txt"), bash("echo more >> hello.txt"), complete(), done()];
    let replies = building.into_iter().chain(voided).chain([bash("cat hello.txt"), complete(), done()]);
    recording.play(&["--set", "permissions.mode=full", "--goal", "greet"], replies).success();
    assert!(!recording.exists("early.txt") && !recording.exists("audit.txt"));
    let statuses: Vec<_> = recording.fields("goal_changed", "goal").iter().map(|goal| goal["status"].clone()).collect();
    assert_eq!(statuses, ["implementing", "auditing", "implementing", "auditing", "complete"]);
    recording.assert_replays_exactly();
}

#[test]
fn a_goal_pauses_at_its_round_limit_and_resumes() {
    let recording = Recording::new();
    let args = ["--set", "goal.max_rounds=2", "--goal", "greet"];
    recording.play(&args, [one_task(), done(), done(), done()]).exits(1).stderr_has("automatic rounds");
    assert_eq!(recording.state()["goal"], json!({"text": "greet", "status": "paused", "round": 2}));
    recording.server.push([finish_task("1"), done(), complete()]);
    recording.resume(&["/goal resume"]);
    assert_eq!(recording.state()["goal"]["status"], "complete");
    recording.assert_replays_exactly();
}
