//! `jar import`

use std::path::PathBuf;

use jar_interop::{Error, Importer, Remark, Report, session_files};

use crate::context::Context;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::Output;

/// For each file and kind. `--json` lists them all.
const MAX_REMARKS_SHOWN: usize = 20;

const EXAMPLES: &str = "\
Importing a file again adds only what is new in it. The files are never changed.

Examples:
  jar import ~/.pi/agent/sessions   every Pi session
  jar import bug.replay             a bundle from another jar";

/// Bring in sessions of Pi, and .replay bundles
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Files, or directories to search for .jsonl and .replay files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let output = context.output;
    let importer = Importer::new(context.library()?, &context.settings()?.secrets());
    let (mut exit, mut latest) = (Exit::Done, None);
    for file in args.paths.iter().flat_map(|path| session_files(path)) {
        match file.and_then(|file| importer.import(&file)).map_err(Failure::from) {
            Ok(report) => {
                warn_of(output, &report.source, "was skipped", &report.skipped);
                warn_of(output, &report.source, "was imported", &report.warnings);
                if report.unknown_records > 0 {
                    let (source, count) = (&report.source, report.unknown_records);
                    output.warn(format!("{source}: records of unknown type are kept out of the context: {count}"));
                }
                if args.json { output.json(&report) } else { output.line(summary(&report)) }?;
                latest = report.sessions.first().copied();
            }
            Err(failure) => {
                output.failure(&failure);
                exit = if exit == Exit::Store { exit } else { failure.exit };
            }
        }
    }
    if let Some(id) = latest.filter(|_| !args.json) {
        output.hint(format!("see it with `jar replay {id}`, or continue it with `jar run --resume {id} PROMPT`"));
    }
    Ok(exit)
}

fn warn_of(output: Output, source: &str, fate: &str, remarks: &[Remark]) {
    for Remark { line, reason } in remarks.iter().take(MAX_REMARKS_SHOWN) {
        output.warn(format!("{source}: line {line} {fate}: {reason}"));
    }
    if remarks.len() > MAX_REMARKS_SHOWN {
        output.warn(format!("{source}: and {} more, which --json lists", remarks.len() - MAX_REMARKS_SHOWN));
    }
}

fn summary(report: &Report) -> String {
    let ids: Vec<_> = report.sessions.iter().map(|id| id.as_str()).collect();
    let always = [(report.tool_calls, "tool call"), (report.usage.output, "output token")];
    let if_any = [(report.unknown_records, "unknown record"), (report.skipped.len() as u64, "skipped line")];
    let counts = always.into_iter().chain(if_any.into_iter().filter(|(count, _)| *count > 0));
    let counts: Vec<_> =
        counts.map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" })).collect();
    format!("{}  {}  {} ({})", ids.join(" "), report.agent.name(), report.source, counts.join(", "))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Runtime(error) => error.into(),
            error => Self::new(Exit::Failed, &error).hint(error.hint()),
        }
    }
}
