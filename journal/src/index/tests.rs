use std::ops::{ControlFlow, Range, RangeInclusive};

use super::*;
use crate::{Flags, Header, Record};

const PAYLOADS: Table = Table { name: "payloads", keys: |_, _, record, add| add(Key::new(record.payload)) };

fn id(name: &str) -> SessionId {
    SessionId::derive(name.as_bytes())
}

/// The payload of each event is its number modulo 100.
fn append(store: &Store, name: &str, seqs: Range<u64>) {
    let record = |seq: u64| {
        let payload = (seq % 100).to_string().into_bytes();
        Record { time_ms: seq as i64, kind: "test".into(), version: 1, flags: Flags::STEP, refs: Vec::new(), payload }
    };
    let header = Header::new(id(name), 0, "project", "/");
    let mut writer = if seqs.start == 1 { store.create_bulk(&header) } else { store.extend_bulk(id(name)) }.unwrap();
    writer.append(&seqs.map(record).collect::<Vec<_>>(), &[] as &[(Hash, &[u8])]).unwrap();
    writer.finish().unwrap();
}

fn seqs_of(index: &mut Index, name: &str, payload: &str) -> Vec<u64> {
    let postings = index.find(Key::new(payload.as_bytes()));
    postings.iter().filter(|posting| posting.session == id(name)).map(|posting| posting.seq).collect()
}

#[test]
fn the_logs_give_the_same_answers_while_another_holds_the_tables() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path());
    append(&store, "long", 1..150);
    assert_eq!(seqs_of(&mut store.index(PAYLOADS, |_| true).unwrap(), "long", "97"), [97]);
    append(&store, "long", 150..300);
    append(&store, "short", 1..20);
    for index in &mut [(); 2].map(|()| store.index(PAYLOADS, |_| true).unwrap()) {
        assert_eq!(seqs_of(index, "long", "97"), [97, 197, 297]);
        assert_eq!(seqs_of(index, "short", "1"), [1]);
    }
}

#[test]
fn the_small_runs_of_a_growing_session_are_gathered_into_one() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path());
    for seq in 1..=66 {
        append(&store, "growing", seq..seq + 1);
        let mut index = store.index(PAYLOADS, |_| true).unwrap();
        assert_eq!(seqs_of(&mut index, "growing", "1"), [1]);
        assert_eq!(seqs_of(&mut index, "growing", &seq.to_string()), [seq]);
    }
    assert_eq!(store.cache_dir().join("index/tables/payloads").read_dir().unwrap().count(), 1);
}

#[test]
fn a_run_that_is_lost_cut_or_altered_is_built_again() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path());
    append(&store, "only", 1..100);
    let answer = || seqs_of(&mut store.index(PAYLOADS, |_| true).unwrap(), "only", "7");
    assert_eq!(answer(), [7]);
    let damages: [fn(&mut Vec<u8>); 4] =
        [Vec::clear, |bytes| bytes.fill(0), |bytes| bytes[..8].fill(0xff), |bytes| bytes[40] ^= 1];
    for damage in damages.map(Some).into_iter().chain([None]) {
        let runs: Vec<_> = store.cache_dir().join("index/tables/payloads").read_dir().unwrap().flatten().collect();
        assert_eq!(runs.len(), 1);
        let (path, mut bytes) = (runs[0].path(), std::fs::read(runs[0].path()).unwrap());
        std::fs::remove_file(&path).unwrap();
        if let Some(damage) = damage {
            damage(&mut bytes);
            std::fs::write(&path, bytes).unwrap();
        }
        assert_eq!(answer(), [7]);
        assert!(!path.exists());
    }
}

#[test]
fn the_ledger_keeps_its_entries_and_admits_several_importers() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path());
    let keys = [b"a", b"b"].map(|name| Hash::of(name));
    let ledgers = keys.map(|_| store.import_ledger());
    for (ledger, key) in ledgers.iter().zip(keys) {
        assert_eq!(ledger.get(key), None);
        ledger.put(key, key.0.into());
    }
    drop(ledgers);
    let ledger = store.import_ledger();
    assert!(keys.iter().all(|key| ledger.get(*key) == Some(&key.0[..])));
}

/// A line for each event, with its session and its number. It is full at 300.
#[derive(Default)]
struct Lines(Vec<String>);

impl Draft for Lines {
    fn add(&mut self, history: &History, seqs: RangeInclusive<u64>) -> Result<()> {
        history.scan(seqs, |seq, _| {
            self.0.push(format!("{} {seq}", history.id()));
            ControlFlow::Continue(())
        })
    }

    fn documents(&self) -> u32 {
        self.0.len() as u32
    }

    fn is_full(&self) -> bool {
        self.0.len() >= 300
    }

    fn finish(self: Box<Self>) -> Vec<u8> {
        self.0.join("\n").into()
    }
}

/// Checks that each event is listed once, under its session. Returns how many shards are in files, and in memory.
#[track_caller]
fn caught_up(store: &Store) -> (usize, usize) {
    let index = store.shards(1, || Box::new(Lines::default()), &mut |_| true).unwrap();
    let (shards, unreadable) = index.catch_up(&HashSet::new());
    assert!(unreadable.is_empty());
    let (mut found, mut expected) = (Vec::new(), Vec::new());
    for shard in &shards {
        let text = match &shard.contents {
            Contents::File(path) => std::fs::read_to_string(path).unwrap(),
            Contents::Memory(bytes) => String::from_utf8(bytes.clone()).unwrap(),
        };
        for (place, documents) in &shard.parts {
            let lines = text.lines().take(documents.end as usize).skip(documents.start as usize);
            found.extend(lines.map(|line| (*place, line.to_owned())));
        }
    }
    for (place, row) in index.sessions().iter().enumerate() {
        expected.extend((1..=row.events).map(|seq| (place, format!("{} {seq}", row.id))));
    }
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    let in_files = shards.iter().filter(|shard| matches!(shard.contents, Contents::File(_))).count();
    (in_files, shards.len() - in_files)
}

fn files_hold(store: &Store, name: &str) -> bool {
    let mut files = store.text_index_dir().read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    files.any(|bytes| String::from_utf8_lossy(&bytes).contains(&format!("{} 1", id(name))))
}

#[test]
fn the_small_shards_of_a_growing_session_are_gathered_into_one() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path());
    let grow = |seq| {
        append(&store, "growing", seq..seq + 1);
        caught_up(&store).0
    };
    assert_eq!(Vec::from_iter((1..=11).map(grow)), [1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2]);
    assert_eq!(store.text_index_dir().read_dir().unwrap().count(), 4, "the lock, the manifest and two shards");
}

#[test]
fn a_removal_takes_only_its_shards_and_stops_whoever_is_indexing() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path());
    append(&store, "long", 1..1100);
    assert_eq!(caught_up(&store), (3, 0));
    append(&store, "short", 1..10);
    assert_eq!(caught_up(&store), (4, 0));

    let held = shelf::Shelf::claim(&store, Duration::ZERO).unwrap();
    append(&store, "short", 10..20);
    assert_eq!(caught_up(&store), (4, 1));
    assert!(files_hold(&store, "short"));
    store.update_marks(id("short"), |marks| marks.removed = true).unwrap();
    assert!(held.put("late", format!("{} 1", id("short")).as_bytes()).is_err());
    assert!(!files_hold(&store, "short") && files_hold(&store, "long"));
    assert_eq!(caught_up(&store), (3, 0));
    store.update_marks(id("short"), |marks| marks.removed = false).unwrap();
    assert_eq!(caught_up(&store), (4, 0));
}
