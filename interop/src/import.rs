//! Imports files into a store: finds them, gives each to its format, and files the sessions under a project.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use jar_events::foreign::Imported;
use jar_journal::{Place, SessionId};
use jar_session::library::RemovedSource;
use jar_session::{Library, Secrets, Session};
use jar_workspace::Project;

use crate::chain::Destination;
use crate::claude::Relatives;
use crate::detect::{agent_of, agent_of_whole};
use crate::lines::Lines;
use crate::outline::Outline;
use crate::queue::{self, Queue, Turn};
use crate::stores::Receipt;
use crate::transcriber::Transcriber;
use crate::{Agent, Error, Report, Result, join};

const EXTENSIONS: [&str; 2] = ["jsonl", "replay"];

/// Finds and reads the sessions of one agent.
pub(crate) trait Reader: Sync {
    /// The directories and databases in which the agent keeps its sessions. They need not exist.
    fn stores(&self) -> Vec<PathBuf>;

    /// Whether only this agent writes such a line.
    fn recognizes(&self, _line: &str) -> bool {
        false
    }

    /// The same for the start of a file that is not made of lines.
    fn recognizes_start(&self, _start: &str) -> bool {
        false
    }

    /// Whether a file among its sessions is none, though it is named like one.
    fn is_bookkeeping(&self, _path: &Path) -> bool {
        false
    }

    /// Whether a search takes this file for its name, though it is no JSON.
    fn is_database(&self, _path: &Path) -> bool {
        false
    }

    /// The files that are read with `path`, if that is this agent's.
    fn companions(&self, _relatives: &Relatives, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// What comes before a subagent's id in the records of its parent, if subagents are conversations of their own.
    fn subagent_labels(&self) -> &'static [&'static str] {
        &[]
    }

    /// The file of which `path` is a companion.
    fn owner_file(&self, _relatives: &Relatives, _path: &Path) -> Option<PathBuf> {
        None
    }

    fn import(&self, importer: &Importer, turn: &Turn<'_>, lines: &mut Lines, report: &mut Report) -> Result<()>;

    /// The file that holds the conversation `id`.
    fn file_of(&self, id: &str) -> Option<PathBuf> {
        self.file_named(id)
    }

    /// The last file in the agent's stores whose name has this ending, before its extension.
    fn file_named(&self, ending: &str) -> Option<PathBuf> {
        let files = self.stores().into_iter().flat_map(|store| session_files(&store)).flatten();
        files.rev().find(|file| file.file_stem().is_some_and(|name| name.to_string_lossy().ends_with(ending)))
    }

    /// Imports the conversation `id` and its subagents, and no other that `path` may hold.
    fn import_one(&self, importer: &Importer, turn: &Turn<'_>, path: &Path, _id: &str) -> Result<Report> {
        importer.import_in_turn(path, turn)
    }
}

/// `path` itself, or the files below it that may be sessions, in order of name. A subagent's file is left to
/// the session that started it, if that is among them.
pub fn session_files(path: &Path) -> Vec<Result<PathBuf>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let relatives = Relatives::default();
    let is_wanted = |file: &Path| {
        let is_compressed = file.extension().is_some_and(|found| found == "zst");
        let plain = if is_compressed { file.with_extension("") } else { file.to_owned() };
        let has_extension = |wanted: &str| plain.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
        // Most JSON files are something else.
        let is_session = || matches!(Lines::open(file).and_then(|mut lines| agent_of_whole(&mut lines)), Ok(Some(_)));
        let mut owners = Agent::readers().filter_map(|(_, reader)| reader.owner_file(&relatives, file));
        file.is_file()
            && (EXTENSIONS.into_iter().any(has_extension)
                || has_extension("json") && is_session()
                || Agent::readers().any(|(_, reader)| reader.is_database(file)))
            && !owners.any(|owner| owner.starts_with(path))
            && !Agent::readers().any(|(_, reader)| reader.is_bookkeeping(file))
    };
    let walk = ignore::WalkBuilder::new(path).standard_filters(false).sort_by_file_name(Ord::cmp).build();
    let mut files: Vec<_> = walk
        .map(|entry| entry.map(ignore::DirEntry::into_path).map_err(std::io::Error::other))
        .map(|file| file.map_err(Error::unreadable(path)))
        .filter(|file| file.as_deref().map_or(true, is_wanted))
        .collect();
    if files.is_empty() {
        files.push(Err(Error::NoSession { path: path.to_owned(), why: "it holds no session file" }));
    }
    files
}

/// What is known of a session apart from its records.
pub(crate) struct Filing {
    pub started_ms: i64,
    pub imported: Imported,
    pub name: Option<String>,
    /// The session whose subagent this is.
    pub owner: Option<SessionId>,
}

pub struct Importer {
    /// Its project takes bundles, and the sessions whose own directory is not on this machine.
    library: Library,
    secrets: Secrets,
    pub(crate) relatives: Relatives,
    ledger: jar_journal::Ledger,
    /// A hook set it off, so it brings back nothing that the user removed.
    is_unasked: bool,
    brought_back: AtomicU64,
}

impl Importer {
    /// `secrets` are removed from all text.
    pub fn new(library: Library, secrets: &[String]) -> Self {
        let scrubbed = Secrets::default();
        for secret in secrets {
            scrubbed.add(secret);
        }
        let ledger = library.store.import_ledger();
        Self {
            library,
            ledger,
            secrets: scrubbed,
            relatives: Relatives::default(),
            is_unasked: false,
            brought_back: 0.into(),
        }
    }

    pub(crate) fn unasked(self) -> Self {
        Self { is_unasked: true, ..self }
    }

    /// How many of the conversations that it imported had been removed.
    pub fn brought_back(&self) -> u64 {
        self.brought_back.load(Ordering::Relaxed)
    }

    pub fn import(&self, path: &Path) -> Result<Report> {
        self.import_in_turn(path, &Queue::default().admit(0))
    }

    /// Imports several files at a time, to the same effect as one after another, and tells `receive` of each in order.
    /// With `only_changed`, a file whose size and time are as they then last were has its report repeated with `false`.
    pub fn import_all<E>(
        &self,
        files: Vec<Result<PathBuf>>,
        only_changed: bool,
        receive: impl FnMut(Result<(Report, bool)>) -> Result<(), E>,
    ) -> Result<(), E> {
        let bytes = |file: &Result<PathBuf>| file.iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum();
        let import = |file: Result<PathBuf>, turn: &Turn<'_>| match only_changed {
            true => self.import_if_changed(&file?, turn),
            false => Ok((self.import_in_turn(&file?, turn)?, true)),
        };
        let _turn = join::take_turn(self.journal());
        queue::run(files, bytes, import, receive)
    }

    /// Imports the conversation to which `agent` gave `id`, with its subagents. `path` is its file, if that is known.
    pub fn import_conversation(&self, agent: Agent, id: &str, path: Option<&Path>) -> Result<Report> {
        let missing = || Error::NoSession { path: id.into(), why: "the agent has no conversation with this id" };
        let reader = agent.parts().ok_or_else(missing)?.reader;
        let path = path.filter(|path| path.is_file()).map(Path::to_owned).or_else(|| reader.file_of(id));
        reader.import_one(self, &Queue::default().admit(0), &path.ok_or_else(missing)?, id)
    }

    pub(crate) fn import_in_turn(&self, path: &Path, turn: &Turn<'_>) -> Result<Report> {
        let size = || path.metadata().ok().map(|file| file.len());
        let (size_before, mut lines) = (size(), Lines::open(path)?);
        let mut report = Report::new(path, agent_of(&mut lines)?);
        match report.agent.parts() {
            Some(parts) => parts.reader.import(self, turn, &mut lines, &mut report)?,
            None => self.import_bundle(turn, path, &mut report)?,
        }
        if size() > size_before {
            report.warn(0, "it grew while it was read; import it again for what its agent has added");
        }
        turn.wait_for_earlier();
        join::after_import(self.journal(), &mut report)?;
        report.skipped.sort_by_key(|remark| remark.line);
        report.warnings.sort_by_key(|remark| remark.line);
        Ok(report)
    }

    fn import_if_changed(&self, path: &Path, turn: &Turn<'_>) -> Result<(Report, bool)> {
        let receipt = Receipt::of(&self.library.store, &self.ledger, &self.relatives, path);
        if let Some(report) = receipt.as_ref().and_then(Receipt::report_if_unchanged) {
            return Ok((report, false));
        }
        let report = self.import_in_turn(path, turn)?;
        if let Some(receipt) = receipt {
            receipt.save(&report);
        }
        Ok((report, true))
    }

    pub(crate) fn journal(&self) -> &jar_journal::Store {
        &self.library.store
    }

    fn import_bundle(&self, turn: &Turn<'_>, path: &Path, report: &mut Report) -> Result<()> {
        turn.wait_for_earlier();
        // Folded first, so that a bundle from a newer jar is refused before it is stored.
        let bundle = Session::from(self.library.open_bundle(path)?);
        let state = bundle.state_at(bundle.head_seq())?;
        let id =
            self.library.store.import_opened(bundle.history(), path, &self.library.project.key(), &self.library.cwd)?;
        Session::open(&self.library.store, id)?.save_checkpoint(&state);
        (report.sessions, report.tool_calls) = (vec![id], state.counts.tool_calls);
        report.usage = state.usage.total.usage;
        Ok(())
    }

    /// Stores the branches of `outline`, sets `report.sessions` to them, and adds to its totals.
    pub(crate) fn store(
        &self,
        turn: &Turn<'_>,
        Filing { started_ms, imported, name, owner }: Filing,
        outline: &Outline,
        lines: &mut Lines,
        report: &mut Report,
        transcribe: impl FnMut(&mut Transcriber<'_>, &str) -> Result<()>,
    ) -> Result<()> {
        let cwd = Path::new(&imported.cwd);
        let own_project = project_at(cwd);
        let project = own_project.as_ref().unwrap_or(&self.library.project);
        let cwd = if cwd.is_absolute() { cwd } else { &self.library.cwd }.to_owned();
        let source = format!("{}:{}", imported.agent, imported.source_id);
        let removed = RemovedSource::of(self.journal(), &source);
        if removed.is_noted() {
            if self.is_unasked {
                report.sessions.clear();
                return Ok(());
            }
            removed.forget();
            self.brought_back.fetch_add(1, Ordering::Relaxed);
        }
        let destination = Destination { store: self.journal(), project: project.key(), cwd, source, owner };
        let transcriber = Transcriber::new(&destination, &self.secrets, outline, report);
        turn.storing(&destination.source, || transcriber.run((started_ms, imported), lines, transcribe))?;
        for id in &report.sessions {
            self.bring_into_view(*id, &destination, project)?;
        }
        name.zip(report.sessions.first()).map_or(Ok(()), |(name, id)| {
            turn.wait_for_earlier();
            self.offer_name(*id, &name)
        })
    }

    /// A session from an earlier import may have been removed since, or filed under another project.
    fn bring_into_view(&self, id: SessionId, destination: &Destination<'_>, project: &Project) -> Result<()> {
        let Some(row) = self.library.store.catalog_row(id) else { return Ok(()) };
        let is_elsewhere = !project.owns(&row.project);
        if row.removed || is_elsewhere {
            let place = Place { project: destination.project.clone(), cwd: destination.cwd.clone() };
            self.library.store.update_marks(id, |marks| {
                marks.removed = false;
                marks.moved_to = is_elsewhere.then_some(place).or(marks.moved_to.take());
            })?;
        }
        Ok(())
    }

    /// Names the session, unless it has a name, or this one is taken or could not be told from another reference.
    fn offer_name(&self, id: SessionId, name: &str) -> Result<()> {
        if self.library.store.marks(id)?.name.is_some() {
            return Ok(());
        }
        match self.library.set_name(id, &self.secrets.scrub(name.trim())) {
            Err(jar_session::Error::Usage { .. }) => Ok(()),
            named => Ok(named?),
        }
    }
}

fn project_at(cwd: &Path) -> Option<Project> {
    (cwd.is_absolute() && cwd.is_dir()).then(|| Project::discover(cwd).ok()).flatten()
}
