//! Objects in chunks through power cuts and failures, and the step from format 1 to format 2.

use std::collections::BTreeSet;
use std::path::Path;

use super::simulated_disk::{self, Disk, Fate, Faults, Image};
use super::*;
use crate::format::MARK;
use crate::{Erasure, Error, Packs, Result, block, chunks, locked, tree};

/// Three versions of something that is cut finely.
fn versions() -> [Vec<u8>; 3] {
    let mut noise = vec![0; 9000];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    [100, 4000, 8000].map(|at| [tree::MAGIC, &noise[..at], b"changed", &noise[at..]].concat())
}

fn put(packs: &Packs, object: &[u8]) -> Result<()> {
    let writer = packs.writer();
    writer.put(object)?;
    writer.commit()
}

/// Returns the operation from which the last version is durable.
fn live(root: &Path, faults: Faults) -> (Disk, Option<usize>) {
    let (disk, packs, [first, second, last]) = (simulated_disk::watch(root, faults), Packs::open(root), versions());
    let mut durable_from = None;
    let mut life = || {
        // Each collection seals a pack, so that lists name chunks of other packs.
        for object in [&first, &second] {
            put(&packs, b"garbage")?;
            put(&packs, object)?;
            packs.retain(|hash| *hash != Hash::of(b"garbage"))?;
        }
        put(&packs, &last)?;
        durable_from = Some(locked(&disk).operations);
        packs.retain(|hash| *hash == Hash::of(&last))
    };
    let _ = life();
    simulated_disk::unwatch(root);
    let mut disk = std::mem::take(&mut *locked(&disk));
    disk.cut_power();
    (disk, durable_from)
}

#[track_caller]
fn assert_sound(root: &Path, has_last: bool) {
    let (packs, versions) = (Packs::open(root), versions());
    for object in &versions {
        if packs.contains(&Hash::of(object)).unwrap() || (has_last && *object == versions[2]) {
            assert_eq!(packs.get(&Hash::of(object)).unwrap().as_ref(), Some(object));
        }
    }
    put(&packs, b"a commit sets a garbled pack aside").unwrap();
    assert_eq!(packs.check().unwrap().first().map(ToString::to_string), None);
}

fn restore(image: &Image) -> TempDir {
    let directory = TempDir::new().unwrap();
    // An image has no empty directories.
    fs::create_dir_all(directory.path().join("packs").join(MARK)).unwrap();
    for (path, bytes) in image {
        fs::write(directory.path().join(path), bytes).unwrap();
    }
    directory
}

#[test]
fn no_power_cut_leaves_a_list_without_its_chunks() {
    let directory = TempDir::new().unwrap();
    let fates = vec![Fate::Dropped, Fate::Kept, Fate::Torn(0), Fate::Garbled(0), Fate::Garbled(1)];
    let (disk, durable_from) = live(directory.path(), Faults { fates, ..Faults::default() });
    let cuts = disk.cuts.iter().map(|(operation, _, image)| (*operation >= durable_from.unwrap(), image));
    for (has_last, image) in BTreeSet::from_iter(cuts) {
        assert_sound(restore(image).path(), has_last);
    }
}

#[test]
fn no_failed_operation_leaves_a_list_without_its_chunks() {
    let operations = live(TempDir::new().unwrap().path(), Faults::default()).0.operations;
    for failing in 0..operations {
        let directory = TempDir::new().unwrap();
        let (_, durable_from) = live(directory.path(), Faults { failing: Some(failing), ..Faults::default() });
        assert_sound(directory.path(), durable_from.is_some());
    }
}

#[test]
fn a_list_that_outlives_its_chunks_in_a_garbled_commit_is_not_taken_for_its_object() {
    let ((_dir, store), [object, ..]) = (new_store(), versions());
    put(store.packs(), &object).unwrap();
    let active = store.root().join("packs/active");
    let mut bytes = fs::read(&active).unwrap();
    bytes[512..1024].fill(0);
    fs::write(&active, bytes).unwrap();
    assert_sound(store.root(), false);
    assert!(!Packs::open(store.root()).contains(&Hash::of(&object)).unwrap());
}

/// The same log, as 0.1.0 began it.
pub(super) fn as_format_1(mut log: Vec<u8>) -> Vec<u8> {
    let end = 16 + u32::from_le_bytes(*log[12..].first_chunk().unwrap()) as usize;
    log[8] = 1;
    let checksum = crc32fast::hash(&log[..end]);
    log[end..end + 4].copy_from_slice(&checksum.to_le_bytes());
    log
}

fn store_of_format_1() -> (TempDir, Store) {
    let (dir, store) = new_store();
    for name in ["a", "b"] {
        drop(session(&store, name, 2, 1));
        overwrite_log(&store, name, &as_format_1(log_bytes(&store, name)));
    }
    fs::remove_dir_all(store.root().join("packs")).unwrap();
    fs::remove_dir(store.root().join("marks.lock")).unwrap();
    fs::write(store.root().join("marks.lock"), "").unwrap();
    (dir, Store::open(store.root()))
}

fn is_marked(store: &Store) -> bool {
    store.packs().format().is_marked().unwrap()
}

#[test]
fn reading_naming_and_previews_leave_a_store_of_format_1_as_it_is() {
    let ((_dir, store), [object, ..]) = (store_of_format_1(), versions());
    assert_holds(&store.history(id("a")).unwrap(), 1..=2);
    store.update_marks(id("a"), |marks| marks.name = Some("name".into())).unwrap();
    store.preview_gc().unwrap();
    put(store.packs(), &object).unwrap();
    assert_eq!(store.packs().chunk(&chunks::key(chunks::cut(&object).unwrap()[0])), None);
    assert_eq!((is_marked(&store), log_bytes(&store, "a")[8]), (false, 1));
}

#[test]
fn every_way_to_add_events_marks_the_store_and_that_log_alone() {
    let ways: [fn(&Store) -> &'static str; 4] = [
        |store| {
            append(&mut store.resume(id("a")).unwrap(), 3..=3);
            "a"
        },
        |store| {
            let (mut bulk, (records, bodies)) = (store.extend_bulk(id("a")).unwrap(), events(3..=3));
            bulk.append(&records, &bodies).unwrap();
            bulk.finish().unwrap();
            "a"
        },
        |store| {
            append(&mut store.branch(branch_header("c", &store.history(id("a")).unwrap(), 2)).unwrap(), 3..=3);
            "c"
        },
        |store| {
            drop(session(store, "c", 3, 1));
            "c"
        },
    ];
    for way in ways {
        let (_dir, store) = store_of_format_1();
        let name = way(&store);
        assert_holds(&store.history(id(name)).unwrap(), 1..=3);
        assert_eq!((is_marked(&store), log_bytes(&store, name)[8], log_bytes(&store, "b")[8]), (true, 2, 1));
        assert!(store.root().join("marks.lock").is_dir());
    }
}

#[test]
fn a_redaction_marks_the_store_and_is_one_block_that_begins_with_the_map() {
    let ((_dir, store), secret) = (store_of_format_1(), event(1).1.0);
    let replacements = [(secret, b"gone".as_slice().into())].into();
    store.erase(&Erasure { replacements, ..Erasure::default() }).unwrap();
    let file = crate::source::Source::open(&store.root().join("redactions")).unwrap().unwrap();
    let map: std::collections::BTreeMap<Hash, Hash> = block::read_last(&file, 0, "redactions").unwrap();
    assert_eq!((is_marked(&store), map[&secret]), (true, Hash::of(b"gone")));
    drop(session(&store, "later", 1, 1));
    assert_holds(&Store::open(store.root()).history(id("later")).unwrap(), 1..=1);
}

#[test]
fn a_store_of_a_later_format_is_refused_by_name() {
    let (_dir, store) = new_store();
    drop(session(&store, "a", 1, 1));
    fs::write(store.root().join("packs").join(MARK).join("format-3"), "").unwrap();
    let store = Store::open(store.root());
    let refusals = [
        store.history(id("a")).err(),
        store.gc().err(),
        store.packs().hashes().err(),
        store.create_bulk(&header("b")).err(),
        store.update_marks(id("a"), |marks| marks.removed = true).err(),
    ];
    assert!(refusals.iter().all(|error| matches!(error, Some(Error::Newer { .. }))), "{refusals:?}");
}
