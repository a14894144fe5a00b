//! Imports what a recorded agent has written down, before the agent deletes it.
//!
//! A hook only leaves word that an import is due. A process of its own then does it, or else the next command.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jar_events::{Bodies, Event};
use jar_hash::Hash;
use jar_journal::{SessionId, Store, create_private_dir};
use jar_runtime::live::Recorder;
use jar_runtime::platform::config::{self, Home};
use jar_runtime::platform::{read_cache, write_cache};
use jar_session::{Library, Session, now_ms};
use jar_workspace::Project;
use serde::{Deserialize, Serialize};

use super::{KEY_VARIABLES, RecordError, Result};
use crate::conversations::SourceConversation;
use crate::{Agent, Error, Importer, join, session_files};

/// An agent may run the hook of a turn's end before it writes the answer down.
const WRITING_LAG: Duration = Duration::from_millis(400);
/// After a sweep, this many times its length passes before a hook starts the next.
const REST_FACTOR: i64 = 20;
/// A shorter sweep is not worth sparing.
const SHORT_SWEEP_MS: i64 = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Due {
    pub agent: Agent,
    /// The agent's own.
    pub id: String,
    pub file: Option<PathBuf>,
    pub cwd: PathBuf,
}

fn due_dir(store: &Store) -> PathBuf {
    store.cache_dir().join("recording").join("due")
}

impl Due {
    fn source(&self) -> String {
        format!("{}:{}", self.agent.name(), self.id)
    }

    /// Under a name of its own, so that an import under way does not take it for done.
    pub(super) fn leave(&self, store: &Store) -> Result<()> {
        let (directory, bytes) = (due_dir(store), serde_json::to_vec(self)?);
        let write = || {
            create_private_dir(&directory)?;
            let file = tempfile::Builder::new().tempfile_in(&directory)?;
            fs::write(&file, &bytes)?;
            let name = file.path().with_extension("json");
            file.persist(name).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(RecordError::file(&directory))
    }

    /// The caller has its turn.
    fn import(&self, home: &Home, store: &Store) -> Result<()> {
        let importer = importer(home, &self.cwd)?;
        let mut report = match importer.import_conversation(self.agent, &self.id, self.file.as_deref()) {
            Ok(report) => report,
            // An earlier import may be there, though the file is not.
            Err(Error::NoSession { .. }) => return Ok(join::join_stored(store, &self.source())?),
            Err(error) => return Err(error.into()),
        };
        join::after_import(store, &mut report)?;
        // Some agents keep each subagent as a conversation of its own.
        if report.sessions.len() == 1 {
            let hooks = Recorder::session_id(&self.source());
            let cache = store.cache_dir().join("subagents").join(hooks.as_str());
            let labels = self.agent.parts().map_or(&[][..], |parts| parts.reader.subagent_labels());
            let mut ids = subagents(store, hooks, &[], &cache);
            // One that made no call is unknown to the hooks.
            if !labels.is_empty() {
                ids.extend(subagents(store, report.sessions[0], labels, &cache.with_extension("imported")));
            }
            ids.remove(&self.id);
            for subagent in ids {
                _ = importer.import_conversation(self.agent, &subagent, None);
            }
        }
        Ok(())
    }

    /// Whether the import ends in the middle of a turn.
    fn is_cut_short(&self, store: &Store) -> bool {
        let imported = SourceConversation::of_source(store, self.source()).session().ok().flatten();
        let session = imported.and_then(|id| Session::open(store, id).ok());
        session.is_some_and(|session| session.state_at(session.head_seq()).is_ok_and(|state| state.turn.is_active()))
    }
}

/// Those that made a call, or that a record names after one of `labels`. With `cache`, each turn is read only once.
fn subagents(store: &Store, id: SessionId, labels: &[&str], cache: &Path) -> BTreeSet<String> {
    let Ok(session) = Session::open(store, id) else { return BTreeSet::new() };
    let known = read_cache::<((u64, Option<Hash>), BTreeSet<String>)>(cache);
    let is_in_log = |(seq, hash): (u64, _)| session.history().point(seq).ok().map(|point| point.hash) == hash;
    let ((read_seq, _), mut ids) = known.filter(|(head, _)| is_in_log(*head)).unwrap_or_default();
    let read = session.each(read_seq + 1.., |recorded| match recorded.event {
        Event::ToolCall(call) => ids.extend(call.subagent.and_then(|name| Some(name.rsplit_once(':')?.1.to_owned()))),
        Event::Foreign(foreign) if !labels.is_empty() => {
            let text = session.text(foreign.record).unwrap_or_default();
            let id_after = |label: &&str| Some(text.split_once(label)?.1.split_once('"')?.0.to_owned());
            ids.extend(labels.iter().filter_map(id_after));
        }
        _ => {}
    });
    if read.is_ok() {
        _ = write_cache(cache, &(session.history().head(), &ids));
    }
    ids
}

fn importer(home: &Home, cwd: &Path) -> Result<Importer> {
    let cwd = cwd.ancestors().find(|directory| directory.is_dir()).unwrap_or(cwd);
    let project = Project::discover(cwd).map_err(jar_session::Error::from)?;
    let mut secrets = config::load(home, &project.root, &[])?.secrets();
    secrets.extend(KEY_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()));
    Ok(Importer::new(Library::new(Store::open(home.store_dir()), project, cwd.into()), &secrets).unasked())
}

/// Does each import that is due, and gives those that it did. One that fails is left to the next turn's.
fn take_due(home: &Home, store: &Store) -> (Vec<Due>, Result<()>) {
    let files = || -> Vec<PathBuf> {
        let paths = fs::read_dir(due_dir(store)).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|found| found == "json")).collect()
    };
    let (mut done, mut outcome) = (Vec::<Due>::new(), Ok(()));
    if files().is_empty() {
        return (done, outcome);
    }
    let Some(_turn) = join::take_turn(store) else { return (done, outcome) };
    for path in files() {
        if let Some(due) =
            read_cache::<Due>(&path).filter(|due| done.iter().all(|known| known.source() != due.source()))
        {
            outcome = outcome.and(due.import(home, store));
            done.push(due);
        }
        _ = fs::remove_file(path);
    }
    (done, outcome)
}

/// What a hook's own process does.
pub fn import_due(home: &Home) -> Result<()> {
    let store = Store::open(home.store_dir());
    let (mut done, outcome) = take_due(home, &store);
    done.retain(|due| due.is_cut_short(&store));
    if done.is_empty() {
        return outcome;
    }
    let measure = |due: &Due| due.file.as_ref().and_then(|file| file.metadata().ok()).map(|file| file.len());
    let sizes: Vec<_> = done.iter().map(measure).collect();
    std::thread::sleep(WRITING_LAG);
    for (due, size) in done.iter().zip(sizes) {
        if measure(due) > size {
            due.leave(&store)?;
        }
    }
    outcome.and(take_due(home, &store).1)
}

pub(super) fn import_now(home: &Home) -> Result<()> {
    take_due(home, &Store::open(home.store_dir())).1
}

/// Comes before sessions are listed, so that each run is whole and counts once. What fails stays listed as it is.
pub fn catch_up(home: &Home) {
    _ = import_now(home);
    _ = join::join_strays(&Store::open(home.store_dir()));
}

/// Imports every session of `agent` that has changed, but none that the user removed. Gives the number of files read.
pub fn keep_history(home: &Home, agent: Agent, cwd: &Path) -> Result<u64> {
    let stores = agent.parts().map(|parts| parts.reader.stores()).unwrap_or_default();
    let files = stores.iter().filter(|store| store.exists()).flat_map(|store| session_files(store));
    let (importer, mut read) = (importer(home, cwd)?, 0);
    // One at a time, so that a turn's own import never waits for more than one file.
    for file in files.filter(|file| file.is_ok()) {
        importer.import_all(vec![file], true, |imported| match imported {
            Err(error @ Error::Runtime(_)) => Err(error),
            imported => {
                read += u64::from(imported.is_ok_and(|(_, was_read)| was_read));
                Ok(())
            }
        })?;
    }
    Ok(read)
}

/// [`keep_history`], unless another process is at it, or a long one has just ended.
pub fn sweep(home: &Home, agent: Agent, cwd: &Path) -> Result<()> {
    let directory = Store::open(home.store_dir()).cache_dir().join("recording");
    let path = directory.join(format!("{}.sweep", agent.name()));
    let open = |()| File::options().write(true).create(true).truncate(false).open(&path);
    let file = create_private_dir(&directory).and_then(open).map_err(RecordError::file(&path))?;
    let rest: Option<(i64, i64)> = read_cache(&path);
    let began_ms = now_ms();
    if file.try_lock().is_err() || rest.is_some_and(|(from_ms, to_ms)| (from_ms..to_ms).contains(&began_ms)) {
        return Ok(());
    }
    keep_history(home, agent, cwd)?;
    let ended_ms = now_ms();
    let rest_ms = (ended_ms - began_ms - SHORT_SWEEP_MS) * REST_FACTOR;
    fs::write(&path, serde_json::to_vec(&(ended_ms, ended_ms + rest_ms))?).map_err(RecordError::file(&path))
}
