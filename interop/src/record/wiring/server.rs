//! Registers `jar mcp serve` with an agent, among the user's own servers.

use std::io;
use std::path::{Path, PathBuf};

use jar_runtime::platform::config::rewrite::{foreign_with, foreign_without};
use serde::Serialize;
use serde_json::{Value, json};

use super::settings::{self, Settings};
use super::{Result, Wiring, replace};
use crate::mcp::{ARGUMENTS, NAME};
use crate::record::RecordError;

/// They say where the store and the settings are, and some agents give a server no variable that it does not list.
const PLACES: [&str; 3] = ["JAR_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"];

/// Where an agent keeps its servers, and in what form.
pub(crate) struct Registry {
    /// TOML or JSON, by its ending.
    pub file: PathBuf,
    /// The top-level key of the servers.
    pub table: &'static str,
    /// Whether `command` is a list with the arguments in it. Otherwise they are in `args`.
    pub has_one_list: bool,
    /// An entry's key for its variables.
    pub env: &'static str,
    /// What else a new entry has.
    pub extras: Value,
    /// What else a new file has. A file with no more than that is removed.
    pub blank: Value,
}

impl Registry {
    /// In the form that most agents have.
    pub(crate) fn at(file: PathBuf) -> Self {
        Self { file, table: "mcpServers", has_one_list: false, env: "env", extras: json!({}), blank: json!({}) }
    }

    fn is_toml(&self) -> bool {
        self.file.extension().is_some_and(|ending| ending == "toml")
    }

    /// The file's text, and jar's entry in it.
    fn read(&self) -> io::Result<(String, Value)> {
        let text = settings::text_of(&self.file)?.unwrap_or_default();
        let all: Value = match self.is_toml() {
            // The parser's whole message would quote a line, which may hold a secret.
            true => toml::from_str(&text).map_err(|error| io::Error::other(error.message().to_owned()))?,
            false => settings::parse(&settings::without_comments(&text))?.into(),
        };
        Ok((text, all[self.table][NAME].clone()))
    }

    fn with(&self, text: &str, fields: Settings) -> io::Result<String> {
        if self.is_toml() {
            return foreign_with(text, &[self.table, NAME], &fields);
        }
        let mut all = if text.trim().is_empty() { object(self.blank.clone()) } else { settings::parse(text)? };
        let misshapen = || io::Error::other(format!("its `{}` is not a table of servers", self.table));
        let servers = all.entry(self.table).or_insert(json!({})).as_object_mut().ok_or_else(misshapen)?;
        servers.entry(NAME).or_insert(json!({})).as_object_mut().ok_or_else(misshapen)?.extend(fields);
        Ok(settings::text(all))
    }

    /// `None` if nothing of the user's is left.
    fn without(&self, text: &str) -> io::Result<Option<String>> {
        if self.is_toml() {
            let rest = foreign_without(text, &[self.table, NAME])?;
            return Ok(if rest.trim().is_empty() { None } else { Some(format!("{}\n", rest.trim_end())) });
        }
        let mut all = settings::parse(text)?;
        if let Some(Value::Object(servers)) = all.get_mut(self.table) {
            servers.shift_remove(NAME);
            if servers.is_empty() {
                all.shift_remove(self.table);
            }
        }
        Ok(if all == object(self.blank.clone()) { None } else { Some(settings::text(all)) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Registration {
    Registered,
    NotRegistered,
    /// It names a jar that is gone.
    Moved,
    /// The user has switched it off.
    Disabled,
    /// Another server has the name.
    Taken,
    Unreadable,
}

impl Registration {
    pub fn is_ours(self) -> bool {
        matches!(self, Self::Registered | Self::Moved | Self::Disabled)
    }

    fn of(entry: &Value) -> Self {
        match words(entry).split_first() {
            _ if entry.is_null() => Self::NotRegistered,
            Some((program, arguments)) if arguments.windows(2).any(|pair| pair == ARGUMENTS) => {
                if entry["enabled"] == false || entry["disabled"] == true {
                    Self::Disabled
                } else if Path::new(program).is_absolute() && !Path::new(program).is_file() {
                    Self::Moved
                } else {
                    Self::Registered
                }
            }
            _ => Self::Taken,
        }
    }
}

/// An entry's program and arguments.
fn words(entry: &Value) -> Vec<&str> {
    let lists = [&entry["command"], &entry["args"]];
    let items = lists.into_iter().flat_map(|list| list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice));
    items.filter_map(Value::as_str).collect()
}

fn object(value: Value) -> Settings {
    if let Value::Object(fields) = value { fields } else { Settings::new() }
}

impl Wiring {
    pub fn server_file(&self) -> PathBuf {
        self.hooks.registry(self).file
    }

    pub fn registration(&self) -> Registration {
        self.hooks.registry(self).read().map_or(Registration::Unreadable, |(_, entry)| Registration::of(&entry))
    }

    /// An earlier entry gets this jar's path, and keeps what the user has added to it.
    pub fn register(&self) -> Result<()> {
        let registry = self.hooks.registry(self);
        let text = registry.read().and_then(|(text, entry)| {
            let (mut fields, mut command) = match Registration::of(&entry) {
                Registration::NotRegistered => (object(registry.extras.clone()), [&[""], &ARGUMENTS[..]].concat()),
                Registration::Taken => return Err(io::Error::other(format!("it has another server named `{NAME}`"))),
                _ => (Settings::new(), words(&entry)),
            };
            command[0] = &self.jar;
            if registry.has_one_list {
                fields.insert("command".into(), json!(command));
            } else {
                fields.extend(object(json!({"command": command[0], "args": command[1..]})));
            }
            let mut env = object(entry[registry.env].clone());
            env.extend(PLACES.into_iter().filter_map(|name| Some((name.to_owned(), place(name)?.into()))));
            if !env.is_empty() {
                fields.insert(registry.env.into(), env.into());
            }
            registry.with(&text, fields)
        });
        replace(&registry.file, &text.map_err(RecordError::file(&registry.file))?)
    }

    /// False if it was not registered.
    pub fn unregister(&self) -> Result<bool> {
        let registry = self.hooks.registry(self);
        let (file, found) = (&registry.file, registry.read());
        // A file that never named the server is none of jar's business, whatever else is wrong with it.
        if found.is_err() && !settings::text_of(file).is_ok_and(|text| text.is_some_and(|text| text.contains(NAME))) {
            return Ok(false);
        }
        let (text, entry) = found.map_err(RecordError::file(file))?;
        if !Registration::of(&entry).is_ours() {
            return Ok(false);
        }
        match registry.without(&text).map_err(RecordError::file(file))? {
            None if !file.is_symlink() => self.remove(file)?,
            None => replace(file, if registry.is_toml() { "" } else { "{}\n" })?,
            Some(rest) => replace(file, &rest)?,
        }
        Ok(true)
    }
}

fn place(variable: &str) -> Option<String> {
    std::path::absolute(std::env::var_os(variable)?).ok()?.into_os_string().into_string().ok()
}
