//! Taking a stretch in. Its objects are stored first, then the marks and the map, and the events last and all at once.

use std::sync::Arc;

use jar_hash::Hash;

use super::{Needed, Reach, Received, Stretch, Trail};
use crate::redaction::{Redactions, WITHHELD_TREE};
use crate::writer::{PACKED_BODY_BYTES, expect_hash};
use crate::{Error, Header, History, Marks, Objects, PackWriter, Packs, RecordRef, Result, SessionId, Store};

/// Events from another store. They may come from anyone.
pub struct Arrival<'a> {
    pub stretch: &'a Stretch,
    /// Its `after` is where the log ends, and its `head` where the stretch must.
    pub received: Received,
    /// What came along, of which some may be replacements. The rest must be in this store's packs.
    pub objects: &'a dyn Objects,
    /// That of the arrivals before, so that what they continue too is not read again.
    pub trail: &'a mut Trail,
}

impl Store {
    /// Starts a log with these events. `mark` gives it its marks.
    pub fn receive_new(&self, header: &Header, arrival: Arrival<'_>, mark: impl FnOnce(&mut Marks)) -> Result<()> {
        let writer = self.create_bulk(header)?;
        // A pass may remember a parent that has since been collected. One that is here has all that it needs, and
        // the writer's lock keeps it so.
        if let Some(parent) = header.parent {
            self.open_log(parent.session)?;
        }
        let before = self.history_of(header.clone(), None)?;
        self.take_in(writer, &before, Redactions::default(), arrival, |marks| {
            *marks = Marks::default();
            mark(marks);
        })
    }

    /// Adds these events to a log. `Error::Leased` if another process is writing it.
    pub fn receive_more(&self, id: SessionId, arrival: Arrival<'_>) -> Result<()> {
        let writer = self.extend_bulk(id)?;
        if writer.head().0 != arrival.received.after {
            return Err(Error::Leased { session: id.to_string() });
        }
        let (before, map) = (self.history(id)?, Redactions::load(&self.imported_redactions_path(id))?);
        let received = joined(before.received()?);
        self.take_in(writer, &before, map, arrival, |marks| marks.received = received)
    }

    fn take_in(
        &self,
        mut writer: crate::BulkWriter,
        before: &History,
        map: Redactions,
        Arrival { stretch, received, objects, trail }: Arrival<'_>,
        mark: impl FnOnce(&mut Marks),
    ) -> Result<()> {
        self.packs().refresh()?;
        let (earlier, supply) = (trail.reach_of(before)?, Supply { came: objects, packs: self.packs() });
        let mut reach = Reach(earlier.0.clone());
        let erased = self.packs().redactions().refresh()?;
        let mut intake = Intake { supply, before, earlier, erased, map, packs: self.packs().writer() };
        for encoded in &stretch.records {
            let record = RecordRef::decode(encoded).ok_or_else(|| Error::WrongHash { hash: Hash::of(encoded) })?;
            for root in record.trees().filter(|root| stretch.withheld.contains(root)) {
                intake.replace(root, WITHHELD_TREE)?;
            }
            let mut bodies = Vec::new();
            for needed in reach.add(record, &supply, |root| stretch.withheld.contains(root))? {
                bodies.extend(intake.take(needed)?.map(|body| (needed.hash(), body)));
            }
            writer.append(&[record.to_record()], &bodies)?;
        }
        expect_hash(&received.head, writer.head().1.unwrap_or_default())?;
        intake.packs.commit()?;
        self.write_marks(writer.id(), |marks| {
            mark(marks);
            marks.cuts.extend(stretch.cuts.iter().filter(|seq| (received.after + 1..=received.through).contains(seq)));
            marks.received.push(received.clone());
            if let Some(pulled) = &mut marks.pulled {
                pulled.through_seq = received.through;
            }
        })?;
        intake.map.save(&self.imported_redactions_path(writer.id()))?;
        writer.finish().map(drop)
    }
}

/// Keeps the marks short, however many pulls a session has grown by.
fn joined(mut received: Vec<Received>) -> Vec<Received> {
    received.dedup_by(|next, last| {
        let as_one = Received { after: last.after, ..next.clone() };
        let follows =
            next.after == last.through && as_one == Received { through: next.through, head: next.head, ..last.clone() };
        if follows {
            *last = as_one;
        }
        follows
    });
    received
}

/// The bytes that have a hash, and never a replacement.
#[derive(Clone, Copy)]
struct Supply<'a> {
    came: &'a dyn Objects,
    packs: &'a Packs,
}

impl Objects for Supply<'_> {
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        if self.packs.is_known(hash) {
            return self.packs.object(hash);
        }
        let bytes = self.came.object(hash)?;
        if Hash::of(&bytes) == *hash { Ok(bytes) } else { Err(Error::MissingObject { hash: *hash }) }
    }
}

struct Intake<'a> {
    supply: Supply<'a>,
    before: &'a History,
    earlier: &'a Reach,
    erased: Arc<Redactions>,
    /// The session's own. No other session reads what a remote replaces.
    map: Redactions,
    packs: PackWriter,
}

impl Intake<'_> {
    /// Stores an object, or returns it if it belongs in the log.
    fn take(&mut self, needed: Needed) -> Result<Option<Arc<[u8]>>> {
        let (hash, is_tree) = (needed.hash(), matches!(needed, Needed::Tree(_)));
        if !is_tree && self.erased.covers(&hash) {
            // What was erased here does not come back.
            self.note(hash, self.erased.follow(hash));
        } else if !is_tree && self.supply.came.is_redacted(&hash) {
            self.replace(hash, &self.supply.came.object(&hash)?)?;
        } else if !is_tree && self.before.is_redacted(&hash) {
            // The session goes on reading it as it did.
        } else if matches!(needed, Needed::Body(_)) {
            let body = self.supply.object(&hash)?;
            if body.len() < PACKED_BODY_BYTES {
                return Ok(Some(body));
            }
            self.packs.put(&body)?;
        } else if !self.supply.packs.is_known(&hash) {
            self.packs.put(&self.supply.object(&hash)?)?;
        }
        Ok(None)
    }

    fn replace(&mut self, hash: Hash, replacement: &[u8]) -> Result<()> {
        let stored = Hash::of(replacement);
        if !self.erased.covers(&stored) && !self.supply.packs.is_known(&stored) {
            self.packs.put(replacement)?;
        }
        self.note(hash, self.erased.follow(stored));
        Ok(())
    }

    /// New events cannot change how the earlier ones read.
    fn note(&mut self, hash: Hash, stored: Hash) {
        if !self.earlier.has(hash) {
            self.map.0.insert(hash, stored);
        }
    }
}
