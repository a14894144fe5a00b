//! The temporary directory that holds a scratch project.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::repository::USER_SETTINGS;

pub(super) const NAME_PREFIX: &str = "jar-scratch-";
const OWNER_ONLY: u32 = 0o700;

/// It is deleted when this is dropped.
pub(super) struct Area(PathBuf);

impl Area {
    pub(super) fn new() -> io::Result<Self> {
        let private = fs::Permissions::from_mode(OWNER_ONLY);
        let made = tempfile::Builder::new().prefix(NAME_PREFIX).permissions(private).tempdir()?;
        let area = Self(made.keep().canonicalize()?);
        [area.project(), area.home(), area.tmp(), area.spare(), area.python()].iter().try_for_each(fs::create_dir)?;
        Ok(area)
    }

    pub(super) fn furnish(&self) -> io::Result<()> {
        fs::write(self.home().join(".gitconfig"), USER_SETTINGS)?;
        fs::write(self.python().join("sitecustomize.py"), include_str!("sitecustomize.py"))
    }

    pub(super) fn project(&self) -> PathBuf {
        self.0.join("project")
    }

    pub(super) fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub(super) fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// Where the sandbox's root is put together.
    pub(super) fn spare(&self) -> PathBuf {
        self.0.join("root")
    }

    /// Holds the snapshots, out of the programs' reach.
    pub(super) fn store(&self) -> PathBuf {
        self.0.join("store")
    }

    /// Holds what programs change in lent directories.
    pub(super) fn overlays(&self) -> PathBuf {
        self.0.join("overlays")
    }

    /// Holds the module that leads imports to the scratch files.
    pub(super) fn python(&self) -> PathBuf {
        self.0.join("python")
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        // Some build tools leave read-only directories, and so does an overlay.
        if fs::remove_dir_all(&self.0).is_err() {
            unlock(&self.0);
            let _ = fs::remove_dir_all(&self.0);
        }
    }
}

fn unlock(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(directory) = pending.pop() {
        let _ = fs::set_permissions(&directory, fs::Permissions::from_mode(OWNER_ONLY));
        pending.extend(subdirectories(&directory));
    }
}

/// Links to directories are not among them.
pub(super) fn subdirectories(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}
