//! From an input to the events and effects that follow from it.

use crate::step::{Decision, Effect, Step};
use crate::turn::{recover, retry, rules};
use crate::{Bodies, Event, MissingBody, State, apply};

/// Runs the rules on `input`, which arrived at `time_ms`. The decision's events follow the input in the journal.
pub fn decide(state: &State, time_ms: i64, input: &Event, bodies: &dyn Bodies) -> Result<Decision, MissingBody> {
    let mut step = Step::new(state.clone(), bodies);
    apply(&mut step.state, time_ms, input);
    let was_active = state.turn.is_active();
    match input {
        Event::Opened(opened) => recover::close_open_work(&mut step, opened),
        Event::Prompt(_) | Event::Proceed(_) if !was_active => rules::begin(&mut step),
        Event::ModelFailed(failed) => retry::after_failure(&mut step, failed),
        Event::Interrupt(_) if was_active => step.perform(Effect::Cancel),
        _ => {}
    }
    rules::advance(&mut step);
    step.finish()
}
