//! Taking snapshots: `walk` decides what belongs in one, `capture` stores it, and `node` keeps the result.

mod cache;
mod capture;
mod gaps;
mod ignores;
mod node;
mod options;
mod private;
mod survey;
mod walk;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use cache::StatCache;
use capture::Capture;
use gaps::Gaps;
pub use gaps::{SkipReason, Skipped};
use jar_hash::Hash;
use jar_journal::{Objects, Packs, Tree};
use node::Dir;
pub use options::Options;
pub use survey::Survey;
use walk::Walk;

use crate::git::DOT_GIT;
use crate::path::real_or_given;
use crate::tree::check_size;
use crate::{DiffOptions, Error, GitFacts, RelPath, Result, Unseen, diff_trees};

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
        }
    }

    /// Continues from a recorded snapshot, so that the ignored files it holds stay captured.
    pub fn seed(&mut self, objects: &dyn Objects, tree: Hash, unseen: Option<Hash>) -> Result<()> {
        self.pinned.extend(Unseen::load(objects, unseen)?.absent);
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
        self.private_secrets
            .extend(secrets.filter_map(|file| file.new).filter(|file| file.size > 0).map(|file| file.hash));
        Ok(())
    }

    /// The file that a write to `path` (absolute, or relative to the root) changes, if it is inside the root.
    fn resolve(&self, path: &Path) -> Option<RelPath> {
        RelPath::within(&self.root, &real_or_given(&self.root.join(path)))
    }

    /// Looks at the whole directory, and reads the files that changed.
    pub fn scan(&mut self) -> Result<Snapshot> {
        let _pin = self.pin()?;
        let generation = self.packs.generation()?;
        let mut capture = Capture::new(self);
        let load_cache = || if self.is_current { None } else { self.cache.load() };
        let (listing, persisted) = rayon::join(|| Walk::new(self).list(), load_cache);
        let (listing, is_crowded) = listing.map_err(Error::directory(&self.root))?;
        if persisted.as_ref().is_some_and(|(_, saved_in)| *saved_in != generation) {
            capture.checks_known_objects = true;
            self.cache.mark_outdated();
        }
        let known = persisted.as_ref().map(|(tree, _)| tree).or(self.is_current.then_some(&self.tree));
        let known = if known.map_or(Ok(false), |tree| self.is_stored(tree))? { known } else { None };
        let tree = capture.directory(&RelPath::default(), listing, known)?;

        self.is_current = false;
        (self.gaps, self.is_crowded) = (capture.take_gaps(), is_crowded);
        gaps::drop_nested_private(&mut self.gaps, &self.pinned);
        let previous = std::mem::replace(&mut self.tree, tree);
        self.pinned.extend(gaps::lost_in_unlisted_dirs(&self.gaps, &previous, &self.tree));
        let cost_bytes = capture.cost_bytes();
        let snapshot = self.finish(capture)?;
        self.cache.save_if_worthwhile(&self.tree, generation, cost_bytes);
        Ok(snapshot)
    }

    /// Rereads only `paths` (absolute, or relative to the root) and the files they link to. They are captured from
    /// now on even if ignored, so call this before a write too, to keep the old content. Paths outside the root or
    /// inside a `.git` are passed over. A first snapshot, or one that names a directory or an env or key file, is a
    /// whole scan.
    pub fn update(&mut self, paths: &[impl AsRef<Path>]) -> Result<Snapshot> {
        let _pin = self.pin()?;
        let (dirs, files): (Vec<_>, Vec<_>) = (paths.iter().flat_map(|path| self.touched_by(path.as_ref())))
            .partition(|path| fs::symlink_metadata(self.root.join(path.as_path())).is_ok_and(|found| found.is_dir()));
        self.pinned.extend(files.iter().cloned());
        let needs_rules = !dirs.is_empty() || files.iter().any(|path| self.options.is_secret(path));
        if !self.is_current || needs_rules || !self.root.is_dir() || !self.is_stored(&self.tree)? {
            return self.scan();
        }

        self.is_current = false;
        let capture = Capture::new(self);
        for path in &files {
            let found = Walk::new(self).file(path);
            let node = found.map(|found| capture.entry(path, found, None)).transpose()?.flatten();
            self.gaps.retain(|gap, _| !gap.starts_with(path));
            self.tree.set(&self.root, &path.names().collect::<Vec<_>>(), node);
        }
        self.gaps.extend(capture.take_gaps());
        self.finish(capture)
    }

    /// A tool may replace a link or write through it, so both ends count.
    fn touched_by(&self, path: &Path) -> BTreeSet<RelPath> {
        let link = path.parent().zip(path.file_name());
        let link = link.and_then(|(dir, name)| Some(self.resolve(dir)?.join(name.as_encoded_bytes())));
        let mut touched: BTreeSet<_> = link.into_iter().chain(self.resolve(path)).collect();
        touched.retain(|path| path.names().all(|name| name != DOT_GIT.as_bytes()));
        touched
    }

    /// Keeps `gc` away, and forgets what it removed earlier.
    fn pin(&self) -> Result<jar_journal::Pin> {
        let pin = self.packs.pin()?;
        self.packs.refresh()?;
        Ok(pin)
    }

    fn is_stored(&self, dir: &Dir) -> Result<bool> {
        Ok(dir.stored.map_or(Ok(false), |stored| self.packs.contains(&stored.whole))?)
    }

    fn finish(&mut self, capture: Capture) -> Result<Snapshot> {
        let writer = capture.writer;
        let stored = self.tree.store(&writer)?;
        let tree = stored.shared.map_or_else(|| writer.put(&Tree::default().encode()), Ok)?;
        let [unseen, whole_unseen] = gaps::unseen(&self.gaps, &self.pinned, &self.tree)
            .map(|list| (list != Unseen::default()).then(|| writer.put(&list.encode())).transpose());
        let (unseen, whole_unseen) = (unseen?, whole_unseen?);
        writer.commit()?;
        self.is_current = true;
        let private_secrets = self.gaps.keys().filter(|path| self.options.is_secret(path));
        self.private_secrets.extend(private_secrets.filter_map(|path| self.tree.private_content(path)));
        let crowded = self.is_crowded.then(|| Skipped { path: RelPath::default(), reason: SkipReason::TooManyFiles });
        let skipped = crowded.into_iter().chain(gaps::skipped(&self.gaps)).collect();
        let git = GitFacts::read(&self.root, &self.options.git);
        Ok(Snapshot { tree, unseen, whole: stored.whole, whole_unseen, git, skipped })
    }
}
