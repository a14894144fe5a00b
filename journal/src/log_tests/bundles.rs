use std::path::{Path, PathBuf};

use proptest::prelude::*;

use super::verifying::{large_body, snapshot};
use super::*;
use crate::{Error, Snapshots, open_bundle, verify, write_bundle_over};

/// A branch of 7 events that leaves its parent at the 4th. Events 3 and 6 are snapshots.
fn branched(store: &Store) -> History {
    let mut parent = session(store, "parent", 1, 2);
    snapshot(&mut parent, "before the cut");
    append(&mut parent, 4..=5);
    snapshot(&mut parent, "after the cut");
    let mut branch = store.branch(branch_header("branch", parent.history(), 4)).unwrap();
    large_body(&mut branch);
    snapshot(&mut branch, "on the branch");
    append(&mut branch, 7..=7);
    branch.history().clone()
}

fn export(dir: &TempDir, history: &History, seq: u64, snapshots: Snapshots) -> PathBuf {
    let path = dir.path().join(format!("{seq}-{snapshots:?}.replay"));
    write_bundle_over(history, seq, snapshots, None, &[], &path).unwrap();
    path
}

fn import(store: &Store, path: &Path, project: &str) -> SessionId {
    store.import_bundle(path, project, Path::new("/elsewhere")).unwrap()
}

/// Files checked and snapshots omitted, in a history that must be sound.
#[track_caller]
fn sound(history: &History) -> (u64, u64) {
    let report = verify(history);
    assert!(report.problems.is_empty(), "{:?}", report.problems);
    (report.files, report.omitted_snapshots)
}

#[track_caller]
fn refusal(path: &Path, bytes: &[u8]) -> String {
    fs::write(path, bytes).unwrap();
    let error = open_bundle(path).unwrap_err();
    assert!(matches!(&error, Error::BadBundle { path: named, .. } if named == path), "{error}");
    error.to_string()
}

/// Gives altered bytes a checksum that matches.
fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 32);
    bytes.extend(Hash::of(&bytes).0);
    bytes
}

#[test]
fn a_bundle_at_any_point_needs_no_store_and_holds_nothing_later() {
    let (dir, store) = new_store();
    let history = branched(&store);
    let all = addressed(&history);
    let paths: Vec<_> = (0..=7).map(|seq| export(&dir, &history, seq, Snapshots::Full)).collect();
    assert!(matches!(
        write_bundle_over(&history, 8, Snapshots::Full, None, &[], &paths[0]),
        Err(Error::NotFound { .. })
    ));
    fs::remove_dir_all(store.root()).unwrap();
    for (seq, path) in paths.iter().enumerate() {
        let bundle = open_bundle(path).unwrap();
        assert_eq!(addressed(&bundle), all[..seq]);
        assert_eq!(bundle.id(), id(if seq < 4 { "parent" } else { "branch" }));
        assert_eq!(sound(&bundle), (seq as u64 / 3, 0));
        assert!(bundle.object(&event(5).1.0).is_err() && bundle.object(&Hash::of(b"after the cut")).is_err());
    }
}

#[test]
fn the_bytes_survive_repacking_and_a_second_export() {
    let (dir, store) = new_store();
    let path = export(&dir, &branched(&store), 7, Snapshots::Full);
    let first = fs::read(&path).unwrap();
    assert!(first.len() < 5_000, "{} bytes", first.len());
    assert!(store.repack(id("parent")).unwrap() > 0);
    for history in [store.history(id("branch")).unwrap(), open_bundle(&path).unwrap()] {
        assert_eq!(fs::read(export(&dir, &history, 7, Snapshots::Full)).unwrap(), first);
    }
}

#[test]
fn truncated_altered_oversized_and_foreign_files_are_refused_by_name() {
    let (dir, store) = new_store();
    let path = export(&dir, &branched(&store), 3, Snapshots::Full);
    let good = fs::read(&path).unwrap();
    for at in 0..good.len() {
        assert!(refusal(&path, &good[..at]).contains(if at < 8 { "does not start like one" } else { "truncated" }));
        let mut bad = good.clone();
        bad[at] ^= 1;
        assert!(refusal(&path, &bad).contains(if at < 28 { "bundle" } else { "altered" }));
    }
    assert!(refusal(&path, &[&good, &b"more"[..]].concat()).contains("too long"));
    fs::File::options().write(true).open(&path).unwrap().set_len(crate::limits::MAX_BUNDLE_BYTES + 1).unwrap();
    assert!(open_bundle(&path).unwrap_err().to_string().contains("too large"));
    assert!(matches!(open_bundle(dir.path()), Err(Error::BadBundle { .. })));
    fs::write(&path, resealed([&good[..8], &[3], &good[9..]].concat())).unwrap();
    assert!(matches!(open_bundle(&path), Err(Error::Newer { .. })));
}

#[test]
fn a_forged_checksum_gets_no_altered_event_or_object_past_verify() {
    let (dir, store) = new_store();
    let path = export(&dir, &branched(&store), 3, Snapshots::Full);
    let good = fs::read(&path).unwrap();
    for at in 12..good.len() - 32 {
        let mut bad = good.clone();
        bad[at] ^= 0x80;
        fs::write(&path, resealed(bad)).unwrap();
        assert!(open_bundle(&path).ok().is_none_or(|bundle| !verify(&bundle).problems.is_empty()), "byte {at}");
    }
}

#[test]
fn an_import_is_idempotent_and_can_be_resumed() {
    let ((dir, store), (_other_dir, other)) = (new_store(), new_store());
    let history = branched(&store);
    let path = export(&dir, &history, 7, Snapshots::Full);
    assert_eq!(import(&other, &path, "new"), id("branch"));
    let mut writer = other.resume(id("branch")).unwrap();
    assert_eq!((addressed(writer.history()), sound(writer.history())), (addressed(&history), (2, 0)));
    append(&mut writer, 8..=8);
    other.update_marks(id("branch"), |marks| marks.removed = true).unwrap();
    assert_eq!(import(&other, &path, "new"), id("branch"));
    let rows: Vec<_> =
        other.catalog().unwrap().map(Result::unwrap).map(|row| (row.project, row.cwd, row.events)).collect();
    assert_eq!(rows, [("new".into(), "/elsewhere".into(), 8)]);
}

#[test]
fn an_import_never_changes_the_session_that_has_its_id() {
    let (dir, store) = new_store();
    let history = branched(&store);
    let before = log_bytes(&store, "branch");
    let (whole, part) = (export(&dir, &history, 7, Snapshots::None), export(&dir, &history, 5, Snapshots::Full));
    assert_eq!(import(&store, &whole, "project"), id("branch"));
    for (path, project) in [(&whole, "another"), (&part, "project")] {
        let copy = import(&store, path, project);
        assert!(copy != id("branch") && copy == import(&store, path, project));
    }
    assert_eq!((log_bytes(&store, "branch"), store.session_ids().unwrap().len()), (before, 4));
    assert_eq!(history.snapshots_omitted_through().unwrap(), 0);
}

#[test]
fn omitted_snapshots_are_no_damage_and_a_full_bundle_supplies_them() {
    let ((dir, store), (other_dir, other)) = (new_store(), new_store());
    let history = branched(&store);
    let bare = export(&dir, &history, 7, Snapshots::None);
    let bundle = open_bundle(&bare).unwrap();
    assert_eq!((bundle.manifest().unwrap().snapshots, sound(&bundle)), (Snapshots::None, (0, 2)));
    let mut writer = other.resume(import(&other, &bare, "new")).unwrap();
    snapshot(&mut writer, "after the import");
    assert_eq!(sound(writer.history()), (1, 2));
    assert_eq!(sound(&open_bundle(&export(&other_dir, writer.history(), 8, Snapshots::Full)).unwrap()), (1, 2));
    import(&other, &export(&dir, &history, 7, Snapshots::Full), "new");
    assert_eq!((sound(writer.history()), writer.history().snapshots_omitted_through().unwrap()), ((3, 0), 0));
}

#[test]
fn a_failed_export_leaves_the_old_file_and_nothing_else() {
    let (dir, store) = new_store();
    let history = branched(&store);
    let path = export(&dir, &history, 7, Snapshots::Full);
    let before = fs::read(&path).unwrap();
    store.packs().retain(|hash| *hash != Hash::of(b"on the branch")).unwrap();
    assert!(matches!(
        write_bundle_over(&history, 7, Snapshots::Full, None, &[], &path),
        Err(Error::MissingObject { .. })
    ));
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&dir).unwrap().count()), (before, 2));
}

proptest! {
    #![proptest_config(crate::seeded(10))]

    #[test]
    fn framing_does_not_change_a_bundle(frames in 1..6u64, per_frame in 1..6u64, cut in any::<prop::sample::Index>()) {
        let seq = cut.index((frames * per_frame) as usize) as u64 + 1;
        let [one, other] = [(frames, per_frame), (1, seq)].map(|(frames, per_frame)| {
            let (dir, store) = new_store();
            fs::read(export(&dir, session(&store, "a", frames, per_frame).history(), seq, Snapshots::Full)).unwrap()
        });
        prop_assert_eq!(one, other);
    }
}
