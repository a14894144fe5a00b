//! A session as a reader wants it: turns that hold calls, what failed, which call changed which file, and one verdict on
//! the checks. The viewer, the page and the summary all show this. It holds numbers of events, and none of their words.

mod fold;
mod runs;
mod verdict;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use jar_events::Text;
use jar_events::turn::Ending;
use jar_reducers::state::checks::{Check, Checks};
use jar_reducers::tools::reading::End;
use runs::Circumstances;
pub use runs::{Delegate, Run};
use serde::Serialize;
pub use verdict::{Standing, Verdict};

use crate::{count, figures};

/// Every event of the session is given to [`Self::take`], in order.
#[derive(Default)]
pub struct Outline {
    /// One for each event.
    entries: Vec<Entry>,
    times_ms: Vec<i64>,
    turns: Vec<Turn>,
    calls: Vec<Call>,
    failures: Vec<u64>,
    files: BTreeMap<String, Vec<Touch>>,
    context: Vec<ContextSize>,
    /// The events that made the context smaller.
    cut_seqs: Vec<u64>,
    checks: Checks,
    circumstances: Circumstances,
    is_of_delegate: bool,
    answer_seq: Option<u64>,
    cwd: String,
    pending: fold::Pending,
}

impl fmt::Debug for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outline").field("seq", &self.seq()).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
struct Entry {
    role: Role,
    /// The place among the calls of the one that it belongs to.
    call: Option<u32>,
}

/// What an event is to a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Prompt,
    Answer,
    Call,
    Result,
    Change,
    Failure,
    Other,
    /// Hidden until it is asked for.
    Bookkeeping,
}

/// A prompt, and all that happened until the model was given the next.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub first_seq: u64,
    pub last_seq: u64,
    /// `None` for what came before any prompt. One that had to wait lies in the turn before.
    pub prompt: Option<Asked>,
    /// Where the prompt entered the context.
    pub delivered_seq: Option<u64>,
    /// Its part of [`Outline::calls`].
    pub calls: Range<usize>,
    pub failures: u64,
    /// How many different paths its calls changed.
    pub files: u64,
    /// The model's last words in it.
    pub answer_seq: Option<u64>,
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug)]
pub struct Asked {
    pub seq: u64,
    pub text: Text,
}

/// A tool call, a command of the user's, or a command inside a script.
#[derive(Clone, Debug)]
pub struct Call {
    pub seq: u64,
    /// Equal to `seq` for a script's command.
    pub result_seq: Option<u64>,
    pub end: Option<End>,
    /// The events that hold its changes.
    pub change_seqs: Vec<u64>,
    /// For a poll, the call that started its command.
    pub polled_seq: Option<u64>,
    /// For a command that outlasted its call, the result of the poll that saw it end, and how it did.
    pub later_end: Option<(u64, End)>,
    is_delegation: bool,
}

/// One change to one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The event that records it.
    pub seq: u64,
    /// `None` for a change from outside, by a hook or by a restore.
    pub call_seq: Option<u64>,
    /// The call may not have made it.
    pub is_uncertain: bool,
}

/// The tokens of a request, as its provider counted them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextSize {
    pub seq: u64,
    pub tokens: u64,
    /// The context has been compacted or folded since.
    pub is_outdated: bool,
}

impl Outline {
    /// The last event taken.
    pub fn seq(&self) -> u64 {
        self.entries.len() as u64
    }

    fn entry(&self, seq: u64) -> Option<Entry> {
        self.entries.get(usize::try_from(seq).ok()?.checked_sub(1)?).copied()
    }

    pub fn role(&self, seq: u64) -> Role {
        self.entry(seq).map_or(Role::Other, |entry| entry.role)
    }

    /// In order, and with no event between them.
    pub fn turns(&self) -> &[Turn] {
        &self.turns
    }

    /// The place among the turns of the one that holds this event.
    pub fn turn_of(&self, seq: u64) -> Option<usize> {
        self.entry(seq)?;
        self.turns.partition_point(|turn| turn.first_seq <= seq).checked_sub(1)
    }

    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The call that this event is, is the result of, or records the changes of.
    pub fn call_of(&self, seq: u64) -> Option<&Call> {
        self.calls.get(self.entry(seq)?.call? as usize)
    }

    /// If this event is a poll, the call that started its command. A job's number tells a reader nothing.
    pub fn polled_by(&self, seq: u64) -> Option<u64> {
        self.call_of(seq).filter(|call| call.seq == seq)?.polled_seq
    }

    /// In order. A call fails at its result.
    pub fn failures(&self) -> &[u64] {
        &self.failures
    }

    pub fn changes_to(&self, path: &str) -> &[Touch] {
        self.files.get(path).map_or(&[], Vec::as_slice)
    }

    /// Every path that was ever changed, sorted.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[Touch])> {
        self.files.iter().map(|(path, touches)| (path.as_str(), touches.as_slice()))
    }

    /// A response without a count is left out, so none is 0.
    pub fn context(&self) -> &[ContextSize] {
        &self.context
    }

    /// The last known size at or before an event.
    pub fn context_at(&self, seq: u64) -> Option<ContextSize> {
        let size = *self.context[..self.context.partition_point(|size| size.seq <= seq)].last()?;
        let next_cut = self.cut_seqs.get(self.cut_seqs.partition_point(|cut_seq| *cut_seq < size.seq));
        Some(ContextSize { is_outdated: next_cut.is_some_and(|cut_seq| *cut_seq <= seq), ..size })
    }

    /// Each command's last run, in the order of those runs.
    pub fn checks(&self) -> Vec<Check> {
        self.checks.list()
    }

    /// The model's last words.
    pub fn answer(&self) -> Option<u64> {
        self.answer_seq
    }

    /// Whether it gave work to workers or subagents.
    pub fn has_delegated(&self) -> bool {
        self.circumstances.delegations > 0
    }

    /// The directory that the session last worked in. Empty if that is unknown.
    pub fn cwd(&self) -> &str {
        &self.cwd
    }
}

impl Turn {
    /// As in `12 calls, 2 failures, 3 files changed, interrupted`. It may be empty.
    pub fn tally(&self) -> String {
        let mut parts = Vec::new();
        for (number, noun, rest) in
            [(self.calls.len() as u64, "call", ""), (self.failures, "failure", ""), (self.files, "file", " changed")]
        {
            if number > 0 {
                parts.push(count(number, noun) + rest);
            }
        }
        match self.ending {
            None | Some(Ending::Done) => {}
            Some(ending) => parts.push(crate::ending(ending).into()),
        }
        parts.join(", ")
    }
}

impl Call {
    pub fn is_failed(&self) -> bool {
        self.end.as_ref().is_some_and(is_failure)
    }

    pub fn outcome(&self) -> String {
        match (&self.later_end, &self.end) {
            (Some((seq, end)), _) if is_failure(end) => format!("{} at event {seq}", crate::calls::end(end)),
            (Some((_, end)), _) | (None, Some(end)) => crate::calls::end(end),
            (None, None) => "no result".into(),
        }
    }
}

/// A call that was cut off counts, and one that the user stopped or refused does not.
fn is_failure(end: &End) -> bool {
    *end != End::Exited(0) && matches!(end, End::Exited(_) | End::Failed | End::TimedOut | End::Unknown)
}

impl fmt::Display for ContextSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remark = if self.is_outdated { ", before a compaction" } else { "" };
        write!(f, "{} tokens{remark}", figures::tokens(self.tokens))
    }
}
