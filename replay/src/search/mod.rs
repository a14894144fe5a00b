//! Search across sessions. The index finds and ranks the events, and their text confirms each hit.

mod clauses;
mod files;
mod page;
mod rank;
mod rows;
mod shard;
mod snippet;
mod texts;
mod words;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use clauses::Clause;
use jar_journal::{CatalogRow, Contents, SessionId, Shard, Shards, Store};
use jar_reducers::limits::MAX_QUERY_BYTES;
use jar_session::{Error, Result, Session};
use page::Page;
use rank::Source;
use rayon::prelude::*;
use serde::Serialize;
use shard::{FORMAT, Reader, bytes_of, new_draft};
pub(crate) use texts::contents;

use crate::filter::Selection;

/// A shard may be damaged, or deleted by another process while it is asked for. After so many tries the logs answer.
const TRIES: usize = 3;

/// Makes the session that a reader may see.
pub type View = Arc<dyn Fn(Session) -> Result<Session> + Send + Sync>;

#[derive(Clone)]
pub struct Query {
    clauses: Vec<Clause>,
    is_exact: bool,
    /// Only this tool's calls and results.
    pub tool: Option<String>,
    /// Only in sessions with a call that names this path.
    pub file: Option<String>,
    pub since_ms: Option<i64>,
    pub until_ms: Option<i64>,
    /// Only the sessions and events that it admits.
    pub among: Option<Arc<Selection>>,
    /// At most so many hits of one session, its workers included.
    pub per_session: Option<usize>,
    /// Each hit is found, scored and cut from this view of its session, so that nobody can probe for what the view
    /// lacks. Names are then not searched. [`Hit::title`] is as it is stored.
    pub view: Option<View>,
}

#[derive(Debug, derive_more::Display)]
pub enum BadQuery {
    #[display("there is no word to search for")]
    NoWord,
    #[display("the query is longer than {MAX_QUERY_BYTES} bytes")]
    TooLong,
}

impl BadQuery {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::NoWord => "give letters or digits",
            Self::TooLong => "give only its most telling words",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    #[serde(rename = "ref")]
    pub reference: String,
    pub session: SessionId,
    /// The session whose worker this is.
    pub owner: Option<SessionId>,
    pub seq: u64,
    pub time: String,
    pub agent: String,
    pub title: Option<String>,
    /// The event's, or `title` for the session's name.
    pub kind: String,
    pub tool: Option<String>,
    pub snippet: String,
}

/// What was found, and why some sessions could not be searched.
pub struct Found {
    pub hits: Vec<Hit>,
    pub problems: Vec<String>,
}

impl Query {
    /// Words or a question, `prefix*`, and phrases in double quotes. The best hit comes first.
    pub fn parse(text: &str) -> Result<Self, BadQuery> {
        Self::new(text, false)
    }

    /// Words and phrases that must all occur as they are typed. The newest hit comes first.
    pub fn exact(text: &str) -> Result<Self, BadQuery> {
        Self::new(text, true)
    }

    fn new(text: &str, is_exact: bool) -> Result<Self, BadQuery> {
        if text.len() > MAX_QUERY_BYTES {
            return Err(BadQuery::TooLong);
        }
        let clauses = if is_exact { clauses::exact(text) } else { clauses::ranked(text) };
        if clauses.is_empty() {
            return Err(BadQuery::NoWord);
        }
        let (tool, file, since_ms, until_ms, among, per_session, view) = Default::default();
        Ok(Self { clauses, is_exact, tool, file, since_ms, until_ms, among, per_session, view })
    }

    fn is_in_time(&self, time_ms: i64) -> bool {
        self.since_ms.is_none_or(|since| time_ms >= since) && self.until_ms.is_none_or(|until| time_ms < until)
    }
}

/// The first `limit` hits in the sessions that are `wanted`. It holds no lock and no file afterwards.
pub fn search(
    store: &Store,
    query: &Query,
    mut wanted: impl FnMut(&CatalogRow) -> bool,
    limit: usize,
) -> Result<Found> {
    let may_match = |row: &CatalogRow| {
        query.since_ms.is_none_or(|ms| row.updated_ms >= ms)
            && query.among.as_ref().is_none_or(|among| among.admits_by_commit(row))
    };
    let index = store.shards(FORMAT, new_draft, &mut |row| may_match(row) && wanted(row))?;
    Search { store, query, index: &index, limit }.run()
}

struct Search<'a> {
    store: &'a Store,
    query: &'a Query,
    index: &'a Shards,
    limit: usize,
}

/// The numbers of the shards that could not be read.
type Damaged = Vec<u64>;

impl Search<'_> {
    fn run(&self) -> Result<Found> {
        let mut damaged = HashSet::new();
        for tried in 0..=TRIES {
            let (shards, unreadable) =
                if tried < TRIES { self.index.catch_up(&damaged) } else { self.index.in_memory() };
            match open(shards).and_then(|sources| self.through_views(sources)) {
                Ok(mut found) => {
                    found.problems.extend(unreadable.iter().map(ToString::to_string));
                    return Ok(found);
                }
                Err(numbers) => damaged.extend(numbers),
            }
        }
        Err(Error::failed("the index cannot be read, though it was made afresh", "report this as a bug in jar"))
    }

    /// A session that reaches the page and reads otherwise in its view is indexed again from that, until none is left.
    fn through_views(&self, mut sources: Vec<Source>) -> Result<Found, Damaged> {
        let (rows, mut views) = (self.index.sessions(), BTreeMap::new());
        let (mut seen, mut problems) = (HashSet::new(), Vec::new());
        loop {
            let mut found = self.page(&sources, &views)?;
            let Some(view) = &self.query.view else { return Ok(found) };
            let unseen: HashSet<_> = found.hits.iter().map(|hit| hit.session).filter(|id| seen.insert(*id)).collect();
            let mut is_settled = true;
            for (place, row) in rows.iter().enumerate().filter(|(_, row)| unseen.contains(&row.id)) {
                let viewed = Session::open(self.store, row.id).and_then(|session| view(session));
                if viewed.as_ref().is_ok_and(|session| !session.history().has_redactions()) {
                    continue;
                }
                is_settled = false;
                for source in &mut sources {
                    source.parts.retain(|(owner, _)| *owner != place);
                }
                match viewed.and_then(|session| Ok((self.shard_of(&session, place)?, session))) {
                    Ok((shard, session)) => {
                        sources.extend(open(Vec::from_iter(shard))?);
                        views.insert(place, session);
                    }
                    Err(error) => problems.push(error.to_string()),
                }
            }
            if is_settled {
                found.problems.extend(problems);
                return Ok(found);
            }
        }
    }

    fn shard_of(&self, session: &Session, place: usize) -> Result<Option<Shard>> {
        let mut draft = new_draft();
        draft.add(session.history(), self.index.first_seq(&self.index.sessions()[place])..=session.head_seq())?;
        if draft.documents() == 0 {
            return Ok(None);
        }
        let parts = vec![(place, 0..draft.documents())];
        Ok(Some(Shard { number: 0, contents: Contents::Memory(draft.finish()), parts }))
    }

    fn page(&self, sources: &[Source], views: &BTreeMap<usize, Session>) -> Result<Found, Damaged> {
        let rows = self.index.sessions();
        let each = sources.par_iter().map(|source| source.matches(self.query).map_err(|_| source.number));
        let mut matches = Vec::from_iter(all_read(each.collect())?.into_iter().flatten());
        matches.extend(rank::in_names(self.query, rows));
        Ok(Page::new(self.store, self.query, rows, views).fill(rank::rank(self.query, rows, matches), self.limit))
    }
}

fn open(shards: Vec<Shard>) -> Result<Vec<Source>, Damaged> {
    let open = |Shard { number, contents, parts }| -> Result<Source, u64> {
        let reader = bytes_of(contents).and_then(|bytes| Reader::open(&bytes)).map_err(|_| number)?;
        Ok(Source { number, reader, parts })
    };
    all_read(shards.into_par_iter().map(open).collect())
}

fn all_read<T>(outcomes: Vec<Result<T, u64>>) -> Result<Vec<T>, Damaged> {
    let damaged = Damaged::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err().copied()));
    if damaged.is_empty() { Ok(outcomes.into_iter().flatten().collect()) } else { Err(damaged) }
}
