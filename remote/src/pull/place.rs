//! Where events go: at the end of the log that they continue, or in a branch if that has gone on otherwise.

use jar_hash::Hash;
use jar_journal::Error::{BadTree, Exists, MissingObject, TooLarge, WrongHash};
use jar_journal::{Arrival, Header, History, Point, Pulled, Received, SessionId, Stretch};

use super::{Change, Offer, Puller, labels};
use crate::wire::{Piece, damaged};
use crate::{Error, Result};

/// Pieces that follow each other are stored at once, up to about this many bytes of events.
const RUN_BYTES: usize = 64 << 20;
const RUN_PIECES: usize = 64;

/// A log of this store that may have some of the offer's events.
struct Holder {
    history: History,
    /// It is the offered session, and not one that it branched from.
    is_kin: bool,
}

enum Place {
    End(SessionId),
    New(Header),
}

impl Puller<'_, '_> {
    /// False if a piece continues events that are not here.
    pub(super) fn take_pieces(&mut self, offer: Offer<'_>) -> Result<bool> {
        let (mut pieces, mut holders, mut is_whole) = (&offer.entry.pieces[..], self.holders(offer)?, true);
        while let Some(piece) = pieces.first() {
            let mut used = 1;
            let has_it = |holder: &Holder| {
                (holder.is_kin || piece.after < piece.through) && holder.history.has_event(piece.through, piece.head)
            };
            if holders.iter().any(has_it) {
                // Nothing to take.
            } else if piece.after == 0 || holders.iter().any(|holder| reaches(holder, piece)) {
                used = self.take_run(offer, pieces, &holders)?;
                holders = self.holders(offer)?;
            } else {
                is_whole = false;
            }
            pieces = &pieces[used..];
        }
        Ok(is_whole)
    }

    fn holders(&mut self, offer: Offer<'_>) -> Result<Vec<Holder>> {
        let (about, store, mut holders) = (&offer.entry.about, &self.pass, Vec::new());
        for id in self.kin(about.id) {
            holders.push(Holder { history: store.history(id)?, is_kin: true });
        }
        let mut opened = std::mem::take(&mut self.ancestors);
        for id in Vec::from_iter(about.ancestors.iter().flat_map(|id| self.kin(*id))) {
            let Some(history) = opened.remove(&id).or_else(|| store.history(id).ok()) else { continue };
            self.ancestors.insert(id, history.clone());
            holders.push(Holder { history, is_kin: false });
        }
        Ok(holders)
    }

    /// Takes the first of `pieces` and those that follow on from it. Returns how many.
    fn take_run(&mut self, offer: Offer<'_>, pieces: &[Piece], holders: &[Holder]) -> Result<usize> {
        let (run, mut stretch) = self.read_run(offer, pieces)?;
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let addresses = stretch.addresses(first.follows);
        let counted = first.after.checked_add(addresses.len() as u64);
        let head = addresses.last().copied().or(first.follows);
        if counted != Some(last.through) || head != Some(last.head) || (first.after == 0) != first.follows.is_none() {
            return Err(self.bad(offer, first, "its events are not those that its writer lists"));
        }
        let (place, shared) = self.place(offer, first, &addresses, holders);
        stretch.records.drain(..shared);
        let received = Received {
            remote: self.link.address.clone(),
            writer: offer.writer.to_string(),
            author: labels::author(first.author.as_ref().unwrap_or(&offer.entry.about.author)),
            after: first.after + shared as u64,
            through: last.through,
            head: last.head,
            revision: offer.entry.revision,
            is_withdrawn: false,
        };
        // A pack that an earlier pull has fetched is fetched again only if the store lacks something.
        let all = Vec::from_iter(run.iter().flat_map(Piece::files));
        let mut unseen = all.clone();
        unseen.retain(|hash| !self.fetched_packs.contains(hash));
        self.spool.fetch(self.link, offer.writer, &unseen)?;
        let mut stored = self.store(offer, &place, &stretch, &received, &all);
        if matches!(stored, Err(MissingObject { .. })) && unseen.len() < all.len() {
            self.spool.fetch(self.link, offer.writer, &all)?;
            stored = self.store(offer, &place, &stretch, &received, &all);
        }
        stored.map_err(|error| match error {
            MissingObject { .. } | BadTree { .. } | WrongHash { .. } | TooLarge { .. } => self.bad(offer, first, error),
            Exists { session } => jar_session::Error::failed(
                format!("another jar has just made session {session}"),
                "run `jar pull` again",
            )
            .into(),
            other => other.into(),
        })?;
        self.fetched_packs.extend(run.iter().flat_map(|piece| &piece.packs));
        self.note_arrival(offer, &place, stretch.records.len() as u64);
        Ok(run.len())
    }

    fn read_run<'p>(&mut self, offer: Offer<'_>, pieces: &'p [Piece]) -> Result<(&'p [Piece], Stretch)> {
        let follow_on = pieces
            .windows(2)
            .take_while(|pair| pair[1].follows == Some(pair[0].head) && pair[1].author == pair[0].author);
        let run = &pieces[..=follow_on.take(RUN_PIECES).count()];
        self.spool.fetch(self.link, offer.writer, &Vec::from_iter(run.iter().map(|piece| piece.events)))?;
        let mut stretch = Stretch::default();
        for (index, piece) in run.iter().enumerate() {
            self.spool.extend(&mut stretch, &piece.events)?;
            if stretch.records.iter().map(Vec::len).sum::<usize>() >= RUN_BYTES {
                return Ok((&run[..=index], stretch));
            }
        }
        Ok((run, stretch))
    }

    /// Also gives how many of the events are here already.
    fn place(&self, offer: Offer<'_>, first: &Piece, addresses: &[Hash], holders: &[Holder]) -> (Place, usize) {
        let seq_of = |shared: usize| first.after + shared as u64;
        let ranked = holders.iter().filter(|holder| first.after == 0 || reaches(holder, first)).map(|holder| {
            let counts = Vec::from_iter(1..=addresses.len());
            let shared = counts.partition_point(|n| holder.history.has_event(seq_of(*n), addresses[n - 1]));
            (shared, holder.is_kin && holder.history.head().0 == seq_of(shared) && seq_of(shared) > 0, holder)
        });
        // Of equals the first wins, which is the nearest.
        let best = ranked.rev().max_by_key(|(shared, ends_there, _)| (*shared, *ends_there));
        let (shared, parent) = match best {
            Some((shared, true, holder)) => return (Place::End(holder.history.id()), shared),
            Some((shared, _, holder)) => {
                let hash = addresses[..shared].last().copied().or(first.follows);
                (shared, hash.map(|hash| Point { session: holder.history.id(), seq: seq_of(shared), hash }))
            }
            None => (0, None),
        };
        let (about, library) = (&offer.entry.about, self.link.library);
        let (mut id, parting) = (about.id, addresses.get(shared).unwrap_or(&first.head));
        while library.store.has_session(id) {
            id = SessionId::derive(format!("{id} {parting}").as_bytes());
        }
        let cwd: std::path::PathBuf = library.project.root.join(&about.dir).components().collect();
        let header = Header::new(id, about.created_ms, library.project.key(), cwd);
        (Place::New(Header { parent, owner: about.owner, source: about.source.clone(), ..header }), shared)
    }

    fn store(
        &mut self,
        offer: Offer<'_>,
        place: &Place,
        stretch: &Stretch,
        received: &Received,
        parcels: &[Hash],
    ) -> jar_journal::Result<()> {
        let (store, about, objects) = (&self.pass, &offer.entry.about, self.spool.objects(parcels));
        let arrival = Arrival { stretch, received: received.clone(), objects: &objects, trail: &mut self.trail };
        match place {
            Place::End(id) => {
                // The log's branches read with the replacements that it is about to get.
                self.ancestors.clear();
                self.pass = store.for_new_pass();
                self.link.store().receive_more(*id, arrival)
            }
            Place::New(header) => {
                let pulled = Pulled {
                    author: received.author.clone(),
                    remote: received.remote.clone(),
                    writer: received.writer.clone(),
                    fork_of: Some(about.id).filter(|id| *id != header.id),
                    ..Pulled::default()
                };
                let grouping = labels::Grouping::of(offer, store);
                store.receive_new(header, arrival, |marks| {
                    marks.pulled = Some(pulled);
                    grouping.apply(marks);
                })
            }
        }
    }

    fn note_arrival(&mut self, offer: Offer<'_>, place: &Place, events: u64) {
        let original = offer.entry.about.id;
        let (id, change) = match place {
            Place::End(id) => (*id, Change::Grown),
            Place::New(header) if header.id == original => (original, Change::New),
            Place::New(header) => {
                self.kin.insert(header.id, vec![header.id]);
                (header.id, Change::Branched)
            }
        };
        if change != Change::Grown {
            self.kin.entry(original).or_default().push(id);
        }
        self.progress += 1;
        self.tell(id, change, offer, events);
    }

    fn bad(&self, offer: Offer<'_>, piece: &Piece, what: impl ToString) -> Error {
        damaged(&self.link.describe(&self.link.name(offer.writer, &piece.events)), what.to_string())
    }
}

/// Whether it has the event that `piece` follows.
fn reaches(holder: &Holder, piece: &Piece) -> bool {
    piece.follows.is_some_and(|address| holder.history.has_event(piece.after, address))
}
