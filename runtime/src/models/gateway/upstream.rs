//! The model behind a gateway.

use jar_events::models::{Dialect, Route};
use jar_events::profile::Quirk;
use jar_session::Result;
use serde_json::{Value, json};
use strum::VariantNames;

use crate::Cancel;
use crate::models::HttpModels;
use crate::models::providers::Endpoint;
use crate::models::setup::Setup;

pub struct Upstream {
    pub route: Route,
    models: HttpModels,
}

impl Upstream {
    /// The first model that `spec` leads to under the user's settings.
    pub fn find(setup: &Setup<'_>, spec: &str) -> Result<Self> {
        let models = HttpModels::new(setup.home.clone(), setup.config.settings.clone(), setup.secrets.clone());
        Ok(Self { route: models.route(spec)?, models })
    }

    pub(super) fn endpoint(&self, cancel: &Cancel) -> Result<Endpoint> {
        self.models.endpoint(&self.route.model.provider, cancel)
    }

    /// Each `KEY=VALUE` with which another jar treats the gateway at `origin` as this one treats the model.
    pub fn settings(&self, origin: &str, key_variable: &str) -> Vec<String> {
        let Route { model, facts, .. } = &self.route;
        let url = if model.dialect == Dialect::Messages { origin.to_owned() } else { format!("{origin}/v1") };
        let switch = |name: &&str| {
            let is_on = name.parse().is_ok_and(|quirk| facts.profile.has(quirk));
            if is_on { (*name).to_owned() } else { format!("-{name}") }
        };
        let of_provider = json!({
            "url": url,
            "dialect": model.dialect,
            "key_env": key_variable,
            "max_tools": facts.profile.max_tools,
        });
        let price = facts.price.as_ref();
        let of_model = json!({
            "window_tokens": facts.window_tokens,
            "max_output_tokens": facts.max_output_tokens,
            "images": facts.images,
            "max_images": facts.profile.max_images,
            "thinking": facts.thinking,
            "quirks": Quirk::VARIANTS.iter().map(switch).collect::<Vec<_>>(),
            "input_usd": price.map(|price| price.input.usd()),
            "output_usd": price.map(|price| price.output.usd()),
            "cache_read_usd": price.map(|price| price.cache_read.usd()),
            "cache_write_usd": price.map(|price| price.cache_write.usd()),
        });
        let mut settings = vec![format!("roles.default={}", self.route)];
        settings.extend(assignments(&format!("providers.{}", json!(model.provider)), &of_provider));
        settings.extend(assignments(&format!("models.facts.{}", json!(model.to_string())), &of_model));
        settings
    }
}

fn assignments(table: &str, values: &Value) -> Vec<String> {
    let assignment = |(key, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::String(text) => Some(format!("{table}.{key}={text}")),
        other => Some(format!("{table}.{key}={other}")),
    };
    values.as_object().into_iter().flatten().filter_map(assignment).collect()
}
