//! What made git run programs at one moment, and putting that back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jar_hash::Hash;
use jar_reducers::rules::permissions::hazards::{Checkout, names_a_program};
use jar_workspace::{Commit, GitConfig, GitDirs, GitKey, RelPath};

use super::places::{self, CONFIG_FILES, Places, read, shown};
use super::tops::Tops;
use crate::platform::sandbox::{Policy, is_within};
use crate::platform::{create_private, entries, replace_file};

/// In the git directory. The change may have been the user's, made while the command ran.
const SET_ASIDE: &str = "unapproved";
/// File times come from a coarser clock.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

#[derive(Clone, PartialEq)]
enum Content {
    /// Or anything else that git cannot run.
    Nothing,
    Link(PathBuf),
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
}

impl Content {
    fn of(path: &Path) -> Self {
        if let Ok(target) = fs::read_link(path) {
            return Self::Link(target);
        }
        match (read(path), path.metadata()) {
            (Some(bytes), Ok(metadata)) => Self::File { bytes, mode: metadata.permissions().mode() & 0o777 },
            _ => Self::Nothing,
        }
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_ok() {
            fs::remove_file(path)?;
        }
        match self {
            Self::Nothing => Ok(()),
            Self::Link(target) => {
                fs::create_dir_all(path.parent().unwrap_or(path))?;
                symlink(target, path)
            }
            Self::File { bytes, mode } => {
                replace_file(path, bytes)?;
                fs::set_permissions(path, Permissions::from_mode(*mode))
            }
        }
    }
}

type Settings = BTreeMap<GitKey, Vec<String>>;

pub(super) struct Baseline {
    pub places: Places,
    root: PathBuf,
    tops: Arc<Tops>,
    taken: SystemTime,
    /// When each `.git` came by its objects, which tells it from a later one in the same place.
    births: BTreeMap<PathBuf, Option<SystemTime>>,
    configs: BTreeMap<PathBuf, Vec<u8>>,
    files: BTreeMap<PathBuf, Content>,
}

/// What a command could have changed, and so what is compared.
pub(super) struct Suspicion<'a> {
    /// `None` where nothing confines it.
    pub policy: Option<&'a Policy>,
    pub checkout: Checkout,
    /// While it runs, git may be halfway through a clone or a checkout.
    pub has_ended: bool,
}

impl Baseline {
    pub(super) fn take(tops: Arc<Tops>, home: Option<&Path>) -> Self {
        let places = Places::of(&tops, home);
        let configs = places.configs.iter().map(|path| (path.clone(), read(path).unwrap_or_default())).collect();
        let files = places.hooks().into_iter().chain(places.pointers.iter().cloned());
        let files = files.map(|path| (path.clone(), Content::of(&path))).collect();
        let outermost = places.git_directories.iter().filter(|directory| directory.ends_with(places::DOT_GIT));
        let births = outermost.map(|directory| (directory.clone(), born(&directory.join("objects")))).collect();
        Self { places, births, root: tops.root.clone(), tops, taken: SystemTime::now() - CLOCK_SLACK, configs, files }
    }

    /// Returns a sentence for each thing that had changed.
    pub(super) fn put_back(&self, suspicion: &Suspicion<'_>) -> Vec<String> {
        // A repository that was moved here keeps its hooks.
        let mut made = if suspicion.has_ended { self.unknown_git_directories().collect() } else { BTreeSet::new() };
        made.retain(|directory| self.is_new(directory));
        let new_configs = made.iter().flat_map(|directory| CONFIG_FILES.map(|name| directory.join(name)));
        let configs: BTreeSet<_> = self.configs.keys().cloned().chain(new_configs).collect();
        let new_hooks = made.iter().flat_map(|directory| entries(&directory.join("hooks")));
        let new_hooks = new_hooks.filter(|path| self.places.decides_programs(path) && !self.is_copy(path));
        // In order, so that a link in the place of a directory goes before anything is looked for behind it.
        let files: BTreeSet<_> = self.files.keys().cloned().chain(self.places.hooks()).chain(new_hooks).collect();

        let mut notes = Vec::new();
        for path in configs.iter().filter(|path| self.is_suspect(path, suspicion)) {
            notes.extend(self.put_back_config(path, suspicion.checkout));
        }
        for path in files.iter().filter(|path| self.is_suspect(path, suspicion)) {
            notes.extend(self.put_back_file(path, suspicion.checkout));
        }
        notes
    }

    /// The repositories that are no more. One that was moved within the project still is.
    pub(super) fn lost_repositories(&self) -> Vec<String> {
        let mut gone = self.births.clone();
        gone.retain(|directory, birth| !is_git_directory(directory) || born(&directory.join("objects")) != *birth);
        if gone.is_empty() || self.unknown_git_directories().any(|directory| !self.is_new(&directory)) {
            return Vec::new();
        }
        gone.keys().map(|directory| shown(&self.root, directory)).collect()
    }

    fn unknown_git_directories(&self) -> impl Iterator<Item = PathBuf> {
        let found = places::repositories(&self.tops).into_iter().map(|(directory, _)| directory);
        found.filter(|directory| !self.places.git_directories.contains(directory))
    }

    fn is_new(&self, directory: &Path) -> bool {
        born(directory).is_none_or(|born| born >= self.taken)
    }

    /// Whether a new repository's hook is one that the user already had, in a template or in another repository.
    fn is_copy(&self, hook: &Path) -> bool {
        let (name, content) = (hook.file_name().unwrap_or_default(), Content::of(hook));
        self.places.templates.iter().any(|template| Content::of(&template.join(name)) == content)
            || self.files.iter().any(|(path, known)| path.ends_with(name) && *known == content)
    }

    fn is_suspect(&self, path: &Path, suspicion: &Suspicion<'_>) -> bool {
        let is_open = |policy: &Policy| is_within(path, &policy.writable) && !is_within(path, &policy.protected);
        let is_settled = match path.parent().and_then(|parent| self.places.git_directory_of(parent)) {
            Some(directory) => is_git_directory(directory),
            None => suspicion.has_ended && self.root.is_dir(),
        };
        is_settled && suspicion.policy.is_none_or(is_open)
    }

    fn put_back_config(&self, path: &Path, checkout: Checkout) -> Option<String> {
        let (before, now) = (self.configs.get(path).map_or(&[][..], Vec::as_slice), read(path).unwrap_or_default());
        if before == now || self.was_checked_out(path, checkout) {
            return None;
        }
        // Where the old file was broken there is nothing to compare with, and the change may be its repair.
        let old = GitConfig::parse(before)?.settings();
        let Some(mut config) = GitConfig::parse(&now) else {
            return Some(self.undo(path, &shown(&self.root, path), &now, || replace_file(path, before)));
        };
        let new = config.settings();
        let mut keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        keys.retain(|key| programs(&old, key) != programs(&new, key));
        if !self.configs.contains_key(path) {
            // `git worktree add` copies the settings of the worktree that it runs in.
            let known: Vec<_> = self.configs.values().filter_map(|bytes| GitConfig::parse(bytes)).collect();
            keys.retain(|key| !known.iter().any(|config| config.settings().get(key) == new.get(key)));
        }
        let names: BTreeSet<_> = keys.iter().map(|key| format!("{}.{}", key.section, key.name)).collect();
        if names.is_empty() {
            return None;
        }
        let edited = keys.iter().try_for_each(|key| config.set(key, old.get(key).map_or(&[], Vec::as_slice)));
        let has_more = edited.is_some() && config.settings() != old;
        let bytes = if has_more { config.to_bytes() } else { before.to_vec() };
        let what = format!("{} in {}", Vec::from_iter(names).join(", "), shown(&self.root, path));
        Some(self.undo(path, &what, &now, || replace_file(path, &bytes)))
    }

    fn put_back_file(&self, path: &Path, checkout: Checkout) -> Option<String> {
        let (before, now) = (self.files.get(path).unwrap_or(&Content::Nothing), Content::of(path));
        let is_directory = path.is_dir() && !path.is_symlink();
        if *before == now || is_directory || self.was_checked_out(path, checkout) {
            return None;
        }
        let bytes = if let Content::File { bytes, .. } = &now { &bytes[..] } else { &[] };
        Some(self.undo(path, &shown(&self.root, path), bytes, || before.write(path)))
    }

    /// Hooks that the project tracks change with its branch.
    fn was_checked_out(&self, path: &Path, checkout: Checkout) -> bool {
        let Some(inside) = RelPath::within(&self.root, path) else { return false };
        match checkout {
            _ if self.places.git_directory_of(path).is_some() => false,
            Checkout::No => false,
            Checkout::Only => true,
            Checkout::Perhaps => Commit::open(&self.root, "HEAD").is_some_and(|head| match read(path) {
                Some(bytes) => head.tracks(&inside) && head.has(&Hash::of(&bytes)),
                None => !head.tracks(&inside),
            }),
        }
    }

    fn undo(&self, path: &Path, what: &str, changed: &[u8], restore: impl FnOnce() -> io::Result<()>) -> String {
        let kept = match self.set_aside(path, changed) {
            Some(copy) => format!(" The changed file is kept as {}.", shown(&self.root, &copy)),
            None => String::new(),
        };
        match restore() {
            Ok(()) => format!("jar put back {what}.{kept}"),
            Err(error) => format!("jar could not put back {what}: {error}. Tell the user."),
        }
    }

    fn set_aside(&self, path: &Path, bytes: &[u8]) -> Option<PathBuf> {
        if bytes.is_empty() {
            return None;
        }
        let own = self.places.git_directory_of(path).filter(|directory| directory.is_dir()).map(Path::to_owned);
        let directory = own.or_else(|| Some(GitDirs::of(&self.root)?.common)).unwrap_or_else(std::env::temp_dir);
        let name = format!("{}.{:.8}", path.file_name()?.display(), Hash::of(bytes).to_string());
        let copy = directory.join(SET_ASIDE).join(name);
        create_private(&copy).and_then(|mut file| file.write_all(bytes)).ok()?;
        Some(copy)
    }
}

fn born(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.created().ok()
}

fn is_git_directory(directory: &Path) -> bool {
    directory.join("HEAD").is_file()
}

fn programs<'a>(settings: &'a Settings, key: &GitKey) -> Vec<&'a String> {
    let values = settings.get(key).into_iter().flatten();
    values.filter(|value| names_a_program(&key.section, &key.name, Some(value))).collect()
}
