//! What may change about a session after the fact. Marks lie beside the log, outside its chain.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::catalog::Marker;
use crate::disk::{self, Access};
use crate::header::path_bytes;
use crate::source::Source;
use crate::store::no_such_session;
use crate::{Error, PartOf, Pulled, Received, Result, SessionId, Store, block};

const LOCK: &str = "marking.lock";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    pub name: Option<String>,
    pub archived: bool,
    pub removed: bool,
    /// Overrides the header's project and directory, after a project has moved.
    pub moved_to: Option<Place>,
    /// The session came in a bundle that lacked the snapshots of the events up to this one.
    pub(crate) snapshots_omitted_through: u64,
    /// The session is a copy, by an import or a repair, whose steps may stop short after these events.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) cuts: Vec<u64>,
    /// The session is a repair of one whose events up to this one came from a remote or in a bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foreign_through: Option<u64>,
    /// For a header that names no owner: the session was imported before the one whose subagent it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<SessionId>,
    /// Another session tells all that this one does, and is listed in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_of: Option<PartOf>,
    /// The log that an agent's hooks wrote, whose snapshots this session holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hooks: Option<SessionId>,
    /// The session began in another store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pulled: Option<Pulled>,
    /// The events that came from remotes. A session that began here can have some too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub received: Vec<Received>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub project: String,
    #[serde(with = "path_bytes")]
    pub cwd: PathBuf,
}

impl Store {
    pub(crate) fn marks_path(&self, id: SessionId) -> PathBuf {
        self.log_path(id).with_extension("marks")
    }

    /// Empty, so that a full disk has room for it: removing is how a user frees space.
    pub(crate) fn removal_path(&self, id: SessionId) -> PathBuf {
        self.log_path(id).with_extension("removed")
    }

    /// The defaults, if the session was never marked.
    pub fn marks(&self, id: SessionId) -> Result<Marks> {
        let written = self.written_marks(id)?;
        Ok(Marks { removed: written.removed || self.removal_path(id).exists(), ..written })
    }

    fn written_marks(&self, id: SessionId) -> Result<Marks> {
        let Some(source) = Source::open(&self.marks_path(id))? else { return Ok(Marks::default()) };
        block::read_last(&source, 0, "marks")
    }

    /// Changes the marks durably, and returns them. It needs no lease. Damaged marks are set aside and begun anew.
    pub fn update_marks(&self, id: SessionId, change: impl FnOnce(&mut Marks)) -> Result<Marks> {
        if !self.has_session(id) {
            return Err(no_such_session(id));
        }
        disk::create_dir(&self.sessions_dir())?;
        let mut marker = Marker::place(self, id)?;
        let _lock = self.lock_marks()?;
        // A collection may have held the lock, and deleted the session.
        if !self.has_session(id) {
            return Err(no_such_session(id));
        }
        let marks = self.rewrite_marks(id, change)?;
        marker.published();
        if marks.removed {
            self.forget_text(id)?;
        }
        Ok(marks)
    }

    pub(crate) fn lock_marks(&self) -> Result<disk::File> {
        self.packs().format().check()?;
        disk::lock(&self.root().join(LOCK), Access::Exclusive)
    }

    /// The caller holds a `Marker`.
    pub(crate) fn write_marks(&self, id: SessionId, change: impl FnOnce(&mut Marks)) -> Result<Marks> {
        let _lock = self.lock_marks()?;
        self.rewrite_marks(id, change)
    }

    fn rewrite_marks(&self, id: SessionId, change: impl FnOnce(&mut Marks)) -> Result<Marks> {
        let (path, removal) = (self.marks_path(id), self.removal_path(id));
        let written = match self.written_marks(id) {
            Err(Error::Damaged { .. }) => {
                disk::rename(&path, &path.with_extension("marks.damaged"))?;
                Marks::default()
            }
            other => other?,
        };
        let mut marks = Marks { removed: written.removed || removal.exists(), ..written.clone() };
        change(&mut marks);
        if marks != written {
            match disk::publish(&path, &block::encode(&marks)) {
                Err(error) if error.is_full_disk() && marks == (Marks { removed: true, ..written }) => {
                    disk::File::open_or_create(&removal)?.sync()?;
                    disk::sync_dir(&self.sessions_dir())?;
                }
                published => published?,
            }
        }
        if !marks.removed && removal.exists() {
            disk::remove(&removal)?;
            disk::sync_dir(&self.sessions_dir())?;
        }
        Ok(marks)
    }
}
