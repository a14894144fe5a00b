//! What a machine knows of its providers and their models. It holds no URL and no credential.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::models::{Dialect, Effort, ModelFacts};
use crate::settings::FactsPolicy;
use crate::usage::{NanoUsd, Price};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalog {
    pub providers: BTreeMap<String, Provider>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provider {
    pub dialect: Dialect,
    /// The variable that should hold its key, when it has no credentials.
    pub missing_key: Option<String>,
    /// Only those that the settings or the user's choice can reach.
    pub models: BTreeMap<String, Model>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    pub facts: ModelFacts,
    /// In rising order. Empty for a model that does not reason, and `None` for one that is not known.
    pub efforts: Option<Vec<Effort>>,
    /// Whether a slot may run on it.
    pub served: bool,
}

impl Model {
    /// `wanted` if the model takes it or is unknown, else the next one up, else its highest.
    pub(super) fn nearest_effort(&self, wanted: Effort) -> Option<Effort> {
        let Some(efforts) = &self.efforts else { return Some(wanted) };
        efforts.iter().find(|effort| **effort >= wanted).or(efforts.last()).copied()
    }

    pub(super) fn facts_with(&self, own: Option<&FactsPolicy>) -> ModelFacts {
        let Some(own) = own else { return self.facts.clone() };
        ModelFacts {
            window_tokens: own.window_tokens.unwrap_or(self.facts.window_tokens),
            max_output_tokens: own.max_output_tokens.unwrap_or(self.facts.max_output_tokens),
            price: price_with(self.facts.price, own),
            ..self.facts.clone()
        }
    }
}

/// A price stays unknown until both input and output have one. Cached tokens without one cost as much as input.
fn price_with(known: Option<Price>, own: &FactsPolicy) -> Option<Price> {
    let part = |usd: Option<f64>, of: fn(Price) -> NanoUsd| usd.map(NanoUsd::from_usd).or(known.map(of));
    let input = part(own.input_usd, |price| price.input)?;
    Some(Price {
        input,
        output: part(own.output_usd, |price| price.output)?,
        cache_read: part(own.cache_read_usd, |price| price.cache_read).unwrap_or(input),
        cache_write: part(own.cache_write_usd, |price| price.cache_write).unwrap_or(input),
    })
}
