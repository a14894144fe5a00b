//! Immutable packs: records, then a sorted index in checksummed buckets, so that a lookup is one small read.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use jar_hash::Hash;

use super::list::{self, Chunks};
use super::record::{self, Kind, Record, Slot};
use crate::disk::{self, File, Temp};
use crate::fields::Fields;
use crate::{Error, Objects, Result, chunks};

pub(super) const MAGIC: &[u8; 8] = b"jarpack1";
pub(super) const SUFFIX: &str = ".pack";
const SLOT_BYTES: usize = 44;
/// A record's kind is the highest byte of its offset.
const KIND_SHIFT: u32 = 56;
const BUCKET_BYTES: usize = 8;
const FOOTER_BYTES: usize = 16;
const SLOTS_PER_BUCKET: usize = 16;
const WRITE_CHUNK_BYTES: usize = 256 << 10;

pub(crate) struct Sealed {
    pub(super) file: Arc<File>,
    pub(super) len: u64,
    index_offset: u64,
    buckets: Vec<Bucket>,
    lookups: AtomicUsize,
    /// Kept once the lookups have read as much as it holds.
    index: OnceLock<Vec<u8>>,
}

struct Bucket {
    /// The number of slots in this bucket and all before it.
    end: u32,
    crc: u32,
}

impl Sealed {
    /// Reads the footer and the bucket table, not the index. `None` if the file has gone.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let Some(file) = File::open(path)? else { return Ok(None) };
        let len = file.len()?;
        Self::ending_at(Arc::new(file), len).map(Some)
    }

    /// Writes a pack inside another file, from `offset` on, with each object once and in the order given. Returns the
    /// offset after it.
    pub(crate) fn embed(temp: Temp, offset: u64, objects: &impl Objects, hashes: Vec<Hash>) -> Result<(Temp, u64)> {
        let dir = disk::parent(temp.file().path()).into();
        // It has no magic of its own.
        let mut builder = Builder { dir, temp: Some(temp), written: offset, buffer: Vec::new(), slots: Vec::new() };
        let mut added = HashSet::new();
        let compressors = record::Compressors::default();
        let mut add = |hash, kind, raw: &[u8]| {
            if added.insert(hash) { builder.add(&record::encode(hash, kind, raw, &compressors)) } else { Ok(()) }
        };
        let mut read = HashSet::new();
        for hash in hashes.into_iter().filter(|hash| read.insert(*hash)) {
            let object = objects.object(&hash)?;
            match chunks::cut(&object) {
                Some(parts) => {
                    let list = list::encode(&parts, |key, chunk| add(key, Kind::Chunk, chunk))?;
                    add(hash, Kind::List, &list)?;
                }
                None => add(hash, Kind::Whole, &object)?,
            }
        }
        builder.finish_in_place()
    }

    pub(crate) fn ending_at(file: Arc<File>, len: u64) -> Result<Self> {
        let footer_offset = len.saturating_sub(FOOTER_BYTES as u64);
        let damaged = || Error::damaged(file.path(), footer_offset, "the pack's footer fails its checksum");
        let footer = file.read_at(footer_offset, FOOTER_BYTES)?;
        let (index_offset, bucket_count, crc) = parse_footer(&footer).ok_or_else(damaged)?;
        let table_bytes = bucket_count as usize * BUCKET_BYTES;
        let table_offset = footer_offset.checked_sub(table_bytes as u64).ok_or_else(damaged)?;
        let checked = file.read_at(table_offset, table_bytes + FOOTER_BYTES - 4)?;
        let mut table = Fields(&checked[..table_bytes]);
        let buckets: Vec<_> = std::iter::from_fn(|| Some(Bucket { end: table.u32()?, crc: table.u32()? })).collect();
        let index_bytes = u64::from(buckets.last().ok_or_else(damaged)?.end) * SLOT_BYTES as u64;
        if crc32fast::hash(&checked) != crc
            || index_offset.checked_add(index_bytes) != Some(table_offset)
            || !buckets.is_sorted_by_key(|bucket| bucket.end)
        {
            return Err(damaged());
        }
        Ok(Self { file, len, index_offset, buckets, lookups: AtomicUsize::new(0), index: OnceLock::new() })
    }

    pub(super) fn find(&self, hash: &Hash) -> Result<Option<Slot>> {
        if self.lookups.fetch_add(1, Ordering::Relaxed) == self.buckets.len() {
            let slots = self.buckets.last().map_or(0, |last| last.end as usize);
            let _ = self.index.set(self.file.read_at(self.index_offset, slots * SLOT_BYTES)?);
        }
        let bucket = self.bucket(bucket_of(hash, self.buckets.len()))?;
        let found = bucket.chunks_exact(SLOT_BYTES).find(|slot| slot.starts_with(&hash.0));
        Ok(found.and_then(|slot| self.parse_slot(slot)))
    }

    /// Every slot, in file order.
    pub(super) fn slots(&self) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for number in 0..self.buckets.len() {
            slots.extend(self.bucket(number)?.chunks_exact(SLOT_BYTES).filter_map(|slot| self.parse_slot(slot)));
        }
        slots.sort_unstable_by_key(|slot| slot.offset);
        Ok(slots)
    }

    /// `None` for one that points outside the records, which only a crafted pack has.
    fn parse_slot(&self, bytes: &[u8]) -> Option<Slot> {
        let mut fields = Fields(bytes);
        let (hash, place, len) = (fields.hash()?, fields.u64()?, fields.u32()?);
        let kind = Kind::ALL.into_iter().find(|kind| *kind as u64 == place >> KIND_SHIFT)?;
        let slot = Slot { hash, kind, offset: place & ((1 << KIND_SHIFT) - 1), len };
        (slot.offset.checked_add(slot.len.into())? <= self.index_offset).then_some(slot)
    }

    fn bucket(&self, number: usize) -> Result<Cow<'_, [u8]>> {
        let start = number.checked_sub(1).map_or(0, |before| self.buckets[before].end) as usize;
        let Bucket { end, crc } = self.buckets[number];
        let range = start * SLOT_BYTES..end as usize * SLOT_BYTES;
        let offset = self.index_offset + range.start as u64;
        let bytes = match self.index.get() {
            Some(index) => Cow::Borrowed(&index[range]),
            None => Cow::Owned(self.file.read_at(offset, range.len())?),
        };
        if crc32fast::hash(&bytes) != crc {
            return Err(Error::damaged(self.file.path(), offset, "the pack's index fails its checksum"));
        }
        Ok(bytes)
    }
}

impl Objects for Sealed {
    fn object(&self, hash: &Hash) -> Result<Arc<[u8]>> {
        match self.find(hash)? {
            Some(slot) if slot.is_object() => list::object(&self.file, &slot, self).map(Arc::from),
            _ => Err(Error::MissingObject { hash: *hash }),
        }
    }
}

impl Chunks for Sealed {
    fn chunk(&self, key: &Hash) -> Result<Option<Vec<u8>>> {
        match self.find(key)? {
            Some(slot) if !slot.is_object() => record::read(&self.file, &slot).map(Some),
            _ => Ok(None),
        }
    }
}

pub(super) fn check_magic(file: &File) -> Result<()> {
    if file.read_at(0, MAGIC.len())? != MAGIC {
        return Err(Error::damaged(file.path(), 0, "it does not start like a pack"));
    }
    Ok(())
}

fn parse_footer(bytes: &[u8]) -> Option<(u64, u32, u32)> {
    let mut fields = Fields(bytes);
    Some((fields.u64()?, fields.u32()?, fields.u32()?))
}

/// Rises with the hash, so the buckets laid end to end are sorted.
fn bucket_of(hash: &Hash, bucket_count: usize) -> usize {
    let [a, b, c, d, ..] = hash.0;
    ((u64::from(u32::from_be_bytes([a, b, c, d])) * bucket_count as u64) >> 32) as usize
}

/// A sealed pack in the making. It stays in memory until it outgrows one write.
pub(super) struct Builder {
    dir: Box<Path>,
    temp: Option<Temp>,
    written: u64,
    buffer: Vec<u8>,
    slots: Vec<Slot>,
}

impl Builder {
    pub(super) fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), temp: None, written: 0, buffer: MAGIC.to_vec(), slots: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// All the records, if none has gone to disk yet.
    pub(super) fn records_in_memory(&self) -> Option<&[u8]> {
        (self.written == 0).then(|| &self.buffer[MAGIC.len()..])
    }

    /// After a failure the record is still buffered, so the builder stays consistent.
    pub(super) fn add(&mut self, Record { hash, kind, bytes }: &Record) -> Result<()> {
        self.slots.push(Slot { hash: *hash, kind: *kind, offset: self.len(), len: bytes.len() as u32 });
        self.buffer.extend(bytes);
        if self.buffer.len() >= WRITE_CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Copies a record as it is: damage moves with it and is still reported.
    pub(super) fn copy(&mut self, from: &File, slot: &Slot) -> Result<()> {
        self.add(&Record { hash: slot.hash, kind: slot.kind, bytes: from.read_at(slot.offset, slot.len as usize)? })
    }

    /// Publishes the pack, unless it is empty.
    pub(super) fn finish(self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let path = self.dir.join(disk::unique_name(&self.dir)? + SUFFIX);
        self.finish_in_place()?.0.publish(&path)
    }

    /// Returns the file, still without a name, and its length.
    fn finish_in_place(mut self) -> Result<(Temp, u64)> {
        self.append_index();
        self.flush()?;
        Ok((self.temp.expect("flushing opens the file"), self.written))
    }

    fn append_index(&mut self) {
        let index_offset = self.len();
        let bucket_count = self.slots.len().div_ceil(SLOTS_PER_BUCKET).max(1);
        self.slots.sort_unstable_by_key(|slot| slot.hash);
        let mut slots = self.slots.iter().peekable();
        let mut table = Vec::new();
        for number in 0..bucket_count {
            let start = self.buffer.len();
            while let Some(slot) = slots.next_if(|slot| bucket_of(&slot.hash, bucket_count) == number) {
                self.buffer.extend(slot.hash.0);
                self.buffer.extend((slot.offset | ((slot.kind as u64) << KIND_SHIFT)).to_le_bytes());
                self.buffer.extend(slot.len.to_le_bytes());
            }
            table.extend(((self.slots.len() - slots.len()) as u32).to_le_bytes());
            table.extend(crc32fast::hash(&self.buffer[start..]).to_le_bytes());
        }
        table.extend(index_offset.to_le_bytes());
        table.extend((bucket_count as u32).to_le_bytes());
        table.extend(crc32fast::hash(&table).to_le_bytes());
        self.buffer.extend(table);
    }

    fn len(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    fn flush(&mut self) -> Result<()> {
        let temp = match &self.temp {
            Some(temp) => temp,
            None => self.temp.insert(Temp::create(&self.dir)?),
        };
        temp.file().write_at(self.written, &self.buffer)?;
        self.written = self.len();
        self.buffer.clear();
        Ok(())
    }
}
