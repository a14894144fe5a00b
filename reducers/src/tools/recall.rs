//! The `recall` tool.

use serde_json::Value;

use super::{Deserialize, JsonSchema, Listing, Look, Share, Tool, ToolVerdict};
use crate::Correction;

pub(super) const TOOL: Tool<RecallArgs> = Tool {
    description: "Get a cut or omitted result back by call_id, or search this and earlier sessions by query.",
    subject: |RecallArgs { call_id, query, session, show, .. }| {
        let parts = [show.as_str(), session.as_str(), call_id.as_deref(), query.as_deref()];
        Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(" ")
    },
    added_by: Some(Correction::Recall),
    share: Some(Share::Own(0)),
    look: Some(Look::Search),
    listed_from: Listing::Small,
    ..Tool::new("recall", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct RecallArgs {
    pub call_id: Option<String>,
    pub query: Option<String>,
    pub page: Option<u64>,
    // The runtime judges these two, so the rules take every call as they did before there were any.
    #[serde(default)]
    #[schemars(with = "String")]
    pub session: Value,
    #[serde(default)]
    #[schemars(with = "String")]
    pub show: Value,
}
