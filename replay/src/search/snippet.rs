//! Meets the clauses of a query with a text itself, and cuts out the place where most of them stand.

use jar_reducers::plain::one_line;

use super::clauses::{Clause, Need, Pattern, may_be_joined};
use super::words::{Word, Words};

const BEFORE_BYTES: usize = 50;
const COLUMNS: usize = 160;
/// Words that lie this close are shown together.
const NEAR_BYTES: usize = 100;

pub(super) struct Met {
    /// For each clause.
    pub clauses: Vec<bool>,
    offset: usize,
}

/// Follows one pattern through a text.
struct Follower<'a> {
    clause: usize,
    pattern: &'a Pattern,
    beginnings: Vec<String>,
    /// For each number of its first words, the offset at which they last began and the position at which they ended.
    begun: Vec<Option<(usize, u32)>>,
    /// The latest parts in a row that a joined word holds.
    parts: Vec<String>,
}

impl Follower<'_> {
    /// Where the pattern began, if it ends with this word.
    fn take(&mut self, word: &Word, term: &str) -> Option<usize> {
        let (terms, takes_parts) = match self.pattern {
            Pattern::Phrase(_) if word.is_part => return None,
            Pattern::Phrase(terms) => (terms, false),
            Pattern::Compound(terms) => (terms, true),
            Pattern::Joined { word: joined, .. } => return self.take_part(joined, word, term),
            single => {
                let may_fit = self.beginnings.iter().any(|beginning| term.starts_with(beginning));
                return if may_fit { single.fit(term).map(|_| word.bytes.start) } else { None };
            }
        };
        self.begun.resize(terms.len(), None);
        for at in (0..terms.len()).rev().filter(|at| terms[*at] == term) {
            let start = match at.checked_sub(1).map(|before| self.begun[before]) {
                None => word.bytes.start,
                Some(Some((start, end))) if end + 1 == word.position || (takes_parts && end == word.position) => start,
                Some(_) => continue,
            };
            self.begun[at] = Some((start, word.position));
        }
        self.begun.last_mut()?.take().map(|(start, _)| start)
    }

    fn take_part(&mut self, joined: &str, word: &Word, term: &str) -> Option<usize> {
        if !word.is_part || !joined.contains(term) {
            self.parts.clear();
            return None;
        }
        self.parts.push(term.into());
        let mut endings = (0..self.parts.len()).map(|first| &self.parts[first..]);
        endings.find(|parts| may_be_joined(parts) && parts.concat() == joined).map(|_| word.bytes.start)
    }
}

/// `None` unless `text` meets one clause, and all that are required.
pub(super) fn meet(clauses: &[Clause], text: &str) -> Option<Met> {
    let mut followers = Vec::new();
    for (clause, Clause { patterns, .. }) in clauses.iter().enumerate() {
        for pattern in patterns {
            let beginnings = pattern.beginnings();
            followers.push(Follower { clause, pattern, beginnings, begun: Vec::new(), parts: Vec::new() });
        }
    }
    let (mut last_met, mut most, mut offset) = (vec![None; clauses.len()], 0, 0);
    let mut term = String::new();
    for word in Words::of(text) {
        word.spell(text, &mut term);
        for follower in &mut followers {
            let Some(start) = follower.take(&word, &term) else { continue };
            last_met[follower.clause] = Some(start);
            let near = last_met.iter().flatten().filter(|other| start.abs_diff(**other) <= NEAR_BYTES);
            if near.clone().count() > most {
                (most, offset) = (near.clone().count(), near.min().copied().unwrap_or(start));
            }
        }
        if most == clauses.len() {
            break;
        }
    }
    let met = Vec::from_iter(last_met.iter().map(Option::is_some));
    let has_required = clauses.iter().zip(&met).all(|(clause, is_met)| *is_met || clause.need != Need::Required);
    if most > 0 && has_required { Some(Met { clauses: met, offset }) } else { None }
}

impl Met {
    pub(super) fn snippet(&self, text: &str) -> String {
        let mut from = text.floor_char_boundary(self.offset.saturating_sub(BEFORE_BYTES));
        if from > 0 {
            from += text[from..self.offset].find(char::is_whitespace).unwrap_or(0);
        }
        one_line(&text[from..text.floor_char_boundary(from + 8 * COLUMNS)], COLUMNS)
    }
}
