//! A session event by event, as the page shows it. Every text in here is printable.

use std::collections::BTreeMap;

use jar_describe::outline::{Outline, Role};
use jar_describe::{calls, figures};
use jar_events::diff::{Capture, Snapshot};
use jar_events::plan::PlanStatus;
use jar_events::{Bodies, Event, MissingBody, Recorded};
use jar_reducers::State;
use jar_reducers::plain::one_line;
use jar_reducers::state::message;
use jar_reducers::tools::args::{Call, HostCall};
use jar_reducers::tools::catalog;
use jar_reducers::tools::reading::{Ran, Reading};
use jar_runtime::models::Prices;
use jar_session::changes::Comparison;
use jar_session::rebuilt::Sketches;
use jar_session::{Result, Session};
use jar_workspace::Change;
use serde::Serialize;

use super::code::Code;
use super::diffs::{Allowance, FileDiff};
use super::prose::code_in;
use super::text::{MAX_TEXT_BYTES, Text};
use crate::report::text::task_lines;
use crate::report::walk;
use crate::state::{Goal, Plan, Task};
use crate::time::timestamp;

const MAX_OUTPUT_BYTES: usize = 8 << 10;
const MAX_NAME_COLUMNS: usize = 80;

#[derive(Default, Serialize)]
pub(super) struct Chronicle {
    entries: Vec<Entry>,
    /// The numbers of the entries that are failures.
    failures: Vec<u64>,
    plans: Vec<Stage>,
    tasks: Vec<Stage>,
    goals: Vec<Stage>,
    /// Dollars so far.
    cost: Vec<Sample>,
    /// The last known size, wherever it changes.
    context: Vec<Sample>,
    /// Whether the session's diff comes from edit calls.
    #[serde(skip)]
    pub is_rebuilt: bool,
}

#[derive(Serialize)]
struct Entry {
    seq: u64,
    time: String,
    role: Role,
    label: String,
    /// The whole text behind the label.
    #[serde(flatten)]
    text: Text,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diffs: Vec<FileDiff>,
    /// For a call, how it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<String>,
    /// For a result or a change, the call in whose row it is shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    call_seq: Option<u64>,
}

/// The plan, the tasks or the goal from an event on.
#[derive(Serialize)]
struct Stage {
    seq: u64,
    standing: String,
    #[serde(flatten)]
    text: Text,
}

#[derive(Serialize)]
struct Sample {
    seq: u64,
    value: f64,
    label: String,
}

/// Makes the entries, from the events in their order.
struct Reader<'a> {
    session: &'a Session,
    outline: &'a Outline,
    /// What began each turn, by its event.
    asked: BTreeMap<u64, jar_events::Text>,
    last_capture: Option<Capture>,
    sketches: Sketches,
    room: Allowance,
    private_command_seqs: Vec<u64>,
}

impl Chronicle {
    pub(super) fn of(session: &Session, outline: &Outline, prices: &Prices) -> Result<Self> {
        let (mut chronicle, mut reader) = (Self::default(), Reader::new(session, outline));
        let last = walk(session, outline.seq(), |recorded, state| {
            chronicle.add_stage(recorded, session)?;
            chronicle.add_samples(recorded.seq, state, outline, prices);
            chronicle.entries.extend(reader.entry(recorded)?);
            Ok(())
        })?;
        chronicle.failures = outline.failures().to_vec();
        chronicle.failures.retain(|seq| chronicle.entries.binary_search_by_key(seq, |entry| entry.seq).is_ok());
        chronicle.is_rebuilt = last.diff.is_rebuilt();
        Ok(chronicle)
    }

    /// That in prose comes first, since it shows without being asked for.
    pub(super) fn code(&mut self) -> Vec<&mut Code> {
        let (mut found, mut patches) = (Vec::new(), Vec::new());
        for plan in self.plans.iter_mut().rev() {
            code_in(&mut plan.text.prose, &mut found);
        }
        for Entry { text, diffs, .. } in &mut self.entries {
            code_in(&mut text.prose, &mut found);
            patches.extend(diffs.iter_mut().map(|diff| &mut diff.patch));
        }
        found.extend(patches);
        found
    }

    fn add_stage(&mut self, Recorded { seq, event, .. }: &Recorded, session: &Session) -> Result<(), MissingBody> {
        let stage = |standing: &str, text| Stage { seq: *seq, standing: standing.into(), text };
        let plain = |text: &str| Text::plain(text, MAX_TEXT_BYTES, session, *seq);
        match event {
            Event::Plan(plan) => {
                let plan = Plan::of(plan, session)?;
                let text = plan.text.map(|body| body.text).unwrap_or_default();
                self.plans.push(stage(plan.standing, Text::markdown(&text, session, *seq)));
            }
            Event::Tasks(tasks) => {
                let ((done, all), list) = (tasks.progress(), Task::list(&tasks.tasks, session)?);
                self.tasks.push(stage(&format!("{done} of {all} done"), plain(&task_lines(&list).join("\n"))));
            }
            Event::GoalChanged(changed) => {
                self.goals.push(match changed.goal.map(|goal| Goal::of(goal, session)).transpose()? {
                    Some(goal) => stage(goal.standing, plain(&goal.text.text)),
                    None => stage("dropped", Text::default()),
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn add_samples(&mut self, seq: u64, state: &State, outline: &Outline, prices: &Prices) {
        if state.usage.total.calls > self.cost.len() as u64 {
            let bill = prices.applied(&state.usage).bill();
            self.cost.push(Sample { seq, value: bill.totals.known_cost.usd(), label: figures::bill(&bill) });
        }
        if let Some(size) = outline.context_at(seq) {
            let label = size.to_string();
            if self.context.last().is_none_or(|last| last.label != label) {
                self.context.push(Sample { seq, value: size.tokens as f64, label });
            }
        }
    }
}

impl<'a> Reader<'a> {
    fn new(session: &'a Session, outline: &'a Outline) -> Self {
        let prompts = outline.turns().iter().filter_map(|turn| turn.prompt);
        Self {
            session,
            outline,
            asked: prompts.map(|prompt| (prompt.seq, prompt.text)).collect(),
            last_capture: None,
            sketches: Sketches::default(),
            room: Allowance::default(),
            private_command_seqs: Vec::new(),
        }
    }

    fn entry(&mut self, Recorded { seq, time_ms, event, .. }: &Recorded) -> Result<Option<Entry>> {
        let (seq, diffs) = (*seq, self.diffs(*seq, event)?);
        if self.is_withheld(seq, event) {
            return Ok(None);
        }
        let line = jar_describe::event(event, self.session)?.unwrap_or_else(|| name(event));
        let label = line.strip_prefix("call: ").unwrap_or(&line);
        let (outcome, call_seq) = match self.outline.call_of(seq) {
            Some(call) if call.seq == seq => (Some(call.outcome()), None),
            other => (None, other.map(|call| call.seq)),
        };
        // A result's own label is not shown, so it cannot stand for the text.
        let text = self.text(seq, event, if call_seq.is_some() { "" } else { label })?;
        let label = self.shortened(&format!("{label}{}", self.polled(seq)?));
        let time = timestamp(*time_ms).strftime("%F %T").to_string();
        Ok(Some(Entry { seq, time, role: self.outline.role(seq), label, text, diffs, outcome, call_seq }))
    }

    /// What follows the label of a poll.
    fn polled(&self, seq: u64) -> Result<String> {
        let Some(started_seq) = self.outline.polled_by(seq) else { return Ok(String::new()) };
        Ok(match self.session.events(started_seq..=started_seq)?.pop().map(|recorded| recorded.event) {
            Some(Event::ToolCall(call)) => calls::polled(&call.name, &self.session.text(call.arguments)?),
            _ => String::new(),
        })
    }

    /// With paths from the session's directory on, since their ends tell them apart.
    fn shortened(&self, label: &str) -> String {
        match self.outline.cwd().trim_end_matches('/') {
            "" => label.into(),
            cwd => label.replace(&format!(" {cwd}/"), " "),
        }
    }

    /// A command that the user kept from the model is kept from readers too. A note shows where it points.
    fn is_withheld(&mut self, seq: u64, event: &Event) -> bool {
        match event {
            Event::CommandStarted(started) if started.private => {
                self.private_command_seqs.push(seq);
                true
            }
            Event::CommandFinished(finished) => self.private_command_seqs.contains(&finished.started_seq),
            other => matches!(other, Event::Note(_)),
        }
    }

    fn text(&mut self, seq: u64, event: &Event, label: &str) -> Result<Text, MissingBody> {
        let session = self.session;
        if let Some(asked) = self.asked.get(&seq) {
            return Ok(Text::plain(&session.text(*asked)?, MAX_TEXT_BYTES, session, seq));
        }
        let is_failed = self.outline.call_of(seq).is_some_and(|call| call.is_failed());
        Ok(match detail(event, is_failed, session)? {
            Detail::Markdown(text) => Text::markdown(&text, session, seq),
            Detail::Typed(text) | Detail::Output(text) if label.contains(text.trim()) => Text::default(),
            Detail::Typed(text) => Text::plain(&text, MAX_TEXT_BYTES, session, seq),
            Detail::Output(text) => Text::plain(&text, self.room.grant(text.len(), MAX_OUTPUT_BYTES), session, seq),
        })
    }

    fn diffs(&mut self, seq: u64, event: &Event) -> Result<Vec<FileDiff>> {
        let (changes, is_rebuilt) = match event {
            Event::Snapshot(snapshot) => (self.snapshot_changes(snapshot), false),
            _ => (self.sketches.follow(event, self.session)?, true),
        };
        let mut diffs = Vec::new();
        for change in changes.iter().filter(|change| !change.revealed) {
            let command = format!("jar replay {}@{seq} --diff --since {}", self.session.id(), seq - 1);
            diffs.push(FileDiff::of(self.session, change, is_rebuilt, &command, &mut self.room));
        }
        Ok(diffs)
    }

    /// Without the snapshots there are none, and the entry's label still names the files.
    fn snapshot_changes(&mut self, snapshot: &Snapshot) -> Vec<Change> {
        match self.last_capture.replace(snapshot.capture()) {
            Some(from) if !snapshot.changes.is_empty() => {
                Comparison::new(self.session.history(), from, snapshot.capture()).raw().unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }
}

/// For an event that has no line.
fn name(event: &Event) -> String {
    match event {
        Event::Foreign(foreign) => format!("the agent's record: {}", one_line(&foreign.record_type, MAX_NAME_COLUMNS)),
        _ => event.kind().replace('_', " "),
    }
}

enum Detail {
    Markdown(String),
    /// By the user, and shown as it was.
    Typed(String),
    Output(String),
}

fn detail(event: &Event, is_failed: bool, bodies: &dyn Bodies) -> Result<Detail, MissingBody> {
    use Detail::{Markdown, Output, Typed};
    Ok(match event {
        Event::Prompt(prompt) => Typed(bodies.text(prompt.text)?),
        Event::ModelResponse(response) => Markdown(message::spoken(&response.blocks, bodies)?),
        Event::Plan(plan) if let (PlanStatus::Submitted, Some(text)) = (plan.status, plan.text) => {
            Markdown(bodies.text(text)?)
        }
        Event::Compacted(compacted) => Markdown(bodies.text(compacted.summary)?),
        Event::Opinion(opinion) => Markdown(bodies.text(opinion.text)?),
        Event::Tasks(tasks) => Output(task_lines(&Task::list(&tasks.tasks, bodies)?).join("\n")),
        Event::ToolCall(call) => Output(asked(&call.name, &bodies.text(call.arguments)?, is_failed)),
        Event::ToolResult(result) => Output(calls::answer(result, &bodies.text(result.output)?).text),
        Event::Foreign(foreign) => Output(Ran::of(foreign, bodies).map(|ran| ran.output).unwrap_or_default()),
        Event::CommandStarted(started) => Output(bodies.text(started.line)?),
        Event::CommandFinished(finished) => Output(bodies.text(finished.output)?),
        Event::ModelFailed(failed) => Output(bodies.text(failed.message)?),
        Event::Notice(notice) => Output(bodies.text(notice.text)?),
        _ => Output(String::new()),
    })
}

/// Empty where the call's line, its result, or a diff, plan or task list shows what it did.
fn asked(tool: &str, arguments: &str, is_failed: bool) -> String {
    match (catalog::parse(tool, arguments), Reading::of(tool, arguments)) {
        (Ok(Call::Host(HostCall::Bash(bash))), _) => bash.command,
        (Ok(Call::Host(HostCall::External { .. })), _)
        | (Err(_), Reading::Shell(_) | Reading::Script(_) | Reading::Delegate { .. } | Reading::Other) => {
            calls::details(tool, arguments)
        }
        (_, Reading::Edit(_)) if is_failed => calls::details(tool, arguments),
        _ => String::new(),
    }
}
