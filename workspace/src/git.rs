//! Finding a repository and reading its HEAD.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jar_journal::limits::MAX_GIT_FILE_BYTES;
use serde::{Deserialize, Serialize};

use crate::GitProgram;

pub(crate) const DOT_GIT: &str = ".git";

/// What is checked out. Outside a repository, or in one that cannot be read, both are `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitFacts {
    /// The commit, in hex. `None` on an unborn branch.
    pub head: Option<String>,
    /// The branch's short name. `None` when HEAD is detached.
    pub branch: Option<String>,
}

impl GitFacts {
    /// Reads the facts of the worktree whose top is `root`.
    pub fn read(root: &Path, git: &GitProgram) -> Self {
        let Some(dirs) = GitDirs::of(root) else { return Self::default() };
        Self::from_gix(&dirs).unwrap_or_else(|| Self::from_program(&dirs, git))
    }

    /// The `branch` of [`Self::read`]. Mostly HEAD names it, and the repository need not be opened.
    pub(crate) fn read_branch(root: &Path, git: &GitProgram) -> Option<String> {
        let named = read_pointer(&GitDirs::of(root)?.private.join("HEAD"), b"ref: ").unwrap_or_default();
        // With reftable, HEAD holds a name that is not valid.
        match named.to_str() {
            Some(name) if gix::refs::FullName::try_from(name).is_ok() => Some(branch_name(name)),
            _ => Self::read(root, git).branch,
        }
    }

    fn from_gix(dirs: &GitDirs) -> Option<Self> {
        let repository = dirs.open()?;
        let head = repository.head().ok()?;
        Some(Self {
            head: head.id().map(|id| id.detach().to_string()),
            branch: head.referent_name().map(|name| branch_name(&name.as_bstr().to_string())),
        })
    }

    /// gix cannot read reftable, so the git program is asked, if there is one.
    fn from_program(dirs: &GitDirs, git: &GitProgram) -> Self {
        Self {
            head: git.ask(dirs, &["rev-parse", "--quiet", "--verify", "HEAD"]),
            branch: git.ask(dirs, &["symbolic-ref", "--quiet", "HEAD"]).map(|name| branch_name(&name)),
        }
    }
}

fn branch_name(reference: &str) -> String {
    reference.strip_prefix("refs/heads/").unwrap_or(reference).to_owned()
}

/// Where a worktree keeps its git data. Finding this reads no configuration, so every repository format works.
#[derive(Clone, PartialEq, Eq)]
pub struct GitDirs {
    /// Holds this worktree's HEAD and index.
    pub private: PathBuf,
    /// Shared by all worktrees of the repository.
    pub common: PathBuf,
}

impl GitDirs {
    /// `None` unless `top` is the top of a worktree.
    pub fn of(top: &Path) -> Option<Self> {
        let dot_git = top.join(DOT_GIT);
        let private = if dot_git.is_dir() { dot_git } else { top.join(read_pointer(&dot_git, b"gitdir: ")?) };
        if !private.join("HEAD").is_file() {
            return None;
        }
        let common = private.join(read_pointer(&private.join("commondir"), b"").unwrap_or_default());
        Some(Self { private: private.canonicalize().ok()?, common: common.canonicalize().ok()? })
    }

    /// Whether `git worktree add` made it.
    pub(crate) fn is_linked(&self) -> bool {
        self.private != self.common
    }

    /// `None` where gix cannot read the repository, as with reftable.
    pub(crate) fn open(&self) -> Option<gix::Repository> {
        let open = || gix::open_opts(&self.private, gix::open::Options::isolated()).ok();
        if self.common.join("reftable").is_dir() { None } else { open() }
    }
}

fn read_pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_GIT_FILE_BYTES)?;
    let text = fs::read(file).ok()?;
    Some(OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii_end()).into())
}
