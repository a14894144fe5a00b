//! `jar note`

use super::replay::warn_of_torn_tail;
use crate::{Context, Exit, Failure, Outcome, launch};

const EXAMPLES: &str = "\
The timeline, the viewer and every export show a note. The model never sees it.

Examples:
  jar note 1@12 'this is where it goes wrong'    on event 12
  jar note 1 'ready for review'                  on the latest event";

/// Attach a comment to a point of a session
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The session, and with @SEQ the event
    #[arg(value_name = "REF")]
    reference: String,
    /// The comment
    #[arg(required = true)]
    text: Vec<String>,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let text = args.text.join(" ");
    if text.trim().is_empty() {
        return Err(Failure::usage("the note is empty").hint("give its text after the session"));
    }
    let located = launch::locate_to_change(context, &args.reference)?;
    warn_of_torn_tail(context.output, &located);
    let id = located.session.id();
    let about_seq = if located.at_head { located.session.last_worked_seq()? } else { located.seq };
    jar_runtime::live::add_note(&launch::host(context, &context.cwd)?.place, id, about_seq, text.trim())?;
    context.output.line(format!("added a note to {id}@{about_seq}"))?;
    Ok(Exit::Done)
}
