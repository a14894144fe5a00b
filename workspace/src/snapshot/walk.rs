//! The first half of a scan: which files belong in the snapshot. Nothing is stored, so giving up costs nothing.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use jar_journal::limits::{MAX_OBJECT_BYTES, MAX_PRIVATE_FILE_BYTES, MAX_PRIVATE_FILES, MAX_TREE_DEPTH};
use jar_journal::locked;
use rayon::prelude::*;

use super::changed::Changed;
use super::follower::Follower;
use super::gaps::{Gap, Gaps, SkipReason, Stamp};
use super::ignores::{IGNORE_FILE, Rules, Scope, is_ignored};
use super::node::{Dir, Stat, now_ns};
use super::private::{self, Candidate, Size};
use super::trail::{Listed, Repository, Sighting, Trail};
use super::{Options, Snapshotter, real_or_given};
use crate::git::{DOT_GIT, GitDirs};
use crate::tree::PERMISSION_BITS;
use crate::{Notifications, RelPath, Watched, is_build_output};

/// Whether an error means that the path is not there, which for a snapshot is an answer.
pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// A path is *held* if it is in the previous shared tree, is pinned, or is tracked by git. Held paths cannot be ignored,
/// and only being held makes a file shared that was ignored.
pub(super) struct Walk<'a> {
    root: &'a Path,
    options: &'a Options,
    excluded: &'a [RelPath],
    previous: &'a Dir,
    /// `None` if the project was crowded, and so its gaps say nothing of ignore rules.
    previous_gaps: Option<&'a Gaps>,
    pinned: &'a BTreeSet<RelPath>,
    /// Where the user works. It is listed even if it is ignored.
    start: Option<RelPath>,
    keeps_private: bool,
    /// The project is past the caps, so whatever git does not track counts as ignored.
    is_crowded: bool,
    /// Ignored paths for which there is no room.
    surplus: BTreeSet<RelPath>,
    files: AtomicU64,
    bytes: AtomicU64,
    /// Each directory on which the result depends is watched before it is looked at.
    notifications: Option<&'a dyn Notifications>,
    is_unwatchable: AtomicBool,
    /// For a partial walk.
    follower: Option<&'a Follower>,
    trail: Mutex<Trail>,
    started_ns: i64,
}

/// What a walk has learnt beside its listing.
pub(super) struct Walked {
    pub(super) is_crowded: bool,
    pub(super) is_unwatchable: bool,
    pub(super) start: Option<RelPath>,
    pub(super) surplus: BTreeSet<RelPath>,
    /// Of the files that it met and that count towards the caps.
    pub(super) size: Size,
    pub(super) trail: Trail,
}

/// A path that a partial walk has seen anew, with all that is below it. `None` if nothing is there.
pub(super) type Revisited = (RelPath, Option<Found>);

/// What a directory hands down to its entries.
#[derive(Clone, Copy)]
struct Context<'a> {
    scope: &'a Scope,
    rules: Option<&'a Rules<'a>>,
    zone: Zone,
    /// Only these entries need a look. `None` if all do.
    changed: Option<&'a Changed>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    /// The ignore rules decide.
    Plain,
    /// An ignored directory on the way to the start.
    Ignored,
    /// An ignored directory that has been found small.
    Private,
    /// A home directory on the way to the start. Nothing else in it is the project's.
    Home,
}

impl<'a> Walk<'a> {
    pub(super) fn new(snapshotter: &'a Snapshotter) -> Self {
        let Snapshotter { root, options, excluded, tree: previous, pinned, gaps, is_crowded, .. } = snapshotter;
        let start = options.start.as_ref().and_then(|start| RelPath::within(root, &real_or_given(start)));
        Self {
            root,
            options,
            excluded,
            previous,
            previous_gaps: (!is_crowded).then_some(gaps),
            pinned,
            start: start.filter(|start| !start.is_root()),
            keeps_private: true,
            is_crowded: false,
            surplus: BTreeSet::new(),
            files: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            notifications: None,
            is_unwatchable: AtomicBool::new(false),
            follower: None,
            trail: Mutex::default(),
            started_ns: now_ns(),
        }
    }

    pub(super) fn without_private_files(self) -> Self {
        Self { keeps_private: false, ..self }
    }

    pub(super) fn watched_by(self, notifications: Option<&'a dyn Notifications>) -> Self {
        Self { notifications, ..self }
    }

    pub(super) fn list(mut self) -> io::Result<(Listing, Walked)> {
        let mut listing = self.list_root()?;
        // Which files came before a cap is a matter of thread timing, so the walk begins again.
        if self.is_over_budget() {
            self.is_crowded = true;
            self.begin_again();
            listing = self.list_root()?;
        }
        self.surplus = private::surplus(locked(&self.trail).candidates.values());
        if !self.surplus.is_empty() {
            let first = self.begin_again();
            listing = self.list_root()?;
            locked(&self.trail).candidates = first.candidates;
        }
        Ok((listing, self.finish()))
    }

    /// Goes only where `follower` points. `None` if that will not do.
    pub(super) fn list_changes(mut self, follower: &'a Follower) -> Option<(Vec<Revisited>, Walked)> {
        if follower.pending.is_whole || follower.start != self.start {
            return None;
        }
        (self.follower, self.notifications) = (Some(follower), Some(&*follower.notifications));
        (self.is_crowded, self.surplus) = (follower.is_crowded(), follower.surplus.clone());
        let (top, metadata, mut revisited) = (RelPath::default(), fs::metadata(self.root).ok()?, Vec::new());
        let (scope, zone) = (follower.scope_at(&top)?, follower.listed.get(&top)?.zone);
        let context = Context { scope, rules: None, zone, changed: None };
        self.list_changed(&top, &metadata, &follower.pending, context)?.collect_changes(&top, &mut revisited);
        if self.is_unwatchable.load(Relaxed) { None } else { Some((revisited, self.finish())) }
    }

    fn begin_again(&mut self) -> Trail {
        (self.files, self.bytes) = Default::default();
        std::mem::take(&mut locked(&self.trail))
    }

    fn finish(mut self) -> Walked {
        let (size, trail) = (self.size(), self.begin_again());
        let Self { is_crowded, start, surplus, is_unwatchable, .. } = self;
        Walked { is_crowded, is_unwatchable: is_unwatchable.into_inner(), start, surplus, size, trail }
    }

    fn list_root(&self) -> io::Result<Listing> {
        let (top, metadata) = (RelPath::default(), fs::metadata(self.root)?);
        let is_home = self.options.home.as_ref().is_some_and(|home| real_or_given(home) == self.root);
        let is_home = is_home || self.root.parent().is_none();
        let reason = if is_home && self.start.is_none() {
            SkipReason::HomeDirectory
        } else if self.excluded.contains(&top) {
            SkipReason::Store
        } else {
            let dirs = GitDirs::of(self.root);
            let (git, zone) = if is_home { (None, Zone::Home) } else { (dirs.clone(), Zone::Plain) };
            let scope = Arc::new(Scope::open(top.clone(), git, self.options.global_ignores));
            locked(&self.trail).repositories.insert(top.clone(), Repository { dirs, scope: Some(scope.clone()) });
            return self.list_dir(&top, &metadata, Context { scope: &scope, rules: None, zone, changed: None });
        };
        Ok(Listing::new(&metadata, self.search_dir(&top, None), Some(Gap::Skipped(reason, Stamp::default()))))
    }

    /// One path, whatever the ignore rules say. `None` if it is not there.
    pub(super) fn file(&self, path: &RelPath) -> Option<Found> {
        or_unreadable(self.lstat(path).map(|metadata| self.refuse(path).or_else(|| Some(self.leaf(&metadata)))))
    }

    fn list_dir(&self, dir: &RelPath, metadata: &Metadata, outer: Context) -> io::Result<Listing> {
        if let Some(listing) = outer.changed.and_then(|changed| self.list_changed(dir, metadata, changed, outer)) {
            return Ok(listing);
        }
        self.watch(dir);
        let (on_disk, outer) = (self.root.join(dir.as_path()), Context { changed: None, ..outer });
        let named = |entry: io::Result<DirEntry>| entry.map(|entry| (entry.file_name().into_vec(), entry));
        let entries = fs::read_dir(&on_disk)?.map(named).collect::<io::Result<Vec<_>>>()?;
        if self.is_crowded && entries.len() as u64 > MAX_PRIVATE_FILES {
            return Ok(self.unlisted(dir, metadata, outer));
        }
        let find = |wanted: &str| entries.iter().find(|(name, _)| name == wanted.as_bytes()).map(|(_, entry)| entry);

        let has_git = !dir.is_root() && find(DOT_GIT).is_some();
        let dirs = if has_git { GitDirs::of(&on_disk) } else { None };
        let is_skipped = self.options.skips_worktrees && dirs.as_ref().is_some_and(GitDirs::is_linked);
        let nested = if outer.zone == Zone::Plain && !is_skipped { dirs.clone() } else { None };
        let nested = nested.map(|git| Arc::new(Scope::open(dir.clone(), Some(git), self.options.global_ignores)));
        if has_git {
            locked(&self.trail).repositories.insert(dir.clone(), Repository { dirs, scope: nested.clone() });
        }
        if is_skipped {
            return Ok(Listing::new(metadata, Vec::new(), Some(Gap::Skipped(SkipReason::Worktree, Stamp::default()))));
        }
        let context = nested.as_deref().map_or(outer, |scope| Context { scope, rules: None, ..outer });
        let ignore_file = find(IGNORE_FILE).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let own_rules = ignore_file.map(|entry| Rules::read(&entry.path(), dir, context.rules));
        let context = Context { rules: own_rules.as_ref().or(context.rules), ..context };

        let visit = |(name, entry): (Vec<u8>, DirEntry)| {
            if name == DOT_GIT.as_bytes() {
                return Some((name, Found::Gap(Gap::Git)));
            }
            let found = or_unreadable(self.visit(&dir.join(&name), || entry.metadata(), context))?;
            Some((name, found))
        };
        let most_entries = entries.len() as u64;
        let listing = Listing::new(metadata, entries.into_par_iter().filter_map(visit).collect(), None);
        // A private directory is kept whole or not at all.
        if outer.zone != Zone::Private {
            let listed = Listed { zone: outer.zone, patterns: own_rules.map(|rules| rules.patterns), most_entries };
            locked(&self.trail).listed.insert(dir.clone(), listed);
        }
        Ok(listing)
    }

    /// Only the `changed` entries of `dir`. `None` if the others may now be judged otherwise too.
    fn list_changed(&self, dir: &RelPath, metadata: &Metadata, changed: &Changed, outer: Context) -> Option<Listing> {
        let follower = self.follower?;
        let listed = follower.listed.get(dir)?;
        let on_disk = self.root.join(dir.as_path());
        let context = follower.scope_at(dir).map_or(outer, |scope| Context { scope, rules: None, ..outer });
        let ignore_file = on_disk.join(IGNORE_FILE);
        let has_rules = ignore_file.symlink_metadata().is_ok_and(|found| found.is_file());
        let own_rules = has_rules.then(|| Rules::read(&ignore_file, dir, context.rules));
        let most_entries = listed.most_entries + changed.below.len() as u64;
        if listed.zone != outer.zone
            || listed.patterns.as_ref() != own_rules.as_ref().map(|rules| &rules.patterns)
            || changed.below.contains_key(DOT_GIT.as_bytes())
            || (self.is_crowded && most_entries > MAX_PRIVATE_FILES)
            || self.previous.dir_at(dir).is_none()
        {
            return None;
        }
        let (mut present, mut absent) = (Vec::new(), Vec::new());
        for (name, below) in &changed.below {
            match on_disk.join(OsStr::from_bytes(name)).symlink_metadata() {
                Ok(found) => present.push((name, found, below)),
                Err(error) if is_gone(&error) => absent.push(name.clone()),
                Err(_) => return None,
            }
        }
        if self.is_crowded {
            locked(&self.trail).listed.insert(dir.clone(), Listed { most_entries, ..listed.clone() });
        }

        let context = Context { rules: own_rules.as_ref().or(context.rules), ..context };
        let visit = |(name, found, below): (&Vec<u8>, Metadata, &Changed)| {
            let context = Context { changed: if below.is_whole { None } else { Some(below) }, ..context };
            (name.clone(), or_unreadable(self.visit(&dir.join(name), || Ok(found), context)))
        };
        let mut changes: Vec<_> = present.into_par_iter().map(visit).collect();
        changes.extend(absent.into_iter().map(|name| (name, None)));
        Some(Listing { changes: Some(changes), ..Listing::new(metadata, Vec::new(), None) })
    }

    fn visit(
        &self,
        path: &RelPath,
        lstat: impl FnOnce() -> io::Result<Metadata>,
        context: Context,
    ) -> io::Result<Option<Found>> {
        if self.is_over_budget() {
            return Ok(None);
        }
        if let Some(refusal) = self.refuse(path) {
            return Ok(Some(refusal));
        }
        let metadata = lstat()?;
        if !metadata.is_dir() {
            self.note_file(path, &metadata);
            return Ok(Some(self.visit_file(path, &metadata, context)));
        }
        let listing = match self.visit_dir(path, &metadata, context) {
            // Its mode is recorded all the same, since that may be what a call changed.
            Err(error) if !is_gone(&error) => {
                Listing::new(&metadata, Vec::new(), Some(Gap::Skipped(SkipReason::Unreadable, Stamp::default())))
            }
            listing => listing?,
        };
        Ok(Some(Found::Dir(listing)))
    }

    fn visit_dir(&self, path: &RelPath, metadata: &Metadata, context: Context) -> io::Result<Listing> {
        let ignored = self.is_ignored(path, true, context);
        match &self.start {
            Some(start) if start == path && ignored => self.list_ignored_start(path, metadata, context),
            Some(start) if start.starts_with(path) && ignored => {
                let zone = if context.zone == Zone::Home { Zone::Home } else { Zone::Ignored };
                self.list_dir(path, metadata, Context { zone, ..context })
            }
            _ if !ignored => self.list_dir(path, metadata, context),
            _ if context.scope.tracks_submodule(path) => {
                self.list_dir(path, metadata, Context { zone: Zone::Plain, ..context })
            }
            _ if self.keeps(path, context.zone, || private::measure(self.root, path, |dir| self.watch(dir))) => {
                let listing = self.list_dir(path, metadata, Context { zone: Zone::Private, ..context })?;
                Ok(Listing { gap: (context.zone != Zone::Private).then_some(Gap::Private), ..listing })
            }
            _ => Ok(self.unlisted(path, metadata, context)),
        }
    }

    /// The outer patterns still apply, unless they would leave nothing, as `*` does.
    fn list_ignored_start(&self, path: &RelPath, metadata: &Metadata, outer: Context) -> io::Result<Listing> {
        if !is_ignored(outer.scope, outer.rules, &path.join(b"any name"), false) {
            return self.list_dir(path, metadata, Context { zone: Zone::Plain, ..outer });
        }
        let scope = Scope::open(path.clone(), None, self.options.global_ignores);
        self.list_dir(path, metadata, Context { scope: &scope, rules: None, zone: Zone::Plain, ..outer })
    }

    fn visit_file(&self, path: &RelPath, metadata: &Metadata, context: Context) -> Found {
        if !self.is_ignored(path, false, context) {
            return match self.leaf(metadata) {
                Found::Leaf(stat) if self.stays_private(path, context.scope) => Found::Private(stat),
                found => found,
            };
        }
        if let Some(held) = self.held_file(path, metadata, Some(context.scope)) {
            return held;
        }
        let is_small = metadata.len() <= MAX_PRIVATE_FILE_BYTES.min(self.options.max_file_bytes);
        let is_plain = metadata.is_file() || metadata.is_symlink();
        if is_small && is_plain && self.keeps(path, context.zone, || Some(Size { files: 1, bytes: metadata.len() })) {
            Found::Private(Stat::of(metadata))
        } else {
            Found::Gap(Gap::Ignored(stamp(path, metadata, context.zone)))
        }
    }

    /// A rule can go unmeant, with a stash or with the checkout of an older commit. Build output is nobody's secret.
    fn stays_private(&self, path: &RelPath, scope: &Scope) -> bool {
        let Some(gaps) = self.previous_gaps.filter(|gaps| !gaps.is_empty()) else { return false };
        let was_ignored = |above: RelPath| {
            matches!(gaps.get(&above), Some(Gap::Ignored(_) | Gap::Private)) && !is_build_output(above.as_path())
        };
        if self.previous.has_shared_file(path) || !path.ancestors().any(was_ignored) || is_build_output(path.as_path())
        {
            return false;
        }
        !scope.tracks_file(path) && (!self.pinned.contains(path) || self.options.is_secret(path))
    }

    fn is_ignored(&self, path: &RelPath, is_dir: bool, Context { scope, rules, zone, .. }: Context) -> bool {
        let is_tracked = || scope.tracks_file(path) || (is_dir && scope.tracked_names(path).next().is_some());
        zone != Zone::Plain || is_ignored(scope, rules, path, is_dir) || (self.is_crowded && !is_tracked())
    }

    /// Whether an ignored path is kept for restores. `measure` gives `None` if it is too large.
    fn keeps(&self, path: &RelPath, zone: Zone, measure: impl FnOnce() -> Option<Size>) -> bool {
        if !self.keeps_private || zone == Zone::Home || is_build_output(path.as_path()) {
            return false;
        }
        if zone != Zone::Private {
            let Some(size) = measure() else { return false };
            let candidate = Candidate { path: path.clone(), is_secret: self.options.is_secret(path), size };
            locked(&self.trail).candidates.insert(path.clone(), candidate);
        }
        !self.surplus.contains(path)
    }

    fn unlisted(&self, dir: &RelPath, metadata: &Metadata, Context { scope, zone, .. }: Context) -> Listing {
        let mut stamp = stamp(dir, metadata, zone);
        if stamp != Stamp::default() && self.notifications.is_some() {
            self.watch(dir);
            // It may have gained an entry since `metadata` was read.
            stamp = self.lstat(dir).map_or(stamp, |now| Stamp::of(&now));
        }
        Listing::new(metadata, self.search_dir(dir, Some(scope)), Some(Gap::Ignored(stamp)))
    }

    /// Finds the held paths in a directory by name, so that the cost does not depend on what else is in it.
    fn search_dir(&self, dir: &RelPath, scope: Option<&Scope>) -> Vec<(Vec<u8>, Found)> {
        let captured = self.previous.dir_at(dir).into_iter().flat_map(Dir::shared_names);
        let pinned = self.pinned.range(dir.join(b"")..).take_while(|path| path.starts_with(dir));
        let pinned = pinned.filter_map(|path| path.below(dir).split(|&byte| byte == b'/').next());
        let tracked = scope.into_iter().flat_map(|scope| scope.tracked_names(dir));
        let mut names: BTreeSet<&[u8]> = captured.chain(pinned).chain(tracked).collect();
        names.retain(|&name| !matches!(name, b"" | b"." | b"..") && name != DOT_GIT.as_bytes());
        if !names.is_empty() {
            self.watch(dir);
        }
        let search = |name: &[u8]| Some((name.to_vec(), or_unreadable(self.search(&dir.join(name), scope))?));
        names.into_par_iter().filter_map(search).collect()
    }

    fn search(&self, path: &RelPath, scope: Option<&Scope>) -> io::Result<Option<Found>> {
        let metadata = self.lstat(path)?;
        Ok(match (self.refuse(path), scope) {
            (Some(refusal), _) => Some(refusal),
            _ if !metadata.is_dir() => {
                self.note_file(path, &metadata);
                self.held_file(path, &metadata, scope)
            }
            (_, Some(scope)) if scope.tracks_submodule(path) => {
                let context = Context { scope, rules: None, zone: Zone::Plain, changed: None };
                Some(Found::Dir(self.list_dir(path, &metadata, context)?))
            }
            _ => Some(Found::Dir(Listing::new(&metadata, self.search_dir(path, scope), None))),
        })
    }

    /// An ignored file, if it is held. An env or key file is shared only if git tracks it.
    fn held_file(&self, path: &RelPath, metadata: &Metadata, scope: Option<&Scope>) -> Option<Found> {
        let is_tracked = scope.is_some_and(|scope| scope.tracks_file(path));
        if !is_tracked && !self.previous.has_shared_file(path) && !self.pinned.contains(path) {
            return None;
        }
        Some(match self.leaf(metadata) {
            Found::Leaf(stat) if !is_tracked && self.options.is_secret(path) => Found::Private(stat),
            found => found,
        })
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
            return Found::Gap(Gap::Skipped(SkipReason::TooLarge, Stamp::of(metadata)));
        }
        self.files.fetch_add(1, Relaxed);
        self.bytes.fetch_add(metadata.len(), Relaxed);
        Found::Leaf(Stat::of(metadata))
    }

    fn lstat(&self, path: &RelPath) -> io::Result<Metadata> {
        fs::symlink_metadata(self.root.join(path.as_path()))
    }

    fn watch(&self, dir: &RelPath) {
        let Some(notifications) = self.notifications else { return };
        if self.is_unwatchable.load(Relaxed) {
            return;
        }
        match notifications.watch(dir) {
            Watched::Yes => {}
            Watched::OutOfReach => locked(&self.trail).out_of_reach.push(dir.clone()),
            Watched::Impossible => self.is_unwatchable.store(true, Relaxed),
        }
    }

    fn note_file(&self, path: &RelPath, metadata: &Metadata) {
        let sighting = Sighting::of(metadata);
        let is_doubtful = sighting.link.is_some() || !sighting.stat.is_settled(self.started_ns);
        if self.follower.is_some() || (self.notifications.is_some() && is_doubtful) {
            locked(&self.trail).files.push((path.clone(), sighting));
        }
    }

    fn size(&self) -> Size {
        Size { files: self.files.load(Relaxed), bytes: self.bytes.load(Relaxed) }
    }

    fn is_over_budget(&self) -> bool {
        !self.is_crowded && self.options.is_exceeded_by(self.size())
    }
}

/// Build output changes all the time, and so does a home directory. Only their disappearance is worth a word.
fn stamp(path: &RelPath, metadata: &Metadata, zone: Zone) -> Stamp {
    if zone == Zone::Home || is_build_output(path.as_path()) { Stamp::default() } else { Stamp::of(metadata) }
}

fn or_unreadable(result: io::Result<Option<Found>>) -> Option<Found> {
    result.unwrap_or_else(|error| (!is_gone(&error)).then(|| Found::skipped(SkipReason::Unreadable)))
}

/// What a walk found, before any file is read.
pub(super) enum Found {
    Leaf(Stat),
    /// A file that is kept for restores alone.
    Private(Stat),
    Dir(Listing),
    Gap(Gap),
}

impl Found {
    pub(super) fn skipped(reason: SkipReason) -> Self {
        Self::Gap(Gap::Skipped(reason, Stamp::default()))
    }
}

pub(super) struct Listing {
    pub(super) entries: Vec<(Vec<u8>, Found)>,
    pub(super) mode: u32,
    /// Why the shared tree does not have all that is in the directory.
    pub(super) gap: Option<Gap>,
    /// In place of `entries`, if only these were looked at.
    changes: Option<Vec<(Vec<u8>, Option<Found>)>>,
}

impl Listing {
    pub(super) fn new(dir: &Metadata, entries: Vec<(Vec<u8>, Found)>, gap: Option<Gap>) -> Self {
        Self { entries, mode: dir.mode() & PERMISSION_BITS, gap, changes: None }
    }

    fn collect_changes(self, dir: &RelPath, revisited: &mut Vec<Revisited>) {
        for (name, found) in self.changes.unwrap_or_default() {
            match found {
                Some(Found::Dir(below)) if below.changes.is_some() => {
                    below.collect_changes(&dir.join(&name), revisited);
                }
                found => revisited.push((dir.join(&name), found)),
            }
        }
    }
}
