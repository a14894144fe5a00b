//! What a reviewer wants to know first. Its serialized form is the output of `--summary --json`.

use std::collections::BTreeSet;

use jar_describe::figures;
use jar_describe::outline::{Delegate, Outline, Run, Verdict};
use jar_events::diff::{Baseline, FileChange};
use jar_events::tasks::TaskStatus;
use jar_events::{Bodies, Event};
use jar_reducers::plain::one_line;
use jar_reducers::state::checks::Check;
use jar_reducers::state::diff::ChangedFile;
use jar_reducers::state::message;
use jar_reducers::state::usage::Bill;
use jar_session::changes::{Since, changes_since, file_change};
use jar_session::session::WorkerPart;
use jar_session::{Result, Session};
use jar_workspace::Change;
use serde::Serialize;

use super::{authorship, walk};
use crate::state::{Goal, Plan, Task, Usage};
use crate::{Costing, rfc3339};

const TITLE_COLUMNS: usize = 100;

/// Its texts are as recorded, and not yet printable.
#[derive(Debug, Serialize)]
pub struct Overview {
    pub(super) session: String,
    pub(super) seq: u64,
    pub(super) time: String,
    pub(super) models: Vec<String>,
    pub(super) prompts: Vec<Remark>,
    /// The model's last words.
    pub(super) answer: Option<Remark>,
    pub(super) plan: Plan,
    pub(super) tasks: Vec<Task>,
    pub(super) goal: Option<Goal>,
    pub(super) files: Vec<FileChange>,
    /// What others changed while the session lasted.
    pub(super) outside_files: Vec<FileChange>,
    /// The paths of `files` that someone else may have changed.
    uncertain_files: BTreeSet<String>,
    /// From an import's edit calls, and not from snapshots.
    files_rebuilt: bool,
    checks: Vec<Check>,
    /// The same, with how far each can be trusted.
    #[serde(skip)]
    pub(super) runs: Vec<Run>,
    pub(super) verdict: Verdict,
    /// The last size that a provider counted.
    context_tokens: Option<u64>,
    pub(super) notes: Vec<Remark>,
    usage: Usage,
    /// With its workers and subagents.
    total_cost_usd: Option<f64>,
    /// Calls whose tokens the agent's files do not show, its subagents' too.
    unreported_calls: u64,
    #[serde(skip)]
    own_bill: Bill,
    #[serde(skip)]
    whole_bill: Bill,
    /// The changes behind `files`. `None` where there are no snapshots to compare.
    #[serde(skip)]
    pub(super) changes: Option<Vec<Change>>,
    #[serde(skip)]
    pub(super) outline: Outline,
}

/// A text, and the event that it belongs to.
#[derive(Debug, Serialize)]
pub(crate) struct Remark {
    pub(crate) seq: u64,
    pub(crate) text: String,
}

impl Overview {
    /// Of events 1 to `seq`, with the notes on them, whenever those were written.
    pub fn of(session: &Session, seq: u64, costing: &Costing) -> Result<Self> {
        let (mut prompts, mut answer, mut outline) = (Vec::new(), None, Outline::default());
        let state = walk(session, seq, |recorded, _| {
            let remark = |text| Remark { seq: recorded.seq, text };
            match &recorded.event {
                Event::Prompt(prompt) => prompts.push(remark(session.text(prompt.text)?)),
                Event::Withdrawn(withdrawn) => prompts.retain(|prompt| prompt.seq != withdrawn.prompt_seq),
                Event::ModelResponse(response) => {
                    let text = message::spoken(&response.blocks, session)?;
                    answer = (!text.is_empty()).then(|| remark(text)).or(answer.take());
                }
                _ => {}
            }
            outline.take(recorded, session);
            Ok(())
        })?;
        // A bundle may have been written without its snapshots.
        let changes = changes_since(session, Since::Baseline(Baseline::Start), &state).ok().flatten();
        let parted = changes.map(|changes| authorship::part(session, &state, changes)).and_then(Result::ok);
        let (mut files, mut outside_files, mut uncertain_files) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut list = |file: &ChangedFile, path: String| {
            if file.by.uncertain {
                uncertain_files.insert(path.clone());
            }
            let side = if authorship::is_only_outside(file.by) { &mut outside_files } else { &mut files };
            side.push(FileChange { path, ..file.change.clone() });
        };
        if parted.is_none() {
            state.diff.files.iter().for_each(|(path, file)| list(file, path.clone()));
        }
        for left in &state.diff.elsewhere {
            let root = left.root.as_deref().unwrap_or_default();
            left.files.iter().for_each(|(path, file)| list(file, format!("{root}/{path}")));
        }
        if let Some(parted) = &parted {
            files.splice(..0, parted.own.iter().map(file_change));
            outside_files.splice(..0, parted.outside.iter().map(file_change));
            uncertain_files.extend(parted.uncertain.iter().cloned());
        }
        let (own_bill, whole_bill) = costing.bills(&state);
        let delegates = delegates(session, seq, &outline, costing)?;
        let runs = outline.runs(&delegates);
        Ok(Self {
            session: session.id().to_string(),
            seq,
            time: rfc3339(state.time_ms),
            models: state.usage.by_model.keys().cloned().collect(),
            prompts,
            answer,
            plan: Plan::of(&state.plan, session)?,
            tasks: Task::list(&state.tasks.tasks, session)?,
            goal: state.goal.map(|goal| Goal::of(goal, session)).transpose()?,
            files,
            outside_files,
            uncertain_files,
            files_rebuilt: state.diff.is_rebuilt(),
            checks: runs.iter().map(|run| run.check.clone()).collect(),
            runs,
            verdict: outline.verdict(&delegates),
            context_tokens: outline.context_at(seq).map(|size| size.tokens),
            notes: notes(session, seq)?,
            usage: own_bill.totals.into(),
            total_cost_usd: whole_bill.totals.cost().map(|cost| cost.usd()),
            unreported_calls: whole_bill.unreported_calls,
            own_bill,
            whole_bill,
            changes: parted.map(|parted| parted.own),
            outline,
        })
    }

    /// With `mask` applied to the paths, which come from the events themselves.
    pub fn masked(mut self, mask: impl Fn(String) -> String) -> Self {
        self.uncertain_files = self.uncertain_files.into_iter().map(&mask).collect();
        for file in self.files.iter_mut().chain(&mut self.outside_files) {
            file.path = mask(std::mem::take(&mut file.path));
            file.renamed_from = file.renamed_from.take().map(&mask);
        }
        self
    }

    /// One printable line.
    pub(super) fn title(&self) -> String {
        one_line(self.prompts.first().map_or("(no prompt)", |prompt| &prompt.text), TITLE_COLUMNS)
    }

    pub(super) fn files_line(&self) -> String {
        let (added, removed) = self.files.iter().fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed));
        let source = if self.files_rebuilt { " (rebuilt from edit calls)" } else { "" };
        let doubt = match self.files.iter().filter(|file| !self.doubt(file).is_empty()).count() {
            0 => String::new(),
            files => format!(", {files} of them uncertain by whom"),
        };
        format!("{} changed, +{added} -{removed}{source}{doubt}", jar_describe::count(self.files.len() as u64, "file"))
    }

    /// What follows one of `files` in a list.
    pub(super) fn doubt(&self, file: &FileChange) -> &'static str {
        if self.uncertain_files.contains(&file.path) { ", uncertain: it may be an outside change" } else { "" }
    }

    /// What stands for an empty list of checks.
    pub(super) fn no_checks_line(&self) -> &'static str {
        if self.outline.has_delegated() { "none ran in this session itself" } else { "none ran" }
    }

    pub(super) fn tokens_line(&self) -> String {
        let Usage { input, output, cache_read, cache_write, .. } = self.usage;
        let [input, output, read, written] = [input, output, cache_read, cache_write].map(figures::tokens);
        format!("{input} in, {output} out, {read} read from cache, {written} written to it")
    }

    pub(super) fn context_line(&self) -> String {
        self.outline.context_at(self.seq).map_or_else(|| figures::UNKNOWN.into(), |size| size.to_string())
    }

    pub(super) fn cost_line(&self) -> String {
        let calls = jar_describe::count(self.own_bill.totals.calls, "model call");
        let mut line = format!("{} for {calls}", figures::bill(&self.own_bill));
        if self.whole_bill != self.own_bill {
            line += &format!(", {} with its subagents and side calls", figures::bill(&self.whole_bill));
        }
        if self.unreported_calls > 0 {
            line += &format!("; no tokens were recorded for {}", jar_describe::count(self.unreported_calls, "call"));
        }
        line
    }
}

/// Those that can be read. The verdict tells of the others.
fn delegates(session: &Session, seq: u64, outline: &Outline, costing: &Costing) -> Result<Vec<Delegate>> {
    if !outline.has_delegated() {
        return Ok(Vec::new());
    }
    let read = |part: &WorkerPart, name: String| {
        let mut outline = Outline::for_delegate();
        part.session.each(1..=part.seq, |recorded| outline.take(&recorded, &part.session)).ok()?;
        Some(outline.into_delegate(name))
    };
    let workers = session.workers(seq)?.into_iter().flatten();
    let workers = workers.filter_map(|part| read(&part, format!("worker {}", part.worker)));
    let subagents = costing.parts.iter().filter_map(|part| read(part, format!("subagent {}", part.session.id())));
    Ok(workers.chain(subagents).collect())
}

/// The notes on events 1 to `through_seq`, in the order of those events.
pub(crate) fn notes(session: &Session, through_seq: u64) -> Result<Vec<Remark>> {
    let all = session.state_at(session.head_seq())?.notes;
    let wanted = all.iter().filter(|note| note.about_seq <= through_seq);
    let read = wanted.map(|note| Ok(Remark { seq: note.about_seq, text: session.text(note.text)? }));
    let mut notes = read.collect::<Result<Vec<_>>>()?;
    notes.sort_by_key(|note| note.seq);
    Ok(notes)
}

impl Task {
    /// A line for each task and subtask. `line` gets its indent, its box and its content.
    pub(super) fn lines(tasks: &[Self], line: impl Fn(&str, &str, &str) -> String) -> Vec<String> {
        let rows =
            tasks.iter().flat_map(|task| [("", task)].into_iter().chain(task.subtasks.iter().map(|t| ("  ", t))));
        let mark = |status| match status {
            TaskStatus::Pending => "[ ]",
            TaskStatus::InProgress => "[>]",
            TaskStatus::Completed => "[x]",
        };
        rows.map(|(indent, task)| line(indent, mark(task.status), &task.content.text)).collect()
    }
}
