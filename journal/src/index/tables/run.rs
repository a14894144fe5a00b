//! A run: the keys of many events, gathered in memory and then stored once, in buckets that are read one at a time.
//!
//! Events are numbered from 0 within their run. A bucket is a series of lists, each a key's hash, a length, and for
//! every event the distance from the one before. A run's file has the offset of each bucket, and then the buckets,
//! each a checksummed block.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Key;
use crate::block;
use crate::fields::Fields;
use crate::source::Source;

/// Bounds the memory that indexing takes. A lookup reads one bucket of each run.
const FULL_BYTES: usize = 16 << 20;
const BUCKET_BYTES: usize = 4 << 10;
const LIST_HEAD_BYTES: usize = 12;
const OFFSET_BYTES: usize = 8;
const SMALL_BUCKETS: u32 = 64;
/// Set in each byte of a distance but the last.
const MORE: u8 = 0x80;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Run {
    pub number: u64,
    pub buckets: u32,
}

impl Run {
    fn bucket_of(self, hash: u64) -> u32 {
        (hash % u64::from(self.buckets.max(1))) as u32
    }

    pub(super) fn is_small(self) -> bool {
        self.buckets < SMALL_BUCKETS
    }
}

#[derive(Default)]
struct List {
    last_event: u64,
    bytes: Vec<u8>,
}

/// A run being gathered.
#[derive(Default)]
pub(super) struct Draft {
    lists: HashMap<u64, List>,
    bytes: usize,
}

impl Draft {
    /// Events come in order.
    pub(super) fn add(&mut self, event: u64, key: Key) {
        let List { last_event, bytes } = self.lists.entry(key.hash).or_default();
        if !bytes.is_empty() && *last_event == event {
            return;
        }
        let before = bytes.len();
        let mut distance = event - std::mem::replace(last_event, event);
        while distance >= MORE.into() {
            bytes.push(distance as u8 | MORE);
            distance >>= 7;
        }
        bytes.push(distance as u8);
        self.bytes += bytes.len() - before + if before == 0 { LIST_HEAD_BYTES } else { 0 };
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    pub(super) fn find(&self, key: Key) -> Vec<u64> {
        self.lists.get(&key.hash).and_then(|list| events_in(&list.bytes)).unwrap_or_default()
    }

    pub(super) fn into_file(self, number: u64) -> (Run, Vec<u8>) {
        let (run, buckets) = self.into_buckets(number);
        let mut file = vec![0; buckets.len() * OFFSET_BYTES];
        for (position, bucket) in buckets.into_iter().enumerate() {
            let offset = file.len() as u64;
            file[position * OFFSET_BYTES..][..OFFSET_BYTES].copy_from_slice(&offset.to_le_bytes());
            file.extend(block::encode_compact(&ByteBuf::from(bucket)));
        }
        (run, file)
    }

    fn into_buckets(self, number: u64) -> (Run, Vec<Vec<u8>>) {
        let run = Run { number, buckets: self.bytes.div_ceil(BUCKET_BYTES) as u32 };
        let mut buckets = vec![Vec::new(); run.buckets as usize];
        for (hash, list) in self.lists {
            let bucket = &mut buckets[run.bucket_of(hash) as usize];
            bucket.extend(hash.to_le_bytes());
            bucket.extend((list.bytes.len() as u32).to_le_bytes());
            bucket.extend(list.bytes);
        }
        (run, buckets)
    }
}

/// The events that have `key`, in order. `None` if the file is damaged.
pub(super) fn find_in_file(file: &Source, run: Run, key: Key) -> Option<Vec<u64>> {
    let entry = file.read(u64::from(run.bucket_of(key.hash)) * OFFSET_BYTES as u64, OFFSET_BYTES).ok()?;
    let offset = Fields(&entry).u64().filter(|offset| *offset < file.len())?;
    let (bucket, _) = block::read::<ByteBuf>(file, offset).ok()?;
    find_in_bucket(&bucket, key)
}

fn find_in_bucket(bucket: &[u8], key: Key) -> Option<Vec<u64>> {
    let mut fields = Fields(bucket);
    while !fields.0.is_empty() {
        let (hash, len) = (fields.u64()?, fields.u32()?);
        let list = fields.bytes(len as usize)?;
        if hash == key.hash {
            return events_in(list);
        }
    }
    Some(Vec::new())
}

fn events_in(list: &[u8]) -> Option<Vec<u64>> {
    let (mut fields, mut event, mut events) = (Fields(list), 0u64, Vec::new());
    while !fields.0.is_empty() {
        let distance = fields.bytes(fields.0.iter().position(|byte| byte & MORE == 0)? + 1)?;
        event = event.checked_add(distance.iter().rfold(0, |high, byte| high << 7 | u64::from(byte & !MORE)))?;
        events.push(event);
    }
    Some(events)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_run_gives_the_events_that_have_a_key() {
        let (word, mut draft) = (Key::new(b"word"), Draft::default());
        for event in [0, 0, 127, 255, 1 << 40] {
            draft.add(event, word);
        }
        (0..2000u64).for_each(|event| draft.add(event, Key::new(&event.to_le_bytes())));
        let (run, buckets) = draft.into_buckets(0);
        assert!(buckets.len() > 1);
        let bucket = |key: Key| &buckets[run.bucket_of(key.hash) as usize];
        let find = |key| find_in_bucket(bucket(key), key).unwrap();
        assert_eq!(find(word), [0, 127, 255, 1 << 40]);
        assert_eq!(find(Key::new(&1999u64.to_le_bytes())), [1999]);
        assert_eq!(find(Key::new(b"absent")), [0; 0]);
        assert_eq!(find_in_bucket(&bucket(word)[..LIST_HEAD_BYTES + 1], word), None);
    }
}
