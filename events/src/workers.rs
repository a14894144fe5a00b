//! What a parent and its workers tell each other.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::consult::Severity;
use crate::diff::{Capture, FileChange};
use crate::message::CallId;
use crate::permissions::Grant;
use crate::settings::PermissionMode;
use crate::skills::Source;
use crate::turn::Ending;
use crate::usage::Totals;
use crate::{SessionPoint, Text};

/// Counted from 1 along the parent's branch, and written `w1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(transparent)]
#[display("w{_0}")]
pub struct WorkerId(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Context {
    /// It knows only its task, and changes nothing.
    #[default]
    Fresh,
    /// It knows the parent's conversation, and changes nothing.
    Fork,
    /// It knows the parent's conversation, and changes a copy of the files.
    Worktree,
    /// Like `Worktree`, but the copy is only for running things, and none of it is ever applied.
    #[schemars(skip)]
    Copy,
}

/// The `worker_started` event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub worker: WorkerId,
    pub preset: Option<Preset>,
    pub context: Context,
    pub prompt: Text,
    /// A role, or the model that the parent was using.
    pub model: String,
    pub tools: Vec<String>,
    pub skills: Vec<String>,
    /// What a worktree starts from.
    pub base: Option<Capture>,
    pub git_head: Option<String>,
    /// The name of the user's preset, in place of `preset`.
    #[serde(default)]
    pub own_preset: Option<String>,
    /// That preset's prompt.
    #[serde(default)]
    pub briefing: Option<Text>,
}

impl Assignment {
    pub fn preset_name(&self) -> Option<&str> {
        self.own_preset.as_deref().or(self.preset.map(Preset::name))
    }

    /// Its preset, or else its context.
    pub fn kind(&self) -> &str {
        self.preset_name().unwrap_or(self.context.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerOrdered {
    pub worker: WorkerId,
    pub order: Order,
    pub rights: Rights,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Begin, go on, change course, or take this as the answer to a question.
    Work {
        message: Option<Message>,
        is_ballot: bool,
    },
    Pause {},
    CancelTool {},
    /// Its driver ends at once, without waiting for anything.
    Kill {},
    /// Something to know, which starts no turn. Without a text, only the rights have changed.
    Inform {
        text: Option<Text>,
    },
    /// The outcome of the `discuss` call that the worker reported at `report_seq`.
    Reply {
        report_seq: u64,
        text: Text,
        is_error: bool,
    },
}

/// A worker takes each message once, so that one which a crash may have lost can be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub seq: u64,
    pub text: Text,
}

/// The most that the parent's mode allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub is_read_only: bool,
    pub mode: PermissionMode,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerReported {
    pub worker: WorkerId,
    /// The worker's own event. `None` for what only its driver can say.
    pub at: Option<SessionPoint>,
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// A driver has taken its session, or a new branch of its parent has found how far it had come.
    Started {
        worktree: Option<String>,
    },
    Progress {
        text: Text,
    },
    Question {
        text: Text,
        obeyed_seq: u64,
    },
    Discuss {
        arguments: Text,
    },
    Stalled {
        silent_ms: u64,
    },
    Settled(Box<Settlement>),
    Failed {
        reason: Text,
    },
    Merged {},
    Conflicted {},
}

/// A worker has come to rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settlement {
    /// The parent's last order that it had heard by then.
    pub obeyed_seq: u64,
    pub ending: Ending,
    pub result: WorkResult,
    /// In its worktree.
    pub files: Vec<FileChange>,
    /// Since it began.
    pub totals: Totals,
}

/// Also the `result_given` event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkResult {
    pub status: WorkStatus,
    pub summary: Text,
    pub findings: Vec<WorkFinding>,
    /// Counted from 1.
    pub ballot: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorkStatus {
    #[default]
    Done,
    Blocked,
    Failed,
    #[schemars(skip)]
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkFinding {
    pub severity: Severity,
    pub location: Text,
    pub text: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerChanged {
    pub worker: WorkerId,
    pub standing: WorkerStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerStatus {
    #[default]
    Starting,
    Working,
    /// It waits for its parent's answer, until the timer of this event.
    Asking,
    /// It was told to pause, and has not come to rest yet.
    Pausing,
    Paused,
    /// Its driver died, and the model has not heard of that.
    CutOff,
    Idle,
    Failed,
    /// Its changes could not be applied.
    Conflicted,
    Killed,
    Stopped,
    Discarded,
}

/// The user's own use of the `worker` tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerRequested {
    pub arguments: Text,
}

/// A call waits for workers, and no other starts until it is released.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallHeld {
    pub call: CallId,
    /// `None` releases it.
    pub until: Option<Until>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// Of this worker, or of any.
    News {
        worker: Option<WorkerId>,
    },
    Rest {
        worker: WorkerId,
    },
    /// `hired` were started for this vote, and end with it.
    Ballots {
        voters: Vec<WorkerId>,
        hired: Vec<WorkerId>,
    },
}

/// A worker, or else the parent.
pub type Member = Option<WorkerId>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Posted {
    /// Counted from 1, and written `d1`.
    pub number: u64,
    /// The question that it answers, or its own number.
    pub thread: u64,
    pub from: Member,
    pub to: Vec<Member>,
    pub text: Text,
    /// The finished threads that make room for it.
    pub evicts: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MailRead {
    pub by: Member,
    pub numbers: Vec<u64>,
}

/// A worker's first own event. A fork keeps its parent's conversation, and none of its work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assigned {
    pub from: SessionPoint,
    pub assignment: Assignment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ordered {
    pub from: SessionPoint,
    pub order: Order,
    pub rights: Rights,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reported {
    pub report: Report,
}

/// A worker's driver has seen no event and no output for this long.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silent {
    pub for_ms: u64,
}

/// The request under way has hung, and is cancelled in order to be sent again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestAbandoned {}

impl Context {
    /// As it is stored, and as `delegate` takes it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it works in a directory of its own.
    pub fn has_own_files(self) -> bool {
        matches!(self, Self::Worktree | Self::Copy)
    }

    pub fn role(self) -> &'static str {
        match self {
            Self::Fresh => "scout",
            Self::Fork | Self::Copy => "reviewer",
            Self::Worktree => "worker",
        }
    }
}

impl WorkStatus {
    /// As it is stored, and as `report` takes it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl WorkerStatus {
    /// It runs, or waits for the answer to a question.
    pub fn is_mid_turn(self) -> bool {
        self.is_running() || self == Self::Asking
    }

    /// A report will come without any further order.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Starting | Self::Working | Self::Pausing)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Preset {
    Explore,
    Librarian,
    Advisor,
    Debugger,
    Reviewer,
    Task,
}

/// A preset from a file of the user's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnPreset<T> {
    pub name: String,
    pub description: T,
    pub prompt: T,
    pub source: Source,
    pub context: Context,
    /// As `--model` takes it, or `inherit`.
    pub model: Option<String>,
    /// `None` is all.
    pub tools: Option<Vec<String>>,
    pub denied: Vec<String>,
    pub skills: Vec<String>,
}

impl<T> OwnPreset<T> {
    pub fn map<U>(self, mut store: impl FnMut(T) -> U) -> OwnPreset<U> {
        let Self { name, description, prompt, source, context, model, tools, denied, skills } = self;
        let (description, prompt) = (store(description), store(prompt));
        OwnPreset { name, description, prompt, source, context, model, tools, denied, skills }
    }

    /// An entry is a tool, a beginning with `*`, or an MCP server as in `mcp__docs`.
    pub fn allows(&self, tool: &str) -> bool {
        let names_it = |entry: &String| match entry.strip_suffix('*') {
            Some(beginning) => tool.starts_with(beginning),
            None => tool.strip_prefix(entry.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with("__")),
        };
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(names_it)) && !self.denied.iter().any(names_it)
    }
}

impl Preset {
    pub const ALL: [Self; 6] =
        [Self::Explore, Self::Librarian, Self::Advisor, Self::Debugger, Self::Reviewer, Self::Task];

    /// As it is stored, and as `delegate` takes it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The `worker_news` event: something that the parent's model must hear.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerNews {
    pub worker: WorkerId,
    pub text: Text,
}
