//! Bytes on disk: logs, bodies, packs, leases and caches.

mod batcher;
mod body_index;
mod bulk;
mod checkpoint;
mod disk;
mod error;
mod fields;
mod frame;
mod hash;
mod header;
mod history;
mod log_file;
#[cfg(test)]
mod log_tests;
mod pack;
mod record;
mod recovery;
mod repack;
mod segment;
mod session_id;
mod source;
mod store;
mod tree;
mod writer;

pub use bulk::BulkWriter;
pub use checkpoint::Checkpoint;
pub use error::{Error, Result};
pub use hash::Hash;
pub use header::Header;
pub use history::History;
pub use pack::{Collector, MAX_OBJECT_BYTES, PackWriter, Packs, Pin, Reclaimed};
pub use record::{Flags, Point, Record, RecordRef, Ref};
pub use recovery::Recovered;
pub use session_id::{InvalidSessionId, SessionId};
pub use store::{Store, Summary};
pub use tree::{EntryKind, Objects, Tree, TreeEntry};
pub use writer::Writer;

/// What these locks guard stays valid if a holder panics.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
