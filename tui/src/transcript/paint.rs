//! Puts the chosen rows in the buffer, with matches, the selection and the status line.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};
use unicode_width::UnicodeWidthStr;

use super::search::{Search, start_of};
use super::{Mode, Transcript};
use crate::Theme;
use crate::widgets::frame::hints;

const BROWSE_KEYS: &[(&str, &str)] =
    &[("esc", "leave"), ("y", "copy"), ("enter", "fold"), ("v", "select"), ("up/down", "card"), ("j/k", "line")];
const SELECT_KEYS: &[(&str, &str)] = &[("y", "copy"), ("esc", "cancel"), ("up/down", "extend")];
const SEARCH_KEYS: &[(&str, &str)] = &[("enter", "earlier"), ("down", "later"), ("esc", "close")];

impl Transcript {
    pub(super) fn paint(&self, buffer: &mut Buffer, theme: &Theme) -> Option<Position> {
        Clear.render(self.area, buffer);
        for (index, (row, place)) in self.shown.iter().zip(self.area.rows()).enumerate() {
            row.line().render(place, buffer);
            for (_, columns) in self.selection().iter().flat_map(|selection| selection.cells(row.spot, row.line())) {
                self.restyle(index, columns, theme.selected, buffer);
            }
            if matches!(self.mode, Mode::Browsing { cursor, .. } if cursor == row.spot) {
                buffer.set_stringn(place.x, place.y, theme.pointer(), 1, theme.accent.bold());
                buffer.set_style(place, theme.selected);
            }
        }
        let status = Rect { y: self.area.bottom() - 1, height: 1, ..self.area };
        let columns = usize::from(status.width);
        match &self.mode {
            Mode::Searching(search) => {
                self.paint_matches(search, buffer, theme);
                return Some(paint_search_field(search, status, buffer, theme));
            }
            Mode::Browsing { mark: None, .. } => hints(BROWSE_KEYS, columns, theme).render(status, buffer),
            Mode::Browsing { .. } => hints(SELECT_KEYS, columns, theme).render(status, buffer),
            Mode::Reading if self.top.is_some() => {
                let marker = format!("{} more below{}ctrl+end", theme.symbol("↓", "↓", "v"), theme.separator());
                Line::styled(marker, theme.accent).centered().render(status, buffer);
            }
            Mode::Reading => {}
        }
        None
    }

    fn paint_matches(&self, search: &Search, buffer: &mut Buffer, theme: &Theme) {
        let mut first_index = 0;
        for run in self.shown.chunk_by(|a, b| (a.spot.card, a.spot.piece) == (b.spot.card, b.spot.piece)) {
            let first = run[0].spot;
            for found in search.matches(&run[0].rows) {
                let is_current = search.current == Some(start_of(&found, first.card, first.piece));
                let style = if is_current { theme.accent.reversed().bold() } else { theme.warning.underlined() };
                for (row, columns) in
                    found.into_iter().filter(|(row, _)| (first.row..first.row + run.len()).contains(row))
                {
                    self.restyle(first_index + row - first.row, columns, style, buffer);
                }
            }
            first_index += run.len();
        }
    }

    fn restyle(&self, row_index: usize, columns: Range<usize>, style: Style, buffer: &mut Buffer) {
        let (x, y) = (self.area.x.saturating_add(columns.start as u16), self.area.y + row_index as u16);
        buffer.set_style(Rect::new(x, y, columns.len() as u16, 1).intersection(self.area), style);
    }
}

fn paint_search_field(search: &Search, place: Rect, buffer: &mut Buffer, theme: &Theme) -> Position {
    let (label, columns) = (Span::styled("find: ", theme.accent), usize::from(place.width));
    let room = columns.saturating_sub(label.width() + search.note.len() + 2);
    let mut ends = search.query.char_indices().map(|(at, _)| &search.query[at..]);
    let mut line = Line::from(vec![label, ends.find(|end| end.width() <= room).unwrap_or_default().into()]);
    let cursor = Position::new(place.x + line.width().min(columns - 1) as u16, place.y);
    line.push_span(Span::styled(format!("  {}", search.note), theme.warning));
    hints(SEARCH_KEYS, columns.saturating_sub(line.width()), theme).right_aligned().render(place, buffer);
    line.render(place, buffer);
    cursor
}
