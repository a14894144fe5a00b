//! Collects from the journal what a reviewer is shown.

use std::ops::ControlFlow;

use jar_reducers::State;
use jar_reducers::checks::Check;
use jar_reducers::consult::{CheckRun, ReviewMaterial, ReviewedFile, Story};
use jar_reducers::diff::Baseline;

use crate::files::{Since, changes_since, file_change, readable_patch};
use crate::live::Inputs;
use crate::{Result, Session};

/// The work after event `since_seq`, whose files `baseline` shows, up to the point that `state` has folded.
pub(crate) fn gather(
    session: &Session,
    state: &State,
    (since_seq, baseline): (u64, Baseline),
    inputs: &mut Inputs,
) -> Result<ReviewMaterial> {
    let (mut story, mut outcome) = (Story::default(), Ok(()));
    session.scan(1..=state.seq, |recorded| {
        outcome = story.take(&recorded, session);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome?;
    let since = if state.diff.is_rebuilt() { Since::Event(since_seq) } else { Since::Baseline(baseline) };
    let changes = changes_since(session, since, state)?.unwrap_or_default();
    let file = |change| {
        let change = file_change(change);
        ReviewedFile { changed_seq: story.changed_seq(&change.path).unwrap_or(state.seq), change }
    };
    let files = changes.iter().map(file).collect();
    let prompts = story.prompts(since_seq);
    let claim = story.claim(session)?.map(|claim| inputs.text(&claim));
    let patch = Some(inputs.text(&readable_patch(session, changes)?));
    let run = |Check { command, seq, outcome, passed_seq, .. }| CheckRun {
        command: inputs.text(&command),
        seq,
        outcome,
        passed_seq,
    };
    let checks = story.into_latest_checks().map(run).collect();
    Ok(ReviewMaterial { begun_seq: 0, prompts, claim, patch, files, checks })
}
