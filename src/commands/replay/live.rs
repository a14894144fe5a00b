//! `jar replay --live`

use std::path::{Path, PathBuf};

use jar_events::conversation::{Prompt, Timing};
use jar_events::goal::GoalAction;
use jar_events::message::Image;
use jar_events::plan::PlanAction;
use jar_events::turn::Proceed;
use jar_events::{Bodies, Event, Recorded};
use jar_journal::SessionId;
use jar_reducers::Utterance;
use jar_runtime::Host;
use jar_runtime::live::{Choices, Inputs, Live, Start};
use jar_session::{Located, Session};

use crate::commands::branch;
use crate::headless::{Headless, interrupt_on_signals};
use crate::{Context, Exit, Failure, Outcome, launch};

#[derive(Debug, clap::Args)]
#[group(id = "live_options")]
pub(super) struct Options {
    /// Send the prompts after that point to --model, in a branch with its own directory
    #[arg(long, group = "view")]
    pub live: bool,
    /// The branch's directory; by default a new temporary one
    #[arg(long, value_name = "DIR", requires = "live")]
    into: Option<PathBuf>,
}

pub(super) fn run(context: &Context, reference: &str, options: &Options) -> Outcome {
    let Some(model) = &context.model else {
        return Err(Failure::usage("`--live` needs a model").hint("name one with `--model SPEC`"));
    };
    let mut located = launch::locate_to_change(context, reference)?;
    let events = located.session.events(1..)?;
    // Nothing follows the end, so a session without a point stands for all of it.
    if located.at_head {
        let first = events.iter().find(|recorded| is_said(&recorded.event));
        let nothing = || Failure::usage("the session has no prompt").hint("`jar sessions` lists the others");
        (located.seq, located.at_head) = (first.ok_or_else(nothing)?.seq - 1, false);
    }
    let host = launch::host_of(context, &located)?;
    let turns = turns(&host, &located, &events)?;
    if turns.is_empty() {
        let cause = format!("no prompt follows event {}", located.seq);
        return Err(Failure::usage(cause).hint("pick an earlier point, or none for the whole session"));
    }
    let directory =
        options.into.clone().unwrap_or_else(|| std::env::temp_dir().join(format!("jar-live-{}", SessionId::random())));
    let (id, cwd) = branch::create(context.output, &host, &located, Some(&directory))?;
    context.output.line(id)?;
    let outcome = send(context, id, &cwd, model, turns);
    context.output.hint(format!("see both side by side with `jar compare {} {id}`", located.session.id()));
    outcome
}

/// Stops at the first turn that does not end well: a card is the user's to answer.
fn send(context: &Context, id: SessionId, cwd: &Path, model: &str, turns: Vec<Inputs>) -> Outcome {
    let (host, total) = (launch::host(context, cwd)?, turns.len());
    let choices = Choices { model: Some(model.into()), ..Choices::default() };
    for (index, inputs) in turns.into_iter().enumerate() {
        let live = Live::open(host.clone(), Start::Resume(id), &choices, inputs)?;
        interrupt_on_signals(live.handle());
        let outcome = Headless { output: context.output, json: false, deadline: None, shaped: None }.drive(live);
        if !matches!(outcome, Ok(Exit::Done)) {
            context.output.note(format!("stopped in turn {} of {total}", index + 1));
            return outcome;
        }
    }
    Ok(Exit::Done)
}

fn is_said(event: &Event) -> bool {
    matches!(event, Event::Prompt(_) | Event::PlanRequested(_) | Event::GoalRequested(_))
}

/// The rest of the turn under way, then each later prompt with the mode that it was given in.
fn turns(host: &Host, Located { session, seq, .. }: &Located, events: &[Recorded]) -> Outcome<Vec<Inputs>> {
    let new = || Inputs::new(&host.secrets);
    let is_withdrawn =
        |seq| events.iter().any(|later| matches!(&later.event, Event::Withdrawn(gone) if gone.prompt_seq == seq));
    let mut turns = Vec::from_iter(session.state_at(*seq)?.has_unfinished_work().then(|| new().with(Proceed {})));
    let mut next = new();
    for recorded in events.iter().filter(|recorded| recorded.seq > *seq) {
        match &recorded.event {
            Event::PlanRequested(asked) if asked.action == PlanAction::Enter => {
                next = next.say(&Utterance::Plan(PlanAction::Enter));
            }
            Event::PlanRequested(asked) if asked.action == PlanAction::Exit => {
                next = next.say(&Utterance::Plan(PlanAction::Exit));
            }
            Event::GoalRequested(asked) if let GoalAction::Set(goal) = asked.action => {
                next = next.say(&Utterance::Goal(GoalAction::Set(session.text(goal)?.clone())));
            }
            Event::Prompt(prompt) if !is_withdrawn(recorded.seq) => {
                turns.push(with_prompt(std::mem::replace(&mut next, new()), prompt, session)?);
            }
            _ => {}
        }
    }
    Ok(turns)
}

fn with_prompt(inputs: Inputs, prompt: &Prompt, session: &Session) -> Outcome<Inputs> {
    let mut images = Vec::new();
    for Image { media_type, data } in &prompt.images {
        images.push(Image { media_type: media_type.clone(), data: session.bytes(data.hash)?.to_vec() });
    }
    let mut attached = Vec::new();
    for attachment in &prompt.attached {
        attached.push(attachment.with_text(session.text(attachment.text)?));
    }
    Ok(inputs.prompt(&session.text(prompt.text)?, images, Timing::Steer).attaching(&attached, Vec::new()))
}
