//! A session as it may be shared. The store is not changed.

use std::collections::BTreeSet;

use jar_journal::{Hash, Objects, Replacements, SessionId};
use jar_workspace::{Commit, RelPath};

use super::finder::{Finder, Found};
use super::inventory::{Inventory, Role};
use super::{events_holding, known, spreading, tally};
use crate::session::WorkerPart;
use crate::{Result, Session};

const LEFT_OUT: &str = "[redacted: an env or key file]\n";

/// What a view lacks.
#[derive(Debug, Default)]
pub struct Removed {
    found: Found,
    /// Prompts, responses and tool output that had a secret.
    pub texts: u64,
    /// Files that had one.
    pub files: BTreeSet<RelPath>,
    /// Env and key files, of which nothing but the name and size is left.
    pub left_out: BTreeSet<RelPath>,
    /// Events that still hold a secret, outside their bodies.
    pub stuck_seqs: Vec<u64>,
    /// The same of its workers.
    pub stuck_in_workers: Vec<(SessionId, u64)>,
}

impl Removed {
    /// As in "2 API keys, 1 URL password". Empty if none was found.
    pub fn secrets(&self) -> String {
        tally(&self.found)
    }
}

/// `session` without the credentials and the env and key files of its events up to `seq`. Later events are as they were.
pub fn redacted_view(session: &Session, seq: u64, known_keys: &[String]) -> Result<(Session, Removed)> {
    Contents::of(session, seq, &[], true)?.redacted(known_keys)
}

/// What an export of a session would hold.
pub struct Contents<'a> {
    session: &'a Session,
    seq: u64,
    workers: &'a [WorkerPart],
    inventory: Inventory,
}

impl<'a> Contents<'a> {
    pub fn of(session: &'a Session, seq: u64, workers: &'a [WorkerPart], with_files: bool) -> Result<Self> {
        let mut inventory = Inventory::of(session.history(), ..=seq, with_files)?;
        for part in workers {
            inventory.add(part.session.history(), part.inherited_seq() + 1..=part.seq, with_files)?;
        }
        Ok(Self { session, seq, workers, inventory })
    }

    /// The commits that were checked out, in order.
    pub fn git_heads(&self) -> &[String] {
        &self.inventory.git_heads
    }

    pub fn paths(&self) -> BTreeSet<&RelPath> {
        self.inventory.files.values().flatten().collect()
    }

    /// Drops the files that `base` has.
    pub fn leave_to(&mut self, base: &Commit) {
        self.inventory.files.retain(|hash, _| !base.has(hash));
    }

    pub fn redacted(&self, known_keys: &[String]) -> Result<(Session, Removed)> {
        let (history, mut literals) = (self.session.history(), known(known_keys));
        let mut removed = Removed::default();
        let mut replacements = self.replace(&Finder::new(&literals, true), &mut removed.found)?;
        if !removed.found.is_empty() {
            literals.extend(spreading(removed.found.clone()));
            replacements = self.replace(&Finder::new(&literals, true), &mut removed.found)?;
        }
        let narrow = Finder::new(&literals, false);
        removed.stuck_seqs = events_holding(history, ..=self.seq, &narrow)?;
        for part in self.workers {
            let stuck = events_holding(part.session.history(), part.inherited_seq() + 1..=part.seq, &narrow)?;
            removed.stuck_in_workers.extend(stuck.into_iter().map(|seq| (part.session.id(), seq)));
        }
        for (hash, paths) in &self.inventory.files {
            if self.is_left_out(hash) {
                replacements.insert(*hash, LEFT_OUT.as_bytes().into());
                removed.left_out.extend(paths.iter().cloned());
            } else if replacements.contains_key(hash) {
                removed.files.extend(paths.iter().cloned());
            }
        }
        removed.texts = replacements.keys().filter(|hash| self.inventory.bodies.contains_key(hash)).count() as u64;
        Ok((history.with_replacements(replacements).into(), removed))
    }

    fn replace(&self, finder: &Finder, found: &mut Found) -> Result<Replacements> {
        let mut replacements = Replacements::new();
        for (hash, role) in self.inventory.objects() {
            let in_worker = |error| self.workers.iter().find_map(|part| part.session.object(&hash).ok()).ok_or(error);
            let replacement = role.redact(finder, &self.session.history().object(&hash).or_else(in_worker)?, found);
            replacements.extend(replacement.map(|bytes| (hash, bytes.into())));
        }
        Ok(replacements)
    }

    fn is_left_out(&self, hash: &Hash) -> bool {
        let is_in = |kind: fn(&str) -> bool| {
            self.inventory.files[hash].iter().any(|path| kind(&path.as_path().to_string_lossy()))
        };
        self.inventory.filled.contains(hash)
            && self.inventory.bodies.get(hash) != Some(&Role::Opaque)
            && is_in(jar_reducers::paths::may_hold_secrets)
            && !is_in(jar_reducers::paths::is_env_template)
    }
}
