//! Which tools exist, which the model is offered, and reading their arguments.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

pub use super::NAMES;
use super::args::{Call, HostCall};
use super::malformed::{Fault, Malformed};
use super::read_only::lists_tool;
use super::{Look, Share, TOOLS, Tool};
use crate::State;
use crate::state::external::TOOL_PREFIX;

pub(crate) fn named(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name)
}

pub fn look(name: &str) -> Option<Look> {
    named(name)?.look
}

/// The tool that a preset means by `written`, if a worker can be given it.
pub fn for_preset(written: &str) -> Option<&'static str> {
    let is_meant = |name: &&str| name.replace('_', "").eq_ignore_ascii_case(&written.replace('_', ""));
    let tool = TOOLS.iter().find(|tool| tool.claude_names.iter().chain([&tool.name]).any(is_meant))?;
    if matches!(tool.share?, Share::Own(_)) { None } else { Some(tool.name) }
}

pub fn subject_key(name: &str) -> &'static str {
    named(name).map_or("path", |tool| tool.subject_key)
}

impl<Args> Tool<Args> {
    /// All that a permission may call it.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.claude_names.iter().copied().chain(self.ruled_as).chain([self.name])
    }

    pub(crate) fn schema(&self) -> &'static Value {
        static SCHEMAS: LazyLock<BTreeMap<&str, Value>> =
            LazyLock::new(|| TOOLS.iter().map(|tool| (tool.name, (tool.derive_schema)())).collect());
        &SCHEMAS[self.name]
    }
}

/// Whether an entry of a list of tools can match one. An MCP server's are not known before it runs.
pub fn names_a_tool(entry: &str) -> bool {
    let entries = [entry.to_owned()];
    entry.starts_with(TOOL_PREFIX) || NAMES.iter().chain(&[TOOL_PREFIX]).any(|name| lists_tool(&entries, name))
}

/// The tools' entries in the wording table.
pub(crate) fn wording() -> String {
    let entries = |tool @ Tool { name, description, offer, .. }: &Tool| {
        let schema = tool.schema();
        let offer = if offer.is_empty() { String::new() } else { format!("=== tool.{name}.offer\n{offer}\n") };
        format!("=== tool.{name}\n{description}\n=== tool.{name}.parameters\n{schema}\n{offer}")
    };
    TOOLS.iter().map(entries).collect()
}

/// The tools that the settings and the modes allow. A request may list only some of them.
pub(crate) fn offered(state: &State) -> Vec<String> {
    if let Some(as_worker) = &state.as_worker {
        let names = NAMES.iter().map(ToString::to_string).chain(state.trusted_external_tools());
        return names.filter(|name| as_worker.assignment.tools.contains(name)).collect();
    }
    let enabled = state.chosen_tools.as_deref().unwrap_or(&state.policy.tools.enabled);
    let is_enabled = |name: &str| enabled.is_empty() || lists_tool(enabled, name);
    let is_offered = |tool: &&Tool| (tool.is_needed)(state) || ((tool.can_be_enabled)(state) && is_enabled(tool.name));
    let mut names: Vec<_> = TOOLS.iter().filter(is_offered).map(|tool| tool.name.to_owned()).collect();
    if !state.policy.is_exclusive() {
        names.extend(state.external.all().map(|tool| tool.name.clone()).filter(|name| is_enabled(name)));
    }
    names
}

pub(crate) fn object(arguments: &str) -> Result<Value, Malformed> {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    let fault = |error: serde_json::Error| if error.is_eof() { Fault::CutOff } else { Fault::NotJson };
    let value: Value = serde_json::from_str(arguments).map_err(|error| fault(error).at(""))?;
    super::loose::as_object(value).ok_or(Fault::NotAnObject.at(""))
}

/// Reads a call's arguments.
pub fn parse(name: &str, arguments: &str) -> Result<Call, Malformed> {
    read(name, &object(arguments)?)
}

/// Reads what [`object`] gave.
pub(crate) fn read(name: &str, arguments: &Value) -> Result<Call, Malformed> {
    if name.starts_with(TOOL_PREFIX) {
        return Ok(Call::Host(HostCall::External { name: name.into(), arguments: arguments.to_string() }));
    }
    let tool = named(name).ok_or(Fault::UnknownTool.at(""))?;
    super::loose::read(tool.schema(), arguments, tool.read)
}
