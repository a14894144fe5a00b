//! A snapshot in memory, with the file metadata that lets the next one skip reading.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use jar_hash::Hash;
use jar_journal::{EntryKind, Objects, PackWriter, Tree, TreeEntry};
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::private::Size;
use crate::tree::{DIR_MODE, PERMISSION_BITS, entries};
use crate::{RelPath, Result};

/// Link permissions mean nothing and differ between systems.
const SYMLINK_MODE: u32 = 0o777;
const SECOND_NS: i64 = 1_000_000_000;
/// How long two writes can share a timestamp: a few kernel ticks, or two seconds on file systems like FAT.
const FINE_TICK_NS: i64 = 30_000_000;
const COARSE_TICK_NS: i64 = 2 * SECOND_NS + FINE_TICK_NS;

pub(super) fn now_ns() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(0)
}

/// What `lstat` says of a file or symlink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, std::hash::Hash, Serialize, Deserialize)]
pub(super) struct Stat {
    pub(super) is_symlink: bool,
    pub(super) size: u64,
    mode: u32,
    inode: u64,
    mtime_ns: i64,
    ctime_ns: i64,
}

impl Stat {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.saturating_mul(SECOND_NS).saturating_add(rest);
        Self {
            is_symlink: metadata.is_symlink(),
            size: metadata.len(),
            mode: if metadata.is_symlink() { SYMLINK_MODE } else { metadata.mode() & PERMISSION_BITS },
            inode: metadata.ino(),
            mtime_ns: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            ctime_ns: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether any write after `now_ns` is sure to change the timestamps.
    pub(super) fn is_settled(&self, now_ns: i64) -> bool {
        let is_past = |time_ns: i64| {
            time_ns.saturating_add(if time_ns % SECOND_NS == 0 { COARSE_TICK_NS } else { FINE_TICK_NS }) < now_ns
        };
        is_past(self.mtime_ns) && is_past(self.ctime_ns)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Leaf {
    pub(super) hash: Hash,
    is_symlink: bool,
    mode: u32,
    size: u64,
    pub(super) holds_key: bool,
    /// It is in the whole tree, and not in the shared one.
    pub(super) is_private: bool,
    /// While the file still looks like this, it still has this content.
    pub(super) settled: Option<Stat>,
}

impl Leaf {
    /// `stat` and `started_ns` must both date from before the content was read.
    pub(super) fn new(hash: Hash, size: u64, stat: Stat, started_ns: i64) -> Self {
        let settled = (stat.size == size && stat.is_settled(started_ns)).then_some(stat);
        Self { hash, is_symlink: stat.is_symlink, mode: stat.mode, size, holds_key: false, is_private: false, settled }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Node {
    Leaf(Leaf),
    Dir(Dir),
}

impl Node {
    fn is_shared(&self) -> bool {
        match self {
            Self::Leaf(leaf) => !leaf.is_private,
            Self::Dir(dir) => dir.entries.values().any(Self::is_shared),
        }
    }

    pub(super) fn as_dir(&self) -> Option<&Dir> {
        if let Self::Dir(dir) = self { Some(dir) } else { None }
    }

    pub(super) fn shared_size(&self) -> Size {
        match self {
            Self::Leaf(leaf) if leaf.is_private => Size::default(),
            Self::Leaf(leaf) => Size { files: 1, bytes: leaf.size },
            Self::Dir(dir) => dir.shared_size(),
        }
    }

    /// The shared files at or below `path`, where this lies, that are none in `now`.
    pub(super) fn collect_lost(&self, path: &RelPath, now: Option<&Self>, lost: &mut Vec<RelPath>) {
        match self {
            Self::Dir(dir) => dir.collect_lost(path, now.and_then(Self::as_dir), lost),
            Self::Leaf(leaf) if leaf.is_private || matches!(now, Some(Self::Leaf(now)) if !now.is_private) => {}
            Self::Leaf(_) => lost.push(path.clone()),
        }
    }

    /// Whether the trees above it stay the same if `other` takes its place.
    fn is_stored_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(a), Self::Leaf(b)) => {
                (a.hash, a.is_symlink, a.mode, a.is_private) == (b.hash, b.is_symlink, b.mode, b.is_private)
            }
            (Self::Dir(a), Self::Dir(b)) => a.stored.is_some() && (a.stored, a.mode) == (b.stored, b.mode),
            _ => false,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dir {
    pub(super) entries: BTreeMap<ByteBuf, Node>,
    pub(super) mode: u32,
    /// `None` from a change until the next `store`.
    pub(super) stored: Option<Stored>,
}

/// A directory's two trees. They are one object where they do not differ.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) whole: Hash,
    /// Without private files, empty directories and directory modes. `None` if that leaves nothing.
    pub(super) shared: Option<Hash>,
}

impl Dir {
    pub(super) fn load(objects: &dyn Objects, hash: Hash, path: &RelPath) -> Result<Self> {
        let load_entry = |TreeEntry { name, kind, mode, size, hash }| {
            let is_symlink = kind == EntryKind::Symlink;
            let node = match kind {
                EntryKind::Dir => Node::Dir(Self::load(objects, hash, &path.join(&name))?),
                _ => Node::Leaf(Leaf {
                    hash,
                    is_symlink,
                    mode,
                    size,
                    holds_key: false,
                    is_private: false,
                    settled: None,
                }),
            };
            Ok((name.into(), node))
        };
        let entries = entries(objects, hash, path)?.into_iter().map(load_entry).collect::<Result<_>>()?;
        Ok(Self { entries, mode: DIR_MODE, stored: None })
    }

    /// Stores the directories that changed.
    pub(super) fn store(&mut self, writer: &PackWriter) -> Result<Stored> {
        if let Some(stored) = self.stored {
            return Ok(stored);
        }
        let (mut whole, mut shared) = (Tree::default(), Tree::default());
        for (name, node) in &mut self.entries {
            let entry = |kind, mode, size, hash| TreeEntry { name: name.to_vec(), kind, mode, size, hash };
            match node {
                Node::Dir(dir) => {
                    let stored = dir.store(writer)?;
                    whole.entries.push(entry(EntryKind::Dir, dir.mode, 0, stored.whole));
                    shared.entries.extend(stored.shared.map(|hash| entry(EntryKind::Dir, DIR_MODE, 0, hash)));
                }
                Node::Leaf(leaf) => {
                    let kind = if leaf.is_symlink { EntryKind::Symlink } else { EntryKind::File };
                    let entry = entry(kind, leaf.mode, leaf.size, leaf.hash);
                    if !leaf.is_private {
                        shared.entries.push(entry.clone());
                    }
                    whole.entries.push(entry);
                }
            }
        }
        let whole_hash = writer.put(&whole.encode())?;
        let shared = match shared {
            shared if shared.entries.is_empty() => None,
            shared if shared == whole => Some(whole_hash),
            shared => Some(writer.put(&shared.encode())?),
        };
        Ok(*self.stored.insert(Stored { whole: whole_hash, shared }))
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<&Node> {
        self.entries.get(Bytes::new(name))
    }

    pub(super) fn dir_at(&self, path: &RelPath) -> Option<&Self> {
        path.names().try_fold(self, |dir, name| dir.get(name)?.as_dir())
    }

    /// `None` for the top.
    pub(super) fn node_at(&self, path: &RelPath) -> Option<&Node> {
        let mut names = path.names();
        let last = names.next_back()?;
        names.try_fold(self, |dir, name| dir.get(name)?.as_dir())?.get(last)
    }

    pub(super) fn leaf_at(&self, path: &RelPath) -> Option<&Leaf> {
        if let Node::Leaf(leaf) = self.node_at(path)? { Some(leaf) } else { None }
    }

    pub(super) fn has_shared_file(&self, path: &RelPath) -> bool {
        self.leaf_at(path).is_some_and(|leaf| !leaf.is_private)
    }

    /// Of a private file that is not empty.
    pub(super) fn private_content(&self, path: &RelPath) -> Option<Hash> {
        self.leaf_at(path).filter(|leaf| leaf.is_private && leaf.size > 0).map(|leaf| leaf.hash)
    }

    pub(super) fn shared_names(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().filter(|(_, node)| node.is_shared()).map(|(name, _)| &name[..])
    }

    pub(super) fn shared_size(&self) -> Size {
        self.entries.values().map(Node::shared_size).fold(Size::default(), Size::plus)
    }

    /// The shared files below `path`, where this lies, that are none in `now`.
    pub(super) fn collect_lost(&self, path: &RelPath, now: Option<&Self>, lost: &mut Vec<RelPath>) {
        if self.stored.is_some() && self.stored == now.and_then(|now| now.stored) {
            return;
        }
        for (name, node) in &self.entries {
            node.collect_lost(&path.join(name), now.and_then(|now| now.get(name)), lost);
        }
    }

    /// The files below `path`, where this lies, that have one of these `contents`.
    pub(super) fn collect_holders(&self, path: &RelPath, contents: &HashSet<Hash>, files: &mut Vec<RelPath>) {
        for (name, node) in &self.entries {
            match node {
                Node::Dir(dir) => dir.collect_holders(&path.join(name), contents, files),
                Node::Leaf(leaf) if contents.contains(&leaf.hash) => files.push(path.join(name)),
                Node::Leaf(_) => {}
            }
        }
    }

    /// Puts `node` at the path that `names` spell, or removes what is there. The directories on the way must exist.
    /// True if a tree changes by it.
    pub(super) fn replace(&mut self, names: &[&[u8]], node: Option<Node>) -> bool {
        let differs = match (names, node) {
            ([], _) => false,
            ([name], None) => self.entries.remove(Bytes::new(name)).is_some(),
            ([name], Some(node)) => {
                let differs = self.get(name).is_none_or(|old| !old.is_stored_as(&node));
                self.entries.insert(name.to_vec().into(), node);
                differs
            }
            ([name, rest @ ..], node) => match self.entries.get_mut(Bytes::new(name)) {
                Some(Node::Dir(dir)) => dir.replace(rest, node),
                _ => false,
            },
        };
        if differs {
            self.stored = None;
        }
        differs
    }

    /// Puts `node` at the path that `names` spell below `on_disk`, or removes what is there. The directories on the
    /// way become what they are on disk.
    pub(super) fn set(&mut self, on_disk: &Path, names: &[&[u8]], node: Option<Node>) {
        let Some((name, rest)) = names.split_first() else { return };
        self.stored = None;
        let on_disk = on_disk.join(OsStr::from_bytes(name));
        let old = self.entries.remove(Bytes::new(name));
        let dir_on_disk = if rest.is_empty() { None } else { on_disk.symlink_metadata().ok().filter(Metadata::is_dir) };
        let replacement = match (old, dir_on_disk) {
            _ if rest.is_empty() => node,
            (Some(Node::Dir(dir)), Some(found)) => Some(dir.with(&on_disk, &found, rest, node)),
            (_, Some(found)) if node.is_some() => Some(Self::default().with(&on_disk, &found, rest, node)),
            (Some(Node::Dir(mut gone)), None) => {
                gone.set(&on_disk, rest, None);
                (!gone.entries.is_empty()).then_some(Node::Dir(gone))
            }
            (old, _) => old,
        };
        self.entries.extend(replacement.map(|node| (name.to_vec().into(), node)));
    }

    fn with(mut self, on_disk: &Path, found: &Metadata, names: &[&[u8]], node: Option<Node>) -> Node {
        self.mode = found.mode() & PERMISSION_BITS;
        self.set(on_disk, names, node);
        Node::Dir(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_trusted(mtime_ns: i64, ctime_ns: i64, started_ns: i64) -> bool {
        let stat = Stat { is_symlink: false, size: 1, mode: 0o644, inode: 1, mtime_ns, ctime_ns };
        Leaf::new(Hash::of(b"a"), 1, stat, started_ns).settled.is_some()
    }

    #[test]
    fn metadata_from_the_current_clock_tick_is_not_trusted() {
        let written_ns = 100 * SECOND_NS + 5;
        assert!(!is_trusted(written_ns, written_ns, written_ns + 4_000_000));
        assert!(!is_trusted(5, written_ns, written_ns + 4_000_000));
        assert!(is_trusted(written_ns, written_ns, written_ns + SECOND_NS));
    }

    #[test]
    fn whole_second_timestamps_take_longer_to_settle() {
        let written_ns = 100 * SECOND_NS;
        assert!(!is_trusted(written_ns, written_ns, written_ns + SECOND_NS));
        assert!(is_trusted(written_ns, written_ns, written_ns + 3 * SECOND_NS));
    }
}
