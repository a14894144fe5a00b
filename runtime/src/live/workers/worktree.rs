//! A worker's private copy of the project. One that is lost is written again from the worker's snapshots.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jar_events::diff::Capture;
use jar_events::workers::{Assignment, Context};
use jar_journal::{EntryKind, Objects, SessionId, Store};
use jar_reducers::state::diff::DiffState;
use jar_session::changes::unseen;
use jar_session::kept::latest_kept;
use jar_session::{Error, Result, Session};
use jar_workspace::{GitProgram, Project, Unseen, checkout, each_file, real_or_given};

use super::inventory::{self, Inventory, paths_in};
use super::lending::lend;
use super::relocation::Relocation;
use crate::{Workplace, platform};

const WORKTREES: &str = "worktrees";
const INVENTORIES: &str = "worktree-inventories";
const TEMPORARY: &str = "worktree-tmp";
/// A worktree is written before its worker's log, so one without a log may be in the making.
const ORPHAN_AGE: Duration = Duration::from_secs(3600);

pub(super) struct Worktree {
    pub root: PathBuf,
    /// Stands beside it until all of it is written.
    unfinished_mark: PathBuf,
    inventory_file: PathBuf,
    temporary: PathBuf,
}

impl Worktree {
    pub(super) fn of(store: &Store, worker_session: SessionId) -> Self {
        let place_in = |directory| store.root().join(directory).join(worker_session.as_str());
        let root = place_in(WORKTREES);
        Self {
            unfinished_mark: root.with_extension("unfinished"),
            inventory_file: place_in(INVENTORIES),
            temporary: place_in(TEMPORARY),
            root,
        }
    }

    pub(super) fn inventory(&self) -> Inventory {
        rmp_serde::from_slice(&std::fs::read(&self.inventory_file).unwrap_or_default()).unwrap_or_default()
    }

    fn save(&self, inventory: &Inventory) -> io::Result<()> {
        let bytes = rmp_serde::to_vec_named(inventory).map_err(io::Error::other)?;
        platform::create_private(&self.inventory_file)?.write_all(&bytes)
    }

    pub(super) fn keep(&self) -> io::Result<()> {
        self.save(&Inventory { is_kept: true, ..self.inventory() })
    }

    /// The parent's `place`, moved into the worktree. `own` holds the worker's snapshots.
    pub(super) fn enter(
        &self,
        place: Workplace,
        parent: &Session,
        task: &Assignment,
        own: &DiffState,
    ) -> Result<Workplace> {
        let (root, mark) = (&self.root, &self.unfinished_mark);
        let cannot =
            |error| Error::failed(format!("cannot make {}: {error}", root.display()), "check the store's disk");
        if mark.exists() || !root.exists() {
            self.withdraw(place.root());
        }
        if let Some(files) = own.latest.or(task.base).filter(|_| !root.exists()) {
            let _pin = place.store.lock_shared()?;
            platform::create_private(mark).map_err(cannot)?;
            let (objects, head) = (&parent.history().for_restoring(u64::MAX), task.git_head.as_deref());
            checkout::branch_into(objects, files.tree.0, &unseen(objects, files)?, &place.project, head, root)?;
            let is_pristine = task.base.is_some_and(|base| base.tree == files.tree);
            let places = Relocation { from: place.root(), to: &real_or_given(root) };
            let ignored = unseen(objects, task.base.unwrap_or(files))?;
            let lent = lend(places, &ignored, &place.own_directories()).map_err(cannot)?;
            let inventory = inventory::take(root, &place.project.git, &paths_in(objects, files)?, lent, is_pristine);
            self.save(&Inventory { is_throwaway: task.context == Context::Copy, ..inventory }).map_err(cannot)?;
            if let Some(whole) = latest_kept(parent.history(), own) {
                self.add_ignored(objects, whole, &ignored, cannot)?;
            }
            std::fs::remove_file(mark).map_err(cannot)?;
        }
        let mut project = Project::exactly_at(root)?;
        project.git = place.project.git.clone();
        let inside = place.cwd.strip_prefix(place.root()).map(|below| project.root.join(below));
        let cwd = inside.ok().filter(|cwd| cwd.is_dir()).unwrap_or_else(|| project.root.clone());
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let places = Relocation { from: place.root(), to: &project.root };
        let mut own_env = places.environment(&inherited.collect(), &cwd);
        self.add_temporary(&place, &mut own_env).map_err(cannot)?;
        Ok(Workplace { project, cwd, own_env, ..place })
    }

    /// Writes the small ignored files that the worker had made itself, which only its `whole` snapshot holds.
    fn add_ignored(
        &self,
        objects: &dyn Objects,
        whole: Capture,
        parents: &Unseen,
        cannot: impl Fn(io::Error) -> Error,
    ) -> Result<()> {
        let (root, mut missing) = (real_or_given(&self.root), Vec::new());
        each_file(objects, [whole.tree.0], |path, file| {
            let place = root.join(path.as_path());
            let is_vacant = place.symlink_metadata().is_err() && real_or_given(&place) == place;
            if is_vacant && !parents.covers(&path) && file.kind == EntryKind::File && !objects.is_redacted(&file.hash) {
                missing.push((place, file));
            }
        })?;
        for (place, file) in missing {
            let mut made = platform::create_private(&place).map_err(&cannot)?;
            made.write_all(&objects.object(&file.hash)?).map_err(&cannot)?;
            made.set_permissions(std::fs::Permissions::from_mode(file.mode & 0o777)).map_err(&cannot)?;
        }
        Ok(())
    }

    /// A worker may not write to a temporary directory that overlaps the project, or holds jar's files. Otherwise it
    /// keeps the usual one, whose path is short enough for sockets.
    fn add_temporary(&self, place: &Workplace, own_env: &mut BTreeMap<String, String>) -> io::Result<()> {
        let usual = real_or_given(&std::env::temp_dir());
        let holds_own = place.own_directories().iter().any(|own| own.starts_with(&usual));
        if holds_own || place.root().starts_with(&usual) || usual.starts_with(place.root()) {
            jar_journal::create_private_dir(&self.temporary)?;
            own_env.insert("TMPDIR".into(), real_or_given(&self.temporary).to_string_lossy().into_owned());
        }
        Ok(())
    }

    /// Removes it, from the parent's repository too if it was deleted by hand.
    pub(super) fn withdraw(&self, parent_root: &Path) {
        self.remove();
        let _ = checkout::forget(parent_root, &self.root);
    }

    /// What cannot be removed only takes up space.
    fn remove(&self) {
        let _ = checkout::remove(&self.root);
        let _ = std::fs::remove_file(&self.unfinished_mark);
        let _ = std::fs::remove_file(&self.inventory_file);
        let _ = std::fs::remove_dir_all(&self.temporary);
    }
}

/// The worktrees that no session needs any more.
pub struct Abandoned {
    pub removed: Vec<PathBuf>,
    /// They hold changes that were never applied, and that exist nowhere else now.
    pub kept: Vec<PathBuf>,
}

/// Goes through the worktrees of the `deleted` sessions, and those that are left without a session.
pub fn collect_worktrees(store: &Store, git: &GitProgram, deleted: &[SessionId], is_dry_run: bool) -> Abandoned {
    let listed_in = |directory| {
        let entries = platform::entries(&store.root().join(directory)).into_iter();
        entries.filter_map(|path| path.file_name()?.to_str()?.parse().ok()).map(|id| (id, Worktree::of(store, id)))
    };
    let (mut removed, mut kept) = (Vec::new(), Vec::new());
    for (id, worktree) in listed_in(WORKTREES) {
        let modified = worktree.root.metadata().and_then(|found| found.modified());
        let is_old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ORPHAN_AGE));
        if !deleted.contains(&id) && (store.log_path(id).exists() || !is_old) {
            continue;
        }
        let inventory = worktree.inventory();
        let may_hold_work = !worktree.unfinished_mark.exists() && !inventory.is_throwaway;
        if may_hold_work && !inventory::is_untouched(&inventory, &worktree.root, git) {
            kept.push(worktree.root);
            continue;
        }
        if !is_dry_run {
            worktree.remove();
        }
        if is_dry_run || !worktree.root.exists() {
            removed.push(worktree.root);
        }
    }
    // The user may have deleted a worktree by hand.
    for (_, gone) in listed_in(INVENTORIES).filter(|(_, worktree)| !is_dry_run && !worktree.root.exists()) {
        gone.remove();
    }
    Abandoned { removed, kept }
}
