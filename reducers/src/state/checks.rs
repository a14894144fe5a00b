//! The test, build and lint commands of a session, and how each last ended.

mod line;
mod names;
mod place;
mod runs;

use std::collections::BTreeMap;

use jar_events::checks::Outcome;
use jar_events::{Bodies, MissingBody, Recorded};
pub use line::{CheckLine, may_write};
pub use names::may_be_a_check;
use runs::Runs;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Test,
    Lint,
    Build,
}

/// One command line, as of its last run.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub command: String,
    /// As [`CheckLine::essence`].
    #[serde(skip)]
    pub essence: String,
    pub kind: Kind,
    pub runs: u64,
    pub seq: u64,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    /// The last run that passed.
    pub passed_seq: Option<u64>,
    pub files_changed_after: bool,
}

#[derive(Default)]
pub struct Checks(Runs);

impl Checks {
    pub fn take(&mut self, recorded: &Recorded, bodies: &dyn Bodies) -> Result<(), MissingBody> {
        self.0.take(recorded, bodies)
    }

    /// The event of the latest run, unless files have changed since.
    pub fn fresh_seq(&self) -> Option<u64> {
        self.0.fresh_seq()
    }

    /// One for each run, in the order in which they were first told of.
    pub fn into_runs(self) -> Vec<Check> {
        self.0.checks().collect()
    }

    pub fn into_list(self) -> Vec<Check> {
        self.list()
    }

    /// In the order of their last runs.
    pub fn list(&self) -> Vec<Check> {
        let mut by_command = BTreeMap::<String, Check>::new();
        for mut check in self.0.checks() {
            if let Some(earlier) = by_command.get(&check.command) {
                check.runs += earlier.runs;
                check.passed_seq = check.passed_seq.or(earlier.passed_seq);
            }
            by_command.insert(check.command.clone(), check);
        }
        let mut checks: Vec<_> = by_command.into_values().collect();
        checks.sort_by_key(|check| check.seq);
        checks
    }
}
