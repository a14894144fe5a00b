//! What an editor can choose for a session: the mode and the model.

use jar_events::settings::Settings;
use jar_reducers::State;
use jar_reducers::rules::routing::resolve::Resolver;
use jar_reducers::rules::routing::slot::Slot;
use jar_runtime::ModelClient;
use serde_json::{Value, json};

use super::updates::mode;

pub(super) const MODE: &str = "mode";
pub(super) const MODEL: &str = "model";

/// Each with whether it plans, its name and its description.
const MODES: [(bool, &str, &str); 2] =
    [(false, "Build", "Change files as permissions allow"), (true, "Plan", "Read only, until a plan is approved")];

pub(super) struct Options {
    models: Vec<String>,
    /// Whether it plans, and its model, as the client last heard.
    told: (bool, String),
}

fn current(state: &State) -> (bool, String) {
    (state.plan.is_planning(), state.route.as_ref().map(|route| route.model.to_string()).unwrap_or_default())
}

/// `id_key` is all in which the protocol's two lists of them differ.
pub(super) fn modes(id_key: &str) -> Value {
    json!(MODES.map(|(plans, name, about)| json!({id_key: mode(plans), "name": name, "description": about})))
}

impl Options {
    /// It offers the models that the roles and slots reach, and those that a provider is declared to serve.
    pub(super) fn new(settings: &Settings, models: &dyn ModelClient, state: &State) -> Self {
        let catalog = models.catalog_with_slots(None);
        let resolver = Resolver { policy: &settings.policy, catalog: &catalog };
        let of_roles = settings.policy.roles.keys().map(|role| resolver.resolve_role(role));
        let of_slots = Slot::all().map(|slot| resolver.resolve(&slot.to_string()));
        let reached = of_roles.chain(of_slots).filter_map(|found| Some(found.first().ok()?.route.model.to_string()));
        let mut options = Self { models: Vec::new(), told: current(state) };
        options.offer(options.told.1.clone());
        for model in reached {
            options.offer(model);
        }
        for (name, provider) in &settings.providers {
            for model in &provider.serves {
                options.offer(format!("{name}/{model}"));
            }
        }
        options
    }

    fn offer(&mut self, model: String) {
        if !self.models.contains(&model) {
            self.models.push(model);
        }
    }

    /// Whether anything has changed.
    pub(super) fn catch_up(&mut self, state: &State) -> bool {
        let now = current(state);
        self.offer(now.1.clone());
        std::mem::replace(&mut self.told, now) != self.told
    }

    /// A client that reads these disregards `modes`, so the mode is among them.
    pub(super) fn to_json(&self) -> Value {
        let select = |id: &str, name: &str, current: &str, options: Value| json!({"id": id, "name": name, "category": id, "type": "select", "currentValue": current, "options": options});
        let models = self.models.iter().map(|model| json!({"value": model, "name": model})).collect();
        json!([select(MODE, "Mode", mode(self.told.0), modes("value")), select(MODEL, "Model", &self.told.1, models)])
    }
}
