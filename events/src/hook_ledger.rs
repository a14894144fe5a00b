//! What one hook of a recorded agent leaves for the next. No event holds it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::message::CallId;
use crate::tasks::TaskStatus;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// A response may not arrive while calls are open, and hooks announce parallel calls one by one. So each call
    /// waits here, and enters the journal together with its result.
    pub running: Vec<Running>,
    /// A hook failed since the last snapshot, so a call may have gone unseen.
    pub has_gap: bool,
    /// That of the agent itself, not of a subagent.
    pub model: Option<Model>,
    pub todos: Vec<Todo>,
    /// A prompt came while calls of the agent's own had not ended.
    pub has_waiting_prompt: bool,
    pub transcripts: Option<Transcripts>,
    /// The agent's own file, which not every hook names.
    pub file: Option<PathBuf>,
    /// The worktree in which the agent itself last wrote, if it is not the one in which it began.
    pub worktree: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub call: Call,
    pub started_ms: i64,
    /// A snapshot came right before it, and no other call has written since.
    pub is_alone: bool,
    /// The top of the worktree that it works in, if it may write.
    #[serde(default)]
    pub checkout: Option<PathBuf>,
}

impl Ledger {
    pub fn is_any_writing(&self, checkout: &Path) -> bool {
        self.running.iter().any(|running| running.checkout.as_deref() == Some(checkout))
    }

    /// Some call has written there.
    pub fn doubt_others(&mut self, checkout: &Path) {
        for other in self.running.iter_mut().filter(|other| other.checkout.as_deref() == Some(checkout)) {
            other.is_alone = false;
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    pub provider: Option<String>,
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub name: String,
    pub arguments: String,
    pub may_write: bool,
    /// The file that it names.
    pub path: Option<PathBuf>,
    /// Where the agent stood.
    #[serde(default)]
    pub cwd: PathBuf,
    pub model: Option<Model>,
    /// Its type and id. A subagent's call may outlast the turn.
    pub subagent: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Todo {
    /// The agent's own, where its tools have ids.
    #[serde(default)]
    pub id: Option<String>,
    #[serde(alias = "step", alias = "subject")]
    pub content: String,
    #[serde(default)]
    pub status: TaskStatus,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Transcripts {
    pub main: PathBuf,
    /// Older rows are history from before the recording, or a fork's copy of another session.
    pub since_ms: i64,
    pub cursors: BTreeMap<PathBuf, Cursor>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    pub offset: u64,
    pub counted_response: Option<String>,
}
