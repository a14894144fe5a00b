//! A snapshot in memory, with the file metadata that lets the next one skip reading.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use jar_journal::{EntryKind, Hash, Objects, PackWriter, Tree, TreeEntry};
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use crate::tree::DIR_MODE;
use crate::tree::{PERMISSION_BITS, entries};
use crate::{RelPath, Result};

/// Link permissions mean nothing and differ between systems, and directories' are not recorded.
const SYMLINK_MODE: u32 = 0o777;
const SECOND_NS: i64 = 1_000_000_000;
/// How long two writes can share a timestamp: a few kernel ticks, or two seconds on file systems like FAT.
const FINE_TICK_NS: i64 = 30_000_000;
const COARSE_TICK_NS: i64 = 2 * SECOND_NS + FINE_TICK_NS;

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
    fn is_settled(&self, now_ns: i64) -> bool {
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
    /// While the file still looks like this, it still has this content.
    pub(super) settled: Option<Stat>,
}

impl Leaf {
    /// `stat` and `started_ns` must both date from before the content was read.
    pub(super) fn new(hash: Hash, size: u64, stat: Stat, started_ns: i64) -> Self {
        let settled = (stat.size == size && stat.is_settled(started_ns)).then_some(stat);
        Self { hash, is_symlink: stat.is_symlink, mode: stat.mode, size, settled }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Node {
    Leaf(Leaf),
    Dir(Dir),
}

impl Node {
    pub(super) fn as_dir(&self) -> Option<&Dir> {
        if let Self::Dir(dir) = self { Some(dir) } else { None }
    }
}

/// Only the root can be empty.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dir {
    pub(super) entries: BTreeMap<ByteBuf, Node>,
    /// `None` from a change until the next `store`.
    pub(super) hash: Option<Hash>,
}

impl Dir {
    pub(super) fn load(objects: &dyn Objects, hash: Hash, path: &RelPath) -> Result<Self> {
        let load_entry = |TreeEntry { name, kind, mode, size, hash }| {
            let node = match kind {
                EntryKind::Dir => Node::Dir(Self::load(objects, hash, &path.join(&name))?),
                _ => Node::Leaf(Leaf { hash, is_symlink: kind == EntryKind::Symlink, mode, size, settled: None }),
            };
            Ok((name.into(), node))
        };
        Ok(Self {
            entries: entries(objects, hash, path)?.into_iter().map(load_entry).collect::<Result<_>>()?,
            hash: None,
        })
    }

    /// Stores the directories that changed.
    pub(super) fn store(&mut self, writer: &PackWriter) -> Result<Hash> {
        if let Some(hash) = self.hash {
            return Ok(hash);
        }
        let store_entry = |(name, node): (&ByteBuf, &mut Node)| {
            let (kind, mode, size, hash) = match node {
                Node::Dir(dir) => (EntryKind::Dir, DIR_MODE, 0, dir.store(writer)?),
                Node::Leaf(link) if link.is_symlink => (EntryKind::Symlink, link.mode, link.size, link.hash),
                Node::Leaf(file) => (EntryKind::File, file.mode, file.size, file.hash),
            };
            Ok(TreeEntry { name: name.to_vec(), kind, mode, size, hash })
        };
        let tree = Tree { entries: self.entries.iter_mut().map(store_entry).collect::<Result<_>>()? };
        Ok(*self.hash.insert(writer.put(&tree.encode())?))
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<&Node> {
        self.entries.get(Bytes::new(name))
    }

    pub(super) fn dir_at(&self, path: &RelPath) -> Option<&Self> {
        path.names().try_fold(self, |dir, name| dir.get(name)?.as_dir())
    }

    pub(super) fn has_file(&self, path: &RelPath) -> bool {
        let mut names = path.names();
        let node =
            names.next_back().and_then(|last| names.try_fold(self, |dir, name| dir.get(name)?.as_dir())?.get(last));
        matches!(node, Some(Node::Leaf(_)))
    }

    pub(super) fn collect_files(&self, path: &RelPath, files: &mut Vec<RelPath>) {
        for (name, node) in &self.entries {
            match node {
                Node::Leaf(_) => files.push(path.join(name)),
                Node::Dir(dir) => dir.collect_files(&path.join(name), files),
            }
        }
    }

    /// Puts `node` at the path that `names` spell, or removes what is there.
    pub(super) fn set(&mut self, names: &[&[u8]], node: Option<Node>) {
        let Some((name, rest)) = names.split_first() else { return };
        self.hash = None;
        let replacement = match self.entries.remove(Bytes::new(name)) {
            _ if rest.is_empty() => node,
            Some(Node::Dir(dir)) => dir.with(rest, node),
            file if node.is_none() => file,
            _ => Self::default().with(rest, node),
        };
        self.entries.extend(replacement.map(|node| (name.to_vec().into(), node)));
    }

    fn with(mut self, names: &[&[u8]], node: Option<Node>) -> Option<Node> {
        self.set(names, node);
        self.into_node()
    }

    pub(super) fn into_node(self) -> Option<Node> {
        (!self.entries.is_empty()).then_some(Node::Dir(self))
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
