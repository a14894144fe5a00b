//! The objects that sessions share: large bodies, file contents and trees, each stored once.

mod active;
#[cfg(test)]
mod chunk_tests;
mod list;
mod record;
mod rewrite;
mod sealed;
mod sweep;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use jar_hash::Hash;
use list::Chunks;
use rayon::prelude::*;
use record::{Kind, Slot};
pub(crate) use rewrite::Collector;
pub use rewrite::Reclaimed;
pub(crate) use sealed::Sealed;
use view::View;
pub use writer::PackWriter;

use crate::disk::{self, Access, File};
use crate::format::StoreFormat;
use crate::redaction::StoreRedactions;
use crate::{Error, Objects, Result};

const PIN_LOCK: &str = "pin.lock";
const GENERATION: &str = "generation";

/// A handle on a store's `packs` directory. Clones share their open files.
#[derive(Clone)]
pub struct Packs(Arc<Shared>);

struct Shared {
    dir: PathBuf,
    view: RwLock<View>,
    format: StoreFormat,
    redactions: StoreRedactions,
    compressors: record::Compressors,
}

/// Keeps every object in the store. Hold one from before objects are stored until the event naming them is synced.
#[derive(Debug)]
pub struct Pin {
    _lock: File,
}

impl Packs {
    /// Touches nothing on disk.
    pub fn open(store_root: impl AsRef<Path>) -> Self {
        let root = store_root.as_ref();
        Self(Arc::new(Shared {
            dir: root.join("packs"),
            view: RwLock::default(),
            format: StoreFormat::of(root),
            redactions: StoreRedactions::of(root),
            compressors: record::Compressors::default(),
        }))
    }

    /// The object, checked against its address.
    pub fn get(&self, hash: &Hash) -> Result<Option<Vec<u8>>> {
        if let Ok(Some(object)) = self.view().get(hash) {
            return Ok(Some(object));
        }
        self.refresh()?;
        self.view().get(hash)
    }

    /// A chunk of some object, if an intact one was there at the last refresh.
    pub fn chunk(&self, key: &Hash) -> Option<Vec<u8>> {
        self.view().chunk(key).ok().flatten()
    }

    /// Asks the indexes only. It may still be true of an object that another process has just collected.
    pub fn contains(&self, hash: &Hash) -> Result<bool> {
        if self.is_known(hash) {
            return Ok(true);
        }
        self.refresh()?;
        Ok(self.is_known(hash))
    }

    /// Like [`Self::contains`], as of the last refresh.
    pub(crate) fn is_known(&self, hash: &Hash) -> bool {
        self.view().contains(hash)
    }

    pub fn writer(&self) -> PackWriter {
        PackWriter::new(self.clone())
    }

    pub fn pin(&self) -> Result<Pin> {
        Ok(Pin { _lock: disk::lock(&self.dir().join(PIN_LOCK), Access::Shared)? })
    }

    /// A token that stays the same for as long as no object is erased. Ask while holding a pin.
    pub fn generation(&self) -> Result<Hash> {
        let path = self.dir().join(GENERATION);
        if let Some(token) = disk::read(&path)? {
            return Ok(Hash::of(&token));
        }
        let token = disk::unique_name(self.dir())?;
        disk::publish(&path, token.as_bytes())?;
        Ok(Hash::of(token.as_bytes()))
    }

    /// The address of every object, sorted.
    pub fn hashes(&self) -> Result<Vec<Hash>> {
        self.refresh()?;
        let mut hashes = Vec::new();
        for (_, slots) in self.view().contents() {
            hashes.extend(slots?.iter().filter(|slot| slot.is_object()).map(|slot| slot.hash));
        }
        hashes.sort_unstable();
        hashes.dedup();
        Ok(hashes)
    }

    /// Reads every byte of every pack afresh, and returns the damage found.
    pub fn check(&self) -> Result<Vec<Error>> {
        self.format().check()?;
        let view = View::of(self.dir())?;
        let mut damage: Vec<_> = view.damage().collect();
        for (file, slots) in view.contents() {
            damage.extend(sealed::check_magic(file).err());
            match slots {
                Ok(slots) => {
                    damage.par_extend(slots.par_iter().filter_map(|slot| self.check_one(&view, file, slot).err()));
                }
                Err(error) => damage.push(error),
            }
        }
        // A damaged chunk is met again by each list that names it.
        let mut seen = HashSet::new();
        damage.retain(|error| seen.insert(error.to_string()));
        Ok(damage)
    }

    fn check_one(&self, view: &View, file: &File, slot: &Slot) -> Result<()> {
        record::read(file, slot)?;
        if slot.kind == Kind::List && list::object(file, slot, view).is_err() {
            // A writer or a collector may have been at work while the view was made.
            self.refresh()?;
            self.get(&slot.hash)?;
        }
        Ok(())
    }

    /// Forgets what other processes have collected, and takes in what they have added.
    pub fn refresh(&self) -> Result<()> {
        self.format().check()?;
        self.redactions().refresh()?;
        self.view_mut().refresh(self.dir())
    }

    pub(crate) fn format(&self) -> &StoreFormat {
        &self.0.format
    }

    pub(crate) fn redactions(&self) -> &StoreRedactions {
        &self.0.redactions
    }

    fn dir(&self) -> &Path {
        &self.0.dir
    }

    fn view(&self) -> RwLockReadGuard<'_, View> {
        self.0.view.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn view_mut(&self) -> RwLockWriteGuard<'_, View> {
        self.0.view.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Objects for Packs {
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        self.get(hash)?.map(Arc::from).ok_or(Error::MissingObject { hash: *hash })
    }
}

impl fmt::Debug for Packs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Packs").field(&self.dir()).finish()
    }
}
