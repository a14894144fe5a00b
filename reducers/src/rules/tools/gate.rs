//! Modes are enforced here, when a call is made, so that the tool list and the cached prefix never change with them.

use jar_events::cards::Permission;
use jar_events::permissions::{Caution, Need};

use crate::Correction;
use crate::rules::permissions::listed::{self, Objection};
use crate::rules::permissions::{self, Confinement, stakes};
use crate::rules::step::Step;
use crate::rules::{goal, pairing};
use crate::state::tools::OpenCall;
use crate::tools::args::{Call, HostCall};
use crate::tools::read_only::{self, Reason, ToolVerdict};
use crate::wording::Phrase;

pub(super) enum Ruling {
    Run(Confinement),
    Ask(Permission),
    /// With the reason, for the model.
    Refuse(String),
}

/// The user's rules come first, and no mode or grant outweighs them.
pub(super) fn rule_on(step: &mut Step, open: &OpenCall, call: &Call) -> Ruling {
    let objection = listed::objection(&step.state, &open.name, call);
    let mut objection = objection.or_else(|| listed::unenforced(&step.state, call));
    if objection.is_none()
        && let Some(caution) = listed::through_git(&step.state, call)
    {
        step.correct(Correction::UncheckedGitAsks);
        objection = Some(Objection::Caution(caution));
    }
    let caution = match objection {
        Some(Objection::Denied(rule)) => return Ruling::Refuse(step.say(Phrase::RuleDenied { rule: &rule })),
        Some(Objection::Caution(caution)) if !open.is_permitted => caution,
        _ => return by_mode(step, open, call),
    };
    let beside = match by_mode(step, open, call) {
        refusal @ Ruling::Refuse(_) => return refusal,
        _ if step.state.as_worker.is_some() => return Ruling::Refuse(step.say(Phrase::AsWorkerNeedsPermission)),
        Ruling::Ask(permission) => Some(permission.need),
        Ruling::Run(_) => None,
    };
    Ruling::Ask(open.permission(with_caution(caution, beside), Vec::new()))
}

/// What is at stake stays outermost, where the answer looks for it.
fn with_caution(caution: Caution, need: Option<Need>) -> Need {
    match need {
        Some(Need::AtStake { stakes, beside }) => {
            Need::AtStake { stakes, beside: Some(Box::new(Need::Ruled { caution, beside })) }
        }
        need => Need::Ruled { caution, beside: need.map(Box::new) },
    }
}

fn by_mode(step: &mut Step, open: &OpenCall, call: &Call) -> Ruling {
    if matches!(call, Call::Host(HostCall::External { .. })) && step.state.policy.is_exclusive() {
        return Ruling::Refuse(step.say(Phrase::GateExclusive));
    }
    if let Some(phase) = step.state.read_only_phase() {
        return in_read_only_phase(step, phase, open, call);
    }
    let Call::Host(call) = call else { return Ruling::Run(Confinement::Nowhere) };
    if call.edits() && goal::is_auditing(&step.state) {
        return Ruling::Refuse(step.say(Phrase::GoalAuditBlocksEdits));
    }
    if let Some(reason) = pairing::refusal(step, call) {
        return Ruling::Refuse(reason);
    }
    if step.state.as_worker.is_some() {
        return for_worker(step, open, call);
    }
    let needed = permissions::needed(&step.state, open, call);
    if let Some(stakes) = stakes::unaccepted(step, open) {
        let need = Need::AtStake { stakes, beside: needed.map(|permission| Box::new(permission.need)) };
        // With nothing to grant, the card has no `always`.
        return Ruling::Ask(open.permission(need, Vec::new()));
    }
    match needed {
        Some(permission) => {
            step.correct(Correction::Permissions);
            Ruling::Ask(permission)
        }
        None => Ruling::Run(permissions::confinement(&step.state, open, call)),
    }
}

/// Its edits stay in its worktree, so the parent's stop is what asks the user. It cannot ask for anything itself.
fn for_worker(step: &mut Step, open: &OpenCall, call: &HostCall) -> Ruling {
    if let Some(stakes) = stakes::unaccepted(step, open) {
        return Ruling::Refuse(stakes::refusal(step, &stakes));
    }
    match call.written_path() {
        Some(path) if !permissions::is_below(&step.state, &step.state.setup.bounds.root, path) => {
            Ruling::Refuse(step.say(Phrase::AsWorkerOutside { path }))
        }
        None if permissions::needed(&step.state, open, call).is_some() => {
            Ruling::Refuse(step.say(Phrase::AsWorkerNeedsPermission))
        }
        _ => Ruling::Run(permissions::confinement_of_worker(&step.state, call)),
    }
}

fn in_read_only_phase(step: &mut Step, phase: Phrase<'_>, open: &OpenCall, call: &Call) -> Ruling {
    let policy = step.state.policy.clone();
    let why = match (call, step.state.tool_verdict(&open.name)) {
        (Call::Host(call), _) if call.installs() => Some(step.say(Phrase::GateChange { name: "install" })),
        // Asking and checking in are never blocked, or a phase could have no way out.
        (Call::Workflow(_) | Call::Host(HostCall::WorkerStatus(_)), _)
        | (_, ToolVerdict::Reads | ToolVerdict::Trusted) => None,
        (_, ToolVerdict::Blocked) => Some(step.say(Phrase::GateBlockedTool { name: &open.name })),
        (Call::Host(HostCall::Bash(bash)), _) => {
            judge_line(step, &bash.command, &policy.read_only.commands).err().map(|reason| {
                let reason = &reason.explain(|phrase| step.say(phrase));
                step.say(Phrase::GateCommand { reason })
            })
        }
        _ => Some(step.say(Phrase::GateChange { name: &open.name })),
    };
    match why {
        Some(why) => Ruling::Refuse(format!("{} {why}", step.say(phase))),
        None => Ruling::Run(Confinement::Nowhere),
    }
}

fn judge_line(step: &mut Step, line: &str, allowed: &[String]) -> Result<(), Reason> {
    let strict = read_only::classify(line, allowed);
    if strict.is_ok() || !step.state.setup.bounds.sandbox {
        return strict;
    }
    let wider = read_only::inspecting_entries(line, allowed).map(drop);
    if wider != strict {
        step.correct(Correction::SandboxedInspection);
    }
    wider
}
