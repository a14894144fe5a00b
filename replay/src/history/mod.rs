//! Questions that an agent puts to the project's history, over MCP or through `recall`.
//!
//! Every word of an answer comes from a session as `seen` gives it, and no answer is longer than a page.

mod blame;
mod checks;
mod closed;
mod diff;
mod find;
mod question;
mod read;
mod recall;
mod scope;
mod seen;
mod views;

use std::sync::Arc;

use jar_journal::SessionId;
use jar_reducers::limits::MAX_HISTORY_PAGE_BYTES;
use jar_runtime::Workplace;
use jar_runtime::tools::recall::pages;
use jar_session::{Error, Library, Result};
use jar_workspace::Project;
use question::{Ask, Question};
pub use question::{INSTRUCTIONS, TOOLS, Tool};
pub use recall::recall;
pub use scope::Reach;
use scope::Scope;
use seen::Viewer;
use serde_json::Value;
pub use views::Views;

/// Room on a page for the note that says how to go on.
const NOTE_BYTES: usize = 200;
/// Of a prompt, a call or a command that only stands for itself.
const LINE_COLUMNS: usize = 160;

/// The answer to a call of one of the [`TOOLS`]. An error is a cause with a next step.
pub fn answer(
    place: &Workplace,
    reach: Reach,
    views: &Views,
    tool: &Tool,
    arguments: &Value,
) -> Result<String, String> {
    let answered = tool
        .read(arguments)
        .and_then(|question| History::open(place, reach, views.clone(), MAX_HISTORY_PAGE_BYTES)?.answer(&question));
    answered.map_err(in_words)
}

fn in_words(error: Error) -> String {
    format!("{error}; {}", error.hint())
}

/// The history as it stands, for one question. A new rule or an erasure holds at once.
struct History<'a> {
    place: &'a Workplace,
    library: Library,
    scope: Scope,
    viewer: Arc<Viewer>,
    /// It has its own branch to recall from, with nothing in it that it was not meant to see yet.
    asker: Option<SessionId>,
    page_bytes: usize,
}

impl<'a> History<'a> {
    fn open(place: &'a Workplace, reach: Reach, views: Views, page_bytes: usize) -> Result<Self> {
        // A worker's worktree is no project of the user's.
        let project = match &place.parent_root {
            Some(root) => Project::discover(root)?,
            None => place.project.clone(),
        };
        let library = Library::new(place.store.clone(), project, place.cwd.clone());
        let (scope, viewer) = (Scope::of(&library, reach)?, Arc::new(Viewer::new(place, &library, views)));
        Ok(Self { place, library, scope, viewer, asker: None, page_bytes: page_bytes - NOTE_BYTES })
    }

    fn answer(&self, Question { ask, page }: &Question) -> Result<String> {
        let text = match ask {
            Ask::Search(search) => self.search(search, *page),
            Ask::Read(stretch) => self.read(stretch, *page),
            Ask::Blame(lines) => self.blame(lines, *page),
            Ask::Diff { stretch, path } => self.diff(stretch, path.as_deref(), *page),
            Ask::Checks { session, command } => self.checks(session.as_deref(), command.as_deref(), *page),
        }?;
        Ok(self.viewer.mask_names(text))
    }

    /// One page of `text`, with the way to the next. It is masked first, so that no cut parts a secret.
    fn page_of(&self, text: String, page: usize) -> Result<String> {
        let text = self.viewer.mask_names(text);
        let pages = pages(&text, self.page_bytes);
        let last = pages.len();
        let text = pages.get(page - 1).ok_or_else(|| no_such_page(page, last))?.trim_end_matches('\n');
        Ok(match last {
            1 => text.into(),
            _ if page == last => format!("{text}\n\n[Page {page} of {last}: the end.]"),
            _ => format!("{text}\n\n[Page {page} of {last}. Call again with page={} to go on.]", page + 1),
        })
    }
}

fn no_such_page(page: usize, last: usize) -> Error {
    Error::usage(format!("there is no page {page}"), format!("ask for one from 1 to {last}"))
}
