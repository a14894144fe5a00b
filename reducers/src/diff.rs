//! Snapshots of the workspace, and what has changed since the first.

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::message::CallId;
use crate::{Blob, Text, TreeId};

/// A call that may write waits for a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotWanted {
    pub call: CallId,
    /// Whether the whole tree is scanned, and not only the call's own file.
    pub scan: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// The list of paths that were on disk and are not in `tree`.
    pub unseen: Option<Blob>,
    /// The directory that `tree` describes.
    pub root: String,
    pub git_head: Option<String>,
    pub git_branch: Option<String>,
    pub by: Author,
    /// Since the snapshot before.
    pub changes: Vec<FileChange>,
    /// The same paths, since the first snapshot. One that is missing here is as it was then.
    pub since_start: Vec<FileChange>,
    /// What was left out, when that differs from the snapshot before.
    pub skipped: Option<Vec<Skipped>>,
}

/// Who made a snapshot's changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Outside,
    Call(CallId),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub status: FileStatus,
    pub added: u64,
    pub removed: u64,
    pub binary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotFailed {
    pub reason: Text,
}

/// The files at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub tree: TreeId,
    pub unseen: Option<Blob>,
}

impl Snapshot {
    pub fn capture(&self) -> Capture {
        Capture { tree: self.tree, unseen: self.unseen }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DiffState {
    pub latest: Option<Capture>,
    /// The first snapshot.
    pub start: Option<Capture>,
    /// From `start` to `latest`, by path.
    pub files: OrdMap<String, FileChange>,
    pub skipped: std::sync::Arc<Vec<Skipped>>,
}

impl DiffState {
    pub fn tree(&self) -> Option<TreeId> {
        self.latest.map(|capture| capture.tree)
    }

    pub(crate) fn record(&mut self, snapshot: &Snapshot) {
        self.latest = Some(snapshot.capture());
        self.start.get_or_insert(snapshot.capture());
        for change in &snapshot.changes {
            self.files.remove(&change.path);
        }
        self.files.extend(snapshot.since_start.iter().map(|change| (change.path.clone(), change.clone())));
        if let Some(skipped) = &snapshot.skipped {
            self.skipped = skipped.clone().into();
        }
    }
}
