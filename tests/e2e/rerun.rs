//! `jar replay --rerun`, its sandbox, `--live` and `jar compare`.

use std::fs;
use std::net::TcpListener;

use jar_testkit::{Dialect, Output, Reply, skip};
use serde_json::json;

use crate::recording::{Recording, bash, done, read};
use crate::sandbox::can_confine;

const BUGGY: &str = "sum() { echo $(($1 - $2)); }\n";
const FIXED: &str = "sum() { echo $(($1 + $2)); }\n";

fn recording() -> Option<Recording> {
    if !can_confine() {
        skip("this system has no sandbox");
    }
    can_confine().then(Recording::new)
}

fn rerun(recording: &Recording, options: &[&str]) -> Output {
    recording.jar(&[&["replay", "1", "--rerun"], options].concat())
}

/// The event of the call with this index.
fn call_seq(recording: &Recording, index: usize) -> String {
    format!("at event {} ", recording.fields("tool_call", "seq")[index])
}

/// A failing test, the fix, and the test again.
fn fix_a_bug(recording: &Recording) {
    recording.write("sum.sh", BUGGY);
    recording.write("test.sh", ". ./sum.sh; [ \"$(sum 2 2)\" = 4 ]\n");
    let fix =
        Reply::calling("edit", json!({"path": "sum.sh", "edits": [{"oldText": "$1 - $2", "newText": "$1 + $2"}]}));
    recording.play(&["Fix it."], [bash("sh test.sh"), fix, bash("sh test.sh"), done()]).success();
}

#[test]
fn a_bundle_reruns_with_outside_changes_when_its_directory_is_gone() {
    let Some(recording) = recording() else { return };
    recording.git(&["init"]);
    fix_a_bug(&recording);
    recording.write("notes/user.txt", "by hand\n");
    let absolute = recording.path("notes/user.txt").display().to_string();
    let replies = [read(&absolute), bash(&format!("cp {absolute} copy; pwd; date; git rev-parse --git-dir")), done()];
    recording.play(&["--resume", "1", "Copy it."], replies).success();
    let bundle = recording.tmp().join("fix.replay").display().to_string();
    recording.jar(&["export", "1", "--format", "replay", "-o", &bundle]).success();
    fs::remove_dir_all(recording.project()).unwrap();
    for extra in [&[][..], &["--unconfined"]] {
        let mut command = recording.command(&[&["replay", &bundle, "--rerun", "--strict"], extra].concat());
        recording.start(command.current_dir(recording.tmp())).wait().success().stdout_has("ok, 5 calls rerun");
        assert!(!recording.project().exists());
    }
}

#[test]
fn a_changed_environment_fails_at_its_step() {
    let Some(mut recording) = recording() else { return };
    recording.set_env("COLOUR", "red");
    let replies = [bash("echo $COLOUR"), bash("echo $COLOUR > paint"), bash("[ -n \"$COLOUR\" ]"), done()];
    recording.play(&["Paint."], replies).success();
    rerun(&recording, &["--allow-env", "COLOUR", "--strict"]).success();
    recording.set_env("COLOUR", "blue");
    rerun(&recording, &["--allow-env", "COLOUR"])
        .exits(1)
        .stdout_has(&call_seq(&recording, 1))
        .stdout_has("-red\n  +blue");
    rerun(&recording, &["--strict"]).exits(1).stdout_has(&call_seq(&recording, 0)).stdout_has("the output differs");
}

#[test]
fn a_fixture_follows_the_project() {
    let Some(recording) = recording() else { return };
    recording.write(".gitignore", "deps\n");
    recording.write("deps/library", "");
    fix_a_bug(&recording);
    let onto = |options: &[&str]| rerun(&recording, &[&["--onto", "."], options].concat());
    onto(&["--expect", "test -f deps/library"]).success().stdout_has("1 edit already applied, 1 final check passed");
    onto(&["--expect", "exit 7"]).exits(1).stdout_has("exit code 7");
    recording.write("sum.sh", format!("# Adds.\n{FIXED}"));
    onto(&[]).success().stdout_has("already applied");
    onto(&["--final-checks"]).success();

    recording.write("sum.sh", format!("# Adds.\n{BUGGY}"));
    onto(&[]).success().stdout_has("3 calls rerun");
    onto(&["--final-checks"]).exits(1).stdout_has("regression").stdout_has(&call_seq(&recording, 2));
    assert!(recording.read("sum.sh").contains(BUGGY));

    recording.write("test.sh", "exit 1\n");
    onto(&[]).exits(1).stdout_has(&format!("regression {}", call_seq(&recording, 2)));
    recording.write("sum.sh", "sum() { expr $1 '*' $2; }\n");
    onto(&[]).exits(1).stdout_has(&format!("stale {}", call_seq(&recording, 1)));
    rerun(&recording, &["--onto", "nowhere"]).exits(2).stderr_has("nowhere does not exist");
}

#[test]
fn the_sandbox_holds_until_something_is_granted() {
    let Some(mut recording) = recording() else { return };
    let secret = recording.write(recording.home().join("secret"), "hush\n").display().to_string();
    recording.play(&["Look."], [bash("true"), read(&secret), done()]).success();
    let blocked = rerun(&recording, &[]);
    assert!(!blocked.exits(1).stdout_has(&call_seq(&recording, 1)).stdout().contains("+hush"));

    let expect = |command: &str, grants: &[&str]| {
        rerun(&recording, &[&["--allow-read", &secret, "--expect", command], grants].concat())
    };
    let (store, beside) = (recording.jar_home(), recording.root().join("beside"));
    let (store, shown) = (store.display(), beside.display());
    expect(&format!("! echo x > {secret} && ! ls {store} && ! test -w /usr && [ -z \"$OPENAI_API_KEY\" ]"), &[])
        .success();
    expect(&format!("touch {shown} ~/own made"), &[]).success();
    assert!(!beside.exists() && !recording.exists("made") && !recording.home().join("own").exists());
    assert_eq!(recording.read(&secret), "hush\n");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("LC_ALL=C; : < /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    expect(&connect, &[]).exits(1).stdout_has("Connection refused");
    expect(&connect, &["--allow-network"]).success();

    recording.set_env("JAR_SANDBOX", "off");
    rerun(&recording, &[]).exits(2).stderr_has("--unconfined");
    rerun(&recording, &["--unconfined"]).success();
}

#[test]
fn the_fixtures_rerun() {
    let Some(recording) = recording() else { return };
    recording.jar(&["replay", concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"), "--rerun"]).success();
}

#[test]
fn another_model_gets_the_prompts_in_its_own_directory() {
    let recording = Recording::new();
    recording.play(&["First."], [bash("echo one > answer"), done()]).success();
    recording.resume(&["Second."]);
    let (original, into) = (recording.id(), recording.root().join("other"));
    recording.jar(&["replay", "1", "--live"]).exits(2).stderr_has("--model");

    recording.server.push([bash("echo two > answer"), done(), done()]);
    let model = Dialect::Responses.model_spec();
    recording.write("below/a", "");
    let live = recording.jar(&[
        "-C",
        "below",
        "replay",
        &original,
        "--live",
        "--model",
        model,
        "--into",
        into.to_str().unwrap(),
    ]);
    assert_eq!(live.stderr().matches("working in").count(), 1, "{live}");
    let branch = live.success().stdout().lines().next().unwrap().to_owned();
    live.stderr_has(&format!("jar compare {original} {branch}"));
    let request = recording.server.last_request();
    assert!(request.dialect == Dialect::Responses && request.contains("First.") && request.contains("Second."));
    assert_eq!([recording.read("answer"), recording.read(into.join("answer"))], ["one\n", "two\n"]);

    recording.jar(&["compare", &original, &branch]).success().stdout_has("They part after").stdout_has("-one\n+two");
    let compared = recording.jar(&["compare", &original, &branch, "--json"]).success().json();
    assert_eq!([&compared["a"]["steps"], &compared["b"]["prompts"], &compared["alike_calls"]], [3, 2, 0]);
    assert_eq!(compared["files"][0]["path"], "answer");
    recording.jar(&["replay", &branch, "--check"]).success();
}

#[test]
fn a_call_that_one_side_never_ran_is_where_they_differ() {
    let recording = Recording::new();
    recording.play(&["First."], [bash("echo one > answer"), done()]).success();
    let original = recording.id();
    let events = recording.jar(&["replay", &original, "--events", "--json"]).success().json_lines();
    let asked = &events.iter().find(|event| event["kind"] == "model_response").unwrap()["seq"];
    recording.server.push([done()]);
    recording.jar(&["run", "--resume", &format!("{original}@{asked}"), "Leave it."]).success();
    recording.jar(&["compare", &original, "1"]).success().stdout_has("After 0 calls alike").stdout_has(", not run");
}
