//! The record of what a snapshot left out, and why.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::node::Dir;
pub(super) use crate::stored::Stamp;
use crate::{RelPath, Unseen};

/// A file, or a directory with all that is below it, that is not in the snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: RelPath,
    pub reason: SkipReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    #[strum(to_string = "it is over the size limit")]
    TooLarge,
    #[strum(to_string = "it contains an API key, so it is kept only for restores")]
    Secret,
    #[strum(to_string = "it cannot be read")]
    Unreadable,
    #[strum(to_string = "it is a socket, pipe or device")]
    Special,
    #[strum(to_string = "it is nested too deeply")]
    TooDeep,
    #[strum(to_string = "it is jar's own store")]
    Store,
    /// Said of the root. Paths given to `update` are still captured.
    #[strum(to_string = "it is a home directory or /, so only files that write or edit touch are recorded")]
    HomeDirectory,
    /// Said of the root. Whatever git does not track counts as ignored.
    #[strum(to_string = "it holds too much, so files that git does not track count as ignored; \
                 list the large directories in .gitignore")]
    TooManyFiles,
    #[strum(to_string = "it is another worktree")]
    Worktree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gap {
    Ignored(Stamp),
    /// Ignored, and kept for restores.
    Private,
    Skipped(SkipReason, Stamp),
    /// A `.git`. No restore writes there, so it matters only when it goes.
    Git,
}

pub(super) type Gaps = BTreeMap<RelPath, Gap>;

impl Gap {
    /// Whether a directory with this gap at `path` is still searched for the paths that are held.
    fn is_searched(self, path: &RelPath) -> bool {
        matches!(self, Self::Ignored(_) | Self::Private) || path.is_root()
    }

    /// `None` if restores have the path after all.
    fn stamp(self) -> Option<Stamp> {
        match self {
            Self::Private | Self::Skipped(SkipReason::Secret, _) => None,
            Self::Ignored(stamp) | Self::Skipped(_, stamp) => Some(stamp),
            Self::Git => Some(Stamp::default()),
        }
    }
}

/// A private directory's gap stands for its files.
pub(super) fn drop_nested_private(gaps: &mut Gaps, pinned: &BTreeSet<RelPath>) {
    let private = gaps.iter().filter(|(_, gap)| **gap == Gap::Private);
    let private: BTreeSet<_> = private.map(|(path, _)| path.clone()).collect();
    let is_nested = |path: &RelPath| path.ancestors().skip(1).any(|above| private.contains(&above));
    gaps.retain(|path, gap| *gap != Gap::Private || pinned.contains(path) || !is_nested(path));
}

pub(super) fn skipped(gaps: &Gaps) -> impl Iterator<Item = Skipped> {
    gaps.iter().filter_map(|(path, gap)| match *gap {
        Gap::Ignored(_) | Gap::Private | Gap::Git => None,
        Gap::Skipped(reason, _) => Some(Skipped { path: path.clone(), reason }),
    })
}

/// A file that drops out of such a directory must be pinned, or nothing would look for it again, and its deletion could
/// not be told from its being ignored.
pub(super) fn is_in_unlisted_dir(gaps: &Gaps, path: &RelPath) -> bool {
    path.ancestors().skip(1).any(|above| gaps.get(&above).is_some_and(|gap| gap.is_searched(&above)))
}

/// What the shared tree lacks, and what the whole tree does.
pub(super) fn unseen(gaps: &Gaps, pinned: &BTreeSet<RelPath>, tree: &Dir) -> [Unseen; 2] {
    let listed = |counts: fn(Gap) -> bool| {
        let was_sought = |path: &RelPath| {
            let mut above = path.ancestors().filter_map(|above| gaps.get_key_value(&above));
            above.find(|(_, gap)| counts(**gap)).is_some_and(|(dir, gap)| dir != path && gap.is_searched(dir))
        };
        let present = gaps.iter().filter(|(_, gap)| counts(**gap)).map(|(path, _)| path.clone());
        let absent = pinned.iter().filter(|path| tree.leaf_at(path).is_none() && was_sought(path)).cloned();
        Unseen { present: Arc::new(present.collect()), absent: Arc::new(absent.collect()), stamps: Arc::default() }
    };
    let is_data = |gap: &Gap| !matches!(gap, Gap::Skipped(SkipReason::Special | SkipReason::Store, _));
    let stamps =
        gaps.iter().filter(|(_, gap)| is_data(gap)).filter_map(|(path, gap)| Some((path.clone(), gap.stamp()?)));
    let whole = listed(|gap| gap != Gap::Git && gap.stamp().is_some());
    [listed(|gap| gap != Gap::Git), Unseen { stamps: Arc::new(stamps.collect()), ..whole }]
}
