//! Every change that the journal makes to a disk goes through here, so modes and sync order have one home.

use std::fs::{self, DirBuilder, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::pool::Pool;
use crate::{Error, Result};

const DIR_MODE: u32 = 0o700;
const FILE_MODE: u32 = 0o600;
const TEMP_PREFIX: &str = ".jar-tmp-";

/// Lets the tests' simulated disk see an operation first, and fail it.
macro_rules! simulate {
    ($operation:ident, $path:expr, $file:expr) => {
        #[cfg(test)]
        crate::log_tests::simulated_disk::before(crate::log_tests::simulated_disk::Operation::$operation, $path, $file)
            .map_err(Error::io("change", $path))?;
    };
}

/// Creates a directory and its missing parents, durably and for the owner only.
pub(crate) fn create_dir(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    if !parent(path).exists() {
        create_dir(parent(path))?;
    }
    simulate!(Change, path, None);
    match DirBuilder::new().mode(DIR_MODE).create(path) {
        Err(cause) if !path.is_dir() => Err(Error::io("create", path)(cause)),
        _ => sync_dir(parent(path)),
    }
}

/// The same without a sync, for what can be made again.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(DIR_MODE).create(path)
}

/// This crate's own tests cut the power of a simulated disk. Waiting for the real one would take them ten times as long.
const REALLY_SYNCS: bool = !cfg!(test);

pub(crate) fn sync_dir(path: &Path) -> Result<()> {
    simulate!(SyncDirectory, path, None);
    fs::File::open(path)
        .and_then(|dir| if REALLY_SYNCS { dir.sync_all() } else { Ok(()) })
        .map_err(Error::io("sync", path))
}

/// Durable only after `sync_dir`.
pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    simulate!(Change, to, None);
    fs::rename(from, to).map_err(Error::io("replace", to))
}

/// Like `rename`, but false if `to` exists.
pub(crate) fn rename_new(from: &Path, to: &Path) -> Result<bool> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    simulate!(Change, to, None);
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Ok(()) => Ok(true),
        Err(_) if to.exists() => Ok(false),
        // Some file systems lack the flag.
        Err(_) => rename(from, to).map(|()| true),
    }
}

/// Closes a directory to all but its owner, if it exists.
pub(crate) fn restrict_dir(path: &Path) -> Result<()> {
    if fs::metadata(path).is_ok_and(|dir| dir.mode() & 0o077 != 0) {
        let mode = std::os::unix::fs::PermissionsExt::from_mode(DIR_MODE);
        fs::set_permissions(path, mode).map_err(Error::io("restrict", path))?;
    }
    Ok(())
}

/// Removes a file if it exists. Durable only after `sync_dir`.
pub(crate) fn remove(path: &Path) -> Result<()> {
    simulate!(Change, path, None);
    optional(fs::remove_file(path)).map(drop).map_err(Error::io("remove", path))
}

/// Removes a file, or a directory with all that it holds, if it exists. Returns the bytes freed.
pub(crate) fn remove_all(path: &Path) -> Result<u64> {
    simulate!(Change, path, None);
    let bytes = size(path);
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    optional(removed).map(|_| bytes).map_err(Error::io("remove", path))
}

/// The bytes of a file, or of the files below a directory. What cannot be read counts as empty.
pub(crate) fn size(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => list(path).iter().flatten().map(|name| size(&path.join(name))).sum(),
        found => found.map_or(0, |file| file.len()),
    }
}

pub(crate) fn is_older_than(path: &Path, age: std::time::Duration) -> bool {
    fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|since| since > age))
}

/// A whole file, or `None` if there is none.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    optional(fs::read(path)).map_err(Error::io("read", path))
}

/// When a file or directory last changed, since 1970; `None` if there is none.
pub(crate) fn modified_ns(path: &Path) -> Result<Option<i64>> {
    let metadata = optional(fs::metadata(path)).map_err(Error::io("inspect", path))?;
    Ok(metadata.map(|metadata| metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec())))
}

/// The names in a directory, in no order. A missing directory is empty.
pub(crate) fn list(dir: &Path) -> Result<Vec<String>> {
    let entries = optional(fs::read_dir(dir)).map_err(Error::io("list", dir))?;
    let names = entries.into_iter().flatten().map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.collect::<io::Result<_>>().map_err(Error::io("list", dir))
}

/// Puts `bytes` at `path`, durably and all at once.
pub(crate) fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    let temp = Temp::create(parent(path))?;
    temp.file().write_at(0, bytes)?;
    temp.publish(path)
}

/// Removes the temporary files in `dir` whose writers have died.
pub(crate) fn reclaim_temps(dir: &Path) -> Result<()> {
    each_abandoned_temp(dir, remove)
}

pub(crate) fn each_abandoned_temp(dir: &Path, mut visit: impl FnMut(&Path) -> Result<()>) -> Result<()> {
    for name in list(dir)?.iter().filter(|name| name.starts_with(TEMP_PREFIX)) {
        if let Some(file) = File::open(&dir.join(name))?
            && file.try_lock(Access::Exclusive)?
        {
            visit(file.path())?;
        }
    }
    Ok(())
}

/// Sixteen hex digits that no other file has.
pub(crate) fn unique_name(dir: &Path) -> Result<String> {
    let random = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()));
    Ok(format!("{:016x}", random.map_err(Error::io("name a file in", dir))?))
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

/// An open file that names itself in errors. All I/O is positional, so threads can share it.
#[derive(Debug)]
pub(crate) struct File {
    file: fs::File,
    path: PathBuf,
    pub(crate) decompressors: Pool<zstd::bulk::Decompressor<'static>>,
}

impl File {
    /// Opens for reading; `None` if there is no such file.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        optional(Self::with(OpenOptions::new().read(true), path)).map_err(Error::io("open", path))
    }

    /// Opens for reading and writing; `None` if there is no such file.
    pub(crate) fn open_writable(path: &Path) -> Result<Option<Self>> {
        optional(Self::with(&Self::writable(), path)).map_err(Error::io("write to", path))
    }

    /// Fails if the file exists. The name is durable only after `sync_dir`.
    pub(crate) fn create_new(path: &Path) -> Result<Self> {
        simulate!(Change, path, None);
        Self::with(Self::writable().create_new(true), path).map_err(Error::io("create", path))
    }

    /// A new file, named by `prefix` and random digits, whose lock shows that its maker is alive.
    pub(crate) fn create_locked(dir: &Path, prefix: &str) -> Result<Self> {
        loop {
            let file = Self::create_new(&dir.join(format!("{prefix}{}", unique_name(dir)?)))?;
            file.lock(Access::Exclusive)?;
            // It may have been taken for abandoned in the moment before the lock.
            if file.is_still_at_path()? {
                return Ok(file);
            }
        }
    }

    pub(crate) fn open_or_create(path: &Path) -> Result<Self> {
        simulate!(Change, path, None);
        Self::with(Self::writable().create(true), path).map_err(Error::io("create", path))
    }

    fn writable() -> OpenOptions {
        let mut options = OpenOptions::new();
        options.read(true).write(true).mode(FILE_MODE);
        options
    }

    fn with(options: &OpenOptions, path: &Path) -> io::Result<Self> {
        Ok(Self { file: options.open(path)?, path: path.to_owned(), decompressors: Pool::default() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn len(&self) -> Result<u64> {
        Ok(self.metadata()?.len())
    }

    /// Whether half of the process's descriptors were in use when it was opened. A new one has the lowest free number.
    pub(crate) fn is_one_of_many(&self) -> bool {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        limit.is_some_and(|limit| u64::from(self.file.as_raw_fd().unsigned_abs()) >= limit / 2)
    }

    /// False once the file has been removed, or replaced by another.
    pub(crate) fn is_still_at_path(&self) -> Result<bool> {
        let held = self.metadata()?;
        let named = optional(fs::metadata(&self.path)).map_err(Error::io("inspect", &self.path))?;
        Ok(named.is_some_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())))
    }

    fn metadata(&self) -> Result<fs::Metadata> {
        self.file.metadata().map_err(Error::io("inspect", &self.path))
    }

    /// Exactly `len` bytes; a file that ends sooner is damaged.
    pub(crate) fn read_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        match self.file.read_exact_at(&mut bytes, offset) {
            Ok(()) => Ok(bytes),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                Err(Error::damaged(&self.path, offset, "the file ends too soon"))
            }
            Err(cause) => Err(Error::io("read", &self.path)(cause)),
        }
    }

    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        simulate!(Change, &self.path, None);
        self.file.write_all_at(bytes, offset).map_err(Error::io("write to", &self.path))
    }

    pub(crate) fn truncate(&self, len: u64) -> Result<()> {
        simulate!(Change, &self.path, None);
        self.file.set_len(len).map_err(Error::io("truncate", &self.path))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        simulate!(SyncFile, &self.path, Some(&self.file));
        if REALLY_SYNCS { self.file.sync_data().map_err(Error::io("sync", &self.path)) } else { Ok(()) }
    }

    /// Waits for a lock that lasts until the file is dropped or the process dies.
    pub(crate) fn lock(&self, access: Access) -> Result<()> {
        loop {
            let result = match access {
                Access::Shared => self.file.lock_shared(),
                Access::Exclusive => self.file.lock(),
            };
            if !result.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::Interrupted) {
                return result.map_err(Error::io("lock", &self.path));
            }
        }
    }

    /// Like `lock`, but false at once if someone else is in the way.
    pub(crate) fn try_lock(&self, access: Access) -> Result<bool> {
        let result = match access {
            Access::Shared => self.file.try_lock_shared(),
            Access::Exclusive => self.file.try_lock(),
        };
        match result {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", &self.path)(cause)),
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = self.file.unlock();
    }
}

/// Waits for the lock file at `path`, creating it and its directory if need be. Dropping the result unlocks.
pub(crate) fn lock(path: &Path, access: Access) -> Result<File> {
    create_dir(parent(path))?;
    let file = match (File::open_or_create(path), access) {
        // Readers of a store that they cannot write take the shared lock too.
        (Err(refusal), Access::Shared) => File::open(path).ok().flatten().ok_or(refusal)?,
        (opened, _) => opened?,
    };
    file.lock(access)?;
    Ok(file)
}

/// A file that has no final name yet. It is removed on drop; its lock tells `reclaim_temps` that its writer lives.
#[derive(Debug)]
pub(crate) struct Temp(File);

impl Temp {
    pub(crate) fn create(dir: &Path) -> Result<Self> {
        File::create_locked(dir, TEMP_PREFIX).map(Self)
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }

    /// The one way a file gets its final name: sync, rename, sync the directory.
    pub(crate) fn publish(self, path: &Path) -> Result<()> {
        self.publish_held(path)
    }

    /// Like [`Self::publish`], but the file stays locked while this lives.
    pub(crate) fn publish_held(&self, path: &Path) -> Result<()> {
        self.0.sync()?;
        rename(self.0.path(), path)?;
        sync_dir(parent(path))
    }
}

impl Drop for Temp {
    fn drop(&mut self) {
        // What cannot be removed now is reclaimed later.
        let _ = remove(self.0.path());
    }
}
