//! Carrying out a plan, wholly or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use jar_journal::Objects;

use super::disk::{Disk, OWNER_BITS, dirs_above};
use super::marker::Marker;
use super::{Action, Interrupted, Plan, WholeSync};
use crate::stored::{Intent, Swap};
use crate::{Error, RelPath, Result};

/// A restore that is on disk and can still be taken back. Dropping it takes it back.
#[must_use = "dropping it takes the restore back"]
pub struct Applied<'a> {
    objects: &'a dyn Objects,
    /// `None` once committed.
    pending: Option<Interrupted>,
}

impl Applied<'_> {
    /// Keeps the restore. Even on an error the files stay restored, but the marker may remain.
    pub fn commit(mut self) -> Result<()> {
        self.pending.take().map_or(Ok(()), Interrupted::forget)
    }
}

impl Drop for Applied<'_> {
    fn drop(&mut self) {
        if let Some(pending) = self.pending.take() {
            // On failure the marker stays, and `interrupted` finds it.
            let _ = pending.roll_back(self.objects);
        }
    }
}

/// Writes `plan` to the directory `root`. After a crash, [`super::interrupted`] finds `marker` and gives `note` back.
pub fn apply<'a>(
    root: &Path,
    objects: &'a dyn Objects,
    plan: &Plan,
    marker: &Path,
    note: &str,
    whole: WholeSync,
) -> Result<Applied<'a>> {
    if let Some(conflict) = plan.conflicts.first() {
        return Err(Error::Conflict(conflict.path.clone()));
    }
    let root = root.canonicalize().map_err(Error::directory(root))?;
    let disk = Disk::new(&root, plan.changes(), whole);
    check(&disk, objects, &plan.actions)?;
    let intent = intent(&disk, plan, note)?;
    let pending = Interrupted::new(Marker::create(marker, &intent)?, intent, whole);
    match write(&disk, objects, plan, &pending.intent) {
        Ok(()) => Ok(Applied { objects, pending: Some(pending) }),
        Err(cause) => Err(match pending.roll_back(objects) {
            Ok(_) => cause,
            Err(second) => Error::HalfRestored { cause: cause.into(), second: second.into() },
        }),
    }
}

fn deletions(actions: &[Action]) -> impl Iterator<Item = &Action> {
    actions.iter().filter(|action| action.after.is_none())
}

fn check(disk: &Disk<'_>, objects: &dyn Objects, actions: &[Action]) -> Result<()> {
    // Where names ignore case, a file that gets its old spelling back seems to exist until the deletions are done.
    let folded = |action: &Action| action.path.to_string().to_lowercase();
    let deleted: BTreeSet<_> = deletions(actions).map(folded).collect();
    for action in actions {
        if action.path.is_root() || action.path.is_inside_git() {
            return Err(Error::InsideGit(action.path.clone()));
        }
        if action.before.is_some() || !deleted.contains(&folded(action)) {
            expect_unchanged(disk, action)?;
        }
        // Rolling back will need it.
        action.before.map(|file| objects.object(&file.hash)).transpose()?;
    }
    Ok(())
}

fn expect_unchanged(disk: &Disk<'_>, action: &Action) -> Result<()> {
    if disk.holds(&action.path, action.before)? { Ok(()) } else { Err(Error::ChangedMeanwhile(action.path.clone())) }
}

fn intent(disk: &Disk<'_>, Plan { actions, dirs: planned, .. }: &Plan, note: &str) -> Result<Intent> {
    let leaving = deletions(actions).map(|action| &action.path).collect();
    let mut dirs = dirs_above(actions.iter().map(|action| &action.path));
    let own_dirs: BTreeSet<_> = planned.paths().flat_map(RelPath::ancestors).collect();
    dirs.extend(own_dirs.iter().cloned());
    for action in actions.iter().filter(|action| action.before.is_none()) {
        dirs.extend(disk.dirs_to_clear(&action.path, &leaving)?);
    }
    let mut dirs_before = BTreeMap::new();
    for dir in dirs {
        dirs_before.extend(disk.dir_mode(&dir)?.map(|mode| (dir, mode)));
    }
    let swap = |action: &Action| Swap {
        path: action.path.clone(),
        before: action.before.map(Into::into),
        after: action.after.map(Into::into),
    };
    let now_ns = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    Ok(Intent {
        root: disk.root.as_os_str().as_encoded_bytes().to_vec().into(),
        note: note.to_owned(),
        staging_prefix: format!(".jar-restore-{:x}-{now_ns:x}-", std::process::id()),
        swaps: actions.iter().map(swap).collect(),
        dirs_before,
        dirs: own_dirs,
    })
}

/// All that needs room on the disk comes before the first change to a file. Staging takes time, so each file is
/// checked again at its turn.
fn write(disk: &Disk<'_>, objects: &dyn Objects, Plan { actions, dirs, .. }: &Plan, intent: &Intent) -> Result<()> {
    let wanted = dirs.wanted();
    disk.look_again();
    dirs.paths().try_for_each(|dir| disk.open_dir(dir))?;
    let mut staged = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        if let Some((state, content)) = action.after.zip(action.content(objects)?) {
            staged.push((action, disk.stage(&action.path, &intent.staged_name(index), state, &content)?));
        }
    }
    disk.flush()?;
    for action in deletions(actions) {
        expect_unchanged(disk, action)?;
        disk.remove_file(&action.path)?;
    }
    for (dir, mode) in &wanted {
        let above: Vec<_> = dir.ancestors().skip(1).collect();
        above.iter().rev().try_for_each(|above| disk.make_dir(above, None))?;
        disk.make_dir(dir, Some(mode | OWNER_BITS))?;
    }
    for (action, file) in staged {
        expect_unchanged(disk, action)?;
        if action.before.is_none() {
            disk.make_room(&action.path)?;
        }
        disk.place(&file, &action.path)?;
    }
    let mut thinned = &dirs_above(deletions(actions).map(|action| &action.path)) - &dirs.lasting;
    thinned.extend(dirs.actions.iter().filter(|dir| dir.new_mode.is_none()).map(|dir| dir.path.clone()));
    thinned.retain(|dir| !wanted.contains_key(dir));
    thinned.iter().rev().try_for_each(|dir| disk.remove_dir_if_empty(dir))?;
    disk.sync(&(&dirs_above(actions.iter().map(|action| &action.path)) | &intent.dirs))?;
    wanted.iter().rev().try_for_each(|(dir, mode)| disk.set_dir_mode(dir, *mode))
}
