//! The packs that this process has open. An open pack stays readable after a merge has removed it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jar_hash::Hash;

use super::active::Active;
use super::list::{self, Chunks};
use super::record::{self, Kind, Slot};
use super::sealed::{self, Sealed};
use crate::disk::{self, File};
use crate::{Error, Result, format};

#[derive(Default)]
pub(super) struct View {
    pub(super) active: Option<Active>,
    /// Largest first, since that is where most objects are.
    pub(super) sealed: Vec<Arc<Sealed>>,
    /// Packs whose footer is damaged. They must not keep the others from being read.
    pub(super) unreadable: Vec<PathBuf>,
    /// Whether something was taken in whose writer may have died before syncing it.
    pub(super) needs_sync: bool,
}

impl View {
    pub(super) fn of(dir: &Path) -> Result<Self> {
        let mut view = Self::default();
        view.refresh(dir)?;
        Ok(view)
    }

    /// Catches up with other writers. Objects only move from the active pack to a sealed one, so that is read first.
    pub(super) fn refresh(&mut self, dir: &Path) -> Result<()> {
        self.refresh_active(dir)?;
        while !self.refresh_sealed(dir)? {}
        Ok(())
    }

    /// True unless the active pack is the same file as before.
    pub(super) fn refresh_active(&mut self, dir: &Path) -> Result<bool> {
        let replaced = !self.active.as_ref().map_or(Ok(false), |active| active.file.is_still_at_path())?;
        if replaced {
            self.active = Active::open(dir)?;
        }
        if let Some(active) = &mut self.active {
            self.needs_sync |= active.scan()?;
        }
        Ok(replaced)
    }

    /// False if a merge removed a pack between the listing and its opening.
    fn refresh_sealed(&mut self, dir: &Path) -> Result<bool> {
        let (mut packs, mut unreadable) = (Vec::new(), Vec::new());
        for name in disk::list(dir)?.iter().filter(|name| name.ends_with(sealed::SUFFIX) && *name != format::MARK) {
            let path = dir.join(name);
            if let Some(known) = self.sealed.iter().find(|pack| pack.file.path().as_os_str() == path.as_os_str()) {
                packs.push(Arc::clone(known));
                continue;
            }
            self.needs_sync = true;
            match Sealed::open(&path) {
                Ok(Some(pack)) => packs.push(Arc::new(pack)),
                Ok(None) if !path.is_symlink() => return Ok(false),
                Ok(None) | Err(Error::Damaged { .. }) => unreadable.push(path),
                Err(error) => return Err(error),
            }
        }
        packs.sort_by_key(|pack| std::cmp::Reverse(pack.len));
        (self.sealed, self.unreadable) = (packs, unreadable);
        Ok(true)
    }

    /// Every copy of an object or a chunk, found lazily.
    fn copies(&self, hash: &Hash) -> impl Iterator<Item = Result<(&File, Slot)>> {
        let active = self.active.iter().filter_map(|active| Some(Ok((&active.file, *active.slots.get(hash)?))));
        let sealed = self.sealed.iter().map(|pack| Ok(pack.find(hash)?.map(|slot| (&*pack.file, slot))));
        active.chain(sealed.filter_map(Result::transpose))
    }

    pub(super) fn contains(&self, hash: &Hash) -> bool {
        self.copies(hash).flatten().any(|(file, slot)| match slot.kind {
            Kind::Whole => true,
            Kind::Chunk => false,
            Kind::List => !self.is_garbled() || list::object(file, &slot, self).is_ok(),
        })
    }

    /// Whether the active pack is damaged. A power cut can leave a list in it, and take chunks from before that.
    pub(super) fn is_garbled(&self) -> bool {
        self.active.as_ref().is_some_and(|active| active.damage_offset.is_some())
    }

    /// Goes by the checksums, which spares unpacking it.
    pub(super) fn has_intact_chunk(&self, key: &Hash) -> bool {
        self.copies(key).flatten().any(|(file, slot)| !slot.is_object() && record::read_stored(file, &slot).is_ok())
    }

    pub(super) fn get(&self, hash: &Hash) -> Result<Option<Vec<u8>>> {
        self.first_intact(hash, Slot::is_object)
    }

    /// The first intact copy; failing that, the damage that was met.
    fn first_intact(&self, hash: &Hash, is_wanted: fn(&Slot) -> bool) -> Result<Option<Vec<u8>>> {
        let mut outcome = Ok(None);
        for copy in self.copies(hash).filter(|copy| copy.as_ref().map_or(true, |(_, slot)| is_wanted(slot))) {
            match copy.and_then(|(file, slot)| list::object(file, &slot, self)) {
                Ok(bytes) => return Ok(Some(bytes)),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Each readable pack with its slots.
    pub(super) fn contents(&self) -> impl Iterator<Item = (&File, Result<Vec<Slot>>)> {
        let active = self.active.iter().map(|active| (&active.file, Ok(active.sorted_slots())));
        self.sealed.iter().map(|pack| (&*pack.file, pack.slots())).chain(active)
    }

    /// Why objects may be out of reach altogether.
    pub(super) fn damage(&self) -> impl Iterator<Item = Error> {
        let active = self.active.iter().filter_map(|active| {
            Some(Error::damaged(active.file.path(), active.damage_offset?, "a record fails its checksum"))
        });
        self.unreadable.iter().filter_map(|path| Sealed::open(path).err()).chain(active)
    }
}

impl Chunks for View {
    fn chunk(&self, key: &Hash) -> Result<Option<Vec<u8>>> {
        self.first_intact(key, |slot| !slot.is_object())
    }
}
