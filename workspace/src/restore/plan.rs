//! Deciding what each file should become.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::{EntryKind, Objects};

use super::presence::{self, Presence};
use super::{Action, Conflict, FileStep, Owner, Plan, Reason, content, merge};
use crate::diff::is_binary;
use crate::tree::Cursor;
use crate::{DiffOptions, FileState, RelPath, Result, Unseen, diff_trees};

/// Works out how to undo the `Ours` steps, which are in time order, on the disk whose fresh snapshot is `now`.
///
/// `only` limits it to some files and directories. `force` gives a file in conflict its state before the first step.
pub fn plan(
    objects: &dyn Objects,
    steps: &[FileStep],
    now: Hash,
    now_unseen: &Unseen,
    only: Option<&[RelPath]>,
    force: bool,
) -> Result<Plan> {
    let is_named = |path: &RelPath| only.is_none_or(|named| named.iter().any(|named| path.starts_with(named)));
    let mut by_path: BTreeMap<&RelPath, Vec<&FileStep>> = BTreeMap::new();
    for step in steps.iter().filter(|step| is_named(&step.change.path)) {
        by_path.entry(&step.change.path).or_default().push(step);
    }
    by_path.retain(|_, steps| steps.iter().any(|step| step.owner != Owner::Theirs));

    let (mut plan, mut on_disk) = (Plan::default(), Cursor::new(objects, now));
    for (path, steps) in by_path {
        let (path, before) = (path.clone(), on_disk.file(path)?);
        if path.is_root() || path.is_inside_git() {
            plan.untouched.push((path, Reason::InsideGit));
            continue;
        }
        if before.is_none() && now_unseen.covers(&path) {
            plan.untouched.push((path, Reason::Unseen));
            continue;
        }
        // A redacted file is not replaced or deleted either, since no undo could bring it back.
        let is_redacted = |file: Option<FileState>| file.is_some_and(|file| objects.is_redacted(&file.hash));
        match settle(objects, &steps, before, force)? {
            Err(Reason::Redacted) => plan.untouched.push((path, Reason::Redacted)),
            Ok(Version { state: after, .. }) if after != before && (is_redacted(before) || is_redacted(after)) => {
                plan.untouched.push((path, Reason::Redacted));
            }
            Err(reason) => plan.conflicts.push(Conflict { path, reason }),
            Ok(Version { state: after, merged, merged_content }) if after != before => {
                plan.actions.push(Action { path, before, after, merged, is_private: false, merged_content });
            }
            Ok(_) if before.is_some() && steps.iter().any(|step| is_our_reveal(step)) => {
                plan.untouched.push((path, Reason::Revealed));
            }
            Ok(_) => {}
        }
    }
    set_aside_clashes(objects, &mut plan, now, now_unseen, force)?;
    Ok(plan)
}

fn is_our_reveal(step: &FileStep) -> bool {
    step.change.revealed && step.owner != Owner::Theirs
}

/// A file part of the way back.
struct Version {
    state: Option<FileState>,
    merged: bool,
    merged_content: Option<Arc<[u8]>>,
}

impl Version {
    fn recorded(state: Option<FileState>) -> Self {
        Self { state, merged: false, merged_content: None }
    }
}

type Outcome = std::result::Result<Version, Reason>;

/// `steps` are one file's, and there is at least one.
fn settle(objects: &dyn Objects, steps: &[&FileStep], current: Option<FileState>, force: bool) -> Result<Outcome> {
    // What a revealed file held before is unknown, so its first recorded state stands in.
    let first = &steps[0].change;
    let at_point = if first.revealed { first.new } else { first.old };
    let is_unsure = steps.iter().any(|step| step.owner == Owner::Unsure && !step.change.revealed);
    let reason = match undo_all(objects, steps, current)? {
        Ok(version) if !is_unsure || version.state == current => return Ok(Ok(version)),
        Err(reason) if !is_unsure => reason,
        _ => Reason::Unsure,
    };
    Ok(if force || current == at_point { Ok(Version::recorded(at_point)) } else { Err(reason) })
}

fn undo_all(objects: &dyn Objects, steps: &[&FileStep], current: Option<FileState>) -> Result<Outcome> {
    let mut version = Version::recorded(current);
    let ours: Vec<_> = steps.iter().filter(|step| step.owner != Owner::Theirs && !step.change.revealed).collect();
    // An unbroken run is undone as one, so that an edit which the run itself took back conflicts with nothing.
    for run in ours.chunk_by(|earlier, later| earlier.change.new == later.change.old).rev() {
        match undo(objects, version, run[0].change.old, run[run.len() - 1].change.new)? {
            Ok(earlier) => version = earlier,
            conflict => return Ok(conflict),
        }
    }
    Ok(Ok(version))
}

/// Takes the change from `old` to `new` out of `version`.
fn undo(objects: &dyn Objects, version: Version, old: Option<FileState>, new: Option<FileState>) -> Result<Outcome> {
    Ok(match (old, new, version.state) {
        _ if old == new || version.state == old => Ok(version),
        _ if version.state == new => Ok(Version::recorded(old)),
        (None, ..) => Err(Reason::EditedSinceCreated),
        (_, None, _) => Err(Reason::Recreated),
        (.., None) => Err(Reason::Deleted),
        (Some(old), Some(new), Some(current)) => return undo_edit(objects, old, new, current, version.merged_content),
    })
}

fn undo_edit(
    objects: &dyn Objects,
    old: FileState,
    new: FileState,
    current: FileState,
    current_content: Option<Arc<[u8]>>,
) -> Result<Outcome> {
    if [old, new, current].iter().any(|file| file.kind != EntryKind::File) {
        return Ok(Err(Reason::Binary));
    }
    let (file, merged_content) = if old.hash == new.hash || old.hash == current.hash {
        (current, current_content)
    } else if current.hash == new.hash {
        (old, None)
    } else if [old, new, current].iter().any(|file| objects.is_redacted(&file.hash)) {
        return Ok(Err(Reason::Redacted));
    } else {
        let (base, wanted) = (objects.object(&new.hash)?, objects.object(&old.hash)?);
        let edited = content(objects, current, current_content.as_ref())?;
        if [&base, &wanted, &edited].iter().any(|content| is_binary(content)) {
            return Ok(Err(Reason::Binary));
        }
        let Some(text) = merge::text(&base, &wanted, &edited) else { return Ok(Err(Reason::Overlap)) };
        match presence::of_change(&wanted, &base, &edited, &text) {
            Presence::There => {
                (FileState { hash: Hash::of(&text), size: text.len() as u64, ..current }, Some(text.into()))
            }
            Presence::Gone => (current, current_content),
            Presence::Unclear => return Ok(Err(Reason::PartlyGone)),
        }
    };
    let mode = merge::bits(new.mode, old.mode, current.mode);
    Ok(Ok(Version { state: Some(FileState { mode, ..file }), merged: true, merged_content }))
}

/// Finds the files that have no room: a file is where their directory should be, or the reverse.
/// What is in the way is never removed, so under `force` such a file is left as it is.
fn set_aside_clashes(objects: &dyn Objects, plan: &mut Plan, now: Hash, unseen: &Unseen, force: bool) -> Result<()> {
    if plan.actions.iter().all(|action| action.before.is_some()) {
        return Ok(());
    }
    let files = files_afterwards(objects, &plan.actions, now)?;
    for action in std::mem::take(&mut plan.actions) {
        match action.before.is_none().then(|| obstacle(&files, unseen, &action.path)).flatten().map(Reason::Clash) {
            None => plan.actions.push(action),
            Some(reason) if force => plan.untouched.push((action.path, reason)),
            Some(reason) => plan.conflicts.push(Conflict { path: action.path, reason }),
        }
    }
    plan.conflicts.sort_by(|a, b| a.path.cmp(&b.path));
    plan.untouched.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(())
}

fn files_afterwards(objects: &dyn Objects, actions: &[Action], now: Hash) -> Result<BTreeSet<RelPath>> {
    let listing = diff_trees(objects, None, now, &DiffOptions { skip_line_counts: true, ..DiffOptions::default() })?;
    let mut files: BTreeSet<_> = listing.into_iter().map(|file| file.path).collect();
    for action in actions {
        match action.after {
            Some(_) => files.insert(action.path.clone()),
            None => files.remove(&action.path),
        };
    }
    Ok(files)
}

/// Unseen paths may be directories, so they are in the way only of a file above them.
fn obstacle(files: &BTreeSet<RelPath>, unseen: &Unseen, path: &RelPath) -> Option<RelPath> {
    // `path/` sorts directly before all that is below `path`.
    let below =
        |paths: &BTreeSet<RelPath>| paths.range(path.join(b"")..).next().filter(|p| p.starts_with(path)).cloned();
    let above = path.ancestors().skip(1).find(|above| files.contains(above));
    above.or_else(|| below(files)).or_else(|| below(&unseen.present))
}
