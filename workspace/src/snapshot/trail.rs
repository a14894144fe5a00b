//! What a walk's result rests on, so that the next walk can leave out whatever still holds.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use gix::ignore::Search;

use super::ignores::Scope;
use super::node::Stat;
use super::private::Candidate;
use super::walk::Zone;
use crate::RelPath;
use crate::git::GitDirs;

#[derive(Default)]
pub(super) struct Trail {
    /// The directories in which each entry was judged on its own.
    pub(super) listed: BTreeMap<RelPath, Listed>,
    /// The root, and each directory with a `.git`.
    pub(super) repositories: BTreeMap<RelPath, Repository>,
    pub(super) candidates: BTreeMap<RelPath, Candidate>,
    /// Each file that a partial walk met. Of a whole walk, those with several names or fresh times.
    pub(super) files: Vec<(RelPath, Sighting)>,
    /// Directories that could not be watched.
    pub(super) out_of_reach: Vec<RelPath>,
}

#[derive(Clone)]
pub(super) struct Listed {
    pub(super) zone: Zone,
    /// Those of its own ignore file.
    pub(super) patterns: Option<Search>,
    pub(super) most_entries: u64,
}

pub(super) struct Repository {
    pub(super) dirs: Option<GitDirs>,
    /// `None` where the outer scope goes on.
    pub(super) scope: Option<Arc<Scope>>,
}

impl Repository {
    /// What is judged otherwise than when this was last asked. No notification covers git's files.
    pub(super) fn refresh(&mut self, top: &RelPath, now: Option<GitDirs>, global_ignores: bool) -> Vec<RelPath> {
        if now != self.dirs {
            self.dirs = now;
            return vec![top.clone()];
        }
        match self.scope.as_mut().map(Arc::get_mut) {
            Some(Some(scope)) => scope.refresh(now, global_ignores),
            Some(None) => vec![top.clone()],
            None => Vec::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub(super) stat: Stat,
    /// The inode, if it has other names too.
    pub(super) link: Option<u64>,
}

impl Sighting {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self { stat: Stat::of(metadata), link: (metadata.nlink() > 1).then(|| metadata.ino()) }
    }
}
