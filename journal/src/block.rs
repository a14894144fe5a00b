//! A MessagePack value between its length and a checksum: the unit of marks, the catalog and a bundle's manifest.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::fields::Fields;
use crate::limits::MAX_BLOCK_BYTES;
use crate::source::Source;
use crate::{Error, Result};

const FIELD_BYTES: usize = 4;

/// With field names, so that later builds can add fields.
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    wrap(rmp_serde::to_vec_named(value))
}

/// For a value that can outgrow what [`read`] takes.
pub(crate) fn encode_checked(value: &impl Serialize) -> Result<Vec<u8>> {
    checked(encode(value))
}

/// Two values in one block. A reader that knows only the first passes over the second.
pub(crate) fn encode_pair(first: &impl Serialize, second: &impl Serialize) -> Result<Vec<u8>> {
    let both = rmp_serde::to_vec_named(first).and_then(|first| Ok([first, rmp_serde::to_vec_named(second)?].concat()));
    checked(wrap(both))
}

fn checked(block: Vec<u8>) -> Result<Vec<u8>> {
    let limit_bytes = MAX_BLOCK_BYTES as usize;
    if block.len() > limit_bytes {
        Err(Error::too_large("a list of redactions", block.len(), limit_bytes))
    } else {
        Ok(block)
    }
}

/// Without field names, for caches.
pub(crate) fn encode_compact(value: &impl Serialize) -> Vec<u8> {
    wrap(rmp_serde::to_vec(value))
}

fn wrap(value: Result<Vec<u8>, rmp_serde::encode::Error>) -> Vec<u8> {
    let value = value.expect("blocks hold only strings, bytes and numbers");
    let mut block = [&(value.len() as u32).to_le_bytes(), value.as_slice()].concat();
    block.extend(crc32fast::hash(&block).to_le_bytes());
    block
}

/// The value at `offset`, and the offset after it.
pub(crate) fn read<T: DeserializeOwned>(source: &Source, offset: u64) -> Result<(T, u64)> {
    read_with(source, offset, |bytes| rmp_serde::from_slice(bytes).ok())
}

/// The first block's values, of which the second may be absent, and the offset after it.
pub(crate) fn read_pair<A: DeserializeOwned, B: DeserializeOwned + Default>(source: &Source) -> Result<(A, B, u64)> {
    let decode = |mut bytes: &[u8]| {
        let first = rmp_serde::from_read(&mut bytes).ok()?;
        Some((first, if bytes.is_empty() { B::default() } else { rmp_serde::from_slice(bytes).ok()? }))
    };
    read_with(source, 0, decode).map(|((first, second), end)| (first, second, end))
}

fn read_with<T>(source: &Source, offset: u64, decode: impl FnOnce(&[u8]) -> Option<T>) -> Result<(T, u64)> {
    let damaged = || source.damaged(offset, "it fails its checksum");
    let len = Fields(&source.read(offset, FIELD_BYTES)?).u32().map(|len| len.min(MAX_BLOCK_BYTES) as usize);
    let len = len.map(|len| len + 2 * FIELD_BYTES).filter(|&len| offset + len as u64 <= source.len());
    let block = source.read(offset, len.ok_or_else(damaged)?)?;
    let (covered, checksum) = block.split_at(block.len() - FIELD_BYTES);
    if crc32fast::hash(covered).to_le_bytes() != checksum {
        return Err(damaged());
    }
    let value = decode(&covered[FIELD_BYTES..]).ok_or_else(|| source.damaged(offset, "it is malformed"))?;
    Ok((value, offset + block.len() as u64))
}

/// The value at `offset`, with which the file must end. `what` names it in the error.
pub(crate) fn read_last<T: DeserializeOwned>(source: &Source, offset: u64, what: &str) -> Result<T> {
    let (value, end) = read(source, offset)?;
    if end == source.len() { Ok(value) } else { Err(source.damaged(end, &format!("there are bytes after the {what}"))) }
}
