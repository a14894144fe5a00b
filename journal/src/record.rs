//! An event as the journal sees it, and the envelope whose hash is its address.

use std::ops::BitOr;

use jar_hash::Hash;
use serde::{Deserialize, Serialize};

use crate::fields::Fields;
use crate::limits::MAX_RECORD_BYTES;
use crate::{Error, Result, SessionId};

const ADDRESS_DOMAIN: &[u8; 8] = b"jarevt1\0";
/// Stands for the parent of a chain's first event.
pub(crate) const NO_PARENT: Hash = Hash([0; 32]);
const BODY_TAG: u8 = 1;
const TREE_TAG: u8 = 2;
const SESSION_TAG: u8 = 3;

/// One event of one session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub session: SessionId,
    pub seq: u64,
    pub hash: Hash,
}

/// What a record keeps alive. These can be followed without knowing the record's kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ref {
    Body(Hash),
    Tree(Hash),
    Session(Point),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(u8);

impl Flags {
    pub const NONE: Self = Self(0);
    /// The first record of a step.
    pub const STEP: Self = Self(1);
    /// A reader that does not know this kind may skip it.
    pub const IGNORABLE: Self = Self(2);
    /// Recorded by another agent.
    pub const IMPORTED: Self = Self(4);
    /// The first body is a candidate for the session's title.
    pub const TITLE: Self = Self(8);
    /// The last tree never leaves the store.
    pub const PRIVATE_TREE: Self = Self(16);

    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// These flags, and `other` too when `wanted`.
    pub const fn with(self, other: Self, wanted: bool) -> Self {
        if wanted { Self(self.0 | other.0) } else { self }
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// serde serves messages between jar's processes. A log holds the envelope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub time_ms: i64,
    pub kind: String,
    pub version: u8,
    pub flags: Flags,
    pub refs: Vec<Ref>,
    #[serde(with = "serde_bytes")]
    pub payload: Vec<u8>,
}

impl Record {
    /// The address that this record has when it follows `parent`.
    pub fn address(&self, parent: Option<Hash>) -> Result<Hash> {
        Ok(address_of(parent, &self.encode()?))
    }

    /// The envelope, less the parent address, which follows from the record's position.
    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let kind_len = u8::try_from(self.kind.len())
            .map_err(|_| Error::too_large("a record's kind", self.kind.len(), u8::MAX.into()))?;
        let mut out = Vec::with_capacity(16 + self.kind.len() + 33 * self.refs.len() + self.payload.len());
        out.extend(self.time_ms.to_le_bytes());
        out.extend([self.version, self.flags.0, kind_len]);
        out.extend(self.kind.as_bytes());
        out.extend((self.refs.len() as u32).to_le_bytes());
        self.refs.iter().for_each(|reference| reference.encode(&mut out));
        out.extend(&self.payload);
        if out.len() > MAX_RECORD_BYTES {
            return Err(Error::too_large("a record", out.len(), MAX_RECORD_BYTES));
        }
        Ok(out)
    }
}

pub(crate) fn address_of(parent: Option<Hash>, encoded: &[u8]) -> Hash {
    let mut hasher = blake3::Hasher::new();
    hasher.update(ADDRESS_DOMAIN).update(&parent.unwrap_or(NO_PARENT).0).update(encoded);
    Hash(*hasher.finalize().as_bytes())
}

impl Ref {
    /// The body that it names, if it names one.
    pub fn body(self) -> Option<Hash> {
        if let Self::Body(hash) = self { Some(hash) } else { None }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        let (tag, hash) = match self {
            Self::Body(hash) => (BODY_TAG, hash),
            Self::Tree(hash) => (TREE_TAG, hash),
            Self::Session(point) => (SESSION_TAG, &point.hash),
        };
        out.push(tag);
        out.extend(hash.0);
        if let Self::Session(point) = self {
            out.extend(point.session.as_bytes());
            out.extend(point.seq.to_le_bytes());
        }
    }

    fn decode(fields: &mut Fields<'_>) -> Option<Self> {
        match (fields.u8()?, fields.hash()?) {
            (BODY_TAG, hash) => Some(Self::Body(hash)),
            (TREE_TAG, hash) => Some(Self::Tree(hash)),
            (SESSION_TAG, hash) => {
                let session = SessionId::from_bytes(fields.array()?)?;
                Some(Self::Session(Point { session, seq: fields.u64()?, hash }))
            }
            _ => None,
        }
    }
}

/// A record borrowed from a decoded frame.
#[derive(Clone, Copy, Debug)]
pub struct RecordRef<'a> {
    pub time_ms: i64,
    pub kind: &'a str,
    pub version: u8,
    pub flags: Flags,
    pub payload: &'a [u8],
    refs: &'a [u8],
    pub(crate) encoded: &'a [u8],
}

impl<'a> RecordRef<'a> {
    pub(crate) fn decode(encoded: &'a [u8]) -> Option<Self> {
        let mut fields = Fields(encoded);
        let time_ms = fields.i64()?;
        let [version, flags, kind_len] = fields.array()?;
        let kind = str::from_utf8(fields.bytes(kind_len.into())?).ok()?;
        let ref_count = fields.u32()?;
        let rest = fields.0;
        for _ in 0..ref_count {
            Ref::decode(&mut fields)?;
        }
        let (refs, payload) = rest.split_at(rest.len() - fields.0.len());
        Some(Self { time_ms, kind, version, flags: Flags(flags), payload, refs, encoded })
    }

    pub fn refs(&self) -> impl Iterator<Item = Ref> + use<'a> {
        let mut fields = Fields(self.refs);
        std::iter::from_fn(move || Ref::decode(&mut fields))
    }

    /// The hashes of the `Ref::Body` references, in order.
    pub fn bodies(&self) -> impl Iterator<Item = Hash> + use<'a> {
        self.refs().filter_map(Ref::body)
    }

    /// The roots of the snapshots that it names, in order.
    pub fn trees(&self) -> impl Iterator<Item = Hash> + use<'a> {
        self.refs().filter_map(|to| if let Ref::Tree(root) = to { Some(root) } else { None })
    }

    /// The one of [`Self::trees`] that never leaves the store.
    pub fn private_tree(&self) -> Option<Hash> {
        if self.flags.contains(Flags::PRIVATE_TREE) { self.trees().last() } else { None }
    }

    pub(crate) fn title(&self) -> Option<Hash> {
        self.flags.contains(Flags::TITLE).then(|| self.bodies().next()).flatten()
    }

    pub fn to_record(&self) -> Record {
        let Self { time_ms, kind, version, flags, payload, .. } = *self;
        let refs = self.refs().collect();
        Record { time_ms, kind: kind.to_owned(), version, flags, refs, payload: payload.to_vec() }
    }
}
