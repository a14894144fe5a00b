//! Recording opencode, through a plugin that writes the common shape.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Files;
use super::database::Database;
use crate::import::Reader;
use crate::record::RecordError;
use crate::record::status::{Newest, Obstacle, Standing};
use crate::record::wiring::server::Registry;
use crate::record::wiring::{Hooks, Installation, Launch, Result, Wiring, named_or_in_home, settings};

const PLUGIN: &str = include_str!("plugin.js");
const NAME: &str = "jar-record.js";
/// Settings for one run. Its plugins are added to those of the user's files.
const INLINE_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
const PURE: &str = "OPENCODE_PURE";

pub(super) struct Attach;

impl Hooks for Attach {
    fn directory(&self) -> Option<PathBuf> {
        Some(named_or_in_home("XDG_CONFIG_HOME", ".config")?.join("opencode"))
    }

    fn installation(&self, wiring: &Wiring) -> Installation {
        Installation::Files(vec![(format!("plugins/{NAME}"), wiring.script(PLUGIN))])
    }

    fn registry(&self, wiring: &Wiring) -> Registry {
        let usual = Registry::at(wiring.directory.join("opencode.json"));
        Registry { table: "mcp", has_one_list: true, env: "environment", extras: json!({"type": "local"}), ..usual }
    }

    fn attach(&self, wiring: &Wiring, launch: &mut Launch) -> Result<()> {
        let plugin = launch.write(NAME, &wiring.script(PLUGIN))?;
        let given = std::env::var(INLINE_SETTINGS).unwrap_or_default();
        let merged = with_plugin(&given, &plugin).map_err(RecordError::file(Path::new(INLINE_SETTINGS)))?;
        launch.environment.push((INLINE_SETTINGS, merged.into()));
        Ok(())
    }

    fn obstacle(&self, _: &Wiring, _: &Path) -> Option<Obstacle> {
        match std::env::var(PURE).ok()?.to_lowercase().as_str() {
            "1" | "true" => Some(Obstacle::new(Standing::Disabled, format!("{PURE} turns plugins off"), "unset it")),
            _ => None,
        }
    }

    fn silence(&self) -> &'static str {
        "opencode loads no plugin with --pure, or when it attaches to a running server, and tells of nothing before a prompt"
    }

    fn newest_session(&self, _: &Path) -> Option<Newest> {
        let newest = "SELECT id, time_updated FROM session WHERE parent_id IS NULL ORDER BY time_updated DESC LIMIT 1";
        let within = |file: &PathBuf| {
            let database = Database::open(file).ok()?;
            database.query(newest, [], |row| Ok(Newest { id: row.get(0)?, time_ms: row.get(1)? })).ok()?.pop()
        };
        Files.stores().iter().filter_map(within).max_by_key(|newest| newest.time_ms)
    }
}

fn with_plugin(given: &str, plugin: &Path) -> io::Result<String> {
    let mut merged = settings::parse(&settings::without_comments(given))?;
    let plugins = merged.entry("plugin").or_insert(json!([])).as_array_mut();
    plugins.ok_or_else(|| io::Error::other("its `plugin` is not a list"))?.push(plugin.to_string_lossy().into());
    Ok(settings::text(merged))
}
