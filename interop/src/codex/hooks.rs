//! Recording Codex. Its payloads are the common shape, and it runs a hook only once the user has trusted it.

use std::path::{Path, PathBuf};

use jar_events::models::Dialect;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::record::status::{Newest, Obstacle, Standing};
use crate::record::wiring::server::Registry;
use crate::record::wiring::{Hooks, Installation, Launch, Result, TIMEOUT_SECONDS, Wiring, named_or_in_home, settings};

/// The most that Codex grants a hook while it is stopping.
const STOPPING_SECONDS: u32 = 3;
/// Each with its name in Codex's record of trust.
const EVENTS: [(&str, &str, u32); 9] = [
    ("SessionStart", "session_start", TIMEOUT_SECONDS),
    ("UserPromptSubmit", "user_prompt_submit", TIMEOUT_SECONDS),
    ("PreToolUse", "pre_tool_use", TIMEOUT_SECONDS),
    ("PostToolUse", "post_tool_use", TIMEOUT_SECONDS),
    ("Stop", "stop", TIMEOUT_SECONDS),
    ("PostModelRequest", "post_model_request", TIMEOUT_SECONDS),
    ("PreCompact", "pre_compact", TIMEOUT_SECONDS),
    ("Interrupt", "interrupt", STOPPING_SECONDS),
    ("SessionEnd", "session_end", STOPPING_SECONDS),
];
const UUID_CHARS: usize = 36;

pub(super) struct Attach;

impl Hooks for Attach {
    fn directory(&self) -> Option<PathBuf> {
        named_or_in_home("CODEX_HOME", ".codex")
    }

    fn installation(&self, _: &Wiring) -> Installation {
        Installation::Merged("hooks.json", EVENTS.map(|(event, _, timeout)| (event, timeout)).into())
    }

    fn registry(&self, wiring: &Wiring) -> Registry {
        Registry { table: "mcp_servers", ..Registry::at(wiring.directory.join("config.toml")) }
    }

    fn attach(&self, wiring: &Wiring, launch: &mut Launch) -> Result<()> {
        let command = Value::from(wiring.command());
        let added = EVENTS.into_iter().flat_map(|(event, _, timeout)| {
            let group = format!("[{{hooks=[{{type=\"command\",command={command},timeout={timeout}}}]}}]");
            ["-c".into(), format!("hooks.{event}={group}").into()]
        });
        // Beside the user's last override, as one after a subcommand may displace those before it.
        let at = launch.options().iter().rposition(|argument| argument == "-c" || argument == "--config");
        launch.insert(at.unwrap_or(0), added);
        Ok(())
    }

    fn usual_provider(&self) -> (&'static str, Dialect) {
        ("openai", Dialect::Responses)
    }

    fn obstacle(&self, wiring: &Wiring, _: &Path) -> Option<Obstacle> {
        let file = wiring.directory.join("config.toml");
        let text = settings::text_of(&file).ok()?.unwrap_or_default();
        let config: Value = toml::from_str(&text).unwrap_or_default();
        if config["features"]["hooks"] == false {
            return Some(Obstacle::setting("features.hooks", &file));
        }
        let (hooks, ending) = (settings::peek(&wiring.file()), wiring.command_ending());
        // Codex resolves the links in a directory that its variable names.
        let resolved = wiring.directory.canonicalize().ok()?.join("hooks.json");
        EVENTS.into_iter().find_map(|(event, label, timeout)| {
            let (place, command) = place_of(&hooks["hooks"][event], &ending)?;
            let keys = [&wiring.file(), &resolved].map(|file| format!("{}:{label}:{place}", file.display()));
            let states = keys.map(|key| &config["hooks"]["state"][key]);
            if states.iter().any(|state| state["enabled"] == false) {
                let cause = format!("jar's {event} hook is turned off in Codex");
                return Some(Obstacle::new(Standing::Disabled, cause, "turn it on with /hooks in Codex"));
            }
            let hash = trust_hash(label, command, timeout);
            if states.iter().any(|state| state["trusted_hash"] == hash) {
                return None;
            }
            let cause = "Codex runs only hooks that you have trusted";
            Some(Obstacle::new(Standing::Untrusted, cause, "review jar's with /hooks in Codex"))
        })
    }

    fn silence(&self) -> &'static str {
        "Codex runs only hooks that you have trusted: review jar's with /hooks in Codex"
    }

    fn newest_session(&self, directory: &Path) -> Option<Newest> {
        Newest::below(&directory.join("sessions"), 3, |path| {
            let stem = path.file_stem()?.to_str()?;
            Some(stem.get(stem.len().checked_sub(UUID_CHARS)?..)?.into())
        })
    }
}

/// Where jar's hook is among an event's, as `GROUP:HOOK`, and its command.
fn place_of<'a>(groups: &'a Value, ending: &str) -> Option<(String, &'a str)> {
    groups.as_array()?.iter().enumerate().find_map(|(group_at, group)| {
        let commands = group["hooks"].as_array()?.iter().map(|hook| hook["command"].as_str().unwrap_or_default());
        let (hook_at, command) = commands.enumerate().find(|(_, command)| command.ends_with(ending))?;
        Some((format!("{group_at}:{hook_at}"), command))
    })
}

/// What Codex notes when the user trusts a hook, so trust lapses when the command changes. Its keys are in order.
fn trust_hash(label: &str, command: &str, timeout: u32) -> String {
    let hook = json!({"async": false, "command": command, "timeout": timeout, "type": "command"});
    let identity = json!({"event_name": label, "hooks": [hook]}).to_string();
    digest(&SHA256, identity.as_bytes())
        .as_ref()
        .iter()
        .fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}
