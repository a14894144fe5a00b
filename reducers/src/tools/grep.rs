//! The `grep` tool.

use super::{Deserialize, JsonSchema, Listing, Look, Share, Tool, ToolVerdict, within};

pub(super) const TOOL: Tool<GrepArgs> = Tool {
    description: "Search file contents for a regular expression. Skips ignored files.",
    offer: "grep",
    subject: |grep| within(grep.pattern, grep.path),
    is_repeatable: true,
    share: Some(Share::Looks(1)),
    look: Some(Look::Matches),
    listed_from: Listing::Plain,
    subject_key: "pattern",
    searches: |grep| grep.path.as_deref().or(Some(".")),
    claude_names: &["Grep"],
    ruled_as: Some("Read"),
    is_for_reviewers: true,
    ..Tool::new("grep", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrepArgs {
    pub pattern: String,
    pub path: Option<String>,
    /// Such as *.rs
    pub glob: Option<String>,
    pub ignore_case: Option<bool>,
    pub literal: Option<bool>,
    /// Lines around each match
    pub context: Option<u64>,
    pub limit: Option<u64>,
}
