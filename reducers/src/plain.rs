//! Makes anyone's text safe to print: nothing in it can move the cursor, recolour or reorder a terminal's lines.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with control and bidirectional characters spelt out, as in `\x1b`. Line breaks and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_terminal) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\r' if characters.peek() == Some(&'\n') => {}
            _ if !acts_on_terminal(character) => shown.push(character),
            ..='\u{ff}' => shown.push_str(&format!("\\x{:02x}", u32::from(character))),
            _ => shown.extend(character.escape_unicode()),
        }
    }
    Cow::Owned(shown)
}

/// `text` without its escape sequences and other control characters. Line breaks and tabs stay.
pub fn without_escapes(text: &str) -> String {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(character) = rest.next() {
        let introducer = match character {
            '\x1b' => rest.next_if(|next| (' '..='~').contains(next)),
            '\u{80}'..='\u{9f}' => char::from_u32(u32::from(character) - 0x40),
            _ => None,
        };
        match introducer {
            Some('[') => {
                while rest.next_if(|next| (' '..='?').contains(next)).is_some() {}
                rest.next_if(|next| ('@'..='~').contains(next));
            }
            // A string runs to its terminator, which is a control character or a sequence of its own.
            Some(']' | 'P' | 'X' | '^' | '_') => while rest.next_if(|next| !next.is_control()).is_some() {},
            Some(' '..='/') => _ = rest.next_if(|next| ('0'..='~').contains(next)),
            Some(_) => {}
            None => kept.extend((!acts_on_terminal(character)).then_some(character)),
        }
    }
    kept
}

/// `text` as one printable line of at most `max_columns`, ending in `…` if it was cut.
pub fn one_line(text: &str, max_columns: usize) -> String {
    let mut line = String::new();
    let mut columns = 0;
    for word in text.split_whitespace() {
        let (gap, word) = (if line.is_empty() { "" } else { " " }, printable(word));
        line.extend([gap, &word]);
        columns += gap.len() + word.width();
        if columns > max_columns {
            return cut(&line, max_columns);
        }
    }
    line
}

/// The columns that printable text takes in a terminal.
pub fn width(text: &str) -> usize {
    text.width()
}

fn cut(line: &str, max_columns: usize) -> String {
    let Some(room) = max_columns.checked_sub(1) else { return String::new() };
    let mut columns = 0;
    let fits = |character: &char| {
        columns += character.width().unwrap_or(0);
        columns <= room
    };
    let mut kept: String = line.chars().take_while(fits).collect();
    // A sequence, such as an emoji with its selector, can be wider than its characters.
    while kept.width() > room {
        kept.pop();
    }
    kept + "…"
}

fn acts_on_terminal(character: char) -> bool {
    let reorders_or_breaks =
        matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_or_breaks || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\x1b[2Jb\u{9b}c\u{202e}d\re\0"), r"a\x1b[2Jb\x9bc\u{202e}d\x0de\x00");
        assert_eq!(printable("a\r\n\tb"), "a\n\tb");
        assert!(matches!(printable("日本語\n\té"), Cow::Borrowed(_)));
    }

    #[test]
    fn escape_sequences_are_stripped_whole() {
        let text = "\x1b[1;31mred\x1b[0m \x1b]0;title\x07a\x1b]8;;url\x1b\\b\x1b(Bc\u{9b}2Jd\r\n\té\x1b";
        assert_eq!(without_escapes(text), "red abcd\n\té");
    }

    #[test]
    fn one_line_counts_columns() {
        assert_eq!(one_line(" fix\n\tthe  bug ", 11), "fix the bug");
        assert_eq!(one_line("fix the bug", 10), "fix the b…");
        assert_eq!(one_line("日本語です", 6), "日本…");
        assert_eq!(one_line("❤️❤️❤️", 4), "❤️❤…");
        assert_eq!(one_line("\x1b[0m", 20), r"\x1b[0m");
        assert_eq!(one_line("a", 0), "");
    }
}
