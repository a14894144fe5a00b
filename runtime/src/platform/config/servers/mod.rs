//! Which MCP servers there are: jar's own, those that Claude Code would start, and an editor's.

mod declared;
mod sources;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;

use declared::Declared;
pub use declared::OAuthClient;
use jar_describe::inventory::{Entry, Kind};
use jar_events::settings::{Key, McpServerSettings};
use jar_reducers::limits::MAX_MCP_SERVERS;
use jar_reducers::plain::one_line;
use serde_json::Value;
use sources::{Source, Sources};
use variables::Variables;

use super::{Ask, Home, Loaded, Origin, Scope};

const EDITOR: &str = "the editor";
const MAX_NAME_COLUMNS: usize = 100;

/// Kept apart from the settings, which are listed, since a variable can put a secret anywhere in one.
#[derive(Clone, Debug, Default)]
pub struct McpServers {
    pub in_use: BTreeMap<String, McpServerSettings>,
    pub oauth: BTreeMap<String, OAuthClient>,
    /// The values of variables that look like secrets.
    pub(super) secrets: Vec<String>,
}

fn is_complete(server: &McpServerSettings) -> bool {
    server.url.is_some() || !server.command.is_empty()
}

pub fn key_of(name: &str, below: &[&str]) -> Key {
    Key::new(["mcp", "servers", name].iter().chain(below).map(|segment| (*segment).to_owned()).collect())
}

fn switched_off(name: &str) -> String {
    format!("{} is false", key_of(name, &["enabled"]))
}

impl Loaded {
    pub(super) fn read_servers(&mut self, home: &Home, project_root: &Path) {
        let sources = Sources::read(project_root, &self.claude_settings);
        let is_declared = |name: &str| sources.files.iter().any(|file| file.declares(name));
        for (name, server) in self.settings.mcp.servers.clone() {
            // It then only adjusts the other of its name.
            if !is_complete(&server) && is_declared(&name) {
                continue;
            }
            let entry = Entry::loaded(Kind::McpServer, &name, self.file_of_server(&name, home, project_root));
            if server.enabled {
                self.inventory.push(entry);
                self.servers.in_use.insert(name, server);
            } else {
                self.inventory.push(entry.left_out(switched_off(&name)));
            }
        }
        for file in &sources.files {
            self.note_repeated_keys(&file.repeated, &file.shown);
            match &file.servers {
                Ok(servers) => {
                    for (name, written) in servers {
                        self.consider_server(name, written, file, &sources, project_root);
                    }
                }
                Err(cause) => self.report_server(Entry::loaded(Kind::McpServer, "*", &file.shown), cause),
            }
        }
    }

    fn file_of_server(&self, name: &str, home: &Home, project_root: &Path) -> String {
        let origins = ["command", "url", "enabled"].map(|field| self.origin(&key_of(name, &[field])));
        match origins.into_iter().find(|origin| *origin != Origin::Default) {
            Some(Origin::CommandLine) => "--set".into(),
            Some(Origin::File(scope)) => scope.file(home, project_root).display().to_string(),
            _ => Scope::Global.file(home, project_root).display().to_string(),
        }
    }

    fn consider_server(&mut self, name: &str, written: &Value, file: &Source, sources: &Sources, root: &Path) {
        let entry = Entry::loaded(Kind::McpServer, one_line(name, MAX_NAME_COLUMNS), &file.shown);
        if let Some(why) = self.reason_against(name).or_else(|| sources.reason_against(name, file)) {
            return self.inventory.push(entry.left_out(why));
        }
        // As `jar hooks install` registers it with Claude Code.
        if name == "jar" && written["args"] == serde_json::json!(["mcp", "serve"]) && !file.level.needs_trust() {
            return self.inventory.push(entry.left_out("it is jar's own, and `recall` asks the same history"));
        }
        let declared = match Declared::read(name, written) {
            Ok(declared) => declared,
            Err(why) => return self.report_server(entry, &why),
        };
        let mut variables = Variables::new(root, self.command_env.clone());
        let mut server = declared.settings(&mut |context, text| variables.expand(context, text));
        if let Some(why) = sources.forbids(name, &server) {
            return self.inventory.push(entry.left_out(why));
        }
        if file.level.needs_trust() {
            let name = format!("MCP server {name} in {}", file.shown);
            if !self.consent.admits(Ask { name, value: declared.terms(&variables.named) }) {
                return self
                    .inventory
                    .push(entry.left_out("it is not trusted; `jar trust --show` says what it would do"));
            }
        }
        for unset in &variables.unset {
            let place = format!("the MCP server `{name}` in {}", file.shown);
            self.warnings.push(format!("{place} gets `${{{unset}}}` as it is written, since {unset} is not set"));
        }
        if !server.command.is_empty() {
            server.env = self.command_env.clone().into_iter().chain(server.env).collect();
            server.env.entry(variables::PROJECT_DIR.into()).or_insert_with(|| root.display().to_string());
        }
        self.servers.secrets.append(&mut variables.secrets);
        self.take_server(entry, &declared, server);
    }

    /// Each is an object as in `.mcp.json`, with no variables. It takes the place of any other of its name.
    pub fn add_editors_servers(&mut self, servers: &[(String, Value)]) {
        for (name, written) in servers {
            let entry = Entry::loaded(Kind::McpServer, one_line(name, MAX_NAME_COLUMNS), EDITOR);
            let declared = match Declared::read(name, written) {
                Ok(declared) => declared,
                Err(why) => {
                    self.report_server(entry, &why);
                    continue;
                }
            };
            self.servers.in_use.remove(name);
            for other in self.inventory.iter_mut().filter(|other| other.kind == Kind::McpServer && other.name == *name)
            {
                other.left_out.get_or_insert_with(|| "the editor has one of this name".into());
            }
            if self.settings.mcp.servers.get(name).is_some_and(|own| !own.enabled) {
                self.inventory.push(entry.left_out(switched_off(name)));
            } else {
                self.take_server(entry, &declared, declared.settings(&mut |_, text| text.to_owned()));
            }
        }
    }

    fn reason_against(&self, name: &str) -> Option<String> {
        if self.settings.mcp.servers.get(name).is_some_and(|own| !own.enabled) {
            return Some(switched_off(name));
        }
        let is_in_use =
            |entry: &&Entry| entry.kind == Kind::McpServer && entry.name == name && entry.left_out.is_none();
        self.inventory.iter().find(is_in_use).map(|winner| format!("the one in {} comes first", winner.from))
    }

    fn take_server(&mut self, entry: Entry, declared: &Declared, mut server: McpServerSettings) {
        if self.servers.in_use.len() >= MAX_MCP_SERVERS {
            return self.report_server(entry, &format!("jar takes {MAX_MCP_SERVERS} servers; switch others off"));
        }
        let name = entry.name.clone();
        if let Some(own) = self.settings.mcp.servers.get(&name).filter(|own| !is_complete(own)) {
            server.timeout_seconds = own.timeout_seconds.or(server.timeout_seconds);
            server.env.extend(own.env.clone());
        }
        for key in declared.unused_keys() {
            let key = Entry::loaded(Kind::Setting, format!("{key} of the MCP server {name}"), &entry.from);
            self.inventory.push(key.left_out("jar has no such setting"));
        }
        self.inventory.push(entry);
        self.servers.oauth.insert(name.clone(), declared.oauth.clone());
        self.servers.in_use.insert(name, server);
    }

    /// For what the user has not chosen to leave out.
    fn report_server(&mut self, entry: Entry, why: &str) {
        let what =
            if entry.name == "*" { "the MCP servers".into() } else { format!("the MCP server `{}`", entry.name) };
        self.warnings.push(format!("ignoring {what} of {}: {why}", entry.from));
        self.inventory.push(entry.left_out(why));
    }
}
