//! Blame weeks later: through reformatting, moves and whatever git brings in.

mod seeded;

use std::fs;

use jar_events::Event;
use jar_journal::{Header, SessionId, Store};
use jar_session::Session;
use jar_session::codec::{body_hashes, to_record};
use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::import::{import, jsonl};
use crate::recording::{Recording, bash, done};
use crate::trees::{edit, write};

const TOTAL: &str = "def total(rows):\n    # Sums the rows that are\n    # not void.\n    \
    kept = select(rows, 'valid', strict=True)\n    return sum(kept)\n";
const REFORMATTED: &str = "def total(rows):\n\t# Sums the rows\n\t# that are not void.\n\tkept = select(\n\t\trows,\n\
    \t\t\"valid\",\n\t\tstrict=True,\n\t)\n\treturn sum(kept)\n";

fn run(jar: &Recording, prompt: &str, calls: impl IntoIterator<Item = Reply>) {
    let full = ["--set", "permissions.mode=full", prompt];
    jar.play(&full, calls.into_iter().chain([done()])).success();
}

fn shell(jar: &Recording, script: &str) {
    jar.start(jar.program("sh").args(["-ec", script])).wait().success();
}

#[track_caller]
fn blamed(jar: &Recording, args: &[&str]) -> Vec<Value> {
    let output = jar.jar(&[&["blame", "--json"], args].concat());
    assert_eq!(output.success().stderr(), "");
    serde_json::from_value(output.json()).unwrap()
}

/// The prompt of each line, or `-`.
#[track_caller]
fn prompts(jar: &Recording, path: &str) -> String {
    blamed(jar, &[path]).iter().map(|line| line["prompt"].as_str().unwrap_or("-")).collect()
}

#[test]
fn a_reformat_writes_no_line_whoever_makes_it() {
    let jar = Recording::new();
    run(&jar, "A", [write("a.py", TOTAL)]);
    jar.write("a.py", REFORMATTED);
    assert_eq!(prompts(&jar, "a.py"), "AAAAAAAAA");
    run(&jar, "B", [edit("a.py", REFORMATTED, TOTAL)]);
    assert_eq!(prompts(&jar, "a.py"), "AAAAA");
    run(&jar, "C", [edit("a.py", TOTAL, &REFORMATTED.replace("sum(kept)", "-sum(kept)"))]);
    assert_eq!(prompts(&jar, "a.py"), "AAAAAAAAC");
}

#[test]
fn a_move_writes_no_line_and_a_copy_does() {
    let jar = Recording::with_files(&[("b.py", "import os\n"), ("c.py", "import re\n")]);
    run(&jar, "A", [write("a.py", &format!("LIMIT = 3\n{TOTAL}"))]);
    run(&jar, "B", [edit("b.py", "os\n", &format!("os\n{TOTAL}")), edit("a.py", TOTAL, "")]);
    assert_eq!(prompts(&jar, "b.py"), "-AAAAA");
    run(&jar, "C", [edit("b.py", TOTAL, ""), edit("c.py", "re\n", &format!("re\n{TOTAL}"))]);
    assert_eq!(prompts(&jar, "c.py"), "-AAAAA");
    jar.write("c.py", "import re\n");
    jar.write("d.py", format!("import io\n{REFORMATTED}"));
    assert_eq!(prompts(&jar, "d.py"), "-AAAAAAAAA");
    shell(&jar, "sed s/True/False/ d.py > e.py; rm d.py");
    // No snapshot saw the statement between its reformat and its edit, so all of it is new.
    assert_eq!(prompts(&jar, "e.py"), "-AAA-----A");
    run(&jar, "D", [bash("cp e.py f.py")]);
    assert_eq!(prompts(&jar, "f.py"), "DDDDDDDDDD");
}

#[test]
fn history_shows_what_a_line_read_before() {
    let jar = Recording::with_files(&[("a", "top\nlimit = 1\n")]);
    run(&jar, "A", [edit("a", "= 1", "= 2")]);
    jar.write("a", "top\nlimit = 3\n");
    run(&jar, "B", [edit("a", "limit = 3", "other\nlimit = 4")]);
    let earlier = blamed(&jar, &["a:3", "--history"])[0]["earlier"].take();
    let earlier: Vec<_> = earlier.as_array().unwrap().iter().map(|it| json!([it["text"], it["prompt"]])).collect();
    assert_eq!(json!(earlier), json!([["limit = 3", null], ["limit = 2", "A"], ["limit = 1", null]]));
    jar.jar(&["blame", "a:3", "--history"]).success().stdout_has("was  limit = 2");
}

#[test]
fn an_imported_edit_is_followed_through_a_move_and_a_reformat() {
    let jar = Recording::new();
    let message = |message: Value| json!({"type": "message", "message": message});
    let call = json!({"type": "toolCall", "id": "c", "name": "write", "arguments": {"path": "a.py", "content": TOTAL}});
    let records = [
        json!({"type": "session", "id": "one", "timestamp": "2025-03-01T10:00:00Z", "cwd": jar.project()}),
        message(json!({"role": "user", "content": "A"})),
        message(json!({"role": "assistant", "content": [call], "stopReason": "toolUse"})),
        message(json!({"role": "toolResult", "toolCallId": "c", "content": "done", "isError": false})),
    ];
    import(&jar, jsonl(&records));
    jar.write("b.py", format!("import os\n{REFORMATTED}"));
    assert_eq!(prompts(&jar, "b.py"), "-AAAAAAAAA");
}

/// On the branch `side`, Bob has added a line to `calc`, added `new/file` and deleted `old/file`.
fn with_bobs_branch() -> Recording {
    let jar = Recording::with_files(&[("calc", "one\ntwo\nthree\nfour\n"), ("old/file", "old\n"), ("own", "own\n")]);
    jar.commit_all();
    shell(
        &jar,
        "git checkout -qb side; echo BUG >> calc; mkdir new; echo fresh > new/file; git rm -qr old; git add -A; \
         git commit -qm Oops --author 'Bob <bob@example.invalid>'; git checkout -q main; \
         echo 'git merge -q side' > ../sync",
    );
    jar
}

#[track_caller]
fn assert_only_own_is_the_sessions(jar: &Recording, session: &str, line: &str) {
    let stat = jar.jar(&["replay", session, "--diff", "--stat"]).success().stdout();
    let authors: Vec<_> = stat.lines().filter_map(|row| row.rsplit("  ").next()).collect();
    assert_eq!(authors, ["outside", "outside", "outside", "agent"], "{line}\n{stat}");
    assert_eq!(prompts(jar, "calc"), "-----", "{line}");
}

#[test]
fn what_git_brings_in_is_not_the_calls() {
    for line in [
        "git pull -q . side",
        "git checkout -q side",
        "git merge -q --squash side",
        "git commit -qam Own && git rebase -q side",
        "git commit -qam Own && git merge -q --no-edit side",
        "git stash -q && git cherry-pick side && git stash pop -q",
        "sh ../sync",
    ] {
        let jar = with_bobs_branch();
        run(&jar, "A", [bash("echo more >> own"), bash(line)]);
        assert_only_own_is_the_sessions(&jar, "1", line);
        jar.jar(&["restore", "1@1", "--force"]).success();
        assert!(jar.read("calc").contains("BUG") && jar.exists("new/file") && !jar.exists("old"), "{line}");
        assert_eq!(jar.read("own"), "own\n", "{line}");
    }
}

#[test]
fn a_session_from_before_this_was_recorded_is_judged_when_it_is_read() {
    let jar = with_bobs_branch();
    run(&jar, "A", [bash("echo more >> own; git commit -qam Own; git rebase -q side")]);
    let (store, recorded) = (Store::open(jar.jar_home()), jar.id());
    let session = Session::open(&store, recorded.parse().unwrap()).unwrap();
    let id = SessionId::derive(b"older");
    let mut copy = store.create(Header { id, ..session.history().header().clone() }).unwrap();
    let (mut records, mut stripped) = (Vec::new(), 0);
    for mut recorded in session.events(..).unwrap() {
        if let Event::Snapshot(snapshot) = &mut recorded.event {
            stripped += snapshot.from_git.take().iter().count();
        }
        records.push(to_record(recorded.time_ms, recorded.origin, &recorded.event));
    }
    let hashes = std::collections::BTreeSet::from_iter(body_hashes(records.iter().flat_map(|record| &record.refs)));
    let read = |hash| (hash, jar_journal::Objects::object(&session, &hash).unwrap());
    copy.append(&records, &Vec::from_iter(hashes.into_iter().map(read))).unwrap();
    drop(copy);
    assert_eq!(stripped, 1);
    jar.jar(&["rm", &recorded]).success();
    assert_only_own_is_the_sessions(&jar, &id.to_string(), "stored");
    assert_eq!(prompts(&jar, "own"), "-A");
    jar.jar(&["restore", &format!("{id}@1")]).success();
    assert!(jar.read("calc").contains("BUG") && jar.read("own") == "own\n");
}

#[test]
fn in_a_file_that_a_call_pulled_and_edited_each_line_has_its_own_author() {
    for line in [
        "git pull -q . side && sed -i s/one/mine/ calc",
        "sed -i s/one/mine/ calc && git commit -qam Own && git pull -q --rebase . side",
        "sed -i s/one/mine/ calc && git commit -qam Own && git merge -q --no-edit side",
    ] {
        let jar = with_bobs_branch();
        run(&jar, "A", [bash(line)]);
        assert_eq!(prompts(&jar, "calc"), "A----", "{line}");
        let bobs = blamed(&jar, &["calc:5"]).remove(0);
        assert_eq!([&bobs["author"], &bobs["commit"]], ["Bob <bob@example.invalid>", &jar.git(&["rev-parse", "side"])]);
        jar.jar(&["blame", "calc"]).success().stdout_has("Bob in ").stdout_has("Oops");
    }
}

#[test]
fn what_a_call_stashed_or_discarded_comes_back_with_a_restore() {
    for lines in [
        &["git stash -q"][..],
        &["git stash -q", "git stash pop -q"],
        &["git checkout -- own"],
        &["git reset -q --hard side"],
    ] {
        let jar = with_bobs_branch();
        jar.write("own", "own\nunsaved\n");
        run(&jar, "A", ["echo agent >> own"].iter().chain(lines).map(|line| bash(line)));
        assert!(!prompts(&jar, "own").starts_with("-A"), "{lines:?}");
        jar.jar(&["restore", "1@1"]).success();
        assert_eq!(jar.read("own"), "own\nunsaved\n", "{lines:?}");
    }
}

#[test]
fn many_branches_need_few_descriptors() {
    let jar = Recording::new();
    run(&jar, "A", [bash("echo 0 > a")]);
    for number in 1..=14 {
        jar.jar(&["branch", "1"]).success();
        jar.turn_from("1", [bash(&format!("echo {number} >> a"))]);
    }
    let limited = |most: u32| {
        let script = format!("ulimit -n {most}; exec '{}' blame a --json", env!("CARGO_BIN_EXE_jar"));
        jar.start(jar.program("sh").args(["-c", &script])).wait()
    };
    let is_whole = |lines: Value| lines.as_array().unwrap().iter().all(|line| line["session"].is_string());
    assert!(is_whole(limited(48).success().json()));
    fs::remove_dir_all(jar.jar_home().join("cache/index")).unwrap();
    for most in [8, 10, 12, 16] {
        let output = limited(most);
        assert!(output.code() != Some(0) || is_whole(output.json()), "with {most} descriptors");
    }
}

#[test]
fn work_that_a_call_committed_on_another_branch_is_undone_once_it_is_back() {
    let jar = with_bobs_branch();
    let aside = "git checkout -qb work && git add -A && git commit -qm Own && git checkout -q main";
    run(&jar, "A", [bash("echo more >> own; echo made > made"), bash(aside), bash("git merge -q work")]);
    jar.jar(&["restore", "1@1"]).success();
    assert_eq!(jar.read("own"), "own\n");
    assert!(!jar.exists("made"));
}
