//! SIGKILL while jar is taking a snapshot or restoring files.

use std::fs::{self, File};
use std::path::Path;

use jar_testkit::wait_until;

use crate::recording::{Recording, bash, done, paths_under};
use crate::trees::tree_of;

const FILES: usize = 400;

fn with_many_files() -> Recording {
    let jar = Recording::new();
    for index in 0..FILES {
        jar.write(format!("many/{index:03}"), format!("line of file {index}\n").repeat(200));
    }
    jar
}

fn holds_name_starting(directory: &Path, prefix: &str) -> bool {
    paths_under(directory).iter().any(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix))
}

/// On a fast disk the snapshot may be over first; the reply after it hangs, so jar is still there to kill.
fn kill_during_first_snapshot(jar: &Recording, store: &Path) {
    let running = jar.begin(&["look"], [bash("touch made"), done().then_hang()]);
    wait_until(|| holds_name_starting(&store.join("packs"), ".jar-tmp-") || jar.server.hanging() > 0);
    assert_eq!(running.kill().code(), None);
}

#[test]
fn a_killed_snapshot_leaves_nested_repositories_alone() {
    let jar = with_many_files();
    jar.git(&["init"]);
    jar.git(&["init", "many"]);
    let repositories = || [".git", "many/.git"].map(|path| tree_of(&jar.path(path)));
    let before = repositories();
    kill_during_first_snapshot(&jar, &jar.jar_home());
    assert_eq!(repositories(), before);
    jar.jar(&["verify", "--all"]).success();
}

#[test]
fn the_store_and_huge_files_are_skipped_and_reported_and_temporary_files_reclaimed() {
    let mut jar = with_many_files();
    let store = jar.path("store");
    jar.set_env("JAR_HOME", &store);
    File::create(jar.path("sparse.img")).unwrap().set_len(5 << 30).unwrap();
    kill_during_first_snapshot(&jar, &store);

    let server = jar_testkit::ModelServer::start([bash("touch made"), done()]);
    jar.connect(&server);
    let run = jar.run(jar.dialect, &["again"]);
    run.success().stderr_has("sparse.img: it is over the size limit").stderr_has("store: it is jar's own store");
    assert_eq!(tree_of(&jar.check_out(&jar.head())).len(), FILES + 1);
    jar.jar(&["gc"]).success();
    assert!(!holds_name_starting(&store, ".jar-tmp-"));
    let stored_bytes: u64 = paths_under(&store).iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(stored_bytes < 10 << 20, "the store holds {stored_bytes} bytes");
}

#[test]
fn a_killed_restore_is_whole_or_absent_after_the_next_command() {
    let jar = with_many_files();
    let original = jar.tree();
    let start = jar.first_turn([bash("for file in many/*; do echo agent > $file; done; touch made")]).start();
    let changed = jar.tree();
    let is_restored = |path: &str| fs::read(jar.path(path)).is_ok_and(|bytes| bytes != b"agent\n");
    let moments: [(&str, &dyn Fn() -> bool); 4] = [
        ("staging", &|| holds_name_starting(&jar.project(), ".jar-restore-")),
        ("the deletion", &|| !jar.exists("made")),
        ("the first file", &|| is_restored("many/000")),
        ("the last file", &|| is_restored(&format!("many/{:03}", FILES - 1))),
    ];
    for (moment, has_come) in moments {
        let mut restoring = jar.spawn(&["restore", &start.to_string()]);
        wait_until(|| has_come() || restoring.has_exited());
        let _ = restoring.kill();
        jar.jar(&["sessions"]).success();
        if jar.tree() == original {
            jar.jar(&["restore", "--undo"]).success();
        }
        assert!(jar.tree() == changed, "a kill at {moment} left part of a restore");
    }
    jar.restore(&start, &[]).success();
    assert!(jar.tree() == original);
    jar.assert_checks(&start.session);
}
