//! The values of a project's env and key files: as they are on disk, as snapshots held them, and as calls showed them.

mod calls;
mod judge;
mod syntax;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use calls::Calls;
use encoding_rs::WINDOWS_1252;
use jar_events::Event;
use jar_hash::Hash;
use jar_journal::{EntryKind, Folds, Forks, History, Objects};
use jar_reducers::paths::{is_env_template, may_hold_secrets};
use judge::{Secrecy, has_random_part, judge};
use syntax::{Entry, of_file};

use super::needles::Needle;
use super::{MARKER, MIN_SPREAD_BYTES};
use crate::Session;
use crate::codec::from_record;
use crate::text::decode_text as decode;

pub(super) const KIND: &str = "env or key value";
/// A larger file with such a name is data of another kind.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Other people's files, in great numbers.
const PASSED_OVER: [&str; 6] = [".git", "node_modules", "site-packages", "__pycache__", ".cargo", ".rustup"];
/// A project may be a whole home directory. The levels nearest to its top come first.
const MAX_ENTRIES: usize = 500_000;

#[derive(Clone, Default)]
pub(super) struct Values {
    entries: BTreeSet<Entry>,
    /// The contents of the files.
    pub files: BTreeSet<Hash>,
    /// Output that is nothing but such a file.
    pub printed: BTreeSet<Hash>,
    /// Arguments and output that hold lines of one.
    pub quoting: BTreeSet<Hash>,
    /// The values of each template, by its content, with its file's name.
    templates: BTreeMap<Hash, (String, Vec<Entry>)>,
    /// The names of the files that were changed. A template among them may have been given real values.
    changed: BTreeSet<String>,
    /// The paths of the snapshots.
    paths: HashSet<String>,
    /// What says where the work was done: directories and commits.
    places: BTreeSet<String>,
    /// Values that turned out to be such names.
    ordinary: BTreeSet<String>,
}

impl Values {
    pub(super) fn on_disk(directories: &[PathBuf]) -> Self {
        let mut values = Self::default();
        for directory in directories {
            each_on_disk(directory, |path, content| values.add_file(path, Hash::of(content), content));
        }
        values
    }

    /// The contents of the env and key files and of their templates.
    pub(super) fn sources(&self) -> impl Iterator<Item = &Hash> {
        self.files.iter().chain(self.templates.keys())
    }

    /// It reads all of each session, since a later event may show what an earlier one held.
    ///
    /// What cannot be read teaches nothing. The export itself reports the damage, if it needs that part.
    pub(super) fn with_sessions(&self, sessions: &[&Session]) -> Self {
        let mut values = self.clone();
        let forks = Forks::of(sessions.iter().map(|session| (session.id(), session.history().header().parent)));
        let folds = Folds::of_objects(forks.clone());
        for session in sessions {
            values.add_session(session, &folds);
        }
        values.templates.retain(|_, (name, _)| !values.changed.contains(name));
        values.ordinary = values.find_ordinary(sessions, forks);
        values
    }

    fn add(&mut self, mut entries: Vec<Entry>) {
        entries.retain(|entry| !entry.value.contains(MARKER));
        self.entries.extend(entries);
    }

    fn add_file(&mut self, path: &str, hash: Hash, content: &[u8]) {
        let entries = || of_file(path, &decode(content).unwrap_or_default());
        if is_env_template(path) {
            self.templates.insert(hash, (file_name(path), entries()));
        } else if !content.trim_ascii().is_empty() {
            self.files.insert(hash);
            self.add(entries());
            // Whatever its encoding is, this reading spells the bytes that a copy or a command's output has.
            if str::from_utf8(content).is_err() && decode(content).is_some() && !content.contains(&0) {
                self.add(of_file(path, &WINDOWS_1252.decode_without_bom_handling(content).0));
            }
        }
    }

    fn add_session<'a>(&mut self, session: &'a Session, folds: &Folds<Calls<'a>>) {
        let (history, mut roots) = (session.history(), BTreeSet::new());
        self.places.insert(history.header().cwd.to_string_lossy().into_owned());
        let scanned = folds.fold(history, u64::MAX, Calls::new(session), |calls, seqs| {
            let mut calls = calls.continued_in(session);
            let scanned = history.scan(seqs, |seq, record| {
                roots.extend(record.trees());
                if let Ok(recorded) = from_record(seq, &record) {
                    self.changed.extend(recorded.event.file_changes().iter().map(|change| file_name(&change.path)));
                    if let Event::Snapshot(snapshot) = &recorded.event {
                        self.places.extend(snapshot.git_head.clone());
                        self.changed.extend(snapshot.private_changes.iter().map(|path| file_name(path)));
                    }
                    calls.take(&recorded, self);
                }
                ControlFlow::Continue(())
            });
            scanned.map(|()| calls)
        });
        scanned.ok();
        roots.retain(|root| !history.lacks_snapshot(root));
        if self.add_snapshots(history, roots.iter().copied()).is_err() {
            for root in roots {
                self.add_snapshots(history, [root]).ok();
            }
        }
    }

    fn add_snapshots(&mut self, history: &History, roots: impl IntoIterator<Item = Hash>) -> jar_workspace::Result<()> {
        let (objects, mut seen) = (history.for_restoring(u64::MAX), HashSet::new());
        jar_workspace::each_file(history, roots, |path, file| {
            let path = path.as_path().to_string_lossy().into_owned();
            if (may_hold_secrets(&path) || is_env_template(&path))
                && file.kind == EntryKind::File
                && seen.insert((path.clone(), file.hash))
            {
                match objects.object(&file.hash) {
                    Ok(content) if file.size <= MAX_FILE_BYTES => self.add_file(&path, file.hash, &content),
                    _ if is_env_template(&path) => {}
                    _ => _ = self.files.insert(file.hash),
                }
            }
            self.paths.insert(path);
        })
    }

    /// `MODEL=` and `BUCKET=` have values that also name things, and those names are part of the events themselves.
    fn find_ordinary(&self, sessions: &[&Session], forks: Forks) -> BTreeSet<String> {
        let with = |wanted| self.entries.iter().filter(move |entry| judge(&entry.name, &entry.value) == wanted);
        let is_place = |entry: &&Entry| {
            let is_file = || !has_random_part(&entry.value) && self.paths.contains(&entry.value);
            self.places.iter().any(|place| place.contains(&entry.value)) || is_file()
        };
        let mut ordinary = BTreeSet::from_iter(with(Secrecy::Sure).filter(is_place).map(|entry| entry.value.clone()));
        let likely = Vec::from_iter(with(Secrecy::Likely).map(|entry| &entry.value));
        let Ok(automaton) = AhoCorasick::new(&likely) else { return ordinary };
        let mut search = |bytes: &[u8]| {
            ordinary.extend(automaton.find_overlapping_iter(bytes).map(|hit| likely[hit.pattern().as_usize()].clone()));
        };
        self.paths.iter().chain(&self.places).for_each(|name| search(name.as_bytes()));
        let folds = Folds::new(forks);
        for history in sessions.iter().filter(|_| !likely.is_empty()).map(|session| session.history()) {
            let scanned = folds.fold(history, u64::MAX, (), |(), seqs| {
                history.scan(seqs, |_, record| {
                    search(record.payload);
                    ControlFlow::Continue(())
                })
            });
            scanned.ok();
        }
        ordinary
    }

    /// Whether these are the bytes of a template, which an env file may share.
    pub(super) fn is_template(&self, hash: &Hash) -> bool {
        self.templates.contains_key(hash)
    }

    pub(super) fn of_templates(&self) -> BTreeSet<Vec<u8>> {
        self.templates.values().flat_map(|(_, entries)| entries).map(|entry| entry.value.clone().into_bytes()).collect()
    }

    /// What to look for in any text, or with `is_quoting` in one that holds lines of the files.
    pub(super) fn needles(&self, is_quoting: bool) -> Vec<Needle> {
        let (examples, mut hunted, mut needles) = (self.of_templates(), BTreeSet::new(), Vec::new());
        for Entry { name, lead, value, is_guess } in &self.entries {
            let standing = match judge(name, value) {
                _ if examples.contains(value.as_bytes()) && !has_random_part(value) => continue,
                standing if self.ordinary.contains(value) && judge::names_a_secret(name) => {
                    standing.min(Secrecy::Named)
                }
                _ if self.ordinary.contains(value) => Secrecy::Plain,
                Secrecy::Likely if *is_guess && value.len() < MIN_SPREAD_BYTES => Secrecy::Named,
                standing => standing,
            };
            if standing >= Secrecy::Likely {
                hunted.insert(value);
            } else if !lead.is_empty() && (is_quoting || standing == Secrecy::Named) {
                needles.extend(Needle::words_of(lead, value, KIND));
            }
        }
        for value in hunted {
            let is_short = value.len() < MIN_SPREAD_BYTES;
            needles.extend(if is_short {
                Needle::words_of("", value, KIND)
            } else {
                Needle::all_of(value.as_bytes(), KIND)
            });
        }
        needles
    }
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_owned()
}

/// Visits each env or key file and each template, ignored or not, with its path below `root`.
fn each_on_disk(root: &Path, mut visit: impl FnMut(&str, &[u8])) {
    let (mut pending, mut seen) = (VecDeque::from([PathBuf::new()]), 0);
    while let Some(directory) = pending.pop_front() {
        for entry in fs::read_dir(root.join(&directory)).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), directory.join(entry.file_name()));
            let name = name.to_string_lossy();
            seen += 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if seen < MAX_ENTRIES && !PASSED_OVER.contains(&&*name) {
                    pending.push_back(path);
                }
            } else if (may_hold_secrets(&name) || is_env_template(&name))
                && let Some(content) = read(&entry.path())
            {
                visit(&path.to_string_lossy(), &content);
            }
        }
    }
}

/// A link is followed. A pipe is not opened, since that might never end.
fn read(path: &Path) -> Option<Vec<u8>> {
    let facts = path.metadata().ok()?;
    if facts.is_file() && facts.len() <= MAX_FILE_BYTES { fs::read(path).ok() } else { None }
}
