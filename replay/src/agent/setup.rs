//! Lays today's hooks, MCP servers and instructions over the recorded files.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use jar_runtime::platform::{read_setup, read_setup_text};
use jar_session::{Error, Result};
use jar_workspace::RelPath;

use crate::scratch::{Program, Scratch};

/// Directories that agents fill themselves.
const NOT_SETUP: [&str; 2] = ["node_modules", "worktrees"];
const PATIENCE: Duration = Duration::from_secs(60);
const SETTINGS_EXTENSIONS: [&str; 3] = ["json", "jsonc", "toml"];

pub(super) fn is_setup(names: &[&str], path: &RelPath) -> bool {
    names.iter().any(|name| path.as_path().starts_with(name))
}

pub(super) fn lay_over(scratch: &mut Scratch, today: &Path, names: &[&str]) -> Result<()> {
    let mut files = files_of(today, names);
    let scripts: Vec<_> = files.iter().flat_map(|settings| named_in(today, settings)).collect();
    files.extend(scripts);
    for gone in files_of(&scratch.project_dir(), names).difference(&files) {
        scratch.put(gone, None)?;
    }
    let mut programs = Vec::new();
    for path in &files {
        let source = today.join(path.as_path());
        let failed =
            |cause| Error::failed(format!("cannot copy {}: {cause}", source.display()), "check its permissions");
        scratch.put(path, Some(&read_setup(&source).map_err(failed)?))?;
        if source.metadata().map_err(failed)?.permissions().mode() & 0o100 != 0 {
            programs.push(Path::new(".").join(path.as_path()).into_os_string());
        }
    }
    // Inside the sandbox, since a recorded link may lead anywhere.
    if !programs.is_empty() {
        let words = [vec!["chmod".into(), "u+x".into()], programs].concat();
        if !scratch.run(&Program { words, ..Program::default() }, PATIENCE)?.passed() {
            return Err(Error::failed("cannot make today's hooks executable", "use `--onto .` instead"));
        }
    }
    Ok(())
}

/// Links to directories are not followed.
fn files_of(root: &Path, names: &[&str]) -> BTreeSet<RelPath> {
    let (mut files, mut ahead) = (BTreeSet::new(), Vec::from_iter(names.iter().map(|name| root.join(name))));
    while let Some(path) = ahead.pop() {
        if path.is_file() {
            files.extend(RelPath::within(root, &path));
        } else if !path.is_symlink() && !NOT_SETUP.iter().any(|name| path.ends_with(name)) {
            ahead.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    files
}

/// The project's files that a settings file names in a command, such as a hook's script.
fn named_in(root: &Path, settings: &RelPath) -> Vec<RelPath> {
    let extension = settings.as_path().extension().unwrap_or_default();
    if !SETTINGS_EXTENSIONS.iter().any(|known| extension == *known) {
        return Vec::new();
    }
    let text = read_setup_text(root.join(settings.as_path())).unwrap_or_default();
    // A permission rule, such as `Edit(src/a.py)`, names a file without running it.
    let words = text.split(|c: char| c.is_whitespace() || "\"'\\".contains(c));
    let file = |word: &str| {
        let below_variable = word.strip_prefix('$').and_then(|rest| rest.split_once('/')).map(|(_, path)| path);
        let path = Path::new(word).strip_prefix(root).ok().and_then(Path::to_str).or(below_variable).unwrap_or(word);
        let path: RelPath = path.trim_start_matches("./").trim_start_matches('/').parse().ok()?;
        if root.join(path.as_path()).is_file() { Some(path) } else { None }
    };
    words.filter_map(file).collect()
}
