//! `jar search`

use std::path::PathBuf;

use jar_journal::CatalogRow;
use jar_replay::search::{Query, search};
use jar_workspace::Project;

use super::filter;
use super::usage::time_ms;
use crate::output::{BOLD, DIM, PLAIN};
use crate::{Context, Exit, Failure, Outcome, progress};

const EXAMPLES: &str = "\
Prompts, answers, calls, output, diffs, notes and names are searched, and the best hit comes first. A word is also found
in its other forms, and as a part of an identifier. Case and punctuation are ignored.

Examples:
  jar search why did the migration fail         a question, in any session
  jar search 'migrat*'                          words that begin so
  jar search '\"connection reset\"' --tool bash   a phrase, in commands and their output
  jar search --exact flaky timeout              both words as typed, the newest first
  jar search migration --project . --since 2026-06-01";

/// Find words and phrases in every session
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Words or a question, prefixes that end in *, and phrases in double quotes
    #[arg(required = true)]
    text: Vec<String>,
    /// Only prompts, answers, calls and results with every word as typed, the newest first
    #[arg(long)]
    exact: bool,
    /// Only the sessions of the project around this directory
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[command(flatten)]
    filter: filter::Options,
    /// Only sessions with a call that names this file
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Only this tool's calls and results
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only from this local date or time on
    #[arg(long, value_name = "DATE", value_parser = time_ms)]
    since: Option<i64>,
    /// Only before this local date or time
    #[arg(long, value_name = "DATE", value_parser = time_ms)]
    until: Option<i64>,
    /// Show at most this many hits
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Print the hits as a JSON array
    #[arg(long)]
    json: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let output = context.output;
    let parse = if args.exact { Query::exact } else { Query::parse };
    let mut query = parse(&args.text.join(" ")).map_err(|bad| Failure::usage(bad.to_string()).hint(bad.hint()))?;
    (query.tool, query.file, query.since_ms, query.until_ms) = (args.tool, args.file, args.since, args.until);
    let project = args.project.map(|directory| Project::discover(&directory)).transpose()?;
    let is_wanted = |row: &CatalogRow| project.as_ref().is_none_or(|project| project.owns(&row.project));
    let mut library = context.library()?.for_one_pass();
    if let Some(project) = &project {
        library.project = project.clone();
    }
    query.among = Some(args.filter.select(context, &library)?.into());
    let (store, what) = (library.store, "indexing new events, and searching");
    let found = progress::during(args.json, what, || search(&store, &query, is_wanted, args.limit))?;
    found.problems.iter().for_each(|problem| output.warn(format!("a session was not searched: {problem}")));
    if args.json {
        output.json(&found.hits)?;
    } else if found.hits.is_empty() {
        output.note("nothing found");
        if !args.exact && !args.text.iter().any(|text| text.contains(['*', '"'])) {
            output.hint("to find words by their beginning, end it with *, as in 'migrat*'");
        }
    } else {
        let row = |hit: jar_replay::search::Hit| {
            [hit.reference, hit.time.chars().take(10).collect(), hit.tool.unwrap_or(hit.kind), hit.snippet]
        };
        output.table([BOLD, DIM, DIM, PLAIN], &found.hits.into_iter().map(row).collect::<Vec<_>>())?;
    }
    Ok(Exit::Done)
}
