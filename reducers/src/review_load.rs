//! How much there is for the user to read since they last looked, in points.

use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use crate::State;
use crate::diff::Baseline;
use crate::settings::Policy;
use crate::team::WorkerId;
use crate::tools::HostCall;

const FILE_POINTS: u64 = 40;
const COMMAND_POINTS: u64 = 60;

/// The price of one call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    pub points: u64,
    /// The file that this call is the first to touch.
    pub new_file: Option<String>,
}

/// The user has seen the changes, so the load starts again from nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acknowledged {
    pub credit: Vec<String>,
}

/// The load of the user's own changes, from the snapshots.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadMeasured {
    pub points: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Quiet,
    Soft,
    Due,
    Blocked,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewLoad {
    pub points: u64,
    files: OrdSet<String>,
    /// Files that the user has explained since their last commit. More lines in them cost only those lines.
    pub(crate) credit: OrdSet<String>,
}

impl ReviewLoad {
    pub fn tier(&self, policy: &Policy) -> Tier {
        let budgets = self.points as f64 / policy.pair.review_budget as f64;
        let floors =
            [(policy.pair.block_multiple, Tier::Blocked), (1.0, Tier::Due), (policy.pair.soft_fraction, Tier::Soft)];
        floors.into_iter().find(|(floor, _)| budgets >= *floor).map_or(Tier::Quiet, |(_, tier)| tier)
    }

    pub(crate) fn acknowledge(&mut self, acknowledged: &Acknowledged) {
        *self = Self { credit: acknowledged.credit.iter().cloned().collect(), ..Self::default() };
    }

    pub fn add(&mut self, charge: &Charge) {
        self.points = self.points.saturating_add(charge.points);
        self.files.extend(charge.new_file.clone());
    }

    pub(crate) fn refund(&mut self, charge: &Charge) {
        self.points = self.points.saturating_sub(charge.points);
        if let Some(file) = &charge.new_file {
            self.files.remove(file);
        }
    }
}

pub(crate) fn measure(state: &State) -> LoadMeasured {
    let points = state.diff.since(Baseline::Checkpoint).iter().map(|(path, file)| {
        file.change.added + file.change.removed + if state.review_load.credit.contains(path) { 0 } else { FILE_POINTS }
    });
    LoadMeasured { points: points.sum() }
}

/// As if the parent had made the worker's changes itself.
fn merge_points(state: &State, worker: WorkerId) -> u64 {
    let settled = state.team.workers.get(&worker).and_then(|worker| worker.settlement.as_ref());
    let files = settled.iter().flat_map(|settled| &settled.files);
    files
        .map(|file| {
            file.added + file.removed + if state.review_load.files.contains(&file.path) { 0 } else { FILE_POINTS }
        })
        .sum()
}

/// `None` for a call that changes nothing.
pub fn price(state: &State, call: &HostCall) -> Option<Charge> {
    let lines = |text: &str| text.lines().count() as u64;
    let (path, line_points) = match call {
        HostCall::Write(write) => (&write.path, lines(&write.content)),
        HostCall::Edit(edit) => (&edit.path, edit.edits.iter().map(|e| lines(&e.old_text) + lines(&e.new_text)).sum()),
        HostCall::Bash(bash) if crate::read_only::accepts(&bash.command, &state.policy.read_only.commands) => {
            return None;
        }
        HostCall::External { .. } if crate::permissions::is_trusted(state, call) => return None,
        HostCall::Bash(_) | HostCall::External { .. } => {
            return Some(Charge { points: COMMAND_POINTS, new_file: None });
        }
        HostCall::Merge(worker) => return Some(Charge { points: merge_points(state, *worker), new_file: None }),
        _ => return None,
    };
    let file = crate::paths::relative_to(&state.environment.cwd, path);
    let new_file = (!state.review_load.files.contains(&file)).then_some(file);
    Some(Charge { points: line_points + if new_file.is_some() { FILE_POINTS } else { 0 }, new_file })
}
