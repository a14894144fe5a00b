//! Syntax colours. Classes map onto the theme's own few styles, so code suits every palette and colour depth.

use jar_describe::highlight::{Class, Highlighter, Token};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::text::clean;
use crate::{Colors, Theme};

/// What follows this much of one text stays plain.
const MAX_TEXT_BYTES: usize = 32 * 1024;

pub(crate) fn style(class: Class, theme: &Theme) -> Style {
    let ink = |dark, light, basic| Style::new().fg(theme.color(if theme.is_dark { dark } else { light }, basic));
    match class {
        Class::Plain => Style::new(),
        Class::Comment => theme.dim,
        Class::String => theme.good,
        Class::Constant => theme.warning,
        Class::Keyword if theme.colors == Colors::None => Style::new().bold(),
        Class::Keyword => ink(0xd49bf0, 0x8a35b8, Color::Magenta),
        Class::Function => ink(0x82b8ff, 0x1f55c0, if theme.is_dark { Color::LightBlue } else { Color::Blue }),
        Class::Type => theme.code,
        Class::Removed => theme.bad,
    }
}

/// Outside text as cleaned, unwrapped lines. An unknown language gives plain ones.
pub(crate) fn lines(code: &str, language_or_path: &str, theme: &Theme) -> Vec<Line<'static>> {
    let (mut highlighter, mut read_bytes) = (Highlighter::new(language_or_path), 0);
    let styled = |line: &str| {
        read_bytes += line.len() + 1;
        if read_bytes > MAX_TEXT_BYTES {
            return Line::raw(line.to_owned());
        }
        let mut start = 0;
        let span = |Token { end, class }| {
            Span::styled(line[std::mem::replace(&mut start, end)..end].to_owned(), style(class, theme))
        };
        highlighter.tokens(line).into_iter().map(span).collect()
    };
    clean(code.trim_start_matches('\u{feff}')).lines().map(styled).collect()
}
