//! Erasing objects from a store. The replacements are stored first, then the map, and only then do the old bytes go:
//! a crash leaves every session readable, and the next erasure finishes the work.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::PathBuf;

use jar_hash::Hash;

use super::Replacements;
use super::erased::Erased;
use crate::disk::{self, Temp};
use crate::log_file::LogFile;
use crate::{History, Result, SessionId, Store};

/// Every erasure stores it, because a collection cannot store anything.
const BARE_MARKER: &[u8] = b"[redacted]";

/// What to take out of a store.
#[derive(Clone, Debug, Default)]
pub struct Erasure {
    /// By the hash of the stored bytes, which [`crate::History::stored_as`] gives.
    pub replacements: Replacements,
    /// The sessions that hold the secrets. None may be live. Their torn tails, which cannot be searched, are deleted.
    pub sessions: BTreeSet<SessionId>,
    /// New contents for some of the [`Store::side_files`].
    pub side_files: BTreeMap<PathBuf, Vec<u8>>,
    /// Logs too damaged to rewrite.
    pub skipped: BTreeSet<SessionId>,
}

impl Store {
    /// A session's spools and plan files.
    pub fn side_files(&self, id: SessionId) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for dir in [self.spool_dir(id), self.plan_dir(id)] {
            files.extend(disk::list(&dir)?.into_iter().map(|name| dir.join(name)).filter(|path| path.is_file()));
        }
        Ok(files)
    }

    /// Those of all sessions. A recorded agent's first call has a ledger before it has a log.
    pub fn ledgers(&self) -> Result<Vec<PathBuf>> {
        let dir = self.ledgers_dir();
        Ok(disk::list(&dir)?.into_iter().map(|name| dir.join(name)).collect())
    }

    /// What recovery has saved beside the logs under this `extension`, and whose each file is.
    pub fn recovered_files(&self, extension: &str) -> Result<Vec<(SessionId, PathBuf)>> {
        let owned = |name: String| {
            let id = name.strip_suffix(extension)?.split_once('.')?.0.parse().ok()?;
            Some((id, self.sessions_dir().join(name)))
        };
        Ok(disk::list(&self.sessions_dir())?.into_iter().filter_map(owned).collect())
    }

    /// `Error::Leased`, with nothing erased, if a session that holds the bytes is live.
    pub fn erase(&self, erasure: &Erasure) -> Result<()> {
        // Until the map names the replacements, a collection would take them.
        let _no_collection = self.lock_collection()?;
        erasure.sessions.iter().try_for_each(|id| self.check_idle(*id))?;
        if !erasure.replacements.is_empty() {
            self.packs().format().mark()?;
        }
        let packs = self.packs().writer();
        self.packs().redactions().refresh()?;
        let mut erased = Erased::clone(&self.packs().redactions().current());
        let mut replacements = BTreeMap::new();
        for (hash, replacement) in &erasure.replacements {
            let stored = match erased.0.get(hash) {
                // It may lack a secret that the new one still has.
                Some(earlier) if *earlier != Hash::of(BARE_MARKER) => *earlier,
                _ => packs.put(replacement)?,
            };
            replacements.insert(*hash, stored);
        }
        if !replacements.is_empty() {
            packs.put(BARE_MARKER)?;
        }
        packs.commit()?;

        let collector = self.lock_exclusive()?;
        // Finds a damaged pack before anything has changed.
        self.packs().unwanted(|_| true)?;
        let (mut ids, is_new_round) = (self.session_ids()?, !replacements.is_empty());
        if is_new_round {
            erased.begin_round(replacements, &ids);
        }
        ids.retain(|id| !erasure.skipped.contains(id));
        let (mut leases, pass) = (BTreeMap::new(), self.for_new_pass());
        for &id in &ids {
            let history = pass.history(id)?;
            if erasure.sessions.contains(&id) || self.log_holds(id, |hash| history.is_covered_by(&erased, hash))? {
                // With too few descriptors for all, it is taken again at its turn. Nobody can append meanwhile.
                let log = LogFile::lease(self, id)?;
                leases.insert(id, if log.is_one_of_many() { None } else { Some(log) });
                if is_new_round {
                    erased.note_head(id, history.head().0);
                }
            }
        }
        erasure.side_files.iter().try_for_each(|(path, content)| disk::publish(path, content))?;
        if is_new_round {
            self.packs().redactions().publish(&erased)?;
        }

        for (id, held) in &mut leases {
            let log = held.take().map_or_else(|| LogFile::lease(self, *id), Ok)?;
            self.rewrite_without(&pass.history(*id)?, &log, &erased)?;
            disk::remove_all(&self.checkpoint_dir(*id))?;
            disk::remove(&self.stints_path(*id))?;
        }
        let torn = self.recovered_files("torn")?;
        torn.iter().filter(|(id, _)| leases.contains_key(id)).try_for_each(|(_, path)| disk::remove(path))?;
        // What killed imports and repacks left behind.
        disk::reclaim_temps(&self.sessions_dir())?;
        disk::sync_dir(&self.sessions_dir())?;
        let unneeded = self.erased_and_unneeded(ids)?;
        collector.retain(|hash| !unneeded.contains(hash) && !erasure.replacements.contains_key(hash))?;
        self.drop_shared_caches()
    }

    fn log_holds(&self, id: SessionId, is_wanted: impl Fn(&Hash) -> bool) -> Result<bool> {
        let own = self.open_log(id)?.through_end()?;
        let flow = own.each_frame(own.seqs(), |frame, window| {
            let holds = frame.read_table(window)?.iter().any(|(hash, _)| is_wanted(hash));
            Ok(if holds { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(flow.is_break())
    }

    fn rewrite_without(&self, history: &History, log: &LogFile, erased: &Erased) -> Result<()> {
        let id = history.id();
        let (own, temp) = (self.open_log(id)?.through_end()?, Temp::create(&self.sessions_dir())?);
        let is_kept = |hash: &Hash| !history.is_covered_by(erased, hash);
        own.rewrite(is_kept, &mut |offset, bytes| temp.file().write_at(offset, bytes))?;
        log.check_in_place()?;
        temp.publish(&self.log_path(id))
    }

    /// Where the hooks of a recorded agent keep the calls that are still running, in a file for each session.
    pub(crate) fn ledgers_dir(&self) -> PathBuf {
        self.cache_dir().join("recording")
    }

    /// Clears the caches of sessions that have just been deleted. They keep some of their text, and must not outlive it.
    pub(crate) fn forget_deleted(&self, sessions: &[SessionId]) -> Result<()> {
        if sessions.is_empty() {
            return Ok(());
        }
        for id in sessions {
            disk::remove(&self.ledgers_dir().join(id.as_str()))?;
        }
        self.drop_shared_caches()
    }

    /// Each of these mixes sessions, and keeps old bytes after an update: words, titles, names, and remarks on imports.
    pub(crate) fn drop_shared_caches(&self) -> Result<()> {
        self.stop_indexing()?;
        for name in ["index", "imports", "remotes"] {
            let remove = || disk::remove_all(&self.cache_dir().join(name));
            // A search may have added a file meanwhile.
            remove().or_else(|_| remove())?;
        }
        self.rebuild_catalog()
    }

    /// The replacements that a collection must keep, given the objects that the kept sessions name.
    pub(crate) fn replacements_in_use(&self, is_named: impl Fn(&Hash) -> bool) -> Result<Vec<Hash>> {
        let (map, bare) = (self.packs().redactions().refresh()?, Hash::of(BARE_MARKER));
        let can_retire = !map.is_empty() && self.packs().contains(&bare)?;
        let in_use = map.0.keys().filter(|hash| !can_retire || is_named(hash));
        Ok(in_use.map(|hash| map.follow(*hash)).chain([bare]).collect())
    }

    /// A replacement is most of a session's text, so it goes when the last session that reads it does. The object stays
    /// erased, should an import bring it again, and then reads as nothing but the marker.
    ///
    /// To be called before the objects that are not kept are erased.
    pub(crate) fn retire_replacements(&self, is_kept: impl Fn(&Hash) -> bool) -> Result<()> {
        let before = self.packs().redactions().current();
        let unread = Vec::from_iter(before.0.keys().filter(|hash| !is_kept(&before.follow(**hash))));
        if unread.is_empty() {
            return Ok(());
        }
        let mut erased = Erased::clone(&before);
        for hash in unread {
            erased.replace(*hash, Hash::of(BARE_MARKER));
        }
        self.packs().redactions().publish(&erased)
    }
}
