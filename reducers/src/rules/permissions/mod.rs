//! What a call may change without asking. No restore reaches outside the project, so that is where the line is.

pub mod hazards;
pub mod listed;
pub(super) mod stakes;

use jar_events::Text;
use jar_events::cards::{Answer, Choice, Permission};
use jar_events::permissions::{Grant, Need, Permitted};
use jar_events::settings::PermissionMode;
use jar_hash::Hash;

use super::cards::Then;
use super::consult::publish;
use super::step::Step;
use super::tools::dispatch;
use crate::paths::{expanded, relative_to};
use crate::state::tools::{OpenCall, Progress};
use crate::tools::args::HostCall;
use crate::tools::read_only::{self, ToolVerdict};
use crate::wording::Phrase;
use crate::{Effect, State};

/// Where a call may write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confinement {
    Nowhere,
    /// But not to what makes git run a program.
    Within(Writable),
    /// To that as well.
    WithinAndGit(Writable),
    AnywhereButGit,
    Anywhere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writable {
    /// Absolute paths.
    pub directories: Vec<String>,
    /// Not the parent's project, nor the git directory shared with it. Only the driver knows where those are.
    pub spares_parent: bool,
}

fn absolute(state: &State, path: &str) -> String {
    expanded(&state.environment.cwd, state.setup.bounds.home.as_deref(), path)
}

fn granted_directories(state: &State) -> impl Iterator<Item = &String> {
    state.grants.iter().filter_map(|grant| if let Grant::Directory(path) = grant { Some(path) } else { None })
}

pub(crate) fn is_below(state: &State, directory: &str, path: &str) -> bool {
    !relative_to(directory, &absolute(state, path)).starts_with('/')
}

fn writable(state: &State) -> impl Iterator<Item = String> {
    let bounds = &state.setup.bounds;
    let standing = [&bounds.root].into_iter().chain(&bounds.temporary).chain(&state.policy.permissions.writable);
    standing.chain(granted_directories(state)).map(|path| absolute(state, path))
}

/// The directory of a file that lies outside all that is writable.
fn outside_directory(state: &State, path: &str) -> Option<String> {
    let is_inside = writable(state).any(|directory| is_below(state, &directory, path));
    if is_inside { None } else { Some(absolute(state, &format!("{path}/.."))) }
}

/// Where `call` may write once it runs.
pub(crate) fn confinement(state: &State, open: &OpenCall, call: &HostCall) -> Confinement {
    let allowed_place = call.written_path().and_then(|path| listed::allowed_place(state, path));
    let is_unconfined = match call {
        HostCall::Bash(bash) => bash.unsandboxed || !state.setup.bounds.sandbox,
        // A link must not lead out of the place that a rule names.
        _ if allowed_place.is_some() => false,
        _ => call.written_path().is_some_and(|path| outside_directory(state, path).is_some()),
    };
    let writable = Writable { directories: writable(state).chain(allowed_place).collect(), spares_parent: false };
    match (is_unconfined || mode(state) == PermissionMode::Full, stakes::may_change_git(state, open, call)) {
        (true, true) => Confinement::Anywhere,
        (true, false) => Confinement::AnywhereButGit,
        (false, true) => Confinement::WithinAndGit(writable),
        (false, false) => Confinement::Within(writable),
    }
}

/// A worker's is its parent's.
fn mode(state: &State) -> PermissionMode {
    state.worker_rights().map_or(state.policy.permissions.mode, |rights| rights.mode)
}

/// Whether it is a tool of an MCP server that the user has said only reads.
pub(crate) fn is_trusted(state: &State, call: &HostCall) -> bool {
    let verdict = |name| state.tool_verdict(name);
    matches!(call, HostCall::External { name, .. } if verdict(name) == ToolVerdict::Trusted)
}

/// Whatever its parent may do, a worker stays in its worktree. Its commands also have the caches.
pub(crate) fn confinement_of_worker(state: &State, call: &HostCall) -> Confinement {
    let bounds = &state.setup.bounds;
    let mut directories = vec![absolute(state, &bounds.root)];
    if !call.edits() {
        let others = bounds.temporary.iter().chain(&state.policy.permissions.writable);
        directories.extend(others.map(|path| absolute(state, path)));
    }
    let writable = Writable { directories, spares_parent: true };
    if mode(state) == PermissionMode::Full {
        Confinement::WithinAndGit(writable)
    } else {
        Confinement::Within(writable)
    }
}

/// The card that must be answered before `call` runs.
pub(crate) fn needed(state: &State, open: &OpenCall, call: &HostCall) -> Option<Permission> {
    let mode = mode(state);
    let (need, grants) = match (call, call.written_path()) {
        _ if open.is_permitted || is_trusted(state, call) => return None,
        // No mode stands for consent to a download.
        _ if call.installs() => return Some(open.permission(Need::Install, Vec::new())),
        _ if mode == PermissionMode::Full => return None,
        (HostCall::External { name, .. }, _) if mode == PermissionMode::Ask => {
            (Need::External, vec![Grant::Program { name: name.clone(), unconfined: true }])
        }
        // Even a command that only reads may start others, as git does from its configuration.
        (HostCall::Bash(bash), _) if bash.unsandboxed && state.setup.bounds.sandbox => {
            (Need::Outside, command_grants(&bash.command, true))
        }
        (HostCall::Bash(bash), _) if read_only::classify(&bash.command, &state.policy.read_only.commands).is_ok() => {
            return None;
        }
        (HostCall::Bash(bash), _) if !state.setup.bounds.sandbox => {
            (Need::NoSandbox, command_grants(&bash.command, true))
        }
        (HostCall::Bash(bash), _) => (Need::Change, command_grants(&bash.command, false)),
        (_, Some(path)) if granted_directories(state).any(|directory| is_below(state, directory, path)) => return None,
        (_, Some(path)) => match outside_directory(state, path) {
            Some(directory) => (Need::Outside, vec![Grant::Directory(directory)]),
            None => (Need::Change, vec![Grant::Files]),
        },
        (HostCall::Merge(_), _) => (Need::Change, vec![Grant::Files]),
        (_, None) => return None,
    };
    let is_free = need == Need::Change && mode == PermissionMode::Workspace;
    let inherited = state.worker_rights().map_or(&[][..], |rights| &rights.grants);
    let is_granted = grants.iter().all(|grant| state.grants.contains(grant) || inherited.contains(grant));
    if is_free || is_granted || listed::allows(state, &open.name, call) {
        None
    } else {
        Some(open.permission(need, grants))
    }
}

fn command_grants(line: &str, unconfined: bool) -> Vec<Grant> {
    match read_only::programs(line).filter(|names| !names.is_empty()) {
        Some(names) => names.into_iter().map(|name| Grant::Program { name, unconfined }).collect(),
        None => vec![Grant::Line { hash: Hash::of(line.as_bytes()), unconfined }],
    }
}

pub(crate) fn answered(step: &mut Step, call: &OpenCall, permission: &Permission, answer: &Answer<Text>) -> Then {
    let text = &step.relay(&step.read_or_empty(answer.text));
    let (phrase, then) = match answer.choice {
        Choice::Allow if matches!(permission.need, Need::Publish { .. }) => {
            publish::confirmed(step, call);
            return Then::GoOn;
        }
        Choice::Allow | Choice::Always | Choice::Save => {
            if answer.choice == Choice::Save {
                step.perform(Effect::SaveRules(permission.rules().unwrap_or_default()));
            }
            let grants = if answer.choice == Choice::Allow { Vec::new() } else { permission.grants.clone() };
            let accepted = match &permission.need {
                Need::AtStake { stakes, .. } => Some(stakes.clone()),
                _ if call.progress == Progress::Snapshotted => Some(Vec::new()),
                _ => None,
            };
            step.emit(Permitted { call: call.id.clone(), grants, accepted });
            return Then::GoOn;
        }
        Choice::Deny => (Phrase::PermissionDenied { text }, Then::GoOn),
        _ => (Phrase::PermissionDismissed, Then::HandOver),
    };
    dispatch::refuse(step, call, phrase);
    then
}
