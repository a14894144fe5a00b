//! Picking a session to resume.

mod lookup;

use crossterm::event::KeyCode;
use jar_describe::{count, figures};
use jar_events::Event;
use jar_reducers::state::Counts;
use jar_reducers::state::alias::name_or_alias;
use jar_reducers::state::message::spoken;
use jar_reducers::state::usage::Bill;
use lookup::Lookup;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::backlog::text_of;
use super::dialog::{Dialog, LARGE, flat, short_age};
use super::handoff::AgentPicker;
use crate::panel::{Flow, Panel};
use crate::ports::{Fetched, Filter, Recording, SessionRow};
use crate::widgets::{Picked, Picker, paragraphs};
use crate::{Action, Input, Scene, Theme};

const POLL_MS: i64 = 30;
const PREVIEW_EVENTS: u64 = 300;
const PREVIEW_PROMPTS: usize = 2;
const PREVIEW_ROWS: usize = 7;

#[derive(Default)]
pub(crate) struct SessionPicker {
    picker: Picker<SessionRow>,
    /// The picker has those that `narrowing` admits.
    rows: Vec<SessionRow>,
    narrowing: Lookup<Filter>,
    all_projects: bool,
    contents: Lookup<String>,
    failure: Option<String>,
    /// With the id of its session.
    preview: Option<(String, Fetched<Preview>)>,
}

struct Preview {
    /// The one that recorded it, if that was not jar.
    agent: Option<std::sync::Arc<str>>,
    counts: Counts,
    cost: Bill,
    /// Oldest first.
    prompts: Vec<String>,
    answer: Option<String>,
}

impl SessionPicker {
    pub(crate) fn new(scene: &Scene<'_>) -> Self {
        let label =
            |row: &SessionRow| format!("{} {} {}", name_or_alias(row.name.as_deref(), &row.id), row.title, row.id);
        let picker = Picker::default().filterable(label).matching(|line| Filter::split(line).1);
        let mut panel = Self { picker, ..Self::default() };
        panel.list(scene);
        panel
    }

    fn list(&mut self, scene: &Scene<'_>) {
        let rows = scene.machine.sessions(self.all_projects, usize::MAX);
        self.failure = rows.as_ref().err().cloned();
        self.rows = rows.unwrap_or_default();
        self.narrow();
        self.follow_input(scene);
    }

    fn narrow(&mut self) {
        let mut picker = std::mem::take(&mut self.picker);
        picker.set_items(self.rows.iter().filter(|row| self.narrowing.admits(&row.id)).cloned().collect());
        self.picker = picker.empty_text(if self.rows.is_empty() { "No sessions yet." } else { "Nothing matches." });
    }

    fn is_searching(&self) -> bool {
        self.contents.is_running() || self.narrowing.is_running()
    }

    fn follow_input(&mut self, scene: &Scene<'_>) {
        let (filter, words) = Filter::split(self.picker.query());
        if self.narrowing.set(filter, self.all_projects, scene.machine) {
            self.narrow();
        }
        self.contents.set(words, self.all_projects, scene.machine);
        self.picker.also_show(|row| self.contents.found.contains_key(&row.id));
        self.load_preview(scene);
    }

    fn load_preview(&mut self, scene: &Scene<'_>) {
        let selected = self.picker.selected().map(|row| &row.id);
        if selected != self.preview.as_ref().map(|(id, _)| id) {
            self.preview = selected.map(|id| {
                (id.clone(), scene.machine.recording(id).and_then(|recording| Preview::of(&*recording, scene)))
            });
        }
    }
}

impl Panel for SessionPicker {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        let (title, other) = if self.all_projects {
            ("Sessions of all projects", "this project")
        } else {
            ("Sessions of this project", "all projects")
        };
        let title = &format!("{title}{}", if self.is_searching() { " (searching)" } else { "" });
        let (theme, snippets) = (scene.theme, &self.contents.found);
        let failure = self.failure.as_ref().or(self.narrowing.failure.as_ref()).or(self.contents.failure.as_ref());
        let keys = [("enter", "resume"), ("tab", other), ("esc", "close"), ("ctrl+r", "in another agent")];
        let mut dialog = Dialog::open(area, buffer, theme, LARGE, title, &keys);
        dialog.below(match (failure, &self.preview, self.picker.selected()) {
            (Some(cause), ..) | (_, Some((_, Err(cause))), _) => dialog.error(cause),
            (_, Some((_, Ok(preview))), Some(row)) => preview.lines(row, snippets.get(&row.id), &dialog),
            _ => Vec::new(),
        });
        let current = scene.recording.id();
        self.picker.draw(dialog.area, dialog.buffer, theme, |row| {
            let number = row.number.map(|number| number.to_string()).unwrap_or_default();
            let place = format!("{number:>2} {:>4}  ", short_age(row.updated_ms, scene.now_ms));
            let mut line = Line::from(Span::styled(place, theme.dim));
            line.extend(heading(row, current.as_ref(), theme));
            line.extend(row.author.iter().map(|author| Span::styled(format!("  by {}", flat(author)), theme.dim)));
            if row.cwd != scene.machine.project().cwd {
                line.push_span(Span::styled(format!("  {}", flat(&row.cwd)), theme.dim));
            }
            line.extend(snippets.get(&row.id).map(|found| Span::styled(format!("  {}", flat(found)), theme.dim)));
            line
        })
    }

    fn handle(&mut self, input: &Input, scene: &Scene<'_>) -> Flow {
        if input.plain() == Some(KeyCode::Tab) {
            self.all_projects = !self.all_projects;
            self.list(scene);
            return Flow::Stay;
        }
        if let (Some(KeyCode::Char('r')), Some((id, Ok(preview)))) = (input.ctrl(), &self.preview) {
            return Flow::Open(Box::new(AgentPicker::new(id.clone(), preview.agent.as_deref(), scene)));
        }
        match (self.picker.handle(input), self.picker.selected()) {
            (Picked::Cancelled, _) => return Flow::Close,
            (Picked::Chosen, Some(row)) => return Flow::Finish(Action::Resume(row.id.clone())),
            _ => self.follow_input(scene),
        }
        Flow::Stay
    }

    fn wake_at_ms(&self, scene: &Scene<'_>) -> Option<i64> {
        self.is_searching().then_some(scene.now_ms + POLL_MS)
    }

    fn tick(&mut self, scene: &Scene<'_>) -> Flow {
        let is_narrowed = self.narrowing.poll(scene.machine);
        if is_narrowed {
            self.narrow();
        }
        if self.contents.poll(scene.machine) || is_narrowed {
            self.picker.also_show(|row| self.contents.found.contains_key(&row.id));
            self.load_preview(scene);
        }
        Flow::Stay
    }
}

/// A session's name and title, after a mark if it is the one on screen.
pub(super) fn heading(row: &SessionRow, current: Option<&String>, theme: &Theme) -> Vec<Span<'static>> {
    let mark = (current == Some(&row.id)).then(|| Span::styled("(here) ", theme.good));
    let style = if row.name.is_some() { theme.accent } else { theme.dim };
    let name = Span::styled(format!("{} ", flat(&name_or_alias(row.name.as_deref(), &row.id))), style);
    mark.into_iter().chain([name, flat(&row.title).into()]).collect()
}

impl Preview {
    fn of(recording: &dyn Recording, scene: &Scene<'_>) -> Fetched<Self> {
        let head_seq = recording.head_seq();
        let state = recording.state_at(head_seq)?;
        let cost = scene.machine.priced(&state.usage).bill();
        let (mut prompts, mut answer) = (Vec::new(), None);
        for recorded in recording.events(head_seq.saturating_sub(PREVIEW_EVENTS) + 1..=head_seq)?.iter().rev() {
            match &recorded.event {
                Event::Prompt(prompt) if prompts.len() < PREVIEW_PROMPTS => {
                    prompts.insert(0, flat(&text_of(recording, prompt.text)?));
                }
                Event::ModelResponse(response) if answer.is_none() && prompts.is_empty() => {
                    let text = flat(&spoken(&response.blocks, recording).unwrap_or_default());
                    answer = (!text.is_empty()).then_some(text);
                }
                _ => {}
            }
        }
        Ok(Self { agent: state.imported_from.clone(), counts: state.counts, cost, prompts, answer })
    }

    /// Always as many, so that the list above does not jump.
    fn lines(&self, row: &SessionRow, snippet: Option<&String>, dialog: &Dialog<'_>) -> Vec<Line<'static>> {
        let theme = dialog.theme;
        let mut facts = vec![count(self.counts.prompts, "prompt"), count(self.counts.tool_calls, "tool call")];
        facts.extend((self.cost.totals.calls > 0).then(|| figures::bill(&self.cost)));
        facts.push(row.id.clone());
        let prompt = |text: &String| Line::from(vec![Span::styled("you: ", theme.accent), text.clone().into()]);
        let mut lines = vec![Line::styled(facts.join(theme.separator()), theme.dim)];
        let found = snippet.map(|snippet| format!("found: {}", flat(snippet)));
        lines.extend(found.iter().flat_map(|found| paragraphs(found, theme.accent, dialog.columns())));
        lines.extend(self.prompts.iter().map(prompt));
        lines.extend(self.answer.iter().flat_map(|answer| paragraphs(answer, Style::new(), dialog.columns())));
        lines.resize(PREVIEW_ROWS.min(usize::from(dialog.area.height / 2).saturating_sub(1)), Line::default());
        lines
    }
}
