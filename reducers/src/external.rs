//! What outside programs add to a session: tools of MCP servers, diagnostics, and the status hook's report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::message::CallId;
use crate::read_only::{ToolVerdict, tool_verdict};
use crate::settings::PairMode;
use crate::{State, Text};

/// The names of an MCP server's tools begin with this, and then name the server.
pub const TOOL_PREFIX: &str = "mcp__";

/// The tools of one server, from the next turn on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolsListed {
    pub server: String,
    pub tools: Vec<ExternalTool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExternalTool {
    pub name: String,
    pub description: Text,
    /// A JSON schema.
    pub parameters: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExternalTools {
    pub by_server: BTreeMap<String, Vec<ExternalTool>>,
    /// Since the tool list was last set, though perhaps no name has.
    pub(crate) has_changed: bool,
}

/// What language servers say of the file that an open call has changed. It follows the call's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosed {
    pub call: CallId,
    pub text: Text,
}

/// The latest output of `status.command`. No rule reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusReported {
    pub fields: Vec<Text>,
    /// Each in one line.
    pub teammates: Vec<Text>,
    pub quotas: Vec<Quota>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    pub name: Text,
    pub used_percent: u8,
    pub resets_at_ms: Option<i64>,
}

impl ExternalTools {
    pub(crate) fn list(&mut self, ToolsListed { server, tools }: &ToolsListed) {
        let before = if tools.is_empty() {
            self.by_server.remove(server)
        } else {
            self.by_server.insert(server.clone(), tools.clone())
        };
        self.has_changed |= before.unwrap_or_default() != *tools;
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &ExternalTool> {
        self.by_server.values().flatten()
    }
}

impl crate::settings::Policy {
    /// Whether only jar's own tools may be used.
    pub fn is_exclusive(&self) -> bool {
        self.pair.exclusive && self.pair.mode != PairMode::Off
    }
}

impl State {
    /// A worker has only those that its task was given.
    pub fn may_have_external_tools(&self) -> bool {
        self.duty.as_ref().is_none_or(|duty| duty.assignment.tools.iter().any(|name| name.starts_with(TOOL_PREFIX)))
    }

    /// The names of those that the user says only read. Any other could write past a worker's limits.
    pub(crate) fn trusted_external_tools(&self) -> impl Iterator<Item = String> {
        let names = self.external.all().map(|tool| tool.name.clone());
        names.filter(|name| tool_verdict(name, &self.policy) == ToolVerdict::Trusted)
    }

    pub(crate) fn external_tool(&self, name: &str) -> Option<&ExternalTool> {
        self.external.all().find(|tool| tool.name == name)
    }
}
