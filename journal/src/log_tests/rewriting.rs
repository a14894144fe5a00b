use super::*;
use crate::disk::File;
use crate::source::Source;
use crate::{BulkWriter, Error};

fn import(writer: &mut BulkWriter, numbers: RangeInclusive<u64>) {
    numbers.map(event).for_each(|(record, body)| drop(writer.append(&[record], &[body]).unwrap()));
}

#[test]
fn an_import_appears_whole_or_not_at_all_and_can_grow() {
    let (_dir, store) = new_store();
    import(&mut store.create_bulk(&header("a")).unwrap(), 1..=400);
    assert_eq!(fs::read_dir(store.sessions_dir()).unwrap().count(), 0);

    let mut bulk = store.create_bulk(&header("a")).unwrap();
    import(&mut bulk, 1..=2_000);
    let head = bulk.finish().unwrap();
    let reader = store.history(id("a")).unwrap();
    assert_eq!(reader.head(), head);

    let mut bulk = store.extend_bulk(id("a")).unwrap();
    import(&mut bulk, 2_001..=2_010);
    assert!(matches!(store.resume(id("a")), Err(Error::Leased { .. })));
    assert!(!reader.refresh().unwrap());
    bulk.finish().unwrap();
    assert!(reader.refresh().unwrap());
    assert_holds(&reader, 1..=2_010);
    assert_eq!(session(&store, "live", 1, 2_010).head(), reader.head());
}

#[test]
fn a_repack_shrinks_the_log_and_keeps_addresses_branches_and_readers() {
    let (_dir, store) = new_store();
    let reader = session(&store, "a", 200, 2).history().clone();
    drop(store.branch(branch_header("b", &reader, 101)).unwrap());
    let (before, len) = (addressed(&reader), log_bytes(&store, "a").len() as u64);
    let saved = store.repack(id("a")).unwrap();
    assert!(saved > len / 2);
    assert_eq!(log_bytes(&store, "a").len() as u64, len - saved);
    assert_eq!(store.repack(id("a")).unwrap(), 0);
    assert_eq!(addressed(&store.history(id("a")).unwrap()), before);
    assert_holds(&store.history(id("b")).unwrap(), 1..=101);

    append(&mut store.resume(id("a")).unwrap(), 401..=401);
    assert_holds(&reader, 1..=400);
    reader.refresh().unwrap();
    assert_holds(&reader, 1..=401);
}

#[test]
fn exported_segments_ignore_framing_and_open_from_inside_another_file() {
    let (dir, store) = new_store();
    let parent = session(&store, "a", 3, 3).history().clone();
    append(&mut store.create(branch_header("b", &parent, 5)).unwrap(), 20..=22);
    let export = || {
        let history = store.history(id("b")).unwrap();
        let (mut bytes, mut ranges) = (b"preamble".to_vec(), Vec::new());
        for segment in &history.segments() {
            let start = bytes.len() as u64;
            let mut sink = |_, piece: &[u8]| {
                bytes.extend(piece);
                Ok(())
            };
            let len = segment.export(7, |hash| history.object(hash).map(Some), &mut sink).unwrap();
            ranges.push(start..start + len);
        }
        (bytes, ranges)
    };
    let (bytes, ranges) = export();
    assert!(store.repack(id("a")).unwrap() > 0);
    assert_eq!(export().0, bytes);

    fs::write(dir.path().join("bundle"), bytes).unwrap();
    let file = Arc::new(File::open(&dir.path().join("bundle")).unwrap().unwrap());
    let source = |index: usize| Source::new(file.clone(), ranges[index].clone());
    let no_packs = Arc::new(crate::Packs::open(dir.path()));
    assert_holds(
        &History::from_sources(source(1), &[source(0)], no_packs, Default::default()).unwrap(),
        [1, 2, 3, 4, 5, 20, 21],
    );
}
