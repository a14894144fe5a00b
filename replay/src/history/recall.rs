//! The same questions, as jar's own `recall` puts them.

use jar_reducers::limits::MAX_HISTORY_PAGE_BYTES;
use jar_runtime::Workplace;
use jar_runtime::tools::recall::Inquiry;
use jar_session::{Error, Result};
use serde_json::{Value, json};

use super::question::Search;
use super::{History, Reach, TOOLS, Views, in_words};

/// The most that earlier sessions add to a search of the asker's own.
const ASIDE_HITS: usize = 3;
const BYTES_FOR_AN_ASIDE_HIT: usize = 2500;
const MIN_PAGE_BYTES: usize = 1000;
const GUIDE: &str = "session=\"all\" searches them all, and session=\"ID@EVENT\" reads from there. show=\"diff\" gives \
    its changes, show=\"blame\" the calls behind query=\"PATH:LINE\", and show=\"checks\" what made tests pass or fail";

/// A [`jar_runtime::tools::recall::Historian`].
pub fn recall(place: &Workplace, inquiry: &Inquiry) -> Result<String, String> {
    let page_bytes = inquiry.page_bytes.clamp(MIN_PAGE_BYTES, MAX_HISTORY_PAGE_BYTES);
    let answered = History::open(place, Reach::Project, Views::default(), page_bytes).and_then(|history| {
        let history = History { asker: Some(inquiry.asker), ..history };
        if inquiry.is_aside() { history.aside(inquiry) } else { history.answer_in_full(inquiry) }
    });
    answered.map_err(in_words)
}

impl History<'_> {
    fn aside(&self, inquiry: &Inquiry) -> Result<String> {
        let sought = Search { query: inquiry.query.clone().unwrap_or_default(), ..Search::default() };
        let room = (self.page_bytes / BYTES_FOR_AN_ASIDE_HIT).min(ASIDE_HITS);
        let hits = self.hits(&sought, room.max(1))?.hits;
        if hits.is_empty() {
            return Ok(String::new());
        } else if room == 0 {
            return Ok("[Earlier sessions have hits too. session=\"all\" searches them.]".into());
        }
        let entries = self.viewer.mask_names(self.entries(&hits)?.join("\n\n"));
        Ok(format!("In this project's earlier sessions:\n\n{entries}\n\n[{GUIDE}.]"))
    }

    fn answer_in_full(&self, Inquiry { session, show, query, page, .. }: &Inquiry) -> Result<String> {
        let session = session.as_deref().filter(|name| !name.eq_ignore_ascii_case("all"));
        let (name, mut arguments) = match (show.as_deref(), session, query) {
            (None | Some("search"), _, Some(_)) => ("search", json!({"session": session, "query": query})),
            (None | Some("read"), Some(_), _) => ("read", json!({"session": session})),
            (Some("diff"), Some(_), _) => ("diff", json!({"session": session, "path": query})),
            (Some("blame"), _, Some(_)) => ("blame", json!({"path": query})),
            (Some("checks"), ..) => ("checks", json!({"session": session, "command": query})),
            _ => return Err(Error::usage("those arguments make no question to earlier sessions", GUIDE)),
        };
        arguments["page"] = Value::from(*page);
        let tool = TOOLS.iter().find(|tool| tool.name == name).expect("each name above is a tool's");
        self.answer(&tool.read(&arguments)?)
    }
}
