//! Where a project's repositories are, and the files by which git runs programs in them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jar_workspace::{GitConfig, GitDirs};

use super::tops::Tops;
use crate::platform::{entries, read_regular, real_path};

pub(super) const DOT_GIT: &str = ".git";
pub(super) const CONFIG_FILES: [&str; 2] = ["config", "config.worktree"];
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_CONFIG_FILES: usize = 2000;
/// From githooks(5).
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive \
    post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman \
    p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change";

/// A file here need not exist. One behind a symlink is listed under both names.
#[derive(Default)]
pub(super) struct Places {
    pub git_directories: BTreeSet<PathBuf>,
    /// With the user's own, and all that they include.
    pub configs: BTreeSet<PathBuf>,
    pub hook_directories: BTreeSet<PathBuf>,
    /// What says where the others are, and the scripts that hooks are links to.
    pub pointers: BTreeSet<PathBuf>,
    /// The user's own, whose hooks a new repository starts with.
    pub templates: BTreeSet<PathBuf>,
}

impl Places {
    pub(super) fn of(tops: &Tops, home: Option<&Path>) -> Self {
        let (mut places, root) = (Self::default(), &tops.root);
        let users = places.read_configs(users_configs(home), home);
        places.templates.extend(users.templates.iter().map(|path| path.join("hooks")));
        let repositories = repositories(tops);
        places.git_directories.extend(repositories.iter().map(|(directory, _)| directory.clone()));
        for (directory, top) in repositories {
            let common = top.as_deref().and_then(GitDirs::of).map_or(directory.clone(), |dirs| dirs.common);
            let files = [common.join("config"), directory.join("config.worktree")];
            let own = places.read_configs(files.into(), home);
            places.pointers.insert(directory.join("commondir"));
            places.add_hook_directory(&common.join("hooks"));
            let Some(top) = top.or(own.worktree.map(|path| directory.join(path))) else { continue };
            for named in users.hooks.iter().chain(&own.hooks) {
                places.add_hook_directory(&top.join(named));
            }
        }
        if root.join(DOT_GIT).is_file() {
            places.pointers.insert(root.join(DOT_GIT));
        }
        let links = places.hooks().into_iter().filter(|hook| hook.is_symlink());
        places.pointers.extend(links.filter_map(|link| real_path(&link).ok()).collect::<Vec<_>>());
        places
    }

    fn add_hook_directory(&mut self, named: &Path) {
        let directory = with_real_parent(named);
        // husky's hooks only start the scripts above them.
        if directory.ends_with(".husky/_") {
            self.hook_directories.extend(directory.parent().map(Path::to_owned));
        }
        self.hook_directories.extend(real_path(&directory));
        self.hook_directories.insert(directory.clone());
        self.pointers.insert(directory);
    }

    fn read_configs(&mut self, mut pending: Vec<PathBuf>, home: Option<&Path>) -> Named {
        let (mut named, mut seen) = (Named::default(), BTreeSet::new());
        while let Some(file) = pending.pop() {
            let file = with_real_parent(&file);
            if seen.len() >= MAX_CONFIG_FILES || !seen.insert(file.clone()) {
                continue;
            }
            let config = read(&file).and_then(|bytes| GitConfig::parse(&bytes));
            for (key, values) in config.iter().flat_map(GitConfig::settings) {
                let mut paths = values.iter().filter(|value| !value.is_empty()).map(|value| with_home(value, home));
                match (key.section.as_str(), key.name.as_str()) {
                    ("include" | "includeif", "path") => pending.extend(paths.map(|path| file.with_file_name(path))),
                    ("core", "hookspath") => named.hooks.extend(paths),
                    ("core", "worktree") => named.worktree = paths.next_back(),
                    ("init", "templatedir") => named.templates.extend(paths),
                    _ => {}
                }
            }
            self.configs.extend(real_path(&file));
            self.configs.insert(file);
        }
        named
    }

    /// Those that exist now.
    pub(super) fn hooks(&self) -> Vec<PathBuf> {
        let files = self.hook_directories.iter().flat_map(|directory| entries(directory));
        files.filter(|file| self.is_hook(file)).collect()
    }

    /// A directory of the project's may hold other files too.
    fn is_hook(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_known = HOOKS.split_whitespace().any(|hook| hook == name);
        path.parent().is_some_and(|parent| self.hook_directories.contains(parent))
            && (is_known || (self.git_directory_of(path).is_some() && !name.ends_with(".sample")))
    }

    /// The innermost that holds `path`, or is it.
    pub(super) fn git_directory_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|above| self.git_directories.contains(*above) || above.ends_with(DOT_GIT))
    }

    /// Whether a change to this one file may change what git runs.
    pub(super) fn decides_programs(&self, path: &Path) -> bool {
        let inside = self.git_directory_of(path).and_then(|directory| path.strip_prefix(directory).ok());
        let is_standard = inside.is_some_and(|inside| {
            CONFIG_FILES.iter().any(|name| inside == Path::new(name))
                || (inside.starts_with("hooks") && inside.extension().is_none_or(|extension| extension != "sample"))
        });
        is_standard || self.is_hook(path) || self.configs.contains(path) || self.pointers.contains(path)
    }
}

/// The paths that a configuration names.
#[derive(Default)]
struct Named {
    hooks: Vec<PathBuf>,
    templates: Vec<PathBuf>,
    worktree: Option<PathBuf>,
}

fn users_configs(home: Option<&Path>) -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let shared = variable("XDG_CONFIG_HOME").or(home.map(|home| home.join(".config")));
    let standard = [home.map(|home| home.join(".gitconfig")), shared.map(|directory| directory.join("git/config"))];
    standard.into_iter().chain([variable("GIT_CONFIG_GLOBAL")]).flatten().collect()
}

/// Each git directory, with the top of its worktree where the search came by that.
pub(super) fn repositories(tops: &Tops) -> Vec<(PathBuf, Option<PathBuf>)> {
    let mut found = Vec::new();
    for top in tops.list() {
        if let Some(dirs) = GitDirs::of(&top) {
            found.push((dirs.private, Some(top)));
            add_with_parts(dirs.common, &mut found);
        }
    }
    found
}

/// With the git directories of its submodules and worktrees. A submodule's name may hold slashes.
fn add_with_parts(git_directory: PathBuf, found: &mut Vec<(PathBuf, Option<PathBuf>)>) {
    let mut pending = vec![git_directory];
    while let Some(directory) = pending.pop() {
        if directory.join("HEAD").is_file() {
            pending.extend(["modules", "worktrees"].iter().flat_map(|name| directories(&directory.join(name))));
            found.push((directory, None));
        } else {
            pending.extend(directories(&directory));
        }
    }
}

/// Links to directories are left out.
pub(super) fn directories(directory: &Path) -> Vec<PathBuf> {
    let listed = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        listed.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    read_regular(path, MAX_FILE_BYTES).ok()
}

/// The entry that `path` names, which may itself be a link.
pub(super) fn with_real_parent(path: &Path) -> PathBuf {
    let real = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).map(|parent| parent.join(name)),
        _ => real_path(path),
    };
    real.unwrap_or_else(|_| path.to_owned())
}

pub(super) fn with_home(path: &str, home: Option<&Path>) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// As the user knows it.
pub(super) fn shown(root: &Path, path: &Path) -> String {
    match path.strip_prefix(root) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        inside => inside.unwrap_or(path).to_string_lossy().into_owned(),
    }
}
