//! Restores around what git throws away, files that were out of sight, and databases of several files.

use std::fs;

use rusqlite::Connection;

use crate::recording::{Recording, bash, done};
use crate::trees::Point;

fn shell(jar: &Recording, script: &str) {
    jar.start(jar.program("sh").args(["-c", script])).wait().success();
}

fn run(jar: &Recording, lines: &[&str]) -> Point {
    jar.play(&["--set", "permissions.mode=full", "go"], lines.iter().map(|line| bash(line)).chain([done()])).success();
    jar.head().start()
}

/// The branches `main` and `side` have changed the same line of `both`, and `side` has added a directory.
fn with_two_branches() -> Recording {
    let jar = Recording::with_files(&[("both", "base\n"), ("own", "own\n")]);
    jar.commit_all();
    shell(&jar, "git checkout -qb side; echo side > both; mkdir new; echo 1 > new/f; git add -A; git commit -qm Side");
    shell(&jar, "git checkout -q main; echo main > both; git commit -qam Main");
    jar
}

#[test]
fn uncommitted_work_that_a_call_made_git_throw_away_comes_back() {
    for (work, lines, file) in [
        ("echo mine > own", &["git checkout -qf side", "git checkout -q main"][..], "own"),
        ("echo mine > both", &["git switch --discard-changes side", "git switch main"], "both"),
        ("git merge side; echo mine > both", &["git merge --abort"], "both"),
        ("git rebase side; echo mine > both", &["git rebase --abort"], "both"),
        ("echo mine > both", &["git stash -q", "git checkout -q side", "git checkout -q main"], "both"),
    ] {
        let jar = with_two_branches();
        shell(&jar, work);
        let start = run(&jar, lines);
        assert_ne!(jar.read(file), "mine\n", "{lines:?}");
        jar.restore(&start, &["--force"]).success();
        assert_eq!(jar.read(file), "mine\n", "{lines:?}");
    }
}

#[test]
fn a_merge_that_the_session_began_and_gave_up_is_not_written_again() {
    let jar = with_two_branches();
    let before = jar.tree();
    let start = run(&jar, &["git merge side", "echo settled > both", "git merge --abort", "echo more >> own"]);
    jar.restore(&start, &[]).success();
    assert_eq!(jar.tree(), before);

    let start = run(&jar, &["git merge side", "git merge --abort && git merge -X theirs --no-edit side"]);
    jar.restore(&start, &["--force"]).success();
    assert_eq!(jar.read("both"), "side\n");
}

#[test]
fn a_file_that_was_over_the_size_limit_for_a_while_comes_back_by_force() {
    let jar = Recording::with_files(&[("grows", "small\n")]);
    let start = run(&jar, &["truncate -s 40M grows", "truncate -s 3 grows"]);
    jar.restore(&start, &[]).exits(1).stdout_has("cannot be sure");
    let forced = jar.restore(&start, &["--force"]);
    assert!(!forced.success().stdout().contains("cannot be put back"), "{forced}");
    assert_eq!(jar.read("grows"), "small\n");
}

#[test]
fn a_directory_that_became_ignored_is_called_lost_only_if_a_snapshot_lacks_some_of_it() {
    const NOTE: &str = "data was moved, deleted or changed, and cannot be put back";
    let filled = || {
        let jar = Recording::with_files(&[(".gitignore", "*.bin\n")]);
        shell(&jar, "mkdir data; for i in $(seq 300); do echo $i > data/$i; done");
        jar
    };
    for line in ["echo x >> data/1; rm data/2", "mv data/2 data/3", "rm -r data"] {
        let jar = filled();
        let before = jar.tree();
        let start = run(&jar, &["echo data/ >> .gitignore", line]);
        let restored = jar.restore(&start, &[]);
        assert!(!restored.success().stdout().contains("cannot be put back"), "{restored}");
        assert_eq!(jar.tree(), before, "{line}");
    }

    let jar = filled();
    shell(&jar, "truncate -s 5M data/large.bin");
    let start = run(&jar, &["echo data/ >> .gitignore", "rm -r data"]);
    jar.restore(&start, &[]).success().stdout_has(NOTE);

    let jar = filled();
    let start = run(&jar, &["echo data/ >> .gitignore"]);
    shell(&jar, "echo mine > data/new");
    jar.play(&["--set", "permissions.mode=full", "--resume", "1", "go"], [bash("rm -r data"), done()]).success();
    jar.restore(&start, &[]).success().stdout_has(NOTE);
}

#[test]
fn what_was_ignored_stays_private_on_a_branch_that_lacks_the_rule() {
    let jar = with_two_branches();
    shell(&jar, "printf 'few/\\nmany/\\n' > .gitignore; git add -A; git commit -qm Ignore; mkdir few many");
    shell(&jar, "echo wages > few/a; for i in $(seq 1200); do echo wages $i > many/$i; done");
    run(&jar, &["echo 1 >> own; git commit -qam Own"]);
    for line in ["git checkout -q side", "echo more >> few/a", "git checkout -q main"] {
        let end = jar.turn_from("1", [bash(line)]);
        let shared = jar.tmp().join(end.to_string());
        jar.restore(&end, &["--into", shared.to_str().unwrap()]).success();
        assert!(shared.join("own").exists() && !shared.join("few").exists() && !shared.join("many").exists(), "{line}");
    }
    jar.turn_from("1", [bash("git checkout -q side && git add few/a")]);
    jar.turn_from("1", [bash("echo meant >> few/a")]);
    jar.jar(&["replay", "1", "--diff"]).success().stdout_has("+meant");
}

/// Adds rows, and leaves copies of the closed database and of the open one with its log in the temporary directory.
fn grow(jar: &Recording, rows: usize, name: &str) {
    let (path, saved) = (jar.tmp().join("work.db"), jar.tmp().join(name));
    let database = Connection::open(&path).unwrap();
    database.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE IF NOT EXISTS t (x TEXT PRIMARY KEY)").unwrap();
    for _ in 0..rows {
        database.execute("INSERT INTO t SELECT count(*) || hex(zeroblob(400)) FROM t", []).unwrap();
    }
    fs::create_dir(&saved).unwrap();
    fs::copy(&path, saved.join("app.db")).unwrap();
    fs::copy(jar.tmp().join("work.db-wal"), saved.join("app.db-wal")).unwrap();
    drop(database);
    fs::copy(&path, saved.join("closed")).unwrap();
}

#[test]
fn a_database_goes_back_with_its_log_or_not_at_all() {
    let databases = || {
        let jar = Recording::new();
        for name in ["first", "second", "third"] {
            grow(&jar, 20, name);
        }
        jar
    };
    // The user's program has left a log since.
    let jar = databases();
    shell(&jar, "cp ../tmp/first/closed app.db");
    let start = run(&jar, &["cp ../tmp/second/closed app.db"]);
    shell(&jar, "cp ../tmp/third/app.db-wal .");
    let before = jar.tree();
    jar.restore(&start, &["--force"]).stdout_has("app.db-wal cannot go back with it");
    assert_eq!(jar.tree(), before);

    // The session removed the log, and the database has changed since.
    let jar = databases();
    shell(&jar, "cp ../tmp/second/app.db* .");
    let start = run(&jar, &["rm app.db-wal"]);
    shell(&jar, "cp ../tmp/third/closed app.db");
    jar.restore(&start, &["--force"]).stdout_has("app.db cannot go back with it");
    assert!(!jar.exists("app.db-wal"));

    // Both can go back, or only one has changed.
    let both = ["cp ../tmp/third/closed app.db; rm app.db-wal", "cp ../tmp/third/app.db* ."];
    for line in both.into_iter().chain(["rm app.db-wal", "rm app.db", "cp ../tmp/third/closed app.db"]) {
        let jar = databases();
        shell(&jar, "cp ../tmp/second/app.db* .");
        let before = jar.tree();
        let start = run(&jar, &[line]);
        jar.restore(&start, &[]).success();
        assert_eq!(jar.tree(), before, "{line}");
    }
}
