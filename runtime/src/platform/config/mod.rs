//! Settings on disk: defaults, then the user's file, then the project's, then `--set`.

mod claude_keys;
mod disk;
pub mod edit;
mod error;
mod file;
mod home;
pub mod hooks;
pub mod json_file;
mod repeated;
pub mod rewrite;
pub(crate) mod rules;
mod salvage;
mod secrets;
pub mod servers;
#[cfg(test)]
mod tests;
pub mod trust;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use edit::{Edit, Edited, edit};
pub use error::ConfigError;
use file::{Contents, SettingsFile};
pub use home::Home;
use jar_describe::inventory::Entry;
use jar_events::settings::{Assignment, Key, Settings};
use json_file::JsonFile;
pub use trust::{Ask, Consent, revoke_trust, trust};

/// One of the two settings files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Scope {
    Global,
    Project,
}

impl Scope {
    pub fn file(self, home: &Home, project_root: &Path) -> PathBuf {
        match self {
            Self::Global => home.config_dir().join("config.toml"),
            Self::Project => project_root.join(".jar/config.toml"),
        }
    }

    /// What this file says, trusted or not.
    pub fn assignments(self, home: &Home, project_root: &Path) -> Result<Vec<Assignment>, ConfigError> {
        Ok(self.contents(home, project_root)?.assignments)
    }

    /// Fails if the file is not TOML.
    pub fn check_syntax(self, home: &Home, project_root: &Path) -> Result<(), ConfigError> {
        SettingsFile::read(self.file(home, project_root), self)?.parse().map(drop)
    }

    /// All that it says, or what is safe to take from it if it has faults.
    fn salvaged(self, home: &Home, project_root: &Path) -> Result<Contents, ConfigError> {
        SettingsFile::read(self.file(home, project_root), self)?.salvage()
    }

    fn contents(self, home: &Home, project_root: &Path) -> Result<Contents, ConfigError> {
        SettingsFile::read(self.file(home, project_root), self)?.contents()
    }
}

/// Where the value in force came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Origin {
    Default,
    #[strum(transparent)]
    File(Scope),
    CommandLine,
}

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub settings: Settings,
    pub warnings: Vec<String>,
    /// The project's settings that need trust, whether or not they have it.
    pub guarded: Vec<Assignment>,
    /// The project's settings that were left out for want of trust.
    pub untrusted: Vec<Key>,
    /// The files whose allow rules were left out for want of trust.
    pub untrusted_rule_files: Vec<String>,
    /// Trust in the rest of the project's set-up.
    pub consent: Consent,
    pub claude_settings: Vec<JsonFile>,
    /// What their `env` gives to commands.
    pub command_env: BTreeMap<String, String>,
    /// The rules, hooks and servers of all these files.
    pub inventory: Vec<Entry>,
    pub hooks: hooks::OwnHooks,
    origins: BTreeMap<Key, Origin>,
    pub servers: servers::McpServers,
    token_files: Vec<PathBuf>,
    /// The lists of rules in jar's own settings, which add up where other settings replace each other.
    own_rules: Vec<(Assignment, Origin)>,
}

/// Reads both files and applies `overrides`, each `KEY=VALUE`.
pub fn load(home: &Home, project_root: &Path, overrides: &[String]) -> Result<Loaded, ConfigError> {
    load_with(Scope::contents, home, project_root, overrides)
}

/// Like [`load`], but a faulty line is named and passed over where that is safe.
pub fn load_for_session(home: &Home, project_root: &Path, overrides: &[String]) -> Result<Loaded, ConfigError> {
    load_with(Scope::salvaged, home, project_root, overrides)
}

type Reader = fn(Scope, &Home, &Path) -> Result<Contents, ConfigError>;

fn load_with(read: Reader, home: &Home, project_root: &Path, overrides: &[String]) -> Result<Loaded, ConfigError> {
    let global = read(Scope::Global, home, project_root)?;
    let mut faults = Vec::from_iter(global.fault);
    let mut loaded = Loaded { warnings: global.warnings, token_files: home.token_files(), ..Loaded::default() };
    for assignment in &global.assignments {
        loaded.apply(assignment, Origin::File(Scope::Global));
    }
    // With JAR_HOME=~/.jar, the project file of the home directory is the user's own.
    if Scope::Project.file(home, project_root) != Scope::Global.file(home, project_root) {
        let Contents { assignments, warnings, fault } = read(Scope::Project, home, project_root)?;
        loaded.warnings.extend(warnings);
        loaded.apply_project(&assignments, home, project_root);
        match fault {
            // Trust is all or nothing, so a line that is passed over can take a provider's address with it.
            Some(fault) if loaded.untrusted.iter().any(salvage::is_vital) => return Err(fault.error),
            fault => faults.extend(fault),
        }
    }
    for typed in overrides {
        loaded.apply(&Assignment::parse(typed)?, Origin::CommandLine);
    }
    for fault in faults {
        loaded.note_fault(fault, project_root);
    }
    loaded.read_others(home, project_root);
    Ok(loaded)
}

impl Loaded {
    pub fn origin(&self, key: &Key) -> Origin {
        self.origins.get(key).copied().unwrap_or(Origin::Default)
    }

    fn apply(&mut self, assignment: &Assignment, origin: Origin) {
        if rules::adds_up(assignment.key()) {
            self.own_rules.push((assignment.clone(), origin));
        } else {
            self.settings.assign(assignment);
        }
        self.origins.insert(assignment.key().clone(), origin);
    }

    /// What the user has set up for other agents.
    fn read_others(&mut self, home: &Home, project_root: &Path) {
        self.consent = Consent::read(home, project_root);
        self.claude_settings = json_file::claude_settings(project_root);
        self.read_claude_keys(project_root);
        self.read_servers(home, project_root);
        self.read_hooks(home, project_root);
        self.read_rules(home, project_root);
    }

    fn apply_project(&mut self, assignments: &[Assignment], home: &Home, project_root: &Path) {
        // Rules are trusted one by one.
        let is_guarded = |project: &&Assignment| !rules::adds_up(project.key()) && project.needs_trust(&self.settings);
        self.guarded = assignments.iter().filter(is_guarded).cloned().collect();
        if !self.guarded.is_empty() && !trust::is_trusted(home, project_root, &self.guarded, assignments) {
            self.untrusted = self.guarded.iter().map(|assignment| assignment.key().clone()).collect();
        }
        for assignment in assignments {
            if !self.untrusted.contains(assignment.key()) {
                self.apply(assignment, Origin::File(Scope::Project));
            }
        }
    }

    /// Of the project's settings and rules that were left out. Apart from `warnings`, since `jar trust` gives those.
    pub fn trust_warnings(&self) -> Vec<String> {
        let mut ignored = Vec::from_iter(self.untrusted_rule_files.iter().map(|file| format!("what {file} allows")));
        if !self.untrusted.is_empty() {
            let keys: Vec<_> = self.untrusted.iter().map(Key::to_string).collect();
            ignored.push(format!("{} in .jar/config.toml", keys.join(", ")));
        }
        ignored.iter().map(|what| format!("ignoring {what}; read it, then run `jar trust`")).collect()
    }
}
