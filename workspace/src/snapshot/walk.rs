//! The first half of a scan: which files belong in the snapshot. Nothing is stored, so giving up costs nothing.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jar_journal::limits::{MAX_OBJECT_BYTES, MAX_TREE_DEPTH};
use rayon::prelude::*;

use super::gaps::{Gap, SkipReason};
use super::ignores::{IGNORE_FILE, Rules, Scope, is_ignored};
use super::node::{Dir, Stat};
use super::{Options, real_path};
use crate::RelPath;
use crate::git::{DOT_GIT, GitDirs};

pub(super) enum Found {
    Leaf(Stat),
    Dir(Listing),
    Gap(Gap),
}

impl Found {
    pub(super) fn skipped(reason: SkipReason) -> Self {
        Self::Gap(Gap::Skipped(reason))
    }
}

pub(super) struct Listing {
    pub(super) entries: Vec<(Vec<u8>, Found)>,
    /// Why the directory was not listed, but only searched for held paths.
    pub(super) gap: Option<Gap>,
}

/// Whether an error means that the path is not there, which for a snapshot is an answer.
pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// A path is *held* if it was captured before, is pinned, or is tracked by git. Held paths cannot be ignored.
pub(super) struct Walk<'a> {
    root: &'a Path,
    options: &'a Options,
    excluded: &'a [RelPath],
    previous: &'a Dir,
    pinned: &'a BTreeSet<RelPath>,
    files: AtomicU64,
    bytes: AtomicU64,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        root: &'a Path,
        options: &'a Options,
        excluded: &'a [RelPath],
        previous: &'a Dir,
        pinned: &'a BTreeSet<RelPath>,
    ) -> Self {
        Self { root, options, excluded, previous, pinned, files: AtomicU64::new(0), bytes: AtomicU64::new(0) }
    }

    pub(super) fn list(&self) -> io::Result<Listing> {
        let top = RelPath::default();
        let is_home = self.options.home.as_ref().is_some_and(|home| real_path(home) == self.root);
        let reason = if is_home || self.root.parent().is_none() {
            SkipReason::HomeDirectory
        } else if self.excluded.contains(&top) {
            SkipReason::Store
        } else {
            let scope = Scope::open(top.clone(), GitDirs::of(self.root), self.options.global_ignores);
            let listing = self.list_dir(&top, &scope, None)?;
            if !self.is_over_budget() {
                return Ok(listing);
            }
            // Which files came before the limit is a matter of thread timing, so none of them is kept.
            SkipReason::TooManyFiles
        };
        Ok(Listing { entries: self.search_dir(&top, None), gap: Some(Gap::Skipped(reason)) })
    }

    /// One path, whatever the ignore rules say. `None` if it is not there.
    pub(super) fn file(&self, path: &RelPath) -> Option<Found> {
        or_unreadable(self.lstat(path).map(|metadata| self.refuse(path).or_else(|| Some(self.leaf(&metadata)))))
    }

    fn list_dir(&self, dir: &RelPath, scope: &Scope, rules: Option<&Rules>) -> io::Result<Listing> {
        let on_disk = self.root.join(dir.as_path());
        let named = |entry: io::Result<DirEntry>| entry.map(|entry| (entry.file_name().into_vec(), entry));
        let entries = fs::read_dir(&on_disk)?.map(named).collect::<io::Result<Vec<_>>>()?;
        let find = |wanted: &str| entries.iter().find(|(name, _)| name == wanted.as_bytes()).map(|(_, entry)| entry);

        let nested = find(DOT_GIT).filter(|_| !dir.is_root()).and_then(|_| GitDirs::of(&on_disk));
        let nested = nested.map(|git| Scope::open(dir.clone(), Some(git), self.options.global_ignores));
        let (scope, rules) = nested.as_ref().map_or((scope, rules), |nested| (nested, None));
        let ignore_file = find(IGNORE_FILE).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let own_rules = ignore_file.map(|entry| Rules::read(&entry.path(), dir, rules));
        let rules = own_rules.as_ref().or(rules);

        let visit = |(name, entry): (Vec<u8>, DirEntry)| {
            let found = or_unreadable(self.visit(&dir.join(&name), &entry, scope, rules))?;
            Some((name, found))
        };
        let entries = entries.into_par_iter().filter(|(name, _)| name != DOT_GIT.as_bytes());
        Ok(Listing { entries: entries.filter_map(visit).collect(), gap: None })
    }

    fn visit(
        &self,
        path: &RelPath,
        entry: &DirEntry,
        scope: &Scope,
        rules: Option<&Rules>,
    ) -> io::Result<Option<Found>> {
        if self.is_over_budget() {
            return Ok(None);
        }
        let is_dir = entry.file_type()?.is_dir();
        let ignored = is_ignored(scope, rules, path, is_dir);
        Ok(Some(match self.refuse(path) {
            Some(refusal) => refusal,
            None if is_dir && ignored && !scope.tracks_submodule(path) => {
                Found::Dir(Listing { entries: self.search_dir(path, Some(scope)), gap: Some(Gap::Ignored) })
            }
            None if is_dir => Found::Dir(self.list_dir(path, scope, rules)?),
            None if ignored && !self.holds_file(path, Some(scope)) => Found::Gap(Gap::Ignored),
            None => self.leaf(&entry.metadata()?),
        }))
    }

    /// Finds the held paths in a directory by name, so that the cost does not depend on what else is in it.
    fn search_dir(&self, dir: &RelPath, scope: Option<&Scope>) -> Vec<(Vec<u8>, Found)> {
        let captured = self.previous.dir_at(dir).into_iter().flat_map(|dir| dir.entries.keys().map(|name| &name[..]));
        let pinned = self.pinned.range(dir.join(b"")..).take_while(|path| path.starts_with(dir));
        let pinned = pinned.filter_map(|path| path.below(dir).split(|&byte| byte == b'/').next());
        let tracked = scope.into_iter().flat_map(|scope| scope.tracked_names(dir));
        let mut names: BTreeSet<&[u8]> = captured.chain(pinned).chain(tracked).collect();
        names.retain(|&name| !matches!(name, b"" | b"." | b"..") && name != DOT_GIT.as_bytes());
        let search = |name: &[u8]| Some((name.to_vec(), or_unreadable(self.search(&dir.join(name), scope))?));
        names.into_par_iter().filter_map(search).collect()
    }

    fn search(&self, path: &RelPath, scope: Option<&Scope>) -> io::Result<Option<Found>> {
        let metadata = self.lstat(path)?;
        Ok(match (self.refuse(path), scope) {
            (Some(refusal), _) => Some(refusal),
            _ if !metadata.is_dir() => self.holds_file(path, scope).then(|| self.leaf(&metadata)),
            (_, Some(scope)) if scope.tracks_submodule(path) => Some(Found::Dir(self.list_dir(path, scope, None)?)),
            _ => Some(Found::Dir(Listing { entries: self.search_dir(path, scope), gap: None })),
        })
    }

    fn holds_file(&self, path: &RelPath, scope: Option<&Scope>) -> bool {
        self.previous.has_file(path) || self.pinned.contains(path) || scope.is_some_and(|scope| scope.tracks_file(path))
    }

    fn refuse(&self, path: &RelPath) -> Option<Found> {
        if self.excluded.iter().any(|dir| !dir.is_root() && path.starts_with(dir)) {
            Some(Found::skipped(SkipReason::Store))
        } else {
            (path.names().count() >= MAX_TREE_DEPTH).then(|| Found::skipped(SkipReason::TooDeep))
        }
    }

    fn leaf(&self, metadata: &Metadata) -> Found {
        if !metadata.is_file() && !metadata.is_symlink() {
            return Found::skipped(SkipReason::Special);
        }
        if metadata.len() > self.options.max_file_bytes.min(MAX_OBJECT_BYTES as u64) {
            return Found::skipped(SkipReason::TooLarge);
        }
        self.files.fetch_add(1, Relaxed);
        self.bytes.fetch_add(metadata.len(), Relaxed);
        Found::Leaf(Stat::of(metadata))
    }

    fn lstat(&self, path: &RelPath) -> io::Result<Metadata> {
        fs::symlink_metadata(self.root.join(path.as_path()))
    }

    fn is_over_budget(&self) -> bool {
        self.files.load(Relaxed) > self.options.max_files || self.bytes.load(Relaxed) > self.options.max_total_bytes
    }
}

fn or_unreadable(result: io::Result<Option<Found>>) -> Option<Found> {
    result.unwrap_or_else(|error| (!is_gone(&error)).then(|| Found::skipped(SkipReason::Unreadable)))
}
