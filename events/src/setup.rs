//! What a driver brings when it takes a session: its corrections, wording, settings and limits.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::message::CallId;
use crate::permissions::Bounds;
use crate::settings::Policy;
use crate::usage::NanoUsd;

/// A driver took the session: at its start, on a resume, or on a branch. It closes whatever was left open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opened {
    pub jar_version: String,
    /// The names of the corrections that this build has.
    pub rules: Vec<String>,
    pub wording: Text,
    /// The version of the request encoders.
    pub encoder: u8,
    /// Whether a person is there to answer.
    pub attended: bool,
    pub limits: Limits,
    #[serde(default)]
    pub bounds: Arc<Bounds>,
    /// Output that had streamed in when the last driver died.
    pub salvaged: Vec<Salvaged>,
    /// Part of the context has been redacted, so the reasoning that was signed over it is no longer sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_redaction: bool,
    /// The events before came from a remote or in a bundle, so nothing that was allowed in them is allowed here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_over: bool,
}

/// Bounds on one run, counted from its `opened` event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Model responses.
    pub max_turns: Option<u64>,
    pub max_cost_nano_usd: Option<NanoUsd>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Salvaged {
    /// `None` for the model's own text.
    pub call: Option<CallId>,
    pub output: Text,
    /// All of it, when `output` was cut.
    pub whole: Option<Text>,
}

/// The settings that rules read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Configured {
    pub settings: Arc<Policy>,
    /// The tools chosen for this session, in place of `tools.enabled`.
    pub tools: Option<Vec<String>>,
}
