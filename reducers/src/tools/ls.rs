//! The `ls` tool.

use super::{Deserialize, JsonSchema, Look, Share, Tool, ToolVerdict};

pub(super) const TOOL: Tool<LsArgs> = Tool {
    description: "List a directory.",
    offer: "ls",
    subject: |ls| ls.path.unwrap_or_else(|| ".".into()),
    is_repeatable: true,
    share: Some(Share::Looks(3)),
    look: Some(Look::Directory),
    searches: |ls| ls.path.as_deref().or(Some(".")),
    claude_names: &["LS"],
    ruled_as: Some("Read"),
    is_for_reviewers: true,
    ..Tool::new("ls", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct LsArgs {
    pub path: Option<String>,
    pub limit: Option<u64>,
}
