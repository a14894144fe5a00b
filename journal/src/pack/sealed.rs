//! Immutable packs: records, then a sorted index in checksummed buckets, so that a lookup is one small read.

use std::path::Path;

use super::record::{self, Slot};
use crate::disk::{self, File, Temp};
use crate::tree::take;
use crate::{Error, Hash, Result};

pub(super) const MAGIC: &[u8; 8] = b"jarpack1";
pub(super) const SUFFIX: &str = ".pack";
const SLOT_BYTES: usize = 44;
const BUCKET_BYTES: usize = 8;
const FOOTER_BYTES: usize = 16;
const SLOTS_PER_BUCKET: usize = 16;
const WRITE_CHUNK_BYTES: usize = 256 << 10;

pub(super) struct Sealed {
    pub(super) file: File,
    pub(super) len: u64,
    index_offset: u64,
    buckets: Vec<Bucket>,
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
        let footer_offset = len.saturating_sub(FOOTER_BYTES as u64);
        let damaged = || Error::damaged(path, footer_offset, "the pack's footer fails its checksum");
        let footer = file.read_at(footer_offset, FOOTER_BYTES)?;
        let (index_offset, bucket_count, crc) = parse_footer(&footer).ok_or_else(damaged)?;
        let table_bytes = bucket_count as usize * BUCKET_BYTES;
        let table_offset = footer_offset.checked_sub(table_bytes as u64).ok_or_else(damaged)?;
        let checked = file.read_at(table_offset, table_bytes + FOOTER_BYTES - 4)?;
        let mut table = &checked[..table_bytes];
        let mut number = || take(&mut table).map(u32::from_le_bytes);
        let buckets: Vec<_> = std::iter::from_fn(|| Some(Bucket { end: number()?, crc: number()? })).collect();
        let index_bytes = u64::from(buckets.last().ok_or_else(damaged)?.end) * SLOT_BYTES as u64;
        if crc32fast::hash(&checked) != crc
            || index_offset.checked_add(index_bytes) != Some(table_offset)
            || !buckets.is_sorted_by_key(|bucket| bucket.end)
        {
            return Err(damaged());
        }
        Ok(Some(Self { file, len, index_offset, buckets }))
    }

    pub(super) fn find(&self, hash: &Hash) -> Result<Option<Slot>> {
        let bucket = self.bucket(bucket_of(hash, self.buckets.len()))?;
        Ok(bucket.chunks_exact(SLOT_BYTES).find(|slot| slot.starts_with(&hash.0)).and_then(parse_slot))
    }

    /// Every slot, in file order.
    pub(super) fn slots(&self) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for number in 0..self.buckets.len() {
            slots.extend(self.bucket(number)?.chunks_exact(SLOT_BYTES).filter_map(parse_slot));
        }
        slots.sort_unstable_by_key(|slot| slot.offset);
        Ok(slots)
    }

    fn bucket(&self, number: usize) -> Result<Vec<u8>> {
        let start = number.checked_sub(1).map_or(0, |before| self.buckets[before].end) as usize;
        let Bucket { end, crc } = self.buckets[number];
        let offset = self.index_offset + (start * SLOT_BYTES) as u64;
        let bytes = self.file.read_at(offset, (end as usize - start) * SLOT_BYTES)?;
        if crc32fast::hash(&bytes) != crc {
            return Err(Error::damaged(self.file.path(), offset, "the pack's index fails its checksum"));
        }
        Ok(bytes)
    }
}

pub(super) fn check_magic(file: &File) -> Result<()> {
    if file.read_at(0, MAGIC.len())? != MAGIC {
        return Err(Error::damaged(file.path(), 0, "it does not start like a pack"));
    }
    Ok(())
}

fn parse_footer(mut rest: &[u8]) -> Option<(u64, u32, u32)> {
    let index_offset = u64::from_le_bytes(take(&mut rest)?);
    Some((index_offset, u32::from_le_bytes(take(&mut rest)?), u32::from_le_bytes(take(&mut rest)?)))
}

fn parse_slot(mut rest: &[u8]) -> Option<Slot> {
    let hash = Hash(take(&mut rest)?);
    Some(Slot { hash, offset: u64::from_le_bytes(take(&mut rest)?), len: u32::from_le_bytes(take(&mut rest)?) })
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
    pub(super) fn add(&mut self, hash: Hash, record: &[u8]) -> Result<()> {
        self.slots.push(Slot { hash, offset: self.len(), len: record.len() as u32 });
        self.buffer.extend(record);
        if self.buffer.len() >= WRITE_CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Copies a record as it is: damage moves with it and is still reported.
    pub(super) fn copy(&mut self, from: &File, slot: &Slot) -> Result<()> {
        self.add(slot.hash, &from.read_at(slot.offset, slot.len as usize)?)
    }

    /// Publishes the pack, unless it is empty.
    pub(super) fn finish(mut self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        self.append_index();
        self.flush()?;
        let path = self.dir.join(disk::unique_name(&self.dir)? + SUFFIX);
        self.temp.map_or(Ok(()), |temp| temp.publish(&path))
    }

    fn append_index(&mut self) {
        let index_offset = self.len();
        let bucket_count = self.slots.len().div_ceil(SLOTS_PER_BUCKET);
        self.slots.sort_unstable_by_key(|slot| slot.hash);
        let mut slots = self.slots.iter().peekable();
        let mut table = Vec::new();
        for number in 0..bucket_count {
            let start = self.buffer.len();
            while let Some(slot) = slots.next_if(|slot| bucket_of(&slot.hash, bucket_count) == number) {
                self.buffer.extend(slot.hash.0);
                self.buffer.extend(slot.offset.to_le_bytes());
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

/// Every damaged record among `slots`.
pub(super) fn check_records(file: &File, slots: &[Slot]) -> Vec<Error> {
    use rayon::prelude::*;
    slots.par_iter().filter_map(|slot| record::read(file, slot).err()).collect()
}
