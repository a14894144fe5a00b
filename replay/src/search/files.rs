//! The files of one tantivy index, packed into one, with a checksum for each page.
//!
//! tantivy trusts what it reads, and checks a file only as a whole. Here each read checks the pages that it touches.
//! The packed form is the files, their table, the table's offset, the checksums, and the length of what those cover.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use jar_journal::{checksum, locked};
use tantivy::HasLen;
use tantivy::directory::error::{DeleteError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    AntiCallToken, Directory, FileHandle, FileSlice, OwnedBytes, TerminatingWrite, WatchCallback, WatchHandle, WritePtr,
};

const PAGE_BYTES: usize = 4096;
const CHECKSUM_BYTES: usize = 4;

type Table = Vec<(PathBuf, Range<usize>)>;

/// A directory in memory. Clones share it.
#[derive(Clone, Debug, Default)]
pub(super) struct Files(Arc<Mutex<BTreeMap<PathBuf, FileSlice>>>);

impl Files {
    pub(super) fn pack(self) -> io::Result<Vec<u8>> {
        let files = std::mem::take(&mut *locked(&self.0));
        let total_bytes: usize = files.values().map(HasLen::len).sum();
        let (mut packed, mut table) = (Vec::with_capacity(total_bytes + total_bytes / 512 + PAGE_BYTES), Table::new());
        for (name, file) in files {
            table.push((name, packed.len()..packed.len() + file.len()));
            packed.extend_from_slice(&file.read_bytes()?);
        }
        packed.extend(rmp_serde::to_vec(&table).map_err(io::Error::other)?);
        packed.extend((total_bytes as u64).to_le_bytes());
        let covered_bytes = packed.len() as u64;
        let checksums = Vec::from_iter(packed.chunks(PAGE_BYTES).flat_map(|page| checksum(page).to_le_bytes()));
        packed.extend(checksums);
        packed.extend(covered_bytes.to_le_bytes());
        Ok(packed)
    }

    /// `None` if it is damaged.
    pub(super) fn unpack(packed: &OwnedBytes) -> Option<Self> {
        let (rest, covered_bytes) = packed.split_last_chunk::<8>()?;
        let covered_bytes = usize::try_from(u64::from_le_bytes(*covered_bytes)).ok()?;
        if rest.len().checked_sub(covered_bytes)? != covered_bytes.div_ceil(PAGE_BYTES) * CHECKSUM_BYTES {
            return None;
        }
        let (bytes, checksums) = (packed.slice(0..covered_bytes), packed.slice(covered_bytes..rest.len()));
        let checked = (0..covered_bytes.div_ceil(PAGE_BYTES)).map(|_| AtomicBool::new(false)).collect();
        let pages = Pages { bytes, checksums, checked };
        let table_end = covered_bytes.checked_sub(8)?;
        let table_start = u64::from_le_bytes(*pages.read_bytes(table_end..covered_bytes).ok()?.first_chunk()?);
        let table: Table = rmp_serde::from_slice(&pages.read_bytes(table_start as usize..table_end).ok()?).ok()?;
        let (whole, files) = (FileSlice::new(Arc::new(pages)), Self::default());
        for (name, range) in table {
            files.insert(&name, whole.slice(range));
        }
        Some(files)
    }

    fn insert(&self, path: &Path, file: FileSlice) {
        locked(&self.0).insert(path.into(), file);
    }

    fn get(&self, path: &Path) -> Result<FileSlice, OpenReadError> {
        locked(&self.0).get(path).cloned().ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }
}

#[derive(Debug)]
struct Pages {
    bytes: OwnedBytes,
    checksums: OwnedBytes,
    /// A prefix reads the postings of hundreds of terms from one page.
    checked: Vec<AtomicBool>,
}

impl Pages {
    fn is_intact(&self, page: usize) -> bool {
        if self.checked[page].load(Ordering::Relaxed) {
            return true;
        }
        let bytes = &self.bytes[page * PAGE_BYTES..self.len().min((page + 1) * PAGE_BYTES)];
        let is_intact = self.checksums[page * CHECKSUM_BYTES..].starts_with(&checksum(bytes).to_le_bytes());
        self.checked[page].store(is_intact, Ordering::Relaxed);
        is_intact
    }
}

impl HasLen for Pages {
    fn len(&self) -> usize {
        self.bytes.len()
    }
}

impl FileHandle for Pages {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        let is_within = range.start <= range.end && range.end <= self.len();
        if is_within && (range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)).all(|page| self.is_intact(page)) {
            Ok(self.bytes.slice(range))
        } else {
            Err(io::ErrorKind::InvalidData.into())
        }
    }
}

/// It joins the directory when it is complete.
struct NewFile {
    files: Files,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TerminatingWrite for NewFile {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        self.files.insert(&self.path, std::mem::take(&mut self.bytes).into());
        Ok(())
    }
}

impl Directory for Files {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.get(path)?))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        locked(&self.0).remove(path).map(drop).ok_or_else(|| DeleteError::FileDoesNotExist(path.into()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.get(path).is_ok())
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Ok(BufWriter::new(Box::new(NewFile { files: self.clone(), path: path.into(), bytes: Vec::new() })))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let bytes = self.get(path)?.read_bytes().map_err(|error| OpenReadError::wrap_io_error(error, path.into()))?;
        Ok(bytes.to_vec())
    }

    fn atomic_write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.insert(path, bytes.to_vec().into());
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_to_any_byte_is_an_error_for_whoever_reads_it() {
        let (files, path, content) = (Files::default(), Path::new("a"), vec![7; PAGE_BYTES + 10]);
        files.atomic_write(path, &content).unwrap();
        let packed = files.pack().unwrap();
        let read = |packed: Vec<u8>| Files::unpack(&OwnedBytes::new(packed))?.atomic_read(path).ok();
        assert_eq!(read(packed.clone()), Some(content));
        for at in [0, 1].into_iter().chain(PAGE_BYTES - 1..packed.len()) {
            let mut flipped = packed.clone();
            flipped[at] ^= 0x80;
            assert_eq!((read(flipped), read(packed[..at].into())), (None, None), "{at}");
        }
    }
}
