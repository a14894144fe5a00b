//! How much there is for the user to read since they last looked, in points.

use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use crate::rules::Rule;
use crate::settings::Policy;
use crate::step::Step;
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
}

impl ReviewLoad {
    pub fn tier(&self, policy: &Policy) -> Tier {
        let budgets = self.points as f64 / policy.pair.review_budget as f64;
        let floors =
            [(policy.pair.block_multiple, Tier::Blocked), (1.0, Tier::Due), (policy.pair.soft_fraction, Tier::Soft)];
        floors.into_iter().find(|(floor, _)| budgets >= *floor).map_or(Tier::Quiet, |(_, tier)| tier)
    }

    pub(crate) fn add(&mut self, charge: &Charge) {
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

pub(crate) fn price(step: &Step, call: &HostCall) -> Option<Charge> {
    let lines = |text: &str| text.lines().count() as u64;
    let (path, line_points) = match call {
        _ if !step.follows(Rule::ReviewLoad) => return None,
        HostCall::Write(write) => (&write.path, lines(&write.content)),
        HostCall::Edit(edit) => (&edit.path, edit.edits.iter().map(|e| lines(&e.old_text) + lines(&e.new_text)).sum()),
        HostCall::Bash(bash)
            if crate::read_only::classify(&bash.command, &step.state.policy.read_only.commands).is_ok() =>
        {
            return None;
        }
        HostCall::Bash(_) => return Some(Charge { points: COMMAND_POINTS, new_file: None }),
        _ => return None,
    };
    let file = crate::paths::relative_to(&step.state.environment.cwd, path);
    let new_file = (!step.state.review_load.files.contains(&file)).then_some(file);
    Some(Charge { points: line_points + if new_file.is_some() { FILE_POINTS } else { 0 }, new_file })
}
