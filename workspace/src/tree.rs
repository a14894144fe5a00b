//! Reading recorded trees.

use std::collections::{HashMap, HashSet};

use jar_hash::Hash;
use jar_journal::limits::{MAX_TREE_DEPTH, MAX_TREE_ENTRIES};
use jar_journal::{EntryKind, Objects, Tree, TreeEntry};

use crate::{Error, RelPath, Result};

pub(crate) const DIR_MODE: u32 = 0o755;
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
    Cursor::new(objects, tree).file(path)
}

/// The files at any depth in the directory at `dir`. None if there is no such directory.
pub fn files_below(objects: &dyn Objects, tree: Hash, dir: &RelPath) -> Result<Vec<RelPath>> {
    let (entry, mut files) = (Cursor::new(objects, tree).entry(dir)?, Vec::new());
    if let Some(TreeEntry { kind: EntryKind::Dir, hash, .. }) = entry {
        each_file(objects, [hash], |path, _| files.push(path.names().fold(dir.clone(), |dir, name| dir.join(name))))?;
    }
    Ok(files)
}

/// Looks up many paths of one tree. If they come in order, each directory is read once.
pub(crate) struct Cursor<'a> {
    objects: &'a dyn Objects,
    root: Hash,
    /// The directories on the way to the last path.
    open: Vec<(Hash, Tree)>,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(objects: &'a dyn Objects, root: Hash) -> Self {
        Self { objects, root, open: Vec::new() }
    }

    pub(crate) fn file(&mut self, path: &RelPath) -> Result<Option<FileState>> {
        Ok(self.entry(path)?.as_ref().and_then(FileState::of))
    }

    pub(crate) fn entry(&mut self, path: &RelPath) -> Result<Option<TreeEntry>> {
        let mut dir = self.root;
        let mut names = path.names().enumerate().peekable();
        while let Some((depth, name)) = names.next() {
            if self.open.get(depth).is_none_or(|(open, _)| *open != dir) {
                self.open.truncate(depth);
                self.open.push((dir, self.objects.tree(&dir)?));
            }
            match self.open[depth].1.entry(name) {
                Some(entry) if names.peek().is_none() => return Ok(Some(entry.clone())),
                Some(entry) if entry.kind == EntryKind::Dir => dir = entry.hash,
                _ => break,
            }
        }
        Ok(None)
    }
}

/// The entries of the directory at `path`. Trees can come from bundles, so their depth is checked.
pub(crate) fn entries(objects: &dyn Objects, tree: Hash, path: &RelPath) -> Result<Vec<TreeEntry>> {
    if path.names().count() < MAX_TREE_DEPTH { Ok(objects.tree(&tree)?.entries) } else { Err(Error::Malformed(tree)) }
}

/// Refuses a tree past the caps, at the cost of reading each distinct directory once.
///
/// A few small objects can name each other so often that they spell more files than any disk holds.
pub(crate) fn check_size(objects: &dyn Objects, tree: Hash) -> Result<()> {
    check_each(objects, tree, |_| Ok(()))
}

/// [`check_size`], which also has `check` judge each entry at the first path that leads to it.
pub(crate) fn check_each(objects: &dyn Objects, tree: Hash, check: fn(&RelPath) -> Result<()>) -> Result<()> {
    Count { objects, check, known: HashMap::new() }.below(tree, &RelPath::default()).map(drop)
}

struct Count<'a> {
    objects: &'a dyn Objects,
    check: fn(&RelPath) -> Result<()>,
    known: HashMap<Hash, u64>,
}

impl Count<'_> {
    fn below(&mut self, tree: Hash, dir: &RelPath) -> Result<u64> {
        if let Some(&count) = self.known.get(&tree) {
            return Ok(count);
        }
        let mut count = 0;
        for entry in entries(self.objects, tree, dir)? {
            let path = dir.join(&entry.name);
            (self.check)(&path)?;
            count += 1 + if entry.kind == EntryKind::Dir { self.below(entry.hash, &path)? } else { 0 };
            if count > MAX_TREE_ENTRIES {
                return Err(Error::TooManyEntries(tree));
            }
        }
        self.known.insert(tree, count);
        Ok(count)
    }
}

/// Keeps a walk that may cover only a little of its trees from being drawn into one past the caps.
pub(crate) struct Guard {
    unchecked: Vec<Hash>,
    visited: usize,
}

impl Guard {
    pub(crate) fn of(roots: impl IntoIterator<Item = Hash>) -> Self {
        Self { unchecked: roots.into_iter().collect(), visited: 0 }
    }

    pub(crate) fn visit(&mut self, objects: &dyn Objects, entries: usize) -> Result<()> {
        const UNCHECKED_ENTRIES: usize = 50_000;
        self.visited += entries;
        if self.visited <= UNCHECKED_ENTRIES {
            return Ok(());
        }
        self.unchecked.drain(..).try_for_each(|root| check_size(objects, root))
    }
}

/// Visits the files and symlinks of several snapshots. A directory that they share is read once.
pub fn each_file(
    objects: &dyn Objects,
    roots: impl IntoIterator<Item = Hash>,
    mut visit: impl FnMut(RelPath, FileState),
) -> Result<()> {
    let mut seen = HashSet::new();
    for root in roots {
        let (mut pending, mut guard) = (vec![(RelPath::default(), root)], Guard::of([root]));
        while let Some((dir, tree)) = pending.pop() {
            for entry in entries(objects, tree, &dir)? {
                let path = dir.join(&entry.name);
                match FileState::of(&entry) {
                    Some(file) => visit(path, file),
                    None if seen.insert((path.as_bytes().to_vec(), entry.hash)) => pending.push((path, entry.hash)),
                    None => {}
                }
                guard.visit(objects, 1)?;
            }
        }
    }
    Ok(())
}
