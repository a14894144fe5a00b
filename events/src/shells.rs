//! The events of background shells.

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::message::CallId;

/// Counted from 1 along the branch, and shown as `s1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[display("s{_0}")]
pub struct ShellId(pub u32);

impl ShellId {
    /// `s1`, or just `1`.
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix('s').unwrap_or(text).parse().ok().map(Self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It ends by itself, like a build.
    #[default]
    Task,
    /// It runs until it is stopped, like a server.
    Service,
}

/// It follows the `tool_call` of `call`. If that call fails, there is no such shell after all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellStarted {
    pub id: ShellId,
    pub call: CallId,
    pub name: Option<Text>,
    pub command: Text,
    pub purpose: Purpose,
    /// The model hears of a match and of the exit without asking.
    pub notify: bool,
    /// The command is not known to only read.
    pub may_write: bool,
}

/// A line matched the watch pattern. No other is reported until a wait asks for one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellMatched {
    pub id: ShellId,
    pub line: Text,
}

/// The shell is to end. An input when the user or the driver wants that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellStopped {
    pub id: ShellId,
    pub by: Stopper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopper {
    Model,
    User,
    ReadOnlyPhase,
    SessionEnd,
}

/// The shell and all that it started are gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellEnded {
    pub id: ShellId,
    pub end: ShellEnd,
    /// The tail that was kept.
    pub output: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShellEnd {
    Exited(i32),
    Signalled(i32),
    Stopped,
    /// Its output says why.
    NotStarted,
    /// Its end is not in this history: jar died, or a branch began before it.
    Lost,
}

/// The open `shell` call waits for a match, for the end, or for the timer that this event sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellAwaited {
    pub id: ShellId,
}

/// The lines of a running shell that the open `shell` call asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellRead {
    pub id: ShellId,
    pub output: Text,
    /// Kept lines that come before `output`.
    pub earlier_lines: u64,
}

/// A call showed the model how the shell stands, so no notice need say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellSeen {
    pub id: ShellId,
}
