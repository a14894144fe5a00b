//! A row of a diff as lines on the screen.

use std::ops::Range;

use jar_describe::count;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::document::{Document, Pair, Row, Unshown};
use crate::widgets::highlight;
use crate::widgets::marks::Mark;
use crate::widgets::{fit, wrap};
use crate::{Colors, Theme};

const MAX_WORD_DIFF_BYTES: usize = 1000;
/// Below this, a unified row has room for one line number only.
const MIN_COLUMNS_FOR_BOTH_NUMBERS: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Old,
    New,
}

#[derive(Clone, Copy)]
pub(super) struct Painter<'a> {
    pub theme: &'a Theme,
    pub columns: usize,
    pub side_by_side: bool,
    pub both_numbers: bool,
    pub wraps: bool,
}

impl Painter<'_> {
    /// At least one line.
    pub(super) fn row(&self, document: &mut Document, row: Row) -> Vec<Line<'static>> {
        match row {
            Row::Collapsed { lines } => {
                let rule = self.theme.symbol("┄┄", "┄┄", "--");
                let label = format!("{rule} {} {rule}", count(lines as u64, "unchanged line"));
                vec![fit(Line::styled(label, self.theme.dim), self.columns, self.theme)]
            }
            Row::Same(pair) if !self.side_by_side => self.cell(document, pair, Side::New, false),
            Row::Removed(pair) => self.cell(document, pair, Side::Old, true),
            Row::Added(pair) => self.cell(document, pair, Side::New, true),
            Row::Same(pair) => self.halves(document, pair, false),
            Row::Replaced(pair) => self.halves(document, pair, true),
        }
    }

    fn halves(&self, document: &mut Document, pair: Pair, is_changed: bool) -> Vec<Line<'static>> {
        let half = Self { columns: self.columns.saturating_sub(1) / 2, both_numbers: false, ..*self };
        let [left, right] = [Side::Old, Side::New].map(|side| half.cell(document, pair, side, is_changed));
        let join = |at: usize| {
            let mut line = left.get(at).cloned().unwrap_or_else(|| Line::raw(" ".repeat(half.columns)));
            line.push_span(Span::styled(self.theme.border.vertical_left, self.theme.frame));
            line.extend(right.get(at).cloned().unwrap_or_default());
            line
        };
        (0..left.len().max(right.len())).map(join).collect()
    }

    /// One version of a line, behind its number and sign, and padded to the full width.
    fn cell(&self, document: &mut Document, pair: Pair, side: Side, is_changed: bool) -> Vec<Line<'static>> {
        let theme = self.theme;
        let Some(code) = code(document, pair, side, is_changed, theme) else { return Vec::new() };
        let (sign, ink, tint) = match (is_changed, side) {
            (false, _) => (' ', theme.dim, Style::new()),
            (true, Side::Old) => ('-', theme.bad, theme.removed_line),
            (true, Side::New) => ('+', theme.good, theme.added_line),
        };
        let numbers = self.numbers(document, pair, side, is_changed);
        let room = self.columns.saturating_sub(numbers.len() + 3).max(2);
        let pieces = if self.wraps { wrap(&code, room) } else { vec![fit(code, room, theme)] };
        let finish = |(at, piece): (usize, Line<'static>)| {
            let gutter = format!("{:1$} {sign} ", if at == 0 { &numbers } else { "" }, numbers.len());
            let padding = Span::raw(" ".repeat(room.saturating_sub(piece.width())));
            let spans = [Span::styled(gutter, Mark::Gutter.on(ink))].into_iter().chain(piece).chain([padding]);
            let tinted = spans.map(|span| Span::styled(span.content, tint.patch(span.style)));
            fit(tinted.collect(), self.columns, theme)
        };
        pieces.into_iter().enumerate().map(finish).collect()
    }

    fn numbers(&self, document: &Document, pair: Pair, side: Side, is_changed: bool) -> String {
        let digits = document.old.len().max(document.new.len()).max(1).ilog10() as usize + 1;
        let number = |of: Side| {
            let line = if of == Side::Old { pair.old } else { pair.new }.filter(|_| of == side || !is_changed);
            format!("{:>digits$}", line.map(|line| (line + 1).to_string()).unwrap_or_default())
        };
        if self.both_numbers && self.columns >= MIN_COLUMNS_FOR_BOTH_NUMBERS {
            format!("{} {}", number(Side::Old), number(Side::New))
        } else {
            number(side)
        }
    }
}

/// The text of one side, in syntax colours and with its changed words marked.
fn code(document: &mut Document, pair: Pair, side: Side, is_changed: bool, theme: &Theme) -> Option<Line<'static>> {
    let (source, line, other, other_line) = match side {
        Side::Old => (&mut document.old, pair.old?, &document.new, pair.new),
        Side::New => (&mut document.new, pair.new?, &document.old, pair.old),
    };
    let (text, other_line) = (source.shown(line), other_line.filter(|_| is_changed));
    let words = other_line.map(|at| changed_words(&text, &other.shown(at))).unwrap_or_default();
    let (mut spans, mut start) = (Vec::new(), 0);
    for token in source.tokens(line) {
        while start < token.end {
            let (end, mark) = match words.iter().find(|word| word.end > start) {
                Some(word) if word.start <= start => (word.end.min(token.end), word_mark(side, theme)),
                next => (next.map_or(token.end, |word| word.start.min(token.end)), Style::new()),
            };
            spans.push(Span::styled(text[start..end].to_owned(), highlight::style(token.class, theme).patch(mark)));
            start = end;
        }
    }
    let hidden = source.hidden_difference(line, other_line.map(|at| other.raw(at))).filter(|_| is_changed);
    spans.extend(hidden.map(|mark| Span::styled(format!(" ({mark})"), theme.dim)));
    Some(spans.into())
}

/// The bytes of `text` that `other` lacks. Nothing is marked where the two have little in common.
pub(super) fn changed_words(text: &str, other: &str) -> Vec<Range<usize>> {
    if text.len().max(other.len()) > MAX_WORD_DIFF_BYTES {
        return Vec::new();
    }
    let [ours, theirs] =
        [text, other].map(|line| Vec::from_iter(line.split_word_bounds().flat_map(|word| word.split_inclusive('.'))));
    let offset = |word: usize| ours[..word].iter().map(|word| word.len()).sum::<usize>();
    let changed: Vec<_> = capture_diff_slices(Algorithm::Myers, &ours, &theirs)
        .into_iter()
        .filter(|operation| matches!(operation.tag(), DiffTag::Delete | DiffTag::Replace))
        .map(|operation| offset(operation.old_range().start)..offset(operation.old_range().end))
        .collect();
    let visible = |text: &str| text.bytes().filter(|byte| *byte != b' ').count();
    let kept = visible(text) - changed.iter().map(|word| visible(&text[word.clone()])).sum::<usize>();
    if kept * 3 < visible(text).min(visible(other)) { Vec::new() } else { changed }
}

fn word_mark(side: Side, theme: &Theme) -> Style {
    let rgb = match (side, theme.is_dark) {
        _ if theme.colors != Colors::True => return Style::new().bold().underlined(),
        (Side::Old, true) => 0x6b2a2e,
        (Side::Old, false) => 0xf5bcbc,
        (Side::New, true) => 0x1f5630,
        (Side::New, false) => 0xaee6b6,
    };
    Style::new().bold().bg(theme.color(rgb, Color::Reset))
}

pub(super) fn explain(unshown: &Unshown) -> String {
    let size = |bytes: &usize| count(*bytes as u64, "byte");
    match unshown {
        Unshown::Binary { old_bytes, new_bytes } if *old_bytes.min(new_bytes) == 0 || old_bytes == new_bytes => {
            format!("Binary file, {}.", size(old_bytes.max(new_bytes)))
        }
        Unshown::Binary { old_bytes, new_bytes } => format!("Binary file, {old_bytes} to {}.", size(new_bytes)),
        Unshown::Large { bytes } => format!("Large file, {}.", size(bytes)),
        Unshown::Unreadable(cause) => format!("{cause}. `jar verify` checks the session."),
    }
}
