//! Keeps track, between two scans, of where a full scan could find something new.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use super::Options;
use super::changed::{Changed, take_below};
use super::ignores::Scope;
use super::node::{Dir, Node};
use super::polled::Polled;
use super::private::{self, Candidate, Size};
use super::trail::{Listed, Repository, Trail};
use super::walk::{Revisited, Walked};
use crate::git::GitDirs;
use crate::{Notifications, RelPath};

pub(super) struct Follower {
    pub(super) notifications: Box<dyn Notifications>,
    pub(super) pending: Changed,
    /// The digest of what `pending` holds on disk, from a survey until the next mark.
    pub(super) surveyed: Option<u64>,
    pub(super) listed: BTreeMap<RelPath, Listed>,
    repositories: BTreeMap<RelPath, Repository>,
    candidates: BTreeMap<RelPath, Candidate>,
    pub(super) surplus: BTreeSet<RelPath>,
    pub(super) start: Option<RelPath>,
    bound: Bound,
    pub(super) polled: Polled,
    /// The directories that a recheck has yet to see, and when it began.
    pub(super) unchecked: Vec<RelPath>,
    pub(super) checked: Instant,
}

/// What is known of the project's size. A whole scan counts again once it could be on the other side of the caps.
#[derive(Clone, Copy)]
pub(super) enum Bound {
    AtMost(Size),
    /// The project is crowded.
    AtLeast(Size),
}

impl Bound {
    /// `tree` is the outcome of `walked`.
    pub(super) fn of(walked: &Walked, tree: &Dir) -> Self {
        if walked.is_crowded { Self::AtLeast(tree.shared_size()) } else { Self::AtMost(walked.size) }
    }

    pub(super) fn holds(self, options: &Options) -> bool {
        match self {
            Self::AtMost(size) => !options.is_exceeded_by(size),
            Self::AtLeast(size) => options.is_exceeded_by(size),
        }
    }
}

impl Follower {
    /// After a whole walk under these `notifications`, which began at `started_ns`.
    pub(super) fn new(notifications: Box<dyn Notifications>, walked: Walked, bound: Bound, started_ns: i64) -> Self {
        let Trail { listed, repositories, candidates, files, out_of_reach } = walked.trail;
        let mut follower = Self {
            notifications,
            pending: Changed::default(),
            surveyed: None,
            listed,
            repositories,
            candidates,
            surplus: walked.surplus,
            start: walked.start,
            bound,
            polled: Polled::new(files, started_ns),
            unchecked: Vec::new(),
            checked: Instant::now(),
        };
        follower.mark(&out_of_reach);
        follower
    }

    pub(super) fn is_crowded(&self) -> bool {
        matches!(self.bound, Bound::AtLeast(_))
    }

    pub(super) fn scope_at(&self, dir: &RelPath) -> Option<&Scope> {
        self.repositories.get(dir)?.scope.as_deref()
    }

    pub(super) fn mark<'a>(&mut self, paths: impl IntoIterator<Item = &'a RelPath>) {
        for path in paths {
            self.pending.mark(path);
            self.surveyed = None;
        }
    }

    /// Afterwards `pending` holds all that changed before this call.
    pub(super) fn catch_up(&mut self, root: &Path, options: &Options) {
        let mut changed = self.polled.changed(root, &mut *self.notifications);
        match self.notifications.changed() {
            Some(notified) => changed.extend(notified),
            None => changed.push(RelPath::default()),
        }
        for (top, repository) in &mut self.repositories {
            changed.extend(repository.refresh(top, GitDirs::of(&root.join(top.as_path())), options.global_ignores));
        }
        self.mark(&changed);
    }

    /// Takes in a walk of `pending`, before `tree` does. `None` if its changes bear on the rest of the project.
    pub(super) fn advance(
        mut self,
        revisited: &[Revisited],
        Walked { trail, size, .. }: Walked,
        tree: &Dir,
        options: &Options,
        started_ns: i64,
    ) -> Option<Self> {
        let tops = || revisited.iter().map(|(path, _)| path);
        self.bound = match self.bound {
            Bound::AtMost(most) => Bound::AtMost(most.plus(size)),
            Bound::AtLeast(least) => {
                let replaced = tops().filter_map(|top| tree.node_at(top)).map(Node::shared_size);
                Bound::AtLeast(replaced.fold(least, Size::minus))
            }
        };
        if !self.bound.holds(options) {
            return None;
        }

        let mut old_candidates = BTreeMap::new();
        for top in tops() {
            take_below(&mut self.listed, top);
            take_below(&mut self.repositories, top);
            old_candidates.extend(take_below(&mut self.candidates, top));
        }
        let has_other_candidates = old_candidates != trail.candidates;
        self.listed.extend(trail.listed);
        self.repositories.extend(trail.repositories);
        self.candidates.extend(trail.candidates);
        if has_other_candidates && private::surplus(self.candidates.values()) != self.surplus {
            return None;
        }
        self.polled.add(trail.files, started_ns);
        (self.pending, self.surveyed) = (Changed::default(), None);
        self.mark(&trail.out_of_reach);
        Some(self)
    }
}
