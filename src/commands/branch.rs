//! `jar branch`

use std::path::{Path, PathBuf};

use jar_journal::{Header, SessionId};
use jar_runtime::Host;
use jar_session::changes::snapshot_at;
use jar_session::{Located, now_ms};
use jar_workspace::Project;
use jar_workspace::checkout::{self, Kind};

use super::restore::warn_of_gaps;
use crate::{Context, Exit, Outcome, Output, launch};

const EXAMPLES: &str = "\
Examples:
  jar branch 1@12 --name other-way     the conversation as it was at event 12; the files stay as they are
  jar branch 1@12 --into ../attempt    with that point's files, in a directory of its own
  jar run --resume other-way \"try a simpler fix\"";

/// Start a new session from any point of another
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The point to continue from, as SESSION[@SEQ]
    #[arg(value_name = "REF")]
    reference: String,
    /// A name for the branch
    #[arg(long)]
    name: Option<String>,
    /// Give it this directory, with that point's files: a git worktree where possible, else a copy
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Print the branch as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let (output, library) = (context.output, context.library()?);
    let located = launch::locate_to_change(context, &args.reference)?;
    args.name.as_deref().map(|name| library.check_name(name, None)).transpose()?;
    let (id, cwd) = create(output, &launch::host_of(context, &located)?, &located, args.into.as_deref())?;
    args.name.as_deref().map(|name| library.set_name(id, name)).transpose()?;
    if args.json {
        output.json(&serde_json::json!({ "id": id, "cwd": cwd.to_string_lossy() }))?;
    } else {
        output.line(id)?;
        output.hint(format!("continue it with `jar run --resume {id} PROMPT`"));
        if args.into.is_none() && !located.at_head {
            output.hint(format!("the files are unchanged; `jar restore {id}` puts them back to event {}", located.seq));
        }
    }
    Ok(Exit::Done)
}

/// Returns the new branch and its working directory.
pub(super) fn create(
    output: Output,
    host: &Host,
    located: &Located,
    into: Option<&Path>,
) -> Outcome<(SessionId, PathBuf)> {
    let id = SessionId::random();
    let cwd = match into {
        Some(directory) => own_directory(output, host, located, directory)?,
        None => host.cwd.clone(),
    };
    let parent = Some(located.session.history().point(located.seq)?);
    host.store.branch(Header { parent, ..Header::new(id, now_ms(), Project::discover(&cwd)?.key(), &cwd) })?.close()?;
    Ok((id, cwd))
}

/// Returns the branch's working directory, at the same place below the top as its parent's.
fn own_directory(output: Output, host: &Host, located: &Located, directory: &Path) -> Outcome<PathBuf> {
    let _pin = host.store.lock_shared()?;
    let snapshot = match snapshot_at(&located.session, located.seq)? {
        Some(snapshot) => snapshot,
        None => {
            output.warn("the session has no snapshot, so the branch gets the files as they are now");
            host.snapshots(&located.session).now()?
        }
    };
    let (objects, tree) = (&located.session.history().for_restoring(located.seq), snapshot.tree.0);
    let unseen = jar_workspace::Unseen::load(objects, snapshot.unseen.map(|blob| blob.hash))?;
    match checkout::branch_into(objects, tree, &unseen, &host.project, snapshot.git_head.as_deref(), directory)? {
        Kind::Worktree => output.note(format!("{} is a git worktree at the recorded commit", directory.display())),
        Kind::Copy { why } => output.note(format!("{} is a plain copy: {why}", directory.display())),
    }
    warn_of_gaps(output, located, &snapshot)?;
    let top = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
    let below = host.cwd.strip_prefix(host.root()).ok().filter(|below| !below.as_os_str().is_empty());
    Ok(below.map(|below| top.join(below)).filter(|cwd| cwd.is_dir()).unwrap_or(top))
}
