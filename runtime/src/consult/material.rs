//! Collects from the journal what a reviewer is shown.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use jar_reducers::checks::{Check, Checks};
use jar_reducers::consult::{CheckRun, ReviewMaterial, ReviewedFile};
use jar_reducers::diff::Baseline;
use jar_reducers::{Event, Recorded, State, Text, describe};

use crate::files::{Since, changes_since, file_change, readable_patch};
use crate::live::Inputs;
use crate::{Result, Session};

/// The latest are kept.
const MAX_CHECKS: usize = 8;
const MAX_PROMPTS: usize = 50;

#[derive(Default)]
struct Story {
    waiting_prompts: BTreeMap<u64, Text>,
    /// Each with the event that delivered it.
    prompts: Vec<(u64, Text)>,
    last_response: Vec<jar_reducers::message::Block<Text>>,
    changed_seqs: BTreeMap<String, u64>,
    checks: Checks,
}

impl Story {
    fn take(&mut self, recorded: &Recorded, session: &Session) -> Result<()> {
        match &recorded.event {
            Event::Prompt(prompt) => _ = self.waiting_prompts.insert(recorded.seq, prompt.text),
            Event::Delivered(delivered) => {
                self.prompts
                    .extend(self.waiting_prompts.remove(&delivered.prompt_seq).map(|text| (recorded.seq, text)));
            }
            Event::ModelResponse(response) => self.last_response.clone_from(&response.blocks),
            _ => {}
        }
        self.changed_seqs.extend(recorded.event.file_changes().iter().map(|file| (file.path.clone(), recorded.seq)));
        Ok(self.checks.take(recorded, session)?)
    }
}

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
        ReviewedFile { changed_seq: story.changed_seqs.get(&change.path).copied().unwrap_or(state.seq), change }
    };
    let files = changes.iter().map(file).collect();
    // Work that went on with no new prompt is still that of the last one.
    let new_prompts = story.prompts.iter().filter(|(seq, _)| *seq > since_seq).count().clamp(1, MAX_PROMPTS);
    let prompts = story.prompts.iter().rev().take(new_prompts).rev().map(|(_, text)| *text).collect();
    let claim = Some(describe::spoken(&story.last_response, session)?).filter(|claim| !claim.is_empty());
    let (claim, patch) =
        (claim.map(|claim| inputs.text(&claim)), Some(inputs.text(&readable_patch(session, changes)?)));
    let run = |Check { command, seq, outcome, passed_seq, .. }| CheckRun {
        command: inputs.text(&command),
        seq,
        outcome,
        passed_seq,
    };
    let checks = story.checks.into_list().into_iter().rev().take(MAX_CHECKS).rev().map(run).collect();
    Ok(ReviewMaterial { begun_seq: 0, prompts, claim, patch, files, checks })
}
