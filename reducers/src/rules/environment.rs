//! Where the agent works, with which instructions and skills, and telling the model when that changes.

use jar_events::Text;
use jar_events::cards::Card;
use jar_events::conversation::Topic;
use jar_events::environment::{Environment, Instructions};
use jar_events::skills::Skill;
use jar_events::workers::OwnPreset;

use super::step::Step;
use super::tools::listing;
use crate::tools::catalog;
use crate::wording::Phrase;
use crate::{Correction, State};

/// For a request that holds back the `unlisted` tools.
pub(crate) fn system_prompt(step: &Step, unlisted: &[String]) -> String {
    let now = &step.state.environment;
    let mut parts = vec![step.say(Phrase::System { cwd: &now.cwd, os: &now.os, date: &now.date })];
    parts.extend(branch_of(step, now).map(|branch| step.say(Phrase::SystemBranch { branch: &branch })));
    parts.extend(present_skills(step, &now.skills, unlisted, |skills| Phrase::Skills { skills }));
    parts.extend(present_presets(step, now.presets.iter()));
    parts.extend(now.instructions.iter().map(|file| quote(step, file, false)));
    parts.extend(now.system.map(|text| step.read(text)));
    parts.join("\n\n")
}

/// Appends a notice instead of changing the system prompt, which would void caches and signed thinking.
pub(crate) fn announce_changes(step: &mut Step) {
    let (told, now) = (step.state.conversation.told.clone(), step.state.environment.clone());
    if told == now {
        return;
    }
    step.correct(Correction::AnnounceEnvironment);
    let no_branch = step.say(Phrase::ChangedNoBranch);
    let branch = |environment: &Environment| branch_of(step, environment).unwrap_or_else(|| no_branch.clone());
    let (old_branch, new_branch) = (branch(&told), branch(&now));
    let facts = [
        (told.cwd != now.cwd, Phrase::ChangedCwd { old: &told.cwd, new: &now.cwd }),
        (told.os != now.os, Phrase::ChangedOs { old: &told.os, new: &now.os }),
        (told.date != now.date, Phrase::ChangedDate { old: &told.date, new: &now.date }),
        (old_branch != new_branch, Phrase::ChangedBranch { old: &old_branch, new: &new_branch }),
    ];
    let mut changes: Vec<_> = facts.iter().filter(|(differs, _)| *differs).map(|(_, fact)| step.say(*fact)).collect();
    let has = |environment: &Environment, path: &str| environment.instructions.iter().any(|file| file.path == path);
    for file in told.instructions.iter().filter(|file| !has(&now, &file.path)) {
        changes.push(step.say(Phrase::InstructionsRemoved { path: &file.path }));
    }
    for file in now.instructions.iter().filter(|file| !told.instructions.contains(file)) {
        changes.push(quote(step, file, has(&told, &file.path)));
    }
    changes.extend(skill_changes(step, &told.skills, &now.skills));
    if told.system != now.system {
        changes.extend(told.system.map(|old| step.say(Phrase::SystemWithdrawn { text: &step.read(old) })));
        changes.extend(now.system.map(|new| step.read(new)));
    }
    changes.extend(preset_changes(step, &told.presets, &now.presets));
    if !changes.is_empty() {
        step.notify(Topic::Environment, &changes.join("\n\n"));
    }
}

/// The session goes on in another clone. `before` is the state as the other machine left it.
pub(super) fn take_over(step: &mut Step, before: &State) {
    // Such a card was judged by another's rules, and its call names another's paths.
    if step.state.cards.iter().any(|open| matches!(open.card, Card::Permission(_))) {
        super::cards::dismiss_all(step);
    }
    let (old, new) = (before.top_directory(), &step.state.setup.bounds.root.clone());
    if !old.is_empty() && old != new {
        step.notify_later(Topic::Continue, Phrase::ChangedClone { old, new });
    }
}

fn branch_of(step: &Step, environment: &Environment) -> Option<String> {
    environment.git_branch.as_ref().map(|name| name.spelled(|text| step.read(text)))
}

fn quote(step: &Step, file: &Instructions, has_changed: bool) -> String {
    let text = step.read(file.text);
    let (path, text) = (&file.path, text.trim_end());
    step.say(if has_changed { Phrase::InstructionsChanged { path, text } } else { Phrase::Instructions { path, text } })
}

/// The catalog of skills under `heading`, and then what is preloaded.
fn present_skills(step: &Step, skills: &[Skill], unlisted: &[String], heading: fn(&str) -> Phrase<'_>) -> Vec<String> {
    let has_loader = |names: &[String]| names.iter().any(|name| name == "load_skill");
    let can_load = has_loader(&catalog::offered(&step.state)) && !has_loader(unlisted);
    let listed = skills.iter().filter(|skill| can_load && skill.guidance.is_none());
    let lines: Vec<_> = listed.map(|skill| format!("- {}: {}", skill.name, step.read(skill.description))).collect();
    let mut parts = Vec::new();
    if !lines.is_empty() {
        parts.push(step.say(heading(&lines.join("\n"))));
    }
    for (name, guidance) in skills.iter().filter_map(|skill| Some((&skill.name, skill.guidance?))) {
        parts.push(step.say(Phrase::SkillsPreloaded { name, text: &step.read(guidance) }));
    }
    parts
}

/// What the model must hear when the skills have changed. It costs only what is new.
fn skill_changes(step: &Step, told: &[Skill], now: &[Skill]) -> Vec<String> {
    let new: Vec<_> = now.iter().filter(|skill| !told.contains(skill)).cloned().collect();
    let gone = told.iter().filter(|skill| now.iter().all(|kept| kept.name != skill.name));
    let gone: Vec<_> = gone.map(|skill| &*skill.name).collect();
    let mut parts =
        present_skills(step, &new, listing::unlisted(&step.state), |skills| Phrase::SkillsChanged { skills });
    if !gone.is_empty() && step.state.as_worker.is_none() {
        parts.push(step.say(Phrase::SkillsRemoved { names: &gone.join(", ") }));
    }
    parts
}

fn present_presets<'a>(step: &Step, presets: impl Iterator<Item = &'a OwnPreset<Text>>) -> Option<String> {
    let lines: Vec<_> = presets.map(|preset| format!("- {}: {}", preset.name, step.read(preset.description))).collect();
    if lines.is_empty() || !catalog::offered(&step.state).iter().any(|name| name == "delegate") {
        return None;
    }
    Some(step.say(Phrase::DelegatePresets { presets: &lines.join("\n") }))
}

fn preset_changes(step: &Step, told: &[OwnPreset<Text>], now: &[OwnPreset<Text>]) -> Vec<String> {
    let mut parts = Vec::from_iter(present_presets(step, now.iter().filter(|preset| !told.contains(preset))));
    let gone = told.iter().filter(|preset| now.iter().all(|kept| kept.name != preset.name));
    let gone: Vec<_> = gone.map(|preset| &*preset.name).collect();
    if !gone.is_empty() && step.state.as_worker.is_none() {
        parts.push(step.say(Phrase::DelegatePresetsRemoved { names: &gone.join(", ") }));
    }
    parts
}
