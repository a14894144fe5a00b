//! A sled database, which admits one process at a time.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::Error;
use crate::disk::{self, File};

const SLED: &str = "sled-0.34";
const CACHE_BYTES: u64 = 32 << 20;
/// Each opening fills the rest of the last segment with zeros, and syncs it.
const SEGMENT_BYTES: usize = 128 << 10;
/// Another process is usually done well within this, and doing without takes far longer.
const PATIENCE: Duration = Duration::from_millis(250);
/// sled's threads may hold its own lock a little longer than the database lives.
const LONGEST_CLOSING: Duration = Duration::from_secs(5);

pub(super) enum Unusable {
    /// Another process has it, or the store cannot be written.
    Busy,
    Damaged,
}

pub(super) type Result<T> = std::result::Result<T, Unusable>;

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

pub(super) struct Database {
    pub sled: sled::Db,
    /// Dropped after `sled`.
    _claim: Claim,
}

/// The right to use the database, or to delete it.
struct Claim {
    dir: PathBuf,
    _lock: File,
}

impl Claim {
    fn take(home: &Path) -> Result<Self> {
        let lock = super::claim(home, PATIENCE).ok_or(Unusable::Busy)?;
        Ok(Self { dir: home.join(super::TABLES), _lock: lock })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        restrict(&self.dir.join(SLED));
    }
}

/// sled goes by the umask. The directory above is closed already, so a failure here exposes nothing.
fn restrict(path: &Path) {
    let _ = fs::set_permissions(path, fs::Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }));
    fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| restrict(&entry.path()));
}

impl Database {
    pub(super) fn open(home: &Path) -> Result<Self> {
        let claim = Claim::take(home)?;
        disk::create_dir(&claim.dir)?;
        let config = sled::Config::new().path(claim.dir.join(SLED)).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        let config = config.segment_size(SEGMENT_BYTES);
        let began = Instant::now();
        loop {
            // sled asserts on some kinds of damage.
            let opened = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.open()));
            match opened.map_err(|_| Unusable::Damaged)?.map_err(Unusable::from) {
                Err(Unusable::Busy) if began.elapsed() < LONGEST_CLOSING => std::thread::sleep(super::POLL),
                opened => return Ok(Self { sled: opened?, _claim: claim }),
            }
        }
    }

    pub(super) fn discard(home: &Path) -> Result<()> {
        let claim = Claim::take(home)?;
        disk::remove_all(&claim.dir)?;
        Ok(())
    }
}
