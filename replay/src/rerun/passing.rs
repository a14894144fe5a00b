//! Finds the checks that a session leaves passing, without the edits, commits and filters on their lines.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jar_events::tools::Status;
use jar_reducers::state::checks::{CheckLine, Kind, may_write};
use jar_session::session::WorkerPart;

use super::doubts::shows_a_pass_of;
use super::script::{Call, Place, Script, Told};
use crate::eval::line::{Tidied, tidy, tidy_harmless};
use crate::eval::runners::shows_failure;
use crate::scratch::{is_cache, publishes};

pub(super) struct FinalCheck<'a> {
    pub call: &'a Call,
    /// The worker or subagent that made the call.
    pub by: Option<&'a WorkerPart>,
    pub command: String,
    pub place: Place,
    pub is_build: bool,
    /// It passed just so, and nothing changed afterwards.
    pub saw_last_files: bool,
    /// Its failure counts even where it cannot be tried on the last files.
    pub is_telling: bool,
    /// So does a failure that its runner reports, since none was reported then.
    pub looked_clean: bool,
}

impl FinalCheck<'_> {
    pub(super) fn is_whole_call(&self) -> bool {
        self.by.is_none() && self.call.command() == Some(&self.command)
    }
}

/// A call with something in it that could be a check.
struct Run<'a> {
    call: &'a Call,
    by: Option<&'a WorkerPart>,
    command: String,
    line: Option<CheckLine>,
    has_a_checks_name: bool,
    is_hidden: bool,
    harm: Harm,
    /// It left the files as the session did.
    is_recent: bool,
}

/// Whether a call changed files.
#[derive(Clone, Copy, PartialEq)]
enum Harm {
    None,
    Done,
    /// There are no snapshots.
    Unknown,
}

/// Each build and then each test whose last run passed. With no test, each command that passed after the last change
/// and changed nothing.
pub(super) fn final_checks<'a>(own: &'a Script, others: &'a [(WorkerPart, Script)]) -> Vec<FinalCheck<'a>> {
    let mut all: Vec<_> = others.iter().flat_map(|(part, script)| runs(script, Some(part))).collect();
    all.extend(runs(own, None));
    let mut series = BTreeMap::<(&str, &PathBuf), Vec<usize>>::new();
    for (at, run) in all.iter().enumerate() {
        series.entry((&run.command, &run.call.place.cwd)).or_default().push(at);
    }
    let mut passing = Vec::new();
    for places in series.into_values() {
        let has_turned = places.iter().any(|at| all[*at].has_failed());
        // One between `git stash` and its `pop` tells nothing of the session's own files.
        let standing = |at: &&usize| (!all[**at].is_between_writes(), all[**at].is_recent);
        let last = places.iter().max_by_key(standing);
        passing.extend(last.filter(|at| all[**at].has_passed()).map(|at| (*at, has_turned)));
    }
    // A test may load what a build has left among the ignored files.
    let is_build = |at: usize| all[at].kind() == Some(Kind::Build);
    passing.sort_unstable_by_key(|(at, _)| (!is_build(*at), *at));
    let is_test = |(at, has_turned): &(usize, bool)| all[*at].has_a_checks_name || *has_turned;
    if passing.iter().any(is_test) {
        passing.retain(|check| is_test(check) || is_build(check.0));
    } else {
        passing.retain(|(at, _)| all[*at].is_recent && all[*at].harm == Harm::None);
    }
    let last_test = passing.iter().map(|(at, _)| *at).rfind(|at| all[*at].kind() == Some(Kind::Test));
    let check = |(at, has_turned): (usize, bool)| all[at].final_check(&own.place, has_turned || Some(at) == last_test);
    passing.into_iter().map(check).collect()
}

fn runs<'a>(script: &'a Script, by: Option<&'a WorkerPart>) -> Vec<Run<'a>> {
    let has_touched = |call: &Call| call.touched().iter().any(|path| !is_cache(path));
    let (is_blind, last_tree) = (script.end.is_none(), script.end.map(|end| end.tree));
    let is_edit =
        |call: &Call| (is_blind || has_touched(call)) && call.may_write && call.command().is_none_or(may_write);
    // The calls of a script share its event, so only their order tells.
    let calls: Vec<_> = script.calls_with_files().collect();
    let last_edit = calls.iter().rposition(|(call, _)| is_edit(call)).unwrap_or_default();
    let mut runs = Vec::new();
    for (at, (call, files)) in calls.into_iter().enumerate() {
        let has_last_files = at >= last_edit || (!is_blind && files.map(|files| files.tree) == last_tree);
        let harm = if is_blind {
            Harm::Unknown
        } else if has_touched(call) {
            Harm::Done
        } else {
            Harm::None
        };
        runs.extend(Run::of(call, by, harm, by.is_none() && has_last_files));
    }
    runs
}

impl<'a> Run<'a> {
    fn of(call: &'a Call, by: Option<&'a WorkerPart>, harm: Harm, is_recent: bool) -> Option<Self> {
        let text = call.command().filter(|_| call.named.is_empty())?;
        let tidied = if harm == Harm::None { tidy_harmless(text) } else { tidy(text) };
        let (Tidied { command, has_a_checks_name, bare, is_hidden }, line) = (tidied?, CheckLine::read(text));
        // To run an edit again would mend the bug that is looked for.
        let command = match (bare, &line) {
            _ if harm == Harm::None && !is_hidden && !publishes(&command) => command,
            (Some(bare), _) => bare,
            (None, Some(line)) if line.shows_pass || line.kind == Kind::Build => line.essence.clone(),
            (None, None) if harm == Harm::Unknown && !has_a_checks_name => command,
            (None, _) => return None,
        };
        Some(Self { call, by, command, line, has_a_checks_name, is_hidden, harm, is_recent })
            .filter(|run| !publishes(&run.command))
    }

    fn kind(&self) -> Option<Kind> {
        self.line.as_ref().map(|line| line.kind)
    }

    fn has_failed(&self) -> bool {
        self.call.ending.status == Status::Error || (self.is_hidden && shows_failure(&self.call.ending.text))
    }

    /// Or hides that it did not. A search that may have found nothing counts only if it was run for its exit code.
    fn has_passed(&self) -> bool {
        match self.call.told {
            Told::Nothing => false,
            Told::ZeroOrOne => self.is_hidden || [" -q", "test ", "[ "].iter().any(|sign| self.command.contains(sign)),
            Told::Everything | Told::ExitCode | Told::Status => self.call.ending.status == Status::Ok,
        }
    }

    fn is_between_writes(&self) -> bool {
        self.line.as_ref().is_some_and(CheckLine::is_between_writes)
    }

    /// `is_prominent` if it has failed before, or is the last test.
    fn final_check(&self, own: &Place, is_prominent: bool) -> FinalCheck<'a> {
        let Self { call, by, .. } = *self;
        let is_known_to_pass = !self.is_between_writes() && (!self.is_hidden || shows_a_pass_of(call, &self.command));
        let lost_nothing = call.command().is_some_and(|line| line == self.command || !may_write(line));
        // A subagent's session knows only the directory that it began in.
        let is_in_own = by.is_some() && call.place.cwd.starts_with(&own.root);
        let root = if is_in_own { &own.root } else { &call.place.root };
        FinalCheck {
            call,
            by,
            command: self.command.clone(),
            place: Place { root: root.clone(), ..call.place.clone() },
            is_build: self.kind() == Some(Kind::Build),
            saw_last_files: is_known_to_pass && self.is_recent && lost_nothing,
            is_telling: is_known_to_pass && (self.is_recent || is_prominent),
            looked_clean: self.is_recent && !self.is_between_writes() && !shows_failure(&call.ending.text),
        }
    }
}
