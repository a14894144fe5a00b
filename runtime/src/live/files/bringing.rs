//! A point that was recorded in another clone has files which were never here. A restore to it writes them.

use std::collections::{BTreeMap, BTreeSet};

use jar_events::diff::Snapshot;
use jar_events::{Bodies, Event, Recorded};
use jar_hash::Hash;
use jar_session::Result;
use jar_session::library::Arrivals;
use jar_workspace::restore::{FileStep, Owner, Plan, Reason, Repository};
use jar_workspace::{Change, Commit, DiffOptions, FileState, RelPath, diff_trees, lookup};

use super::Snapshots;
use super::git_state::Checkout;
use super::restore::{Move, moves_in};

/// How many of the session's commits are looked for in this clone.
const MAX_COMMITS_TRIED: usize = 50;
const EXECUTABLE: u32 = 0o100;

pub(super) struct Bringing {
    /// The directory, on the other machine, that the point's snapshot describes.
    root: String,
    /// Each is the step from the point's version of a file to this clone's, so that undoing it writes the former.
    steps: Vec<FileStep>,
    /// The files that hold nothing of this user's own, so that the session's later steps have no bearing on them.
    unedited: BTreeSet<RelPath>,
    note: Option<String>,
}

/// What the session had done to one file by the point.
#[derive(Default)]
struct Past {
    /// The contents, or absence, from which its own latest run of changes led to the point's.
    sources: BTreeSet<Option<Hash>>,
    /// As it was when the session last left this machine.
    left_here: Option<Option<FileState>>,
}

impl Bringing {
    /// `None` if the files of `seq` were recorded here.
    pub(super) fn to(of: &Snapshots, arrivals: &Arrivals, seq: u64, now: &Snapshot) -> Result<Option<Self>> {
        let (session, objects) = (&of.session, of.session.history());
        if !objects.is_pulled() {
            return Ok(None);
        }
        let mut found = session.find_back(seq, numbered_snapshot)?;
        if found.is_none() {
            found = session.find(seq + 1.., numbered_snapshot)?;
        }
        let Some((point_seq, point)) = found else { return Ok(None) };
        if !arrivals.has(point_seq) || objects.lacks_snapshot(&point.tree.0) {
            return Ok(None);
        }
        let pasts = pasts(of, arrivals, point_seq)?;
        let (base, note) = base(of, (point_seq, &point), now, &pasts)?;
        let options = DiffOptions { skip_line_counts: true, ..DiffOptions::default() };
        let (mut steps, mut unedited) = (Vec::new(), BTreeSet::new());
        for change in diff_trees(objects, Some(point.tree.0), now.kept().tree.0, &options)? {
            let (wanted, current) = (change.old, change.new);
            let (committed, past) = (lookup(objects, base, &change.path)?, pasts.get(&change.path));
            let is_source = |file| past.is_some_and(|past| past.sources.contains(&content(file)));
            let left_here = past.and_then(|past| past.left_here).filter(|file| is_source(*file));
            let is_wanted = match wanted.zip(current) {
                // Each machine has its own umask.
                Some((wanted, current)) if (wanted.hash, wanted.kind) == (current.hash, current.kind) => {
                    is_source(Some(current)) && (wanted.mode ^ current.mode) & EXECUTABLE != 0
                }
                // A file may be absent there only because it was not captured.
                _ if wanted.is_none() && past.is_none() => false,
                _ => content(wanted) != content(committed) || left_here.map(content) == Some(content(current)),
            };
            if !is_wanted {
                continue;
            }
            let mut from = left_here.unwrap_or(committed);
            if content(current) == content(committed) || is_source(current) {
                from = current;
                unedited.insert(change.path.clone());
            }
            steps.push(FileStep { change: Change { new: from, ..change }, owner: Owner::Ours });
        }
        Ok(Some(Self { root: point.root, steps, unedited, note }))
    }

    /// This clone's branch is not compared with the other's, nor its directory.
    pub(super) fn adopt(&self, moves: &mut [Move], arrivals: &Arrivals, now: &Snapshot) {
        for made in moves.iter_mut().filter(|made| arrivals.has(made.seq) && made.to.root == self.root) {
            (made.from, made.to) = (Checkout::of(now), Checkout::of(now));
        }
    }

    /// Steps are undone last to first, so these come before the session's own.
    pub(super) fn precede(&self, later: &mut Vec<FileStep>) {
        later.retain(|step| !self.unedited.contains(&step.change.path));
        later.splice(..0, self.steps.iter().cloned());
    }

    /// The usual reasons speak of undoing.
    pub(super) fn explain(self, plan: &mut Plan) {
        let brought: BTreeSet<_> = self.steps.iter().map(|step| &step.change.path).collect();
        let conflicts = plan.conflicts.iter_mut().map(|conflict| (&conflict.path, &mut conflict.reason));
        for (path, reason) in conflicts.chain(plan.untouched.iter_mut().map(|(path, reason)| (&*path, reason))) {
            if brought.contains(path) && matches!(reason, Reason::EditedSinceCreated | Reason::Recreated) {
                *reason = Reason::OwnVersion;
            }
        }
        plan.is_from_elsewhere = true;
        plan.notes.extend(self.note);
    }
}

fn numbered_snapshot(recorded: Recorded) -> Option<(u64, Snapshot)> {
    if let Event::Snapshot(snapshot) = recorded.event { Some((recorded.seq, snapshot)) } else { None }
}

fn content(file: Option<FileState>) -> Option<Hash> {
    file.map(|file| file.hash)
}

fn pasts(of: &Snapshots, arrivals: &Arrivals, point_seq: u64) -> Result<BTreeMap<RelPath, Past>> {
    let mut pasts = BTreeMap::<_, Past>::new();
    for made in moves_in(&of.session, 1..=point_seq)? {
        for FileStep { change, owner } in made.changes.files {
            let past = pasts.entry(change.path).or_default();
            match owner {
                Owner::Theirs => past.sources.clear(),
                Owner::Ours | Owner::Unsure => past.sources.extend([content(change.old), content(change.new)]),
            }
            if !arrivals.has(made.seq) {
                past.left_here = Some(change.new);
            }
        }
    }
    Ok(pasts)
}

/// The point's tree as it is without the work that this clone lacks, and what the user should know of that.
///
/// That is the session's latest commit which HEAD contains, or else the files that the session began with.
fn base(
    of: &Snapshots,
    (point_seq, point): (u64, &Snapshot),
    now: &Snapshot,
    pasts: &BTreeMap<RelPath, Past>,
) -> Result<(Hash, Option<String>)> {
    let (objects, mut heads, mut first) = (of.session.history(), Vec::new(), None);
    of.session.each(..=point_seq, |recorded| {
        if let Some((_, snapshot)) = numbered_snapshot(recorded)
            && !objects.lacks_snapshot(&snapshot.tree.0)
        {
            first.get_or_insert(snapshot.tree.0);
            heads.extend(snapshot.git_head);
        }
    })?;
    heads.dedup();
    let repository = Repository::at(&of.root, &of.options.git);
    let is_contained = |head: &&String| {
        let missing = repository.as_ref().and_then(|here| here.commits(now.git_head.as_deref(), head, None));
        missing.is_some_and(|missing| missing.is_empty())
    };
    let shared = heads.iter().rev().take(MAX_COMMITS_TRIED).find(is_contained);
    let mut note = None;
    if let Some(head) = point.git_head.as_ref().filter(|head| shared != Some(head)) {
        let branch = point.git_branch.as_ref().and_then(|name| name.spelled(|text| of.session.text(text).ok()));
        let branch = branch.map(|branch| format!(" of {branch}")).unwrap_or_default();
        note = Some(format!("the session was at commit {head:.7}{branch}, which HEAD lacks: check it out if you can"));
    }
    let Some(commit) = shared.and_then(|head| Commit::open(&of.root, head)) else {
        return Ok((first.unwrap_or(point.tree.0), note));
    };
    let options = DiffOptions { skip_line_counts: true, ..DiffOptions::default() };
    let mut paths: BTreeSet<_> = pasts.keys().cloned().collect();
    for Change { path, new, .. } in diff_trees(objects, None, point.tree.0, &options)? {
        if !commit.tracks(&path) || !new.is_some_and(|file| commit.has(&file.hash)) {
            paths.insert(path);
        }
    }
    let may_store = |content: &[u8]| {
        let text = String::from_utf8_lossy(content);
        of.secrets.scrub(&text) == text
    };
    Ok((commit.graft(objects, of.store.packs(), point.tree.0, &Vec::from_iter(paths), may_store)?, note))
}
