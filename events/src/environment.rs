//! Where the model works, and the instructions that it is given.

use serde::{Deserialize, Serialize};

use crate::skills::Skill;
use crate::workers::OwnPreset;
use crate::{BranchName, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub cwd: String,
    pub os: String,
    /// The user's local date, as `YYYY-MM-DD`.
    pub date: String,
    pub git_branch: Option<BranchName>,
    /// A deny rule that closes a file of which git has a copy.
    #[serde(default)]
    pub closed_in_git: Option<String>,
    /// What `--system` adds to the system prompt.
    #[serde(default)]
    pub system: Option<Text>,
    /// From the most general to the most specific.
    pub instructions: Vec<Instructions>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Skill>,
    /// A checkpoint holds the fields by position, so there are none without skills. The bundled ones see to that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub presets: Vec<OwnPreset<Text>>,
}

/// An AGENTS.md or the like, a rule, or a file that one of those imports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instructions {
    /// Relative to the project's root where it lies inside it, so that a move changes nothing.
    pub path: String,
    pub text: Text,
}
