//! The temporary directory of one rerun.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub(super) struct Scratch {
    top: PathBuf,
    _directory: TempDir,
}

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix("jar-rerun-").permissions(private).tempdir()?;
        let scratch = Self { top: directory.path().canonicalize()?, _directory: directory };
        [scratch.project(), scratch.home(), scratch.tmp(), scratch.spare()].iter().try_for_each(fs::create_dir)?;
        Ok(scratch)
    }

    pub(super) fn project(&self) -> PathBuf {
        self.top.join("project")
    }

    pub(super) fn home(&self) -> PathBuf {
        self.top.join("home")
    }

    pub(super) fn tmp(&self) -> PathBuf {
        self.top.join("tmp")
    }

    pub(super) fn spare(&self) -> PathBuf {
        self.top.join("root")
    }

    /// Holds the rerun's snapshots, out of the commands' reach.
    pub(super) fn store(&self) -> PathBuf {
        self.top.join("store")
    }

    /// Copies ignored files too. It leaves out `private` directories and `.git`, whose settings may hold a token.
    pub(super) fn copy_project(&self, source: &Path, private: &[PathBuf]) -> io::Result<()> {
        let private: Vec<_> = private.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut pending = vec![(source.canonicalize()?, self.project())];
        while let Some((from, to)) = pending.pop() {
            for entry in fs::read_dir(from)? {
                let entry = entry?;
                let (path, name) = (entry.path(), entry.file_name());
                let is_scratch =
                    path.parent() == self.top.parent() && name.as_encoded_bytes().starts_with(b"jar-rerun-");
                if name == ".git" || is_scratch || private.contains(&path) {
                    continue;
                }
                let copy = to.join(name);
                let named = |cause: io::Error| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()));
                copy_entry(&entry, &copy).map_err(named)?;
                pending.extend(entry.file_type()?.is_dir().then_some((path, copy)));
            }
        }
        Ok(())
    }
}

/// A file keeps its time, by which build tools judge what is out of date.
fn copy_entry(entry: &fs::DirEntry, copy: &Path) -> io::Result<()> {
    match entry.metadata()? {
        found if found.is_dir() => fs::create_dir(copy),
        found if found.is_symlink() => symlink(entry.path().read_link()?, copy),
        found if found.is_file() => {
            fs::copy(entry.path(), copy)?;
            fs::File::open(copy)?.set_modified(found.modified()?)
        }
        _ => Ok(()),
    }
}
