//! Making a restore's files durable: a few one by one, and many with one flush of their file system.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::disk::change;
use crate::Result;

/// A flush of the file system also waits for what other programs have written, which so many syncs outweigh.
const MANY_FILES: usize = 128;

/// How this system syncs all of the file system on which a file lies.
#[derive(Clone, Copy)]
pub struct WholeSync {
    pub is_possible: fn(&File) -> bool,
    pub sync: fn(&File) -> io::Result<()>,
}

impl WholeSync {
    pub const UNAVAILABLE: Self = Self { is_possible: |_| false, sync: |_| Err(io::ErrorKind::Unsupported.into()) };
}

pub(super) struct Syncs {
    /// `None` for a restore of few files.
    whole: Option<WholeSync>,
    /// The first file on each device since the last flush, and whether the others there wait for it.
    waiting: BTreeMap<u64, (File, bool)>,
}

impl Syncs {
    pub(super) fn new(files: usize, whole: WholeSync) -> Self {
        Self { whole: if files > MANY_FILES { Some(whole) } else { None }, waiting: BTreeMap::new() }
    }

    /// The file or directory is durable after the next [`Self::flush`].
    pub(super) fn add(&mut self, file: File) -> io::Result<()> {
        let Some(whole) = self.whole else { return file.sync_all() };
        let device = file.metadata()?.dev();
        match self.waiting.entry(device) {
            Entry::Vacant(first) => {
                let is_whole = (whole.is_possible)(&file);
                first.insert((file, is_whole));
            }
            // On macOS this leaves it in the drive's cache, which the flush empties.
            Entry::Occupied(first) if !first.get().1 => rustix::fs::fsync(&file)?,
            Entry::Occupied(_) => {}
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, root: &Path) -> Result<()> {
        let Some(whole) = self.whole else { return Ok(()) };
        for (file, is_whole) in std::mem::take(&mut self.waiting).into_values() {
            change(root, |_| if is_whole { (whole.sync)(&file) } else { file.sync_all() })?;
        }
        Ok(())
    }
}
