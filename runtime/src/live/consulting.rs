//! The effects of second opinions.

mod shelf;

use std::time::{Duration, Instant};

use jar_events::Bodies;
use jar_events::consult::{CheckRun, ConsultAnswered, ConsultStarted, Look, ReviewMaterial, ReviewedFile, Reviewer};
use jar_events::diff::Baseline;
use jar_events::usage::Spend;
use jar_reducers::State;
use jar_reducers::plain::without_escapes;
use jar_reducers::state::checks::Check;
use jar_reducers::state::consult::history::ReviewHistory;
use jar_session::changes::{Since, changes_since, file_change, readable_patch};
use jar_session::{Result, Session, redact};

use self::shelf::Shelf;
use super::Inputs;
use super::effects::{Effects, Finished, elapsed_ms};
use crate::Cancel;
use crate::models::consult::{self, Answer, Invocation, Looker, Question};

impl Effects {
    /// A bundle may have been written without its snapshots. That fails the review, and not the session.
    pub(super) fn gather(&self, state: &State, begun_seq: u64, since: (u64, Baseline)) -> Finished {
        let mut inputs = self.handle.inputs();
        let is_closed = self.place.closed_in_project();
        let material = material(&is_closed, &self.session, state, since, &mut inputs).unwrap_or_default();
        inputs.with(ReviewMaterial { begun_seq, ..material }).into()
    }

    pub(super) fn consult(&self, started_seq: u64, request: &ConsultStarted) -> Result<Finished> {
        let (started, asked) = (Instant::now(), self.session.text(request.prompt)?);
        let system = self.session.text(request.system)?;
        let local = redact::Local { keys: self.place.secrets.all(), directories: vec![self.place.root().into()] };
        let [system, prompt] = redact::for_sending([&system, &asked], &self.session, &local);
        let question =
            Question { system: &system, prompt: &prompt, timeout: Duration::from_millis(request.timeout_ms) };
        let (answer, looks) = match &request.reviewer {
            Reviewer::Model(route) if request.cause.allows_reading() => {
                let shelf = Shelf::of(self.place.root(), self.place.own_directories(), self.tool_context());
                let redacted = |text: String| redact::for_sending([&text], &self.session, &local).concat();
                let looker: Looker<'_> = &|tool: &str, arguments: &str, stop: &Cancel| {
                    shelf.look(tool, arguments, stop).map(redacted).map_err(redacted)
                };
                consult::ask_reader(&*self.models, route, &question, looker, &self.cancel)
            }
            reviewer => (self.ask(reviewer, &question), Vec::new()),
        };
        let Answer { model, text, usage, cost, limits, lessons } = answer;
        let (failure, text) = text.map_or_else(|(failure, why)| (Some(failure), why), |text| (None, text));
        let mut inputs = self.inputs_after(&model, limits, lessons);
        let (text, sent) = (inputs.text(&without_escapes(&text)), (prompt != asked).then(|| inputs.text(&prompt)));
        let spend = Spend { usage, cost_nano_usd: cost, duration_ms: elapsed_ms(started), ..Spend::default() };
        let record = |Look { tool, arguments, output }: Look<String>| Look {
            tool: inputs.text(&tool),
            arguments: inputs.text(&arguments),
            output: inputs.text(&output),
        };
        let looks = looks.into_iter().map(record).collect();
        Ok(inputs.with(ConsultAnswered { started_seq, failure, text, sent, model, spend, looks }).into())
    }

    fn ask(&self, reviewer: &Reviewer, question: &Question<'_>) -> Answer {
        match reviewer {
            Reviewer::Model(route) => consult::ask_model(&*self.models, route, question, &self.cancel),
            Reviewer::Command { program, model, effort } => {
                // From this machine's settings, and never from the journal, which may be someone else's.
                let configured = self.place.config.settings.policy.consult.reviewers.get(program.name());
                let binary = configured.and_then(|reviewer| reviewer.binary.as_deref()).unwrap_or(program.name());
                let invocation =
                    Invocation { program: *program, binary, model: model.as_deref(), effort: effort.as_deref() };
                invocation.ask(&self.place.programs(), question, &self.cancel)
            }
        }
    }
}

/// The work after event `since_seq`, whose files `baseline` shows, up to the point that `state` has reached.
fn material(
    is_closed: &impl Fn(&std::path::Path) -> bool,
    session: &Session,
    state: &State,
    since: (u64, Baseline),
    inputs: &mut Inputs,
) -> Result<ReviewMaterial> {
    let (since_seq, baseline) = since;
    let mut history = ReviewHistory::default();
    if let Some(missing) = session.find(1..=state.seq, |recorded| history.take(&recorded, session).err())? {
        return Err(missing.into());
    }
    let since = if state.diff.is_rebuilt() { Since::Event(since_seq) } else { Since::Baseline(baseline) };
    let changes = changes_since(session, since, state)?.unwrap_or_default();
    let file = |change| {
        let change = file_change(change);
        ReviewedFile { changed_seq: history.changed_seq(&change.path).unwrap_or(state.seq), change }
    };
    let files = changes.iter().map(file).collect();
    let prompts = history.prompts(since_seq);
    let claim = history.claim(session)?.map(|claim| inputs.text(&claim));
    let patch = Some(inputs.text(&readable_patch(session, changes, is_closed)?));
    let run = |Check { command, seq, outcome, passed_seq, .. }| CheckRun {
        command: inputs.text(&command),
        seq,
        outcome,
        passed_seq,
    };
    let checks = history.into_latest_checks().map(run).collect();
    Ok(ReviewMaterial { begun_seq: 0, prompts, claim, patch, files, checks })
}
