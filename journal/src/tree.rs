//! Directories as content-addressed objects, and the lookup that snapshots are read through.

use std::sync::Arc;

use jar_hash::Hash;

use crate::fields::Fields;
use crate::{Error, Result};

pub(crate) const MAGIC: &[u8] = b"jartree1";
const PERMISSION_BITS: u32 = 0o7777;

/// Anything that yields objects by address: a store's packs, a history, a bundle.
pub trait Objects: Send + Sync {
    /// The object's bytes, or `Error::MissingObject`.
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>>;

    fn tree(&self, hash: &Hash) -> Result<Tree> {
        Tree::decode(&self.object(hash)?)
    }

    /// Whether [`Self::object`] gives a replacement, which must never be written to a user's files.
    fn is_redacted(&self, _hash: &Hash) -> bool {
        false
    }

    /// Where a reader may keep what it has made of an object.
    fn decoded(&self) -> Option<&crate::Decoded> {
        None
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
        let mut rest = bytes.strip_prefix(MAGIC).map(Fields).ok_or_else(|| bad("it does not start like one"))?;
        let mut entries: Vec<TreeEntry> = Vec::new();
        while !rest.0.is_empty() {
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

fn take_entry(fields: &mut Fields<'_>) -> Option<TreeEntry> {
    let kind = match fields.u8()? {
        b'f' => EntryKind::File,
        b'l' => EntryKind::Symlink,
        b'd' => EntryKind::Dir,
        _ => return None,
    };
    let mode = u32::from(u16::from_le_bytes(fields.array()?));
    let (size, hash, name_len) = (fields.u64()?, fields.hash()?, fields.u32()?);
    let name = fields.bytes(name_len as usize)?.to_vec();
    (mode <= PERMISSION_BITS).then_some(TreeEntry { name, kind, mode, size, hash })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn tree(names: &[&[u8]]) -> Tree {
        let entry = |(name, kind): (&&[u8], _)| TreeEntry {
            name: name.to_vec(),
            kind,
            mode: 0o755,
            size: name.len() as u64,
            hash: Hash::of(name),
        };
        let kinds = [EntryKind::File, EntryKind::Symlink, EntryKind::Dir].into_iter().cycle();
        Tree { entries: names.iter().zip(kinds).map(entry).collect() }
    }

    #[test]
    fn the_address_of_a_tree_is_frozen() {
        let address = Hash::of(&tree(&[b"a.txt", b"link", b"src\xff"]).encode());
        assert_eq!(address.to_string(), "cb97b722caeb2fd82ed2966912d5439c286c53aae77eba7216287b25bdd25aeb");
    }

    #[test]
    fn names_that_could_leave_the_directory_are_refused() {
        for name in [&b""[..], b".", b"..", b"a/b", b"/", b"a\0"] {
            assert!(matches!(Tree::decode(&tree(&[name]).encode()), Err(Error::BadTree { .. })), "{name:?}");
        }
    }

    #[test]
    fn repeated_and_unsorted_names_are_refused() {
        let (a, b) = (tree(&[b"a"]).encode(), tree(&[b"b"]).encode());
        let join = |first: &[u8], second: &[u8]| Tree::decode(&[first, &second[MAGIC.len()..]].concat()).is_ok();
        assert_eq!([join(&a, &b), join(&b, &a), join(&a, &a)], [true, false, false]);
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn each_tree_has_exactly_one_encoding(
            names in prop::collection::btree_set(prop::collection::vec(b'0'..=0xff, 1..9), 0..6),
            at in any::<prop::sample::Index>(),
            byte in any::<u8>(),
        ) {
            let tree = tree(&names.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let mut bytes = tree.encode();
            prop_assert_eq!(Tree::decode(&bytes).unwrap(), tree);
            *at.get_mut(&mut bytes) = byte;
            prop_assert!(Tree::decode(&bytes).ok().is_none_or(|other| other.encode() == bytes));
        }
    }
}
