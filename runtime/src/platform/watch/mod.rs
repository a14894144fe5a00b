//! File notifications that miss nothing: what a system call changed can be asked for as soon as it has returned.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other_unix.rs")]
mod os;

use std::path::Path;

use jar_workspace::{Notifications, Watching};

/// A scan of fewer files takes a millisecond or two.
pub const FOR_SNAPSHOTS: Watching = Watching { start: of_contents, min_files: 500 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum Interest {
    Names,
    Contents,
}

fn of_contents(root: &Path) -> Option<Box<dyn Notifications>> {
    os::start(root, Interest::Contents)
}

/// These do not tell of files that are opened or written.
pub(crate) fn of_names(root: &Path) -> Option<Box<dyn Notifications>> {
    os::start(root, Interest::Names)
}
