//! `jar push` and `jar pull`, between clones with stores of their own. The kinds of remote are tested in `stores`.

use std::fs;
use std::path::{Path, PathBuf};

use jar_testkit::{Dialect, Output, Reply, Running};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done, paths_under};
use crate::redact::{TOKEN, holds};
use crate::repository::root;
use crate::workers::{Team, delegate, worker};

/// A clone and its store.
struct Person<'a> {
    jar: &'a Recording,
    name: &'static str,
    dir: PathBuf,
    store: PathBuf,
}

fn remote(jar: &Recording) -> String {
    jar.root().join("remote").display().to_string()
}

fn has(dir: impl AsRef<Path>, text: &str) -> bool {
    paths_under(dir.as_ref()).iter().any(|file| holds(file, text))
}

/// Ann works in the sandbox's own project and store.
fn people<'a, const N: usize>(jar: &'a Recording, names: [&'static str; N]) -> [Person<'a>; N] {
    jar.write("notes.txt", "one\n");
    jar.write(".gitignore", ".env\n");
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Begin"]] {
        jar.git(args);
    }
    names.map(|name| {
        if name == "ann" {
            return Person { jar, name, dir: jar.project(), store: jar.jar_home() };
        }
        let dir = jar.root().join(name);
        jar.git(&["clone", "-q", ".", dir.to_str().unwrap()]);
        Person { jar, name, dir, store: jar.root().join(format!("{name}-store")) }
    })
}

impl Person<'_> {
    fn spawn(&self, args: &[&str]) -> Running {
        let mut command = self.jar.command(args);
        self.jar.start(command.current_dir(&self.dir).env("JAR_HOME", &self.store).env("GIT_AUTHOR_NAME", self.name))
    }

    fn jar(&self, args: &[&str]) -> Output {
        self.spawn(args).wait()
    }

    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        self.jar(&[args, &["--json"]].concat()).success().json()
    }

    /// Returns the id of the last session that was used.
    #[track_caller]
    fn say(&self, args: &[&str], calls: impl IntoIterator<Item = Reply>) -> String {
        self.jar.server.push(calls.into_iter().chain([done()]));
        self.jar(&[&["run", "--model", Dialect::Messages.model_spec()], args].concat()).success();
        self.json(&["sessions", "--all"])[0]["id"].as_str().unwrap().into()
    }

    #[track_caller]
    fn push(&self, args: &[&str]) -> Value {
        self.json(&[&["push", &remote(self.jar), "--yes"], args].concat())
    }

    /// What changed.
    #[track_caller]
    fn pull(&self) -> Vec<String> {
        let pulled = self.json(&["pull", &remote(self.jar)]);
        self.jar(&["verify", "--all"]).success();
        pulled["sessions"].as_array().unwrap().iter().map(|it| it["change"].as_str().unwrap().into()).collect()
    }

    fn ids(&self) -> Vec<String> {
        let listed = self.json(&["sessions", "--all"]);
        let mut ids = Vec::from_iter(listed.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()));
        ids.sort();
        ids
    }

    #[track_caller]
    fn events(&self, id: &str) -> String {
        self.jar(&["replay", id, "--events"]).success().stdout()
    }

    #[track_caller]
    fn gc(&self) {
        self.jar(&["gc"]).success();
        self.jar(&["verify", "--all"]).success();
    }
}

/// Text that does not compress below half its length.
fn noise(seed: u8, lines: u32) -> String {
    (0..lines).map(|line| format!("{}\n", jar_hash::Hash::of(&[&line.to_le_bytes()[..], &[seed]].concat()))).collect()
}

#[test]
fn a_session_grows_under_its_id_and_only_what_is_new_travels() {
    let jar = Recording::new();
    jar.write("big.txt", noise(0, 4000));
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let id = ann.say(&["begin"], [bash("echo draft > uncommitted.txt")]);
    ann.jar(&["rename", &id, "adder"]).success();
    ann.jar(&["note", "adder@2", "Look here."]).success();
    assert!(ann.push(&[])["traffic"]["sent_bytes"].as_u64() > Some(100_000));
    let pulled = bob.json(&["pull", &remote(&jar)]);
    assert_eq!(pulled["sessions"][0]["author"], "ann <test@example.invalid>");
    assert_eq!(bob.events("adder"), ann.events(&id));
    bob.gc();
    let copy = jar.tmp().join("copy");
    bob.jar(&["restore", "adder", "--into", copy.to_str().unwrap()]).success();
    assert_eq!(jar.read(copy.join("uncommitted.txt")), "draft\n");
    assert_eq!(bob.push(&[])["sessions"], json!([]));

    bob.say(&["--resume", &id, "go on"], [bash("echo two >> notes.txt")]);
    assert!(bob.push(&[])["traffic"]["sent_bytes"].as_u64() < Some(50_000));
    assert_eq!(ann.pull(), ["grown"]);
    assert_eq!(ann.push(&[])["sessions"], json!([]));
    ann.say(&["--resume", &id, "thanks"], [bash("echo three >> notes.txt")]);
    let traffic = &ann.push(&[])["traffic"];
    assert!(traffic["sent_bytes"].as_u64() < Some(50_000) && traffic["requests"].as_u64() < Some(5), "{traffic}");
    ann.say(&["another"], [bash("echo four >> notes.txt")]);
    assert!(ann.push(&[])["traffic"]["sent_bytes"].as_u64() < Some(50_000));
    assert_eq!(bob.pull(), ["grown", "new"]);
    assert_eq!(bob.events(&id), ann.events(&id));
    assert_eq!(bob.json(&["pull", &remote(&jar)])["traffic"]["requests"], 1);
}

#[test]
fn a_session_that_went_on_in_two_places_becomes_two_branches() {
    let jar = Recording::new();
    let [ann, bob, cy] = people(&jar, ["ann", "bob", "cy"]);
    let id = ann.say(&["begin"], []);
    ann.push(&[]);
    bob.pull();
    for round in ["branched", "grown"] {
        for person in [&ann, &bob] {
            person.say(&["--resume", &id, &format!("{} {round}", person.name)], []);
            person.push(&[]);
        }
        for (person, other) in [(&ann, &bob), (&bob, &ann)] {
            let own = person.events(&id);
            assert_eq!(person.pull(), [round]);
            assert_eq!(person.events(&id), own);
            let branch = person.ids().into_iter().find(|it| *it != id).unwrap();
            assert_eq!(person.events(&branch), other.events(&id));
            assert_eq!(person.push(&[])["sessions"], json!([]));
        }
    }
    assert_eq!(cy.pull(), ["new", "branched"]);
    assert_eq!(cy.ids(), ann.ids());
}

#[test]
fn nothing_goes_unasked_and_no_secret_goes_at_all() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    jar.write(".env", "DB_PASS=Vq7mKz29xLp\n");
    let mut terminal = jar.live(&[]);
    terminal.submit("!!echo kept-$((6*7))-back").wait_for("kept-42-back").wait_for_no("esc interrupts");
    jar.quit(terminal);
    let id = ann.say(&["--resume", "1", &format!("use {TOKEN}")], [bash("cat .env; echo new > new.txt")]);
    ann.jar(&["rename", &id, "Vq7mKz29xLp"]).success();
    let remote = remote(&jar);
    ann.jar(&["push"]).exits(2).stderr_has("no remote is set");
    ann.jar(&["push", "orgin", "--yes"]).exits(2).stderr_has("is no remote");
    ann.jar(&["push", &remote]).exits(2).stdout_has(&id).stderr_has("--yes");
    ann.jar(&["push", &remote, "--dry-run"]).success().stdout_has("untracked files included: new.txt");
    jar.write(".jar/config.toml", format!("remotes.team.url = '{remote}'\n"));
    ann.jar(&["push", "--yes"]).exits(2).stderr_has("jar trust");
    assert!(!Path::new(&remote).exists());
    ann.jar(&["trust"]).success();
    ann.jar(&["push", "1", "--yes"]).success().stdout_has("pushed 1 session");
    bob.pull();
    assert!(has(&remote, "echo new"));
    for secret in [TOKEN, "Vq7mKz29xLp", "kept-42-back", "kept-$"] {
        assert!(!has(&remote, secret) && !has(&bob.store, secret), "{secret}");
    }
    bob.gc();
}

#[test]
fn a_secret_that_is_learned_later_leaves_the_remote_and_those_who_pull() {
    let jar = Recording::new();
    let [ann, bob, cy] = people(&jar, ["ann", "bob", "cy"]);
    let (erased, learned) = ("tangerine-walrus", "Hx4nWq81Zt6r");
    jar.write("big.txt", format!("{}{erased}\n", noise(0, 1000)));
    let id = ann.say(&[&format!("try {erased} or {learned}")], [bash("echo two >> notes.txt")]);
    ann.push(&[]);
    bob.pull();
    for (secret, is_erased) in [(erased, true), (learned, false)] {
        assert!(has(remote(&jar), secret) && has(&bob.store, secret));
        if is_erased {
            ann.jar(&["redact", &id, "--text", secret]).success().stderr_has("jar push");
        } else {
            jar.write(".env", format!("API_TOKEN={secret}\n"));
        }
        assert!(ann.push(&[])["redacted"].as_u64() > Some(0));
        assert_eq!(bob.pull(), ["redacted"]);
        assert!(!has(remote(&jar), secret) && !has(&bob.store, secret), "{secret}");
    }
    fs::remove_file(jar.path(".env")).unwrap();
    assert_eq!(ann.push(&[])["redacted"], 0);
    assert_eq!(cy.pull(), ["new"]);
    for person in [&bob, &cy] {
        person.gc();
        assert!(person.events(&id).contains("try [redacted] or [redacted]"));
    }
}

#[test]
fn a_withdrawal_takes_what_only_that_session_had_and_only_its_writer_can_make_one() {
    let jar = Recording::new();
    let [ann, bob, cy] = people(&jar, ["ann", "bob", "cy"]);
    jar.write("shared.txt", noise(0, 1000));
    let draft = jar.write("draft.txt", "only-in-the-first\n");
    let first = ann.say(&["regrettable words"], [bash("echo two >> notes.txt")]);
    fs::remove_file(draft).unwrap();
    let second = ann.say(&["harmless words"], [bash("echo three >> notes.txt")]);
    ann.push(&[]);
    bob.pull();

    bob.jar(&["push", &remote(&jar), "--withdraw", &second]).exits(1).stderr_has("only the store that pushed");
    bob.jar(&["redact", &second, "--text", "harmless"]).success();
    bob.say(&["--resume", &second, "more"], []);
    bob.push(&[]);
    assert_eq!(ann.pull(), ["grown"]);
    assert!(ann.events(&second).contains("harmless words"));

    assert!(has(remote(&jar), "only-in-the-first"));
    assert_eq!(ann.push(&["--withdraw", &first])["withdrawn"], json!([first]));
    assert_eq!(ann.push(&[])["sessions"], json!([]));
    assert!(!has(remote(&jar), "regrettable") && !has(remote(&jar), "only-in-the-first"));
    assert_eq!(bob.pull(), ["withdrawn"]);
    bob.gc();
    assert!(!has(&bob.store, "regrettable"));
    cy.pull();
    assert_eq!((cy.ids(), cy.events(&second)), (vec![second.clone()], ann.events(&second)));
    ann.push(&[&first]);
    assert_eq!(bob.pull(), ["new"]);
}

#[test]
fn a_branch_brings_no_more_of_its_parent_than_it_continues() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let parent = ann.say(&["common start"], []);
    ann.jar(&["branch", &parent, "--name", "aside"]).success();
    ann.say(&["--resume", &parent, "kept at home"], []);
    ann.push(&["aside"]);
    bob.pull();
    bob.gc();
    assert_eq!((bob.ids().len(), bob.events("aside")), (1, ann.events("aside")));
    assert!(!has(remote(&jar), "kept at home"));
    ann.push(&[]);
    bob.pull();
    assert_eq!(bob.ids(), ann.ids());

    bob.jar(&["rm", "aside"]).success();
    bob.gc();
    ann.say(&["--resume", "aside", "more"], []);
    ann.push(&[]);
    assert!(bob.pull().is_empty());
    bob.jar(&["pull", &remote(&jar), "--again"]).success();
    assert_eq!(bob.events("aside"), ann.events("aside"));
}

#[test]
fn a_damaged_file_is_named_costs_no_other_session_and_can_be_sent_again() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let (intact, harmed) = (ann.say(&["the intact one"], []), ann.say(&["the harmed one"], []));
    ann.push(&[]);
    let file = paths_under(Path::new(&remote(&jar))).into_iter().find(|file| holds(file, "the harmed one")).unwrap();
    let (bytes, name) = (fs::read(&file).unwrap(), file.file_name().unwrap().to_str().unwrap());
    for bad in [Some(&bytes[..bytes.len() / 2]), Some(b"other bytes"), None] {
        bad.map_or_else(|| fs::remove_file(&file), |bad| fs::write(&file, bad)).unwrap();
        bob.jar(&["pull", &remote(&jar)]).exits(1).stderr_has(name).stderr_has(&harmed);
        assert_eq!(bob.ids(), std::slice::from_ref(&intact));
    }
    ann.push(&["--repair"]);
    assert_eq!(bob.pull(), ["new"]);
}

#[test]
fn a_push_that_stopped_before_its_head_leaves_nothing_behind() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let id = ann.say(&["begin"], []);
    ann.push(&[]);
    let heads = paths_under(&Path::new(&remote(&jar)).join("heads"));
    let saved = Vec::from_iter(heads.iter().filter_map(|file| Some((file, fs::read(file).ok()?))));
    ann.say(&["--resume", &id, "say tangerine-walrus"], []);
    ann.push(&[]);
    // As a kill before the head leaves them.
    for (file, bytes) in saved {
        fs::write(file, bytes).unwrap();
    }
    fs::remove_dir_all(ann.store.join("cache/pushed")).unwrap();
    assert_eq!(bob.pull(), ["new"]);
    ann.jar(&["redact", &id, "--text", "tangerine-walrus"]).success();
    ann.push(&[]);
    assert!(!has(remote(&jar), "tangerine-walrus"));
    assert_eq!(bob.pull(), ["grown"]);
}

#[test]
fn workers_come_along_and_still_check() {
    let team = Team::with_files(&[]);
    let [ann, bob] = people(&team, ["ann", "bob"]);
    team.script(2, [bash("echo built > built.txt")]);
    let tasks = delegate(&[("fork", "Think."), ("worktree", "Build.")]);
    team.lead(&["Go."], [tasks, worker("wait", 1), worker("wait", 2), worker("stop", 2)]);
    let id = team.id();
    ann.push(&[&id]);
    assert_eq!(bob.pull(), ["new"; 3]);
    bob.gc();
    bob.jar(&["replay", &id, "--check"]).success().stdout_has("worker w2");
}

#[test]
fn what_an_earlier_jar_stored_can_be_pushed() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let mut bundles = paths_under(&root().join("tests/frozen"));
    bundles.retain(|path| path.extension().is_some_and(|extension| extension == "replay"));
    assert!(
        bundles.iter().filter(|bundle| ann.jar(&["import", bundle.to_str().unwrap()]).code() == Some(0)).count() > 0
    );
    ann.push(&[]);
    bob.pull();
    bob.gc();
    assert_eq!(bob.ids(), ann.ids());
}

#[test]
fn a_joined_run_arrives_as_one_session() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let (id, mut rows) = ("11111111-2222-4333-8444-555555555555", String::new());
    let file = jar.tmp().join(format!("{id}.jsonl"));
    for turn in 0..2 {
        let prompt = json!({"role": "user", "content": format!("turn {turn}")});
        let content = json!([{"type": "text", "text": "Done."}]);
        let answer =
            json!({"id": format!("m{turn}"), "role": "assistant", "content": content, "stop_reason": "end_turn"});
        for (number, message, event) in [(2 * turn + 1, prompt, "UserPromptSubmit"), (2 * turn + 2, answer, "Stop")] {
            let parent = if number == 1 { Value::Null } else { json!(format!("u{}", number - 1)) };
            let row = json!({
                "type": message["role"], "message": message, "uuid": format!("u{number}"), "parentUuid": parent,
                "sessionId": id, "cwd": jar.project(), "timestamp": format!("2026-08-01T10:00:0{number}.000Z"),
            });
            rows += &format!("{row}\n");
            jar.write(&file, &rows);
            let hook = json!({"hook_event_name": event, "session_id": id, "cwd": jar.project(), "prompt": format!("turn {turn}")});
            jar.jar_with_stdin(&["hook", "claude"], hook.to_string()).success();
        }
        ann.jar(&["import", file.to_str().unwrap()]).success();
        ann.push(&[]);
        bob.pull();
        bob.gc();
        let ids = bob.ids();
        assert!(ids.len() == 1 && ids == ann.ids(), "{ids:?}");
        assert_eq!(bob.events(&ids[0]), ann.events(&ids[0]));
    }
    ann.push(&["--withdraw", "1"]);
    assert!(!has(remote(&jar), "turn 0"));
    bob.pull();
    assert!(bob.ids().is_empty());
}

#[test]
fn a_range_of_commits_chooses_the_sessions() {
    let jar = Recording::new();
    let [ann] = people(&jar, ["ann"]);
    let ids = ["first", "second"].map(|word| {
        let id = ann.say(&[word], [bash(&format!("echo 'the {word} line of the work' > {word}.txt"))]);
        jar.git(&["add", "."]);
        jar.git(&["commit", "-qm", word]);
        id
    });
    let pushed = ann.push(&["--commits", "HEAD~1..HEAD"]);
    assert!(pushed["sessions"].as_array().unwrap().len() == 1 && pushed["sessions"][0]["id"] == ids[1], "{pushed}");
}

#[test]
fn a_redaction_reaches_the_work_that_continues_the_session() {
    let jar = Recording::new();
    let [ann, bob, cy] = people(&jar, ["ann", "bob", "cy"]);
    let secret = "tangerine-walrus";
    let id = ann.say(&["begin"], [bash(&format!("echo 'word {secret}' > conf.txt"))]);
    ann.push(&[]);
    bob.pull();
    bob.say(&["--resume", &id, "--restore", "go on"], [bash("echo more >> conf.txt; cat conf.txt")]);
    bob.jar(&["branch", &id, "--name", "aside"]).success();
    bob.say(&["--resume", "aside", "aside"], [bash("echo again >> conf.txt; cat conf.txt")]);
    bob.push(&[]);
    ann.jar(&["redact", &id, "--text", secret]).success();
    ann.jar(&["push", &remote(&jar)]).success().stderr_has("bob <test@example.invalid> went on in");
    bob.pull();
    assert!(!bob.jar(&["push", &remote(&jar)]).success().stderr().contains("went on in"));
    assert!(!has(remote(&jar), secret) && !has(&bob.store, secret));
    cy.pull();
    assert!(has(&cy.store, "word [redacted]\nmore\n") && !has(&cy.store, secret));
}

#[test]
fn each_turn_keeps_its_author_also_through_a_withdrawal_which_asks() {
    let jar = Recording::new();
    let [ann, bob, cy] = people(&jar, ["ann", "bob", "cy"]);
    let (remote, id) = (remote(&jar), ann.say(&["begin"], [bash("echo 'the line that came first' > a.txt")]));
    ann.push(&[]);
    bob.pull();
    bob.say(&["--resume", &id, "go on"], [bash("echo 'another line, added later' > b.txt")]);
    bob.push(&[]);
    ann.jar(&["push", &remote, "--withdraw", &id]).exits(2).stderr_has("bob <test@example.invalid> went on in");
    assert!(has(&remote, "came first"));
    ann.push(&["--withdraw", &id]);
    bob.pull();
    bob.jar(&["push", &remote, &id]).exits(2).stderr_has("ann <test@example.invalid> withdrew");
    assert!(!has(&remote, "came first"));
    bob.push(&[&id]);
    cy.pull();
    for (file, text, name) in
        [("a.txt", "the line that came first\n", "ann"), ("b.txt", "another line, added later\n", "bob")]
    {
        jar.write(cy.dir.join(file), text);
        jar.git(&["-C", cy.dir.to_str().unwrap(), "add", file]);
        jar.git(&["-C", cy.dir.to_str().unwrap(), "commit", "-qm", file]);
        assert_eq!(cy.json(&["blame", file])[0]["author"], format!("{name} <test@example.invalid>"));
        cy.jar(&["log", "-n", "1"]).success().stdout_has(&format!("from {name} <"));
    }
    let review = cy.jar(&["export", "--commits", "HEAD~2..HEAD"]).success().stdout();
    assert!(review.contains("from `ann <") && review.contains("from `bob <"), "{review}");
}

#[test]
fn a_commit_takes_no_later_turn_along() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let id = ann.say(&["public words"], [bash("echo 'a line of the shared work' > work.txt")]);
    jar.git(&["add", "."]);
    jar.git(&["commit", "-qm", "Work"]);
    jar.write("diary.txt", "written by hand\n");
    ann.say(&["--resume", &id, "private words"], [bash("echo more >> diary.txt")]);
    ann.push(&["--commits", "HEAD"]);
    assert!(has(remote(&jar), "public words"));
    assert!(!has(remote(&jar), "private words") && !has(remote(&jar), "diary"));
    bob.pull();
    bob.jar(&["replay", &id, "--check"]).success();
    ann.push(&[]);
    assert_eq!(bob.pull(), ["grown"]);
    assert_eq!(bob.events(&id), ann.events(&id));
}

#[test]
fn a_secret_in_a_branch_name_is_masked_and_erased() {
    let jar = Recording::new();
    let [ann, bob] = people(&jar, ["ann", "bob"]);
    let secret = "tangerine-walrus";
    jar.git(&["checkout", "-qb", &format!("{TOKEN}/{secret}")]);
    let id = ann.say(&["begin"], [bash("touch made")]);
    assert!(jar.server.last_request().contains(secret));
    ann.jar(&["replay", &id, "--check"]).success();
    ann.jar(&["export", &id, "-o", "../out.replay"]).success();
    assert!(!holds(&jar.project().join("../out.replay"), TOKEN));
    ann.push(&[]);
    bob.pull();
    assert!(!has(remote(&jar), TOKEN));
    for person in [&ann, &bob] {
        person.jar(&["usage", "--all", "--by", "branch"]).success().stdout_has(secret);
    }
    ann.jar(&["redact", "--all", "--text", secret]).success();
    ann.push(&[]);
    assert_eq!(bob.pull(), ["redacted"]);
    assert!(!has(remote(&jar), secret) && !has(&ann.store, secret) && !has(&bob.store, secret));
    // The branch is still known to be the same one.
    ann.jar(&["restore", &format!("{id}@1")]).success();
    assert!(!jar.exists("made"));
}

#[test]
fn a_secret_in_a_file_name_stops_pushes_until_it_is_withdrawn() {
    let jar = Recording::new();
    let [ann] = people(&jar, ["ann"]);
    let (remote, secret) = (remote(&jar), "tangerine-walrus");
    let pushed = ann.say(&["begin"], [bash(&format!("touch fix-{secret}"))]);
    ann.push(&[]);
    let kept = ann.say(&["another"], [bash("rm fix-*")]);
    ann.jar(&["redact", "--all", "--text", secret]).exits(1).stderr_has("--withdraw");
    let refused = format!("{kept} was not pushed");
    ann.jar(&["push", &remote]).exits(1).stderr_has(&format!("--withdraw {pushed}")).stderr_has(&refused);
    ann.push(&["--withdraw", &pushed]);
    assert!(!has(&remote, secret));
}

#[test]
fn a_withdrawal_names_the_untracked_files_that_other_sessions_keep() {
    let jar = Recording::new();
    let [ann] = people(&jar, ["ann"]);
    let first = ann.say(&["begin"], [bash("echo 999 > salaries.txt")]);
    let second = ann.say(&["tidy up"], [bash("rm salaries.txt")]);
    ann.push(&[]);
    let warning = format!("snapshots: salaries.txt. To remove them, also withdraw {second}");
    ann.jar(&["push", &remote(&jar), "--withdraw", &first]).success().stderr_has(&warning);
}
