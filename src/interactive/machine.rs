//! The machine around a session, as the views ask about it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::channel;

use jar_events::routing::Catalog;
use jar_events::settings::{Key, Settings};
use jar_journal::CatalogRow;
use jar_reducers::state::usage::UsageState;
use jar_replay::Subagents;
use jar_replay::filter::{Filter, Selection};
use jar_replay::search::{Hit, Query, search};
use jar_runtime::Host;
use jar_runtime::live::attach::{self, load_image};
use jar_runtime::live::files::restore::{self, Request};
use jar_runtime::models::Prices;
use jar_runtime::platform::config::Origin;
use jar_session::library::Listed;
use jar_session::{Error, Library, Session};
use jar_tui::ports::{
    Fetched, ImageFacts, Job, Machine, ProjectFacts, ProviderOffer, Recording, RestoreConflict, RestorePreview,
    SessionHit, SessionRow,
};
use jar_workspace::restore::Conflict;

use super::recording::{StoredRecording, explained};
use crate::restoring;

/// For the search of the session picker.
const MAX_SESSIONS: usize = 100;

pub(crate) struct ThisMachine {
    host: Host,
    recording: Option<Session>,
    /// The keys that `--set` gave.
    overridden: Vec<Key>,
    project: ProjectFacts,
    /// How many models were tried. A slow trial that the user left must not replace a later choice.
    trials: Arc<AtomicU64>,
}

impl ThisMachine {
    /// Each of `overrides` is `KEY=VALUE`.
    pub(crate) fn new(host: Host, recording: Option<Session>, overrides: &[String]) -> Self {
        let project = ProjectFacts {
            name: host.root().file_name().unwrap_or(host.root().as_os_str()).to_string_lossy().into_owned(),
            cwd: host.cwd.to_string_lossy().into_owned(),
            git_branch: host.project.git_facts().branch,
        };
        let overridden = overrides.iter().filter_map(|typed| Some(Key::parse(typed.split_once('=')?.0))).collect();
        Self { host, recording, overridden, project, trials: Arc::default() }
    }

    /// A command may have checked another branch out.
    pub(super) fn refresh_project(&mut self) {
        self.project.git_branch = self.host.project.git_facts().branch;
    }

    fn library(&self) -> Library {
        Library::new(self.host.store.clone(), self.host.project.clone(), self.host.cwd.clone())
    }

    fn rows(&self, is_wanted: impl Fn(&Listed) -> bool, limit: usize) -> Fetched<Vec<SessionRow>> {
        let library = self.library();
        let wanted = library.all().map_err(explained)?.filter(|listed| listed.as_ref().map_or(true, &is_wanted));
        wanted.take(limit).map(|listed| listed.map(row).map_err(explained)).collect()
    }

    fn job<T: Send + 'static>(&self, work: impl FnOnce(&Host) -> Result<T, Error> + Send + 'static) -> Job<T> {
        let (host, (done, job)) = (self.host.clone(), channel());
        // The view may have closed by the time the work ends.
        std::thread::spawn(move || done.send(work(&host).map_err(explained)).is_ok());
        job
    }
}

impl Machine for ThisMachine {
    fn priced(&self, spent: &UsageState) -> UsageState {
        Prices::new(self.settings()).applied(spent)
    }

    fn other_agents(&self) -> Vec<&'static str> {
        jar_interop::handoff::names()
    }

    fn settings(&self) -> &Settings {
        &self.host.config.settings
    }

    fn origin(&self, key: &Key) -> String {
        match self.host.config.origin(key) {
            origin if origin == Origin::CommandLine || self.overridden.contains(key) => "--set".into(),
            origin => origin.to_string(),
        }
    }

    fn project(&self) -> &ProjectFacts {
        &self.project
    }

    fn uncommitted_files(&self) -> Job<usize> {
        if !self.host.project.is_repository() {
            return channel().1;
        }
        self.job(|host| Ok(host.git().uncommitted_paths()?.len()))
    }

    fn sessions(&self, all_projects: bool, limit: usize) -> Fetched<Vec<SessionRow>> {
        self.rows(|listed| is_offered(listed, all_projects), limit)
    }

    fn own_sessions(&self, limit: usize) -> Fetched<Vec<SessionRow>> {
        self.rows(|listed| listed.number.is_some(), limit)
    }

    fn filter_sessions(&self, filter: &Filter, all_projects: bool) -> Job<Vec<String>> {
        let (library, filter) = (self.library(), filter.clone());
        self.job(move |_| {
            let (selection, mut ids) = (Selection::new(&library, filter)?, Vec::new());
            for listed in library.all()? {
                let listed = listed?;
                // One that cannot be read is not known to meet it.
                if is_offered(&listed, all_projects) && selection.admits(&listed.row).unwrap_or(false) {
                    ids.push(listed.row.id.to_string());
                }
            }
            Ok(ids)
        })
    }

    fn search_sessions(&self, text: &str, all_projects: bool) -> Job<Vec<SessionHit>> {
        let text = text.to_owned();
        self.job(move |host| sessions_holding(host, &text, all_projects))
    }

    fn recording(&self, session_id: &str) -> Fetched<Box<dyn Recording>> {
        let located = self.library().resolve(session_id).map_err(explained)?;
        Ok(Box::new(StoredRecording::new(self.host.store.clone(), located.session)))
    }

    fn subagents(&self, session_id: &str) -> Fetched<Vec<SessionRow>> {
        let is_its = |listed: &Listed| {
            listed.row.source.is_some() && listed.row.owner.is_some_and(|owner| owner.to_string() == session_id)
        };
        let library = self.library();
        let mut all = library.all().map_err(explained)?.collect::<Result<Vec<_>, _>>().map_err(explained)?;
        all.retain(is_its);
        all.sort_by_key(|listed| (listed.row.created_ms, listed.row.id));
        Ok(all.into_iter().map(row).collect())
    }

    fn subagents_below(&self, session_id: &str) -> Fetched<Vec<(String, u64)>> {
        let Ok(id) = session_id.parse() else { return Ok(Vec::new()) };
        let mut rows = Subagents::in_store(&self.library()).map_err(explained)?.below(id);
        rows.sort_by_key(|row| (row.created_ms, row.id));
        Ok(rows.iter().map(|row| (row.id.to_string(), row.events)).collect())
    }

    fn file_names(&self) -> Job<Vec<String>> {
        self.job(|host| Ok(attach::file_names(&host.cwd)))
    }

    fn image(&self, path: &str) -> Option<ImageFacts> {
        let image = load_image(&self.host.cwd, path)?;
        let (width, height) = jar_runtime::models::images::pixels(&image)?;
        Some(ImageFacts { width, height, bytes: image.data.len() as u64, media_type: image.media_type })
    }

    fn commands(&self) -> Vec<jar_reducers::rules::utterance::commands::OwnCommand> {
        jar_runtime::live::commands::offered(&self.host.place, &self.host.servers)
    }

    fn has_path(&self, path: &str) -> bool {
        self.host.cwd.join(path).symlink_metadata().is_ok()
    }

    fn preview_restore(&self, seq: u64) -> Fetched<RestorePreview> {
        let Some(recording) = &self.recording else { return Ok(RestorePreview::default()) };
        // The session has probably grown since it was opened.
        let session = Session::open(&self.host.store, recording.id()).map_err(explained)?;
        let mut plan = restore::preview(&self.host.snapshots(&session), &Request::to(seq)).map_err(explained)?;
        let shown = |Conflict { path, reason }| RestoreConflict { path: path.to_string(), reason: reason.to_string() };
        let conflicts = std::mem::take(&mut plan.conflicts).into_iter().map(shown).collect();
        Ok(RestorePreview { lines: restoring::describe(&plan), changes: plan.changes(), conflicts })
    }

    fn catalog(&self) -> Catalog {
        self.host.models.catalog_with_slots(None)
    }

    fn find_providers(&self) -> Job<Vec<ProviderOffer>> {
        self.job(|host| Ok(host.setup().find()))
    }

    fn inventory(&self) -> Vec<jar_describe::inventory::Entry> {
        jar_runtime::live::inventory::take(&self.host.place, &*self.host.models, &self.host.servers)
    }

    fn examine(&self) -> Job<Vec<jar_describe::health::Finding>> {
        self.job(|host| Ok(crate::commands::doctor::examine(host)))
    }

    fn examine_servers(&self) -> Job<Vec<jar_describe::health::Finding>> {
        self.job(|host| Ok(jar_runtime::tools::servers::examine(&host.place, &host.servers)))
    }

    fn list_models(&self, provider: &ProviderOffer) -> Job<Vec<String>> {
        let provider = provider.clone();
        self.job(move |host| host.setup().list_models(&provider))
    }

    fn try_and_save_model(&self, provider: &ProviderOffer, model: &str) -> Job<Option<String>> {
        let (provider, model) = (provider.clone(), model.to_owned());
        let (trials, trial) = (self.trials.clone(), self.trials.fetch_add(1, Ordering::SeqCst) + 1);
        self.job(move |host| {
            let warning = host.setup().try_model(&provider, &model)?;
            if trials.load(Ordering::SeqCst) == trial {
                host.setup().save(&provider, &model)?;
            }
            Ok(warning)
        })
    }
}

fn is_offered(Listed { row, in_project, .. }: &Listed, all_projects: bool) -> bool {
    row.owner.is_none() && !row.archived && (all_projects || *in_project)
}

fn row(Listed { row, number, .. }: Listed) -> SessionRow {
    SessionRow {
        id: row.id.to_string(),
        number,
        name: row.name,
        title: row.title.or(row.damage).unwrap_or_default(),
        author: row.pulled.map(|pulled| pulled.author),
        cwd: row.cwd.to_string_lossy().into_owned(),
        updated_ms: row.updated_ms,
        events: row.events,
        parent: row.parent.map(|fork| (fork.session.to_string(), fork.seq)),
    }
}

fn sessions_holding(host: &Host, text: &str, all_projects: bool) -> Result<Vec<SessionHit>, Error> {
    let Ok(mut query) = Query::parse(text) else { return Ok(Vec::new()) };
    query.per_session = Some(1);
    let is_wanted = |row: &CatalogRow| !row.archived && (all_projects || host.project.owns(&row.project));
    let hits = search(&host.store, &query, is_wanted, MAX_SESSIONS)?.hits;
    // The picker lists no subagents, so their hits are their owner's.
    let listed =
        |hit: Hit| SessionHit { session_id: hit.owner.unwrap_or(hit.session).to_string(), snippet: hit.snippet };
    Ok(hits.into_iter().map(listed).collect())
}
