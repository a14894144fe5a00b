//! The two ways to scan, which give the same snapshot: everything, or what a follower points to.

use jar_hash::Hash;
use rayon::prelude::*;

use super::capture::Capture;
use super::follower::{Bound, Follower};
use super::gaps;
use super::node::{Dir, Node};
use super::walk::{Revisited, Walk};
use super::{Snapshot, Snapshotter};
use crate::git::GitDirs;
use crate::{Error, Look, Notifications, RelPath, Result};

/// About what git's index takes for a file.
const INDEX_ENTRY_BYTES: u64 = 80;

impl Snapshotter {
    /// Reads the files that changed.
    pub fn scan(&mut self) -> Result<Snapshot> {
        let (_pin, generation) = self.begin()?;
        if let Some(follower) = self.follower.take()
            && self.is_current
            && self.is_stored(&self.tree)?
            && let Some(snapshot) = self.scan_changes(follower, generation)?
        {
            return Ok(snapshot);
        }
        self.scan_whole(generation)
    }

    fn scan_whole(&mut self, generation: Hash) -> Result<Snapshot> {
        let (mut capture, notifications) = (Capture::new(self), self.start_notifications());
        let load_cache = || if self.is_current { None } else { self.cache.load() };
        let (listed, persisted) =
            rayon::join(|| Walk::new(self).watched_by(notifications.as_deref()).list(), load_cache);
        let (listing, walked) = listed.map_err(Error::directory(&self.root))?;
        if persisted.as_ref().is_some_and(|(_, saved_in)| *saved_in != generation) {
            capture.checks_known_objects = true;
            self.cache.mark_outdated();
        }
        let known = persisted.as_ref().map(|(tree, _)| tree).or(self.is_current.then_some(&self.tree));
        let known = if known.map_or(Ok(false), |tree| self.is_stored(tree))? { known } else { None };
        let top = RelPath::default();
        let tree = capture.directory(&top, listing, known)?;

        (self.is_current, self.is_crowded) = (false, walked.is_crowded);
        let mut lost = Vec::new();
        std::mem::replace(&mut self.tree, tree).collect_lost(&top, Some(&self.tree), &mut lost);
        self.cache.scale_to(walked.size.files);
        if walked.is_unwatchable {
            self.watching = None;
        }
        let bound = Bound::of(&walked, &self.tree);
        let files = walked.size.files + capture.gap_count();
        let is_large = self.watching.is_some_and(|watching| files >= watching.min_files);
        let is_followable = bound.holds(&self.options) && walked.trail.listed.contains_key(&top);
        self.is_worth_watching = Some(is_large && is_followable);
        if let Some(notifications) = notifications
            && is_large
            && is_followable
        {
            self.follower = Some(Follower::new(notifications, walked, bound, capture.started_ns));
        }
        self.look = if self.follower.is_some() { Look::Whole } else { Look::Unwatched };
        self.finish_scan(capture, &[top], lost, generation)
    }

    /// Watches are set as a walk goes, so before the first the size of git's index must tell whether they pay.
    fn start_notifications(&self) -> Option<Box<dyn Notifications>> {
        let watching = self.watching?;
        let index_bytes = || Some(GitDirs::of(&self.root)?.private.join("index").metadata().ok()?.len());
        let seems_large = || index_bytes().unwrap_or(0) / INDEX_ENTRY_BYTES >= watching.min_files;
        if self.is_worth_watching.unwrap_or_else(seems_large) { (watching.start)(&self.root) } else { None }
    }

    /// `None`, with nothing changed, if only a whole scan can tell.
    fn scan_changes(&mut self, mut follower: Follower, generation: Hash) -> Result<Option<Snapshot>> {
        let capture = Capture::new(self);
        follower.catch_up(&self.root, &self.options);
        let Some((revisited, walked)) = Walk::new(self).list_changes(&follower) else { return Ok(None) };
        self.newly_linked = follower.polled.newly_linked(&walked.trail.files);
        if !self.newly_linked.is_empty() {
            return Ok(None);
        }
        let follower = follower.advance(&revisited, walked, &self.tree, &self.options, capture.started_ns);
        if follower.is_none() {
            return Ok(None);
        }
        let read = |(path, found): Revisited| -> Result<_> {
            let node = found.map(|found| capture.entry(&path, found, self.tree.node_at(&path))).transpose()?;
            Ok((path, node.flatten()))
        };
        let nodes: Vec<(RelPath, Option<Node>)> = revisited.into_par_iter().map(read).collect::<Result<_>>()?;

        (self.is_current, self.follower, self.look) = (false, follower, Look::Partial);
        let (mut tops, mut lost) = (Vec::new(), Vec::new());
        for (path, node) in nodes {
            if let Some(old) = self.tree.node_at(&path) {
                old.collect_lost(&path, node.as_ref(), &mut lost);
            }
            self.tree.replace(&path.names().collect::<Vec<_>>(), node);
            tops.push(path);
        }
        self.finish_scan(capture, &tops, lost, generation).map(Some)
    }

    /// `tree` has all that is at and below `tops` anew, and no longer shares the `lost` files.
    fn finish_scan(
        &mut self,
        capture: Capture,
        tops: &[RelPath],
        lost: Vec<RelPath>,
        generation: Hash,
    ) -> Result<Snapshot> {
        let mut found = capture.take_gaps();
        gaps::drop_nested_private(&mut found, &self.pinned);
        // They are held no longer, which may change what the next scan makes of them.
        self.mark(&lost);
        self.pinned.extend(lost.into_iter().filter(|path| gaps::is_in_unlisted_dir(&found, path)));
        self.replace_gaps(tops, found);
        self.finish(capture, generation)
    }

    pub(super) fn is_stored(&self, dir: &Dir) -> Result<bool> {
        Ok(dir.stored.map_or(Ok(false), |stored| self.packs.contains(&stored.whole))?)
    }
}
