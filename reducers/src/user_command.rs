//! Shell commands that the user runs from the composer.

use serde::{Deserialize, Serialize};

use crate::conversation::Topic;
use crate::step::{Effect, Step};
use crate::tools::Status;
use crate::{Blob, Text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandStarted {
    pub line: Text,
    /// The model does not hear of it.
    pub private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandFinished {
    pub started_seq: u64,
    pub status: Status,
    pub output: Text,
    pub whole: Option<Blob>,
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningCommand {
    pub seq: u64,
    pub(crate) started: CommandStarted,
}

/// What a running command's output is filed under, beside that of tool calls.
pub fn stream_id(started_seq: u64) -> crate::message::CallId {
    format!("!{started_seq}").into()
}

pub(crate) fn start(step: &mut Step, started: &CommandStarted) {
    let line = step.read(started.line);
    step.perform(Effect::UserCommand { seq: step.state.seq, line });
}

pub(crate) fn finish(step: &mut Step, started: &CommandStarted, finished: &CommandFinished) {
    if !started.private {
        let (line, output) = (step.read(started.line), step.read(finished.output));
        let text = step.say("user_command", &[("command", &line), ("output", &output)]);
        step.notify_later(Topic::UserCommand, &text);
    }
}
