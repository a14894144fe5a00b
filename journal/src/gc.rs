//! Deleting what was removed, and what only that needed.
//!
//! Logs go before objects, and branches before their parents, so a crash leaves every remaining session whole.

mod mark;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use mark::Marking;

use crate::catalog::Marker;
use crate::disk::{self, Access};
use crate::log_file::LogFile;
use crate::{CatalogRow, Error, Reclaimed, Result, SessionId, Store};

const LOCK: &str = "gc.lock";
/// A repack holds the lease, so it leaves alone the sessions that are likely to be resumed any moment.
const IDLE_AFTER: Duration = Duration::from_secs(10 * 60);

/// What a collection freed, or would free.
#[derive(Debug, Default)]
pub struct Collected {
    pub deleted: Vec<CatalogRow>,
    /// Their logs and the files that go with them.
    pub session_bytes: u64,
    /// Removed sessions that stay, because they are in use or a kept session needs them.
    pub spared: Vec<CatalogRow>,
    pub objects: Reclaimed,
    /// What killed writers left behind.
    pub leftover_bytes: u64,
    /// Not estimated by [`Store::preview_gc`].
    pub repacked: u64,
    pub repack_bytes: u64,
}

impl Store {
    /// Where a live session keeps the output that is still streaming.
    pub fn spool_dir(&self, id: SessionId) -> PathBuf {
        self.spools_dir().join(id.as_str())
    }

    fn spools_dir(&self) -> PathBuf {
        self.root().join("partial")
    }

    /// The editable copy of one revision of a session's plan.
    pub fn plan_file(&self, id: SessionId, revision: u32) -> PathBuf {
        self.plan_dir(id).join(format!("plan-{revision}.md"))
    }

    /// Editable copies of a session's plans.
    pub fn plan_dir(&self, id: SessionId) -> PathBuf {
        self.plans_dir().join(id.to_string())
    }

    fn plans_dir(&self) -> PathBuf {
        self.root().join("plans")
    }

    /// Holds a directory for each project, with a file for each session that has changed files there.
    pub fn activity_dir(&self) -> PathBuf {
        self.cache_dir().join("activity")
    }

    /// `Error::Leased` if a process is driving the session.
    pub fn check_idle(&self, id: SessionId) -> Result<()> {
        self.lease_if_there(id).map(drop)
    }

    /// A log that is missing has no lease to take.
    fn lease_if_there(&self, id: SessionId) -> Result<Option<LogFile>> {
        match LogFile::lease(self, id) {
            Err(Error::Lost { .. }) => Ok(None),
            leased => leased.map(Some),
        }
    }

    /// What [`Self::gc`] would free. Changes nothing.
    pub fn preview_gc(&self) -> Result<Collected> {
        let mut marking = Marking::new(self);
        marking.catch_up()?;
        let mut collected = Collected::default();
        let (doomed, belongings) = (marking.unreached(), self.belongings()?);
        for id in &doomed {
            collected.deleted.extend(marking.store.catalog_row(*id));
            let own = belongings.get(id).into_iter().flatten();
            collected.session_bytes +=
                own.chain([&self.log_path(*id), &self.head_path(*id)]).map(|path| disk::size(path)).sum::<u64>();
        }
        collected.spared = marking.store.rows(marking.spared());
        collected.objects = self.packs().unwanted(|hash| marking.keeps_object(hash))?;
        collected.leftover_bytes = self.leftovers(&belongings)?.iter().map(|path| disk::size(path)).sum();
        Ok(collected)
    }

    /// Deletes the removed sessions and the objects that no kept session reaches, then repacks idle sessions.
    ///
    /// A kept log that is missing or cannot be read in full, or a damaged pack, is an error, and nothing is deleted.
    pub fn gc(&self) -> Result<Collected> {
        self.gc_with(|| ())
    }

    /// `meanwhile` runs between the two markings, when writers are still at work.
    pub(crate) fn gc_with(&self, meanwhile: impl FnOnce()) -> Result<Collected> {
        if !self.is_in_use() {
            return Ok(Collected::default());
        }
        disk::create_dir(&self.cache_dir())?;
        let _only_collection = self.lock_collection()?;
        let mut marking = Marking::new(self);
        marking.catch_up()?;
        meanwhile();
        let mut collected = self.sweep(&mut marking)?;
        for id in marking.kept().filter(|id| disk::is_older_than(&self.log_path(*id), IDLE_AFTER)) {
            match self.repack(id) {
                Ok(0) | Err(Error::Leased { .. }) => {}
                Ok(saved_bytes) => {
                    collected.repacked += 1;
                    collected.repack_bytes += saved_bytes;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(collected)
    }

    pub(crate) fn lock_collection(&self) -> Result<disk::File> {
        disk::lock(&self.root().join(LOCK), Access::Exclusive)
    }

    /// Writers wait while this runs, so it reads only what they have added since the first marking.
    fn sweep(&self, marking: &mut Marking) -> Result<Collected> {
        let collector = self.lock_exclusive()?;
        let _no_removal_is_undone = self.lock_marks()?;
        marking.catch_up()?;
        // Finds a damaged pack before any log is gone.
        self.packs().unwanted(|_| true).or_else(|damage| collector.set_aside_active().and(Err(damage)))?;
        let (mut collected, belongings) = (Collected::default(), self.belongings()?);
        for path in self.leftovers(&belongings)? {
            collected.leftover_bytes += disk::remove_all(&path)?;
        }
        for id in marking.unreached() {
            if marking.keeps_session(id) {
                continue;
            }
            match self.lease_if_there(id) {
                Ok(_lease) => {
                    collected.deleted.extend(marking.store.catalog_row(id));
                    collected.session_bytes += self.delete(id, belongings.get(&id).map_or(&[], Vec::as_slice))?;
                }
                Err(Error::Leased { .. }) => marking.keep(vec![id])?,
                Err(error) => return Err(error),
            }
        }
        collected.spared = marking.store.rows(marking.spared());
        self.forget_deleted(&Vec::from_iter(collected.deleted.iter().map(|row| row.id)))?;
        let erased = self.erased_and_unneeded(marking.kept())?;
        let is_kept = |hash: &jar_hash::Hash| marking.keeps_object(hash) && !erased.contains(hash);
        if self.packs().unwanted(is_kept)?.objects > 0 {
            // It takes a stored tree's files to be stored too, which a crash in `retain` could make untrue.
            disk::remove_all(&self.stat_cache_dir())?;
            disk::sync_dir(&self.cache_dir())?;
        }
        self.retire_replacements(is_kept)?;
        collected.objects = collector.retain(is_kept)?;
        Ok(collected)
    }

    /// The marks outlast the log: a log without them would be a session that nobody removed.
    fn delete(&self, id: SessionId, belongings: &[PathBuf]) -> Result<u64> {
        let mut marker = Marker::place(self, id)?;
        let (marks, mut freed_bytes) = ([self.marks_path(id), self.removal_path(id)], self.forget_head(id)?);
        self.prepare()?;
        for path in belongings.iter().filter(|path| !marks.contains(path)).chain([&self.log_path(id)]) {
            freed_bytes += disk::remove_all(path)?;
        }
        disk::sync_dir(&self.sessions_dir())?;
        for path in &marks {
            freed_bytes += disk::remove_all(path)?;
        }
        marker.published();
        Ok(freed_bytes)
    }

    /// Each session's files and directories, apart from its log.
    fn belongings(&self) -> Result<BTreeMap<SessionId, Vec<PathBuf>>> {
        let mut belongings = BTreeMap::<_, Vec<_>>::new();
        let projects = disk::list(&self.activity_dir())?.into_iter().map(|project| self.activity_dir().join(project));
        for dir in
            [self.sessions_dir(), self.checkpoints_dir(), self.spools_dir(), self.plans_dir(), self.spending_dir()]
                .into_iter()
                .chain(projects)
        {
            for name in disk::list(&dir)? {
                let id = name.split('.').next().and_then(|id| id.parse().ok());
                if let Some(id) = id.filter(|id| self.log_path(*id) != dir.join(&name)) {
                    belongings.entry(id).or_default().push(dir.join(name));
                }
            }
        }
        Ok(belongings)
    }

    /// Unfinished files, and the marks and caches of logs that are gone. Rescued events may be an only copy, and stay.
    fn leftovers(&self, belongings: &BTreeMap<SessionId, Vec<PathBuf>>) -> Result<Vec<PathBuf>> {
        let (mut leftovers, mut dirs) = (Vec::new(), vec![self.sessions_dir(), self.root().join("packs")]);
        for (&id, paths) in belongings {
            if self.has_session(id) {
                dirs.push(self.checkpoint_dir(id));
            } else {
                let disposable = HashSet::from([
                    self.marks_path(id),
                    self.removal_path(id),
                    self.imported_redactions_path(id),
                    self.checkpoint_dir(id),
                    self.spool_dir(id),
                    self.plan_dir(id),
                    self.spending_dir().join(id.as_str()),
                    self.stints_path(id),
                ]);
                let is_disposable =
                    |path: &&PathBuf| disposable.contains(*path) || path.starts_with(self.activity_dir());
                leftovers.extend(paths.iter().filter(is_disposable).cloned());
            }
        }
        for dir in dirs {
            disk::each_abandoned_temp(&dir, |path| {
                leftovers.push(path.to_owned());
                Ok(())
            })?;
        }
        Ok(leftovers)
    }

    fn rows(&self, ids: impl Iterator<Item = SessionId>) -> Vec<CatalogRow> {
        ids.filter_map(|id| self.catalog_row(id)).collect()
    }
}
