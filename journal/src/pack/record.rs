//! One object, chunk or list of chunks as it lies in a pack: a checked header, then its raw or compressed bytes.

use jar_hash::Hash;

use crate::disk::File;
use crate::fields::Fields;
use crate::limits::{MAX_CHUNK_BYTES, MAX_OBJECT_BYTES};
use crate::pool::Pool;
use crate::{Error, Result, chunks};

pub(super) const HEADER_BYTES: usize = 49;
const ZSTD_LEVEL: i32 = 1;
const MIN_COMPRESSIBLE_BYTES: usize = 128;

pub(super) type Compressors = Pool<zstd::zstd_safe::CCtx<'static>>;

/// The number is what a pack's index holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An object, under its address.
    Whole = 0,
    /// A part of an object or of a list, under its key.
    Chunk = 1,
    /// The chunks of an object, under that object's address.
    List = 2,
}

impl Kind {
    pub(super) const ALL: [Self; 3] = [Self::Whole, Self::Chunk, Self::List];

    /// A record's first byte.
    fn tag(self, is_compressed: bool) -> u8 {
        match (self, is_compressed) {
            (Self::Whole, false) => b'r',
            (Self::Whole, true) => b'z',
            (Self::Chunk, false) => b'R',
            (Self::Chunk, true) => b'Z',
            (Self::List, false) => b'l',
            (Self::List, true) => b'L',
        }
    }

    fn max_bytes(self) -> usize {
        if self == Self::Whole { MAX_OBJECT_BYTES } else { MAX_CHUNK_BYTES }
    }
}

/// Where a record lies in its file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) hash: Hash,
    pub(super) kind: Kind,
    pub(super) offset: u64,
    pub(super) len: u32,
}

impl Slot {
    pub(super) fn is_object(&self) -> bool {
        self.kind != Kind::Chunk
    }

    pub(super) fn damaged(&self, file: &File, what: &str) -> Error {
        let noun = if self.is_object() { "object" } else { "chunk" };
        Error::damaged(file.path(), self.offset, format!("{noun} {} {what}", self.hash))
    }
}

pub(super) struct Header {
    pub(super) hash: Hash,
    pub(super) kind: Kind,
    compressed: bool,
    raw_len: u32,
    stored_len: u32,
    stored_crc: u32,
}

impl Header {
    /// `None` unless `bytes` starts with an intact header.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let tag = fields.u8()?;
        let kind = Kind::ALL.into_iter().find(|kind| tag == kind.tag(false) || tag == kind.tag(true))?;
        let hash = fields.hash()?;
        let (raw_len, stored_len, stored_crc, crc) = (fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?);
        let intact = crc == crc32fast::hash(&bytes[..HEADER_BYTES - 4]);
        let header = Self { hash, kind, compressed: tag == kind.tag(true), raw_len, stored_len, stored_crc };
        (intact && raw_len.max(stored_len) as usize <= kind.max_bytes()).then_some(header)
    }

    pub(super) fn record_len(&self) -> usize {
        HEADER_BYTES + self.stored_len as usize
    }

    /// Whether `record`, which starts with this header, is whole and unaltered.
    pub(super) fn covers(&self, record: &[u8]) -> bool {
        record.len() == self.record_len() && crc32fast::hash(&record[HEADER_BYTES..]) == self.stored_crc
    }
}

pub(super) struct Record {
    pub(super) hash: Hash,
    pub(super) kind: Kind,
    pub(super) bytes: Vec<u8>,
}

pub(super) fn encode(hash: Hash, kind: Kind, raw: &[u8], compressors: &Compressors) -> Record {
    let compressed = compress(raw, compressors);
    let stored = compressed.as_deref().unwrap_or(raw);
    let mut bytes = Vec::with_capacity(HEADER_BYTES + stored.len());
    bytes.push(kind.tag(compressed.is_some()));
    bytes.extend(hash.0);
    for number in [raw.len() as u32, stored.len() as u32, crc32fast::hash(stored)] {
        bytes.extend(number.to_le_bytes());
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes.extend(stored);
    Record { hash, kind, bytes }
}

/// `None` unless compression saves a sixteenth.
fn compress(raw: &[u8], compressors: &Compressors) -> Option<Vec<u8>> {
    if raw.len() < MIN_COMPRESSIBLE_BYTES {
        return None;
    }
    let mut out = Vec::with_capacity(zstd::zstd_safe::compress_bound(raw.len()));
    compressors.with(|context| context.compress(&mut out, raw, ZSTD_LEVEL)).ok()?;
    (out.len() < raw.len() - raw.len() / 16).then_some(out)
}

/// The record in `slot`, once it has passed its checksums.
pub(super) fn read_stored(file: &File, slot: &Slot) -> Result<(Header, Vec<u8>)> {
    let record = file.read_at(slot.offset, slot.len as usize)?;
    match Header::parse(&record) {
        Some(header) if header.covers(&record) && (header.hash, header.kind) == (slot.hash, slot.kind) => {
            Ok((header, record))
        }
        _ => Err(slot.damaged(file, "fails its checksum")),
    }
}

/// What `slot` holds. An object or a chunk is checked against its hash; a list is when its object is put together.
pub(super) fn read(file: &File, slot: &Slot) -> Result<Vec<u8>> {
    let (header, mut record) = read_stored(file, slot)?;
    let raw = if header.compressed {
        let mut raw = crate::room_to_unpack(header.raw_len as usize, file.path())?;
        let result = file.decompressors.with(|zstd| zstd.decompress_to_buffer(&record[HEADER_BYTES..], &mut raw));
        result.map_err(|_| slot.damaged(file, "does not decompress"))?;
        raw
    } else {
        record.drain(..HEADER_BYTES);
        record
    };
    let matches = match slot.kind {
        Kind::Whole => Hash::of(&raw) == slot.hash,
        Kind::Chunk => chunks::key(&raw) == slot.hash,
        Kind::List => true,
    };
    if matches { Ok(raw) } else { Err(slot.damaged(file, "does not match its address")) }
}
