//! What a query asks for, as clauses that a text meets or does not.

use super::words::{Word, Words, is_unspaced, stem};

/// They make a question of the other words, and say nothing of what it is about.
const FILLERS: &str = "a about after again all also am an and any are aren as at be because been before being but by \
    can could couldn did didn do does doesn doing don for from get got had has have how i if in into is isn it its \
    just ll me my no not of on or our re s should so some t than that the their them then there these they this those \
    to too us ve very was wasn we went were what when where whether which while who why will with would you your";
/// So few words may be a name or a message, and count for more where they stand together.
const MAX_ADJACENT_WORDS: usize = 4;
/// No ending that the stemmer takes off is longer.
const MAX_ENDING_BYTES: usize = 8;
pub(super) const MAX_JOINED_PARTS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Pattern {
    /// A word or a part, in any form.
    Forms { word: String, stem: String },
    /// A word or a part that begins so.
    Prefix(String),
    /// Whole words, one after the other.
    Phrase(Vec<String>),
    /// The same, where each may also be a part of an identifier.
    Compound(Vec<String>),
    /// Parts of one identifier that spell `word` in a row, as `open` and `ai` do `openai`, however it was `typed`.
    Joined { word: String, typed: Vec<String> },
}

pub(super) fn may_be_joined(parts: &[String]) -> bool {
    (2..=MAX_JOINED_PARTS).contains(&parts.len()) && !is_spelt_out(parts)
}

/// Encoded data has every letter as a part, and would spell any word.
pub(super) fn is_spelt_out(parts: &[String]) -> bool {
    parts.iter().filter(|part| part.len() == 1).count() > 1
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Clause {
    /// Any of them meets it.
    pub patterns: Vec<Pattern>,
    pub need: Need,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Need {
    Required,
    Wanted,
    /// It raises a text that meets another clause.
    Bonus,
}

impl Pattern {
    fn forms(word: &str) -> Self {
        Self::Forms { word: word.into(), stem: stem(word) }
    }

    /// Every term that [`Self::fit`] takes begins with one of these, and with only one.
    pub(super) fn beginnings(&self) -> Vec<String> {
        match self {
            Self::Forms { word, stem } if stem.len() < 3 => vec![word.clone()],
            Self::Forms { word, stem } => {
                let mut all = vec![stem.clone()];
                // As in `copi` and `copy`, `hope` and `hoping`, `possibl` and `possibility`.
                for (ending, written) in [("i", "y"), ("e", "i"), ("bl", "bil")] {
                    all.extend(stem.strip_suffix(ending).map(|base| format!("{base}{written}")));
                }
                if !all.iter().any(|beginning| word.starts_with(beginning)) {
                    all.push(word.clone());
                }
                all
            }
            Self::Prefix(prefix) => vec![prefix.clone()],
            Self::Phrase(_) | Self::Compound(_) | Self::Joined { .. } => Vec::new(),
        }
    }

    /// How well a word fits, if it has one of the [`Self::beginnings`].
    pub(super) fn fit(&self, term: &str) -> Option<Fit> {
        match self {
            Self::Forms { word, .. } if word == term => Some(Fit::Same),
            Self::Forms { stem: wanted, .. } => {
                let may_be = wanted.len() >= 3 && term.len() <= wanted.len() + MAX_ENDING_BYTES;
                if may_be && stem(term) == *wanted { Some(Fit::Related) } else { None }
            }
            Self::Prefix(_) => Some(Fit::Same),
            Self::Phrase(_) | Self::Compound(_) | Self::Joined { .. } => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Same,
    Related,
}

fn spelt(text: &str, word: &Word) -> String {
    let mut term = String::new();
    word.spell(text, &mut term);
    term
}

pub(super) fn whole_words(text: &str) -> Vec<String> {
    Words::of(text).filter(|word| !word.is_part).map(|word| spelt(text, &word)).collect()
}

/// What lies between double quotes, and what lies between blanks outside them. True for the first.
fn pieces(text: &str) -> Vec<(&str, bool)> {
    let mut pieces = Vec::new();
    for (number, part) in text.split(['"', '“', '”']).enumerate() {
        match number % 2 {
            0 => pieces.extend(part.split_whitespace().map(|piece| (piece, false))),
            _ => pieces.push((part, true)),
        }
    }
    pieces
}

#[derive(Default)]
struct Clauses(Vec<Clause>);

impl Clauses {
    fn add(&mut self, need: Need, patterns: Vec<Pattern>) {
        let clause = Clause { patterns, need };
        if !self.0.contains(&clause) {
            self.0.push(clause);
        }
    }

    fn require(&mut self, text: &str) {
        let words = whole_words(text);
        if !words.is_empty() {
            self.add(Need::Required, vec![Pattern::Phrase(words)]);
        }
    }

    /// Nothing says where its words end, so each two characters in a row are taken for one.
    fn add_unspaced(&mut self, text: &str) {
        let characters = whole_words(text);
        for pair in characters.windows(characters.len().clamp(1, 2)) {
            self.add(Need::Wanted, vec![Pattern::Phrase(pair.into())]);
        }
    }

    fn add_prefix(&mut self, text: &str) {
        let mut words = whole_words(text);
        let Some(last) = words.pop() else { return };
        if !words.is_empty() {
            self.add(Need::Wanted, vec![Pattern::Compound(words)]);
        }
        self.add(Need::Wanted, vec![Pattern::Prefix(last)]);
    }

    /// A word, or an identifier however it is written: `retry_after`, `retryAfter` or `retry-after`.
    fn add_identifier(&mut self, text: &str) {
        let (words, mut parts) = (whole_words(text), Vec::new());
        let mut all = Words::of(text).peekable();
        while let Some(word) = all.next() {
            if word.is_part || !all.peek().is_some_and(|next| next.is_part) {
                parts.push(spelt(text, &word));
            }
        }
        if parts.is_empty() {
            return;
        }
        let mut patterns = vec![Pattern::forms(&words.concat())];
        if parts.concat() != words.concat() {
            patterns.push(Pattern::forms(&parts.concat()));
        }
        if words.len() > 1 && words != parts {
            patterns.push(Pattern::Phrase(words));
        }
        if parts.len() > 1 {
            patterns.push(Pattern::Compound(parts.clone()));
        }
        patterns.push(Pattern::Joined { word: parts.concat(), typed: parts });
        self.add(Need::Wanted, patterns);
    }
}

/// Each word and phrase, as it was typed.
pub(super) fn exact(text: &str) -> Vec<Clause> {
    let mut clauses = Clauses::default();
    for (piece, _) in pieces(text) {
        clauses.require(piece);
    }
    clauses.0
}

pub(super) fn ranked(text: &str) -> Vec<Clause> {
    let (mut clauses, mut fillers) = (Clauses::default(), Clauses::default());
    for (piece, is_quoted) in pieces(text) {
        if is_quoted {
            clauses.require(piece);
            continue;
        }
        for run in runs(piece) {
            if run.starts_with(is_unspaced) {
                clauses.add_unspaced(run);
            } else if run.ends_with('*') {
                clauses.add_prefix(run);
            } else {
                let into = if is_filler(run) { &mut fillers } else { &mut clauses };
                into.add_identifier(run);
            }
        }
    }
    if clauses.0.is_empty() {
        clauses = fillers;
    }
    let words = whole_words(text);
    if pieces(text).len() > 1 && (2..=MAX_ADJACENT_WORDS).contains(&words.len()) && !text.contains(['"', '*']) {
        clauses.add(Need::Bonus, vec![Pattern::Compound(words)]);
    }
    clauses.0
}

/// Cuts where the script changes between spaced and unspaced, and at an apostrophe.
fn runs(piece: &str) -> Vec<&str> {
    let mut runs = Vec::new();
    for mut rest in piece.split(['\'', '’']) {
        while !rest.is_empty() {
            let begins_unspaced = rest.starts_with(is_unspaced);
            let end = rest.find(|character| is_unspaced(character) != begins_unspaced).unwrap_or(rest.len());
            runs.push(&rest[..end]);
            rest = &rest[end..];
        }
    }
    runs
}

fn is_filler(text: &str) -> bool {
    matches!(&whole_words(text)[..], [word] if FILLERS.split(' ').any(|filler| filler == word))
}
