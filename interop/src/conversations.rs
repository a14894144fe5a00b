//! Files a subagent under its parent, whichever of their files is imported first.

use std::path::PathBuf;

use jar_hash::Hash;
use jar_journal::{SessionId, Store};
use jar_runtime::live::Recorder;
use jar_runtime::platform::{read_cache, write_cache};
use serde::{Deserialize, Serialize};

use crate::{Agent, Result};

/// A conversation, by the id that its agent gave it.
pub(crate) struct SourceConversation<'a> {
    store: &'a Store,
    /// As in the header of its sessions.
    source: String,
}

/// Kept in the store's cache. If it is lost, importing the subagent again files it.
#[derive(Default, Serialize, Deserialize)]
struct Entry {
    session: Option<SessionId>,
    /// The sessions of the subagents that came first.
    waiting: Vec<SessionId>,
}

impl<'a> SourceConversation<'a> {
    pub(crate) fn new(store: &'a Store, agent: Agent, id: &str) -> Self {
        Self::of_source(store, format!("{}:{id}", agent.name()))
    }

    pub(crate) fn of_source(store: &'a Store, source: String) -> Self {
        Self { store, source }
    }

    /// The one that was imported as `session`. The header of a fork names the conversation in which its history began.
    pub(crate) fn imported_as(store: &'a Store, session: SessionId) -> Option<Self> {
        let fork = read_cache(&fork_path(store, session));
        Some(Self { store, source: fork.or_else(|| store.header(session).ok()?.source)? })
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    /// The session that an earlier import made of it.
    pub(crate) fn session(&self) -> Result<Option<SessionId>> {
        if let Some(entry) = self.entry() {
            return Ok(entry.session.filter(|id| self.store.catalog_row(*id).is_some_and(|row| !row.removed)));
        }
        let hooks = Recorder::session_id(&self.source);
        let rows = self.store.catalog()?.with_parts().flatten();
        let mut rows = rows.filter(|row| row.id != hooks && row.hooks.is_none());
        Ok(rows.find(|row| row.source.as_ref() == Some(&self.source)).map(|row| row.id))
    }

    /// Notes that it was imported as `session`, which takes the subagents that were waiting.
    pub(crate) fn arrive(&self, session: SessionId) -> Result<()> {
        let entry = self.entry().unwrap_or_default();
        adopt(self.store, session, &entry.waiting)?;
        if entry.session != Some(session) || !entry.waiting.is_empty() {
            self.save(&Entry { session: Some(session), waiting: Vec::new() });
        }
        if self.store.header(session)?.source.as_ref() != Some(&self.source) {
            _ = write_cache(&fork_path(self.store, session), &self.source);
        }
        Ok(())
    }

    /// Files `subagents` under it, now or when it arrives.
    pub(crate) fn claim(&self, subagents: &[SessionId]) -> Result<()> {
        if let Some(session) = self.session()? {
            return adopt(self.store, session, subagents);
        }
        let mut entry = self.entry().unwrap_or_default();
        entry.waiting.retain(|id| !subagents.contains(id));
        entry.waiting.extend(subagents);
        self.save(&entry);
        Ok(())
    }

    fn path(&self) -> PathBuf {
        self.store.cache_dir().join("kin").join(Hash::of(self.source.as_bytes()).to_string())
    }

    fn entry(&self) -> Option<Entry> {
        read_cache(&self.path())
    }

    fn save(&self, entry: &Entry) {
        _ = write_cache(&self.path(), entry);
    }
}

fn fork_path(store: &Store, session: SessionId) -> PathBuf {
    store.cache_dir().join("kin").join(session.as_str())
}

/// Makes `owner` the owner of those that have none. A session that `owner` descends from stays as it is.
pub(crate) fn adopt(store: &Store, owner: SessionId, subagents: &[SessionId]) -> Result<()> {
    for &id in subagents {
        if store.catalog_row(id).is_some_and(|row| row.owner.is_none()) && !descends(store, owner, id) {
            store.update_marks(id, |marks| marks.owner = Some(owner))?;
        }
    }
    Ok(())
}

fn descends(store: &Store, session: SessionId, ancestor: SessionId) -> bool {
    let (mut ahead, mut seen) = (vec![session], std::collections::HashSet::new());
    while let Some(id) = ahead.pop() {
        if let Some(row) = seen.insert(id).then(|| store.catalog_row(id)).flatten() {
            ahead.extend(row.owner.into_iter().chain(row.parent.map(|point| point.session)));
        }
    }
    seen.contains(&ancestor)
}
