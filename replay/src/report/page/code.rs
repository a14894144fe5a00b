//! Code and patches, with their syntax colours.

use std::fmt::Write;

use jar_describe::highlight::{Class, Highlighter, Token};
use rayon::prelude::*;
use serde::Serialize;

/// Grammars are slow. What follows this much stays plain, so that an export stays quick.
const MAX_COLOURED_BYTES: usize = 512 << 10;

#[derive(Serialize)]
pub(super) struct Code {
    text: String,
    /// For each line its runs, as in `3k1p`: a length in UTF-16 units, which the script counts in, and an ink.
    /// Commas part the lines.
    #[serde(skip_serializing_if = "String::is_empty")]
    colours: String,
    #[serde(skip)]
    language_or_path: String,
    #[serde(skip)]
    is_patch: bool,
}

/// Colours as many as the allowance covers, beginning with the first.
pub(super) fn colour(mut all: Vec<&mut Code>) {
    let mut bytes = 0;
    all.retain(|code| {
        let is_wanted = bytes < MAX_COLOURED_BYTES && !code.language_or_path.is_empty();
        bytes += if is_wanted { code.text.len() } else { 0 };
        is_wanted
    });
    all.into_par_iter().for_each(Code::colour);
}

impl Code {
    pub(super) fn block(text: String, language: &str) -> Self {
        Self { text, colours: String::new(), language_or_path: language.into(), is_patch: false }
    }

    pub(super) fn patch(text: String, path: &str) -> Self {
        Self { is_patch: true, ..Self::block(text, path) }
    }

    fn colour(&mut self) {
        let fresh = Highlighter::new(&self.language_or_path);
        let mut new_side = fresh.clone();
        // Removed lines are read on from where they begin, and leave no mark on the lines that replace them.
        let mut old_side = None;
        let mut lines = Vec::new();
        for line in self.text.split('\n') {
            lines.push(match line.split_at_checked(1) {
                _ if !self.is_patch => runs(line, &mut new_side),
                Some(("-", code)) => format!("1p{}", runs(code, old_side.get_or_insert_with(|| new_side.clone()))),
                Some(("+" | " ", code)) => {
                    old_side = None;
                    format!("1p{}", runs(code, &mut new_side))
                }
                Some(("@", _)) => {
                    (new_side, old_side) = (fresh.clone(), None);
                    String::new()
                }
                _ => String::new(),
            });
        }
        self.colours = lines.join(",");
    }
}

fn runs(line: &str, highlighter: &mut Highlighter) -> String {
    let (mut runs, mut start) = (String::new(), 0);
    for Token { end, class } in highlighter.tokens(line) {
        let _ = write!(runs, "{}{}", line[start..end].encode_utf16().count(), ink(class));
        start = end;
    }
    runs
}

/// The style sheet has a class for each.
fn ink(class: Class) -> char {
    match class {
        Class::Plain => 'p',
        Class::Comment => 'c',
        Class::String => 's',
        Class::Constant => 'n',
        Class::Keyword => 'k',
        Class::Function => 'f',
        Class::Type => 't',
        Class::Removed => 'r',
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_line_does_not_colour_those_that_replace_it() {
        let mut patch = Code::patch("@@ -1 +1 @@\n-/* 🦀\n+return".into(), "a.rs");
        colour(vec![&mut patch]);
        assert_eq!(patch.colours, ",1p5c,1p6k");
    }

    #[test]
    fn what_follows_the_allowance_stays_plain() {
        let mut large = Code::block("x".repeat(MAX_COLOURED_BYTES), "rust");
        let mut late = Code::block("return".into(), "rust");
        colour(vec![&mut large, &mut late]);
        assert!(!large.colours.is_empty() && late.colours.is_empty());
    }
}
