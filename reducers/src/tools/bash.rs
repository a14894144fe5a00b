//! The `bash` tool.

use super::shell::Background;
use super::{Deserialize, JsonSchema, Listing, Share, Tool, ToolVerdict};

pub(super) const TOOL: Tool<BashArgs> = Tool {
    description: "Run a shell command in the working directory, with no input.",
    subject: |bash| if bash.background.is_some() { format!("start {}", bash.command) } else { bash.command },
    is_repeatable: true,
    share: Some(Share::Looks(4)),
    listed_from: Listing::Small,
    subject_key: "command",
    claude_names: &["Bash"],
    ..Tool::new("bash", ToolVerdict::ByCommand)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct BashArgs {
    pub command: String,
    /// Seconds
    pub timeout: Option<f64>,
    /// Ask the user to let it write outside the project
    #[serde(default)]
    pub unsandboxed: bool,
    /// Set when `shell` starts it.
    #[serde(skip)]
    pub background: Option<Background>,
}
