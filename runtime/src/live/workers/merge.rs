//! Applies a worker's changes to its parent's files, wholly or not at all.

use std::collections::BTreeSet;
use std::sync::mpsc;

use jar_describe::count;
use jar_events::diff::{Author, Baseline};
use jar_events::tools::Status;
use jar_events::workers::{Report, WorkerId, WorkerReported};
use jar_journal::locked;
use jar_reducers::State;
use jar_session::changes::{Comparison, file_change, unseen};
use jar_session::{Error, Result, Session};
use jar_workspace::restore::{self, FileStep, Owner, Plan, Reason};
use jar_workspace::{Change, RelPath};

use super::inventory;
use super::job::Task;
use super::loose::Carried;
use super::worktree::Worktree;
use crate::live::effects::Effects;
use crate::live::files;
use crate::tools::Outcome;

/// What to tell the model, or the list of conflicts.
type Merged = Result<String, String>;

impl Effects {
    /// `state` holds a fresh snapshot of the parent's files.
    pub(in crate::live) fn merge(&self, state: &State, worker: WorkerId) -> (Outcome, WorkerReported) {
        let kept = |why: String| {
            let text = format!("Nothing was applied, and {worker} keeps its changes. {why}");
            (Outcome::new(Status::Error, text), Report::Conflicted {})
        };
        let mut at = None;
        let (reply, handed) = mpsc::channel();
        self.give(state, worker, Task::Surrender(reply));
        let surrendered = handed.recv().unwrap_or_else(|_| Err(Error::failed("its driver has ended", "try again")));
        let merged = surrendered.and_then(|(session, theirs)| {
            // So the parent names all the work that it takes, also that of a worker which never reported it.
            at = Some(session.point(theirs.seq)?);
            self.try_merge(state, worker, session, &theirs)
        });
        let (outcome, report) = match merged {
            Ok(Ok(text)) => (Outcome::ok(text), Report::Merged {}),
            Ok(Err(conflicts)) => kept(format!(
                "These files conflict:\n{conflicts}\nSettle that in your files and `stop` it again, or `discard` it."
            )),
            Err(error) => kept(format!("{error}; {}", error.hint())),
        };
        (outcome, WorkerReported { worker, at, report })
    }

    fn try_merge(&self, state: &State, worker: WorkerId, session: Session, theirs: &State) -> Result<Merged> {
        let worktree = Worktree::of(&self.place.store, session.id());
        let (base, end, now) = (theirs.diff.baseline(Baseline::Start), theirs.diff.latest, state.diff.latest);
        let (Some(base), Some(end), Some(now)) = (base, end, now) else {
            let mut carried = Carried::default();
            if !inventory::is_untouched(&worktree.inventory(), &worktree.root, &self.place.project.git) {
                carried.kept.push("the changes that someone else made there".into());
            }
            return self.conclude(worker, &worktree, &[], carried).map(Ok);
        };
        let _pin = self.place.store.lock_shared()?;
        let mut changes = Comparison::new(&session, base, end).changes(&theirs.diff)?;
        // A file that came to light later may have changed before it did, unless it was seen to be made.
        let mut late: BTreeSet<RelPath> = theirs.diff.revealed.keys().filter_map(|path| path.parse().ok()).collect();
        for made in changes.iter().filter(|change| change.old.is_none()) {
            late.remove(&made.path);
        }
        let loose = worktree.loose(&session, base, end, &late)?;
        changes.retain(|change| !loose.contains_key(&change.path));
        // To apply a change is to undo its reverse, which merges it with whatever the parent has done since.
        let reverse = |change: &Change| FileStep {
            change: Change { old: change.new, new: change.old, ..change.clone() },
            owner: Owner::Ours,
        };
        let steps: Vec<_> = changes.iter().map(reverse).collect();
        let paths: Vec<_> = changes.iter().map(|change| self.place.root().join(change.path.as_path())).collect();
        // Its files may be ignored ones, which the parent's scan has not looked at.
        let (hidden, scope) = (unseen(&session, now)?, files::Scope { scan: false, paths: &paths });
        let is_hidden = changes.iter().any(|change| hidden.covers(&change.path));
        let now = if is_hidden { self.snapshots.take(&state.diff, scope, Author::Outside)?.capture() } else { now };
        let objects = &session.history().for_restoring(u64::MAX);
        let plan = restore::plan(objects, &steps, now.tree.0, &unseen(&session, now)?, None, false)?;
        let lines: Vec<_> = conflicts(&plan).collect();
        if !lines.is_empty() {
            return Ok(Err(lines.join("\n")));
        }
        // Other events may be appended meanwhile, so no event can stand for "done": a crash always rolls back.
        files::restore::apply(&self.snapshots, objects, &plan, u64::MAX)?.commit()?;
        let mut carried = worktree.carry(&loose, &late, self.place.root());
        let task = state.workers.by_id.get(&worker).map(|worker| &worker.assignment);
        if task.is_some_and(|task| worktree.has_own_commits(task, &self.place.project.git)) {
            carried.kept.push("the commits that it made there, which are on no branch".into());
        }
        self.conclude(worker, &worktree, &changes, carried).map(Ok)
    }

    /// Notes what was written and what must stay, and says both.
    fn conclude(&self, worker: WorkerId, worktree: &Worktree, changes: &[Change], carried: Carried) -> Result<String> {
        let written = changes.iter().map(|change| &change.path).chain(&carried.applied);
        *locked(&self.workers.applied) = written.map(ToString::to_string).collect();
        let mut applied: Vec<_> = changes.iter().map(|change| jar_describe::change(&file_change(change))).collect();
        applied.extend(carried.applied.iter().map(|path| format!("{path} (ignored or skipped, so no diff shows it)")));
        let mut text =
            format!("{worker} is stopped. Applied: {}.{}", count(applied.len() as u64, "file"), listed(&applied));
        if !carried.kept.is_empty() {
            worktree.keep().map_err(|error| {
                Error::failed(format!("its worktree cannot be marked as kept: {error}"), "check the store's disk")
            })?;
            let place = worktree.root.display();
            text += &format!("\nNot applied, and kept in its worktree, {place}:{}", listed(&carried.kept));
        }
        Ok(text)
    }
}

fn conflicts(plan: &Plan) -> impl Iterator<Item = String> {
    let line = |(path, reason): (&RelPath, &Reason)| match reason {
        Reason::Overlap => format!("- {path}: the same lines were changed here too"),
        Reason::PartlyGone => format!("- {path}: a part of the same change was made here too"),
        Reason::Binary => format!("- {path}: it was changed here too, and only text can be merged"),
        Reason::EditedSinceCreated => format!("- {path}: the worker deleted it, and it was changed here"),
        Reason::Deleted => format!("- {path}: the worker changed it, and it was deleted here"),
        Reason::Recreated => format!("- {path}: it was created here too, with other content"),
        other => format!("- {path}: {other}"),
    };
    let untouched = plan.untouched.iter().map(|(path, reason)| (path, reason));
    plan.conflicts.iter().map(|conflict| (&conflict.path, &conflict.reason)).chain(untouched).map(line)
}

fn listed(lines: &[String]) -> String {
    lines.iter().map(|line| format!("\n- {line}")).collect()
}
