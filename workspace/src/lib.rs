//! Snapshots, diffs and git facts of a directory.
//!
//! This crate knows nothing about sessions, and writes only to jar's own store: never to the project or its `.git`.

mod diff;
mod error;
mod git;
mod patch;
mod path;
mod project;
mod snapshot;
#[cfg(test)]
mod tests;
mod tree;
mod unseen;

pub use diff::{Change, DiffOptions, Renames, diff, diff_with};
pub use error::{Error, Result};
pub use git::GitFacts;
pub use patch::{ObjectFormat, patch, patch_with};
pub use path::RelPath;
pub use project::Project;
pub use snapshot::{Options, SkipReason, Skipped, Snapshot, Snapshotter};
pub use tree::{FileState, lookup};
pub use unseen::Unseen;
