use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::{Error, Point};

#[test]
fn an_address_is_the_hash_of_the_documented_envelope() {
    let point = Point { session: "abcdefghij12".parse().unwrap(), seq: 9, hash: Hash([3; 32]) };
    let refs = vec![Ref::Body(Hash([1; 32])), Ref::Tree(Hash([2; 32])), Ref::Session(point)];
    let flags = Flags::STEP | Flags::TITLE;
    let record = Record { time_ms: 258, kind: "prompt".into(), version: 1, flags, refs, payload: vec![0x80] };
    let envelope: [&[u8]; 10] = [
        b"jarevt1\0",
        &[9; 32],
        b"\x02\x01\0\0\0\0\0\0\x01\x09\x06prompt\x03\0\0\0\x01",
        &[1; 32],
        &[2],
        &[2; 32],
        &[3],
        &[3; 32],
        b"abcdefghij12\x09\0\0\0\0\0\0\0",
        &[0x80],
    ];
    let address = record.address(Some(Hash([9; 32]))).unwrap();
    assert_eq!(address, Hash::of(&envelope.concat()));
    assert_eq!(address.to_string(), "d1177efac74f99e52959d9b242df14598e556836e87e6fdbb195b85d812155f7");
}

#[test]
fn the_bytes_of_a_log_are_frozen() {
    let (_dir, store) = new_store();
    let title = body("hello");
    store.create(header("a")).unwrap().append(&[naming(&title, Flags::TITLE)], &[title]).unwrap();
    assert_eq!(log_bytes(&store, "a")[8..12], [2, 0, 0, 0]);
    assert_eq!(
        Hash::of(&chunks::as_format_1(log_bytes(&store, "a"))).to_string(),
        "8633f4c13ec687e29b6976daca7361f868adfed9070881ecc3ea82601d8c65f0"
    );
}

#[test]
fn ids_parse_only_in_their_own_form() {
    let random = SessionId::random();
    assert_eq!(random.to_string().parse::<SessionId>().unwrap(), random);
    assert_ne!(random, SessionId::random());
    for bad in ["", "123456789012", "abcdefghijk", "Abcdefghijkl", "abcdefghijklm", "abcdefghijé", "a/../../../b"] {
        assert!(bad.parse::<SessionId>().is_err(), "{bad}");
    }
}

fn any_record() -> impl Strategy<Value = Record> {
    let reference = (0..3, any::<[u8; 32]>(), any::<u64>()).prop_map(|(tag, hash, seq)| match tag {
        0 => Ref::Body(Hash(hash)),
        1 => Ref::Tree(Hash(hash)),
        _ => Ref::Session(Point { session: SessionId::derive(&hash), seq, hash: Hash(hash) }),
    });
    let flags = prop::sample::select(vec![Flags::NONE, Flags::STEP, Flags::IGNORABLE | Flags::IMPORTED]);
    (any::<i64>(), ".{0,12}", any::<u8>(), flags, vec(reference, 0..4), vec(0..4_u8, 0..900)).prop_map(
        |(time_ms, kind, version, flags, refs, payload)| Record { time_ms, kind, version, flags, refs, payload },
    )
}

fn any_body() -> impl Strategy<Value = Body> {
    (any::<u8>(), prop_oneof![0..3_usize, 0..2_000_usize, 32_766..32_770_usize]).prop_map(|(b, n)| body(vec![b; n]))
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    #[test]
    fn what_is_appended_is_read_back(steps in vec((vec(any_record(), 1..4), vec(any_body(), 0..3), any::<bool>()), 1..8)) {
        let (_dir, store) = new_store();
        let mut writer = store.create(header("a")).unwrap();
        let mut expected = Vec::new();
        for (records, bodies, reopen) in &steps {
            expected.extend(writer.append(records, bodies).unwrap().into_iter().zip(records.clone()));
            if *reopen {
                drop(writer);
                writer = store.resume(id("a")).unwrap();
            }
        }
        let (live, before_repack) = (writer.history().clone(), store.history(id("a")).unwrap());
        drop(writer);
        store.repack(id("a")).unwrap();
        for history in [live, before_repack, store.history(id("a")).unwrap()] {
            prop_assert_eq!(&addressed(&history), &expected);
            for (seq, (address, record)) in (1..).zip(&expected) {
                prop_assert_eq!(&(history.address(seq).unwrap(), &history.record(seq).unwrap()), &(*address, record));
            }
            for (hash, bytes) in steps.iter().flat_map(|step| &step.1) {
                prop_assert_eq!(&history.object(hash).unwrap(), bytes);
            }
            verify_frames(&history).unwrap();
        }
    }
}

#[test]
fn any_event_of_a_long_log_is_found_in_any_order() {
    let (_dir, store) = new_store();
    drop(session(&store, "a", 300, 3));
    let history = store.history(id("a")).unwrap();
    for seq in (0..900).map(|n| n * 397 % 900 + 1) {
        assert_eq!(history.record(seq).unwrap(), event(seq).0);
    }
    for missing in [0, 901, u64::MAX] {
        assert!(matches!(history.address(missing), Err(Error::NotFound { .. })));
    }
    assert!(matches!(history.object(&Hash::of(b"absent")), Err(Error::MissingObject { .. })));
}

#[test]
fn a_header_keeps_every_field_and_a_newer_format_is_refused() {
    let (_dir, store) = new_store();
    let cwd = OsStr::from_bytes(b"/caf\xe9").into();
    let written = Header { cwd, owner: Some(id("b")), source: Some("pi".into()), ..header("a") };
    store.branch(written.clone()).unwrap();
    assert_eq!(store.header(id("a")).unwrap(), written);

    let mut bytes = log_bytes(&store, "a");
    bytes.truncate(bytes.len() - 4);
    bytes[8] = 3;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    overwrite_log(&store, "a", &bytes);
    assert!(store.resume(id("a")).unwrap_err().to_string().contains("written by a newer jar"));
}

#[test]
fn a_store_appears_with_the_first_write_and_is_private() {
    let (_dir, store) = new_store();
    let mut writer = store.create(header("a")).unwrap();
    assert_eq!(store.session_ids().unwrap(), []);
    assert!(!store.root().exists());
    fs::create_dir_all(store.sessions_dir()).unwrap();
    fs::set_permissions(store.sessions_dir(), fs::Permissions::from_mode(0o755)).unwrap();
    append(&mut writer, 1..=1);
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(store.sessions_dir()), mode(store.log_path(id("a")))), (0o700, 0o600));
    assert_eq!(store.session_ids().unwrap(), [id("a")]);
}

#[test]
fn bodies_are_stored_once_and_large_ones_in_packs() {
    let (_dir, store) = new_store();
    let (small, large) = (body("a body that repeats"), body(vec![1; 32 << 10]));
    let mut writer = store.create(header("a")).unwrap();
    for _ in 0..3 {
        writer.append(&[naming(&small, Flags::STEP)], &[small.clone(), small.clone(), large.clone()]).unwrap();
    }
    assert_eq!(memchr::memmem::find_iter(&log_bytes(&store, "a"), &small.1).count(), 1);
    assert_eq!(store.packs().hashes().unwrap(), [large.0]);
}

#[test]
fn a_reader_follows_a_live_log() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "a", 1, 2);
    let reader = store.history(id("a")).unwrap();
    append(&mut writer, 3..=3);
    assert_holds(&reader, 1..=2);
    assert_eq!([reader.refresh().unwrap(), reader.refresh().unwrap()], [true, false]);
    assert_holds(&reader, 1..=3);
}

#[test]
fn a_summary_reads_only_the_ends_of_the_log() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "a", 1, 1);
    for title in [body("first"), body("second")] {
        writer.append(&[naming(&title, Flags::TITLE)], &[title]).unwrap();
    }
    (4..=40).for_each(|n| drop(append(&mut writer, n..=n)));
    wreck_middle(&store, "a");
    let summary = store.summary(id("a")).unwrap();
    assert_eq!((summary.events, summary.updated_ms, summary.title.as_deref()), (40, 2_040, Some("first")));
}
