//! Tests of session logs, through the store's interface and the bytes on disk.

mod branches;
mod bundles;
mod catalog;
mod checkpoints;
mod chunks;
mod collecting;
mod families;
mod faults;
mod format;
mod heads;
mod power_cuts;
mod rewriting;
mod salvaging;
pub(crate) mod simulated_disk;
mod verifying;

use std::fs;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use jar_hash::Hash;
use tempfile::TempDir;

use crate::{Flags, Header, History, Objects, Record, Ref, SessionId, Store, Writer};

type Body = (Hash, Arc<[u8]>);

fn new_store() -> (TempDir, Store) {
    let dir = TempDir::new().unwrap();
    let store = Store::open(dir.path().join("store"));
    (dir, store)
}

fn id(name: &str) -> SessionId {
    SessionId::derive(name.as_bytes())
}

fn header(name: &str) -> Header {
    Header::new(id(name), 1_000, "project", "/work")
}

fn branch_header(name: &str, parent: &History, seq: u64) -> Header {
    Header { parent: Some(parent.point(seq).unwrap()), ..header(name) }
}

fn body(bytes: impl AsRef<[u8]>) -> Body {
    (Hash::of(bytes.as_ref()), bytes.as_ref().into())
}

fn naming(body: &Body, flags: Flags) -> Record {
    Record { time_ms: 2_000, kind: "note".into(), version: 1, flags, refs: vec![Ref::Body(body.0)], payload: vec![7] }
}

/// The `n`th event of a test session, with a body of its own that compresses.
fn event(n: u64) -> (Record, Body) {
    let body = body(format!("event {n} says {}", "much the same ".repeat(60)));
    (Record { time_ms: 2_000 + n as i64, payload: n.to_le_bytes().into(), ..naming(&body, Flags::STEP) }, body)
}

fn events(numbers: RangeInclusive<u64>) -> (Vec<Record>, Vec<Body>) {
    numbers.map(event).unzip()
}

/// Appends the events as one frame.
fn append(writer: &mut Writer, numbers: RangeInclusive<u64>) -> Vec<Hash> {
    let (records, bodies) = events(numbers);
    writer.append(&records, &bodies).unwrap()
}

/// A session of `frames` frames with `per_frame` events each.
fn session(store: &Store, name: &str, frames: u64, per_frame: u64) -> Writer {
    let mut writer = store.create(header(name)).unwrap();
    for frame in 0..frames {
        append(&mut writer, frame * per_frame + 1..=(frame + 1) * per_frame);
    }
    writer
}

fn addressed(history: &History) -> Vec<(Hash, Record)> {
    let mut all = Vec::new();
    let collect = |seq, address, record: crate::RecordRef<'_>| {
        all.push((address, record.to_record()));
        assert_eq!(seq, all.len() as u64);
        ControlFlow::Continue(())
    };
    history.scan_addressed(.., collect).unwrap();
    all
}

#[track_caller]
fn assert_holds(history: &History, numbers: impl IntoIterator<Item = u64>) {
    let (records, bodies): (Vec<_>, Vec<_>) = numbers.into_iter().map(event).unzip();
    let (addresses, found): (Vec<_>, Vec<_>) = addressed(history).into_iter().unzip();
    assert_eq!(found, records);
    assert_eq!(history.head(), (records.len() as u64, addresses.last().copied()));
    for (hash, bytes) in &bodies {
        assert_eq!(&history.object(hash).unwrap(), bytes);
    }
}

fn log_bytes(store: &Store, name: &str) -> Vec<u8> {
    fs::read(store.log_path(id(name))).unwrap()
}

fn overwrite_log(store: &Store, name: &str, bytes: &[u8]) {
    fs::write(store.log_path(id(name)), bytes).unwrap();
}

/// Leaves the log as a crash in the middle of an append would: with no head that names the unfinished frame.
fn tear_log(store: &Store, name: &str, bytes: &[u8]) {
    overwrite_log(store, name, bytes);
    store.forget_head(id(name)).unwrap();
}

/// Zeroes the log from a quarter of its length to three quarters: whatever reads there fails.
fn wreck_middle(store: &Store, name: &str) {
    let mut bytes = log_bytes(store, name);
    let len = bytes.len();
    bytes[len / 4..len * 3 / 4].fill(0);
    overwrite_log(store, name, &bytes);
}

/// Checks every checksum, address and in-log body of the chain.
fn verify_frames(history: &History) -> crate::Result<()> {
    history.segments().iter().try_for_each(crate::segment::Segment::verify)
}
