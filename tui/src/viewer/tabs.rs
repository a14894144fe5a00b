//! What can be seen at a position. Only the tab on show reads anything.

use crossterm::event::KeyCode;
use jar_describe::figures::UNKNOWN;
use jar_describe::outline::{ContextSize, Outline};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

use super::files::{FilesTab, Scope};
use super::overview::Overview;
use super::reading::Reading;
use super::request::RequestTab;
use crate::cards::Cards;
use crate::panels::{status, usage};
use crate::transcript::{Handled, Streaming, Transcript};
use crate::widgets::{Pager, paragraphs};
use crate::{Action, Input, Scene, facts};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum Tab {
    Overview,
    Transcript,
    State,
    Diff,
    Files,
    Request,
}

impl Tab {
    pub(super) const ALL: [Self; 6] =
        [Self::Overview, Self::Transcript, Self::State, Self::Diff, Self::Files, Self::Request];

    pub(super) fn after(self, tabs: usize) -> Self {
        Self::ALL[(self as usize + tabs) % Self::ALL.len()]
    }
}

pub(super) struct Tabs {
    pub current: Tab,
    pub overview: Overview,
    transcript: Transcript,
    /// The position that the transcript was last drawn at. A move brings its end into view.
    transcript_seq: u64,
    cards: Cards,
    state: Pager,
    diff: FilesTab,
    files: FilesTab,
    request: RequestTab,
    /// The file last selected in Overview, Diff or Files.
    pub selected_path: Option<String>,
}

impl Default for Tabs {
    fn default() -> Self {
        Self {
            current: Tab::Transcript,
            overview: Overview::default(),
            transcript: Transcript::default(),
            transcript_seq: 0,
            cards: Cards::default(),
            state: Pager::default(),
            diff: FilesTab::new(Scope::SinceStart),
            files: FilesTab::new(Scope::Contents),
            request: RequestTab::new(),
            selected_path: None,
        }
    }
}

impl Tabs {
    fn workspace(&self) -> Option<&FilesTab> {
        match self.current {
            Tab::Diff => Some(&self.diff),
            Tab::Files => Some(&self.files),
            _ => None,
        }
    }

    /// The file that is selected in the current tab.
    pub(super) fn shown_path(&self) -> Option<&str> {
        match self.current {
            Tab::Overview => self.overview.selected_path(),
            _ => Some(&self.workspace()?.view.selected()?.change.path),
        }
    }

    pub(super) fn has_keyboard(&self) -> bool {
        match self.current {
            Tab::Transcript => self.transcript.has_keyboard(),
            _ => self.workspace().is_some_and(|tab| tab.view.has_keyboard()),
        }
    }

    pub(super) fn caption(&self) -> String {
        match self.current {
            Tab::Request => self.request.caption(),
            _ => self.workspace().map(FilesTab::caption).unwrap_or_default().into(),
        }
    }

    pub(super) fn keys(&self) -> Vec<(&'static str, &'static str)> {
        let own: &[_] = match self.current {
            _ if self.has_keyboard() => &[],
            Tab::Overview => &[("j/k", "row"), ("enter", "open"), ("F", "failures"), ("1", "transcript")],
            Tab::Transcript => &[("j/k", "row"), ("enter", "fold"), ("u", "prompt"), ("0", "overview"), ("B", "all")],
            Tab::Diff if self.diff.scope == Scope::Step => &[("enter", "its calls"), ("a", "since start")],
            Tab::Diff => &[("enter", "its calls"), ("a", "this step")],
            Tab::Files => &[("enter", "its calls")],
            Tab::Request => &[("a", "raw/indented"), ("y", "copy")],
            _ => &[],
        };
        [own, self.workspace().filter(|tab| !tab.view.is_empty()).map_or(&[], |tab| tab.view.keys())].concat()
    }

    /// Brings the current tab to the scene's position.
    pub(super) fn read(&mut self, scene: &Scene<'_>) {
        match self.current {
            Tab::Transcript if self.transcript_seq != scene.state.seq => {
                self.transcript_seq = scene.state.seq;
                self.transcript.follow();
            }
            Tab::Overview | Tab::Transcript | Tab::State => {}
            Tab::Diff => self.diff.read(scene),
            Tab::Files => self.files.read(scene),
            Tab::Request => self.request.read(scene),
        }
        if let Some(path) = self.shown_path() {
            self.selected_path = Some(path.to_owned());
        }
    }

    pub(super) fn handle(&mut self, input: &Input, scene: &Scene<'_>) -> Handled {
        self.read(scene);
        let letter = input.plain().filter(|_| !self.has_keyboard());
        let is_used = match (self.current, letter) {
            (Tab::Transcript, _) => return self.transcript.handle(input, scene),
            (Tab::Overview, _) => false,
            (Tab::State, _) => self.state.handle(input),
            (Tab::Diff, Some(KeyCode::Char('a'))) => {
                self.diff.scope = if self.diff.scope == Scope::Step { Scope::SinceStart } else { Scope::Step };
                true
            }
            (Tab::Diff, _) => self.diff.view.handle(input, scene),
            (Tab::Files, _) => self.files.view.handle(input, scene),
            (Tab::Request, Some(KeyCode::Char('a'))) => {
                self.request.toggle_raw();
                true
            }
            (Tab::Request, Some(KeyCode::Char('y'))) => {
                return self.request.body().map_or(Handled::No, |body| Handled::Act(Action::Copy(body.into())));
            }
            (Tab::Request, _) => self.request.pager.handle(input),
        };
        self.read(scene);
        if is_used { Handled::Yes } else { Handled::No }
    }

    pub(super) fn draw(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        reading: &Reading,
        scene: &Scene<'_>,
    ) -> Option<Position> {
        self.read(scene);
        match self.current {
            Tab::Overview => self.overview.draw(area, buffer, reading, scene),
            Tab::Transcript => {
                let wanted = self.cards.view(scene).map_or(0, |view| view.height(area.width, scene));
                let card_rows = Constraint::Length(wanted.min(area.height - area.height / 4));
                let [above, card] = Layout::vertical([Constraint::Fill(1), card_rows]).areas(area);
                if let Some(view) = self.cards.view(scene) {
                    view.draw(card, buffer, scene, vec![("read-only", "a branch can answer it")]);
                }
                return self.transcript.draw(above, buffer, scene, &Streaming::default());
            }
            Tab::Diff => return self.diff.draw(area, buffer, scene),
            Tab::Files => return self.files.draw(area, buffer, scene),
            Tab::State => {
                let lines = state_lines(&reading.outline, scene, Pager::columns(area));
                self.state.draw(area, buffer, scene.theme, &lines);
            }
            Tab::Request => self.request.draw(area, buffer, scene.theme),
        }
        None
    }
}

/// The panels of `/status`, one below another, so that a step shows all that it changes.
fn state_lines(outline: &Outline, scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let state = scene.state;
    let counted = if outline.seq() >= state.seq { outline.context_at(state.seq) } else { None };
    let section = |(name, body): &status::Tab| {
        let lines = match *name {
            "Session" => status::session_of(facts_with(counted, scene), scene, columns),
            "Context" => context_lines(counted, scene, columns),
            _ => body(scene, columns),
        };
        [vec![Line::styled(*name, scene.theme.accent.bold())], lines].concat()
    };
    Vec::from_iter(status::TABS.iter().map(section)).join(&Line::default())
}

/// The context has the size that the header and the page give, in place of a live session's estimate.
fn facts_with(counted: Option<ContextSize>, scene: &Scene<'_>) -> Vec<(&'static str, String)> {
    let mut rows = facts::all(scene);
    let size = counted.map_or_else(|| UNKNOWN.into(), |size| size.to_string());
    match rows.iter_mut().find(|(label, _)| *label == "context") {
        Some((_, estimate)) => *estimate = size,
        None => rows.push(("context", size)),
    }
    rows
}

fn context_lines(counted: Option<ContextSize>, scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let size = counted.map_or_else(|| UNKNOWN.into(), |size| format!("{size}, at event {}", size.seq));
    let mut lines = paragraphs(&format!("The provider's last count: {size}"), scene.theme.dim, columns);
    // An estimate misleads without the system prompt and the tools: another agent's, or those that are yet to be set.
    if scene.state.route.is_some() && scene.state.conversation.prefix.is_some() {
        lines.extend(usage::next_request(scene, columns));
    }
    lines
}
