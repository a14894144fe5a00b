//! One plain sentence on whether the files, as the session left them, were tested.

use jar_events::checks::Outcome;
use jar_reducers::state::checks::{Check, Kind};
use serde::Serialize;

use crate::count;

/// What a shell exits with when it cannot find or start the program.
const NEVER_STARTED: [i32; 2] = [126, 127];

/// Its words stand without colour, and hold no text of the session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub standing: Standing,
    pub text: String,
    /// A second line, or empty.
    pub detail: String,
    /// The run that it rests on.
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

/// What bears on the checks, beside their runs.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The last change to a file.
    pub changed_seq: Option<u64>,
    /// What may have changed files with no event to show it: where it ended, and where it began.
    pub unseen: Vec<(u64, u64)>,
    /// The last event that was lost, or cannot be read.
    pub gap_seq: Option<u64>,
    pub has_delegated: bool,
}

impl Standing {
    /// One that files changed after is stale, however it ended.
    pub fn of(check: &Check) -> Self {
        match check.outcome {
            _ if check.files_changed_after => Self::Stale,
            Outcome::Passed => Self::Passed,
            Outcome::Failed | Outcome::TimedOut => Self::Failed,
            Outcome::Unknown => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Verdict {
    /// `checks` are in the order of their last runs.
    pub(super) fn of(checks: &[Check], circumstances: &Circumstances) -> Self {
        let deciding = deciding(checks);
        let seq = deciding.map(|check| check.seq);
        let (standing, text) = match (circumstances.gap_seq, deciding) {
            (Some(gap_seq), _) if Some(gap_seq) > seq => {
                (Standing::Unknown, format!("unknown: the record is damaged at event {gap_seq}"))
            }
            (_, Some(check)) => judge(check, circumstances),
            (_, None) if circumstances.has_delegated => {
                (Standing::Unknown, "unknown: no test, build or lint command ran in this session itself".into())
            }
            (_, None) => (Standing::Untested, "not tested: no test, build or lint command ran".into()),
        };
        let mut details = deciding.map(|check| details(check, checks, circumstances)).unwrap_or_default();
        if circumstances.has_delegated && standing != Standing::Passed {
            details.push("workers and subagents keep their checks in their own sessions".into());
        }
        Self { standing, text, detail: details.join("; "), seq }
    }
}

/// A failure on the present files outweighs any pass. After that, only a test can say that they were tested.
fn deciding(checks: &[Check]) -> Option<&Check> {
    let last_seq = checks.last()?.seq;
    // A command that was not found, and then given up for another, tested nothing.
    let is_misfire =
        |check: &Check| check.seq < last_seq && check.exit_code.is_some_and(|code| NEVER_STARTED.contains(&code));
    let weight = |check: &&Check| {
        let standing = Standing::of(check);
        let is_fresh = standing != Standing::Stale;
        (standing == Standing::Failed, check.kind == Kind::Test, is_fresh, standing == Standing::Passed, check.seq)
    };
    checks.iter().filter(|check| !is_misfire(check)).max_by_key(weight)
}

fn judge(check: &Check, circumstances: &Circumstances) -> (Standing, String) {
    let (seq, ran) = (check.seq, ran(check));
    let unseen = circumstances.unseen.iter().find(|(ended_seq, _)| *ended_seq > seq);
    match (Standing::of(check), check.kind, unseen) {
        (Standing::Failed, ..) => (Standing::Failed, ran),
        (Standing::Stale, Kind::Test, _) => (Standing::Stale, format!("not tested since event {seq}")),
        (Standing::Stale, ..) => (Standing::Stale, format!("not tested, and not checked since event {seq}")),
        (Standing::Passed, Kind::Test, None) => (Standing::Passed, format!("{ran}, after the last change")),
        (Standing::Passed, Kind::Test, Some((ended_seq, began_seq))) => {
            // Parallel calls are all recorded before the first result.
            let doubted_seq = if *began_seq > seq { began_seq } else { ended_seq };
            (Standing::Unknown, format!("unknown: {ran}, but event {doubted_seq} may have changed files"))
        }
        (Standing::Passed, ..) => (Standing::Untested, format!("not tested: only {ran}")),
        (_, Kind::Test, _) => (Standing::Unknown, format!("unknown: {ran}")),
        _ => (Standing::Unknown, format!("not tested: only {ran}")),
    }
}

/// As in `tests passed at event 80`.
fn ran(check: &Check) -> String {
    let what = match check.kind {
        Kind::Test => "tests",
        Kind::Lint => "lint",
        Kind::Build => "the build",
    };
    match check.outcome {
        Outcome::Passed => format!("{what} passed at event {}", check.seq),
        Outcome::Failed => format!("{what} failed at event {}", check.seq),
        Outcome::TimedOut => format!("{what} timed out at event {}", check.seq),
        Outcome::Unknown => format!("{what} ran at event {}, with no known outcome", check.seq),
    }
}

fn details(deciding: &Check, checks: &[Check], circumstances: &Circumstances) -> Vec<String> {
    let mut details = Vec::new();
    match (Standing::of(deciding), circumstances.changed_seq) {
        (Standing::Stale, Some(changed_seq)) => {
            let then = match deciding.outcome {
                Outcome::Passed => "passed",
                Outcome::Failed | Outcome::TimedOut => "failed",
                Outcome::Unknown => "had no known outcome",
            };
            details.push(format!("that run {then}, and files changed afterwards, last at event {changed_seq}"));
        }
        (Standing::Unknown, _) => details.push("it has not ended, or a later command hid its exit code".into()),
        _ => {}
    }
    let others = |is_wanted: fn(&Check) -> bool| {
        checks.iter().filter(|check| !std::ptr::eq(*check, deciding) && is_wanted(check)).count() as u64
    };
    let tallies = [
        (others(|check| Standing::of(check) == Standing::Failed), "failed"),
        (others(|check| Standing::of(check) == Standing::Passed), "passed"),
        (others(|check| Standing::of(check) == Standing::Unknown), "ran with no known outcome"),
        (others(is_stale_failure), "failed earlier, and did not run again"),
    ];
    for (number, how) in tallies {
        if number > 0 {
            details.push(format!("{} {how}", count(number, "other check")));
        }
    }
    details
}

fn is_stale_failure(check: &Check) -> bool {
    check.files_changed_after && matches!(check.outcome, Outcome::Failed | Outcome::TimedOut)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a run, at events 10, 20 and so on: its kind, how it ended, and `~` if files changed after it.
    fn verdict(runs: &str, circumstances: &Circumstances) -> Verdict {
        let check = |(word, place): (&str, u64)| {
            let kind = if word.starts_with('t') { Kind::Test } else { Kind::Lint };
            let exit_code: Option<i32> = word[1..].trim_end_matches('~').parse().ok();
            let outcome = match exit_code {
                None => Outcome::Unknown,
                Some(0) => Outcome::Passed,
                Some(_) => Outcome::Failed,
            };
            let (command, seq, files_changed_after) = (word.into(), place * 10, word.ends_with('~'));
            Check { command, kind, runs: 1, seq, outcome, exit_code, passed_seq: None, files_changed_after }
        };
        Verdict::of(&Vec::from_iter(runs.split_whitespace().zip(1..).map(check)), circumstances)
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
            let verdict = verdict(runs, &Circumstances::default());
            assert_eq!((verdict.standing, verdict.text.as_str()), (standing, text), "{runs}");
        }
        let detail = verdict("t1~ t0", &Circumstances::default()).detail;
        assert_eq!(detail, "1 other check failed earlier, and did not run again");
    }

    #[test]
    fn what_the_record_cannot_show_is_unknown() {
        let unseen = Circumstances { unseen: vec![(15, 12)], ..Circumstances::default() };
        let damaged = Circumstances { gap_seq: Some(15), ..Circumstances::default() };
        for circumstances in [unseen, damaged] {
            assert_eq!(verdict("t0", &circumstances).standing, Standing::Unknown);
            assert_eq!(verdict("l0 t0", &circumstances).standing, Standing::Passed);
        }
        let delegated = Circumstances { has_delegated: true, ..Circumstances::default() };
        assert_eq!(verdict("", &delegated).standing, Standing::Unknown);
    }
}
