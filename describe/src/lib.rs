//! A session in words for people, shared by the timeline, progress output and the TUI. No rule reads them.

pub mod arriving;
pub mod attachments;
pub mod calls;
mod cards;
mod changes;
pub mod effort;
mod events;
pub mod figures;
pub mod filter;
pub mod health;
pub mod highlight;
pub mod hooks;
pub mod inventory;
pub mod outline;
pub mod refusals;
pub mod results;
pub mod setbacks;

pub use calls::call;
pub use cards::{card, choice, grant, permission, plan};
pub use changes::{REBUILT_DIFF, change, losses};
pub use events::event;
use jar_events::checks::Outcome;
use jar_events::consult::{Opinion, OpinionStatus};
use jar_events::goal::{GoalStatus, Pause};
use jar_events::plan::PlanStatus;
use jar_events::shells::ShellEnd;
use jar_events::turn::Ending;
use jar_events::workers::WorkerStatus;
use jar_reducers::plain::one_line;
use jar_reducers::state::checks::Check;
use jar_reducers::state::review_load::Tier;
use jar_reducers::state::workers::Worker;

pub use crate::figures::{count, duration};

const MAX_COLUMNS: usize = 160;

/// As in `w1 (explore, idle): find the parser`.
pub fn worker(worker: &Worker, prompt: &str) -> String {
    one_line(&format!("{} ({}, {}): {prompt}", worker.id(), worker.kind(), worker_status(worker.standing)), MAX_COLUMNS)
}

/// What stands above an opinion's text, as in `review by codex, sent to the model`.
pub fn opinion(Opinion { subject, standing, reviewer, .. }: &Opinion) -> String {
    let by = reviewer.as_ref().map(|reviewer| format!(" by {reviewer}")).unwrap_or_default();
    one_line(&format!("{}{by}, {}", subject.name(), opinion_status(*standing)), MAX_COLUMNS)
}

pub fn ending(ending: Ending) -> &'static str {
    match ending {
        Ending::Done => "done",
        Ending::HandedOver => "handed over to the user",
        Ending::Truncated => "the answer hit the model's output limit",
        Ending::Refused => "the model refused",
        Ending::Failed => "the model request failed",
        Ending::NoModel => "no model is configured",
        Ending::TooLarge => "the request is larger than the model's window",
        Ending::NotCompacted => "the context could not be summarised",
        Ending::Interrupted => "interrupted",
        Ending::TimedOut => "the time limit was reached",
        Ending::MaxTurns => "the turn limit was reached",
        Ending::MaxCost => "the cost limit was reached",
        Ending::ByHook => "a hook stopped it",
    }
}

pub fn shell_end(end: ShellEnd) -> String {
    match end {
        ShellEnd::Exited(code) => format!("exited with code {code}"),
        ShellEnd::Signalled(signal) => format!("was killed by signal {signal}"),
        ShellEnd::Stopped => "was stopped".into(),
        ShellEnd::NotStarted => "could not be started".into(),
        ShellEnd::Lost => "ended with an earlier jar process".into(),
    }
}

/// How a check last ended, and whether that still holds.
pub fn check(check: &Check) -> String {
    let outcome = match (check.outcome, check.exit_code) {
        (Outcome::Failed, Some(code)) => format!("failed with exit {code}"),
        (Outcome::Failed, None) => "failed".into(),
        (Outcome::Passed, _) => "passed".into(),
        (Outcome::TimedOut, _) => "timed out".into(),
        (Outcome::Unknown, _) => "outcome unknown".into(),
    };
    let stale = if check.files_changed_after { "; files changed afterwards" } else { "" };
    format!("{outcome} at event {}, {}{stale}", check.seq, count(check.runs, "run"))
}

/// How heavy the review load is. JSON has names of its own.
pub fn tier(tier: Tier) -> &'static str {
    match tier {
        Tier::Quiet => "light",
        Tier::Soft => "growing",
        Tier::Due => "due",
        Tier::Blocked => "full",
    }
}

pub fn plan_status(status: PlanStatus) -> &'static str {
    match status {
        PlanStatus::None => "off",
        PlanStatus::Drafting => "drafting (read-only)",
        PlanStatus::Submitted => "submitted (read-only)",
        PlanStatus::Approved => "approved",
    }
}

pub fn goal_status(status: GoalStatus, pause: Option<Pause>) -> &'static str {
    match (status, pause) {
        (GoalStatus::Implementing, _) => "implementing",
        (GoalStatus::Auditing, _) => "auditing",
        (GoalStatus::Complete, _) => "complete",
        (_, Some(Pause::Failure)) => "paused by a failure",
        (_, Some(Pause::Planning)) => "paused for planning",
        (_, Some(Pause::Blocked)) => "paused until you help",
        (_, Some(Pause::Rounds)) => "paused after its automatic rounds",
        (GoalStatus::Paused, _) => "paused",
    }
}

pub fn worker_status(status: WorkerStatus) -> &'static str {
    match status {
        WorkerStatus::Starting => "starting",
        WorkerStatus::Working => "working",
        WorkerStatus::Asking => "asking",
        WorkerStatus::Pausing => "pausing",
        WorkerStatus::Paused => "paused",
        WorkerStatus::CutOff => "cut off",
        WorkerStatus::Idle => "idle",
        WorkerStatus::Failed => "failed",
        WorkerStatus::Conflicted => "in conflict",
        WorkerStatus::Killed => "killed",
        WorkerStatus::Stopped => "stopped",
        WorkerStatus::Discarded => "discarded",
    }
}

pub fn opinion_status(status: OpinionStatus) -> &'static str {
    match status {
        OpinionStatus::Sent => "sent to the model",
        OpinionStatus::Shown => "shown only",
        OpinionStatus::Stale => "too late to send",
        OpinionStatus::Failed => "failed",
        OpinionStatus::Skipped => "not run",
    }
}
