use jar_journal::limits::{MAX_PRIVATE_DIR_ENTRIES, MAX_PRIVATE_FILE_BYTES};

use super::*;

fn naming_secrets() -> Options {
    Options { names_secrets: |path| path.contains(".env"), ..options() }
}

fn whole_unseen(sandbox: &Sandbox, snapshot: &Snapshot) -> Unseen {
    Unseen::load(&sandbox.packs, snapshot.whole_unseen).unwrap()
}

fn lost(sandbox: &Sandbox, from: &Snapshot, to: &Snapshot) -> Vec<String> {
    let (before, now) = (whole_unseen(sandbox, from), whole_unseen(sandbox, to));
    let paths = losses(&sandbox.packs, &sandbox.root, from.whole, &before, &now).unwrap();
    paths.into_iter().map(String::from).collect()
}

#[test]
fn small_ignored_files_are_private_and_large_ones_and_build_output_are_left_out() {
    let ignored = ".env\n*.db\n*.pyc\nnotes/\ndata/\nnode_modules/\n";
    let files = [".env", "dev.db", "a.pyc", "notes/a/b", "notes/node_modules/c", "node_modules/d", "data/e"];
    let sandbox = Sandbox::with(&files.map(|path| (path, "x")));
    sandbox.write(".gitignore", ignored);
    sandbox.sh(&format!("truncate -s {} big.db", MAX_PRIVATE_FILE_BYTES + 1));
    sandbox.sh(&format!("cd data; touch $(seq {MAX_PRIVATE_DIR_ENTRIES})"));
    let snapshot = sandbox.scan();
    assert_eq!(sandbox.files(&snapshot), [".gitignore"]);
    assert_eq!(private_files(&sandbox, &snapshot), [".env", "dev.db", "notes/a/b"]);
    let lacking = Vec::from_iter(whole_unseen(&sandbox, &snapshot).paths().map(ToString::to_string));
    assert_eq!(lacking, ["a.pyc", "big.db", "data", "node_modules", "notes/node_modules"]);
    let shared_list = sandbox.packs.object(&snapshot.unseen.unwrap()).unwrap();
    assert!(!String::from_utf8_lossy(&shared_list).contains("notes/a"));
}

#[test]
fn an_env_file_stays_private_when_it_is_edited_copied_or_no_longer_ignored() {
    let sandbox = Sandbox::with(&[(".gitignore", ".env\nout.txt\n"), (".env", "A=1\n"), ("out.txt", "x")]);
    let mut snapshotter = sandbox.snapshotter_with(naming_secrets());
    snapshotter.scan().unwrap();
    let touched = snapshotter.update(&[".env", "out.txt"]).unwrap();
    assert_eq!(sandbox.files(&touched), [".gitignore", "out.txt"]);
    sandbox.sh("cp .env .env.bak; rm .gitignore");
    assert_eq!(private_files(&sandbox, &snapshotter.scan().unwrap()), [".env", ".env.bak"]);

    let mut resumed = sandbox.snapshotter_with(naming_secrets());
    resumed.seed(&sandbox.packs, touched.tree, touched.unseen).unwrap();
    resumed.seed_private(&sandbox.packs, touched.tree, touched.whole).unwrap();
    assert_eq!(private_files(&sandbox, &resumed.scan().unwrap()), [".env", ".env.bak"]);
}

#[test]
fn the_directory_in_which_the_user_works_is_captured_although_it_is_ignored() {
    let files = [("tmp/try/a.py", "a"), ("tmp/try/b.log", "b"), ("tmp/other/c", "c")];
    for (patterns, shared) in [("tmp/\n*.log\n", &["tmp/try/a.py"][..]), ("*\n", &["tmp/try/a.py", "tmp/try/b.log"])] {
        let Some(sandbox) = Sandbox::repository("", &[]) else { return };
        for (path, text) in &files {
            sandbox.write(path, text);
        }
        sandbox.write(".git/info/exclude", patterns);
        let mut snapshotter =
            sandbox.snapshotter_with(Options { start: Some(sandbox.root.join("tmp/try")), ..options() });
        let before = snapshotter.scan().unwrap();
        assert_eq!(sandbox.files(&before), shared);
        sandbox.write("tmp/try/new", "");
        assert_eq!(sandbox.changes(&before, &snapshotter.scan().unwrap()), ["added tmp/try/new +0 -0"]);
    }
}

#[test]
fn in_a_home_directory_only_the_start_is_kept() {
    let sandbox = Sandbox::with(&[("code/a.py", "a"), (".ssh/id", "key"), (".netrc", "key")]);
    let (home, start) = (Some(sandbox.root.clone()), Some(sandbox.root.join("code")));
    let snapshot = sandbox.snapshotter_with(Options { home, start, ..options() }).scan().unwrap();
    assert_eq!((sandbox.files(&snapshot), private_files(&sandbox, &snapshot)), (vec!["code/a.py".into()], vec![]));
}

#[test]
fn past_the_caps_tracked_files_are_shared_and_small_untracked_ones_are_private() {
    let Some(sandbox) = Sandbox::repository("", &[("a", "a"), ("src/b", "b"), ("src/c", "c")]) else { return };
    sandbox.sh(&format!("echo n > src/new; mkdir data; cd data; touch $(seq 0 {MAX_PRIVATE_DIR_ENTRIES})"));
    let mut snapshotter = sandbox.snapshotter_with(Options { max_files: 2, ..options() });
    let before = snapshotter.scan().unwrap();
    assert_eq!(sandbox.files(&before), ["a", "src/b", "src/c"]);
    assert_eq!(private_files(&sandbox, &before), ["src/new"]);
    assert_eq!(skips(&before), [". TooManyFiles"]);
    sandbox.sh("rm src/b");
    assert_eq!(sandbox.changes(&before, &snapshotter.scan().unwrap()), ["deleted src/b +0 -1"]);
}

#[test]
fn directories_and_their_modes_are_in_the_whole_tree_alone() {
    let sandbox = Sandbox::with(&[("keys/a", "a")]);
    sandbox.sh("chmod 700 keys; mkdir -m 750 empty");
    let mut snapshotter = sandbox.snapshotter();
    let before = snapshotter.scan().unwrap();
    sandbox.sh("chmod 755 keys; rmdir empty");
    let after = snapshotter.scan().unwrap();
    assert_eq!((before.tree, after.whole), (after.tree, after.tree));
    let none = Unseen::default();
    let changes = diff_dirs(&sandbox.packs, (before.whole, &none), (after.whole, &none)).unwrap();
    let changes = Vec::from_iter(changes.iter().map(|dir| (dir.path.to_string(), dir.old_mode, dir.new_mode)));
    assert_eq!(changes, [("empty".into(), Some(0o750), None), ("keys".into(), Some(0o700), Some(0o755))]);

    sandbox.sh("mkdir -m 711 new; touch new/b");
    assert_eq!(snapshotter.update(&["new/b"]).unwrap(), sandbox.scan());
}

#[test]
fn what_changes_outside_every_tree_is_lost() {
    let Some(sandbox) = Sandbox::repository("", &[(".gitignore", "target/\ndist/\nbuild/\n")]) else { return };
    sandbox.sh(
        "mkdir target dist build; touch target/a dist/a build/a; for f in gone replaced same; do seq 20 > $f; done",
    );
    sandbox.write("grows", "1");
    let mut snapshotter = sandbox.snapshotter_with(Options { max_file_bytes: 30, ..options() });
    let before = snapshotter.scan().unwrap();
    sandbox.sh("rm -r gone target .git; seq 30 | tee replaced > grows; touch dist/b; echo dist/ > .gitignore");
    assert_eq!(lost(&sandbox, &before, &snapshotter.scan().unwrap()), [".git", "gone", "grows", "replaced", "target"]);
}

#[test]
fn an_env_file_that_was_edited_stays_private_without_its_rule() {
    let sandbox = Sandbox::with(&[(".gitignore", ".env\nfew\n"), (".env", "A=1\n"), ("few/a.o", "")]);
    let mut snapshotter = sandbox.snapshotter_with(naming_secrets());
    snapshotter.update(&[".env"]).unwrap();
    sandbox.sh("rm .gitignore; echo B=2 >> .env");
    for _ in 0..2 {
        assert_eq!(sandbox.files(&snapshotter.scan().unwrap()), ["few/a.o"]);
    }
}
