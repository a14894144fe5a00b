//! The events that record the workspace.

use serde::{Deserialize, Serialize};

use crate::hooks::HookEvent;
use crate::message::CallId;
use crate::permissions::Stake;
use crate::{Blob, BranchName, Text, TreeId};

/// A call that may write waits for a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotWanted {
    pub call: CallId,
    /// Whether the whole tree is scanned, and not only the call's own file.
    pub scan: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// The list of paths that were on disk and are not in `tree`.
    pub unseen: Option<Blob>,
    /// The directory that `tree` describes.
    pub root: String,
    pub git_head: Option<String>,
    pub git_branch: Option<BranchName>,
    pub by: Author,
    /// Since the snapshot before.
    pub changes: Vec<FileChange>,
    /// The same paths, since the first snapshot. One that is missing here is as it was then.
    pub since_start: Vec<FileChange>,
    /// Likewise since each other baseline that is set.
    #[serde(default)]
    pub since_baselines: Vec<(Baseline, Vec<FileChange>)>,
    /// Paths that are watched from here on, and were ignored or skipped before. That is no change to them.
    #[serde(default)]
    pub revealed: Vec<String>,
    /// What was left out, when that differs from the snapshot before.
    pub skipped: Option<Vec<Skipped>>,
    /// It counts as the session's first, because a bundle left out the earlier ones and nothing can be compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_afresh: bool,
    /// The agent has gone to another worktree. "The snapshot before" is then the last with this `root`, if any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes_checkout: bool,
    /// `tree` with small ignored files, files that hold a key, empty directories and directory modes, if that is more.
    /// It serves restores, and never leaves the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private: Option<TreeId>,
    /// Like `unseen`, for what a restore lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private_unseen: Option<Blob>,
    /// What changed since the snapshot before, and only `private` shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private_changes: Vec<String>,
    /// What the call that waits for this snapshot would change beyond any restore.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub at_stake: Vec<Stake>,
    /// Paths that have been deleted or replaced since the snapshot before, which did not hold them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// Changed files whose content was moved from a place that the snapshot before does not hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved_in: Vec<String>,
    /// The changed paths that nothing ties to the call in `by`, sorted. Read it through [`Self::author_of`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncertain: Vec<String>,
    /// Orders a restore among those of other sessions: its time, or later where the clock has gone back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order_ms: Option<i64>,
    /// What git did during the call in `by`. `None` if git played no part, and in snapshots from before this was judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_git: Option<Box<FromGit>>,
}

/// The part of a call's changes that git took from the repository. The paths are sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FromGit {
    /// Changed by a pull, merge, checkout, rebase or stash alone, and so not by the call.
    pub brought: Vec<String>,
    /// Those of `brought` whose uncommitted changes went into the stash.
    pub stashed: Vec<String>,
    /// The call's own changes in which it wrote no line, as after `git restore` or `git revert`.
    pub checked_out: Vec<String>,
    /// Other people's commits that came in. Their lines are not the call's, in files that it changed as well.
    pub commits: Vec<String>,
    /// The call gave up a merge, a rebase or their like.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub aborts: bool,
}

/// The files at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Capture {
    pub tree: TreeId,
    pub unseen: Option<Blob>,
}

impl Snapshot {
    /// Of a tree with no git facts and no gaps, in which nothing has changed.
    pub fn unchanged(tree: TreeId, root: &str, by: Author) -> Self {
        Self { tree, root: root.into(), by, ..Self::default() }
    }

    pub fn is_uncertain(&self, path: &str) -> bool {
        self.uncertain.binary_search_by(|listed| listed.as_str().cmp(path)).is_ok()
    }

    pub fn is_brought(&self, path: &str) -> bool {
        self.from_git.as_ref().is_some_and(|git| git.brought.binary_search_by(|it| it.as_str().cmp(path)).is_ok())
    }

    /// Who made the change to one file. Restores, diffs, blame, reports and notices all go by this.
    pub fn author_of(&self, path: &str) -> Author {
        match &self.by {
            _ if self.is_brought(path) => Author::Outside,
            Author::Call(call) if self.is_uncertain(path) => {
                Author::Uncertain { call: Some(call.clone()), why: Doubt::NoEvidence }
            }
            Author::Hook(_) if self.is_uncertain(path) => Author::Uncertain { call: None, why: Doubt::NoEvidence },
            author => author.clone(),
        }
    }

    pub fn capture(&self) -> Capture {
        Capture { tree: self.tree, unseen: self.unseen }
    }

    /// All that a restore can bring back. A bundle does not have it.
    pub fn kept(&self) -> Capture {
        match (self.private, self.private_unseen) {
            (None, None) => self.capture(),
            (tree, unseen) => Capture { tree: tree.unwrap_or(self.tree), unseen },
        }
    }
}

/// Who made a snapshot's changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    Outside,
    Call(CallId),
    Restore(Restore),
    Hook(HookEvent),
    /// The call, or someone else.
    Uncertain {
        call: Option<CallId>,
        why: Doubt,
    },
}

impl Author {
    pub const UNOBSERVED: Self = Self::Uncertain { call: None, why: Doubt::Unobserved };

    pub fn is_beside_shell(&self) -> bool {
        matches!(self, Self::Uncertain { why: Doubt::Shell, .. })
    }

    /// The call that made the changes, or may have.
    pub fn call(&self) -> Option<&CallId> {
        match self {
            Self::Call(call) => Some(call),
            Self::Uncertain { call, .. } => call.as_ref(),
            Self::Outside | Self::Restore(_) | Self::Hook(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restore {
    /// It undid the session's changes after this event.
    To(u64),
    /// It took back the restore at this event.
    Undo(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// No snapshot followed the call: jar died, or the snapshot failed.
    Unobserved,
    /// Another session was changing the same directory.
    OtherSession,
    /// No call was under way, but the background shell that the call started was.
    Shell,
    /// It changed while the call ran, and nothing shows that the call wrote it.
    NoEvidence,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub status: FileStatus,
    #[serde(deserialize_with = "line_count")]
    pub added: u64,
    #[serde(deserialize_with = "line_count")]
    pub removed: u64,
    pub binary: bool,
    /// The deleted file, also listed, whose content this added one has.
    pub renamed_from: Option<String>,
    /// The old and new permission bits, where they differ.
    pub modes: Option<(u32, u32)>,
}

/// No file has more lines than a `u32` counts. Refusing more keeps every sum of them from overflowing.
fn line_count<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    u32::deserialize(deserializer).map(u64::from)
}

impl FileChange {
    pub fn new(path: impl Into<String>, status: FileStatus, added: u64, removed: u64) -> Self {
        Self { path: path.into(), status, added, removed, binary: false, renamed_from: None, modes: None }
    }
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

/// A named moment that changes are counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    Start,
    Checkpoint,
    Review,
    /// What the latest review was asked about, answered or not.
    UnderReview,
    Accept,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaselineSet {
    pub baseline: Baseline,
    pub to: Capture,
    /// What still differs between `to` and the latest snapshot.
    pub files: Vec<FileChange>,
}
