//! Fills a page from the candidates, so that no one session takes it all, and reads each hit's text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use jar_journal::{CatalogRow, Store};
use jar_session::{Result, Session};
use rayon::prelude::*;

use super::rank::{Candidate, Scored, name_for};
use super::snippet::meet;
use super::texts::searchable;
use super::{Found, Hit, Query};
use crate::filter::Credits;
use crate::rfc3339;

/// A session gets more hits than these only when no other has any left.
const FAIR_HITS: usize = 3;
/// Each further hit of a session counts for this share of its score.
const FADING: f32 = 0.7;

/// Greater is better. Scores are not negative, so their bits are in their order. Of equals, the newer comes first.
type Standing = (u32, Reverse<usize>, u64);

fn standing(candidate: &Candidate, share: f32) -> Standing {
    ((candidate.score * share).to_bits(), Reverse(candidate.place), candidate.seq.unwrap_or(u64::MAX))
}

/// What one session and its workers have. Candidates are made only for the few lists that reach the page.
struct List<'a> {
    /// Empty once they are made.
    scored: Vec<Scored<'a>>,
    /// The best is last.
    candidates: Vec<Candidate>,
    taken: usize,
}

pub(super) struct Page<'a> {
    store: &'a Store,
    query: &'a Query,
    rows: &'a [CatalogRow],
    /// The sessions that read otherwise than they are stored, by place.
    views: &'a BTreeMap<usize, Session>,
    lists: Vec<List<'a>>,
    /// For each list, whether it is within its fair share, the standing of its best, and its number.
    next: BinaryHeap<(bool, Standing, usize)>,
    fair_hits: usize,
    credits: BTreeMap<usize, Option<Credits<'a>>>,
    problems: Vec<String>,
}

impl<'a> Page<'a> {
    pub(super) fn new(
        store: &'a Store,
        query: &'a Query,
        rows: &'a [CatalogRow],
        views: &'a BTreeMap<usize, Session>,
    ) -> Self {
        let (lists, next, fair_hits, credits, problems) = Default::default();
        Self { store, query, rows, views, lists, next, fair_hits, credits, problems }
    }

    pub(super) fn fill(mut self, lists: Vec<Vec<Scored<'a>>>, limit: usize) -> Found {
        self.fair_hits = if self.query.is_exact { usize::MAX } else { FAIR_HITS.min(limit.div_ceil(2)) };
        for scored in lists.into_iter().filter(|scored| !scored.is_empty()) {
            self.lists.push(List { scored, candidates: Vec::new(), taken: 0 });
            self.offer(self.lists.len() - 1);
        }
        let mut hits = Vec::new();
        while hits.len() < limit && !self.next.is_empty() {
            let mut by_session = BTreeMap::<usize, Vec<_>>::new();
            for order in hits.len()..limit {
                let Some(candidate) = self.take() else { break };
                by_session.entry(candidate.place).or_default().push((order, candidate.seq));
            }
            hits.extend(self.read(Vec::from_iter(by_session)));
        }
        self.problems.sort();
        self.problems.dedup();
        Found { hits, problems: self.problems }
    }

    fn offer(&mut self, number: usize) {
        let List { scored, candidates, taken } = &self.lists[number];
        let foreseen = scored.iter().filter_map(|scored| scored.best.as_ref());
        let best = foreseen.chain(candidates.last()).max_by_key(|candidate| standing(candidate, 1.0));
        if let Some(best) = best
            && self.query.per_session.is_none_or(|most| *taken < most)
        {
            let share = FADING.powi((*taken).min(FAIR_HITS) as i32);
            self.next.push((*taken < self.fair_hits, standing(best, share), number));
        }
    }

    fn take(&mut self) -> Option<Candidate> {
        loop {
            let (_, _, number) = self.next.pop()?;
            let List { scored, candidates, taken } = &mut self.lists[number];
            let best = candidates.pop();
            if best.is_some() {
                *taken += 1;
            } else {
                let mut candidates = Vec::new();
                for scored in std::mem::take(scored) {
                    scored.add_candidates(self.query, &mut candidates);
                }
                candidates.retain(|candidate| self.admits(candidate));
                candidates.sort_unstable_by_key(|candidate| standing(candidate, 1.0));
                self.lists[number].candidates = candidates;
            }
            self.offer(number);
            if best.is_some() {
                return best;
            }
        }
    }

    fn admits(&mut self, candidate: &Candidate) -> bool {
        let (query, row) = (self.query, &self.rows[candidate.place]);
        let Some(among) = query.among.as_ref().filter(|among| among.tells_events_apart()) else { return true };
        let credits = self.credits.entry(candidate.place).or_insert_with(|| {
            let credits = Session::open(self.store, row.id).and_then(|session| among.credits(&session));
            credits.map_err(|error| self.problems.push(error.to_string())).ok()
        });
        credits.as_ref().is_some_and(|credits| credits.admits(candidate.seq.unwrap_or(row.events)))
    }

    /// Decompressing is most of the work, so sessions are read side by side.
    fn read(&mut self, by_session: Vec<(usize, Vec<Wanted>)>) -> Vec<Hit> {
        let (store, query, rows, views) = (self.store, self.query, self.rows, self.views);
        let read = |(place, wanted): &(usize, Vec<Wanted>)| -> Result<Vec<(usize, Hit)>> {
            let row = &rows[*place];
            let session = views.get(place).cloned().map_or_else(|| Session::open(store, row.id), Ok)?;
            let mut hits = Vec::new();
            for (order, seq) in wanted {
                hits.extend(confirm(&session, row, *seq, query)?.map(|hit| (*order, hit)));
            }
            Ok(hits)
        };
        let mut hits = BTreeMap::new();
        for found in by_session.par_iter().map(read).collect::<Vec<_>>() {
            match found {
                Ok(found) => hits.extend(found),
                Err(error) => self.problems.push(error.to_string()),
            }
        }
        hits.into_values().collect()
    }
}

/// A hit's place on the page, and its event.
type Wanted = (usize, Option<u64>);

/// `None` if the text does not bear the index out.
fn confirm(session: &Session, row: &CatalogRow, seq: Option<u64>, query: &Query) -> Result<Option<Hit>> {
    let (time_ms, kind, text, tool) = match seq {
        None => (row.updated_ms, "title".to_owned(), name_for(query, row).unwrap_or_default(), None),
        Some(seq) => {
            let Some(recorded) = session.events(seq..=seq)?.pop() else { return Ok(None) };
            let Some(found) = searchable(session, &recorded) else { return Ok(None) };
            (recorded.time_ms, recorded.event.kind().to_owned(), found.text, found.tool)
        }
    };
    let seq = seq.unwrap_or(row.events);
    Ok(meet(&query.clauses, &text).map(|met| Hit {
        reference: format!("{}@{seq}", row.id),
        session: row.id,
        owner: row.owner,
        seq,
        time: rfc3339(time_ms),
        agent: row.source.as_deref().and_then(|source| source.split(':').next()).unwrap_or("jar").into(),
        title: row.title.clone(),
        kind,
        tool,
        snippet: met.snippet(&text),
    }))
}
