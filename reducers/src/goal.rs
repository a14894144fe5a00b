//! Goals: the loop goes on by itself while tasks are open, and ends only through an audit.

use serde::{Deserialize, Serialize};

use crate::conversation::Topic;
use crate::diff::Snapshot;
use crate::step::Step;
use crate::{State, Text, tasks, turn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Goal {
    pub text: Text,
    pub status: GoalStatus,
    /// Automatic rounds since the user last spoke.
    pub round: u32,
    pub pause: Option<Pause>,
    /// For its completion, or for what blocks it.
    pub evidence: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    Implementing,
    Auditing,
    Paused,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    User,
    Failure,
    Planning,
    Blocked,
    Rounds,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GoalChanged {
    pub goal: Option<Goal>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GoalRequested {
    pub action: GoalAction<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalAction<T> {
    /// The prompt that starts the work follows it.
    Set(T),
    Resume,
    Pause,
    Clear,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct GoalArgs {
    pub(crate) action: GoalVerb,
    #[serde(default, alias = "reason")]
    pub(crate) evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GoalVerb {
    Complete,
    Block,
}

impl<T> GoalAction<T> {
    pub(crate) fn map<U>(&self, convert: impl FnOnce(&T) -> U) -> GoalAction<U> {
        match self {
            Self::Set(text) => GoalAction::Set(convert(text)),
            Self::Resume => GoalAction::Resume,
            Self::Pause => GoalAction::Pause,
            Self::Clear => GoalAction::Clear,
        }
    }
}

impl Goal {
    pub fn is_active(&self) -> bool {
        matches!(self.status, GoalStatus::Implementing | GoalStatus::Auditing)
    }

    /// Its status, with the reason for a pause.
    pub fn standing(&self) -> &'static str {
        match (self.status, self.pause) {
            (GoalStatus::Implementing, _) => "implementing",
            (GoalStatus::Auditing, _) => "auditing",
            (GoalStatus::Complete, _) => "complete",
            (_, Some(Pause::Failure)) => "paused by a failure",
            (_, Some(Pause::Planning)) => "paused for planning",
            (_, Some(Pause::Blocked)) => "paused until you help",
            (_, Some(Pause::Rounds)) => "paused after its automatic rounds",
            (GoalStatus::Paused, _) => "paused",
        }
    }
}

/// The error says why that cannot be done now.
pub(crate) fn allows<T>(state: &State, action: &GoalAction<T>) -> Result<(), &'static str> {
    match (action, state.goal) {
        (GoalAction::Set(_) | GoalAction::Resume, _) if state.plan.is_planning() => {
            Err("approve the plan or leave plan mode first")
        }
        (GoalAction::Set(_), _) | (GoalAction::Clear, Some(_)) => Ok(()),
        (_, None) => Err("there is no goal"),
        (_, Some(goal)) if goal.status == GoalStatus::Complete => Err("the goal is complete"),
        _ => Ok(()),
    }
}

fn active(state: &State) -> Option<Goal> {
    state.goal.filter(Goal::is_active)
}

pub(crate) fn is_auditing(state: &State) -> bool {
    state.goal.is_some_and(|goal| goal.status == GoalStatus::Auditing)
}

pub(crate) fn read_only_phase(state: &State) -> Option<&'static str> {
    let is_implementing = state.goal.is_some_and(|goal| goal.status == GoalStatus::Implementing);
    (is_implementing && !state.tasks.has_open()).then_some("goal.read_only")
}

fn change(step: &mut Step, goal: Goal) {
    step.emit(GoalChanged { goal: Some(goal) });
}

fn say(step: &mut Step, phrase: &str, goal: Goal) -> String {
    let (text, list) = (step.read(goal.text), tasks::render(step));
    step.say(phrase, &[("goal", &text), ("list", &list)])
}

fn tell(step: &mut Step, phrase: &str, goal: Goal) {
    let text = say(step, phrase, goal);
    step.notify_later(Topic::Goal, &text);
}

pub(crate) fn requested(step: &mut Step, action: &GoalAction<Text>) {
    let implementing = |text| Goal { text, status: GoalStatus::Implementing, round: 0, pause: None, evidence: None };
    match (action, step.state.goal) {
        _ if allows(&step.state, action).is_err() => {}
        (GoalAction::Set(text), _) => {
            if !step.state.tasks.has_open() {
                tasks::seed(step, &[]);
            }
            change(step, implementing(*text));
            tell(step, "goal.set", implementing(*text));
        }
        (GoalAction::Resume, Some(goal)) => {
            begin_round(step, implementing(goal.text));
            turn::rules::wake(step);
        }
        (GoalAction::Pause, _) => pause(step, Pause::User),
        (GoalAction::Clear, Some(goal)) => {
            step.emit(GoalChanged { goal: None });
            tell(step, "goal.cleared", goal);
        }
        (_, None) => {}
    }
}

pub(crate) fn pause(step: &mut Step, why: Pause) {
    if let Some(goal) = active(&step.state) {
        change(step, Goal { status: GoalStatus::Paused, pause: Some(why), ..goal });
    }
}

/// The user spoke, so the automatic rounds begin anew.
pub(crate) fn reset_rounds(step: &mut Step) {
    if let Some(goal) = step.state.goal.filter(|goal| goal.round > 0 && goal.status != GoalStatus::Complete) {
        change(step, Goal { round: 0, ..goal });
    }
}

/// When a turn would end. True if the model is sent on into another round.
pub(crate) fn next_round(step: &mut Step) -> bool {
    match active(&step.state) {
        Some(goal) if goal.round < step.state.policy.goal.max_rounds => {
            begin_round(step, Goal { round: goal.round.saturating_add(1), ..goal })
        }
        _ => pause(step, Pause::Rounds),
    }
    active(&step.state).is_some()
}

fn begin_round(step: &mut Step, goal: Goal) {
    let is_built = !step.state.tasks.tasks.is_empty() && !step.state.tasks.has_open();
    let (status, phrase) =
        if is_built { (GoalStatus::Auditing, "goal.audit") } else { (GoalStatus::Implementing, "goal.continue") };
    change(step, Goal { status, ..goal });
    tell(step, phrase, goal);
}

/// An audit vouches for the files as they were when it began.
pub(crate) fn observe(step: &mut Step, snapshot: &Snapshot) {
    if let Some(goal) = step.state.goal.filter(|_| is_auditing(&step.state) && !snapshot.changes.is_empty()) {
        change(step, Goal { status: GoalStatus::Implementing, ..goal });
        tell(step, "goal.audit_void", goal);
    }
}

pub(crate) fn tool(step: &mut Step, args: &GoalArgs) -> Result<String, String> {
    let Some(goal) = active(&step.state) else { return Err(step.say("goal.inactive", &[])) };
    let (status, pause, phrase) = match args.action {
        _ if args.evidence.trim().is_empty() => return Err(step.say("goal.needs_evidence", &[])),
        GoalVerb::Block => (GoalStatus::Paused, Some(Pause::Blocked), "goal.blocked"),
        GoalVerb::Complete if step.state.tasks.has_open() => return Err(say(step, "goal.tasks_open", goal)),
        GoalVerb::Complete if goal.status != GoalStatus::Auditing => return Err(step.say("goal.not_auditing", &[])),
        GoalVerb::Complete => (GoalStatus::Complete, None, "goal.completed"),
    };
    let evidence = Some(step.write(&args.evidence));
    change(step, Goal { status, pause, evidence, ..goal });
    Ok(step.say(phrase, &[]))
}

pub(crate) fn restate(step: &mut Step) -> Option<String> {
    let goal = step.state.goal?;
    let phrase = match goal.status {
        GoalStatus::Implementing => "goal.set",
        GoalStatus::Auditing => "goal.audit",
        GoalStatus::Paused => "goal.paused",
        GoalStatus::Complete => return None,
    };
    Some(say(step, phrase, goal))
}
