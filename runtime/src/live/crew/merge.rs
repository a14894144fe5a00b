//! Applies a worker's changes to its parent's files, wholly or not at all.

use std::sync::mpsc;

use jar_reducers::State;
use jar_reducers::describe::{self, count};
use jar_reducers::diff::{Author, Baseline};
use jar_reducers::team::{Report, WorkerId, WorkerReported};
use jar_reducers::tools::Status;
use jar_workspace::restore::{self, Owner, Plan, Reason, Step};
use jar_workspace::{Change, RelPath};

use super::job::Task;
use crate::files::{self, Comparison, file_change, unseen};
use crate::live::effects::Performer;
use crate::session::codec::{session_point, stored};
use crate::tools::Outcome;
use crate::{Error, Result, Session};

impl Performer {
    /// `state` holds a fresh snapshot of the parent's files.
    pub(in crate::live) fn merge(&self, state: &State, worker: WorkerId) -> (Outcome, WorkerReported) {
        let kept = |why: String| {
            let text = format!("Nothing was applied, and {worker} keeps its changes. {why}");
            (Outcome::new(Status::Error, text), Report::Conflicted {})
        };
        let mut at = None;
        let merged = self.surrendered(state, worker).and_then(|(session, theirs)| {
            // So the parent names all the work that it takes, also that of a worker which never reported it.
            at = Some(session_point(session.history().point(theirs.seq)?));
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

    fn surrendered(&self, state: &State, worker: WorkerId) -> Result<(Session, State)> {
        let (reply, handed) = mpsc::channel();
        self.give(state, worker, Task::Surrender(reply));
        handed.recv().map_err(|_| Error::failed("its driver has ended", "try again"))?
    }

    /// The inner error lists the conflicts.
    fn try_merge(
        &self,
        state: &State,
        worker: WorkerId,
        session: Session,
        theirs: &State,
    ) -> Result<Result<String, String>> {
        let (base, end, now) = (theirs.diff.baseline(Baseline::Start), theirs.diff.latest, state.diff.latest);
        let (Some(base), Some(end), Some(now)) = (base, end, now) else { return Ok(Ok(applied(worker, &[]))) };
        let _pin = self.host.store.lock_shared()?;
        let changes = Comparison::new(&session, base, end).changes(&theirs.diff)?;
        // To apply a change is to undo its reverse, which merges it with whatever the parent has done since.
        let reverse = |change: &Change| Step {
            change: Change { old: change.new, new: change.old, ..change.clone() },
            owner: Owner::Ours,
        };
        let steps: Vec<_> = changes.iter().map(reverse).collect();
        let paths: Vec<_> = changes.iter().map(|change| self.host.root().join(change.path.as_path())).collect();
        // Its files may be ignored ones, which the parent's scan has not looked at.
        let now = match unseen(&session, now)? {
            hidden if changes.iter().any(|change| hidden.covers(&change.path)) => {
                self.camera.take(&state.diff, files::Scope { scan: false, paths: &paths }, Author::Outside)?.capture()
            }
            _ => now,
        };
        let plan = restore::plan(&session, &steps, stored(now.tree.0), &unseen(&session, now)?, None, false)?;
        let unrecorded = theirs.diff.skipped.iter().filter(|skipped| !state.diff.skipped.contains(skipped));
        let lines: Vec<_> =
            conflicts(&plan).chain(unrecorded.map(|gap| format!("- {}: {}", gap.path, gap.reason))).collect();
        if !lines.is_empty() {
            return Ok(Err(lines.join("\n")));
        }
        // Other events may be appended meanwhile, so no event can stand for "done": a crash always rolls back.
        let note = files::restore::marker_note(self.session.id(), u64::MAX);
        restore::apply(self.host.root(), &session, &plan, &files::restore::marker(&self.host), &note)?.commit()?;
        Ok(Ok(applied(worker, &changes)))
    }
}

fn conflicts(plan: &Plan) -> impl Iterator<Item = String> {
    let line = |(path, reason): (&RelPath, &Reason)| match reason {
        Reason::Overlap => format!("- {path}: the same lines were changed here too"),
        Reason::Binary => format!("- {path}: it was changed here too, and only text can be merged"),
        Reason::EditedSinceCreated => format!("- {path}: the worker deleted it, and it was changed here"),
        Reason::Deleted => format!("- {path}: the worker changed it, and it was deleted here"),
        Reason::Recreated => format!("- {path}: it was created here too, with other content"),
        other => format!("- {path}: {other}"),
    };
    let untouched = plan.untouched.iter().map(|(path, reason)| (path, reason));
    plan.conflicts.iter().map(|conflict| (&conflict.path, &conflict.reason)).chain(untouched).map(line)
}

fn applied(worker: WorkerId, changes: &[Change]) -> String {
    let lines = changes.iter().map(|change| format!("\n- {}", describe::change(&file_change(change))));
    format!("{worker} is stopped. Applied: {}.{}", count(changes.len() as u64, "file"), lines.collect::<String>())
}
