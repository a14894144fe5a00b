//! Puts right the checksums and hashes of changed bytes, so that a reader gets past them. Each function goes on for
//! as long as the bytes have the shape of the format, and gives `None` where they stop having it.

use std::ops::Range;

use jar_hash::Hash;

const LOG_MAGIC: &[u8] = b"jarlog\r\n";
const FRAME_HEAD_BYTES: usize = 132;
const TABLE_ENTRY_BYTES: usize = 36;
const OBJECT_HEADER_BYTES: usize = 49;
const SLOT_BYTES: usize = 44;
const PACK_FOOTER_BYTES: usize = 16;

/// A length or an offset. Of a wider field it reads the low half.
fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn put(bytes: &mut [u8], at: usize, value: &[u8]) -> Option<()> {
    bytes.get_mut(at..at + value.len()).map(|field| field.copy_from_slice(value))
}

fn put_checksum(bytes: &mut [u8], at: usize, covered: Range<usize>) -> Option<()> {
    put(bytes, at, &crc32fast::hash(bytes.get(covered)?).to_le_bytes())
}

/// A checksum that follows what it covers, and covers `place` too.
fn put_placed_checksum(bytes: &mut [u8], place: usize, covered: Range<usize>) -> Option<()> {
    let placed = [&(place as u64).to_le_bytes(), bytes.get(covered.clone())?].concat();
    put(bytes, covered.end, &crc32fast::hash(&placed).to_le_bytes())
}

pub(super) fn log(bytes: &mut [u8]) -> Option<()> {
    let header_end = 16 + number(bytes, 12)?;
    put_checksum(bytes, header_end, 0..header_end)?;
    let (mut offset, mut parent) = (header_end + 4, None);
    while bytes.get(offset..)?.starts_with(b"\xf5jfr") {
        let end = frame(bytes, offset, parent)?;
        (parent, offset) = (bytes[offset + 64..].first_chunk().copied(), end);
    }
    Some(())
}

/// Returns the frame's end.
fn frame(bytes: &mut [u8], offset: usize, parent: Option<[u8; 32]>) -> Option<usize> {
    let section = |start: usize, len_field: usize| Some(start..start + number(bytes, offset + len_field)?);
    let records = section(offset + FRAME_HEAD_BYTES, 96)?;
    let table = section(records.end, 108)?;
    let bodies = section(table.end, 116)?;
    let (trailer, end) = (bodies.end, bodies.end + 8);
    put(bytes, trailer, &((end - offset) as u32).to_le_bytes())?;
    put_placed_checksum(bytes, end, trailer..trailer + 4)?;
    parent.and_then(|parent| put(bytes, offset + 32, &parent));
    last_address(&bytes[offset + 32..offset + 64], &bytes[records.clone()])
        .and_then(|tip| put(bytes, offset + 64, &tip));
    if number(bytes, offset + 120)? == bodies.len() {
        hash_bodies(bytes, table.clone(), bodies.start);
    }
    for (field, section) in [(104, records), (112, table), (124, bodies)] {
        put_checksum(bytes, offset + field, section)?;
    }
    put_placed_checksum(bytes, offset, offset..offset + FRAME_HEAD_BYTES - 4).map(|()| end)
}

fn last_address(parent: &[u8], mut records: &[u8]) -> Option<Vec<u8>> {
    let mut address = parent.to_vec();
    while !records.is_empty() {
        let record = records.split_off(..4 + number(records, 0)?)?;
        address = Hash::of(&[b"jarevt1\0", address.as_slice(), &record[4..]].concat()).0.into();
    }
    Some(address)
}

fn hash_bodies(bytes: &mut [u8], table: Range<usize>, mut start: usize) -> Option<()> {
    table.step_by(TABLE_ENTRY_BYTES).try_for_each(|entry| {
        let body = start..start + number(bytes, entry + 32)?;
        start = body.end;
        put(bytes, entry, &Hash::of(bytes.get(body)?).0)
    })
}

/// The objects of a pack from `offset` on.
pub(super) fn objects(bytes: &mut [u8], mut offset: usize) -> Option<()> {
    while b"rzRZlL".contains(bytes.get(offset)?) {
        let start = offset + OBJECT_HEADER_BYTES;
        let end = start + number(bytes, offset + 37)?;
        put_checksum(bytes, start - 8, start..end)?;
        put_checksum(bytes, start - 4, offset..start - 4)?;
        offset = end;
    }
    Some(())
}

/// The index of the sealed pack that ends where `bytes` does.
pub(super) fn index(bytes: &mut [u8]) -> Option<()> {
    let footer = bytes.len().checked_sub(PACK_FOOTER_BYTES)?;
    let (index, table) = (number(bytes, footer)?, footer.checked_sub(number(bytes, footer + 8)? * 8)?);
    let mut start = index;
    for bucket in (table..footer).step_by(8) {
        let end = index + number(bytes, bucket)? * SLOT_BYTES;
        put_checksum(bytes, bucket + 4, start..end);
        start = end;
    }
    put_checksum(bytes, footer + 12, table..footer + 12)
}

pub(super) fn bundle(bytes: &mut [u8]) -> Option<()> {
    put(bytes, 12, &(bytes.len() as u64).to_le_bytes())?;
    let (manifest, end) = (number(bytes, 20)?, bytes.len().checked_sub(32)?);
    for start in 0..end {
        if bytes[start..].starts_with(LOG_MAGIC) {
            log(&mut bytes[start..]);
        }
    }
    bytes.get_mut(..manifest).and_then(index);
    // The manifest takes whatever room there is, so that its fields can grow and shrink.
    if let Some(len) = end.checked_sub(manifest + 8) {
        put(bytes, manifest, &(len as u32).to_le_bytes())?;
        put_checksum(bytes, end - 4, manifest..end - 4)?;
    }
    put(bytes, end, &Hash::of(&bytes[..end]).0)
}
