//! Keeps git usable for a command to which files of the project are closed. git would fail on their covers.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use jar_session::text::shell_quoted;
use jar_workspace::GitDirs;
use tempfile::TempDir;

use super::{Closed, Covers, text};
use crate::platform;

const SCRIPT: &str = include_str!("git.sh");

pub(super) fn pathspecs(magic: &str, paths: &[&str]) -> Vec<String> {
    paths.iter().map(|path| format!(":({magic}){path}")).collect()
}

impl Closed {
    fn git_command(&self, args: &[&str], more: &[String]) -> Command {
        let mut git = self.0.git.command();
        git.current_dir(self.root()).env_remove("GIT_LITERAL_PATHSPECS").args(args).args(more);
        git
    }

    /// What git prints, if it succeeds.
    pub(super) fn ask_git(&self, args: &[&str], more: &[String]) -> Option<String> {
        let output = self.0.git.output(&mut self.git_command(args, more)).ok()?;
        if output.status.success() { Some(String::from_utf8_lossy(&output.stdout).into_owned()) } else { None }
    }

    /// Puts a script named `git` first on the `PATH` of `command`. It lasts as long as the result.
    pub(in crate::tools) fn steer_git(&self, command: &mut Command, covers: &Covers) -> Option<TempDir> {
        let paths = covers.unreadable_below(self.root());
        if paths.is_empty() {
            return None;
        }
        let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path.map(OsString::from));
        let directories: Vec<_> = std::env::split_paths(&own.or_else(|| std::env::var_os("PATH"))?).collect();
        let mut candidates = directories.iter().filter(|place| place.is_absolute()).map(|place| place.join("git"));
        let git = candidates.find(|git| platform::is_executable(git))?;
        // Without the script git fails on a closed file, which harms nothing.
        let here = self.write_script(&git, &paths).ok()?;
        command.env("PATH", std::env::join_paths([here.path().to_owned()].iter().chain(&directories)).ok()?);
        Some(here)
    }

    fn write_script(&self, git: &Path, paths: &[&str]) -> io::Result<TempDir> {
        fs::create_dir_all(&self.0.scratch)?;
        let here = tempfile::tempdir_in(&self.0.scratch)?;
        let mut specs = pathspecs("literal", paths);
        let listed = self.ask_git(&["ls-files", "-z", "-t", "--"], &specs).unwrap_or_default();
        let tagged = |tag: &str| Vec::from_iter(listed.split('\0').filter_map(|entry| entry.strip_prefix(tag)));
        // The user's own marks must stay.
        specs.extend(pathspecs("exclude,literal", &tagged("S ")));
        self.copy_index(&here.path().join("index"), &tagged("H "))?;
        fs::write(here.path().join("exclude"), self.excludes(paths))?;
        let [git, top, place] = [git, self.root(), here.path()].map(|path| shell_quoted(&text(path)));
        let specs = Vec::from_iter(specs.iter().map(|spec| shell_quoted(spec))).join(" ");
        let closed = format!("closed() {{ \"$git\" -C \"$top\" ls-files -z -- {specs}; }}");
        let script = here.path().join("git");
        fs::write(&script, format!("#!/bin/sh\ngit={git} top={top} here={place}\n{closed}\n{SCRIPT}"))?;
        fs::set_permissions(script, fs::Permissions::from_mode(0o700))?;
        Ok(here)
    }

    /// With `tracked` marked, for a command that can write no copy of its own.
    fn copy_index(&self, copy: &Path, tracked: &[&str]) -> io::Result<()> {
        let Some(directories) = GitDirs::of(self.root()).filter(|_| !tracked.is_empty()) else { return Ok(()) };
        let index = directories.private.join("index");
        let modified = index.metadata()?.modified()?;
        fs::copy(&index, copy)?;
        let mut mark = self.git_command(&["update-index", "--no-split-index", "--skip-worktree", "--"], &[]);
        // It has no work tree to look at, so it runs none of the repository's filters.
        mark.args(tracked).env("GIT_INDEX_FILE", copy).env("GIT_WORK_TREE", self.0.scratch.as_path());
        mark.env("GIT_DIR", &directories.private).current_dir(&self.0.scratch);
        self.0.git.output(&mut mark)?;
        // git tells by this time which entries may be stale.
        fs::File::options().write(true).open(copy)?.set_modified(modified)
    }

    /// The user's own patterns, whose file this takes the place of, and then `paths`.
    fn excludes(&self, paths: &[&str]) -> String {
        let named = self.ask_git(&["config", "--path", "core.excludesFile"], &[]);
        let usual = || {
            let settings = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
            Some(settings.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("git/ignore"))
        };
        let file = named.map(|name| self.root().join(name.trim_end())).or_else(usual);
        // A command can read the copy.
        let file = file.filter(|file| !self.denies_reading(file));
        let own = file.and_then(|file| platform::read_regular(&file, jar_reducers::limits::MAX_SETTINGS_BYTES).ok());
        let mut patterns = String::from_utf8_lossy(&own.unwrap_or_default()).into_owned();
        for path in paths {
            patterns.push_str("\n/");
            for next in path.chars() {
                if "\\*?[ ".contains(next) {
                    patterns.push('\\');
                }
                patterns.push(if next == '\n' { '?' } else { next });
            }
        }
        patterns
    }
}
