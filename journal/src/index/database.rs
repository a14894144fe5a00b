//! The index in sled. Runs and heads share one tree, so that a crash keeps writes in their order.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Key;
use super::run::{Draft, Run, find_in_bucket};
use crate::disk::{self, Access, File};
use crate::{Error, SessionId, Store};

const CACHE_BYTES: u64 = 32 << 20;
/// Another search is usually over well within this, and scanning the logs takes far longer.
const PATIENCE: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(2);
const HEADS: u8 = b'h';
const RUNS: u8 = b'r';
const BUCKETS: u8 = b'b';

pub(super) enum Unusable {
    /// Another process has it, or the store cannot be written.
    Busy,
    Damaged,
}

type Result<T> = std::result::Result<T, Unusable>;

impl From<Error> for Unusable {
    fn from(_: Error) -> Self {
        Self::Busy
    }
}

impl From<sled::Error> for Unusable {
    fn from(error: sled::Error) -> Self {
        // sled gives this failure no kind of its own.
        if error.to_string().contains("could not acquire lock") { Self::Busy } else { Self::Damaged }
    }
}

/// The part of a session that a table holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub first_seq: u64,
    pub seq: u64,
    pub address: Option<[u8; 32]>,
    pub updated_ms: i64,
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

pub(super) struct Database {
    tree: sled::Db,
    table: &'static str,
    /// Dropped after `tree`.
    _claim: Claim,
}

/// The right to use sled's directory, or to delete it.
struct Claim {
    directory: PathBuf,
    _lock: File,
}

impl Claim {
    fn take(store: &Store) -> Result<Self> {
        let home = store.cache_dir().join("index");
        disk::create_dir(&home)?;
        disk::restrict_dir(&home)?;
        let lock = File::open_or_create(&home.join("lock"))?;
        let started = Instant::now();
        while !lock.try_lock(Access::Exclusive)? {
            if started.elapsed() > PATIENCE {
                return Err(Unusable::Busy);
            }
            std::thread::sleep(POLL);
        }
        Ok(Self { directory: home.join("sled-0.34"), _lock: lock })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        restrict(&self.directory);
    }
}

/// sled goes by the umask. The directory above is closed already, so a failure here exposes nothing.
fn restrict(path: &Path) {
    let _ = fs::set_permissions(path, fs::Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }));
    fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| restrict(&entry.path()));
}

impl Database {
    pub(super) fn open(store: &Store, table: &'static str) -> Result<Self> {
        let claim = Claim::take(store)?;
        let config = sled::Config::new().path(&claim.directory).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        // sled asserts on some kinds of damage.
        let opened = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.open()));
        Ok(Self { tree: opened.map_err(|_| Unusable::Damaged)??, table, _claim: claim })
    }

    pub(super) fn discard(store: &Store) -> Result<()> {
        let claim = Claim::take(store)?;
        disk::remove_all(&claim.directory)?;
        Ok(())
    }

    fn section(&self, section: u8) -> Vec<u8> {
        [self.table.as_bytes(), &[0, section]].concat()
    }

    fn head_key(&self, session: SessionId) -> Vec<u8> {
        [&self.section(HEADS)[..], session.as_bytes()].concat()
    }

    fn run_key(&self, section: u8, number: u64) -> Vec<u8> {
        [&self.section(section)[..], &number.to_be_bytes()].concat()
    }

    fn bucket_key(&self, run: Run, bucket: u32) -> Vec<u8> {
        [&self.run_key(BUCKETS, run.number)[..], &bucket.to_be_bytes()].concat()
    }

    pub(super) fn heads(&self) -> Result<HashMap<SessionId, Head>> {
        let decode = |(key, value): (sled::IVec, sled::IVec)| {
            Some((SessionId::from_bytes(*key.last_chunk()?)?, rmp_serde::from_slice(&value).ok()?))
        };
        self.tree.scan_prefix(self.section(HEADS)).map(|pair| decode(pair?).ok_or(Unusable::Damaged)).collect()
    }

    pub(super) fn set_head(&self, session: SessionId, head: &Head) -> Result<()> {
        self.tree.insert(self.head_key(session), rmp_serde::to_vec(head).expect("numbers always encode"))?;
        Ok(())
    }

    pub(super) fn remove_head(&self, session: SessionId) -> Result<()> {
        Ok(self.tree.remove(self.head_key(session)).map(drop)?)
    }

    /// The events of `run` that have `key`.
    pub(super) fn find(&self, run: Run, key: Key) -> Result<Vec<u64>> {
        let bucket = self.tree.get(self.bucket_key(run, run.bucket_of(key.hash)))?;
        bucket.and_then(|bucket| find_in_bucket(&bucket, key)).ok_or(Unusable::Damaged)
    }

    /// In order.
    fn run_numbers(&self) -> Result<Vec<u64>> {
        let number = |key: sled::IVec| key.last_chunk().copied().map(u64::from_be_bytes).ok_or(Unusable::Damaged);
        self.tree.scan_prefix(self.section(RUNS)).keys().map(|key| number(key?)).collect()
    }

    pub(super) fn add_run(&self, draft: Draft) -> Result<Run> {
        let (run, buckets) = draft.into_buckets(self.run_numbers()?.last().map_or(0, |last| last + 1));
        self.tree.insert(self.run_key(RUNS, run.number), Vec::new())?;
        for (bucket, lists) in (0..).zip(buckets) {
            self.tree.insert(self.bucket_key(run, bucket), lists)?;
        }
        Ok(run)
    }

    pub(super) fn retain_runs(&self, kept: &HashSet<u64>) -> Result<()> {
        for number in self.run_numbers()?.into_iter().filter(|number| !kept.contains(number)) {
            for key in self.tree.scan_prefix(self.run_key(BUCKETS, number)).keys() {
                self.tree.remove(key?)?;
            }
            self.tree.remove(self.run_key(RUNS, number))?;
        }
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<()> {
        Ok(self.tree.flush().map(drop)?)
    }
}
