//! The `read` tool.

use super::{Deserialize, JsonSchema, Listing, Look, Share, Tool, ToolVerdict};

pub(super) const TOOL: Tool<ReadArgs> = Tool {
    description: "Read a text file, notebook or image, 2000 lines at a time.",
    subject: |read| read.offset.map_or(read.path.clone(), |line| format!("{}:{}", read.path, line.max(1))),
    file: |read| Some(&read.path),
    is_repeatable: true,
    share: Some(Share::Looks(0)),
    look: Some(Look::File),
    listed_from: Listing::Small,
    claude_names: &["Read"],
    is_for_reviewers: true,
    ..Tool::new("read", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct ReadArgs {
    #[serde(alias = "file_path")]
    pub path: String,
    /// First line, from 1
    pub offset: Option<u64>,
    pub limit: Option<u64>,
}
