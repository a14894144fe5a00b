//! Which model a request goes to: roles resolve to slots or exact models, and those to providers.

mod catalog;
mod choice;
mod problem;
mod resolve;
mod rules;
mod slot;
mod spec;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use catalog::{Catalog, Model, Provider};
pub use choice::standing_choice;
pub use problem::Problem;
pub use resolve::{Candidate, Resolution, Resolver};
pub use rules::preview;
pub(crate) use rules::{
    after_failure_aside, after_side_call, fail_over, fallback_after, refresh, reroute, route_for, route_of,
    switch_role, wait_for_first_back,
};
use serde::{Deserialize, Serialize};
pub use slot::Slot;
pub use spec::{BUILT_IN_ROLES, DEFAULT_ROLE, ModelSpec, Target, is_role_name, role_names};

use crate::State;
use crate::models::{ModelId, Route};

/// The models that this machine can reach, and which of them the session talks to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelsSet {
    pub catalog: Catalog,
    /// A [`ModelSpec`], as typed.
    pub choice: String,
    /// The user has just made the choice, which then wins over a workflow's role.
    pub picked: bool,
}

/// Requests go to `route` from here on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Routed {
    pub role: String,
    pub route: Route,
    /// The slot that the route stands for, as in `claude/opus` or `claude/opus override`.
    pub slot: Option<String>,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// By the user, or by the settings.
    Chosen,
    /// A workflow took up a role.
    Switched,
    SwitchedBack,
    /// The model before it stepped aside.
    FailedOver,
    /// It had stepped aside, and its time is up.
    Returned,
}

/// Other candidates go before this model for a while.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SteppedAside {
    pub model: ModelId,
    pub for_ms: u64,
}

/// A workflow took up a role, or gave it back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoleSwitched {
    pub role: Option<String>,
}

/// It has no choice in a session whose route was given whole, by `model_chosen`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    catalog: Catalog,
    choice: Option<String>,
    workflow: Workflow,
    role: Option<String>,
    slot: Option<String>,
    /// When each `provider/model` comes back.
    aside_until_ms: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Workflow {
    #[default]
    None,
    Role(String),
    /// The user chose a model meanwhile.
    Overruled,
}

impl Routing {
    /// The role of the route in use.
    pub fn role(&self) -> &str {
        self.role.as_deref().unwrap_or(DEFAULT_ROLE)
    }

    /// The slot of the route in use.
    pub fn slot(&self) -> Option<&str> {
        self.slot.as_deref()
    }

    /// What the user chose, whatever stands in for it at the moment.
    pub fn choice(&self) -> Option<&str> {
        self.choice.as_deref()
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn wait_ms(&self, model: &ModelId, now_ms: i64) -> u64 {
        let until_ms = self.aside_until_ms.get(&model.to_string());
        until_ms.map_or(0, |until_ms| until_ms.saturating_sub(now_ms).try_into().unwrap_or(0))
    }
}

impl ModelsSet {
    pub(crate) fn apply(&self, state: &mut State) {
        let routing = Arc::make_mut(&mut state.routing);
        (routing.catalog, routing.choice) = (self.catalog.clone(), Some(self.choice.clone()));
        if self.picked && routing.workflow != Workflow::None {
            routing.workflow = Workflow::Overruled;
        }
    }
}

impl Routed {
    pub(crate) fn apply(&self, state: &mut State) {
        let routing = Arc::make_mut(&mut state.routing);
        (routing.role, routing.slot) = (Some(self.role.clone()), self.slot.clone());
        state.route = Some(Arc::new(self.route.clone()));
    }

    pub(crate) fn describe(&self) -> String {
        let Self { role, route, slot, reason } = self;
        let verb = match reason {
            Reason::Chosen => "using",
            Reason::Switched => "switched to",
            Reason::SwitchedBack => "switched back to",
            Reason::FailedOver => "failed over to",
            Reason::Returned => "back on",
        };
        let slot = slot.as_ref().map(|slot| format!(" ({slot})")).unwrap_or_default();
        let role = if role == DEFAULT_ROLE { String::new() } else { format!(" as @{role}") };
        format!("{verb} {route}{slot}{role}")
    }
}

impl SteppedAside {
    pub(crate) fn apply(&self, state: &mut State) {
        let (aside, now_ms) = (&mut Arc::make_mut(&mut state.routing).aside_until_ms, state.time_ms);
        aside.retain(|_, until_ms| *until_ms > now_ms);
        aside.insert(self.model.to_string(), now_ms.saturating_add_unsigned(self.for_ms));
        // The next candidate gets retries of its own, but only once: two that take turns must not go on for ever.
        if state.turn.is_active() && !state.turn.passed_over.contains(&self.model) {
            state.turn.passed_over.push(self.model.clone());
            state.turn.retries = 0;
        }
    }
}

impl RoleSwitched {
    pub(crate) fn apply(&self, state: &mut State) {
        Arc::make_mut(&mut state.routing).workflow = self.role.clone().map_or(Workflow::None, Workflow::Role);
    }
}
