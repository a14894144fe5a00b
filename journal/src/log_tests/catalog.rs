use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;

use super::*;
use crate::{CatalogRow, Error, Marks, Place};

fn rows(store: &Store) -> Vec<CatalogRow> {
    store.catalog().unwrap().map(Result::unwrap).collect()
}

fn listed(store: &Store) -> Vec<(SessionId, u64)> {
    rows(store).iter().map(|row| (row.id, row.events)).collect()
}

/// What the listing must be, from the logs alone.
fn truth(store: &Store) -> Vec<CatalogRow> {
    let mut rows: Vec<_> = store.session_ids().unwrap().into_iter().filter_map(|id| store.catalog_row(id)).collect();
    rows.retain(|row| !row.removed);
    rows.sort_by_key(|row| (-row.used_ms, -row.created_ms, row.id));
    rows
}

fn table(store: &Store, name: &str) -> PathBuf {
    store.cache_dir().join("catalog").join(name)
}

/// Sessions `s1` to `sN` of one event each; the last is the newest.
fn many(store: &Store, count: u64) {
    for n in 1..=count {
        append(&mut store.create(header(&format!("s{n}"))).unwrap(), n..=n);
    }
}

/// File times are coarser than a test is fast.
fn let_time_pass(store: &Store) {
    fs::File::open(store.sessions_dir()).unwrap().set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
}

#[test]
fn listing_an_absent_store_creates_nothing() {
    let (_dir, store) = new_store();
    assert!(rows(&store).is_empty() && !store.root().exists());
}

#[test]
fn listing_opens_no_closed_log_and_an_update_leaves_the_base_alone() {
    let (_dir, store) = new_store();
    many(&store, 140);
    let base = || fs::metadata(table(&store, "base.1")).unwrap().ino();
    let before = base();
    append(&mut store.resume(id("s3")).unwrap(), 500..=500);
    let expected = truth(&store);
    (1..=140).for_each(|n| overwrite_log(&store, &format!("s{n}"), b"unreadable"));
    assert_eq!(rows(&store), expected);
    assert_eq!((expected[0].id, expected[1].id, expected.len()), (id("s3"), id("s140"), 140));
    assert_eq!(base(), before);
}

#[test]
fn a_live_session_is_current_even_after_the_cache_is_deleted() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "live", 1, 1);
    assert_eq!(listed(&store), [(id("live"), 1)]);
    fs::remove_dir_all(store.cache_dir()).unwrap();
    assert_eq!(listed(&store), [(id("live"), 1)]);
    append(&mut writer, 2..=3);
    assert_eq!(listed(&store), [(id("live"), 3)]);
}

#[test]
fn the_marker_of_a_crashed_writer_is_folded_in() {
    let (_dir, store) = new_store();
    drop(session(&store, "a", 1, 1));
    let stale = fs::read(table(&store, "recent.1")).unwrap();
    append(&mut store.resume(id("a")).unwrap(), 2..=2);
    fs::write(table(&store, "recent.1"), stale).unwrap();
    assert_eq!(listed(&store), [(id("a"), 1)]);
    let marker = store.root().join(format!("open/{}.0", id("a")));
    fs::write(&marker, "").unwrap();
    assert_eq!(listed(&store), [(id("a"), 2)]);
    assert!(!marker.exists());
    assert_eq!(listed(&store), [(id("a"), 2)]);
}

#[test]
fn a_corrupt_or_cut_table_changes_no_listing() {
    let (_dir, store) = new_store();
    many(&store, 40);
    let expected = truth(&store);
    for name in ["base.1", "recent.1"] {
        for (tenth, cut) in (0..10).flat_map(|tenth| [(tenth, false), (tenth, true)]) {
            store.rebuild_catalog().unwrap();
            drop(store.resume(id("s7")).unwrap());
            let mut bytes = fs::read(table(&store, name)).unwrap();
            let at = bytes.len() * tenth / 10;
            bytes[at] ^= 1;
            fs::write(table(&store, name), if cut { &bytes[..at] } else { &bytes }).unwrap();
            assert_eq!(rows(&store), expected, "{name} at {at}");
        }
    }
}

#[test]
fn a_store_whose_cache_cannot_be_written_is_still_listed() {
    let (_dir, store) = new_store();
    many(&store, 2);
    fs::remove_dir_all(store.cache_dir()).unwrap();
    fs::write(store.cache_dir(), "in the way").unwrap();
    append(&mut store.resume(id("s1")).unwrap(), 9..=9);
    assert_eq!(listed(&store), [(id("s1"), 2), (id("s2"), 1)]);
    fs::remove_file(store.cache_dir()).unwrap();
    assert_eq!(rows(&store), truth(&store));
}

#[test]
fn logs_added_and_deleted_by_hand_are_noticed_and_damaged_ones_are_shown() {
    let (_dir, store) = new_store();
    many(&store, 2);
    fs::remove_file(store.log_path(id("s1"))).unwrap();
    overwrite_log(&store, "junk", b"not a log");
    let_time_pass(&store);
    let found = rows(&store);
    assert_eq!(found.iter().map(|row| row.id).collect::<Vec<_>>(), [id("junk"), id("s2"), id("s1")]);
    assert!(found[2].damage.as_ref().unwrap().contains("is missing") && found[2].project == "project");
    assert!(found[0].damage.as_ref().unwrap().contains("damaged") && found[0].project.is_empty());
    assert!(found[1].damage.is_none() && !found[1].project.is_empty());
}

#[test]
fn concurrent_writers_are_all_listed_throughout() {
    let (_dir, store) = new_store();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let store = Store::open(store.root());
            scope.spawn(move || {
                for name in (0..10).map(|n| format!("{thread}-{n}")) {
                    drop(session(&store, &name, 2, 1));
                    assert!(listed(&store).contains(&(id(&name), 2)));
                }
            });
        }
    });
    assert_eq!((rows(&store).len(), rows(&store)), (40, truth(&store)));
}

#[test]
fn marks_show_in_the_listing_and_need_no_lease() {
    let (_dir, store) = new_store();
    let _live = session(&store, "a", 1, 1);
    assert!(matches!(store.update_marks(id("none"), |_| ()), Err(Error::NotFound { .. })));
    let moved_to = Some(Place { project: "moved".into(), cwd: "/new".into() });
    store.update_marks(id("a"), |marks| *marks = Marks { moved_to, archived: true, ..Marks::default() }).unwrap();
    store.update_marks(id("a"), |marks| marks.name = Some("naïve".into())).unwrap();
    let row = rows(&store).remove(0);
    assert_eq!(
        (row.name.as_deref(), &*row.project, row.cwd, row.archived),
        (Some("naïve"), "moved", "/new".into(), true)
    );
    store.update_marks(id("a"), |marks| marks.removed = true).unwrap();
    assert_eq!((rows(&store).len(), store.catalog().unwrap().with_removed().count()), (0, 1));
}

#[test]
fn damaged_marks_are_listed_and_then_set_aside() {
    let (_dir, store) = new_store();
    many(&store, 1);
    let path = store.marks_path(id("s1"));
    fs::write(&path, "garbled").unwrap();
    assert!(store.catalog_row(id("s1")).unwrap().damage.is_some());
    assert!(store.update_marks(id("s1"), |marks| marks.archived = true).unwrap().archived);
    assert_eq!(fs::read(path.with_extension("marks.damaged")).unwrap(), b"garbled");
}

proptest! {
    #![proptest_config(crate::seeded(8))]

    #[test]
    fn the_listing_always_equals_the_logs(steps in prop::collection::vec((0..6u8, 0..5u8, 1..50u64), 1..25)) {
        let (_dir, store) = new_store();
        for (action, name, n) in steps {
            let name = name.to_string();
            let (records, bodies) = events(n..=n);
            match (store.log_path(id(&name)).exists(), action) {
                (false, 0) => drop(store.branch(header(&name)).unwrap()),
                (false, 1..3) => drop(append(&mut store.create(header(&name)).unwrap(), n..=n)),
                (true, 0) => drop(store.update_marks(id(&name), |marks| marks.removed ^= true).unwrap()),
                (true, 1) => drop(fs::remove_dir_all(store.cache_dir())),
                (true, 2) => drop(store.repack(id(&name)).unwrap()),
                (true, 3) => drop(append(&mut store.resume(id(&name)).unwrap(), n..=n)),
                (exists, _) => {
                    let bulk = if exists { store.extend_bulk(id(&name)) } else { store.create_bulk(&header(&name)) };
                    let mut bulk = bulk.unwrap();
                    bulk.append(&records, &bodies).unwrap();
                    bulk.finish().unwrap();
                }
            }
            prop_assert_eq!(rows(&store), truth(&store));
        }
    }
}

#[test]
fn subagents_are_listed_from_both_tables() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(directory.path());
    let add = |name: &str, is_subagent: bool| {
        let owner = if is_subagent { Some(header("owner").id) } else { None };
        drop(store.branch(Header { owner, source: Some(name.into()), ..header(name) }).unwrap());
    };
    (0..40).for_each(|number| add(&format!("old{number}"), number % 2 == 0));
    store.rebuild_catalog().unwrap();
    add("new", true);
    add("owner", false);
    store.update_marks(header("old0").id, |marks| marks.removed = true).unwrap();
    let owned = store.catalog().unwrap().map(Result::unwrap).filter(|row| row.owner.is_some());
    let expected: Vec<_> = owned.map(|row| row.id).collect();
    assert_eq!(expected.len(), 20);
    assert_eq!(Vec::from_iter(store.subagents().unwrap().iter().map(|row| row.id)), expected);
}
