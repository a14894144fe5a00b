//! `jar bisect`

use std::fs;

use jar_testkit::{Output, Reply};
use serde_json::json;

use crate::recording::{Recording, bash, done};

const HAS_NO_BUG: &str = "! grep -q BUG steps";

fn bisect(jar: &Recording, args: &[&str], script: &str) -> Output {
    jar.jar(&[&["bisect"], args, &["--", "sh", "-c", script]].concat())
}

fn with_steps(lines: &[&str]) -> Recording {
    let jar = Recording::new();
    jar.write("steps", "");
    jar.play(&["add steps"], lines.iter().map(|line| bash(&format!("echo {line} >> steps"))).chain([done()])).success();
    jar
}

#[test]
fn a_bug_in_step_23_of_60_is_found_by_bisect_and_by_blame() {
    let lines: Vec<_> = (1..=60).map(|step| if step == 23 { "BUG".into() } else { format!("step{step}") }).collect();
    let jar = with_steps(&lines.iter().map(String::as_str).collect::<Vec<_>>());
    let (seq, runs, before) = (&jar.fields("tool_call", "seq")[22], jar.root().join("runs"), jar.read("steps"));
    let script = format!("echo run | tee -a '{}'; {HAS_NO_BUG}", runs.display());
    let found = bisect(&jar, &["1", "--json"], &script).success().json();
    let blamed = jar.jar(&["blame", "steps:23", "--json"]).success().json();
    for answer in [&found, &blamed[0]] {
        let facts = ["session", "seq", "tool", "prompt"].map(|key| answer[key].clone());
        assert_eq!(facts, [json!(jar.id()), seq.clone(), json!("bash"), json!("add steps")]);
    }
    assert!(found["diff"].as_str().unwrap().ends_with("\n+BUG\n"), "{found}");
    let runs = fs::read_to_string(runs).unwrap().lines().count();
    assert!(runs <= 7 + 3 && found["runs"] == runs, "{runs} runs");
    assert_eq!(jar.read("steps"), before);
    assert!(
        !fs::read_dir(jar.tmp()).unwrap().any(|entry| entry.unwrap().path().to_string_lossy().contains("jar-scratch"))
    );
}

#[test]
fn a_search_without_an_answer_says_why() {
    let jar = with_steps(&["one", "BUG", "three"]);
    bisect(&jar, &["1"], "true").exits(1).stderr_has("the end is good");
    bisect(&jar, &["1"], "false").exits(1).stderr_has("the start is already bad");
    bisect(&jar, &["1"], "exit 125").exits(1).stderr_has("skipped every snapshot");
    bisect(&jar, &["1"], "exit 200").exits(1).stderr_has("aborted");
    jar.jar(&["bisect", "1", "--", "./absent"]).exits(1).stderr_has("cannot start `./absent`");
    let skip_the_bug = format!("[ $(wc -l < steps) -eq 2 ] && exit 125; {HAS_NO_BUG}");
    bisect(&jar, &["1"], &skip_the_bug).success().stdout_has("the fault may be older");
    jar.play(&["just talk"], [done()]).success();
    bisect(&jar, &["1"], "false").exits(1).stderr_has("changed no file");
}

#[test]
fn what_one_run_leaves_behind_does_not_reach_the_next_even_in_a_bundle() {
    let jar = with_steps(&["one", "two", "BUG", "four"]);
    jar.jar(&["export", "1", "--format", "replay", "-o", "../s.replay"]).success();
    let seq = &jar.fields("tool_call", "seq")[2];
    fs::remove_dir_all(jar.jar_home()).unwrap();
    let messy = format!("mkdir left || exit 200; {HAS_NO_BUG}; code=$?; echo BUG >> steps; exit $code");
    assert_eq!(&bisect(&jar, &["../s.replay", "--json"], &messy).success().json()["seq"], seq);
}

#[test]
fn a_bug_that_a_restore_took_back_is_still_found() {
    let jar = with_steps(&["one", "BUG", "three"]);
    jar.jar(&["restore", "1@1"]).success();
    jar.play(&["--resume", "1", "again"], [bash("echo four >> steps"), done()]).success();
    bisect(&jar, &["1"], HAS_NO_BUG).success().stdout_has("+BUG");
    bisect(&jar, &["1"], "true").exits(1).stderr_has("the end is good");
}

#[test]
fn an_outside_change_is_named_as_such() {
    let jar = with_steps(&["one"]);
    jar.write("steps", "one\nBUG\n");
    jar.play(&["--resume", "1", "go on"], [bash("echo three >> steps"), done()]).success();
    bisect(&jar, &["1"], HAS_NO_BUG).success().stdout_has("an outside change").stdout_has("+BUG");
}

#[test]
fn ignored_inputs_come_along_on_request_and_the_task_is_named() {
    let jar = Recording::new();
    jar.git(&["init"]);
    jar.write(".gitignore", "deps/\n");
    jar.write("deps/lib", "needed\n");
    jar.write("steps", "");
    let todo = json!({"action": "write", "todos": [{"content": "Extend it", "status": "in_progress"}]});
    jar.play(&["work"], [Reply::calling("todo", todo), bash("echo BUG >> steps"), done()]).success();
    let script = format!("test -f deps/lib && {HAS_NO_BUG}");
    bisect(&jar, &["1"], &script).exits(1).stderr_has("--with-ignored");
    bisect(&jar, &["1", "--with", "deps/lib"], &script).success().stdout_has("Extend it");
    bisect(&jar, &["1", "--with-ignored"], &script).success().stdout_has("+BUG");
    bisect(&jar, &["1", "--with", ".."], &script).exits(2).stderr_has("outside");
}
