//! Labels with their values in a column beside them.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::text::{clean, paragraphs};

const GAP_COLUMNS: usize = 2;

/// Values wrap within their column. A label that would take over half of the width gets a line to itself.
pub(crate) fn pairs(
    rows: &[(impl AsRef<str>, impl AsRef<str>)],
    label_style: Style,
    columns: usize,
) -> Vec<Line<'static>> {
    let labels: Vec<_> = rows.iter().map(|(label, _)| clean(label.as_ref())).collect();
    let widths = labels.iter().map(|label| label.width() + GAP_COLUMNS);
    let indent = widths.filter(|width| *width <= columns / 2).max().unwrap_or(GAP_COLUMNS);
    let mut lines = Vec::new();
    for (mut label, (_, value)) in labels.into_iter().zip(rows) {
        let values = paragraphs(value.as_ref(), Style::new(), columns.saturating_sub(indent));
        if label.width() + GAP_COLUMNS > indent || values.is_empty() {
            lines.extend(paragraphs(&std::mem::take(&mut label), label_style, columns));
        }
        for mut line in values {
            let padding = Span::raw(" ".repeat(indent - label.width()));
            line.spans.splice(..0, [Span::styled(std::mem::take(&mut label), label_style), padding]);
            lines.push(line);
        }
    }
    lines
}
