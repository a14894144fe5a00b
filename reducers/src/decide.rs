//! From an input to the events and effects that follow from it.

use crate::routing::{self, Reason};
use crate::step::{Decision, Effect, Step};
use crate::turn::{recover, retry, rules};
use crate::{Bodies, Event, MissingBody, State, apply, context, side, user_command};

/// Runs the rules on `input`, which arrived at `time_ms`. The decision's events follow the input in the journal.
pub fn decide(state: &State, time_ms: i64, input: &Event, bodies: &dyn Bodies) -> Result<Decision, MissingBody> {
    let mut step = Step::new(state.clone(), bodies);
    apply(&mut step.state, time_ms, input);
    let was_active = state.turn.is_active();
    match input {
        Event::Opened(opened) => recover::close_open_work(&mut step, opened),
        Event::ModelsSet(_) => routing::reroute(&mut step, Reason::Chosen),
        Event::Prompt(_) | Event::Proceed(_) if !was_active => rules::begin(&mut step),
        Event::ModelFailed(failed) if context::after_failure(&mut step, failed) => {}
        Event::ModelFailed(failed) => retry::after_failure(&mut step, failed),
        Event::Interrupt(_) if state.is_busy() => step.perform(Effect::Cancel),
        Event::CommandStarted(started) => user_command::start(&mut step, started),
        Event::CommandFinished(finished) => {
            if let Some(running) = state.commands.iter().find(|running| running.seq == finished.started_seq) {
                user_command::finish(&mut step, &running.started, finished);
            }
        }
        Event::SideResponse(response) => {
            if let Some(open) = state.side_calls.iter().find(|open| open.seq == response.request_seq) {
                routing::after_side_call(&mut step, response);
                side::answered(&mut step, *open, response);
            }
        }
        _ => {}
    }
    rules::advance(&mut step);
    step.finish()
}
