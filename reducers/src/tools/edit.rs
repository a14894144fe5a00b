//! The `edit` tool.

use serde::{Deserialize, Deserializer, de};

use super::{JsonSchema, Listing, Share, Tool, ToolVerdict};

pub(super) const TOOL: Tool<EditArgs> = Tool {
    description: "Replace text in a file. Each oldText must match one place, unless replaceAll. All edits apply, or none.",
    subject: |edit| edit.path,
    file: |edit| Some(&edit.path),
    is_repeatable: true,
    share: Some(Share::Changes(1)),
    listed_from: Listing::Small,
    claude_names: &["Edit", "MultiEdit"],
    ..Tool::new("edit", ToolVerdict::Changes)
};

#[derive(Clone, Debug, PartialEq, JsonSchema)]
pub struct EditArgs {
    pub path: String,
    pub edits: Vec<Replacement>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replacement {
    #[serde(alias = "old_string")]
    pub old_text: String,
    #[serde(alias = "new_string")]
    pub new_text: String,
    #[serde(default, alias = "replace_all")]
    pub replace_all: bool,
}

/// A model that continues an imported session copies the older shape, with one replacement at the top level.
#[derive(Deserialize)]
struct EditShapes<T> {
    #[serde(alias = "file_path")]
    pub path: String,
    #[serde(default = "Vec::new")]
    pub edits: Vec<T>,
    /// For each replacement.
    #[serde(rename = "replaceAll", alias = "replace_all")]
    pub replace_all: Option<bool>,
    #[serde(flatten)]
    pub single: Option<T>,
}

impl<'de> Deserialize<'de> for EditArgs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let EditShapes { path, mut edits, replace_all, single } = EditShapes::<Replacement>::deserialize(deserializer)?;
        edits.extend(single);
        for edit in &mut edits {
            edit.replace_all |= replace_all == Some(true);
        }
        if edits.is_empty() { Err(de::Error::missing_field("edits")) } else { Ok(Self { path, edits }) }
    }
}
