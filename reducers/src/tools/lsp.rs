//! The `lsp` tool.

use super::{Deserialize, JsonSchema, Share, Tool, ToolVerdict, verb};
use crate::Correction;

pub(super) const TOOL: Tool<LspArgs> = Tool {
    description: "Ask a language server. Point at a name with path, line (from 1) and symbol. symbols lists a file's; \
        with query it searches that file's project. install fetches a missing server for a file, if the user agrees.",
    offer: "lsp (definitions, references)",
    subject: |lsp| match lsp.symbol.or(lsp.query) {
        Some(name) => format!("{} {name} in {}", verb(lsp.action), lsp.path),
        None => format!("{} {}", verb(lsp.action), lsp.path),
    },
    added_by: Some(Correction::OutsideTools),
    share: Some(Share::Looks(5)),
    searches: |lsp| Some(&lsp.path),
    claude_names: &["LSP"],
    ruled_as: Some("Read"),
    ..Tool::new("lsp", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct LspArgs {
    #[serde(alias = "operation")]
    pub action: LspAction,
    #[serde(alias = "file_path", alias = "file")]
    pub path: String,
    pub line: Option<usize>,
    #[schemars(skip)]
    pub column: Option<usize>,
    pub symbol: Option<String>,
    pub query: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LspAction {
    Definition,
    References,
    Hover,
    Diagnostics,
    Symbols,
    IncomingCalls,
    OutgoingCalls,
    CodeActions,
    Install,
}
