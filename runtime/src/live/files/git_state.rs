//! What git has done since the point of a restore. One branch's files are never written into another unasked.

use std::collections::BTreeMap;
use std::path::Path;

use jar_events::diff::{Author, Restore, Snapshot};
use jar_events::{Bodies, BranchName};
use jar_session::Result;
use jar_session::changes::snapshot_at;
use jar_workspace::RelPath;
use jar_workspace::restore::{Owner, Reason, Repository};

use super::Snapshots;
use super::restore::Move;

const MAX_COMMITS_NAMED: usize = 10;

/// Where a snapshot was taken, and what was checked out there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Checkout {
    pub root: String,
    head: Option<String>,
    branch: Option<BranchName>,
}

impl Checkout {
    pub(super) fn of(snapshot: &Snapshot) -> Self {
        Self { root: snapshot.root.clone(), head: snapshot.git_head.clone(), branch: snapshot.git_branch.clone() }
    }

    /// A root that is gone is that of a project which has moved.
    fn is_comparable_with(&self, now: &Self) -> bool {
        self.root == now.root || !Path::new(&self.root).exists()
    }

    fn in_words(&self, bodies: &dyn Bodies) -> String {
        match &self.branch {
            Some(branch) => format!("branch {}", branch.spelled(|text| bodies.text(text).unwrap_or("unknown".into()))),
            None => format!("a detached HEAD at {:.7}", self.head.as_deref().unwrap_or_default()),
        }
    }
}

#[derive(Default)]
pub(super) struct GitState {
    against_all: Option<Reason>,
    against: BTreeMap<RelPath, Reason>,
    pub notes: Vec<String>,
}

impl GitState {
    /// `moves` are those to undo, in order.
    pub(super) fn since(snapshots: &Snapshots, restore: Restore, moves: &[Move], now: &Snapshot) -> Result<Self> {
        let (session, git) = (&snapshots.session, &snapshots.options.git);
        let Some(repository) = Repository::at(Path::new(&now.root), git) else { return Ok(Self::default()) };
        let mut judge = Judge { repository, bodies: session, now: Checkout::of(now), known: BTreeMap::new() };
        // A switch that the user made before the session went on has no bearing on what the session did then.
        let began = moves.iter().find(|made| made.by != Author::Outside).map(|made| &made.from);
        let mut state = Self::default();
        // A restore that was forced in the middle of an operation can be taken back there.
        if matches!(restore, Restore::To(_)) || began != Some(&judge.now) {
            state.against_all = judge.repository.unfinished().map(Reason::Unfinished);
        }
        state.against_all = state.against_all.or_else(|| judge.objection(began?));

        let mut spans = BTreeMap::<_, (&Checkout, &Checkout)>::new();
        for made in moves {
            for step in made.changes.files.iter().filter(|step| step.owner != Owner::Theirs) {
                spans.entry(&step.change.path).or_insert((&made.from, &made.to)).1 = &made.to;
            }
        }
        for (path, (first, last)) in spans {
            let objection = judge.objection(first).or_else(|| judge.objection(last));
            state.against.extend(objection.map(|reason| (path.clone(), reason)));
        }

        if let Restore::To(seq) = restore
            && let Some(at_point) = snapshot_at(session, seq)?
        {
            let point_ms = session.events(seq..=seq)?.first().map_or(0, |recorded| recorded.time_ms);
            state.notes = judge.notes(&Checkout::of(&at_point), point_ms, began);
        }
        Ok(state)
    }

    /// Why this file should not be written.
    pub(super) fn objection(&self, path: &RelPath) -> Option<Reason> {
        self.against_all.as_ref().or(self.against.get(path)).cloned()
    }
}

struct Judge<'a> {
    repository: Repository,
    bodies: &'a dyn Bodies,
    now: Checkout,
    known: BTreeMap<Checkout, bool>,
}

impl Judge<'_> {
    fn objection(&mut self, then: &Checkout) -> Option<Reason> {
        if !self.known.contains_key(then) {
            self.known.insert(then.clone(), self.has_switched(then));
        }
        if !self.known[then] {
            return None;
        }
        Some(Reason::OtherBranch { then: then.in_words(self.bodies), now: self.now.in_words(self.bodies) })
    }

    fn has_switched(&self, then: &Checkout) -> bool {
        if then.head.is_none() || !then.is_comparable_with(&self.now) {
            return false;
        }
        then.branch != self.now.branch || (then.branch.is_none() && !self.descends_from(then))
    }

    fn descends_from(&self, then: &Checkout) -> bool {
        let Some(head) = then.head.as_deref().filter(|head| Some(*head) != self.now.head.as_deref()) else {
            return true;
        };
        self.repository.commits(self.now.head.as_deref(), head, None).is_some_and(|missing| missing.is_empty())
    }

    /// `at_point` may be older than the point, and then only their times tell which commits before `began` followed it.
    fn notes(&mut self, at_point: &Checkout, point_ms: i64, began: Option<&Checkout>) -> Vec<String> {
        let now = self.now.clone();
        let then = began.unwrap_or(&now);
        if !then.is_comparable_with(&now) {
            return Vec::new();
        }
        let switch = self.objection(then);
        let between = |from: &Checkout, to: &Checkout, not_before| match &to.head {
            Some(head) if from.head != to.head => self.repository.commits(from.head.as_deref(), head, not_before),
            _ => Some(Vec::new()),
        };
        // Another branch has old commits of its own.
        let since = between(then, &now, switch.as_ref().map(|_| point_ms / 1000));
        let mut notes = Vec::new();
        if let Some(switch) = switch {
            notes.push(switch.to_string());
        } else if since.is_none() || !self.descends_from(then) {
            let [then, now] = [then, &now].map(|checkout| checkout.head.as_deref().unwrap_or("nothing"));
            notes.push(format!("HEAD has moved from {then:.7} to {now:.7} since, and stays there"));
        }
        let mut commits = since.unwrap_or_default();
        if at_point.branch == then.branch && at_point.is_comparable_with(&now) {
            commits.extend(between(at_point, then, Some(point_ms / 1000)).unwrap_or_default());
        }
        let named = commits.iter().take(MAX_COMMITS_NAMED);
        notes.extend(named.map(|commit| format!("this commit was made since, and stays: {commit}")));
        if commits.len() > MAX_COMMITS_NAMED {
            notes.push(format!("and so do {} more", commits.len() - MAX_COMMITS_NAMED));
        }
        notes
    }
}
