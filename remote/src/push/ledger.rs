//! Which objects this writer's parcels hold. It is a cache: a parcel that it lacks is read back from the remote.

use std::collections::{BTreeMap, BTreeSet};

use jar_hash::Hash;
use jar_journal::SessionId;
use serde::{Deserialize, Serialize};

use crate::index::Index;
use crate::wire::{self, ChunkList, Entry, Parcel};
use crate::{Error, Link, Result};

const READ_AT_ONCE: usize = 16;

/// An object's hash, and that of its replacement if that went in its place.
pub(super) type Sent = (Hash, Option<Hash>);

/// What is sent once, and then shared by naming its parcel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Object(Hash),
    /// By its [`digest`], since another jar may cut the same object otherwise.
    List(Hash),
    Chunk(Hash),
}

pub(super) fn digest(list: &ChunkList) -> Hash {
    Hash::of(&wire::pack(list))
}

/// What one parcel holds.
#[derive(Serialize, Deserialize)]
struct Held {
    objects: Vec<Sent>,
    /// Each with its digest.
    lists: Vec<(Sent, Hash)>,
    chunks: Vec<Hash>,
    /// The chunks that its lists name.
    listed: BTreeSet<Hash>,
}

pub(super) struct Ledger {
    parcels: BTreeMap<Hash, Held>,
    damaged: BTreeSet<Hash>,
    is_changed: bool,
}

impl Ledger {
    pub(super) fn read(link: &mut Link<'_>, index: &Index, repair: bool) -> Result<Self> {
        let parcels = if repair { None } else { link.cache("ledger").read() };
        let mut ledger = Self { parcels: parcels.unwrap_or_default(), damaged: BTreeSet::new(), is_changed: false };
        let unknown = Vec::from_iter(index.parcels().into_iter().filter(|hash| !ledger.parcels.contains_key(hash)));
        for hashes in unknown.chunks(READ_AT_ONCE) {
            for (hash, parcel) in hashes.iter().zip(own_parcels(link, hashes)) {
                match parcel {
                    Ok(parcel) => ledger.note(*hash, &parcel),
                    Err(Error::Damaged { .. }) => _ = ledger.damaged.insert(*hash),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(ledger)
    }

    /// Forgets the pieces that need a damaged parcel, so that they are sent again. Returns whose they were.
    pub(super) fn drop_damaged(&self, index: &mut Index) -> Vec<SessionId> {
        let is_harmed = |entry: &&Entry| entry.files().any(|hash| self.damaged.contains(&hash));
        let harmed = Vec::from_iter(index.entries.values().filter(is_harmed).cloned());
        let ids = harmed.iter().map(|entry| entry.about.id).collect();
        for mut entry in harmed {
            entry.pieces.retain(|piece| !piece.files().any(|hash| self.damaged.contains(&hash)));
            index.remove(entry.about.id);
            if !entry.pieces.is_empty() {
                index.set(Entry { updated_ms: 0, revision: super::after(entry.revision), ..entry });
            }
        }
        ids
    }

    fn held(&self, parcel: &Hash) -> std::option::IntoIter<&Held> {
        self.parcels.get(parcel).into_iter()
    }

    /// Whole or listed.
    pub(super) fn objects(&self, parcel: &Hash) -> impl Iterator<Item = &Sent> {
        self.held(parcel).flat_map(|held| held.objects.iter().chain(held.lists.iter().map(|(sent, _)| sent)))
    }

    pub(super) fn chunks(&self, parcel: &Hash) -> impl Iterator<Item = &Hash> {
        self.held(parcel).flat_map(|held| &held.chunks)
    }

    pub(super) fn listed_chunks(&self, parcel: &Hash) -> impl Iterator<Item = &Hash> {
        self.held(parcel).flat_map(|held| &held.listed)
    }

    /// Another session may not share a replacement: it may have no reason to lack what that lacks.
    pub(super) fn shareable(&self, parcel: &Hash) -> Vec<Part> {
        let Some(Held { objects, lists, chunks, .. }) = self.parcels.get(parcel) else { return Vec::new() };
        let objects = objects.iter().filter(|(_, replacement)| replacement.is_none());
        let lists = lists.iter().filter(|((_, replacement), _)| replacement.is_none());
        let originals = objects.map(|(hash, _)| Part::Object(*hash)).chain(lists.map(|(_, list)| Part::List(*list)));
        originals.chain(chunks.iter().copied().map(Part::Chunk)).collect()
    }

    pub(super) fn put(&mut self, link: &mut Link<'_>, parcel: &Parcel) -> Result<Hash> {
        let hash = link.put(parcel.encode()?)?;
        self.note(hash, parcel);
        Ok(hash)
    }

    fn note(&mut self, hash: Hash, parcel: &Parcel) {
        let sent = |object: Hash, content: Hash| (object, if content == object { None } else { Some(content) });
        let held = Held {
            objects: parcel.objects.iter().map(|(object, bytes)| sent(*object, Hash::of(bytes))).collect(),
            lists: parcel.lists.iter().map(|list| (sent(list.object, list.content), digest(list))).collect(),
            chunks: parcel.chunks.iter().map(|(key, _)| *key).collect(),
            listed: parcel.lists.iter().flat_map(|list| &list.chunks).copied().collect(),
        };
        self.parcels.insert(hash, held);
        self.is_changed = true;
    }

    pub(super) fn write(mut self, link: &Link<'_>, index: &Index) -> Result<()> {
        if !self.is_changed && !index.is_changed {
            return Ok(());
        }
        let named = index.parcels();
        self.parcels.retain(|hash, _| named.contains(hash));
        link.cache("ledger").write(&self.parcels)
    }
}

pub(super) fn own_parcels(link: &mut Link<'_>, hashes: &[Hash]) -> Vec<Result<Parcel>> {
    let own = link.remote.writer().clone();
    let files = hashes.iter().zip(link.fetch(&own, hashes));
    files.map(|(hash, bytes)| Parcel::decode(&bytes?, &link.describe(&link.name(&own, hash)))).collect()
}
