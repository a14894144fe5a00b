//! The chunks that this writer has on a remote: reading a listed object back, and putting another in its place.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::Error::MissingObject;
use jar_journal::limits::MAX_PARCEL_BYTES;

use super::ledger::{Ledger, own_parcels};
use crate::index::Index;
use crate::wire::{self, ChunkList, Parcel};
use crate::{Link, Result};

pub(super) struct Reader {
    /// A parcel that has each chunk.
    holders: HashMap<Hash, Hash>,
    /// Kept, since the versions of a file have most of them in common.
    fetched: HashMap<Hash, Arc<[u8]>>,
}

impl Reader {
    pub(super) fn new(index: &Index, ledger: &Ledger) -> Self {
        let mut holders = HashMap::new();
        for parcel in index.parcels() {
            holders.extend(ledger.chunks(&parcel).map(|key| (*key, parcel)));
        }
        Self { holders, fetched: HashMap::new() }
    }

    /// `None` if a chunk has left with a withdrawn session. No piece needs such a list.
    pub(super) fn read(&mut self, link: &mut Link<'_>, list: &ChunkList) -> Result<Option<Arc<[u8]>>> {
        if self.fetched.values().map(|chunk| chunk.len()).sum::<usize>() > MAX_PARCEL_BYTES {
            self.fetched.clear();
        }
        for key in &list.chunks {
            let Some(holder) = self.holders.get(key) else { return Ok(None) };
            if !self.fetched.contains_key(key) {
                self.fetched.extend(own_parcels(link, &[*holder]).remove(0)?.chunks);
            }
        }
        let chunk = |key: &Hash| self.fetched.get(key).map(|it| it.to_vec()).ok_or(MissingObject { hash: list.object });
        Ok(Some(wire::join(list, Path::new(&link.address), chunk)?))
    }
}

/// Adds `bytes` in place of the `old` list. A piece that needed that names all its chunks, so only the others are added.
pub(super) fn replace(parcel: &mut Parcel, old: &ChunkList, bytes: &Arc<[u8]>) {
    let Some((list, parts)) = wire::cut(old.object, bytes) else {
        parcel.objects.push((old.object, bytes.clone()));
        return;
    };
    let mut there: HashSet<_> = parcel.chunks.iter().map(|(key, _)| key).chain(&old.chunks).copied().collect();
    for (key, chunk) in list.chunks.iter().zip(parts) {
        if there.insert(*key) {
            parcel.chunks.push((*key, chunk.into()));
        }
    }
    parcel.lists.push(list);
}

/// Writes parcels again without the chunks that no list names, and returns their new names.
pub(super) fn drop_unlisted(link: &mut Link<'_>, index: &Index, ledger: &mut Ledger) -> Result<HashMap<Hash, Hash>> {
    let (mut parcels, mut renamed) = (index.parcels(), HashMap::new());
    let listed: HashSet<_> = parcels.iter().flat_map(|parcel| ledger.listed_chunks(parcel)).copied().collect();
    parcels.retain(|parcel| ledger.chunks(parcel).any(|key| !listed.contains(key)));
    if !parcels.is_empty() {
        // Some may have been written a moment ago.
        link.flush()?;
    }
    for old in parcels {
        let mut parcel = own_parcels(link, &[old]).remove(0)?;
        parcel.chunks.retain(|(key, _)| listed.contains(key));
        renamed.insert(old, ledger.put(link, &parcel)?);
    }
    Ok(renamed)
}
