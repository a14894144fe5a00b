//! What an agent tells a hook. The common shape is that of Claude Code and Codex, and the others' are turned into it.

use std::path::PathBuf;

use jar_events::Text;
use jar_events::hook_ledger::{Call, Model};
use jar_events::message::CallId;
use jar_events::models::Dialect;
use jar_events::tools::{Handling, Status};
use jar_events::turn::Ending;
use jar_events::usage::{NanoUsd, Spend, Usage};
use jar_hash::Hash;
use jar_reducers::tools::args::HostCall;
use jar_reducers::tools::reading::{Answer, Kind};
use jar_runtime::live::files::evidence::Act;
use serde::Deserialize;
use serde_json::Value;

use super::todos::Edit;
use super::wiring::hooks_of;
use crate::Agent;
use crate::transcriber::plain_result;

/// Begins the id of a call whose hooks have none. The rest is from its name and arguments, so equal calls share it.
pub(crate) const MADE_UP_ID: &str = "hook-";

/// Tools of no common kind that change no file.
const OTHER_READERS: &str = "toolsearch askuserquestion enterplanmode exitplanmode wait_agent taskcreate taskupdate \
    tasklist taskget todoread question skill lsp codesearch read_many_files complete_task activate_skill ask_user \
    report_intent update_todo read_agent list_agents list_bash";

/// What `agent` sent, in the common shape.
pub(super) fn read(agent: Agent, bytes: &[u8]) -> serde_json::Result<Value> {
    let payload = Value::Object(serde_json::from_slice(bytes)?);
    Ok(match hooks_of(agent) {
        Some(hooks) => hooks.translate(payload),
        None => payload,
    })
}

/// The provider and dialect of a model whose hooks name neither.
pub(super) fn usual_provider(agent: Agent) -> (&'static str, Dialect) {
    hooks_of(agent).map_or(("unknown", Dialect::Chat), |hooks| hooks.usual_provider())
}

/// What can still be read of a payload whose rest cannot.
#[derive(Deserialize)]
pub(super) struct Sender {
    pub session_id: String,
}

#[derive(Deserialize)]
pub(super) struct Payload {
    pub session_id: String,
    pub cwd: PathBuf,
    pub transcript_path: Option<PathBuf>,
    hook_event_name: String,
    #[serde(flatten)]
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    model: Value,
    /// Only Pi and opencode name the provider and the cost.
    provider: Option<String>,
    cost_usd: Option<f64>,
    token_usage: Option<Tokens>,
    agent_type: Option<String>,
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
    exit_code: Value,
    is_interrupt: Option<bool>,
    tool_calls: Vec<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    /// With the cached tokens.
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

pub(super) struct ModelCall {
    pub model: Option<Model>,
    pub spend: Spend,
    pub is_subagents: bool,
}

pub(super) struct Outcome {
    pub status: Status,
    pub output: String,
    /// Of a command whose end the payload shows.
    pub exit_code: Option<i32>,
    /// The call never ran.
    pub is_refusal: bool,
}

pub(super) enum HookEvent<'a> {
    Prompt(&'a str),
    CallBegan(Call),
    CallEnded(Call, Outcome, Option<Edit>),
    ModelAnswered(ModelCall),
    /// Those of these calls that have not ended were refused.
    BatchEnded(Vec<(CallId, Outcome)>),
    TurnEnded(Ending, &'a str),
    /// The agent is about to replace its history with a summary.
    Compacting,
    /// The agent starts or exits, so nothing is running.
    Rest,
}

pub(super) fn act(call: &Call, outcome: &Outcome) -> Act {
    match HostCall::of_another_agent(&call.name, &call.arguments) {
        _ if outcome.is_refusal => Act::Nothing,
        Some(known) if known.written_path().is_some() && outcome.status == Status::Error => Act::Nothing,
        Some(known) => Act::Host(known),
        None => Act::Tool { name: call.name.clone(), arguments: call.arguments.clone() },
    }
}

impl Payload {
    fn model(&self) -> Option<Model> {
        Some(Model { provider: self.details.provider.clone(), name: self.details.model.as_str()?.into() })
    }

    pub(super) fn main_model(&self) -> Option<Model> {
        self.model().filter(|_| self.details.agent_id.is_none())
    }

    pub(super) fn is_end(&self) -> bool {
        self.hook_event_name == "SessionEnd"
    }

    /// Whether it is one of the many within a turn, which start no import.
    pub(super) fn is_routine(&self) -> bool {
        matches!(
            self.hook_event_name.as_str(),
            "PreToolUse" | "PostToolUse" | "PostToolUseFailure" | "PostToolBatch" | "PostModelRequest"
        )
    }

    pub(super) fn step(&self) -> Option<HookEvent<'_>> {
        let details = &self.details;
        let answer = details.last_assistant_message.as_deref().unwrap_or_default();
        let failure = if details.is_interrupt == Some(true) { Status::Interrupted } else { Status::Error };
        let refusal = |call: &Details| {
            Some((call.tool_use_id.clone()?, Outcome { is_refusal: true, ..call.outcome(Status::Error) }))
        };
        Some(match self.hook_event_name.as_str() {
            "PreToolUse" => HookEvent::CallBegan(self.call()?),
            "PostToolUse" => HookEvent::CallEnded(self.call()?, details.outcome(Status::Ok), details.todo_edit()),
            "PostToolUseFailure" => HookEvent::CallEnded(self.call()?, details.outcome(failure), None),
            "PostModelRequest" => HookEvent::ModelAnswered(self.model_call()?),
            "PostToolBatch" => HookEvent::BatchEnded(details.tool_calls.iter().filter_map(refusal).collect()),
            _ if details.agent_id.is_some() => return None,
            "UserPromptSubmit" => HookEvent::Prompt(details.prompt.as_deref()?),
            "Stop" => HookEvent::TurnEnded(Ending::Done, answer),
            "StopFailure" => HookEvent::TurnEnded(Ending::Failed, ""),
            "Interrupt" => HookEvent::TurnEnded(Ending::Interrupted, ""),
            "PreCompact" => HookEvent::Compacting,
            "SessionStart" if details.source.as_deref() == Some("compact") => return None,
            "SessionStart" | "SessionEnd" => HookEvent::Rest,
            _ => return None,
        })
    }

    fn model_call(&self) -> Option<ModelCall> {
        let tokens = self.details.token_usage.as_ref()?;
        let (cache_read, cache_write) = (tokens.cached_input_tokens, tokens.cache_write_input_tokens);
        let input = tokens.input_tokens.saturating_sub(cache_read).saturating_sub(cache_write);
        let usage = Usage { input, output: tokens.output_tokens, cache_read, cache_write, cache_write_1h: 0 };
        let spend = Spend {
            usage,
            cost_nano_usd: self.details.cost_usd.map(NanoUsd::from_usd),
            duration_ms: 0,
            ..Spend::default()
        };
        let is_subagents = self.details.agent_id.is_some();
        (usage != Usage::default()).then(|| ModelCall { model: self.model(), spend, is_subagents })
    }

    fn call(&self) -> Option<Call> {
        let Details { tool_use_id, tool_name, tool_input, agent_id, agent_type, .. } = &self.details;
        let field = |name: &str| tool_input.get(name).and_then(Value::as_str);
        // Codex puts a tool's namespace before its name.
        let tool = tool_name.to_ascii_lowercase();
        let tool = tool.trim_start_matches("collaboration");
        let only_reads = match Kind::of(tool) {
            Kind::Shell => false,
            // A subagent's calls fire hooks of their own.
            Kind::Fetch | Kind::WebSearch | Kind::Delegate | Kind::Tasks => true,
            Kind::Other => OTHER_READERS.split(' ').any(|reader| reader == tool),
            kind => kind.handling() == Handling::Reads,
        };
        let arguments = tool_input.to_string();
        let id = match tool_use_id {
            Some(id) => id.clone(),
            None if tool_name.is_empty() => return None,
            None => {
                let hash = Hash::of(format!("{agent_id:?} {tool_name} {arguments}").as_bytes());
                format!("{MADE_UP_ID}{:.12}", hash.to_string()).as_str().into()
            }
        };
        Some(Call {
            id,
            name: tool_name.clone(),
            arguments,
            may_write: !only_reads,
            path: ["file_path", "filePath", "path"].into_iter().find_map(field).map(|path| self.cwd.join(path)),
            cwd: self.cwd.join(field("workdir").or(field("dir_path")).unwrap_or_default()),
            model: self.model(),
            subagent: agent_id.as_ref().map(|id| format!("{}:{id}", agent_type.as_deref().unwrap_or("subagent"))),
        })
    }
}

impl Details {
    /// The Task tools share one list, but a list that a subagent writes whole is its own.
    fn todo_edit(&self) -> Option<Edit> {
        let edit = Edit::of(&self.tool_name, &self.tool_input, &self.tool_response);
        edit.filter(|edit| self.agent_id.is_none() || !matches!(edit, Edit::Replace(_)))
    }

    fn outcome(&self, status: Status) -> Outcome {
        let output = text_of(if self.error.is_null() { &self.tool_response } else { &self.error });
        let in_the_text = || {
            let result = plain_result(MADE_UP_ID.into(), self.tool_name.clone(), status, Text::default());
            Answer::of(&result, &output).end.exit_code()
        };
        let exit_code = i32::deserialize(&self.exit_code).ok().or_else(in_the_text);
        let has_failed = status == Status::Ok && exit_code.is_some_and(|code| code != 0);
        Outcome { status: if has_failed { Status::Error } else { status }, output, exit_code, is_refusal: false }
    }
}

/// The text in a tool's response, or else its JSON.
fn text_of(response: &Value) -> String {
    let is_image =
        response["type"].as_str().is_some_and(|kind| kind.ends_with("image")) || response["inlineData"].is_object();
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
