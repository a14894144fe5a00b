//! `jar blame`, and the index behind it.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use jar_events::Origin;
use jar_events::turn::Proceed;
use jar_journal::{Header, SessionId, Store};
use jar_session::codec::to_record;
use jar_testkit::sized;
use serde_json::json;

use crate::recording::{Recording, bash, done, paths_under};

fn session(jar: &Recording, prompt: &str, command: &str) -> String {
    jar.play(&[prompt], [bash(command), done()]).success();
    jar.id()
}

/// One field of each line, with `-` for null.
#[track_caller]
fn column(jar: &Recording, target: &str, field: &str) -> Vec<String> {
    let output = jar.jar(&["blame", target, "--json"]);
    assert_eq!(output.success().stderr(), "");
    output.json().as_array().unwrap().iter().map(|line| line[field].as_str().unwrap_or("-").to_owned()).collect()
}

#[test]
fn lines_are_followed_through_sessions_renames_and_outside_edits() {
    let jar = Recording::new();
    jar.write("a", "old\n");
    session(&jar, "first", "printf 'one\\ntwo\\nthree\\n' >> a");
    jar.write("a", "mine\nold\none\ntwo\nthree\n");
    session(&jar, "second", "sed s/two/2/ a > b && rm a");
    assert_eq!(column(&jar, "b", "prompt"), ["-", "-", "first", "second", "first"]);
    fs::rename(jar.path("b"), jar.path("c")).unwrap();
    assert_eq!(column(&jar, "c:3-4", "prompt"), ["first", "second"]);
    session(&jar, "third", "echo four >> c");
    jar.write("c", "\u{feff}one\r\nlater\r\n2\r\nfour");
    assert_eq!(column(&jar, "c", "prompt"), ["first", "-", "second", "third"]);
    jar.jar(&["blame", "c:9"]).exits(2).stderr_has("has 4 lines");
    jar.jar(&["blame", "absent:1"]).exits(2).stderr_has("cannot blame absent");
}

#[test]
fn shared_history_and_restored_lines_belong_to_the_call_that_wrote_them() {
    let jar = Recording::new();
    let parent = session(&jar, "first", "echo one > a");
    let point = format!("{parent}@{}", jar.events().len());
    jar.play(&["--resume", "1", "rewrite"], [bash("echo other > a"), done()]).success();
    assert_eq!(column(&jar, "a", "prompt"), ["rewrite"]);
    jar.jar(&["restore", &point]).success();
    let branch = jar.jar(&["branch", &point, "--json"]).success().json()["id"].as_str().unwrap().to_owned();
    jar.play(&["--resume", &branch, "extend"], [bash("echo two >> a"), done()]).success();
    assert_eq!(column(&jar, "a", "prompt"), ["first", "extend"]);
    assert_eq!(column(&jar, "a", "session"), [parent, branch]);
}

#[test]
fn the_answer_survives_a_locked_or_damaged_index_and_forgets_removed_sessions() {
    let jar = Recording::new();
    let first = session(&jar, "first", "echo one > a");
    assert_eq!(column(&jar, "a", "prompt"), ["first"]);
    let index = jar.jar_home().join("cache/index");
    assert!(paths_under(&index).iter().all(|path| path.metadata().unwrap().permissions().mode() & 0o077 == 0));
    let lock = File::open(index.join("lock")).unwrap();
    lock.lock().unwrap();
    session(&jar, "second", "echo two >> a");
    assert_eq!(column(&jar, "a", "prompt"), ["first", "second"]);
    lock.unlock().unwrap();
    paths_under(&index).iter().filter(|path| path.is_file()).for_each(|path| fs::write(path, [7; 999]).unwrap());
    assert_eq!(column(&jar, "a", "prompt"), ["first", "second"]);
    jar.jar(&["rm", &first]).success();
    assert_eq!(column(&jar, "a", "prompt"), ["-", "second"]);
}

#[test]
fn of_a_thousand_sessions_only_those_that_touched_the_file_are_opened() {
    let jar = Recording::new();
    let bystander = session(&jar, "other", "echo other > b").parse().unwrap();
    let store = Store::open(jar.log().parent().unwrap().parent().unwrap());
    let (header, log) = (store.header(bystander).unwrap(), store.history(bystander).unwrap());
    let parent = Some(log.point(log.head().0).unwrap());
    let sessions: usize = sized(100, 1000);
    let mut others: Vec<_> = (2..sessions).map(|number| SessionId::derive(&number.to_le_bytes())).collect();
    let events = [to_record(header.created_ms, Origin::Input, &Proceed {}.into())];
    for &id in &others {
        store.create(Header { id, parent, ..header.clone() }).unwrap().append(&events, &[]).unwrap();
    }
    others.push(bystander);
    jar.play(&["wanted"], [bash("echo one > a"), done()]).success();
    assert_eq!(jar.jar(&["sessions", "--json", "--limit", "2000"]).json().as_array().unwrap().len(), sessions);
    assert_eq!(column(&jar, "a", "prompt"), ["wanted"]);
    for &id in &others {
        fs::write(store.log_path(id), "no log").unwrap();
    }
    assert_eq!(column(&jar, "a", "prompt"), ["wanted"]);
    let needs_one = jar.jar(&["blame", "b", "--json"]);
    assert_eq!(needs_one.stderr_has("was left out").json()[0]["session"], json!(null));
}
