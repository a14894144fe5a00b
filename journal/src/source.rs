//! The bytes of one log: a whole file, a range inside a bundle, or a copy in memory.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::File;
use crate::pool::Pool;
use crate::{Error, Result};

pub(crate) type Decompressors = Pool<zstd::bulk::Decompressor<'static>>;

/// Offsets count from the start of the log, wherever in its file that is.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    place: Place,
    range: Range<u64>,
}

#[derive(Clone, Debug)]
enum Place {
    File(Arc<File>),
    Memory(Arc<Copied>),
}

#[derive(Debug)]
struct Copied {
    path: PathBuf,
    bytes: Vec<u8>,
    decompressors: Arc<Decompressors>,
}

impl Source {
    pub(crate) fn new(file: Arc<File>, range: Range<u64>) -> Self {
        Self { place: Place::File(file), range }
    }

    /// All that `file` holds at this moment.
    pub(crate) fn whole(file: Arc<File>) -> Result<Self> {
        Ok(Self { range: 0..file.len()?, place: Place::File(file) })
    }

    /// `None` if there is no such file.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        File::open(path)?.map(|file| Self::whole(Arc::new(file))).transpose()
    }

    pub(crate) fn with_len(&self, len: u64) -> Self {
        self.beside(self.range.start..self.range.start + len)
    }

    /// Another range of the same file.
    pub(crate) fn beside(&self, range: Range<u64>) -> Self {
        Self { place: self.place.clone(), range }
    }

    /// The same bytes, with no file held open.
    pub(crate) fn in_memory(&self, decompressors: &Arc<Decompressors>) -> Result<Self> {
        let (path, bytes) = (self.path().to_owned(), self.read(0, self.len() as usize)?);
        let copied = Copied { path, bytes, decompressors: decompressors.clone() };
        Ok(Self { place: Place::Memory(Arc::new(copied)), range: 0..self.len() })
    }

    /// A copy in memory has none.
    pub(crate) fn file(&self) -> Result<&Arc<File>> {
        match &self.place {
            Place::File(file) => Ok(file),
            Place::Memory(copied) => Err(Error::NotFound { what: copied.path.display().to_string() }),
        }
    }

    /// Whether it holds open the file that has its path.
    pub(crate) fn is_still_at_path(&self) -> Result<bool> {
        self.file().map_or(Ok(false), |file| file.is_still_at_path())
    }

    pub(crate) fn decompressors(&self) -> &Decompressors {
        match &self.place {
            Place::File(file) => &file.decompressors,
            Place::Memory(copied) => &copied.decompressors,
        }
    }

    pub(crate) fn path(&self) -> &Path {
        match &self.place {
            Place::File(file) => file.path(),
            Place::Memory(copied) => &copied.path,
        }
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
        let start = self.range.start + offset;
        match &self.place {
            Place::File(file) => file.read_at(start, len),
            Place::Memory(copied) => {
                let bytes = copied.bytes.get(start as usize..start as usize + len);
                bytes.map(Vec::from).ok_or_else(|| self.damaged(offset, "the log ends too soon"))
            }
        }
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
