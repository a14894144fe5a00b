//! Recording Copilot CLI. Its payloads name neither their event nor their call.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::record::status::{Newest, Obstacle, session_files_below};
use crate::record::wiring::server::Registry;
use crate::record::wiring::{Hooks, Installation, Launch, Result, TIMEOUT_SECONDS, Wiring, named_or_in_home};

/// Each with the first of these fields that its payload has, and its name in the common shape.
const EVENTS: [(&str, &str, &str); 8] = [
    ("postToolUse", "toolResult", "PostToolUse"),
    ("sessionEnd", "reason", "SessionEnd"),
    ("postToolUseFailure", "error", "PostToolUseFailure"),
    ("preToolUse", "toolName", "PreToolUse"),
    ("userPromptSubmitted", "prompt", "UserPromptSubmit"),
    ("agentStop", "stopReason", "Stop"),
    ("preCompact", "trigger", "PreCompact"),
    ("sessionStart", "source", "SessionStart"),
];
const RENAMED: [(&str, &str); 7] = [
    ("cwd", "cwd"),
    ("prompt", "prompt"),
    ("source", "source"),
    ("error", "error"),
    ("toolName", "tool_name"),
    ("agentId", "agent_id"),
    ("agentType", "agent_type"),
];
const SESSIONS: &str = "session-state";
/// A subagent that is at work is named near the end of one of the newest files.
const FILES_SEARCHED: usize = 8;
const TAIL_BYTES: u64 = 1 << 20;

pub(super) struct Attach;

impl Hooks for Attach {
    fn directory(&self) -> Option<PathBuf> {
        named_or_in_home("COPILOT_HOME", ".copilot")
    }

    fn installation(&self, wiring: &Wiring) -> Installation {
        Installation::Files(vec![("hooks/jar-record.json".into(), hooks_file(wiring))])
    }

    fn registry(&self, wiring: &Wiring) -> Registry {
        let extras = json!({"type": "local", "tools": ["*"]});
        Registry { extras, ..Registry::at(wiring.directory.join("mcp-config.json")) }
    }

    fn attach(&self, wiring: &Wiring, launch: &mut Launch) -> Result<()> {
        launch.write("plugin/plugin.json", &json!({"name": "jar-record", "hooks": "hooks.json"}).to_string())?;
        launch.write("plugin/hooks.json", &hooks_file(wiring))?;
        let plugin = launch.scratch.join("plugin");
        launch.insert(0, ["--plugin-dir".into(), plugin.into()]);
        Ok(())
    }

    fn translate(&self, mut own: Value) -> Value {
        let Some(id) = own["sessionId"].as_str() else { return own };
        let sessions = self.directory().unwrap_or_default().join(SESSIONS);
        let id = own["parentAgentId"].as_str().map_or_else(|| id.into(), |parent| session_of(&sessions, parent));
        let event = EVENTS.into_iter().find(|(_, field, _)| own.get(field).is_some());
        let mut payload = json!({"session_id": id, "hook_event_name": event.map_or("", |(_, _, common)| common)});
        for (field, common) in RENAMED {
            if let Some(value) = own.get_mut(field) {
                payload[common] = value.take();
            }
        }
        let usual_path = sessions.join(id).join("events.jsonl");
        payload["transcript_path"] = own["transcriptPath"].as_str().or(usual_path.to_str()).into();
        // Older versions send the arguments as text.
        let arguments = own["toolArgs"].as_str().and_then(|text| serde_json::from_str(text).ok());
        payload["tool_input"] = arguments.unwrap_or_else(|| own["toolArgs"].take());
        let result = &own["toolResult"];
        payload["tool_response"] = result["textResultForLlm"].clone();
        if result["resultType"].as_str().is_some_and(|kind| kind != "success") {
            payload["hook_event_name"] = "PostToolUseFailure".into();
        }
        payload
    }

    fn obstacle(&self, wiring: &Wiring, project: &Path) -> Option<Obstacle> {
        let own = ["settings.local.json", "settings.json"].map(|name| project.join(".github/copilot").join(name));
        Obstacle::all_hooks_disabled(
            own.into_iter().chain(["settings.json", "config.json"].map(|name| wiring.directory.join(name))),
        )
    }

    fn silence(&self) -> &'static str {
        "Copilot CLI runs no hook before the first prompt, or with disableAllHooks"
    }

    fn newest_session(&self, directory: &Path) -> Option<Newest> {
        Newest::below(&directory.join(SESSIONS), 1, folder_name)
    }
}

fn hooks_file(wiring: &Wiring) -> String {
    let hook = json!([{"type": "command", "bash": wiring.command(), "timeoutSec": TIMEOUT_SECONDS}]);
    let hooks: Map<_, _> = EVENTS.iter().map(|(event, ..)| ((*event).into(), hook.clone())).collect();
    format!("{:#}\n", json!({"version": 1, "hooks": hooks}))
}

/// The session that a subagent's `parent` is, or works in if it is a subagent too.
fn session_of(sessions: &Path, parent: &str) -> String {
    if sessions.join(parent).is_dir() {
        return parent.into();
    }
    let names_parent = |path: &Path| -> std::io::Result<bool> {
        let (mut file, mut tail) = (File::open(path)?, Vec::<u8>::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(memchr::memmem::find(&tail, format!("\"agentId\":\"{parent}\"").as_bytes()).is_some())
    };
    let mut newest = session_files_below(sessions, 1).into_iter().take(FILES_SEARCHED);
    let found = newest.find(|(_, path)| names_parent(path).unwrap_or(false));
    found.and_then(|(_, path)| folder_name(&path)).unwrap_or_else(|| parent.into())
}

fn folder_name(file: &Path) -> Option<String> {
    Some(file.parent()?.file_name()?.to_str()?.into())
}
