//! Two cases in which a call's exit code misleads: its line hides a check's status, or it needs a file that is not there.

use jar_events::diff::Capture;
use jar_events::tools::Status;
use jar_session::Result;

use super::script::Call;
use super::stage::Stage;
use crate::eval::line::hidden_checks;
use crate::eval::runners::{passed_tests, shows_failure};
use crate::scratch::{Ending, Lacking, publishes, shorten};

/// What is wrong with the checks of a line such as `pytest | tail`, when they run by themselves. In the middle of a
/// session they may well have failed, so a failure is held against the `recorded` files.
pub(super) fn hidden_difference(stage: &mut Stage<'_>, call: &Call, recorded: Option<Capture>) -> Result<String> {
    let bare = call.command().and_then(hidden_checks).filter(|bare| !publishes(bare));
    let Some(bare) = bare.filter(|_| !shows_failure(&call.ending.text)) else { return Ok(String::new()) };
    let mut last = None;
    let details = stage.confirm(&bare, |stage| {
        let now = last.insert(stage.shell(&bare, &call.place)?);
        if now.status == Status::Ok {
            return Ok(String::new());
        }
        Ok(format!("the line hides that `{bare}` now fails with {}\n{}", now.summary(), shorten(&now.text)))
    })?;
    let is_failure = last.is_some_and(|now| !details.is_empty() && lack(stage, call, &now, recorded).is_none());
    let is_new = is_failure
        && (shows_a_pass_of(call, &bare) || stage.passes_on(recorded, &[(&bare, &call.place)])? == Some(true));
    Ok(if is_new { details } else { String::new() })
}

pub(super) fn shows_a_pass(call: &Call) -> bool {
    passed_tests(&call.ending.text) > 0 && !shows_failure(&call.ending.text)
}

/// What one of several checks printed says nothing of the others.
pub(super) fn shows_a_pass_of(call: &Call, bare: &str) -> bool {
    shows_a_pass(call) && bare.split(" && ").filter(|part| !part.starts_with("cd ")).count() == 1
}

/// Why a call that went otherwise cannot be judged, if a private or ignored file is the cause.
pub(super) fn lack(stage: &Stage<'_>, call: &Call, now: &Ending, recorded: Option<Capture>) -> Option<String> {
    let lacking = Lacking::of(&stage.scratch, stage.session.history(), recorded);
    let mut path = lacking.missed(&call.ending.text, &now.text);
    // One that only looks, as `test -f .env` does, may not complain.
    if !call.may_write || call.command().is_some_and(|line| line.starts_with("test ") || line.starts_with("[ ")) {
        path = path.or_else(|| lacking.named_in(call.command().unwrap_or(&call.arguments)));
    }
    Some(format!("event {} needs {}, a private or ignored file that the rerun lacks", call.seq, path?))
}
