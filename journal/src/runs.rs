//! Several logs may tell of one run. One of them stands for it, and the others are marked as its parts.

use std::collections::HashMap;

use crate::{CatalogRow, Result, SessionId, Store};

/// The parts of each run, removed ones too, as one reading of the catalog found them.
pub struct Runs(HashMap<SessionId, Vec<SessionId>>);

impl Runs {
    /// The parts of `whole`, and then `whole`.
    pub fn logs_of(&self, whole: SessionId) -> impl Iterator<Item = SessionId> {
        let parts = self.0.get(&whole).into_iter().flatten().copied();
        parts.filter(move |part| *part != whole).chain([whole])
    }
}

impl Store {
    /// The session that holds the name and the other marks of the run of which `id` is a part. Otherwise `id`.
    pub fn whole_of(&self, id: SessionId) -> SessionId {
        let mut passed = vec![id];
        let mut whole = id;
        while let Some(part) = self.marks(whole).ok().and_then(|marks| marks.part_of)
            && self.has_session(part.whole)
            && !passed.contains(&part.whole)
        {
            whole = part.whole;
            passed.push(whole);
        }
        whole
    }

    pub fn runs(&self) -> Result<Runs> {
        let mut parts = HashMap::<_, Vec<_>>::new();
        for row in self.catalog()?.with_removed() {
            let row = row?;
            if row.part_of.is_some() {
                parts.entry(self.whole_of(row.id)).or_default().push(row.id);
            }
        }
        Ok(Runs(parts))
    }

    /// `None` if another row stands for it.
    pub(crate) fn as_listed(&self, mut row: CatalogRow) -> Option<CatalogRow> {
        if row.source.is_none() {
            return Some(row);
        }
        if let Some(part) = row.part_of.filter(|part| self.has_session(part.whole)) {
            if row.events <= part.through_seq {
                return None;
            }
            let whole = self.marks(part.whole).unwrap_or_default();
            if whole.hooks == Some(row.id) {
                (row.name, row.archived) = (whole.name.or(row.name), whole.archived);
            }
        } else if self.is_overtaken(&row) {
            return None;
        }
        row.owner = row.owner.map(|owner| self.whole_of(owner));
        // To go on from an earlier telling of the same run is no branch.
        while let Some(parent) = row.parent.filter(|parent| self.whole_of(parent.session) == row.id) {
            let earlier = self.header(parent.session).ok().and_then(|header| header.parent);
            row.parent = earlier.filter(|earlier| earlier.seq < parent.seq);
        }
        Some(row)
    }

    /// Whether the hooks have gone on since the session was made, so that their log stands for the run meanwhile.
    fn is_overtaken(&self, whole: &CatalogRow) -> bool {
        let Some(hooks) = whole.hooks.and_then(|id| self.catalog_row(id)) else { return false };
        !hooks.removed && hooks.part_of.is_some_and(|part| part.whole == whole.id && hooks.events > part.through_seq)
    }
}
