//! The viewer's layout: the position above, the timeline with a tab, and a line for keys below.

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};

use super::Viewer;
use super::keys::{KEYS, Question};
use super::playhead::Motion;
use super::tabs::{Tab, Tabs};
use crate::panel::Panel;
use crate::widgets::frame::hints;
use crate::widgets::{Tabbed, fit, pairs, paragraphs};
use crate::{Scene, Theme};

const MIN_COLUMNS_TIMELINE_BESIDE: u16 = 100;
const MAX_MESSAGE_ROWS: usize = 3;
const LAST_HINTS: &[(&str, &str)] = &[
    ("h/l", "step"),
    ("b", "branch"),
    ("tab", "view"),
    ("space", "play"),
    ("s", "search"),
    ("c", "call"),
    ("L", "turn"),
    ("e", "error"),
    ("m", "change"),
    ("r", "in another agent"),
];

impl Viewer {
    /// Says where the cursor is.
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        if let Some((viewer, scene)) = self.inside.as_mut().map(|inside| inside.parts(scene)) {
            return viewer.draw(area, buffer, &scene);
        }
        let state = self.playhead.state.clone();
        let (scene, theme) = (&Scene { state: &state, background: &(), ..*scene }, scene.theme);
        self.reading.read_on(scene.recording);
        self.sync_timeline(scene.recording);
        let message = self.message.clone().or_else(|| self.reading.notes.about(state.seq)).unwrap_or_default();
        let message = paragraphs(&message, theme.warning, area.width.into());
        let foot_rows = Constraint::Length(message.len().clamp(1, MAX_MESSAGE_ROWS) as u16);
        let [head, body, foot] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1), foot_rows]).areas(area);
        heading(self, head.width.into(), scene).render(head, buffer);

        let main = self.draw_timeline(body, buffer, scene);
        let [strip, page] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(main);
        let page_cursor = self.tabs.draw(page, buffer, &self.reading, scene);
        self.tab_areas = draw_strip(&self.tabs, strip, buffer, theme);

        let foot_cursor = self.draw_foot(message, foot, buffer, theme);
        if let Some(agents) = &mut self.agents {
            return agents.draw(area, buffer, scene);
        }
        let Some(help) = &mut self.help else { return foot_cursor.or(page_cursor) };
        help.draw(area, buffer, theme, "Replay keys", &[("Keys", pairs(KEYS, theme.accent, Tabbed::columns(area)))]);
        None
    }

    /// Beside the tab, or above it on a narrow screen, where the overview needs every row. Returns the room that is left.
    fn draw_timeline(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Rect {
        let is_wide = area.width >= MIN_COLUMNS_TIMELINE_BESIDE;
        if !self.shows_timeline || (!is_wide && self.tabs.current == Tab::Overview) {
            self.timeline.hide();
            return area;
        }
        let [timeline, rest] = if is_wide {
            let widths = [Constraint::Length((area.width / 20 * 7).min(64)), Constraint::Fill(1)];
            let [framed, rest] = Layout::horizontal(widths).spacing(1).areas(area);
            let rule = Block::new().borders(Borders::RIGHT).border_set(scene.theme.border);
            rule.border_style(scene.theme.frame).render(framed, buffer);
            [Rect { width: framed.width - 2, ..framed }, rest]
        } else {
            // An odd number of rows has a middle one for the position.
            let rows =
                if self.tabs.current == Tab::Transcript { area.height / 3 } else { (area.height / 5).min(7) } | 1;
            Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area)
        };
        self.timeline.draw(timeline, buffer, &self.reading, scene);
        rest
    }

    fn first_hints(&self) -> &'static [(&'static str, &'static str)] {
        match self.worker {
            Some(_) => &[("?", "help"), ("q", "back to the parent")],
            None if self.reading.outline.has_delegated() => &[("?", "help"), ("q", "quit"), ("i", "into a worker")],
            None => &[("?", "help"), ("q", "quit")],
        }
    }

    fn draw_foot(
        &mut self,
        message: Vec<Line<'_>>,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
    ) -> Option<Position> {
        if let Some((question, editor)) = &mut self.asking {
            let (label, placeholder) = match question {
                Question::Position => ("Go to: ", "an event's number"),
                Question::Worker => ("Worker: ", "its id, as in w1"),
                Question::Search if self.last_search.is_some() => ("Search: ", "Enter repeats the last"),
                Question::Search => ("Search: ", "prompts, replies, calls, output"),
            };
            let widths = [Constraint::Length(label.len() as u16), Constraint::Fill(1)];
            let [label_area, text_area] = Layout::horizontal(widths).areas(area);
            Span::styled(label, theme.accent).render(label_area, buffer);
            return Some(editor.draw(text_area, buffer, theme, placeholder));
        }
        if message.is_empty() {
            let own = self.tabs.keys();
            let keys = if self.tabs.has_keyboard() { own } else { [self.first_hints(), &own, LAST_HINTS].concat() };
            hints(&keys, area.width.into(), theme).render(area, buffer);
        }
        message.into_iter().zip(area.rows()).for_each(|(line, row)| line.render(row, buffer));
        None
    }
}

/// The position, and as many facts about it as fit.
fn heading(viewer: &Viewer, columns: usize, scene: &Scene<'_>) -> Line<'static> {
    let Scene { recording, state, theme, .. } = scene;
    let motion = match (viewer.playhead.motion, viewer.playhead.speed()) {
        (Motion::Still, 1) => None,
        (Motion::Still, speed) => Some(format!("paused, {speed}x")),
        (Motion::Playing { .. }, speed) => Some(format!("playing, {speed}x")),
        (Motion::Following { .. }, _) => Some("following".into()),
    };
    let time = Timestamp::from_millisecond(state.time_ms).ok().filter(|_| state.seq > 0);
    let outline = &viewer.reading.outline;
    let context = if outline.seq() >= state.seq { outline.context_at(state.seq) } else { None };
    let facts = [
        (motion, theme.good),
        (Some(crate::facts::session_name(scene)), theme.dim),
        (time.map(|time| time.strftime("%F %T UTC").to_string()), theme.dim),
        (state.imported_from.as_ref().and_then(|_| crate::facts::cost(scene)), theme.dim),
        (context.map(|size| format!("context {size}")), theme.dim),
    ];
    let position = format!("event {} of {}", state.seq, recording.head_seq());
    let title = viewer.worker.map_or("Replay ".into(), |worker| format!("Replay of {worker} "));
    let mut line = Line::from(vec![Span::styled(title, theme.accent.bold()), Span::raw(position)]);
    for (fact, style) in facts {
        let spans =
            fact.map(|fact| Line::from(vec![Span::styled(theme.separator(), theme.dim), Span::styled(fact, style)]));
        line.extend(spans.filter(|spans| line.width() + spans.width() <= columns).unwrap_or_default());
    }
    fit(line, columns, theme)
}

/// The names of the tabs on a rule, with the current one's caption. When narrow, the others show only their keys.
fn draw_strip(tabs: &Tabs, area: Rect, buffer: &mut Buffer, theme: &Theme) -> Vec<(Tab, Rect)> {
    let caption = Some(tabs.caption()).filter(|caption| !caption.is_empty()).map(|caption| format!(" {caption} "));
    let caption = Span::styled(caption.unwrap_or_default(), theme.dim);
    let names = |is_short: bool| {
        Tab::ALL.map(|tab| match tab as usize {
            key if tab == tabs.current => Span::styled(format!("[{key} {tab}]"), theme.accent.bold()),
            key if is_short => Span::styled(format!(" {key} "), theme.dim),
            key => Span::styled(format!(" {key} {tab} "), theme.dim),
        })
    };
    let is_short = names(false).iter().map(Span::width).sum::<usize>() + caption.width() > area.width.into();
    Span::styled(theme.border.horizontal_top.repeat(area.width.into()), theme.frame).render(area, buffer);
    let (mut room, mut places) = (area, Vec::new());
    for (tab, name) in Tab::ALL.into_iter().zip(names(is_short)) {
        let place = Rect { width: room.width.min(name.width() as u16), ..room };
        (room.x, room.width) = (place.right(), room.width - place.width);
        name.render(place, buffer);
        places.push((tab, place));
    }
    fit(Line::from(caption), room.width.into(), theme).right_aligned().render(room, buffer);
    places
}
