//! The types of this crate's lasting files: a restore's marker, and the list beside a snapshot's tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::EntryKind;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{FileState, RelPath};

#[derive(Serialize, Deserialize)]
pub(crate) struct Intent {
    pub root: ByteBuf,
    pub note: String,
    /// Starts the name of each staged file.
    pub staging_prefix: String,
    pub swaps: Vec<Swap>,
    /// The directories that the restore may remove, with their modes. Any other above a swap is one that it made.
    pub dirs_before: BTreeMap<RelPath, u32>,
    /// The directories that it makes, removes or gives a mode, parents first.
    #[serde(default)]
    pub dirs: BTreeSet<RelPath>,
}

impl Intent {
    pub(crate) fn root(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.root))
    }

    pub(crate) fn staged_name(&self, swap_index: usize) -> String {
        format!("{}{swap_index}", self.staging_prefix)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Swap {
    pub path: RelPath,
    pub before: Option<StoredState>,
    pub after: Option<StoredState>,
}

/// A [`FileState`] as a marker holds it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StoredState {
    hash: Hash,
    mode: u32,
    is_symlink: bool,
    size: u64,
}

impl From<FileState> for StoredState {
    fn from(FileState { hash, mode, kind, size }: FileState) -> Self {
        Self { hash, mode, is_symlink: kind == EntryKind::Symlink, size }
    }
}

impl From<StoredState> for FileState {
    fn from(StoredState { hash, mode, is_symlink, size }: StoredState) -> Self {
        Self { hash, mode, kind: if is_symlink { EntryKind::Symlink } else { EntryKind::File }, size }
    }
}

/// The paths that were on disk but not in a snapshot's tree, because they were ignored or skipped.
///
/// A file missing from a tree did not exist, unless this covers it. The list is stored beside the tree, so that a
/// tree's hash depends on captured content alone. It is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unseen {
    /// Files, and directories with all that is below them.
    pub(crate) present: Arc<BTreeSet<RelPath>>,
    /// Paths below those directories that were looked for and not found.
    pub(crate) absent: Arc<BTreeSet<RelPath>>,
    /// Beside a whole tree: what the paths that it lacks looked like, so that their loss can be named.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) stamps: Arc<BTreeMap<RelPath, Stamp>>,
}

/// Changes when a file is written or replaced, or a directory gains or loses an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp(u64, i64, i64);

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self(metadata.len(), metadata.mtime(), metadata.mtime_nsec())
    }

    pub(crate) fn differs_in_size(self, bytes: u64) -> bool {
        self != Self::default() && self.0 != bytes
    }
}
