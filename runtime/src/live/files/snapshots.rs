//! Takes snapshots, and describes each as an input.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use jar_events::diff::{Author, Baseline, Capture, Doubt, Skipped, Snapshot, SnapshotFailed};
use jar_events::{Blob, BranchName, TreeId};
use jar_journal::{Objects, Store, locked};
use jar_reducers::state::diff::DiffState;
use jar_session::changes::{Comparison, file_changes};
use jar_session::kept::{self, latest_kept};
use jar_session::{Error, Result, Secrets, Session};
use jar_workspace::{Options, Snapshotter, Survey};

use super::Activity;
use crate::live::Inputs;

/// What a snapshot looks at.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub scan: bool,
    /// Captured even if they are ignored.
    pub paths: &'a [PathBuf],
}

impl Scope<'_> {
    pub(crate) const WHOLE_TREE: Self = Self { scan: true, paths: &[] };
}

#[derive(Clone)]
pub struct Snapshots {
    pub store: Store,
    pub root: PathBuf,
    pub options: Options,
    pub secrets: Secrets,
    pub session: Session,
    pub(crate) activity: Activity,
    pub(crate) snapshotter: Arc<Mutex<Option<Loaded>>>,
}

/// With the time at which its last snapshot began.
type Loaded = (Snapshotter, SystemTime);

impl Snapshots {
    /// The files as they are, recorded in no session. Hold the store's shared lock while its objects are needed.
    pub fn now(&self) -> Result<Snapshot> {
        self.take(&DiffState::default(), Scope::WHOLE_TREE, Author::Outside)
    }

    /// Adds `snapshot` or `snapshot_failed` to `inputs`. A store that cannot be written ends the session instead.
    pub(crate) fn record(&self, before: &DiffState, scope: Scope<'_>, by: Author, inputs: &mut Inputs) -> Result<()> {
        inputs.pin = Some(self.store.lock_shared()?);
        match self.take(before, scope, by) {
            Ok(snapshot) => inputs.push(snapshot),
            Err(Error::Workspace(jar_workspace::Error::Store(error)) | Error::Journal(error)) => {
                return Err(error.into());
            }
            Err(error) => {
                let reason = inputs.text(&crate::tools::plainly(error));
                inputs.push(SnapshotFailed { reason });
            }
        }
        Ok(())
    }

    /// The caller holds the store's shared lock for as long as it needs the snapshot's objects.
    pub(crate) fn take(&self, before: &DiffState, scope: Scope<'_>, by: Author) -> Result<Snapshot> {
        let (root, nothing) = (self.root.to_string_lossy(), DiffState::default());
        let left_here = before.left_at(&root);
        let before = left_here.unwrap_or(before);
        let starts_afresh = before.captures().any(|capture| self.is_omitted(capture));
        let before = if starts_afresh { &nothing } else { before };
        let (taken, previous_began) = self.capture(before, scope)?;
        let by = match by {
            Author::Call(call) if scope.scan && self.activity.others_changed_since(previous_began) => {
                Author::Uncertain { call: Some(call), why: Doubt::OtherSession }
            }
            by => by,
        };
        let objects = self.session.history();
        let blob = |hash: jar_hash::Hash| objects.object(&hash).map(|bytes| Blob { hash, bytes: bytes.len() as u32 });
        let now = Capture { tree: TreeId(taken.tree), unseen: taken.unseen.map(blob).transpose()? };
        let step = Comparison::new(objects, before.latest.unwrap_or(now), now);
        let (revealed, changes): (Vec<_>, Vec<_>) = step.raw()?.into_iter().partition(|change| change.revealed);
        let revealed = revealed.into_iter().map(|change| change.path).chain(step.found_absent()?);
        let paths = Some(changes.iter().map(|change| change.path.clone()).collect());
        let since = |from| match changes.is_empty() {
            true => Ok::<_, Error>(Vec::new()),
            false => Ok(file_changes(&Comparison { from, paths: paths.clone(), ..step.clone() }.changes(before)?)),
        };
        let since_baselines = before.named_baselines().map(|(baseline, from)| Ok((baseline, since(from)?)));
        let describe =
            |gap: &jar_workspace::Skipped| Skipped { path: gap.path.to_string(), reason: gap.reason.to_string() };
        let skipped: Vec<_> = taken.skipped.iter().map(describe).collect();
        let whole = Capture { tree: TreeId(taken.whole), unseen: taken.whole_unseen.map(blob).transpose()? };
        let whole_step = Comparison::new(objects, latest_kept(objects, before).unwrap_or(whole), whole);
        let described = file_changes(&changes);
        Ok(Snapshot {
            tree: now.tree,
            unseen: now.unseen,
            root: root.into_owned(),
            git_head: taken.git.head,
            git_branch: taken.git.branch.map(|name| BranchName::Inline(self.secrets.scrub(&name).into_owned())),
            by,
            private: (whole.tree != now.tree).then_some(whole.tree),
            private_unseen: whole.unseen,
            private_changes: kept::private_changes(&whole_step, &described)?,
            lost: kept::lost(&whole_step, &self.root)?,
            moved_in: Vec::new(),
            changes: described,
            since_start: since(before.baseline(Baseline::Start).unwrap_or(now))?,
            since_baselines: since_baselines.collect::<Result<_>>()?,
            revealed: revealed.map(String::from).collect(),
            skipped: (skipped != *before.skipped).then_some(skipped),
            starts_afresh,
            changes_checkout: left_here.is_some(),
            at_stake: Vec::new(),
            uncertain: Vec::new(),
            order_ms: None,
            from_git: None,
        })
    }

    fn is_omitted(&self, capture: &Capture) -> bool {
        self.session.history().lacks_snapshot(&capture.tree.0)
    }

    /// Reads no file and stores nothing.
    pub(crate) fn survey(&self, latest: Option<Capture>) -> Result<Survey> {
        let mut slot = locked(&self.snapshotter);
        Ok(self.ready(&mut slot, latest, None)?.0.survey()?)
    }

    fn capture(&self, before: &DiffState, scope: Scope<'_>) -> Result<(jar_workspace::Snapshot, SystemTime)> {
        let (mut slot, now) = (locked(&self.snapshotter), SystemTime::now());
        let (snapshotter, began) = self.ready(&mut slot, before.latest, latest_kept(self.session.history(), before))?;
        let previous_began = std::mem::replace(began, now);
        let scanned = scope.scan.then(|| snapshotter.scan()).transpose()?;
        match scanned {
            Some(scanned) if scope.paths.is_empty() => Ok((scanned, previous_began)),
            _ => Ok((snapshotter.update(scope.paths)?, previous_began)),
        }
    }

    fn ready<'a>(
        &self,
        slot: &'a mut Option<Loaded>,
        latest: Option<Capture>,
        whole: Option<Capture>,
    ) -> Result<&'a mut Loaded> {
        if let Some(ready) = slot {
            return Ok(ready);
        }
        // A key command may have given more keys since the session began.
        let secrets = self.secrets.spellings().into_iter().map(String::into_bytes).collect();
        // Another agent is followed into its worktrees.
        let skips_worktrees = self.session.history().header().source.is_some();
        let options = Options { secrets, skips_worktrees, ..self.options.clone() };
        let mut snapshotter =
            Snapshotter::new(&self.root, self.store.packs().clone(), &self.store.stat_cache_dir(), options);
        if let Some(latest) = latest.filter(|latest| !self.is_omitted(latest)) {
            snapshotter.seed(self.session.history(), latest.tree.0, latest.unseen.map(|blob| blob.hash))?;
            let whole = whole.unwrap_or(latest);
            snapshotter.seed_private(self.session.history(), latest.tree.0, whole.tree.0)?;
        }
        Ok(slot.insert((snapshotter, SystemTime::now())))
    }
}
