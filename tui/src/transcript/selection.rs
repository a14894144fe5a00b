//! Selected text. It is tied to the content, so it stays put while the view scrolls.

use std::ops::Range;

use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::layout::{CardId, Layout, Spot, Way};
use crate::Scene;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    pub(super) spot: Spot,
    pub(super) column: usize,
}

/// Both ends are in it.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    first: Point,
    last: Point,
}

impl Selection {
    pub(super) fn between(a: Point, b: Point) -> Self {
        Self { first: a.min(b), last: a.max(b) }
    }

    pub(super) fn of_rows(a: Spot, b: Spot) -> Self {
        Self { first: Point { spot: a.min(b), column: 0 }, last: Point { spot: a.max(b), column: usize::MAX } }
    }

    /// The selected characters of the row at `spot`.
    pub(super) fn cells<'a>(self, spot: Spot, line: &'a Line<'_>) -> impl Iterator<Item = (&'a str, Range<usize>)> {
        let at = move |column| Point { spot, column };
        cells(line).filter(move |(_, columns)| at(columns.end) > self.first && at(columns.start) <= self.last)
    }

    pub(super) fn text(self, layout: &mut Layout, scene: &Scene<'_>) -> String {
        let mut lines = Vec::new();
        layout.walk(self.first.spot, Way::Down, scene, |row| {
            let text: String = self.cells(row.spot, row.line()).map(|(grapheme, _)| grapheme).collect();
            lines.push(text.trim_end().to_owned());
            row.spot < self.last.spot
        });
        lines.join("\n").trim_matches('\n').to_owned()
    }
}

/// A card's text as it was recorded, or as it is shown if it has no one body.
pub(super) fn source_text(card: CardId, layout: &mut Layout, scene: &Scene<'_>) -> String {
    let source = layout.hand(card.seq, scene).cards.get(card.index).and_then(|card| card.source);
    match source.and_then(|hash| scene.recording.bytes(hash).ok()).filter(|bytes| !bytes.is_empty()) {
        Some(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        None => Selection::of_rows(Spot::heading_of(card), Spot::end_of(card)).text(layout, scene),
    }
}

/// The characters after a row's margin, and their columns.
pub(super) fn cells<'a>(line: &'a Line<'_>) -> impl Iterator<Item = (&'a str, Range<usize>)> {
    let mut column = line.spans.first().map_or(0, Span::width);
    line.spans.iter().skip(1).flat_map(|span| span.content.graphemes(true)).map(move |grapheme| {
        let start = column;
        column += grapheme.width();
        (grapheme, start..column)
    })
}
