//! The files of the text index: shards, which never change, and a manifest that says which events each has.
//!
//! Readers take no lock. Nothing is synced, since every byte is under a checksum and can be made again.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{LOCK, Progress, TEXT};
use crate::disk::{self, File, Temp};
use crate::source::Source;
use crate::{Error, Result, SessionId, Store, block};

const MANIFEST: &str = "manifest";
/// Every update adds a shard. When more than so many fall in one of these classes of size, they are made again as one.
const MAX_ALIKE: usize = 8;
const SIZE_CLASSES: [Range<u64>; 3] = [0..64 << 10, 64 << 10..512 << 10, 512 << 10..4 << 20];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    format: u32,
    /// By their numbers, which are random, so that none is ever taken for an earlier one.
    pub shards: BTreeMap<u64, Listing>,
    /// In the order of their events. Never empty.
    pub parts: BTreeMap<SessionId, Vec<Part>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Listing {
    pub bytes: u64,
    /// All whose text it has, whether or not a part still names it.
    pub sessions: Vec<SessionId>,
}

/// The documents of some consecutive events of a session. If there are none, `shard` means nothing.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Part {
    pub shard: u64,
    pub documents: Range<u32>,
    pub read: Progress,
}

impl Manifest {
    fn read(dir: &Path) -> Option<Self> {
        block::read_last(&Source::open(&dir.join(MANIFEST)).ok()??, 0, MANIFEST).ok()
    }

    /// An empty one, if it is missing, damaged or of another format.
    pub(super) fn load(dir: &Path, format: u32) -> Self {
        match Self::read(dir) {
            Some(manifest) if manifest.format == format => manifest,
            _ => Self { format, ..Self::default() },
        }
    }

    pub(super) fn progress(&self, session: SessionId) -> Option<Progress> {
        Some(self.parts.get(&session)?.last()?.read)
    }

    pub(super) fn add_part(&mut self, session: SessionId, part: Part) {
        let parts = self.parts.entry(session).or_default();
        match parts.last_mut() {
            Some(last) if part.documents.is_empty() => last.read = part.read,
            _ => parts.push(part),
        }
    }

    /// Each session then counts as read only up to its first part in a shard that is gone. True if any went.
    pub(super) fn drop_shards(&mut self, is_void: &dyn Fn(u64, &Listing) -> bool) -> bool {
        let before = self.shards.len();
        self.shards.retain(|number, listing| !is_void(*number, listing));
        let has_dropped = self.shards.len() < before;
        if has_dropped {
            let is_kept = |part: &&Part| part.documents.is_empty() || self.shards.contains_key(&part.shard);
            for parts in self.parts.values_mut() {
                parts.truncate(parts.iter().take_while(is_kept).count());
            }
            self.parts.retain(|_, parts| !parts.is_empty());
        }
        has_dropped
    }

    pub(super) fn drop_scattered(&mut self) {
        for class in SIZE_CLASSES {
            if self.shards.values().filter(|listing| class.contains(&listing.bytes)).count() > MAX_ALIKE {
                self.drop_shards(&|_, listing| class.contains(&listing.bytes));
            }
        }
    }

    pub(super) fn drop_unused(&mut self) {
        let parts = self.parts.values().flatten().filter(|part| !part.documents.is_empty());
        let used: HashSet<u64> = parts.map(|part| part.shard).collect();
        self.shards.retain(|number, _| used.contains(number));
    }
}

pub(super) fn shard_name(number: u64) -> String {
    format!("{number:016x}")
}

/// The right to change the files.
pub(super) struct Shelf {
    dir: PathBuf,
    lock: File,
}

impl Shelf {
    pub(super) fn claim(store: &Store, patience: Duration) -> Option<Self> {
        let dir = store.text_index_dir();
        let lock = super::claim(&dir, patience)?;
        store.tidy_index().ok()?;
        Some(Self { dir, lock })
    }

    /// Whoever erases text deletes the lock first and the other files then. So what was read before an erasure
    /// either finds the lock gone, or loses its file.
    pub(super) fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let temp = Temp::create(&self.dir)?;
        if !self.lock.is_still_at_path()? {
            return Err(Error::NotFound { what: "the lock of the index".into() });
        }
        temp.file().write_at(0, bytes)?;
        disk::rename(temp.file().path(), &self.dir.join(name))
    }

    pub(super) fn save(&self, manifest: &Manifest) -> Result<()> {
        self.put(MANIFEST, &block::encode_compact(manifest))
    }

    /// Saves the manifest, and deletes what it does not name.
    pub(super) fn settle(&self, manifest: &Manifest) -> Result<()> {
        self.save(manifest)?;
        retain(&self.dir, manifest)
    }
}

fn retain(dir: &Path, manifest: &Manifest) -> Result<()> {
    let is_listed = |name: &str| u64::from_str_radix(name, 16).is_ok_and(|it| manifest.shards.contains_key(&it));
    for name in disk::list(dir)? {
        if name != LOCK && name != MANIFEST && !is_listed(&name) {
            disk::remove_all(&dir.join(name))?;
        }
    }
    Ok(())
}

impl Store {
    pub(super) fn text_index_dir(&self) -> PathBuf {
        self.index_dir().join(TEXT)
    }

    /// Whoever is indexing now can store nothing more. It waits for nobody.
    pub(crate) fn stop_indexing(&self) -> Result<()> {
        let dir = self.text_index_dir();
        if dir.is_dir() { disk::remove(&dir.join(LOCK)) } else { Ok(()) }
    }

    /// Deletes the shards that have text of a session that has just been removed.
    pub(crate) fn forget_text(&self, session: SessionId) -> Result<()> {
        let dir = self.text_index_dir();
        if !dir.is_dir() {
            return Ok(());
        }
        self.stop_indexing()?;
        let mut manifest = Manifest::read(&dir).unwrap_or_default();
        manifest.drop_shards(&|_, listing| listing.sessions.contains(&session));
        // A shard may get its final name between the first listing and the deletion.
        retain(&dir, &manifest)?;
        retain(&dir, &manifest)
    }
}
