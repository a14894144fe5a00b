//! `jar usage`

mod json;
mod table;

use std::collections::{BTreeMap, HashMap};

use jar_journal::{CatalogRow, Forks, SessionId};
use jar_reducers::state::usage::{Bill, UsageState};
use jar_replay::filter::Selection;
use jar_replay::{Grouping, Ledger, Subagents};
use jar_session::session::WorkerPart;
use jar_session::{Library, Session};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::Serialize;

use super::filter;
use super::replay::readable_workers;
use crate::output::Output;
use crate::progress::Progress;
use crate::{Context, Exit, Failure, Outcome};

const EXAMPLES: &str = "\
History that several sessions share is counted once, for the oldest of them.

Examples:
  jar usage                            this project's sessions
  jar usage 1                          the newest session, with its workers and what it inherited
  jar usage --by day                   with a plot
  jar usage --commit main..HEAD        what the commits of this branch cost
  jar usage --all --since 2026-01-01   every project, from that day on";

/// Total tokens, cost and time by model, role and session
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// One session, as SESSION[@SEQ] [default: all of this project's]
    #[arg(value_name = "REF", conflicts_with_all = ["all", "commit"])]
    reference: Option<String>,
    /// Include other projects
    #[arg(long)]
    all: bool,
    /// Count only calls from this local date or time on, or from an RFC 3339 time
    #[arg(long, value_name = "DATE", value_parser = time_ms)]
    since: Option<i64>,
    #[command(flatten)]
    filter: filter::Options,
    /// Group the calls; by day, with a plot
    #[arg(long, value_name = "WHAT")]
    by: Option<By>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
enum By {
    Agent,
    Model,
    Day,
    Branch,
    Author,
}

/// A ledger with prices applied.
struct Report {
    spent: UsageState,
    /// Newest first.
    sessions: Vec<(SessionId, Bill)>,
    by: Option<By>,
    groups: BTreeMap<String, Bill>,
    rows: Rows,
}

type Rows = HashMap<SessionId, CatalogRow>;

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let (library, output) = (context.library()?.for_one_pass(), context.output);
    let mut ledger = Ledger::new(args.since, args.by.map(grouping));
    let selection = &args.filter.select(context, &library)?;
    let (rows, exit) = match &args.reference {
        Some(reference) => {
            let located = library.resolve(reference)?;
            ledger.add(&located.session, located.seq, selection)?;
            let mut ids = vec![located.session.id()];
            for WorkerPart { session, seq, .. } in readable_workers(output, &located)? {
                // One that was killed has spent more than its parent heard of.
                let is_whole = located.at_head && session.history().header().owner == Some(ids[0]);
                ledger.add(&session, if is_whole { session.head_seq() } else { seq }, selection)?;
                ids.push(session.id());
            }
            for row in Subagents::at(&library, &located)? {
                let subagent = Session::open(&library.store, row.id)?;
                ledger.add(&subagent, subagent.head_seq(), selection)?;
                ids.push(row.id);
            }
            (ids.into_iter().filter_map(|id| library.store.catalog_row(id)).collect(), Exit::Done)
        }
        None => add_sessions(&mut ledger, &library, selection, &args, output)?,
    };
    let prices = context.prices();
    let bill = |spent: &UsageState| prices.applied(spent).bill();
    let report = Report {
        spent: prices.applied(&ledger.spent),
        sessions: ledger.by_session.iter().rev().map(|(id, spent)| (*id, bill(spent))).collect(),
        by: args.by,
        groups: ledger.by_group.iter().map(|(name, spent)| (name.clone(), bill(spent))).collect(),
        rows: rows.into_iter().map(|row| (row.id, row)).collect(),
    };
    if args.json {
        output.json(&json::of(&report))?;
    } else if !report.sessions.is_empty() {
        table::print(&report, output)?;
    } else if args.filter.are_given() {
        output.note("no model call matches: `--by agent`, `--by author` and `--by branch` show what there is");
    } else {
        output.note("no model calls to count: `--all` includes other projects");
    }
    Ok(exit)
}

fn grouping(by: By) -> Grouping {
    match by {
        By::Agent => Grouping::Agent,
        By::Model => Grouping::Model,
        By::Day => Grouping::Day(TimeZone::system()),
        By::Branch => Grouping::Branch,
        By::Author => Grouping::Author,
    }
}

/// A session that cannot be read costs only its own figures, and the exit code says that some are missing.
fn add_sessions(
    ledger: &mut Ledger,
    library: &Library,
    selection: &Selection,
    args: &Args,
    output: Output,
) -> Outcome<(Vec<CatalogRow>, Exit)> {
    let mut rows = Vec::new();
    for listed in library.all()? {
        let listed = listed?;
        let is_recent = args.since.is_none_or(|since_ms| listed.row.updated_ms >= since_ms);
        if (args.all || listed.in_project) && is_recent && selection.admits_by_commit(&listed.row) {
            rows.push(listed.row);
        }
    }
    rows.sort_by_key(|row| (row.created_ms, row.parent.is_some(), row.updated_ms, row.id));
    ledger.expect(Forks::of(rows.iter().map(|row| (row.id, row.parent))));
    let (mut exit, progress) = (Exit::Done, Progress::unless(args.json, "counting").of(rows.len()));
    for id in rows.iter().map(|row| row.id) {
        let added =
            Session::open(&library.store, id).and_then(|session| ledger.add(&session, session.head_seq(), selection));
        if let Err(error) = added {
            output.warn(format!("session {id} is not counted in full: {error}; `jar verify {id}` says more"));
            exit = Failure::from(error).exit;
        }
        progress.advance();
    }
    Ok((rows, exit))
}

pub(super) fn time_ms(text: &str) -> Result<i64, &'static str> {
    let local = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>()?);
    let time: Result<Timestamp, jiff::Error> = text.parse().or_else(|_| local());
    time.map(Timestamp::as_millisecond).map_err(|_| "write it as 2026-01-31, 2026-01-31T09:00 or 2026-01-31T09:00:00Z")
}
