//! Session ids.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const ALPHABET: &[u8; 36] = b"abcdefghijklmnopqrstuvwxyz0123456789";
const LETTERS: usize = 26;

/// Twelve lowercase letters and digits. The first is a letter, so no id reads as a session's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SessionId([u8; Self::LEN]);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a session id: an id is 12 lowercase letters and digits, starting with a letter")]
pub struct InvalidSessionId(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartOf {
    pub whole: SessionId,
    /// The part's last event that the whole accounts for. With more, the part is listed again.
    pub through_seq: u64,
}

impl SessionId {
    pub const LEN: usize = 12;

    pub fn random() -> Self {
        let mut seed = [0; 16];
        if getrandom::fill(&mut seed).is_err() {
            let unique = (std::process::id(), std::time::SystemTime::now());
            seed[..8].copy_from_slice(&RandomState::new().hash_one(unique).to_le_bytes());
        }
        Self::derive(&seed)
    }

    /// The same seed always gives the same id, which makes an import repeatable.
    pub fn derive(seed: &[u8]) -> Self {
        let digest = blake3::derive_key("jar session id 1", seed);
        Self(std::array::from_fn(|index| {
            let choices = if index == 0 { LETTERS } else { ALPHABET.len() };
            ALPHABET[usize::from(u16::from_le_bytes([digest[2 * index], digest[2 * index + 1]])) % choices]
        }))
    }

    pub fn from_bytes(bytes: [u8; Self::LEN]) -> Option<Self> {
        let valid = bytes[0].is_ascii_lowercase() && bytes.iter().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
        valid.then_some(Self(bytes))
    }

    pub fn as_bytes(&self) -> &[u8; Self::LEN] {
        &self.0
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("every constructor admits only ASCII")
    }
}

impl FromStr for SessionId {
    type Err = InvalidSessionId;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.as_bytes().try_into().ok().and_then(Self::from_bytes).ok_or_else(|| InvalidSessionId(text.to_owned()))
    }
}

impl TryFrom<String> for SessionId {
    type Error = InvalidSessionId;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<SessionId> for String {
    fn from(id: SessionId) -> Self {
        id.as_str().to_owned()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
