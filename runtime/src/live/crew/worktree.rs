//! A worker's private copy of the project. Its snapshots hold all of it, so a lost one is simply written again.

use std::path::PathBuf;

use jar_journal::SessionId;
use jar_reducers::diff::Capture;
use jar_reducers::team::Assignment;
use jar_workspace::{Project, checkout};

use crate::files::unseen;
use crate::session::codec::stored;
use crate::{Error, Host, Result, Session};

const DIRECTORY: &str = "worktrees";

pub(super) fn path(host: &Host, worker_session: SessionId) -> PathBuf {
    host.store.root().join(DIRECTORY).join(worker_session.to_string())
}

/// Stands beside a worktree until all of it is written.
fn unfinished_mark(host: &Host, worker_session: SessionId) -> PathBuf {
    path(host, worker_session).with_extension("unfinished")
}

/// The parent's `host`, moved into the worktree. `recorded` is the worker's own latest snapshot.
pub(super) fn enter(
    host: Host,
    parent: &Session,
    id: SessionId,
    task: &Assignment,
    recorded: Option<Capture>,
) -> Result<Host> {
    let (root, mark) = (path(&host, id), unfinished_mark(&host, id));
    let cannot = |error: std::io::Error| {
        Error::failed(format!("cannot make {}: {error}", root.display()), "check the store's disk")
    };
    if mark.exists() {
        remove(&host, id);
    }
    if let Some(files) = recorded.or(task.base).filter(|_| !root.exists()) {
        let _pin = host.store.lock_shared()?;
        crate::platform::create_private(&mark).map_err(cannot)?;
        let (objects, head) = (parent.history(), task.git_head.as_deref());
        checkout::branch_into_with(objects, stored(files.tree.0), &unseen(objects, files)?, host.root(), head, &root)?;
        std::fs::remove_file(&mark).map_err(cannot)?;
    }
    let project = Project::exactly_at(&root)?;
    let inside = host.cwd.strip_prefix(host.root()).map(|below| project.root.join(below));
    let cwd = inside.ok().filter(|cwd| cwd.is_dir()).unwrap_or_else(|| project.root.clone());
    Ok(Host { project, cwd, ..host })
}

/// What cannot be removed only takes up space.
pub(super) fn remove(host: &Host, worker_session: SessionId) {
    let _ = checkout::remove(&path(host, worker_session));
    let _ = std::fs::remove_file(unfinished_mark(host, worker_session));
}
