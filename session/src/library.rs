//! The sessions of a store as seen from one directory, and what a `REF` means there.

mod arrivals;
mod names;
mod reference;
mod removal;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use arrivals::Arrivals;
use jar_journal::Error::{Damaged, Lost};
use jar_journal::{Catalog, CatalogRow, History, SessionId, Store, open_bundle};
use jar_workspace::{Commit, Project};
pub use reference::{BUNDLE_EXTENSION, Found, Target};
pub use removal::RemovedSource;

use crate::{Error, Result, Session};

#[derive(Clone, Debug)]
pub struct Library {
    pub store: Store,
    pub project: Project,
    pub cwd: PathBuf,
}

/// A point in an open session.
#[derive(Clone)]
pub struct Located {
    pub session: Session,
    pub seq: u64,
    pub at_head: bool,
    /// It was named by its place in the list, which may have changed since the user looked.
    pub by_number: bool,
    pub is_bundle: bool,
}

/// A session, and how it stands to this project.
#[derive(Clone, Debug)]
pub struct Listed {
    pub row: CatalogRow,
    pub in_project: bool,
    /// Workers, archived sessions and those of other projects have none, nor a pulled one until the user goes on in it.
    pub number: Option<u64>,
}

impl Library {
    pub fn new(store: Store, project: Project, cwd: PathBuf) -> Self {
        Self { store, project, cwd }
    }

    /// For a command that reads many sessions: see [`Store::for_one_pass`].
    pub fn for_one_pass(&self) -> Self {
        Self { store: self.store.for_one_pass(), ..self.clone() }
    }

    /// What this project is called on remotes.
    pub fn shared_key(&self) -> Result<String> {
        self.project.shared_key(&self.store.cache_dir().join("first-commits")).map_err(|error| {
            let hint = "check that git works here; in a shallow clone, run `git fetch --unshallow`, or name the first \
                        commit with `git config jar.project COMMIT`";
            Error::failed(format!("cannot tell which project this is: {error}"), hint)
        })
    }

    /// Every session of the store, the last used first, read from the catalog as it is asked for.
    pub fn all(&self) -> Result<impl Iterator<Item = Result<Listed>>> {
        Ok(self.list(self.store.catalog()?))
    }

    /// Likewise, with each log of another agent's run on its own. The numbers mean nothing.
    pub fn all_with_parts(&self) -> Result<impl Iterator<Item = Result<Listed>>> {
        Ok(self.list(self.store.catalog()?.with_parts()))
    }

    fn list(&self, catalog: Catalog) -> impl Iterator<Item = Result<Listed>> {
        // Telling whose a key is can take system calls, and many sessions share each key.
        let (mut owned, mut numbered) = (HashMap::new(), 0);
        catalog.map(move |row| {
            let row = row?;
            // A log too damaged to name its project shows in every project, never in none.
            let owns = |key: &String| key.is_empty() || self.project.owns(key);
            let in_project = *owned.entry(row.project.clone()).or_insert_with_key(owns);
            let is_own = row.pulled.as_ref().is_none_or(|pulled| row.events > pulled.through_seq);
            let counts = in_project && is_own && row.owner.is_none() && !row.archived;
            numbered += u64::from(counts);
            Ok(Listed { row, in_project, number: counts.then_some(numbered) })
        })
    }

    /// Opens `SESSION[@SEQ]`.
    pub fn resolve(&self, reference: &str) -> Result<Located> {
        self.open(&self.find(reference)?)
    }

    pub fn open(&self, found: &Found) -> Result<Located> {
        let history = match &found.target {
            Target::Stored(id) => self.store.history(*id)?,
            Target::Bundle(path) => self.open_bundle(path)?,
        };
        locate(history, found)
    }

    /// Files that the bundle left to a git commit come from the repository here, or else the one that it lies in.
    pub fn open_bundle(&self, path: &Path) -> Result<History> {
        if path.is_dir() {
            return Err(Error::usage(
                format!("{} is a directory", path.display()),
                "name one bundle in it; only `jar replay --check`, `--rerun` and `jar import` take a directory",
            ));
        }
        let history = open_bundle(path)?;
        if let Some(base) = history.manifest().and_then(|manifest| manifest.base.as_deref()) {
            let beside = || Commit::open(&Project::discover(path.canonicalize().ok()?.parent()?).ok()?.root, base);
            if let Some(commit) = Commit::open(&self.project.root, base).or_else(beside) {
                history.set_base(Arc::new(commit));
            }
        }
        Ok(history)
    }

    /// Like [`Self::open`], but a log whose end is damaged or lost gives the events before the damage, and the error.
    pub fn open_readable(&self, found: &Found) -> Result<(Located, Option<Error>)> {
        match (self.open(found), &found.target) {
            (Err(damage @ Error::Journal(Damaged { .. } | Lost { .. })), Target::Stored(id)) => {
                match self.longest_prefix(*id).and_then(|history| locate(history, found).ok()) {
                    Some(located) => Ok((Located { at_head: false, ..located }, Some(damage))),
                    None => Err(damage),
                }
            }
            (opened, _) => Ok((opened?, None)),
        }
    }

    fn longest_prefix(&self, id: SessionId) -> Option<History> {
        let (mut longest, mut readable, mut unreadable) = (None, 0, u64::from(u32::MAX));
        while unreadable - readable > 1 {
            let seq = readable.midpoint(unreadable);
            // Opening reads only the heads of frames.
            match self.store.history_through(id, seq).and_then(|history| history.record(seq).map(|_| history)) {
                Ok(history) => (longest, readable) = (Some(history), seq),
                Err(_) => unreadable = seq,
            }
        }
        longest
    }
}

fn locate(history: History, found: &Found) -> Result<Located> {
    let (id, (head, _)) = (history.id(), history.head());
    if let Some(seq) = found.seq.filter(|seq| !(1..=head).contains(seq)) {
        let range = if head == 0 { "it has none".into() } else { format!("its events are 1 to {head}") };
        let hint = format!("leave `@{seq}` out for the latest event, or pick one from `jar replay {}`", found.target);
        return Err(Error::usage(format!("session {id} has no event {seq}: {range}"), hint));
    }
    let (seq, is_bundle) = (found.seq.unwrap_or(head), matches!(found.target, Target::Bundle(_)));
    Ok(Located { session: history.into(), seq, at_head: seq == head, by_number: found.by_number, is_bundle })
}
