//! Removing a session with the other logs of its run, and taking that back.

use std::path::PathBuf;

use jar_hash::Hash;
use jar_journal::{Runs, SessionId, Store};

use crate::{Error, Library, Result};

/// Says that the user removed another agent's conversation. It outlives `jar gc`, so that no hook imports it again.
pub struct RemovedSource(PathBuf);

impl RemovedSource {
    /// `source` is `AGENT:ID`. A subagent's, which is `AGENT:ID/SUBAGENT`, goes with its parent's.
    pub fn of(store: &Store, source: &str) -> Self {
        let conversation = source.split('/').next().unwrap_or(source);
        Self(store.root().join("removed-sources").join(Hash::of(conversation.as_bytes()).to_string()))
    }

    pub fn is_noted(&self) -> bool {
        self.0.exists()
    }

    pub fn forget(&self) {
        _ = std::fs::remove_file(&self.0);
    }

    /// A full disk must not stop a removal.
    fn note(&self) {
        _ = self.0.parent().map(std::fs::create_dir_all);
        _ = std::fs::write(&self.0, "");
    }
}

impl Library {
    pub fn remove(&self, runs: &Runs, whole: SessionId) -> Result<()> {
        for id in runs.logs_of(whole) {
            self.store.update_marks(id, |marks| marks.removed = true)?;
            self.removed_source(id).iter().for_each(RemovedSource::note);
        }
        Ok(())
    }

    /// Takes a removal back. Returns the session's name if it loses it, because another has taken it meanwhile.
    pub fn bring_back(&self, runs: &Runs, whole: SessionId) -> Result<Option<String>> {
        let mut lost = None;
        for id in runs.logs_of(whole) {
            self.store.update_marks(id, |marks| {
                marks.removed = false;
                lost = marks.name.take_if(|name| matches!(self.check_name(name, Some(id)), Err(Error::Usage { .. })));
            })?;
            self.removed_source(id).iter().for_each(RemovedSource::forget);
        }
        Ok(lost)
    }

    /// A branch or a subagent is not the whole of its conversation.
    fn removed_source(&self, id: SessionId) -> Option<RemovedSource> {
        let row = self.store.catalog_row(id).filter(|row| row.parent.is_none() && row.owner.is_none())?;
        Some(RemovedSource::of(&self.store, &row.source?))
    }
}
