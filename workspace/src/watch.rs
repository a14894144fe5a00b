//! What snapshots need of a system's file notifications.

use std::collections::BTreeSet;
use std::path::Path;

use crate::RelPath;

/// How a [`crate::Snapshotter`] comes by notifications.
#[derive(Clone, Copy)]
pub struct Watching {
    /// For the directory at this real path. `None` where they are not to be had.
    pub start: fn(&Path) -> Option<Box<dyn Notifications>>,
    /// A project with fewer files is simply scanned.
    pub min_files: u64,
}

/// Tells of the entries of directories below one root. Each answer is a barrier: it covers every system call that has
/// returned since the one before.
pub trait Notifications: Send + Sync {
    /// Call it before `dir` is read, so that nothing falls between the two.
    fn watch(&self, dir: &RelPath) -> Watched;

    /// What was written, made, moved, removed or given another mode. `None` if that may be anything.
    fn changed(&mut self) -> Option<BTreeSet<RelPath>>;

    /// The files that were opened. `None` if they are too many to tell.
    fn opened(&mut self) -> Option<BTreeSet<RelPath>>;

    /// What any process has open or mapped at this moment.
    fn open_now(&self) -> BTreeSet<RelPath>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    Yes,
    /// It is gone, or cannot be read.
    OutOfReach,
    /// A limit is reached, or its file system can change unannounced.
    Impossible,
}

/// How a snapshot found its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// Only where notifications or the caller pointed.
    Partial,
    /// Everywhere, and the next may be partial.
    Whole,
    /// Everywhere, without notifications.
    Unwatched,
}
