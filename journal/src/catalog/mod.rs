//! The list of sessions, the last used first: a cache of what their logs, heads and marks say.
//!
//! A row is trusted unless its session has a marker. Logs that were added or deleted by hand show in the sessions
//! directory's modification time.

mod marker;
mod row;
mod tables;

use std::collections::HashSet;
use std::path::PathBuf;

pub(crate) use marker::Marker;
pub use row::CatalogRow;
use row::SortKey;
use tables::{Changes, Rows, Tables};

use crate::disk::{self, Access, File};
use crate::{Result, SessionId, Store};

/// When the sessions directory last changed, if there is one.
type Stamp = Option<i64>;

fn stamp(store: &Store) -> Result<Stamp> {
    disk::modified_ns(&store.sessions_dir())
}

/// Rows from newest to oldest, decoded as they are asked for.
pub struct Catalog {
    store: Store,
    rows: Rows,
    last: Option<SortKey>,
    with_removed: bool,
    with_parts: bool,
}

/// The tables, and what must be laid over them to make them true.
struct Update {
    tables: Option<Tables>,
    changes: Changes,
    stamp: Stamp,
}

impl Store {
    /// Every session that is not removed, workers and archived ones included, and each run of another agent once.
    /// Works on a read-only store.
    pub fn catalog(&self) -> Result<Catalog> {
        self.catalog_of(|tables| tables)
    }

    /// The rows of [`Self::catalog`] that are other agents' subagents, at no cost for the rest.
    pub fn subagents(&self) -> Result<Vec<CatalogRow>> {
        let rows = self.catalog_of(Tables::of_subagents)?;
        rows.filter(|row| row.as_ref().map_or(true, CatalogRow::is_subagent)).collect()
    }

    fn catalog_of(&self, part: fn(Tables) -> Tables) -> Result<Catalog> {
        let rows = self.catalog_rows(part)?;
        Ok(Catalog { store: self.for_one_pass(), rows, last: None, with_removed: false, with_parts: false })
    }

    /// Reads every log's ends again, and replaces all that the catalog held.
    pub(crate) fn rebuild_catalog(&self) -> Result<()> {
        let _lock = self.lock_catalog()?;
        self.save(&self.update(None, Vec::new(), stamp(self)?, false)?)
    }

    fn catalog_rows(&self, part: fn(Tables) -> Tables) -> Result<Rows> {
        let now = stamp(self)?;
        if !self.is_in_use() {
            return Ok(Box::new(std::iter::empty()));
        }
        // Markers first: one is removed only after the tables have its row.
        let (marked, abandoned) = marker::survey(self)?;
        let mut tables = Tables::open(&self.catalog_dir());
        let current = |tables: &Option<Tables>| tables.as_ref().is_some_and(|tables| tables.stamp() == now);
        let lock = if current(&tables) && abandoned.is_empty() { None } else { self.lock_catalog().ok() };
        if lock.is_some() {
            tables = Tables::open(&self.catalog_dir());
        }
        let complete = current(&tables);
        let update = self.update(tables, marked, now, complete)?;
        if lock.is_some() && self.save(&update).is_ok() {
            for marker in &abandoned {
                drop(disk::remove(marker.path()));
            }
        }
        Ok(update.changes.over(update.tables.map(part).as_ref()))
    }

    fn rebuilt_rows(&self) -> Result<Rows> {
        let lock = self.lock_catalog();
        let update = self.update(None, Vec::new(), stamp(self)?, false)?;
        // The listing is right whether or not it can be kept.
        let _ = lock.and_then(|_lock| self.save(&update));
        Ok(update.changes.over(None))
    }

    /// Takes in one session, whose writer moved the directory's stamp from `before` to `after`.
    fn take_into_catalog(&self, id: SessionId, before: Stamp, after: Stamp) -> Result<()> {
        let _lock = self.lock_catalog()?;
        let tables = Tables::open(&self.catalog_dir());
        let stamp = match tables.as_ref().map(Tables::stamp) {
            Some(kept) if kept == before => after,
            Some(kept) => kept,
            None => stamp(self)?,
        };
        self.save(&self.update(tables, vec![id], stamp, true)?)
    }

    /// Reads the logs of `ids`, and of any that the tables lack or list wrongly unless they are known to be `complete`.
    fn update(
        &self,
        mut tables: Option<Tables>,
        mut ids: Vec<SessionId>,
        stamp: Stamp,
        complete: bool,
    ) -> Result<Update> {
        if !complete || tables.is_none() {
            let listed = tables.as_ref().and_then(|tables| tables.rows().map(|row| Some(row.ok()?.id)).collect());
            tables = tables.filter(|_| listed.is_some());
            let listed: HashSet<_> = listed.unwrap_or_default();
            let logs: HashSet<_> = self.log_ids()?.into_iter().collect();
            ids.extend(listed.symmetric_difference(&logs));
            ids.extend(self.head_ids()?.into_iter().filter(|id| !logs.contains(id)));
        }
        let pass = self.for_one_pass();
        Ok(Update { tables, changes: Changes::read(ids, |id| pass.catalog_row(id)), stamp })
    }

    fn save(&self, update: &Update) -> Result<()> {
        let dir = self.catalog_dir();
        match update.changes.clone().save(&dir, update.tables.as_ref(), update.stamp) {
            Err(crate::Error::Damaged { .. }) if update.tables.is_some() => {
                self.save(&self.update(None, Vec::new(), stamp(self)?, false)?)
            }
            other => other,
        }
    }

    fn catalog_dir(&self) -> PathBuf {
        self.cache_dir().join("catalog")
    }

    fn lock_catalog(&self) -> Result<File> {
        disk::lock(&self.catalog_dir().join("lock"), Access::Exclusive)
    }
}

impl Catalog {
    /// Lists every log, as it is marked: parts and removed sessions too.
    pub fn with_removed(self) -> Self {
        Self { with_removed: true, ..self.with_parts() }
    }

    /// Lists each log of a run on its own.
    pub fn with_parts(self) -> Self {
        Self { with_parts: true, ..self }
    }

    /// A corrupt page is met only when it is reached. The listing then goes on from the logs.
    fn next_row(&mut self) -> Result<Option<CatalogRow>> {
        if let Ok(row) = self.rows.next().transpose() {
            return Ok(row);
        }
        self.rows = Box::new(std::iter::empty());
        self.rows = self.store.rebuilt_rows()?;
        let last = self.last;
        self.rows.find(|row| !row.as_ref().is_ok_and(|row| Some(row.sort_key()) <= last)).transpose()
    }
}

impl Iterator for Catalog {
    type Item = Result<CatalogRow>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let row = match self.next_row().transpose()? {
                Ok(row) => row,
                Err(error) => return Some(Err(error)),
            };
            self.last = Some(row.sort_key());
            // The cause may have passed: a permission, or a jar too old for the log.
            let row = if row.damage.is_some() { self.store.catalog_row(row.id) } else { Some(row) };
            let Some(row) = row.filter(|row| self.with_removed || !row.removed) else { continue };
            if let Some(row) = if self.with_parts { Some(row) } else { self.store.as_listed(row) } {
                return Some(Ok(row));
            }
        }
    }
}
