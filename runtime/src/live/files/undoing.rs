//! The recorded changes that a restore takes back, and the files that it leaves although it could write them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jar_events::diff::{Author, Capture, Snapshot};
use jar_hash::Hash;
use jar_journal::{History, Objects};
use jar_reducers::paths::may_hold_secrets;
use jar_session::Result;
use jar_session::changes::{Comparison, unseen};
use jar_session::kept::{dir_changes, kept};
use jar_workspace::restore::{DirStep, FileStep, Owner, Plan, Reason};
use jar_workspace::{FileState, RelPath, files_below, is_build_output, lookup};

use super::databases::{self, Databases};

/// What one snapshot found.
pub(super) struct Changes {
    from: Capture,
    /// The logs of databases among `files` whose change is taken back.
    logs: Vec<RelPath>,
    pub files: Vec<FileStep>,
    pub dirs: Vec<DirStep>,
    marks: Marks,
    /// The files that git changed, and those among them that it stashed.
    pub brought: BTreeSet<RelPath>,
    pub stashed: BTreeSet<RelPath>,
    /// Its call gave up a merge.
    pub aborts: bool,
}

/// What is known of paths beside their steps. It adds up in any order.
#[derive(Default)]
struct Marks {
    private: BTreeSet<RelPath>,
    /// The files that came from where no snapshot looks, and their contents.
    moved_in: BTreeSet<RelPath>,
    moved_contents: BTreeSet<Hash>,
    /// What changed where no snapshot looks: during the session's work, and apart from it.
    lost: BTreeSet<RelPath>,
    changed_by_others: BTreeSet<RelPath>,
}

/// The sum of [`Changes`], in time order.
#[derive(Default)]
pub(super) struct Undoing {
    /// The files before the first of them.
    pub from: Option<Capture>,
    /// For each log of a database, the files before the first change to it that is taken back.
    pub before_logs: BTreeMap<RelPath, Hash>,
    pub files: Vec<FileStep>,
    pub dirs: Vec<DirStep>,
    marks: Marks,
    /// Contents that hold a change of uncertain author.
    doubted: BTreeSet<Hash>,
    /// The places in `files` of the steps that stashed something, which nothing has taken out again.
    in_stash: Vec<usize>,
}

impl Changes {
    pub(super) fn between(history: &History, from: Capture, snapshot: &Snapshot) -> Result<Self> {
        let git = snapshot.from_git.as_deref().cloned().unwrap_or_default();
        let owner_of = |path: &str| match snapshot.author_of(path) {
            // A stash hides work that was there, so it is taken back like a change of the session's.
            Author::Outside if git.stashed.binary_search_by(|it| it.as_str().cmp(path)).is_ok() => Owner::Ours,
            Author::Call(_) | Author::Restore(_) | Author::Hook(_) => Owner::Ours,
            Author::Outside => Owner::Theirs,
            Author::Uncertain { .. } => Owner::Unsure,
        };
        let parsed = |paths: &[String]| paths.iter().map(|path| path.parse()).collect::<Result<BTreeSet<RelPath>, _>>();
        let to = kept(history, snapshot);
        let files = Comparison { line_counts: false, ..Comparison::new(history, from, to) }.raw()?;
        let files: Vec<_> =
            files.into_iter().map(|change| FileStep { owner: owner_of(&change.path.to_string()), change }).collect();
        let changed_dirs = dir_changes(history, from, to)?;
        let above = |owner| -> HashSet<_> {
            let steps = files.iter().filter(|step| step.owner == owner && !changed_dirs.is_empty());
            steps.flat_map(|step| step.change.path.as_path().ancestors()).collect()
        };
        let (above_unsure, above_ours, above_theirs) = (above(Owner::Unsure), above(Owner::Ours), above(Owner::Theirs));
        let mut dirs = Vec::new();
        for change in changed_dirs {
            let (path, came_or_went) = (change.path.as_path(), change.old_mode.and(change.new_mode).is_none());
            let owner = if came_or_went && above_unsure.contains(path) {
                Owner::Unsure
            } else if came_or_went && above_theirs.contains(path) && !above_ours.contains(path) {
                Owner::Theirs
            } else {
                owner_of(&change.path.to_string())
            };
            dirs.push(DirStep { owner, change });
        }
        let moved_in = parsed(&snapshot.moved_in)?;
        let arrivals = files.iter().filter(|step| moved_in.contains(&step.change.path));
        let moved_contents =
            arrivals.filter_map(|step| step.change.new).filter(|file| file.size > 0).map(|file| file.hash).collect();
        let private = parsed(&snapshot.private_changes)?;
        let mut marks = Marks { private, moved_in, moved_contents, ..Marks::default() };
        if snapshot.by == Author::Outside {
            marks.changed_by_others = snapshot.lost.iter().filter_map(|path| path.parse().ok()).collect();
        } else {
            marks.lost = parsed(&snapshot.lost)?;
        }
        let (brought, stashed) = (parsed(&git.brought)?, parsed(&git.stashed)?);
        let logs = files.iter().filter(|step| step.owner != Owner::Theirs && databases::is_log(&step.change.path));
        let logs = logs.map(|step| step.change.path.clone()).collect();
        Ok(Self { from, logs, files, dirs, marks, brought, stashed, aborts: git.aborts })
    }
}

impl Marks {
    fn extend(&mut self, more: Self) {
        self.private.extend(more.private);
        self.moved_in.extend(more.moved_in);
        self.moved_contents.extend(more.moved_contents);
        self.lost.extend(more.lost);
        self.changed_by_others.extend(more.changed_by_others);
    }
}

impl Undoing {
    pub(super) fn append(&mut self, mut later: Changes) {
        self.follow_doubt(&mut later.files);
        self.follow_stash(&later);
        self.from.get_or_insert(later.from);
        for log in later.logs {
            self.before_logs.entry(log).or_insert(later.from.tree.0);
        }
        self.files.extend(later.files);
        self.dirs.extend(later.dirs);
        self.marks.extend(later.marks);
    }

    pub(super) fn is_private(&self, path: &RelPath) -> bool {
        self.marks.private.contains(path)
    }

    /// A file that grew past the cap and came back has no step for what happened meanwhile, and so no sure author.
    pub(super) fn bridge_gaps(&mut self, objects: &dyn Objects) -> Result<()> {
        let Some(from) = self.from.filter(|_| self.files.iter().any(|step| step.change.revealed)) else {
            return Ok(());
        };
        let mut last_seen = BTreeMap::new();
        for FileStep { change, owner } in &mut self.files {
            let earlier = last_seen.insert(change.path.clone(), change.new);
            if change.revealed
                && *owner != Owner::Theirs
                && let Some(old) = earlier.map_or_else(|| lookup(objects, from.tree.0, &change.path), Ok)?
            {
                (change.old, change.revealed, *owner) = (Some(old), false, Owner::Unsure);
                // Its old birth time is no sign of a move.
                if let Some(file) = change.new {
                    self.marks.moved_contents.remove(&file.hash);
                }
                self.marks.moved_in.remove(&change.path);
                self.marks.lost.remove(&change.path);
            }
        }
        Ok(())
    }

    /// Once the stash may have been applied again, the two steps cancel out, and what led up to them is undone as ever.
    fn follow_stash(&mut self, later: &Changes) {
        let theirs = later.files.iter().filter(|step| step.owner == Owner::Theirs);
        let theirs: BTreeMap<_, _> = theirs.map(|step| (&step.change.path, step.change.new)).collect();
        self.in_stash.retain(|at| {
            let FileStep { change, owner } = &mut self.files[*at];
            let is_back = |new| later.brought.contains(&change.path) || new == change.old;
            if theirs.get(&change.path).copied().is_some_and(is_back) {
                *owner = Owner::Theirs;
            }
            *owner != Owner::Theirs
        });
        let stashing = later.files.iter().enumerate().filter(|(_, step)| later.stashed.contains(&step.change.path));
        self.in_stash.extend(stashing.map(|(at, _)| self.files.len() + at));
    }

    /// What may be the user's stays in doubt when the session moves it, or a restore would delete it in its new place.
    fn follow_doubt(&mut self, steps: &mut [FileStep]) {
        let content = |file: Option<FileState>| file.filter(|file| file.size > 0).map(|file| file.hash);
        let replaced = steps.iter().filter_map(|step| content(step.change.old));
        let departed: BTreeSet<_> = replaced.filter(|hash| self.doubted.contains(hash)).collect();
        for step in steps {
            let (old, Some(new)) = (content(step.change.old), content(step.change.new)) else { continue };
            if step.owner == Owner::Ours && departed.contains(&new) && old != Some(new) {
                step.owner = Owner::Unsure;
            }
            if step.owner == Owner::Unsure || old.is_some_and(|old| departed.contains(&old)) {
                self.doubted.insert(new);
            }
        }
    }

    /// `plan`, less the files that must stay. Those may be in another's way, so the rest is planned again.
    pub(super) fn sparing(
        &self,
        steps: &[FileStep],
        databases: &Databases<'_>,
        plan: impl Fn(&[FileStep]) -> Result<Plan>,
    ) -> Result<Plan> {
        let first = plan(steps)?;
        let mut staying = self.staying(&first);
        staying.extend(databases.torn_by(&first, &staying)?);
        if staying.is_empty() {
            return Ok(first);
        }
        let rest: Vec<_> = steps.iter().filter(|step| !staying.contains_key(&step.change.path)).cloned().collect();
        let mut planned = plan(&rest)?;
        planned.merge(Plan { untouched: staying.into_iter().collect(), ..Plan::default() });
        Ok(planned)
    }

    fn staying(&self, plan: &Plan) -> BTreeMap<RelPath, Reason> {
        let mut staying = BTreeMap::new();
        let written: BTreeSet<_> = plan.actions.iter().filter_map(|action| Some(action.after?.hash)).collect();
        for action in &plan.actions {
            let Some(content) = action.before.map(|file| file.hash).filter(|hash| !written.contains(hash)) else {
                continue;
            };
            if self.marks.moved_contents.contains(&content)
                || (action.after.is_none() && self.marks.moved_in.contains(&action.path))
            {
                staying.insert(action.path.clone(), Reason::MovedIn);
            }
        }
        // Logs and databases change all the time, and would hold up every restore.
        let last_states = self.last_states();
        for conflict in plan.conflicts.iter().filter(|conflict| self.is_private(&conflict.path)) {
            let is_there = last_states.get(&conflict.path).is_some_and(Option::is_some);
            if is_there && !may_hold_secrets(&conflict.path.to_string()) {
                staying.insert(conflict.path.clone(), conflict.reason.clone());
            }
        }
        staying
    }

    /// What no restore from the tree `now` brings back, but for build output that `is_there` again.
    pub(super) fn losses(
        &self,
        objects: &dyn Objects,
        now: Hash,
        is_there: impl Fn(&RelPath) -> bool,
    ) -> Vec<&RelPath> {
        let is_rebuilt = |path: &RelPath| is_build_output(path.as_path()) && is_there(path);
        // A tree that cannot be read leaves the doubt, and stops no restore.
        let is_followed = |path: &RelPath| self.is_followed_whole(objects, now, path).unwrap_or(false);
        self.marks.lost.iter().filter(|path| !is_rebuilt(path) && !is_followed(path)).collect()
    }

    /// A directory that became ignored counts as lost whenever its entries change. But its files stay in the snapshots,
    /// so nothing is lost if those held all of it at first, and nobody else has put anything there since.
    fn is_followed_whole(&self, objects: &dyn Objects, now: Hash, dir: &RelPath) -> Result<bool> {
        let Some(from) = self.from else { return Ok(false) };
        let files = files_below(objects, from.tree.0, dir)?;
        if files.is_empty() || self.marks.changed_by_others.contains(dir) {
            return Ok(false);
        }
        let hidden = unseen(objects, from)?;
        if hidden.covers(dir) || hidden.paths().any(|gap| gap.starts_with(dir) && !is_build_output(gap.as_path())) {
            return Ok(false);
        }
        // Private files drop out, with no step, once their directory is too large.
        let (last_states, held) = (self.last_states(), BTreeSet::from_iter(files_below(objects, now, dir)?));
        Ok(files.iter().all(|path| held.contains(path) || last_states.get(path) == Some(&None)))
    }

    fn last_states(&self) -> BTreeMap<&RelPath, Option<FileState>> {
        self.files.iter().map(|step| (&step.change.path, step.change.new)).collect()
    }
}
