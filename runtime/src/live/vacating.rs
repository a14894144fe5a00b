//! A worktree of `--worktree` goes when its last session leaves it unchanged, and comes back for a resume.
//!
//! A file in the repository holds the commit that jar made it from. Each session there keeps a shared lock on that file.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jar_reducers::limits::MAX_SETTINGS_BYTES;
use jar_workspace::{GitDirs, GitProgram, Project, real_or_given};

use super::worktree::SET_UP_FILES;
use crate::platform::read_regular;

const PRESENT: &str = "jar-worktrees/present";
const REMOVED: &str = "jar-worktrees/removed";

/// `MAIN.worktrees/NAME`.
#[derive(Clone)]
pub struct Site {
    /// The project's own checkout.
    pub main: PathBuf,
    pub root: PathBuf,
    pub(super) name: String,
    repository: PathBuf,
}

pub struct Stay {
    site: Site,
    git: GitProgram,
    record: File,
    /// The user's own shell is in it.
    is_occupied: bool,
}

pub enum Left {
    Removed,
    WithWork,
    InUse,
}

impl Site {
    pub(super) fn at(root: &Path) -> Option<Self> {
        let main = PathBuf::from(root.parent()?.to_str()?.strip_suffix(".worktrees")?);
        let (name, repository) = (root.file_name()?.to_str()?.to_owned(), GitDirs::of(&main)?.common);
        Some(Self { main, root: root.to_owned(), name, repository })
    }

    /// The worktree that held `cwd`, if it was jar that removed it.
    pub fn removed_around(cwd: &Path) -> Option<Self> {
        let mut sites = cwd.ancestors().filter_map(Self::at);
        sites.find(|site| !site.root.exists() && site.commit(REMOVED).is_some())
    }

    fn record(&self, standing: &str) -> PathBuf {
        self.repository.join(standing).join(&self.name)
    }

    fn commit(&self, standing: &str) -> Option<String> {
        let commit = String::from_utf8(read_regular(&self.record(standing), MAX_SETTINGS_BYTES).ok()?).ok()?;
        let is_id = !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit());
        if is_id { Some(commit) } else { None }
    }

    pub(super) fn removed_at(&self) -> Option<String> {
        self.commit(REMOVED)
    }

    pub(super) fn note_made(&self, commit: &str) -> io::Result<()> {
        fs::create_dir_all(self.repository.join(PRESENT))?;
        let _ = fs::remove_file(self.record(REMOVED));
        fs::write(self.record(PRESENT), commit)
    }
}

impl Stay {
    /// `None` unless `project` is a worktree that jar made.
    pub fn in_worktree_of(project: &Project, started_in: &Path) -> Option<Self> {
        let site = Site::at(&project.root)?;
        let record = File::open(site.record(PRESENT)).ok()?;
        record.lock_shared().ok()?;
        let is_occupied = real_or_given(started_in).starts_with(real_or_given(&site.root));
        Some(Self { site, git: project.git.clone(), record, is_occupied })
    }

    pub fn root(&self) -> &Path {
        &self.site.root
    }

    pub fn branch(&self) -> String {
        format!("jar/{}", self.site.name)
    }

    pub fn leave(self) -> io::Result<Left> {
        if self.is_occupied || self.record.try_lock().is_err() {
            return Ok(Left::InUse);
        }
        let (site, branch) = (&self.site, format!("refs/heads/{}", self.branch()));
        let base = site.commit(PRESENT).ok_or_else(|| io::Error::other("the commit that it began at is unknown"))?;
        let tips = self.git(&site.root, &["rev-parse", "HEAD", &branch])?;
        let listing =
            ["status", "--porcelain", "-z", "--ignored", "--untracked-files=all", "--ignore-submodules=dirty"];
        let status = self.git(&site.root, &listing)?;
        let copies: Option<Vec<_>> = status.split_terminator('\0').map(|entry| self.as_copy(entry)).collect();
        let (Some(copies), true) = (copies, tips.lines().all(|tip| tip == base)) else { return Ok(Left::WithWork) };

        fs::create_dir_all(site.repository.join(REMOVED))?;
        copies.iter().try_for_each(|name| fs::remove_file(site.root.join(name)))?;
        // Unforced, so that git too refuses to lose anything.
        if let Err(error) = self.git(&site.main, &["worktree", "remove", &site.root.to_string_lossy()]) {
            copies.iter().try_for_each(|name| fs::copy(site.main.join(name), site.root.join(name)).map(drop))?;
            return Err(error);
        }
        fs::rename(site.record(PRESENT), site.record(REMOVED))?;
        // These fail only over what should stay: a branch that is checked out elsewhere or not merged, and other worktrees.
        let _ = self.git(&site.main, &["branch", "--delete", &self.branch()]);
        let _ = site.root.parent().map(fs::remove_dir);
        Ok(Left::Removed)
    }

    /// The file of an entry of `git status`, if it is set-up that was copied there and is still the same.
    fn as_copy<'a>(&self, entry: &'a str) -> Option<&'a str> {
        let name = entry.strip_prefix("?? ").or(entry.strip_prefix("!! "))?;
        let bytes = |root: &Path| read_regular(&root.join(name), MAX_SETTINGS_BYTES).ok();
        let is_copy = SET_UP_FILES.contains(&name) && bytes(&self.site.root)? == bytes(&self.site.main)?;
        if is_copy { Some(name) } else { None }
    }

    fn git(&self, directory: &Path, args: &[&str]) -> io::Result<String> {
        let output = self.git.output(self.git.command_without_filters(directory)?.args(args))?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(output.stderr.trim_ascii())));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
