//! The user's rules against reading, for whoever shows a model what other sessions recorded.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jar_journal::locked;
use jar_reducers::rules::permissions::listed::Use;

use super::{Closed, Withheld};
use crate::Workplace;

/// An ask rule closes a path here too, as nobody can be asked about the past.
pub struct ClosedPaths {
    closed: Closed,
    home: Option<PathBuf>,
    lines: Mutex<Withheld>,
}

impl Workplace {
    /// `None` if no rule keeps a path from being read.
    pub fn closed_paths(&self) -> Option<ClosedPaths> {
        let closed = self.closed();
        if closed.0.all.iter().all(|fence| fence.unreadable.is_empty()) {
            return None;
        }
        let lines = Mutex::new(closed.withheld_from_history(self.cwd.clone()));
        Some(ClosedPaths { closed, home: std::env::home_dir(), lines })
    }
}

impl ClosedPaths {
    /// Whether `named` is closed, as a call in `cwd` named it. `checkout` was then the project's top.
    pub fn has(&self, named: &str, cwd: &Path, checkout: &Path) -> bool {
        let path = match (named.strip_prefix("~/"), &self.home) {
            (Some(below), Some(home)) => home.join(below),
            _ => cwd.join(named),
        };
        let here = path.strip_prefix(checkout).ok().map(|below| self.closed.root().join(below));
        here.iter().chain([&path]).any(|path| self.closed.around(Use::Read, path).next().is_some())
    }

    /// `text` without the lines and diffs of denied files.
    pub fn without_lines(&self, text: &str) -> String {
        locked(&self.lines).without(text)
    }
}
