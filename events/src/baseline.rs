//! The baseline of another agent's replay, which is a list of passages. No event holds it.

use serde::{Deserialize, Serialize};

/// One text, in the first request that has it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub thread: usize,
    /// The number of the response that was asked for.
    pub response: usize,
    pub part: String,
    /// In lines, for a readable diff of the baseline.
    pub lines: Vec<String>,
}

impl Passage {
    pub fn request(&self) -> (usize, usize) {
        (self.thread, self.response)
    }
}
