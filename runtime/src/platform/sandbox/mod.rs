//! Confining what a command may write. docs/reference/sandbox.md says what is enforced, and what is not.

pub(crate) mod caches;
#[cfg(target_os = "linux")]
mod isolation;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod launcher;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other_unix.rs")]
mod os;
#[cfg(target_os = "linux")]
mod restrictions;
pub(crate) mod steering;

use std::path::{Path, PathBuf};

pub(crate) use os::can_protect;
pub use os::{Launchers, can_isolate, confine, isolate, namespace_advice, serve_launch, setup_failure, substitute};
use serde::{Deserialize, Serialize};

/// jar with only this argument calls [`serve_launch`].
pub const LAUNCHER_ARGUMENT: &str = "__supervise";
/// Semaphores and shared memory are files in this directory.
pub(crate) const SHARED_MEMORY: &str = "/dev/shm";

/// Where a command may write. Paths are absolute and free of symlinks; those that do not exist are passed over.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub writable: Vec<PathBuf>,
    /// Read-only even below a writable directory.
    pub protected: Vec<PathBuf>,
    pub closed: Closed,
}

/// What the user's deny rules close. It is enforced only where [`can_protect`] says so.
#[derive(Clone, Debug, Default)]
pub struct Closed {
    pub unreadable: Vec<PathBuf>,
    /// Those of [`Policy::protected`] that a rule put there.
    pub uneditable: Vec<PathBuf>,
    /// The rules cover more than these.
    pub is_partial: bool,
}

/// All that an isolated process sees of this machine. docs/reference/replays.md describes the result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Isolation {
    /// Directories, each with the absolute path at which it is seen.
    pub writable: Vec<(PathBuf, PathBuf)>,
    /// Laid over places in those.
    pub overlays: Vec<Overlay>,
    /// Seen where they are. Those that do not exist are passed over.
    pub readable: Vec<PathBuf>,
    /// Left out of the readable directories above them.
    pub hidden: Vec<PathBuf>,
    /// Otherwise there is only a loopback of its own.
    pub has_network: bool,
    /// Where the new root is put together.
    pub empty_directory: PathBuf,
}

/// A directory that seems writable, while every change goes to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    pub original: PathBuf,
    pub changes: PathBuf,
    /// An empty directory on the file system of `changes`, for the kernel.
    pub work: PathBuf,
    /// As this machine names it.
    pub at: PathBuf,
}

/// Whether commands can be confined here. `JAR_SANDBOX=off` says that they cannot.
pub fn is_available() -> bool {
    std::env::var_os("JAR_SANDBOX").is_none_or(|value| value != "off") && os::is_supported()
}

/// Whether `path` is one of `directories` or lies below one.
pub(crate) fn is_within(path: &Path, directories: &[PathBuf]) -> bool {
    directories.iter().any(|directory| path.starts_with(directory))
}
