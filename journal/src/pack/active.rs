//! The one pack that grows: small commits of all processes are appended to it, and it is small enough to scan.

use std::collections::HashMap;
use std::path::Path;

use jar_hash::Hash;

use super::record::{HEADER_BYTES, Header, Slot};
use super::sealed::MAGIC;
use crate::Result;
use crate::disk::File;

pub(super) const NAME: &str = "active";

pub(super) struct Active {
    pub(super) file: File,
    pub(super) slots: HashMap<Hash, Slot>,
    /// The file's length when it was last scanned.
    pub(super) len: u64,
    /// Where the last intact record ends.
    end: u64,
    /// Where the first bytes lie that are neither records nor the start of an unfinished one.
    pub(super) damage_offset: Option<u64>,
}

impl Active {
    pub(super) fn open(dir: &Path) -> Result<Option<Self>> {
        let empty = |file| Self { file, slots: HashMap::new(), len: 0, end: MAGIC.len() as u64, damage_offset: None };
        Ok(File::open(&dir.join(NAME))?.map(empty))
    }

    /// Whether the file is records from start to end, and so can take more.
    pub(super) fn is_whole(&self) -> bool {
        self.end == self.len && self.damage_offset.is_none()
    }

    /// Takes in the records added since the last scan, and goes on past damage. True if the file had changed.
    pub(super) fn scan(&mut self) -> Result<bool> {
        let len = self.file.len()?;
        if len == self.len {
            return Ok(false);
        }
        let start = self.end;
        let bytes = self.file.read_at(start, len.saturating_sub(start) as usize)?;
        self.len = len;
        let mut at = 0;
        while bytes.len() - at >= HEADER_BYTES {
            let offset = start + at as u64;
            let header = Header::parse(&bytes[at..]);
            match header.map(|header| (bytes.get(at..at + header.record_len()), header)) {
                Some((None, _)) if self.damage_offset.is_none() => break,
                Some((Some(record), header)) if header.covers(record) => {
                    let Header { hash, kind, .. } = header;
                    self.slots.insert(hash, Slot { hash, kind, offset, len: record.len() as u32 });
                    at += record.len();
                    self.end = start + at as u64;
                }
                _ => {
                    self.damage_offset.get_or_insert(offset);
                    at += 1;
                }
            }
        }
        Ok(true)
    }

    /// Every slot, in file order.
    pub(super) fn sorted_slots(&self) -> Vec<Slot> {
        let mut slots: Vec<_> = self.slots.values().copied().collect();
        slots.sort_unstable_by_key(|slot| slot.offset);
        slots
    }
}
