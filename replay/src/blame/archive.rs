//! What the project's sessions hold, each part read once. Only a few logs are open at a time.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use jar_events::Bodies;
use jar_events::diff::{Author, FileStatus};
use jar_hash::Hash;
use jar_journal::{Index, Objects, Posting, SessionId, Store};
use jar_session::changes::Comparison;
use jar_session::{Error, Library, Result, Session};
use jar_workspace::{RelPath, Renames, lookup};
use rayon::prelude::*;

use super::keys::{PATHS, Phrase, path_key};
use super::outline::{Call, Outline, Step};
use super::text::{Text, changed_phrases};
use crate::Cause;

/// An open session holds a descriptor for its own log, and shares its ancestors.
const MAX_OPEN_SESSIONS: usize = 16;
/// A line that more changes than this have added tells nothing of where it came from.
const MAX_HITS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Before,
    After,
}

pub(super) struct Archive<'a> {
    pub library: &'a Library,
    pub index: Index,
    pass: Store,
    /// The last used comes last.
    open: VecDeque<Session>,
    outlines: HashMap<SessionId, Arc<Outline>>,
    timelines: HashMap<RelPath, Arc<[Arc<Step>]>>,
    files: HashMap<(Hash, RelPath), Arc<Text>>,
    renames: HashMap<Place, HashMap<RelPath, RelPath>>,
    phrases: HashMap<(Place, RelPath), [HashSet<u64>; 2]>,
    causes: HashMap<(Place, bool), Arc<Cause>>,
    left_out: HashSet<SessionId>,
    pub warnings: Vec<String>,
    starved: Option<String>,
}

/// An event.
type Place = (SessionId, u64);

fn place(step: &Step) -> Place {
    (step.session, step.seq)
}

fn tree(step: &Step, side: Side) -> Hash {
    if side == Side::Before { step.before.tree.0 } else { step.after.tree.0 }
}

/// A file that is not there is empty.
fn read(session: &Session, tree: Hash, path: &RelPath) -> Result<Text> {
    Ok(match lookup(session.history(), tree, path)? {
        Some(file) => Text::stored(file.hash, session.history().object(&file.hash)?),
        None => Text::of(b""),
    })
}

/// EMFILE and ENFILE, which have the same numbers on every Unix and come wrapped in errors of several crates.
fn lacks_descriptors(error: &str) -> bool {
    error.contains("(os error 24)") || error.contains("(os error 23)")
}

impl<'a> Archive<'a> {
    pub(super) fn open(library: &'a Library) -> Result<Self> {
        let mut owned = HashMap::new();
        let index = library.store.index(PATHS, |row| {
            *owned.entry(row.project.clone()).or_insert_with_key(|key| library.project.owns(key))
        })?;
        let (open, outlines, timelines, files, renames, phrases, causes, left_out, warnings, starved) =
            Default::default();
        Ok(Self {
            library,
            index,
            pass: library.store.for_one_pass(),
            open,
            outlines,
            timelines,
            files,
            renames,
            phrases,
            causes,
            left_out,
            warnings,
            starved,
        })
    }

    /// An answer that lacks lines only because no file could be opened would pass for the truth.
    pub(super) fn finish(&mut self) -> Result<()> {
        for error in self.index.take_unreadable() {
            self.leave_out("a session", &error.to_string());
        }
        match &self.starved {
            Some(cause) => Err(Error::failed(cause, "allow more open files, as with `ulimit -n 4096`")),
            None => Ok(()),
        }
    }

    fn leave_out(&mut self, what: &str, error: &str) {
        if lacks_descriptors(error) {
            self.starved = Some(error.into());
        }
        self.warnings.push(format!("{what} was left out: {error}"));
    }

    fn session(&mut self, id: SessionId) -> Result<Session> {
        let known = self.open.iter().position(|session| session.id() == id).and_then(|at| self.open.remove(at));
        if self.open.len() >= MAX_OPEN_SESSIONS {
            self.open.pop_front();
        }
        let session = match known {
            Some(known) => known,
            None => Session::open(&self.pass, id).or_else(|_| {
                self.open.clear();
                Session::open(&self.pass, id)
            })?,
        };
        self.open.push_back(session.clone());
        Ok(session)
    }

    /// `None`, with one warning for each session, if it fails.
    pub(super) fn with<T>(&mut self, id: SessionId, work: impl FnOnce(&Session) -> Result<T>) -> Option<T> {
        match self.session(id).and_then(|session| work(&session)) {
            Ok(done) => return Some(done),
            Err(error) if self.left_out.insert(id) || lacks_descriptors(&error.to_string()) => {
                self.leave_out(&id.to_string(), &error.to_string());
            }
            Err(_) => {}
        }
        None
    }

    /// One that holds this event. It is empty if the session cannot be read.
    pub(super) fn outline(&mut self, at: Posting) -> Arc<Outline> {
        if let Some(known) = self.outlines.get(&at.session).filter(|known| known.first_seq <= at.seq) {
            return known.clone();
        }
        let outline = self.with(at.session, |session| {
            // A branch answers for its parent's events once the parent is removed.
            Outline::of(session, if at.seq > session.inherited_seq() { session.inherited_seq() + 1 } else { 1 })
        });
        let outline = Arc::new(outline.unwrap_or_default());
        self.outlines.insert(at.session, outline.clone());
        outline
    }

    /// Oldest first.
    pub(super) fn steps(&mut self, postings: Vec<Posting>) -> Vec<Arc<Step>> {
        let mut steps: Vec<_> =
            postings.into_iter().filter_map(|at| self.outline(at).steps.get(&at.seq).cloned()).collect();
        steps.sort_by_key(|step| step.order);
        // Branches of a removed session each list its events.
        steps.dedup_by(|a, b| a.order == b.order && a.after.root == b.after.root);
        steps
    }

    /// The steps that changed `path`, oldest first.
    pub(super) fn timeline(&mut self, path: &RelPath) -> Arc<[Arc<Step>]> {
        if let Some(known) = self.timelines.get(path) {
            return known.clone();
        }
        let postings = self.index.find(path_key(&path.to_string()));
        let steps: Arc<[_]> = self.steps(postings).into();
        self.timelines.insert(path.clone(), steps.clone());
        steps
    }

    /// Reads the versions of `path` side by side. What fails here fails again when it is needed.
    pub(super) fn read_ahead(&mut self, path: &RelPath) {
        for steps in self.timeline(path).chunk_by(|a, b| a.session == b.session) {
            let mut trees: Vec<_> = steps.iter().map(|step| tree(step, Side::After)).collect();
            trees.retain(|tree| !self.files.contains_key(&(*tree, path.clone())));
            if trees.len() > 1
                && let Ok(session) = self.session(steps[0].session)
            {
                let read = |tree: Hash| Some(((tree, path.clone()), Arc::new(read(&session, tree, path).ok()?)));
                self.files.par_extend(trees.into_par_iter().filter_map(read));
            }
        }
    }

    pub(super) fn text(&mut self, step: &Step, side: Side, path: &RelPath) -> Option<Arc<Text>> {
        let key = (tree(step, side), path.clone());
        if let Some(known) = self.files.get(&key) {
            return Some(known.clone());
        }
        let text = Arc::new(self.with(step.session, |session| read(session, key.0, path))?);
        self.files.insert(key, text.clone());
        Some(text)
    }

    /// The files to which the step gave this content.
    pub(super) fn paths_with(&mut self, step: &Step, content: Hash) -> Vec<RelPath> {
        let has_it = |session: &Session, path: &RelPath| matches!(lookup(session.history(), step.after.tree.0, path), Ok(Some(file)) if file.hash == content);
        let find = |session: &Session| Ok(step.paths().filter(|path| has_it(session, path)).collect());
        self.with(step.session, find).unwrap_or_default()
    }

    /// The file's name before the step, if the step renamed it.
    pub(super) fn former_path(&mut self, step: &Step, path: &RelPath) -> Option<RelPath> {
        let has = |status| step.after.changes.iter().any(|change| change.status == status);
        if !has(FileStatus::Added) || !has(FileStatus::Deleted) {
            return None;
        }
        if !self.renames.contains_key(&place(step)) {
            let changes = self.with(step.session, |session| {
                let plain = Comparison::new(session.history(), step.before.capture(), step.after.capture());
                Comparison { renames: Renames::Similar, line_counts: false, ..plain }.raw()
            })?;
            let renames = changes.into_iter().filter_map(|change| Some((change.path, change.renamed_from?)));
            self.renames.insert(place(step), renames.collect());
        }
        self.renames[&place(step)].get(path).cloned()
    }

    /// The events that added or removed a line with all of these phrases.
    pub(super) fn hits(&mut self, kind: Phrase, probes: &[u64], is_wanted: impl Fn(&Posting) -> bool) -> Vec<Posting> {
        let mut keys = probes.iter().map(|phrase| kind.key(*phrase));
        let mut hits = keys.next().map(|key| self.index.find(key)).unwrap_or_default();
        hits.retain(is_wanted);
        while !hits.is_empty()
            && let Some(key) = keys.next()
        {
            let others = self.index.find(key);
            hits.retain(|hit| others.binary_search(hit).is_ok());
        }
        if hits.len() > MAX_HITS { Vec::new() } else { hits }
    }

    /// The files in which the step added or removed this phrase.
    pub(super) fn paths_of(&mut self, step: &Step, kind: Phrase, phrase: u64) -> Vec<RelPath> {
        let mut paths: Vec<_> = step.paths().collect();
        paths.retain(|path| {
            let key = (place(step), path.clone());
            if !self.phrases.contains_key(&key) {
                let sides = self.text(step, Side::Before, path).zip(self.text(step, Side::After, path));
                let phrases = sides.map(|(old, new)| changed_phrases(&old, &new)).unwrap_or_default();
                self.phrases.insert(key.clone(), phrases.map(HashSet::from_iter));
            }
            self.phrases[&key][usize::from(kind == Phrase::Added)].contains(&phrase)
        });
        paths
    }

    /// The sessions of the worker whose changes the step applied. Without its journal, the lines are the merge's own.
    pub(super) fn merged_sessions(&mut self, step: &Step) -> Vec<SessionId> {
        let Some((worker, point)) = step.merged else { return Vec::new() };
        let logs = self.with(step.session, |session| match session.worker_at(worker, point) {
            Ok(part) => Ok(part.session.history().lineage()),
            Err(error) if lacks_descriptors(&error.to_string()) => Err(error),
            Err(_) => Ok(Vec::new()),
        });
        logs.into_iter().flatten().filter(|(log, _)| log.owner.is_some()).map(|(log, _)| log.id).collect()
    }

    /// Of the step's change to `path`. `is_guess` if only a little text ties a line to it.
    pub(super) fn cause(&mut self, step: &Step, path: &RelPath, is_guess: bool) -> Option<Arc<Cause>> {
        let by = step.after.author_of(&path.to_string());
        let uncertain = is_guess || matches!(by, Author::Uncertain { .. });
        self.remembered(place(step), uncertain, |session| {
            let cause = match &step.call {
                Some(call) => cause_of(session, call)?,
                None => Cause::of(session, step.seq, &by)?,
            };
            Ok(Cause { uncertain, ..cause })
        })
        .filter(|cause| cause.tool.is_some())
    }

    /// Of the imported edit at this event.
    pub(super) fn imported_cause(&mut self, at: Posting) -> Option<Arc<Cause>> {
        let call = self.outline(at).imported.get(&at.seq)?.clone();
        self.remembered((at.session, at.seq), false, |session| Ok(Cause { rebuilt: true, ..cause_of(session, &call)? }))
    }

    fn remembered(
        &mut self,
        at: Place,
        uncertain: bool,
        make: impl FnOnce(&Session) -> Result<Cause>,
    ) -> Option<Arc<Cause>> {
        if let Some(known) = self.causes.get(&(at, uncertain)) {
            return Some(known.clone());
        }
        let cause = Arc::new(self.with(at.0, make)?);
        self.causes.insert((at, uncertain), cause.clone());
        Some(cause)
    }
}

fn cause_of(session: &Session, call: &Call) -> Result<Cause> {
    let prompt = call.prompt.map(|(_, text)| session.text(text)).transpose()?;
    Cause::of_call(session, call.seq, &call.event, prompt)
}
