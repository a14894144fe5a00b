//! Where git took a file away and back, as on a visit to another branch or in a merge that was given up.
//!
//! Such steps cancel out. Left in, they would hide a stash from before them, or have a restore write the merge again.

use std::collections::{BTreeMap, BTreeSet};

use jar_workspace::restore::Owner;
use jar_workspace::{FileState, RelPath};

use super::restore::Move;

/// A step of one file, made by a call of the session.
struct Leg {
    /// The place of its move.
    at: usize,
    old: Option<FileState>,
    /// git brought it in.
    is_travel: bool,
}

/// `moves` are in time order.
pub(super) fn cancel(moves: &mut [Move]) {
    let (mut open, mut cancelled) = (BTreeMap::<RelPath, Vec<Leg>>::new(), vec![BTreeSet::new(); moves.len()]);
    for (at, Move { changes, .. }) in moves.iter_mut().enumerate() {
        for step in &mut changes.files {
            let path = &step.change.path;
            let is_travel = changes.brought.contains(path) && !changes.stashed.contains(path);
            if !is_travel && (step.owner == Owner::Theirs || !open.contains_key(path)) {
                open.remove(path);
                continue;
            }
            let legs = open.entry(path.clone()).or_default();
            // To give up a merge also takes back what the session did to settle it.
            let may_pass = |leg: &Leg| changes.aborts || (is_travel && leg.is_travel);
            let mut passed = legs.iter().enumerate().rev().take_while(|(_, leg)| may_pass(leg));
            if let Some((first, _)) = passed.find(|(_, leg)| leg.is_travel && leg.old == step.change.new) {
                for at in legs.drain(first..).map(|leg| leg.at).chain([at]) {
                    cancelled[at].insert(path.clone());
                }
                continue;
            }
            // The call went on to something else, as in `--skip`. What it discarded was never the user's.
            if changes.aborts && !is_travel && legs.iter().any(|leg| leg.is_travel) {
                let is_untouched = legs.last().is_some_and(|leg| leg.is_travel);
                step.owner = if is_untouched { Owner::Theirs } else { Owner::Unsure };
            }
            legs.push(Leg { at, old: step.change.old, is_travel: is_travel || step.owner == Owner::Theirs });
        }
    }
    for (Move { changes, .. }, paths) in moves.iter_mut().zip(cancelled).filter(|(_, paths)| !paths.is_empty()) {
        changes.files.retain(|step| !paths.contains(&step.change.path));
        if changes.aborts {
            let above: BTreeSet<_> = paths.iter().flat_map(|path| path.as_path().ancestors()).collect();
            changes.dirs.retain(|step| !above.contains(step.change.path.as_path()));
        }
    }
}
