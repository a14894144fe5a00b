//! `jar review`

use jar_events::consult::{Inquiry, ReviewOptions};
use jar_journal::Store;
use jar_reducers::Utterance;
use jar_runtime::live::{Choices, Inputs, Live, Start};
use jar_runtime::platform::config;
use jar_session::Session;

use crate::context::{Context, scratch_directory};
use crate::headless::{Headless, interrupt_on_signals};
use crate::{Outcome, launch};

const EXAMPLES: &str = "\
Examples:
  jar review 1                        what changed since its last review
  jar review 1 --full --reviewer codex
  jar review bug.replay error handling";

/// Have a second model, or another agent, review a session's changes
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The session; an earlier SESSION@SEQ is reviewed in a new branch
    #[arg(value_name = "REF")]
    reference: String,
    /// What the reviewer should look at most
    focus: Vec<String>,
    /// Review everything since the start, and not only since the last review
    #[arg(long)]
    full: bool,
    /// claude, codex, agy, or a model; `--model` names one too
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Print every event as a line of JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(context: &Context, args: Args) -> Outcome {
    let located = context.library()?.resolve(&args.reference)?;
    let scratch = if located.is_bundle { Some(scratch_directory()?) } else { None };
    let (mut host, start) = match &scratch {
        Some(scratch) => {
            context.output.note("a bundle cannot be changed, so this review is not recorded");
            let mut host = launch::session_host(context, &context.cwd)?;
            host.place.store = Store::open(scratch.path());
            let history = located.session.history();
            host.store.import_opened(history, args.reference.as_ref(), &host.project.key(), &host.cwd)?;
            let from = Session::open(&host.store, history.id())?;
            (host, Start::Branch { from, seq: located.seq })
        }
        None => launch::prepare(context, Some(&args.reference))?,
    };
    if let Some(reviewer) = args.reviewer.as_ref().or(context.model.as_ref()) {
        let overrides = [&context.overrides[..], &[format!("consult.reviewer={reviewer}")]].concat();
        host = host.with_settings(config::load_for_session(&host.home, host.root(), &overrides)?);
    }
    let focus = (!args.focus.is_empty()).then(|| args.focus.join(" "));
    let inquiry = Inquiry::Review(ReviewOptions { full: args.full, reviewer: None, focus });
    let first = Inputs::new(&host.secrets).say(&Utterance::Consult(inquiry));
    let live = Live::open(host, start, &Choices { as_recorded: true, ..Choices::default() }, first)?;
    interrupt_on_signals(live.handle());
    Headless { output: context.output, json: args.json, deadline: None, shaped: None }.drive(live)
}
