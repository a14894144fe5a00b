//! Events in words for people: one printable line each, shared by the timeline, progress output and the TUI.

use crate::cards::Choice;
pub use crate::cards::words::{card, checkpoint, permission};
use crate::consult::Opinion;
use crate::diff::{Author, Doubt, FileChange, FileStatus, Restore, Snapshot};
use crate::message::{Block, Failure};
use crate::plain::one_line;
use crate::shells::{ShellArgs, ShellEnd};
use crate::team::{Report, Standing, WorkStatus, Worker, WorkerReported};
use crate::tools::{self, Call, HostCall, Status, ToolCall, ToolResult, Verdict, WorkflowCall};
use crate::turn::{Ending, Halt, ModelFailed, ModelResponse};
use crate::{Bodies, Event, MissingBody, Text};

const MAX_COLUMNS: usize = 160;
const MAX_FILES_NAMED: usize = 4;
/// Goes with every diff of an import.
pub const REBUILT_DIFF: &str = "Rebuilt from edit calls, not from snapshots. Changes made by commands are missing, \
    and a file that no call showed whole appears in fragments, without its real line numbers.";

/// What happened, or `None` for an event that is only bookkeeping.
pub fn event(event: &Event, bodies: &dyn Bodies) -> Result<Option<String>, MissingBody> {
    let line = match event {
        Event::Opened(opened) => format!("opened by jar {}", opened.jar_version),
        Event::Imported(imported) => format!("imported from {} session {}", imported.agent, imported.source_id),
        Event::ModelChosen(chosen) => format!("using {}", chosen.route),
        Event::Routed(routed) => routed.describe(),
        Event::SteppedAside(aside) => format!("{} steps aside for {}", aside.model, duration(aside.for_ms)),
        Event::Prompt(prompt) => format!("user: {}{}", bodies.text(prompt.text)?, images(prompt.images.len())),
        Event::Withdrawn(withdrawn) => format!("user took back the prompt at {}", withdrawn.prompt_seq),
        Event::Proceed(_) => "user asked to carry on".into(),
        Event::Notice(notice) => format!("notice: {}", untagged(&bodies.text(notice.text)?)),
        Event::ModelResponse(response) => format!("model: {}", said(response, bodies)?),
        Event::ModelFailed(failed) => failed_request(failed, bodies)?,
        Event::RetryScheduled(retry) => format!("retry {} in {}", retry.retry, duration(retry.delay_ms)),
        Event::Snapshot(snapshot) => return Ok(changes(snapshot).map(|line| one_line(&line, MAX_COLUMNS))),
        Event::EditsRebuilt(rebuilt) => format!("changed, going by the call: {}", files(&rebuilt.changes)),
        Event::SnapshotFailed(failed) => format!("snapshot failed: {}", bodies.text(failed.reason)?),
        Event::ToolCall(started) => verdict(started, bodies)?,
        Event::ToolResult(result) => outcome(result, bodies)?,
        Event::Interrupt(interrupt) if interrupt.cause == Halt::Timeout => "time ran out".into(),
        Event::Interrupt(_) => "user interrupted".into(),
        Event::TurnEnded(ended) => format!("turn ended: {}", ending(ended.ending)),
        Event::Compacted(compacted) => format!("context compacted: {}", untagged(&bodies.text(compacted.summary)?)),
        Event::CommandStarted(started) => format!("user ran: {}", bodies.text(started.line)?),
        Event::CommandFinished(finished) => format!("it printed: {}", bodies.text(finished.output)?),
        Event::ShellStarted(started) => format!("shell {} started: {}", started.id, bodies.text(started.command)?),
        Event::ShellMatched(matched) => format!("shell {} matched: {}", matched.id, bodies.text(matched.line)?),
        Event::ShellEnded(ended) => format!("shell {} {}", ended.id, shell_end(ended.end)),
        Event::Folded(marks) => {
            format!("context folded: tool results before event {} are omitted", marks.results_before_seq)
        }
        Event::Overflowed(_) => "the provider refused the size of the request".into(),
        Event::CompactionWanted(_) => "compaction asked for".into(),
        Event::SideResponse(side) if side.failure.is_some() => format!("side call failed: {}", bodies.text(side.text)?),
        Event::ConsultStarted(started) => format!("{}: asking {}", started.cause.subject().name(), started.reviewer),
        Event::Opinion(given) => format!("{}: {}", opinion(given), bodies.text(given.text)?),
        Event::Assignment(task) => {
            format!("{} started ({}): {}", task.worker, task.context.name(), bodies.text(task.prompt)?)
        }
        Event::Assigned(assigned) => {
            format!("worker {} of session {}", assigned.assignment.worker, assigned.from.session)
        }
        Event::WorkerReported(reported) => return worker_report(reported, bodies),
        Event::WorkerChanged(changed) if changed.standing == Standing::Working => return Ok(None),
        Event::WorkerChanged(changed) => format!("{} is {}", changed.worker, changed.standing.name()),
        Event::RequestAbandoned(_) => "the request hangs, and is abandoned".into(),
        Event::Posted(posted) => {
            let from = posted.from.map_or("parent".into(), |worker| worker.to_string());
            format!("d{} from {from}: {}", posted.number, bodies.text(posted.text)?)
        }
        Event::ToolsListed(listed) => {
            format!("the MCP server {} offers {}", listed.server, count(listed.tools.len() as u64, "tool"))
        }
        Event::CardOpened(opened) => format!("a {} card waits for the user", opened.card.kind()),
        Event::Answer(answer) if answer.choice == Choice::Reply => "user answered".into(),
        Event::Answer(answer) => format!("user answered: {}", answer.choice.name()),
        Event::Plan(plan) => format!("plan: {}", plan.standing()),
        Event::Tasks(tasks) => format!("tasks: {} of {} done", tasks.progress().0, tasks.progress().1),
        Event::GoalChanged(changed) => match changed.goal {
            Some(goal) => format!("goal: {}, round {}: {}", goal.standing(), goal.round, bodies.text(goal.text)?),
            None => "goal: dropped".into(),
        },
        Event::Acknowledged(_) => "review load acknowledged".into(),
        Event::LoadMeasured(measured) => format!("review load: {} points", measured.points),
        Event::Pairing(pairing) if pairing.watch.is_stopped => {
            "stopped watching the files, after repeated failures".into()
        }
        Event::Note(note) => format!("note on event {}: {}", note.about_seq, bodies.text(note.text)?),
        Event::CommitFinished(finished) => match &finished.commit {
            Some(commit) => format!("user committed {commit:.10}: {}", bodies.text(finished.message)?),
            None => format!("commit failed: {}", bodies.text(finished.output)?),
        },
        Event::Lost(_) => "lost to damage".into(),
        Event::Unknown { kind, .. } => format!("`{kind}`, an event from a newer jar"),
        Event::Configured(_)
        | Event::ModelsSet(_)
        | Event::RoleSwitched(_)
        | Event::Environment(_)
        | Event::PrefixSet(_)
        | Event::Delivered(_)
        | Event::ModelRequest(_)
        | Event::TimerFired(_)
        | Event::SnapshotWanted(_)
        | Event::BaselineSet(_)
        | Event::NoticeQueued(_)
        | Event::ShellStopped(_)
        | Event::ShellAwaited(_)
        | Event::ShellRead(_)
        | Event::ShellSeen(_)
        | Event::SideRequest(_)
        | Event::SideResponse(_)
        | Event::ConsultWanted(_)
        | Event::ReviewBegun(_)
        | Event::ReviewMaterial(_)
        | Event::ConsultAnswered(_)
        | Event::Reviewed(_)
        | Event::Streak(_)
        | Event::PublishApproved(_)
        | Event::AnswerInferred(_)
        | Event::WorkerOrdered(_)
        | Event::WorkerNews(_)
        | Event::WorkerRequested(_)
        | Event::CallHeld(_)
        | Event::MailRead(_)
        | Event::Ordered(_)
        | Event::Reported(_)
        | Event::WorkResult(_)
        | Event::Silent(_)
        | Event::NoticeDropped(_)
        | Event::Diagnosed(_)
        | Event::StatusReported(_)
        | Event::Suggested(_)
        | Event::CommitProposed(_)
        | Event::CommitDrafted(_)
        | Event::CardClosed(_)
        | Event::Permitted(_)
        | Event::PlanRequested(_)
        | Event::GoalRequested(_)
        | Event::TasksEdited(_)
        | Event::PairRequested(_)
        | Event::Pairing(_)
        | Event::ResultNoted(_)
        | Event::Typing(_)
        | Event::DiffRead(_)
        | Event::Spent(_)
        | Event::RateLimits(_)
        | Event::Foreign(_) => return Ok(None),
    };
    Ok(Some(one_line(&line, MAX_COLUMNS)))
}

/// A tool's name and what it acts on, as in `bash cargo test`. Arguments that jar cannot read are shown as they are.
pub fn call(name: &str, arguments: &str) -> String {
    let within = |pattern: String, path: Option<String>| path.map_or(pattern.clone(), |p| format!("{pattern} in {p}"));
    let subject = match tools::parse(name, arguments) {
        Ok(Call::Host(HostCall::Read(read))) => {
            read.offset.map_or(read.path.clone(), |line| format!("{}:{line}", read.path))
        }
        Ok(Call::Host(HostCall::Write(write))) => write.path,
        Ok(Call::Host(HostCall::Edit(edit))) => edit.path,
        Ok(Call::Host(HostCall::Bash(bash))) if bash.background.is_some() => format!("start {}", bash.command),
        Ok(Call::Host(HostCall::Bash(bash))) => bash.command,
        Ok(Call::Host(HostCall::Grep(grep))) => within(grep.pattern, grep.path),
        Ok(Call::Host(HostCall::Find(find))) => within(find.pattern, find.path),
        Ok(Call::Host(HostCall::Ls(ls))) => ls.path.unwrap_or_else(|| ".".into()),
        Ok(Call::Host(HostCall::Recall(recall))) => [recall.call_id, recall.query].into_iter().flatten().collect(),
        Ok(Call::Workflow(WorkflowCall::Todo(todo))) => {
            format!("{:?} {}", todo.action, todo.id.unwrap_or_default()).to_lowercase()
        }
        Ok(Call::Workflow(WorkflowCall::Shell(ShellArgs::List))) => "list".into(),
        Ok(Call::Workflow(WorkflowCall::Shell(ShellArgs::On(shell, action)))) => format!("{} {shell}", action.name()),
        Ok(Call::Workflow(WorkflowCall::Ask(ask))) => ask.first_question().unwrap_or_default().into(),
        Ok(Call::Workflow(WorkflowCall::PlanSubmit(submit))) => crate::plan::outline::title(&submit.plan).into(),
        Ok(Call::Workflow(WorkflowCall::Goal(goal))) => {
            format!("{}: {}", format!("{:?}", goal.action).to_lowercase(), goal.evidence)
        }
        Ok(Call::Workflow(WorkflowCall::Checkpoint(checkpoint))) => checkpoint.summary,
        Ok(Call::Workflow(WorkflowCall::Advisor(advisor))) => advisor.question.unwrap_or_default(),
        Ok(Call::Workflow(WorkflowCall::Delegate(delegate))) => delegate.first_prompt().unwrap_or_default().into(),
        Ok(Call::Workflow(WorkflowCall::Worker(worker))) => {
            format!("{:?} {}", worker.action, worker.id.map(|id| id.text()).unwrap_or_default()).to_lowercase()
        }
        Ok(Call::Workflow(WorkflowCall::Discuss(mail))) => {
            format!("{} {}", format!("{:?}", mail.action).to_lowercase(), mail.text)
        }
        Ok(Call::Host(HostCall::LoadSkill(skill))) => skill.name,
        Ok(Call::Host(HostCall::Lsp(lsp))) => {
            let subject = lsp.symbol.or(lsp.query).map(|name| format!(" {name} in")).unwrap_or_default();
            format!("{}{subject} {}", format!("{:?}", lsp.action).to_lowercase(), lsp.path)
        }
        Ok(Call::Host(HostCall::WebFetch(fetch))) => fetch.url,
        Ok(Call::Host(HostCall::WebSearch(search))) => search.query,
        Ok(Call::Host(HostCall::External { arguments, .. })) => arguments,
        Ok(Call::Workflow(WorkflowCall::Vote(vote))) => vote.question,
        Ok(Call::Workflow(WorkflowCall::Report(report))) => report.text,
        Ok(Call::Host(HostCall::WorkerStatus(_) | HostCall::Merge(_))) | Err(_) => arguments.into(),
    };
    one_line(&format!("{name} {subject}"), MAX_COLUMNS)
}

/// As in `w1 (explore, idle): find the parser`.
pub fn worker(worker: &Worker, prompt: &str) -> String {
    one_line(&format!("{} ({}, {}): {prompt}", worker.id(), worker.kind(), worker.standing.name()), MAX_COLUMNS)
}

fn worker_report(
    WorkerReported { worker, report, .. }: &WorkerReported,
    bodies: &dyn Bodies,
) -> Result<Option<String>, MissingBody> {
    let (what, text) = match report {
        Report::Progress { text } => ("reports", *text),
        Report::Question { text, .. } => ("asks", *text),
        Report::Failed { reason } => ("failed", *reason),
        Report::Settled(settled) if settled.result.status != WorkStatus::Interrupted => {
            (settled.result.status.name(), settled.result.summary)
        }
        Report::Stalled { silent_ms } => {
            return Ok(Some(format!("{worker} has been silent for {}", duration(*silent_ms))));
        }
        _ => return Ok(None),
    };
    Ok(Some(one_line(&format!("{worker} {what}: {}", bodies.text(text)?), MAX_COLUMNS)))
}

/// What stands above an opinion's text, as in `review by codex, sent to the model`.
pub fn opinion(Opinion { subject, standing, reviewer, .. }: &Opinion) -> String {
    let by = reviewer.as_ref().map(|reviewer| format!(" by {reviewer}")).unwrap_or_default();
    one_line(&format!("{}{by}, {}", subject.name(), standing.name()), MAX_COLUMNS)
}

/// A notice without the tags that mark it, for the model, as jar's own.
pub fn untagged(notice: &str) -> &str {
    notice.strip_prefix("<jar-notice>").and_then(|rest| rest.strip_suffix("</jar-notice>")).map_or(notice, str::trim)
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

/// `1 event`, `2 events`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(ms: u64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        60_000..3_600_000 => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1000),
        _ => format!("{} h {} min", ms / 3_600_000, ms % 3_600_000 / 60_000),
    }
}

/// What a response says to the user, without its reasoning and its calls. It is not yet printable.
pub fn spoken(blocks: &[Block<Text>], bodies: &dyn Bodies) -> Result<String, MissingBody> {
    let texts = blocks.iter().filter_map(|block| match block {
        Block::Text { text, .. } => Some(bodies.text(*text)),
        _ => None,
    });
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join("\n").trim().to_owned())
}

fn said(response: &ModelResponse, bodies: &dyn Bodies) -> Result<String, MissingBody> {
    let text = spoken(&response.blocks, bodies)?;
    Ok(match response.blocks.iter().filter(|block| matches!(block, Block::ToolCall { .. })).count() {
        _ if !text.is_empty() => text,
        0 => "(no text)".into(),
        calls => format!("({})", count(calls as u64, "tool call")),
    })
}

fn images(number: usize) -> String {
    if number == 0 { String::new() } else { format!(" ({})", count(number as u64, "image")) }
}

fn failed_request(failed: &ModelFailed, bodies: &dyn Bodies) -> Result<String, MissingBody> {
    let how = if failed.failure == Failure::Interrupted { "interrupted" } else { "failed" };
    let status = failed.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    Ok(format!("request {how}{status}: {}", bodies.text(failed.message)?))
}

fn verdict(started: &ToolCall, bodies: &dyn Bodies) -> Result<String, MissingBody> {
    let label = match started.verdict {
        Verdict::Reads | Verdict::Writes | Verdict::Handled => "call",
        Verdict::Refused => "refused call",
        Verdict::Invalid => "invalid call",
        Verdict::Skipped => "skipped call",
    };
    let by = started.subagent.as_ref().map(|subagent| format!(" by {subagent}")).unwrap_or_default();
    Ok(format!("{label}{by}: {}", call(&started.name, &bodies.text(started.arguments)?)))
}

fn outcome(result: &ToolResult, bodies: &dyn Bodies) -> Result<String, MissingBody> {
    let status = match (result.status, result.exit_code) {
        (Status::Ok, _) => "ok".into(),
        (Status::Error, Some(code)) => format!("failed with exit {code}"),
        (Status::Error, None) => "failed".into(),
        (Status::TimedOut, _) => "timed out".into(),
        (Status::Interrupted, _) => "interrupted".into(),
        (Status::NotRun, _) => "not run".into(),
        (Status::Unknown, _) => "outcome unknown".to_owned(),
    };
    let took = if result.duration_ms < 1000 { String::new() } else { format!(" ({})", duration(result.duration_ms)) };
    let output = bodies.text(result.output)?;
    let colon = if output.trim().is_empty() { "" } else { ": " };
    Ok(format!("{} {status}{took}{}{colon}{output}", result.name, images(result.images.len())))
}

fn files(changes: &[FileChange]) -> String {
    let mut files: Vec<_> = changes.iter().take(MAX_FILES_NAMED).map(change).collect();
    if changes.len() > MAX_FILES_NAMED {
        files.push(format!("and {} more", changes.len() - MAX_FILES_NAMED));
    }
    files.join(", ")
}

fn changes(snapshot: &Snapshot) -> Option<String> {
    let label = match snapshot.by {
        Author::Call(_) => "changed".into(),
        Author::Outside => "changed outside".into(),
        Author::Restore(Restore::To(seq)) => format!("restored to event {seq}"),
        Author::Restore(Restore::Undo(seq)) => format!("took back the restore at event {seq}"),
        Author::Uncertain { why: Doubt::Unobserved, .. } => "changed, uncertain by whom (a call was cut off)".into(),
        Author::Uncertain { why: Doubt::Shell, .. } => "changed while a background shell ran".into(),
        Author::Uncertain { .. } => "changed, uncertain by whom (another session was at work)".to_owned(),
    };
    (!snapshot.changes.is_empty()).then(|| format!("{label}: {}", files(&snapshot.changes)))
}

/// A path and what became of it, as in `a.py (+1 -1)`.
pub fn change(file: &FileChange) -> String {
    let FileChange { path, added, removed, .. } = file;
    let content = match (file.status, file.binary, &file.renamed_from) {
        (FileStatus::Deleted, ..) => "deleted".into(),
        (FileStatus::Added, _, Some(old)) => format!("renamed from {old}"),
        (FileStatus::Added, true, _) => "new, binary".into(),
        (FileStatus::Added, false, _) => format!("new, +{added}"),
        (FileStatus::Modified, _, Some(old)) => format!("renamed from {old}, +{added} -{removed}"),
        (FileStatus::Modified, true, _) => "binary".into(),
        (FileStatus::Modified, false, _) => format!("+{added} -{removed}"),
    };
    let modes = file.modes.map(|(old, new)| format!(", mode {old:o} to {new:o}")).unwrap_or_default();
    format!("{path} ({content}{modes})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_its_name_and_subject() {
        assert_eq!(call("bash", r#"{"command":"cargo\n test"}"#), "bash cargo test");
        assert_eq!(call("read", r#"{"path":"a.py","offset":7}"#), "read a.py:7");
        assert_eq!(call("grep", r#"{"pattern":"fn","path":"src"}"#), "grep fn in src");
        assert_eq!(call("edit", "{\"path\x1b[2J"), r#"edit {"path\x1b[2J"#);
        assert_eq!(call("fetch", r#"{"url":"x"}"#), r#"fetch {"url":"x"}"#);
    }

    #[test]
    fn durations_take_the_unit_that_suits_them() {
        assert_eq!([999, 1000, 59_999, 61_000].map(duration), ["999 ms", "1.0 s", "59.9 s", "1 min 1 s"]);
        assert_eq!(duration(7_260_000), "2 h 1 min");
    }
}
