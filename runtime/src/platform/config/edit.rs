//! Changes a settings file.

use std::path::{Path, PathBuf};

use jar_events::settings::{Assignment, Key, Settings, Spec, Value};
use toml_edit::Document;

use super::disk::{Locked, OWNER_ONLY_DIR};
use super::file::{SettingsFile, value_of};
use super::{ConfigError, Home, Origin, Scope, rewrite};

const SHARED_DIR: u32 = 0o777;

#[derive(Clone, Debug)]
pub enum Edit {
    Set(Assignment),
    /// Removes a setting, a whole table, or an unknown key from the file.
    Reset(Key),
    /// Removes every key from the file.
    ResetAll,
    Add(Key, Vec<String>),
    Remove(Key, Vec<String>),
}

#[derive(Debug)]
pub struct Edited {
    pub path: PathBuf,
    pub changed: bool,
    /// What the file now says, unless the edit was a reset.
    pub written: Option<Assignment>,
    /// Where the other items came from, if the edit began a list in this file with those that it had inherited.
    pub copied_from: Option<Origin>,
    /// Why the old file did not parse, and where its bytes now are.
    pub backup: Option<(ConfigError, PathBuf)>,
}

impl Edited {
    /// What to tell someone who named a few items, and got the whole list in their file.
    pub fn copy_note(&self) -> Option<String> {
        let source = if self.copied_from? == Origin::Default { "the default list" } else { "your global list" };
        let key = self.written.as_ref()?.key();
        Some(format!(
            "a list is replaced whole, so {source} was copied; later changes to it will not reach this `{key}`"
        ))
    }
}

/// Applies `edit` atomically. A bad value elsewhere in the file does not stop it, so it can be used for repairs.
pub fn edit(home: &Home, project_root: &Path, scope: Scope, edit: &Edit) -> Result<Edited, ConfigError> {
    let path = scope.file(home, project_root);
    let new_dir_mode = if scope == Scope::Global { OWNER_ONLY_DIR } else { SHARED_DIR };
    let locked = Locked::acquire(&path, new_dir_mode).map_err(ConfigError::writing(&path))?;
    let file = SettingsFile::read(path.clone(), scope)?;
    let (document, damage) = match file.parse() {
        Ok(document) => (document, None),
        // A checkout's link can lead to any of the user's files, which is then not jar's to replace.
        Err(damage) if scope == Scope::Project && path.is_symlink() => return Err(damage),
        Err(damage) => (Document::parse("").expect("empty text is valid TOML"), Some(damage)),
    };
    let mut copied_from = None;
    let mut list = |key| {
        let (items, origin) = current_list(&document, key, home, project_root, scope)?;
        if origin != Origin::File(scope) && !items.is_empty() {
            copied_from = Some(origin);
        }
        Ok::<_, ConfigError>(items)
    };
    let (key, written) = match edit {
        Edit::Set(assignment) => (assignment.key().clone(), Some(assignment.clone())),
        Edit::Add(key, items) => (key.clone(), Some(with_items(key, list(key)?, items)?)),
        Edit::Remove(key, items) => (key.clone(), Some(without_items(key, list(key)?, items)?)),
        Edit::Reset(key) => (resettable(&document, key)?, None),
        Edit::ResetAll => (Key::new(Vec::new()), None),
    };
    let not_table = |table| ConfigError::NotTable { path: path.clone(), scope, table };
    let text = match &written {
        Some(assignment) => rewrite::with_value(document, &key, assignment.value()).map_err(not_table)?,
        None => rewrite::without(document, &key),
    };
    let back_up = |damage| Ok((damage, locked.back_up(&file.bytes)?));
    let backup = damage.map(back_up).transpose().map_err(ConfigError::writing(&path))?;
    let changed = text != file.text;
    if changed {
        locked.replace(&file.encode(&text)).map_err(ConfigError::writing(&path))?;
    }
    Ok(Edited { path, changed, written, copied_from, backup })
}

fn resettable(document: &Document<&str>, key: &Key) -> Result<Key, ConfigError> {
    if rewrite::find(document.as_item(), key.segments()).is_none() && Spec::within(key).next().is_none() {
        Spec::of(key)?;
    }
    Ok(key.clone())
}

/// The list in this file, or else the one that it inherits, with where it is set.
fn current_list(
    document: &Document<&str>,
    key: &Key,
    home: &Home,
    project_root: &Path,
    scope: Scope,
) -> Result<(Vec<String>, Origin), ConfigError> {
    let spec = Spec::of(key)?;
    if !spec.kind.is_list() {
        return Err(ConfigError::NotList(key.clone()));
    }
    if let Some(item) = rewrite::find(document.as_item(), key.segments()) {
        let Some(Value::List(items)) = value_of(item) else {
            return Err(spec.refusal(key, "what the file now holds").into());
        };
        return Ok((items, Origin::File(scope)));
    }
    let (mut inherited, mut origin) = (Settings::default(), Origin::Default);
    if scope == Scope::Project && !super::rules::adds_up(key) {
        let global = Scope::Global.contents(home, project_root)?;
        global.assignments.iter().for_each(|assignment| inherited.assign(assignment));
        if global.assignments.iter().any(|assignment| assignment.key() == key) {
            origin = Origin::File(Scope::Global);
        }
    }
    Ok((inherited.get(key).map(|list| list.items().to_vec()).unwrap_or_default(), origin))
}

fn with_items(key: &Key, mut list: Vec<String>, items: &[String]) -> Result<Assignment, ConfigError> {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
    Ok(Assignment::new(key.clone(), Value::List(list))?)
}

fn without_items(key: &Key, mut list: Vec<String>, items: &[String]) -> Result<Assignment, ConfigError> {
    if let Some(absent) = items.iter().find(|item| !list.contains(item)) {
        return Err(ConfigError::NotInList { key: key.clone(), item: absent.clone() });
    }
    list.retain(|item| !items.contains(item));
    Ok(Assignment::new(key.clone(), Value::List(list))?)
}
