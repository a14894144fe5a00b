//! Finding an agent's program, options and directories, and adding a file to them that can be taken back.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use jar_runtime::platform::read_setup_text;
use serde_json::Value;

/// What was added to a store. Dropping it removes that again.
#[derive(Default)]
pub(crate) struct Placed {
    file: Option<PathBuf>,
    /// Those that were made for it, the deepest first.
    directories: Vec<PathBuf>,
    removal: Option<Command>,
}

impl Placed {
    /// A new file that only its owner may read. It never replaces one.
    pub(crate) fn file(path: &Path, text: &str) -> io::Result<Self> {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let (mut placed, directory) = (Self::default(), path.parent().unwrap_or(path));
        placed.directories = directory.ancestors().take_while(|above| !above.exists()).map(Path::to_owned).collect();
        fs::create_dir_all(directory).map_err(named)?;
        let mut staged = tempfile::NamedTempFile::new_in(directory).map_err(named)?;
        staged.write_all(text.as_bytes()).map_err(named)?;
        staged.persist_noclobber(path).map_err(|failed| named(failed.error))?;
        placed.file = Some(path.to_owned());
        Ok(placed)
    }

    /// What the agent's own program adds, and `removal` removes.
    pub(crate) fn by_program(removal: Command) -> Self {
        Self { file: None, directories: Vec::new(), removal: Some(removal) }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}

impl Drop for Placed {
    fn drop(&mut self) {
        if let Some(removal) = &mut self.removal {
            _ = removal.stdin(Stdio::null()).output();
        }
        if let Some(file) = &self.file {
            _ = fs::remove_file(file);
        }
        for directory in &self.directories {
            _ = fs::remove_dir(directory);
        }
    }
}

/// Relative entries of `PATH` are left out, so that a project cannot supply the program.
pub(super) fn find_program(name: &str) -> Option<PathBuf> {
    let can_run = |path: &PathBuf| {
        path.is_absolute() && path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&std::env::var_os("PATH")?).map(|directory| directory.join(name)).find(can_run)
}

/// The one that `variable` names, or else `default` in the home directory.
pub(crate) fn directory(variable: &str, default: &str) -> io::Result<PathBuf> {
    let named = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let found = named.or_else(|| Some(std::env::home_dir()?.join(default)));
    found.ok_or_else(|| io::Error::other(format!("there is no home directory, and {variable} is not set")))
}

/// Each value that `arguments` give the option with these `names`, in order.
pub(crate) fn option<'a>(arguments: &'a [OsString], names: &[&str]) -> Vec<&'a str> {
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or("")).take_while(|w| *w != "--").collect();
    let value = |at: usize| match words[at].split_once('=') {
        Some((name, value)) if names.contains(&name) => Some(value),
        None if names.contains(&words[at]) => words.get(at + 1).copied(),
        _ => None,
    };
    (0..words.len()).filter_map(value).collect()
}

/// Null if it cannot be read. Lines that hold only a comment are passed over.
pub(crate) fn read_json(path: &Path) -> Value {
    let text = read_setup_text(path).unwrap_or_default();
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with("//"));
    serde_json::from_str(&lines.collect::<String>()).unwrap_or_default()
}
