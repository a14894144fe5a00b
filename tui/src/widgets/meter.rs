//! A bar that shows how full something is.

use ratatui::text::Span;

use crate::Theme;

/// Any use at all fills a cell.
pub(crate) fn meter(percent: u64, columns: usize, theme: &Theme) -> [Span<'static>; 2] {
    let filled = (percent.min(100) as usize * columns).div_ceil(100);
    let style = match percent {
        ..70 => theme.accent,
        70..90 => theme.warning,
        _ => theme.bad,
    };
    [
        Span::styled(theme.symbol("━", "━", "#").repeat(filled), style),
        Span::styled(theme.symbol("─", "─", "-").repeat(columns - filled), theme.frame),
    ]
}
