//! Opening another session that a history's events name, in the same store or the same bundle.

use crate::bundle::source_prefix;
use crate::{Error, History, Point, Result, Store};

impl History {
    /// The session that holds `point`, which may go on after it. It reads objects with this one's replacements.
    pub fn named(&self, point: Point) -> Result<Self> {
        let found = match &self.0.store {
            Some(store) => store.holding(point)?.map(|other| other.reading_as(self)),
            None => self.bundled_workers()?.into_iter().find(|worker| worker.has(point)),
        };
        found.ok_or_else(|| Error::NotFound { what: format!("event {} of session {}", point.seq, point.session) })
    }

    /// Whether its chain has that event, under whichever id.
    pub(crate) fn has(&self, point: Point) -> bool {
        self.address(point.seq).is_ok_and(|address| address == point.hash)
    }
}

impl Store {
    fn holding(&self, point: Point) -> Result<Option<History>> {
        let direct = self.log_path(point.session).exists().then(|| self.history(point.session)).transpose()?;
        if let Some(direct) = direct.filter(|direct| direct.has(point)) {
            return Ok(Some(direct));
        }
        // An import takes another id when its own is in use.
        let prefix = source_prefix(point.session);
        let copies =
            self.catalog()?.flatten().filter(|row| row.source.as_ref().is_some_and(|it| it.starts_with(&prefix)));
        Ok(copies.filter_map(|row| self.history(row.id).ok()).find(|copy| copy.has(point)))
    }
}
