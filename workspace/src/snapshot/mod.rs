//! Taking snapshots: `walk` decides what belongs in one, `capture` stores it, and `node` keeps the result.
//!
//! With notifications, a `follower` says where the next walk must go.

mod cache;
mod capture;
mod changed;
mod follower;
mod gaps;
mod ignores;
mod node;
mod options;
mod polled;
mod private;
mod recheck;
mod scan;
mod sources;
mod survey;
mod trail;
mod walk;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use cache::StatCache;
use capture::Capture;
use changed::take_below;
use follower::Follower;
use gaps::{Gap, Gaps};
pub use gaps::{SkipReason, Skipped};
use jar_hash::Hash;
use jar_journal::{Objects, Packs, Tree};
use node::{Dir, Node};
pub use options::Options;
use rayon::prelude::*;
pub use survey::Survey;
use walk::Walk;

use crate::git::DOT_GIT;
use crate::path::real_or_given;
use crate::tree::check_size;
use crate::{DiffOptions, GitFacts, Look, RelPath, Result, Unseen, Watching, diff_trees};

/// A directory at one moment. Hold a [`jar_journal::Pin`] from before it is taken until its event is synced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The files that diffs, exports and models may see.
    pub tree: Hash,
    /// An object that lists what is on disk but not in `tree`: see [`Unseen`]. Keep it wherever `tree` is kept.
    pub unseen: Option<Hash>,
    /// `tree` with the private files, empty directories and directory modes. It is for restores alone.
    pub whole: Hash,
    /// Like `unseen`, for `whole`.
    pub whole_unseen: Option<Hash>,
    pub git: GitFacts,
    /// What the user should hear about, in path order. Ignored paths are not among them.
    pub skipped: Vec<Skipped>,
}

/// Takes the snapshots of one directory. A file that it has captured stays captured, whatever becomes ignored.
pub struct Snapshotter {
    root: PathBuf,
    packs: Packs,
    options: Options,
    excluded: Vec<RelPath>,
    cache: StatCache,
    /// The last snapshot, or the seed.
    tree: Dir,
    gaps: Gaps,
    is_crowded: bool,
    /// The contents of the private env and key files.
    private_secrets: HashSet<Hash>,
    /// Paths to capture even though they are ignored and may not be in `tree`.
    pinned: BTreeSet<RelPath>,
    /// Whether `tree` came from this process and was stored whole, so that `update` can build on it.
    is_current: bool,
    /// Of the store, at the last snapshot.
    generation: Option<Hash>,
    /// `None` once they may have changed.
    lists: Option<Lists>,
    /// `None` unless notifications are wanted, and once they have proved impossible.
    watching: Option<Watching>,
    /// Going by the last whole scan.
    is_worth_watching: Option<bool>,
    follower: Option<Follower>,
    look: Look,
    newly_linked: Vec<RelPath>,
}

/// What a snapshot says of its gaps. There can be thousands, and most snapshots change none.
#[derive(Clone)]
struct Lists {
    unseen: Option<Hash>,
    whole_unseen: Option<Hash>,
    skipped: Vec<Skipped>,
}

impl Snapshotter {
    /// Writes nothing and reads no file until the first snapshot.
    pub fn new(root: &Path, packs: Packs, cache_dir: &Path, options: Options) -> Self {
        let root = real_or_given(root);
        let own_dirs = options.excluded.iter().map(PathBuf::as_path).chain([cache_dir]);
        Self {
            excluded: own_dirs.filter_map(|dir| RelPath::within(&root, &real_or_given(dir))).collect(),
            cache: StatCache::new(cache_dir, &root, &options.secrets),
            root,
            packs,
            options,
            tree: Dir::default(),
            gaps: Gaps::new(),
            is_crowded: false,
            private_secrets: HashSet::new(),
            pinned: BTreeSet::new(),
            is_current: false,
            generation: None,
            lists: None,
            watching: None,
            is_worth_watching: None,
            follower: None,
            look: Look::Unwatched,
            newly_linked: Vec::new(),
        }
    }

    /// For one that lives long. Its scans give the same snapshots, but look only at what may have changed.
    pub fn watching(self, watching: Watching) -> Self {
        Self { watching: Some(watching), ..self }
    }

    /// Of the last snapshot.
    pub fn file_count(&self) -> u64 {
        self.tree.shared_size().files
    }

    pub fn last_look(&self) -> Look {
        self.look
    }

    /// The files that the last scan found to have gained a name unannounced. Earlier scans missed any write through it.
    pub fn take_newly_linked(&mut self) -> Vec<RelPath> {
        std::mem::take(&mut self.newly_linked)
    }

    /// Continues from a recorded snapshot, so that the ignored files it holds stay captured. Its own last costs nothing.
    pub fn seed(&mut self, objects: &dyn Objects, tree: Hash, unseen: Option<Hash>) -> Result<()> {
        let last = self.tree.stored.and_then(|stored| stored.shared).zip(self.lists.as_ref().map(|lists| lists.unseen));
        if self.is_current && last == Some((tree, unseen)) {
            return Ok(());
        }
        self.pinned.extend(Unseen::load(objects, unseen)?.absent.iter().cloned());
        check_size(objects, tree)?;
        self.tree = Dir::load(objects, tree, &RelPath::default())?;
        self.is_current = false;
        Ok(())
    }

    /// Continues from the whole tree that went with the seed.
    pub fn seed_private(&mut self, objects: &dyn Objects, tree: Hash, whole: Hash) -> Result<()> {
        let options = DiffOptions { skip_line_counts: true, ..DiffOptions::default() };
        let private = diff_trees(objects, Some(tree), whole, &options)?;
        let secrets = private.iter().filter(|file| self.options.is_secret(&file.path));
        let contents = secrets.filter_map(|file| file.new).filter(|file| file.size > 0).map(|file| file.hash);
        self.learn_secrets(contents.collect());
        Ok(())
    }

    /// Continues from the paths that the seed lacked because they were ignored, so that they stay private.
    pub fn seed_ignored(&mut self, paths: impl IntoIterator<Item = RelPath>) {
        self.gaps.extend(paths.into_iter().map(|path| (path, Gap::Private)));
    }

    /// The file that a write to `path` (absolute, or relative to the root) changes, if it is inside the root.
    fn resolve(&self, path: &Path) -> Option<RelPath> {
        RelPath::within(&self.root, &real_or_given(&self.root.join(path)))
    }

    /// Rereads only `paths` (absolute, or relative to the root) and the files they link to. They are captured from
    /// now on even if ignored, so call this before a write too, to keep the old content. Paths outside the root or
    /// inside a `.git` are passed over. A first snapshot, or one that names a directory or an env or key file, is a
    /// scan.
    pub fn update(&mut self, paths: &[impl AsRef<Path>]) -> Result<Snapshot> {
        let (_pin, generation) = self.begin()?;
        let (dirs, files): (Vec<_>, Vec<_>) = self.touched_by(paths).into_iter().partition(|(_, is_dir)| *is_dir);
        let files = Vec::from_iter(files.into_iter().map(|(path, _)| path));
        self.pinned.extend(files.iter().cloned());
        self.mark(&files);
        let needs_rules = !dirs.is_empty() || files.iter().any(|path| self.options.is_secret(path));
        if !self.is_current || needs_rules || !self.root.is_dir() || !self.is_stored(&self.tree)? {
            return self.scan();
        }

        let (capture, walk) = (Capture::new(self), Walk::new(self));
        let read = |path: &RelPath| walk.file(path).map_or(Ok(None), |found| capture.entry(path, found, None));
        let nodes: Vec<Option<Node>> = files.par_iter().map(read).collect::<Result<_>>()?;
        self.is_current = false;
        for (path, node) in files.iter().zip(nodes) {
            self.tree.set(&self.root, &path.names().collect::<Vec<_>>(), node);
        }
        self.replace_gaps(&files, capture.take_gaps());
        self.look = Look::Partial;
        self.finish(capture, generation)
    }

    /// A tool may replace a link or write through it, so both ends count. Each with whether it is a directory.
    fn touched_by(&self, paths: &[impl AsRef<Path>]) -> Vec<(RelPath, bool)> {
        let kind = |path: &RelPath| fs::symlink_metadata(self.root.join(path.as_path())).map(|found| found.file_type());
        let (mut parents, mut touched) = (HashMap::new(), Vec::new());
        for path in paths.iter().map(AsRef::<Path>::as_ref) {
            let entry = path.parent().zip(path.file_name()).and_then(|(dir, name)| {
                let dir = parents.entry(dir).or_insert_with(|| self.resolve(dir)).as_ref()?;
                Some(dir.join(name.as_encoded_bytes()))
            });
            let entry_kind = entry.as_ref().and_then(|entry| kind(entry).ok());
            if (entry.is_none() || entry_kind.is_some_and(|kind| kind.is_symlink()))
                && let Some(target) = self.resolve(path)
            {
                let is_dir = kind(&target).is_ok_and(|kind| kind.is_dir());
                touched.push((target, is_dir));
            }
            touched.extend(entry.map(|entry| (entry, entry_kind.is_some_and(|kind| kind.is_dir()))));
        }
        touched.retain(|(path, _)| path.names().all(|name| name != DOT_GIT.as_bytes()));
        touched
    }

    /// Keeps `gc` away, and forgets what it removed earlier. With the store's generation.
    fn begin(&mut self) -> Result<(jar_journal::Pin, Hash)> {
        let pin = self.packs.pin()?;
        self.packs.refresh()?;
        let generation = self.packs.generation()?;
        if self.generation.replace(generation) != Some(generation) {
            (self.lists, self.follower) = (None, None);
        }
        Ok((pin, generation))
    }

    /// Has the next scan look at these, whatever the notifications say.
    fn mark<'a>(&mut self, paths: impl IntoIterator<Item = &'a RelPath>) {
        if let Some(follower) = &mut self.follower {
            follower.mark(paths);
        }
    }

    /// `found` are now all the gaps at and below `tops`. `tree` and `pinned` are up to date.
    fn replace_gaps(&mut self, tops: &[RelPath], found: Gaps) {
        let old: Gaps = tops.iter().flat_map(|top| take_below(&mut self.gaps, top)).collect();
        // The lists also say which pinned paths below a gap are absent.
        let is_below_gap = |top: &RelPath| top.ancestors().skip(1).any(|above| self.gaps.contains_key(&above));
        let has_pinned_below =
            |gap: &RelPath| self.pinned.range(gap.join(b"")..).next().is_some_and(|path| path.starts_with(gap));
        if old != found || tops.iter().any(is_below_gap) || found.keys().any(has_pinned_below) {
            self.lists = None;
        }
        let secrets = found.keys().filter(|path| self.options.is_secret(path));
        self.learn_secrets(secrets.filter_map(|path| self.tree.private_content(path)).collect());
        // Nothing announces the end of a passing fault.
        let unreadable = found.iter().filter(|(_, gap)| matches!(gap, Gap::Skipped(SkipReason::Unreadable, _)));
        self.mark(unreadable.map(|(path, _)| path));
        self.gaps.extend(found);
    }

    /// The next scan makes their copies private.
    fn learn_secrets(&mut self, mut contents: HashSet<Hash>) {
        contents.retain(|hash| self.private_secrets.insert(*hash));
        if !contents.is_empty() && self.follower.is_some() {
            let mut copies = Vec::new();
            self.tree.collect_holders(&RelPath::default(), &contents, &mut copies);
            self.mark(&copies);
        }
    }

    fn finish(&mut self, capture: Capture, generation: Hash) -> Result<Snapshot> {
        let (cost_bytes, writer) = (capture.cost_bytes(), capture.writer);
        let stored = self.tree.store(&writer)?;
        let tree = stored.shared.map_or_else(|| writer.put(&Tree::default().encode()), Ok)?;
        let lists = match self.lists.take() {
            Some(lists) => lists,
            None => {
                let [unseen, whole_unseen] = gaps::unseen(&self.gaps, &self.pinned, &self.tree)
                    .map(|list| (list != Unseen::default()).then(|| writer.put(&list.encode())).transpose());
                Lists { unseen: unseen?, whole_unseen: whole_unseen?, skipped: gaps::skipped(&self.gaps).collect() }
            }
        };
        writer.commit()?;
        self.is_current = true;
        self.cache.save_if_worthwhile(&self.tree, generation, cost_bytes);
        let Lists { unseen, whole_unseen, skipped } = self.lists.insert(lists).clone();
        let crowded = self.is_crowded.then(|| Skipped { path: RelPath::default(), reason: SkipReason::TooManyFiles });
        let skipped = crowded.into_iter().chain(skipped).collect();
        let git = GitFacts::read(&self.root, &self.options.git);
        Ok(Snapshot { tree, unseen, whole: stored.whole, whole_unseen, git, skipped })
    }
}
