//! `jar export`

mod bundle;
mod report;

use std::path::PathBuf;

use jar_reducers::describe::count;
use jar_runtime::redact::Removed;

use super::replay::warn_of_torn_tail;
use crate::context::Context;
use crate::failure::{Exit, Outcome};
use crate::output::Output;

const MAX_NAMES_SHOWN: usize = 20;

const EXAMPLES: &str = "\
An export holds the prompts, the tools' output and the project's files, and only you may read the file.
Credentials, env files and key files are left out of it. Patterns can miss, so read it before you share it.

Examples:
  jar export 1 --format replay -o fix.replay         the newest session
  jar export 1@40 --snapshots none -o a.replay       its first 40 events, without the files
  jar export 1 --snapshots changed -o a.replay       a fixture to keep in this repository";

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
    /// Keep credentials, env files and key files
    #[arg(long)]
    no_redact: bool,
    #[command(flatten)]
    bundle: bundle::Options,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    /// A bundle, which `jar replay` and `jar verify` read without a store
    Replay,
    /// One offline page, with a timeline, a scrubber, search, diffs and charts
    Html,
    /// An overview for a pull request
    Markdown,
    /// A session file that Pi can continue
    Pi,
    /// A trajectory in the Agent Trajectory Interchange Format
    Atif,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let library = context.library()?;
    let located = library.resolve(&args.reference)?;
    warn_of_torn_tail(context.output, &located);
    let known_keys = if args.no_redact { None } else { Some(context.settings()?.secrets()) };
    let write_report = |render| report::write(render, &located, known_keys.as_deref(), &args.output);
    let (session, removed) = match args.format {
        Format::Replay => bundle::write(context.output, &library, &located, known_keys.as_deref(), &args)?,
        Format::Html => write_report(jar_replay::report::html)?,
        Format::Markdown => write_report(jar_replay::report::markdown)?,
        Format::Pi => write_report(jar_interop::export::pi)?,
        Format::Atif => write_report(jar_interop::export::atif)?,
    };
    let size = args.output.metadata().map(|file| format!(", {}", count(file.len(), "byte"))).unwrap_or_default();
    let events = count(located.seq, "event");
    context.output.line(format!("wrote {}: {events} of session {session}{size}", args.output.display()))?;
    say_removed(context.output, &removed)?;
    Ok(Exit::Done)
}

fn say_removed(output: Output, removed: &Removed) -> Outcome<()> {
    if !removed.secrets().is_empty() {
        let files = if removed.files.is_empty() { String::new() } else { format!(" and {}", names(&removed.files)) };
        output.line(format!("redacted {}, from {}{files}", removed.secrets(), count(removed.texts, "text")))?;
    }
    if !removed.left_out.is_empty() {
        output.line(format!("left out env and key files: {}", names(&removed.left_out)))?;
    }
    let in_workers = removed.stuck_in_workers.iter().map(|(session, seq)| format!("{session}@{seq}"));
    let seqs = names(removed.stuck_seqs.iter().map(u64::to_string).chain(in_workers));
    if !seqs.is_empty() {
        output.warn(format!("a secret is part of these events, as a file's name is, and was not removed: {seqs}"));
    }
    Ok(())
}

/// The first few, and how many more there are.
fn names(all: impl IntoIterator<Item = impl ToString>) -> String {
    let mut all = all.into_iter();
    let shown: Vec<_> = all.by_ref().take(MAX_NAMES_SHOWN).map(|name| name.to_string()).collect();
    match all.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
