//! The `web_fetch` tool.

use super::{Deserialize, JsonSchema, Share, Tool, ToolVerdict};
use crate::Correction;

pub(super) const TOOL: Tool<WebFetchArgs> = Tool {
    description: "Fetch a web page as Markdown, up to 40,000 characters.",
    offer: "web_fetch",
    subject: |fetch| fetch.url,
    added_by: Some(Correction::OutsideTools),
    share: Some(Share::Web(0)),
    claude_names: &["WebFetch"],
    ..Tool::new("web_fetch", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct WebFetchArgs {
    pub url: String,
}
