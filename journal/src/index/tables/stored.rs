//! A table on disk. sled maps each session to its runs, which never change and so are plain files.
//!
//! With an entry in sled for each key, a table is many times as large and as slow to make: see docs/dev/format.md.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Key;
use super::run::{Draft, Run, find_in_file};
use crate::index::database::{Database, Result, Unusable};
use crate::index::{Progress, TABLES};
use crate::source::Source;
use crate::{SessionId, Store, disk};

/// The part of a session that a table holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub read: Progress,
    pub parts: Vec<Part>,
}

/// Where a run has some consecutive events of a session.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Part {
    pub run: Run,
    pub first_event: u64,
    pub first_seq: u64,
    pub events: u64,
}

impl Head {
    pub(super) fn runs(&self) -> impl Iterator<Item = Run> {
        self.parts.iter().map(|part| part.run)
    }
}

pub(super) struct StoredTable {
    database: Database,
    table: &'static str,
    runs_dir: PathBuf,
}

impl StoredTable {
    pub(super) fn open(store: &Store, table: &'static str) -> Result<Self> {
        let home = store.index_dir();
        Ok(Self { database: Database::open(&home)?, table, runs_dir: home.join(TABLES).join(table) })
    }

    fn prefix(&self) -> Vec<u8> {
        [self.table.as_bytes(), &[0]].concat()
    }

    fn head_key(&self, session: SessionId) -> Vec<u8> {
        [&self.prefix()[..], session.as_bytes()].concat()
    }

    fn run_path(&self, run: Run) -> PathBuf {
        self.runs_dir.join(run.number.to_string())
    }

    pub(super) fn heads(&self) -> Result<HashMap<SessionId, Head>> {
        let decode = |(key, value): (sled::IVec, sled::IVec)| {
            Some((SessionId::from_bytes(*key.last_chunk()?)?, rmp_serde::from_slice(&value).ok()?))
        };
        self.database.sled.scan_prefix(self.prefix()).map(|pair| decode(pair?).ok_or(Unusable::Damaged)).collect()
    }

    pub(super) fn set_head(&self, session: SessionId, head: &Head) -> Result<()> {
        self.database.sled.insert(self.head_key(session), rmp_serde::to_vec(head).expect("numbers always encode"))?;
        Ok(())
    }

    pub(super) fn remove_head(&self, session: SessionId) -> Result<()> {
        Ok(self.database.sled.remove(self.head_key(session)).map(drop)?)
    }

    /// The events of `run` that have `key`.
    pub(super) fn find(&self, run: Run, key: Key) -> Result<Vec<u64>> {
        let file = Source::open(&self.run_path(run)).ok().flatten();
        file.and_then(|file| find_in_file(&file, run, key)).ok_or(Unusable::Damaged)
    }

    /// Its number is random, so that a head that outlives its run in a crash cannot be taken to name a later one.
    pub(super) fn add_run(&self, draft: Draft) -> Result<Run> {
        let (run, bytes) = draft.into_file(getrandom::u64().map_err(|_| Unusable::Busy)?);
        disk::create_dir(&self.runs_dir)?;
        disk::publish(&self.run_path(run), &bytes)?;
        Ok(run)
    }

    pub(super) fn retain_runs(&self, kept: &HashSet<u64>) -> Result<()> {
        let is_kept = |name: &String| name.parse().is_ok_and(|number| kept.contains(&number));
        for name in disk::list(&self.runs_dir)?.iter().filter(|name| !is_kept(name)) {
            disk::remove(&self.runs_dir.join(name))?;
        }
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<()> {
        Ok(self.database.sled.flush().map(drop)?)
    }
}
