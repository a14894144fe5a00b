//! What a hook reads on its standard input, in Claude Code's names.

use std::path::PathBuf;
use std::sync::Arc;

use jar_events::Bodies;
use jar_events::hooks::HookEvent;
use jar_events::settings::PermissionMode;
use jar_events::tools::Status;
use jar_reducers::State;
use jar_reducers::state::conversation::Item;
use jar_reducers::state::hooks::{EndedCall, RunningHooks};
use jar_reducers::state::message::spoken;
use jar_reducers::tools::args::{Call, EditArgs, HostCall};
use jar_reducers::tools::catalog;
use jar_session::Result;
use serde_json::{Map, Value, json};

use tempfile::TempPath;

use super::transcript;
use crate::live::Update;
use crate::live::effects::Effects;
use crate::platform;
use crate::tools::{self, Context};

#[derive(Clone)]
pub(super) struct HookInput {
    pub json: Value,
    /// The file that the call changes.
    pub written: Option<PathBuf>,
    /// As the model gave them.
    arguments: Value,
    /// The file goes with the last hook that may read it.
    _transcript: Option<Arc<TempPath>>,
}

impl HookInput {
    pub(super) fn of(effects: &Effects, state: &State, running: &RunningHooks) -> Result<Self> {
        let (session, started) = (&effects.session, &running.started);
        let transcript = match transcript::save(&transcript::rows(effects, state)?) {
            Ok(path) => Some(Arc::new(path)),
            Err(error) => {
                let warning = format!("hooks get no transcript, as it cannot be written: {error}; check TMPDIR");
                effects.handle.show(Update::Warning(warning));
                None
            }
        };
        let json = json!({
            "session_id": session.id(),
            "transcript_path": transcript.as_ref().map(|path| path.to_string_lossy()).unwrap_or_default(),
            "cwd": effects.place.cwd.to_string_lossy(),
            "permission_mode": permission_mode(state),
            "hook_event_name": started.event,
        });
        let mut input = Self { json, written: None, arguments: Value::Null, _transcript: transcript };
        if let Some(as_worker) = &state.as_worker {
            input.json["session_id"] = json!(as_worker.parent);
            input.json["agent_id"] = json!(as_worker.assignment.worker.to_string());
        }
        match started.event {
            HookEvent::SessionStart => input.json["source"] = json!(started.subject),
            HookEvent::UserPromptSubmit => {
                let queued = state.conversation.inbox.iter().find(|queued| Some(queued.seq) == started.prompt_seq);
                input.json["prompt"] = json!(queued.map(|queued| session.text(queued.prompt.text)).transpose()?);
            }
            HookEvent::PreToolUse => {
                if let Some(open) = state.turn.calls.iter().find(|open| Some(&open.id) == started.call.as_ref()) {
                    input.add_call(running, &open.name, &session.text(open.arguments)?, &effects.tool_context());
                }
            }
            HookEvent::PostToolUse | HookEvent::PostToolUseFailure => {
                if let Some(ended) = &running.ended {
                    input.add_call(running, &ended.name, &session.text(ended.arguments)?, &effects.tool_context());
                    input.add_result(ended, &session.text(ended.output)?);
                }
            }
            HookEvent::SessionEnd => input.json["reason"] = json!(started.subject),
            HookEvent::Stop | HookEvent::SubagentStop => {
                input.json["stop_hook_active"] = json!(state.hooks.times_sent_back > 0);
                if let Some(Item::Reply(reply)) = state.conversation.entries.last().map(|entry| &entry.item) {
                    input.json["last_assistant_message"] = json!(spoken(&reply.blocks, session)?);
                }
                if let Some(as_worker) = &state.as_worker {
                    input.json["agent_type"] = json!(started.subject);
                    input.json["agent_transcript_path"] = input.json["transcript_path"].clone();
                    if let Some(result) = as_worker.result() {
                        input.json["last_assistant_message"] = json!(session.text(result.summary)?);
                    }
                }
            }
            HookEvent::PreCompact => {
                let focus = state.context.wanted.and_then(|wanted| wanted.focus);
                let focus = focus.map(|focus| session.text(focus)).transpose()?;
                input.json["trigger"] = json!(started.subject);
                input.json["custom_instructions"] = json!(focus.unwrap_or_default());
            }
        }
        Ok(input)
    }

    fn add_call(&mut self, running: &RunningHooks, tool: &str, arguments: &str, context: &Context) {
        self.arguments = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
        let mut fields = self.arguments.clone();
        if let Ok(Call::Host(call)) = catalog::parse(tool, arguments) {
            self.written = call.written_path().map(|path| tools::resolve(context, path));
            fields = tool_input(&call, context).unwrap_or(fields);
        }
        self.json["tool_name"] = json!(running.started.subject);
        self.json["tool_input"] = fields;
        self.json["tool_use_id"] = json!(running.started.call);
    }

    fn add_result(&mut self, ended: &EndedCall, output: &str) {
        if ended.status != Status::Ok {
            self.json["error"] = json!(output);
            self.json["is_interrupt"] = json!(false);
            return;
        }
        self.json["tool_response"] = match self.json["tool_input"].get("file_path") {
            _ if self.is_command() => json!({"stdout": output, "stderr": "", "interrupted": false}),
            Some(path) => json!({"filePath": path, "success": true, "output": output}),
            None => json!({"success": true, "output": output}),
        };
    }

    fn is_command(&self) -> bool {
        self.json["tool_name"] == "Bash"
    }

    /// The call's arguments after a hook's `updatedInput`. `None` if that changes nothing.
    pub(super) fn arguments_from(&self, mut updated: Map<String, Value>) -> Option<String> {
        let sent = self.json["tool_input"].as_object()?;
        if updated == *sent {
            return None;
        }
        if self.is_command() {
            // The rest is in jar's own terms, as what `shell` watches for.
            let mut arguments = self.arguments.as_object().cloned().unwrap_or_default();
            arguments.insert("command".into(), updated.remove("command").or(sent.get("command").cloned())?);
            if let Some(timeout_ms) = updated.get("timeout").and_then(Value::as_f64) {
                arguments.insert("timeout".into(), json!(timeout_ms / 1000.0));
            }
            updated = arguments;
        } else if sent.contains_key("edits") && sent.contains_key("new_string") {
            // These only sum up the list.
            let is_summary = |name: &str| matches!(name, "old_string" | "new_string" | "replace_all");
            updated.retain(|name, value| !is_summary(name) || sent.get(name) != Some(&*value));
        }
        Some(Value::Object(updated).to_string())
    }
}

fn permission_mode(state: &State) -> &'static str {
    match state.policy.permissions.mode {
        _ if state.plan.is_planning() => "plan",
        PermissionMode::Ask => "default",
        PermissionMode::Workspace => "acceptEdits",
        PermissionMode::Full => "bypassPermissions",
    }
}

/// From the call as jar has read it, so that no other spelling gets past a guard. `None` if it goes as it came.
pub(super) fn tool_input(call: &HostCall, context: &Context) -> Option<Value> {
    let absolute = |path: &str| {
        let path = tools::resolve(context, path);
        platform::real_path(&path).unwrap_or(path).to_string_lossy().into_owned()
    };
    let mut input = match call {
        HostCall::Bash(bash) => json!({
            "command": bash.command,
            "timeout": bash.timeout.map(|seconds| (seconds * 1000.0) as u64),
            "run_in_background": bash.background.as_ref().map(|_| true),
            "dangerouslyDisableSandbox": if bash.unsandboxed { Some(true) } else { None },
        }),
        HostCall::Read(read) => json!({"file_path": absolute(&read.path), "offset": read.offset, "limit": read.limit}),
        HostCall::Write(write) => json!({"file_path": absolute(&write.path), "content": write.content}),
        HostCall::Edit(edit) => edit_input(edit, &absolute(&edit.path)),
        HostCall::Grep(grep) => json!({
            "pattern": grep.pattern,
            "path": grep.path.as_deref().map(absolute),
            "glob": grep.glob,
            "-i": grep.ignore_case,
            "-C": grep.context,
            "head_limit": grep.limit,
            "literal": grep.literal,
        }),
        HostCall::Find(find) => {
            json!({"pattern": find.pattern, "path": find.path.as_deref().map(absolute), "limit": find.limit})
        }
        HostCall::Ls(ls) => json!({"path": absolute(ls.path.as_deref().unwrap_or(".")), "limit": ls.limit}),
        HostCall::WebFetch(fetch) => json!({"url": fetch.url}),
        HostCall::WebSearch(search) => json!({"query": search.query, "limit": search.limit}),
        HostCall::LoadSkill(skill) => json!({"skill": skill.name, "name": skill.name}),
        HostCall::External { arguments, .. } => return serde_json::from_str(arguments).ok(),
        _ => return None,
    };
    input.as_object_mut()?.retain(|_, value| !value.is_null());
    Some(input)
}

/// A guard that reads only `new_string` sees every replacement there.
fn edit_input(edit: &EditArgs, path: &str) -> Value {
    let (old, new): (Vec<_>, Vec<_>) = edit.edits.iter().map(|one| (&*one.old_text, &*one.new_text)).unzip();
    let mut input = json!({
        "file_path": path,
        "old_string": old.join("\n"),
        "new_string": new.join("\n"),
        "replace_all": edit.edits.iter().any(|one| one.replace_all),
    });
    if edit.edits.len() > 1 {
        let listed = edit
            .edits
            .iter()
            .map(|one| json!({"old_string": one.old_text, "new_string": one.new_text, "replace_all": one.replace_all}));
        input["edits"] = listed.collect();
    }
    input
}
