//! What a call would change that its snapshot does not hold.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jar_events::diff::{Skipped, Snapshot};
use jar_events::permissions::Stake;
use jar_hash::Hash;
use jar_journal::Objects;
use jar_reducers::State;
use jar_reducers::rules::permissions::hazards::{self, Act, How};
use jar_reducers::tools::args::HostCall;
use jar_session::Result;
use jar_session::changes::unseen;
use jar_workspace::{Commit, GitDirs, RelPath, Unseen, is_build_output, lookup};

use super::places::{DOT_GIT, Places, shown, with_real_parent};
use super::reach::Reach;
use crate::Workplace;
use crate::platform::{entries, real_path};
use crate::tools::{self, Context};

/// A card names no more than this.
const MAX_NAMED: usize = 12;

/// `snapshot` is the one that `call` waits for, and `state` has not applied it yet.
pub(crate) fn at_stake(
    place: &Workplace,
    context: &Context,
    objects: &dyn Objects,
    state: &State,
    snapshot: &Snapshot,
    call: &HostCall,
) -> Result<Vec<Stake>> {
    let hazards = call.command().map(|line| hazards::of_line(state, line)).unwrap_or_default();
    if hazards.is_empty() && call.written_path().is_none() {
        return Ok(Vec::new());
    }
    let (project, programs) = (&place.project, &place.programs());
    let (root, home) = (project.root.as_path(), context.home.as_deref());
    let mut survey = Survey {
        root,
        places: Places::of(&place.locks.watches.tops(root), home),
        objects,
        tree: snapshot.kept().tree.0,
        unseen: unseen(objects, snapshot.kept())?,
        skipped: snapshot.skipped.as_deref().unwrap_or(&state.diff.skipped),
        found: BTreeSet::new(),
        moved: Vec::new(),
    };
    if let Some(path) = call.written_path() {
        survey.touch(&tools::resolve(context, path), How::Overwrite)?;
    }
    let start = Reach { programs, git: &project.git, home, cancel: &context.cancel, directory: context.cwd.clone() };
    for hazard in &hazards {
        for directory in start.paths(&hazard.directory) {
            survey.act(&Reach { directory, ..start }, &hazard.act)?;
        }
    }
    let mut stakes = Vec::from_iter(survey.found);
    if state.as_worker.is_some() && !stakes.is_empty() {
        spare_committed_copies(root, &mut stakes);
    }
    if let more @ 1.. = stakes.len().saturating_sub(MAX_NAMED) {
        stakes.truncate(MAX_NAMED);
        stakes.push(Stake::More(more as u64));
    }
    Ok(stakes)
}

/// A worker's worktree got such files from the commit, which still has them.
fn spare_committed_copies(root: &Path, stakes: &mut Vec<Stake>) {
    let Some(head) = Commit::open(root, "HEAD") else { return };
    let is_tracked = |path: &str| path.parse().is_ok_and(|path| head.tracks(&path));
    stakes.retain(|stake| !matches!(stake, Stake::Unrecorded { path, .. } if is_tracked(path)));
}

struct Survey<'a> {
    root: &'a Path,
    places: Places,
    objects: &'a dyn Objects,
    /// With the private files.
    tree: Hash,
    unseen: Unseen,
    skipped: &'a [Skipped],
    found: BTreeSet<Stake>,
    /// Where the line has moved something so far, and from where. The disk still has it in its old place.
    moved: Vec<(PathBuf, PathBuf)>,
}

impl Survey<'_> {
    fn act(&mut self, reach: &Reach<'_>, act: &Act) -> Result<()> {
        let reached = match act {
            Act::Touch(targets, how) => reach.targets(targets).into_iter().map(|path| (path, *how)).collect(),
            Act::Transfer(transfer) => {
                let mut reached = reach.replaced(transfer);
                // No restore fetches what has left the project.
                let is_outside = |path: &PathBuf| real_path(path).is_ok_and(|real| !real.starts_with(self.root));
                if transfer.moves && reach.paths(&transfer.target).iter().any(is_outside) {
                    let sources = transfer.sources.iter().flat_map(|source| reach.paths(source));
                    reached.extend(sources.map(|source| (source, How::Remove)));
                } else if let (true, Some(target)) = (transfer.moves, reach.paths(&transfer.target).pop()) {
                    for source in transfer.sources.iter().flat_map(|source| reach.paths(source)) {
                        let name = source.file_name().filter(|_| target.is_dir()).unwrap_or_default();
                        self.moved.push((target.join(name), source));
                    }
                }
                reached
            }
            Act::DeleteBranches(names) => {
                if self.is_in_own_repository(&reach.directory) && reach.has_commits_only_on(names) {
                    self.found.insert(Stake::History("git branch -D".into()));
                }
                Vec::new()
            }
            Act::OnRepository(_) if !self.is_in_own_repository(&reach.directory) => Vec::new(),
            Act::OnRepository(stake) | Act::Anywhere(stake) => {
                self.found.insert(stake.clone());
                Vec::new()
            }
        };
        for (path, how) in reached {
            self.touch(&path, how)?;
            for (target, source) in self.moved.clone() {
                if matches!(act, Act::Touch(..)) && target.starts_with(&path) {
                    self.touch(&source, how)?;
                }
            }
        }
        Ok(())
    }

    /// Another worktree of the project's repository counts, wherever it is.
    fn is_in_own_repository(&self, directory: &Path) -> bool {
        let real = jar_workspace::real_or_given(directory);
        let around = real.ancestors().find_map(GitDirs::of);
        self.is_own(&real) || around.is_some_and(|dirs| self.is_own(&dirs.common))
    }

    fn is_own(&self, path: &Path) -> bool {
        path.starts_with(self.root) || path.ancestors().any(|above| self.places.git_directories.contains(above))
    }

    fn touch(&mut self, named: &Path, how: How) -> Result<()> {
        let entry = with_real_parent(named);
        let follows_link = matches!(how, How::Overwrite | How::Amend) || named.to_string_lossy().ends_with('/');
        let path = if follows_link { real_path(named).unwrap_or_else(|_| entry.clone()) } else { entry.clone() };
        let is_directory = path.is_dir() && !path.is_symlink();
        let takes_all_below = is_directory && matches!(how, How::Remove | How::MoveAway);
        if is_directory && !takes_all_below {
            return Ok(());
        }
        let is_repository = path.ends_with(DOT_GIT) && is_directory;
        for path in [&entry, &path] {
            let is_known = self.is_own(path) || self.places.git_directory_of(path).is_none();
            if is_known && how != How::Revert && self.places.decides_programs(path) {
                self.found.insert(Stake::GitProgram(shown(self.root, path)));
            }
        }
        if takes_all_below && !is_repository {
            let below = |hook: &PathBuf| hook.starts_with(&path) && self.places.git_directory_of(hook).is_none();
            let hooks: Vec<_> = self.places.hooks().into_iter().filter(below).collect();
            self.found.extend(hooks.iter().map(|hook| Stake::GitProgram(shown(self.root, hook))));
        }
        if how == How::Amend || path.symlink_metadata().is_err() {
            return Ok(());
        }
        match self.places.git_directory_of(&path) {
            Some(directory) => {
                let is_history =
                    !is_scratch(directory, &path) && (is_repository || !self.places.decides_programs(&path));
                if self.is_own(&path) && is_history {
                    self.found.insert(Stake::GitData(shown(self.root, directory)));
                }
                Ok(())
            }
            None if how == How::MoveAway => Ok(()),
            None if self.root.starts_with(&path) => self.remove(self.root.to_owned()),
            None if path.starts_with(self.root) => self.remove(path),
            None => Ok(()),
        }
    }

    /// Notes the repositories at or below `top`, and the outermost paths with files that the snapshot lacks.
    fn remove(&mut self, top: PathBuf) -> Result<()> {
        let is_built = |path: &Path| path.ancestors().take_while(|above| *above != self.root).any(is_build_output);
        // Each with the path above it that stands for it on the card.
        let mut pending: Vec<(PathBuf, Option<RelPath>)> = vec![(top, None)];
        let mut lost = BTreeSet::new();
        while let Some((path, above)) = pending.pop() {
            let (Some(inside), Ok(metadata)) = (RelPath::within(self.root, &path), path.symlink_metadata()) else {
                continue;
            };
            let is_unseen = self.unseen.covers(&inside);
            if path.ends_with(DOT_GIT) {
                // A submodule's or a worktree's history lies elsewhere.
                let has_history = || entries(&path.join("objects")).iter().any(|below| !entries(below).is_empty());
                if (metadata.is_dir() && has_history()) || path.parent() == Some(self.root) {
                    self.found.insert(Stake::GitData(shown(self.root, &path)));
                }
            } else if is_unseen && is_built(&path) {
                continue;
            } else if metadata.is_dir() {
                let above = if is_unseen && !inside.is_root() { above.or(Some(inside)) } else { above };
                pending.extend(entries(&path).into_iter().map(|entry| (entry, above.clone())));
            } else if is_unseen && metadata.is_file() && metadata.len() > 0 {
                let named = above.unwrap_or_else(|| inside.clone());
                if !lost.contains(&named) && lookup(self.objects, self.tree, &inside)?.is_none() {
                    lost.insert(named);
                }
            }
        }
        for path in lost {
            self.found.insert(Stake::Unrecorded { reason: self.why_unrecorded(&path), path: path.to_string() });
        }
        Ok(())
    }

    fn why_unrecorded(&self, path: &RelPath) -> String {
        let covers = |skipped: &&Skipped| skipped.path.parse().is_ok_and(|above| path.starts_with(&above));
        match self.skipped.iter().rfind(covers) {
            Some(skipped) if skipped.path == "." => "snapshots hold only a part of this project".into(),
            Some(skipped) => skipped.reason.clone(),
            None => "ignored files and directories are kept only while they are small".into(),
        }
    }
}

/// Locks, messages and the like, which hold no history.
fn is_scratch(git_directory: &Path, path: &Path) -> bool {
    let inside = path.strip_prefix(git_directory).unwrap_or(path).to_string_lossy();
    [".lock", ".sample", "MSG", "FETCH_HEAD", "gc.log", "gc.pid"].iter().any(|end| inside.ends_with(end))
        || ["info/", "description", "unapproved"].iter().any(|start| inside.starts_with(start))
}
