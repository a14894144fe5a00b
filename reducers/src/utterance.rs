//! What a frontend can say besides a prompt, before its text has become bodies.

use crate::context::CompactionWanted;
use crate::user_command::CommandStarted;
use crate::{Event, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Utterance {
    /// The user's own shell command. The model hears of it unless it is private.
    Command { line: String, private: bool },
    /// With what the summary should dwell on, which may be empty.
    Compact(String),
}

impl Utterance {
    pub fn to_event(&self, mut store: impl FnMut(&str) -> Text) -> Event {
        let mut unless_blank = |text: &str| (!text.trim().is_empty()).then(|| store(text));
        match self {
            Self::Compact(focus) => CompactionWanted { focus: unless_blank(focus) }.into(),
            Self::Command { line, private } => CommandStarted { line: store(line), private: *private }.into(),
        }
    }
}
