//! Worker presets of the user's own, in the format of Claude Code's subagents.

use jar_describe::inventory::{Entry, Kind};
use jar_events::workers::{Context, OwnPreset};
use jar_reducers::plain::one_line;
use jar_reducers::state::external::TOOL_PREFIX;
use jar_reducers::tools::catalog;

use super::DESCRIPTION_COLUMNS;
use super::front_matter::Document;
use super::search::{File, Named, Notes, Search, checked_name};

const NOT_APPLIED: &[&str] = &["permissionMode", "hooks", "mcpServers", "maxTurns", "memory", "effort"];

pub(crate) struct Found {
    pub preset: OwnPreset<String>,
    pub origin: String,
    /// Each part that is not in force, and why.
    reservations: Vec<(String, &'static str)>,
}

impl Search<'_> {
    pub(crate) fn presets(self, notes: &mut Notes) -> Vec<Found> {
        let all = self.find::<Found>(Kind::Preset, notes);
        for found in &all {
            for (part, why) in &found.reservations {
                let name = format!("`{part}` of {}", found.preset.name);
                notes.entries.push(Entry::loaded(Kind::Preset, name, &found.origin).left_out(*why));
            }
        }
        all
    }
}

impl Named for Found {
    fn read(file: &File) -> Result<Self, String> {
        let document = Document::optional(&file.text)?;
        let own_name = || file.name.rsplit(':').next().unwrap_or_default().to_owned();
        let name = checked_name(document.field("name").unwrap_or_else(own_name))?;
        let description = document.field("description").ok_or("its front matter has no `description`")?;
        let not_applied = document.among(NOT_APPLIED).into_iter();
        let mut reservations: Vec<_> = not_applied.map(|key| (key.to_owned(), "a preset cannot set that")).collect();
        let mut tools_of = |key| Some(in_jars_names(&document.words(key)?, &mut reservations));
        let (tools, denied) = (tools_of("tools"), tools_of("disallowedTools").unwrap_or_default());
        let mut preset = OwnPreset {
            name,
            description: one_line(&description, DESCRIPTION_COLUMNS),
            prompt: document.body.to_owned(),
            source: file.source,
            context: Context::Fresh,
            model: document.field("model").map(model_spec),
            tools,
            denied,
            skills: document.words("skills").unwrap_or_default(),
        };
        preset.context = match document.field("context").as_deref() {
            Some("fresh") => Context::Fresh,
            Some("fork") => Context::Fork,
            Some("worktree") => Context::Worktree,
            Some("copy") => Context::Copy,
            Some(_) => return Err("its `context` is not fresh, fork, worktree or copy".into()),
            None if preset.allows("edit") || preset.allows("write") => Context::Worktree,
            None if preset.allows("bash") => Context::Copy,
            None => Context::Fresh,
        };
        Ok(Self { preset, origin: file.path.display().to_string(), reservations })
    }

    fn name(&self) -> &str {
        &self.preset.name
    }
}

fn in_jars_names(written: &[String], reservations: &mut Vec<(String, &'static str)>) -> Vec<String> {
    let mut names = Vec::new();
    for tool in written {
        let (name, has_scope) = tool.split_once('(').map_or((&**tool, false), |(name, _)| (name, true));
        let declared = catalog::for_preset(name);
        let ours: &[&str] = match &*name.to_lowercase().replace('_', "") {
            _ if name == "*" || name.starts_with(TOOL_PREFIX) => &[name],
            "notebookread" => &["read"],
            "notebookedit" => &["edit"],
            "glob" | "find" => &["find", "ls"],
            // Every worker has a task list.
            "todo" | "todowrite" => continue,
            _ => declared.as_slice(),
        };
        if ours.is_empty() {
            reservations.push((tool.clone(), "a worker has no such tool"));
        } else if has_scope {
            reservations.push((tool.clone(), "it stands for the whole tool; narrow that with a permission rule"));
        }
        names.extend(ours.iter().map(ToString::to_string));
    }
    names
}

/// `sonnet`, `opus` and `haiku` are jar's names too.
pub(super) fn model_spec(written: String) -> String {
    if written.starts_with("claude-") { format!("anthropic/{written}") } else { written }
}
