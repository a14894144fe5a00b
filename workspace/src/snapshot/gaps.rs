//! The record of what a snapshot left out, and why.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::node::Dir;
use crate::{RelPath, Unseen};

/// A file, or a directory with all that is below it, that is not in the snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: RelPath,
    pub reason: SkipReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    TooLarge,
    Secret,
    Unreadable,
    Special,
    TooDeep,
    Store,
    /// Said of the root. Paths given to `update` are still captured.
    HomeDirectory,
    /// Said of the root. Files already captured, and paths given to `update`, are still captured.
    TooManyFiles,
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLarge => "it is over the size limit",
            Self::Secret => "it contains an API key",
            Self::Unreadable => "it cannot be read",
            Self::Special => "it is a socket, pipe or device",
            Self::TooDeep => "it is nested too deeply",
            Self::Store => "it is jar's own store",
            Self::HomeDirectory => "it is a home directory or /, so only files that write or edit touch are recorded",
            Self::TooManyFiles => {
                "it holds too much, so new files are recorded only when write or edit touch them; \
                 list the large directories in .gitignore"
            }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gap {
    Ignored,
    Skipped(SkipReason),
}

pub(super) type Gaps = BTreeMap<RelPath, Gap>;

impl Gap {
    /// Whether a directory with this gap at `path` is not listed, but still searched for the paths that are held.
    fn is_searched(self, path: &RelPath) -> bool {
        self == Self::Ignored || path.is_root()
    }
}

pub(super) fn skipped(gaps: &Gaps) -> Vec<Skipped> {
    let report = |(path, gap): (&RelPath, &Gap)| match *gap {
        Gap::Ignored => None,
        Gap::Skipped(reason) => Some(Skipped { path: path.clone(), reason }),
    };
    gaps.iter().filter_map(report).collect()
}

/// Files that dropped out of directories that are not listed. Unless they are pinned, nothing would look for them
/// again, and their deletion could not be told from their being ignored.
pub(super) fn lost_in_unlisted_dirs(gaps: &Gaps, previous: &Dir, now: &Dir) -> Vec<RelPath> {
    let mut files = Vec::new();
    for (path, _) in gaps.iter().filter(|(path, gap)| gap.is_searched(path)) {
        if let Some(dir) = previous.dir_at(path) {
            dir.collect_files(path, &mut files);
        }
    }
    files.retain(|path| !now.has_file(path));
    files
}

pub(super) fn unseen(gaps: &Gaps, pinned: &BTreeSet<RelPath>, tree: &Dir) -> Unseen {
    let was_sought = |path: &RelPath| {
        let nearest = path.ancestors().find_map(|above| gaps.get_key_value(&above));
        nearest.is_some_and(|(dir, gap)| dir != path && gap.is_searched(dir))
    };
    Unseen {
        present: gaps.keys().cloned().collect(),
        absent: pinned.iter().filter(|path| !tree.has_file(path) && was_sought(path)).cloned().collect(),
    }
}
