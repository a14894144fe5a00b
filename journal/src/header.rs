//! The start of a log: whose it is and which event it continues.

use std::path::PathBuf;

use jar_hash::Hash;
use serde::{Deserialize, Serialize};

use crate::fields::Fields;
use crate::format::FORMAT;
use crate::limits::MAX_HEADER_BYTES;
use crate::source::Source;
use crate::{Error, Point, Result, SessionId};

const MAGIC: &[u8; 8] = b"jarlog\r\n";
const FORMAT_OFFSET: usize = MAGIC.len();
/// Magic, format and length. No later format may change these or the checksum, so that "newer" is never "damaged".
const PREAMBLE_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub id: SessionId,
    pub created_ms: i64,
    /// An opaque key shared by the sessions of one project.
    pub project: String,
    #[serde(with = "path_bytes")]
    pub cwd: PathBuf,
    /// The event that a branch continues.
    pub parent: Option<Point>,
    /// The session that started this one as a worker.
    pub owner: Option<SessionId>,
    /// Where an import came from.
    pub source: Option<String>,
}

impl Header {
    /// A session with no parent, owner or source.
    pub fn new(id: SessionId, created_ms: i64, project: impl Into<String>, cwd: impl Into<PathBuf>) -> Self {
        Self { id, created_ms, project: project.into(), cwd: cwd.into(), parent: None, owner: None, source: None }
    }

    /// The last event that came in a bundle, if the log began as the import of one.
    pub fn bundled_through(&self) -> Option<u64> {
        let (_, point) = self.source.as_ref()?.strip_prefix("bundle:")?.split_once('@')?;
        point.split_once(':')?.0.parse().ok()
    }

    /// The sequence number and address of the event before this log's first.
    pub(crate) fn base(&self) -> (u64, Option<Hash>) {
        self.parent.map_or((0, None), |point| (point.seq, Some(point.hash)))
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let fields = rmp_serde::to_vec_named(self).expect("a header holds only strings, bytes and numbers");
        if fields.len() > MAX_HEADER_BYTES {
            return Err(Error::too_large("a session header", fields.len(), MAX_HEADER_BYTES));
        }
        let mut out = [MAGIC.as_slice(), &FORMAT.to_le_bytes(), &(fields.len() as u32).to_le_bytes(), &fields].concat();
        out.extend(crc32fast::hash(&out).to_le_bytes());
        Ok(out)
    }

    /// Of a log whose header has been read.
    pub(crate) fn format(source: &Source) -> Result<u32> {
        Ok(Fields(&source.read(FORMAT_OFFSET as u64, size_of::<u32>())?).u32().unwrap_or(0))
    }

    /// The bytes of a header that has been read, with today's format.
    pub(crate) fn upgraded(mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.truncate(bytes.len() - CHECKSUM_BYTES);
        bytes[FORMAT_OFFSET..][..size_of::<u32>()].copy_from_slice(&FORMAT.to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The header, and the offset of the first frame.
    pub(crate) fn read(source: &Source) -> Result<(Self, u64)> {
        let damaged = |problem| source.damaged(0, problem);
        let preamble = source.read(0, PREAMBLE_BYTES)?;
        let mut fields = Fields(&preamble);
        let (Some(true), Some(format), Some(len)) = (fields.array().map(|m| m == *MAGIC), fields.u32(), fields.u32())
        else {
            return Err(damaged("it does not start like a session log"));
        };
        if len as usize > MAX_HEADER_BYTES {
            return Err(damaged("the header's length is impossible"));
        }
        let bytes = source.read(0, PREAMBLE_BYTES + len as usize + CHECKSUM_BYTES)?;
        let (covered, checksum) = bytes.split_at(bytes.len() - CHECKSUM_BYTES);
        if crc32fast::hash(covered).to_le_bytes() != checksum {
            return Err(damaged("the header fails its checksum"));
        }
        if format > FORMAT {
            return Err(Error::Newer { path: source.path().to_owned(), what: format!("its log format is {format}") });
        }
        let header =
            rmp_serde::from_slice(&covered[PREAMBLE_BYTES..]).map_err(|_| damaged("the header is malformed"))?;
        Ok((header, bytes.len() as u64))
    }
}

/// Paths are stored as bytes, since they need not be UTF-8.
pub(crate) mod path_bytes {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    pub(crate) fn serialize<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(path.as_os_str().as_bytes())
    }

    pub(crate) fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        serde_bytes::deserialize::<Vec<u8>, _>(deserializer).map(|bytes| OsString::from_vec(bytes).into())
    }
}
