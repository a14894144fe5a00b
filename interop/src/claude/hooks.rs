//! Recording Claude Code. Its payloads are the common shape.

use std::path::{Path, PathBuf};

use jar_events::models::Dialect;
use serde_json::{Value, json};

use crate::record::RecordError;
use crate::record::status::{Newest, Obstacle};
use crate::record::wiring::server::Registry;
use crate::record::wiring::settings::{self, Settings};
use crate::record::wiring::{Hooks, Installation, Launch, Result, TIMEOUT_SECONDS, Wiring, named_or_in_home};

const EVENTS: [&str; 10] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "Stop",
    "PostToolUseFailure",
    "PostToolBatch",
    "StopFailure",
    "PreCompact",
    "SessionEnd",
];
const SETTINGS_OPTION: &str = "--settings";
const MANAGED_SETTINGS: [&str; 2] =
    ["/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"];

pub(super) struct Attach;

impl Hooks for Attach {
    fn directory(&self) -> Option<PathBuf> {
        named_or_in_home("CLAUDE_CONFIG_DIR", ".claude")
    }

    fn installation(&self, _: &Wiring) -> Installation {
        Installation::Merged("settings.json", events())
    }

    fn registry(&self, _: &Wiring) -> Registry {
        let file = named_or_in_home("CLAUDE_CONFIG_DIR", "").unwrap_or_default().join(".claude.json");
        Registry { extras: json!({"type": "stdio"}), ..Registry::at(file) }
    }

    fn attach(&self, wiring: &Wiring, launch: &mut Launch) -> Result<()> {
        let merged = take_settings(launch).and_then(|mut given| {
            settings::add_hooks(&mut given, &wiring.command(), &events())?;
            Ok(given)
        });
        let merged = merged.map_err(RecordError::file(Path::new(SETTINGS_OPTION)))?;
        let path = launch.write("settings.json", &settings::text(merged))?;
        launch.insert(0, [SETTINGS_OPTION.into(), path.into()]);
        Ok(())
    }

    fn translate(&self, mut payload: Value) -> Value {
        if payload["tool_name"] == "Bash" {
            payload["exit_code"] = exit_code(&payload).into();
            if payload["tool_response"]["interrupted"] == true {
                payload["hook_event_name"] = "PostToolUseFailure".into();
                payload["is_interrupt"] = true.into();
            } else if let Some(job) = payload["tool_response"]["backgroundTaskId"].as_str() {
                // As the model is told.
                payload["tool_response"] = format!("Command running in background with ID: {job}").into();
            }
        }
        payload
    }

    fn usual_provider(&self) -> (&'static str, Dialect) {
        ("anthropic", Dialect::Messages)
    }

    fn obstacle(&self, wiring: &Wiring, project: &Path) -> Option<Obstacle> {
        let managed = MANAGED_SETTINGS.map(PathBuf::from);
        if let Some(file) = managed.iter().find(|file| settings::peek(file)["allowManagedHooksOnly"] == true) {
            return Some(Obstacle::setting("allowManagedHooksOnly", file));
        }
        let own = [project.join(".claude/settings.local.json"), project.join(".claude/settings.json"), wiring.file()];
        Obstacle::all_hooks_disabled(managed.into_iter().chain(own))
    }

    fn silence(&self) -> &'static str {
        "Claude Code runs no hooks in an untrusted folder, with --bare, or with disableAllHooks"
    }

    fn newest_session(&self, directory: &Path) -> Option<Newest> {
        Newest::below(&directory.join("projects"), 1, |path| Some(path.file_stem()?.to_str()?.into()))
    }
}

fn events() -> Vec<(&'static str, u32)> {
    EVENTS.map(|event| (event, TIMEOUT_SECONDS)).into()
}

/// A command that exits with another code than 0 is a failed call, unless Claude Code explains the code away.
fn exit_code(payload: &Value) -> Option<i32> {
    if let Some(error) = payload["error"].as_str() {
        return error.lines().next()?.strip_prefix("Exit code ")?.trim().parse().ok();
    }
    let response = &payload["tool_response"];
    let is_unfinished = payload["tool_input"]["run_in_background"] == true
        || response["backgroundTaskId"].is_string()
        || response["interrupted"] == true;
    if payload["hook_event_name"] != "PostToolUse" || is_unfinished {
        return None;
    }
    super::exit_code::interpreted(response["returnCodeInterpretation"].as_str())
}

/// Claude Code heeds one `--settings`, so the user's own is taken out to be merged. It is JSON or a file's path.
fn take_settings(launch: &mut Launch) -> std::io::Result<Settings> {
    let own = launch.options();
    let found = own.iter().enumerate().rev().find_map(|(at, argument)| {
        match argument.to_str()?.strip_prefix(SETTINGS_OPTION)? {
            "" => Some((at..at + 2, own.get(at + 1)?.to_str()?.to_owned())),
            joined => Some((at..at + 1, joined.strip_prefix('=')?.to_owned())),
        }
    });
    let Some((place, value)) = found else { return Ok(Settings::new()) };
    launch.arguments.drain(place);
    let text = if value.trim_start().starts_with('{') { value } else { settings::capped_text(Path::new(&value))? };
    settings::parse(&text)
}
