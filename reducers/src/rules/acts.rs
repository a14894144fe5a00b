//! Accept, revert and commit: whether each may be done, and to which files. The driver does it, and records the outcome.

use std::collections::BTreeSet;
use std::sync::Arc;

use jar_events::Event;
use jar_events::commit::Contents;
use jar_events::diff::{Baseline, BaselineSet};
use jar_events::settings::PairMode;

use crate::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Accept,
    /// A revert is one.
    Restore,
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    DuringTurn(Act),
    NothingProposed,
}

pub fn check(state: &State, act: Act) -> Result<(), Refusal> {
    if state.is_busy() { Err(Refusal::DuringTurn(act)) } else { Ok(()) }
}

/// What was last proposed.
pub fn to_commit(state: &State) -> Result<Arc<Contents>, Refusal> {
    check(state, Act::Commit)?;
    state.commit.as_ref().map(|proposal| proposal.contents.clone()).ok_or(Refusal::NothingProposed)
}

/// `only` those files, or all that are unreviewed.
pub fn to_revert(state: &State, only: Option<&[String]>) -> Vec<String> {
    only.map_or_else(|| state.diff.since(Baseline::Accept).keys().cloned().collect(), <[String]>::to_vec)
}

/// Takes from `paths` those that go back to `event`: it is an acceptance that left nothing of them to review.
pub fn reverted_to(event: &Event, paths: &mut Vec<String>) -> Vec<String> {
    let Event::BaselineSet(BaselineSet { baseline: Baseline::Accept, files, .. }) = event else { return Vec::new() };
    paths.extract_if(.., |path| files.iter().all(|file| file.path != *path)).collect()
}

/// The files for which a commit moves a baseline. One that is still `uncommitted` in part stays to be reviewed.
pub fn settled_by_commit(state: &State, moved: Baseline, committed: &Contents, uncommitted: &[String]) -> Vec<String> {
    // While the user drives, the rules have seen the new HEAD and reset the load already.
    if moved == Baseline::Checkpoint && state.pair_mode() == PairMode::HumanDriver {
        return Vec::new();
    }
    let mut whole: BTreeSet<_> = committed.files.iter().map(|file| &file.path).collect();
    for path in uncommitted {
        whole.remove(path);
    }
    let changed = state.diff.since(moved).values().map(|file| &file.change);
    let names = changed.flat_map(|change| [&change.path].into_iter().chain(&change.renamed_from));
    names.filter(|path| whole.contains(path)).cloned().collect()
}

/// Whether a commit, once its files are settled, stands for the user's look at the load.
pub fn commit_clears_load(state: &State) -> bool {
    let is_all_seen = state.diff.since(Baseline::Checkpoint).is_empty();
    state.pair_mode() != PairMode::HumanDriver && state.review_load.points > 0 && is_all_seen
}
