//! The whole session on one screen, whatever the position: a list whose rows unfold, or lead into the session.

mod contents;
mod delegates;
mod paint;

use std::collections::{BTreeMap, BTreeSet};

use contents::{Contents, Row, Section};
use crossterm::event::KeyCode;
use jar_events::workers::WorkerId;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::labels::draw_row;
use super::reading::Reading;
use crate::widgets::scrolled;
use crate::{Input, Scene};

/// Where a row leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    Event(u64),
    /// By its place among the turns.
    Turn(usize),
    Worker(WorkerId),
}

pub(super) enum Response {
    Ignored,
    Used,
    Follow(Link),
}

/// A row that the next frame selects.
enum Wanted {
    File(String),
    Failures,
}

/// What the user has unfolded.
#[derive(Default)]
struct Unfolded {
    sections: BTreeSet<Section>,
    paths: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Overview {
    contents: Contents,
    unfolded: Unfolded,
    rows: Vec<Row>,
    /// The size that `rows` were laid out for. `None` when they must be again.
    laid_out_for: Option<(u16, u16)>,
    /// The rows last drawn, by their places.
    painted: BTreeMap<usize, Line<'static>>,
    cursor: usize,
    top: usize,
    wanted: Option<Wanted>,
    area: Rect,
}

impl Overview {
    /// Unfolds the calls that changed a file.
    pub(super) fn show_file(&mut self, path: String) {
        self.unfolded.sections.insert(Section::Files);
        self.unfolded.paths.insert(path.clone());
        (self.wanted, self.laid_out_for) = (Some(Wanted::File(path)), None);
    }

    pub(super) fn show_failures(&mut self) {
        self.unfolded.sections.insert(Section::Failures);
        (self.wanted, self.laid_out_for) = (Some(Wanted::Failures), None);
    }

    pub(super) fn selected_path(&self) -> Option<&str> {
        match self.rows.get(self.cursor)? {
            Row::File(file) | Row::Touch(file, _) => Some(&self.contents.files.get(*file)?.path),
            _ => None,
        }
    }

    fn lay_out(&mut self, reading: &Reading, scene: &Scene<'_>) {
        let size = (self.area.width, self.area.height);
        if !self.contents.catch_up(reading, scene) && self.laid_out_for == Some(size) {
            return;
        }
        // Text wraps anew, so the selection is kept by its place among the rows that can have it.
        let rank = self.rows.iter().take(self.cursor).filter(|row| row.can_be_selected()).count();
        self.rows = self.contents.rows(&self.unfolded, self.area, reading, scene);
        let mut places = (0..self.rows.len()).filter(|place| self.rows[*place].can_be_selected());
        self.cursor = places.nth(rank).unwrap_or(usize::MAX);
        self.laid_out_for = Some(size);
        self.painted.clear();
        if let Some(wanted) = self.wanted.take() {
            let is_wanted = |row: &Row| match (row, &wanted) {
                (Row::File(file), Wanted::File(path)) => self.contents.files[*file].path == *path,
                (Row::Failure(_), Wanted::Failures) => true,
                _ => false,
            };
            self.cursor = self.rows.iter().position(is_wanted).unwrap_or(self.cursor);
            self.top = self.cursor.min(self.rows.len()).saturating_sub(1);
        }
        self.select(self.cursor, false);
    }

    /// The nearest row that can be selected, from `place` on in that direction, or else in the other.
    fn select(&mut self, place: usize, is_upwards: bool) {
        let place = place.min(self.rows.len().saturating_sub(1));
        let can = |place: &usize| self.rows.get(*place).is_some_and(Row::can_be_selected);
        let (above, below) = ((0..=place).rfind(can), (place..self.rows.len()).find(can));
        self.cursor = if is_upwards { above.or(below) } else { below.or(above) }.unwrap_or(0);
    }

    fn step(&mut self, rows: isize) {
        self.select(self.cursor.saturating_add_signed(rows), rows < 0);
    }

    pub(super) fn handle(&mut self, input: &Input, reading: &Reading, scene: &Scene<'_>) -> Response {
        use KeyCode::{Char, Down, Enter, PageDown, PageUp, Up};
        self.lay_out(reading, scene);
        let page = self.area.height.saturating_sub(1).max(1) as isize;
        match input.plain() {
            _ if let Some(lines) = input.wheel_lines() => self.step(lines),
            _ if let Some(place) = input.click().and_then(|position| self.row_at(position)) => {
                self.cursor = place;
                return self.open(reading);
            }
            Some(Up | Char('k')) => self.step(-1),
            Some(Down | Char('j')) => self.step(1),
            Some(PageUp) => self.step(-page),
            Some(PageDown) => self.step(page),
            Some(Char('g')) => self.select(0, false),
            Some(Char('G')) => self.select(usize::MAX, true),
            Some(key @ Char('J' | 'K')) => self.step_section(key == Char('K')),
            Some(Enter) => return self.open(reading),
            _ => return Response::Ignored,
        }
        Response::Used
    }

    fn step_section(&mut self, is_upwards: bool) {
        let is_heading = |place: &usize| matches!(self.rows[*place], Row::Heading(..));
        let next = if is_upwards {
            (0..self.cursor.saturating_sub(1)).rfind(is_heading).or(Some(0))
        } else {
            (self.cursor..self.rows.len()).find(is_heading)
        };
        self.select(next.unwrap_or(self.cursor), false);
    }

    fn row_at(&self, position: Position) -> Option<usize> {
        let place = self.top + usize::from(position.y.checked_sub(self.area.y)?);
        (self.area.contains(position) && self.rows.get(place)?.can_be_selected()).then_some(place)
    }

    fn open(&mut self, reading: &Reading) -> Response {
        match self.rows.get(self.cursor) {
            Some(Row::File(file)) => toggle(&mut self.unfolded.paths, self.contents.files[*file].path.clone()),
            Some(&Row::More(section, hidden)) => {
                toggle(&mut self.unfolded.sections, section);
                if hidden == 0 {
                    self.step_section(true);
                }
            }
            row => {
                let link = row.and_then(|row| self.contents.link(row, &reading.outline));
                return link.map_or(Response::Used, Response::Follow);
            }
        }
        self.laid_out_for = None;
        Response::Used
    }

    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, reading: &Reading, scene: &Scene<'_>) {
        self.area = area;
        self.lay_out(reading, scene);
        let (theme, height) = (scene.theme, usize::from(area.height));
        // The rows that cannot be selected come into view with the nearest that can.
        let (before, after) = self.rows.split_at(self.cursor.min(self.rows.len()));
        let is_plain = |row: &&Row| !row.can_be_selected();
        let first = self.cursor - before.iter().rev().take_while(is_plain).count();
        let last = self.cursor + after.iter().skip(1).take_while(is_plain).count();
        for place in [first, last, self.cursor] {
            self.top = scrolled(self.top, place, height, self.rows.len());
        }
        let mut known = std::mem::take(&mut self.painted);
        for ((place, row), line_area) in self.rows.iter().enumerate().skip(self.top).zip(area.rows()) {
            let columns = usize::from(area.width.saturating_sub(1));
            let paint = || paint::line(row, &self.contents, &self.unfolded, columns, reading, scene);
            let line = known.remove(&place).unwrap_or_else(paint);
            draw_row(&line, place == self.cursor && row.can_be_selected(), line_area, buffer, theme);
            self.painted.insert(place, line);
        }
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T) {
    if !set.remove(&item) {
        set.insert(item);
    }
}
