//! Which project a directory belongs to, and whether a recorded session belongs to it too.

mod shared;

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use jar_hash::Hash;

use crate::git::{DOT_GIT, GitDirs};
use crate::path::{quote, unquote};
use crate::{Error, GitFacts, GitProgram, Result};

const MAX_REFLOG_LINE_BYTES: u64 = 1024;
const ABSENT: &str = "-";

/// A repository with its subdirectories and worktrees, or else a plain directory.
#[derive(Clone, Debug)]
pub struct Project {
    /// The canonical path of this worktree's top, or of the plain directory.
    pub root: PathBuf,
    /// For what gix cannot read. It is the one on `PATH` until the settings are known.
    pub git: GitProgram,
    key: Key,
}

impl Project {
    /// Finds the project around `cwd`. Writes nothing.
    pub fn discover(cwd: &Path) -> Result<Self> {
        Self::within_levels(cwd, usize::MAX)
    }

    /// The project whose top is `root`, whatever repository lies around that.
    pub fn exactly_at(root: &Path) -> Result<Self> {
        Self::within_levels(root, 1)
    }

    fn within_levels(cwd: &Path, levels: usize) -> Result<Self> {
        let cwd = cwd.canonicalize().map_err(Error::directory(cwd))?;
        if !cwd.is_dir() {
            return Err(Error::directory(&cwd)(io::ErrorKind::NotADirectory.into()));
        }
        let (root, git) =
            cwd.ancestors().take(levels).find_map(|top| Some((top, Some(GitDirs::of(top)?)))).unwrap_or((&cwd, None));
        let path = git.as_ref().map_or(root, |git| main_worktree(root, git));
        let key = Key {
            dir: Identity::of(path).map_err(Error::directory(path))?,
            git_dir: git.as_ref().and_then(|git| Identity::of(&git.common).ok()),
            origin: git.as_ref().and_then(|git| origin(&git.common)),
            path: path.to_owned(),
        };
        Ok(Self { root: root.to_owned(), git: GitProgram::default(), key })
    }

    /// The top of the repository's main checkout, which is `root` outside a linked worktree.
    pub fn main_root(&self) -> &Path {
        &self.key.path
    }

    /// What a session stores to name its project. One project has several keys over time: compare with [`Self::owns`].
    pub fn key(&self) -> String {
        self.key.to_string()
    }

    /// Whether `key` was given out by this project, wherever it was at the time.
    pub fn owns(&self, key: &str) -> bool {
        Key::parse(key).is_some_and(|then| {
            then.path == self.key.path
                || self.key.was_renamed_from(&then)
                || self.key.crossed_file_systems_from(&then)
                || self.has_absorbed(&then)
        })
    }

    pub fn is_repository(&self) -> bool {
        self.key.git_dir.is_some()
    }

    pub fn git_facts(&self) -> GitFacts {
        GitFacts::read(&self.root, &self.git)
    }

    pub fn git_branch(&self) -> Option<String> {
        GitFacts::read_branch(&self.root, &self.git)
    }

    /// A plain directory becomes part of a repository when `git init` is run above it.
    fn has_absorbed(&self, then: &Key) -> bool {
        then.git_dir.is_none()
            && self.is_repository()
            && then.path.starts_with(&self.key.path)
            && Self::discover(&then.path).is_ok_and(|now| now.key.path == self.key.path)
    }
}

/// The path that all worktrees of a repository agree on.
fn main_worktree<'a>(root: &'a Path, git: &'a GitDirs) -> &'a Path {
    match git.common.parent() {
        _ if git.private == git.common => root,
        Some(top) if git.common.ends_with(DOT_GIT) => top,
        _ => &git.common,
    }
}

/// A digest of the first reflog line, which says when this very clone was made or first committed to.
fn origin(common_dir: &Path) -> Option<String> {
    let mut line = Vec::new();
    let log = File::open(common_dir.join("logs/HEAD")).ok()?;
    BufReader::new(log.take(MAX_REFLOG_LINE_BYTES)).read_until(b'\n', &mut line).ok().filter(|&bytes| bytes > 0)?;
    Some(Hash::of(&line).to_string()[..16].to_owned())
}

#[derive(Clone, Debug)]
struct Key {
    dir: Identity,
    git_dir: Option<Identity>,
    origin: Option<String>,
    path: PathBuf,
}

impl Key {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(4, ' ');
        Some(Self {
            dir: Identity::parse(fields.next()?)?,
            git_dir: Identity::parse(fields.next()?),
            origin: Some(fields.next()?).filter(|&origin| origin != ABSENT).map(str::to_owned),
            path: OsString::from_vec(unquote(fields.next()?)?).into(),
        })
    }

    fn was_renamed_from(&self, then: &Self) -> bool {
        // Inode numbers are reused. Where no birth time tells two directories apart, something else must agree.
        let confirmed = self.shares_origin(then) || self.path.file_name() == then.path.file_name();
        let same = |now: Identity, then: Identity| now == then && (now.born_ns != 0 || confirmed);
        same(self.dir, then.dir) || self.git_dir.zip(then.git_dir).is_some_and(|(now, then)| same(now, then))
    }

    fn crossed_file_systems_from(&self, then: &Self) -> bool {
        self.dir.device != then.dir.device && self.shares_origin(then) && matches!(then.path.try_exists(), Ok(false))
    }

    fn shares_origin(&self, other: &Self) -> bool {
        self.origin.is_some() && self.origin == other.origin
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let git_dir = self.git_dir.map_or(ABSENT.to_owned(), |identity| identity.to_string());
        let origin = self.origin.as_deref().unwrap_or(ABSENT);
        write!(f, "{} {git_dir} {origin} {}", self.dir, quote(self.path.as_os_str().as_bytes()))
    }
}

/// What a directory keeps when it is renamed, and a copy does not get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{device:x}.{inode:x}.{born_ns:x}")]
struct Identity {
    device: u64,
    inode: u64,
    /// Zero where the file system keeps no birth time.
    born_ns: u64,
}

impl Identity {
    fn of(dir: &Path) -> io::Result<Self> {
        let metadata = dir.metadata()?;
        let age = metadata.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        let born_ns = age.and_then(|age| age.as_nanos().try_into().ok()).unwrap_or(0);
        Ok(Self { device: metadata.dev(), inode: metadata.ino(), born_ns })
    }

    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| u64::from_str_radix(number, 16).ok());
        Some(Self { device: numbers.next()??, inode: numbers.next()??, born_ns: numbers.next()?? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owns(now: &str, then: &str) -> bool {
        let key = Key::parse(now).unwrap();
        Project { root: key.path.clone(), git: GitProgram::default(), key }.owns(then)
    }

    #[test]
    fn a_reused_inode_is_another_project() {
        assert!(owns("1.2.3 - - /gone/new", "1.2.3 - - /gone/old"));
        assert!(!owns("1.2.4 - - /gone/new", "1.2.3 - - /gone/old"));
    }

    #[test]
    fn without_birth_times_the_name_or_origin_must_agree() {
        assert!(!owns("1.2.0 - - /gone/new", "1.2.0 - - /gone/old"));
        assert!(owns("1.2.0 - - /gone/b/app", "1.2.0 - - /gone/a/app"));
        assert!(owns("1.2.0 1.3.0 abc /gone/new", "1.2.0 1.3.0 abc /gone/old"));
    }

    #[test]
    fn a_move_across_file_systems_needs_the_same_origin_and_the_old_path_gone() {
        let now = "9.7.7 9.8.8 abc /gone/new";
        assert!(owns(now, "1.2.3 1.3.3 abc /gone/old"));
        assert!(!owns(now, "1.2.3 1.3.3 def /gone/old"));
        assert!(!owns(now, "1.2.3 1.3.3 abc /"));
    }

    #[test]
    fn a_malformed_key_belongs_to_nobody() {
        for key in ["", "/gone/new", "1.2 - - /gone/new", "1.2.3 - - \"open"] {
            assert!(!owns("1.2.4 - - /gone/new", key), "{key}");
        }
    }
}
