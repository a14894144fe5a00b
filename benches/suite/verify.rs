//! `jar verify`, against the least that it must do: decompress and hash the same bytes on every core.

use std::collections::HashSet;
use std::ops::ControlFlow;

use jar_journal::{Hash, Objects, Store};
use jar_runtime::session::codec::body_hashes;
use rayon::prelude::*;

use crate::harness::process::to_exit;
use crate::harness::table::{Figure, Row, Target};
use crate::harness::{interleave, timed};
use crate::resume::Resumable;

const EVENTS: u64 = 300_000;
/// As in a log's frames.
const CHUNK_BYTES: usize = 256 << 10;
const LEVEL: i32 = 3;

pub(crate) fn run() -> Vec<Row> {
    let session = Resumable::generate(EVENTS);
    let raw = contents(&session);
    let compress = |chunk| zstd::bulk::compress(chunk, LEVEL).expect("compress a chunk");
    let chunks: Vec<_> = raw.par_chunks(CHUNK_BYTES).map(compress).collect();
    let mut verify = || to_exit(&mut session.sandbox.command(&["verify", &session.id])).wall;
    let [jar, bare] = interleave(7, [&mut verify, &mut || timed(|| decompress_and_hash(&chunks))]);
    let [jar, bare] = [jar, bare].map(|runs| Figure::Rate(raw.len() as f64 / runs.median(|t| *t).as_secs_f64()));
    vec![Row::ratio("Verify, against bare zstd and blake3", jar, bare, Target::Reaches(0.7))]
}

/// Every payload, and then every body once.
fn contents(session: &Resumable) -> Vec<u8> {
    let store = Store::open(session.sandbox.jar_home());
    let history = store.history(session.id.parse().expect("an id")).expect("open the session");
    let (mut payloads, mut bodies, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let scanned = history.scan(.., |_, record| {
        let record = record.to_record();
        for hash in body_hashes(&record.refs).into_iter().filter(|hash| seen.insert(*hash)) {
            bodies.extend_from_slice(&history.object(&hash).expect("read a body"));
        }
        payloads.extend(record.payload);
        ControlFlow::Continue(())
    });
    scanned.expect("read the session");
    [payloads, bodies].concat()
}

fn decompress_and_hash(chunks: &[Vec<u8>]) {
    let tools = || (zstd::bulk::Decompressor::default(), Vec::with_capacity(CHUNK_BYTES));
    chunks.par_iter().for_each_init(tools, |(zstd, raw), chunk| {
        zstd.decompress_to_buffer(chunk, raw).expect("decompress a chunk");
        std::hint::black_box(Hash::of(raw));
    });
}
