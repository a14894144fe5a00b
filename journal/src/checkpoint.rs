//! States, cached so that a resume reads only the tail of a log. Any of them can be lost or damaged freely.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jar_hash::Hash;
use serde::{Deserialize, Serialize};

use crate::body_index::{Hint, body_key};
use crate::disk::{self, Temp};
use crate::history::locate_known;
use crate::segment::Segment;
use crate::{Error, History, Result, SessionId, Store, locked};

const MIN_EVENTS_BETWEEN: u64 = 256;
const ZSTD_LEVEL: i32 = 3;
const SUFFIX: &str = ".checkpoint";

/// The state after event `seq`, as it was saved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub seq: u64,
    pub state: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    build: &'a str,
    seq: u64,
    event: Hash,
    hints: Vec<(Hash, SessionId, Hint)>,
    #[serde(with = "serde_bytes")]
    state: &'a [u8],
}

/// The newest checkpoint that was saved or loaded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    seq: u64,
    log_bytes_covered: u64,
    state_bytes: u64,
}

impl Store {
    pub(crate) fn checkpoint_dir(&self, id: SessionId) -> PathBuf {
        self.checkpoints_dir().join(id.as_str())
    }

    pub(crate) fn checkpoints_dir(&self) -> PathBuf {
        self.cache_dir().join("checkpoints")
    }
}

impl History {
    /// Caches `state` as the state after `seq`. `bodies` are those that a resume will want: their places are noted.
    ///
    /// A cache that cannot be written is skipped.
    pub fn save_checkpoint(&self, build: &str, seq: u64, state: &[u8], bodies: &[Hash]) {
        let (Some(store), Some(segment)) = (&self.0.store, self.segment_of(seq)) else { return };
        // Noted even if saving fails, or a full disk would have it tried again after every step.
        self.note_checkpoint(&segment, seq, state);
        let save = || {
            let stored = Stored { build, seq, event: self.address(seq)?, hints: self.hints(store, bodies)?, state };
            let dir = store.checkpoint_dir(segment.header.id);
            write(&dir, &stored).and_then(|()| thin_out(&dir, build))
        };
        let _ = save();
    }

    /// The latest usable checkpoint of this build on this chain, an ancestor's included.
    pub fn checkpoint_at_or_before(&self, build: &str, seq: u64) -> Option<Checkpoint> {
        self.checkpoint_within(build, 1..=seq)
    }

    /// Likewise, but only after one of these events.
    pub fn checkpoint_within(&self, build: &str, seqs: RangeInclusive<u64>) -> Option<Checkpoint> {
        let (store, own) = (self.0.store.as_ref()?, self.own());
        let logs = self.newest_first(&own).filter(|segment| segment.first_seq() <= segment.last_seq.min(*seqs.end()));
        logs.take_while(|segment| segment.last_seq >= *seqs.start()).find_map(|segment| {
            let dir = store.checkpoint_dir(segment.header.id);
            let saved = saved_seqs(&disk::list(&dir).ok()?, build);
            let mut usable = saved.into_iter().filter(|saved| seqs.contains(saved) && segment.seqs().contains(saved));
            usable.find_map(|saved| self.load(segment, &dir.join(file_name(build, saved)), build, saved))
        })
    }

    /// Takes what `earlier` learned from its checkpoint, if both have the same events through `seq`.
    pub fn take_over(&self, earlier: &Self, seq: u64) -> bool {
        if self.address(seq).ok().is_none_or(|address| Some(address) != earlier.address(seq).ok()) {
            return false;
        }
        for (own, other) in self.segments().iter().zip(earlier.segments().iter()) {
            let hints = std::mem::take(&mut locked(&other.bodies).hints);
            locked(&own.bodies).hints = hints;
        }
        let weight = *locked(&earlier.0.last_checkpoint);
        *locked(&self.0.last_checkpoint) = weight;
        true
    }

    fn load(&self, segment: &Segment, path: &Path, build: &str, seq: u64) -> Option<Checkpoint> {
        let bytes = disk::read(path).ok()??;
        let (covered, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(covered).to_le_bytes() != *checksum {
            return None;
        }
        let encoded = zstd::decode_all(covered).ok()?;
        let stored: Stored<'_> = rmp_serde::from_slice(&encoded).ok()?;
        if (stored.build, stored.seq, Some(stored.event)) != (build, seq, segment.address(seq).ok()?) {
            return None;
        }
        let own = self.own();
        let holders = HashMap::<_, _>::from_iter(self.newest_first(&own).map(|holder| (holder.header.id, holder)));
        for (hash, session, hint) in &stored.hints {
            if let Some(holder) = holders.get(session) {
                locked(&holder.bodies).hints.insert(body_key(hash), *hint);
            }
        }
        self.note_checkpoint(segment, seq, stored.state);
        Some(Checkpoint { seq, state: stored.state.to_vec() })
    }

    fn hints(&self, store: &Store, bodies: &[Hash]) -> Result<Vec<(Hash, SessionId, Hint)>> {
        let own = self.own();
        let segments = || self.newest_first(&own);
        store.packs().refresh()?;
        let is_unplaced = |hash: &&Hash| locate_known(segments(), hash).is_none() && !store.packs().is_known(hash);
        let mut unplaced = bodies.iter().filter(is_unplaced).copied().collect();
        segments().try_for_each(|segment| segment.search_all(&mut unplaced))?;
        let mut hints = Vec::new();
        for hash in bodies {
            if let Some((segment, offset)) = locate_known(segments(), hash) {
                hints.push((*hash, segment.header.id, segment.hint(offset)?));
            }
        }
        Ok(hints)
    }

    fn note_checkpoint(&self, segment: &Segment, seq: u64, state: &[u8]) {
        let own = self.own();
        let earlier = self.newest_first(&own).skip_while(|later| later.header.id != segment.header.id).skip(1);
        let log_bytes_covered =
            earlier.map(Segment::end).sum::<u64>() + segment.seek(seq).map_or(0, |frame| frame.end());
        let mut last = locked(&self.0.last_checkpoint);
        if seq >= last.seq {
            *last = Weight { seq, log_bytes_covered, state_bytes: state.len() as u64 };
        }
    }

    pub(crate) fn checkpoint_due(&self) -> bool {
        let last = *locked(&self.0.last_checkpoint);
        let log_bytes: u64 = self.newest_first(&self.own()).map(Segment::end).sum();
        self.head().0 >= last.seq + MIN_EVENTS_BETWEEN && log_bytes >= last.log_bytes_covered + last.state_bytes
    }
}

fn file_name(build: &str, seq: u64) -> String {
    format!("{seq}{}", build_suffix(build))
}

fn build_suffix(build: &str) -> String {
    format!("-{:.16}{SUFFIX}", Hash::of(build.as_bytes()).to_string())
}

/// Newest first.
fn saved_seqs(names: &[String], build: &str) -> Vec<u64> {
    let suffix = build_suffix(build);
    let mut seqs: Vec<u64> = names.iter().filter_map(|name| name.strip_suffix(&suffix)?.parse().ok()).collect();
    seqs.sort_unstable_by_key(|seq| Reverse(*seq));
    seqs
}

fn write(dir: &Path, stored: &Stored<'_>) -> Result<()> {
    let encoded = rmp_serde::to_vec(stored).expect("a checkpoint holds only strings, bytes and numbers");
    let mut bytes = zstd::bulk::compress(&encoded, ZSTD_LEVEL).map_err(Error::io("compress", dir))?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    disk::create_dir(dir)?;
    let temp = Temp::create(dir)?;
    temp.file().write_at(0, &bytes)?;
    disk::rename(temp.file().path(), &dir.join(file_name(stored.build, stored.seq)))
}

/// Keeps this build's newest, and its oldest at each doubling of the distance from it.
fn thin_out(dir: &Path, build: &str) -> Result<()> {
    let names = disk::list(dir)?;
    let mut seqs = saved_seqs(&names, build);
    let newest = seqs.first().copied().unwrap_or(0);
    seqs.reverse();
    seqs.dedup_by_key(|seq| (newest - *seq).checked_ilog2());
    let kept: Vec<_> = seqs.into_iter().map(|seq| file_name(build, seq)).collect();
    for name in names.iter().filter(|name| name.ends_with(SUFFIX) && !kept.contains(name)) {
        disk::remove(&dir.join(name))?;
    }
    disk::reclaim_temps(dir)
}
