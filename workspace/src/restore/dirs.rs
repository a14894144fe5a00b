//! Putting directories back: their modes, and the empty ones. The others come and go with their files.

use std::collections::{BTreeMap, BTreeSet};

use jar_hash::Hash;
use jar_journal::{EntryKind, Objects, TreeEntry};

use super::disk::dirs_above;
use super::{Owner, Plan, Reason};
use crate::tree::Cursor;
use crate::{DirChange, RelPath, Result, Unseen};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirStep {
    pub change: DirChange,
    pub owner: Owner,
}

/// What becomes of directories, beyond what their files imply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dirs {
    /// Parents first.
    pub actions: Vec<DirChange>,
    /// The modes of those that are made again for their files.
    pub(super) modes: BTreeMap<RelPath, u32>,
    /// These stay even when they are emptied, because the session did not make them.
    pub(super) lasting: BTreeSet<RelPath>,
}

impl Dirs {
    pub(super) fn merge(&mut self, other: Self) {
        self.actions.extend(other.actions);
        self.actions.sort_by(|a, b| a.path.cmp(&b.path));
        self.modes.extend(other.modes);
        self.lasting.extend(other.lasting);
    }

    /// Each directory that is to get a mode, parents first.
    pub(super) fn wanted(&self) -> BTreeMap<&RelPath, u32> {
        let named = self.actions.iter().filter_map(|action| Some((&action.path, action.new_mode?)));
        self.modes.iter().map(|(path, mode)| (path, *mode)).chain(named).collect()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.actions.iter().map(|action| &action.path).chain(self.modes.keys())
    }
}

/// Adds to a plan for files the undoing of `steps`, which are in time order. `may_touch` picks those with no file.
pub fn plan_dirs(
    objects: &dyn Objects,
    plan: &mut Plan,
    steps: &[DirStep],
    (now, unseen): (Hash, &Unseen),
    may_touch: &dyn Fn(&RelPath) -> bool,
    force: bool,
) -> Result<()> {
    let mut by_path = BTreeMap::<&RelPath, Vec<&DirStep>>::new();
    for step in steps.iter().filter(|step| step.owner != Owner::Theirs && !step.change.path.is_inside_git()) {
        by_path.entry(&step.change.path).or_default().push(step);
    }
    let above = |is_written: bool| {
        let actions = plan.actions.iter().filter(|action| action.after.is_some() == is_written);
        dirs_above(actions.map(|action| &action.path))
    };
    let (filled, thinned) = (above(true), above(false));
    let mut leaving =
        BTreeSet::from_iter(plan.actions.iter().filter(|file| file.after.is_none()).map(|file| &file.path));
    let is_made = |dir: &RelPath| by_path.get(dir).is_some_and(|steps| steps[0].change.old_mode.is_none());
    let mut dirs = Dirs { lasting: thinned.iter().filter(|dir| !is_made(dir)).cloned().collect(), ..Dirs::default() };
    let (mut unsure, mut on_disk) = (Vec::new(), Cursor::new(objects, now));
    // Children first, since a directory can go only once they have.
    for (&path, steps) in by_path.iter().rev() {
        let found = on_disk.entry(path)?.filter(|entry| entry.kind == EntryKind::Dir);
        let (current, wanted) = (found.as_ref().map(|dir| dir.mode), steps[0].change.old_mode);
        let is_as_left = current == steps[steps.len() - 1].change.new_mode;
        let is_sure = force || (is_as_left && steps.iter().all(|step| step.owner == Owner::Ours));
        let is_due = match (&found, wanted) {
            _ if current == wanted => false,
            (None, Some(mode)) if filled.contains(path) => {
                dirs.modes.insert(path.clone(), mode);
                false
            }
            (Some(dir), None) => {
                let goes = (is_sure || thinned.contains(path)) && is_emptied(objects, path, dir, &leaving, unseen)?;
                if goes && may_touch(path) {
                    leaving.insert(path);
                }
                goes && !thinned.contains(path)
            }
            (None, _) => is_sure && has_room(&mut on_disk, path, &leaving, unseen)?,
            (Some(_), Some(_)) => {
                if is_as_left && !is_sure && may_touch(path) {
                    unsure.push((path.clone(), Reason::Unsure));
                }
                is_sure
            }
        };
        if is_due && may_touch(path) {
            dirs.actions.push(DirChange { path: path.clone(), old_mode: current, new_mode: wanted });
        }
    }
    plan.merge(Plan { dirs, untouched: unsure, ..Plan::default() });
    Ok(())
}

fn is_emptied(
    objects: &dyn Objects,
    path: &RelPath,
    dir: &TreeEntry,
    leaving: &BTreeSet<&RelPath>,
    unseen: &Unseen,
) -> Result<bool> {
    let holds_unseen = unseen.present.range(path..).any(|other| other.starts_with(path));
    let entries = objects.tree(&dir.hash)?.entries;
    Ok(!holds_unseen && entries.iter().all(|entry| leaving.contains(&path.join(&entry.name))))
}

fn has_room(on_disk: &mut Cursor<'_>, path: &RelPath, leaving: &BTreeSet<&RelPath>, unseen: &Unseen) -> Result<bool> {
    for above in path.ancestors().filter(|above| !leaving.contains(above)) {
        if on_disk.entry(&above)?.is_some_and(|entry| entry.kind != EntryKind::Dir) {
            return Ok(false);
        }
    }
    Ok(!unseen.covers(path))
}
