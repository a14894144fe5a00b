//! A store: the directory that holds session logs, packs and caches.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::ancestry::Ancestry;
use crate::disk::{self, File};
use crate::segment::Segment;
use crate::source::Source;
use crate::{Collector, Error, Header, Packs, Pin, Result, SessionId};

const LOG_SUFFIX: &str = ".log";

/// Cheap to clone. Nothing is created before the first write.
#[derive(Clone, Debug)]
pub struct Store {
    root: Arc<Path>,
    packs: Packs,
    pub(crate) ancestry: Arc<Ancestry>,
}

/// What a listing shows of a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub header: Header,
    /// Counted along the branch, ancestors included.
    pub(crate) events: u64,
    pub(crate) updated_ms: i64,
    pub title: Option<String>,
}

impl Store {
    pub fn open(root: impl AsRef<Path>) -> Self {
        Self { root: root.as_ref().into(), packs: Packs::open(root), ancestry: Arc::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn packs(&self) -> &Packs {
        &self.packs
    }

    pub fn sessions_dir(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// Everything under it can be deleted without loss.
    pub fn cache_dir(&self) -> PathBuf {
        self.root.join("cache")
    }

    /// Where snapshots note which files they need not read again.
    pub fn stat_cache_dir(&self) -> PathBuf {
        self.cache_dir().join("stat")
    }

    /// Holds a file for each listed session, named by its id.
    pub fn spending_dir(&self) -> PathBuf {
        self.cache_dir().join("spending")
    }

    /// Which agent worked in the session when, and on which git branch.
    pub fn stints_path(&self, id: SessionId) -> PathBuf {
        self.spending_dir().join(format!("{id}.stints"))
    }

    pub fn log_path(&self, id: SessionId) -> PathBuf {
        self.sessions_dir().join(format!("{id}{LOG_SUFFIX}"))
    }

    /// The id of every session, sorted. One whose log is missing is among them.
    pub fn session_ids(&self) -> Result<Vec<SessionId>> {
        let mut ids = [self.log_ids()?, self.head_ids()?].concat();
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// In no order.
    pub(crate) fn log_ids(&self) -> Result<Vec<SessionId>> {
        let names = disk::list(&self.sessions_dir())?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(LOG_SUFFIX)?.parse().ok()).collect())
    }

    /// True also when its log is missing.
    pub fn has_session(&self, id: SessionId) -> bool {
        self.log_path(id).exists() || self.head_path(id).exists()
    }

    /// Whether a session was ever written here.
    pub(crate) fn is_in_use(&self) -> bool {
        self.sessions_dir().exists() || self.heads_dir().exists()
    }

    /// The store lock as writers hold it, from looking a body up until the event that names it is synced.
    pub fn lock_shared(&self) -> Result<Pin> {
        self.packs.pin()
    }

    /// The store lock as those who erase hold it. Appends wait meanwhile, in this process too.
    pub(crate) fn lock_exclusive(&self) -> Result<Collector> {
        self.packs.collector()
    }

    /// Reads only the start of the log.
    pub fn header(&self, id: SessionId) -> Result<Header> {
        Ok(Header::clone(&self.open_log(id)?.header))
    }

    /// Reads the log's two ends, and the frame that holds its title.
    pub fn summary(&self, id: SessionId) -> Result<Summary> {
        let history = self.history(id)?;
        let (header, events) = (history.header().clone(), history.head().0);
        Ok(Summary { header, events, updated_ms: history.updated_ms(), title: history.title()? })
    }

    /// Makes the store ready for a log to be written.
    pub(crate) fn prepare(&self) -> Result<()> {
        disk::create_dir(&self.sessions_dir())?;
        [self.sessions_dir(), self.heads_dir(), self.cache_dir(), self.root.join("packs")]
            .iter()
            .try_for_each(|dir| disk::restrict_dir(dir))
    }

    pub(crate) fn open_log(&self, id: SessionId) -> Result<Segment> {
        self.open_log_as(id, |source| source)
    }

    pub(crate) fn open_log_as(&self, id: SessionId, hold: impl FnOnce(Source) -> Source) -> Result<Segment> {
        let file = File::open(&self.log_path(id))?.ok_or_else(|| self.no_log(id))?;
        let segment = Segment::open(hold(Source::whole(Arc::new(file))?))?;
        if segment.header.id != id {
            return Err(segment.source.damaged(0, &format!("it is the log of session {}", segment.header.id)));
        }
        Ok(segment)
    }
}

pub(crate) fn no_such_session(id: SessionId) -> Error {
    Error::NotFound { what: format!("session {id}") }
}
