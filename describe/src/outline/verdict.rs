//! One plain sentence on whether the files, as the session left them, were tested.

use jar_events::checks::Outcome;
use jar_reducers::state::checks::Kind;
use serde::Serialize;

use super::Outline;
use super::runs::{Delegate, Run, event};
use crate::count;

/// What a shell exits with when it cannot find or start the program.
const NEVER_STARTED: [i32; 2] = [126, 127];
const MAX_COPIES_NAMED: usize = 3;
const NONE_RAN: &str = "not tested: no test, build or lint command ran";

/// Its words stand without colour, and hold no text of the session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub standing: Standing,
    pub text: String,
    /// A second line, or empty.
    pub detail: String,
    /// The run that it rests on, unless that is another session's.
    pub seq: Option<u64>,
}

/// Only `Passed` may look good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Passed,
    Failed,
    Stale,
    Unknown,
    Untested,
}

impl Standing {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Outline {
    /// `delegates` are its workers and subagents, as far as they can be read.
    pub fn verdict(&self, delegates: &[Delegate]) -> Verdict {
        let unread = self.circumstances.delegations.saturating_sub(delegates.len());
        let mut verdict = Verdict::of(&self.shared_runs(delegates), self.circumstances.gap_seq);
        let apart = delegates.iter().filter(|delegate| !delegate.shares_files_with(self));
        let on_copies = Vec::from_iter(apart.filter_map(|delegate| deciding(&delegate.runs)));
        if verdict.text == NONE_RAN && unread > 0 {
            verdict.standing = Standing::Unknown;
            verdict.text = "unknown: no test, build or lint command is recorded on these files".into();
        } else if verdict.text == NONE_RAN && !on_copies.is_empty() {
            verdict.text = "not tested: checks ran only on a copy of the files".into();
        }
        for run in on_copies.iter().rev().take(MAX_COPIES_NAMED) {
            let since = if run.standing() == Standing::Stale { " that changed afterwards" } else { "" };
            verdict.add_detail(&format!("{}, on a copy of the files{since}", ran(run)));
        }
        if let more @ 1.. = on_copies.len().saturating_sub(MAX_COPIES_NAMED) {
            verdict.add_detail(&format!("checks also ran in {}", count(more as u64, "other worktree")));
        }
        if unread > 0 {
            verdict.add_detail(&format!("{} of a worker or subagent cannot be read", count(unread as u64, "session")));
        }
        verdict
    }
}

impl Verdict {
    /// `runs` are in their order.
    fn of(runs: &[Run], gap_seq: Option<u64>) -> Self {
        let deciding = deciding(runs);
        let seq = deciding.filter(|run| run.by.is_none()).map(|run| run.check.seq);
        let (standing, text) = match (gap_seq, deciding) {
            (Some(gap_seq), _) if Some(gap_seq) > seq => {
                (Standing::Unknown, format!("unknown: the record is damaged at event {gap_seq}"))
            }
            (_, Some(run)) => judge(run),
            (_, None) => (Standing::Untested, NONE_RAN.into()),
        };
        let details = deciding.map(|run| details(run, runs)).unwrap_or_default();
        Self { standing, text, detail: details.join("; "), seq }
    }

    fn add_detail(&mut self, text: &str) {
        let separator = if self.detail.is_empty() { "" } else { "; " };
        self.detail.extend([separator, text]);
    }
}

/// A failure on the present files outweighs any pass, and so does another test that may have failed. After
/// that, only a test can say that they were tested.
fn deciding(runs: &[Run]) -> Option<&Run> {
    let (last, earlier) = runs.split_last()?;
    // A command that was not found, and then given up for another, tested nothing.
    let is_misfire = |run: &Run| run.check.exit_code.is_some_and(|code| NEVER_STARTED.contains(&code));
    let weight = |run: &&Run| {
        let (standing, is_test) = (run.standing(), run.check.kind == Kind::Test);
        let is_fresh = standing != Standing::Stale;
        let has_passed = is_fresh && run.check.outcome == Outcome::Passed;
        (standing == Standing::Failed, is_test, is_fresh, standing == Standing::Passed, has_passed)
    };
    let counted = earlier.iter().filter(|run| !is_misfire(run)).chain([last]);
    // Of equals, this gives the last.
    let best = counted.clone().max_by_key(weight)?;
    let has_failing_line = |run: &Run| run.check.exit_code.is_some_and(|code| code != 0);
    let is_later = |run: &Run| (run.time_ms, run.check.seq) > (best.time_ms, best.check.seq);
    let may_have_failed = |run: &&Run| {
        let is_open = run.check.kind == Kind::Test && is_untold(run);
        is_open && (has_failing_line(run) || is_later(run)) && run.check.essence != best.check.essence
    };
    let doubt = if best.standing() == Standing::Passed { counted.rev().find(may_have_failed) } else { None };
    doubt.or(Some(best))
}

fn judge(run: &Run) -> (Standing, String) {
    let (at, ran) = (event(run.check.seq, run.by.as_deref()), ran(run));
    let has_passed = run.check.outcome == Outcome::Passed;
    match (run.standing(), run.check.kind, &run.doubt) {
        (Standing::Failed, ..) => (Standing::Failed, ran),
        (Standing::Stale, Kind::Test, _) => (Standing::Stale, format!("not tested since {at}")),
        (Standing::Stale, ..) => (Standing::Stale, format!("not tested, and not checked since {at}")),
        (Standing::Passed, Kind::Test, _) => (Standing::Passed, format!("{ran}, after the last change")),
        (_, Kind::Test, Some(doubt)) if has_passed => (Standing::Unknown, format!("unknown: {ran}, but {doubt}")),
        (_, Kind::Test, _) => (Standing::Unknown, format!("unknown: {ran}")),
        _ if has_passed => (Standing::Untested, format!("not tested: only {ran}")),
        _ => (Standing::Unknown, format!("not tested: only {ran}")),
    }
}

/// As in `tests passed at event 80`.
fn ran(run: &Run) -> String {
    let what = match run.check.kind {
        Kind::Test => "tests",
        Kind::Lint => "lint",
        Kind::Build => "the build",
    };
    let at = event(run.check.seq, run.by.as_deref());
    match run.check.outcome {
        Outcome::Passed => format!("{what} passed at {at}"),
        Outcome::Failed => format!("{what} failed at {at}"),
        Outcome::TimedOut => format!("{what} timed out at {at}"),
        Outcome::Unknown => format!("{what} ran at {at}, with no known outcome"),
    }
}

fn details(deciding: &Run, runs: &[Run]) -> Vec<String> {
    let mut details = Vec::new();
    if let Some(changed_at) = &deciding.outdated_at {
        let then = match deciding.check.outcome {
            Outcome::Passed => "passed",
            Outcome::Failed | Outcome::TimedOut => "failed",
            Outcome::Unknown => "had no known outcome",
        };
        details.push(format!("that run {then}, and files changed afterwards, last at {changed_at}"));
    } else if is_untold(deciding) {
        details.push("it has not ended, or its line does not show how it ended on these files".into());
    }
    let others = |is_wanted: fn(&Run) -> bool| {
        runs.iter().filter(|run| !std::ptr::eq(*run, deciding) && is_wanted(run)).count() as u64
    };
    let tallies = [
        (others(|run| run.standing() == Standing::Failed), "failed"),
        (others(|run| run.standing() == Standing::Passed), "passed"),
        (others(|run| run.standing() == Standing::Unknown && !is_untold(run)), "passed before a possible change"),
        (others(is_untold), "ran with no known outcome"),
        (others(is_stale_failure), "failed earlier, and did not run again"),
    ];
    for (number, how) in tallies {
        if number > 0 {
            details.push(format!("{} {how}", count(number, "other check")));
        }
    }
    details
}

fn is_untold(run: &Run) -> bool {
    !run.check.files_changed_after && run.check.outcome == Outcome::Unknown
}

fn is_stale_failure(run: &Run) -> bool {
    run.check.files_changed_after && matches!(run.check.outcome, Outcome::Failed | Outcome::TimedOut)
}

#[cfg(test)]
mod tests {
    use jar_reducers::state::checks::Check;

    use super::*;

    /// Each word is a run, at events 10, 20 and so on: its kind, how it ended, and `~` if files changed after it.
    fn verdict(runs: &str, gap_seq: Option<u64>) -> Verdict {
        let check = |(word, place): (&str, u64)| {
            let kind = if word.starts_with('t') { Kind::Test } else { Kind::Lint };
            let exit_code: Option<i32> = word[1..].trim_end_matches('~').parse().ok();
            let outcome = match exit_code {
                None => Outcome::Unknown,
                Some(0) => Outcome::Passed,
                Some(_) => Outcome::Failed,
            };
            let (command, seq, files_changed_after) = (word.into(), place * 10, word.ends_with('~'));
            let check = Check {
                command,
                essence: word.into(),
                kind,
                runs: 1,
                seq,
                outcome,
                exit_code,
                passed_seq: None,
                files_changed_after,
            };
            Run { check, by: None, time_ms: 0, doubt: None, outdated_at: None }
        };
        Verdict::of(&Vec::from_iter(runs.split_whitespace().zip(1..).map(check)), gap_seq)
    }

    #[test]
    fn only_a_test_that_passed_on_the_present_files_is_good() {
        for (runs, standing, text) in [
            ("", Standing::Untested, "not tested: no test, build or lint command ran"),
            ("t1~ t0", Standing::Passed, "tests passed at event 20, after the last change"),
            ("t127 t0", Standing::Passed, "tests passed at event 20, after the last change"),
            ("t0 t127", Standing::Failed, "tests failed at event 20"),
            ("t1 t0", Standing::Failed, "tests failed at event 10"),
            ("l1 t0", Standing::Failed, "lint failed at event 10"),
            ("t0~ t1~ l0", Standing::Stale, "not tested since event 20"),
            ("l0~", Standing::Stale, "not tested, and not checked since event 10"),
            ("l0", Standing::Untested, "not tested: only lint passed at event 10"),
            ("t0~ t?", Standing::Unknown, "unknown: tests ran at event 20, with no known outcome"),
        ] {
            let verdict = verdict(runs, None);
            assert_eq!((verdict.standing, verdict.text.as_str()), (standing, text), "{runs}");
        }
        let detail = verdict("t1~ t0", None).detail;
        assert_eq!(detail, "1 other check failed earlier, and did not run again");
    }

    #[test]
    fn what_the_record_cannot_show_is_unknown() {
        assert_eq!(verdict("t0", Some(15)).standing, Standing::Unknown);
        assert_eq!(verdict("l0 t0", Some(15)).standing, Standing::Passed);
        let mut delegating = Outline::default();
        delegating.circumstances.delegations = 1;
        assert_eq!(delegating.verdict(&[]).standing, Standing::Unknown);
        let idle = Outline::for_delegate().into_delegate("worker w1".into());
        assert_eq!(delegating.verdict(&[idle]).standing, Standing::Untested);
    }
}
