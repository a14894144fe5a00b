//! Consecutive events of one log, checked once for all the sessions that have them.

use std::cell::{Cell, RefCell};
use std::ops::{ControlFlow, RangeInclusive};
use std::rc::Rc;

use jar_hash::Hash;
use rayon::prelude::*;

use super::{HashSet, Problem};
use crate::frame::Frame;
use crate::reach::Reached;
use crate::segment::Segment;
use crate::source::Window;
use crate::{Error, History, Point, Ref, Result};

/// An event, by its place in a log.
#[derive(Clone, Copy)]
pub(super) struct Site {
    offset: u64,
    pub(super) seq: u64,
}

impl Site {
    pub(super) fn problem(self, history: &History, error: Error) -> Problem {
        let path = history.segment_of(self.seq).map(|segment| segment.source.path().to_owned());
        Problem::new(error, &path.unwrap_or_default(), self.offset, Some(self.seq))
    }
}

pub(super) struct Snapshot {
    pub(super) site: Site,
    pub(super) root: Hash,
    /// What it added to those before it, once all its trees have been read.
    pub(super) reached: Option<Vec<Reached>>,
}

#[derive(Default)]
pub(super) struct Piece {
    before: Option<Rc<Piece>>,
    is_continued: Cell<bool>,
    /// With those before it.
    pub(super) events: u64,
    pub(super) bodies: u64,
    /// `None` if the frames could not be followed that far.
    last_frame: Option<Frame>,
    in_log: HashSet<Hash>,
    named: HashSet<Hash>,
    pub(super) damage: Vec<Problem>,
    /// Events that name another session's event wrongly.
    pub(super) disagreements: Vec<Problem>,
    /// The bodies that it is the first to name, and that no log holds so far.
    pub(super) elsewhere: Vec<(Site, Hash)>,
    /// Those that are not known to be intact.
    pub(super) snapshots: RefCell<Vec<Snapshot>>,
}

/// One at a time, since a chain may be deeper than the stack.
impl Drop for Piece {
    fn drop(&mut self) {
        while let Some(mut unshared) = self.before.take().and_then(Rc::into_inner) {
            self.before = unshared.before.take();
        }
    }
}

/// What an intact frame holds.
struct Contents {
    events: u64,
    bodies: Vec<Hash>,
    references: Vec<(Site, Ref)>,
}

impl Piece {
    /// `inherited` has every body of the pieces that others continue, so that few are looked for in them.
    pub(super) fn read(
        history: &History,
        seqs: RangeInclusive<u64>,
        before: Option<Rc<Self>>,
        inherited: &mut HashSet<Hash>,
    ) -> Self {
        let mut piece = Self::default();
        if let Some(before) = &before {
            (piece.events, piece.bodies) = (before.events, before.bodies);
            if !before.is_continued.replace(true) {
                inherited.extend(before.in_log.iter().chain(&before.named));
            }
        }
        piece.before = before;
        let Some(segment) = history.segment_of(*seqs.start()) else { return piece };
        let frames = piece.frames(history, &segment, &seqs);
        let check = |(site, frame): &(Site, Frame)| (*site, check_frame(&segment, *site, frame, &seqs));
        let checked: Vec<_> = frames.par_iter().map(check).collect();
        let bodies = checked.iter().filter_map(|(_, contents)| Some(contents.as_ref().ok()?.bodies.len())).sum();
        piece.in_log.reserve(bodies);
        piece.named.reserve(bodies);
        let mut references = Vec::new();
        for (site, contents) in checked {
            match contents {
                Ok(contents) => {
                    piece.events += contents.events;
                    piece.in_log.extend(contents.bodies);
                    references.push(contents.references);
                }
                Err(error) => piece.damage.push(site.problem(history, error)),
            }
        }
        for (site, reference) in references.into_iter().flatten() {
            match reference {
                Ref::Body(hash) => piece.name(site, hash, inherited),
                Ref::Tree(root) => piece.snapshots.get_mut().push(Snapshot { site, root, reached: None }),
                Ref::Session(point) => piece.disagreements.extend(disagreement(history, &segment, site, point)),
            }
        }
        piece
    }

    /// From this one to the oldest.
    pub(super) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |piece| piece.before.as_deref())
    }

    /// Whether a log holds the body, here or earlier.
    pub(super) fn holds(&self, hash: &Hash, inherited: &HashSet<Hash>) -> bool {
        self.in_log.contains(hash)
            || (inherited.contains(hash) && self.chain().any(|piece| piece.in_log.contains(hash)))
    }

    fn name(&mut self, site: Site, hash: Hash, inherited: &HashSet<Hash>) {
        if !self.named.insert(hash) {
            return;
        }
        if inherited.contains(&hash) && self.chain().skip(1).any(|piece| piece.named.contains(&hash)) {
            return;
        }
        self.bodies += 1;
        if !self.holds(&hash, inherited) {
            self.elsewhere.push((site, hash));
        }
    }

    /// Walks the frames' heads, which checks their links.
    fn frames(&mut self, history: &History, segment: &Segment, seqs: &RangeInclusive<u64>) -> Vec<(Site, Frame)> {
        let (first, mut frames) = (*seqs.start(), Vec::new());
        let mut next = Site { offset: segment.start, seq: segment.first_seq() };
        if first > next.seq {
            let Some(reached) = self.before.as_ref().and_then(|before| before.last_frame) else { return frames };
            // The link from that frame is yet to be checked. If the log has been repacked since, all are.
            if segment.seek(first - 1).is_ok_and(|frame| frame == reached) {
                next = Site { offset: reached.offset, seq: reached.first_seq };
            }
        }
        let walked = segment.each_frame(next.seq..=*seqs.end(), |frame, _| {
            if frame.tip.seq >= first {
                frames.push((next, *frame));
            }
            next = Site { offset: frame.end(), seq: frame.tip.seq.saturating_add(1) };
            Ok(ControlFlow::Continue(()))
        });
        match walked {
            Ok(_) => self.last_frame = frames.last().map(|(_, frame)| *frame),
            Err(error) => self.damage.push(next.problem(history, error)),
        }
        frames
    }
}

/// Another session may be absent or shorter, as after an import, but it may not disagree.
fn disagreement(history: &History, segment: &Segment, site: Site, point: Point) -> Option<Problem> {
    let Point { session, seq, hash } = point;
    if history.0.store.as_ref()?.history(session).ok()?.address(seq).ok()? == hash {
        return None;
    }
    let what = format!("event {seq} of session {session} is not the one that it names");
    Some(site.problem(history, segment.source.damaged(site.offset, &what)))
}

fn check_frame(segment: &Segment, site: Site, frame: &Frame, seqs: &RangeInclusive<u64>) -> Result<Contents> {
    let mut window = Window::new(&segment.source, (frame.end() - frame.offset) as usize);
    let section = frame.read_records(&mut window)?;
    let records = frame.records(&window, &section)?;
    frame.addresses(&window, &records)?;
    let mut contents = Contents { events: 0, bodies: Vec::new(), references: Vec::new() };
    frame.each_body(&mut window, |hash, _| contents.bodies.push(hash))?;
    frame.check_trailer(&mut window)?;
    for (seq, record) in (frame.first_seq..=frame.tip.seq).zip(records).filter(|(seq, _)| seqs.contains(seq)) {
        contents.events += 1;
        contents.references.extend(record.refs().map(|reference| (Site { seq, ..site }, reference)));
    }
    Ok(contents)
}
