//! Reading recorded trees.

use std::collections::HashSet;

use jar_journal::{EntryKind, Hash, Objects, TreeEntry};

use crate::{Error, RelPath, Result};

/// Bounds every recursion over directories, on disk or recorded.
pub(crate) const MAX_DEPTH: usize = 128;
pub(crate) const DIR_MODE: u32 = 0o755;
/// A few small objects can name each other so often that they spell more files than any disk holds.
pub(crate) const MAX_ENTRIES: u64 = 5_000_000;
pub(crate) const PERMISSION_BITS: u32 = 0o7777;

/// A file or symlink in a snapshot. A symlink's content is its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileState {
    pub hash: Hash,
    /// Permission bits, such as `0o644`.
    pub mode: u32,
    /// Never [`EntryKind::Dir`].
    pub kind: EntryKind,
    pub size: u64,
}

impl FileState {
    pub(crate) fn of(entry: &TreeEntry) -> Option<Self> {
        let TreeEntry { hash, mode, kind, size, .. } = *entry;
        (kind != EntryKind::Dir).then_some(Self { hash, mode, kind, size })
    }
}

/// The file or symlink at `path`. A directory gives `None`, like a path that is not there.
pub fn lookup(objects: &dyn Objects, tree: Hash, path: &RelPath) -> Result<Option<FileState>> {
    let mut dir = tree;
    let mut names = path.names().peekable();
    while let Some(name) = names.next() {
        match objects.tree(&dir)?.entry(name) {
            Some(entry) if names.peek().is_none() => return Ok(FileState::of(entry)),
            Some(entry) if entry.kind == EntryKind::Dir => dir = entry.hash,
            _ => break,
        }
    }
    Ok(None)
}

/// The entries of the directory at `path`. Trees can come from bundles, so their depth is checked.
pub(crate) fn entries(objects: &dyn Objects, tree: Hash, path: &RelPath) -> Result<Vec<TreeEntry>> {
    if path.names().count() < MAX_DEPTH { Ok(objects.tree(&tree)?.entries) } else { Err(Error::Malformed(tree)) }
}

/// Visits the files and symlinks of several snapshots. A directory that they share is read once.
pub fn each_file(
    objects: &dyn Objects,
    roots: impl IntoIterator<Item = Hash>,
    mut visit: impl FnMut(RelPath, FileState),
) -> Result<()> {
    let mut seen = HashSet::new();
    for root in roots {
        let (mut pending, mut count) = (vec![(RelPath::default(), root)], 0);
        while let Some((dir, tree)) = pending.pop() {
            for entry in entries(objects, tree, &dir)? {
                let path = dir.join(&entry.name);
                match FileState::of(&entry) {
                    Some(file) => visit(path, file),
                    None if seen.insert((path.as_bytes().to_vec(), entry.hash)) => pending.push((path, entry.hash)),
                    None => {}
                }
                count += 1;
            }
            if count > MAX_ENTRIES {
                return Err(Error::Malformed(root));
            }
        }
    }
    Ok(())
}
