//! Turns that unfold into calls, around the position. Only the rows on the screen are read.

use std::collections::BTreeMap;

use jar_describe::count;
use jar_describe::outline::{Role, Turn};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::labels::{self, Label};
use super::reading::Reading;
use super::rows::{Folds, Rows};
use crate::ports::Recording;
use crate::transcript::Way;
use crate::{Scene, Theme};

/// With fewer, no row can be spared for the prompt that has scrolled off.
const MIN_ROWS_TO_PIN: usize = 5;
/// From this width a turn's tally is spelt out.
const MIN_COLUMNS_TALLY_IN_WORDS: usize = 76;

#[derive(Default)]
pub(super) struct Timeline {
    /// Every event has a row.
    pub shows_all: bool,
    folds: Folds,
    /// The position when it was last looked at.
    seq: u64,
    /// The event whose row is the current one.
    current_seq: u64,
    /// A step or a jump asked for that very event, so it shows even if it is bookkeeping or in a folded turn.
    is_asked_for: bool,
    /// As last drawn.
    shown: Vec<u64>,
    lines: Vec<Line<'static>>,
    look: Look,
    /// The words of those rows, each by its event and whether it was a turn's.
    texts: BTreeMap<(u64, bool), String>,
    area: Rect,
}

/// With the rows, all that their lines depend on.
#[derive(Default, PartialEq)]
struct Look {
    seq: u64,
    read_seq: u64,
    columns: usize,
    is_flat: bool,
    folds: Folds,
}

impl Timeline {
    /// Takes a position that asks for no particular event, as at the end or while playing.
    pub(super) fn rest_at(&mut self, seq: u64) {
        (self.seq, self.current_seq, self.is_asked_for) = (seq, seq, false);
    }

    pub(super) fn ask_for(&mut self, seq: u64) {
        (self.seq, self.current_seq, self.is_asked_for) = (seq, seq, true);
    }

    /// Notices a move that was not its own, and unfolds what that leads into.
    pub(super) fn follow(&mut self, seq: u64, is_moving: bool, reading: &Reading, recording: &dyn Recording) {
        if seq != self.seq {
            self.ask_for(seq);
        }
        if !reading.is_whole(recording) {
            return;
        }
        let outline = &reading.outline;
        self.folds.settle(outline);
        if self.is_asked_for {
            let seqs = [seq, outline.call_of(seq).map_or(seq, |call| call.seq)];
            for turn in seqs.into_iter().filter_map(|seq| outline.turn_of(seq)) {
                self.folds.set(&outline.turns()[turn], true);
            }
        }
        self.is_asked_for &= !is_moving;
    }

    fn rows<'a>(&'a self, reading: &'a Reading, recording: &dyn Recording) -> Rows<'a> {
        let is_revealed = self.is_asked_for && reading.outline.call_of(self.seq).is_none();
        Rows {
            reading,
            folds: &self.folds,
            is_flat: self.shows_all || !reading.is_whole(recording),
            head_seq: recording.head_seq(),
            revealed_seq: is_revealed.then_some(self.seq),
        }
    }

    /// Makes a row the current one, and gives the position that shows it.
    pub(super) fn choose(&mut self, row: u64, reading: &Reading, recording: &dyn Recording) -> u64 {
        let seq = self.rows(reading, recording).position_of(row);
        (self.seq, self.current_seq, self.is_asked_for) = (seq, row, false);
        seq
    }

    pub(super) fn current(&self, reading: &Reading, recording: &dyn Recording) -> Option<u64> {
        let rows = self.rows(reading, recording);
        rows.holding(if rows.is_flat { self.seq } else { self.current_seq })
    }

    pub(super) fn beside_current(&self, way: Way, reading: &Reading, recording: &dyn Recording) -> Option<u64> {
        self.rows(reading, recording).beside(self.current(reading, recording).unwrap_or(0), way)
    }

    /// Folds or unfolds the turn of the current row, and gives the turn's own row.
    pub(super) fn toggle(&mut self, reading: &Reading, recording: &dyn Recording) -> Option<u64> {
        let outline = &reading.outline;
        let turn = &outline.turns()[outline.turn_of(self.current(reading, recording)?)?];
        turn.prompt?;
        self.folds.set(turn, !self.folds.is_open(turn));
        Some(turn.first_seq)
    }

    pub(super) fn unfold(&mut self, turn: &Turn) {
        self.folds.set(turn, true);
    }

    pub(super) fn toggle_all(&mut self) {
        self.folds.toggle_all();
        self.is_asked_for = false;
    }

    pub(super) fn contains(&self, position: Position) -> bool {
        self.area.contains(position)
    }

    pub(super) fn row_at(&self, position: Position) -> Option<u64> {
        self.shown.get(usize::from(position.y.checked_sub(self.area.y)?)).copied()
    }

    /// For a frame without it.
    pub(super) fn hide(&mut self) {
        self.area = Rect::ZERO;
    }

    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, reading: &Reading, scene: &Scene<'_>) {
        let (theme, current) = (scene.theme, self.current(reading, scene.recording));
        let rows = self.rows(reading, scene.recording);
        let mut shown = rows.around(current, area.height.into());
        pin_prompt(&mut shown, current, &rows);
        let (columns, read_seq) = (usize::from(area.width.saturating_sub(1)), reading.outline.seq());
        let look = Look { seq: scene.state.seq, read_seq, columns, is_flat: rows.is_flat, folds: self.folds.clone() };
        if shown != self.shown || look != self.look {
            let (mut texts, mut lines) = (BTreeMap::new(), Vec::new());
            for &row in &shown {
                let key = (row, rows.turn_at(row).is_some());
                let known = if look.is_flat == self.look.is_flat { self.texts.get(&key).cloned() } else { None };
                let text = known.unwrap_or_else(|| text(row, &rows, scene));
                texts.insert(key, text.clone());
                lines.push(label(row, text, columns, &rows, scene).line(columns, scene));
            }
            (self.shown, self.lines, self.look, self.texts) = (shown, lines, look, texts);
        }
        self.area = area;
        for ((row, line), place) in self.shown.iter().zip(&self.lines).zip(area.rows()) {
            labels::draw_row(line, Some(*row) == current, place, buffer, theme);
        }
    }
}

/// The top row gives way to its prompt, so that a call in a long turn still shows what it answers.
fn pin_prompt(shown: &mut [u64], current: Option<u64>, rows: &Rows<'_>) {
    if shown.len() >= MIN_ROWS_TO_PIN
        && Some(shown[0]) != current
        && let Some(turn) = rows.turn_of(shown[0])
        && turn.prompt.is_some()
    {
        shown[0] = turn.first_seq;
    }
}

fn text(row: u64, rows: &Rows<'_>, scene: &Scene<'_>) -> String {
    match rows.turn_at(row) {
        Some(turn) => labels::prompt(turn, scene),
        None if rows.is_flat => labels::event(row, &rows.reading.outline, scene.recording),
        None => labels::call(row, &rows.reading.outline, scene.recording),
    }
}

fn label(row: u64, text: String, columns: usize, rows: &Rows<'_>, scene: &Scene<'_>) -> Label {
    let (theme, outline) = (scene.theme, &rows.reading.outline);
    let mut label = Label::new(Some(row), labels::role_mark(outline.role(row), theme), text, Style::new());
    if let Some(turn) = rows.turn_at(row) {
        label.mark = labels::fold_mark(rows.folds.is_open(turn), theme);
        label.text.style = theme.accent;
        label.remark = tally(turn, columns, theme);
        return label;
    }
    if let Some(call) = outline.call_of(row).filter(|call| call.seq == row && !rows.is_flat) {
        label.mark = labels::call_mark(call, theme);
    }
    label.text.style = if row > scene.state.seq { theme.dim } else { label.mark.style };
    if rows.reading.notes.has(row) {
        label.mark = Span::styled(theme.symbol("✎", "✎", "#"), theme.warning);
    }
    label
}

/// `12 calls ✗2 ±3`, or in words where there is room.
fn tally(turn: &Turn, columns: usize, theme: &Theme) -> Line<'static> {
    let words = turn.tally();
    if columns >= MIN_COLUMNS_TALLY_IN_WORDS && words.len() < columns / 2 {
        return Span::styled(words, theme.dim).into();
    }
    let mut line = Line::default();
    if !turn.calls.is_empty() {
        line.push_span(Span::styled(count(turn.calls.len() as u64, "call"), theme.dim));
    }
    for (role, number) in [(Role::Failure, turn.failures), (Role::Change, turn.files)] {
        if number > 0 {
            let mark = labels::role_mark(role, theme);
            line.push_span(Span::styled(format!(" {}{number}", mark.content), mark.style));
        }
    }
    line
}
