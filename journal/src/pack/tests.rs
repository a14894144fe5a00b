use std::fs;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use tempfile::tempdir;

use super::*;

/// Bytes that do not compress.
pub(super) fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

pub(super) fn commit(packs: &Packs, objects: &[&[u8]]) -> Vec<Hash> {
    let writer = packs.writer();
    let hashes = objects.iter().map(|object| writer.put(object).unwrap()).collect();
    writer.commit().unwrap();
    hashes
}

pub(super) fn files(packs: &Packs) -> Vec<(PathBuf, Vec<u8>)> {
    let mut names = disk::list(packs.dir()).unwrap();
    names.sort();
    let paths = names.iter().filter(|name| !name.ends_with(".lock")).map(|name| packs.dir().join(name));
    paths.filter(|path| path.is_file()).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn reading_and_empty_commits_create_nothing() {
    let root = tempdir().unwrap();
    let packs = Packs::open(&root);
    assert_eq!(packs.get(&Hash::of(b"x")).unwrap(), None);
    assert!(matches!(packs.object(&Hash::of(b"x")), Err(Error::MissingObject { .. })));
    packs.writer().commit().unwrap();
    assert!(!packs.dir().exists());
}

#[test]
fn objects_are_stored_once_compressed_and_for_the_owner_only() {
    let root = tempdir().unwrap();
    let packs = Packs::open(&root);
    let text = b"a line of text\n".repeat(1000);
    commit(&packs, &[&text, &text, b""]);
    let before = files(&packs);
    commit(&Packs::open(&root), &[&text, b""]);
    assert_eq!(files(&packs), before);
    assert!(before[0].1.len() < 300);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(packs.dir()), mode(&before[0].0)), (0o700, 0o600));
}

#[test]
fn many_commits_leave_few_files_and_an_early_reader_sees_them_all() {
    let root = tempdir().unwrap();
    let (packs, reader) = (Packs::open(&root), Packs::open(&root));
    for seed in 0..150 {
        let hash = commit(&packs, &[&noise(seed, 40_000)])[0];
        assert!(reader.contains(&hash).unwrap());
    }
    assert!((2..=7).contains(&files(&packs).len()));
    for object in (0..150).map(|seed| noise(seed, 40_000)) {
        assert_eq!(reader.get(&Hash::of(&object)).unwrap(), Some(object));
    }
    assert!(packs.check().unwrap().is_empty());
}

#[test]
fn an_index_that_was_asked_often_is_kept_and_answers_alike() {
    let root = tempdir().unwrap();
    let objects: Vec<_> = (0..3000).map(|seed| noise(seed, 400)).collect();
    let hashes = commit(&Packs::open(&root), &Vec::from_iter(objects.iter().map(Vec::as_slice)));
    let packs = Packs::open(&root);
    for (hash, object) in hashes.iter().zip(&objects) {
        assert_eq!(packs.get(hash).unwrap().as_ref(), Some(object));
    }
    let sealed = packs.view().sealed[0].file.path().to_owned();
    fs::File::create(sealed).unwrap();
    assert!(hashes.iter().all(|hash| packs.is_known(hash)) && !packs.is_known(&Hash::of(b"x")));
}

#[test]
fn concurrent_writers_and_a_collector_lose_nothing() {
    let root = tempdir().unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let packs = Packs::open(&root);
            scope.spawn(move || {
                for object in (0..20).map(|n| noise(thread * 20 + n, 60_000)) {
                    let hash = commit(&packs, &[&object, b"garbage"])[0];
                    assert_eq!(packs.get(&hash).unwrap(), Some(object));
                    if thread == 0 {
                        packs.retain(|hash| *hash != Hash::of(b"garbage")).unwrap();
                    }
                }
            });
        }
    });
    let packs = Packs::open(&root);
    packs.retain(|hash| *hash != Hash::of(b"garbage")).unwrap();
    assert_eq!(packs.hashes().unwrap().len(), 80);
    assert!(packs.check().unwrap().is_empty());
}

#[test]
fn a_tail_torn_at_any_byte_costs_only_the_unfinished_commit() {
    let root = tempdir().unwrap();
    let first = commit(&Packs::open(&root), &[b"first"])[0];
    let kept_len = files(&Packs::open(&root))[0].1.len();
    commit(&Packs::open(&root), &[b"torn"]);
    let whole = files(&Packs::open(&root)).remove(0).1;
    for len in kept_len..whole.len() {
        let root = tempdir().unwrap();
        let packs = Packs::open(&root);
        fs::create_dir(packs.dir()).unwrap();
        fs::write(packs.dir().join(active::NAME), &whole[..len]).unwrap();
        assert!(packs.check().unwrap().is_empty());
        let again = commit(&packs, &[b"torn"])[0];
        let fresh = Packs::open(&root);
        assert_eq!(fresh.get(&first).unwrap().unwrap(), b"first");
        assert_eq!(fresh.get(&again).unwrap().unwrap(), b"torn");
    }
}

#[test]
fn every_changed_byte_is_reported_and_none_is_served() {
    let root = tempdir().unwrap();
    let packs = Packs::open(&root);
    let text = b"compressible ".repeat(30);
    let objects: [&[u8]; 4] = [b"sealed", &text, b"active", b"last"];
    commit(&packs, &[objects[0], objects[1], b"garbage"]);
    packs.retain(|hash| *hash != Hash::of(b"garbage")).unwrap();
    commit(&packs, &objects[2..]);
    assert_eq!(files(&packs).len(), 2);
    for (path, good) in files(&packs) {
        for at in 0..good.len() {
            let mut bad = good.clone();
            bad[at] ^= 0x10;
            fs::write(&path, bad).unwrap();
            let packs = Packs::open(&root);
            assert!(!packs.check().unwrap().is_empty(), "byte {at} of {path:?}");
            for object in objects {
                assert!(packs.get(&Hash::of(object)).ok().flatten().is_none_or(|read| read == object));
            }
        }
        fs::write(&path, good).unwrap();
    }
}

#[test]
fn damage_in_the_active_pack_hides_no_later_object_and_is_set_aside() {
    let root = tempdir().unwrap();
    let hashes = commit(&Packs::open(&root), &[b"harmed", b"unharmed"]);
    let packs = Packs::open(&root);
    let (path, mut bytes) = files(&packs).remove(0);
    bytes[20] ^= 1;
    fs::write(path, &bytes).unwrap();
    assert!(matches!(packs.retain(|_| false), Err(Error::Damaged { offset: 8, .. })));
    commit(&packs, &[b"harmed"]);
    assert!(hashes.iter().all(|hash| Packs::open(&root).get(hash).unwrap().is_some()));
    assert!(files(&packs).iter().any(|(_, kept)| *kept == bytes));
}

#[test]
fn storing_an_object_again_mends_a_damaged_copy_in_a_sealed_pack() {
    let root = tempdir().unwrap();
    let packs = Packs::open(&root);
    let hash = commit(&packs, &[b"harmed", b"garbage"])[0];
    packs.retain(|kept| *kept == hash).unwrap();
    let (path, mut bytes) = files(&packs).remove(0);
    let at = bytes.windows(6).position(|window| window == b"harmed").unwrap();
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
    assert!(Packs::open(&root).get(&hash).is_err());
    commit(&Packs::open(&root), &[b"harmed"]);
    assert_eq!(Packs::open(&root).get(&hash).unwrap().unwrap(), b"harmed");
}

#[test]
fn a_collected_object_is_erased_and_a_stale_handle_stores_it_again() {
    let root = tempdir().unwrap();
    let stale = Packs::open(&root);
    let hashes = commit(&stale, &[b"keep", b"a secret"]);
    assert!(stale.contains(&hashes[1]).unwrap());
    let reclaimed = Packs::open(&root).retain(|hash| *hash == hashes[0]).unwrap();
    assert_eq!(reclaimed.objects, 1);
    assert!(files(&stale).iter().all(|(_, bytes)| memchr::memmem::find(bytes, b"a secret").is_none()));
    commit(&stale, &[b"a secret"]);
    assert!(Packs::open(&root).get(&hashes[1]).unwrap().is_some());
}

#[test]
fn temporary_files_of_dead_writers_are_reclaimed_and_those_of_live_ones_are_not() {
    let root = tempdir().unwrap();
    let packs = Packs::open(&root);
    let live = packs.writer();
    let hash = live.put(&noise(1, 300_000)).unwrap();
    let dead = packs.dir().join(".jar-tmp-0");
    fs::write(&dead, "half a pack").unwrap();
    commit(&packs, &[b"x"]);
    assert!(!dead.exists() && !packs.contains(&hash).unwrap());
    live.commit().unwrap();
    assert!(packs.contains(&hash).unwrap());
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn packs_behave_as_a_set(steps in prop::collection::vec((0..400u64, 0..120u64, any::<bool>()), 1..8)) {
        let root = tempdir().unwrap();
        let packs = Packs::open(&root);
        let mut model = std::collections::BTreeMap::new();
        for (first, count, collect) in steps {
            let objects: Vec<_> = (first..first + count).map(|seed| noise(seed, seed as usize * 17)).collect();
            let hashes = commit(&packs, &objects.iter().map(Vec::as_slice).collect::<Vec<_>>());
            model.extend(hashes.into_iter().zip(objects));
            if collect {
                packs.retain(|hash| hash.0[0] % 3 != 0).unwrap();
                model.retain(|hash, _| hash.0[0] % 3 != 0);
            }
        }
        let fresh = Packs::open(&root);
        prop_assert!(fresh.hashes().unwrap().iter().eq(model.keys()));
        prop_assert!(model.into_iter().all(|(hash, object)| fresh.get(&hash).unwrap() == Some(object)));
    }
}
