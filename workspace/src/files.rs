//! Turning recorded content into a file.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use jar_journal::EntryKind;

/// Creates a file with exactly `mode`, and returns it, or creates a symlink. Fails if anything is at `path`.
pub(crate) fn create(path: &Path, kind: EntryKind, mode: u32, content: &[u8]) -> io::Result<Option<File>> {
    if kind == EntryKind::Symlink {
        return symlink(OsStr::from_bytes(content), path).map(|()| None);
    }
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(content)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(Some(file))
}
