//! Scores: BM25 of an event, plus half that of its session as a whole, times the session's recency.
//!
//! Every figure comes from the events that were asked about, so no score depends on how they lie in shards, on what
//! else the index holds, or on the clock.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use jar_journal::CatalogRow;
use jar_reducers::state::alias::alias;
use rayon::prelude::*;

use super::Query;
use super::clauses::{Need, Pattern, whole_words};
use super::shard::{Counts, OCCURRENCE, Reader, Unreadable};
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
    fn damping(&self, length: f32) -> f32 {
        self.saturation * (1.0 - self.by_length + self.by_length * length / self.usual_length)
    }

    fn at(&self, count: f32, damping: f32) -> f32 {
        count * (self.saturation + 1.0) / (count + damping)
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
    /// For each clause, the documents that meet it, and how strongly. The sessions of a shard share it.
    met: Arc<Vec<Vec<(u32, f32)>>>,
    clauses: Vec<Share>,
    names_file: bool,
}

/// A session's own among the documents that meet a clause.
struct Share {
    within: Range<usize>,
    /// The sum of their strengths.
    grains: u64,
}

fn grains(strength: f32) -> u64 {
    u64::from((strength / GRAIN) as u32)
}

/// What a document brings to the strength of any clause.
struct Scale {
    /// 0 if the query leaves the document out.
    weight: f32,
    damping: f32,
}

impl Source {
    pub(super) fn matches(&self, query: &Query) -> Result<Vec<Matches<'_>>, Unreadable> {
        let reader = &self.reader;
        if self.parts.iter().any(|(_, documents)| documents.end > reader.documents()) {
            return Err(Unreadable);
        }
        let of_tool = query.tool.as_deref().map(|name| reader.of_tool(name)).transpose()?;
        let (path, mut counts) = (whole_words(query.file.as_deref().unwrap_or_default()), Counts::new(reader));
        let has_path = !path.is_empty();
        if has_path {
            reader.count(&[Pattern::Phrase(path)], &mut counts)?;
        }
        let (mut all, mut scales) = (Vec::with_capacity(self.parts.len()), Vec::new());
        for (place, documents) in &self.parts {
            let names_file = !has_path || counts.having(documents).iter().any(|it| reader.sort(*it) == Sort::Call);
            let (place, documents, clauses) = (*place, documents.clone(), Vec::with_capacity(query.clauses.len()));
            all.push(Matches { place, reader: Some(reader), documents, met: Arc::default(), clauses, names_file });
            scales.push(Vec::new());
        }
        let mut met = Vec::new();
        for clause in &query.clauses {
            reader.count(&clause.patterns, &mut counts)?;
            let mut strengths = Vec::with_capacity(counts.found);
            for (Matches { documents, clauses, .. }, scales) in all.iter_mut().zip(&mut scales) {
                let (having, first, mut sum) = (counts.having(documents), strengths.len(), 0);
                if scales.is_empty() && !having.is_empty() {
                    *scales = self.scales(query, documents, of_tool.as_deref());
                }
                for &document in having {
                    let Scale { weight, damping } = scales[(document - documents.start) as usize];
                    if weight > 0.0 {
                        let count = counts.each[document as usize] as f32 / OCCURRENCE as f32;
                        let strength = weight * EVENT.at(count, damping);
                        strengths.push((document, strength));
                        sum += grains(strength);
                    }
                }
                clauses.push(Share { within: first..strengths.len(), grains: sum });
            }
            met.push(strengths);
        }
        let met = Arc::new(met);
        for matches in &mut all {
            matches.met = met.clone();
        }
        Ok(all)
    }

    fn scales(&self, query: &Query, documents: &Range<u32>, of_tool: Option<&[bool]>) -> Vec<Scale> {
        let is_typed = |sort| matches!(sort, Sort::Prompt | Sort::Answer | Sort::Call | Sort::Output);
        let weights = Sort::ALL.map(|sort| if !query.is_exact || is_typed(sort) { weight(sort) } else { 0.0 });
        let (reader, has_dates) = (&self.reader, query.since_ms.is_some() || query.until_ms.is_some());
        let mut scales = Vec::with_capacity(documents.len());
        for (document, sort) in documents.clone().zip(reader.sorts(documents)) {
            let is_admitted = of_tool.is_none_or(|of_tool| of_tool[document as usize])
                && (!has_dates || query.is_in_time(reader.time_ms(document)));
            let weight = if is_admitted { weights[sort as usize] } else { 0.0 };
            scales.push(Scale { weight, damping: EVENT.damping(reader.words(document) as f32) });
        }
        scales
    }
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
            let share = |is_met: &bool| match is_met {
                true => Share { within: 0..1, grains: grains(NAME_STRENGTH) },
                false => Share { within: 0..0, grains: 0 },
            };
            let clauses = Vec::from_iter(met.clauses.iter().map(share));
            let met = Arc::new(vec![vec![(0, NAME_STRENGTH)]; clauses.len()]);
            all.push(Matches { place, reader: None, documents: 0..1, met, clauses, names_file: query.file.is_none() });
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

/// A list for each place. What a worker has is in its owner's, unless the query is exact.
pub(super) fn rank<'a>(query: &Query, rows: &[CatalogRow], mut all: Vec<Matches<'a>>) -> Vec<Vec<Scored<'a>>> {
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
        for (clause, share) in matches.clauses.iter().enumerate().filter(|(_, share)| !share.within.is_empty()) {
            events_having[clause] += share.within.len() as u64;
            family.strengths.resize(query.clauses.len(), 0);
            family.strengths[clause] += share.grains;
        }
    }
    all.retain(|matches| matches.clauses.iter().any(|share| !share.within.is_empty()));
    let weights: Arc<[f32]> = weights(&families, &events_having).into();
    let newest_ms = families.iter().map(|family| family.updated_ms).max().unwrap_or_default();
    let score = |matches: Matches<'a>| {
        let family = &families[heads[matches.place]];
        let damping = SESSION.damping(family.events as f32);
        let of_clause = |(grains, weight): (&u64, &f32)| weight * SESSION.at(*grains as f32 * GRAIN, damping);
        let of_session = SESSION_SHARE * family.strengths.iter().zip(&*weights).map(of_clause).sum::<f32>();
        let age_ms = newest_ms.saturating_sub(family.updated_ms) as f32;
        let recency = 1.0 + RECENCY_GAIN * (-age_ms / HALF_LIFE_MS).exp2();
        let mut scored = Scored { matches, weights: weights.clone(), of_session, recency, best: None };
        scored.best = scored.find_best(query);
        scored
    };
    let mut lists = Vec::from_iter(rows.iter().map(|_| Vec::new()));
    for scored in all.into_par_iter().map(score).collect::<Vec<_>>() {
        lists[heads[scored.matches.place]].push(scored);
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
    required_met: u32,
}

impl Tally {
    /// To have all the words beats repeating a few. It must not count fully: any long output has most.
    fn of_event(self, whole_weight: f32) -> f32 {
        self.score * (self.weight_met / whole_weight).sqrt()
    }
}

/// Matches with all that their scores need. Few reach a page, so only those become candidates.
pub(super) struct Scored<'a> {
    matches: Matches<'a>,
    weights: Arc<[f32]>,
    of_session: f32,
    recency: f32,
    /// None of its candidates stands above this.
    pub best: Option<Candidate>,
}

impl Scored<'_> {
    fn tallies(&self, query: &Query) -> Vec<Tally> {
        let Matches { documents, met, clauses, .. } = &self.matches;
        let mut tallies = vec![Tally::default(); documents.len()];
        for (number, clause) in query.clauses.iter().enumerate() {
            let (weight, required) = (self.weights[number], u32::from(clause.need == Need::Required));
            for (document, strength) in &met[number][clauses[number].within.clone()] {
                let tally = &mut tallies[(document - documents.start) as usize];
                tally.score += weight * strength;
                tally.weight_met += weight;
                tally.required_met += required;
            }
        }
        tallies
    }

    /// The weight of all clauses, and the number of those that are required.
    fn whole(&self, query: &Query) -> (f32, u32) {
        let required = query.clauses.iter().filter(|clause| clause.need == Need::Required).count();
        (self.weights.iter().sum(), required as u32)
    }

    fn candidate(&self, query: &Query, of_event: f32, seq: Option<u64>) -> Candidate {
        let score = if query.is_exact { 0.0 } else { (of_event + self.of_session) * self.recency };
        Candidate { score, place: self.matches.place, seq }
    }

    fn find_best(&self, query: &Query) -> Option<Candidate> {
        let ((whole_weight, required), mut best) = (self.whole(query), 0.0);
        for tally in &self.tallies(query) {
            let of_event = tally.of_event(whole_weight);
            if of_event > best && tally.required_met == required {
                best = of_event;
            }
        }
        if best > 0.0 { Some(self.candidate(query, best, None)) } else { None }
    }

    pub(super) fn add_candidates(&self, query: &Query, candidates: &mut Vec<Candidate>) {
        let (whole_weight, required) = self.whole(query);
        for (document, tally) in self.matches.documents.clone().zip(self.tallies(query)) {
            if tally.weight_met > 0.0 && tally.required_met == required {
                let seq = self.matches.reader.map(|reader| reader.seq(document));
                candidates.push(self.candidate(query, tally.of_event(whole_weight), seq));
            }
        }
    }
}
