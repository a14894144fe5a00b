//! The one-line facts of a session, which the welcome, the footer and the status panel all draw from.

use std::path::Path;

use jar_describe::count;
use jar_describe::figures::{self, UNKNOWN, dollars, tokens};
use jar_events::diff::Baseline;
use jar_events::plan::PlanStatus;
use jar_events::usage::NanoUsd;
use jar_reducers::State;
use jar_reducers::plain::one_line;
use jar_reducers::state::alias::alias;
use jar_reducers::state::routing::DEFAULT_ROLE;

use crate::ports::ProjectFacts;
use crate::widgets::single_line;
use crate::{Scene, checklist, pairing};

/// A label, and how to read its value. `None` means that there is nothing to say. Each is read for every frame.
type Fact = (&'static str, fn(&Scene<'_>) -> Option<String>);

const FACTS: &[Fact] = &[
    ("session", |scene| Some(session_name(scene))),
    ("model", model),
    ("role", role),
    ("project", |scene| Some(project(scene).name)),
    ("branch", |scene| project(scene).git_branch),
    ("context", context),
    ("cost", cost),
    ("changes", changes),
    ("pair", pairing::fact),
    ("plan", plan),
    ("goal", goal),
    // A goal counts the tasks itself.
    ("tasks", |scene| checklist::progress(&scene.state.tasks).filter(|_| scene.state.goal.is_none())),
];

/// The facts that say where an earlier session left off.
pub(crate) const PROGRESS: &[&str] = &["goal", "plan", "tasks", "changes"];
const MAX_GOAL_COLUMNS: usize = 24;

/// Each fact that has a value, ready to show.
pub(crate) fn all(scene: &Scene<'_>) -> Vec<(&'static str, String)> {
    FACTS.iter().filter_map(|(label, _)| get(label, scene)).collect()
}

pub(crate) fn get(label: &str, scene: &Scene<'_>) -> Option<(&'static str, String)> {
    let (label, read) = FACTS.iter().find(|(known, _)| *known == label)?;
    Some((label, single_line(&read(scene)?)))
}

/// A fact in few words, which need no label beside them.
pub(crate) fn brief(label: &str, scene: &Scene<'_>) -> Option<String> {
    let (state, (_, value)) = (scene.state, get(label, scene)?);
    Some(match (label, state.goal) {
        ("plan", _) => format!("plan {}", value.split(' ').next()?),
        ("pair", _) => format!("{} {}", pairing::label(scene), pairing::load(state)),
        ("goal", Some(goal)) => {
            let ((done, total), status) =
                (state.tasks.progress(), jar_describe::goal_status(goal.status, goal.pause).split(' ').next()?);
            if total > 0 { format!("goal {done}/{total} {status}") } else { format!("goal {status}") }
        }
        _ => value,
    })
}

/// What every view calls the session, ready to show.
pub(crate) fn session_name(scene: &Scene<'_>) -> String {
    match (scene.recording.name(), scene.recording.id()) {
        (Some(name), _) => single_line(&name),
        (None, Some(id)) => alias(&id),
        (None, None) => "new session".into(),
    }
}

fn model(scene: &Scene<'_>) -> Option<String> {
    let configured = || scene.machine.settings().policy.roles.get("default").filter(|_| is_present(scene)).cloned();
    scene.state.route.as_ref().map(ToString::to_string).or_else(configured)
}

/// The role and the slot that the model stands for. The default role goes without saying.
fn role(scene: &Scene<'_>) -> Option<String> {
    let routing = &scene.state.routing;
    let role = (routing.role() != DEFAULT_ROLE).then(|| format!("@{}", routing.role()));
    let parts: Vec<_> = role.as_deref().into_iter().chain(routing.slot()).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Whether the machine describes the session on screen: it does not for an earlier point, or another directory.
fn is_present(scene: &Scene<'_>) -> bool {
    let cwd = &scene.state.environment.cwd;
    scene.state.seq >= scene.recording.head_seq() && (cwd.is_empty() || *cwd == scene.machine.project().cwd)
}

pub(crate) fn project(scene: &Scene<'_>) -> ProjectFacts {
    let (here, recorded) = (scene.machine.project(), &scene.state.environment);
    if is_present(scene) || recorded.cwd.is_empty() {
        return here.clone();
    }
    let directory = Path::new(&recorded.cwd).file_name().and_then(|name| name.to_str()).unwrap_or(&recorded.cwd);
    let name = if recorded.cwd == here.cwd { &here.name } else { directory };
    let git_branch = recorded.git_branch.as_ref().map(|name| name.spelled(|text| scene.read(text)));
    ProjectFacts { name: name.into(), cwd: recorded.cwd.clone(), git_branch }
}

/// How full the window is. It passes 100 when the context no longer fits.
pub(crate) fn context_percent(state: &State) -> Option<u64> {
    Some(state.conversation.estimated_tokens() * 100 / state.window_tokens()?)
}

fn context(scene: &Scene<'_>) -> Option<String> {
    let used = scene.state.conversation.estimated_tokens();
    match context_percent(scene.state).zip(scene.state.window_tokens()) {
        Some((percent, window)) => Some(format!("{percent}% of {}", tokens(window))),
        None => (used > 0).then(|| format!("{} tokens of messages, by estimate", tokens(used))),
    }
}

pub(crate) fn cost(scene: &Scene<'_>) -> Option<String> {
    if scene.state.usage.total.calls > 0 {
        return Some(figures::bill(&scene.machine.priced(&scene.state.usage).bill()));
    }
    let price = scene.state.route.as_ref()?.facts.price.as_ref();
    Some(price.map_or_else(|| UNKNOWN.into(), |_| dollars(NanoUsd(0))))
}

fn changes(scene: &Scene<'_>) -> Option<String> {
    let files = scene.state.diff.since(Baseline::Accept);
    let (added, removed) = files
        .values()
        .fold((0, 0), |(added, removed), file| (added + file.change.added, removed + file.change.removed));
    (!files.is_empty()).then(|| format!("{} +{added} -{removed}", count(files.len() as u64, "file")))
}

/// An approved plan is news only while its tasks are open.
fn plan(scene: &Scene<'_>) -> Option<String> {
    let plan = &scene.state.plan;
    let is_under_way = plan.status == PlanStatus::Approved && scene.state.tasks.has_open();
    (plan.is_planning() || is_under_way).then(|| jar_describe::plan_status(plan.status).into())
}

fn goal(scene: &Scene<'_>) -> Option<String> {
    let (state, goal) = (scene.state, scene.state.goal?);
    let parts = [
        Some(one_line(&scene.read(goal.text), MAX_GOAL_COLUMNS)),
        checklist::progress(&state.tasks),
        goal.is_active().then(|| format!("round {}/{}", goal.round, state.policy.goal.max_rounds)),
        Some(jar_describe::goal_status(goal.status, goal.pause).into()),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(scene.theme.separator()))
}

/// The time between, for a clock that ticks in seconds.
pub(crate) fn elapsed(from_ms: i64, to_ms: i64) -> String {
    match to_ms.saturating_sub(from_ms).max(0).unsigned_abs() {
        ms @ ..60_000 => format!("{} s", ms / 1000),
        ms => jar_describe::duration(ms),
    }
}

#[cfg(test)]
mod tests {
    use jar_events::settings::FOOTER_FIELDS;

    use super::*;
    use crate::ports::Recording;
    use crate::testing::Fixture;

    #[test]
    fn every_footer_field_is_a_fact() {
        let fixture = Fixture::sample();
        for label in FOOTER_FIELDS.iter().chain(PROGRESS) {
            assert!(FACTS.iter().any(|(known, _)| known == label), "{label}");
        }
        assert_eq!(get("weather", &fixture.scene()), None);
    }

    #[test]
    fn an_earlier_point_shows_the_branch_of_its_time() {
        let mut fixture = Fixture::sample();
        fixture.machine.project.git_branch = Some("later\n\x1b[2J".into());
        assert_eq!(get("branch", &fixture.scene()).unwrap().1, r"later \x1b[2J");
        fixture.state = fixture.recording.state_at(5).unwrap();
        assert_eq!(get("branch", &fixture.scene()).unwrap().1, "main");
    }
}
