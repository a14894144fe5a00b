//! `jar redact`

use jar_describe::count;
use jar_journal::{Error, Store};
use jar_reducers::limits::MAX_PROMPT_BYTES;
use jar_session::redact::{MARKER, Survey, Wanted, survey};

use super::marking::session_to_erase;
use crate::confirm::confirm;
use crate::{Context, Exit, Failure, Outcome, Output, progress};

/// Anything shorter is all over every session.
const MIN_TEXT_BYTES: usize = 4;
/// Of the sessions, and of the files. A dry run shows all.
const MAX_SHOWN: usize = 50;

const EXAMPLES: &str = "\
A secret is erased from every session of the store, for good. Your project's files are not touched.

Examples:
  jar redact 1 --dry-run       what looks like a credential in the newest session?
  jar redact 1 --text -        erase what standard input holds, which keeps it out of the shell's history
  jar redact --all             search every session by pattern";

/// Erase secrets from recorded sessions
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The session to search for credentials
    #[arg(value_name = "REF", required_unless_present = "all", conflicts_with = "all")]
    reference: Option<String>,
    /// Search every session
    #[arg(long)]
    all: bool,
    /// Erase this text and use no patterns; `-` reads it from standard input
    #[arg(long = "text", value_name = "SECRET", allow_hyphen_values = true)]
    texts: Vec<String>,
    /// Only say what would be erased
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let (library, output) = (context.library()?, context.output);
    let named = args.reference.map(|reference| session_to_erase(context, &library, &reference)).transpose()?;
    let wanted = if args.texts.is_empty() {
        Wanted::Patterns { known_keys: context.settings()?.secrets() }
    } else {
        Wanted::Texts(args.texts.into_iter().map(secret).collect::<Outcome<_>>()?)
    };
    let survey = progress::during(false, "searching", || survey(&library.store, named.map(|row| row.id), &wanted))?;
    let is_found = !survey.secrets().is_empty();
    let most = if args.dry_run { usize::MAX } else { MAX_SHOWN };
    output.line(survey.mask(&findings(&survey, most)))?;
    if args.dry_run {
        output.note("nothing was changed");
    } else if is_found && !args.yes && !confirm("Erase this for good?") {
        output.note("nothing was erased");
        return Ok(Exit::Failed);
    } else if library.store.sessions_dir().exists() {
        progress::during(false, "erasing", || survey.erase(&library.store)).map_err(|error| match error {
            Error::Leased { .. } => Failure::new(Exit::Store, error).hint("end that jar first; nothing was erased"),
            _ => error.into(),
        })?;
        let has_remotes = jar_remote::Link::state_dir(&library.store).exists();
        jar_remote::push::note_unerased(&library.store, &survey.stuck)?;
        if is_found {
            let extent = if survey.stuck.is_empty() { "" } else { " where that is possible" };
            output.line(format!("erased{extent}; {MARKER} stands in its place"))?;
            output.hint("a secret that a model has seen has left this machine: revoke it too");
            if has_remotes && survey.stuck.is_empty() {
                output.hint("run `jar push` for each remote that has these sessions, to erase it there too");
            }
        }
    }
    report_remains(output, &library.store, &survey)
}

fn secret(mut text: String) -> Outcome<String> {
    let refuse = |cause: String| Failure::usage(cause).hint("give --text the whole secret");
    if text == "-" {
        text = String::from_utf8(crate::stdin::read(MAX_PROMPT_BYTES).map_err(refuse)?)
            .map_err(|_| refuse("standard input is not UTF-8".into()))?;
        text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
    }
    if text.trim().len() < MIN_TEXT_BYTES {
        return Err(refuse(format!("a text of fewer than {MIN_TEXT_BYTES} bytes would be erased all over the store")));
    }
    if MARKER.contains(&text) {
        return Err(refuse(format!("that text is part of {MARKER}, which takes a secret's place")));
    }
    Ok(text)
}

fn findings(survey: &Survey, most: usize) -> String {
    let (secrets, erasure) = (survey.secrets(), &survey.erasure);
    if secrets.is_empty() {
        return "found nothing to redact".into();
    }
    let copies = count(survey.places(), "place");
    let sessions = capped(erasure.sessions.iter().map(|id| format!("session {id}")), most, "other session");
    let files = capped(survey.files.iter().map(|path| format!("snapshots of {path}")), most, "other file");
    format!("found {secrets} in {copies}:{sessions}{files}")
}

/// Each of the first items on a line of its own, and then a count of the rest.
fn capped(mut items: impl Iterator<Item = String>, most: usize, noun: &str) -> String {
    let mut lines = Vec::from_iter(items.by_ref().take(most));
    if let more @ 1.. = items.count() {
        lines.push(format!("and {}, which --dry-run lists", count(more as u64, noun)));
    }
    lines.iter().flat_map(|line| ["\n  ", line.as_str()]).collect()
}

/// Fails if a secret is, or may be, still in the store.
fn report_remains(output: Output, store: &Store, survey: &Survey) -> Outcome {
    for (_, path) in store.recovered_files("rescued")? {
        output.warn(format!("{} was not searched; delete it once you no longer need it", path.display()));
    }
    for error in &survey.unreadable {
        output.warn(survey.mask(&format!("a session was not searched: {error}")));
    }
    let (exit, ids): (_, Vec<_>) = match survey.stuck.as_slice() {
        [] if survey.unreadable.is_empty() => return Ok(Exit::Done),
        [] => (Exit::Store, survey.erasure.skipped.iter().map(ToString::to_string).collect()),
        stuck => (Exit::Failed, stuck.iter().map(|(id, seq)| format!("{id}@{seq}")).collect()),
    };
    let why = if exit == Exit::Store {
        "may remain in damaged sessions"
    } else {
        "is part of events, as a file's name is, and remains"
    };
    Err(Failure::new(exit, format!("a secret {why}: {}", ids.join(", "))).hint(
        "if the session was pushed, `jar push REMOTE --withdraw ID` takes it off; \
         `jar rm` and then `jar gc` delete a whole session here",
    ))
}
