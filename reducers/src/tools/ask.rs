//! The `ask` tool.

use super::{Deserialize, JsonSchema, Listing, Tool, ToolVerdict};
use crate::Correction;

pub(super) const TOOL: Tool<AskArgs> = Tool {
    description: "Ask the user what you cannot find out or should not decide. Put related questions in one call, each \
        with options and your recommendation.",
    offer: "ask (the user)",
    subject: |ask| ask.questions.into_iter().next().or(ask.single).map(|asked| asked.question).unwrap_or_default(),
    is_needed: |state| state.plan.is_planning(),
    added_by: Some(Correction::WorkflowTools),
    listed_from: Listing::Plain,
    claude_names: &["AskUserQuestion"],
    ..Tool::new("ask", ToolVerdict::Workflow)
};

/// Models also send a single question at the top level.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct AskArgs {
    #[serde(default)]
    #[schemars(!default)]
    pub(crate) questions: Vec<Asked>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub(crate) single: Option<Asked>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Asked {
    pub(crate) question: String,
    #[serde(default)]
    pub(crate) options: Vec<Offered>,
    #[serde(default, alias = "multiSelect")]
    pub(crate) multi_select: bool,
    /// An option's number, from 1
    pub(crate) recommended: Option<Recommended>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Offered {
    #[schemars(skip)]
    Label(String),
    Described {
        label: String,
        description: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Recommended {
    /// Counted from 1.
    Number(usize),
    Label(String),
}

impl Offered {
    pub(crate) fn parts(&self) -> (&str, Option<&str>) {
        match self {
            Self::Label(label) => (label, None),
            Self::Described { label, description } => (label, description.as_deref()),
        }
    }
}
