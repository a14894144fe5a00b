//! Reading, changing and comparing the files of a scratch project.

use std::fs;
use std::path::{Path, PathBuf};

use jar_events::diff::Capture;
use jar_events::tools::Status;
use jar_hash::Hash;
use jar_journal::{EntryKind, Objects, Packs};
use jar_reducers::limits::{MAX_DIFFERENCE_LINE_CHARS, MAX_DIFFERENCE_LINES, MAX_SCRATCH_HOME_FILE_BYTES};
use jar_session::{Error, Result};
use jar_workspace::{Change, DiffOptions, FileState, RelPath, Snapshot, Unseen, diff_trees, real_or_given};

use super::area::subdirectories;
use super::worker::Content;
use super::{Request, Scratch, failed_to};
use crate::compare::Layered;

/// What interpreters and tools keep for themselves. It holds times and paths, so no two runs make it alike.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .pytype .pyre .tox .nox .coverage \
    .dmypy.json .ipynb_checkpoints .eslintcache .stylelintcache .parcel-cache .turbo .vite .nyc_output .sass-cache \
    .gradle .zig-cache .rustc_info.json .phpunit.cache .phpunit.result.cache .rspec_status .DS_Store";
const CACHE_ENDS: [&str; 3] = [".pyc", ".pyo", ".tsbuildinfo"];
const PLAIN_MODE: u32 = 0o644;

pub fn is_cache(path: &RelPath) -> bool {
    let path = path.as_path().to_string_lossy();
    path.split('/').any(|name| CACHES.split_whitespace().any(|cache| cache == name))
        || CACHE_ENDS.iter().any(|end| path.ends_with(end))
        || path.contains("node_modules/.cache/")
}

/// Of the mode only the owner's right to execute counts: the rest follows the umask.
pub(crate) fn is_same(a: Option<FileState>, b: Option<FileState>) -> bool {
    let essence = |file: FileState| (file.hash, file.kind, file.mode & 0o100);
    a.map(essence) == b.map(essence)
}

pub fn shorten(text: &str) -> String {
    let mut shown = String::new();
    for line in text.lines().take(MAX_DIFFERENCE_LINES) {
        match line.char_indices().nth(MAX_DIFFERENCE_LINE_CHARS) {
            Some((at, _)) => shown.extend([&line[..at], "…\n"]),
            None => shown.extend([line, "\n"]),
        }
    }
    if let left_out @ 1.. = text.lines().count().saturating_sub(MAX_DIFFERENCE_LINES) {
        shown += &format!("[{left_out} more lines]\n");
    }
    shown
}

impl Scratch {
    /// The files now. Bytecode of the Python files that changed since the last is deleted, as Python may trust it.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let now = self.snapshotter.scan()?;
        if let Some(before) = self.latest.replace(now.tree).or(self.written) {
            let options = DiffOptions { skip_line_counts: true, ..DiffOptions::default() };
            // The first tree is not among these objects if it changed before it was scanned. Its sources were aged.
            for change in diff_trees(&self.packs, Some(before), now.tree, &options).unwrap_or_default() {
                self.forget_bytecode(&change.path)?;
            }
        }
        Ok(now)
    }

    /// A snapshot that holds `paths`, ignored or not.
    pub(crate) fn snapshot_with(&mut self, paths: &[RelPath]) -> Result<Snapshot> {
        self.snapshot()?;
        Ok(self.snapshotter.update(&paths.iter().map(RelPath::as_path).collect::<Vec<_>>())?)
    }

    fn forget_bytecode(&mut self, source: &RelPath) -> Result<()> {
        let (project, source) = (self.area.project(), source.as_path());
        let name = source.file_name().unwrap_or_default().as_encoded_bytes();
        let Some(stem) = name.strip_suffix(b"py").filter(|stem| stem.ends_with(b".")) else { return Ok(()) };
        for entry in fs::read_dir(project.join(source).with_file_name("__pycache__")).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(stem)
                && let Some(path) = RelPath::within(&project, &entry.path())
            {
                self.ask(&Request::Put { root: self.seen_root(), path, content: Content::Absent })?;
            }
        }
        Ok(())
    }

    /// Those of its snapshots.
    pub fn objects(&self) -> &Packs {
        &self.packs
    }

    /// Whether a change to `path` says anything about the work: those to caches, dependencies and cargo's output do not.
    pub(crate) fn is_compared(&self, path: &RelPath) -> bool {
        let is_built = |above: &Path| super::lending::is_cargo_output(&self.area.project().join(above));
        !is_cache(path)
            && !self.loans.paths.iter().any(|lent| path.starts_with(lent))
            && !path.as_path().ancestors().any(is_built)
    }

    /// From a recorded capture to the files now, without what either side did not look at.
    pub fn changes_from(&mut self, objects: &dyn Objects, recorded: Capture) -> Result<Vec<Change>> {
        let mut now = self.snapshot()?;
        let unseen_before = Unseen::load(objects, recorded.unseen.map(|blob| blob.hash)).unwrap_or_default();
        let options = DiffOptions { unseen_before, skip_line_counts: true, ..DiffOptions::default() };
        let compare = |scratch: &Self, tree: Hash| -> Result<Vec<Change>> {
            let mut changes = diff_trees(&Layered(&scratch.packs, objects), Some(recorded.tree.0), tree, &options)?;
            changes.retain(|change| {
                !change.revealed && !is_same(change.old, change.new) && scratch.is_compared(&change.path)
            });
            Ok(changes)
        };
        // The recording may hold files that are ignored here.
        let missing = compare(self, now.tree)?.into_iter().filter(|change| change.new.is_none());
        let missing: Vec<_> = missing.map(|change| change.path).collect();
        if !missing.is_empty() {
            now = self.snapshot_with(&missing)?;
        }
        compare(self, now.tree)
    }

    /// A short patch, in which a binary file is one line.
    pub fn describe(&self, objects: &dyn Objects, changes: &[Change]) -> Result<String> {
        let (objects, mut text) = (Layered(&self.packs, objects), String::new());
        for change in changes {
            let mut is_binary = false;
            for file in [change.old, change.new].into_iter().flatten() {
                is_binary |= objects.object(&file.hash)?.contains(&0);
            }
            if is_binary {
                let size =
                    |file: Option<FileState>| file.map_or("absent".into(), |file| format!("{} bytes", file.size));
                text +=
                    &format!("binary file {}: recorded {}, now {}\n", change.path, size(change.old), size(change.new));
            } else {
                text += &String::from_utf8_lossy(&jar_workspace::patch(&objects, std::slice::from_ref(change))?);
            }
        }
        Ok(shorten(&text))
    }

    /// Gives each path its `new` state.
    pub fn bring(&mut self, objects: &dyn Objects, mut changes: Vec<Change>) -> Result<()> {
        // A file may take the place of a directory, and the other way round.
        changes.sort_by_key(|change| change.new.is_some());
        for Change { path, new, .. } in changes {
            let content = match new {
                None => Content::Absent,
                Some(file) => match (file.kind, objects.object(&file.hash)?.to_vec()) {
                    (EntryKind::Symlink, target) => Content::Link(target),
                    (_, bytes) => Content::File { bytes, mode: file.mode },
                },
            };
            self.write(self.seen_root(), &path, content)?;
            self.forget_bytecode(&path)?;
        }
        Ok(())
    }

    /// Writes one file of the project, or deletes it.
    pub fn put(&mut self, path: &RelPath, bytes: Option<&[u8]>) -> Result<()> {
        let content = bytes.map_or(Content::Absent, |bytes| Content::File { bytes: bytes.into(), mode: PLAIN_MODE });
        self.write(self.seen_root(), path, content)?;
        self.forget_bytecode(path)
    }

    /// `path` is from the scratch home.
    pub fn put_home(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        let content = Content::File { bytes: bytes.into(), mode: PLAIN_MODE };
        self.write(self.seen_home(), &RelPath::from_bytes(path.as_bytes())?, content)
    }

    fn write(&mut self, root: PathBuf, path: &RelPath, content: Content) -> Result<()> {
        let ending = self.ask(&Request::Put { root, path: path.clone(), content })?;
        if ending.status == Status::Ok {
            return Ok(());
        }
        let cause = format!("cannot write {path} in the scratch project: {}", ending.text);
        Err(Error::failed(cause, "go only up to an earlier event, with REF@SEQ"))
    }

    /// Copies the plain files below a directory of the scratch home, if there is one.
    pub fn take_home(&self, path: &str, to: &Path) -> Result<()> {
        let top = self.area.home().join(path);
        let mut pending = if real_or_given(&top) == top && top.is_dir() { vec![top.clone()] } else { Vec::new() };
        while let Some(directory) = pending.pop() {
            let copy = to.join(directory.strip_prefix(&top).unwrap_or(Path::new("")));
            fs::create_dir_all(&copy).map_err(failed_to("copy from the scratch home"))?;
            for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
                if is_plain_file(&entry.path()) {
                    let written =
                        fs::read(entry.path()).and_then(|bytes| fs::write(copy.join(entry.file_name()), bytes));
                    written.map_err(failed_to("copy from the scratch home"))?;
                }
            }
            pending.extend(subdirectories(&directory));
        }
        Ok(())
    }
}

fn is_plain_file(location: &Path) -> bool {
    let is_small = |found: fs::Metadata| found.is_file() && found.len() <= MAX_SCRATCH_HOME_FILE_BYTES;
    real_or_given(location) == location && location.symlink_metadata().is_ok_and(is_small)
}
