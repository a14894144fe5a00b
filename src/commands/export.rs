//! `jar export`

mod bundle;
mod commits;
mod destination;
mod harbor;

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

use destination::{Destination, cannot_write};
use jar_describe::count;
use jar_interop::handoff::Receiver;
use jar_journal::SessionId;
use jar_replay::Costing;
use jar_runtime::models::Prices;
use jar_runtime::platform::{Readers, replace_whole};
use jar_session::redact::{Contents, Local, Removed};
use jar_session::{Library, Located, Session};

use super::eval::judging;
use super::replay::warn_of_torn_tail;
use crate::progress::Progress;
use crate::{Context, Exit, Failure, Outcome, Output};

type Render<'a> = &'a dyn Fn(&Session, u64) -> jar_session::Result<String>;

const MAX_NAMES_SHOWN: usize = 20;

const EXAMPLES: &str = "\
An export holds the prompts, the tools' output and the project's files, and only you may read the file.
Credentials, env and key files, their values and `!!` commands are left out of it.
Patterns can miss, so read it before you share it.

Examples:
  jar export 1 -o fix.replay                         the newest session, as a bundle
  jar export 1 -o session.html                       as a page for a reviewer
  jar export 1 --format markdown -o - | less         to standard output
  jar export --commits main..HEAD -o review.md       one review for a pull request
  jar export 1@40 --snapshots none -o a.replay       its first 40 events, without the files
  jar export 1 --snapshots changed -o a.replay       a fixture to keep in this repository
  jar export 1 --format harbor -o tasks/fix          a task for Harbor to run in containers";

/// Write a session to one self-contained file
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The session, up to an event if it ends in @SEQ
    #[arg(value_name = "REF", required_unless_present = "commits")]
    reference: Option<String>,
    /// In place of REF, one review of these commits and the sessions behind them, in Markdown or HTML
    #[arg(long, value_name = "RANGE", conflicts_with_all = ["reference", "snapshots", "base", "expect"])]
    commits: Option<String>,
    /// What to write [default: by the file's ending (.html, .md, .jsonl for pi, .json for atif), or else replay]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The file to write, which is replaced whole or not at all; `-` is standard output, the default with --commits
    #[arg(short, long, value_name = "FILE", required_unless_present = "commits")]
    output: Option<PathBuf>,
    /// Keep credentials, the values of env and key files, and `!!` commands
    #[arg(long)]
    no_redact: bool,
    #[command(flatten)]
    bundle: bundle::Options,
    #[command(flatten)]
    judging: judging::Args,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A bundle, which `jar replay` and `jar verify` read without a store
    Replay,
    /// One offline page, with an overview, a timeline, diffs, failures and search
    Html,
    /// An overview for a pull request
    Markdown,
    /// A session file that Pi can continue
    Pi,
    /// A session file that Claude Code can continue
    Claude,
    /// A rollout that Codex can continue
    Codex,
    /// A file for `opencode import`
    Opencode,
    /// A trajectory in the Agent Trajectory Interchange Format
    Atif,
    /// A task directory for Harbor, if the session is a task as `jar eval` has it
    Harbor,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html" | "htm") => Self::Html,
            Some("md" | "markdown") => Self::Markdown,
            Some("jsonl") => Self::Pi,
            Some("json") => Self::Atif,
            _ => Self::Replay,
        }
    }
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let mut library = context.library()?;
    library.project.git = context.git()?;
    let path = args.output.as_deref().unwrap_or(Path::new("-"));
    if let Some(range) = &args.commits {
        return commits::write(context, &library, range, path, &args);
    }
    let located = library.resolve(args.reference.as_deref().unwrap_or_default())?;
    warn_of_torn_tail(context.output, &located);
    let local = if args.no_redact { None } else { Some(Local::of(&library, &located, context.settings()?.secrets())) };
    let format = args.format.unwrap_or_else(|| Format::of(path));
    let _progress = Progress::start("exporting");
    if format == Format::Harbor {
        harbor::write(context, path, &located, local.as_ref(), &args.judging)?;
        return Ok(Exit::Done);
    }
    let to = Destination::prepare(context.output, path, format == Format::Replay)?;
    write(&to, format, &library, &located, local.as_ref(), &args.bundle, context.prices())?;
    Ok(Exit::Done)
}

/// For `/export`, which always redacts and replaces no file. Returns what there is to say of it.
pub(crate) fn from_screen(
    output: Output,
    library: &Library,
    session: SessionId,
    keys: Vec<String>,
    path: &Path,
    prices: Prices,
) -> Outcome<String> {
    let format = Format::of(path);
    if format == Format::Replay && path.extension().is_none_or(|ending| ending != "replay") {
        return Err(
            Failure::usage("the file's ending gives the format").hint("use .html, .md, .json, .jsonl or .replay")
        );
    }
    if path.symlink_metadata().is_ok() {
        return Err(Failure::usage(format!("{} exists already", path.display())).hint("give /export another name"));
    }
    let located = library.resolve(&session.to_string())?;
    let to = Destination::prepare(output, path, false)?.keeping_words();
    write(
        &to,
        format,
        library,
        &located,
        Some(&Local::of(library, &located, keys)),
        &bundle::Options::default(),
        prices,
    )?;
    Ok(to.kept.map(RefCell::into_inner).unwrap_or_default().join("; "))
}

fn write(
    to: &Destination,
    format: Format,
    library: &Library,
    located: &Located,
    local: Option<&Local>,
    options: &bundle::Options,
    prices: Prices,
) -> Outcome<()> {
    let costing = Costing::of(library, located, prices)?;
    let report = |render: Render<'_>| write_report(render, located, local, &to.path);
    let for_agent = |name| {
        let receiver = Receiver::named(name)?;
        report(&|session, seq| receiver.export(session, seq))
    };
    let (session, removed) = match format {
        Format::Replay => bundle::write(to, library, located, local, options)?,
        Format::Html => report(&|session, seq| jar_replay::report::html(session, seq, &costing))?,
        Format::Markdown => report(&|session, seq| jar_replay::report::markdown(session, seq, &costing))?,
        Format::Pi => report(&jar_interop::export::pi)?,
        Format::Claude => for_agent("claude")?,
        Format::Codex => for_agent("codex")?,
        Format::Opencode => for_agent("opencode")?,
        Format::Atif => report(&jar_interop::export::atif)?,
        Format::Harbor => unreachable!("a directory has its own writer, and no ending stands for it"),
    };
    to.deliver()?;
    let size = to.path.metadata().map(|file| format!(", {}", count(file.len(), "byte"))).unwrap_or_default();
    let events = count(located.seq, "event");
    to.say(format!("wrote {to}: {events} of session {session}{size}"))?;
    say_removed(to, &removed)
}

fn say_removed(to: &Destination, removed: &Removed) -> Outcome<()> {
    if !removed.secrets().is_empty() {
        let files = if removed.files.is_empty() { String::new() } else { format!(" and {}", names(&removed.files)) };
        to.say(removed.mask(format!("redacted {}, from {}{files}", removed.secrets(), count(removed.texts, "text"))))?;
    }
    if !removed.left_out.is_empty() {
        to.say(removed.mask(format!("left out env and key files: {}", names(&removed.left_out))))?;
    }
    if removed.private_commands > 0 {
        to.say(format!("left out {}", count(removed.private_commands, "private command")))?;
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

/// Every format but the bundle is rendered as text. Redacts unless `local` is `None`.
fn write_report(
    render: Render<'_>,
    Located { session, seq, .. }: &Located,
    local: Option<&Local>,
    path: &Path,
) -> Outcome<(SessionId, Removed)> {
    let (session, removed) = match local {
        Some(local) => Contents::of(session, *seq, &[], true)?.with_later_notes()?.redacted(local)?,
        None => (session.clone(), Removed::default()),
    };
    replace(path, &removed.mask(render(&session, *seq)?)).map_err(|error| cannot_write(path, &error))?;
    Ok((session.id(), removed))
}

/// A file is replaced whole or not at all, and only its owner may read it. A device or a pipe is written to.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(path, text);
    }
    replace_whole(path, text.as_bytes(), Readers::Owner)
}
