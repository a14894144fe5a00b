//! Starts calls in order: those that only read run together, and one that may write runs alone.

use super::{HostCall, OpenCall, Progress, Status, ToolCall, ToolResult, Verdict, parse};
use crate::diff::SnapshotWanted;
use crate::review_load;
use crate::rules::Rule;
use crate::step::{Effect, Step};

pub(crate) fn dispatch(step: &mut Step) {
    while !step.state.turn.calls.iter().any(OpenCall::is_writing)
        && let Some(open) = step.state.turn.calls.iter().find(|call| !call.is_running()).cloned()
        && open.progress != Progress::Snapshotting
    {
        match understand(step, &open) {
            Err(reason) => close(step, &open, Verdict::Invalid, Status::Error, &reason),
            Ok(call) if !call.may_write() => run(step, &open, call, Verdict::Reads),
            Ok(_) if step.state.turn.calls.iter().any(OpenCall::is_running) => return,
            Ok(call) => start_change(step, &open, call),
        }
    }
}

fn understand(step: &mut Step, open: &OpenCall) -> Result<HostCall, String> {
    let offered =
        step.state.conversation.prefix.as_ref().map(|prefix| prefix.set.tool_names.clone()).unwrap_or_default();
    if !offered.contains(&open.name) {
        return Err(step.say("call.unknown", &[("name", &open.name), ("tools", &offered.join(", "))]));
    }
    let arguments = step.read(open.arguments);
    parse(&open.name, &arguments)
        .map_err(|error| step.say("call.malformed", &[("name", &open.name), ("error", &error)]))
}

fn start_change(step: &mut Step, open: &OpenCall, call: HostCall) {
    match open.progress {
        Progress::Waiting if step.follows(Rule::Snapshots) => {
            let path = call.written_path().map(str::to_owned);
            let scan = path.is_none() || !step.state.turn.scanned;
            step.emit(SnapshotWanted { call: open.id.clone(), scan });
            step.perform(Effect::Snapshot { scan, path });
        }
        Progress::SnapshotFailed(reason) => {
            let reason = step.read(reason);
            let text = step.say("call.no_snapshot", &[("reason", &reason)]);
            close(step, open, Verdict::Skipped, Status::NotRun, &text);
        }
        _ => run(step, open, call, Verdict::Writes),
    }
}

fn run(step: &mut Step, open: &OpenCall, call: HostCall, verdict: Verdict) {
    let charge = review_load::price(step, &call);
    step.emit(ToolCall { charge, ..intent(open, verdict) });
    step.perform(Effect::RunTool { id: open.id.clone(), call });
}

fn intent(open: &OpenCall, verdict: Verdict) -> ToolCall {
    ToolCall { id: open.id.clone(), name: open.name.clone(), arguments: open.arguments, verdict, charge: None }
}

fn close(step: &mut Step, open: &OpenCall, verdict: Verdict, status: Status, text: &str) {
    step.emit(intent(open, verdict));
    let output = step.write(text);
    step.emit(ToolResult::plain(open, status, output));
}

/// Answers a call that has not started, so that the next request pairs it.
pub(crate) fn skip(step: &mut Step, open: &OpenCall) {
    let text = step.say("call.skipped", &[]);
    close(step, open, Verdict::Skipped, Status::NotRun, &text);
}

/// A call whose snapshot is under way stays open until that arrives, so that no effect outlives its turn.
pub(crate) fn skip_waiting_calls(step: &mut Step) {
    for open in step.state.turn.calls.clone() {
        if !open.is_running() && open.progress != Progress::Snapshotting {
            skip(step, &open);
        }
    }
}
