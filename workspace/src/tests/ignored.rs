use super::*;

fn ignoring() -> Sandbox {
    Sandbox::with(&[(".gitignore", ".env\nout/\n"), (".env", "old\n"), ("out/deep/a", "a\n"), ("out/b", "b\n")])
}

#[test]
fn an_ignored_directory_is_not_entered_and_does_not_change_the_snapshot() {
    let sandbox = ignoring();
    let before = sandbox.scan();
    sandbox.sh("mkfifo out/pipe; touch out/deep/new");
    assert_eq!(sandbox.scan(), before);
    assert_eq!((sandbox.files(&before), before.skipped), (vec![".gitignore".into()], vec![]));
}

#[test]
fn update_captures_ignored_paths_for_good() {
    let sandbox = ignoring();
    let mut snapshotter = sandbox.snapshotter();
    let start = snapshotter.scan().unwrap();
    let before = snapshotter.update(&[".env", "out/deep/a", "out/new"]).unwrap();
    assert_eq!(sandbox.changes(&start, &before), ["revealed .env", "revealed out/deep/a"]);
    assert_eq!(sandbox.content(&before, ".env"), b"old\n");
    sandbox.sh("echo new | tee .env out/new out/b; rm -r out/deep");
    let changes = sandbox.changes(&before, &snapshotter.scan().unwrap());
    assert_eq!(changes, ["modified .env +1 -1", "deleted out/deep/a +0 -1", "added out/new +1 -0"]);
}

#[test]
fn a_seed_carries_forced_paths_to_the_next_process() {
    let sandbox = ignoring();
    let before = sandbox.snapshotter().update(&[".env", "out/deep/a", "out/b", "out/new"]).unwrap();
    sandbox.sh("echo new | tee .env out/new; rm out/b");
    let mut resumed = sandbox.snapshotter();
    resumed.seed(&sandbox.packs, before.tree, before.unseen).unwrap();
    let changes = sandbox.changes(&before, &resumed.scan().unwrap());
    assert_eq!(changes, ["modified .env +1 -1", "deleted out/b +0 -1", "added out/new +1 -0"]);
}

#[test]
fn newly_ignored_files_stay_captured_and_their_deletion_shows() {
    let sandbox = Sandbox::with(&[(".gitignore", ""), ("a.log", "a\n"), ("out/b", "b\n"), ("out/c", "c\n")]);
    let mut snapshotter = sandbox.snapshotter();
    let before = snapshotter.scan().unwrap();
    sandbox.sh("printf '*.log\\nout\\n' > .gitignore; rm out/c; touch out/d");
    for _ in 0..2 {
        let changes = sandbox.changes(&before, &snapshotter.scan().unwrap());
        assert_eq!(changes, ["modified .gitignore +2 -0", "deleted out/c +0 -1"]);
    }
}

#[test]
fn no_longer_ignored_is_not_created() {
    let sandbox = ignoring();
    let before = sandbox.scan();
    sandbox.sh("rm .gitignore; touch out-new");
    let expected =
        ["revealed .env", "deleted .gitignore +0 -2", "added out-new +0 -0", "revealed out/b", "revealed out/deep/a"];
    assert_eq!(sandbox.changes(&before, &sandbox.scan()), expected);
}

#[test]
fn crossing_the_size_limit_is_neither_deletion_nor_creation() {
    let sandbox = Sandbox::with(&[("grows", "1234"), ("shrinks", "12345")]);
    let mut snapshotter = sandbox.snapshotter_with(Options { max_file_bytes: 4, ..options() });
    let before = snapshotter.scan().unwrap();
    sandbox.sh("printf 12345 > grows; printf 1234 > shrinks");
    let after = snapshotter.update(&["grows", "shrinks"]).unwrap();
    assert_eq!(skips(&after), ["grows TooLarge"]);
    assert_eq!(sandbox.changes(&before, &after), ["revealed shrinks"]);
}
