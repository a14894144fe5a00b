//! Bytes on disk: logs, bodies, packs, leases and caches.

mod ancestry;
mod batcher;
mod block;
mod body_index;
mod bulk;
mod bundle;
mod catalog;
mod checkpoint;
pub mod chunks;
mod decoded;
mod disk;
mod error;
mod exchange;
mod fields;
mod folds;
mod format;
mod frame;
mod gc;
mod head;
mod header;
mod history;
mod index;
pub mod limits;
mod log_file;
#[cfg(test)]
mod log_tests;
mod lookup;
mod marks;
mod pack;
mod pool;
mod reach;
mod record;
mod recovery;
mod redaction;
mod repack;
mod runs;
mod salvage;
mod segment;
mod source;
mod store;
mod tree;
mod use_clock;
mod verify;
mod writer;

pub use bulk::BulkWriter;
pub use bundle::{Base, Manifest, Snapshots, open_bundle, write_bundle_over};
pub use catalog::{Catalog, CatalogRow};
pub use checkpoint::Checkpoint;
pub use decoded::Decoded;
pub use disk::create_private_dir;
pub use error::{Error, Result};
pub use exchange::{Arrival, Needed, Pulled, Received, Stretch, Trail};
pub use folds::{Folds, Forks};
pub use gc::Collected;
pub use header::Header;
pub use history::History;
pub use index::{Contents, Draft, Index, Key, Ledger, Posting, Shard, Shards, Table};
pub use jar_hash::{PartOf, SessionId};
pub use marks::{Marks, Place};
pub(crate) use pack::Collector;
pub use pack::{PackWriter, Packs, Pin, Reclaimed};
pub use record::{Flags, Point, Record, RecordRef, Ref};
pub use recovery::Recovered;
pub use redaction::{Erasure, Replacements};
pub use runs::Runs;
pub use salvage::{LostFile, Salvage};
pub use store::{Store, Summary};
pub use tree::{EntryKind, Objects, Tree, TreeEntry};
pub use use_clock::now_ms;
pub use verify::{Problem, Report, Verifier, verify};
pub use writer::Writer;

/// Takes a lock whether or not a holder has panicked. It is for values that are valid at every moment.
pub fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// CRC-32, as everywhere in the store.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}

/// A few bytes of a file can stand for more than the memory holds, which must be an error and not an abort.
fn room_to_unpack(bytes: usize, path: &std::path::Path) -> Result<Vec<u8>> {
    let mut room = Vec::new();
    room.try_reserve_exact(bytes).map_err(|error| Error::io("unpack", path)(error.into()))?;
    Ok(room)
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
