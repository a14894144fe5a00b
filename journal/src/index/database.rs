//! The index in sled. Postings and heads share one tree, so that a batch moves both or neither.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Entry, Posting};
use crate::disk::{self, Access, File};
use crate::{Error, Hash, SessionId, Store};

const CACHE_BYTES: u64 = 32 << 20;
const KEY_HASH_BYTES: usize = 16;
const HEADS: u8 = b'h';
const POSTINGS: u8 = b'p';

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
        if !lock.try_lock(Access::Exclusive)? {
            return Err(Unusable::Busy);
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

    /// Hashed, so that keys have one length and the index holds no text.
    fn postings_prefix(&self, key: &[u8]) -> Vec<u8> {
        [&self.section(POSTINGS)[..], &Hash::of(key).0[..KEY_HASH_BYTES]].concat()
    }

    pub(super) fn heads(&self) -> Result<HashMap<SessionId, Head>> {
        let decode = |(key, value): (sled::IVec, sled::IVec)| {
            Some((SessionId::from_bytes(*key.last_chunk()?)?, rmp_serde::from_slice(&value).ok()?))
        };
        self.tree.scan_prefix(self.section(HEADS)).map(|pair| decode(pair?).ok_or(Unusable::Damaged)).collect()
    }

    pub(super) fn find(&self, key: &[u8]) -> Result<Vec<Posting>> {
        self.tree.scan_prefix(self.postings_prefix(key)).keys().map(|key| posting(&key?)).collect()
    }

    pub(super) fn extend(&self, session: SessionId, head: &Head, entries: &[Entry]) -> Result<()> {
        let mut batch = sled::Batch::default();
        for (key, seq) in entries {
            batch.insert([&self.postings_prefix(key)[..], session.as_bytes(), &seq.to_be_bytes()].concat(), Vec::new());
        }
        batch.insert(self.head_key(session), rmp_serde::to_vec(head).expect("numbers always encode"));
        Ok(self.tree.apply_batch(batch)?)
    }

    pub(super) fn forget(&self, sessions: &HashSet<SessionId>) -> Result<()> {
        if sessions.is_empty() {
            return Ok(());
        }
        let mut batch = sled::Batch::default();
        for key in self.tree.scan_prefix(self.section(POSTINGS)).keys() {
            let key = key?;
            if sessions.contains(&posting(&key)?.session) {
                batch.remove(key);
            }
        }
        sessions.iter().for_each(|&session| batch.remove(self.head_key(session)));
        Ok(self.tree.apply_batch(batch)?)
    }

    pub(super) fn flush(&self) -> Result<()> {
        Ok(self.tree.flush().map(drop)?)
    }
}

fn posting(key: &[u8]) -> Result<Posting> {
    let (rest, seq) = key.split_last_chunk().ok_or(Unusable::Damaged)?;
    let session = rest.last_chunk().and_then(|id| SessionId::from_bytes(*id)).ok_or(Unusable::Damaged)?;
    Ok(Posting { session, seq: u64::from_be_bytes(*seq) })
}
