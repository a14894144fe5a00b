//! Opening and replacing files without surprises.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, XattrFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_SYMLINK_HOPS: usize = 40;
const MAX_XATTR_BYTES: usize = 64 << 10;

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

/// In order. A directory that cannot be listed has none.
pub(crate) fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A file name that stands for a project's `root`.
pub(crate) fn name_for(root: &Path) -> String {
    format!("{:.32}", jar_hash::Hash::of(root.as_os_str().as_encoded_bytes()).to_string())
}

/// Creates a file, and its directories, for their owner alone.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    if let Some(directory) = path.parent() {
        jar_journal::create_private_dir(directory)?;
    }
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Opens a file for reading, and refuses anything that could block or never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    // Checked first because merely opening a pipe or a device has effects, and again in case it was swapped.
    require_regular(&fs::metadata(path)?)?;
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    require_regular(&file.metadata()?)?;
    Ok(file)
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => return Err(io::Error::new(ErrorKind::IsADirectory, "it is a directory")),
        kind if kind.is_fifo() => "named pipe",
        kind if kind.is_socket() => "socket",
        _ => "device",
    };
    Err(io::Error::other(format!("it is a {kind}, not a regular file")))
}

/// Gives the file that `path` leads to new contents, durably, creating it and its directories as needed.
///
/// This is atomic, except where a new inode cannot stand in for the old one.
pub(crate) fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = follow_symlinks(path)?;
    let old = match fs::metadata(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return swap_in(&path, contents, None),
        old => old?,
    };
    require_regular(&old)?;
    if old.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    rustix::fs::access(&path, Access::WRITE_OK)?;
    if old.nlink() > 1 {
        return overwrite(&path, contents);
    }
    match swap_in(&path, contents, Some(&old)) {
        // Another user's file, a closed directory, or a file that is a mount point.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EBUSY | libc::EROFS | libc::EINVAL)) => {
            overwrite(&path, contents)
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => overwrite(&path, contents),
        result => result,
    }
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
pub(super) fn follow_symlinks(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_SYMLINK_HOPS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

/// All of a regular file that has at most `max_bytes`.
pub(crate) fn read_regular(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// A file that is not jar's own and should be small, whatever it turns out to be.
pub fn read_setup(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_regular(path.as_ref(), jar_reducers::limits::MAX_SETUP_FILE_BYTES)
}

pub fn read_setup_text(path: impl AsRef<Path>) -> io::Result<String> {
    String::from_utf8(read_setup(path)?).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

fn swap_in(path: &Path, contents: &[u8], old: Option<&Metadata>) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::IsADirectory)?;
    fs::create_dir_all(directory)?;
    let first_mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let mut temporary = tempfile::Builder::new().prefix(".jar-").permissions(first_mode).tempfile_in(directory)?;
    let file = temporary.as_file_mut();
    file.write_all(contents)?;
    if let Some(old) = old {
        let new = file.metadata()?;
        if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
            fchown(&*file, Some(old.uid()), Some(old.gid()))?;
        }
        copy_attributes(path, file);
        file.set_permissions(old.permissions())?;
    }
    file.sync_all()?;
    publish(temporary, path)
}

/// Who may read a file after [`replace_whole`].
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    /// A new file is its owner's alone.
    AsBefore,
}

/// Replaces a file of jar's own making, or the target of a link to it, wholly or not at all. Its directory must exist.
pub fn replace_whole(path: &Path, contents: &[u8], readers: Readers) -> io::Result<()> {
    let path = follow_symlinks(path)?;
    let mut temporary = tempfile::NamedTempFile::new_in(path.parent().ok_or(ErrorKind::IsADirectory)?)?;
    if let (Readers::AsBefore, Ok(old)) = (readers, path.metadata()) {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.write_all(contents)?;
    temporary.as_file().sync_all()?;
    publish(temporary, &path)
}

/// Gives a synced file its final name, durably.
pub(crate) fn publish<F>(temporary: tempfile::NamedTempFile<F>, path: &Path) -> io::Result<()> {
    temporary.persist(path).map_err(|failure| failure.error)?;
    // The file is in place by now, and some file systems cannot sync a directory.
    let _ = File::open(path.parent().unwrap_or(path)).and_then(|directory| directory.sync_all());
    Ok(())
}

/// Carries over ACLs and labels, as far as the file system and our rights allow.
fn copy_attributes(from: &Path, to: &File) {
    let (mut names, mut value) = (vec![0u8; MAX_XATTR_BYTES], vec![0u8; MAX_XATTR_BYTES]);
    let names_length = rustix::fs::listxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..names_length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = rustix::fs::getxattr(from, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// Grows the file before touching its old bytes, so that a full disk leaves it as it was.
fn overwrite(path: &Path, contents: &[u8]) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(path)?;
    let old_length = file.metadata()?.len();
    let (front, growth) = contents.split_at(contents.len().min(old_length as usize));
    if let Err(error) = file.write_all_at(growth, old_length) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.write_all_at(front, 0)?;
    file.set_len(contents.len() as u64)?;
    file.sync_all()
}

/// For its owner alone, with the directories above it. It is not synced, so it suits what can be made again.
pub fn write_cache(path: &Path, value: &impl Serialize) -> io::Result<()> {
    create_private(path)?.write_all(&serde_json::to_vec(value)?)
}

/// `None` if it is missing, torn or of another shape.
pub fn read_cache<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// What `path` keeps under this `stamp`. Otherwise what `make` gives, which is then kept there if it can be.
pub fn cached<S, T, E>(path: &Path, stamp: &S, make: impl FnOnce() -> Result<T, E>) -> Result<T, E>
where
    S: PartialEq + Serialize + DeserializeOwned,
    T: Serialize + DeserializeOwned,
{
    match read_cache::<(S, T)>(path) {
        Some((kept, value)) if kept == *stamp => Ok(value),
        _ => make().inspect(|value| _ = write_cache(path, &(stamp, value))),
    }
}
