//! The bytes of one log: a whole file, or a range inside a bundle.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::disk::File;
use crate::{Error, Result};

/// Offsets count from the start of the log, wherever in its file that is.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    file: Arc<File>,
    range: Range<u64>,
}

impl Source {
    pub(crate) fn new(file: Arc<File>, range: Range<u64>) -> Self {
        Self { file, range }
    }

    /// All that `file` holds at this moment.
    pub(crate) fn whole(file: Arc<File>) -> Result<Self> {
        Ok(Self { range: 0..file.len()?, file })
    }

    /// `None` if there is no such file.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        File::open(path)?.map(|file| Self::whole(Arc::new(file))).transpose()
    }

    pub(crate) fn with_len(&self, len: u64) -> Self {
        Self::new(self.file.clone(), self.range.start..self.range.start + len)
    }

    pub(crate) fn file(&self) -> &Arc<File> {
        &self.file
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(crate) fn len(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }

    pub(crate) fn damaged(&self, offset: u64, what: &str) -> Error {
        Error::damaged(self.path(), self.range.start.saturating_add(offset), what)
    }

    pub(crate) fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        if offset.saturating_add(len as u64) > self.len() {
            return Err(self.damaged(offset, "the log ends too soon"));
        }
        self.file.read_at(self.range.start + offset, len)
    }

    /// Copies `range` to the start of `target`, in pieces of bounded size.
    pub(crate) fn copy(&self, range: Range<u64>, target: &File) -> Result<()> {
        const PIECE_BYTES: u64 = 1 << 20;
        for at in range.clone().step_by(PIECE_BYTES as usize) {
            target.write_at(at - range.start, &self.read(at, PIECE_BYTES.min(range.end - at) as usize)?)?;
        }
        Ok(())
    }
}

/// Reads ahead, so that a run of small frames costs one system call.
pub(crate) struct Window<'a> {
    pub(crate) source: &'a Source,
    ahead_bytes: usize,
    start: u64,
    bytes: Vec<u8>,
}

impl<'a> Window<'a> {
    pub(crate) fn new(source: &'a Source, ahead_bytes: usize) -> Self {
        Self { source, ahead_bytes, start: 0, bytes: Vec::new() }
    }

    pub(crate) fn get(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        if offset < self.start || offset.saturating_add(len as u64) > self.start + self.bytes.len() as u64 {
            let ahead = self.source.len().saturating_sub(offset).min(self.ahead_bytes as u64);
            self.bytes = self.source.read(offset, len.max(ahead as usize))?;
            self.start = offset;
        }
        Ok(&self.bytes[(offset - self.start) as usize..][..len])
    }
}
