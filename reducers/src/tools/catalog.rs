//! Which tools exist, which the model is offered, and reading their arguments.

use serde::de::DeserializeOwned;

use super::HostCall;
use crate::State;
use crate::message::ToolSpec;
use crate::rules::Rule;
use crate::step::Step;

/// In the order that requests list them.
pub const NAMES: &[&str] = &["read", "write", "edit", "bash", "grep", "find", "ls", "recall"];

pub(crate) fn offered(state: &State) -> Vec<String> {
    let enabled = state.chosen_tools.as_deref().unwrap_or(&state.policy.tools.enabled);
    let is_enabled = |name: &&&str| enabled.is_empty() || enabled.iter().any(|listed| listed == *name);
    let exists = |name: &&&str| **name != "recall" || state.setup.rules.contains(Rule::Recall);
    NAMES.iter().filter(exists).filter(is_enabled).map(|name| name.to_string()).collect()
}

pub(crate) fn specs_json(step: &mut Step, names: &[String]) -> String {
    let spec = |name: &String| ToolSpec {
        name: name.clone(),
        description: step.say(&format!("tool.{name}"), &[]),
        parameters: step.say(&format!("tool.{name}.parameters"), &[]).replace('\n', ""),
    };
    serde_json::to_string(&names.iter().map(spec).collect::<Vec<_>>()).expect("strings always encode")
}

/// Reads a call's arguments. The error is the parser's, or says that there is no such tool.
pub fn parse(name: &str, arguments: &str) -> Result<HostCall, String> {
    fn read<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        // Serde would also take an array, as the fields in order.
        let fields: serde_json::Map<_, _> = serde_json::from_str(arguments).map_err(|error| error.to_string())?;
        serde_json::from_value(fields.into()).map_err(|error| error.to_string())
    }
    match name {
        "read" => read(arguments).map(HostCall::Read),
        "write" => read(arguments).map(HostCall::Write),
        "edit" => read(arguments).map(HostCall::Edit),
        "bash" => read(arguments).map(HostCall::Bash),
        "grep" => read(arguments).map(HostCall::Grep),
        "find" => read(arguments).map(HostCall::Find),
        "ls" => read(arguments).map(HostCall::Ls),
        "recall" => read(arguments).map(HostCall::Recall),
        _ => Err(format!("unknown tool `{name}`")),
    }
}
