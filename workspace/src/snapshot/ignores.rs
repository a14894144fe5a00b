//! Git's view of which files count: ignore patterns, and the index that overrides them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix::config::Source;
use gix::glob::pattern::Case;
use gix::ignore::Search;
use gix::ignore::search::Ignore;
use jar_journal::limits::MAX_GIT_FILE_BYTES;

use super::node::now_ns;
use super::sources::Sources;
use crate::RelPath;
use crate::git::GitDirs;

pub(super) const IGNORE_FILE: &str = ".gitignore";

/// The root, or a repository nested in it. As in git, the patterns of one do not reach into another.
pub(super) struct Scope {
    top: RelPath,
    excludes: Search,
    case: Case,
    index_file: Option<PathBuf>,
    object_hash: gix::hash::Kind,
    /// Read only once something is ignored.
    index: OnceLock<Index>,
    /// Of all but the index.
    sources: Sources,
}

struct Index {
    file: Option<gix::index::File>,
    source: Sources,
}

impl Index {
    /// Each path, with whether it is a submodule's.
    fn paths(&self) -> impl Iterator<Item = (&[u8], bool)> {
        let entries = self.file.iter().flat_map(|file| file.entries().iter().map(move |entry| (file, entry)));
        entries.map(|(file, entry)| (&**entry.path(file), entry.mode.is_submodule()))
    }

    /// The paths that only one of the two has.
    fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a [u8]> {
        let (mut others, mut differing) = (other.paths().peekable(), Vec::new());
        for own in self.paths() {
            while let Some((path, _)) = others.next_if(|other| *other < own) {
                differing.push(path);
            }
            if others.next_if_eq(&own).is_none() {
                differing.push(own.0);
            }
        }
        differing.extend(others.map(|(path, _)| path));
        differing
    }
}

impl Scope {
    pub(super) fn open(top: RelPath, git: Option<GitDirs>, global_ignores: bool) -> Self {
        let started_ns = now_ns();
        let options = if global_ignores { gix::open::Options::default() } else { gix::open::Options::isolated() };
        let repository = git.as_ref().and_then(|git| gix::open_opts(&git.private, options).ok());
        let config = repository.as_ref().map(gix::Repository::config_snapshot);
        let configured = config.as_ref().and_then(|config| config.trusted_path("core.excludesFile").ok()?);
        let user_file = configured.or_else(|| global_ignores.then(default_excludes_file)?);
        let ignores_case = config.as_ref().and_then(|config| config.boolean("core.ignoreCase")).unwrap_or(false);
        let files = git.iter().flat_map(|git| user_file.clone().into_iter().chain([git.common.join("info/exclude")]));
        let files: Vec<_> = files.collect();
        let settings = git.iter().flat_map(|git| settings_files(git, config.as_ref().map(|config| config.plumbing())));
        let sources = Sources::of(settings.chain(files.iter().cloned()), started_ns);
        Self {
            top,
            sources,
            excludes: read_patterns(files),
            case: if ignores_case { Case::Fold } else { Case::Sensitive },
            index_file: git.map(|git| git.private.join("index")),
            object_hash: repository.as_ref().map_or(gix::hash::Kind::Sha1, gix::Repository::object_hash),
            index: OnceLock::new(),
        }
    }

    /// Catches up with git's files, and gives the paths at and below which something may now be judged otherwise.
    pub(super) fn refresh(&mut self, git: Option<GitDirs>, global_ignores: bool) -> Vec<RelPath> {
        if !self.sources.are_unchanged() {
            let now = Self::open(self.top.clone(), git, global_ignores);
            if (&now.excludes, now.case, now.object_hash) != (&self.excludes, self.case, self.object_hash) {
                *self = now;
                return vec![self.top.clone()];
            }
            self.sources = now.sources;
        }
        if self.index.get().is_none_or(|index| index.source.are_unchanged()) {
            return Vec::new();
        }
        let Some(old) = self.index.take() else { return Vec::new() };
        // A sparse index names directories too.
        let in_project = |path: &[u8]| match RelPath::from_bytes(path.strip_suffix(b"/").unwrap_or(path)) {
            Ok(path) if !path.is_root() => self.top.join(path.as_bytes()),
            _ => self.top.clone(),
        };
        old.differences(self.index()).into_iter().map(in_project).collect()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let source = Sources::of(self.index_file.clone(), now_ns());
            let read = |file| gix::index::File::at(file, self.object_hash, true, Default::default()).ok();
            Index { file: self.index_file.clone().and_then(read), source }
        })
    }

    /// The names in `dir` that are tracked, or have something tracked below them.
    pub(super) fn tracked_names(&self, dir: &RelPath) -> impl Iterator<Item = &[u8]> {
        let prefix = if *dir == self.top { Vec::new() } else { [dir.below(&self.top), b"/"].concat() };
        let rests = self.tracked_from(prefix).map(|(rest, _)| rest);
        rests.filter_map(|rest| rest.split(|&byte| byte == b'/').next())
    }

    pub(super) fn tracks_file(&self, path: &RelPath) -> bool {
        self.tracked_mode(path).is_some()
    }

    pub(super) fn tracks_submodule(&self, path: &RelPath) -> bool {
        self.tracked_mode(path).is_some_and(|mode| mode.is_submodule())
    }

    fn tracked_mode(&self, path: &RelPath) -> Option<gix::index::entry::Mode> {
        let (rest, mode) = self.tracked_from(path.below(&self.top).to_vec()).next()?;
        rest.is_empty().then_some(mode)
    }

    /// The index entries that start with `prefix`, each with the rest of its path.
    fn tracked_from(&self, prefix: Vec<u8>) -> impl Iterator<Item = (&[u8], gix::index::entry::Mode)> {
        let index = self.index().file.as_ref();
        let entries = index.map_or(&[][..], |index| {
            &index.entries()[index.entries().partition_point(|entry| entry.path(index) < &prefix[..])..]
        });
        entries.iter().map_while(move |entry| Some((entry.path(index?).strip_prefix(&prefix[..])?, entry.mode)))
    }
}

/// One directory's `.gitignore`, and those above it in the same scope.
pub(super) struct Rules<'a> {
    dir: &'a RelPath,
    pub(super) patterns: Search,
    outer: Option<&'a Rules<'a>>,
}

impl<'a> Rules<'a> {
    pub(super) fn read(file: &Path, dir: &'a RelPath, outer: Option<&'a Self>) -> Self {
        Self { dir, patterns: read_patterns([file.to_owned()]), outer }
    }
}

/// The nearest pattern that matches decides.
pub(super) fn is_ignored(scope: &Scope, rules: Option<&Rules>, path: &RelPath, is_dir: bool) -> bool {
    let mut sources = (std::iter::successors(rules, |rules| rules.outer).map(|rules| (&rules.patterns, rules.dir)))
        .chain([(&scope.excludes, &scope.top)])
        .filter(|(search, _)| search.patterns.iter().any(|list| !list.patterns.is_empty()));
    let nearest = sources.find_map(|(patterns, dir)| {
        patterns.pattern_matching_relative_path(path.below(dir).into(), Some(is_dir), scope.case)
    });
    nearest.is_some_and(|found| !found.pattern.is_negative())
}

/// Later files win. One that cannot be read ignores nothing, as in git.
fn read_patterns(files: impl IntoIterator<Item = PathBuf>) -> Search {
    let mut search = Search::default();
    for file in files {
        if file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_GIT_FILE_BYTES) {
            let _ = fs::read(&file).and_then(|bytes| search.add_patterns_buffer(&bytes, file, None, Ignore::default()));
        }
    }
    search
}

/// Every file from which the repository's settings come, or would if it existed.
fn settings_files(git: &GitDirs, config: Option<&gix::config::File>) -> Vec<PathBuf> {
    // An include can depend on the branch.
    let mut files = vec![git.common.join("config"), git.private.join("config.worktree"), git.private.join("HEAD")];
    for source in [Source::System, Source::Git, Source::User] {
        files.extend(source.storage_location(&mut |name| std::env::var_os(name)));
    }
    for section in config.into_iter().flat_map(|config| config.sections()) {
        let is_include = section.header().name().to_ascii_lowercase().starts_with(b"include");
        let (true, Some(holder)) = (is_include, &section.meta().path) else { continue };
        for named in section.values("path") {
            let named = PathBuf::from(named.to_string());
            files.push(match (named.strip_prefix("~"), std::env::home_dir()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => holder.with_file_name(&named),
            });
        }
    }
    files
}

fn default_excludes_file() -> Option<PathBuf> {
    let configured = std::env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    Some(configured.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("git/ignore"))
}
