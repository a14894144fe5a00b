//! `jar verify`

use std::collections::BTreeSet;

use jar_describe::count;
use jar_journal::{Problem, Report, SessionId, Verifier};
use jar_session::library::{Found, Target};
use jar_session::{Library, Located};

use super::replay::torn_tail;
use crate::progress::Progress;
use crate::{Context, Exit, Failure, Outcome, Output};

const MAX_PROBLEMS_SHOWN: usize = 20;

const EXAMPLES: &str = "\
Examples:
  jar verify              every session of this project
  jar verify 1            the newest session
  jar verify fix.replay   a bundle
  jar verify --all        the whole store";

/// Check that recorded events, bodies and snapshots are intact
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A session or a bundle [default: every session of this project]
    #[arg(value_name = "REF")]
    reference: Option<String>,
    /// Verify every session of the store, and every pack
    #[arg(long)]
    all: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let (library, output) = (context.library()?.for_one_pass(), context.output);
    let named = args.reference.map(|reference| library.find(&reference)).transpose()?;
    // Only an event that does not exist is refused here. Damage is for the report.
    if let Some(found @ Found { seq: Some(_), .. }) = &named
        && let Err(error @ jar_session::Error::Usage { .. }) = library.open(found)
    {
        return Err(error.into());
    }
    let mut ids = BTreeSet::new();
    match named {
        Some(found @ Found { target: Target::Bundle(_), .. }) => verify_bundle(output, &library, &found)?,
        Some(found @ Found { target: Target::Stored(id), .. }) => {
            // Damage to the parent is for its report.
            let located = library.open(&found).ok();
            let workers = located.and_then(|located| located.session.worker_heads(located.seq).ok());
            let workers = workers.into_iter().flatten().map(|(_, head)| head.session);
            ids.extend(workers.filter(|id| library.store.has_session(*id)).chain([id]));
        }
        None if args.all => {}
        None => ids = of_project(output, &library)?,
    }
    if args.all {
        ids.extend(library.store.session_ids()?);
    }
    let ids = Vec::from_iter(ids);
    let (mut verifier, mut problems) = (Verifier::new(library.store.forks(&ids)), Vec::new());
    let progress = Progress::start("verifying").of(ids.len());
    for id in ids {
        let report = verifier.session(&library.store, id);
        if is_given_up(&library, id, &report) {
            output.line(format!("{id}: removed, after its log lost events"))?;
        } else {
            problems.extend(print_report(output, &Target::Stored(id), report)?);
        }
        progress.advance();
    }
    if args.all {
        progress.now("verifying the packs");
        let in_packs = library.store.verify_packs();
        output.line(format!("packs: {}", if in_packs.is_empty() { "ok" } else { "failed" }))?;
        problems.extend(in_packs);
    }
    conclude(Exit::Store, &problems).map(|()| Exit::Done)
}

/// Removing a session accepts its loss. `jar gc` may never delete it, if it is another's worker or parent.
fn is_given_up(library: &Library, id: SessionId, report: &Report) -> bool {
    matches!(report.problems[..], [Problem { error: jar_journal::Error::Lost { .. }, .. }])
        && library.store.marks(id).is_ok_and(|marks| marks.removed)
}

fn verify_bundle(output: Output, library: &Library, found: &Found) -> Outcome<()> {
    let _progress = Progress::start("verifying");
    let Located { session, .. } = library.open(found)?;
    let mut problems = print_report(output, &found.target, jar_journal::verify(session.history()))?;
    let workers = if problems.is_empty() { session.workers(session.head_seq())? } else { Vec::new() };
    for part in workers {
        let part = part?;
        let report = jar_journal::verify(part.session.history());
        problems.extend(print_report(output, &Target::Stored(part.session.id()), report)?);
    }
    conclude(Exit::Failed, &problems)
}

fn of_project(output: Output, library: &Library) -> Outcome<BTreeSet<SessionId>> {
    let mut ids = BTreeSet::new();
    for listed in library.all_with_parts()? {
        let listed = listed?;
        ids.extend(listed.in_project.then_some(listed.row.id));
    }
    if ids.is_empty() {
        output.note("no sessions in this project: `jar verify --all` checks the whole store");
    }
    Ok(ids)
}

/// Returns the report's problems.
fn print_report(output: Output, target: &Target, report: Report) -> Outcome<Vec<Problem>> {
    let Report { events, bodies, files, omitted_snapshots, torn_bytes, problems, .. } = report;
    let mut parts = match problems.len() as u64 {
        0 => vec![
            "ok".into(),
            count(events, "event"),
            format!("{bodies} {}", if bodies == 1 { "body" } else { "bodies" }),
        ],
        number => vec!["failed".into(), count(number, "problem")],
    };
    parts.extend((files > 0).then(|| count(files, "snapshot file")));
    parts.extend(
        (omitted_snapshots > 0).then(|| format!("{} left out by an export", count(omitted_snapshots, "snapshot"))),
    );
    parts.extend((torn_bytes > 0).then(|| "a torn tail".into()));
    output.line(format!("{target}: {}", parts.join(", ")))?;
    if torn_bytes > 0 {
        output.warn(torn_tail(target, torn_bytes));
    }
    Ok(problems)
}

fn conclude(exit: Exit, problems: &[Problem]) -> Outcome<()> {
    if problems.is_empty() {
        return Ok(());
    }
    let mut lines = vec![format!("found {}", count(problems.len() as u64, "problem"))];
    lines.extend(problems.iter().take(MAX_PROBLEMS_SHOWN).map(ToString::to_string));
    if problems.len() > MAX_PROBLEMS_SHOWN {
        lines.push(format!("and {} more; `jar verify REF` shows one session's", problems.len() - MAX_PROBLEMS_SHOWN));
    }
    let next_steps: BTreeSet<_> = problems.iter().map(|problem| next_step(problem, exit)).collect();
    Err(next_steps.into_iter().fold(Failure::new(exit, lines.join("\n  ")), Failure::hint))
}

/// Only a store's damage exits with [`Exit::Store`], and only that can be repaired.
fn next_step(problem: &Problem, exit: Exit) -> &'static str {
    use jar_journal::Error;
    match problem.error {
        Error::Io { .. } | Error::Newer { .. } | Error::NeedsCommit { .. } | Error::Lost { .. } => problem.error.hint(),
        _ if problem.path.parent().is_some_and(|dir| dir.ends_with("heads")) => {
            "that file only notes how far its log reaches; resuming the session writes it again"
        }
        _ if exit != Exit::Store => "copy the bundle again, or have it exported again",
        _ => "restore the file from a backup if you have one; else `jar repair REF` saves what is readable",
    }
}
