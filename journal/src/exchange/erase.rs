//! Erasing what its author has redacted from sessions that were pulled. Other sessions keep the same bytes.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jar_hash::Hash;

use super::Reach;
use crate::disk::{self, Temp};
use crate::log_file::LogFile;
use crate::redaction::Redactions;
use crate::{Replacements, Result, SessionId, Store};

impl Store {
    /// The replacements are stored first, then the maps, and then the old bytes go. After a crash, call it again.
    pub fn erase_received(&self, sessions: &BTreeMap<SessionId, Replacements>) -> Result<()> {
        let _no_collection = self.lock_collection()?;
        let packs = self.packs().writer();
        for replacement in sessions.values().flat_map(Replacements::values) {
            packs.put(replacement)?;
        }
        packs.commit()?;
        let (collector, mut old) = (self.lock_exclusive()?, HashSet::new());
        for (&id, replacements) in sessions {
            let (log, path) = (LogFile::lease(self, id)?, self.imported_redactions_path(id));
            let mut map = Redactions::load(&path)?;
            for (hash, replacement) in replacements {
                old.extend(map.0.insert(*hash, Hash::of(replacement)).into_iter().chain([*hash]));
            }
            map.save(&path)?;
            let (own, temp) = (self.open_log(id)?.through_end()?, Temp::create(&self.sessions_dir())?);
            let is_kept = |hash: &Hash| !replacements.contains_key(hash);
            own.rewrite(is_kept, &mut |offset, bytes| temp.file().write_at(offset, bytes))?;
            log.check_in_place()?;
            temp.publish(&self.log_path(id))?;
            disk::remove_all(&self.checkpoint_dir(id))?;
            disk::remove(&self.stints_path(id))?;
        }
        self.packs().refresh()?;
        old.retain(|hash| self.packs().is_known(hash));
        // A session that cannot be read may need any of them.
        let unread = self.unread(old).unwrap_or_default();
        if !unread.is_empty() {
            disk::remove_all(&self.stat_cache_dir())?;
            collector.retain(|hash| !unread.contains(hash))?;
        }
        self.drop_shared_caches()
    }

    /// Those of `objects` that no session reads.
    fn unread(&self, mut objects: HashSet<Hash>) -> Result<HashSet<Hash>> {
        for replacement in self.packs().redactions().refresh()?.0.values() {
            objects.remove(replacement);
        }
        // What leads to none of them is walked once.
        let mut clear = Reach::default();
        for id in self.session_ids()? {
            if objects.is_empty() {
                break;
            }
            let history = self.history(id)?;
            let reached = clear.add_all(&history, .., &BTreeSet::new())?;
            if reached.iter().any(|needed| objects.contains(&needed.hash())) {
                for needed in &reached {
                    clear.0.remove(needed);
                    if !history.is_redacted(&needed.hash()) {
                        objects.remove(&needed.hash());
                    }
                }
            }
            for replacement in history.0.redactions.0.values() {
                objects.remove(replacement);
            }
        }
        Ok(objects)
    }
}
