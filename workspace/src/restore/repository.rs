//! What undoing and attribution need to know of the repository around the files. It only reads.

use std::path::Path;
use std::{fs, io};

use gix::objs::Kind;
use jar_journal::limits::MAX_GIT_FILE_BYTES;

use crate::{GitDirs, GitProgram, RelPath};

/// What git keeps in a worktree's directory while each operation is unfinished.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
    ("BISECT_LOG", "bisect"),
];

/// An entry of HEAD's reflog.
pub struct HeadMove {
    pub from: String,
    pub to: String,
    pub movement: Movement,
    time_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    /// A commit of work that was done here.
    Commit,
    /// A commit was made again on another base.
    Pick,
    Reset,
    /// A checkout, a pull, a merge and their like.
    Other,
}

impl HeadMove {
    fn parse(line: &str) -> Option<Self> {
        let (facts, message) = line.split_once('\t').unwrap_or((line, ""));
        let (mut words, action) = (facts.split(' '), message.split(':').next()?);
        let (from, to) = (words.next()?.into(), words.next()?.into());
        let time_ms = words.nth_back(1)?.parse::<i64>().ok()?.saturating_mul(1000);
        let movement = match action {
            "reset" => Movement::Reset,
            _ if action.starts_with("commit") || action == "revert" => Movement::Commit,
            _ if action.ends_with("(pick)") || action == "cherry-pick" => Movement::Pick,
            _ => Movement::Other,
        };
        Some(Self { from, to, movement, time_ms })
    }
}

pub struct Repository {
    dirs: GitDirs,
    git: GitProgram,
    /// `None` where only the git program can read it.
    opened: Option<gix::Repository>,
}

impl Repository {
    /// `None` unless `root` is the top of a worktree.
    pub fn at(root: &Path, git: &GitProgram) -> Option<Self> {
        GitDirs::of(root).map(|dirs| Self { opened: dirs.open(), dirs, git: git.clone() })
    }

    /// The name of the operation that git is in the middle of.
    pub fn unfinished(&self) -> Option<&'static str> {
        // With reftable, some of them are references and not files.
        let is_reference = |name: &str| {
            self.opened.is_none()
                && name.ends_with("_HEAD")
                && self.git.ask(&self.dirs, &["rev-parse", "--quiet", "--verify", name]).is_some()
        };
        let found = OPERATIONS.iter().find(|(mark, _)| self.dirs.private.join(mark).exists() || is_reference(mark));
        found.map(|(_, operation)| *operation)
    }

    /// Whether one of its blobs is what `file` holds, whichever line ends git checked it out with.
    pub fn has_content_of(&self, file: &Path) -> bool {
        let target = fs::read_link(file).map(|target| target.into_os_string().into_encoded_bytes());
        let Ok(content) = target.or_else(|_| fs::read(file)) else { return false };
        let Some(repository) = &self.opened else {
            let id =
                file.to_str().and_then(|file| self.git.ask(&self.dirs, &["hash-object", "--no-filters", "--", file]));
            return id.is_some_and(|id| self.git.ask(&self.dirs, &["cat-file", "-e", &id]).is_some());
        };
        let is_stored = |content: &[u8]| {
            gix::objs::compute_hash(repository.object_hash(), Kind::Blob, content)
                .is_ok_and(|id| repository.has_object(id))
        };
        is_stored(&content) || is_stored(&gix::bstr::ByteSlice::replace(content.as_slice(), "\r\n", "\n"))
    }

    /// The commits that `to` has and `from` lacks, newest first, each as its short id and subject. `None` if git
    /// cannot tell.
    pub fn commits(&self, from: Option<&str>, to: &str, not_before_seconds: Option<i64>) -> Option<Vec<String>> {
        // A recorded id may come from a stranger's bundle.
        if !from.into_iter().chain([to]).all(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            return None;
        }
        let range = from.map_or(to.to_owned(), |from| format!("{from}..{to}"));
        let age = format!("--max-age={}", not_before_seconds.unwrap_or(0));
        let listed = self.git.ask(&self.dirs, &["rev-list", "--oneline", &age, &range, "--"])?;
        Some(listed.lines().map(String::from).collect())
    }

    /// How HEAD went from one commit to another at about that time. `None` if the reflog does not tell.
    pub fn head_moves(&self, from: &str, to: &str, time_ms: i64) -> Option<Vec<HeadMove>> {
        let log = self.reflog().ok()?;
        let mut moves: Vec<_> = String::from_utf8_lossy(&log).lines().filter_map(HeadMove::parse).collect();
        moves.retain(|step| step.from != step.to);
        let arrivals = moves.iter().enumerate().rev().filter(|(_, step)| step.to == to);
        let (last, _) = arrivals.min_by_key(|(_, step)| step.time_ms.abs_diff(time_ms))?;
        let first = moves[..=last].iter().rposition(|step| step.from == from)?;
        Some(moves.drain(first..=last).collect())
    }

    fn commit(&self, id: &str) -> Option<gix::Commit<'_>> {
        let repository = self.opened.as_ref()?;
        let id = gix::ObjectId::from_hex(id.as_bytes()).ok()?;
        if id.kind() == repository.object_hash() { repository.find_commit(id).ok() } else { None }
    }

    /// What a commit holds at `path`. The inner `None` says that it has no such file, the outer that git cannot tell.
    pub fn file_at(&self, commit: &str, path: &RelPath) -> Option<Option<Vec<u8>>> {
        match self.commit(commit)?.tree().ok()?.lookup_entry_by_path(path.as_path()).ok()? {
            Some(entry) if entry.mode().is_blob_or_symlink() => {
                Some(Some(self.opened.as_ref()?.find_blob(entry.object_id()).ok()?.take_data()))
            }
            _ => Some(None),
        }
    }

    pub fn parents(&self, commit: &str) -> Vec<String> {
        self.commit(commit).map_or_else(Vec::new, |commit| commit.parent_ids().map(|id| id.to_string()).collect())
    }

    /// In whole seconds.
    pub fn committed_ms(&self, commit: &str) -> Option<i64> {
        Some(self.commit(commit)?.time().ok()?.seconds.saturating_mul(1000))
    }

    /// Whether a commit was ever made in this worktree, as far as its reflog tells.
    pub fn has_committed(&self) -> bool {
        match self.reflog() {
            Ok(log) => memchr::memmem::find(&log, b"\tcommit").is_some(),
            // So long a log may well hold one, and a commit must not be lost.
            Err(error) => error.kind() == io::ErrorKind::FileTooLarge,
        }
    }

    fn reflog(&self) -> io::Result<Vec<u8>> {
        let path = self.dirs.private.join("logs/HEAD");
        if path.metadata()?.len() > MAX_GIT_FILE_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            fs::read(path)
        }
    }
}
