//! The files that a writer keeps on a remote, as docs/dev/format.md describes them.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use jar_events::remote::Table;
pub(crate) use jar_events::remote::{About, ChunkList, Entry, Head, Piece};
use jar_hash::Hash;
use jar_journal::limits::{MAX_CHUNK_BYTES, MAX_PARCEL_BYTES, MAX_TABLE_BYTES, MIN_CHUNK_BYTES};
use jar_journal::{Stretch, chunks};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"jarsync\n";
const FORMAT: u32 = 2;
const LEVEL: i32 = 3;

/// Events and objects. An object whose bytes do not have its hash is a replacement.
#[derive(Debug, Default)]
pub(crate) struct Parcel {
    pub stretch: Stretch,
    pub objects: Vec<(Hash, Arc<[u8]>)>,
    /// Large objects. Their chunks may lie in other parcels.
    pub lists: Vec<ChunkList>,
    /// Each with its key.
    pub chunks: Vec<(Hash, Arc<[u8]>)>,
}

/// `bytes` as a list that stands for `object`, and its chunks. `None` if they are better sent whole.
pub(crate) fn cut(object: Hash, bytes: &[u8]) -> Option<(ChunkList, Vec<&[u8]>)> {
    let parts = chunks::cut(bytes)?;
    let keys = parts.iter().map(|part| chunks::key(part)).collect();
    Some((ChunkList { object, content: Hash::of(bytes), len: bytes.len() as u32, chunks: keys }, parts))
}

/// What `list` stands for. It is missing unless its chunks are there and make just that.
pub(crate) fn join(
    list: &ChunkList,
    source: &Path,
    chunk: impl FnMut(&Hash) -> jar_journal::Result<Vec<u8>>,
) -> jar_journal::Result<Arc<[u8]>> {
    match chunks::join(list.len as usize, &list.chunks, source, chunk)? {
        Some(bytes) if Hash::of(&bytes) == list.content => Ok(bytes.into()),
        _ => Err(jar_journal::Error::MissingObject { hash: list.object }),
    }
}

impl Parcel {
    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let Stretch { records, withheld, cuts } = &self.stretch;
        let table = Table {
            records: records.iter().map(|record| record.len() as u32).collect(),
            objects: self.objects.iter().map(|(hash, bytes)| (*hash, bytes.len() as u32)).collect(),
            withheld: withheld.clone(),
            cuts: cuts.clone(),
            lists: self.lists.clone(),
            chunks: self.chunks.iter().map(|(_, chunk)| chunk.len() as u32).collect(),
        };
        let table = pack(&table);
        within("a parcel's table", table.len(), MAX_TABLE_BYTES)?;
        let mut raw = [&(table.len() as u32).to_le_bytes(), table.as_slice()].concat();
        let contents = self.objects.iter().chain(&self.chunks).map(|(_, bytes)| &**bytes);
        for bytes in records.iter().map(Vec::as_slice).chain(contents) {
            raw.extend_from_slice(bytes);
        }
        within("a file for the remote", raw.len(), MAX_PARCEL_BYTES)?;
        Ok(wrap(&raw))
    }

    /// `file` names it in an error.
    pub(crate) fn decode(bytes: &[u8], file: &str) -> Result<Self> {
        Self::split(&unwrap(bytes, MAX_PARCEL_BYTES, file)?).ok_or_else(|| damaged(file, "it is malformed"))
    }

    fn split(mut raw: &[u8]) -> Option<Self> {
        let mut take = |len: u32| raw.split_off(..len as usize);
        let table_len = u32::from_le_bytes(take(4)?.try_into().ok()?);
        if table_len as usize > MAX_TABLE_BYTES {
            return None;
        }
        let Table { records, objects, withheld, cuts, lists, chunks } = rmp_serde::from_slice(take(table_len)?).ok()?;
        if chunks.len() > MAX_PARCEL_BYTES / MIN_CHUNK_BYTES || chunks.iter().any(|len| *len as usize > MAX_CHUNK_BYTES)
        {
            return None;
        }
        let records = records.into_iter().map(|len| take(len).map(<[u8]>::to_vec)).collect::<Option<_>>()?;
        let objects = objects.into_iter().map(|(hash, len)| Some((hash, take(len)?.into()))).collect::<Option<_>>()?;
        let keyed = |chunk: &[u8]| (chunks::key(chunk), Arc::<[u8]>::from(chunk));
        let chunks = chunks.into_iter().map(|len| take(len).map(keyed)).collect::<Option<_>>()?;
        let stretch = Stretch { records, withheld, cuts };
        if raw.is_empty() && stretch.is_well_formed() { Some(Self { stretch, objects, lists, chunks }) } else { None }
    }
}

pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("it holds only strings, bytes and numbers")
}

/// A head or a page.
pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let raw = pack(value);
    within("a list of sessions", raw.len(), MAX_TABLE_BYTES).map(|()| wrap(&raw))
}

/// Also gives its unpacked length.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], file: &str) -> Result<(T, usize)> {
    let raw = unwrap(bytes, MAX_TABLE_BYTES, file)?;
    Ok((rmp_serde::from_slice(&raw).map_err(|_| damaged(file, "it is malformed"))?, raw.len()))
}

pub(crate) fn damaged(file: &str, what: impl Into<String>) -> Error {
    Error::Damaged { file: file.into(), what: what.into() }
}

fn within(what: &'static str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(jar_journal::Error::TooLarge { what, bytes: bytes as u64, limit_bytes: limit as u64 }.into());
    }
    Ok(())
}

/// The checksum covers the format, so that a damaged file is never taken for a newer one.
fn wrap(raw: &[u8]) -> Vec<u8> {
    let packed = zstd::bulk::compress(raw, LEVEL).expect("compressing in memory does not fail");
    let mut bytes = [MAGIC.as_slice(), &FORMAT.to_le_bytes(), &packed].concat();
    bytes.extend(Hash::of(&bytes).0);
    bytes
}

fn unwrap(bytes: &[u8], limit: usize, file: &str) -> Result<Vec<u8>> {
    let intact = bytes.split_last_chunk().filter(|(covered, checksum)| Hash::of(covered).0 == **checksum);
    let (covered, _) = intact.ok_or_else(|| damaged(file, "it is cut short or altered"))?;
    let fields = covered.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
    let (format, packed) = fields.ok_or_else(|| damaged(file, "it is no file of jar's"))?;
    let format = u32::from_le_bytes(*format);
    if format > FORMAT {
        return Err(Error::Newer { file: file.into(), format });
    }
    let mut raw = Vec::new();
    let unpacked =
        zstd::Decoder::with_buffer(packed).and_then(|zstd| zstd.take(limit as u64 + 1).read_to_end(&mut raw));
    match unpacked {
        Ok(len) if len <= limit => Ok(raw),
        Ok(_) => Err(damaged(file, format!("it unpacks to more than the limit of {limit} bytes"))),
        Err(error) => Err(damaged(file, format!("it does not unpack: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(bytes: &[u8]) -> String {
        decode::<Head>(bytes, "it").unwrap_err().to_string()
    }

    #[test]
    fn every_changed_or_missing_byte_is_damage() {
        let bytes = encode(&Head::default()).unwrap();
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 2;
            assert!(refusal(&changed).contains("damaged") && refusal(&bytes[..at]).contains("damaged"));
        }
    }

    #[test]
    fn a_later_format_and_a_bomb_are_refused_by_name() {
        let mut newer = [MAGIC.as_slice(), &(FORMAT + 1).to_le_bytes()].concat();
        newer.extend(Hash::of(&newer).0);
        assert!(refusal(&newer).contains("newer jar"));
        assert!(refusal(&wrap(&vec![0; MAX_TABLE_BYTES + 1])).contains("more than the limit"));
    }

    #[test]
    fn a_table_cannot_claim_more_than_its_parcel_has() {
        let oversized = MAX_CHUNK_BYTES + 1;
        for (table, padding) in [
            (Table { objects: vec![(Hash::default(), u32::MAX)], ..Table::default() }, 0),
            (Table { chunks: vec![2], ..Table::default() }, 1),
            (Table { chunks: vec![oversized as u32], ..Table::default() }, oversized),
            (Table { chunks: vec![0; MAX_PARCEL_BYTES / MIN_CHUNK_BYTES + 1], ..Table::default() }, 0),
        ] {
            let table = pack(&table);
            let raw = [&(table.len() as u32).to_le_bytes(), table.as_slice(), &vec![0; padding]].concat();
            assert!(Parcel::decode(&wrap(&raw), "it").unwrap_err().to_string().contains("malformed"));
        }
    }

    #[test]
    fn a_list_gives_only_the_bytes_that_it_promises() {
        let bytes = b"a line\n".repeat(10_000);
        let (good, parts) = cut(Hash::of(&bytes), &bytes).unwrap();
        let chunk = |key: &Hash| Ok(parts.iter().find(|part| chunks::key(part) == *key).unwrap().to_vec());
        assert_eq!(*join(&good, Path::new("it"), chunk).unwrap(), *bytes);
        for bad in [
            ChunkList { content: Hash::default(), ..good.clone() },
            ChunkList { len: u32::MAX, ..good.clone() },
            ChunkList { len: good.len - 1, ..good.clone() },
            ChunkList { chunks: good.chunks.repeat(1000), ..good.clone() },
        ] {
            assert!(matches!(join(&bad, Path::new("it"), chunk), Err(jar_journal::Error::MissingObject { .. })));
        }
    }
}
