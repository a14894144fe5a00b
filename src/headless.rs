//! Drives a live session to the end of its turn with nobody watching, and says how it ended.

use std::time::Instant;

use jar_journal::Hash;
use jar_reducers::message::{Block, Failure as ModelFailure};
use jar_reducers::routing::Reason;
use jar_reducers::tools::Status;
use jar_reducers::turn::{Ending, Halt, Interrupt, ModelFailed};
use jar_reducers::{Bodies, Event, MissingBody, Recorded, describe};
use jar_runtime::Session;
use jar_runtime::live::{Handle, Live, Update};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::{Exit, Failure, Outcome};
use crate::output::Output;

pub(crate) struct Headless {
    pub output: Output,
    /// Print every event as JSON, in place of the answer and the progress.
    pub json: bool,
    pub deadline: Option<Instant>,
}

/// The first signal ends the turn in good order, and a second ends jar at once.
pub(crate) fn interrupt_on_signals(handle: Handle) {
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP]) else { return };
    std::thread::spawn(move || {
        let mut received = signals.forever();
        received.next();
        handle.send(handle.inputs().with(Interrupt { cause: Halt::User }));
        received.next();
        std::process::exit(Exit::Failed as i32);
    });
}

impl Headless {
    pub(crate) fn drive(mut self, mut live: Live) -> Outcome {
        let (session, mut last_failure) = (live.session().clone(), None);
        while !live.is_idle() {
            if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
                live.submit(live.handle().inputs().with(Interrupt { cause: Halt::Timeout }))?;
            }
            match live.next(self.deadline)? {
                Some(Update::Recorded(recorded, address)) => {
                    self.show(&recorded, address, &session)?;
                    if let Event::ModelFailed(failed) = recorded.event {
                        last_failure = Some(failed);
                    }
                }
                Some(Update::Warning(warning)) => self.output.warn(warning),
                Some(Update::Streamed(_)) | None => {}
            }
        }
        let ending = live.state().turn.last_ending.unwrap_or(Ending::Done);
        live.close()?;
        self.conclude(ending, last_failure, &session)
    }

    fn show(&self, recorded: &Recorded, address: Hash, session: &Session) -> Outcome<()> {
        if let Event::Snapshot(snapshot) = &recorded.event {
            for skipped in snapshot.skipped.iter().flatten() {
                self.output.warn(format!("snapshots leave out {}: {}", skipped.path, skipped.reason));
            }
        }
        if self.json {
            return self.output.json(&jar_replay::event_json(recorded, address, session)?);
        }
        match &recorded.event {
            Event::ModelResponse(response) => {
                let said = describe::spoken(&response.blocks, session)?;
                let is_answer = !response.blocks.iter().any(|block| matches!(block, Block::ToolCall { .. }));
                match said.trim_end() {
                    "" => {}
                    said if is_answer => self.output.line(said)?,
                    said => self.output.note(said),
                }
            }
            Event::ToolCall(call) => {
                self.output.note(format!("> {}", describe::call(&call.name, &session.text(call.arguments)?)));
            }
            Event::Compacted(_) => self.output.note("  context compacted"),
            Event::ToolResult(result) if result.status == Status::Ok => {}
            Event::Routed(routed) if routed.reason == Reason::Chosen => {}
            event @ (Event::ToolResult(_)
            | Event::RetryScheduled(_)
            | Event::SnapshotFailed(_)
            | Event::SideResponse(_)
            | Event::Folded(_)) => {
                describe::event(event, session)?.into_iter().for_each(|line| self.output.note(format!("  {line}")));
            }
            _ => {}
        }
        Ok(())
    }

    fn conclude(&self, ending: Ending, last_failure: Option<ModelFailed>, session: &Session) -> Outcome {
        let resume = format!("all of it is recorded: continue with `jar run --resume {}`", session.id());
        let stopped = |cause: &str| Err(Failure::new(Exit::Failed, cause).hint(&resume));
        match (ending, last_failure) {
            (Ending::Done, _) => Ok(Exit::Done),
            (Ending::Failed, Some(failed)) => Err(request_failure(&failed, session)?.hint(resume)),
            (Ending::Truncated, _) => stopped("the model's output limit cut its answer short"),
            (Ending::TooLarge, _) => Err(Failure::new(Exit::Failed, describe::ending(ending))
                .hint("shorten the prompt, choose a model with a larger window, or correct context.window_tokens")),
            (Ending::MaxTurns, _) => stopped("stopped by --max-turns"),
            (Ending::MaxCost, _) => stopped("stopped by --max-cost"),
            (Ending::TimedOut, _) => stopped("stopped by --timeout"),
            (other, _) => stopped(&format!("the turn ended: {}", describe::ending(other))),
        }
    }
}

fn request_failure(failed: &ModelFailed, bodies: &dyn Bodies) -> Result<Failure, MissingBody> {
    let cause = format!("the request to {} failed: {}", failed.model, bodies.text(failed.message)?);
    Ok(Failure::new(Exit::Failed, cause).hint(match failed.failure {
        ModelFailure::Unauthorized => "check the provider's API key and its credit",
        ModelFailure::Overflow => "choose a model with a larger window, or set context.window_tokens to the true size",
        ModelFailure::RateLimited => "wait for the limit to clear, or choose another model with --model",
        ModelFailure::Rejected => "check the model's name and the provider's URL",
        ModelFailure::Unavailable | ModelFailure::Broken | ModelFailure::Interrupted => {
            "check the network and the provider's URL, and try again"
        }
    }))
}
