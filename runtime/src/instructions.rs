//! Finding and reading AGENTS.md files.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Cancel;
use crate::tools::text::Sampled;

/// In order of preference. A directory contributes one file at most.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_FILE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstructionFile {
    pub path: PathBuf,
    /// What the model is given, never blank. It ends with a note when there is a `problem`.
    pub text: String,
    /// Why the file was cut or not loaded, for a warning to the user.
    pub problem: Option<String>,
}

/// The global file, then that of each directory from `project_root` down to `cwd`.
pub fn discover(global_dir: &Path, project_root: &Path, cwd: &Path) -> Vec<InstructionFile> {
    let root = real_path(project_root);
    let global_dir = real_path(global_dir);
    let directories = std::iter::once(root.clone()).chain(directories_below(&root, cwd));
    let project =
        directories.filter(|directory| *directory != global_dir).filter_map(|directory| load(&directory, Some(&root)));
    load(&global_dir, None).into_iter().chain(project).collect()
}

/// The files of the directories below `project_root` that lead to `touched_path`, outermost first.
pub fn nested(project_root: &Path, touched_path: &Path) -> Vec<InstructionFile> {
    let root = real_path(project_root);
    directories_below(&root, &root.join(touched_path))
        .iter()
        .filter_map(|directory| load(directory, Some(&root)))
        .collect()
}

/// Empty when `path` is outside `root`.
fn directories_below(root: &Path, path: &Path) -> Vec<PathBuf> {
    let path = real_path(path);
    let inside = path.ancestors().take_while(|directory| directory.starts_with(root) && *directory != root);
    let mut directories: Vec<_> = inside.map(Path::to_owned).collect();
    directories.reverse();
    directories
}

/// `path` without symlinks or `..`, up to its first missing name.
fn real_path(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
    match resolved {
        // A missing name is kept, so that a missing directory is not taken for its parent.
        Some((real, rest)) => real.components().chain(rest.components().take(1)).collect(),
        None => path.to_owned(),
    }
}

fn load(directory: &Path, confined_to: Option<&Path>) -> Option<InstructionFile> {
    let path = FILE_NAMES.iter().map(|name| directory.join(name)).find(|path| path.symlink_metadata().is_ok())?;
    let (mut text, problem) = match read(&path, confined_to) {
        Ok(text) if text.len() > MAX_FILE_BYTES => (
            text[..text.floor_char_boundary(MAX_FILE_BYTES)].to_owned() + "\n",
            Some(format!("was cut at {} KiB", MAX_FILE_BYTES >> 10)),
        ),
        Ok(text) => (text, None),
        Err(error) => (String::new(), Some(format!("was not loaded: {error}"))),
    };
    text.extend(problem.iter().map(|problem| format!("[This file {problem}.]")));
    let problem = problem.map(|problem| format!("{} {problem}", path.display()));
    (!text.trim().is_empty()).then_some(InstructionFile { path, text, problem })
}

fn read(path: &Path, confined_to: Option<&Path>) -> io::Result<String> {
    let target = path.canonicalize()?;
    // Otherwise a cloned repository could have any of the user's files sent to a provider.
    if confined_to.is_some_and(|root| !target.starts_with(root)) {
        return Err(io::Error::other("it is a symlink to a file outside the project"));
    }
    let file = Sampled::open(&target)?;
    let format = file.format().ok_or_else(|| io::Error::other("it is a binary file"))?;
    let mut bytes = Vec::new();
    // Enough to exceed the cap even if every line end shrinks.
    file.into_text(format, &Cancel::default()).take(2 * MAX_FILE_BYTES as u64 + 2).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
}
