//! In which worktree of the project a call works.

use std::path::{Path, PathBuf};

use jar_events::hook_ledger::Call;
use jar_reducers::tools::args::HostCall;
use jar_workspace::Project;

/// The top of the worktree that holds the call's file, the directory that its command begins by entering, or else the
/// one in which the agent stands. `None` if none of them lies in `project`.
pub(super) fn of(call: &Call, project: &Project) -> Option<PathBuf> {
    if !project.is_repository() {
        return None;
    }
    let places = [call.path.clone(), entered(call), Some(call.cwd.clone())];
    places.into_iter().flatten().find_map(|place| top_around(&place, project))
}

fn entered(call: &Call) -> Option<PathBuf> {
    let HostCall::Bash(bash) = HostCall::of_another_agent(&call.name, &call.arguments)? else { return None };
    let directory = bash.command.trim_start().strip_prefix("cd ")?.split(['&', ';', '\n']).next()?;
    Some(call.cwd.join(directory.trim().trim_matches(['"', '\''])))
}

/// A repository nested in a worktree is part of that worktree's snapshots.
fn top_around(place: &Path, project: &Project) -> Option<PathBuf> {
    let directory = place.ancestors().find(|directory| directory.is_dir())?.canonicalize().ok()?;
    directory.ancestors().filter(|top| top.join(".git").exists()).find_map(|top| {
        let is_own = top == project.root || Project::exactly_at(top).ok()?.main_root() == project.main_root();
        is_own.then(|| top.to_owned())
    })
}
