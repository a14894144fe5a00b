//! Takes snapshots, and describes each as an input.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use jar_journal::Objects;
use jar_reducers::Blob;
use jar_reducers::diff::{Author, Capture, DiffState, FileChange, FileStatus, Skipped, Snapshot, SnapshotFailed};
use jar_workspace::{Change, DiffOptions, Options, Snapshotter, Unseen};

use super::Inputs;
use crate::host::user_home;
use crate::session::codec::{stored, tree_id};
use crate::{Error, Host, Result, Session};

/// What a snapshot looks at.
pub(super) struct Scope<'a> {
    pub scan: bool,
    /// Captured even if it is ignored.
    pub path: Option<&'a Path>,
}

#[derive(Clone)]
pub(super) struct Camera {
    host: Host,
    session: Session,
    snapshotter: Arc<Mutex<Option<Snapshotter>>>,
}

impl Camera {
    pub(super) fn new(host: Host, session: Session) -> Self {
        Self { host, session, snapshotter: Arc::default() }
    }

    /// Adds `snapshot` or `snapshot_failed` to `inputs`. A store that cannot be written ends the session instead.
    pub(super) fn shoot(&self, before: &DiffState, scope: Scope<'_>, by: Author, inputs: &mut Inputs) -> Result<()> {
        inputs.pin = Some(self.host.store.lock_shared()?);
        match self.take(before, scope, by) {
            Ok(snapshot) => inputs.push(snapshot),
            Err(Error::Workspace(jar_workspace::Error::Store(error)) | Error::Journal(error)) => {
                return Err(error.into());
            }
            Err(error) => {
                let reason = inputs.text(&error.to_string());
                inputs.push(SnapshotFailed { reason });
            }
        }
        Ok(())
    }

    fn take(&self, before: &DiffState, scope: Scope<'_>, by: Author) -> Result<Snapshot> {
        let objects = self.session.history();
        let mut slot = self.snapshotter.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshotter = match &mut *slot {
            Some(snapshotter) => snapshotter,
            None => slot.insert(self.snapshotter(before.latest)?),
        };
        let taken = match scope.path {
            None => snapshotter.scan()?,
            Some(path) => {
                if scope.scan {
                    snapshotter.scan()?;
                }
                snapshotter.update(&[path])?
            }
        };
        let blob = |hash: jar_journal::Hash| {
            objects.object(&hash).map(|bytes| Blob { hash: jar_reducers::Hash(hash.0), bytes: bytes.len() as u32 })
        };
        let now = Capture { tree: tree_id(taken.tree), unseen: taken.unseen.map(blob).transpose()? };
        let changes = compare(objects, before.latest.unwrap_or(now), now, None)?;
        let paths = changes.iter().map(|change| change.path.clone()).collect();
        let since_start = compare(objects, before.start.unwrap_or(now), now, Some(paths))?;
        let describe =
            |gap: &jar_workspace::Skipped| Skipped { path: gap.path.to_string(), reason: gap.reason.to_string() };
        let skipped: Vec<_> = taken.skipped.iter().map(describe).collect();
        Ok(Snapshot {
            tree: now.tree,
            unseen: now.unseen,
            root: self.host.root().to_string_lossy().into_owned(),
            git_head: taken.git.head,
            git_branch: taken.git.branch,
            by,
            changes: changes.iter().map(file_change).collect(),
            since_start: since_start.iter().map(file_change).collect(),
            skipped: (skipped != *before.skipped).then_some(skipped),
        })
    }

    fn snapshotter(&self, latest: Option<Capture>) -> Result<Snapshotter> {
        let Host { store, config, secrets, home, .. } = &self.host;
        let options = Options {
            max_file_bytes: config.settings.snapshots.max_file_bytes,
            excluded: vec![store.root().into(), home.config_dir().into()],
            secrets: secrets.all().into_iter().map(String::into_bytes).collect(),
            home: user_home(),
            ..Options::default()
        };
        let mut snapshotter =
            Snapshotter::new(self.host.root(), store.packs().clone(), &store.stat_cache_dir(), options);
        if let Some(latest) = latest {
            snapshotter.seed(
                self.session.history(),
                stored(latest.tree.0),
                latest.unseen.map(|blob| stored(blob.hash)),
            )?;
        }
        Ok(snapshotter)
    }
}

fn compare(
    objects: &dyn Objects,
    from: Capture,
    to: Capture,
    paths: Option<Vec<jar_workspace::RelPath>>,
) -> Result<Vec<Change>> {
    if from.tree == to.tree {
        return Ok(Vec::new());
    }
    let unseen = |capture: Capture| Unseen::load(objects, capture.unseen.map(|blob| stored(blob.hash)));
    let options =
        DiffOptions { paths, unseen_before: unseen(from)?, unseen_after: unseen(to)?, ..DiffOptions::default() };
    let mut changes = jar_workspace::diff_with(objects, Some(stored(from.tree.0)), stored(to.tree.0), &options)?;
    changes.retain(|change| !change.revealed);
    Ok(changes)
}

fn file_change(change: &Change) -> FileChange {
    let status = match (&change.old, &change.new) {
        (None, _) => FileStatus::Added,
        (_, None) => FileStatus::Deleted,
        _ => FileStatus::Modified,
    };
    let (added, removed) = (change.added.into(), change.removed.into());
    FileChange { path: change.path.to_string(), status, added, removed, binary: change.binary }
}
