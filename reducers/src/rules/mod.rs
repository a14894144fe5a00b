//! Every rule: from an input to the events and effects that follow from it.

pub mod acts;
mod cards;
pub mod commit;
pub mod consult;
mod context;
pub(crate) mod corrections;
mod diff;
pub(crate) mod effects;
mod environment;
pub(crate) mod goal;
pub mod hooks;
mod pairing;
pub mod permissions;
pub mod plan;
pub mod review_load;
pub mod routing;
pub mod shells;
mod side;
pub(crate) mod step;
mod suggest;
mod tasks;
mod tools;
mod turn;
pub mod utterance;
pub mod workers;

use self::consult::{review, stuck};
use self::context::compact;
use self::pairing::{checkpoint, watch};
use self::step::Step;
pub use self::turn::repair::{next_repair, repair_for};
use self::turn::{recover, repair, retry};
use self::workers::as_worker::{self, reporting};
use self::workers::{control, hold, reports};
use jar_events::conversation::{ResultNoted, Timing, Topic};
use jar_events::diff::Baseline;
use jar_events::routing::Reason;
use jar_events::tools::ToolResult;
use jar_events::turn::ModelFailed;
use jar_events::user_command::CommandFinished;
use jar_events::{Bodies, Event, MissingBody};

use crate::wording::Phrase;
use crate::{Decision, Effect, State, apply};

/// Runs the rules on `input`, which arrived at `time_ms`. The decision's events follow the input in the journal.
pub fn decide(state: &State, time_ms: i64, input: &Event, bodies: &dyn Bodies) -> Result<Decision, MissingBody> {
    let mut step = Step::new(state.clone(), bodies);
    apply(&mut step.state, time_ms, input);
    if matches!(input, Event::Note(_) | Event::StatusReported(_)) {
        return step.finish();
    }
    react(&mut step, state, input);
    shells::react(&mut step, state, input);
    let fired_seq = if let Event::TimerFired(timer) = input { Some(timer.set_seq) } else { None };
    hold::release_if_due(&mut step, fired_seq);
    as_worker::release_if_halted(&mut step);
    turn::advance(&mut step);
    checkpoint::open_wanted(&mut step);
    watch::ask_if_due(&mut step);
    workers::pass_on_rights(&mut step);
    reporting::report_if_at_rest(&mut step);
    shells::stop_writers_if_read_only(&mut step);
    step.finish()
}

/// `before` is the state without the input.
fn react(step: &mut Step, before: &State, input: &Event) {
    match input {
        Event::Opened(opened) => {
            if opened.takes_over {
                environment::take_over(step, before);
            }
            recover::close_open_work(step, opened);
            watch::opened(step);
            workers::opened(step);
        }
        Event::Configured(_) => pairing::configured(step, before.policy.pair.mode),
        Event::ModelsSet(_) => routing::reroute(step, Reason::Chosen),
        Event::Prompt(prompt) => {
            goal::prompted(step);
            if prompt.timing == Timing::Steer || !before.turn.is_active() {
                cards::dismiss_all(step);
            }
            pairing::prompted(step);
            turn::wake(step);
        }
        Event::Proceed(_) => turn::wake(step),
        Event::Interrupt(_) if before.turn.is_active() || before.is_busy() => {
            cards::dismiss_all(step);
            step.perform(Effect::Cancel);
        }
        Event::ModelResponse(response) => {
            repair::after_response(step, before, response);
            turn::end_if_refused(step, response);
        }
        Event::ModelFailed(_) if as_worker::tries_again(&step.state) => {}
        Event::ModelFailed(failed) => request_failed(step, failed),
        Event::Snapshot(snapshot) => {
            goal::observe(step, snapshot);
            watch::observe(step, before, snapshot);
        }
        Event::BaselineSet(set) if set.baseline == Baseline::Checkpoint => watch::measure(step),
        Event::SnapshotFailed(_) => watch::failed(step),
        Event::ToolResult(result) => call_finished(step, before, result),
        Event::HooksFinished(finished) => hooks::finished(step, before, finished),
        Event::ConsultWanted(wanted) => consult::wanted(step, &wanted.wish),
        Event::ReviewMaterial(material) => review::gathered(step, before, material),
        Event::ConsultAnswered(answered) => consult::answered(step, before, answered),
        Event::WorkerReported(reported) => {
            reports::heard(step, reported);
            turn::wake_for_news(step);
        }
        Event::WorkerRequested(requested) => {
            control::requested(step, requested);
            turn::wake_for_news(step);
        }
        Event::Typing(_) => turn::wake_for_news(step),
        Event::TimerFired(timer) => {
            compact::timer_fired(step, before, timer.set_seq);
            reports::timer_fired(step, timer.set_seq);
            goal::timer_fired(step, timer.set_seq);
        }
        Event::Assigned(_) => as_worker::assigned(step),
        Event::Ordered(ordered) => as_worker::ordered(step, before, &ordered.order),
        Event::Silent(silent) => as_worker::silent(step, silent),
        Event::PairRequested(requested) => pairing::requested(step, requested.action),
        Event::DiffRead(read) => watch::diff_read(step, read),
        Event::Answer(answer) => {
            if let Some(card) = before.card() {
                cards::answered(step, card, answer);
            }
        }
        Event::PlanRequested(requested) => plan::requested(step, &requested.action),
        Event::GoalRequested(requested) => goal::requested(step, &requested.action),
        Event::TasksEdited(edited) => tasks::edited(step, edited),
        Event::CommitProposed(_) => commit::proposed(step),
        Event::CommitFinished(finished) => commit::finished(step, before, finished),
        Event::CommandStarted(started) => {
            step.perform(Effect::UserCommand { seq: step.state.seq, line: step.read(started.line) });
        }
        Event::CommandFinished(finished) => command_finished(step, before, finished),
        Event::SideResponse(response) => {
            if let Some(open) = before.side_calls.iter().find(|open| open.seq == response.request_seq) {
                routing::after_side_call(step, response);
                side::answered(step, *open, response);
            }
        }
        _ => {}
    }
}

fn command_finished(step: &mut Step, before: &State, finished: &CommandFinished) {
    let Some(running) = before.commands.iter().find(|running| running.seq == finished.started_seq) else { return };
    if !running.started.private {
        let command = &step.read(running.started.line);
        step.notify_later(Topic::UserCommand, Phrase::UserCommand { command, output: &step.read(finished.output) });
    }
}

fn request_failed(step: &mut Step, failed: &ModelFailed) {
    if step.state.turn.halt.is_some() {
        recover::keep_what_was_seen(step, &failed.partial);
    }
    let is_mended = repair::after_failure(step, failed) || context::after_failure(step, failed);
    if !is_mended {
        retry::after_failure(step, failed);
    }
}

fn call_finished(step: &mut Step, before: &State, result: &ToolResult) {
    let Some(call) = before.turn.call(&result.id) else { return };
    if let Some(text) = call.diagnostics {
        step.emit(ResultNoted { id: call.id.clone(), text });
    }
    diff::note_losses(step, &call.id);
    if call.charge.is_some() {
        pairing::note_load(step, result);
    }
    stuck::observe(step, call, result);
}
