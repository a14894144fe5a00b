//! The `load_skill` tool.

use jar_events::skills::Source;

use super::{Deserialize, JsonSchema, Listing, Tool, ToolVerdict};
use crate::Correction;

pub(super) const TOOL: Tool<LoadSkillArgs> = Tool {
    description: "Load a skill before the work that it describes.",
    offer: "load_skill",
    is_in_use: |state| state.environment.skills.iter().any(|skill| skill.source != Source::Bundled),
    subject: |skill| skill.name,
    added_by: Some(Correction::OutsideTools),
    listed_from: Listing::Plain,
    claude_names: &["Skill"],
    ..Tool::new("load_skill", ToolVerdict::Reads)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct LoadSkillArgs {
    #[serde(alias = "skill")]
    pub name: String,
}
