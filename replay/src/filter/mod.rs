//! What agent, author, branch and commit mean. Lists, searches and totals all go by this.

mod stints;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use jar_describe::figures::UNKNOWN;
pub use jar_describe::filter::Filter;
use jar_journal::{CatalogRow, Folds, Forks, SessionId, Store};
use jar_session::library::Arrivals;
use jar_session::{Library, Result, Session};
use stints::{Inherited, Stint, Stints};

use crate::commits::sessions_behind;

/// As an author, whoever works here.
const ME: &str = "me";
/// Ends a loop of owners, which only forged headers could make.
const MAX_OWNERS: usize = 64;

/// A filter, ready to judge the sessions of one store.
#[derive(Debug)]
pub struct Selection {
    filter: Filter,
    store: Store,
    root: PathBuf,
    inherited: Folds<Inherited>,
    /// Asking git takes a process or two.
    local_author: OnceLock<String>,
    behind_commits: Option<HashSet<SessionId>>,
    /// Of what could not be read in the search for those.
    pub warnings: Vec<String>,
}

/// Who did what, and where, in one session.
pub(crate) struct Credits<'a> {
    selection: &'a Selection,
    stints: Stints,
    arrivals: Arrivals,
    /// A bundle names no author. These are its events.
    bundled_through: u64,
}

impl Selection {
    /// Commits are those of `library`'s project.
    pub fn new(library: &Library, mut filter: Filter) -> Result<Self> {
        let (mut behind_commits, mut warnings) = (None, Vec::new());
        if let Some(range) = filter.commit.take() {
            let behind = sessions_behind(library, &range)?;
            (behind_commits, warnings) = (Some(behind.sessions.into_iter().collect()), behind.warnings);
        }
        let (store, root) = (library.store.for_one_pass(), library.project.root.clone());
        let inherited = Folds::of_objects(Forks::default());
        Ok(Self { filter, store, root, inherited, local_author: OnceLock::new(), behind_commits, warnings })
    }

    /// Whoever began the session.
    pub fn author_of<'a>(&'a self, row: &'a CatalogRow) -> &'a str {
        match &row.pulled {
            Some(pulled) => &pulled.author,
            None if is_bundled(row.source.as_deref()) => UNKNOWN,
            None => self.local_author(),
        }
    }

    fn local_author(&self) -> &str {
        self.local_author.get_or_init(|| jar_workspace::local_author(&self.root))
    }

    /// Whether some of the session's own work meets the whole filter.
    pub fn admits(&self, row: &CatalogRow) -> Result<bool> {
        if !self.admits_by_commit(row) {
            return Ok(false);
        }
        if !self.tells_events_apart() {
            return Ok(true);
        }
        let credits = self.credits(&Session::open(&self.store, row.id)?)?;
        Ok(credits.stints.own_work(row.events).into_iter().any(|seq| credits.admits(seq)))
    }

    /// A worker or a subagent goes with the session that started it.
    pub fn admits_by_commit(&self, row: &CatalogRow) -> bool {
        let Some(behind) = &self.behind_commits else { return true };
        let owners = std::iter::successors(row.owner, |id| self.store.catalog_row(*id)?.owner).take(MAX_OWNERS);
        std::iter::once(row.id).chain(owners).any(|id| behind.contains(&id))
    }

    /// Whether one part of a session may meet it, and another not.
    pub(crate) fn tells_events_apart(&self) -> bool {
        !self.filter.is_empty()
    }

    pub(crate) fn credits(&self, session: &Session) -> Result<Credits<'_>> {
        let (history, mut bundled_through) = (session.history(), 0);
        for (log, seqs) in history.lineage() {
            if history.manifest().is_some() || is_bundled(log.source.as_deref()) {
                bundled_through = bundled_through.max(*seqs.end());
            }
        }
        let (stints, arrivals) =
            (Stints::of(&self.store, session, &self.inherited)?, Arrivals::of(&self.store, session));
        Ok(Credits { selection: self, stints, arrivals, bundled_through })
    }
}

fn is_bundled(source: Option<&str>) -> bool {
    source.is_some_and(|source| source.starts_with("bundle:"))
}

impl Credits<'_> {
    pub(crate) fn agent(&self, seq: u64) -> &str {
        self.stints.at(seq).map_or(UNKNOWN, |Stint { agent, .. }| agent)
    }

    pub(crate) fn branch(&self, seq: u64) -> &str {
        self.stints.at(seq).and_then(|stint| stint.branch.as_deref()).unwrap_or(UNKNOWN)
    }

    pub(crate) fn author(&self, seq: u64) -> &str {
        self.other_author(seq).unwrap_or_else(|| self.selection.local_author())
    }

    fn other_author(&self, seq: u64) -> Option<&str> {
        match self.arrivals.author_at(seq) {
            None if seq <= self.bundled_through => Some(UNKNOWN),
            author => author,
        }
    }

    pub(crate) fn admits(&self, seq: u64) -> bool {
        let Filter { agent, author, branch, .. } = &self.selection.filter;
        agent.as_ref().is_none_or(|agent| agent.eq_ignore_ascii_case(self.agent(seq)))
            && branch.as_ref().is_none_or(|branch| branch == self.branch(seq))
            && author.as_ref().is_none_or(|author| self.is_by(author, seq))
    }

    fn is_by(&self, wanted: &str, seq: u64) -> bool {
        if wanted == ME {
            // The user's own sessions may come from another of their machines.
            let is_user = |author| author != UNKNOWN && author == self.selection.local_author();
            return self.other_author(seq).is_none_or(is_user);
        }
        self.author(seq).to_lowercase().contains(&wanted.to_lowercase())
    }
}
