//! Claude Code's transcripts, with their subagents inline or in files of their own.

mod exit_code;
mod files;
mod hooks;
mod records;
mod relatives;
mod side_calls;
mod start;
mod survey;
mod thread;
mod transcribe;
mod typed_ahead;
mod usage;
mod work;
mod write;

use std::path::{Path, PathBuf};

pub(crate) use exit_code::exit_codes;
use jar_events::foreign::Imported;
use jar_journal::SessionId;
pub(crate) use records::RowSpend;
pub(crate) use relatives::Relatives;
use side_calls::Logged;

use crate::agent::Parts;
use crate::conversations::{self, SourceConversation};
use crate::import::Filing;
use crate::lines::Lines;
use crate::queue::Turn;
use crate::{Agent, Importer, Remark, Report, Result, session_files};

pub(crate) const PARTS: Parts = Parts {
    reader: &files::Files,
    hooks: Some(&hooks::Attach),
    target: Some(&write::Store),
    starter: Some(&start::Start),
};
const SUBAGENTS: &str = "subagents";

/// The files of the subagents that the session at `path` started, and its log of side calls.
pub(crate) fn subagent_files(relatives: &Relatives, path: &Path) -> Vec<PathBuf> {
    let directory = path.with_extension("").join(SUBAGENTS);
    let files = if directory.is_dir() { session_files(&directory) } else { Vec::new() };
    let log = Some(directory.join(side_calls::LOG)).filter(|log| log.is_file());
    let subagents = files.into_iter().flatten();
    subagents.chain(relatives.subagents_of(path)).chain(log).collect()
}

/// The session that the file at `path` is imported with.
pub(crate) fn owner_file(relatives: &Relatives, path: &Path) -> Option<PathBuf> {
    owner_above(path).or_else(|| relatives.parent_of(path)).filter(|owner| owner.is_file())
}

fn owner_above(path: &Path) -> Option<PathBuf> {
    let mut owner = path.ancestors().find(|directory| directory.ends_with(SUBAGENTS))?.parent()?.as_os_str().to_owned();
    owner.push(".jsonl");
    Some(owner.into())
}

pub(crate) fn import(importer: &Importer, turn: &Turn<'_>, lines: &mut Lines, report: &mut Report) -> Result<()> {
    let path = lines.path().to_owned();
    let main = owner_file(&importer.relatives, &path).unwrap_or_else(|| path.clone());
    let logged = Logged::in_files(&subagent_files(&importer.relatives, &main));
    let beside = Beside { directory: main.with_extension(""), logged };
    import_file(importer, turn, lines, &beside, None, report)?;
    let owner = report.sessions.first().copied();
    for file in subagent_files(&importer.relatives, &path) {
        let mut child = Report::new(&file, Agent::Claude);
        match Lines::open(&file)
            .and_then(|mut lines| import_file(importer, turn, &mut lines, &beside, owner, &mut child))
        {
            Err(error @ crate::Error::Runtime(_)) => return Err(error),
            Err(error) => report.skip(0, error.to_string()),
            Ok(()) => absorb(report, child),
        }
    }
    Ok(())
}

/// What lies beside a session's own file.
struct Beside {
    directory: PathBuf,
    logged: Logged,
}

fn import_file(
    importer: &Importer,
    turn: &Turn<'_>,
    lines: &mut Lines,
    beside: &Beside,
    mut owner: Option<SessionId>,
    report: &mut Report,
) -> Result<()> {
    let inherited = if owner.is_none() { importer.relatives.inherited_by(lines.path()) } else { Default::default() };
    let survey::Survey { threads, session_id, cwd, mut name } = survey::survey(lines, &inherited, report)?;
    let (store, given_owner, mut sessions) = (importer.journal(), owner, Vec::new());
    let logged = beside.logged.clone().and_inline(&threads);
    for thread in &threads {
        let source_id = thread.agent.as_ref().map_or_else(|| session_id.clone(), |id| format!("{session_id}/{id}"));
        let imported = Imported { agent: Agent::Claude.name().into(), source_id, cwd: cwd.clone() };
        let filing = Filing { started_ms: thread.started_ms.unwrap_or_default(), imported, name: name.take(), owner };
        let mut reader = transcribe::Reader::new(thread, &beside.directory, &logged);
        importer.store(turn, filing, &thread.outline, lines, report, |out, rows| reader.transcribe(out, rows))?;
        sessions.append(&mut report.sessions);
        owner = owner.or(sessions.first().copied());
    }
    report.sessions = sessions;
    turn.wait_for_earlier();
    let parent = SourceConversation::new(store, Agent::Claude, &session_id);
    match given_owner {
        Some(owner) => conversations::adopt(store, owner, &report.sessions),
        None if threads[0].agent.is_some() => parent.claim(&report.sessions),
        None => report.sessions.first().map_or(Ok(()), |session| parent.arrive(*session)),
    }
}

fn absorb(report: &mut Report, child: Report) {
    let placed = |remark: Remark| Remark { reason: format!("in {}, {}", child.source, remark.reason), ..remark };
    report.skipped.extend(child.skipped.into_iter().map(placed));
    report.warnings.extend(child.warnings.into_iter().map(placed));
    report.sessions.extend(child.sessions);
    report.tool_calls += child.tool_calls;
    report.usage += child.usage;
    report.unknown_records += child.unknown_records;
}
