//! A session as an agent may see it: as an export has it, and without what the user's rules close.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use jar_journal::{SessionId, locked};
use jar_reducers::plain::one_line;
use jar_runtime::Workplace;
use jar_runtime::tools::ClosedPaths;
use jar_session::redact::{Known, Local, View};
use jar_session::{Library, Located, Result, Session};
use jar_workspace::Project;
use rayon::prelude::*;

use super::{LINE_COLUMNS, Views, closed};

pub(super) struct Seen {
    pub session: Session,
    /// The top of the checkout that it worked in.
    pub checkout: PathBuf,
    /// Its replacements have gone into `session`.
    pub view: Arc<View>,
}

impl Seen {
    pub(super) fn title(&self) -> Result<String> {
        Ok(one_line(&self.session.history().title()?.unwrap_or_default(), LINE_COLUMNS))
    }
}

/// Makes each session's view once.
pub(super) struct Viewer {
    place: Workplace,
    library: Library,
    keys: Vec<String>,
    views: Views,
    closed: OnceLock<Option<ClosedPaths>>,
    known: Mutex<HashMap<Vec<PathBuf>, Arc<Known>>>,
    seen: Mutex<HashMap<SessionId, Arc<Seen>>>,
}

impl Viewer {
    pub(super) fn new(place: &Workplace, library: &Library, views: Views) -> Self {
        let (closed, known, seen) = Default::default();
        Self { place: place.clone(), library: library.clone(), keys: place.secrets.all(), views, closed, known, seen }
    }

    pub(super) fn open(&self, id: SessionId) -> Result<Arc<Seen>> {
        let known = locked(&self.seen).get(&id).cloned();
        known.map_or_else(|| self.see(Session::open(&self.library.store, id)?), Ok)
    }

    /// Makes these views side by side. One that fails does so again when it is asked for.
    pub(super) fn prepare(&self, ids: HashSet<SessionId>) {
        Vec::from_iter(ids).par_iter().for_each(|id| _ = self.open(*id));
    }

    pub(super) fn see(&self, session: Session) -> Result<Arc<Seen>> {
        if let Some(seen) = locked(&self.seen).get(&session.id()) {
            return Ok(seen.clone());
        }
        let located = Located { seq: session.head_seq(), session, at_head: true, by_number: false, is_bundle: false };
        let (known, Located { session, .. }) = (self.known(&located), &located);
        let view = self.views.of(session, &known)?;
        let cwd = &session.history().header().cwd;
        let checkout = Project::discover(cwd).map_or_else(|_| cwd.clone(), |project| project.root);
        let mut replacements = view.replacements.clone();
        if let Some(paths) = self.closed.get_or_init(|| self.place.closed_paths()) {
            closed::withhold(session, &checkout, paths, &mut replacements)?;
        }
        let session = Session::from(session.history().with_replacements(replacements));
        let seen = Arc::new(Seen { session, checkout, view });
        locked(&self.seen).insert(seen.session.id(), seen.clone());
        Ok(seen)
    }

    /// Finding the env files takes a walk through the project.
    fn known(&self, located: &Located) -> Arc<Known> {
        let local = Local::of(&self.library, located, self.keys.clone());
        locked(&self.known).entry(local.directories.clone()).or_insert_with(|| Arc::new(Known::of(&local))).clone()
    }

    /// For the secrets that events hold themselves, as in a file's name, where no view reaches.
    pub(super) fn mask_names(&self, text: String) -> String {
        locked(&self.seen).values().fold(text, |text, seen| seen.view.removed.mask(text))
    }
}
