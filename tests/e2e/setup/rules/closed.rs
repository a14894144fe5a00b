//! Closed paths that git knows, and machines that cannot close them.

use jar_testkit::{Reply, skip};
use serde_json::json;

use super::{SECRET, has_mounts, results, ruled};
use crate::recording::{Recording, bash, done, read};

/// Two closed files have history and changes, a third is new, and a fourth is gone.
fn repository(mode: &str) -> Recording {
    let jar = ruled(mode, json!({"deny": ["Read(*.vault)", "Read(/private/**)"]}));
    jar.git(&["init"]);
    jar.write("gone.vault", format!("gone={SECRET}\n"));
    for version in ["first", "second", "third"] {
        jar.write("it's a.vault", format!("{version}={SECRET}\na line that both have\n"));
        jar.write("private/b", format!("{SECRET} the {version}\n"));
        jar.write("open.txt", format!("a line that both have\n{version} open\n"));
        if version != "third" {
            jar.git(&["add", "."]);
            jar.git(&["commit", "-m", version]);
            let _ = std::fs::remove_file(jar.path("gone.vault"));
        }
    }
    jar.write("new.vault", SECRET);
    jar
}

#[track_caller]
fn assert_kept(jar: &Recording) {
    assert!(!jar.server.last_request().contains(SECRET), "{:#?}", results(jar));
}

#[test]
fn git_gives_out_no_version_of_a_closed_file() {
    if !has_mounts() {
        return;
    }
    let jar = repository("workspace");
    let blob = jar.git(&["rev-parse", "HEAD~:private/b"]);
    jar.write("script", "git show HEAD:private/b; git archive HEAD | tar -xO");
    let lines = [
        "git show HEAD:private/b",
        "git log -p --graph --color",
        "git diff HEAD~",
        "git grep -n QUIN HEAD HEAD~ -- . ':!gone.vault'",
        &format!("git cat-file -p {blob}"),
        "sh script",
        "cat open.txt",
    ];
    let background =
        Reply::calling("shell", json!({"action": "start", "command": "git log -p", "watch": "first open"}));
    jar.play(&["go"], lines.map(bash).into_iter().chain([background, bash("sleep 0.3"), done(), done(), done()]))
        .success();
    assert_kept(&jar);
    let expected =
        ["forbids", "second open", "+third open", "withheld", "withheld", "withheld", "a line that both have"];
    for (result, words) in results(&jar).iter().zip(expected) {
        assert!(result.contains(words), "no {words} in {result}");
    }
    jar.assert_replays_exactly();
}

const DAILY_GIT: &str = "git status --short && git diff --stat && git stash -q && git stash pop -q && touch made \
    && git add -A && git commit -qam Third && git status --short && echo all went well";

#[track_caller]
fn assert_git_left_closed_files_alone(jar: &Recording) {
    let result = &results(jar)[0];
    assert!(result.contains("all went well") && !result.contains("vault") && !result.contains("private"), "{result}");
    let git = |args: &[&str]| jar.git(&[&["-c", "safe.directory=*"], args].concat());
    assert_eq!(git(&["show", "--name-only", "--format="]), "made\nopen.txt");
    assert_eq!(git(&["status", "--short"]), " M \"it's a.vault\"\n M private/b\n?? new.vault");
    assert_kept(jar);
}

#[test]
fn git_neither_fails_on_a_closed_file_nor_stages_it() {
    if !has_mounts() {
        return;
    }
    for mode in ["workspace", "full"] {
        let jar = repository(mode);
        jar.play(&["go"], [bash(DAILY_GIT), done()]).success();
        assert_git_left_closed_files_alone(&jar);
    }
}

#[test]
fn moving_through_history_keeps_a_closed_files_changes() {
    if !has_mounts() {
        return;
    }
    let jar = repository("full");
    let line = "git restore . && git checkout -qb side && touch a && git add . && git commit -qm Side \
        && git checkout -q main && touch b && git add -A && git commit -qm Main \
        && git rebase -q side && git reset -q --hard && git status --short && echo all went well";
    jar.play(&["go"], [bash(line), done()]).success();
    assert_eq!(results(&jar)[0].trim(), "all went well");
    assert_eq!(jar.git(&["diff", "--name-only", "HEAD~2", "HEAD"]), "a\nb");
    assert_eq!(jar.git(&["diff", "--name-only"]), "it's a.vault\nprivate/b");
}

#[test]
fn paths_are_closed_for_a_user_other_than_root_too() {
    let jar = repository("workspace");
    let as_nobody = |program: &str| {
        let mut command = jar.program("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups", program]);
        command
    };
    let mut probe = as_nobody("unshare");
    probe.args(["-Urm", env!("CARGO_BIN_EXE_jar"), "--version"]).current_dir("/");
    if !probe.output().is_ok_and(|output| output.status.success()) {
        return skip("it needs root, and namespaces for other users");
    }
    jar.start(jar.program("chown").args(["-R", "65534:65534"]).arg(jar.root())).wait().success();
    let search = "grep -r QUIN . --exclude-dir=.git; chmod 700 private; ls private; cat priv*/b; git log -p";
    jar.server.push([bash(DAILY_GIT), bash(search), done()]);
    let mut run = as_nobody(env!("CARGO_BIN_EXE_jar"));
    jar.start(run.args(["run", "--model", jar.dialect.model_spec(), "go"])).wait().success();
    assert!(results(&jar)[1].contains("Permission denied"), "{:?}", results(&jar));
    assert_git_left_closed_files_alone(&jar);
}

#[test]
fn a_read_only_phase_keeps_paths_closed_and_git_usable() {
    if !has_mounts() {
        return;
    }
    let jar = repository("workspace");
    let calls = [bash("git status --short && git diff"), bash("grep -r QUIN ."), bash("git log -p"), read("private/b")];
    jar.play(&["/plan look"], calls.into_iter().chain([done(), done(), done()])).success();
    let results = results(&jar);
    assert!(results[0].contains("+third open") && !results[0].contains("vault"), "{results:#?}");
    assert!(results[3].contains("forbids"), "{results:#?}");
    assert_kept(&jar);
}

#[test]
fn where_paths_cannot_be_closed_a_command_asks_even_in_full_mode() {
    let mut jar = repository("full");
    jar.set_env("JAR_SANDBOX", "off");
    jar.play(&["go"], [bash("ls"), bash("grep -r QUIN .")]).exits(4).stdout_has("hold it to the rule Read(*.vault)");
    assert!(results(&jar)[0].contains("open.txt"));
    jar.assert_replays_exactly();

    jar.write(".claude/settings.json", json!({"permissions": {"deny": ["Edit(open.txt)"]}}).to_string());
    jar.play(&["go"], [bash("cat open.txt"), bash("sh script")]).exits(4).stdout_has("Edit(open.txt)");
    assert!(results(&jar)[0].contains("third open"));
}

#[test]
fn a_closed_path_that_a_command_creates_is_named() {
    if !has_mounts() {
        return;
    }
    let jar = ruled("workspace", json!({"deny": ["Edit(/late)"]}));
    jar.write("script", "touch late");
    jar.play(&["go"], [bash("sh script"), done()]).success();
    assert!(results(&jar)[0].contains("late appeared while this ran"), "{:?}", results(&jar));
}

#[test]
fn recall_does_not_bring_back_what_a_rule_has_closed_since() {
    let jar = ruled("full", json!({}));
    jar.write("a.vault", format!("old={SECRET}\n"));
    jar.write("b.vault", format!("the present word is {SECRET}\n"));
    jar.play(&["go"], [read("a.vault"), bash("cat b.vault"), done()]).success();
    jar.write("a.vault", "");
    jar.write(".claude/settings.json", json!({"permissions": {"deny": ["Read(*.vault)"]}}).to_string());
    jar.play(&["--resume", "1", "on"], [Reply::calling("recall", json!({"query": "QUIN"})), done()]).success();
    let recalled = results(&jar).pop().unwrap();
    assert!(recalled.contains("withheld") && !recalled.contains(SECRET), "{recalled}");
}

#[test]
fn what_git_gives_out_unseen_asks_while_it_has_a_closed_file() {
    if !has_mounts() {
        return;
    }
    let jar = repository("full");
    let lines = ["git status", "git log", "git diff | head", "git log -p | base64"];
    jar.play(&["go"], lines.map(bash)).exits(4).stdout_has("cannot check what this takes from git");
    assert_eq!(results(&jar).len(), 3);
    jar.assert_replays_exactly();

    for (rule, exit) in [("Read(gone.vault)", 4), ("Read(new.vault)", 0)] {
        jar.write(".claude/settings.json", json!({"permissions": {"deny": [rule]}}).to_string());
        let ending = if exit == 0 { Some(done()) } else { None };
        jar.play(&["go"], [bash("git log -p | base64")].into_iter().chain(ending)).exits(exit);
    }
}
