//! The side of snapshots that only restores see.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use jar_events::diff::{Capture, FileChange, Snapshot};
use jar_journal::{History, Objects};
use jar_reducers::state::diff::DiffState;
use jar_workspace::DirChange;

use super::changes::{Comparison, unseen};
use crate::Result;

/// All that a restore can bring back of a snapshot. A session that came in a bundle has no private files.
pub fn kept(history: &History, snapshot: &Snapshot) -> Capture {
    if history.lacks_snapshot(&snapshot.kept().tree.0) { snapshot.capture() } else { snapshot.kept() }
}

/// [`kept`], of the latest snapshot.
pub fn latest_kept(history: &History, diff: &DiffState) -> Option<Capture> {
    diff.kept.filter(|kept| !history.lacks_snapshot(&kept.tree.0)).or(diff.latest)
}

/// What changed between two whole trees, and is not among the `shared` changes or implied by a file.
pub fn private_changes(step: &Comparison<'_>, shared: &[FileChange]) -> Result<Vec<String>> {
    let shared: BTreeSet<_> = shared.iter().map(|change| &change.path).collect();
    let changes = Comparison { line_counts: false, ..step.clone() }.raw()?;
    let paths = changes.iter().filter(|change| !change.revealed).map(|change| change.path.to_string());
    let dirs = dir_changes(step.objects, step.from, step.to)?;
    let mut above = HashSet::new();
    if !dirs.is_empty() {
        above.extend(changes.iter().flat_map(|change| change.path.as_path().ancestors()));
    }
    let is_implied = |dir: &DirChange| dir.old_mode.and(dir.new_mode).is_none() && above.contains(dir.path.as_path());
    let dirs = dirs.iter().filter(|dir| !is_implied(dir)).map(|dir| dir.path.to_string());
    Ok(paths.filter(|path| !shared.contains(path)).chain(dirs).collect())
}

/// What has changed on the way to `to`, the files as they are, although `from` does not hold it.
pub fn lost(Comparison { objects, from, to, .. }: &Comparison<'_>, root: &Path) -> Result<Vec<String>> {
    if from.unseen == to.unseen {
        return Ok(Vec::new());
    }
    let (before, now) = (unseen(*objects, *from)?, unseen(*objects, *to)?);
    let paths = jar_workspace::losses(*objects, root, from.tree.0, &before, &now)?;
    Ok(paths.into_iter().map(String::from).collect())
}

pub fn dir_changes(objects: &dyn Objects, from: Capture, to: Capture) -> Result<Vec<DirChange>> {
    if from.tree == to.tree {
        return Ok(Vec::new());
    }
    let (before, after) = (unseen(objects, from)?, unseen(objects, to)?);
    Ok(jar_workspace::diff_dirs(objects, (from.tree.0, &before), (to.tree.0, &after))?)
}
