//! The catalog on disk: a large table that is seldom rewritten, and a small one of recent changes that overrides it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{CatalogRow, Stamp};
use crate::disk::{self, Temp};
use crate::source::Source;
use crate::{Result, SessionId, block};

const BASE: &str = "base.1";
const RECENT: &str = "recent.1";
/// It changes with the fields of a row, which carry no names. Tables of another layout are replaced, and so hold on to
/// no title that has been erased since.
const LAYOUT: u32 = 5;
const PAGE_ROWS: usize = 16;
const MAX_RECENT_ROWS: usize = 128;

pub(super) type Rows = Box<dyn Iterator<Item = Result<CatalogRow>> + Send>;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Head {
    layout: u32,
    /// Pairs a recent table with the base that it was written for.
    generation: String,
    stamp: Stamp,
    /// The sessions whose rows in the base no longer count, end to end and sorted.
    #[serde(with = "serde_bytes")]
    overridden: Vec<u8>,
    pages: usize,
    /// Their length, and how many more follow that repeat the rows of subagents.
    pages_bytes: u64,
    subagent_pages: usize,
}

/// A head, then pages of rows from newest to oldest.
#[derive(Clone)]
struct Table {
    source: Source,
    head: Head,
    first_page: u64,
}

impl Table {
    fn open(path: &Path) -> Option<Self> {
        let source = Source::open(path).ok()??;
        let (head, first_page) = block::read::<Head>(&source, 0).ok()?;
        (head.layout == LAYOUT).then_some(Self { source, head, first_page })
    }

    fn rows(&self) -> Rows {
        let (source, mut offset) = (self.source.clone(), self.first_page);
        Box::new((0..self.head.pages).flat_map(move |_| {
            let (rows, error) = match block::read::<Vec<CatalogRow>>(&source, offset) {
                Ok((rows, next)) => {
                    offset = next;
                    (rows, None)
                }
                Err(error) => (Vec::new(), Some(Err(error))),
            };
            rows.into_iter().map(Ok).chain(error)
        }))
    }

    /// Not synced: whatever a power cut does to it fails a checksum, and the catalog is rebuilt.
    fn write(path: &Path, head: &Head, rows: &[CatalogRow]) -> Result<()> {
        let subagents: Vec<_> = rows.iter().filter(|row| row.is_subagent()).collect();
        let (pages, subagent_pages) = (rows.chunks(PAGE_ROWS), subagents.chunks(PAGE_ROWS));
        let mut head = Head { pages: pages.len(), subagent_pages: subagent_pages.len(), ..head.clone() };
        let all: Vec<_> = pages.flat_map(|page| block::encode_compact(&page)).collect();
        head.pages_bytes = all.len() as u64;
        let mut bytes = [block::encode_compact(&head), all].concat();
        subagent_pages.for_each(|page| bytes.extend(block::encode_compact(&page)));
        let temp = Temp::create(disk::parent(path))?;
        temp.file().write_at(0, &bytes)?;
        disk::rename(temp.file().path(), path)
    }
}

pub(super) struct Tables {
    base: Table,
    recent: Table,
}

impl Tables {
    /// `None` if they are missing, corrupt, or in the middle of being replaced.
    pub(super) fn open(dir: &Path) -> Option<Self> {
        let (base, recent) = (Table::open(&dir.join(BASE))?, Table::open(&dir.join(RECENT))?);
        (base.head.generation == recent.head.generation).then_some(Self { base, recent })
    }

    /// For reading only.
    pub(super) fn of_subagents(mut self) -> Self {
        for table in [&mut self.base, &mut self.recent] {
            table.first_page = table.first_page.saturating_add(table.head.pages_bytes);
            table.head.pages = table.head.subagent_pages;
        }
        self
    }

    pub(super) fn stamp(&self) -> Stamp {
        self.recent.head.stamp
    }

    pub(super) fn rows(&self) -> Rows {
        overlay(self.base.rows(), self.overridden().to_vec(), self.recent.rows())
    }

    fn overridden(&self) -> &[IdBytes] {
        self.recent.head.overridden.as_chunks().0
    }
}

type IdBytes = [u8; SessionId::LEN];

/// The rows of some sessions, just read from their logs.
#[derive(Clone)]
pub(super) struct Changes {
    /// Sorted. Those without a row have gone.
    ids: Vec<IdBytes>,
    rows: Vec<CatalogRow>,
}

impl Changes {
    pub(super) fn read(mut ids: Vec<SessionId>, row: impl Fn(SessionId) -> Option<CatalogRow>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        let mut rows: Vec<_> = ids.iter().copied().filter_map(row).collect();
        rows.sort_unstable_by_key(CatalogRow::sort_key);
        Self { ids: ids.iter().map(|id| *id.as_bytes()).collect(), rows }
    }

    pub(super) fn over(self, tables: Option<&Tables>) -> Rows {
        self.over_rows(tables.map_or_else(|| Box::new(std::iter::empty()), Tables::rows))
    }

    fn over_rows(self, old: Rows) -> Rows {
        overlay(old, self.ids, Box::new(self.rows.into_iter().map(Ok)))
    }

    /// Rewrites only the recent table, while it has room. The caller holds the catalog's lock.
    pub(super) fn save(self, dir: &Path, tables: Option<&Tables>, stamp: Stamp) -> Result<()> {
        if let Some(tables) = tables {
            let mut ids = [tables.overridden(), &self.ids].concat();
            ids.sort_unstable();
            ids.dedup();
            if ids.len() <= MAX_RECENT_ROWS {
                let head = Head { stamp, overridden: ids.into_flattened(), ..tables.recent.head.clone() };
                let rows: Vec<_> = self.over_rows(tables.recent.rows()).collect::<Result<_>>()?;
                return Table::write(&dir.join(RECENT), &head, &rows);
            }
        }
        disk::reclaim_temps(dir)?;
        let head = Head { layout: LAYOUT, generation: disk::unique_name(dir)?, stamp, ..Head::default() };
        Table::write(&dir.join(BASE), &head, &self.over(tables).collect::<Result<Vec<_>>>()?)?;
        Table::write(&dir.join(RECENT), &head, &[])
    }
}

/// Merges two sorted runs, leaving the `overridden` sessions out of the old one. An error comes out at once.
fn overlay(old: Rows, overridden: Vec<IdBytes>, new: Rows) -> Rows {
    let counts = move |row: &CatalogRow| overridden.binary_search(row.id.as_bytes()).is_err();
    let mut old = old.filter(move |row| row.as_ref().map_or(true, &counts)).peekable();
    let mut new = new.peekable();
    let key = |row: &Result<CatalogRow>| row.as_ref().ok().map(CatalogRow::sort_key);
    Box::new(std::iter::from_fn(move || match (old.peek(), new.peek()) {
        (Some(older), Some(newer)) if key(newer) < key(older) => new.next(),
        (Some(_), _) => old.next(),
        (None, _) => new.next(),
    }))
}
