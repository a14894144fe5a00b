//! `jar sessions`

mod tree;

use jar_describe::{count, figures};
use jar_journal::{Forks, Store};
use jar_reducers::plain::one_line;
use jar_reducers::state::alias::alias;
use jar_reducers::state::usage::Bill;
use jar_replay::Subagents;
use jar_replay::filter::Selection;
use jar_session::library::Listed;
use jar_session::session::States;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::filter;
use super::marking::caption;
use crate::output::{BOLD, DIM, PLAIN};
use crate::{Context, Exit, Outcome};

const TABLE_ROWS: usize = 20;

const EXAMPLES: &str = "\
The number on the left names a session in other commands: 1 is the newest. Branches are drawn under their parents.

Examples:
  jar sessions                    this project's newest sessions
  jar sessions --all              those of every project, and other people's
  jar sessions --author ada       Ada's in this project
  jar sessions --limit 1 --json   the newest, for a script";

/// List recent sessions, the last used first
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Include other projects, archived and pulled sessions, and workers
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: filter::Options,
    /// List at most N [default: 20, or no limit with --all or --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let (library, output) = (context.library()?.for_one_pass(), context.output);
    let limit = args.limit.unwrap_or(if args.all || args.json { usize::MAX } else { TABLE_ROWS });
    let (selection, is_filtered) = (args.filter.select(context, &library)?, args.filter.are_given());
    let is_wanted = |Listed { row, in_project, number }: &Listed| {
        // Whoever names an author or a commit means other people's sessions too.
        let is_candidate = is_filtered && *in_project && row.owner.is_none() && !row.archived;
        (args.all || number.is_some() || is_candidate)
            && selection.admits(row).unwrap_or_else(|error| {
                output.warn(format!("session {0} is left out: {error}; `jar verify {0}` says more", row.id));
                false
            })
    };
    let mut wanted = library.all()?.filter(|listed| listed.as_ref().map_or(true, is_wanted));
    let sessions = wanted.by_ref().take(limit).collect::<Result<Vec<_>, _>>()?;
    let has_imports = sessions.iter().any(|listed| listed.row.source.is_some());
    let subagents = if has_imports { Subagents::in_store(&library)? } else { Subagents::default() };
    let prices = context.prices();
    let states = States::new(Forks::of(sessions.iter().map(|listed| (listed.row.id, listed.row.parent))));
    let bills = |listed: &Listed| subagents.bills(&library.store, &listed.row, &prices, &states).unwrap_or_default();
    if args.json {
        let entry = |listed| to_json(listed, &library.store, &selection, bills(listed));
        output.json(&sessions.iter().map(entry).collect::<Vec<_>>())?;
    } else {
        let zone = TimeZone::system();
        let row = |(lines, listed)| table_row(listed, lines, &library.store, &zone, &bills(listed).1);
        let rows: Vec<_> = tree::arrange(&sessions).into_iter().map(row).collect();
        output.table([BOLD, PLAIN, DIM, DIM, DIM, PLAIN], &rows)?;
    }
    for row in sessions.iter().map(|listed| &listed.row) {
        if let Some(damage) = &row.damage {
            output.warn(format!("{damage}; `jar verify {}` says more", row.id));
        }
    }
    match (args.json || args.limit.is_some(), sessions.is_empty()) {
        (false, true) if is_filtered && args.all => output.note("no session matches"),
        (false, true) if is_filtered => output.note("no session of this project matches: `--all` includes others"),
        (false, true) if args.all => output.note("no sessions yet: `jar run PROMPT` starts one"),
        (false, true) if library.all()?.flatten().any(|listed| listed.in_project) => {
            output.note("this project has only pulled or archived sessions: `--all` lists them");
        }
        (false, true) => output.note("no sessions in this project: `jar run PROMPT` starts one, `--all` lists others"),
        (false, false) if wanted.next().is_some() => output.note("there are older sessions: `--limit N` lists more"),
        _ => {}
    }
    Ok(Exit::Done)
}

fn to_json(
    Listed { row, number, .. }: &Listed,
    store: &Store,
    selection: &Selection,
    (own, whole): (Bill, Bill),
) -> serde_json::Value {
    serde_json::json!({
        "id": row.id,
        "number": number,
        "name": row.name,
        "title": row.title,
        "author": selection.author_of(row),
        "pulled": row.pulled.is_some(),
        "cwd": row.cwd.to_string_lossy(),
        "created": jar_replay::rfc3339(row.created_ms),
        "updated": jar_replay::rfc3339(row.updated_ms),
        "events": row.events,
        "cost_usd": own.totals.cost().map(|cost| cost.usd()),
        "total_cost_usd": whole.totals.cost().map(|cost| cost.usd()),
        "unreported_calls": whole.unreported_calls,
        "parent": row.parent.map(|point| point.session),
        "parent_seq": row.parent.map(|point| point.seq),
        "owner": row.owner,
        "archived": row.archived,
        "damage": row.damage,
        "log": store.log_path(row.id).to_string_lossy(),
    })
}

fn table_row(
    Listed { row, number, in_project }: &Listed,
    lines: String,
    store: &Store,
    zone: &TimeZone,
    bill: &Bill,
) -> [String; 6] {
    let local = |time: Timestamp| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string();
    let fate = |id| if store.marks(id).is_ok_and(|marks| marks.removed) { ", which was removed" } else { "" };
    let about = [
        row.name.is_none().then(|| format!("[{}]", alias(row.id.as_str()))),
        Some(caption(row)),
        row.pulled.as_ref().map(|pulled| format!("(by {})", pulled.author)),
        row.parent.map(|point| format!("(branch of {}@{}{})", point.session, point.seq, fate(point.session))),
        row.owner.map(|owner| format!("(worker of {owner}{})", fate(owner))),
        row.archived.then(|| "(archived)".into()),
        row.damage.is_some().then(|| "(damaged)".into()),
        (row.project == jar_replay::eval::TRIES_PROJECT).then(|| "(a try of `jar eval`)".into()),
        (!in_project).then(|| format!("(in {})", row.cwd.display())),
    ];
    [
        number.map_or("-".into(), |number| number.to_string()),
        row.id.to_string(),
        Timestamp::from_millisecond(row.updated_ms).map(local).unwrap_or_default(),
        count(row.events, "event"),
        if bill.totals.known_cost.0 == 0 && bill.totals.cost().is_none() { "$?".into() } else { figures::bill(bill) },
        lines + &one_line(&about.into_iter().flatten().collect::<Vec<_>>().join(" "), usize::MAX),
    ]
}
