//! Cutting a large object where its content says, so that a small change leaves most of its chunks as they were.
//!
//! The object's address stays the hash of its whole bytes. Only packs and parcels know of chunks.

use std::path::Path;

use fastcdc::v2020::FastCDC;
use jar_hash::Hash;

use crate::limits::{MAX_CHUNK_BYTES, MAX_OBJECT_BYTES, MIN_CHUNK_BYTES};
use crate::{Result, tree};

/// With a key of its own, no chunk has the address of an object.
const HASH_KEY: &[u8; 32] = b"jar: one chunk of a large object";

/// In bytes. Other sizes would cost some sharing, and no reader depends on them.
struct Sizes {
    least_object: usize,
    min: usize,
    usual: usize,
    max: usize,
}

/// Smaller chunks would compress worse.
const FILES: Sizes = Sizes { least_object: 64 << 10, min: 4 << 10, usual: 12 << 10, max: 48 << 10 };
/// A tree is mostly hashes, which do not compress, and it changes with every file below it.
const TREES: Sizes = Sizes { least_object: 8 << 10, min: MIN_CHUNK_BYTES, usual: 2 << 10, max: 6 << 10 };

/// `None` for an object that is better kept whole.
pub fn cut(object: &[u8]) -> Option<Vec<&[u8]>> {
    let Sizes { least_object, min, usual, max } = if object.starts_with(tree::MAGIC) { TREES } else { FILES };
    if object.len() < least_object {
        return None;
    }
    Some(FastCDC::new(object, min, usual, max).map(|chunk| &object[chunk.offset..][..chunk.length]).collect())
}

/// What a chunk is found by.
pub fn key(chunk: &[u8]) -> Hash {
    Hash(*blake3::keyed_hash(HASH_KEY, chunk).as_bytes())
}

/// How many chunks an object of `len` bytes may have.
pub(crate) fn most(len: usize) -> usize {
    len.min(MAX_OBJECT_BYTES) / MIN_CHUNK_BYTES + 1
}

/// Puts an object of `len` bytes together. `None` unless its chunks make just that many. `source` is for errors.
pub fn join(
    len: usize,
    keys: &[Hash],
    source: &Path,
    mut chunk: impl FnMut(&Hash) -> Result<Vec<u8>>,
) -> Result<Option<Vec<u8>>> {
    if len > MAX_OBJECT_BYTES || !(len.div_ceil(MAX_CHUNK_BYTES)..=most(len)).contains(&keys.len()) {
        return Ok(None);
    }
    let mut object = crate::room_to_unpack(len, source)?;
    for key in keys {
        let chunk = chunk(key)?;
        if chunk.len() > len - object.len() {
            return Ok(None);
        }
        object.extend_from_slice(&chunk);
    }
    Ok(if object.len() == len { Some(object) } else { None })
}
