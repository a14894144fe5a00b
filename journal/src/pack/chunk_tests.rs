use std::fs;

use proptest::prelude::*;
use tempfile::tempdir;

use super::tests::{commit, files, noise};
use super::*;
use crate::limits::{MAX_CHUNK_BYTES, MAX_LIST_LEVELS, MAX_OBJECT_BYTES};
use crate::{chunks, tree};

/// It is cut as finely as a directory is, so that a small one has many chunks.
fn wide(seed: u64, len: usize) -> Vec<u8> {
    [tree::MAGIC, &noise(seed, len)].concat()
}

fn edited(object: &[u8], at: usize) -> Vec<u8> {
    [&object[..at], b"an insertion", &object[at..]].concat()
}

fn size(packs: &Packs) -> usize {
    files(packs).iter().map(|(_, bytes)| bytes.len()).sum()
}

fn held_chunks(packs: &Packs) -> HashSet<Hash> {
    let view = View::of(packs.dir()).unwrap();
    let slots = view.contents().flat_map(|(_, slots)| slots.unwrap());
    slots.filter(|slot| !slot.is_object()).map(|slot| slot.hash).collect()
}

fn needed_chunks(object: &[u8]) -> Vec<Hash> {
    let mut keys = Vec::new();
    let note = |key, _: &[u8]| {
        keys.push(key);
        Ok(())
    };
    list::encode(&chunks::cut(object).unwrap(), note).unwrap();
    keys
}

/// A store whose one pack has just these records.
fn crafted(root: &Path, records: &[(Hash, Kind, &[u8])]) -> Packs {
    let packs = Packs::open(root);
    disk::create_dir(packs.dir()).unwrap();
    let mut builder = sealed::Builder::new(packs.dir());
    for (hash, kind, raw) in records {
        builder.add(&record::encode(*hash, *kind, raw, &record::Compressors::default())).unwrap();
    }
    builder.finish().unwrap();
    packs
}

fn listing(len: usize, levels: u8, keys: &[Hash]) -> Vec<u8> {
    let keys = keys.iter().flat_map(|key| key.0);
    (len as u32).to_le_bytes().into_iter().chain([levels]).chain(keys).collect()
}

#[test]
fn a_small_change_stores_a_few_chunks_wherever_it_is() {
    for (first, most_bytes) in [(noise(1, 1 << 20), 100_000), (wide(2, 560_000), 12_000)] {
        let root = tempdir().unwrap();
        let packs = Packs::open(&root);
        commit(&packs, &[&first]);
        for at in [8, 123_456, first.len()] {
            let (next, before) = (edited(&first, at), size(&packs));
            let hash = commit(&packs, &[&next])[0];
            assert!(size(&packs) - before < most_bytes, "{} bytes for a change at {at}", size(&packs) - before);
            assert_eq!((hash, Packs::open(&root).get(&hash).unwrap()), (Hash::of(&next), Some(next)));
        }
        assert_eq!((packs.hashes().unwrap().len(), packs.check().unwrap().len()), (4, 0));
    }
}

#[test]
fn a_chunk_is_no_object_and_an_object_no_chunk() {
    let root = tempdir().unwrap();
    let (packs, large) = (Packs::open(&root), wide(1, 20_000));
    let part = chunks::cut(&large).unwrap()[1];
    let (key, hash) = (chunks::key(part), commit(&packs, &[&large])[0]);
    packs.refresh().unwrap();
    assert_eq!((packs.chunk(&key).as_deref(), packs.chunk(&hash)), (Some(part), None));
    assert!(!packs.contains(&key).unwrap() && !packs.contains(&Hash::of(part)).unwrap());
    assert_eq!(packs.get(&key).unwrap(), None);
    commit(&packs, &[part]);
    packs.retain(|kept| *kept == hash).unwrap();
    assert_eq!((packs.hashes().unwrap(), packs.get(&hash).unwrap()), (vec![hash], Some(large)));
}

#[test]
fn a_changed_byte_in_any_record_is_reported_and_storing_the_object_again_mends_it() {
    let large = wide(1, 100_000);
    let root = tempdir().unwrap();
    let packs = Packs::open(&root);
    let hash = commit(&packs, &[&large, b"garbage"])[0];
    packs.retain(|kept| *kept == hash).unwrap();
    let (path, good) = files(&packs).remove(0);
    let slots = View::of(packs.dir()).unwrap().sealed[0].slots().unwrap();
    // The last three are groups of keys, and the list.
    for slot in slots.iter().take(2).chain(slots.iter().rev().take(3)) {
        let mut bad = good.clone();
        bad[slot.offset as usize + slot.len as usize - 1] ^= 1;
        fs::write(&path, bad).unwrap();
        let packs = Packs::open(&root);
        let damage = packs.check().unwrap();
        assert!(matches!(&damage[..], [Error::Damaged { offset, .. }] if *offset == slot.offset), "{damage:?}");
        assert!(packs.get(&hash).is_err());
        commit(&packs, &[&large]);
        assert_eq!(Packs::open(&root).get(&hash).unwrap().as_ref(), Some(&large));
        fs::remove_file(packs.dir().join(active::NAME)).unwrap();
    }
}

#[test]
fn a_missing_chunk_is_reported_and_stops_no_collection() {
    let root = tempdir().unwrap();
    let (packs, first) = (Packs::open(&root), noise(1, 300_000));
    commit(&packs, &[&first]);
    let base = files(&packs).remove(0).0;
    let hash = commit(&packs, &[&edited(&first, 9)])[0];
    fs::remove_file(base).unwrap();
    let packs = Packs::open(&root);
    assert!(packs.get(&hash).unwrap_err().to_string().contains("lacks its chunk"));
    assert!(packs.check().unwrap()[0].to_string().contains(&format!("object {hash} lacks its chunk")));
    assert_eq!(packs.retain(|_| true).unwrap(), Reclaimed::default());
    packs.retain(|_| false).unwrap();
    assert_eq!(size(&packs), 0);
}

#[test]
fn crafted_lists_are_damage() {
    let (hash, leaf) = (Hash::of(b"claimed"), vec![7; 2000]);
    let (leaf_key, whole) = (chunks::key(&leaf), Hash::of(&leaf));
    let mut records = vec![(leaf_key, Kind::Chunk, leaf.clone()), (whole, Kind::Whole, leaf)];
    // Each level names the one below 2,000 times.
    let mut bombs = vec![leaf_key];
    for level in 0..usize::from(MAX_LIST_LEVELS) {
        let group = bombs[level].0.repeat(2000);
        bombs.push(chunks::key(&group));
        records.push((chunks::key(&group), Kind::Chunk, group));
    }
    let oversized = vec![0; MAX_CHUNK_BYTES + 1];
    let oversized_key = chunks::key(&oversized);
    records.push((oversized_key, Kind::Chunk, oversized));
    for (list, what) in [
        (listing(2000, 0, &[leaf_key]), "does not match its address"),
        (listing(2000, 0, &[hash]), "lacks its chunk"),
        (listing(2000, 0, &[whole]), "lacks its chunk"),
        (listing(MAX_CHUNK_BYTES + 1, 0, &[oversized_key; 2]), "fails its checksum"),
        (listing(1999, 0, &[leaf_key]), "malformed"),
        (listing(2001, 0, &[leaf_key]), "malformed"),
        (listing(MAX_OBJECT_BYTES, 0, &[leaf_key]), "malformed"),
        (listing(u32::MAX as usize, 0, &[leaf_key]), "malformed"),
        (listing(2000, 0, &[]), "malformed"),
        (listing(2000, 1, &[leaf_key]), "malformed"),
        (listing(2000, MAX_LIST_LEVELS + 1, &[leaf_key]), "malformed"),
        (listing(1 << 24, MAX_LIST_LEVELS, &bombs[bombs.len() - 1..]), "malformed"),
        (vec![1, 2, 3], "malformed"),
    ] {
        let root = tempdir().unwrap();
        let records = records.iter().map(|(hash, kind, raw)| (*hash, *kind, raw.as_slice()));
        let packs = crafted(root.path(), &Vec::from_iter(records.chain([(hash, Kind::List, list.as_slice())])));
        let error = packs.get(&hash).unwrap_err();
        assert!(matches!(error, Error::Damaged { .. }) && error.to_string().contains(what), "{what}: {error}");
        packs.retain(|_| true).unwrap();
        packs.retain(|_| false).unwrap();
        assert_eq!(size(&packs), 0);
    }
}

#[test]
fn the_chunks_of_a_torn_commit_are_collected() {
    let root = tempdir().unwrap();
    let packs = Packs::open(&root);
    let hash = commit(&packs, &[&wide(1, 20_000)])[0];
    let (path, bytes) = files(&packs).remove(0);
    fs::write(path, &bytes[..bytes.len() - 1]).unwrap();
    let packs = Packs::open(&root);
    assert!(!packs.contains(&hash).unwrap() && packs.check().unwrap().is_empty());
    assert!(packs.retain(|_| true).unwrap().stored_bytes > 20_000);
    assert_eq!(size(&packs), 0);
}

proptest! {
    #![proptest_config(crate::seeded(6))]

    #[test]
    fn a_collection_keeps_just_the_chunks_of_what_it_keeps(
        steps in prop::collection::vec((8..90_000usize, any::<u8>()), 2..8),
    ) {
        let root = tempdir().unwrap();
        let (packs, mut object, mut model) = (Packs::open(&root), wide(1, 90_000), Vec::new());
        for (at, dice) in steps {
            object = edited(&object, at);
            // The filler gives the commit a pack of its own.
            let filler = noise(at as u64, if dice % 2 == 0 { 270_000 } else { 0 });
            model.push((commit(&packs, &[&object, &filler])[0], object.clone()));
            if dice % 3 != 0 {
                continue;
            }
            model.retain(|(hash, _)| (hash.0[0] ^ dice) & 4 == 0);
            packs.retain(|hash| model.iter().any(|(kept, _)| kept == hash)).unwrap();
            let needed: HashSet<_> = model.iter().flat_map(|(_, object)| needed_chunks(object)).collect();
            prop_assert_eq!(held_chunks(&packs), needed);
        }
        let fresh = Packs::open(&root);
        prop_assert!(model.into_iter().all(|(hash, object)| fresh.get(&hash).unwrap() == Some(object)));
        packs.retain(|_| false).unwrap();
        prop_assert_eq!(size(&packs), 0);
    }
}
