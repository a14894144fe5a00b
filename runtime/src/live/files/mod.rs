//! A session's files: taking snapshots, comparing them, and undoing changes.

mod activity;
mod bringing;
mod conflicts;
mod databases;
pub mod evidence;
mod git_state;
mod moved;
pub mod restore;
mod round_trips;
mod snapshots;
mod tries;
mod undoing;

pub(crate) use activity::Activity;
pub use databases::DATABASE_MAGIC;
pub(crate) use snapshots::Scope;
pub use snapshots::Snapshots;
