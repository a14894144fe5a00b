//! Scores: BM25 of an event, plus half that of its session as a whole, times the session's recency.
//!
//! Every figure comes from the events that were asked about, so no score depends on how they lie in shards, on what
//! else the index holds, or on the clock.

use std::collections::HashMap;
use std::ops::Range;

use jar_journal::CatalogRow;
use jar_reducers::state::alias::alias;
use rayon::prelude::*;

use super::Query;
use super::clauses::{Need, Pattern, whole_words};
use super::shard::{OCCURRENCE, Reader, Unreadable};
use super::snippet::meet;
use super::texts::Sort;

/// BM25's k1 and b, and the usual length: in words for an event, and in events for a session.
const EVENT: Curve = Curve { saturation: 1.2, by_length: 0.75, usual_length: 120.0 };
const SESSION: Curve = Curve { saturation: 1.2, by_length: 0.75, usual_length: 100.0 };
const SESSION_SHARE: f32 = 0.5;
const NAME_STRENGTH: f32 = 2.0;
/// The newest session counts for this much more than a very old one. The gain halves every 30 days.
const RECENCY_GAIN: f32 = 0.25;
const HALF_LIFE_MS: f32 = 30.0 * 24.0 * 3_600_000.0;
/// Strengths are summed as whole numbers of this, so that the order of a sum does not matter.
const GRAIN: f32 = 1.0 / 1024.0;
/// Workers within workers. It only ends a circle.
const MAX_OWNERS: usize = 16;

struct Curve {
    saturation: f32,
    by_length: f32,
    usual_length: f32,
}

impl Curve {
    fn at(&self, count: f32, length: f32) -> f32 {
        let dilution = 1.0 - self.by_length + self.by_length * length / self.usual_length;
        count * (self.saturation + 1.0) / (count + self.saturation * dilution)
    }
}

/// What people said tells most of what a session was about, and what a tool printed least.
fn weight(sort: Sort) -> f32 {
    match sort {
        Sort::Prompt | Sort::Note => 1.0,
        Sort::Answer => 0.8,
        Sort::Call | Sort::Diff | Sort::Command => 0.55,
        Sort::Output => 0.4,
    }
}

fn rarity(having: u64, all: u64) -> f32 {
    (1.0 + (all.saturating_sub(having) as f32 + 0.5) / (having as f32 + 0.5)).ln()
}

/// A shard, and the documents of it that count, each range with the place of its session.
pub(super) struct Source {
    pub number: u64,
    pub reader: Reader,
    pub parts: Vec<(usize, Range<u32>)>,
}

/// What the query meets in consecutive documents of one session, or in its name.
pub(super) struct Matches<'a> {
    place: usize,
    /// `None` for a name.
    reader: Option<&'a Reader>,
    documents: Range<u32>,
    /// For each clause, the documents that meet it, and how strongly.
    clauses: Vec<Vec<(u32, f32)>>,
    names_file: bool,
}

impl Source {
    pub(super) fn matches(&self, query: &Query) -> Result<Vec<Matches<'_>>, Unreadable> {
        let reader = &self.reader;
        if self.parts.iter().any(|(_, documents)| documents.end > reader.documents()) {
            return Err(Unreadable);
        }
        let of_tool = query.tool.as_deref().map(|name| reader.of_tool(name)).transpose()?;
        let has_dates = query.since_ms.is_some() || query.until_ms.is_some();
        let admits = |document: u32, sort: Sort| {
            (!query.is_exact || matches!(sort, Sort::Prompt | Sort::Answer | Sort::Call | Sort::Output))
                && of_tool.as_ref().is_none_or(|of_tool| of_tool[document as usize])
                && (!has_dates || query.is_in_time(reader.time_ms(document)))
        };
        let path = Some(whole_words(query.file.as_deref().unwrap_or_default())).filter(|words| !words.is_empty());
        let naming = path.map(|words| reader.counts(&[Pattern::Phrase(words)])).transpose()?;
        let mut all = Vec::new();
        for (place, documents) in &self.parts {
            let names_file = naming.as_ref().is_none_or(|counts| {
                counted(counts, documents).any(|(document, _)| reader.sort(document) == Sort::Call)
            });
            let (place, documents) = (*place, documents.clone());
            all.push(Matches { place, reader: Some(reader), documents, clauses: Vec::new(), names_file });
        }
        for clause in &query.clauses {
            let counts = reader.counts(&clause.patterns)?;
            for matches in &mut all {
                let mut met = Vec::new();
                for (document, count) in counted(&counts, &matches.documents) {
                    let sort = reader.sort(document);
                    if admits(document, sort) {
                        let strength = EVENT.at(count as f32 / OCCURRENCE as f32, reader.words(document) as f32);
                        met.push((document, weight(sort) * strength));
                    }
                }
                matches.clauses.push(met);
            }
        }
        Ok(all)
    }
}

fn counted<'a>(counts: &'a [u32], documents: &Range<u32>) -> impl Iterator<Item = (u32, u32)> + use<'a> {
    let own = counts.get(documents.start as usize..documents.end as usize).unwrap_or_default();
    documents.clone().zip(own.iter().copied()).filter(|(_, count)| *count > 0)
}

/// The words of an alias mean nothing, so it counts only where the query has it whole.
pub(super) fn name_for(query: &Query, row: &CatalogRow) -> Option<String> {
    let alias = alias(row.id.as_str());
    let whole = Pattern::Compound(whole_words(&alias));
    if query.clauses.iter().any(|clause| clause.patterns.contains(&whole)) { Some(alias) } else { row.name.clone() }
}

/// A name can change while the log stays the same, so it is not in the index. A title is the start of a prompt.
pub(super) fn in_names(query: &Query, rows: &[CatalogRow]) -> Vec<Matches<'static>> {
    let mut all = Vec::new();
    if query.is_exact || query.tool.is_some() || query.view.is_some() {
        return all;
    }
    for (place, row) in rows.iter().enumerate().filter(|(_, row)| query.is_in_time(row.updated_ms)) {
        if let Some(met) = name_for(query, row).and_then(|name| meet(&query.clauses, &name)) {
            let list = |is_met| if is_met { vec![(0, NAME_STRENGTH)] } else { Vec::new() };
            let clauses = met.clauses.into_iter().map(list).collect();
            all.push(Matches { place, reader: None, documents: 0..1, clauses, names_file: query.file.is_none() });
        }
    }
    all
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub score: f32,
    pub place: usize,
    /// `None` for the session's name.
    pub seq: Option<u64>,
}

/// A session with its workers.
#[derive(Clone, Default)]
struct Family {
    events: u64,
    updated_ms: i64,
    /// For each clause, in grains. Empty if it meets none.
    strengths: Vec<u64>,
}

/// For each session, the place of the topmost of its owners that is among them.
fn heads_of_families(rows: &[CatalogRow]) -> Vec<usize> {
    let places: HashMap<_, _> = rows.iter().enumerate().map(|(place, row)| (row.id, place)).collect();
    let owner = |place: &usize| places.get(&rows[*place].owner?).copied();
    let head = |place| std::iter::successors(Some(place), owner).take(MAX_OWNERS).last().unwrap_or(place);
    (0..rows.len()).map(head).collect()
}

/// The candidates, in a list for each place. Those of a worker are in its owner's, unless the query is exact.
pub(super) fn rank(query: &Query, rows: &[CatalogRow], mut all: Vec<Matches<'_>>) -> Vec<Vec<Candidate>> {
    let mut names_file = vec![false; rows.len()];
    for matches in &all {
        names_file[matches.place] |= matches.names_file;
    }
    all.retain(|matches| names_file[matches.place]);
    let heads = if query.is_exact { Vec::from_iter(0..rows.len()) } else { heads_of_families(rows) };
    let (mut families, mut events_having) = (vec![Family::default(); rows.len()], vec![0; query.clauses.len()]);
    for matches in &all {
        let family = &mut families[heads[matches.place]];
        family.events += matches.documents.len() as u64;
        family.updated_ms = family.updated_ms.max(rows[matches.place].updated_ms);
        for (clause, met) in matches.clauses.iter().enumerate().filter(|(_, met)| !met.is_empty()) {
            events_having[clause] += met.len() as u64;
            family.strengths.resize(query.clauses.len(), 0);
            family.strengths[clause] +=
                met.iter().map(|(_, strength)| u64::from((strength / GRAIN) as u32)).sum::<u64>();
        }
    }
    let weights = weights(&families, &events_having);
    let newest_ms = families.iter().map(|family| family.updated_ms).max().unwrap_or_default();
    let score = |matches: &Matches<'_>| {
        let family = &families[heads[matches.place]];
        let of_clause =
            |(grains, weight): (&u64, &f32)| weight * SESSION.at(*grains as f32 * GRAIN, family.events as f32);
        let of_session: f32 = family.strengths.iter().zip(&weights).map(of_clause).sum();
        let age_ms = newest_ms.saturating_sub(family.updated_ms) as f32;
        matches.candidates(
            query,
            &weights,
            SESSION_SHARE * of_session,
            1.0 + RECENCY_GAIN * (-age_ms / HALF_LIFE_MS).exp2(),
        )
    };
    let mut lists = vec![Vec::new(); rows.len()];
    for (matches, candidates) in all.iter().zip(all.par_iter().map(score).collect::<Vec<_>>()) {
        let list = &mut lists[heads[matches.place]];
        if list.is_empty() { *list = candidates } else { list.extend(candidates) }
    }
    lists
}

/// A clause weighs by how few events meet it, and how few sessions.
fn weights(families: &[Family], events_having: &[u64]) -> Vec<f32> {
    let events = families.iter().map(|family| family.events).sum();
    let sessions = families.iter().filter(|family| family.events > 0).count() as u64;
    let weight = |(clause, having): (usize, &u64)| {
        let has = |family: &&Family| family.strengths.get(clause).is_some_and(|grains| *grains > 0);
        let sessions_having = families.iter().filter(has).count() as u64;
        if *having == 0 { 0.0 } else { rarity(*having, events) + rarity(sessions_having, sessions) }
    };
    events_having.iter().enumerate().map(weight).collect()
}

#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    weight_met: f32,
    required_met: usize,
}

impl Matches<'_> {
    fn candidates(&self, query: &Query, weights: &[f32], of_session: f32, recency: f32) -> Vec<Candidate> {
        let most = self.clauses.iter().map(Vec::len).max().unwrap_or_default();
        if most == 0 {
            return Vec::new();
        }
        let mut tallies = vec![Tally::default(); self.documents.len()];
        for ((met, clause), weight) in self.clauses.iter().zip(&query.clauses).zip(weights) {
            for (document, strength) in met {
                let tally = &mut tallies[(document - self.documents.start) as usize];
                tally.score += weight * strength;
                tally.weight_met += weight;
                tally.required_met += usize::from(clause.need == Need::Required);
            }
        }
        let required = query.clauses.iter().filter(|clause| clause.need == Need::Required).count();
        let (whole_weight, mut candidates) = (weights.iter().sum::<f32>(), Vec::with_capacity(most));
        for (document, tally) in self.documents.clone().zip(tallies) {
            if tally.weight_met > 0.0 && tally.required_met == required {
                // To have all the words beats repeating a few. It must not count fully: any long output has most.
                let share = (tally.weight_met / whole_weight).sqrt();
                let score = if query.is_exact { 0.0 } else { (tally.score * share + of_session) * recency };
                candidates.push(Candidate { score, place: self.place, seq: self.reader.map(|it| it.seq(document)) });
            }
        }
        candidates
    }
}
