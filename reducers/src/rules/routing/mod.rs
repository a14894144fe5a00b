//! When the route changes.

pub mod choice;
pub mod problem;
pub mod resolve;
pub mod slot;
pub mod spec;

use jar_events::message::{Cause, Failure};
use jar_events::models::{ModelId, Route};
use jar_events::routing::{ModelsSet, Reason, RoleSwitched, Routed, SteppedAside};
use jar_events::side::SideResponse;
use jar_events::turn::ModelFailed;
use resolve::{Candidate, Resolution, Resolver};

use super::step::Step;
use crate::state::routing::Workflow;
use crate::{Correction, State};

/// For a plan that names no time. Its windows are hours long, and each return costs the stand-in's cache.
const PLAN_ASIDE_MS: u64 = 15 * 60_000;

/// The route of a side call for `role`. `None` when the role is unset, or leads to no model that can be reached.
pub(crate) fn route_for(step: &Step, role: &str) -> Option<Route> {
    route_of(step, &format!("@{role}"))
}

pub(crate) fn route_of(step: &Step, spec: &str) -> Option<Route> {
    best(&step.state, &resolve(&step.state, spec)).map(|candidate| candidate.route.clone())
}

/// Takes up a workflow's role until `None` gives it back. A role that is unset leaves the user's own model in use.
/// Once the user has chosen a model meanwhile, nothing moves until the workflow has given its role back.
pub(crate) fn switch_role(step: &mut Step, role: Option<&str>) {
    let usable = role.filter(|role| route_for(step, role).is_some());
    let is_settled = match &step.state.routing.workflow {
        Workflow::None => usable.is_none(),
        Workflow::Role(current) => usable == Some(current),
        Workflow::Overruled => role.is_some(),
    };
    if is_on(step) && !is_settled {
        step.emit(RoleSwitched { role: usable.map(Into::into) });
        reroute(step, if usable.is_some() { Reason::Switched } else { Reason::SwitchedBack });
    }
}

/// Moves to the best candidate, if that is not the route in use.
pub(crate) fn reroute(step: &mut Step, reason: Reason) {
    if let Some(wanted) = wanted(&step.state) {
        move_to_best(step, &wanted, reason);
    }
}

fn move_to_best(step: &mut Step, wanted: &Resolution, reason: Reason) {
    let Some(routed) = decision(&step.state, wanted, reason) else { return };
    let (route, routing) = (step.state.route.as_deref(), &step.state.routing);
    if (route, routing.role(), routing.slot()) != (Some(&routed.route), &routed.role, routed.slot.as_deref()) {
        step.correct(Correction::Routing);
        step.emit(routed);
    }
}

/// Before each request, as a model may have stepped aside or come back.
pub(crate) fn refresh(step: &mut Step) {
    let Some(wanted) = wanted(&step.state) else { return };
    let position = |route: &Route| wanted.candidates.iter().position(|candidate| candidate.route == *route);
    let next = best(&step.state, &wanted).and_then(|candidate| position(&candidate.route));
    let reason = match step.state.route.as_deref().and_then(position) {
        None => Reason::Chosen,
        current if next < current => Reason::Returned,
        Some(_) => Reason::FailedOver,
    };
    move_to_best(step, &wanted, reason);
}

/// Has the failed model step aside, if another can take the request at once.
pub(crate) fn fail_over(step: &mut Step, failed: &ModelFailed) -> bool {
    let has_stand_in = others(step, failed).iter().any(|model| hindrance(&step.state, model) == (0, false));
    if has_stand_in {
        step_aside(step, &failed.model, failed.cause, failed.retry_after_ms);
    }
    has_stand_in
}

/// The wait that the provider asked for, or less if another candidate comes back sooner.
pub(crate) fn wait_for_first_back(step: &mut Step, failed: &ModelFailed) -> Option<u64> {
    let asked_ms = failed.retry_after_ms?;
    let waits = others(step, failed).into_iter().map(|model| hindrance(&step.state, &model).0);
    match waits.min() {
        Some(soonest_ms) if failed.failure == Failure::RateLimited => {
            step_aside(step, &failed.model, failed.cause, Some(asked_ms));
            Some(asked_ms.min(soonest_ms))
        }
        _ => Some(asked_ms),
    }
}

pub(crate) fn after_side_call(step: &mut Step, response: &SideResponse) {
    if is_on(step) && is_of_account(response.cause) {
        step_aside(step, &response.model, response.cause, response.retry_after_ms);
    } else if matches!(response.failure, Some(Failure::RateLimited | Failure::Unavailable)) {
        after_failure_aside(step, &response.model);
    }
}

/// Who takes a side call that `failed` could not. It only ever moves down the candidates, so the attempts end.
pub(crate) fn fallback_after(step: &mut Step, specs: &[&str], failed: &ModelId) -> Option<Route> {
    let later = specs.iter().map(|spec| resolve(&step.state, spec).candidates).find_map(|mut candidates| {
        let at = candidates.iter().rposition(|candidate| candidate.route.model == *failed)?;
        Some(candidates.split_off(at + 1))
    });
    let mut routes = later?.into_iter().map(|candidate| candidate.route);
    let route = routes.find(|route| hindrance(&step.state, &route.model).0 == 0)?;
    step.correct(Correction::SideFallbacks);
    Some(route)
}

/// Later calls outside the conversation go straight to their role's fallback.
pub(crate) fn after_failure_aside(step: &mut Step, model: &ModelId) {
    if is_on(step) && step.state.route.as_ref().is_none_or(|route| route.model != *model) {
        step_aside(step, model, None, None);
    }
}

/// Shows in `state` where `models` would lead, for a session that is not taken yet.
pub fn preview(state: &mut State, models: &ModelsSet) {
    state.set_models(models);
    if let Some(routed) = wanted(state).and_then(|wanted| decision(state, &wanted, Reason::Chosen)) {
        state.set_route(&routed);
    }
}

/// A session whose route was given whole has no choice, and no catalog either, so every spec leads nowhere.
fn is_on(step: &Step) -> bool {
    step.state.routing.choice.is_some()
}

/// Whether every model of the provider would fail alike.
pub(crate) fn is_of_account(cause: Option<Cause>) -> bool {
    matches!(cause, Some(Cause::PlanLimit | Cause::SignedOut))
}

fn step_aside(step: &mut Step, model: &ModelId, cause: Option<Cause>, asked_ms: Option<u64>) {
    let usual_ms = if cause == Some(Cause::PlanLimit) { PLAN_ASIDE_MS } else { step.state.policy.models.aside_ms };
    let for_ms = asked_ms.unwrap_or(usual_ms);
    step.emit(SteppedAside { model: model.clone(), for_ms, whole_provider: is_of_account(cause) });
}

/// The other models that could take the conversation's next request.
fn others(step: &Step, failed: &ModelFailed) -> Vec<ModelId> {
    let shares_fate = |other: &ModelId| {
        if is_of_account(failed.cause) { other.provider == failed.model.provider } else { *other == failed.model }
    };
    let candidates = wanted(&step.state).unwrap_or_default().candidates;
    candidates.into_iter().map(|candidate| candidate.route.model).filter(|other| !shares_fate(other)).collect()
}

fn decision(state: &State, wanted: &Resolution, reason: Reason) -> Option<Routed> {
    let Candidate { route, slot } = best(state, wanted)?.clone();
    Some(Routed { role: wanted.role().into(), route, slot, reason })
}

/// A command's model or the workflow's role, while that leads somewhere, or else the user's choice.
fn wanted(state: &State) -> Option<Resolution> {
    let of_workflow = match &state.routing.workflow {
        Workflow::Role(role) => Some(resolve(state, &format!("@{role}"))),
        Workflow::None | Workflow::Overruled => None,
    };
    let of_user = || Some(resolve(state, state.routing.choice()?));
    let of_command = state.command_model().map(|spec| resolve(state, spec));
    [of_command, of_workflow]
        .into_iter()
        .flatten()
        .find(|resolution| !resolution.candidates.is_empty())
        .or_else(of_user)
}

fn resolve(state: &State, spec: &str) -> Resolution {
    let mut resolution = Resolver { policy: &state.policy, catalog: &state.routing.catalog }.resolve(spec);
    for candidate in &mut resolution.candidates {
        state.routing.repair(&mut candidate.route);
    }
    // A limit on cost cannot hold on a model without a price.
    if state.setup.limits.max_cost_nano_usd.is_some() {
        resolution.candidates.retain(|candidate| candidate.route.facts.price.is_some());
    }
    resolution
}

fn best<'a>(state: &State, resolution: &'a Resolution) -> Option<&'a Candidate> {
    resolution.candidates.iter().min_by_key(|candidate| hindrance(state, &candidate.route.model))
}

/// How long a model is still aside, and whether it has already failed the request under way.
fn hindrance(state: &State, model: &ModelId) -> (u64, bool) {
    (state.routing.wait_ms(model, state.time_ms), state.turn.passed_over.contains(model))
}
