//! How the files of one directory are related. A fork need not name its source, but begins with the same row. A
//! subagent's `agent-*.jsonl` has its parent's session id.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use jar_journal::locked;

use super::records::Row;
use crate::lines::Lines;
use crate::outline::Fingerprint;

const LINES_TRIED: u64 = 64;

/// How the sessions of each directory begin, read once.
#[derive(Default)]
pub(crate) struct Relatives {
    openings: Mutex<HashMap<PathBuf, Arc<[Opening]>>>,
    /// Known from the names alone, so that a search for changes need open no file in the other directories.
    holds_subagents: Mutex<HashMap<PathBuf, bool>>,
}

struct Opening {
    path: PathBuf,
    first_row: Fingerprint,
    session: String,
    /// Copied rows keep their times, so the file's own age settles a tie.
    began: (Option<i64>, Option<SystemTime>),
}

impl Relatives {
    /// The ids of the rows in the older sessions that begin as the one at `path` does.
    pub(super) fn inherited_by(&self, path: &Path) -> HashSet<Fingerprint> {
        self.among(path, |own, openings| {
            let sources = openings.iter().filter(|other| {
                other.first_row == own.first_row
                    && other.session != own.session
                    && (other.began, &other.path) < (own.began, &own.path)
            });
            sources.filter_map(|source| row_ids(&source.path)).flatten().collect()
        })
    }

    /// The session beside the subagent at `path` that started it.
    pub(super) fn parent_of(&self, path: &Path) -> Option<PathBuf> {
        if !is_subagent(path) {
            return None;
        }
        self.among(path, |own, openings| Some(path.with_file_name(parent_in(openings, own)?.path.file_name()?)))
    }

    /// The subagents beside the session at `path` that it started.
    pub(super) fn subagents_of(&self, path: &Path) -> Vec<PathBuf> {
        let holds_subagents = |directory: &PathBuf| entries_of(directory).any(|entry| is_subagent(&entry));
        if !*locked(&self.holds_subagents).entry(path.with_file_name(".")).or_insert_with_key(holds_subagents) {
            return Vec::new();
        }
        self.among(path, |own, openings| {
            let is_own = |other: &&Opening| {
                (other.session == own.session || own.is_named(&other.session))
                    && is_subagent(&other.path)
                    && parent_in(openings, other).is_some_and(|parent| parent.path == own.path)
            };
            openings
                .iter()
                .filter(is_own)
                .filter_map(|child| Some(path.with_file_name(child.path.file_name()?)))
                .collect()
        })
    }

    /// Gives `find` the opening of `path`, if it has one, and all those of its directory.
    fn among<T: Default>(&self, path: &Path, find: impl FnOnce(&Opening, &[Opening]) -> T) -> T {
        let path = path.canonicalize().unwrap_or_default();
        let Some(directory) = path.parent() else { return T::default() };
        let read = || openings_in(directory).into();
        let openings = locked(&self.openings).entry(directory.to_owned()).or_insert_with(read).clone();
        openings.iter().find(|opening| opening.path == path).map(|own| find(own, &openings)).unwrap_or_default()
    }
}

impl Opening {
    fn is_named(&self, session: &str) -> bool {
        self.path.file_stem().is_some_and(|name| name == session)
    }
}

fn is_subagent(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"agent-"))
}

/// The name comes first, because a resumed session may begin with rows that have an older session's id.
fn parent_in<'a>(openings: &'a [Opening], subagent: &Opening) -> Option<&'a Opening> {
    let id = Some(&subagent.session).filter(|id| !id.is_empty())?;
    let sessions = || openings.iter().filter(|other| !is_subagent(&other.path));
    sessions().find(|other| other.is_named(id)).or_else(|| sessions().find(|other| other.session == *id))
}

fn entries_of(directory: &Path) -> impl Iterator<Item = PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn openings_in(directory: &Path) -> Vec<Opening> {
    let paths = entries_of(directory);
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|found| found == "jsonl") && path.is_file()).collect();
    paths.sort();
    paths.into_iter().filter_map(opening).collect()
}

fn opening(path: PathBuf) -> Option<Opening> {
    let (mut lines, mut first_ms) = (Lines::open(&path).ok()?, None);
    let created = path.metadata().and_then(|file| file.created().or_else(|_| file.modified())).ok();
    while let Some(line) = lines.next().ok()?.filter(|line| line.position.ordinal <= LINES_TRIED) {
        let text = line.text.unwrap_or_default();
        let Ok(row) = Row::parse(&text) else { continue };
        first_ms = first_ms.or_else(|| row.time_ms());
        if let Some(first_row) = row.id() {
            let session = row.session_id.text().into();
            return Some(Opening { path, first_row, session, began: (first_ms, created) });
        }
    }
    None
}

fn row_ids(path: &Path) -> Option<Vec<Fingerprint>> {
    let (mut lines, mut ids) = (Lines::open(path).ok()?, Vec::new());
    while let Some(line) = lines.next().ok()? {
        ids.extend(line.text.and_then(|text| Row::parse(&text).ok()?.id()));
    }
    Some(ids)
}
