//! Claude Code's transcripts, with their subagents inline or in files of their own.

mod forks;
mod records;
mod survey;
mod thread;
mod transcribe;
mod work;

use std::path::{Path, PathBuf};

pub(crate) use forks::Relatives;
use jar_journal::SessionId;
use jar_reducers::foreign::Imported;
pub(crate) use records::recognizes;

use crate::import::Filing;
use crate::lines::Lines;
use crate::{Agent, Importer, Remark, Report, Result, session_files};

const SUBAGENTS: &str = "subagents";

/// The files of the subagents that the session at `path` started.
pub(crate) fn subagent_files(path: &Path) -> Vec<PathBuf> {
    let directory = path.with_extension("").join(SUBAGENTS);
    let files = if directory.is_dir() { session_files(&directory) } else { Vec::new() };
    files.into_iter().flatten().collect()
}

/// The session that the file at `path` is imported with.
pub(crate) fn owner_file(path: &Path) -> Option<PathBuf> {
    let mut owner = path.ancestors().find(|directory| directory.ends_with(SUBAGENTS))?.parent()?.as_os_str().to_owned();
    owner.push(".jsonl");
    Some(PathBuf::from(owner)).filter(|owner| owner.is_file())
}

pub(crate) fn import(importer: &Importer, lines: &mut Lines, report: &mut Report) -> Result<()> {
    let path = lines.path().to_owned();
    let spills = owner_file(&path).as_ref().unwrap_or(&path).with_extension("").join("tool-results");
    import_file(importer, lines, &spills, None, report)?;
    let owner = report.sessions.first().copied();
    for file in subagent_files(&path) {
        let mut child = Report::new(&file, Agent::Claude);
        match Lines::open(&file).and_then(|mut lines| import_file(importer, &mut lines, &spills, owner, &mut child)) {
            Err(error @ crate::Error::Runtime(_)) => return Err(error),
            Err(error) => report.skip(0, error.to_string()),
            Ok(()) => absorb(report, child),
        }
    }
    Ok(())
}

fn import_file(
    importer: &Importer,
    lines: &mut Lines,
    spills: &Path,
    mut owner: Option<SessionId>,
    report: &mut Report,
) -> Result<()> {
    let inherited = if owner.is_none() { importer.relatives.inherited_by(lines.path()) } else { Default::default() };
    let survey::Survey { threads, session_id, cwd, mut name } = survey::survey(lines, &inherited, report)?;
    let mut sessions = Vec::new();
    for thread in &threads {
        let source_id = thread.agent.as_ref().map_or_else(|| session_id.clone(), |id| format!("{session_id}/{id}"));
        let imported = Imported { agent: Agent::Claude.name().into(), source_id, cwd: cwd.clone() };
        let filing = Filing { started_ms: thread.started_ms.unwrap_or_default(), imported, name: name.take(), owner };
        let mut reader = transcribe::Reader::new(thread, spills);
        importer.store(filing, &thread.outline, lines, report, |out, rows| reader.transcribe(out, rows))?;
        sessions.append(&mut report.sessions);
        owner = owner.or(sessions.first().copied());
    }
    report.sessions = sessions;
    Ok(())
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
