//! What the files of a remote hold, and what a store remembers of them. No event holds it.

use std::collections::BTreeSet;

use jar_hash::{Hash, PartOf, SessionId};
use serde::{Deserialize, Serialize};

/// The one file of a writer and project that is ever replaced.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Head {
    /// Files of entries, the oldest first. A later entry takes the place of an earlier one.
    pub pages: Vec<Hash>,
    pub recent: Vec<Entry>,
}

/// One log, as one writer has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub about: About,
    /// When it was first pushed, or pushed again after a withdrawal.
    pub since_ms: i64,
    /// Changes when something that was pushed is redacted or sent again.
    pub revision: i64,
    /// The time of the log's last event.
    pub updated_ms: i64,
    /// Other writers have the events between them. With none, the session is withdrawn.
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub id: SessionId,
    pub created_ms: i64,
    pub author: String,
    /// Its working directory, below the top of the project.
    pub dir: String,
    /// Its parent first, then the other ids under which a store may have the events that it continues.
    pub ancestors: Vec<SessionId>,
    pub owner: Option<SessionId>,
    pub source: Option<String>,
    pub name: Option<String>,
    pub part_of: Option<PartOf>,
    pub hooks: Option<SessionId>,
    /// False if it is there only because another session continues it.
    pub is_chosen: bool,
    /// It began in another store than the writer's.
    pub is_copy: bool,
}

/// The events `after + 1..=through`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub after: u64,
    /// The address of event `after`.
    pub follows: Option<Hash>,
    pub through: u64,
    pub head: Hash,
    /// The parcel with the events.
    pub events: Hash,
    /// Parcels of objects, which other pieces of the same writer may share.
    pub packs: Vec<Hash>,
    /// If it is not the entry's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
}

impl Entry {
    pub fn is_withdrawn(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn through(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.through).max().unwrap_or(0)
    }

    pub fn files(&self) -> impl Iterator<Item = Hash> {
        self.pieces.iter().flat_map(Piece::files)
    }
}

impl Piece {
    pub fn files(&self) -> impl Iterator<Item = Hash> {
        self.packs.iter().copied().chain([self.events])
    }
}

/// A large object, whose chunks lie in any of the parcels of a piece that needs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChunkList {
    pub object: Hash,
    /// The hash of the chunks, end to end. If it is not the object's, they are its replacement.
    pub content: Hash,
    pub len: u32,
    pub chunks: Vec<Hash>,
}

/// The lengths of what follows it in a parcel.
#[derive(Default, Serialize, Deserialize)]
pub struct Table {
    pub records: Vec<u32>,
    pub objects: Vec<(Hash, u32)>,
    pub withheld: BTreeSet<Hash>,
    pub cuts: Vec<u64>,
    #[serde(default)]
    pub lists: Vec<ChunkList>,
    #[serde(default)]
    pub chunks: Vec<u32>,
}

/// What earlier pulls and pushes have dealt with.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// Digests of the entries that were taken in as they are.
    pub done: BTreeSet<Hash>,
    /// The identity of each entry that this store has had. If its session is gone, the user deleted it.
    pub had: BTreeSet<Hash>,
    /// Packs that were fetched, whose objects the store probably has.
    pub packs: BTreeSet<Hash>,
}
