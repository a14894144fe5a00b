//! The file operations of a restore. None follows a symlink, and tests can make each one fail.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jar_hash::Hash;
use jar_journal::EntryKind;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, openat, readlinkat, renameat, statat, unlinkat};
use rustix::io::Errno;

use super::syncing::{Syncs, WholeSync};
use crate::tree::PERMISSION_BITS;
use crate::{Error, FileState, RelPath, Result, files};

pub(super) const OWNER_BITS: u32 = 0o700;

/// Runs one operation that changes the disk.
pub(super) fn change<T>(path: &Path, operation: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    #[cfg(test)]
    crate::tests::faults::next_operation().map_err(Error::write(path))?;
    operation(path).map_err(Error::write(path))
}

pub(super) fn sync_dir(dir: &Path) -> Result<()> {
    change(dir, |dir| File::open(dir)?.sync_all())
}

/// The directory being restored.
pub(super) struct Disk<'a> {
    pub(super) root: &'a Path,
    /// Files come in order, so the next is mostly in the same directory.
    last: RefCell<Option<Rc<Nearest>>>,
    syncs: RefCell<Syncs>,
}

/// The last real directory on the way to a `wanted` one, held open: no link that is put in its way can redirect a write.
struct Nearest {
    wanted: PathBuf,
    found: RelPath,
    fd: OwnedFd,
}

impl Nearest {
    fn is_wanted(&self) -> bool {
        self.found.as_path().as_os_str() == self.wanted.as_os_str()
    }
}

/// What is at a path.
struct Found {
    dir: Rc<Nearest>,
    kind: FileType,
    mode: u32,
    size: u64,
}

/// The directory, and the name in it. The top is `.` in itself.
fn split(path: &RelPath) -> (&Path, &OsStr) {
    let path = path.as_path();
    (path.parent().unwrap_or(path), path.file_name().unwrap_or(OsStr::new(".")))
}

impl<'a> Disk<'a> {
    /// For a restore of so many `files`.
    pub(super) fn new(root: &'a Path, files: usize, whole: WholeSync) -> Self {
        Self { root, last: RefCell::default(), syncs: RefCell::new(Syncs::new(files, whole)) }
    }

    fn locate(&self, path: &RelPath) -> PathBuf {
        self.root.join(path.as_path())
    }

    fn nearest(&self, wanted: &Path) -> Result<Rc<Nearest>> {
        let mut last = self.last.borrow_mut();
        if let Some(last) = last.as_ref().filter(|last| last.wanted.as_os_str() == wanted.as_os_str()) {
            return Ok(last.clone());
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let top = openat(CWD, self.root, flags, Mode::empty());
        let (mut fd, mut found) = (top.map_err(|errno| Error::directory(self.root)(errno.into()))?, RelPath::default());
        for name in wanted {
            let inner = found.join(name.as_encoded_bytes());
            match openat(&fd, name, flags | OFlags::NOFOLLOW, Mode::empty()) {
                Ok(opened) => (fd, found) = (opened, inner),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => break,
                Err(errno) => return Err(Error::write(&self.locate(&inner))(errno.into())),
            }
        }
        Ok(last.insert(Rc::new(Nearest { wanted: wanted.to_owned(), found, fd })).clone())
    }

    /// Finds the next file's directory anew.
    pub(super) fn look_again(&self) {
        self.last.take();
    }

    /// `None` unless `path` exists and all above it are real directories.
    #[allow(clippy::useless_conversion, reason = "a mode has 16 bits on some systems")]
    fn find(&self, path: &RelPath) -> Result<Option<Found>> {
        let (dir, name) = split(path);
        let dir = self.nearest(dir)?;
        if !dir.is_wanted() {
            return Ok(None);
        }
        match statat(&dir.fd, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => {
                let (kind, mode) = (FileType::from_raw_mode(stat.st_mode), u32::from(stat.st_mode) & PERMISSION_BITS);
                Ok(Some(Found { dir, kind, mode, size: stat.st_size.unsigned_abs() }))
            }
            Err(Errno::NOENT) => Ok(None),
            Err(errno) => Err(Error::write(&self.locate(path))(errno.into())),
        }
    }

    /// `None` unless `path` is a real directory.
    pub(super) fn dir_mode(&self, path: &RelPath) -> Result<Option<u32>> {
        Ok(self.find(path)?.filter(|found| found.kind == FileType::Directory).map(|dir| dir.mode))
    }

    /// Whether `path` is in this state. As in a snapshot, a directory counts as no file.
    pub(super) fn holds(&self, path: &RelPath, state: Option<FileState>) -> Result<bool> {
        let (found, state) = match (self.find(path)?.filter(|found| found.kind != FileType::Directory), state) {
            (Some(found), Some(state)) => (found, state),
            (found, state) => return Ok(found.is_none() && state.is_none()),
        };
        let (dir, name) = (&found.dir.fd, split(path).1);
        let content = match (state.kind, found.kind) {
            (EntryKind::Symlink, FileType::Symlink) => {
                readlinkat(dir, name, Vec::new()).map(|target| target.into_bytes()).map_err(io::Error::from)
            }
            (EntryKind::File, FileType::RegularFile) if (found.size, found.mode) == (state.size, state.mode) => {
                read(dir, name, state.size)
            }
            _ => return Ok(false),
        };
        Ok(Hash::of(&content.map_err(|error| Error::write(&self.locate(path))(error))?) == state.hash)
    }

    /// The directories at and below `path`, parents first. `Err(InTheWay)` if it holds a file that is not `leaving`.
    pub(super) fn dirs_to_clear(&self, path: &RelPath, leaving: &BTreeSet<&RelPath>) -> Result<Vec<RelPath>> {
        let mut dirs = Vec::from_iter(self.dir_mode(path)?.map(|_| path.clone()));
        let mut listed = 0;
        while let Some(dir) = dirs.get(listed).cloned() {
            let location = self.locate(&dir);
            for entry in fs::read_dir(&location).map_err(Error::directory(&location))? {
                let entry = entry.map_err(Error::directory(&location))?;
                let inner = dir.join(entry.file_name().as_encoded_bytes());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !inner.is_inside_git() {
                    dirs.push(inner);
                } else if !leaving.contains(&inner) {
                    return Err(Error::InTheWay(inner));
                }
            }
            listed += 1;
        }
        Ok(dirs)
    }

    /// Writes a temporary file in the nearest directory above `path`, which is on the same file system.
    ///
    /// It may be placed after the next [`Self::flush`].
    pub(super) fn stage(&self, path: &RelPath, name: &str, state: FileState, content: &[u8]) -> Result<RelPath> {
        let dir = self.nearest(split(path).0)?;
        let staged = dir.found.join(name.as_bytes());
        let location = self.locate(&staged);
        let create = |_: &Path| files::create_in(&dir.fd, name.as_ref(), state.kind, state.mode, content);
        if let Some(file) = change(&location, create)? {
            change(&location, |_| self.syncs.borrow_mut().add(file))?;
        }
        Ok(staged)
    }

    /// Makes all that was staged durable.
    pub(super) fn flush(&self) -> Result<()> {
        self.look_again();
        self.syncs.borrow_mut().flush(self.root)
    }

    /// Removes the files of `dir` whose names begin so.
    pub(super) fn clear_staged(&self, dir: &RelPath, prefix: &str) -> Result<()> {
        if self.dir_mode(dir)?.is_none() {
            return Ok(());
        }
        let location = self.locate(dir);
        for entry in fs::read_dir(&location).map_err(Error::directory(&location))? {
            let name = entry.map_err(Error::directory(&location))?.file_name();
            let index = name.to_str().and_then(|name| name.strip_prefix(prefix));
            if index.is_some_and(|index| index.parse::<usize>().is_ok()) {
                self.remove_file(&dir.join(name.as_encoded_bytes()))?;
            }
        }
        Ok(())
    }

    /// Makes the directories above `path`, and removes empty ones in its place.
    pub(super) fn make_room(&self, path: &RelPath) -> Result<()> {
        if !self.nearest(split(path).0)?.is_wanted() {
            let above: Vec<_> = path.ancestors().skip(1).collect();
            above.iter().rev().try_for_each(|dir| self.make_dir(dir, None))?;
        }
        for dir in self.dirs_to_clear(path, &BTreeSet::new())?.iter().rev() {
            change(&self.locate(dir), |dir| fs::remove_dir(dir))?;
        }
        Ok(())
    }

    /// Renames a staged file to `path`, which is a file or has had room made for it.
    pub(super) fn place(&self, staged: &RelPath, path: &RelPath) -> Result<()> {
        let ((parent, name), (staged_in, staged_name)) = (split(path), split(staged));
        let dir = self.nearest(parent)?;
        change(&self.locate(path), |_| {
            if !dir.is_wanted() {
                Err(ErrorKind::NotFound.into())
            } else if staged_in.as_os_str() == parent.as_os_str() {
                Ok(renameat(&dir.fd, staged_name, &dir.fd, name)?)
            } else {
                Ok(renameat(CWD, self.locate(staged), &dir.fd, name)?)
            }
        })
    }

    /// Does nothing if the directory is there. Its parent must be a real directory.
    pub(super) fn make_dir(&self, dir: &RelPath, mode: Option<u32>) -> Result<()> {
        match self.find(dir)? {
            Some(found) if found.kind == FileType::Directory => Ok(()),
            Some(_) => Err(Error::InTheWay(dir.clone())),
            None => change(&self.locate(dir), |dir| {
                DirBuilder::new().mode(mode.unwrap_or(0o777)).create(dir)?;
                mode.map_or(Ok(()), |mode| fs::set_permissions(dir, Permissions::from_mode(mode)))
            }),
        }
    }

    /// Does nothing unless `dir` is a real directory with another mode.
    pub(super) fn set_dir_mode(&self, dir: &RelPath, mode: u32) -> Result<()> {
        if self.dir_mode(dir)?.is_some_and(|current| current != mode) {
            change(&self.locate(dir), |dir| fs::set_permissions(dir, Permissions::from_mode(mode)))?;
        }
        Ok(())
    }

    /// Lets the owner write in a directory whose mode is set afterwards.
    pub(super) fn open_dir(&self, dir: &RelPath) -> Result<()> {
        self.dir_mode(dir)?.map_or(Ok(()), |mode| self.set_dir_mode(dir, mode | OWNER_BITS))
    }

    pub(super) fn remove_file(&self, path: &RelPath) -> Result<()> {
        let Some(found) = self.find(path)? else { return Ok(()) };
        change(&self.locate(path), |_| Ok(unlinkat(&found.dir.fd, split(path).1, AtFlags::empty())?))
    }

    /// One that is not empty, or that may not be removed, just stays.
    pub(super) fn remove_dir_if_empty(&self, dir: &RelPath) -> Result<()> {
        if !dir.is_root() && self.dir_mode(dir)?.is_some() {
            change(&self.locate(dir), |dir| fs::remove_dir(dir).or(Ok(())))?;
        }
        Ok(())
    }

    /// Makes the renames and removals in those of `dirs` that still exist durable.
    pub(super) fn sync(&self, dirs: &BTreeSet<RelPath>) -> Result<()> {
        for dir in dirs {
            if self.dir_mode(dir)?.is_some() {
                change(&self.locate(dir), |dir| self.syncs.borrow_mut().add(File::open(dir)?))?;
            }
        }
        self.flush()
    }
}

/// The file may have become a link or a pipe since its `size` was seen.
fn read(dir: &OwnedFd, name: &OsStr, size: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut content = Vec::with_capacity(size as usize);
    File::from(openat(dir, name, flags, Mode::empty())?).take(size).read_to_end(&mut content)?;
    Ok(content)
}

/// Every directory above any of `paths`, parents first.
pub(super) fn dirs_above<'a>(paths: impl IntoIterator<Item = &'a RelPath>) -> BTreeSet<RelPath> {
    let mut dirs = BTreeSet::new();
    for path in paths {
        for dir in path.ancestors().skip(1) {
            if !dirs.insert(dir) {
                break;
            }
        }
    }
    dirs
}
