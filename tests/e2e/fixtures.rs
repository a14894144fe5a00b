//! The scenarios behind the scripted bundles in `fixtures/`. `JAR_RECORD_FIXTURES=1` writes them there anew.

use std::path::{Path, PathBuf};
use std::{env, fs};

use jar_testkit::{Dialect, Reply};
use serde_json::json;

use crate::context::summarising;
use crate::recording::{Recording, bash, done, read};
use crate::sandbox::{can_confine, sandbox};
use crate::workers::{Team, delegate, report, tell, worker};
use crate::workflow::{PLAN, ask, complete, finish_task, one_task, submit, write};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// Exports the newest session, which must hold events of all these `kinds` and check as a bundle.
#[track_caller]
pub(crate) fn keep(recording: &Recording, name: &str, kinds: &[&str]) {
    let events = recording.events();
    for kind in kinds {
        assert!(events.iter().any(|event| event["kind"] == *kind), "{name} has no {kind} event");
    }
    let file = format!("{name}.replay");
    let bundle = recording.tmp().join(&file);
    recording.jar(&["export", "1", "--format", "replay", "-o", bundle.to_str().unwrap()]).success();
    recording.jar(&["replay", bundle.to_str().unwrap(), "--check"]).success();
    if env::var("JAR_RECORD_FIXTURES").is_ok_and(|value| value == "1") {
        assert!(recording.root().starts_with("/tmp"), "a bundle holds its paths: record with TMPDIR=/tmp");
        fs::copy(bundle, fixtures().join(&file)).unwrap();
    }
    assert!(fixtures().join(&file).exists(), "record {file} with JAR_RECORD_FIXTURES=1");
}

#[test]
fn every_fixture_checks_and_is_described() {
    sandbox().jar(&["replay", fixtures().to_str().unwrap(), "--check"]).success();
    let readme = fs::read_to_string(fixtures().join("README.md")).unwrap();
    let names = fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for name in names.filter(|name| name.ends_with(".replay")) {
        assert!(readme.contains(&format!("| `{name}` |")), "fixtures/README.md has no row for {name}");
    }
}

#[test]
fn a_session_outgrows_its_window_and_changes_provider() {
    let recording = summarising(Dialect::Messages, 8000, |_| done());
    let chapters = (1..=8).map(|chapter| {
        let path = format!("chapter{chapter}.txt");
        recording.write(&path, format!("A line of chapter {chapter}.\n").repeat(200));
        Reply::thinking("On to the next.").call("read", json!({"path": path}))
    });
    recording.jar(&["config", "set", "roles.default", Dialect::Messages.model_spec()]).success();
    recording.jar(&["config", "set", "fallbacks.default", Dialect::Responses.model_spec()]).success();
    recording.server.push(chapters);
    recording.jar(&["run", "Read every chapter."]).success();
    assert!(recording.server.last_request().contains("[omitted: "));
    recording.jar(&["run", "--resume", "1", "/compact"]).success();
    recording.server.push([Reply::http_error(429, "slow down").retry_after(600)]);
    recording.resume(&["Which was the longest?"]);
    assert_eq!(recording.server.last_request().dialect, Dialect::Responses);
    recording.server.assert_no_rejections();
    keep(&recording, "outgrows-its-window", &["folded", "compacted", "stepped_aside", "routed"]);
}

#[test]
fn a_plan_is_questioned_approved_and_built() {
    let recording = Recording::new();
    recording.play(&["--plan", "Add a greeting."], [bash("ls"), write("notes.md"), ask()]).exits(4);
    recording.answer(&["1"], []).exits(4);
    recording.answer(&["1,2"], [submit("## Approach\n1. Write it"), submit(PLAN)]).exits(4);
    recording.answer(&["approve"], [write("hello.txt"), finish_task("1"), finish_task("2"), done()]).success();
    keep(&recording, "plans-then-builds", &["plan_changed", "card_opened", "answer", "tasks_changed"]);
}

#[test]
fn a_goal_is_built_and_audited() {
    let recording = Recording::new();
    let args = ["--set", "permissions.mode=ask", "--goal", "Add a greeting."];
    recording.play(&args, [write("hello.txt"), one_task(), done(), write("hello.txt")]).exits(4);
    recording.answer(&["allow"], [finish_task("1"), done(), bash("cat hello.txt"), complete(), done()]).success();
    assert_eq!(recording.state()["goal"]["status"], "complete");
    keep(&recording, "reaches-a-goal", &["goal_changed", "tasks_changed", "permitted"]);
}

#[test]
fn a_stuck_model_is_advised_and_its_work_is_reviewed_twice() {
    let recording = Recording::new();
    recording.write("README", "The greeting belongs in hello.txt, and ends with a full stop.\n");
    let advice = Reply::text("The README will not change. Write hello.txt.");
    let replies = [read("README"), read("README"), read("README"), advice, write("hello.txt"), done()];
    recording.play(&["Add the greeting."], replies).success();
    recording.review(&["1"], "BLOCKER: hello.txt:1 lacks the full stop that the README asks for.").success();
    recording.server.push([bash("echo hello. > hello.txt")]);
    recording.resume(&["Deal with the review."]);
    recording.review(&["1"], "NO_BLOCKERS").success();
    assert_eq!(recording.fields("opinion", "subject"), ["stuck", "review", "review"]);
    keep(&recording, "review-and-stuck-gate", &["consult_started", "consult_answered", "reviewed"]);
    if can_confine() {
        let bundle = fixtures().join("review-and-stuck-gate.replay");
        sandbox().jar(&["replay", bundle.to_str().unwrap(), "--rerun"]).success();
    }
}

#[test]
fn a_team_asks_builds_and_merges() {
    let team = Team::with_files(&[("README", "The greeting belongs in hello.txt.\n")]);
    team.script(1, [read("README"), report("result", "The README names hello.txt.")]);
    team.script(2, [report("question", "In which language?"), write("hello.txt"), bash("wc -l hello.txt > size.txt")]);
    let tasks = delegate(&[("fresh", "Where does the greeting belong?"), ("worktree", "Write the greeting.")]);
    let (waits, answer) = ([worker("wait", 1), worker("wait", 2)], tell("answer", 2, "English."));
    let merge = [answer, worker("wait", 2), worker("stop", 2), bash("cat hello.txt size.txt")];
    team.lead(&["Add the greeting."], [tasks].into_iter().chain(waits).chain(merge));
    assert!(team.exists("hello.txt") && team.exists("size.txt"));
    keep(&team, "team-of-workers", &["worker_started", "worker_ordered", "worker_reported"]);
    if can_confine() {
        let bundle = fixtures().join("team-of-workers.replay");
        sandbox().jar(&["replay", bundle.to_str().unwrap(), "--rerun"]).success().stdout_has("2 workers");
    }
}
