//! What an agent tells a hook. Claude Code and Codex share one shape, and the extension for Pi writes it too.

use std::path::PathBuf;

use jar_reducers::message::CallId;
use jar_reducers::read_only;
use jar_reducers::tools::Status;
use jar_reducers::turn::Ending;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Tools that change no file themselves. A subagent's calls fire hooks of their own.
const READING_TOOLS: &str = "read grep find glob ls view_image webfetch websearch toolsearch todowrite update_plan \
    askuserquestion enterplanmode exitplanmode agent task spawn_agent wait_agent";

#[derive(Deserialize)]
pub(super) struct Payload {
    pub session_id: String,
    pub cwd: PathBuf,
    hook_event_name: String,
    #[serde(flatten)]
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    model: Value,
    source: Option<String>,
    agent_id: Option<String>,
    prompt: Option<String>,
    last_assistant_message: Option<String>,
    tool_use_id: Option<CallId>,
    tool_name: String,
    /// These three have a shape for each tool.
    tool_input: Value,
    tool_response: Value,
    error: Value,
    is_interrupt: Option<bool>,
    tool_calls: Vec<Details>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Call {
    pub id: CallId,
    pub name: String,
    pub arguments: String,
    pub may_write: bool,
    /// The file that it names.
    pub path: Option<PathBuf>,
    /// It may outlast the turn.
    pub is_subagents: bool,
}

pub(super) struct Outcome {
    pub status: Status,
    pub output: String,
}

pub(super) enum Step<'a> {
    Prompt(&'a str),
    CallBegan(Call),
    CallEnded(Call, Outcome),
    /// Those of these calls that have not ended were refused.
    BatchEnded(Vec<(CallId, Outcome)>),
    TurnEnded(Ending, &'a str),
    /// The agent starts or exits, so nothing is running.
    Rest,
}

impl Payload {
    pub(super) fn model(&self) -> Option<String> {
        self.details.model.as_str().map(str::to_owned)
    }

    pub(super) fn step(&self) -> Option<Step<'_>> {
        let details = &self.details;
        let answer = details.last_assistant_message.as_deref().unwrap_or_default();
        let failure = if details.is_interrupt == Some(true) { Status::Interrupted } else { Status::Error };
        let refusal = |call: &Details| Some((call.tool_use_id.clone()?, call.outcome(Status::Error)));
        Some(match self.hook_event_name.as_str() {
            "PreToolUse" => Step::CallBegan(self.call()?),
            "PostToolUse" => Step::CallEnded(self.call()?, details.outcome(Status::Ok)),
            "PostToolUseFailure" => Step::CallEnded(self.call()?, details.outcome(failure)),
            "PostToolBatch" => Step::BatchEnded(details.tool_calls.iter().filter_map(refusal).collect()),
            _ if details.agent_id.is_some() => return None,
            "UserPromptSubmit" => Step::Prompt(details.prompt.as_deref()?),
            "Stop" => Step::TurnEnded(Ending::Done, answer),
            "StopFailure" => Step::TurnEnded(Ending::Failed, ""),
            "Interrupt" => Step::TurnEnded(Ending::Interrupted, ""),
            "SessionStart" if details.source.as_deref() == Some("compact") => return None,
            "SessionStart" | "SessionEnd" => Step::Rest,
            _ => return None,
        })
    }

    fn call(&self) -> Option<Call> {
        let Details { tool_use_id, tool_name, tool_input, agent_id, .. } = &self.details;
        let field = |name: &str| tool_input.get(name).and_then(Value::as_str);
        // Codex puts a tool's namespace before its name.
        let only_reads = match tool_name.to_ascii_lowercase().trim_start_matches("collaboration") {
            "bash" => field("command").is_some_and(|line| read_only::classify(line, &[]).is_ok()),
            tool => READING_TOOLS.split(' ').any(|reading| reading == tool),
        };
        Some(Call {
            id: tool_use_id.clone()?,
            name: tool_name.clone(),
            arguments: tool_input.to_string(),
            may_write: !only_reads,
            path: field("file_path").or(field("path")).map(|path| self.cwd.join(path)),
            is_subagents: agent_id.is_some(),
        })
    }
}

impl Details {
    fn outcome(&self, status: Status) -> Outcome {
        Outcome { status, output: text_of(if self.error.is_null() { &self.tool_response } else { &self.error }) }
    }
}

/// The text in a tool's response, or else its JSON.
fn text_of(response: &Value) -> String {
    let is_image = response["type"].as_str().is_some_and(|kind| kind.ends_with("image"));
    match response {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        _ if is_image => "[An image is left out here.]".into(),
        _ => {
            let places = ["/text", "/file/content", "/stdout", "/stderr"];
            let mut texts: Vec<_> = places.iter().filter_map(|place| response.pointer(place)?.as_str()).collect();
            if texts.is_empty() {
                return response.to_string();
            }
            texts.retain(|text| !text.is_empty());
            texts.join("\n")
        }
    }
}
