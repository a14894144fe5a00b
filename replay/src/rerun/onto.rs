//! A rerun on today's project, which may already hold the session's changes, or have moved away from under them.

use std::collections::BTreeSet;

use jar_events::diff::Capture;
use jar_events::tools::Status;
use jar_journal::Objects;
use jar_reducers::tools::args::{EditArgs, HostCall, Replacement};
use jar_session::Result;
use jar_workspace::{FileState, RelPath, lookup};
use serde_json::json;

use super::doubts::{hidden_difference, lack};
use super::exact::{ending_difference, is_same, recorded_changes};
use super::script::{Call, Move, Script, Transition};
use super::stage::{Played, Stage};
use super::{Finding, Tally};

const FILE_PROGRAMS: &str = "sed perl patch git mv cp rm mkdir touch chmod ln tee echo printf cat";

enum Fit {
    Ran,
    LeftOut,
    NotJudged(String),
    Applied,
    Stale(String),
    Differs(String),
}

pub(super) fn play(stage: &mut Stage<'_>, script: &Script, tally: &mut Tally) -> Result<Option<Finding>> {
    let mut regression = None;
    for (step, then) in script.steps_with_files() {
        let call = match step {
            Move::Run(call) => call,
            Move::Service(service) => {
                stage.direct(service)?;
                continue;
            }
            Move::Bring(files) => {
                bring_what_fits(stage, files)?;
                continue;
            }
        };
        let later: Vec<_> = script.calls().skip_while(|other| !std::ptr::eq(*other, &**call)).skip(1).collect();
        match fit(stage, call, &later, then)? {
            Fit::Ran => tally.calls += 1,
            Fit::LeftOut => {}
            Fit::NotJudged(why) => {
                tally.doubt(why);
                if let Some(files) = &call.files {
                    bring_what_fits(stage, files)?;
                }
            }
            Fit::Applied => {
                // The calls before it saw a change that was not there yet when they were recorded.
                regression = None;
                tally.already_applied += 1;
            }
            Fit::Stale(why) => {
                let details =
                    format!("{why}\nthe project has moved on: record the session anew, or use --final-checks");
                return Ok(Some(Finding::at(call, "stale", details)));
            }
            Fit::Differs(details) => {
                tally.calls += 1;
                regression.get_or_insert_with(|| Finding::at(call, "regression", details));
            }
        }
    }
    Ok(regression)
}

/// Today's version of a file wins over what someone did to it during the session.
fn bring_what_fits(stage: &mut Stage<'_>, files: &Transition) -> Result<()> {
    let changes = recorded_changes(stage, files).unwrap_or_default();
    let present = stage.files(&changes.iter().map(|change| change.path.clone()).collect::<Vec<_>>())?;
    let fitting = changes.into_iter().zip(present).filter(|(change, now)| is_same(change.old, *now));
    stage.bring(fitting.map(|(change, _)| change).collect())
}

/// `then` are the recorded files after the call.
fn fit(stage: &mut Stage<'_>, call: &Call, later: &[&Call], then: Option<Capture>) -> Result<Fit> {
    let is_file_tool = call.parsed.written_path().is_some();
    if is_file_tool && call.ending.status != Status::Ok {
        // It changed nothing then, and might now.
        return Ok(Fit::LeftOut);
    }
    let (paths, present) = (call.touched(), if call.may_write { stage.files(call.touched())? } else { Vec::new() });
    let is_there = |(path, now): &(&RelPath, &Option<FileState>)| is_later_version(stage, call, later, path, **now);
    let there: BTreeSet<_> = paths.iter().zip(&present).filter(is_there).map(|(path, _)| path).collect();
    if !paths.is_empty() && there.len() == paths.len() && (is_file_tool || is_file_edit(call)) {
        return Ok(Fit::Applied);
    }
    match (&call.parsed, call.files.as_ref(), paths.first().zip(present.first())) {
        (HostCall::Edit(args), _, Some((_, now))) => edit(stage, call, args, *now, later),
        (HostCall::Write(_), Some(files), Some((path, now)))
            if recorded(stage, files.from, path).is_some_and(|was| !is_same(was, *now)) =>
        {
            Ok(Fit::Stale(format!("{path} is neither what the call replaced nor what it wrote")))
        }
        _ => {
            let played = stage.play_patiently(call)?;
            let mut details = difference(stage, call, &played, &there);
            if details.is_empty() {
                details = hidden_difference(stage, call, then)?;
            } else if let Some(why) = lack(stage, call, &played.ending, then) {
                return Ok(Fit::NotJudged(why));
            }
            Ok(if details.is_empty() { Fit::Ran } else { Fit::Differs(details) })
        }
    }
}

/// Whether this is a command that only serves to change files, as `edit` would.
fn is_file_edit(call: &Call) -> bool {
    let parts = call.command().into_iter().flat_map(|line| line.split("&&"));
    let program = parts.filter_map(|part| part.split_whitespace().next()).find(|&program| program != "cd");
    !call.touched().is_empty() && FILE_PROGRAMS.split(' ').any(|known| Some(known) == program)
}

/// `None` if the bundle lacks the snapshot.
fn recorded(stage: &Stage<'_>, capture: Capture, path: &RelPath) -> Option<Option<FileState>> {
    lookup(stage.session.history(), capture.tree.0, path).ok()
}

/// Whether the file is as this call or a later one left it, and not as this call found it.
fn is_later_version(stage: &Stage<'_>, call: &Call, later: &[&Call], path: &RelPath, now: Option<FileState>) -> bool {
    let was_so = |capture| recorded(stage, capture, path).is_some_and(|then| is_same(then, now));
    let writers = [call].into_iter().chain(later.iter().copied()).filter(|other| other.touched().contains(path));
    call.files.as_ref().is_some_and(|files| !was_so(files.from))
        && writers.filter_map(|other| other.files.as_ref()).any(|files| was_so(files.to))
}

fn edit(stage: &mut Stage<'_>, call: &Call, args: &EditArgs, now: Option<FileState>, later: &[&Call]) -> Result<Fit> {
    let Some(now) = now else { return Ok(Fit::Stale(format!("{} is gone", args.path))) };
    let text = String::from_utf8_lossy(&stage.objects().object(&now.hash)?).replace("\r\n", "\n");
    let same_file = later.iter().filter(|other| other.touched() == call.touched());
    let following: Vec<_> = same_file
        .flat_map(|other| if let HostCall::Edit(args) = &other.parsed { &args.edits[..] } else { &[] })
        .collect();
    let open = args.edits.iter().filter(|edit| !is_applied(edit, &following, &text));
    let edits: Vec<_> = open
        .map(|edit| json!({"oldText": edit.old_text, "newText": edit.new_text, "replaceAll": edit.replace_all}))
        .collect();
    if edits.is_empty() {
        return Ok(Fit::Applied);
    }
    let played = stage.play_with(call, &json!({"path": args.path, "edits": edits}).to_string())?;
    Ok(if played.ending.status == Status::Ok { Fit::Ran } else { Fit::Stale(played.ending.text) })
}

/// Whether `text` has the new wording, perhaps as `following` edits changed it, and the old one only as a part of that.
fn is_applied(edit: &Replacement, following: &[&Replacement], text: &str) -> bool {
    let lf = |text: &str| text.replace("\r\n", "\n");
    let (old, mut new) = (lf(&edit.old_text), lf(&edit.new_text));
    let holds = |new: &str| text.contains(new) && (!text.contains(&old) || new.contains(&old));
    holds(&new)
        || following.iter().any(|next| {
            let (next_old, next_new) = (lf(&next.old_text), lf(&next.new_text));
            new = if next_old.contains(&new) { next_new } else { new.replacen(&next_old, &next_new, 1) };
            holds(&new)
        })
}

/// A path that is `there` already need not be touched again.
fn difference(stage: &Stage<'_>, call: &Call, played: &Played, there: &BTreeSet<&RelPath>) -> String {
    let mut details = ending_difference(stage, call, &played.ending);
    if call.files.is_some() && call.has_own_files {
        let missed = call.touched().iter().filter(|path| !played.touched.contains(path) && !there.contains(path));
        let missed = missed.filter(|path| stage.scratch.is_compared(path));
        details.extend(missed.map(|path| format!("it no longer changes {path}\n")));
        let added = played.touched.iter().filter(|path| !call.touched().contains(path));
        details.extend(added.map(|path| format!("it now changes {path}\n")));
    }
    details
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(old: &str, new: &str) -> Replacement {
        Replacement { old_text: old.into(), new_text: new.into(), replace_all: false }
    }

    #[test]
    fn an_edit_is_applied_only_when_its_old_text_has_given_way() {
        assert!(is_applied(&replace("a - b", "a + b"), &[], "x = a + b"));
        assert!(!is_applied(&replace("a - b", "a + b"), &[], "x = a - b; y = a + b"));
        assert!(!is_applied(&replace("a - b", "a + b"), &[], "x = a * b"));
        assert!(is_applied(&replace("one\n", "one\ntwo\n"), &[], "one\ntwo\n"));
        assert!(is_applied(&replace("a - b", "a * b"), &[&replace("*", "+")], "x = a + b"));
    }
}
