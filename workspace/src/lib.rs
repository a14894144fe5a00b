//! Snapshots, diffs and git facts of a directory.
//!
//! This crate knows nothing about sessions. Only `restore` writes to the project, and only `checkout` to its `.git`.

mod author;
mod build_output;
pub mod checkout;
mod commit;
mod diff;
mod error;
mod files;
mod git;
mod git_config;
mod git_program;
pub mod graft;
pub mod patch;
mod path;
mod project;
pub mod restore;
mod snapshot;
mod stored;
#[cfg(test)]
mod tests;
mod tree;
mod unseen;
mod watch;

pub use author::local_author;
pub use build_output::is_build_output;
pub use commit::Commit;
pub use diff::{Change, DiffOptions, DirChange, Renames, bare_lines, diff_dirs, diff_trees, line_counts};
pub use error::{Error, Result};
pub use git::{GitDirs, GitFacts};
pub use git_config::{GitConfig, GitKey};
pub use git_program::GitProgram;
pub use graft::graft;
pub use patch::{ObjectFormat, patch, patch_with};
pub use path::{RelPath, real_or_given, real_path};
pub use project::Project;
pub use snapshot::{Options, SkipReason, Skipped, Snapshot, Snapshotter, Survey};
pub use stored::Unseen;
pub use tree::{FileState, each_file, files_below, lookup};
pub use unseen::losses;
pub use watch::{Look, Notifications, Watched, Watching};
