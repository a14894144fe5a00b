//! Which model a request goes to.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::profile::Profile;
use crate::usage::Price;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
    /// OpenAI Chat Completions.
    Chat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effort {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    pub const ALL: [Self; 7] = [Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How a Messages model is asked to think.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThinkingStyle {
    /// A token budget.
    #[default]
    Budget,
    /// Adaptive thinking with a named effort.
    Adaptive,
}

/// A model at a provider. Reasoning goes back only to the one that produced it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{provider}/{name}")]
pub struct ModelId {
    pub provider: String,
    pub name: String,
    pub dialect: Dialect,
}

/// What is known of a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelFacts {
    pub window_tokens: u64,
    pub max_output_tokens: u64,
    pub thinking: ThinkingStyle,
    pub images: bool,
    pub price: Option<Price>,
    /// It stands last, since a checkpoint can leave out only a last field.
    #[serde(default, skip_serializing_if = "Profile::is_empty")]
    pub profile: Profile,
}

/// A model with all that shapes a request to it. It holds no URL and no credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub model: ModelId,
    /// `None` leaves it to the provider.
    pub effort: Option<Effort>,
    pub facts: ModelFacts,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.effort {
            Some(effort) => write!(f, "{}:{}", self.model, effort.name()),
            None => self.model.fmt(f),
        }
    }
}

/// The model that requests go to from here on, given whole. No role resolves to it, and routing never moves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelChosen {
    pub route: Route,
}
