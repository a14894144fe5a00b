//! Turning events into parcels. What several sessions may need goes in packs, and is sent once.

use std::collections::{BTreeSet, HashMap, HashSet};

use jar_hash::Hash;
use jar_journal::{History, Needed, Objects, Store, Trail, now_ms};

use super::family::{Family, Member};
use super::ledger::{Ledger, Part, digest};
use crate::index::Index;
use crate::wire::{self, ChunkList, Entry, Parcel, Piece};
use crate::{Link, Result};

const PARCEL_BYTES: usize = 8 << 20;
/// A body or a pack below this goes with the events, which saves a request.
const SMALL_BYTES: usize = 32 << 10;
/// What an object takes in a parcel's table.
const LISTING_BYTES: usize = 40;

pub(super) struct Packer<'a, 'b> {
    link: &'a mut Link<'b>,
    ledger: &'a mut Ledger,
    /// The pack that holds each.
    packed: HashMap<Part, Hash>,
    pass: Store,
    trail: Trail,
}

#[derive(Default)]
struct Filling {
    parcel: Parcel,
    bytes: usize,
    keys: HashSet<Hash>,
}

/// What goes with one piece.
#[derive(Default)]
struct Load {
    events: Filling,
    pack: Filling,
    /// Those that are sealed, by this piece or earlier.
    packs: BTreeSet<Hash>,
}

impl Load {
    /// Where `bytes` more go. What is a session's own goes with its events while there is room.
    fn room(&mut self, bytes: usize, is_own: bool) -> &mut Parcel {
        let filling = if is_own && self.events.bytes < PARCEL_BYTES { &mut self.events } else { &mut self.pack };
        filling.bytes += bytes + LISTING_BYTES;
        &mut filling.parcel
    }
}

impl<'a, 'b> Packer<'a, 'b> {
    pub(super) fn new(link: &'a mut Link<'b>, index: &Index, ledger: &'a mut Ledger) -> Self {
        let pass = link.store().for_one_pass();
        let mut packer = Self { link, ledger, packed: HashMap::new(), pass, trail: Trail::default() };
        let pieces = index.entries.values().flat_map(|entry| &entry.pieces);
        for pack in BTreeSet::from_iter(pieces.flat_map(|piece| &piece.packs)) {
            packer.learn(*pack);
        }
        packer
    }

    fn learn(&mut self, pack: Hash) {
        self.packed.extend(self.ledger.shareable(&pack).into_iter().map(|part| (part, pack)));
    }

    /// Returns the entries that change.
    pub(super) fn send(&mut self, family: &Family, index: &Index) -> Result<Vec<Entry>> {
        let changed = family.members.iter().filter(|member| member.is_changed());
        changed.map(|member| self.entry(family, member, index.entries.get(&member.about.id))).collect()
    }

    fn entry(&mut self, family: &Family, member: &Member, before: Option<&Entry>) -> Result<Entry> {
        let (since_ms, revision, mut pieces) = match before {
            Some(before) if !before.is_withdrawn() => (before.since_ms, before.revision, before.pieces.clone()),
            Some(before) => (now_ms(), super::after(before.revision), Vec::new()),
            None => (now_ms(), now_ms(), Vec::new()),
        };
        let history = self.pass.history(member.about.id)?;
        let received = history.received()?;
        for gap in &member.gaps {
            let mut after = gap.start;
            loop {
                // A piece has one author.
                let theirs = received.iter().find(|it| (it.after..it.through).contains(&after));
                let bounds = received.iter().flat_map(|it| [it.after, it.through]).filter(|seq| *seq > after);
                let mut piece = self.piece(family, &history, after, bounds.fold(gap.end, u64::min))?;
                let author = theirs.map_or(&member.pusher, |it| &it.author);
                if *author != member.about.author {
                    piece.author = Some(author.clone());
                }
                after = piece.through;
                pieces.push(piece);
                if after >= gap.end {
                    break;
                }
            }
        }
        pieces.sort_by_key(|piece| piece.after);
        let updated_ms = match before {
            Some(before) if member.gaps.is_empty() => before.updated_ms,
            _ => member.updated_ms,
        };
        Ok(Entry { about: member.about.clone(), since_ms, revision, updated_ms, pieces })
    }

    fn piece(&mut self, family: &Family, history: &History, after: u64, end: u64) -> Result<Piece> {
        // Also fails if the log has become shorter.
        history.address(end)?;
        let (store, stretch) = (self.link.store(), history.stretch(after, end, &family.private, PARCEL_BYTES)?);
        let through = after + stretch.records.len() as u64;
        let mut load = Load::default();
        load.events.parcel.stretch = stretch;
        for needed in self.trail.needed_with(history, (after, through), &family.private)? {
            let (hash, is_tree) = (needed.hash(), matches!(needed, Needed::Tree(_)));
            let is_erased = history.is_redacted(&hash) || store.replacement_of(&hash) != hash;
            let is_replaced = !is_tree && (is_erased || family.replacements.contains_key(&hash));
            if !is_replaced && self.share(Part::Object(hash), &mut load) {
                continue;
            }
            let mut bytes = if is_tree { history.stored_tree(&hash)? } else { history.object(&hash)? };
            if is_replaced {
                bytes = family.cleared(store, &hash, bytes)?;
            }
            if let Some((list, parts)) = wire::cut(hash, &bytes) {
                self.add_listed(list, &parts, &mut load)?;
            } else {
                let is_own = bytes.len() < SMALL_BYTES && (is_replaced || matches!(needed, Needed::Body(_)));
                load.room(bytes.len(), is_own).objects.push((hash, bytes));
            }
            self.seal_if_full(&mut load)?;
        }
        let Load { mut events, mut pack, mut packs } = load;
        if pack.bytes < SMALL_BYTES {
            events.parcel.objects.append(&mut pack.parcel.objects);
            events.parcel.lists.append(&mut pack.parcel.lists);
            events.parcel.chunks.append(&mut pack.parcel.chunks);
        } else {
            packs.insert(self.seal(&pack.parcel)?);
        }
        let follows = if after == 0 { None } else { Some(history.address(after)?) };
        let (head, events) = (history.address(through)?, self.ledger.put(self.link, &events.parcel)?);
        Ok(Piece { after, follows, through, head, events, packs: packs.into_iter().collect(), author: None })
    }

    /// True if a pack has it, which the piece then names.
    fn share(&self, part: Part, load: &mut Load) -> bool {
        let pack = self.packed.get(&part);
        load.packs.extend(pack);
        pack.is_some()
    }

    /// The piece names a parcel with the list, and one with each of its chunks.
    fn add_listed(&mut self, list: ChunkList, parts: &[&[u8]], load: &mut Load) -> Result<()> {
        for (key, chunk) in list.chunks.iter().zip(parts) {
            if !self.share(Part::Chunk(*key), load) && load.pack.keys.insert(*key) {
                load.room(chunk.len(), false).chunks.push((*key, (*chunk).into()));
                self.seal_if_full(load)?;
            }
        }
        if !self.share(Part::List(digest(&list)), load) {
            // A replacement must not reach a session that names the pack for its chunks.
            let is_own = list.content != list.object;
            load.room(list.chunks.len() * LISTING_BYTES, is_own).lists.push(list);
        }
        Ok(())
    }

    fn seal_if_full(&mut self, load: &mut Load) -> Result<()> {
        if load.pack.bytes >= PARCEL_BYTES {
            let full = std::mem::take(&mut load.pack);
            load.packs.insert(self.seal(&full.parcel)?);
        }
        Ok(())
    }

    fn seal(&mut self, pack: &Parcel) -> Result<Hash> {
        let hash = self.ledger.put(self.link, pack)?;
        self.learn(hash);
        Ok(hash)
    }
}
