//! One checksummed batch of records and small bodies: head, records, body table, bodies, trailer.
//!
//! The checksums of the head and trailer cover the frame's offset. A frame can therefore be recognised from any
//! position in a log, and one quoted inside a body is never taken for real.

use std::borrow::Cow;
use std::ops::Range;

use jar_hash::Hash;

use crate::fields::Fields;
use crate::limits::MAX_SECTION_BYTES;
use crate::pool::Pool;
use crate::record::{NO_PARENT, RecordRef, address_of};
use crate::source::Window;
use crate::{Error, Result};

pub(crate) const MAGIC: &[u8; 4] = b"\xf5jfr";
pub(crate) const HEAD_BYTES: usize = 132;
pub(crate) const TRAILER_BYTES: usize = 8;
const TABLE_ENTRY_BYTES: usize = 36;
const MIN_COMPRESSED_BYTES: usize = 512;
const LIVE_LEVEL: i32 = 1;
const BATCH_LEVEL: i32 = 3;
/// Large enough to compress well, small enough to decode for the sake of one body.
const BATCH_BYTES: usize = 256 << 10;

pub(crate) type Compressors = Pool<zstd::bulk::Compressor<'static>>;

/// Compressed exactly when it is stored shorter than it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Section {
    stored_bytes: u32,
    raw_bytes: u32,
    checksum: u32,
}

/// Where a chain stands after some record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tip {
    pub(crate) seq: u64,
    pub(crate) address: Option<Hash>,
    pub(crate) time_ms: i64,
    /// The first title record of this log so far, so that a listing need not search for it.
    pub(crate) title_seq: Option<u64>,
}

/// A frame's head, and its place in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(crate) offset: u64,
    pub(crate) first_seq: u64,
    pub(crate) parent: Option<Hash>,
    pub(crate) tip: Tip,
    records: Section,
    table: Section,
    bodies: Section,
}

/// Each body's hash and its place in the decoded bodies section.
pub(crate) type BodyTable = Vec<(Hash, Range<usize>)>;

fn placed_checksum(offset: u64, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&offset.to_le_bytes());
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

impl Frame {
    pub(crate) fn end(&self) -> u64 {
        self.bodies_offset() + u64::from(self.bodies.stored_bytes) + TRAILER_BYTES as u64
    }

    pub(crate) fn holds(&self, seq: u64) -> bool {
        (self.first_seq..=self.tip.seq).contains(&seq)
    }

    fn table_offset(&self) -> u64 {
        self.offset + HEAD_BYTES as u64 + u64::from(self.records.stored_bytes)
    }

    fn bodies_offset(&self) -> u64 {
        self.table_offset() + u64::from(self.table.stored_bytes)
    }

    fn encode_head(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.extend(self.first_seq.to_le_bytes());
        out.extend(((self.tip.seq + 1 - self.first_seq) as u32).to_le_bytes());
        out.extend(self.tip.time_ms.to_le_bytes());
        out.extend(self.tip.title_seq.unwrap_or(0).to_le_bytes());
        out.extend(self.parent.unwrap_or(NO_PARENT).0);
        out.extend(self.tip.address.unwrap_or(NO_PARENT).0);
        let Self { records, table, bodies, .. } = self;
        let sections = [
            [records.stored_bytes, records.raw_bytes, records.checksum].as_slice(),
            &[table.stored_bytes, table.checksum],
            &[bodies.stored_bytes, bodies.raw_bytes, bodies.checksum],
        ]
        .concat();
        out.extend(sections.into_iter().flat_map(u32::to_le_bytes));
        out.extend(placed_checksum(self.offset, &out));
        out
    }

    /// The frame whose head is at the start of `bytes`, if they hold an intact one written for `offset`.
    pub(crate) fn decode_head(offset: u64, bytes: &[u8]) -> Option<Self> {
        let (covered, checksum) = bytes.get(..HEAD_BYTES)?.split_at(HEAD_BYTES - 4);
        let mut fields = Fields(covered.strip_prefix(MAGIC)?);
        if placed_checksum(offset, covered) != checksum {
            return None;
        }
        let (first_seq, count, time_ms, title_seq) = (fields.u64()?, fields.u32()?, fields.i64()?, fields.u64()?);
        let (parent, address) = (fields.hash()?, fields.hash()?);
        let seq = first_seq.checked_add(count.into()).filter(|_| first_seq > 0 && count > 0)? - 1;
        let tip = Tip { seq, address: Some(address), time_ms, title_seq: (title_seq > 0).then_some(title_seq) };
        let mut section = |compressible: bool| {
            let stored_bytes = fields.u32()?;
            let raw_bytes = if compressible { fields.u32()? } else { stored_bytes };
            let plausible = stored_bytes <= raw_bytes && raw_bytes as usize <= MAX_SECTION_BYTES;
            plausible.then_some(Section { stored_bytes, raw_bytes, checksum: fields.u32()? })
        };
        let (records, table, bodies) = (section(true)?, section(false)?, section(true)?);
        Some(Self { offset, first_seq, parent: (parent != NO_PARENT).then_some(parent), tip, records, table, bodies })
    }

    fn trailer(&self) -> Vec<u8> {
        let len = ((self.end() - self.offset) as u32).to_le_bytes();
        [len, placed_checksum(self.end(), &len)].concat()
    }

    /// The offset of the frame that an intact trailer says ends at `end`.
    pub(crate) fn start_by_trailer(window: &mut Window<'_>, end: u64) -> Result<Option<u64>> {
        let Some(at) = end.checked_sub(TRAILER_BYTES as u64) else { return Ok(None) };
        let (len, checksum) = window.get(at, TRAILER_BYTES)?.split_at(4);
        let len = Fields(len).u32().filter(|_| placed_checksum(end, len) == checksum);
        Ok(len.filter(|&len| len as usize > HEAD_BYTES).and_then(|len| end.checked_sub(len.into())))
    }

    pub(crate) fn read(window: &mut Window<'_>, offset: u64) -> Result<Self> {
        let head = Self::decode_head(offset, window.get(offset, HEAD_BYTES)?);
        head.ok_or_else(|| window.source.damaged(offset, "a frame's head fails its checksum"))
    }

    pub(crate) fn read_ending_at(window: &mut Window<'_>, end: u64) -> Result<Self> {
        let frame = Self::start_by_trailer(window, end)?.map(|offset| Self::read(window, offset)).transpose()?;
        frame
            .filter(|frame| frame.end() == end)
            .ok_or_else(|| window.source.damaged(end - TRAILER_BYTES as u64, "a frame's trailer fails its checksum"))
    }

    pub(crate) fn damaged(&self, window: &Window<'_>, problem: &str) -> Error {
        window.source.damaged(self.offset, &format!("events {} to {}: {problem}", self.first_seq, self.tip.seq))
    }

    fn stored<'w>(&self, window: &'w mut Window<'_>, offset: u64, section: Section) -> Result<&'w [u8]> {
        let len = section.stored_bytes as usize;
        if crc32fast::hash(window.get(offset, len)?) != section.checksum {
            return Err(self.damaged(window, "their frame fails its checksum"));
        }
        window.get(offset, len)
    }

    fn section(&self, window: &mut Window<'_>, offset: u64, section: Section) -> Result<Vec<u8>> {
        let source = window.source;
        let stored = self.stored(window, offset, section)?;
        let raw_bytes = section.raw_bytes as usize;
        if stored.len() == raw_bytes {
            return Ok(stored.to_vec());
        }
        let mut raw = crate::room_to_unpack(raw_bytes, source.path())?;
        match source.decompressors().with(|zstd| zstd.decompress_to_buffer(stored, &mut raw)) {
            Ok(len) if len == raw_bytes => Ok(raw),
            _ => Err(self.damaged(window, "their frame does not decompress")),
        }
    }

    /// The records section, to be split by [`Self::records`].
    pub(crate) fn read_records(&self, window: &mut Window<'_>) -> Result<Vec<u8>> {
        self.section(window, self.offset + HEAD_BYTES as u64, self.records)
    }

    pub(crate) fn records<'a>(&self, window: &Window<'_>, section: &'a [u8]) -> Result<Vec<RecordRef<'a>>> {
        let mut fields = Fields(section);
        let mut next = || fields.u32().and_then(|len| fields.bytes(len as usize)).and_then(RecordRef::decode);
        let records: Option<Vec<_>> = (self.first_seq..=self.tip.seq).map(|_| next()).collect();
        records.filter(|_| fields.0.is_empty()).ok_or_else(|| self.damaged(window, "a record is malformed"))
    }

    /// The address of each record, checked against the last address in the head.
    pub(crate) fn addresses(&self, window: &Window<'_>, records: &[RecordRef<'_>]) -> Result<Vec<Hash>> {
        let mut parent = self.parent;
        let addresses = records.iter().map(|record| *parent.insert(address_of(parent, record.encoded))).collect();
        if parent != self.tip.address {
            return Err(self.damaged(window, "they do not hash to their recorded address"));
        }
        Ok(addresses)
    }

    pub(crate) fn read_table(&self, window: &mut Window<'_>) -> Result<BodyTable> {
        let mut fields = Fields(self.stored(window, self.table_offset(), self.table)?);
        let (mut table, mut end) = (BodyTable::new(), 0);
        while let (Some(hash), Some(len)) = (fields.hash(), fields.u32()) {
            table.push((hash, end..end + len as usize));
            end += len as usize;
        }
        if table.len() * TABLE_ENTRY_BYTES != self.table.stored_bytes as usize || end != self.bodies.raw_bytes as usize
        {
            return Err(self.damaged(window, "their body table is malformed"));
        }
        Ok(table)
    }

    pub(crate) fn read_bodies(&self, window: &mut Window<'_>) -> Result<Vec<u8>> {
        self.section(window, self.bodies_offset(), self.bodies)
    }

    /// Hands each body to `visit`, once it matches its hash.
    pub(crate) fn each_body(&self, window: &mut Window<'_>, mut visit: impl FnMut(Hash, &[u8])) -> Result<()> {
        let (table, bodies) = (self.read_table(window)?, self.read_bodies(window)?);
        for (hash, range) in table {
            visit(hash, self.verified_body(window, &hash, &bodies[range])?);
        }
        Ok(())
    }

    pub(crate) fn verified_body<'b>(&self, window: &Window<'_>, hash: &Hash, body: &'b [u8]) -> Result<&'b [u8]> {
        if Hash::of(body) != *hash {
            return Err(self.damaged(window, &format!("body {hash} does not match its hash")));
        }
        Ok(body)
    }

    /// Checks every checksum, and decodes nothing.
    pub(crate) fn check(&self, window: &mut Window<'_>) -> Result<()> {
        self.stored(window, self.offset + HEAD_BYTES as u64, self.records)?;
        self.stored(window, self.table_offset(), self.table)?;
        self.stored(window, self.bodies_offset(), self.bodies)?;
        self.check_trailer(window)
    }

    pub(crate) fn check_trailer(&self, window: &mut Window<'_>) -> Result<()> {
        if window.get(self.end() - TRAILER_BYTES as u64, TRAILER_BYTES)? != self.trailer() {
            return Err(self.damaged(window, "their frame's trailer fails its checksum"));
        }
        Ok(())
    }
}

/// A frame being filled.
pub(crate) struct Draft {
    before: Tip,
    tip: Tip,
    records: Vec<u8>,
    table: Vec<u8>,
    bodies: Vec<u8>,
}

impl Draft {
    pub(crate) fn after(tip: Tip) -> Self {
        Self { before: tip, tip, records: Vec::new(), table: Vec::new(), bodies: Vec::new() }
    }

    pub(crate) fn tip(&self) -> Tip {
        self.tip
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tip.seq == self.before.seq
    }

    /// How many batches' worth this holds.
    pub(crate) fn batches(&self) -> usize {
        (self.records.len() + self.table.len() + self.bodies.len()) / BATCH_BYTES
    }

    /// Adds an encoded record, and returns its address.
    pub(crate) fn push_record(&mut self, encoded: &[u8]) -> Hash {
        let record = RecordRef::decode(encoded).expect("records are encoded here, or were decoded before");
        let (seq, address) = (self.tip.seq + 1, address_of(self.tip.address, encoded));
        let title_seq = self.tip.title_seq.or(record.title().map(|_| seq));
        self.tip = Tip { seq, address: Some(address), time_ms: record.time_ms, title_seq };
        self.records.extend((encoded.len() as u32).to_le_bytes());
        self.records.extend(encoded);
        address
    }

    pub(crate) fn push_body(&mut self, hash: &Hash, body: &[u8]) {
        self.table.extend(hash.0);
        self.table.extend((body.len() as u32).to_le_bytes());
        self.bodies.extend(body);
    }

    /// Compresses the sections. This is the costly half of encoding, and needs no offset.
    pub(crate) fn compress(self, compressors: &Compressors) -> Result<Compressed> {
        let size = self.records.len().max(self.table.len()).max(self.bodies.len());
        if size > MAX_SECTION_BYTES {
            return Err(Error::too_large("a step", size, MAX_SECTION_BYTES));
        }
        let level = if self.batches() > 0 { BATCH_LEVEL } else { LIVE_LEVEL };
        let mut sections = Vec::new();
        let mut add = |raw: &[u8], stored: &[u8]| {
            sections.extend(stored);
            Section {
                stored_bytes: stored.len() as u32,
                raw_bytes: raw.len() as u32,
                checksum: crc32fast::hash(stored),
            }
        };
        let records = add(&self.records, &smaller(&self.records, level, compressors));
        let table = add(&self.table, &self.table);
        let bodies = add(&self.bodies, &smaller(&self.bodies, level, compressors));
        let (first_seq, parent) = (self.before.seq + 1, self.before.address);
        Ok(Compressed {
            frame: Frame { offset: 0, first_seq, parent, tip: self.tip, records, table, bodies },
            sections,
        })
    }
}

/// `raw` in zstd where that saves an eighth or more.
fn smaller<'a>(raw: &'a [u8], level: i32, compressors: &Compressors) -> Cow<'a, [u8]> {
    if raw.len() < MIN_COMPRESSED_BYTES {
        return raw.into();
    }
    let packed = compressors.with(|zstd| zstd.set_compression_level(level).and_then(|()| zstd.compress(raw)));
    packed.ok().filter(|packed| packed.len() <= raw.len() - raw.len() / 8).map_or(raw.into(), Cow::Owned)
}

pub(crate) struct Compressed {
    frame: Frame,
    sections: Vec<u8>,
}

impl Compressed {
    /// The finished frame for `offset`, and its bytes.
    pub(crate) fn place(self, offset: u64) -> (Frame, Vec<u8>) {
        let frame = Frame { offset, ..self.frame };
        (frame, [frame.encode_head(), self.sections, frame.trailer()].concat())
    }
}
