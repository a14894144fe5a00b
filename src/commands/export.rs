//! `jar export`

mod report;

use std::path::PathBuf;

use jar_journal::{Error, Snapshots, write_bundle};
use jar_reducers::describe::count;

use super::replay::warn_of_torn_tail;
use crate::context::Context;
use crate::failure::{Exit, Failure, Outcome};

const EXAMPLES: &str = "\
A bundle holds the prompts, the tools' output and the project's files, and only you may read the file.

Examples:
  jar export 1 --format replay -o fix.replay      the newest session
  jar export 1@40 --snapshots none -o a.replay    its first 40 events, without the files";

/// Write a session to one self-contained file
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The session, up to an event if it ends in @SEQ
    #[arg(value_name = "REF")]
    reference: String,
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Replay)]
    format: Format,
    /// The file to write; it is replaced whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Which workspace snapshots to include
    #[arg(long, value_enum, default_value_t = Included::Full)]
    snapshots: Included,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    /// A bundle, which `jar replay` and `jar verify` read without a store
    Replay,
    /// One offline page, with a timeline, a scrubber, search, diffs and charts
    Html,
    /// An overview for a pull request
    Markdown,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Included {
    Full,
    None,
}

pub(super) fn run(context: &Context, Args { reference, format, output, snapshots }: Args) -> Outcome {
    let library = context.library()?;
    let located = library.resolve(&reference)?;
    warn_of_torn_tail(context.output, &located);
    let write_report = |render| report::write(context.output, render, &located.session, located.seq, &output);
    match format {
        Format::Html => return write_report(jar_replay::report::html),
        Format::Markdown => return write_report(jar_replay::report::markdown),
        Format::Replay => {}
    }
    let snapshots = match snapshots {
        Included::Full => Snapshots::Full,
        Included::None => Snapshots::None,
    };
    let manifest = write_bundle(located.session.history(), located.seq, snapshots, &output).map_err(|error| {
        if matches!(&error, Error::Io { path, .. } if !path.starts_with(library.store.root())) {
            return Failure::new(Exit::Failed, error).hint("give `-o` a file in a writable directory with free space");
        }
        error.into()
    })?;
    let size = output.metadata().map(|file| format!(", {}", count(file.len(), "byte"))).unwrap_or_default();
    let events = count(manifest.events, "event");
    context.output.line(format!("wrote {}: {events} of session {}{size}", output.display(), manifest.session))?;
    Ok(Exit::Done)
}
