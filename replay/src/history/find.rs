//! Ranked search, in the sessions as they may be seen.

use std::sync::{Arc, LazyLock};

use jar_describe::count;
use jar_events::{Bodies, Event};
use jar_journal::CatalogRow;
use jar_reducers::limits::MAX_HISTORY_HITS;
use jar_reducers::plain::one_line;
use jar_session::{Error, Result, Session};
use regex::Regex;

use super::question::{Search, Stretch};
use super::{History, TOOLS, no_such_page};
use crate::search::{Found, Hit, Query, search};

const PAGE_HITS: usize = 10;
const HITS_OF_A_SESSION: usize = 3;
/// A snippet with its heading, in any script.
const HIT_BYTES: usize = 900;
const NAME_COLUMNS: usize = 40;
const TITLE_COLUMNS: usize = 70;
const NOTHING: &str = "Nothing was found. Try other words, or fewer.";
/// How [`History::entries`] begins a hit.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9a-z]@[0-9]+ \([^\n]+, [0-9]{4}-[0-9]{2}-[0-9]{2}\) in ").expect("the pattern is valid")
});

impl History<'_> {
    pub(super) fn search(&self, sought: &Search, page: usize) -> Result<String> {
        let page_hits = (self.page_bytes / HIT_BYTES).clamp(1, PAGE_HITS);
        let end = page.saturating_mul(page_hits).min(MAX_HISTORY_HITS);
        let Found { hits, problems } = self.hits(sought, end + 1)?;
        let found = hits.len().min(MAX_HISTORY_HITS);
        let mut parts = match hits.get((page - 1).saturating_mul(page_hits)..end.min(found)) {
            _ if found == 0 => vec![NOTHING.to_owned()],
            None | Some([]) => return Err(no_such_page(page, found.div_ceil(page_hits))),
            Some(shown) => self.entries(shown)?,
        };
        if hits.len() > MAX_HISTORY_HITS && end == MAX_HISTORY_HITS {
            parts.push("[There are more. Narrow the search by more words, or to one `session`.]".into());
        } else if hits.len() > end {
            parts.push(format!("[Call again with page={} for more.]", page + 1));
        }
        if !problems.is_empty() {
            parts.push(format!("[{} could not be searched.]", count(problems.len() as u64, "session")));
        }
        Ok(parts.join("\n\n"))
    }

    pub(super) fn hits(&self, sought: &Search, wanted: usize) -> Result<Found> {
        let mut query = Query::parse(&sought.query).map_err(|bad| Error::usage(bad.to_string(), bad.hint()))?;
        let only = sought.session.as_deref().map(|name| self.scope.find(&Stretch::parse(name)?.session)).transpose()?;
        let is_wanted = |row: &CatalogRow| {
            let is_of = |session| row.id == session || row.owner == Some(session);
            self.scope.has(row.id) && only.is_none_or(is_of) && !self.asker.is_some_and(is_of)
        };
        if !self.scope.sessions.iter().any(|listed| is_wanted(&listed.row)) {
            return Ok(Found { hits: Vec::new(), problems: Vec::new() });
        }
        query.tool.clone_from(&sought.tool);
        // A fixed share keeps each page the same, however many hits are asked for.
        query.per_session = Some(if only.is_some() { usize::MAX } else { HITS_OF_A_SESSION });
        // Views are most of the work, so those that will likely be needed are made side by side.
        let likely = search(&self.library.store, &query, is_wanted, wanted)?.hits;
        let viewer = self.viewer.clone();
        viewer.prepare(likely.iter().map(|hit| hit.session).collect());
        query.view = Some(Arc::new(move |session| Ok(viewer.see(session)?.session.clone())));
        let mut limit = wanted;
        loop {
            let mut found = search(&self.library.store, &query, is_wanted, limit)?;
            let is_all = found.hits.len() < limit;
            found.hits.retain(|hit| self.may_show(hit));
            if is_all || found.hits.len() >= wanted || limit > MAX_HISTORY_HITS {
                found.hits.truncate(wanted);
                return Ok(found);
            }
            limit *= 2;
        }
    }

    /// A match in a name or a path has not been through the view.
    fn may_show(&self, hit: &Hit) -> bool {
        let Ok(seen) = self.viewer.open(hit.session) else { return false };
        let is_echo = match hit.tool.as_deref() {
            // Codex's own file names a tool without its server.
            Some("search") if hit.agent == "codex" => may_be_answered_by_jar(&seen.session, hit.seq),
            tool => tool.is_some_and(asks_the_history),
        };
        !is_echo && !seen.view.has_secret(&hit.snippet)
    }

    pub(super) fn entries(&self, hits: &[Hit]) -> Result<Vec<String>> {
        let entry = |hit: &Hit| {
            let what = match (hit.kind.as_str(), &hit.tool) {
                ("tool_call", Some(tool)) => format!("{} call", one_line(tool, NAME_COLUMNS)),
                ("tool_result", Some(tool)) => format!("{} result", one_line(tool, NAME_COLUMNS)),
                ("model_response", _) => "answer".into(),
                ("snapshot" | "edits_rebuilt", _) => "diff".into(),
                (kind, _) => kind.into(),
            };
            let title = one_line(&self.viewer.open(hit.session)?.title()?, TITLE_COLUMNS);
            let agent = one_line(&hit.agent, NAME_COLUMNS);
            Ok(format!("{} ({what}, {agent}, {:.10}) in \"{title}\"\n{}", hit.reference, hit.time, hit.snippet))
        };
        hits.iter().map(entry).collect()
    }
}

/// Such a call holds the query, and its result the hits, so it would come first. Each agent spells it in its own way.
fn asks_the_history(tool: &str) -> bool {
    let is_of_jar = |server: &str| server.trim_matches(['_', '-']).rsplit(['_', '-']).next() == Some("jar");
    tool == "recall" || TOOLS.iter().any(|own| tool.strip_suffix(own.name).is_some_and(is_of_jar))
}

/// Of a call or its result. A call that has no result yet may be the one that is being answered.
fn may_be_answered_by_jar(session: &Session, seq: u64) -> bool {
    let mut call = None;
    let output = session.find(seq.., |recorded| match recorded.event {
        Event::ToolCall(asked) if recorded.seq == seq => {
            call = Some(asked.id);
            None
        }
        Event::ToolResult(result) if recorded.seq == seq || call.as_ref() == Some(&result.id) => Some(result.output),
        _ => None,
    });
    let answer = output.ok().flatten().and_then(|output| session.text(output).ok());
    answer.is_none_or(|answer| answer.contains(NOTHING) || HEADING.is_match(&answer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jars_own_tools_are_known_in_every_agents_spelling() {
        for tool in ["recall", "mcp__jar__search", "mcp_jar_read", "jar_blame", "jar-checks"] {
            assert!(asks_the_history(tool), "{tool}");
        }
        for tool in ["read", "web_search", "mcp__ajar__search", "mcp__jar__other"] {
            assert!(!asks_the_history(tool), "{tool}");
        }
    }
}
