//! The `find` tool.

use super::{Deserialize, JsonSchema, Listing, Look, Share, Tool, ToolVerdict, within};

pub(super) const TOOL: Tool<FindArgs> = Tool {
    description: "Find files by a glob such as **/*.rs.",
    offer: "find",
    subject: |find| within(find.pattern, find.path),
    is_repeatable: true,
    share: Some(Share::Looks(2)),
    look: Some(Look::Search),
    listed_from: Listing::Plain,
    subject_key: "pattern",
    searches: |find| find.path.as_deref().or(Some(".")),
    claude_names: &["Glob"],
    ruled_as: Some("Read"),
    is_for_reviewers: true,
    ..Tool::new("find", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct FindArgs {
    pub pattern: String,
    pub path: Option<String>,
    pub limit: Option<u64>,
}
