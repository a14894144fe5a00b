//! The one search for skills, commands and presets: the project's folders, then the user's, of jar and other agents.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jar_describe::inventory::{Entry, Kind};
use jar_events::skills::Source;
use jar_reducers::limits::{MAX_COMMANDS, MAX_FOLDER_ENTRIES, MAX_SKILLS};
use jar_session::Secrets;
use jar_workspace::real_or_given;

use crate::platform::config::json_file::claude_dir;
use crate::platform::entries;
use crate::tools::text::read_guidance;

const MAX_NAME_BYTES: usize = 64;

/// Whose format a folder's files have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Maker {
    Jar,
    Claude,
    Codex,
    Pi,
}

impl Maker {
    /// Where that agent keeps the user's own files.
    pub(crate) fn users_folder(self) -> Option<PathBuf> {
        let (variable, usual) = match self {
            Self::Jar => return Some(std::env::home_dir()?.join(".agents")),
            Self::Claude => return claude_dir(),
            Self::Codex => ("CODEX_HOME", ".codex"),
            Self::Pi => ("PI_CODING_AGENT_DIR", ".pi/agent"),
        };
        let chosen = std::env::var_os(variable).filter(|folder| !folder.is_empty());
        chosen.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)))
    }

    fn subfolders(self, kind: Kind) -> &'static [&'static str] {
        match (kind, self) {
            (Kind::Skill, _) => &["skills"],
            (Kind::Preset, _) => &["agents"],
            (_, Self::Jar) => &["commands", "prompts"],
            (_, Self::Claude) => &["commands"],
            (_, Self::Codex | Self::Pi) => &["prompts"],
        }
    }
}

/// What was loaded, and what was not.
#[derive(Default)]
pub(crate) struct Notes {
    pub entries: Vec<Entry>,
    /// What is worth a warning at each start.
    pub problems: Vec<String>,
}

impl Notes {
    pub(crate) fn leave_out(&mut self, entry: Entry, why: &str) {
        self.problems.push(format!("the {} {} is left out: {why}", entry.kind, entry.from));
        self.entries.push(entry.left_out(why));
    }
}

pub(super) struct File {
    pub path: PathBuf,
    /// What its place makes of it, as in `frontend:component`.
    pub name: String,
    pub source: Source,
    pub maker: Maker,
    pub text: String,
}

/// What a file holds.
pub(super) trait Named: Sized {
    fn read(file: &File) -> Result<Self, String>;
    fn name(&self) -> &str;
}

#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub root: &'a Path,
    pub config_dir: &'a Path,
    pub secrets: &'a Secrets,
}

impl Search<'_> {
    /// By precedence, with one of each name.
    pub(super) fn find<T: Named>(self, kind: Kind, notes: &mut Notes) -> Vec<T> {
        let (mut found, most) = (Vec::<T>::new(), if kind == Kind::Command { MAX_COMMANDS } else { MAX_SKILLS });
        for (folder, source, maker) in self.folders(kind) {
            let confined_to = if source == Source::Project { Some(self.root) } else { None };
            for (path, name) in files(&folder, kind, notes) {
                let entry = Entry::loaded(kind, &name, path.display());
                if found.len() >= most {
                    notes.leave_out(entry, &format!("{most} is the most, so all after it are too"));
                    return found;
                }
                let text = read_guidance(&path, confined_to, self.secrets).map_err(|error| error.to_string());
                match text.and_then(|text| T::read(&File { path, name, source, maker, text })) {
                    Ok(one) if found.iter().any(|known| known.name() == one.name()) => {
                        notes.entries.push(entry.left_out("an earlier one has that name"));
                    }
                    Ok(one) => {
                        notes.entries.push(Entry { name: one.name().into(), ..entry });
                        found.push(one);
                    }
                    Err(why) => notes.leave_out(entry, &why),
                }
            }
        }
        found
    }

    fn folders(self, kind: Kind) -> Vec<(PathBuf, Source, Maker)> {
        use Maker::{Claude, Codex, Jar, Pi};
        let mut users = vec![(self.config_dir.to_owned(), Jar)];
        users.extend([Jar, Claude, Codex, Pi].into_iter().filter_map(|maker| Some((maker.users_folder()?, maker))));
        users.extend(std::env::home_dir().map(|home| (home.join(".pi"), Pi)));
        let projects = [(".jar", Jar), (".agents", Jar), (".claude", Claude), (".codex", Codex), (".pi", Pi)];
        let projects = projects.map(|(name, maker)| (self.root.join(name), maker));
        let projects = projects.iter().filter(|(folder, _)| users.iter().all(|(own, _)| own != folder));
        let all = projects.map(|one| (one, Source::Project)).chain(users.iter().map(|one| (one, Source::User)));
        let below = all.flat_map(|((folder, maker), source)| {
            maker.subfolders(kind).iter().map(move |name| (folder.join(name), source, *maker))
        });
        below.collect()
    }
}

/// Each with its name.
fn files(folder: &Path, kind: Kind, notes: &mut Notes) -> Vec<(PathBuf, String)> {
    let paths = if kind == Kind::Skill {
        let paths = entries(folder).into_iter().map(|path| if path.is_dir() { path.join("SKILL.md") } else { path });
        paths.filter(|path| is_markdown(path) && path.exists()).collect()
    } else {
        markdown_below(folder, kind, notes)
    };
    let named = |path: PathBuf| {
        let below = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
        let name = below.trim_end_matches("/SKILL.md").trim_end_matches(".md").replace('/', ":");
        (path, name)
    };
    paths.into_iter().filter(|path| !path.ends_with("README.md")).map(named).collect()
}

/// Links are followed, each directory once.
pub(crate) fn markdown_below(folder: &Path, kind: Kind, notes: &mut Notes) -> Vec<PathBuf> {
    let (mut open, mut visited, mut found) = (entries(folder), HashSet::new(), Vec::new());
    if open.is_empty() {
        return found;
    }
    visited.insert(real_or_given(folder));
    open.reverse();
    for _ in 0..MAX_FOLDER_ENTRIES {
        let Some(path) = open.pop() else { break };
        if path.is_dir() {
            if !path.ends_with(".git") && visited.insert(real_or_given(&path)) {
                open.extend(entries(&path).into_iter().rev());
            }
        } else if is_markdown(&path) {
            found.push(path);
        } else if path.extension().is_some_and(|end| end == "toml") {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            notes.entries.push(Entry::loaded(kind, name, path.display()).left_out("only Markdown files are read"));
        }
    }
    if let Some(next) = open.last() {
        let why = format!("only {MAX_FOLDER_ENTRIES} entries of a folder are looked at, so all after it are too");
        notes.leave_out(Entry::loaded(kind, "the rest", next.display()), &why);
    }
    found
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "md")
}

pub(super) fn checked_name(name: String) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || " -_.:".contains(c));
    if is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(name);
    }
    Err("its `name` is not up to 64 letters, digits and hyphens".into())
}
