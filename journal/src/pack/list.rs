//! An object that a pack holds as a list of chunks.
//!
//! A long list is cut into chunks in its turn, and so on, so that a small change of any object stores little. Each
//! level names only chunks, and their number is in the list: there can be no cycle.

use std::collections::HashSet;

use jar_hash::Hash;

use super::record::{self, Kind, Slot};
use crate::disk::File;
use crate::fields::Fields;
use crate::limits::MAX_LIST_LEVELS;
use crate::{Result, chunks};

const KEY_BYTES: usize = 32;
const MAX_TOP_KEYS: usize = 32;
/// A group of keys ends at one whose first byte is a multiple of this, within these bounds.
const GROUP_DIVISOR: u8 = 16;
const MIN_GROUP_KEYS: usize = 4;
const MAX_GROUP_KEYS: usize = 64;

/// Where chunks are found: among all the packs of a store, or in the one of a bundle.
pub(super) trait Chunks {
    /// It is checked against its key.
    fn chunk(&self, key: &Hash) -> Result<Option<Vec<u8>>>;
}

/// Hands every chunk that the list needs to `store`, and returns the list.
pub(super) fn encode(parts: &[&[u8]], mut store: impl FnMut(Hash, &[u8]) -> Result<()>) -> Result<Vec<u8>> {
    let mut stored = |chunk: &[u8]| {
        let key = chunks::key(chunk);
        store(key, chunk).map(|()| key.0)
    };
    let mut keys = parts.iter().map(|part| stored(part)).collect::<Result<Vec<_>>>()?;
    let mut levels = 0;
    while keys.len() > MAX_TOP_KEYS {
        keys = groups(&keys).map(|group| stored(group.as_flattened())).collect::<Result<_>>()?;
        levels += 1;
    }
    let len: usize = parts.iter().map(|part| part.len()).sum();
    Ok([(len as u32).to_le_bytes().as_slice(), &[levels], keys.as_flattened()].concat())
}

fn groups(mut keys: &[[u8; KEY_BYTES]]) -> impl Iterator<Item = &[[u8; KEY_BYTES]]> {
    std::iter::from_fn(move || {
        let most = keys.len().min(MAX_GROUP_KEYS);
        let len = (MIN_GROUP_KEYS..most).find(|len| keys[len - 1][0].is_multiple_of(GROUP_DIVISOR));
        if most == 0 { None } else { keys.split_off(..len.unwrap_or(most)) }
    })
}

struct List {
    object_len: usize,
    /// Of chunks of keys, between these keys and the object's own chunks.
    levels: u8,
    keys: Vec<Hash>,
}

impl List {
    fn read(file: &File, slot: &Slot) -> Result<Self> {
        let bytes = record::read(file, slot)?;
        let mut fields = Fields(&bytes);
        match (fields.u32(), fields.u8(), keys_in(fields.0)) {
            (Some(len), Some(levels @ ..=MAX_LIST_LEVELS), Some(keys)) => {
                Ok(Self { object_len: len as usize, levels, keys })
            }
            _ => Err(slot.damaged(file, MALFORMED)),
        }
    }
}

const MALFORMED: &str = "has a malformed list of chunks";

fn keys_in(bytes: &[u8]) -> Option<Vec<Hash>> {
    match bytes.as_chunks::<KEY_BYTES>() {
        (keys @ [_, ..], []) => Some(keys.iter().copied().map(Hash).collect()),
        _ => None,
    }
}

/// The object in `slot`, whole or listed, checked against its address.
pub(super) fn object(file: &File, slot: &Slot, source: &impl Chunks) -> Result<Vec<u8>> {
    if slot.kind != Kind::List {
        return record::read(file, slot);
    }
    let List { object_len, levels, mut keys } = List::read(file, slot)?;
    let malformed = || slot.damaged(file, MALFORMED);
    let chunk = |key: &Hash| source.chunk(key)?.ok_or_else(|| slot.damaged(file, &format!("lacks its chunk {key}")));
    for _ in 0..levels {
        for key in std::mem::take(&mut keys) {
            keys.extend(keys_in(&chunk(&key)?).ok_or_else(malformed)?);
            if keys.len() > chunks::most(object_len) {
                return Err(malformed());
            }
        }
    }
    let object = chunks::join(object_len, &keys, file.path(), chunk)?.ok_or_else(malformed)?;
    if Hash::of(&object) == slot.hash { Ok(object) } else { Err(slot.damaged(file, "does not match its address")) }
}

/// The chunks that these lists name. What they share is read once.
///
/// A damaged list names what can still be read of it. Its object is lost, and must not stop a collection for ever.
pub(super) fn named<'a>(
    lists: impl IntoIterator<Item = (&'a File, &'a Slot)>,
    source: &impl Chunks,
) -> Result<HashSet<Hash>> {
    let (mut seen, mut pending) = (HashSet::new(), Vec::new());
    for (file, slot) in lists {
        if let Some(List { levels, keys, .. }) = unless_damaged(List::read(file, slot))? {
            pending.extend(keys.into_iter().map(|key| (key, levels)));
        }
        while let Some((key, levels)) = pending.pop() {
            if seen.insert((key, levels)) && levels > 0 {
                let group = unless_damaged(source.chunk(&key))?.flatten().unwrap_or_default();
                pending.extend(keys_in(&group).into_iter().flatten().map(|key| (key, levels - 1)));
            }
        }
    }
    Ok(seen.into_iter().map(|(key, _)| key).collect())
}

pub(super) fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_damage() => Ok(None),
        other => other.map(Some),
    }
}
