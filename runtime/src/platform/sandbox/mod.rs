//! Confining what a command may write. docs/permissions.md says what is enforced, and what is not.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other_unix.rs")]
mod os;

use std::path::{Path, PathBuf};

pub use os::{confine, setup_failure};

/// Where a command may write. Paths are absolute and free of symlinks; those that do not exist are passed over.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub writable: Vec<PathBuf>,
    /// Read-only even below a writable directory.
    pub protected: Vec<PathBuf>,
}

/// Whether commands can be confined here. `JAR_SANDBOX=off` says that they cannot.
pub fn is_available() -> bool {
    std::env::var_os("JAR_SANDBOX").is_none_or(|value| value != "off") && os::is_supported()
}

/// Whether `path` is one of `directories` or lies below one.
pub(crate) fn is_within(path: &Path, directories: &[PathBuf]) -> bool {
    directories.iter().any(|directory| path.starts_with(directory))
}
