//! The name of a git branch, as events hold it.

use std::cmp::Ordering;

use jar_hash::Hash;
use serde::{Deserialize, Serialize};

use crate::Text;

/// The same name is equal in both forms, also once it has been erased.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum BranchName {
    /// On its way to the journal, or in an early recording.
    Inline(String),
    /// As a body, which can be redacted.
    Stored(Text),
}

impl BranchName {
    /// `read` looks a body up.
    pub fn spelled<T: From<String>>(&self, read: impl FnOnce(Text) -> T) -> T {
        match self {
            Self::Inline(name) => name.clone().into(),
            Self::Stored(text) => read(*text),
        }
    }

    fn hash(&self) -> Hash {
        match self {
            Self::Inline(name) => Hash::of(name.as_bytes()),
            Self::Stored(text) => text.hash,
        }
    }
}

impl From<&str> for BranchName {
    fn from(name: &str) -> Self {
        Self::Inline(name.into())
    }
}

impl Ord for BranchName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.hash().cmp(&other.hash())
    }
}

impl PartialOrd for BranchName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for BranchName {
    fn eq(&self, other: &Self) -> bool {
        self.hash() == other.hash()
    }
}

impl Eq for BranchName {}
