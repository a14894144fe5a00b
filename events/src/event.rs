//! The kinds of event, and their encoding as named MessagePack.

use crate::{Text, unpack};

/// The version of every kind's payload. A change that an older jar cannot read needs a new kind or a new version.
pub const PAYLOAD_VERSION: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("event kind `{kind}` (version {version}) was written by a newer jar")]
    Newer { kind: String, version: u8 },
    #[error("a `{kind}` event cannot be decoded: {source}")]
    Malformed { kind: &'static str, source: unpack::Malformed },
}

macro_rules! events {
    ($($kind:literal => $module:ident::$name:ident $(<$text:ty>)?,)*) => {
        /// A fact. Inputs and the decisions made from them are both events; [`Origin`] tells them apart.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Event {
            $($name(crate::$module::$name $(<$text>)?),)*
            /// A kind from a newer jar that is marked as safe to carry along.
            Unknown { kind: String, payload: Vec<u8> },
        }

        impl Event {
            pub const KINDS: &[&str] = &[$($kind),*];

            pub fn kind(&self) -> &str {
                match self {
                    $(Self::$name(_) => $kind,)*
                    Self::Unknown { kind, .. } => kind,
                }
            }

            pub fn encode(&self) -> Vec<u8> {
                let encoded = match self {
                    $(Self::$name(payload) => rmp_serde::to_vec_named(payload),)*
                    Self::Unknown { payload, .. } => Ok(payload.clone()),
                };
                encoded.expect("payloads are plain data, which always encodes")
            }

            pub fn decode(kind: &str, version: u8, ignorable: bool, payload: &[u8]) -> Result<Self, DecodeError> {
                match (kind, version) {
                    $(($kind, PAYLOAD_VERSION) => unpack::named(payload)
                        .map(Self::$name)
                        .map_err(|source| DecodeError::Malformed { kind: $kind, source }),)*
                    _ if ignorable => Ok(Self::Unknown { kind: kind.into(), payload: payload.into() }),
                    _ => Err(DecodeError::Newer { kind: kind.into(), version }),
                }
            }
        }

        $(impl From<crate::$module::$name $(<$text>)?> for Event {
            fn from(payload: crate::$module::$name $(<$text>)?) -> Self {
                Self::$name(payload)
            }
        })*
    };
}

events! {
    "opened" => setup::Opened,
    "configured" => setup::Configured,
    "environment" => environment::Environment,
    "model_chosen" => models::ModelChosen,
    "models_set" => routing::ModelsSet,
    "routed" => routing::Routed,
    "stepped_aside" => routing::SteppedAside,
    "role_switched" => routing::RoleSwitched,
    "prompt" => conversation::Prompt,
    "withdrawn" => conversation::Withdrawn,
    "proceed" => turn::Proceed,
    "prefix_set" => conversation::PrefixSet,
    "notice" => conversation::Notice,
    "delivered" => conversation::Delivered,
    "model_request" => turn::ModelRequest,
    "model_response" => turn::ModelResponse,
    "model_failed" => turn::ModelFailed,
    "repaired" => repair::Repaired,
    "images_replaced" => repair::ImagesReplaced,
    "retry_scheduled" => turn::RetryScheduled,
    "timer_fired" => turn::TimerFired,
    "snapshot_wanted" => diff::SnapshotWanted,
    "snapshot" => diff::Snapshot,
    "snapshot_failed" => diff::SnapshotFailed,
    "baseline_set" => diff::BaselineSet,
    "tool_call" => tools::ToolCall,
    "tool_result" => tools::ToolResult,
    "card_opened" => cards::CardOpened,
    "answer" => cards::Answer<Text>,
    "card_closed" => cards::CardClosed,
    "permitted" => permissions::Permitted,
    "plan_requested" => plan::PlanRequested,
    "plan_changed" => plan::Plan,
    "tasks_edited" => tasks::TasksEdited,
    "tasks_changed" => tasks::Tasks,
    "goal_requested" => goal::GoalRequested,
    "goal_changed" => goal::GoalChanged,
    "pair_requested" => pairing::PairRequested,
    "pairing_changed" => pairing::Pairing,
    "result_noted" => conversation::ResultNoted,
    "load_acknowledged" => review_load::Acknowledged,
    "load_measured" => review_load::LoadMeasured,
    "typing" => pairing::Typing,
    "diff_read" => pairing::DiffRead,
    "interrupt" => turn::Interrupt,
    "turn_ended" => turn::TurnEnded,
    "folded" => context::Folded,
    "overflowed" => context::Overflowed,
    "compaction_wanted" => context::CompactionWanted,
    "compacted" => conversation::Compacted,
    "notice_queued" => conversation::NoticeQueued,
    "notice_dropped" => conversation::NoticeDropped,
    "command_started" => user_command::CommandStarted,
    "command_finished" => user_command::CommandFinished,
    "shell_started" => shells::ShellStarted,
    "shell_matched" => shells::ShellMatched,
    "shell_stopped" => shells::ShellStopped,
    "shell_ended" => shells::ShellEnded,
    "shell_awaited" => shells::ShellAwaited,
    "shell_read" => shells::ShellRead,
    "shell_seen" => shells::ShellSeen,
    "side_request" => side::SideRequest,
    "side_response" => side::SideResponse,
    "consult_wanted" => consult::ConsultWanted,
    "review_begun" => consult::ReviewBegun,
    "review_material" => consult::ReviewMaterial,
    "consult_started" => consult::ConsultStarted,
    "consult_answered" => consult::ConsultAnswered,
    "opinion" => consult::Opinion,
    "reviewed" => consult::Reviewed,
    "streak" => consult::Streak,
    "publish_approved" => consult::PublishApproved,
    "answer_inferred" => consult::AnswerInferred,
    "worker_started" => workers::Assignment,
    "worker_ordered" => workers::WorkerOrdered,
    "worker_reported" => workers::WorkerReported,
    "worker_changed" => workers::WorkerChanged,
    "worker_news" => workers::WorkerNews,
    "worker_requested" => workers::WorkerRequested,
    "call_held" => workers::CallHeld,
    "posted" => workers::Posted,
    "mail_read" => workers::MailRead,
    "assigned" => workers::Assigned,
    "ordered" => workers::Ordered,
    "reported" => workers::Reported,
    "result_given" => workers::WorkResult,
    "silent" => workers::Silent,
    "request_abandoned" => workers::RequestAbandoned,
    "tools_listed" => external::ToolsListed,
    "diagnosed" => external::Diagnosed,
    "status_reported" => external::StatusReported,
    "hooks_set" => hooks::HooksSet,
    "hooks_started" => hooks::HooksStarted,
    "hooks_finished" => hooks::HooksFinished,
    "suggested" => suggest::Suggested,
    "commit_proposed" => commit::CommitProposed,
    "commit_drafted" => commit::CommitDrafted,
    "commit_finished" => commit::CommitFinished,
    "spent" => usage::Spent,
    "rate_limits" => usage::RateLimits,
    "note" => note::Note,
    "imported" => foreign::Imported,
    "edits_rebuilt" => edits::EditsRebuilt,
    "foreign" => foreign::Foreign,
    "lost" => lost::Lost,
}

impl Event {
    /// The files that it changed.
    pub fn file_changes(&self) -> &[crate::diff::FileChange] {
        match self {
            Self::Snapshot(snapshot) => &snapshot.changes,
            Self::EditsRebuilt(rebuilt) => &rebuilt.changes,
            _ => &[],
        }
    }

    /// Whether a jar that does not know this kind may skip it.
    pub fn is_ignorable(&self) -> bool {
        matches!(
            self,
            Self::Foreign(_) | Self::Note(_) | Self::RateLimits(_) | Self::StatusReported(_) | Self::Unknown { .. }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It came from outside, and begins a step.
    Input,
    /// The rules derived it from the step's input.
    Decided,
    /// Another agent recorded it. It is applied and never judged.
    Imported,
}

/// An event at its place in a session.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    /// Counted from 1 along the branch.
    pub seq: u64,
    pub time_ms: i64,
    pub origin: Origin,
    pub event: Event,
}
