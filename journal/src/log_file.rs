//! A log held for writing: its lease, and how it gets its name, grows, and is rescued.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::{self, Access, File, Temp};
use crate::segment::Segment;
use crate::source::Source;
use crate::{Error, Recovered, Result, SessionId, Store};

/// The lease is an exclusive `flock` on the log itself, so the kernel ends it with the process.
pub(crate) struct LogFile {
    file: Arc<File>,
    len: u64,
    /// A new log stays under the lock that it had before it got its name.
    _born_as: Option<Temp>,
}

impl LogFile {
    /// Gives `temp` the session's name, unless another log has it.
    pub(crate) fn publish_new(store: &Store, id: SessionId, temp: Temp) -> Result<Self> {
        let path = store.log_path(id);
        if !publish_unless_taken(&temp, &path)? {
            return Err(Error::Exists { session: id.to_string() });
        }
        Self::born_as(temp, &path)
    }

    /// Gives `temp` this log's name.
    pub(crate) fn replace_with(&self, temp: Temp) -> Result<Self> {
        let path = self.file.path();
        self.check_in_place()?;
        temp.publish_held(path)?;
        Self::born_as(temp, path)
    }

    fn born_as(temp: Temp, path: &Path) -> Result<Self> {
        let file = File::open_writable(path)?.ok_or_else(|| Error::NotFound { what: path.display().to_string() })?;
        Ok(Self { len: file.len()?, file: Arc::new(file), _born_as: Some(temp) })
    }

    pub(crate) fn lease(store: &Store, id: SessionId) -> Result<Self> {
        loop {
            let file = File::open_writable(&store.log_path(id))?.ok_or_else(|| store.no_log(id))?;
            if !file.try_lock(Access::Exclusive)? {
                return Err(Error::Leased { session: id.to_string() });
            }
            // A repack may have replaced the file between the open and the lock.
            if file.is_still_at_path()? {
                store.prepare()?;
                return Ok(Self { len: file.len()?, file: Arc::new(file), _born_as: None });
            }
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// Whether descriptors are running out.
    pub(crate) fn is_one_of_many(&self) -> bool {
        self.file.is_one_of_many()
    }

    /// Moves whatever follows the last whole frame of `segment` into a file beside the log.
    pub(crate) fn set_aside_torn_tail(&mut self, segment: &Segment) -> Result<Option<Recovered>> {
        let torn = segment.end()..self.len;
        if torn.is_empty() {
            return Ok(None);
        }
        let temp = Temp::create(disk::parent(self.file.path()))?;
        segment.source.copy(torn.clone(), temp.file())?;
        let saved_to = self.side_path("torn")?;
        temp.publish(&saved_to)?;
        self.file.truncate(torn.start)?;
        self.file.sync()?;
        self.len = torn.start;
        Ok(Some(Recovered { bytes: torn.end - torn.start, saved_to }))
    }

    pub(crate) fn append(&mut self, frame: &[u8]) -> Result<()> {
        let written = self.file.write_at(self.len, frame).and_then(|()| self.file.sync());
        match written {
            Ok(()) => self.len += frame.len() as u64,
            // If this fails too, the next resume sets the partial frame aside.
            Err(_) => drop(self.file.truncate(self.len)),
        }
        written
    }

    /// Fails if someone has removed, replaced or resized the log, after saving what the open file still holds.
    pub(crate) fn check_in_place(&self) -> Result<()> {
        let path = self.file.path().to_owned();
        if !self.file.is_still_at_path()? {
            let what = if path.exists() { "replaced" } else { "removed" };
            let rescue = self.rescue().unwrap_or_else(|error| format!("its events could not be saved: {error}"));
            return Err(Error::LogLost { path, what, rescue });
        }
        if self.file.len()? != self.len {
            return Err(Error::LogLost { path, what: "altered", rescue: "jar has left it as it is".to_owned() });
        }
        Ok(())
    }

    fn rescue(&self) -> Result<String> {
        let dir = disk::parent(self.file.path());
        disk::create_dir(dir)?;
        let temp = Temp::create(dir)?;
        Source::whole(self.file.clone())?.copy(0..self.len, temp.file())?;
        if publish_unless_taken(&temp, self.file.path())? {
            return Ok("jar has put it back from the open file".to_owned());
        }
        let side = self.side_path("rescued")?;
        temp.publish(&side)?;
        Ok(format!("the original's events are saved in {}", side.display()))
    }

    fn side_path(&self, kind: &str) -> Result<PathBuf> {
        let path = self.file.path();
        Ok(path.with_extension(format!("{}.{kind}", disk::unique_name(disk::parent(path))?)))
    }

    /// Makes every write fail from now on.
    #[cfg(test)]
    pub(crate) fn break_writes(&mut self) {
        self.file = Arc::new(File::open(self.file.path()).unwrap().unwrap());
    }
}

fn publish_unless_taken(temp: &Temp, path: &Path) -> Result<bool> {
    temp.file().sync()?;
    let published = disk::rename_new(temp.file().path(), path)?;
    disk::sync_dir(disk::parent(path))?;
    Ok(published)
}
