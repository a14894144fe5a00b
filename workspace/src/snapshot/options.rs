//! What a snapshot leaves out.

use std::path::PathBuf;

use jar_journal::limits::{MAX_PROJECT_BYTES, MAX_PROJECT_FILES};

/// Has no `Debug`, because it holds API keys.
#[derive(Clone)]
pub struct Options {
    /// Larger files are skipped.
    pub max_file_bytes: u64,
    /// With more files than this, only those already captured or given to `update` are captured.
    pub max_files: u64,
    /// Likewise for the size of all files together.
    pub max_total_bytes: u64,
    /// jar's own directories. One that contains the root has no effect.
    pub excluded: Vec<PathBuf>,
    /// A file that contains one of these is skipped. Those under eight bytes are placeholders and are not sought.
    pub secrets: Vec<Vec<u8>>,
    /// When the root is this directory, or `/`, only paths given to `update` are captured.
    pub home: Option<PathBuf>,
    /// Whether to obey the user's global git configuration and ignore file.
    pub global_ignores: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_file_bytes: 16 << 20,
            max_files: MAX_PROJECT_FILES,
            max_total_bytes: MAX_PROJECT_BYTES,
            excluded: Vec::new(),
            secrets: Vec::new(),
            home: std::env::home_dir(),
            global_ignores: true,
        }
    }
}
