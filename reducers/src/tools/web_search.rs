//! The `web_search` tool.

use super::{Deserialize, JsonSchema, Share, Tool, ToolVerdict};
use crate::Correction;

pub(super) const TOOL: Tool<WebSearchArgs> = Tool {
    description: "Search the web, for up to 10 results.",
    offer: "web_search",
    subject: |search| search.query,
    added_by: Some(Correction::OutsideTools),
    share: Some(Share::Web(1)),
    claude_names: &["WebSearch"],
    ..Tool::new("web_search", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct WebSearchArgs {
    pub query: String,
    pub limit: Option<usize>,
}
