//! How a command fails: a cause, next steps, and the exit code that scripts rely on.

use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// The run failed, a replay diverged, or a file is no session.
    Failed = 1,
    Usage = 2,
    /// The store is damaged, newer than this jar, or cannot be written.
    Store = 3,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub exit: Exit,
    pub cause: String,
    pub hints: Vec<String>,
}

pub(crate) type Outcome<T = Exit> = Result<T, Failure>;

impl Failure {
    pub(crate) fn new(exit: Exit, cause: impl Display) -> Self {
        Self { exit, cause: cause.to_string(), hints: Vec::new() }
    }

    pub(crate) fn hint(mut self, next_step: impl Display) -> Self {
        self.hints.push(next_step.to_string());
        self
    }
}
