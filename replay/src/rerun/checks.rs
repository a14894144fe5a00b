//! The commands that judge the end of a rerun: the session's own tests, and those given with `--expect`.

use jar_events::diff::Capture;
use jar_events::tools::Status;
use jar_session::Result;

use super::doubts::lack;
use super::exact::ending_difference;
use super::passing::FinalCheck;
use super::script::Place;
use super::stage::Stage;
use super::{Finding, Tally};
use crate::eval::runners::{passed_tests, shows_failure};
use crate::scratch::{Ending, complaints, shorten};

enum Judgement {
    Passes,
    /// With the details.
    Broken(String),
    /// It fails, and may have failed then too. With the reason.
    Unknown(String),
}

/// `end` are the session's last files.
pub(super) fn run_recorded(
    stage: &mut Stage<'_>,
    checks: &[FinalCheck<'_>],
    end: Option<Capture>,
    tally: &mut Tally,
) -> Result<Option<Finding>> {
    for (at, check) in checks.iter().enumerate() {
        match judge(stage, check, &checks[..at], end)? {
            Judgement::Passes => tally.checks += 1,
            Judgement::Unknown(why) => tally.doubt(why),
            Judgement::Broken(details) => {
                let finding = Finding::at(check.call, "regression in the final check", details);
                return Ok(Some(if let Some(part) = check.by { finding.within(part) } else { finding }));
            }
        }
    }
    Ok(None)
}

fn judge(
    stage: &mut Stage<'_>,
    check: &FinalCheck<'_>,
    earlier: &[FinalCheck<'_>],
    end: Option<Capture>,
) -> Result<Judgement> {
    let FinalCheck { call, command, place, .. } = check;
    let mut last = None;
    let details = stage.confirm(command, |stage| {
        let now = if check.is_whole_call() { stage.play(call)?.ending } else { stage.shell(command, place)? };
        Ok(fault(stage, check, last.insert(now)))
    })?;
    let Some(now) = last.filter(|_| !details.is_empty()) else { return Ok(Judgement::Passes) };
    if let Some(why) = lack(stage, call, &now, end) {
        return Ok(Judgement::Unknown(why));
    }
    let is_telling = check.is_telling || (check.looked_clean && shows_failure(&now.text));
    let is_presumed = is_telling && !misses_its_file(command, &now);
    let needed = earlier.iter().filter(|earlier| earlier.is_build).chain([check]);
    let needed = Vec::from_iter(needed.map(|check| (check.command.as_str(), &check.place)));
    if check.saw_last_files || stage.passes_on(end, &needed)?.unwrap_or(is_presumed) {
        return Ok(Judgement::Broken(details));
    }
    let seq = call.seq;
    Ok(Judgement::Unknown(format!(
        "`{command}` at event {seq} fails, and is not known to have passed on the last files"
    )))
}

/// Empty if there is none.
fn fault(stage: &Stage<'_>, check: &FinalCheck<'_>, now: &Ending) -> String {
    let (command, passed_then) = (&check.command, passed_tests(&check.call.ending.text));
    if now.status != Status::Ok {
        format!("`{command}` now fails with {}\n{}", now.summary(), shorten(&now.text))
    } else if passed_then > 0 && passed_tests(&now.text) == 0 {
        format!("`{command}` passed {passed_then} of its tests, and now passes none\n{}", shorten(&now.text))
    } else if check.is_whole_call() {
        ending_difference(stage, check.call, now)
    } else {
        String::new()
    }
}

/// Sessions write tests for the moment, and delete them again.
fn misses_its_file(command: &str, now: &Ending) -> bool {
    let mut files = command.split_whitespace().filter(|word| word.len() > 2 && word.contains(['.', '/']));
    files.any(|file| complaints(&now.text).any(|line| line.contains(file.trim_start_matches("./"))))
}

pub(super) fn run_expected(stage: &mut Stage<'_>, place: &Place, tally: &mut Tally) -> Result<Option<Finding>> {
    for command in &stage.options.expect {
        let fault = stage.confirm(command, |stage| {
            let ending = stage.shell(command, place)?;
            let has_passed = ending.status == Status::Ok;
            Ok(if has_passed { String::new() } else { format!("{}\n{}", ending.summary(), shorten(&ending.text)) })
        })?;
        if let Some((summary, details)) = fault.split_once('\n') {
            let headline = format!("the final check `{command}` failed with {summary}");
            return Ok(Some(Finding { headline, details: details.into(), seq: None }));
        }
        tally.checks += 1;
    }
    Ok(None)
}
