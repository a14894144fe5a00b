//! What the views read, besides the state. The binary implements these, and tests fake them.

use std::ops::RangeInclusive;
use std::sync::mpsc::{Receiver, TryRecvError};

pub use jar_describe::filter::Filter;
pub use jar_describe::health::ProviderOffer;
use jar_events::diff::FileChange;
use jar_events::routing::Catalog;
use jar_events::settings::{Key, Settings};
use jar_events::shells::ShellId;
use jar_events::workers::WorkerId;
use jar_events::{Bodies, Recorded};
use jar_hash::Hash;
use jar_reducers::State;
pub use jar_reducers::state::diff::Since;
use jar_reducers::state::usage::UsageState;
use jar_reducers::state::workers::Worker;

/// The error is a cause and a next step, ready to show.
pub type Fetched<T> = Result<T, String>;

/// Work on another thread. A view polls it while it draws.
pub type Job<T> = Receiver<Fetched<T>>;

/// `None` while the job runs. `lost` is the error if it ends with no answer.
pub(crate) fn outcome<T>(job: &Job<T>, lost: &str) -> Option<Fetched<T>> {
    match job.try_recv() {
        Ok(fetched) => Some(fetched),
        Err(TryRecvError::Empty) => None,
        Err(TryRecvError::Disconnected) => Some(Err(lost.into())),
    }
}

/// One session's journal. Its `Bodies` also give the contents of files in snapshots.
pub trait Recording: Bodies {
    /// `None` before the first prompt, when nothing is stored yet.
    fn id(&self) -> Option<String>;
    fn name(&self) -> Option<String>;
    fn head_seq(&self) -> u64;
    /// Takes in what another process has appended. True if there was something.
    fn refresh(&self) -> bool;
    /// Costs about as much as the range is long, wherever it lies.
    fn events(&self, seqs: RangeInclusive<u64>) -> Fetched<Vec<Recorded>>;
    /// Costs about one checkpoint load.
    fn state_at(&self, seq: u64) -> Fetched<State>;
    /// The last request at or before `seq`: its event and its exact body.
    fn request_at(&self, seq: u64) -> Fetched<Option<(u64, String)>>;
    fn diff(&self, since: Since, seq: u64) -> Fetched<Vec<FileDiff>>;
    /// The files as they were, by path.
    fn files_at(&self, seq: u64) -> Fetched<Vec<(String, Hash)>>;
    /// Every note, also those written after the point in view.
    fn notes(&self) -> Vec<jar_events::note::Note> {
        Vec::new()
    }
    /// The session that it branched from, and at which event.
    fn parent(&self) -> Option<(String, u64)> {
        None
    }
    /// The editable copy of that revision of the plan, if there is one.
    fn plan_file(&self, _revision: u32) -> Option<String> {
        None
    }
    /// The session of one of its workers: the one that the worker's `head` names.
    fn worker(&self, worker: &Worker) -> Fetched<Box<dyn Recording>> {
        Err(format!("{} has no recording here", worker.id()))
    }
}

/// What workers and shells are doing at this moment. None of it is recorded, and a change in it wakes no view.
pub trait Background {
    /// `None` unless the worker is running in this process.
    fn progress(&self, _worker: WorkerId) -> Option<WorkerProgress> {
        None
    }

    /// The end of a running shell's output.
    fn shell_output(&self, _shell: ShellId) -> Option<String> {
        None
    }
}

/// Nothing runs, as in a replay.
impl Background for () {}

#[derive(Clone, Debug)]
pub struct WorkerProgress {
    /// The worker's own.
    pub state: State,
    /// Its current step, in a few words.
    pub doing: String,
    /// The end of the text or output that is arriving.
    pub tail: String,
    pub is_thinking: bool,
    /// When it last wrote or recorded anything.
    pub heard_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    pub change: FileChange,
    pub old: Option<Hash>,
    pub new: Option<Hash>,
}

/// The machine around the session. Apart from `settings` and `project`, these may read files: call them when a view
/// opens, not for each frame.
pub trait Machine {
    /// Those in which a session can go on.
    fn other_agents(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn settings(&self) -> &Settings;
    /// Where a setting's value comes from: `default`, `global`, `project` or `--set`.
    fn origin(&self, key: &Key) -> String;
    fn project(&self) -> &ProjectFacts;
    /// With a cost for the calls that were recorded without one, where their model has a price.
    fn priced(&self, spent: &UsageState) -> UsageState {
        spent.clone()
    }
    /// How many files differ from HEAD or are new. Outside a repository the job ends with no answer.
    fn uncommitted_files(&self) -> Job<usize> {
        std::sync::mpsc::channel().1
    }
    /// Newest first.
    fn sessions(&self, all_projects: bool, limit: usize) -> Fetched<Vec<SessionRow>>;
    /// The newest of this project that the user has worked in.
    fn own_sessions(&self, limit: usize) -> Fetched<Vec<SessionRow>> {
        self.sessions(false, limit)
    }
    /// The ids of the sessions that meet the filter.
    fn filter_sessions(&self, _filter: &Filter, _all_projects: bool) -> Job<Vec<String>> {
        std::sync::mpsc::channel().1
    }
    /// The sessions whose contents hold the words of `text`, each once, newest first.
    fn search_sessions(&self, text: &str, all_projects: bool) -> Job<Vec<SessionHit>>;
    fn recording(&self, session_id: &str) -> Fetched<Box<dyn Recording>>;
    /// The subagents that another agent started in that session, oldest first. No event names them.
    fn subagents(&self, _session_id: &str) -> Fetched<Vec<SessionRow>> {
        Ok(Vec::new())
    }
    /// The id and the last event of each of those, and of theirs at any depth, oldest first.
    fn subagents_below(&self, _session_id: &str) -> Fetched<Vec<(String, u64)>> {
        Ok(Vec::new())
    }
    /// Paths for `@file` completion, relative to the working directory.
    fn file_names(&self) -> Job<Vec<String>>;
    /// The image at a path that the user typed or pasted, if there is one that a model can take.
    fn image(&self, path: &str) -> Option<ImageFacts>;
    /// The user's own commands, and the skills.
    fn commands(&self) -> Vec<jar_reducers::rules::utterance::commands::OwnCommand> {
        Vec::new()
    }
    /// Whether there is a file or a directory at this path.
    fn has_path(&self, _path: &str) -> bool {
        false
    }
    /// What undoing the session's changes after `seq` would do.
    fn preview_restore(&self, seq: u64) -> Fetched<RestorePreview>;
    /// The models that the roles and slots can reach on this machine.
    fn catalog(&self) -> Catalog;
    /// Providers that have a key in the environment, and local servers that answer.
    fn find_providers(&self) -> Job<Vec<ProviderOffer>>;
    /// The instructions, commands, rules, hooks and servers that were found, in force or not.
    fn inventory(&self) -> Vec<jar_describe::inventory::Entry> {
        Vec::new()
    }
    /// What `jar doctor` finds.
    fn examine(&self) -> Job<Vec<jar_describe::health::Finding>>;
    /// How the MCP servers stand.
    fn examine_servers(&self) -> Job<Vec<jar_describe::health::Finding>> {
        std::sync::mpsc::channel().1
    }
    fn list_models(&self, provider: &ProviderOffer) -> Job<Vec<String>>;
    /// Unless its trial fails, saves the provider and makes the model the default. It may give a warning.
    fn try_and_save_model(&self, provider: &ProviderOffer, model: &str) -> Job<Option<String>>;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProjectFacts {
    pub name: String,
    pub cwd: String,
    pub git_branch: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionRow {
    pub id: String,
    /// As `jar sessions` numbers it, in this project.
    pub number: Option<u64>,
    pub name: Option<String>,
    pub title: String,
    /// Of a pulled session.
    pub author: Option<String>,
    pub cwd: String,
    pub updated_ms: i64,
    pub events: u64,
    /// The session that it branched from, and at which event.
    pub parent: Option<(String, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionHit {
    pub session_id: String,
    pub snippet: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageFacts {
    pub media_type: String,
    pub width: u32,
    pub height: u32,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RestorePreview {
    /// One for each file that is not in conflict, and for each note.
    pub lines: Vec<String>,
    pub changes: usize,
    pub conflicts: Vec<RestoreConflict>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestoreConflict {
    pub path: String,
    pub reason: String,
}
