//! The words and marks of a row, which the timeline and the overview share.

use jar_describe::outline::{Call, Outline, Role, Standing, Turn};
use jar_reducers::plain::one_line;
use jar_reducers::tools::reading::End;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::ports::Recording;
use crate::widgets::fit;
use crate::{Scene, Theme};

const MAX_COLUMNS: usize = 300;

/// One printable line, or why there is none. Paths lose the session's directory, which would fill a narrow row.
pub(super) fn event(seq: u64, outline: &Outline, recording: &dyn Recording) -> String {
    let label = match recording.events(seq..=seq).map(|mut events| events.pop()) {
        Ok(Some(recorded)) => match jar_describe::event(&recorded.event, recording) {
            Ok(label) => label.unwrap_or_else(|| bookkeeping(&recorded.event)),
            Err(missing) => missing.to_string(),
        },
        Ok(None) => format!("event {seq} is not in the recording"),
        Err(error) => error,
    };
    within(&(label + &polled(seq, outline, recording).unwrap_or_default()), outline)
}

/// What follows the label of a poll.
fn polled(seq: u64, outline: &Outline, recording: &dyn Recording) -> Option<String> {
    let started_seq = outline.polled_by(seq)?;
    let jar_events::Event::ToolCall(call) = recording.events(started_seq..=started_seq).ok()?.pop()?.event else {
        return None;
    };
    Some(jar_describe::calls::polled(&call.name, &recording.text(call.arguments).ok()?))
}

fn bookkeeping(event: &jar_events::Event) -> String {
    match event {
        jar_events::Event::Foreign(foreign) => format!("the agent's own record: {}", foreign.record_type),
        other => other.kind().replace('_', " "),
    }
}

pub(super) fn within(text: &str, outline: &Outline) -> String {
    match outline.cwd().trim_end_matches('/') {
        "" => one_line(text, MAX_COLUMNS),
        cwd => one_line(&text.replace(&format!(" {cwd}/"), " "), MAX_COLUMNS),
    }
}

/// Where a row is known to be a call, it need not say so.
pub(super) fn call(seq: u64, outline: &Outline, recording: &dyn Recording) -> String {
    let label = event(seq, outline, recording);
    label.strip_prefix("call: ").unwrap_or(&label).into()
}

pub(super) fn prompt(turn: &Turn, scene: &Scene<'_>) -> String {
    let text = turn.prompt.map(|asked| one_line(&scene.read(asked.text), MAX_COLUMNS)).unwrap_or_default();
    if text.is_empty() { "(no text)".into() } else { text }
}

pub(super) fn role_mark(role: Role, theme: &Theme) -> Span<'static> {
    match role {
        Role::Prompt => Span::styled(theme.symbol("●", "●", "*"), theme.accent),
        Role::Failure => Span::styled(theme.cross(), theme.bad),
        Role::Change => Span::styled(theme.symbol("±", "±", "+"), theme.code),
        Role::Answer | Role::Call | Role::Result | Role::Other => Span::raw(" "),
        Role::Bookkeeping => Span::styled(theme.symbol("·", "·", "."), theme.dim),
    }
}

/// A call that ended well gets no tick, as it may be a check that has gone stale.
pub(super) fn call_mark(call: &Call, theme: &Theme) -> Span<'static> {
    match call.end {
        _ if call.is_failed() => role_mark(Role::Failure, theme),
        _ if !call.change_seqs.is_empty() => role_mark(Role::Change, theme),
        Some(End::Exited(_) | End::Done) => role_mark(Role::Call, theme),
        _ if call.later_end.is_some() => role_mark(Role::Call, theme),
        _ => Span::styled("?", theme.warning),
    }
}

pub(super) fn standing_mark(standing: Standing, theme: &Theme) -> Span<'static> {
    match standing {
        Standing::Passed => Span::styled(theme.check(), theme.good),
        Standing::Failed => Span::styled(theme.cross(), theme.bad),
        Standing::Stale | Standing::Untested => Span::styled("!", theme.warning),
        Standing::Unknown => Span::styled("?", theme.warning),
    }
}

pub(super) fn fold_mark(is_open: bool, theme: &Theme) -> Span<'static> {
    Span::styled(if is_open { theme.symbol("▾", "▾", "v") } else { theme.symbol("▸", "▸", ">") }, theme.accent)
}

/// The first column is for the pointer.
pub(super) fn draw_row(line: &Line<'_>, is_current: bool, place: Rect, buffer: &mut Buffer, theme: &Theme) {
    line.render(Rect { x: place.x + 1, width: place.width.saturating_sub(1), ..place }, buffer);
    if is_current {
        Span::styled(theme.pointer(), theme.accent).render(place, buffer);
        buffer.set_style(place, theme.selected);
    }
}

/// A row of either list.
pub(super) struct Label {
    pub seq: Option<u64>,
    pub mark: Span<'static>,
    pub text: Span<'static>,
    /// At the right edge, unless it would take more than half of the row.
    pub remark: Line<'static>,
}

impl Label {
    pub(super) fn new(seq: Option<u64>, mark: Span<'static>, text: String, style: Style) -> Self {
        Self { seq, mark, text: Span::styled(text, style), remark: Line::default() }
    }

    pub(super) fn line(self, columns: usize, scene: &Scene<'_>) -> Line<'static> {
        let (theme, digits) = (scene.theme, scene.recording.head_seq().to_string().len());
        let number = self.seq.map(|seq| seq.to_string()).unwrap_or_default();
        let start =
            Line::from(vec![Span::styled(format!("{number:>digits$} "), theme.dim), self.mark, " ".into(), self.text]);
        let remark_columns = self.remark.width();
        if remark_columns == 0 || remark_columns >= columns / 2 {
            return fit(start, columns, theme);
        }
        let mut line = fit(start, columns - remark_columns - 1, theme);
        line.push_span(" ".repeat(columns - remark_columns - line.width()));
        line.extend(self.remark.spans);
        line
    }
}
