//! Reading what is left of a damaged session. Only what passes its checks is taken, and no damaged file is changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use jar_hash::Hash;

use crate::frame::Frame;
use crate::limits::MAX_LOST_EVENTS;
use crate::recovery::{self, SEARCH_BYTES};
use crate::redaction::Redactions;
use crate::source::{Source, Window};
use crate::{EntryKind, Header, Objects, Pin, Point, Record, Ref, Result, SessionId, Store};

const LOST_FILE: &[u8] = b"[this file was lost to damage]\n";

/// A session and its ancestors as one chain with holes, in memory.
pub struct Salvage {
    /// `None` if it is damaged.
    pub header: Option<Header>,
    /// The events that can be read together with all that they name, by their numbers.
    pub records: BTreeMap<u64, Record>,
    /// The kinds of those that can be read, but name a body or a directory that cannot.
    pub incomplete: BTreeMap<u64, String>,
    /// The last event that is known to have existed.
    pub last_seq: u64,
    /// What follows the last frame that could be recognised. It held an unknown number of events.
    pub tail_bytes: u64,
    pub lost_files: Vec<LostFile>,
    store: Store,
    bodies: HashMap<Hash, Vec<u8>>,
    redactions: Redactions,
    snapshots_omitted_through: u64,
    foreign_through: Option<u64>,
    /// As [`crate::History::cuts`] gives them. One log can no longer show where a branch began.
    cuts: BTreeSet<u64>,
    /// Whether each object that has been looked at can be read.
    readable: HashMap<Hash, bool>,
    whole_trees: HashSet<Hash>,
    _store_lock: Pin,
}

/// One version of a file, at the first snapshot that holds it. It reads as a redacted file does.
#[derive(Debug, PartialEq, Eq)]
pub struct LostFile {
    pub seq: u64,
    pub path: PathBuf,
}

/// Damage is expected here. Any other failure says nothing about what is readable, so it ends the attempt.
fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_damage() => Ok(None),
        other => other.map(Some),
    }
}

fn frames_of(source: &Source) -> Result<Vec<Frame>> {
    let mut frames = Vec::new();
    for from in (0..source.len()).step_by(SEARCH_BYTES as usize) {
        frames.extend(recovery::heads_within(source, from, source.len().min(from + SEARCH_BYTES))?);
    }
    Ok(frames)
}

fn records_of(frame: &Frame, window: &mut Window<'_>) -> Result<Vec<Record>> {
    let section = frame.read_records(window)?;
    let records = frame.records(window, &section)?;
    frame.addresses(window, &records)?;
    Ok(records.iter().map(|record| record.to_record()).collect())
}

impl Store {
    pub fn salvage(&self, id: SessionId) -> Result<Salvage> {
        let head = self.head(id);
        let source = Source::open(&self.log_path(id))?.ok_or_else(|| self.no_log(id))?;
        let mut salvage = Salvage {
            _store_lock: self.lock_shared()?,
            header: None,
            records: BTreeMap::new(),
            incomplete: BTreeMap::new(),
            last_seq: 0,
            tail_bytes: 0,
            lost_files: Vec::new(),
            store: self.clone(),
            bodies: HashMap::new(),
            redactions: Redactions::default(),
            snapshots_omitted_through: 0,
            foreign_through: None,
            cuts: BTreeSet::new(),
            readable: HashMap::new(),
            whole_trees: HashSet::new(),
        };
        self.packs().redactions().refresh()?;
        let own = salvage.read_log(id, &source, u64::MAX)?;
        (salvage.header, salvage.last_seq, salvage.tail_bytes) = (own.header, own.last_seq, source.len() - own.end);
        let (mut next, mut through, mut seen) = (own.parent, u64::MAX, HashSet::from([id]));
        if let Some(head) = head.filter(|head| head.seq > own.last_seq) {
            // The head tells what the tail held, and whom a log continued that was cut down to nothing.
            (salvage.last_seq, salvage.tail_bytes) = (head.seq, 0);
            next = head.header.parent;
            salvage.header = Some(head.header);
        }
        while let Some(cut) = next.filter(|cut| seen.insert(cut.session)) {
            let Some(source) = Source::open(&self.log_path(cut.session))? else { break };
            through = through.min(cut.seq);
            salvage.cuts.insert(through);
            next = salvage.read_log(cut.session, &source, through)?.parent;
        }
        if salvage.last_seq.saturating_sub(salvage.records.len() as u64) > MAX_LOST_EVENTS {
            return Err(source.damaged(0, &format!("more than {MAX_LOST_EVENTS} of its events are missing")));
        }
        salvage.set_aside_incomplete()?;
        Ok(salvage)
    }

    /// For a branch whose header is lost: a session that has the event which its first frame continues.
    fn holder_of(&self, first: &Frame, branch: SessionId) -> Result<Option<Point>> {
        let Some(hash) = first.parent else { return Ok(None) };
        let mut others = self.session_ids()?.into_iter().filter(|id| *id != branch);
        Ok(others.find_map(|id| self.history(id).ok()?.point(first.first_seq - 1).ok().filter(|at| at.hash == hash)))
    }
}

/// What could be learned of one log.
struct Outline {
    header: Option<Header>,
    parent: Option<Point>,
    last_seq: u64,
    /// Of the last whole frame.
    end: u64,
}

impl Salvage {
    fn read_log(&mut self, id: SessionId, source: &Source, through: u64) -> Result<Outline> {
        let (header, start) = unless_damaged(Header::read(source))?.unzip();
        let mut frames = frames_of(source)?;
        frames.retain(|frame| frame.end() <= source.len());
        let mut window = Window::new(source, 0);
        for frame in frames.iter().filter(|frame| frame.first_seq <= through) {
            let records = unless_damaged(records_of(frame, &mut window))?.unwrap_or_default();
            self.records.extend((frame.first_seq..=through).zip(records));
            unless_damaged(frame.each_body(&mut window, |hash, body| drop(self.bodies.insert(hash, body.into()))))?;
        }
        let imported = unless_damaged(Redactions::load(&self.store.imported_redactions_path(id)))?;
        self.redactions.0.extend(imported.unwrap_or_default().0);
        let marks = unless_damaged(self.store.marks(id))?.unwrap_or_default();
        self.snapshots_omitted_through =
            marks.snapshots_omitted_through.min(through).max(self.snapshots_omitted_through);
        self.cuts.extend(marks.cuts.iter().filter(|seq| **seq <= through));
        let received = marks.received.iter().map(|received| received.through);
        let foreign = received.chain(marks.foreign_through).chain(header.as_ref().and_then(Header::bundled_through));
        self.foreign_through = foreign.map(|seq| seq.min(through)).chain(self.foreign_through).max();
        let parent = match (&header, frames.first()) {
            (Some(header), _) => header.parent,
            (None, Some(first)) => self.store.holder_of(first, id)?,
            (None, None) => None,
        };
        let last_seq = frames.last().map_or(parent.map_or(0, |point| point.seq), |frame| frame.tip.seq);
        Ok(Outline { header, parent, last_seq, end: frames.last().map_or(start.unwrap_or(0), Frame::end) })
    }

    fn set_aside_incomplete(&mut self) -> Result<()> {
        for (seq, record) in std::mem::take(&mut self.records) {
            let mut is_whole = true;
            for reference in &record.refs {
                is_whole &= match reference {
                    Ref::Body(hash) => self.bodies.contains_key(&self.stored_as(hash)) || self.is_packed(hash)?,
                    Ref::Tree(root) => self.keeps_snapshot(*root, seq)?,
                    Ref::Session(_) => true,
                };
            }
            if is_whole {
                self.records.insert(seq, record);
            } else {
                self.incomplete.insert(seq, record.kind);
            }
        }
        Ok(())
    }

    fn stored_as(&self, hash: &Hash) -> Hash {
        self.redactions.stored_as(hash, Some(&self.store))
    }

    fn is_packed(&mut self, hash: &Hash) -> Result<bool> {
        if !self.readable.contains_key(hash) {
            let object = unless_damaged(self.store.packs().object(&self.stored_as(hash)))?;
            self.readable.insert(*hash, object.is_some());
        }
        Ok(self.readable[hash])
    }

    /// A snapshot can do without a file's contents, but not without a directory: a restore would delete its files.
    fn keeps_snapshot(&mut self, root: Hash, seq: u64) -> Result<bool> {
        let (mut stack, mut visited) = (vec![(PathBuf::new(), root)], HashSet::new());
        while let Some((directory, hash)) = stack.pop() {
            if self.whole_trees.contains(&hash) || !visited.insert(hash) {
                continue;
            }
            let Some(tree) = unless_damaged(self.store.packs().tree(&hash))? else {
                let was_left_out =
                    hash == root && (seq <= self.snapshots_omitted_through || self.redactions.withholds(&root));
                self.whole_trees.extend(was_left_out.then_some(root));
                return Ok(was_left_out);
            };
            for entry in tree.entries {
                let path = directory.join(&*String::from_utf8_lossy(&entry.name));
                if entry.kind == EntryKind::Dir {
                    stack.push((path, entry.hash));
                } else if !self.is_packed(&entry.hash)?
                    && self.redactions.0.insert(entry.hash, Hash::of(LOST_FILE)) != Some(Hash::of(LOST_FILE))
                {
                    self.lost_files.push(LostFile { seq, path });
                }
            }
        }
        self.whole_trees.extend(visited);
        Ok(true)
    }

    /// Writes `records` as a new session that needs no other log. They may name the salvaged bodies, and `added`.
    pub fn save(mut self, header: &Header, records: impl IntoIterator<Item = Record>, added: &[u8]) -> Result<()> {
        self.bodies.insert(Hash::of(added), added.into());
        let mut writer = self.store.create_bulk(header)?;
        writer.is_use = true;
        for record in records {
            let stored: Vec<_> = record.refs.iter().filter_map(|to| Some(self.stored_as(&to.body()?))).collect();
            let bodies: Vec<_> = stored.iter().filter_map(|hash| self.bodies.remove_entry(hash)).collect();
            writer.append(&[record], &bodies)?;
        }
        if !self.lost_files.is_empty() {
            let packs = self.store.packs().writer();
            packs.put(LOST_FILE)?;
            packs.commit()?;
        }
        self.redactions.include(&self.store);
        self.redactions.save(&self.store.imported_redactions_path(header.id))?;
        writer.finish()?;
        if self.snapshots_omitted_through > 0 || !self.cuts.is_empty() || self.foreign_through.is_some() {
            self.store.update_marks(header.id, |marks| {
                marks.snapshots_omitted_through = self.snapshots_omitted_through;
                marks.foreign_through = self.foreign_through;
                marks.cuts = self.cuts.iter().copied().collect();
            })?;
        }
        Ok(())
    }
}
