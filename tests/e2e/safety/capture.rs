//! What snapshots keep, so that a restore can bring it back.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::recording::{Recording, bash};
use crate::trees::{edit, write};

const IGNORED: &str = ".env\n*.db\nnotes/\ndata/\nnode_modules/\n";

fn project() -> Recording {
    let jar = Recording::with_files(&[(".gitignore", IGNORED), ("a.py", "a\n")]);
    jar.write(".env", "MODE=walrus\n");
    jar.write("dev.db", "rows of walrus\n");
    jar.write("notes/deep/todo", "feed the walrus\n");
    jar
}

fn sh(jar: &Recording, script: &str) {
    assert!(jar.program("sh").args(["-ec", script]).status().unwrap().success());
}

fn mode(jar: &Recording, path: &str) -> u32 {
    fs::metadata(jar.path(path)).unwrap().permissions().mode() & 0o7777
}

#[test]
fn small_ignored_files_come_back_and_stay_out_of_diffs_and_bundles() {
    let jar = project();
    let before = jar.tree();
    let end = jar.first_turn([bash("echo new > .env; rm -r dev.db notes; echo x > other.db; echo b > a.py")]);
    let changed = jar.tree();
    jar.jar(&["replay", "1"]).stdout_has("ignored or private: .env, dev.db");
    jar.restore(&end.start(), &[]).success().stdout_has("recreate  notes/deep/todo");
    assert_eq!(jar.tree(), before);

    jar.turn_from(&end.session, [bash("echo c > a.py")]);
    assert!(!jar.jar(&["replay", "1", "--diff"]).success().stdout().contains("walrus"));
    let (bundle, copy) = (jar.tmp().join("s.replay"), jar.tmp().join("copy"));
    jar.jar(&["export", "1", "--no-redact", "-o", bundle.to_str().unwrap()]).success();
    jar.jar(&["restore", bundle.to_str().unwrap(), "--into", copy.to_str().unwrap()]).success();
    assert!(!copy.join("dev.db").exists() && !copy.join("notes").exists());
    assert!(jar.server.requests().iter().all(|request| !format!("{request:?}").contains("walrus")));

    jar.write("a.py", "a\n");
    jar.jar(&["restore", "--undo"]).success();
    assert_eq!(jar.tree(), changed);
    jar.assert_checks(&end.session);
}

#[test]
fn an_edited_env_file_is_in_no_diff() {
    let jar = project();
    let end = jar.first_turn([edit(".env", "MODE=", "OTHER=1\nMODE="), write("dev.db", "new\n")]);
    let diff = jar.diff(&end, &[]).stdout();
    assert!(diff.contains("+new") && !diff.contains("MODE"), "{diff}");
    jar.jar(&["replay", "1", "--rerun"]).success();
    jar.restore(&end.start(), &[]).success();
    assert_eq!([jar.read(".env"), jar.read("dev.db")], ["MODE=walrus\n", "rows of walrus\n"]);
}

#[test]
fn a_file_that_holds_a_key_comes_back() {
    let mut jar = project();
    jar.set_env("OPENAI_API_KEY", "sk-made-up-0123456789");
    jar.write("conf.py", "KEY = 'sk-made-up-0123456789'\n");
    let end = jar.first_turn([bash("echo 'KEY = None' > conf.py")]);
    assert!(!jar.diff(&end, &[]).stdout().contains("sk-made-up"));
    jar.restore(&end.start(), &[]).success();
    assert_eq!(jar.read("conf.py"), "KEY = 'sk-made-up-0123456789'\n");
}

#[test]
fn directories_come_back_with_their_modes() {
    let jar = project();
    sh(&jar, "mkdir -m 700 keys open; mkdir -m 750 empty spool; touch keys/a open/b");
    let end = jar.first_turn([bash("rm -r keys empty; chmod 777 open; touch spool/c; mkdir -p made/below")]);
    jar.restore(&end.start(), &[]).success().stdout_has("recreate  empty/").stdout_has("revert    open/");
    assert_eq!(["keys", "open", "empty", "spool"].map(|dir| mode(&jar, dir)), [0o700, 0o700, 0o750, 0o750]);
    assert!(jar.exists("keys/a") && !jar.exists("spool/c") && !jar.exists("made"));
    jar.jar(&["restore", "--undo"]).success();
    assert!(mode(&jar, "open") == 0o777 && jar.exists("made/below") && !jar.exists("empty") && !jar.exists("keys"));

    let only_mode = jar.first_turn([bash("chmod 711 open")]);
    jar.restore(&only_mode.start(), &[]).success();
    assert_eq!(mode(&jar, "open"), 0o777);
}

#[test]
fn what_is_lost_is_named_at_the_call_and_by_the_restore() {
    let jar = project();
    sh(&jar, "mkdir data; (cd data; touch $(seq 300)); echo 'rm -r data' > tidy.sh");
    jar.server.push([bash(". ./tidy.sh"), crate::recording::done()]);
    jar.run(jar.dialect, &["--set", "permissions.mode=full", "tidy"])
        .success()
        .stderr_has("no restore brings back data");
    assert!(format!("{:?}", jar.server.requests().last()).contains("cannot undo"));
    jar.jar(&["restore", "1@1"]).success().stdout_has("data was moved, deleted or changed");
}

#[test]
fn a_file_that_was_moved_in_from_where_no_snapshot_looks_is_never_deleted() {
    let jar = project();
    sh(&jar, "mkdir data; cd data; touch $(seq 300); echo only > one; echo copy > \"$TMPDIR/two\"");
    sh(&jar, "touch -d 2001-01-01 data/one \"$TMPDIR/two\" a.py");
    let moves = [bash("mv data/one \"$TMPDIR/two\" ."), bash("mv two three; cp -p a.py b.py; mv a.py c.py")];
    let end = jar.first_turn(moves);
    for flags in [&[][..], &["--force"]] {
        jar.restore(&end.start(), flags).success().stdout_has("leave     one: it was moved here");
        assert_eq!([jar.read("one"), jar.read("three"), jar.read("a.py")], ["only\n", "copy\n", "a\n"]);
        assert!(!jar.exists("b.py") && !jar.exists("c.py"));
    }
}

#[test]
fn an_edit_by_way_of_a_temporary_file_is_taken_back() {
    let jar = project();
    let end =
        jar.first_turn([bash("sleep 0.05; echo b > \"$TMPDIR/new\"; sleep 0.05"), bash("mv \"$TMPDIR/new\" a.py")]);
    assert_eq!(jar.read("a.py"), "b\n");
    jar.restore(&end.start(), &[]).success();
    assert_eq!(jar.read("a.py"), "a\n");
}

#[test]
fn an_ignored_file_that_someone_else_has_changed_does_not_hold_up_a_restore() {
    let jar = project();
    let end = jar.first_turn([bash("echo b > a.py; echo agent > dev.db")]);
    jar.write("dev.db", "the server's\n");
    jar.restore(&end.start(), &[]).success().stdout_has("leave     dev.db");
    assert_eq!([jar.read("a.py"), jar.read("dev.db")], ["a\n", "the server's\n"]);
}

#[test]
fn a_loss_deep_in_a_large_ignored_directory_is_asked_about_or_else_named() {
    let jar = project();
    sh(&jar, "mkdir -p data/x; cd data; touch $(seq 300); echo only | tee x/a x/b x/c > x/d");
    let born = fs::metadata(jar.path("data/x/d")).unwrap().modified().unwrap();
    jar_testkit::wait_until(|| born.elapsed().is_ok_and(|age| age.as_millis() > 50));
    for line in ["python3 -c \"open('data/x/a', 'w')\"", "mv data old && rm -r old"] {
        jar.play(&["tidy"], [bash(line)]).exits(4).stdout_has("would be lost for good");
    }
    let calls = [bash("echo new > data/x/a; cat data/x/c"), bash("rm data/x/b"), crate::recording::done()];
    jar.play(&["--set", "permissions.mode=full", "tidy"], calls).success();
    let notes = jar.jar(&["restore", "1@1"]).success().stdout();
    assert_eq!(
        ["data/x/a ", "data/x/b ", "data/x/c "].map(|path| notes.contains(path)),
        [true, true, false],
        "{notes}"
    );
}

#[test]
fn only_a_branch_with_commits_of_its_own_needs_a_card_to_go() {
    let jar = project();
    sh(
        &jar,
        "git init -q; git add -A; git commit -qm a; git branch merged; git branch own $(git commit-tree HEAD^{tree} -m b)",
    );
    jar.first_turn([bash("git branch -D merged; git init -q empty"), bash("rm -rf empty")]);
    assert!(!jar.git(&["branch"]).contains("merged") && !jar.exists("empty"));
    jar.play(&["tidy"], [bash("git branch -D own")]).exits(4);
}

#[test]
fn a_file_that_may_be_the_users_is_not_deleted_where_the_session_moved_it() {
    let jar = project();
    jar.write(jar.tmp().join("save"), "echo mine > draft");
    let end =
        jar.first_turn([bash("sh \"$TMPDIR/save\"; sleep 0.6"), bash("echo more >> draft"), bash("mv draft filed")]);
    jar.restore(&end.start(), &[]).exits(1).stdout_has("conflict  filed");
    jar.restore(&end.start(), &["--keep"]).success();
    assert_eq!(jar.read("filed"), "mine\nmore\n");
}
