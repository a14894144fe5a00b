//! Reads the directory, date, branch and instruction files that the model is told about.

use std::path::Path;

use jar_events::environment::Environment;
use jar_events::permissions::Bounds;
use jar_events::skills::Skill;
use jar_events::workers::OwnPreset;
use jar_events::{BranchName, Text};
use jar_reducers::State;

use super::Inputs;
use crate::Workplace;
use crate::live::instructions;
use crate::platform::{local_zone, sandbox};
use crate::tools::skills::Found;
use crate::tools::skills::search::Notes;

/// The environment as it is now.
pub(super) fn observe(
    place: &Workplace,
    state: &State,
    inputs: &mut Inputs,
    warnings: &mut Vec<String>,
) -> Environment {
    let skills = skills(place, state, inputs, warnings);
    let presets = if state.as_worker.is_none() { presets(place, inputs, warnings) } else { Vec::new() };
    let closed_in_git = place.closed().rule_on_tracked_file();
    Environment { skills, presets, closed_in_git, ..without_skills(place, state, inputs, warnings) }
}

/// What another agent shares with jar. Nested instruction files that `state` knows are read again.
pub(super) fn without_skills(
    place: &Workplace,
    state: &State,
    inputs: &mut Inputs,
    warnings: &mut Vec<String>,
) -> Environment {
    let known: Vec<_> = state.environment.instructions.iter().map(|file| file.path.clone()).collect();
    let found = instructions::discover(place, &known, warnings);
    let mut environment = Environment {
        cwd: place.cwd.to_string_lossy().into_owned(),
        os: std::env::consts::OS.into(),
        date: local_zone().to_datetime(jiff::Timestamp::now()).date().to_string(),
        git_branch: place.project.git_branch().map(|name| BranchName::Stored(inputs.text(&name))),
        system: state.environment.system,
        ..Environment::default()
    };
    instructions::add(&mut environment, place.root(), found, |text| inputs.text(text));
    environment
}

/// A worker has only those that its task preloads.
fn skills(place: &Workplace, state: &State, inputs: &mut Inputs, warnings: &mut Vec<String>) -> Vec<Skill> {
    let (mut skills, preloaded) =
        (place.search().skills(), state.as_worker.as_ref().map(|as_worker| &as_worker.assignment.skills));
    warnings.append(&mut skills.problems);
    skills.skills.retain(|skill| preloaded.is_none_or(|names| names.contains(&skill.name)));
    let record = |skill: &Found| Skill {
        name: skill.name.clone(),
        description: inputs.text(&skill.description),
        source: skill.source,
        suits_workers: skill.suits_workers,
        guidance: preloaded.map(|_| inputs.text(&skill.guidance())),
    };
    skills.skills.iter().map(record).collect()
}

fn presets(place: &Workplace, inputs: &mut Inputs, warnings: &mut Vec<String>) -> Vec<OwnPreset<Text>> {
    let mut notes = Notes::default();
    let found = place.search().presets(&mut notes);
    warnings.append(&mut notes.problems);
    found.into_iter().map(|found| found.preset.map(|text| inputs.text(&text))).collect()
}

pub(super) fn bounds(place: &Workplace) -> Bounds {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (home, temporary) = (std::env::home_dir().as_deref().map(text), vec![text(&std::env::temp_dir())]);
    // Trying out the mounts takes a fork, which most starts need not pay for.
    let has_denials = !place.config.settings.policy.permissions.deny.is_empty();
    let leaves_paths_open = !sandbox::is_available() || (has_denials && !sandbox::can_protect());
    Bounds { root: text(place.root()), home, temporary, sandbox: sandbox::is_available(), leaves_paths_open }
}
