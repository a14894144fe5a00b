//! `jar rm`

use jar_describe::count;
use jar_journal::{CatalogRow, Error};
use jar_session::Library;

use super::marking::{describe, session_to_erase};
use crate::confirm::confirm;
use crate::{Context, Exit, Failure, Outcome};

const EXAMPLES: &str = "\
A removed session stays on disk until `jar gc`. Its branches are not affected.

Examples:
  jar rm 2 3                 remove two sessions
  jar rm --undo fix-login    take a removal back, by id or name";

/// Remove sessions
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Each session's number, id or name
    #[arg(value_name = "REF", required = true)]
    references: Vec<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Bring back removed sessions that `jar gc` has not deleted
    #[arg(long)]
    undo: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let (library, output) = (context.library()?.for_one_pass(), context.output);
    if args.undo {
        return bring_back(context, &library, &args.references);
    }
    let rows = idle_sessions(context, &library, &args.references)?;
    let listing: String = rows.iter().map(|row| format!("  {}\n", describe(row))).collect();
    if !args.yes && !confirm(&format!("{listing}Remove {}?", count(rows.len() as u64, "session"))) {
        output.note("nothing was removed");
        return Ok(Exit::Failed);
    }
    // Read anew, since a run may have got another part while the user was asked.
    let runs = library.store.runs()?;
    for row in &rows {
        library.remove(&runs, row.id)?;
        output.line(format!("removed {}", row.id))?;
    }
    let ids: Vec<_> = rows.iter().map(|row| row.id.as_str()).collect();
    output.hint(format!("`jar gc` frees the space; until then, `jar rm --undo {}` takes this back", ids.join(" ")));
    Ok(Exit::Done)
}

/// All are looked up before any is removed, because a removal changes the numbers.
fn idle_sessions(context: &Context, library: &Library, references: &[String]) -> Outcome<Vec<CatalogRow>> {
    let mut rows: Vec<CatalogRow> = Vec::new();
    let runs = library.store.runs()?;
    for reference in references {
        let row = session_to_erase(context, library, reference)?;
        let idle = runs.logs_of(row.id).try_for_each(|id| library.store.check_idle(id));
        idle.map_err(|error| match error {
            Error::Leased { .. } => Failure::new(Exit::Store, error).hint("end that jar first; nothing was removed"),
            _ => error.into(),
        })?;
        if rows.iter().all(|known| known.id != row.id) {
            rows.push(row);
        }
    }
    Ok(rows)
}

fn bring_back(context: &Context, library: &Library, references: &[String]) -> Outcome {
    let (ids, runs) = (library.find_all_removed(references)?, library.store.runs()?);
    for id in ids {
        if let Some(name) = library.bring_back(&runs, id)? {
            context.output.warn(format!("another session is now named `{name}`, so {id} has no name"));
        }
        context.output.line(format!("brought back {id}"))?;
    }
    Ok(Exit::Done)
}
