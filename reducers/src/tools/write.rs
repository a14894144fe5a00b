//! The `write` tool.

use super::{Deserialize, JsonSchema, Listing, Share, Tool, ToolVerdict};

pub(super) const TOOL: Tool<WriteArgs> = Tool {
    description: "Create a file, with its directories, or replace all of its content.",
    subject: |write| write.path,
    file: |write| Some(&write.path),
    is_repeatable: true,
    share: Some(Share::Changes(0)),
    listed_from: Listing::Small,
    claude_names: &["Write"],
    ruled_as: Some("Edit"),
    ..Tool::new("write", ToolVerdict::Changes)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct WriteArgs {
    #[serde(alias = "file_path")]
    pub path: String,
    pub content: String,
}
