//! The `plan_submit` tool.

use super::{Deserialize, JsonSchema, Tool, ToolVerdict};
use crate::Correction;

pub(super) const TOOL: Tool<PlanSubmitArgs> = Tool {
    description: "Only in plan mode: hand your plan, in Markdown, to the user for approval.",
    subject: |submit| title(&submit.plan).into(),
    is_needed: |state| state.plan.is_planning(),
    added_by: Some(Correction::WorkflowTools),
    claude_names: &["ExitPlanMode"],
    ..Tool::new("plan_submit", ToolVerdict::Workflow)
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct PlanSubmitArgs {
    #[serde(alias = "summary")]
    pub plan: String,
    /// With a summary, the short plan of a pairing session.
    #[serde(default)]
    #[schemars(skip)]
    pub(crate) steps: Vec<String>,
}

/// The first heading, or else the first line.
pub fn title(plan: &str) -> &str {
    let mut lines = plan.lines().map(|line| line.trim_start_matches(['#', '\u{feff}']).trim());
    lines.find(|line| !line.is_empty()).unwrap_or_default()
}
