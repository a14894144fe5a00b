use std::os::unix::fs::MetadataExt;

use super::planning::{Story, WHOLE_SYNC};
use super::*;
use crate::restore::Owner::{Ours, Theirs};
use crate::restore::interrupted;

const SETUP: &str = "mkdir -p was_dir/deep; echo 1 >was_dir/deep/f; echo 2 >was_file; seq 3 >edited; ln -s edited link";
const CHANGES: &str = "rm -r was_dir was_file link; echo 3 >was_dir; mkdir -p was_file/empty; echo 4 >was_file/f
    mkdir -m 700 new; ln -s nowhere new/link; echo 4 >>edited; chmod 755 edited";

fn history() -> Story {
    Story::new(SETUP, &[(Ours, CHANGES)])
}

/// Every name, mode and content, empty directories included.
pub(super) fn listing(dir: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap()) {
        let (name, path, found) = (entry.file_name(), entry.path(), entry.metadata().unwrap());
        let content = match path.read_link() {
            Ok(target) => format!("{target:?}"),
            Err(_) if found.is_dir() => format!("{:?}", listing(&path)),
            Err(_) => fs::read(&path).unwrap().escape_ascii().to_string(),
        };
        lines.push(format!("{name:?} {:o} {content}", found.mode()));
    }
    lines.sort();
    lines
}

fn recover(history: &Story) -> Result<Vec<RelPath>> {
    interrupted(&history.marker(), WHOLE_SYNC)?.map_or(Ok(Vec::new()), |found| found.roll_back(&history.sandbox.packs))
}

/// Applies the plan, and dies before committing.
fn crash_after_applying(history: &Story) {
    let applied = history.apply(&history.plan(None, false)).unwrap();
    faults::with(|_| true, || drop(applied));
}

#[test]
fn a_committed_restore_gives_the_earlier_tree() {
    let history = history();
    let applied = history.apply(&history.plan(None, false)).unwrap();
    assert_eq!(history.marker().metadata().unwrap().mode() & 0o777, 0o600);
    assert!(interrupted(&history.marker(), WHOLE_SYNC).unwrap().is_none());
    assert!(matches!(history.apply(&Default::default()), Err(Error::RestorePending(_))));
    applied.commit().unwrap();
    assert!(!history.marker().exists());
    assert_eq!(listing(&history.sandbox.root), listing(&Story::new(SETUP, &[]).sandbox.root));
}

#[test]
fn an_error_or_a_crash_at_any_operation_changes_nothing() {
    let history = Story::new(SETUP, &[(Ours, CHANGES), (Theirs, "seq 0 4 >edited")]);
    let (plan, before) = (history.plan(None, false), listing(&history.sandbox.root));
    for is_crash in [false, true] {
        for at in 0.. {
            let fails = move |operation| operation == at || is_crash && operation > at;
            let is_applied = faults::with(fails, || history.apply(&plan)).is_ok();
            if is_crash {
                assert_eq!(recover(&history).unwrap(), []);
            }
            assert_eq!(listing(&history.sandbox.root), before, "operation {at}");
            assert!(!history.marker().exists());
            if is_applied {
                assert!(at > 20);
                break;
            }
        }
    }
}

#[test]
fn a_roll_back_that_is_cut_at_any_operation_can_be_run_again() {
    let history = history();
    let before = listing(&history.sandbox.root);
    for at in 0.. {
        crash_after_applying(&history);
        let first = faults::with(move |operation| operation >= at, || recover(&history));
        assert_eq!(recover(&history).unwrap(), []);
        assert_eq!(listing(&history.sandbox.root), before, "operation {at}");
        if first.is_ok() {
            assert!(at > 20);
            break;
        }
    }
}

#[test]
fn edits_made_after_a_crash_survive_the_roll_back() {
    let history = history();
    crash_after_applying(&history);
    history.sandbox.sh("echo mine >edited; echo mine >was_dir/mine; mkdir ../out; ln -s ../out new");
    let found = interrupted(&history.marker(), WHOLE_SYNC).unwrap().unwrap();
    assert_eq!((&found.root, found.note.as_str()), (&history.sandbox.root, "note"));
    assert_eq!(format!("{:?}", found.roll_back(&history.sandbox.packs).unwrap()), "[edited, new/link, was_dir]");
    assert_eq!(history.sandbox.sh("cat edited was_dir/mine was_file/f; ls -A ../out"), "mine\nmine\n4");
}

#[test]
fn what_changed_since_the_plan_stops_it() {
    let scripts = ["seq 2 5 >edited", "touch link", "touch was_file/empty/.git", "mv new ../out; ln -s ../out new"];
    for script in scripts {
        let history = history();
        history.sandbox.sh(script);
        let before = listing(&history.sandbox.root);
        let result = history.apply(&history.plan(None, false));
        assert!(matches!(result, Err(Error::ChangedMeanwhile(_) | Error::InTheWay(_))), "{script}");
        assert_eq!(listing(&history.sandbox.root), before);
    }
}

/// Enough files to be synced all at once: in a directory that stays, one that goes, and one that comes back.
fn many_files() -> Story {
    let setup = "mkdir same gone; for n in $(seq 50); do echo $n >same/$n; echo $n >gone/$n; done";
    let changes = "rm -r gone; mkdir new; for n in $(seq 50); do echo new >same/$n; echo $n >new/$n; done";
    Story::new(setup, &[(Ours, changes)])
}

#[test]
fn a_crash_in_a_restore_of_many_files_changes_nothing() {
    let history = many_files();
    let (plan, before) = (history.plan(None, false), listing(&history.sandbox.root));
    for at in (0..).step_by(43) {
        let is_applied = faults::with(move |operation| operation >= at, || history.apply(&plan)).is_ok();
        assert_eq!(recover(&history).unwrap(), []);
        assert_eq!(listing(&history.sandbox.root), before, "operation {at}");
        if is_applied {
            assert!(at > 300);
            break;
        }
    }
}

#[test]
fn many_files_are_synced_at_once_before_the_first_is_replaced() {
    thread_local!(static SEEN: std::cell::RefCell<(PathBuf, Vec<String>)> = Default::default());
    let sync =
        |_: &fs::File| SEEN.with_borrow_mut(|(file, seen)| fs::read_to_string(file).map(|content| seen.push(content)));
    let history = many_files();
    let (root, whole) = (&history.sandbox.root, restore::WholeSync { sync, ..WHOLE_SYNC });
    SEEN.set((root.join("same/1"), Vec::new()));
    let applied =
        restore::apply(root, &history.sandbox.packs, &history.plan(None, false), &history.marker(), "", whole);
    applied.unwrap().commit().unwrap();
    assert_eq!(SEEN.take().1, ["new\n", "1\n"]);
}
