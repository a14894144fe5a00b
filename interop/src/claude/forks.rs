//! Finds what a fork copied. It need not name its source, but lies beside it and begins with the same row.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::records::Row;
use crate::lines::Lines;
use crate::outline::Fingerprint;

const LINES_TRIED: u64 = 64;

/// How the sessions of each directory begin, read once.
#[derive(Default)]
pub(crate) struct Relatives(RefCell<HashMap<PathBuf, Vec<Opening>>>);

struct Opening {
    path: PathBuf,
    first_row: Fingerprint,
    session: Fingerprint,
    /// Copied rows keep their times, so the file's own age settles a tie.
    began: (Option<i64>, Option<SystemTime>),
}

impl Relatives {
    /// The ids of the rows in the older sessions that begin as the one at `path` does.
    pub(super) fn inherited_by(&self, path: &Path) -> HashSet<Fingerprint> {
        let path = path.canonicalize().unwrap_or_default();
        let Some(directory) = path.parent() else { return HashSet::new() };
        let mut directories = self.0.borrow_mut();
        let openings = &*directories.entry(directory.to_owned()).or_insert_with(|| openings_in(directory));
        let Some(own) = openings.iter().find(|opening| opening.path == path) else { return HashSet::new() };
        let sources = openings.iter().filter(|other| {
            other.first_row == own.first_row
                && other.session != own.session
                && (other.began, &other.path) < (own.began, &own.path)
        });
        sources.filter_map(|source| row_ids(&source.path)).flatten().collect()
    }
}

fn openings_in(directory: &Path) -> Vec<Opening> {
    let paths = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .filter(|path| path.extension().is_some_and(|found| found == "jsonl") && path.is_file())
        .filter_map(opening)
        .collect()
}

fn opening(path: PathBuf) -> Option<Opening> {
    let (mut lines, mut first_ms) = (Lines::open(&path).ok()?, None);
    let created = path.metadata().and_then(|file| file.created().or_else(|_| file.modified())).ok();
    while let Some(line) = lines.next().ok()?.filter(|line| line.position.ordinal <= LINES_TRIED) {
        let text = line.text.unwrap_or_default();
        let Ok(row) = Row::parse(&text) else { continue };
        first_ms = first_ms.or_else(|| row.time_ms());
        if let Some(first_row) = row.id() {
            let session = Fingerprint::of(row.session_id.json());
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
