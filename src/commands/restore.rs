//! `jar restore`

use std::path::{Path, PathBuf};

use jar_events::diff::{Restore, Snapshot};
use jar_journal::Objects;
use jar_runtime::Host;
use jar_runtime::live::files::restore::{self, Request};
use jar_session::Located;
use jar_session::changes::snapshot_at;
use jar_workspace::{Project, RelPath};

use crate::confirm::confirm;
use crate::{Context, Exit, Failure, Outcome, Output, launch, restoring};

const EXAMPLES: &str = "\
Later edits by anyone else stay. Git's HEAD, refs, index and stash are never touched.

Examples:
  jar restore 1@12 --dry-run        what undoing everything after event 12 would do
  jar restore 1@1                   undo the whole session
  jar restore 1@12 --keep           leave the files in conflict, and restore the rest
  jar restore 1@12 -- src/main.rs   only this file
  jar restore --undo                take the last restore back
  jar restore 1@12 --into ../then   write that point's whole tree elsewhere";

/// Undo what a session changed in the files after a point
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The point to go back to, as SESSION@SEQ
    #[arg(value_name = "REF", required_unless_present = "undo")]
    reference: Option<String>,
    /// Take back this project's last restore, or that of REF
    #[arg(long)]
    undo: bool,
    /// Write the whole tree of that point to this empty directory
    #[arg(long, value_name = "DIR", conflicts_with_all = ["undo", "dry_run", "force", "keep", "paths"])]
    into: Option<PathBuf>,
    /// Show what would happen, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Settle conflicts for the recorded side
    #[arg(long)]
    force: bool,
    /// Leave each file in conflict as it is, and restore the rest
    #[arg(long, conflicts_with = "force")]
    keep: bool,
    /// Do not ask on a terminal
    #[arg(long, short)]
    yes: bool,
    /// Only these files and directories
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let output = context.output;
    if let (Some(reference), Some(directory)) = (&args.reference, &args.into) {
        return write_whole_tree(output, &context.library()?.resolve(reference)?, directory);
    }
    let (located, restore) = target(context, &args)?;
    let host = launch::host_of(context, &located)?;
    let on_conflict = restoring::on_conflict(args.keep, args.force);
    let mut hosts = checkouts(context, host, &located, restore)?;
    if !args.paths.is_empty() {
        hosts = checkout_named(context, hosts, &args.paths[0]);
    }
    let (has_several, mut planned) = (hosts.len() > 1, Vec::new());
    for host in hosts {
        let only = args.paths.iter().map(|path| inside(context, &host, path)).collect::<Outcome<Vec<_>>>()?;
        let only = (!only.is_empty()).then_some(only);
        let request = Request { restore, only, on_conflict, ..Request::to(located.seq) };
        let plan = restore::preview(&host.snapshots(&located.session), &request)?;
        let lines = restoring::describe(&plan);
        if has_several && !lines.is_empty() {
            output.line(format!("in {}:", host.root().display()))?;
        }
        output.lines(&lines)?;
        planned.push((host, request, plan));
    }
    planned.iter().try_for_each(|(.., plan)| restoring::refuse_conflicts(plan))?;
    planned.retain(|(.., plan)| plan.changes() > 0 || !plan.untouched.is_empty());
    if planned.is_empty() {
        return nothing_to_do(output, &located);
    }
    for (.., plan) in planned.extract_if(.., |(.., plan)| plan.changes() == 0) {
        output.note(restoring::done(&plan));
    }
    if args.dry_run || planned.is_empty() {
        return Ok(Exit::Done);
    }
    if !args.yes && !confirm("Restore these files?") {
        return Err(Failure::failed("nothing was restored"));
    }
    planned.iter().try_for_each(|(host, request, _)| restoring::carry_out(output, host, &located.session, request))?;
    Ok(Exit::Done)
}

/// A recorded agent may have worked in several worktrees. Each that still exists is restored, the session's own last.
fn checkouts(context: &Context, own: Host, Located { session, .. }: &Located, restore: Restore) -> Outcome<Vec<Host>> {
    let diff = session.state_at(session.head_seq())?.diff;
    if diff.elsewhere.is_empty() {
        return Ok(vec![own]);
    }
    // A path that another machine recorded may lead anywhere on this one.
    let may_write = |root: &Path| {
        !session.history().is_pulled() || Project::exactly_at(root).is_ok_and(|there| own.project.owns(&there.key()))
    };
    if let Restore::Undo(seq) = restore
        && let Some(restored) = snapshot_at(session, seq)?
        && may_write(restored.root.as_ref())
    {
        return Ok(vec![launch::session_host(context, restored.root.as_ref())?]);
    }
    let roots = diff.elsewhere.iter().chain([&diff]).filter_map(|checkout| checkout.root.as_deref().map(Path::new));
    let mut hosts = Vec::new();
    for root in roots.filter(|root| *root != own.root() && root.join(".git").exists() && may_write(root)) {
        hosts.push(launch::session_host(context, root)?);
    }
    hosts.push(own);
    Ok(hosts)
}

/// The innermost that holds `path`, or else the last.
fn checkout_named(context: &Context, hosts: Vec<Host>, path: &Path) -> Vec<Host> {
    let path = context.cwd.join(path);
    let depth = |host: &Host| if path.starts_with(host.root()) { host.root().as_os_str().len() } else { 0 };
    hosts.into_iter().max_by_key(depth).into_iter().collect()
}

fn target(context: &Context, args: &Args) -> Outcome<(Located, Restore)> {
    let named = args.reference.as_deref().map(|reference| launch::locate_to_change(context, reference)).transpose()?;
    let last = match named {
        Some(located) if !args.undo => return Ok((located.clone(), Restore::To(located.seq))),
        Some(Located { session, seq, .. }) => session.state_at(seq)?.diff.last_restore.map(|mark| (session, mark.seq)),
        None => restore::last_restore(&context.library()?)?,
    };
    let Some((session, seq)) = last else {
        return Err(Failure::failed("there is no restore to take back").hint("run this in the restored project"));
    };
    let head = Located { seq: session.head_seq(), session, at_head: true, by_number: false, is_bundle: false };
    Ok((head, Restore::Undo(seq)))
}

/// A path is relative to the current directory, as in git, or to the session's when that is another project.
fn inside(context: &Context, host: &Host, path: &Path) -> Outcome<RelPath> {
    let from = if context.cwd.starts_with(host.root()) { &context.cwd } else { &host.cwd };
    RelPath::within(host.root(), &from.join(path)).ok_or_else(|| {
        let cause = format!("{} is outside {}", path.display(), host.root().display());
        Failure::usage(cause).hint("name files inside the session's project")
    })
}

fn nothing_to_do(output: Output, located: &Located) -> Outcome {
    let state = located.session.state_at(located.session.head_seq())?;
    if state.imported_from.is_some() && state.diff.latest.is_none() {
        return Err(no_snapshot(located)?);
    }
    output.note(format!("nothing to restore: none of the session's changes after event {} remain", located.seq));
    if located.at_head {
        output.hint(format!("name an earlier point as {0}@SEQ; `jar replay {0}` lists them", located.session.id()));
    }
    Ok(Exit::Done)
}

fn no_snapshot(Located { session, seq, .. }: &Located) -> Outcome<Failure> {
    let why = match session.state_at(*seq)?.imported_from {
        Some(agent) => format!("it was imported from {agent}, which keeps none"),
        None => "it never ran a call that could change a file".into(),
    };
    let failure = Failure::failed(format!("session {} has no snapshot: {why}", session.id()));
    Ok(failure.hint("`jar replay` shows the calls that it made"))
}

pub(super) fn warn_of_gaps(output: Output, located: &Located, snapshot: &Snapshot) -> Outcome<()> {
    let recorded = located.session.state_at(located.seq)?.diff.skipped;
    for skipped in snapshot.skipped.as_ref().unwrap_or(&recorded) {
        output.warn(format!("the snapshot lacks {}: {}", skipped.path, skipped.reason));
    }
    let history = located.session.history();
    let objects = history.for_restoring(located.seq);
    jar_workspace::each_file(history, history.has_redactions().then_some(snapshot.tree.0), |path, file| {
        if objects.is_redacted(&file.hash) {
            output.warn(format!("{path} is left out: its recorded content is redacted"));
        }
    })?;
    Ok(())
}

fn write_whole_tree(output: Output, located: &Located, directory: &Path) -> Outcome {
    let Some(snapshot) = snapshot_at(&located.session, located.seq)? else { return Err(no_snapshot(located)?) };
    let objects = &located.session.history().for_restoring(located.seq);
    jar_workspace::checkout::write_tree(objects, snapshot.tree.0, directory)?;
    warn_of_gaps(output, located, &snapshot)?;
    output.note(format!("wrote the files of event {} to {}", located.seq, directory.display()));
    Ok(Exit::Done)
}
