//! Which events have a row in the timeline. A row is named by its event, and that of a turn by the turn's first.

use std::collections::BTreeSet;

use jar_describe::outline::{Outline, Role, Turn};

use super::reading::Reading;
use crate::transcript::Way;

/// A session of no more turns and calls than this opens unfolded.
const MAX_UNFOLDED_AT_FIRST: usize = 16;

/// Which turns show their calls.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Folds {
    /// `None` until the session has been read.
    are_open: Option<bool>,
    /// By the first event of each turn that differs from the rest.
    exceptions: BTreeSet<u64>,
}

impl Folds {
    pub(super) fn settle(&mut self, outline: &Outline) {
        self.are_open.get_or_insert_with(|| {
            let prompts = outline.turns().iter().filter(|turn| turn.prompt.is_some()).count();
            prompts <= 1 || prompts + outline.calls().len() <= MAX_UNFOLDED_AT_FIRST
        });
    }

    /// What came before any prompt has no row to fold into.
    pub(super) fn is_open(&self, turn: &Turn) -> bool {
        turn.prompt.is_none() || (self.are_open == Some(true)) != self.exceptions.contains(&turn.first_seq)
    }

    pub(super) fn set(&mut self, turn: &Turn, is_open: bool) {
        if is_open == (self.are_open == Some(true)) {
            self.exceptions.remove(&turn.first_seq);
        } else {
            self.exceptions.insert(turn.first_seq);
        }
    }

    /// Folds every turn, or unfolds them if none was open.
    pub(super) fn toggle_all(&mut self) {
        let is_any_open = self.are_open == Some(true) || !self.exceptions.is_empty();
        *self = Self { are_open: Some(!is_any_open), exceptions: BTreeSet::new() };
    }
}

/// It looks only as far as the next row, so a frame costs the same in a session of any length.
pub(super) struct Rows<'a> {
    pub reading: &'a Reading,
    pub folds: &'a Folds,
    /// Every event has a row, and no turn has.
    pub is_flat: bool,
    pub head_seq: u64,
    /// A hidden event that was asked for.
    pub revealed_seq: Option<u64>,
}

impl<'a> Rows<'a> {
    pub(super) fn turn_of(&self, seq: u64) -> Option<&'a Turn> {
        let outline = &self.reading.outline;
        if self.is_flat { None } else { outline.turns().get(outline.turn_of(seq)?) }
    }

    /// The turn whose own row this is.
    pub(super) fn turn_at(&self, seq: u64) -> Option<&'a Turn> {
        self.turn_of(seq).filter(|turn| turn.first_seq == seq && turn.prompt.is_some())
    }

    fn folded_around(&self, seq: u64) -> Option<&'a Turn> {
        self.turn_of(seq).filter(|turn| !self.folds.is_open(turn))
    }

    /// In an unfolded turn.
    fn has_row(&self, seq: u64) -> bool {
        let Reading { outline, notes, .. } = self.reading;
        let is_worth_one = match outline.call_of(seq) {
            Some(call) => call.seq == seq,
            None => outline.role(seq) != Role::Bookkeeping,
        };
        self.is_flat || is_worth_one || self.revealed_seq == Some(seq) || notes.has(seq) || self.turn_at(seq).is_some()
    }

    fn at_or_before(&self, seq: u64) -> Option<u64> {
        (1..=seq).rev().find_map(|seq| match self.folded_around(seq) {
            Some(turn) => Some(turn.first_seq),
            None => self.has_row(seq).then_some(seq),
        })
    }

    /// The row that stands for an event: its own, its call's, its turn's, or else the one before.
    pub(super) fn holding(&self, seq: u64) -> Option<u64> {
        let is_own = self.folded_around(seq).is_some() || self.has_row(seq);
        match self.reading.outline.call_of(seq) {
            Some(call) if !is_own => self.at_or_before(call.seq),
            _ => self.at_or_before(seq),
        }
    }

    pub(super) fn beside(&self, row: u64, way: Way) -> Option<u64> {
        match way {
            Way::Up => self.at_or_before(row.checked_sub(1)?),
            Way::Down => {
                let last_seq = self.folded_around(row).map_or(row, |turn| turn.last_seq);
                (last_seq + 1..=self.head_seq).find(|seq| self.has_row(*seq))
            }
        }
    }

    /// At most `height` rows, with `current` as near to the middle as the ends allow.
    pub(super) fn around(&self, current: Option<u64>, height: usize) -> Vec<u64> {
        let from =
            |way| std::iter::successors(self.beside(current.unwrap_or(0), way), move |row| self.beside(*row, way));
        let after: Vec<_> = from(Way::Down).take(height).collect();
        let room = (height / 2).max(height.saturating_sub(after.len() + 1));
        let mut rows: Vec<_> = from(Way::Up).take(room).collect();
        rows.reverse();
        rows.extend(current.into_iter().chain(after));
        rows.truncate(height);
        rows
    }

    /// The position that shows all that a row stands for.
    pub(super) fn position_of(&self, row: u64) -> u64 {
        match self.turn_at(row) {
            Some(turn) if self.folds.is_open(turn) => prompt_shown_at(turn),
            Some(turn) => turn.last_seq,
            None if self.is_flat => row,
            None => call_shown_at(row, &self.reading.outline),
        }
    }
}

pub(super) fn prompt_shown_at(turn: &Turn) -> u64 {
    turn.delivered_seq.unwrap_or(turn.first_seq)
}

/// The end of the call that begins at `seq`, or else `seq`. An import's edits may come just after their result.
pub(super) fn call_shown_at(seq: u64, outline: &Outline) -> u64 {
    let Some(call) = outline.call_of(seq).filter(|call| call.seq == seq) else { return seq };
    let result_seq = call.result_seq.unwrap_or(seq);
    if call.change_seqs.contains(&(result_seq + 1)) { result_seq + 1 } else { result_seq }
}
