//! The file that says a restore has begun, and how to take it back. Its lock says that the restore is still alive.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jar_hash::Hash;
use jar_journal::create_private_dir;

use super::disk::{change, sync_dir};
use crate::stored::Intent;
use crate::{Error, Result};

/// A locked marker file: the hash of an encoded [`Intent`], then that encoding.
pub(super) struct Marker {
    path: PathBuf,
    file: File,
}

impl Marker {
    pub(super) fn create(path: &Path, intent: &Intent) -> Result<Self> {
        let body = rmp_serde::to_vec_named(intent).expect("an intent always encodes");
        let path = &std::path::absolute(path).map_err(Error::write(path))?;
        let dir = path.parent().unwrap_or(path);
        let new_dirs = dir.ancestors().take_while(|dir| !dir.exists()).count();
        change(dir, create_private_dir)?;
        let create = |path: &Path| match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            created => Self::lock(path, created?),
        };
        let mut marker = change(path, create)?.ok_or_else(|| Error::RestorePending(path.clone()))?;
        let written = change(path, |_| marker.file.write_all(&[&Hash::of(&body).0[..], &body].concat()))
            .and_then(|()| change(path, |_| marker.file.sync_all()))
            .and_then(|()| dir.ancestors().take(new_dirs + 1).try_for_each(sync_dir));
        if written.is_err() {
            // If this fails too, recovery finds a marker with nothing to take back.
            let _ = marker.remove();
        }
        written.map(|()| marker)
    }

    /// `None` if there is no marker or its owner is alive. A torn one is removed: its restore had touched nothing.
    pub(super) fn claim(path: &Path) -> Result<Option<(Self, Intent)>> {
        let locked = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.and_then(|file| Self::lock(&std::path::absolute(path)?, file)),
        };
        let Some(mut marker) = locked.map_err(Error::write(path))? else { return Ok(None) };
        let mut bytes = Vec::new();
        marker.file.read_to_end(&mut bytes).map_err(Error::write(path))?;
        let Some((_, body)) = bytes.split_first_chunk().filter(|(sum, body)| Hash::of(body).0 == **sum) else {
            return marker.remove().map(|()| None);
        };
        let intent = rmp_serde::from_slice(body).map_err(|_| Error::UnknownMarker(path.to_owned()))?;
        Ok(Some((marker, intent)))
    }

    /// `None` if another holds the lock, or removed the file before letting go.
    fn lock(path: &Path, file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok((file.metadata()?.nlink() > 0).then(|| Self { path: path.to_owned(), file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub(super) fn remove(&self) -> Result<()> {
        change(&self.path, |path| fs::remove_file(path))?;
        self.path.parent().map_or(Ok(()), sync_dir)
    }
}

impl Drop for Marker {
    /// Closing is not enough: a child that another thread has just forked shares the lock until it execs.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
