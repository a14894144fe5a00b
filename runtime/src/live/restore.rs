//! A restore in a live session: a snapshot, the writing, and a snapshot that records it.

use jar_events::diff::{Author, Restore, Snapshot};
use jar_reducers::rules::acts::{self, Act};
use jar_session::{Result, now_ms};
use jar_workspace::restore::Plan;

use super::Live;
use super::review::refused;
use crate::live::files::restore::{self, Request};
use crate::live::files::{Scope, Snapshots};

impl Live {
    /// Carries out the plan that it returns, unless that has conflicts: then no file is touched.
    pub fn restore(&mut self, request: &Request) -> Result<Plan> {
        self.restore_by(request.restore, |live, now| live.plan_restore(now, request))
    }

    pub(super) fn plan_restore(&self, now: &Snapshot, request: &Request) -> Result<Plan> {
        restore::plan(&self.place().snapshots(&self.session), &self.state.diff, now, request)
    }

    /// `plan` is given a fresh snapshot.
    pub(super) fn restore_by(
        &mut self,
        kind: Restore,
        plan: impl FnOnce(&Self, &Snapshot) -> Result<Plan>,
    ) -> Result<Plan> {
        acts::check(&self.state, Act::Restore).map_err(refused)?;
        let (snapshots, handle) = (self.effects.snapshots.clone(), self.handle());
        let Snapshots { store, root, session, .. } = &snapshots;
        let (_pin, _changing) = (store.lock_shared()?, snapshots.activity.begin_change());
        // What this snapshot misses could be overwritten for good.
        snapshots.look_everywhere();
        let now = snapshots.take(&self.state.diff, Scope::WHOLE_TREE, self.state.diff.author_between_calls())?;
        let plan = plan(self, &now)?;
        if plan.changes() == 0 || !plan.conflicts.is_empty() {
            return Ok(plan);
        }
        self.submit(handle.inputs().with(now))?;
        let objects = session.history().for_restoring(u64::MAX);
        let applied = restore::apply(&snapshots, &objects, &plan, self.state.seq)?;
        // Only the plan's own files, so that an edit made meanwhile is not taken for the restore's.
        let shared = plan.actions.iter().filter(|action| !action.is_private);
        let paths: Vec<_> = shared.map(|action| root.join(action.path.as_path())).collect();
        // To name a private file would share it.
        let scan = paths.len() < plan.changes();
        let after = snapshots.take(&self.state.diff, Scope { scan, paths: &paths }, Author::Restore(kind))?;
        let order_ms = Some(store.next_use(now_ms()));
        self.submit(handle.inputs().with(Snapshot { order_ms, ..after }))?;
        applied.commit()?;
        Ok(plan)
    }
}
