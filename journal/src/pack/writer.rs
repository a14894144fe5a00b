//! Adding objects. A small commit is one append and one sync; a large one becomes a sealed pack of its own.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jar_hash::Hash;

use super::record::{self, Kind};
use super::sealed::{Builder, MAGIC};
use super::{Packs, Pin, active, list};
use crate::disk::{self, Access, File};
use crate::limits::MAX_OBJECT_BYTES;
use crate::{Error, Result, chunks, locked};

const APPEND_LOCK: &str = "append.lock";
/// Every process scans the active pack once, so it is sealed while that is still cheap.
const ACTIVE_LIMIT_BYTES: u64 = 512 << 10;
pub(super) const SET_ASIDE_SUFFIX: &str = ".damaged";

/// Collects objects from any number of threads. None is readable before `commit`, and dropping it stores nothing.
pub struct PackWriter {
    packs: Packs,
    pending: Mutex<Pending>,
}

struct Pending {
    /// Taken at the first `put`: an object that was found in the store must not be collected.
    pin: Option<Pin>,
    /// The objects that were claimed, and the chunks that `builder` has.
    hashes: HashSet<Hash>,
    builder: Builder,
}

impl PackWriter {
    pub(super) fn new(packs: Packs) -> Self {
        let pending = Pending { pin: None, hashes: HashSet::new(), builder: Builder::new(packs.dir()) };
        Self { packs, pending: Mutex::new(pending) }
    }

    /// An object whose stored copy is damaged is stored again. Of a large one, only the chunks that the store lacks are.
    pub fn put(&self, object: &[u8]) -> Result<Hash> {
        if object.len() > MAX_OBJECT_BYTES {
            return Err(Error::too_large("an object", object.len(), MAX_OBJECT_BYTES));
        }
        let hash = Hash::of(object);
        let is_held_intact = || matches!(self.packs.view().get(&hash), Ok(Some(_)));
        if self.claim(hash)? && !is_held_intact() {
            self.add(hash, object).inspect_err(|_| _ = self.pending().hashes.remove(&hash))?;
        }
        Ok(hash)
    }

    fn add(&self, hash: Hash, object: &[u8]) -> Result<()> {
        let compressors = &self.packs.0.compressors;
        let record = match chunks::cut(object) {
            Some(parts) if self.packs.format().admit_chunks()? => {
                let list = list::encode(&parts, |key, chunk| self.add_chunk(key, chunk))?;
                record::encode(hash, Kind::List, &list, compressors)
            }
            _ => record::encode(hash, Kind::Whole, object, compressors),
        };
        self.pending().builder.add(&record)
    }

    /// A chunk is not claimed ahead: it must lie before every list that names it, since a commit can be torn.
    fn add_chunk(&self, key: Hash, chunk: &[u8]) -> Result<()> {
        let is_added = self.pending().hashes.contains(&key);
        if is_added || self.packs.view().has_intact_chunk(&key) {
            return Ok(());
        }
        let record = record::encode(key, Kind::Chunk, chunk, &self.packs.0.compressors);
        let mut pending = self.pending();
        if pending.hashes.insert(key) { pending.builder.add(&record) } else { Ok(()) }
    }

    /// True for the one caller who must see that this object is stored.
    fn claim(&self, hash: Hash) -> Result<bool> {
        let mut pending = self.pending();
        if pending.pin.is_none() {
            let pin = self.packs.pin()?;
            self.packs.refresh()?;
            pending.pin = Some(pin);
        }
        Ok(pending.hashes.insert(hash))
    }

    /// Makes every object that was `put` durable and visible to all processes.
    pub fn commit(self) -> Result<()> {
        let packs = self.packs;
        let Pending { pin, builder, .. } = self.pending.into_inner().unwrap_or_else(PoisonError::into_inner);
        let Some(_pin) = pin else { return Ok(()) };
        packs.sync_found_objects()?;
        if builder.is_empty() {
            return Ok(());
        }
        disk::reclaim_temps(packs.dir())?;
        let sealed_a_pack = match builder.records_in_memory() {
            Some(records) => packs.append(records)?,
            None => builder.finish().map(|()| true)?,
        };
        if sealed_a_pack {
            // The objects are safe. A merge that fails loses nothing, and is tried again after the next seal.
            let _ = packs.merge();
        }
        Ok(())
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        locked(&self.pending)
    }
}

impl Packs {
    /// A writer that was killed before its sync leaves objects that others find and then refer to.
    /// Every commit sees to this. Calling it earlier, after a refresh, takes the wait out of the commit.
    pub fn sync_found_objects(&self) -> Result<()> {
        if !self.view().needs_sync {
            return Ok(());
        }
        let mut view = self.view_mut();
        if let Some(active) = &view.active {
            active.file.sync()?;
        }
        disk::sync_dir(self.dir())?;
        view.needs_sync = false;
        Ok(())
    }

    /// True if the active pack was sealed to make room.
    fn append(&self, records: &[u8]) -> Result<bool> {
        let _lock = disk::lock(&self.dir().join(APPEND_LOCK), Access::Exclusive)?;
        let path = self.dir().join(active::NAME);
        if self.view_mut().refresh_active(self.dir())? {
            self.sync_found_objects()?;
        }
        let state = self.view().active.as_ref().map(|active| (active.len, active.is_whole()));
        if let Some((len @ ..ACTIVE_LIMIT_BYTES, true)) = state
            && let Some(file) = File::open_writable(&path)?
        {
            file.write_at(len, records)?;
            file.sync()?;
            let mut view = self.view_mut();
            // Under the lock only these records can be new, and they need no second sync.
            view.active.as_mut().map(active::Active::scan).transpose()?;
            return Ok(false);
        }
        // A torn tail is left behind, not cut off: readers take no lock, so bytes never change under them.
        self.seal_active()?;
        disk::publish(&path, &[MAGIC, records].concat())?;
        Ok(state.is_some())
    }

    pub(super) fn seal_active(&self) -> Result<()> {
        let is_garbled = self.view().is_garbled();
        if is_garbled {
            // Its lists are judged by the chunks of all packs.
            self.refresh()?;
        }
        let view = self.view();
        let Some(active) = &view.active else { return Ok(()) };
        let mut builder = Builder::new(self.dir());
        for slot in active.sorted_slots() {
            let is_doubtful = is_garbled && slot.kind == Kind::List;
            if !is_doubtful || list::unless_damaged(list::object(&active.file, &slot, &*view))?.is_some() {
                builder.copy(&active.file, &slot)?;
            }
        }
        builder.finish()?;
        if active.damage_offset.is_some() {
            disk::rename(active.file.path(), &self.dir().join(disk::unique_name(self.dir())? + SET_ASIDE_SUFFIX))?;
        }
        Ok(())
    }
}
