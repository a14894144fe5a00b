//! Are the bytes intact? Every checksum, address and reachable object is checked, on all cores.

mod piece;

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fmt, io};

use jar_hash::Hash;
use piece::{Piece, Site, Snapshot};
use rayon::prelude::*;

use crate::reach::{self, Reached};
use crate::{Error, Folds, Forks, History, Objects, SessionId, Store};

/// These sets hold every body of a session, and are filled on one core.
type HashSet<T> = std::collections::HashSet<T, foldhash::fast::RandomState>;

#[derive(Debug, Default)]
pub struct Report {
    pub events: u64,
    /// Distinct bodies that the events name.
    pub bodies: u64,
    /// Trees and files, less those that the same `Verifier` had already found intact.
    pub trees: u64,
    pub files: u64,
    /// Snapshots that a bundle left out.
    pub omitted_snapshots: u64,
    /// An unfinished write after the last event. It was never acknowledged, so it is not a problem.
    pub torn_bytes: u64,
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct Problem {
    /// Where the damage is; for a missing object, where the event that names it is.
    pub path: PathBuf,
    pub offset: u64,
    /// The first event affected, where that is known.
    pub seq: Option<u64>,
    pub error: Error,
}

impl Problem {
    /// `path` and `offset` serve when the error has no place of its own.
    fn new(error: Error, path: &Path, offset: u64, seq: Option<u64>) -> Self {
        let (path, offset) = match &error {
            Error::Damaged { path, offset, .. } => (path.clone(), *offset),
            Error::Io { path, .. } | Error::Newer { path, .. } | Error::Lost { path, .. } => (path.clone(), 0),
            _ => (path.to_owned(), offset),
        };
        Self { path, offset, seq, error }
    }

    /// The same problem in a log, for another session that has its events.
    fn again(&self) -> Self {
        let error = match &self.error {
            Error::Damaged { path, offset, what } => Error::damaged(path, *offset, what),
            Error::Io { action, path, cause } => {
                Error::io(action, path)(io::Error::new(cause.kind(), cause.to_string()))
            }
            other => Error::damaged(&self.path, self.offset, other.to_string()),
        };
        Self { path: self.path.clone(), offset: self.offset, seq: self.seq, error }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(seq) = self.seq {
            write!(f, "event {seq}: ")?;
        }
        match self.error {
            Error::Damaged { .. } | Error::Io { .. } | Error::Newer { .. } | Error::Lost { .. } => {
                write!(f, "{}", self.error)
            }
            _ => write!(f, "{} (named in {} at byte {})", self.error, self.path.display(), self.offset),
        }
    }
}

/// Verifies one history, in a store or a bundle.
pub fn verify(history: &History) -> Report {
    Verifier::default().history(history)
}

/// Verifies many sessions of one store. The events and the snapshots that they share are read once, and what is wrong
/// with those is reported for each.
#[derive(Default)]
pub struct Verifier {
    pieces: Folds<Option<Rc<Piece>>>,
    /// Every body that is held or named by a piece which another continues.
    inherited: HashSet<Hash>,
    /// Bodies that were read from the packs.
    packed: HashSet<Hash>,
    /// Trees and files of the sessions that had no problem.
    intact: HashSet<Reached>,
    unreadable_files: HashSet<Hash>,
    absent_roots: HashSet<Hash>,
}

impl Verifier {
    /// For the sessions that have these forks.
    pub fn new(forks: Forks) -> Self {
        Self { pieces: Folds::new(forks), ..Self::default() }
    }

    /// Like [`Self::history`], but a log that does not open, or a damaged head, is a problem in the report.
    pub fn session(&mut self, store: &Store, id: SessionId) -> Report {
        let problem = |error| Problem::new(error, &store.log_path(id), 0, None);
        let mut report = match store.history(id) {
            Ok(history) => self.history(&history),
            Err(error) => Report { problems: vec![problem(error)], ..Report::default() },
        };
        report.problems.extend(store.read_head(id).err().map(problem));
        report
    }

    pub fn history(&mut self, history: &History) -> Report {
        // A bundle must hold its own objects.
        let mut report = if history.0.store.is_some() { self.check(history) } else { Self::default().check(history) };
        let mut places = HashSet::default();
        report.problems.sort_by_key(|problem| problem.seq);
        report.problems.retain(|problem| places.insert(problem.error.to_string()));
        report
    }

    fn check(&mut self, history: &History) -> Report {
        let mut report = Report { torn_bytes: history.torn_bytes(), ..Report::default() };
        if let Some(store) = &history.0.store {
            history.each_marked(store, |segment, marks| {
                report.problems.extend(marks.err().map(|error| Problem::new(error, segment.source.path(), 0, None)));
            });
            report.problems.reverse();
        }
        let Ok(newest) = self.pieces.fold(history, u64::MAX, None, |before, seqs| {
            Ok::<_, Infallible>(Some(Rc::new(Piece::read(history, seqs, before, &mut self.inherited))))
        });
        let Some(newest) = newest else { return report };
        (report.events, report.bodies) = (newest.events, newest.bodies);
        let mut pieces = Vec::from_iter(newest.chain());
        pieces.reverse();
        report.problems.extend(pieces.iter().flat_map(|piece| &piece.damage).map(Problem::again));
        self.bodies(history, &pieces, &mut report);
        // What came from a remote names sessions as another store had them.
        let disagreements = || pieces.iter().flat_map(|piece| &piece.disagreements);
        if disagreements().next().is_some() && !history.is_pulled() {
            report.problems.extend(disagreements().map(Problem::again));
        }
        let seen = self.snapshots(history, &pieces, &mut report);
        if report.problems.is_empty() && report.omitted_snapshots == 0 {
            self.intact.extend(seen);
            for piece in pieces {
                piece.snapshots.borrow_mut().retain(|snapshot| snapshot.reached.is_none());
            }
        }
        report
    }

    /// Those that no log holds. A branch may read another replacement for one than its parent does.
    fn bodies(&mut self, history: &History, pieces: &[&Piece], report: &mut Report) {
        let is_in_logs = |hash| pieces.last().is_some_and(|newest| newest.holds(hash, &self.inherited));
        let elsewhere = pieces.iter().flat_map(|piece| &piece.elsewhere);
        let unread = elsewhere.filter(|(_, hash)| !self.packed.contains(&history.stored_as(hash)) && !is_in_logs(hash));
        let unread = Vec::from_iter(unread.copied());
        let failed = read_all(history, &unread, report);
        if let Some(store) = &history.0.store {
            let read =
                unread.iter().filter(|(_, hash)| !failed.contains(hash)).map(|(_, hash)| history.stored_as(hash));
            self.packed.extend(read.filter(|stored| store.packs().is_known(stored)));
        }
    }

    /// Returns what it visited.
    fn snapshots(&mut self, history: &History, pieces: &[&Piece], report: &mut Report) -> HashSet<Reached> {
        // Damaged marks have been reported with their log.
        let omitted_through = history.snapshots_omitted_through().unwrap_or(0);
        let (mut seen, mut files) = (HashSet::default(), Vec::new());
        for piece in pieces {
            for Snapshot { site, root, reached } in &mut *piece.snapshots.borrow_mut() {
                if reached.is_none() && self.is_omitted(history, root, site.seq, omitted_through) {
                    // A private tree never leaves with a bundle, so nothing is amiss.
                    if site.seq <= omitted_through {
                        report.omitted_snapshots += u64::from(seen.insert(Reached::Tree(*root)));
                    }
                    continue;
                }
                let mut is_new = |found: Reached| !self.intact.contains(&found) && seen.insert(found);
                let (objects, was_read) = match reached.as_deref() {
                    Some(known) => (Vec::from_iter(known.iter().copied().filter(|found| is_new(*found))), true),
                    None => {
                        let (objects, errors) = reach::walk(history, *root, is_new);
                        if errors.is_empty() && !self.absent_roots.contains(root) {
                            *reached = Some(objects.clone());
                        }
                        report.problems.extend(errors.into_iter().map(|error| site.problem(history, error)));
                        (objects, false)
                    }
                };
                for object in objects {
                    let Reached::Blob(hash) = object else {
                        report.trees += 1;
                        continue;
                    };
                    report.files += 1;
                    if !was_read || self.unreadable_files.contains(&hash) {
                        files.push((*site, hash));
                    }
                }
            }
        }
        self.unreadable_files.extend(read_all(history, &files, report));
        seen
    }

    /// [`History::omits`], which looks for each root once.
    fn is_omitted(&mut self, history: &History, root: &Hash, seq: u64, omitted_through: u64) -> bool {
        if self.absent_roots.contains(root) {
            return seq <= omitted_through || history.withholds(root);
        }
        history.omits(root, seq, omitted_through) && self.absent_roots.insert(*root)
    }
}

/// Reading an object checks it against its address. Returns those that failed.
fn read_all(history: &History, objects: &[(Site, Hash)], report: &mut Report) -> HashSet<Hash> {
    let read = |(site, hash): &(Site, Hash)| Some((*hash, site.problem(history, history.object(hash).err()?)));
    let (failed, problems): (Vec<_>, Vec<_>) = objects.par_iter().filter_map(read).unzip();
    report.problems.extend(problems);
    failed.into_iter().collect()
}

impl Store {
    /// Reads every byte of every pack, whether or not a session needs it.
    pub fn verify_packs(&self) -> Vec<Problem> {
        let damage = self.packs().check().unwrap_or_else(|error| vec![error]);
        damage.into_iter().map(|error| Problem::new(error, self.root(), 0, None)).collect()
    }
}
