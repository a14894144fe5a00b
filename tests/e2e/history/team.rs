//! Two people with a clone and a store each: finding each other's sessions, and going on in them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use jar_testkit::{Reply, Usage};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done, paths_under};
use crate::terminal::pty::Key;
use crate::workflow::write;

const ADA: &str = "Ada <ada@example.invalid>";
const BOB: &str = "Bob <bob@example.invalid>";
const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

struct Team {
    ada: Recording,
    bob: Recording,
}

fn person(name: &str) -> Recording {
    let mut jar = Recording::new();
    jar.set_env("GIT_AUTHOR_NAME", name);
    jar.set_env("GIT_AUTHOR_EMAIL", format!("{}@example.invalid", name.to_lowercase()));
    jar
}

impl Team {
    /// Bob clones Ada's two commits, with these options.
    fn cloning(options: &[&str]) -> Self {
        let (ada, bob) = (person("Ada"), person("Bob"));
        ada.git(&["init", "-q"]);
        for path in ["notes", "old"] {
            ada.write(path, LINES);
            ada.git(&["add", path]);
            ada.git(&["commit", "-qm", path]);
        }
        bob.git(&[&["clone", "-q"], options, &[&format!("file://{}", ada.project().display()), "."]].concat());
        Self { ada, bob }
    }

    fn send(&self, from: &Recording, to: &Recording) {
        let remote = self.ada.root().join("remote");
        fs::create_dir_all(&remote).unwrap();
        from.jar(&["push", remote.to_str().unwrap(), "--yes"]).success();
        to.jar(&["pull", remote.to_str().unwrap()]).success();
    }

    /// Ada's newest session goes to Bob. Gives its id.
    fn share(&self) -> String {
        self.send(&self.ada, &self.bob);
        self.ada.id()
    }
}

fn edit(old: &str, new: &str) -> Reply {
    Reply::calling("edit", json!({"path": "notes", "edits": [{"oldText": old, "newText": new}]}))
}

fn spending(output: u64) -> Reply {
    Reply::text("Found the needle.").usage(Usage { input: 1, output, cache_read: 0, cache_write: 0 })
}

fn listed(jar: &Recording, options: &[&str], key: &str) -> Value {
    let sessions = jar.jar(&[&["sessions", "--json"], options].concat()).success().json();
    sessions.as_array().unwrap().iter().map(|session| session[key].clone()).collect()
}

#[test]
fn a_shallow_clone_and_one_on_an_orphan_branch_are_the_same_project() {
    let team = Team::cloning(&["--depth", "1"]);
    team.bob.git(&["checkout", "-q", "--orphan", "pages"]);
    team.bob.git(&["commit", "-qm", "pages"]);
    team.ada.play(&["go"], [done()]).success();
    let id = team.share();
    assert_eq!(listed(&team.bob, &["--author", "ada"], "id"), json!([id]));
    assert_eq!(team.bob.git(&["rev-parse", "--is-shallow-repository"]), "true");

    team.bob.git(&["remote", "set-url", "origin", team.bob.path("gone").to_str().unwrap()]);
    team.share();
    fs::remove_dir_all(team.bob.jar_home().join("cache")).unwrap();
    let remote = team.ada.root().join("remote");
    team.bob.jar(&["pull", remote.to_str().unwrap()]).exits(1).stderr_has("git fetch --unshallow");
    team.bob.git(&["config", "jar.project", &team.ada.git(&["rev-parse", "HEAD~"])]);
    team.ada.play(&["again"], [done()]).success();
    assert_eq!(json!(team.share()), listed(&team.bob, &["--all"], "id")[0]);
}

#[test]
fn projects_without_git_go_by_their_names() {
    let team = Team { ada: person("Ada"), bob: person("Bob") };
    team.ada.play(&["go"], [write("made"), done()]).success();
    team.bob.jar(&["restore", &team.share(), "--yes"]).success();
    assert_eq!(team.bob.read("made"), "hello\n");
}

#[test]
fn a_pulled_session_has_an_author_and_no_number_until_the_user_goes_on_in_it() {
    let team = Team::cloning(&[]);
    team.bob.play(&["mine"], [done()]).success();
    team.ada.play(&["hers"], [done()]).success();
    let (id, bob) = (team.share(), &team.bob);
    assert_eq!(listed(bob, &[], "title"), json!(["mine"]));
    assert_eq!(listed(bob, &["--all"], "author"), json!([ADA, BOB]));
    assert_eq!(listed(bob, &["--all"], "number"), json!([null, 1]));
    bob.jar(&["sessions", "--all"]).success().stdout_has(&format!("hers (by {ADA})"));
    bob.play(&["--resume", &id, "more"], [done()]).success();
    assert_eq!(listed(bob, &[], "title"), json!(["hers", "mine"]));
}

#[test]
fn work_goes_on_in_another_clone_and_comes_back() {
    let team = Team::cloning(&[]);
    let Team { ada, bob } = &team;
    ada.write("by-hand", "before the session\n");
    ada.play(&["go"], [edit("two", "2"), write("new/file"), bash("rm old"), done()]).success();
    let id = team.share();
    bob.write("notes", LINES.replace("seven", "7"));
    bob.write("own", "stays\n");

    let replies = [edit("2", "II"), done()];
    bob.play(&["--resume", &id, "--restore", "more"], replies).success().stderr_has("add       new/file");
    assert_eq!(bob.read("notes"), LINES.replace("two", "II").replace("seven", "7"));
    assert_eq!(["by-hand", "new/file", "own", "old"].map(|path| bob.exists(path)), [true, true, true, false]);
    assert_eq!(ada.read("notes"), LINES.replace("two", "2"));
    let explained = format!("A path under {} in the messages", ada.project().display());
    assert!(bob.server.last_request().contains(&explained));
    bob.server.assert_no_rejections();
    bob.jar(&["replay", &id, "--check"]).success();

    team.send(bob, ada);
    // Bob's own edit of that file lies between, so it is no plain successor of Ada's.
    ada.jar(&["restore", &id, "--yes", "--force"]).success();
    assert_eq!(ada.read("notes"), bob.read("notes"));
}

#[test]
fn files_are_only_offered_and_any_point_can_be_restored_and_taken_back() {
    let team = Team::cloning(&[]);
    let Team { ada, bob } = &team;
    ada.git(&["switch", "-qc", "feature"]);
    ada.play(&["go"], [edit("two", "2"), write("made"), done()]).success();
    let (id, middle) = (ada.id(), ada.state()["seq"].clone());
    ada.git(&["commit", "-qam", "not pushed"]);
    ada.play(&["--resume", "1", "more"], [edit("2", "II"), bash("echo more >> made"), done()]).success();
    team.share();

    bob.jar(&["restore", &format!("{id}@{middle}"), "--yes"]).success();
    assert_eq!((bob.read("notes"), bob.read("made")), (LINES.replace("two", "2"), "hello\n".into()));
    bob.jar(&["restore", "--undo", "--yes"]).success();
    assert_eq!(bob.git(&["status", "--porcelain"]), "");

    bob.write("made", "my own\n");
    let offered = bob.play(&["--resume", &id, "look"], [done()]);
    offered.success().stderr_has("update    notes").stderr_has("of feature, which HEAD lacks");
    offered.stderr_has("made: this clone has another version of it");
    assert_eq!((bob.read("notes"), bob.read("made")), (LINES.into(), "my own\n".into()));
}

#[test]
fn additions_that_come_back_replace_the_files_they_began_from() {
    let team = Team::cloning(&[]);
    let Team { ada, bob } = &team;
    ada.play(&["go"], [edit("two", "2"), done()]).success();
    let id = team.share();
    bob.play(&["--resume", &id, "--restore", "more"], [edit("2", "II"), done()]).success();
    team.send(bob, ada);
    ada.play(&["--resume", &id, "--restore", "thanks"], [done()]).success();
    assert_eq!(ada.read("notes"), LINES.replace("two", "II"));
    assert_eq!(listed(ada, &["--author", "bob"], "author"), json!([ADA]));
}

#[test]
fn no_permission_or_choice_is_taken_from_a_pulled_session() {
    let team = Team::cloning(&[]);
    let Team { ada, bob } = &team;
    for jar in [ada, bob] {
        jar.jar(&["config", "set", "permissions.mode", "ask"]).success();
    }
    ada.play(&["--tools", "write,bash", "--system", "Speak Latin.", "go"], [write("a")]).exits(4);
    ada.answer(&["always"], [bash(&format!("touch '{}'", ada.path("waited").display()))]).exits(4);
    let id = team.share();
    bob.jar(&["run", "--resume", &id, "--answer", "allow"]).exits(2).stderr_has("on another machine");
    bob.play(&["--resume", &id], [write("b")]).exits(4);
    assert!(!ada.exists("waited") && !bob.exists("b"));
    assert_eq!(bob.fields("configured", "tools").last(), Some(&Value::Null));
    assert_eq!(bob.fields("environment", "system").last(), Some(&Value::Null));
    bob.answer(&["always"], [done()]).success();
    bob.play(&["--resume", &id, "again"], [write("c"), done()]).success();
    assert!(bob.exists("b") && bob.exists("c"));
    bob.jar(&["replay", &id, "--check"]).success();
}

#[test]
fn no_permission_is_taken_from_a_bundle_or_from_a_branch_or_repair_of_it() {
    let (ada, bob) = (person("Ada"), person("Bob"));
    for jar in [&ada, &bob] {
        jar.jar(&["config", "set", "permissions.mode", "ask"]).success();
    }
    ada.play(&["go"], [write("a")]).exits(4);
    ada.answer(&["always"], [done()]).success();
    let (id, bundle) = (ada.id(), ada.root().join("hers.replay").display().to_string());
    ada.jar(&["export", &id, "-o", &bundle]).success();
    bob.jar(&["import", &bundle]).success();
    let branch = bob.jar(&["branch", &id]).success().stdout().trim().to_owned();
    for (session, file) in [(&branch, "b"), (&id, "c")] {
        bob.play(&["--resume", session, "on"], [write(file)]).exits(4);
        assert!(!bob.exists(file));
        bob.answer(&["always"], [done()]).success();
        bob.play(&["--resume", session, "again"], [write(&format!("{file}2")), done()]).success();
        bob.jar(&["replay", session, "--check"]).success();
    }

    let cy = person("Cy");
    cy.jar(&["config", "set", "permissions.mode", "ask"]).success();
    cy.jar(&["import", &bundle]).success();
    let log = fs::read(cy.log()).unwrap();
    fs::write(cy.log(), &log[..log.len() - 1]).unwrap();
    cy.jar(&["repair", &id]).success();
    cy.play(&["--resume", "1", "on"], [write("d")]).exits(4);
}

#[test]
fn the_picker_finds_a_session_by_its_author_and_its_files_are_offered() {
    let team = Team::cloning(&[]);
    let Team { ada, bob } = &team;
    ada.play(&["her work"], [write("made"), done()]).success();
    team.share();
    bob.play(&["his work"], [done()]).success();
    let mut terminal = bob.on_terminal(&["resume"]);
    terminal.wait_for("1/2").paste("author:ada").wait_for("1/1").wait_for("by Ada").press(Key::Enter);
    terminal.wait_for("Restore the files?").submit("y").wait_for_no("Restore the files?");
    bob.quit(terminal);
    assert_eq!(bob.read("made"), "hello\n");
}

#[test]
fn another_agent_goes_on_in_the_clone_that_pulled() {
    let mut team = Team::cloning(&[]);
    team.ada.play(&["go"], [write("made"), done()]).success();
    let (id, bob) = (team.share(), &mut team.bob);
    let program = bob.write(bob.root().join("bin/pi"), "#!/bin/sh\npwd\n");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    bob.set_env("PATH", format!("{}:/usr/bin:/bin", program.parent().unwrap().display()));
    bob.jar(&["resume", &id, "--in", "pi", "--restore"]).success().stdout_has(bob.project().to_str().unwrap());
    assert!(bob.exists("made"));
    let written = paths_under(&bob.home().join(".pi"));
    let explained = format!("A path under {} above", team.ada.project().display());
    assert!(written.iter().filter_map(|path| fs::read_to_string(path).ok()).any(|text| text.contains(&explained)));
}

#[test]
fn lists_searches_and_totals_agree_on_each_filter() {
    let team = Team::cloning(&[]);
    let Team { ada, bob } = &team;
    let free = Usage { input: 1, output: 0, cache_read: 0, cache_write: 0 };
    ada.play(&["hers"], [edit("two", "2").usage(free), spending(1)]).success();
    ada.git(&["commit", "-qam", "digits"]);
    bob.git(&["pull", "-q"]);
    bob.git(&["switch", "-qc", "fix"]);
    bob.play(&["--resume", &team.share(), "more"], [spending(20)]).success();
    bob.play(&["his"], [spending(300)]).success();
    let rows = [
        json!({"type": "user", "message": {"role": "user", "content": "imported"}}),
        json!({"type": "assistant", "parentUuid": "0", "message": {
            "id": "m", "role": "assistant", "model": "claude-haiku-4-5", "stop_reason": "end_turn",
            "content": [{"type": "text", "text": "A needle."}], "usage": {"output_tokens": 4000},
        }}),
    ];
    let line = |(number, mut row): (usize, Value)| {
        (row["uuid"], row["sessionId"], row["cwd"]) = (json!(number.to_string()), json!("s"), json!(bob.project()));
        (row["timestamp"], row["gitBranch"]) = (json!("2020-03-01T12:00:00Z"), json!("main"));
        format!("{row}\n")
    };
    let file = bob.write(bob.tmp().join("claude.jsonl"), rows.into_iter().enumerate().map(line).collect::<String>());
    bob.jar(&["import", file.to_str().unwrap()]).success();

    for (filter, titles, hits, output) in [
        ("--author ADA", json!(["hers"]), 1, 1),
        ("--author me", json!(["his", "hers", "imported"]), 3, 4320),
        ("--branch main", json!(["hers", "imported"]), 2, 4001),
        ("--branch main --author bob", json!(["imported"]), 1, 4000),
        ("--agent claude", json!(["imported"]), 1, 4000),
        ("--agent jar --branch fix", json!(["his", "hers"]), 2, 320),
        ("--commit HEAD", json!(["hers"]), 2, 21),
        ("--author nobody", json!([]), 0, 0),
    ] {
        let options: Vec<_> = filter.split(' ').collect();
        let ask = |command: &[&str]| bob.jar(&[command, &options, &["--json"]].concat()).success().json();
        assert_eq!(listed(bob, &options, "title"), titles, "{filter}");
        assert_eq!(ask(&["search", "needle"]).as_array().unwrap().len(), hits, "{filter}");
        assert_eq!(ask(&["usage"])["total"]["output"], output, "{filter}");
    }
    let groups = &bob.jar(&["usage", "--by", "author", "--json"]).success().json()["groups"];
    assert_eq!((&groups[ADA]["output"], &groups[BOB]["output"]), (&json!(1), &json!(4320)));
    bob.jar(&["sessions", "--commit", "no-such-commit"]).exits(2);
}
