//! Merging and collecting packs. Each publishes the new pack before it removes an old one, so a crash loses nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use jar_hash::Hash;

use super::record::{self, Slot};
use super::sealed::{Builder, Sealed};
use super::sweep::{sweep, tally};
use super::view::View;
use super::writer::SET_ASIDE_SUFFIX;
use super::{GENERATION, PIN_LOCK, Packs};
use crate::Result;
use crate::disk::{self, Access, File};

const MERGE_LOCK: &str = "merge.lock";
/// This many packs of one size class become one pack of the next.
const MERGE_WIDTH: u64 = 4;
const SMALLEST_CLASS_BYTES: u64 = 256 << 10;
/// Larger packs are left alone, which bounds the pause that a merge adds to a commit.
const MERGE_LIMIT_BYTES: u64 = 64 << 20;

/// What `retain` removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reclaimed {
    pub objects: u64,
    /// With their chunks, but for those that other objects have too.
    pub stored_bytes: u64,
}

/// The right to remove objects: while it is held, no `Pin` and no `PackWriter` is at work in any process.
pub(crate) struct Collector {
    packs: Packs,
    _lock: File,
}

impl Packs {
    /// Waits until nothing is pinned, in this process too. Work out what to keep while holding the result.
    pub(crate) fn collector(&self) -> Result<Collector> {
        let _lock = disk::lock(&self.dir().join(PIN_LOCK), Access::Exclusive)?;
        // Afresh: a newer jar may have written since this one first looked.
        self.format().is_marked()?;
        Ok(Collector { packs: self.clone(), _lock })
    }

    /// `Collector::retain`, for a set that no writer can add to meanwhile.
    pub fn retain(&self, keep: impl Fn(&Hash) -> bool) -> Result<Reclaimed> {
        self.collector()?.retain(keep)
    }

    /// What `retain` would remove, or the damage that would stop it.
    pub(crate) fn unwanted(&self, keep: impl Fn(&Hash) -> bool) -> Result<Reclaimed> {
        self.format().check()?;
        tally(&View::of(self.dir())?, &keep)
    }

    /// Keeps the number of packs logarithmic. The caller holds a pin.
    pub(super) fn merge(&self) -> Result<()> {
        let lock = File::open_or_create(&self.dir().join(MERGE_LOCK))?;
        if !lock.try_lock(Access::Exclusive)? {
            return Ok(());
        }
        while let Some(class) = self.crowded_size_class()? {
            // A pack with a damaged index stays as it is, for `verify` to report.
            let sources: Vec<_> = class.iter().filter_map(|pack| Some((&*pack.file, pack.slots().ok()?))).collect();
            if sources.len() < 2 {
                break;
            }
            self.rewrite(&sources)?;
        }
        Ok(())
    }

    fn crowded_size_class(&self) -> Result<Option<Vec<Arc<Sealed>>>> {
        self.refresh()?;
        let mut classes = BTreeMap::<u32, Vec<_>>::new();
        for pack in self.view().sealed.iter().filter(|pack| pack.len < MERGE_LIMIT_BYTES) {
            classes
                .entry((pack.len / SMALLEST_CLASS_BYTES).max(1).ilog(MERGE_WIDTH))
                .or_default()
                .push(Arc::clone(pack));
        }
        Ok(classes.into_values().find(|class| class.len() as u64 >= MERGE_WIDTH))
    }

    /// Replaces the source files by one pack that holds the listed slots.
    pub(super) fn rewrite(&self, sources: &[(&File, Vec<Slot>)]) -> Result<()> {
        let mut builder = Builder::new(self.dir());
        let mut copies = BTreeMap::<Hash, u32>::new();
        sources.iter().flat_map(|(_, slots)| slots).for_each(|slot| *copies.entry(slot.hash).or_default() += 1);
        for (file, slots) in sources {
            for slot in slots {
                let Some(left) = copies.get_mut(&slot.hash) else { continue };
                *left -= 1;
                // Of several copies, keep one that is intact.
                if *left == 0 || record::read(file, slot).is_ok() {
                    builder.copy(file, slot)?;
                    copies.remove(&slot.hash);
                }
            }
        }
        builder.finish()?;
        sources.iter().try_for_each(|(file, _)| disk::remove(file.path()))?;
        disk::sync_dir(self.dir())
    }
}

impl Collector {
    /// Does for a damaged active pack what the next commit would, so that the next collection can run.
    pub(crate) fn set_aside_active(&self) -> Result<()> {
        self.packs.refresh()?;
        if self.packs.view().active.as_ref().is_none_or(|active| active.damage_offset.is_none()) {
            return Ok(());
        }
        self.packs.seal_active()?;
        disk::sync_dir(self.packs.dir())?;
        self.packs.refresh().map(drop)
    }

    /// Erases every object that `keep` refuses, and every chunk that no other has. A damaged pack stops it before
    /// anything is removed.
    pub(crate) fn retain(&self, keep: impl Fn(&Hash) -> bool) -> Result<Reclaimed> {
        let packs = &self.packs;
        disk::reclaim_temps(packs.dir())?;
        let reclaimed = packs.unwanted(&keep)?;
        disk::remove(&packs.dir().join(GENERATION))?;
        disk::sync_dir(packs.dir())?;
        // All that was intact in these has been copied, and the rest may hold a part of what is being erased.
        for name in disk::list(packs.dir())?.iter().filter(|name| name.ends_with(SET_ASIDE_SUFFIX)) {
            disk::remove(&packs.dir().join(name))?;
        }
        while !sweep(packs, &keep)? {}
        packs.merge()?;
        packs.refresh()?;
        Ok(reclaimed)
    }
}
