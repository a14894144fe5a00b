//! `--final-checks` on the lines that agents really write: green on a healthy project, and red with the bug back.

use serde_json::json;

use super::foreign::rerun;
use crate::finding::glance::{call, conversation};
use crate::import::{active, import, jsonl};
use crate::recording::{Recording, bash, done};

const TEST: &str = "sh test.sh";
const FIX: &str = "echo sound >notes";
const COMMIT: &str = "git -c user.name=a -c user.email=a@example.invalid commit -qam Mend";
const FINAL_CHECKS: [&str; 3] = ["--onto", ".", "--final-checks"];

fn project() -> Recording {
    let files = [("notes", "BUG\n"), ("test.sh", "! grep -q BUG notes && echo 1 passed\n"), ("lint.sh", "true\n")];
    let jar = Recording::with_files(&files);
    jar.write("build.sh", "mkdir -p build && cp notes build\n");
    jar.write(".gitignore", "build/\n");
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        jar.git(args);
    }
    jar
}

fn recorded(lines: &[&str]) -> Recording {
    let jar = project();
    let replies = lines.iter().map(|line| bash(line)).chain([done()]);
    jar.play(&["--set", "permissions.mode=full", "Mend it."], replies).success();
    jar
}

#[track_caller]
fn assert_tells_the_bug_from_its_absence(jar: &Recording, reference: &str) {
    jar.write("notes", "sound\n");
    rerun(jar, reference, &FINAL_CHECKS).success();
    jar.write("notes", "BUG\n");
    rerun(jar, reference, &FINAL_CHECKS).exits(1).stdout_has("regression").stdout_has("test.sh");
}

#[test]
fn the_test_counts_whatever_stands_around_it() {
    let sessions: [&[&str]; 11] = [
        &[TEST, FIX, TEST, "echo more >readme", "sh lint.sh"],
        &[&format!("{FIX} && {TEST}")],
        &[FIX, &format!("{TEST} && {COMMIT}")],
        &[FIX, TEST, &format!("git stash -q && {TEST} | tail -1; git stash pop -q")],
        &[FIX, TEST, "git stash -q", TEST, "git stash pop -q"],
        &[FIX, "git diff --name-only | grep -q notes && sh test.sh"],
        &[FIX, "rm -rf build; mkdir build; cp notes build; cd build && sh ../test.sh | tail -3"],
        &[FIX, "bash -c 'sh test.sh | tail -3'"],
        &[FIX, "if sh test.sh; then echo OK; else echo BAD; fi"],
        &[FIX, "for shell in sh; do sh test.sh $shell; echo; done"],
        &[FIX, "echo true >test_once.sh", "sh test_once.sh", TEST, "rm test_once.sh"],
    ];
    for lines in sessions {
        assert_tells_the_bug_from_its_absence(&recorded(lines), "1");
    }
}

#[test]
fn a_test_of_what_was_built_gets_a_new_build() {
    let jar = recorded(&[FIX, "sh build.sh", "cd build && sh ../test.sh"]);
    assert_tells_the_bug_from_its_absence(&jar, "1");
    std::fs::remove_dir_all(jar.path("build")).unwrap();
    assert_tells_the_bug_from_its_absence(&jar, "1");
}

#[test]
fn an_edit_a_commit_or_a_test_that_cannot_fail_is_no_check() {
    let jar = recorded(&[FIX, "sh test.sh --exit-zero", COMMIT]);
    rerun(&jar, "1", &FINAL_CHECKS).exits(1).stdout_has("skipped");
}

#[test]
fn tests_that_are_all_skipped_do_not_pass() {
    let jar = recorded(&[FIX, TEST]);
    jar.write("test.sh", "echo 1 skipped\n");
    rerun(&jar, "1", &FINAL_CHECKS).exits(1).stdout_has("now passes none");
}

#[test]
fn an_import_does_not_mend_the_bug_again_and_its_subagents_tests_count() {
    let shell = |id, line: &str, is_error| call(id, "Bash", json!({"command": line}), is_error);
    let work = || [shell("a", TEST, true), shell("b", &format!("{FIX} && {TEST}"), false)].concat();
    let jar = project();
    assert_tells_the_bug_from_its_absence(&jar, active(&import(&jar, jsonl(&conversation("p", 5, work())))));

    let (jar, mut theirs) = (project(), conversation("x", 9, work()));
    for row in &mut theirs {
        (row["agentId"], row["isSidechain"]) = (json!("x"), json!(true));
    }
    jar.write("session/subagents/agent-x.jsonl", jsonl(&theirs));
    let own = call("c", "Agent", json!({"prompt": "Go"}), false);
    assert_tells_the_bug_from_its_absence(&jar, active(&import(&jar, jsonl(&conversation("p", 5, own)))));

    let (jar, untested) = (project(), [shell("a", TEST, true), shell("b", FIX, false)].concat());
    let imported = import(&jar, jsonl(&conversation("p", 5, untested)));
    rerun(&jar, active(&imported), &FINAL_CHECKS).exits(1).stdout_has("skipped");
}

#[test]
fn a_session_that_commits_is_rerun_on_a_project_that_has_its_commit() {
    let jar = recorded(&[FIX, TEST, COMMIT]);
    rerun(&jar, "1", &["--onto", "."]).success();
    jar.write("lint.sh", "exit 0\n");
    jar.git(&["commit", "-am", "Later"]);
    rerun(&jar, "1", &["--onto", "."]).success();
}
