//! Undoing recorded changes: [`plan`] decides what to write without touching the disk, and [`apply`] writes it.

pub mod apply;
mod dirs;
mod disk;
mod marker;
mod merge;
pub mod plan;
mod presence;
mod recovery;
mod repository;
mod syncing;

use std::sync::Arc;

pub use apply::{Applied, apply};
pub use dirs::{DirStep, Dirs, plan_dirs};
use jar_journal::Objects;
pub use plan::plan;
pub use recovery::{Interrupted, interrupted};
pub use repository::{HeadMove, Movement, Repository};
pub use syncing::WholeSync;

use crate::{Change, FileState, RelPath, Result};

/// One recorded change to one file, from a diff with renames off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileStep {
    pub change: Change,
    pub owner: Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// To be undone.
    Ours,
    /// To be kept.
    Theirs,
    /// For the user to settle.
    Unsure,
}

/// Each list is in path order, and a path is in at most one of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub actions: Vec<Action>,
    pub dirs: Dirs,
    /// Empty under `force`. A plan with conflicts cannot be applied.
    pub conflicts: Vec<Conflict>,
    /// Files that should be put back, but that not even `force` may write, or that the user chose to keep.
    pub untouched: Vec<(RelPath, Reason)>,
    /// What else the user should know, such as the commits made since. In no path's order.
    pub notes: Vec<String>,
    /// It writes the files of a session that ran in another clone.
    pub is_from_elsewhere: bool,
}

impl Plan {
    /// How many files and directories it names for a change.
    pub fn changes(&self) -> usize {
        self.actions.len() + self.dirs.actions.len()
    }

    /// Takes in a plan for other paths.
    pub fn merge(&mut self, other: Self) {
        self.actions.extend(other.actions);
        self.actions.sort_by(|a, b| a.path.cmp(&b.path));
        self.dirs.merge(other.dirs);
        self.conflicts.extend(other.conflicts);
        self.conflicts.sort_by(|a, b| a.path.cmp(&b.path));
        self.untouched.extend(other.untouched);
        self.untouched.sort_by(|a, b| a.0.cmp(&b.0));
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}

/// One file to create, replace or delete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub path: RelPath,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// `after` keeps someone else's edit.
    pub merged: bool,
    /// Snapshots keep the file for restores alone, and must go on doing so.
    pub is_private: bool,
    /// The content of `after` where a merge made it, so that the store may not hold it.
    pub(crate) merged_content: Option<Arc<[u8]>>,
}

impl Action {
    /// What the file will hold. `None` if it is deleted.
    pub(crate) fn content(&self, objects: &dyn Objects) -> Result<Option<Arc<[u8]>>> {
        self.after.map(|file| content(objects, file, self.merged_content.as_ref())).transpose()
    }
}

fn content(objects: &dyn Objects, file: FileState, unstored: Option<&Arc<[u8]>>) -> Result<Arc<[u8]>> {
    Ok(unstored.cloned().map_or_else(|| objects.object(&file.hash), Ok)?)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub path: RelPath,
    pub reason: Reason,
}

/// Why a file is not put back.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "someone else has edited the same lines")]
    Overlap,
    /// A binary file or a symlink, which cannot be merged.
    #[strum(to_string = "someone else has changed it, and only text can be merged")]
    Binary,
    #[strum(to_string = "the session created it, and someone else has edited it since")]
    EditedSinceCreated,
    #[strum(to_string = "someone else has deleted it")]
    Deleted,
    #[strum(to_string = "the session deleted it, and someone else has created it again")]
    Recreated,
    #[strum(to_string = "this clone has another version of it")]
    OwnVersion,
    #[strum(to_string = "jar cannot be sure who changed it")]
    Unsure,
    #[strum(to_string = "someone else has taken back or moved a part of the change")]
    PartlyGone,
    /// Each is a branch, or a detached commit, in words.
    #[strum(to_string = "git was on {then} then, and is on {now} now")]
    OtherBranch { then: String, now: String },
    /// git is in the middle of this operation.
    #[strum(to_string = "git is in the middle of a {0}")]
    Unfinished(&'static str),
    /// It came from this path, which is not put back.
    #[strum(to_string = "it was moved from {0}, which is not put back")]
    MovedFrom(RelPath),
    /// This other path stays, and one of the two would have to be a directory.
    #[strum(to_string = "{0} is in the way")]
    Clash(RelPath),
    #[strum(to_string = "it is ignored or skipped now, so no snapshot holds its content")]
    Unseen,
    #[strum(to_string = "it was ignored or skipped then, so no snapshot holds its earlier content")]
    Revealed,
    #[strum(to_string = "it was moved here from a place that no snapshot holds, so this may be its only copy")]
    MovedIn,
    /// This other file of a SQLite database is not put back.
    #[strum(to_string = "{0} cannot go back with it, and a database is damaged if only a part of it does")]
    Database(RelPath),
    #[strum(to_string = "it is part of a .git")]
    InsideGit,
    #[strum(to_string = "its recorded content is redacted")]
    Redacted,
}
