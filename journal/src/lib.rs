//! Bytes on disk: logs, bodies, packs, leases and caches.

mod hash;

pub use hash::Hash;
