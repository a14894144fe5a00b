//! The journal's files: logs, packs and bundles. An input is a file, and then a byte that says whether to reseal it.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use jar_hash::Hash;
use jar_journal::{
    EntryKind, Flags, Header, History, Record, Ref, SessionId, Snapshots, Store, Tree, TreeEntry, Writer, open_bundle,
    verify, write_bundle_over,
};
use tempfile::{TempDir, tempdir};

use super::reseal;

const RESEAL: u8 = 1;

fn id(name: &str) -> SessionId {
    SessionId::derive(name.as_bytes())
}

fn header(name: &str) -> Header {
    Header::new(id(name), 1_000, "project", "/project")
}

fn empty_store() -> (TempDir, Store) {
    let directory = tempdir().unwrap();
    let store = Store::open(directory.path());
    (directory, store)
}

fn record(text: &str, refs: Vec<Ref>) -> Record {
    let flags = Flags::STEP | Flags::TITLE;
    Record { time_ms: 2_000, kind: "prompt".into(), version: 1, flags, refs, payload: text.into() }
}

/// Adds a frame of two events, the first with `text` as its body.
fn append(mut writer: Writer, text: &str, tree: Option<Hash>) -> jar_journal::Result<()> {
    let body = Hash::of(text.as_bytes());
    let records = [record("a", vec![Ref::Body(body)]), record("b", tree.into_iter().map(Ref::Tree).collect())];
    writer.append(&records, &[(body, text.as_bytes().into())])?;
    writer.close()
}

fn add_tree(store: &Store) -> Hash {
    let packs = store.packs().writer();
    let put = |name: &str, kind, content: &[u8]| {
        let hash = packs.put(content).unwrap();
        TreeEntry { name: name.into(), kind, mode: 0o644, size: content.len() as u64, hash }
    };
    let entries = vec![put("file", EntryKind::File, &[b'x'; 300]), put("link", EntryKind::Symlink, b"file")];
    let root = Tree { entries: vec![put("directory", EntryKind::Dir, &Tree { entries }.encode())] };
    let hash = packs.put(&root.encode()).unwrap();
    packs.commit().map(|()| hash).unwrap()
}

fn seed(path: &Path) -> Vec<u8> {
    [fs::read(path).unwrap(), vec![RESEAL]].concat()
}

/// Writes the input's file to `path`.
fn place(input: &[u8], path: &Path, reseal: fn(&mut [u8]) -> Option<()>) {
    let mut bytes = input.to_vec();
    if bytes.pop().is_some_and(|last| last & RESEAL != 0) {
        reseal(&mut bytes);
    }
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn records(history: &History) -> jar_journal::Result<Vec<Record>> {
    let mut found = Vec::new();
    history.scan_addressed(.., |_, _, record| {
        found.push(record.to_record());
        ControlFlow::Continue(())
    })?;
    Ok(found)
}

fn is_intact(history: &History) -> bool {
    verify(history).problems.is_empty()
}

pub(super) fn log_seeds() -> Vec<Vec<u8>> {
    let (_directory, store) = empty_store();
    let writer = || store.resume(id("main")).or_else(|_| store.create(header("main"))).unwrap();
    let after = |text: &str| append(writer(), text, None).map(|()| seed(&store.log_path(id("main"))));
    ["one", "two", &"long enough to compress ".repeat(30)].map(|text| after(text).unwrap()).into()
}

/// A log that verifies reads alike by every route, and takes more events.
pub(super) fn log(input: &[u8]) -> bool {
    let ((_directory, store), session) = (empty_store(), id("main"));
    place(input, &store.log_path(session), reseal::log);
    let (summary, salvage) = (store.summary(session), store.salvage(session));
    let Ok(history) = store.history(session) else { return false };
    let (scanned, title, last) = (records(&history), history.title(), history.record(history.head().0));
    if !is_intact(&history) {
        return false;
    }
    let scanned = scanned.expect("what verifies can be read");
    summary.expect("what verifies can be listed");
    title.expect("what verifies has a readable title");
    assert_eq!((scanned.len() as u64, scanned.last()), (history.head().0, last.as_ref().ok()));
    assert!(salvage.unwrap().records.values().take(scanned.len()).eq(&scanned), "a repair would change intact events");
    if store.resume(session).and_then(|writer| append(writer, "more", None)).is_ok() {
        let longer = store.history(session).unwrap();
        assert_eq!(verify(&longer).problems.first().map(ToString::to_string), None);
        assert!(records(&longer).unwrap().starts_with(&scanned));
    }
    true
}

pub(super) fn pack_seeds() -> Vec<Vec<u8>> {
    let (directory, store) = empty_store();
    let (root, packs) = (add_tree(&store), directory.path().join("packs"));
    let active = seed(&packs.join("active"));
    store.packs().retain(|hash| *hash != root).unwrap();
    let mut files = fs::read_dir(&packs).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let sealed = seed(&files.find(|path| path.extension().is_some_and(|found| found == "pack")).unwrap());
    // It has enough chunks for a list of two levels, and nearly all are the same.
    let writer = store.packs().writer();
    writer.put(&[Tree::default().encode(), vec![0; 200_000]].concat()).and_then(|_| writer.commit()).unwrap();
    vec![active, sealed, seed(&packs.join("active"))]
}

/// Read as the active pack and as a sealed one, no object differs from its address, and a new one can be stored.
pub(super) fn pack(input: &[u8]) -> bool {
    let objects: fn(&mut [u8]) -> Option<()> = |bytes| reseal::objects(bytes, 8);
    let sealed: fn(&mut [u8]) -> Option<()> = |bytes| reseal::objects(bytes, 8).and(reseal::index(bytes));
    if let Ok(tree) = Tree::decode(input) {
        assert_eq!(tree.encode(), input);
    }
    let read = |(name, reseal): (&str, _)| {
        let (directory, store) = empty_store();
        place(input, &directory.path().join("packs").join(name), reseal);
        let (packs, is_intact) = (store.packs(), store.verify_packs().is_empty());
        for hash in packs.hashes().unwrap_or_default() {
            match packs.get(&hash) {
                Ok(Some(object)) => assert_eq!(Hash::of(&object), hash),
                lacking => assert!(!is_intact, "a pack verifies, and gives {lacking:?} for {hash}"),
            }
        }
        let writer = packs.writer();
        if let Ok(hash) = writer.put(b"new").and_then(|hash| writer.commit().map(|()| hash)) {
            assert_eq!(Store::open(directory.path()).packs().get(&hash).unwrap().unwrap(), b"new");
        }
        is_intact
    };
    [("active", objects), ("0123456789abcdef.pack", sealed)].map(read).contains(&true)
}

pub(super) fn bundle_seeds() -> Vec<Vec<u8>> {
    let (directory, store) = empty_store();
    append(store.create(header("main")).unwrap(), "one", Some(add_tree(&store))).unwrap();
    let parent = store.history(id("main")).unwrap().point(2).ok();
    let [branch, worker] = [("branch", None), ("worker", Some(id("branch")))].map(|(name, owner)| {
        append(store.branch(Header { parent, owner, ..header(name) }).unwrap(), name, None).unwrap();
        store.history(id(name)).unwrap()
    });
    let path = directory.path().join("seed.replay");
    let written = |upto_seq, snapshots, workers: &[(&History, u64)]| {
        write_bundle_over(&branch, upto_seq, snapshots, None, workers, &path).map(|_| seed(&path)).unwrap()
    };
    vec![
        written(2, Snapshots::None, &[]),
        written(4, Snapshots::Full, &[]),
        written(4, Snapshots::Full, &[(&worker, 4)]),
    ]
}

/// Whatever an import lets into a store verifies there, and has the bundle's events.
pub(super) fn bundle(input: &[u8]) -> bool {
    let (directory, store) = empty_store();
    let path = directory.path().join("input.replay");
    place(input, &path, reseal::bundle);
    let Ok(bundle) = open_bundle(&path) else { return false };
    _ = (verify(&bundle), bundle.title());
    let Ok(session) = store.import_bundle(&path, "project", directory.path()) else { return false };
    assert_eq!(store.history(session).unwrap().head(), bundle.head());
    for session in store.session_ids().unwrap() {
        let problems = verify(&store.history(session).unwrap()).problems;
        assert!(problems.is_empty(), "{problems:?}");
    }
    assert_eq!(store.import_bundle(&path, "project", directory.path()).unwrap(), session);
    true
}
