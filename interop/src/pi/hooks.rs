//! Recording Pi, through an extension that writes the common shape.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::record::status::{Newest, Obstacle};
use crate::record::wiring::server::Registry;
use crate::record::wiring::{Hooks, Installation, Launch, Result, Wiring, named_or_in_home, settings};

const EXTENSION: &str = include_str!("extension.ts");
const NAME: &str = "jar-record.ts";

pub(super) struct Attach;

impl Hooks for Attach {
    fn directory(&self) -> Option<PathBuf> {
        named_or_in_home("PI_CODING_AGENT_DIR", ".pi/agent")
    }

    fn installation(&self, wiring: &Wiring) -> Installation {
        Installation::Files(vec![(format!("extensions/{NAME}"), wiring.script(EXTENSION))])
    }

    fn registry(&self, wiring: &Wiring) -> Registry {
        // Otherwise only its scripts can call the tools.
        Registry { extras: json!({"exposure": "direct"}), ..Registry::at(wiring.directory.join("mcp.json")) }
    }

    fn attach(&self, wiring: &Wiring, launch: &mut Launch) -> Result<()> {
        let path = launch.write(NAME, &wiring.script(EXTENSION))?;
        launch.insert(0, ["-e".into(), path.into()]);
        Ok(())
    }

    fn translate(&self, mut payload: Value) -> Value {
        if payload["tool_name"] == "bash" {
            payload["exit_code"] = exit_code(&payload).into();
        }
        payload
    }

    fn obstacle(&self, wiring: &Wiring, _: &Path) -> Option<Obstacle> {
        let file = wiring.directory.join("settings.json");
        let excludes = |entry: &str| entry.starts_with(['-', '!']) && entry.ends_with(NAME);
        let is_excluded =
            settings::peek(&file)["extensions"].as_array()?.iter().filter_map(Value::as_str).any(excludes);
        if is_excluded { Some(Obstacle::setting("an entry of `extensions`", &file)) } else { None }
    }

    fn silence(&self) -> &'static str {
        "Pi loads jar's extension only when it starts a session, and an installed one not with --no-extensions"
    }

    fn newest_session(&self, directory: &Path) -> Option<Newest> {
        let id_of = |path: &Path| Some(path.file_stem()?.to_str()?.split_once('_')?.1.to_owned());
        Newest::below(&directory.join("sessions"), 1, id_of)
    }
}

fn exit_code(payload: &Value) -> Option<i32> {
    if payload["hook_event_name"] == "PostToolUse" {
        return Some(0);
    }
    let text = payload["tool_response"].as_array()?.last()?["text"].as_str()?;
    text.lines().last()?.strip_prefix("Command exited with code ")?.parse().ok()
}
