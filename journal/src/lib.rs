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
