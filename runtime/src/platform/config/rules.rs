//! Gathers the allow, ask and deny rules of every settings file, jar's and Claude Code's.

use std::path::Path;

use jar_describe::inventory::{Entry, Kind};
use jar_events::settings::{Key, PermissionMode};
use jar_reducers::rules::permissions::listed::{List, Rule, Unusable};
use regex::Regex;
use serde_json::Value;

use super::json_file::{JsonFile, Level};
use super::{Ask, ConfigError, Edit, Home, Loaded, Origin, Scope};

const NEEDS_TRUST: &str = "it needs trust; read it, then run `jar trust`";
const OWN_PROJECT_FILE: &str = ".jar/config.toml";

/// Where rules come from.
struct Source {
    /// From the project's top, if it lies there.
    name: String,
    needs_trust: bool,
}

fn list_named(name: &str) -> Option<List> {
    [List::Allow, List::Ask, List::Deny].into_iter().find(|list| list.to_string() == name)
}

fn list_of(key: &Key) -> Option<List> {
    match key.segments() {
        [table, name] if table == "permissions" => list_named(name),
        _ => None,
    }
}

pub(super) fn adds_up(key: &Key) -> bool {
    list_of(key).is_some()
}

fn trust_in(key: &str, file: &str, value: &str) -> Ask {
    Ask { name: format!("permissions.{key} in {file}"), value: value.to_owned() }
}

/// Adds `rules` to the project's own settings. The user has just chosen them, so they are trusted, and nothing else is.
pub(crate) fn save(home: &Home, project_root: &Path, rules: Vec<String>) -> Result<(), ConfigError> {
    let saved: Vec<_> = rules.iter().map(|rule| trust_in("allow", OWN_PROJECT_FILE, rule)).collect();
    let path = Scope::Project.file(home, project_root);
    if path.is_symlink() || path.parent().is_some_and(Path::is_symlink) {
        return Err(ConfigError::Write { path, source: std::io::Error::other("it is reached through a link") });
    }
    // An edit would replace a file that does not parse.
    Scope::Project.assignments(home, project_root)?;
    super::edit(home, project_root, Scope::Project, &Edit::Add(Key::parse("permissions.allow"), rules))?;
    let before = super::load(home, project_root, &[])?.consent;
    let mut consent = before.clone();
    consent.asks.retain(|ask| before.has_accepted(ask) || saved.contains(ask));
    consent.accept(home, project_root)
}

impl Loaded {
    pub(super) fn read_rules(&mut self, home: &Home, project_root: &Path) {
        let first_entry = self.inventory.len();
        for (assignment, origin) in std::mem::take(&mut self.own_rules) {
            let name = match origin {
                Origin::File(Scope::Project) => OWN_PROJECT_FILE.to_owned(),
                Origin::File(scope) => scope.file(home, project_root).display().to_string(),
                _ => "--set".to_owned(),
            };
            let source = Source { name, needs_trust: origin == Origin::File(Scope::Project) };
            let Some(list) = list_of(assignment.key()) else { continue };
            for text in assignment.value().items() {
                self.add_rule(list, text, &source);
            }
        }
        let files = std::mem::take(&mut self.claude_settings);
        let is_locked = files.iter().any(|file| {
            file.level == Level::Managed && file.get("allowManagedPermissionRulesOnly") == Some(&Value::Bool(true))
        });
        for file in &files {
            let name = file.path.strip_prefix(project_root).unwrap_or(&file.path).display().to_string();
            let source = Source { name, needs_trust: file.level.needs_trust() };
            if file.level == Level::Managed && is_locked {
                self.drop_allow_rules(first_entry);
            }
            self.read_claude_file(file, &source, project_root);
        }
        self.follow_default_mode(&files);
        self.claude_settings = files;
        let mut waiting: Vec<_> = self.inventory[first_entry..]
            .iter()
            .filter(|entry| entry.left_out.as_deref() == Some(NEEDS_TRUST))
            .map(|entry| entry.from.as_str())
            .collect();
        waiting.dedup();
        self.untrusted_rule_files = waiting.into_iter().map(String::from).collect();
    }

    /// Claude Code reads the settings of the directory that it starts in. Of those, jar takes what restricts.
    pub(crate) fn read_rules_below(&mut self, project_root: &Path, cwd: &Path) {
        let Some(below) = cwd.strip_prefix(project_root).ok().filter(|below| !below.as_os_str().is_empty()) else {
            return;
        };
        for name in [".claude/settings.json", ".claude/settings.local.json"] {
            let Some(mut file) = JsonFile::read(cwd.join(name), Level::Project) else { continue };
            let source = Source { name: below.join(name).display().to_string(), needs_trust: true };
            if let Some(Value::Object(permissions)) =
                file.contents.as_mut().ok().and_then(|all| all.get_mut("permissions"))
            {
                permissions.retain(|key, _| key == "deny" || key == "ask");
            }
            self.note_repeated_keys(&file.repeated, &source.name);
            self.read_claude_file(&file, &source, project_root);
            let rest = Entry::loaded(Kind::Setting, "all but its deny and ask rules", &source.name);
            self.inventory.push(rest.left_out("it lies below the project's top; move it there"));
        }
    }

    /// A guard that cannot be loaded would otherwise let every call through.
    pub(super) fn miss_guard(&mut self, file: &str) {
        self.mark_unread(file, &format!("a PreToolUse hook of {file} cannot run"));
    }

    fn mark_unread(&mut self, file: &str, why: &str) {
        let unread = &mut self.settings.policy.permissions.unread;
        if !unread.iter().any(|known| known == file) {
            unread.push(file.into());
            self.warnings.push(format!("{why}, so each change asks until it is mended"));
        }
    }

    fn drop_allow_rules(&mut self, first_entry: usize) {
        self.settings.policy.permissions.allow.clear();
        for entry in self.inventory[first_entry..].iter_mut().filter(|entry| entry.name.starts_with("allow ")) {
            entry.left_out = Some("the managed settings admit only their own".into());
        }
    }

    fn add_rule(&mut self, list: List, text: &str, source: &Source) {
        let entry = Entry::loaded(Kind::Rule, format!("{list} {text}"), &source.name);
        if let Err(why) = Rule::parse(text, list) {
            if list != List::Allow && why != Unusable::UnknownTool {
                self.warnings.push(format!("{}: ignoring the {list} rule {text}: {why}", source.name));
            }
            if list == List::Deny && why == Unusable::Malformed {
                self.distrust(source);
            }
            return self.inventory.push(entry.left_out(why.to_string()));
        }
        if list == List::Allow && !self.admits("allow", text, source) {
            return self.inventory.push(entry.left_out(NEEDS_TRUST));
        }
        let permissions = &mut self.settings.policy.permissions;
        let rules = match list {
            List::Allow => &mut permissions.allow,
            List::Ask => &mut permissions.ask,
            List::Deny => &mut permissions.deny,
        };
        if !rules.iter().any(|rule| rule == text) {
            rules.push(text.to_owned());
        }
        self.inventory.push(entry);
    }

    fn admits(&mut self, key: &str, value: &str, source: &Source) -> bool {
        !source.needs_trust || self.consent.admits(trust_in(key, &source.name, value))
    }

    /// It may hold a deny rule that is not in force.
    fn distrust(&mut self, source: &Source) {
        self.mark_unread(&source.name, &format!("{} may hold a deny rule", source.name));
    }

    fn misread(&mut self, what: &str, cause: &str, may_restrict: bool, source: &Source) {
        self.warnings.push(format!("{}: {cause}", source.name));
        self.inventory.push(Entry::loaded(Kind::Rule, what, &source.name).left_out(cause));
        if may_restrict {
            self.distrust(source);
        }
    }

    fn read_claude_file(&mut self, file: &JsonFile, source: &Source, project_root: &Path) {
        // UTF-16 has a zero beside each letter.
        let may_restrict =
            |text: &str| ["deny", "\"ask\"", "PreToolUse"].iter().any(|key| text.replace('\0', "").contains(key));
        if let Err(unreadable) = &file.contents {
            // Asking before each change would not keep a file from being read.
            for text in denials_in(unreadable.text.as_deref().unwrap_or_default()) {
                self.add_rule(List::Deny, &anchored(&text, file), source);
            }
            let may_restrict = unreadable.text.as_deref().is_none_or(may_restrict);
            return self.misread("all of the file", &unreadable.cause, may_restrict, source);
        }
        let permissions = match file.get("permissions") {
            None | Some(Value::Null) => return,
            Some(Value::Object(permissions)) => permissions,
            Some(other) => {
                let may_restrict = may_restrict(&other.to_string());
                return self.misread("permissions", "`permissions` must be an object", may_restrict, source);
            }
        };
        for (key, value) in permissions {
            let (name, list) = (format!("permissions.{key}"), list_named(key));
            if list.is_none() && key != "additionalDirectories" {
                self.read_switch(key, value, source);
                continue;
            }
            let texts: Vec<_> = value.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            if !value.is_null() && value.as_array().is_none_or(|items| items.len() > texts.len()) {
                let cause = format!("`{name}` must be a list of texts");
                self.misread(&name, &cause, matches!(list, Some(List::Ask | List::Deny)), source);
            }
            for text in texts {
                match list {
                    Some(list) => self.add_rule(list, &anchored(text, file), source),
                    None => self.add_directory(text, source, project_root),
                }
            }
        }
    }

    fn add_directory(&mut self, path: &str, source: &Source, project_root: &Path) {
        let entry = Entry::loaded(Kind::Setting, format!("permissions.additionalDirectories {path}"), &source.name);
        if !self.admits("additionalDirectories", path, source) {
            return self.inventory.push(entry.left_out(NEEDS_TRUST));
        }
        let path = if path.starts_with('~') { path.to_owned() } else { project_root.join(path).display().to_string() };
        self.settings.policy.permissions.writable.push(path);
        self.inventory.push(entry);
    }

    fn read_switch(&mut self, key: &str, value: &Value, source: &Source) {
        let entry = Entry::loaded(Kind::Setting, format!("permissions.{key}"), &source.name);
        let mode = &mut self.settings.policy.permissions.mode;
        match key {
            "defaultMode" => {}
            "disableBypassPermissionsMode" => {
                if value == "disable" && *mode == PermissionMode::Full {
                    *mode = PermissionMode::Workspace;
                    self.warnings.push(format!("{} rules out `full` mode; using `workspace`", source.name));
                }
                self.inventory.push(entry);
            }
            _ => self.inventory.push(entry.left_out("jar has no such setting")),
        }
    }

    /// The last file that names one decides, and can only make jar ask more.
    fn follow_default_mode(&mut self, files: &[JsonFile]) {
        let named = files.iter().rev().find_map(|file| Some((file, file.get("permissions")?.get("defaultMode")?)));
        let Some((file, mode)) = named else { return };
        let entry = Entry::loaded(Kind::Setting, format!("permissions.defaultMode {mode}"), file.path.display());
        let entry = match mode.as_str() {
            _ if self.origin(&Key::parse("permissions.mode")) != Origin::Default => {
                entry.left_out("`permissions.mode` is set")
            }
            Some("acceptEdits") => entry,
            Some(name @ ("default" | "manual" | "plan" | "dontAsk")) => {
                self.settings.policy.permissions.mode = PermissionMode::Ask;
                let is_same = matches!(name, "default" | "manual");
                if is_same { entry } else { entry.left_out("jar asks before each change instead") }
            }
            _ => entry.left_out("only `permissions.mode` makes jar ask less"),
        };
        self.inventory.push(entry);
    }
}

/// What can be made out of the deny lists of a file that does not parse.
fn denials_in(text: &str) -> Vec<String> {
    const STRING: &str = r#""(?:\\.|[^"\\\n])*""#;
    let expression = |pattern: &str| Regex::new(pattern).expect("the patterns are fixed");
    let (list, string) = (expression(&format!(r#""deny"\s*:\s*\[((?:{STRING}|[^\]"])*)"#)), expression(STRING));
    let lists = list.captures_iter(text).filter_map(|found| found.get(1));
    lists
        .flat_map(|items| string.find_iter(items.as_str()))
        .filter_map(|item| serde_json::from_str(item.as_str()).ok())
        .collect()
}

/// In the user's own file, `/path` starts at that file's directory.
fn anchored(rule: &str, file: &JsonFile) -> String {
    let is_about_paths =
        |tool| matches!(tool, "Read" | "Edit" | "Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep");
    match (rule.split_once("(/"), file.path.parent()) {
        (Some((tool, rest)), Some(directory))
            if file.level == Level::User && is_about_paths(tool) && !rest.starts_with('/') =>
        {
            format!("{tool}(/{}/{rest}", directory.display())
        }
        _ => rule.to_owned(),
    }
}
