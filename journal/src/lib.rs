//! Bytes on disk: logs, bodies, packs, leases and caches.

mod disk;
mod error;
mod hash;
mod pack;
mod tree;

pub use error::{Error, Result};
pub use hash::Hash;
pub use pack::{Collector, MAX_OBJECT_BYTES, PackWriter, Packs, Pin, Reclaimed};
pub use tree::{EntryKind, Objects, Tree, TreeEntry};

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
