//! The `shell` tool. A start is read as a `bash` call, so that no gate can tell the two apart.

use jar_events::shells::Purpose;
use serde_json::Value;

use super::args::{BashArgs, Call};
use super::malformed::{Fault, Malformed, fields};
use super::{Deserialize, JsonSchema, Tool, ToolVerdict, schema, verb};
use crate::Correction;
use crate::state::shells::Window;

pub(super) const TOOL: Tool<ShellArgs> = Tool {
    description: "Run commands in the background, such as a server or a long build, and look after them. `start` \
        returns at once with an id. You are told when the shell exits and when a line first matches `watch`, so do not \
        poll. `wait` blocks until the next match, the exit or the timeout. `peek` shows the last lines and `output` \
        more. `kill` stops a shell and all it started. Shells end with the session, and those that may write end when \
        a read-only phase begins.",
    offer: "shell (background commands)",
    is_in_use: |state| state.shells.running().next().is_some(),
    subject: ShellArgs::subject,
    added_by: Some(Correction::Shells),
    ruled_as: Some("Bash"),
    ..Tool::read_by(read, schema::of::<Fields>, "shell", ToolVerdict::ByCommand)
};

const DEFAULT_WAIT_SECONDS: f64 = 30.0;
const MAX_WAIT_SECONDS: f64 = 600.0;
const DEFAULT_OUTPUT_LINES: u64 = 200;

/// What makes a command a background shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Background {
    pub name: Option<String>,
    /// A regular expression.
    pub watch: Option<String>,
    pub(crate) notify: bool,
    pub(crate) purpose: Purpose,
}

/// Any action but `start`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShellArgs {
    List,
    /// With the shell's id or name.
    On(String, Action),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Peek,
    Output(Window),
    Wait { limit_ms: u64 },
    Kill,
}

impl ShellArgs {
    fn subject(self) -> String {
        match self {
            Self::List => "list".into(),
            Self::On(shell, Action::Output(_)) => format!("output {shell}"),
            Self::On(shell, Action::Wait { .. }) => format!("wait {shell}"),
            Self::On(shell, action) => format!("{} {shell}", verb(action)),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Start,
    List,
    Peek,
    Output,
    Wait,
    Kill,
}

/// Some models fill in every field, with null, 0 or an empty string for those that they do not mean.
#[derive(Deserialize, JsonSchema)]
struct Fields {
    // Requests have them in another order than an error does.
    #[schemars(extend("enum" = ["start", "list", "peek", "wait", "output", "kill"]))]
    action: Verb,
    /// start: run it in the foreground, without &
    command: Option<String>,
    name: Option<String>,
    /// start: a regular expression to look for in each line
    watch: Option<String>,
    /// start: false to be told nothing unasked
    notify: Option<bool>,
    /// start: a task ends by itself, a service does not
    purpose: Option<Purpose>,
    /// start: as for bash
    unsandboxed: Option<bool>,
    /// A shell's id or name
    #[schemars(with = "Option<String>")]
    id: Option<Value>,
    /// wait: seconds, 30 by default and at most 600
    timeout: Option<f64>,
    /// output: how many lines, 200 by default
    lines: Option<u64>,
    /// output: leave out this many of the newest lines
    skip: Option<u64>,
}

fn read(arguments: &Value) -> Result<Call, Malformed> {
    let sent: Fields = fields(arguments)?;
    let action = match sent.action {
        Verb::Start => return start(sent).map(Call::from),
        Verb::List => return Ok(ShellArgs::List.into()),
        Verb::Peek => Action::Peek,
        Verb::Output => Action::Output(Window {
            lines: sent.lines.filter(|lines| *lines > 0).unwrap_or(DEFAULT_OUTPUT_LINES),
            skip: sent.skip.unwrap_or(0),
        }),
        Verb::Wait => Action::Wait { limit_ms: wait_limit_ms(sent.timeout)? },
        Verb::Kill => Action::Kill,
    };
    let id = sent.id.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned));
    let shell = given(id).or(given(sent.name)).ok_or(Fault::Missing.at("id"))?;
    Ok(ShellArgs::On(shell, action).into())
}

fn start(sent: Fields) -> Result<BashArgs, Malformed> {
    let background = Background {
        name: given(sent.name),
        watch: given(sent.watch),
        notify: sent.notify.unwrap_or(true),
        purpose: sent.purpose.unwrap_or_default(),
    };
    let command = given(sent.command).ok_or(Fault::Missing.at("command"))?;
    let unsandboxed = sent.unsandboxed.unwrap_or(false);
    Ok(BashArgs { command, timeout: None, unsandboxed, background: Some(background) })
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

fn wait_limit_ms(seconds: Option<f64>) -> Result<u64, Malformed> {
    match seconds.filter(|seconds| *seconds != 0.0).unwrap_or(DEFAULT_WAIT_SECONDS) {
        seconds if seconds < 0.0 => Err(Fault::Negative.at("timeout")),
        seconds => Ok((seconds.min(MAX_WAIT_SECONDS) * 1000.0).ceil() as u64),
    }
}
