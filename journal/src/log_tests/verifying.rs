use std::path::{Path, PathBuf};

use super::*;
use crate::{EntryKind, Error, Point, Tree, TreeEntry, Verifier, verify};

/// Appends an event that names the snapshot `dir/file`, and returns the hash of the file.
pub(super) fn snapshot(writer: &mut Writer, contents: &str) -> Hash {
    let packs = writer.store().packs().writer();
    let holding = |name: &str, kind, hash| {
        packs.put(&Tree { entries: vec![TreeEntry { name: name.into(), kind, mode: 0o644, size: 0, hash }] }.encode())
    };
    let file = packs.put(contents.as_bytes()).unwrap();
    let root = holding("dir", EntryKind::Dir, holding("file", EntryKind::File, file).unwrap()).unwrap();
    packs.commit().unwrap();
    writer.append(&[Record { refs: vec![Ref::Tree(root)], ..event(0).0 }], &[]).unwrap();
    file
}

/// Appends an event whose body goes to the packs, and returns the body's hash.
pub(super) fn large_body(writer: &mut Writer) -> Hash {
    let large = body("large ".repeat(10_000));
    writer.append(&[naming(&large, Flags::STEP)], std::slice::from_ref(&large)).unwrap();
    large.0
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect()
}

#[test]
fn shared_snapshots_are_read_once() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "a", 2, 2);
    snapshot(&mut writer, "one");
    large_body(&mut writer);
    let mut branch = store.branch(branch_header("b", writer.history(), 5)).unwrap();
    snapshot(&mut branch, "two");
    let mut verifier = Verifier::default();
    let counts = ["a", "b"].map(|name| {
        let report = verifier.session(&store, id(name));
        (report.events, report.bodies, report.trees, report.files, report.problems.len())
    });
    assert_eq!(counts, [(6, 5, 2, 1, 0), (6, 4, 2, 1, 0)]);
}

#[test]
fn every_changed_byte_of_the_permanent_files_is_reported() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "a", 1, 1);
    snapshot(&mut writer, "one");
    store.update_marks(id("a"), |marks| marks.name = Some("name".into())).unwrap();
    for path in [files_in(&store.sessions_dir()), files_in(&store.root().join("packs"))].concat() {
        let good = fs::read(&path).unwrap();
        for at in 0..good.len() {
            let mut bad = good.clone();
            bad[at] ^= 4;
            fs::write(&path, bad).unwrap();
            let store = Store::open(store.root());
            let mut problems = Verifier::default().session(&store, id("a")).problems;
            problems.extend(store.verify_packs());
            assert!(problems.iter().any(|problem| problem.path == path), "byte {at} of {path:?}: {problems:?}");
        }
        fs::write(&path, good).unwrap();
    }
}

#[test]
fn a_damaged_frame_is_named_and_the_rest_is_still_checked() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "a", 1, 2);
    let offset = log_bytes(&store, "a").len();
    append(&mut writer, 3..=4);
    append(&mut writer, 5..=5);
    let mut bytes = log_bytes(&store, "a");
    bytes[offset + 140] ^= 1;
    overwrite_log(&store, "a", &bytes);
    let report = Verifier::default().session(&store, id("a"));
    let places: Vec<_> = report.problems.iter().map(|problem| (problem.offset, problem.seq)).collect();
    assert_eq!((report.events, places), (3, vec![(offset as u64, Some(3))]));
}

#[test]
fn missing_objects_are_reported_at_their_events_for_every_session() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "a", 1, 1);
    let lost = [snapshot(&mut writer, "one"), large_body(&mut writer)];
    store.branch(branch_header("b", writer.history(), 3)).unwrap();
    store.packs().retain(|hash| !lost.contains(hash)).unwrap();
    let mut verifier = Verifier::default();
    for name in ["a", "b"] {
        let problems = verifier.session(&store, id(name)).problems;
        assert_eq!(problems.iter().map(|problem| problem.seq).collect::<Vec<_>>(), [Some(2), Some(3)]);
        assert!(matches!(problems[0].error, Error::MissingObject { hash } if hash == lost[0]));
        assert!(problems[0].to_string().contains(&format!("{}.log", id("a"))));
    }
}

#[test]
fn a_named_session_may_be_absent_but_may_not_disagree() {
    let (_dir, store) = new_store();
    let right = session(&store, "worker", 1, 1).history().point(1).unwrap();
    let points = [right, Point { session: id("absent"), ..right }, Point { hash: Hash::of(b"wrong"), ..right }];
    let mut writer = store.create(header("a")).unwrap();
    writer.append(&points.map(|point| Record { refs: vec![Ref::Session(point)], ..event(0).0 }), &[]).unwrap();
    assert_eq!(verify(writer.history()).problems.iter().map(|problem| problem.seq).collect::<Vec<_>>(), [Some(3)]);
}

#[test]
fn a_frame_that_repeats_earlier_numbers_hides_no_other() {
    for repeated in 1..=2 {
        let (_dir, store) = new_store();
        let history = session(&store, "a", 3, 1).history().clone();
        let before = (repeated > 1).then(|| history.address(repeated - 1).unwrap());
        let mut draft = crate::frame::Draft::after(crate::frame::Tip {
            seq: repeated - 1,
            address: before,
            time_ms: 0,
            title_seq: None,
        });
        let scanned = history.scan(repeated..=repeated, |_, record| {
            draft.push_record(record.encoded);
            std::ops::ControlFlow::Continue(())
        });
        scanned.unwrap();
        let log = log_bytes(&store, "a");
        let (_, copy) = draft.compress(&Default::default()).unwrap().place(log.len() as u64);
        overwrite_log(&store, "a", &[log, copy].concat());
        store.forget_head(id("a")).unwrap();
        let problems = crate::verify(&store.history(id("a")).unwrap()).problems;
        assert!(problems.iter().any(|problem| problem.to_string().contains("do not continue")), "{problems:?}");
    }
}
