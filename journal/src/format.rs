//! Which format a store has, and marking it before the first write that format 1 does not describe.
//!
//! jar 0.1.0 looks for no mark. It takes a log's format from its header, and it stops at a file that it cannot open. So
//! the mark is a directory that is named like a pack, and another stands where that release locks the marks.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::disk::{self, File, Temp};
use crate::log_file::LogFile;
use crate::segment::Segment;
use crate::{Error, Header, Result, Store};

/// Of stores, logs and bundles.
pub(crate) const FORMAT: u32 = 2;
/// In `packs/`. Its name is all that 0.1.0 will say. It holds an empty file, which is named by the format.
pub(crate) const MARK: &str = "this-store-was-written-by-a-newer-jar.pack";
const NUMBER_PREFIX: &str = "format-";
const FORMER_MARKS_LOCK: &str = "marks.lock";

pub(crate) struct StoreFormat {
    root: PathBuf,
    is_checked: AtomicBool,
}

impl StoreFormat {
    pub(crate) fn of(store_root: &Path) -> Self {
        Self { root: store_root.into(), is_checked: AtomicBool::new(false) }
    }

    fn mark_dir(&self) -> PathBuf {
        self.root.join("packs").join(MARK)
    }

    /// `Error::Newer` for a store of a later format.
    pub(crate) fn is_marked(&self) -> Result<bool> {
        let names = disk::list(&self.mark_dir())?;
        match names.iter().filter_map(|name| name.strip_prefix(NUMBER_PREFIX)?.parse::<u32>().ok()).max() {
            Some(format) if format > FORMAT => {
                Err(Error::Newer { path: self.root.clone(), what: format!("its store format is {format}") })
            }
            format => Ok(format == Some(FORMAT)),
        }
    }

    /// For readers, who look only once.
    pub(crate) fn check(&self) -> Result<()> {
        if !self.is_checked.load(Relaxed) {
            // Packs that cannot be listed must not hide the logs.
            if let Err(newer @ Error::Newer { .. }) = self.is_marked() {
                return Err(newer);
            }
            self.is_checked.store(true, Relaxed);
        }
        Ok(())
    }

    pub(crate) fn mark(&self) -> Result<()> {
        if self.is_marked()? {
            return Ok(());
        }
        let (mark, lock) = (self.mark_dir(), self.root.join(FORMER_MARKS_LOCK));
        let packs = disk::parent(&mark);
        disk::create_dir(packs)?;
        // It fails if that is a directory already.
        let _ = disk::remove(&lock);
        for dir in [&lock, &mark] {
            disk::create_private_dir(dir).map_err(Error::io("create", dir))?;
        }
        disk::sync_dir(packs)?;
        // Last, since it vouches for the rest. If a power cut takes it, the next writer does all this again.
        File::open_or_create(&mark.join(format!("{NUMBER_PREFIX}{FORMAT}"))).map(drop)
    }

    /// False for a store of format 1. A snapshot does not upgrade it, since previews take them too.
    pub(crate) fn admit_chunks(&self) -> Result<bool> {
        if !self.root.join("sessions").exists() {
            self.mark()?;
        }
        self.is_marked()
    }
}

impl Segment {
    /// The header as it is stored, with fields that this build does not know, but of today's format.
    pub(crate) fn upgraded_header(&self) -> Result<Vec<u8>> {
        Ok(Header::upgraded(self.source.read(0, self.start as usize)?))
    }
}

impl Store {
    /// Readies the store and a leased log for new events. A log of format 1 is replaced by a copy that differs only
    /// in its header, since a write in place could be torn.
    pub(crate) fn upgrade(&self, log: LogFile, own: Segment) -> Result<(LogFile, Segment)> {
        self.packs().format().mark()?;
        if Header::format(&own.source)? == FORMAT {
            return Ok((log, own));
        }
        let temp = Temp::create(&self.sessions_dir())?;
        own.source.copy(0..log.len(), temp.file())?;
        temp.file().write_at(0, &own.upgraded_header()?)?;
        Ok((log.replace_with(temp)?, self.whole_log(own.header.id)?))
    }
}
