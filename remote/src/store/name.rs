//! The names of a remote's files: `SHELF/WRITER/FILE`.

use serde::{Deserialize, Serialize};

const WRITER_DIGITS: usize = 32;
/// Encrypted, such a name still fits the 255 bytes of a file system.
const MAX_FILE_NAME: usize = 100;
const MAX_STORED_NAME: usize = 255;

/// A local store, as remotes know it. The id is random.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Display)]
#[serde(transparent)]
pub struct Writer(String);

impl Writer {
    pub(super) fn from_hash(hash: blake3::Hash) -> Self {
        Self(hash.to_hex()[..WRITER_DIGITS].to_owned())
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if is_hex && text.len() == WRITER_DIGITS { Some(Self(text.to_owned())) } else { None }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shelf {
    /// Few and small files, which may be replaced. They are listed whenever the remote is opened.
    Heads,
    /// Files that never change.
    Data,
}

impl Shelf {
    pub(super) fn directory(self) -> &'static str {
        match self {
            Self::Heads => "heads",
            Self::Data => "data",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{}/{writer}/{file}", shelf.directory())]
pub struct Name {
    pub shelf: Shelf,
    pub writer: Writer,
    /// Up to 100 of `a-z`, `0-9`, `.` and `-`, starting with a letter or digit.
    pub file: String,
}

impl Name {
    /// `None` for what other programs leave in a shared place, such as `.DS_Store` or a sync tool's conflict copy.
    pub(super) fn stored(shelf: Shelf, writer: &str, file: &str) -> Option<Self> {
        let writer = Writer::parse(writer)?;
        if !is_file_name(file.strip_prefix('_').unwrap_or(file), MAX_STORED_NAME) {
            return None;
        }
        Some(Self { shelf, writer, file: file.to_owned() })
    }

    pub(super) fn is_valid(&self) -> bool {
        Writer::parse(self.writer.as_str()).is_some() && is_file_name(&self.file, MAX_FILE_NAME)
    }
}

fn is_file_name(file: &str, max_bytes: usize) -> bool {
    let is_plain = file.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'));
    is_plain && file.len() <= max_bytes && file.starts_with(char::is_alphanumeric)
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: Name,
    /// As stored.
    pub size: u64,
    /// Changes whenever the file does.
    pub version: String,
}
