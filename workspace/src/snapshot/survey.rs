//! A look at a directory that reads no file and stores nothing, for a watcher.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::Snapshotter;
use super::follower::Follower;
use super::gaps::Gap;
use super::node::Node;
use super::walk::{Found, Listing, Walk};
use crate::git::GitDirs;
use crate::{Error, GitFacts, RelPath, Result};

/// Paths are absolute.
#[derive(Debug, Default)]
pub struct Survey {
    /// Moves when a captured file or HEAD does. It means nothing to another process.
    pub fingerprint: u64,
    /// The snapshots' own notifications cover the tree. Then a survey costs next to nothing, and lists no path.
    pub is_followed: bool,
    /// Where such a change can happen, git's own directories included.
    pub directories: BTreeSet<PathBuf>,
    /// Entries of those directories that snapshots leave out.
    pub left_out: BTreeSet<PathBuf>,
}

impl Snapshotter {
    /// Follows the same ignore rules as [`Self::scan`].
    pub fn survey(&mut self) -> Result<Survey> {
        let git = GitFacts::read(&self.root, &self.options.git);
        if let Some(mut follower) = self.follower.take() {
            let pending = self.survey_pending(&mut follower);
            if pending.is_none() {
                follower.mark([&RelPath::default()]);
            }
            self.follower = Some(follower);
            if let (Some(pending), Some(stored)) = (pending, self.tree.stored) {
                let fingerprint = digest(&(pending, stored.shared, &git.head));
                return Ok(Survey { fingerprint, is_followed: true, ..Survey::default() });
            }
        }
        let (listing, _) = Walk::new(self).without_private_files().list().map_err(Error::directory(&self.root))?;
        let directories = head_directories(&self.root, git.branch.as_deref());
        let mut survey = Survey { fingerprint: digest(&git.head), directories, ..Survey::default() };
        survey.add(&self.root, &RelPath::default(), &listing);
        Ok(survey)
    }

    /// A digest of how the disk differs from the last snapshot. It all stays pending for the next.
    fn survey_pending(&self, follower: &mut Follower) -> Option<u64> {
        follower.catch_up(&self.root, &self.options);
        if follower.surveyed.is_none() {
            let (revisited, _) = Walk::new(self).without_private_files().list_changes(follower)?;
            let differences =
                revisited.iter().map(|(path, found)| difference(path, self.tree.node_at(path), found.as_ref()));
            follower.surveyed = Some(differences.fold(0, u64::wrapping_add));
        }
        follower.surveyed
    }
}

impl Survey {
    fn add(&mut self, root: &Path, dir: &RelPath, listing: &Listing) {
        self.directories.insert(root.join(dir.as_path()));
        for (name, found) in &listing.entries {
            let path = dir.join(name);
            match found {
                // A sum, because a listing has no order.
                Found::Leaf(stat) => self.fingerprint = self.fingerprint.wrapping_add(digest(&(path.as_path(), stat))),
                Found::Dir(below) if below.gap.is_none() || !below.entries.is_empty() => self.add(root, &path, below),
                Found::Gap(Gap::Git) => {}
                Found::Dir(_) | Found::Gap(_) | Found::Private(_) => {
                    self.left_out.insert(root.join(path.as_path()));
                }
            }
        }
    }
}

/// Zero if the shared files at and below `path` are as they were. A sum, because a listing has no order.
fn difference(path: &RelPath, old: Option<&Node>, found: Option<&Found>) -> u64 {
    let mut gone = Vec::new();
    if let Some(old) = old {
        old.collect_lost(path, None, &mut gone);
    }
    gone.iter().map(digest).fold(found.map_or(0, |found| presence(path, old, found)), u64::wrapping_sub)
}

/// Each file's path, and how it looks if that is news.
fn presence(path: &RelPath, old: Option<&Node>, found: &Found) -> u64 {
    match (found, old) {
        (Found::Leaf(stat), Some(Node::Leaf(leaf))) if leaf.settled == Some(*stat) => {
            if leaf.is_private {
                0
            } else {
                digest(path)
            }
        }
        (Found::Leaf(stat), _) => digest(&(path, stat)),
        (Found::Dir(listing), _) => {
            let old = old.and_then(Node::as_dir);
            let below =
                |(name, found): &(Vec<u8>, Found)| presence(&path.join(name), old.and_then(|dir| dir.get(name)), found);
            listing.entries.iter().map(below).fold(0, u64::wrapping_add)
        }
        (Found::Private(_) | Found::Gap(_), _) => 0,
    }
}

fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Those that hold HEAD and its branch, whether that is a loose file, packed or in a reftable.
fn head_directories(root: &Path, branch: Option<&str>) -> BTreeSet<PathBuf> {
    let Some(GitDirs { private, common }) = GitDirs::of(root) else { return BTreeSet::new() };
    let reference = common.join("refs/heads").join(branch.unwrap_or_default());
    let above = reference.ancestors().take_while(|dir| dir.starts_with(&common)).map(Path::to_owned);
    above.chain([private.join("reftable"), common.join("reftable"), private]).filter(|dir| dir.is_dir()).collect()
}
