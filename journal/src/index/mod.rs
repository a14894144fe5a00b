//! The indexes across sessions: tables of keys, and the shards of the text index.
//!
//! They are caches. Only those who search open them, and each brings them up to date from the catalog first.

mod database;
mod ledger;
mod shards;
mod shelf;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jar_hash::Hash;
pub use ledger::Ledger;
use serde::{Deserialize, Serialize};
pub use shards::{Contents, Draft, Shard, Shards};
pub use tables::{Index, Key, Posting, Table};

use crate::disk::{self, Access, File};
use crate::{CatalogRow, History, Result, SessionId, Store};

const LOCK: &str = "lock";
const TABLES: &str = "tables";
const TEXT: &str = "text";
const POLL: Duration = Duration::from_millis(2);

/// The sessions that an index is asked about.
struct Scope {
    store: Store,
    /// All that are not removed.
    listed: HashSet<SessionId>,
    /// Newest first.
    wanted: Vec<CatalogRow>,
}

/// How far an index has read a session.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Progress {
    first_seq: u64,
    seq: u64,
    address: Option<Hash>,
    updated_ms: i64,
}

impl Progress {
    fn through(history: &History, first_seq: u64, seq: u64) -> Result<Self> {
        let (head_seq, head_address) = history.head();
        let address = if seq == head_seq { head_address } else { Some(history.address(seq)?) };
        Ok(Self { first_seq, seq, address, updated_ms: history.updated_ms() })
    }
}

impl Scope {
    fn new(store: &Store, wanted: &mut dyn FnMut(&CatalogRow) -> bool) -> Result<Self> {
        let mut rows = store.catalog()?.collect::<Result<Vec<_>>>()?;
        let listed = rows.iter().map(|row| row.id).collect();
        rows.retain(wanted);
        Ok(Self { store: store.for_one_pass(), listed, wanted: rows })
    }

    /// A branch answers for its parent's events once the parent is removed.
    fn first_seq(&self, row: &CatalogRow) -> u64 {
        match row.parent {
            Some(parent) if self.listed.contains(&parent.session) => parent.seq + 1,
            _ => 1,
        }
    }

    fn is_current(&self, row: &CatalogRow, read: &Progress) -> bool {
        (read.first_seq, read.seq, read.updated_ms) == (self.first_seq(row), row.events, row.updated_ms)
    }

    /// Whether the log still holds the events that were read.
    fn continues(&self, row: &CatalogRow, history: &History, read: &Progress) -> bool {
        read.first_seq == self.first_seq(row) && history.address(read.seq).ok() == read.address
    }
}

/// The right to change `dir`. `None` if another process keeps it, or if the store cannot be written.
fn claim(dir: &Path, patience: Duration) -> Option<File> {
    disk::create_private_dir(dir).ok()?;
    disk::restrict_dir(dir).ok()?;
    let (lock, started) = (File::open_or_create(&dir.join(LOCK)).ok()?, Instant::now());
    while !lock.try_lock(Access::Exclusive).ok()? {
        if started.elapsed() > patience {
            return None;
        }
        std::thread::sleep(POLL);
    }
    Some(lock)
}

impl Store {
    fn index_dir(&self) -> PathBuf {
        self.cache_dir().join("index")
    }

    /// Nothing else would ever free what another version of jar kept here.
    fn tidy_index(&self) -> Result<()> {
        for name in disk::list(&self.index_dir())? {
            if ![LOCK, TABLES, TEXT].contains(&name.as_str()) {
                disk::remove_all(&self.index_dir().join(name))?;
            }
        }
        Ok(())
    }
}
