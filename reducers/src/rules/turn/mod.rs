//! What a turn does next.

pub(super) mod recover;
pub(super) mod repair;
pub(super) mod retry;

use jar_events::conversation::{Delivered, Timing, Topic};
use jar_events::goal::{GoalStatus, Pause};
use jar_events::message::Stop;
use jar_events::routing::Reason;
use jar_events::turn::{Ending, Halt, ModelRequest, ModelResponse, TurnEnded};

use super::consult::turn_check;
use super::context::{self, compact};
use super::pairing::{self, checkpoint};
use super::step::Step;
use super::tools::{dispatch, listing};
use super::workers::{self, as_worker};
use super::{diff, environment, goal, hooks, plan, routing, suggest, tasks};
use crate::state::conversation::digest::next_digest;
use crate::state::turn::Waiting;
use crate::wording::Phrase;
use crate::{Correction, Effect, State};

/// Starts whatever can start. Every input ends here, so no state can be left waiting for nothing.
pub(crate) fn advance(step: &mut Step) {
    if !step.state.turn.is_active() || matches!(step.state.turn.waiting, Waiting::Response | Waiting::Summary) {
        return;
    }
    if step.state.hooks.running.is_some() {
        return;
    }
    if let Some(halt) = step.state.turn.halt {
        dispatch::skip_waiting_calls(step);
        if step.state.turn.calls.is_empty() {
            end(step, if halt == Halt::Timeout { Ending::TimedOut } else { Ending::Interrupted });
        }
        return;
    }
    if hooks::after_calls(step) {
        return;
    }
    checkpoint::open_wanted(step);
    dispatch::dispatch(step);
    if step.state.card().is_some() || step.state.turn.waiting != Waiting::Nothing || !step.state.turn.calls.is_empty() {
        return;
    }
    if step.state.hooks.running.is_some() || hooks::after_calls(step) || compact::start_wanted(step) {
        return;
    }
    if as_worker::has_finished(&step.state) && hooks::at_stop(step) {
        return;
    }
    if step.state.turn.only_compacts || as_worker::has_finished(&step.state) {
        return finish(step, Ending::Done);
    }
    if step.state.conversation.awaits_response() || step.state.conversation.is_steered() {
        return request(step, Timing::Steer);
    }
    match step.state.turn.stop {
        Some(Stop::Paused) => carry_on(step),
        Some(Stop::Length) => finish(step, Ending::Truncated),
        Some(Stop::Refusal) => finish(step, Ending::Refused),
        _ => wind_down(step),
    }
}

/// The model has said all that it had to say. The turn ends, unless something has more for it to do.
fn wind_down(step: &mut Step) {
    if checkpoint::come_back(step) {
        return;
    }
    if step.state.conversation.has_news() {
        return request(step, Timing::Steer);
    }
    if step.state.turn.is_discussing && step.state.conversation.inbox.is_empty() {
        step.correct(Correction::InstructionsAgree);
        goal::pause(step, Pause::Blocked);
    }
    if step.state.workers.is_running() {
        // With nobody there, the run would end with the turn. Otherwise a result starts the next one.
        if !step.state.setup.attended {
            return;
        }
    } else if step.state.conversation.inbox.is_empty() && !step.state.turn.is_discussing {
        if goal::awaits_shell(step) {
            return;
        }
        if sends_back(step) {
            return request(step, Timing::Steer);
        }
        if goal::is_paused_for(&step.state, Pause::Blocked) && step.state.policy.consult.turn_check {
            // The model was told to wait for the user, so no check may send it on.
            step.correct(Correction::InstructionsAgree);
        } else if turn_check::ask(step) {
            return;
        }
    }
    if !hooks::at_stop(step) {
        finish(step, Ending::Done);
    }
}

/// Whether a workflow has more for the model to do before the turn may end.
fn sends_back(step: &mut Step) -> bool {
    plan::remind(step) || goal::next_round(step) || turn_check::recover_stall(step)
}

/// Unless a turn is under way, begins one with the prompts that wait, or else with the work that was left.
pub(crate) fn wake(step: &mut Step) {
    if !step.state.turn.is_active() && step.state.card().is_none() {
        if step.state.conversation.inbox.is_empty() { carry_on(step) } else { request(step, Timing::Queue) }
    }
}

/// Begins a turn for a worker's or a shell's news, unless the user is typing or has stopped the work.
pub(crate) fn wake_for_news(step: &mut Step) {
    let state = &step.state;
    let is_free =
        state.setup.attended && !state.is_typing && matches!(state.turn.last_ending, None | Some(Ending::Done));
    if is_free && state.conversation.has_news() {
        wake(step);
    }
}

pub(crate) fn end(step: &mut Step, ending: Ending) {
    match ending {
        Ending::Done if !step.state.turn.only_compacts => plan::release_role(step),
        // A run's limits stop it resumably.
        Ending::Done | Ending::MaxTurns | Ending::MaxCost | Ending::TimedOut => {}
        Ending::Interrupted | Ending::HandedOver => goal::pause(step, Pause::User),
        _ => goal::pause(step, Pause::Failure),
    }
    take_role(step);
    let had_own_model = step.state.turn.terms.model.is_some();
    step.emit(TurnEnded { ending });
    if had_own_model {
        routing::reroute(step, Reason::SwitchedBack);
    }
}

/// Planning, implementing and auditing each run on their own role, where that is set.
fn take_role(step: &mut Step) {
    let role = match step.state.goal.map(|goal| goal.status) {
        _ if step.state.plan.is_planning() => Some("plan".to_owned()),
        Some(GoalStatus::Auditing) => Some("advisor".into()),
        Some(GoalStatus::Implementing) if step.state.plan.role.is_some() => {
            step.correct(Correction::GoalsResume);
            step.state.plan.role.clone()
        }
        Some(GoalStatus::Implementing) => Some("implement".into()),
        _ if step.state.plan.role.is_none() && step.state.workers.is_running() => Some("moderator".into()),
        _ => step.state.plan.role.clone(),
    };
    routing::switch_role(step, role.as_deref());
}

pub(super) fn finish(step: &mut Step, ending: Ending) {
    let had_response = step.state.turn.stop.is_some();
    end(step, ending);
    if !step.state.conversation.inbox.is_empty() {
        wake(step);
    } else if ending == Ending::Done && had_response {
        suggest::ask(step);
    }
}

fn carry_on(step: &mut Step) {
    if !step.state.conversation.awaits_response() && step.state.conversation.notices.is_empty() {
        step.notify(Topic::Continue, Phrase::Continue);
    }
    request(step, Timing::Steer);
}

/// All the waiting prompts that steer, and the first queued one for `Queue`.
pub(super) fn due_prompts(state: &State, due: Timing) -> Vec<u64> {
    let waiting = state.conversation.inbox.iter().enumerate();
    let taken = waiting
        .filter(|(position, queued)| queued.prompt.timing == Timing::Steer || (due == Timing::Queue && *position == 0));
    taken.map(|(_, queued)| queued.seq).collect()
}

/// Sends a request, with the waiting prompts that are due.
pub(super) fn request(step: &mut Step, due: Timing) {
    if let Some(limit) = limit_reached(step) {
        return end(step, limit);
    }
    take_role(step);
    routing::refresh(step);
    let Some(route) = step.state.route.clone() else { return end(step, Ending::NoModel) };
    // Before the hooks, which begin the turn: the list changes only between turns.
    listing::refresh(step);
    if hooks::before_request(step, due) {
        return;
    }
    environment::announce_changes(step);
    let pairing_comes_last = pairing::needs_last_word(&step.state);
    if !pairing_comes_last {
        pairing::announce(step);
    }
    workers::announce(step);
    diff::announce_changes(step);
    for notice in step.state.conversation.notices.clone() {
        step.emit(notice);
    }
    if pairing_comes_last {
        step.correct(Correction::InstructionsAgree);
        pairing::brief(step);
    }
    tasks::remind(step);
    for prompt_seq in due_prompts(&step.state, due) {
        step.emit(Delivered { prompt_seq });
    }
    if !context::make_room(step) {
        return;
    }
    let digest = next_digest(&step.state, &route);
    step.emit(ModelRequest { model: route.model.clone(), encoder: step.state.setup.encoder, digest, sent: None });
    step.perform(Effect::Request);
}

fn limit_reached(step: &Step) -> Option<Ending> {
    let (state, setup) = (&step.state, &step.state.setup);
    if setup.limits.max_turns.is_some_and(|max| state.counts.responses - setup.responses_before >= max) {
        Some(Ending::MaxTurns)
    } else {
        state.cost_left().is_some_and(|left| left.0 == 0).then_some(Ending::MaxCost)
    }
}

/// A response that its provider refused may hold whole calls, and none of them is to be trusted.
/// Each call gets its result, so that the next request pairs it. The turn ends, as asking again would be refused again.
pub(crate) fn end_if_refused(step: &mut Step, response: &ModelResponse) {
    let turn = &step.state.turn;
    if response.stop != Stop::Refusal || turn.calls.is_empty() || turn.halt.is_some() || !turn.is_active() {
        return;
    }
    step.correct(Correction::RefusedCallsDoNotRun);
    for call in &step.state.turn.calls.clone() {
        dispatch::refuse(step, call, Phrase::CallRefusedResponse);
    }
    finish(step, Ending::Refused);
}
