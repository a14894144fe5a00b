//! Files that were read, and whether reading them again could give something else.

use std::path::{Path, PathBuf};

use super::node::Stat;

pub(super) struct Sources {
    files: Vec<(PathBuf, Option<Stat>)>,
    are_settled: bool,
}

impl Sources {
    /// They need not exist. `started_ns` dates from before they were read.
    pub(super) fn of(files: impl IntoIterator<Item = PathBuf>, started_ns: i64) -> Self {
        let files: Vec<_> = files.into_iter().map(|file| (file.clone(), stat(&file))).collect();
        let are_settled = files.iter().filter_map(|(_, stat)| *stat).all(|stat| stat.is_settled(started_ns));
        Self { files, are_settled }
    }

    pub(super) fn are_unchanged(&self) -> bool {
        self.are_settled && self.files.iter().all(|(file, then)| stat(file) == *then)
    }
}

fn stat(file: &Path) -> Option<Stat> {
    Some(Stat::of(&file.metadata().ok()?))
}
