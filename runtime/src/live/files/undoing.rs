//! The recorded changes that a restore takes back, and the files that it leaves although it could write them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jar_events::diff::{Author, Capture, Snapshot};
use jar_hash::Hash;
use jar_journal::{History, Objects};
use jar_reducers::paths::may_hold_secrets;
use jar_session::Result;
use jar_session::changes::Comparison;
use jar_session::kept::{dir_changes, kept};
use jar_workspace::restore::{DirStep, FileStep, Owner, Plan, Reason};
use jar_workspace::{FileState, RelPath, is_build_output, lookup};

use super::databases::{self, Databases};

/// In time order.
#[derive(Default)]
pub(super) struct Changes {
    /// The files before the first of them.
    pub from: Option<Hash>,
    /// For each log of a database, the files before the first change to it that is taken back.
    pub before_logs: BTreeMap<RelPath, Hash>,
    pub files: Vec<FileStep>,
    pub dirs: Vec<DirStep>,
    pub private: BTreeSet<RelPath>,
    /// The files that came from where no snapshot looks, and their contents.
    moved_in: BTreeSet<RelPath>,
    moved_contents: BTreeSet<Hash>,
    lost: BTreeSet<RelPath>,
    /// Contents that hold a change of uncertain author.
    doubted: BTreeSet<Hash>,
    /// Of one snapshot: the files that git changed, and those among them that it stashed.
    pub brought: BTreeSet<RelPath>,
    pub stashed: BTreeSet<RelPath>,
    /// That snapshot's call gave up a merge.
    pub aborts: bool,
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
        let lost = if snapshot.by == Author::Outside { BTreeSet::new() } else { parsed(&snapshot.lost)? };
        let private = parsed(&snapshot.private_changes)?;
        let (brought, stashed) = (parsed(&git.brought)?, parsed(&git.stashed)?);
        let logs = files.iter().filter(|step| step.owner != Owner::Theirs && databases::is_log(&step.change.path));
        let before_logs = logs.map(|step| (step.change.path.clone(), from.tree.0)).collect();
        let of_git = Self { brought, stashed, aborts: git.aborts, ..Self::default() };
        Ok(Self {
            from: Some(from.tree.0),
            before_logs,
            files,
            dirs,
            private,
            moved_in,
            moved_contents,
            lost,
            ..of_git
        })
    }

    /// `later` is one snapshot's.
    pub(super) fn append(&mut self, mut later: Self) {
        self.follow_doubt(&mut later.files);
        self.follow_stash(&later);
        self.from = self.from.or(later.from);
        for (log, tree) in later.before_logs {
            self.before_logs.entry(log).or_insert(tree);
        }
        self.files.extend(later.files);
        self.dirs.extend(later.dirs);
        self.private.extend(later.private);
        self.moved_in.extend(later.moved_in);
        self.moved_contents.extend(later.moved_contents);
        self.lost.extend(later.lost);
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
                && let Some(old) = earlier.map_or_else(|| lookup(objects, from, &change.path), Ok)?
            {
                (change.old, change.revealed, *owner) = (Some(old), false, Owner::Unsure);
                // Its old birth time is no sign of a move.
                if let Some(file) = change.new {
                    self.moved_contents.remove(&file.hash);
                }
                self.moved_in.remove(&change.path);
                self.lost.remove(&change.path);
            }
        }
        Ok(())
    }

    /// Once the stash may have been applied again, the two steps cancel out, and what led up to them is undone as ever.
    fn follow_stash(&mut self, later: &Self) {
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
            if self.moved_contents.contains(&content)
                || (action.after.is_none() && self.moved_in.contains(&action.path))
            {
                staying.insert(action.path.clone(), Reason::MovedIn);
            }
        }
        // Logs and databases change all the time, and would hold up every restore.
        let last_states: BTreeMap<_, _> = self.files.iter().map(|step| (&step.change.path, step.change.new)).collect();
        for conflict in plan.conflicts.iter().filter(|conflict| self.private.contains(&conflict.path)) {
            let is_there = last_states.get(&conflict.path).is_some_and(Option::is_some);
            if is_there && !may_hold_secrets(&conflict.path.to_string()) {
                staying.insert(conflict.path.clone(), conflict.reason.clone());
            }
        }
        staying
    }

    /// What no restore brings back, but for build output that `is_there` again.
    pub(super) fn losses(&self, is_there: impl Fn(&RelPath) -> bool) -> impl Iterator<Item = &RelPath> {
        self.lost.iter().filter(move |path| !(is_build_output(path.as_path()) && is_there(path)))
    }
}
