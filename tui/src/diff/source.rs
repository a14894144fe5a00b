//! One version of a file, whose lines are coloured only when they are shown.

use std::collections::HashMap;

use jar_describe::count;
use jar_describe::highlight::{Highlighter, Token};

use crate::widgets::clean;

const BOM: char = '\u{feff}';
const MAX_SHOWN_LINE_BYTES: usize = 8000;
/// A file up to this long is parsed from its top, so that strings and comments of several lines come out right.
const MAX_EXACT_LINES: usize = 400;
/// In a longer one, parsing starts at an unindented line at most this far above.
const LOOK_BACK_LINES: usize = 12;

pub(super) struct Source {
    path: String,
    text: String,
    /// Where each line starts, and where the last one ends.
    bounds: Vec<usize>,
    tokens: HashMap<usize, Vec<Token>>,
    /// The parser, and the line that it reads next.
    parser: Option<(Highlighter, usize)>,
}

impl Source {
    pub(super) fn new(path: &str, bytes: &[u8]) -> Self {
        let text = str::from_utf8(bytes).map_or_else(|_| escaped(bytes), str::to_owned);
        let mut bounds = vec![0];
        bounds.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        if bounds.last() != Some(&text.len()) {
            bounds.push(text.len());
        }
        Self { path: path.into(), text, bounds, tokens: HashMap::new(), parser: None }
    }

    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// With its line ending.
    pub(super) fn raw(&self, line: usize) -> &str {
        &self.text[self.bounds[line]..self.bounds[line + 1]]
    }

    pub(super) fn shown(&self, line: usize) -> String {
        let raw = self.raw(line).trim_start_matches(BOM);
        let text = raw.strip_suffix("\r\n").or(raw.strip_suffix('\n')).unwrap_or(raw);
        match text.split_at(text.floor_char_boundary(MAX_SHOWN_LINE_BYTES)) {
            (whole, "") => clean(whole),
            (start, rest) => format!("{} [{}]", clean(start), count(rest.len() as u64, "more byte")),
        }
    }

    /// What `shown` hides of a changed line, where it sets it apart from the `other` version.
    pub(super) fn hidden_difference(&self, line: usize, other: Option<&str>) -> Option<&'static str> {
        let raw = self.raw(line);
        let only_here = |has: fn(&str) -> bool| has(raw) && other.is_some_and(|other| !has(other));
        let marks = [
            (!raw.ends_with('\n'), "no final newline"),
            (only_here(|line| line.ends_with("\r\n")), "CRLF"),
            (only_here(|line| line.starts_with(BOM)), "BOM"),
            (only_here(|line| line.contains('\t')), "tabs"),
        ];
        marks.into_iter().find_map(|(applies, mark)| applies.then_some(mark))
    }

    /// They cover `shown(line)`.
    pub(super) fn tokens(&mut self, line: usize) -> &[Token] {
        if !self.tokens.contains_key(&line) {
            let start = self.parse_start(line);
            let (mut highlighter, next) = match self.parser.take() {
                Some((highlighter, next)) if next <= line && next + LOOK_BACK_LINES >= start => (highlighter, next),
                _ => (Highlighter::new(&self.path), start),
            };
            for at in next..=line {
                let tokens = highlighter.tokens(&self.shown(at));
                self.tokens.entry(at).or_insert(tokens);
            }
            self.parser = Some((highlighter, line + 1));
        }
        &self.tokens[&line]
    }

    fn parse_start(&self, line: usize) -> usize {
        if self.len() <= MAX_EXACT_LINES {
            return 0;
        }
        let is_unindented = |at: &usize| self.raw(*at).starts_with(char::is_alphabetic);
        (line.saturating_sub(LOOK_BACK_LINES)..=line).rfind(is_unindented).unwrap_or(line)
    }
}

/// Bytes that are not UTF-8 are spelt out, so that two different ones never compare as equal.
fn escaped(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
