//! Turning recorded content into a file.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jar_journal::EntryKind;
use rustix::fs::{CWD, Mode, OFlags, openat, symlinkat};

/// Creates a file with exactly `mode`, and returns it, or creates a symlink. Fails if anything is at `path`.
pub(crate) fn create(path: &Path, kind: EntryKind, mode: u32, content: &[u8]) -> io::Result<Option<File>> {
    create_in(CWD, path, kind, mode, content)
}

/// [`create`], at a path that starts from `dir`.
pub(crate) fn create_in(
    dir: impl AsFd,
    path: &Path,
    kind: EntryKind,
    mode: u32,
    content: &[u8],
) -> io::Result<Option<File>> {
    if kind == EntryKind::Symlink {
        symlinkat(OsStr::from_bytes(content), dir, path)?;
        return Ok(None);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(openat(dir, path, flags, Mode::RUSR | Mode::WUSR)?);
    file.write_all(content)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(Some(file))
}
