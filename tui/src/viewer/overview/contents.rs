//! What the overview lists, and in which order. No row's event is read here.

use std::cmp::Reverse;

use jar_describe::figures::{self, UNKNOWN};
use jar_describe::outline::{Outline, Run, Standing, Touch, Verdict};
use jar_describe::{count, goal_status, plan_status};
use jar_events::Event;
use jar_events::plan::PlanStatus;
use jar_events::workers::WorkerId;
use jar_reducers::State;
use jar_reducers::plain::one_line;
use jar_reducers::state::diff::ChangedFile;
use jar_reducers::state::message::spoken;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::delegates::Delegates;
use super::{Link, Unfolded};
use crate::ports::SessionRow;
use crate::viewer::labels::standing_mark;
use crate::viewer::reading::Reading;
use crate::viewer::rows::call_shown_at;
use crate::widgets::paragraphs;
use crate::{Scene, checklist};

/// The verdict, the facts, and the headings with their gaps.
const FIXED_ROWS: usize = 10;
/// Those that share the first screen.
const MAIN_SECTIONS: usize = 4;
const MIN_SECTION_ROWS: usize = 3;
const MAX_ANSWER_ROWS: usize = 8;
const MAX_ANSWER_BYTES: usize = 4000;
const MAX_FACT_COLUMNS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Prompts,
    Files,
    Failures,
    Checks,
    Workers,
    Notes,
}

/// The numbers are places in [`Contents`] or in the outline.
pub(super) enum Row {
    Text(Line<'static>),
    /// Text that can be selected, and may lead to an event.
    Lead(Line<'static>, Option<u64>),
    Heading(&'static str, String),
    Turn(usize),
    File(usize),
    Touch(usize, Touch),
    Failure(u64),
    Check(usize),
    Worker(WorkerId),
    Subagent(usize),
    Note(u64),
    /// With the number of rows that it hides. If none, it folds them again.
    More(Section, usize),
}

impl Row {
    pub(super) fn can_be_selected(&self) -> bool {
        !matches!(self, Self::Text(_) | Self::Heading(..))
    }
}

pub(super) struct File {
    pub path: String,
    /// `None` if the session's diff does not hold it, as when it was changed back.
    pub net: Option<ChangedFile>,
}

impl File {
    pub(super) fn is_only_outside(&self) -> bool {
        self.net.as_ref().is_some_and(|net| net.by.names() == ["outside"])
    }
}

#[derive(Default)]
pub(super) struct Contents {
    /// How far the outline had come, and whether it had failed.
    read: Option<(u64, bool)>,
    /// At the session's end.
    pub state: State,
    pub files: Vec<File>,
    pub checks: Vec<Run>,
    delegates: Delegates,
    pub subagents: Vec<SessionRow>,
    error: Option<String>,
}

impl Contents {
    /// True if there was something new.
    pub(super) fn catch_up(&mut self, reading: &Reading, scene: &Scene<'_>) -> bool {
        let Scene { recording, machine, .. } = scene;
        let (outline, read) = (&reading.outline, Some((reading.outline.seq(), reading.error.is_some())));
        if std::mem::replace(&mut self.read, read) == read {
            return false;
        }
        if self.state.seq != recording.head_seq() {
            match recording.state_at(recording.head_seq()) {
                Ok(state) => (self.state, self.error) = (state, None),
                Err(error) => self.error = Some(error),
            }
        }
        let checkouts = || [&self.state.diff].into_iter().chain(&self.state.diff.elsewhere);
        let net = |path: &str| checkouts().find_map(|diff| diff.files.get(path)).cloned();
        self.files = outline.files().map(|(path, _)| File { path: path.into(), net: net(path) }).collect();
        self.files.sort_by_cached_key(|file| {
            let lines = file.net.as_ref().map(|net| net.change.added + net.change.removed);
            (file.is_only_outside(), Reverse(lines))
        });
        if reading.is_whole(*recording) {
            let mut below = Vec::new();
            if let (true, Some(_), Some(id)) = (outline.has_delegated(), &self.state.imported_from, recording.id()) {
                // A bundle is not in the store, and has none to show.
                self.subagents = machine.subagents(&id).unwrap_or_default();
                below = machine.subagents_below(&id).unwrap_or_default();
            }
            self.delegates.catch_up(&self.state, &below, scene);
            self.checks = outline.runs(self.delegates.all());
        }
        true
    }

    pub(super) fn link(&self, row: &Row, outline: &Outline) -> Option<Link> {
        Some(match row {
            Row::Lead(_, seq) => Link::Event((*seq)?),
            Row::Turn(turn) => Link::Turn(*turn),
            Row::Touch(_, touch) => Link::Event(match outline.call_of(touch.seq) {
                Some(call) => call_shown_at(call.seq, outline).max(touch.seq),
                None => touch.seq,
            }),
            Row::Failure(seq) | Row::Note(seq) => Link::Event(*seq),
            Row::Check(check) => Link::Event(self.checks[*check].check.seq),
            Row::Worker(worker) => Link::Worker(*worker),
            Row::Subagent(place) => Link::Worker(WorkerId(*place as u32 + 1)),
            Row::Text(_) | Row::Heading(..) | Row::File(_) | Row::More(..) => return None,
        })
    }

    pub(super) fn rows(&self, unfolded: &Unfolded, area: Rect, reading: &Reading, scene: &Scene<'_>) -> Vec<Row> {
        let (outline, columns) = (&reading.outline, usize::from(area.width.saturating_sub(3)));
        let room = (usize::from(area.height).saturating_sub(FIXED_ROWS) / MAIN_SECTIONS).max(MIN_SECTION_ROWS);
        let mut rows = verdict_rows(&self.verdict(reading, scene), columns, scene);
        for fact in self.facts(outline, scene) {
            rows.extend(indented(paragraphs(&fact, scene.theme.dim, columns)).map(Row::Text));
        }
        for (section, heading, mut items) in self.sections(reading) {
            let is_open = unfolded.sections.contains(&section);
            match items.len() {
                0 if section > Section::Failures => continue,
                all if all <= room => {}
                _ if is_open => items.push(Row::More(section, 0)),
                // The last prompt matters as much as the first.
                all if section == Section::Prompts => {
                    drop(items.splice(room - 2..all - 1, [Row::More(section, all + 1 - room)]));
                }
                all => drop(items.splice(room - 1.., [Row::More(section, all + 1 - room)])),
            }
            rows.extend([Row::Text(Line::default()), heading]);
            for item in items {
                let touches = self.touches(&item, unfolded, outline);
                rows.push(item);
                rows.extend(touches);
            }
        }
        rows.extend(answer_rows(outline, columns, scene));
        rows
    }

    fn touches(&self, row: &Row, unfolded: &Unfolded, outline: &Outline) -> Vec<Row> {
        match *row {
            Row::File(file) if unfolded.paths.contains(&self.files[file].path) => {
                outline.changes_to(&self.files[file].path).iter().map(|touch| Row::Touch(file, *touch)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A part of a session gives none.
    fn verdict(&self, reading: &Reading, scene: &Scene<'_>) -> Verdict {
        let (seq, head_seq) = (reading.outline.seq(), scene.recording.head_seq());
        let (text, detail) = match reading.error.as_ref().or(self.error.as_ref()) {
            Some(error) => ("unknown: the session cannot be read to its end".into(), error.clone()),
            None if seq < head_seq => (format!("unknown so far: {seq} of {head_seq} events are read"), String::new()),
            None => return reading.outline.verdict(self.delegates.all()),
        };
        Verdict { standing: Standing::Unknown, text, detail, seq: None }
    }

    fn facts(&self, outline: &Outline, scene: &Scene<'_>) -> Vec<String> {
        let (state, separator) = (&self.state, scene.theme.separator());
        let mut spent = Vec::from_iter(state.imported_from.as_deref().map(String::from));
        spent.push(count(outline.calls().len() as u64, "call"));
        let whose = if outline.has_delegated() { "own " } else { "" };
        spent.push(format!("{whose}cost {}", figures::bill(&scene.machine.priced(&state.usage).bill())));
        let context = outline.context_at(outline.seq()).map_or_else(|| UNKNOWN.into(), |size| size.to_string());
        spent.push(format!("context {context}"));
        let mut progress = Vec::new();
        if let Some((parent, seq)) = scene.recording.parent() {
            progress.push(format!("branched from {parent}@{seq}"));
        }
        if state.plan.status != PlanStatus::None {
            progress.push(format!("plan {}", plan_status(state.plan.status)));
        }
        progress.extend(checklist::progress(&state.tasks));
        progress.extend(unfinished(state));
        let mut facts = vec![spent.join(separator), progress.join(separator)];
        if let Some(goal) = state.goal {
            let text = one_line(&scene.read(goal.text), MAX_FACT_COLUMNS);
            facts.push(format!("goal ({}): {text}", goal_status(goal.status, goal.pause)));
        }
        facts
    }

    fn sections(&self, Reading { outline, notes, .. }: &Reading) -> [(Section, Row, Vec<Row>); 6] {
        let turns = outline.turns();
        let prompts: Vec<_> = (0..turns.len()).filter(|turn| turns[*turn].prompt.is_some()).map(Row::Turn).collect();
        let asked = if prompts.is_empty() { "nothing".into() } else { count(prompts.len() as u64, "prompt") };
        let failures: Vec<_> = outline.failures().iter().rev().copied().map(Row::Failure).collect();
        let checks: Vec<_> = (0..self.checks.len()).rev().map(Row::Check).collect();
        let workers = self.state.workers.by_id.keys().copied().map(Row::Worker);
        let workers: Vec<_> = workers.chain((0..self.subagents.len()).map(Row::Subagent)).collect();
        let notes: Vec<_> = notes.seqs().map(Row::Note).collect();
        let latest_first = |rows: &[Row]| match rows.len() {
            0 => "none".into(),
            1 => String::new(),
            number => format!("{number}, latest first"),
        };
        let team = if self.subagents.is_empty() { "Workers" } else { "Subagents" };
        [
            (Section::Prompts, Row::Heading("Asked", asked), prompts),
            (
                Section::Files,
                Row::Heading("Changed", self.files_line()),
                (0..self.files.len()).map(Row::File).collect(),
            ),
            (Section::Failures, Row::Heading("Failures", latest_first(&failures)), failures),
            (Section::Checks, Row::Heading("Checks", latest_first(&checks)), checks),
            (
                Section::Workers,
                Row::Heading(team, "their changes and checks are listed in their own sessions".into()),
                workers,
            ),
            (Section::Notes, Row::Heading("Notes", String::new()), notes),
        ]
    }

    fn files_line(&self) -> String {
        let own = self.files.iter().filter(|file| !file.is_only_outside()).filter_map(|file| file.net.as_ref());
        let (files, added, removed) =
            own.fold((0, 0, 0), |sum, net| (sum.0 + 1, sum.1 + net.change.added, sum.2 + net.change.removed));
        let has_snapshots = self.state.imported_from.is_none() || self.state.diff.latest.is_some();
        let source = if has_snapshots { "" } else { " by edit calls; what commands changed is unknown" };
        match files {
            0 => format!("no file{source}"),
            _ => format!("{}, +{added} -{removed}{source}", count(files, "file")),
        }
    }
}

fn unfinished(state: &State) -> Option<String> {
    match (state.card(), state.turn.last_ending) {
        (Some(open), _) => Some(format!("a {} card waits for the user", open.card.kind())),
        _ if state.turn.is_active() => Some("the last turn has not ended".into()),
        (_, None | Some(jar_events::turn::Ending::Done)) => None,
        (_, Some(ending)) => Some(format!("last turn: {}", jar_describe::ending(ending))),
    }
}

fn indented(lines: Vec<Line<'static>>) -> impl Iterator<Item = Line<'static>> {
    lines.into_iter().map(|mut line| {
        line.spans.insert(0, Span::raw("  "));
        line
    })
}

fn verdict_rows(verdict: &Verdict, columns: usize, scene: &Scene<'_>) -> Vec<Row> {
    let mark = standing_mark(verdict.standing, scene.theme);
    let mut lines = indented(paragraphs(&verdict.text, mark.style.bold(), columns));
    let mut first = lines.next().unwrap_or_default();
    drop(first.spans.splice(..first.spans.len().min(1), [mark, Span::raw(" ")]));
    let rest = lines.chain(indented(paragraphs(&verdict.detail, Style::new(), columns))).map(Row::Text);
    [Row::Lead(first, verdict.seq)].into_iter().chain(rest).collect()
}

fn answer_rows(outline: &Outline, columns: usize, scene: &Scene<'_>) -> Vec<Row> {
    let Some(seq) = outline.answer() else { return Vec::new() };
    let text = match scene.recording.events(seq..=seq).map(|mut events| events.pop().map(|last| last.event)) {
        Ok(Some(Event::ModelResponse(response))) => match response.refusal {
            Some(refusal) => scene.read(refusal),
            None => spoken(&response.blocks, scene.recording).unwrap_or_else(|missing| missing.to_string()),
        },
        Ok(_) => return Vec::new(),
        Err(error) => error,
    };
    let mut lines = paragraphs(&text[..text.floor_char_boundary(MAX_ANSWER_BYTES)], Style::new(), columns);
    lines.retain(|line| line.width() > 0);
    if lines.len() > MAX_ANSWER_ROWS {
        lines.truncate(MAX_ANSWER_ROWS - 1);
        lines.push(Span::styled(scene.theme.ellipsis(), scene.theme.dim).into());
    }
    let mut lines = indented(lines);
    let mut rows = vec![Row::Text(Line::default()), Row::Heading("Last answer", format!("at event {seq}"))];
    rows.extend(lines.next().map(|first| Row::Lead(first, Some(seq))));
    rows.extend(lines.map(Row::Text));
    rows
}
