//! What the catalog knows of one session.

use std::cmp::Reverse;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::header::path_bytes;
use crate::{Header, Marks, PartOf, Place, Point, Pulled, SessionId, Store, Summary, disk};

const TITLE_CHARS: usize = 200;

/// A session's header, head and marks in one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogRow {
    pub id: SessionId,
    pub name: Option<String>,
    /// At most the first 200 characters.
    pub title: Option<String>,
    /// Empty if the log's header cannot be read.
    pub project: String,
    #[serde(with = "path_bytes")]
    pub cwd: PathBuf,
    pub created_ms: i64,
    pub updated_ms: i64,
    /// Orders the sessions by their last use, whatever the clock did. See [`Store::next_use`].
    pub used_ms: i64,
    pub events: u64,
    pub parent: Option<Point>,
    pub owner: Option<SessionId>,
    pub archived: bool,
    pub removed: bool,
    pub source: Option<String>,
    pub part_of: Option<PartOf>,
    pub hooks: Option<SessionId>,
    pub pulled: Option<Pulled>,
    /// Why the log's ends or the marks could not be read. The other fields then hold what could.
    pub damage: Option<String>,
}

pub(super) type SortKey = (Reverse<(i64, i64)>, SessionId);

impl CatalogRow {
    /// Another agent's, which no event of its owner names.
    pub(super) fn is_subagent(&self) -> bool {
        self.owner.is_some() && self.source.is_some()
    }

    pub(super) fn sort_key(&self) -> SortKey {
        (Reverse((self.used_ms, self.created_ms)), self.id)
    }
}

impl Store {
    /// One session's row, from its log and marks instead of the cache. `None` if there is no such session.
    pub fn catalog_row(&self, id: SessionId) -> Option<CatalogRow> {
        let (head, summary, marks) = (self.head(id), self.summary(id), self.marks(id));
        let damage = summary.as_ref().err().or(marks.as_ref().err()).map(ToString::to_string);
        let Summary { header, events, updated_ms, title } = summary.ok().or_else(|| self.remains(id))?;
        let used_ms = match head {
            Some(head) if head.seq >= events => head.used_ms,
            Some(lagging) => lagging.used_ms.max(updated_ms),
            None => updated_ms,
        };
        let Header { created_ms, project, cwd, parent, owner, source, .. } = header;
        let Marks { name, archived, removed, moved_to, owner: later_owner, part_of, hooks, pulled, .. } =
            marks.unwrap_or_default();
        let Place { project, cwd } = moved_to.unwrap_or(Place { project, cwd });
        let title = title.map(|title| title.trim().chars().take(TITLE_CHARS).collect());
        Some(CatalogRow {
            id,
            name,
            title,
            project,
            cwd,
            created_ms,
            updated_ms,
            used_ms,
            events,
            parent,
            owner: owner.or(later_owner),
            archived,
            removed,
            source,
            part_of,
            hooks,
            pulled,
            damage,
        })
    }

    /// The most that can be said of a log that does not open.
    fn remains(&self, id: SessionId) -> Option<Summary> {
        let modified_ns = |path: PathBuf| disk::modified_ns(&path).ok().flatten();
        let updated_ms = modified_ns(self.log_path(id)).or_else(|| modified_ns(self.head_path(id)))? / 1_000_000;
        let header = self.known_header(id).unwrap_or_else(|| Header::new(id, updated_ms, "", ""));
        Some(Summary { header, events: 0, updated_ms, title: None })
    }
}
