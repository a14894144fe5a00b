//! Settings, instructions, other agents' sessions, bundles and recorded trees.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use jar_events::diff::Snapshot;
use jar_events::{Event, Origin, TreeId};
use jar_hash::Hash;
use jar_journal::limits::{MAX_BUNDLE_BYTES, MAX_HEADER_BYTES, MAX_TREE_DEPTH};
use jar_journal::{EntryKind, Error, Header, SessionId, Store, Tree, TreeEntry, open_bundle};
use jar_session::{Session, codec};
use jar_testkit::Reply;
use rmpv::Value;
use serde_json::json;

use super::{HUGE_BYTES, MIB, nested_arrays};
use crate::recording::{Recording, bash, done};

const PI_HEADER: &str = r#"{"type":"session","version":3,"id":"s","timestamp":"2025-03-01T10:00:00Z","cwd":"/"}"#;

#[test]
fn huge_or_deep_settings_are_refused() {
    let jar = Recording::new();
    jar.inflate(".jar/config.toml", "# settings\n");
    jar.limited(&["config"]).exits(2).stderr_has("config.toml").stderr_has("larger than 1 MiB");
    for deep in [format!("a = {}", nested_arrays(MIB / 4)), format!("{}a = 1", "a.".repeat(MIB / 4))] {
        jar.write(".jar/config.toml", deep);
        jar.limited(&["config"]).exits(2).stderr_has("config.toml");
    }
}

#[test]
fn huge_instructions_and_skills_are_cut_and_a_huge_file_is_not_blamed() {
    let (jar, words) = (Recording::new(), "Be brief.\n".repeat(MIB / 8));
    jar.inflate("AGENTS.md", &words);
    jar.inflate(".jar/skills/long/SKILL.md", &format!("---\nname: long\ndescription: Long.\n---\n{words}"));
    let replies = [Reply::calling("load_skill", json!({"name": "long"})), done()];
    jar.play_limited(&["go"], replies).success().stderr_has("AGENTS.md was cut at 64 KiB");
    assert!(jar.server.last_request().last_result().contains("Be brief."));
    assert!(jar.server.received().iter().all(|request| request.body.len() < MIB / 2));
    jar.limited(&["blame", "AGENTS.md"]).exits(2).stderr_has("larger than 64 MiB").stderr_has("name a text file");
    jar.assert_replays_exactly();
}

#[test]
fn a_huge_line_is_skipped_and_a_deep_one_harms_nothing() {
    let jar = Recording::new();
    let said = |id: u8, extra: &str| {
        let message = format!(r#"{{"role":"user","content":"prompt {id}","extra":{extra}}}"#);
        format!(r#"{{"type":"message","id":"{id}","parentId":"{}","message":{message}}}"#, id - 1)
    };
    jar.inflate("session.jsonl", &format!("{PI_HEADER}\n{}\n{{", said(1, "0")));
    let mut file = File::options().write(true).open(jar.path("session.jsonl")).unwrap();
    file.seek(SeekFrom::End(0)).unwrap();
    writeln!(file, "\n{}\n{}", said(2, &nested_arrays(MIB)), said(3, "0")).unwrap();
    let report = jar.limited(&["import", "--json", "session.jsonl"]).success().json();
    assert_eq!(report["skipped"], json!([{"line": 3, "reason": "it is longer than 32 MiB"}]));
    jar.jar(&["replay", report["sessions"][0].as_str().unwrap(), "--events"]).success().stdout_has("prompt 3");
    jar.assert_intact();
}

#[test]
fn a_compressed_session_that_grows_without_measure_is_refused() {
    let jar = Recording::with_a_session();
    let frame = zstd::encode_all(&vec![b' '; HUGE_BYTES / 128][..], 1).unwrap();
    jar.write("session.jsonl.zst", [zstd::encode_all(PI_HEADER.as_bytes(), 1).unwrap(), frame.repeat(128)].concat());
    let output = jar.limited(&["import", "session.jsonl.zst"]);
    output.exits(1).stderr_has("it unpacks to more than").stderr_has("unpack it to a plain UTF-8 file");
    jar.assert_replays_exactly();
}

#[test]
fn a_huge_bundle_is_refused_unread() {
    let jar = Recording::with_a_session();
    jar.jar(&["export", "1", "--format", "replay", "-o", "a.replay"]).success();
    File::options().write(true).open(jar.path("a.replay")).unwrap().set_len(100 * MAX_BUNDLE_BYTES).unwrap();
    jar.limited(&["import", "a.replay"]).exits(1).stderr_has("too large").stderr_has("copy the file again");
    jar.assert_intact();
}

/// `bundle` with more fields in its manifest, or others in the place of those that it has.
fn with_manifest(bundle: &[u8], fields: &[(&str, Value)]) -> Vec<u8> {
    let (offset, Value::Map(mut manifest)) = manifest_of(bundle) else { panic!("a manifest is a map") };
    manifest.retain(|(key, _)| fields.iter().all(|(name, _)| key.as_str() != Some(*name)));
    manifest.extend(fields.iter().map(|(name, value)| (Value::from(*name), value.clone())));
    let mut encoded = Vec::new();
    rmpv::encode::write_value(&mut encoded, &Value::Map(manifest)).unwrap();
    let block = [&(encoded.len() as u32).to_le_bytes()[..], &encoded].concat();
    let mut bytes = [&bundle[..offset], &block, &crc32fast::hash(&block).to_le_bytes()].concat();
    let len = bytes.len() as u64 + 32;
    bytes[12..20].copy_from_slice(&len.to_le_bytes());
    bytes.extend(Hash::of(&bytes).0);
    bytes
}

/// With its offset.
fn manifest_of(bundle: &[u8]) -> (usize, Value) {
    let offset = u64::from_le_bytes(bundle[20..28].try_into().unwrap()) as usize;
    (offset, rmpv::decode::read_value(&mut &bundle[offset + 4..]).unwrap())
}

#[test]
fn a_bundle_that_lists_too_many_logs_workers_or_redactions_is_refused_at_its_manifest() {
    let jar = Recording::with_a_session();
    jar.jar(&["export", "1", "--format", "replay", "-o", "a.replay"]).success();
    let good = fs::read(jar.path("a.replay")).unwrap();
    let open = |fields: &[(&str, Value)]| open_bundle(&jar.write("b.replay", with_manifest(&good, fields)));
    open(&[]).unwrap();

    // A manifest has every field of a worker.
    let (at, manifest) = manifest_of(&good);
    let copies = |value: &Value, count| Value::Array(vec![value.clone(); count]);
    for field in [("logs", copies(&manifest["logs"][0], 4097)), ("workers", copies(&manifest, 4097))] {
        let error = open(&[field]).unwrap_err();
        assert!(error.to_string().contains(&format!("at byte {at}, the manifest does not match")), "{error}");
    }
    let redactions = BTreeMap::from_iter((0..2000_u32).map(|n| (Hash::of(&n.to_le_bytes()), Hash::of(b""))));
    let redactions = rmpv::decode::read_value(&mut &rmp_serde::to_vec(&redactions).unwrap()[..]).unwrap();
    let error = open(&[("workers", copies(&manifest, 2001)), ("redactions", redactions)]).unwrap_err();
    assert!(error.to_string().contains("too many redactions for so many workers"), "{error}");
}

#[test]
fn a_huge_header_is_neither_written_nor_read() {
    let jar = Recording::new();
    let (store, id) = (Store::open(jar.jar_home()), SessionId::random());
    let create = |bytes| store.branch(Header::new(id, 0, "p".repeat(bytes), "/")).map(drop);
    assert!(matches!(create(MAX_HEADER_BYTES), Err(Error::TooLarge { what: "a session header", .. })));
    assert!(store.session_ids().unwrap().is_empty());
    create(MAX_HEADER_BYTES - 1024).unwrap();
    assert_eq!(store.header(id).unwrap().project.len(), MAX_HEADER_BYTES - 1024);

    let mut log = File::options().write(true).open(jar.jar_home().join(format!("sessions/{id}.log"))).unwrap();
    log.seek(SeekFrom::Start(12)).unwrap();
    log.write_all(&(MAX_HEADER_BYTES as u32 + 1).to_le_bytes()).unwrap();
    let error = store.header(id).unwrap_err();
    assert!(error.to_string().contains("the header's length is impossible"), "{error}");
}

/// A session whose last snapshot has `levels` directories within each other, each with `width` copies of the next.
fn with_crafted_tree(content: &[u8], levels: usize, width: usize) -> Recording {
    let jar = Recording::new();
    jar.play(&["go"], [bash("touch a"), done()]).success();
    let (store, id) = (Store::open(jar.jar_home()), jar.id().parse().unwrap());
    let (objects, mut kind, size) = (store.packs().writer(), EntryKind::File, content.len() as u64);
    let mut hash = objects.put(content).unwrap();
    for _ in 0..levels {
        let entry = |number: usize| TreeEntry { name: number.to_string().into(), kind, mode: 0o755, size, hash };
        let tree = Tree { entries: (0..width).map(entry).collect() };
        (hash, kind) = (objects.put(&tree.encode()).unwrap(), EntryKind::Dir);
    }
    objects.commit().unwrap();
    let session = Session::open(&store, id).unwrap();
    let last = session.events(1..=session.head_seq()).unwrap().into_iter().rev().find_map(|recorded| {
        let Event::Snapshot(snapshot) = recorded.event else { return None };
        Some((recorded.time_ms, snapshot))
    });
    let (time_ms, snapshot) = last.unwrap();
    let crafted = Snapshot { tree: TreeId(hash), ..Snapshot::clone(&snapshot) };
    let mut writer = store.resume(id).unwrap();
    writer.append(&[codec::to_record(time_ms, Origin::Input, &crafted.into())], &[]).unwrap();
    writer.close().unwrap();
    jar
}

#[test]
fn a_tree_that_spells_too_many_or_too_deep_files_is_refused() {
    for (levels, width, code, cause) in
        [(12, 10, 1, "more than 5000000 files"), (50 * MAX_TREE_DEPTH, 1, 3, "is malformed")]
    {
        let jar = with_crafted_tree(b"text\n", levels, width);
        jar.limited(&["replay", "1", "--diff"]).exits(code).stderr_has(cause);
        jar.limited(&["restore", "1", "--into", "out"]).exits(code).stderr_has(cause);
        assert!(!jar.exists("out"));
        jar.limited(&["verify", "--all"]).success();
    }
}

#[test]
fn the_memory_limit_bites_and_is_an_error_for_an_object_that_unpacks_to_more() {
    let jar = with_crafted_tree(&vec![0; 100 * MIB], 1, 1);
    let restore = |memory_mib| jar.start(&mut jar.within(memory_mib, &["restore", "1", "--into", "out"])).wait();
    restore(64).exits(3).stderr_has("cannot unpack").stderr_has("raise the memory limit");
    restore(256).success();
}

#[test]
fn another_agents_settings_that_never_end_hold_up_no_import() {
    let jar = Recording::new();
    let settings = jar.write(jar.home().join(".pi/agent/sessions/.keep"), "").with_file_name("../settings.json");
    jar.start(jar.program("mkfifo").arg(settings)).wait().success();
    jar.limited(&["import"]).success().stderr_has("no sessions of other agents");
}
