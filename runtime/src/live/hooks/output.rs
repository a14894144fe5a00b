//! What a hook's exit code and output mean, by Claude Code's protocol.

use jar_events::hooks::{HookEvent, Verdict};
use jar_reducers::limits::MAX_HOOK_TEXT_BYTES;
use jar_reducers::plain::without_escapes;
use jar_session::Secrets;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::platform::config::hooks::OwnHook;
use crate::platform::process::{Captured, End};

const BLOCKING_EXIT: i32 = 2;

#[derive(Default)]
pub struct Said {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub context: Option<String>,
    pub message: Option<String>,
    pub updated_input: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Printed {
    #[serde(rename = "continue")]
    goes_on: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    additional_context: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    #[serde(alias = "approve")]
    Allow,
    /// To put off is to leave it to a person.
    #[serde(alias = "defer")]
    Ask,
    #[serde(alias = "deny")]
    Block,
}

impl Said {
    pub fn of(hook: &OwnHook, event: HookEvent, ran: Result<Captured, String>, secrets: &Secrets) -> Self {
        let mut said = match ran {
            Ok(ran) => Self::of_run(hook, event, &ran),
            Err(why) => Self::failed(why),
        };
        if hook.is_async || event == HookEvent::SessionEnd {
            let failure = if said.verdict == Verdict::Failed { said.reason } else { None };
            let context = if event == HookEvent::SessionEnd { None } else { said.context };
            said = Self { context, message: failure.or(said.message), ..Self::default() };
        }
        for text in [&mut said.reason, &mut said.context, &mut said.message] {
            *text = text.as_deref().and_then(|text| tidied(text, secrets));
        }
        if said.verdict >= Verdict::Block {
            said.reason.get_or_insert_with(|| "it gave no reason".into());
        }
        said
    }

    fn failed(why: String) -> Self {
        Self { verdict: Verdict::Failed, reason: Some(why), ..Self::default() }
    }

    fn of_run(hook: &OwnHook, event: HookEvent, ran: &Captured) -> Self {
        let (stdout, stderr) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
        let (stdout, stderr) = (stdout.trim_start_matches('\u{feff}').trim(), stderr.trim());
        let complaint = if stderr.is_empty() { stdout } else { stderr };
        let failure = match ran.end {
            End::Exited(0) => return Self::of_output(event, stdout),
            End::Exited(BLOCKING_EXIT)
                if !hook.is_async && !matches!(event, HookEvent::SessionStart | HookEvent::SessionEnd) =>
            {
                let printed = Self::of_output(event, stdout);
                let reason = match printed.verdict {
                    Verdict::Block if stderr.is_empty() => printed.reason,
                    _ => Some(complaint.to_owned()),
                };
                return Self { verdict: Verdict::Block, reason, ..Self::default() };
            }
            End::Exited(code) => format!("it exited with {code}"),
            End::Signalled(signal) => format!("it was ended by signal {signal}"),
            End::TimedOut => format!("it timed out after {} s", hook.timeout.as_secs_f64()),
            End::Cancelled => "it was interrupted".to_owned(),
        };
        Self::failed(if complaint.is_empty() { failure } else { format!("{failure}: {complaint}") })
    }

    fn of_output(event: HookEvent, stdout: &str) -> Self {
        let takes_text = matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit | HookEvent::PreCompact);
        // A shell's start-up files may have printed before the hook did.
        let last_line = stdout.lines().next_back().unwrap_or_default();
        let object = [stdout, last_line].into_iter().find_map(|text| serde_json::from_str::<Map<_, _>>(text).ok());
        match object {
            Some(object) => match serde_json::from_value(Value::Object(object)) {
                Ok(printed) => Self::of_json(event, printed),
                Err(error) => Self::failed(format!("its JSON does not fit: {error}")),
            },
            // It may have been meant to deny.
            None if stdout.starts_with('{') && !takes_text => Self::failed("its output is not valid JSON".into()),
            None if takes_text => Self { context: Some(stdout.to_owned()), ..Self::default() },
            None => Self::default(),
        }
    }

    fn of_json(event: HookEvent, printed: Printed) -> Self {
        let specific = printed.hook_specific_output.unwrap_or_default();
        let (is_before_call, reason) =
            (event == HookEvent::PreToolUse, specific.permission_decision_reason.or(printed.reason));
        let (verdict, reason) = match specific.permission_decision.or(printed.decision) {
            _ if printed.goes_on == Some(false) => (Verdict::Halt, printed.stop_reason.or(reason)),
            Some(Decision::Block) if event != HookEvent::SessionStart => (Verdict::Block, reason),
            Some(Decision::Ask) if is_before_call => (Verdict::Ask, reason),
            Some(Decision::Allow) if is_before_call => (Verdict::Allow, reason),
            _ => (Verdict::Pass, None),
        };
        let updated_input = if is_before_call { specific.updated_input } else { None };
        Self { verdict, reason, context: specific.additional_context, message: printed.system_message, updated_input }
    }
}

/// Keys go first, as a cut could leave half of one. `None` if it is blank.
fn tidied(text: &str, secrets: &Secrets) -> Option<String> {
    let mut text = secrets.scrub(without_escapes(text).trim()).into_owned();
    if text.len() > MAX_HOOK_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_HOOK_TEXT_BYTES));
        text += "\n[the rest is cut]";
    }
    if text.is_empty() { None } else { Some(text) }
}
