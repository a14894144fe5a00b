//! Tool calls.

mod args;

pub use args::*;
use serde::{Deserialize, Serialize};

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Error,
    TimedOut,
    Interrupted,
    /// It never started.
    NotRun,
    /// It started, and jar died before it ended.
    Unknown,
}
