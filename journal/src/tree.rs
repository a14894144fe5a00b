//! Directories as content-addressed objects, and the lookup that snapshots are read through.

use std::sync::Arc;

use crate::{Error, Hash, Result};

const MAGIC: &[u8] = b"jartree1";
const PERMISSION_BITS: u32 = 0o7777;

/// Anything that yields objects by address: a store's packs, a history, a bundle.
pub trait Objects: Send + Sync {
    /// The object's bytes, or `Error::MissingObject`.
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>>;

    fn tree(&self, hash: &Hash) -> Result<Tree> {
        Tree::decode(&self.object(hash)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EntryKind {
    File,
    /// Its object is the link's target.
    Symlink,
    /// Its object is another tree.
    Dir,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    pub name: Vec<u8>,
    pub kind: EntryKind,
    /// Permission bits only.
    pub mode: u32,
    pub size: u64,
    pub hash: Hash,
}

/// One directory, sorted bytewise by name. Its address is the hash of its encoding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    pub entries: Vec<TreeEntry>,
}

impl Tree {
    pub fn entry(&self, name: &[u8]) -> Option<&TreeEntry> {
        let at = self.entries.binary_search_by(|entry| entry.name.as_slice().cmp(name)).ok()?;
        Some(&self.entries[at])
    }

    /// The same bytes whatever order `entries` is in.
    pub fn encode(&self) -> Vec<u8> {
        let mut sorted: Vec<_> = self.entries.iter().collect();
        sorted.sort_by_key(|entry| &entry.name);
        let mut bytes = MAGIC.to_vec();
        for entry in sorted {
            bytes.push(match entry.kind {
                EntryKind::File => b'f',
                EntryKind::Symlink => b'l',
                EntryKind::Dir => b'd',
            });
            bytes.extend(((entry.mode & PERMISSION_BITS) as u16).to_le_bytes());
            bytes.extend(entry.size.to_le_bytes());
            bytes.extend(entry.hash.0);
            bytes.extend((entry.name.len() as u32).to_le_bytes());
            bytes.extend(&entry.name);
        }
        bytes
    }

    /// Accepts only what `encode` writes, and only names that stay inside their directory.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let bad = |what| Error::BadTree { hash: Hash::of(bytes), what };
        let mut rest = bytes.strip_prefix(MAGIC).ok_or_else(|| bad("it does not start like one"))?;
        let mut entries: Vec<TreeEntry> = Vec::new();
        while !rest.is_empty() {
            let entry = take_entry(&mut rest).ok_or_else(|| bad("an entry is malformed"))?;
            if matches!(&entry.name[..], b"" | b"." | b"..") || memchr::memchr2(b'/', 0, &entry.name).is_some() {
                return Err(bad("an entry's name is not a plain file name"));
            }
            if entries.last().is_some_and(|last| last.name >= entry.name) {
                return Err(bad("its names are repeated or out of order"));
            }
            entries.push(entry);
        }
        Ok(Self { entries })
    }
}

fn take_entry(rest: &mut &[u8]) -> Option<TreeEntry> {
    let kind = match take(rest)? {
        [b'f'] => EntryKind::File,
        [b'l'] => EntryKind::Symlink,
        [b'd'] => EntryKind::Dir,
        _ => return None,
    };
    let mode = u32::from(u16::from_le_bytes(take(rest)?));
    let size = u64::from_le_bytes(take(rest)?);
    let hash = Hash(take(rest)?);
    let name_len = u32::from_le_bytes(take(rest)?) as usize;
    let name = rest.split_off(..name_len)?.to_vec();
    (mode <= PERMISSION_BITS).then_some(TreeEntry { name, kind, mode, size, hash })
}

/// Removes the next fixed-width field from the front of `rest`.
pub(crate) fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}
