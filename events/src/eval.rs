//! A line in the ledger of an unfinished evaluation. No event holds it.

use jar_hash::SessionId;
use serde::{Deserialize, Serialize};

use crate::usage::Totals;

/// A try that is to be made.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub subject: usize,
    pub arm: usize,
    /// From 1.
    pub run: u64,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed(String),
    /// It says nothing of the arm, and is made again.
    NotJudged(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub slot: Slot,
    pub verdict: Verdict,
    pub session: Option<SessionId>,
    pub steps: u64,
    pub duration_ms: u64,
    pub totals: Totals,
}

impl Entry {
    pub fn new(slot: Slot) -> Self {
        let (session, steps, duration_ms, totals) = Default::default();
        Self { slot, verdict: Verdict::NotJudged(String::new()), session, steps, duration_ms, totals }
    }

    pub fn is_judged(&self) -> bool {
        !matches!(self.verdict, Verdict::NotJudged(_))
    }
}
