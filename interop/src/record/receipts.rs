//! How hooks, which must print nothing, tell `jar record` what became of them.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use jar_journal::SessionId;
use serde::{Deserialize, Serialize};

/// Names the file to which each hook appends a line.
pub const RECEIPTS_VARIABLE: &str = "JAR_RECORD_RECEIPTS";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Receipt {
    NothingToRecord,
    Recorded(SessionId),
    Failed(String),
}

impl Receipt {
    pub fn append_to(&self, path: &Path) -> io::Result<()> {
        let line = serde_json::to_string(self)? + "\n";
        File::options().append(true).open(path)?.write_all(line.as_bytes())
    }

    /// Each distinct receipt, once.
    pub fn all_in(path: &Path) -> std::collections::BTreeSet<Self> {
        let lines = std::fs::read_to_string(path).unwrap_or_default();
        lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}
