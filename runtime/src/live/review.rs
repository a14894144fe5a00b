//! Reviewing in a live session: accepting, reverting and committing changes.

use std::collections::BTreeMap;

use jar_events::TreeId;
use jar_events::commit::{CommitFinished, Contents};
use jar_events::diff::{Baseline, BaselineSet, Capture, Restore};
use jar_events::review_load::Acknowledged;
use jar_reducers::rules::acts::{self, Act, Refusal};
use jar_reducers::rules::commit::trailer;
use jar_session::changes::{Comparison, file_changes};
use jar_session::{Error, Result};
use jar_workspace::RelPath;
use jar_workspace::restore::Plan;

use super::Live;
use crate::live::files::Scope;
use crate::live::files::restore::{OnConflict, Request, Tries};
use crate::live::git::Committed;

impl Live {
    /// Records the files as they are, if they have changed. A running turn takes its own snapshots.
    pub fn look_at_files(&mut self) -> Result<()> {
        let diff = &self.state.diff;
        if self.state.is_busy() || diff.latest.is_none() {
            return Ok(());
        }
        let _pin = self.place().store.lock_shared()?;
        let now = self.effects.snapshots.take(diff, Scope::WHOLE_TREE, diff.author_between_calls())?;
        if Some(now.capture()) == diff.latest && now.git_head.as_deref() == diff.git_head.as_deref() {
            return Ok(());
        }
        self.submit(self.handle().inputs().with(now))
    }

    /// Counts `only` those files as reviewed, or all, as the latest snapshot has them: that is what the user saw.
    pub fn accept(&mut self, only: Option<&[String]>) -> Result<()> {
        acts::check(&self.state, Act::Accept).map_err(refused)?;
        self.catch_up(Baseline::Accept, only)
    }

    /// Moves a baseline to the latest snapshot, for `only` those files or for all.
    fn catch_up(&mut self, moved: Baseline, only: Option<&[String]>) -> Result<()> {
        let diff = &self.state.diff;
        let Some((baseline, latest)) = diff.baseline(moved).zip(diff.latest) else { return Ok(()) };
        let (store, objects) = (&self.place().store, self.session.history());
        let _pin = store.lock_shared()?;
        let to = match only {
            Some(paths) => {
                let paths = paths.iter().map(|path| path.parse()).collect::<Result<Vec<RelPath>, _>>()?;
                let (onto, from) = (baseline.tree.0, latest.tree.0);
                Capture { tree: TreeId(jar_workspace::graft(objects, store.packs(), onto, from, &paths)?), ..baseline }
            }
            None => latest,
        };
        let files = file_changes(&Comparison::new(objects, to, latest).changes(diff)?);
        self.submit(self.handle().inputs().with(BaselineSet { baseline: moved, to, files }))
    }

    /// Undoes the session's unreviewed changes to `only` those files, or to all, as one [`Self::restore`].
    /// A file in conflict is left.
    pub fn revert(&mut self, only: Option<&[String]>) -> Result<Plan> {
        let points = self.reviewed_points(acts::to_revert(&self.state, only))?;
        let earliest = points.keys().next().copied().unwrap_or(self.state.seq);
        self.restore_by(Restore::To(earliest), |live, now| {
            let mut whole = Plan::default();
            for (seq, paths) in points {
                let only = Some(paths);
                let request = Request { only, on_conflict: OnConflict::Keep, tries: Tries::None, ..Request::to(seq) };
                whole.merge(live.plan_restore(now, &request)?);
            }
            Ok(whole)
        })
    }

    /// Groups `paths` by the last acceptance that left nothing of them to review.
    fn reviewed_points(&self, mut paths: Vec<String>) -> Result<BTreeMap<u64, Vec<RelPath>>> {
        let mut points = BTreeMap::<_, Vec<String>>::new();
        self.session.find_back(self.state.seq, |recorded| {
            points.insert(recorded.seq, acts::reverted_to(&recorded.event, &mut paths));
            paths.is_empty().then_some(())
        })?;
        points.insert(1, paths);
        let parsed = |paths: Vec<String>| paths.iter().map(|path| path.parse()).collect::<Result<_, _>>();
        points
            .into_iter()
            .filter(|(_, paths)| !paths.is_empty())
            .map(|(seq, paths)| Ok((seq, parsed(paths)?)))
            .collect()
    }

    /// Commits what was last proposed. git has the terminal meanwhile, so the caller must have given it up.
    pub fn commit(&mut self, message: &str) -> Result<Committed> {
        let contents = acts::to_commit(&self.state).map_err(refused)?;
        self.look_at_files()?;
        let trailer = trailer(self.session.id().as_str(), self.state.seq);
        let Committed { commit, output } = self.place().git().commit(&contents, message, &trailer)?;
        let mut inputs = self.handle().inputs();
        let finished =
            CommitFinished { message: inputs.text(message), commit: commit.clone(), output: inputs.text(&output) };
        self.submit(inputs.with(finished))?;
        Ok(Committed { commit, output: self.place().secrets.scrub(&output).into_owned() })
    }

    /// All stays to be reviewed if git cannot tell which files were committed whole.
    pub(super) fn after_commit(&mut self, committed: Option<&Contents>) -> Result<()> {
        self.look_at_files()?;
        let Some(committed) = committed else { return Ok(()) };
        let Ok(left) = self.place().git().uncommitted_paths() else { return Ok(()) };
        let left: Vec<_> = left.into_iter().map(String::from).collect();
        for moved in [Baseline::Accept, Baseline::Checkpoint] {
            let settled = acts::settled_by_commit(&self.state, moved, committed, &left);
            if !settled.is_empty() {
                self.catch_up(moved, Some(&settled))?;
            }
        }
        if acts::commit_clears_load(&self.state) {
            self.submit(self.handle().inputs().with(Acknowledged { credit: Vec::new() }))?;
        }
        Ok(())
    }
}

pub(super) fn refused(refusal: Refusal) -> Error {
    let done = match refusal {
        Refusal::NothingProposed => return Error::usage("no commit is proposed", "run /commit"),
        Refusal::DuringTurn(Act::Accept) => "accepted",
        Refusal::DuringTurn(Act::Restore) => "restored",
        Refusal::DuringTurn(Act::Commit) => "committed",
    };
    Error::failed(format!("files cannot be {done} during a turn"), "interrupt it, or wait for its end")
}
