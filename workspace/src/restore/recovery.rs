//! Taking back a restore that did not finish. What is left to do is read from the disk, so this can be cut and rerun.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jar_journal::Objects;

use super::WholeSync;
use super::disk::{Disk, dirs_above};
use super::marker::Marker;
use crate::stored::{Intent, Swap};
use crate::{Error, FileState, RelPath, Result};

/// So much is staged at a time. The disk may be nearly full.
const BATCH_BYTES: u64 = 8 << 20;
const BLOCK_BYTES: u64 = 4096;

/// A restore that was begun and never committed. No other process can claim it while this is held.
pub struct Interrupted {
    pub root: PathBuf,
    pub note: String,
    pub(super) intent: Intent,
    marker: Marker,
    whole: WholeSync,
}

/// The restore that left `marker` behind. `None` if there is none, or if it is still running.
pub fn interrupted(marker: &Path, whole: WholeSync) -> Result<Option<Interrupted>> {
    Ok(Marker::claim(marker)?.map(|(marker, intent)| Interrupted::new(marker, intent, whole)))
}

impl Interrupted {
    pub(super) fn new(marker: Marker, intent: Intent, whole: WholeSync) -> Self {
        Self { root: intent.root().to_owned(), note: intent.note.clone(), intent, marker, whole }
    }

    /// Removes the marker and leaves the files as they are.
    pub fn forget(self) -> Result<()> {
        self.marker.remove()
    }

    /// Puts the files back as they were before the restore, then removes the marker. Returns those that it left
    /// alone because someone has changed them meanwhile. It reads only objects of the snapshot that was planned on.
    pub fn roll_back(self, objects: &dyn Objects) -> Result<Vec<RelPath>> {
        let swaps = &self.intent.swaps;
        let disk = Disk::new(&self.root, swaps.len(), self.whole);
        let mut dirs = dirs_above(swaps.iter().map(|swap| &swap.path));
        dirs.extend(self.intent.dirs.iter().cloned());
        let own_dirs = || self.intent.dirs.iter().filter(|dir| !dir.is_root());
        own_dirs().try_for_each(|dir| disk.open_dir(dir))?;
        dirs.iter().try_for_each(|dir| disk.clear_staged(dir, &self.intent.staging_prefix))?;
        for swap in swaps.iter().filter(|swap| swap.before.is_none()) {
            if is_done(&disk, swap)? {
                disk.remove_file(&swap.path)?;
            }
        }
        let mut made = dirs.iter().rev().filter(|dir| !self.intent.dirs_before.contains_key(dir));
        made.try_for_each(|dir| disk.remove_dir_if_empty(dir))?;
        self.remake_dirs(&disk)?;

        self.put_back(&disk, objects)?;
        let mut left_alone = Vec::new();
        for swap in swaps {
            if !disk.holds(&swap.path, swap.before.map(FileState::from))? {
                left_alone.push(swap.path.clone());
            }
        }
        dirs.extend(self.intent.dirs_before.keys().cloned());
        disk.sync(&dirs)?;
        for dir in own_dirs().rev() {
            if let Some(mode) = self.intent.dirs_before.get(dir) {
                disk.set_dir_mode(dir, *mode)?;
            }
        }
        self.marker.remove()?;
        Ok(left_alone)
    }

    fn put_back(&self, disk: &Disk<'_>, objects: &dyn Objects) -> Result<()> {
        let (mut staged, mut staged_bytes) = (Vec::new(), 0);
        for (index, swap) in self.intent.swaps.iter().enumerate() {
            let Some(state) = swap.before.map(FileState::from) else { continue };
            if !is_done(disk, swap)? {
                continue;
            }
            staged_bytes += state.size + BLOCK_BYTES;
            if staged_bytes > BATCH_BYTES {
                place_all(disk, std::mem::take(&mut staged))?;
                staged_bytes = state.size + BLOCK_BYTES;
            }
            let name = self.intent.staged_name(index);
            staged.push((swap, disk.stage(&swap.path, &name, state, &objects.object(&state.hash)?)?));
        }
        place_all(disk, staged)
    }

    fn remake_dirs(&self, disk: &Disk<'_>) -> Result<()> {
        let mut blocked = BTreeSet::new();
        for (dir, &mode) in &self.intent.dirs_before {
            let is_reachable = !dir.ancestors().any(|above| blocked.contains(&above));
            if is_reachable && unless_in_the_way(disk.make_dir(dir, Some(mode)))?.is_none() {
                blocked.insert(dir.clone());
            }
        }
        Ok(())
    }
}

fn place_all(disk: &Disk<'_>, staged: Vec<(&Swap, RelPath)>) -> Result<()> {
    disk.flush()?;
    for (swap, file) in staged {
        if is_done(disk, swap)? {
            unless_in_the_way(disk.make_room(&swap.path).and_then(|()| disk.place(&file, &swap.path)))?;
        }
        disk.remove_file(&file)?;
    }
    Ok(())
}

fn is_done(disk: &Disk<'_>, swap: &Swap) -> Result<bool> {
    disk.holds(&swap.path, swap.after.map(FileState::from))
}

/// What someone has put in the way since stays.
fn unless_in_the_way(result: Result<()>) -> Result<Option<()>> {
    match result {
        Err(Error::InTheWay(_)) => Ok(None),
        other => other.map(Some),
    }
}
