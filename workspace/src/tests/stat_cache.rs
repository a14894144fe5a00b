use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::*;

/// A project that is worth caching and whose timestamps have settled, with its scan and its cache file.
fn cached() -> (Sandbox, Snapshot, PathBuf) {
    let sandbox = Sandbox::with(&[("key", "sk-dummy-key"), ("large", &"x".repeat(300_000))]);
    let written = sandbox.root.join("large").metadata().unwrap().modified().unwrap();
    std::thread::sleep((written + Duration::from_millis(40)).duration_since(SystemTime::now()).unwrap_or_default());
    let snapshot = sandbox.scan();
    let file = fs::read_dir(sandbox.cache_dir()).unwrap().next().unwrap().unwrap().path();
    (sandbox, snapshot, file)
}

#[test]
fn the_next_process_reads_no_unchanged_file() {
    let (sandbox, first, file) = cached();
    fs::File::open(&file).unwrap().set_modified(UNIX_EPOCH).unwrap();
    assert_eq!(sandbox.scan(), first);
    // Reading the large file again would have rewritten the cache.
    assert_eq!(file.metadata().unwrap().mtime(), 0);
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_damaged_cache_is_dropped() {
    let (sandbox, first, file) = cached();
    let mut bytes = fs::read(&file).unwrap();
    let at = memchr::memmem::find(&bytes, &sandbox.state(&first, "key").hash.0).unwrap();
    bytes[at..at + 32].copy_from_slice(&sandbox.state(&first, "large").hash.0);
    for damaged in [&bytes[..], &bytes[..40], b""] {
        fs::write(&file, damaged).unwrap();
        assert_eq!(sandbox.scan(), first);
    }
}

#[test]
fn objects_that_left_the_store_are_stored_again() {
    let (sandbox, first, _) = cached();
    let mut live = sandbox.snapshotter();
    live.scan().unwrap();
    for keeps_root in [false, true] {
        let root = sandbox.packs.object(&first.tree).unwrap();
        sandbox.sh("rm -r ../store");
        let fresh = Packs::open(sandbox.temp.path().join("store"));
        if keeps_root {
            let writer = fresh.writer();
            writer.put(&root).unwrap();
            writer.commit().unwrap();
        }
        assert_eq!(if keeps_root { sandbox.scan() } else { live.update(&["large"]).unwrap() }, first);
        assert!(fresh.contains(&sandbox.state(&first, "key").hash).unwrap());
    }
}

#[test]
fn a_cached_file_is_still_searched_for_a_new_secret() {
    let (sandbox, ..) = cached();
    let mut snapshotter = sandbox.snapshotter_with(Options { secrets: vec!["sk-dummy-key".into()], ..options() });
    assert_eq!(skips(&snapshotter.scan().unwrap()), ["key Secret"]);
}

#[test]
fn a_collection_ends_the_trust_in_the_cache_and_the_next_scan_renews_it() {
    let (sandbox, first, file) = cached();
    let key = sandbox.state(&first, "key").hash;
    sandbox.packs.retain(|hash| *hash != key).unwrap();
    for is_rewritten in [true, false] {
        fs::File::open(&file).unwrap().set_modified(UNIX_EPOCH).unwrap();
        assert_eq!(sandbox.scan(), first);
        assert!(sandbox.packs.contains(&key).unwrap());
        assert_eq!(file.metadata().unwrap().mtime() != 0, is_rewritten);
    }
}

#[test]
fn much_that_an_update_has_read_is_cached_too() {
    let (sandbox, _, file) = cached();
    let mut snapshotter = sandbox.snapshotter();
    snapshotter.scan().unwrap();
    fs::File::open(&file).unwrap().set_modified(UNIX_EPOCH).unwrap();
    snapshotter.update(&["key"]).unwrap();
    assert_eq!(file.metadata().unwrap().mtime(), 0);
    snapshotter.update(&["large"]).unwrap();
    assert_ne!(file.metadata().unwrap().mtime(), 0);
}
