//! Searching a branch's whole history for words.

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use jar_events::Bodies;
use jar_hash::Hash;
use jar_reducers::plain::one_line;
use jar_session::encode;

use super::{Call, NAME, Past, Recalled, Shown, Stopped, full_output, pages};
use crate::tools::excerpt;

const MAX_QUERY_BYTES: usize = 1000;
const MAX_HITS: usize = 20;
const SNIPPET_BYTES: usize = 280;
/// A snippet with its heading.
const HIT_BYTES: usize = 400;
const NAME_COLUMNS: usize = 24;

struct Hit {
    shown: Shown,
    snippet: String,
    /// The page of a call's result that holds the snippet. `None` when it is from the arguments, or no call's.
    result_page: Option<usize>,
    /// Its plain id would lead to another call.
    is_shadowed: bool,
}

pub(super) fn run(past: &Past<'_>, query: &str, page: usize) -> Recalled<String> {
    let words = matchers(query)?;
    let page_hits = (past.page_bytes() / HIT_BYTES).clamp(1, MAX_HITS);
    let (skipped, mut matches, mut hits) = ((page - 1).saturating_mul(page_hits), 0, Vec::new());
    let more = past.walk_back(|shown| {
        let Some(hit) = examine(past, &words, shown)? else { return Ok(None) };
        matches += 1;
        if hits.len() == page_hits {
            return Ok(Some(()));
        }
        hits.extend((matches > skipped).then_some(hit));
        Ok(None)
    })?;
    if matches == 0 {
        return Ok("Nothing in this session has all of those words. Try fewer or shorter ones.".into());
    } else if hits.is_empty() {
        let last = matches.div_ceil(page_hits);
        return Err(Stopped::Refused(format!("There is no page {page}. Ask for one from 1 to {last}.")));
    }
    mark_shadowed(past, &mut hits)?;
    let next = more.map(|()| format!(" Use page={} for older ones.", page + 1)).unwrap_or_default();
    Ok(hits.iter().map(render).chain([format!("[Newest matches first.{next}]")]).collect::<Vec<_>>().join("\n\n"))
}

fn matchers(query: &str) -> Recalled<Vec<RegexMatcher>> {
    let build = |word| RegexMatcherBuilder::new().case_insensitive(true).fixed_strings(true).build(word).ok();
    let words = (query.len() <= MAX_QUERY_BYTES).then(|| query.split_whitespace().map(build).collect());
    words.flatten().ok_or_else(|| Stopped::Refused("That query is too long. Give a few words.".into()))
}

/// A call's arguments and result are one text: each word may be in either.
fn examine(past: &Past<'_>, words: &[RegexMatcher], shown: Shown) -> Recalled<Option<Hit>> {
    let hashes: Vec<Hash> = match &shown {
        Shown::Said { text, .. } => vec![text.hash],
        Shown::Call(call) if call.result.name == NAME => return Ok(None),
        Shown::Call(call) => vec![full_output(&call.result), call.arguments.hash],
    };
    let bodies = hashes.into_iter().map(|hash| past.session.bytes(hash)).collect::<Result<Vec<_>, _>>()?;
    let locate = |word: &RegexMatcher| {
        bodies.iter().enumerate().find_map(|(body, bytes)| Some((body, word.find(bytes).ok()??.start())))
    };
    let places: Option<Vec<_>> = words.iter().map(locate).collect();
    let Some((body, at)) = places.into_iter().flatten().min_by_key(|(body, _)| *body) else { return Ok(None) };
    let in_result = body == 0 && matches!(shown, Shown::Call(_));
    let result_page = in_result.then(|| page_holding(&bodies[body], at, past.page_bytes()));
    let mut snippet = excerpt(&bodies[body], at, SNIPPET_BYTES).trim().to_owned();
    // Bytes that are not UTF-8 grow when they are shown.
    snippet.truncate(snippet.floor_char_boundary(SNIPPET_BYTES + 2 * '…'.len_utf8()));
    Ok(Some(Hit { shown, snippet, result_page, is_shadowed: false }))
}

fn page_holding(output: &[u8], at: usize, page_bytes: usize) -> usize {
    let (at, mut end) = (String::from_utf8_lossy(&output[..at]).len(), 0);
    let ends_before = |page: &&str| {
        end += page.len();
        end <= at
    };
    pages(&String::from_utf8_lossy(output), page_bytes).into_iter().take_while(ends_before).count() + 1
}

fn mark_shadowed(past: &Past<'_>, hits: &mut [Hit]) -> Recalled<()> {
    let mut calls: Vec<(&Call, &mut bool)> = Vec::new();
    for hit in hits {
        if let Shown::Call(call) = &hit.shown {
            match past.reply_in_sight(&call.result.id) {
                Some(reply_seq) => hit.is_shadowed = reply_seq != call.reply_seq,
                None => calls.push((call, &mut hit.is_shadowed)),
            }
        }
    }
    // The latest call with an id settles every hit that has it.
    past.walk_back(|shown| {
        if let Shown::Call(latest) = shown {
            for (call, is_shadowed) in calls.extract_if(.., |(call, _)| call.result.id == latest.result.id) {
                *is_shadowed = call.reply_seq != latest.reply_seq;
            }
        }
        Ok(calls.is_empty().then_some(()))
    })?;
    Ok(())
}

fn render(hit: &Hit) -> String {
    let heading = match &hit.shown {
        Shown::Said { by, .. } => (*by).to_owned(),
        Shown::Call(call) => {
            let id = if hit.is_shadowed { call.suffixed_id() } else { call.result.id.to_string() };
            let (name, id) = (one_line(&call.result.name, NAME_COLUMNS), encode::portable_id(&id));
            match hit.result_page {
                None => format!("{name} arguments, call_id={id}"),
                Some(1) => format!("{name} result, call_id={id}"),
                Some(page) => format!("{name} result, call_id={id} page={page}"),
            }
        }
    };
    format!("[{heading}]\n{}", hit.snippet)
}
