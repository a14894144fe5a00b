//! What clap knows of a command, as plain data.

use clap::ArgAction;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Command {
    /// As it is typed, such as `jar config get`.
    pub name: String,
    pub aliases: Vec<String>,
    pub about: String,
    pub usage: String,
    pub arguments: Vec<Argument>,
    /// Remarks and examples.
    pub notes: Option<String>,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Argument {
    /// Counted from 1. Options have none.
    pub position: Option<usize>,
    /// Each way to write an option, such as `-n` and `--limit`.
    pub flags: Vec<String>,
    /// The name of its value. A switch has none.
    pub value: Option<String>,
    pub required: bool,
    pub repeats: bool,
    pub choices: Vec<Choice>,
    pub default: Option<String>,
    pub about: String,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Choice {
    pub name: String,
    pub about: Option<String>,
}

impl Command {
    pub(super) fn of(command: &clap::Command) -> Self {
        let usage = command.clone().render_usage().to_string();
        let usage = usage.trim_start_matches("Usage:").lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let is_help = |arg: &clap::Arg| matches!(arg.get_action(), ArgAction::Help);
        let arguments = command.get_arguments().filter(|arg| !arg.is_hide_set() && !is_help(arg));
        Self {
            name: command.get_bin_name().unwrap_or(command.get_name()).to_owned(),
            aliases: command.get_visible_aliases().map(str::to_owned).collect(),
            about: command.get_about().map(ToString::to_string).unwrap_or_default(),
            usage,
            arguments: arguments.map(Argument::of).collect(),
            notes: command.get_after_help().map(ToString::to_string),
        }
    }
}

impl Argument {
    fn of(arg: &clap::Arg) -> Self {
        let shorts = arg.get_short_and_visible_aliases().into_iter().flatten().map(|short| format!("-{short}"));
        let longs = arg.get_long_and_visible_aliases().into_iter().flatten().map(|long| format!("--{long}"));
        let takes_value = arg.get_action().takes_values();
        let name = || arg.get_value_names().map_or_else(|| arg.get_id().as_str().to_uppercase(), |all| all.join(" "));
        let choices = arg.get_possible_values().into_iter().filter(|choice| !choice.is_hide_set()).map(|choice| {
            Choice { name: choice.get_name().to_owned(), about: choice.get_help().map(ToString::to_string) }
        });
        let default = arg.get_default_values().first().filter(|_| takes_value);
        Self {
            position: arg.get_index(),
            flags: shorts.chain(longs).collect(),
            value: takes_value.then(name),
            required: arg.is_required_set(),
            repeats: matches!(arg.get_action(), ArgAction::Append),
            choices: choices.collect(),
            default: default.map(|default| default.to_string_lossy().into_owned()),
            about: arg.get_help().map(ToString::to_string).unwrap_or_default(),
        }
    }
}
