//! What a snapshot leaves out.

use std::path::PathBuf;

use jar_journal::limits::{MAX_PROJECT_BYTES, MAX_PROJECT_FILES};

use super::private::Size;
use crate::{GitProgram, RelPath};

/// Has no `Debug`, because it holds API keys.
#[derive(Clone)]
pub struct Options {
    /// Larger files are skipped.
    pub max_file_bytes: u64,
    /// With more files than this, whatever git does not track counts as ignored.
    pub max_files: u64,
    /// Likewise for the size of all files together.
    pub max_total_bytes: u64,
    /// jar's own directories. One that contains the root has no effect.
    pub excluded: Vec<PathBuf>,
    /// A file that contains one of these is private. Those under eight bytes are placeholders and are not sought.
    pub secrets: Vec<Vec<u8>>,
    /// Whether a path is that of an env or key file. An ignored one is private even after `update`.
    pub names_secrets: fn(&str) -> bool,
    /// The directory in which the user works. It is captured even if it is ignored.
    pub start: Option<PathBuf>,
    /// When the root is this directory, or `/`, only `start` and the paths given to `update` are captured.
    pub home: Option<PathBuf>,
    /// Whether to obey the user's global git configuration and ignore file.
    pub global_ignores: bool,
    /// Whether to leave out linked worktrees below the root, which then get snapshots of their own.
    pub skips_worktrees: bool,
    pub git: GitProgram,
}

impl Options {
    pub(super) fn is_exceeded_by(&self, size: Size) -> bool {
        size.files > self.max_files || size.bytes > self.max_total_bytes
    }

    pub(super) fn is_secret(&self, path: &RelPath) -> bool {
        (self.names_secrets)(&String::from_utf8_lossy(path.as_bytes()))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_file_bytes: 16 << 20,
            max_files: MAX_PROJECT_FILES,
            max_total_bytes: MAX_PROJECT_BYTES,
            excluded: Vec::new(),
            secrets: Vec::new(),
            names_secrets: |_| false,
            start: None,
            home: std::env::home_dir(),
            global_ignores: true,
            skips_worktrees: false,
            git: GitProgram::default(),
        }
    }
}
