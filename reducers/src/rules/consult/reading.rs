//! The tools of a model that may read files before it gives its opinion, and what jar tells it.
//!
//! The driver makes those requests and records the calls with the answer, so a check repeats none of them.

use crate::state::message::ToolSpec;
use crate::tools::TOOLS;
use crate::wording::{self, Phrase};

pub fn tools() -> Vec<ToolSpec> {
    let specs = TOOLS.iter().filter(|tool| tool.is_for_reviewers).map(|tool| ToolSpec {
        name: tool.name.into(),
        description: tool.description.into(),
        parameters: tool.schema().to_string(),
    });
    specs.collect()
}

#[derive(Clone, Copy)]
pub enum Remark<'a> {
    /// The call is not to one of [`tools`], or its arguments do not fit.
    Unusable,
    /// A path that is missing, outside the project, or private. The reader is not told which.
    OffLimits(&'a str),
    /// It has read all that it may.
    Enough,
}

impl Remark<'_> {
    pub fn words(self) -> String {
        let names: Vec<_> = TOOLS.iter().filter(|tool| tool.is_for_reviewers).map(|tool| tool.name).collect();
        match self {
            Self::Unusable => wording::own(Phrase::ReadingUnusable { tools: &names.join(", ") }),
            Self::OffLimits(path) => wording::own(Phrase::ReadingOffLimits { path }),
            Self::Enough => wording::own(Phrase::ReadingEnough),
        }
    }
}
