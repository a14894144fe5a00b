//! One file's rows, scrolled. Only those on the screen are painted.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::document::{Document, Pair, Row, Rows};
use super::paint::Painter;

/// How many rows stay in sight above a hunk that is jumped to.
const LEAD_ROWS: usize = 3;

pub(super) struct Pane {
    pub document: Document,
    laid: Rows,
    context: usize,
    side_by_side: bool,
    top_row: usize,
    /// Lines of the top row that lie above the screen.
    skipped_lines: usize,
    /// Scrolling waits for the next frame, which knows how rows wrap.
    pending_lines: isize,
    /// The one last jumped to. Near the end of the file, the scroll position cannot tell.
    hunk: Option<usize>,
}

impl Pane {
    pub(super) fn new(document: Document, context: usize, side_by_side: bool) -> Self {
        let laid = document.rows(context, side_by_side);
        Self { document, laid, context, side_by_side, top_row: 0, skipped_lines: 0, pending_lines: 0, hunk: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.laid.rows.is_empty()
    }

    /// The line at the top stays there, or gives way to the next that is still shown.
    pub(super) fn lay_out(&mut self, context: usize, side_by_side: bool) {
        if (context, side_by_side) == (self.context, self.side_by_side) {
            return;
        }
        let anchor = self.laid.rows.iter().skip(self.top_row).find_map(|row| row.pair());
        (self.context, self.side_by_side) = (context, side_by_side);
        self.laid = self.document.rows(context, side_by_side);
        let is_reached = |pair: Pair| match anchor {
            Some(Pair { old: old @ Some(_), .. }) => pair.old >= old,
            _ => pair.new >= anchor.and_then(|anchor| anchor.new),
        };
        let rows = &self.laid.rows;
        let row = rows.iter().position(|row| row.pair().is_some_and(is_reached)).unwrap_or(rows.len());
        let has_label_above = row > 0 && rows[row - 1].pair().is_none();
        self.show_row(row - usize::from(has_label_above));
    }

    pub(super) fn scroll(&mut self, lines: isize) {
        self.pending_lines += lines;
        self.hunk = None;
    }

    pub(super) fn show_row(&mut self, row: usize) {
        (self.top_row, self.skipped_lines, self.pending_lines) = (row.min(self.laid.rows.len()), 0, 0);
        self.hunk = None;
    }

    /// The hunk at the top, counted from 1, and how many there are.
    pub(super) fn hunks(&self) -> (usize, usize) {
        let passed = self.laid.hunks.partition_point(|row| *row <= self.top_row + LEAD_ROWS);
        (self.hunk.map_or(passed.max(1), |hunk| hunk + 1), self.laid.hunks.len())
    }

    /// False if there is no such hunk.
    pub(super) fn show_hunk(&mut self, number: usize) -> bool {
        let Some(row) = number.checked_sub(1).and_then(|hunk| self.laid.hunks.get(hunk)) else { return false };
        self.show_row(row.saturating_sub(LEAD_ROWS));
        self.hunk = Some(number - 1);
        true
    }

    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, painter: Painter<'_>) {
        let (height, pending_lines) = (usize::from(area.height), std::mem::take(&mut self.pending_lines));
        self.shift(pending_lines, painter);
        let mut lines = self.visible(height, painter);
        if lines.len() < height && (self.top_row, self.skipped_lines) != (0, 0) {
            self.shift(lines.len() as isize - height as isize, painter);
            lines = self.visible(height, painter);
        }
        lines.into_iter().zip(area.rows()).for_each(|(line, place)| line.render(place, buffer));
    }

    fn visible(&mut self, height: usize, painter: Painter<'_>) -> Vec<Line<'static>> {
        let lines = self.laid.rows[self.top_row..].iter().flat_map(|row| painter.row(&mut self.document, *row));
        lines.skip(self.skipped_lines).take(height).collect()
    }

    fn shift(&mut self, lines: isize, painter: Painter<'_>) {
        let mut height = |row: &Row| painter.row(&mut self.document, *row).len() as isize;
        let mut offset = self.skipped_lines as isize + lines;
        while offset < 0 && self.top_row > 0 {
            self.top_row -= 1;
            offset += height(&self.laid.rows[self.top_row]);
        }
        while offset > 0 {
            match self.laid.rows.get(self.top_row).map(&mut height) {
                Some(lines) if lines > offset => break,
                Some(lines) => (self.top_row, offset) = (self.top_row + 1, offset - lines),
                None => offset = 0,
            }
        }
        self.skipped_lines = offset.max(0) as usize;
    }
}
