//! What a snapshot did not look at.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::Objects;

use crate::stored::{Stamp, Unseen};
use crate::{Error, RelPath, Result, lookup};

impl Unseen {
    /// Loads [`crate::Snapshot::unseen`].
    pub fn load(objects: &dyn Objects, hash: Option<Hash>) -> Result<Self> {
        let Some(hash) = hash else { return Ok(Self::default()) };
        let decode =
            || -> Result<Self> { rmp_serde::from_slice(&objects.object(&hash)?).map_err(|_| Error::Malformed(hash)) };
        match objects.decoded() {
            Some(decoded) if !objects.is_redacted(&hash) => decoded.get_or(hash, decode),
            _ => decode(),
        }
    }

    /// Whether a file may have been at `path` although the tree has none.
    pub fn covers(&self, path: &RelPath) -> bool {
        !self.absent.contains(path) && path.ancestors().any(|above| self.present.contains(&above))
    }

    /// Files, and directories with all that is below them.
    pub fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.present.iter()
    }

    /// The paths that `earlier` knew nothing of, and that have since been looked for and not found.
    pub fn found_absent_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a RelPath> {
        self.absent.iter().filter(|path| earlier.covers(path))
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(self).expect("sets of strings always encode")
    }
}

/// For a caller that has only a snapshot's skipped paths.
impl FromIterator<RelPath> for Unseen {
    fn from_iter<I: IntoIterator<Item = RelPath>>(paths: I) -> Self {
        Self { present: Arc::new(paths.into_iter().collect()), ..Self::default() }
    }
}

/// What has changed between two snapshots in a way that no restore can take back.
///
/// `before` and `now` are what two whole trees lack, and `tree` is the earlier of those. The disk is still as in `now`.
pub fn losses(objects: &dyn Objects, root: &Path, tree: Hash, before: &Unseen, now: &Unseen) -> Result<Vec<RelPath>> {
    // A path also drops out of the list when it is no longer ignored.
    let has_changed = |path: &&RelPath| match fs::symlink_metadata(root.join(path.as_path())) {
        Ok(found) => {
            before.stamps.get(*path).is_some_and(|stamp| ![Stamp::default(), Stamp::of(&found)].contains(stamp))
        }
        Err(_) => true,
    };
    let differing = before.stamps.iter().filter(|(path, stamp)| now.stamps.get(path) != Some(stamp));
    let mut lost: BTreeSet<_> = differing.map(|(path, _)| path).filter(has_changed).cloned().collect();
    for (path, stamp) in now.stamps.iter().filter(|(path, _)| !before.stamps.contains_key(path)) {
        // It has grown past a cap, and a restore replaces no file whose content it could not keep.
        if lookup(objects, tree, path)?.is_some_and(|file| stamp.differs_in_size(file.size)) {
            lost.insert(path.clone());
        }
    }
    Ok(lost.into_iter().collect())
}
