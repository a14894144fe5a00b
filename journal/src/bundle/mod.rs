//! `.replay` files: a branch with its ancestors, workers, bodies and snapshots, readable without a store.
//!
//! A preamble, the logs, a pack, a manifest, and the blake3 of all that.

mod import;
mod read;
mod write;

use std::ops::Range;

pub(crate) use import::source_prefix;
use jar_hash::Hash;
pub use read::open_bundle;
use serde::{Deserialize, Serialize};
pub use write::{Base, write_bundle_over};

use crate::disk::File;
use crate::format::FORMAT;
use crate::redaction::Redactions;
use crate::{Result, SessionId};

const MAGIC: &[u8; 8] = b"jarbndl\n";
/// Magic, format, the file's length and the manifest's offset. No later format may change these or the checksum.
const PREAMBLE_BYTES: u64 = 28;
const CHECKSUM_BYTES: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Snapshots {
    Full,
    None,
}

/// What a bundle holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub session: SessionId,
    pub(crate) events: u64,
    pub head: Option<Hash>,
    pub snapshots: Snapshots,
    /// The snapshots of the events up to this one may be absent. A full bundle has 0, unless its source lacked some.
    pub(crate) snapshots_omitted_through: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) cuts: Vec<u64>,
    /// The git commit that holds the files which the snapshots name and the bundle lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "Redactions::is_empty")]
    redactions: Redactions,
    /// Oldest first. The pack runs from the last log of all to the manifest.
    logs: Vec<Range<u64>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workers: Vec<Chain>,
}

/// One session in a bundle. Chains share the logs that they have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Chain {
    session: SessionId,
    events: u64,
    head: Option<Hash>,
    snapshots_omitted_through: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cuts: Vec<u64>,
    logs: Vec<Range<u64>>,
}

impl Manifest {
    /// As if the bundle were of `chain` alone.
    fn of(&self, chain: &Chain) -> Self {
        let Chain { session, events, head, snapshots_omitted_through, cuts, logs } = chain.clone();
        let (snapshots, base, redactions) = (self.snapshots, self.base.clone(), self.redactions.clone());
        let workers = Vec::new();
        Self { session, events, head, snapshots, snapshots_omitted_through, cuts, base, redactions, logs, workers }
    }
}

/// The hash of the first `len` bytes.
fn checksum(file: &File, len: u64) -> Result<Hash> {
    const PIECE_BYTES: u64 = 256 << 10;
    let mut hasher = blake3::Hasher::new();
    for offset in (0..len).step_by(PIECE_BYTES as usize) {
        hasher.update(&file.read_at(offset, PIECE_BYTES.min(len - offset) as usize)?);
    }
    Ok(Hash(*hasher.finalize().as_bytes()))
}
