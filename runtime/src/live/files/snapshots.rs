//! Takes snapshots, and describes each as an input.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use jar_events::diff::{Author, Baseline, Capture, Doubt, Skipped, Snapshot, SnapshotFailed};
use jar_events::{Blob, BranchName, TreeId};
use jar_journal::{Objects, Store, locked};
use jar_reducers::state::diff::DiffState;
use jar_session::changes::{Comparison, file_changes, unseen};
use jar_session::kept::{self, latest_kept};
use jar_session::text::is_among;
use jar_session::{Error, Result, Secrets, Session};
use jar_workspace::{Change, Look, Options, RelPath, Snapshotter, Survey, Unseen};

use super::Activity;
use crate::live::Inputs;
use crate::platform::watch::FOR_SNAPSHOTS;

const RECHECK_EVERY: Duration = Duration::from_secs(60);
/// Between two directories of a recheck, so that a snapshot never waits for more than one.
const RECHECK_PAUSE: Duration = Duration::from_micros(500);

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
    pub(crate) is_watching: bool,
}

/// With the time at which its last snapshot began.
type Loaded = (Snapshotter, SystemTime);

impl Snapshots {
    /// For one that lives long, before its first snapshot: file notifications then tell it where to look.
    pub fn watching(self) -> Self {
        Self { is_watching: true, ..self }
    }

    pub fn last_look(&self) -> Option<Look> {
        locked(&self.snapshotter).as_ref().map(|(snapshotter, _)| snapshotter.last_look())
    }

    /// Of the last snapshot.
    pub(crate) fn file_count(&self) -> u64 {
        locked(&self.snapshotter).as_ref().map_or(0, |(snapshotter, _)| snapshotter.file_count())
    }

    /// Has the next scan rely on no notification.
    pub(crate) fn look_everywhere(&self) {
        if let Some((snapshotter, _)) = &mut *locked(&self.snapshotter) {
            snapshotter.look_everywhere();
        }
    }

    /// After a shell line has run. Nothing tells a file's directory that the file has gained a name elsewhere.
    pub(crate) fn allow_for(&self, line: &str) {
        if may_make_hard_links(line) {
            self.look_everywhere();
        }
    }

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
        let blob = |hash: jar_hash::Hash| {
            let mut known = [before.latest, before.kept].into_iter().filter_map(|capture| capture?.unseen);
            let read = || objects.object(&hash).map(|bytes| Blob { hash, bytes: bytes.len() as u32 });
            known.find(|blob| blob.hash == hash).map_or_else(read, Ok)
        };
        let now = Capture { tree: TreeId(taken.tree), unseen: taken.unseen.map(blob).transpose()? };
        let step = Comparison::new(objects, before.latest.unwrap_or(now), now);
        let (revealed, changes): (Vec<_>, Vec<_>) = step.raw()?.into_iter().partition(|change| change.revealed);
        let revealed = revealed.into_iter().map(|change| change.path).chain(step.found_absent()?);
        let paths = Some(changes.iter().map(|change| change.path.clone()).collect());
        let since = |from| match changes.is_empty() {
            true => Ok::<_, Error>(Vec::new()),
            // As in the undo of a restore. Counting the lines again would read every file twice more.
            false if from == step.from && before.revealed.is_empty() => Ok(file_changes(&changes)),
            false => Ok(file_changes(&Comparison { from, paths: paths.clone(), ..step.clone() }.changes(before)?)),
        };
        let since_baselines = before.named_baselines().map(|(baseline, from)| Ok((baseline, since(from)?)));
        let describe =
            |gap: &jar_workspace::Skipped| Skipped { path: gap.path.to_string(), reason: gap.reason.to_string() };
        let skipped: Vec<_> = taken.skipped.iter().map(describe).collect();
        let whole = Capture { tree: TreeId(taken.whole), unseen: taken.whole_unseen.map(blob).transpose()? };
        let whole_step = Comparison::new(objects, latest_kept(objects, before).unwrap_or(whole), whole);
        let described = file_changes(&changes);
        let uncertain = self.perhaps_written_earlier(&changes, &by);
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
            uncertain,
            order_ms: None,
            from_git: None,
        })
    }

    /// Someone may have written through a new hard link before the call began, and only now is that seen.
    fn perhaps_written_earlier(&self, changes: &[Change], by: &Author) -> Vec<String> {
        let linked = locked(&self.snapshotter).as_mut().map(|(snapshotter, _)| snapshotter.take_newly_linked());
        let linked = BTreeSet::from_iter(linked.filter(|_| by.call().is_some()).unwrap_or_default());
        let rewritten = changes.iter().filter(|change| change.old.is_some() && linked.contains(&change.path));
        BTreeSet::from_iter(rewritten.map(|change| change.path.to_string())).into_iter().collect()
    }

    fn is_omitted(&self, capture: &Capture) -> bool {
        self.session.history().lacks_snapshot(&capture.tree.0)
    }

    /// Reads no file and stores nothing.
    pub(crate) fn survey(&self, before: &DiffState) -> Result<Survey> {
        let mut slot = locked(&self.snapshotter);
        Ok(self.ready(&mut slot, before)?.0.survey()?)
    }

    fn capture(&self, before: &DiffState, scope: Scope<'_>) -> Result<(jar_workspace::Snapshot, SystemTime)> {
        let (mut slot, now) = (locked(&self.snapshotter), SystemTime::now());
        let (snapshotter, began) = self.ready(&mut slot, before)?;
        let previous_began = std::mem::replace(began, now);
        let scanned = scope.scan.then(|| snapshotter.scan()).transpose()?;
        if snapshotter.begin_recheck(RECHECK_EVERY) {
            self.recheck_in_background();
        }
        match scanned {
            Some(scanned) if scope.paths.is_empty() => Ok((scanned, previous_began)),
            _ => Ok((snapshotter.update(scope.paths)?, previous_began)),
        }
    }

    fn recheck_in_background(&self) {
        let slot = Arc::downgrade(&self.snapshotter);
        std::thread::spawn(move || {
            while let Some(slot) = slot.upgrade()
                && locked(&slot).as_mut().is_some_and(|(snapshotter, _)| snapshotter.recheck_next())
            {
                std::thread::sleep(RECHECK_PAUSE);
            }
        });
    }

    fn ready<'a>(&self, slot: &'a mut Option<Loaded>, before: &DiffState) -> Result<&'a mut Loaded> {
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
        if self.is_watching {
            snapshotter = snapshotter.watching(FOR_SNAPSHOTS);
        }
        if let Some(latest) = before.latest.filter(|latest| !self.is_omitted(latest)) {
            snapshotter.seed(self.session.history(), latest.tree.0, latest.unseen.map(|blob| blob.hash))?;
            let whole = latest_kept(self.session.history(), before).unwrap_or(latest);
            snapshotter.seed_private(self.session.history(), latest.tree.0, whole.tree.0)?;
            snapshotter.seed_ignored(ignored(&unseen(self.session.history(), latest)?, &before.skipped));
        }
        Ok(slot.insert((snapshotter, SystemTime::now())))
    }
}

/// A snapshot lacks a path for one of two reasons.
fn ignored(unseen: &Unseen, skipped: &[Skipped]) -> Vec<RelPath> {
    let skipped: Unseen = skipped.iter().filter_map(|skipped| skipped.path.parse().ok()).collect();
    unseen.paths().filter(|path| !skipped.covers(path)).cloned().collect()
}

/// Going by its words alone, also those of a script within it.
fn may_make_hard_links(line: &str) -> bool {
    let words: Vec<_> =
        line.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty()).collect();
    words.iter().enumerate().any(|(at, word)| {
        let mut options = words[at + 1..].iter().map_while(|word| word.strip_prefix('-'));
        match *word {
            "ln" => !options.any(|option| option == "-symbolic" || (!option.starts_with('-') && option.contains('s'))),
            "cp" => options.any(|option| !option.starts_with('-') && option.contains('l')),
            word => is_among(word, "link linkat linkSync Link hardlink --link --link-dest"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_make_hard_links_are_told_from_others() {
        let scripts = ["python3 -c 'import os; os.link(a, b)'", "node -e 'fs.linkSync(a, b)'"];
        for line in
            ["ln a /tmp/b", "cd x && /bin/ln -f a b", "cp -a -l . ../copy", "cp --link a b"].iter().chain(&scripts)
        {
            assert!(may_make_hard_links(line), "{line}");
        }
        for line in
            ["ln -fs a b", "ln --symbolic a b", "cp -r a b; ls -l", "cp --reflink a b", "readlink a", "echo 1 > a"]
        {
            assert!(!may_make_hard_links(line), "{line}");
        }
    }
}
