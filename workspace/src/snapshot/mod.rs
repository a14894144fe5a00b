//! Taking snapshots: `walk` decides what belongs in one, `capture` stores it, and `node` keeps the result.

mod cache;
mod capture;
mod gaps;
mod ignores;
mod node;
mod options;
mod survey;
mod walk;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jar_journal::{Hash, Objects, Packs};

use crate::git::DOT_GIT;
use crate::path::follow_links;
use crate::tree::check_size;
use crate::{Error, GitFacts, RelPath, Result, Unseen};
use cache::StatCache;
use capture::Capture;
use gaps::Gaps;
pub use gaps::{SkipReason, Skipped};
use node::Dir;
pub use options::Options;
pub use survey::Survey;
use walk::Walk;

/// A directory at one moment. Hold a [`jar_journal::Pin`] from before it is taken until its event is synced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub tree: Hash,
    /// An object that lists what is on disk but not in `tree`: see [`Unseen`]. Keep it wherever `tree` is kept.
    pub unseen: Option<Hash>,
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
    /// Paths to capture even though they are ignored and may not be in `tree`.
    pinned: BTreeSet<RelPath>,
    /// Whether `tree` came from this process and was stored whole, so that `update` can build on it.
    is_current: bool,
}

impl Snapshotter {
    /// Writes nothing and reads no file until the first snapshot.
    pub fn new(root: &Path, packs: Packs, cache_dir: &Path, options: Options) -> Self {
        let root = real_path(root);
        let own_dirs = options.excluded.iter().map(PathBuf::as_path).chain([cache_dir]);
        Self {
            excluded: own_dirs.filter_map(|dir| RelPath::within(&root, &real_path(dir))).collect(),
            cache: StatCache::new(cache_dir, &root, &options.secrets),
            root,
            packs,
            options,
            tree: Dir::default(),
            gaps: Gaps::new(),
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

    /// The file that a write to `path` (absolute, or relative to the root) changes, if it is inside the root.
    fn resolve(&self, path: &Path) -> Option<RelPath> {
        RelPath::within(&self.root, &follow_links(&self.root.join(path)))
    }

    /// Looks at the whole directory, and reads the files that changed.
    pub fn scan(&mut self) -> Result<Snapshot> {
        let _pin = self.pin()?;
        let generation = self.packs.generation()?;
        let mut capture = Capture::new(&self.root, &self.packs, &self.options);
        let load_cache = || if self.is_current { None } else { self.cache.load() };
        let (listing, persisted) = rayon::join(|| self.walk().list(), load_cache);
        let listing = listing.map_err(Error::directory(&self.root))?;
        if persisted.as_ref().is_some_and(|(_, saved_in)| *saved_in != generation) {
            capture.check_known_objects();
            self.cache.mark_outdated();
        }
        let known = persisted.as_ref().map(|(tree, _)| tree).or(self.is_current.then_some(&self.tree));
        let known = if known.map_or(Ok(false), |tree| self.is_stored(tree))? { known } else { None };
        let tree = capture.directory(&RelPath::default(), listing, known)?;

        self.is_current = false;
        self.gaps = capture.take_gaps();
        let previous = std::mem::replace(&mut self.tree, tree);
        self.pinned.extend(gaps::lost_in_unlisted_dirs(&self.gaps, &previous, &self.tree));
        let cost_bytes = capture.cost_bytes();
        let snapshot = self.finish(capture)?;
        self.cache.save_if_worthwhile(&self.tree, generation, cost_bytes);
        Ok(snapshot)
    }

    /// Rereads only `paths` (absolute, or relative to the root) and the files they link to. They are captured from
    /// now on even if ignored, so call this before a write too, to keep the old content. Paths outside the root or
    /// inside a `.git` are passed over. A first snapshot, or one that names a directory, is a whole scan.
    pub fn update(&mut self, paths: &[impl AsRef<Path>]) -> Result<Snapshot> {
        let _pin = self.pin()?;
        let (dirs, files): (Vec<_>, Vec<_>) = (paths.iter().flat_map(|path| self.touched_by(path.as_ref())))
            .partition(|path| fs::symlink_metadata(self.root.join(path.as_path())).is_ok_and(|found| found.is_dir()));
        self.pinned.extend(files.iter().cloned());
        if !self.is_current || !dirs.is_empty() || !self.root.is_dir() || !self.is_stored(&self.tree)? {
            return self.scan();
        }

        self.is_current = false;
        let capture = Capture::new(&self.root, &self.packs, &self.options);
        for path in &files {
            let found = self.walk().file(path);
            let node = found.map(|found| capture.entry(path, found, None)).transpose()?.flatten();
            self.gaps.retain(|gap, _| !gap.starts_with(path));
            self.tree.set(&path.names().collect::<Vec<_>>(), node);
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
        Ok(dir.hash.map_or(Ok(false), |hash| self.packs.contains(&hash))?)
    }

    fn walk(&self) -> Walk<'_> {
        Walk::new(&self.root, &self.options, &self.excluded, &self.tree, &self.pinned)
    }

    fn finish(&mut self, capture: Capture) -> Result<Snapshot> {
        let writer = capture.into_writer();
        let tree = self.tree.store(&writer)?;
        let unseen = gaps::unseen(&self.gaps, &self.pinned, &self.tree);
        let unseen = (!unseen.present.is_empty()).then(|| writer.put(&unseen.encode())).transpose()?;
        writer.commit()?;
        self.is_current = true;
        Ok(Snapshot { tree, unseen, git: GitFacts::read(&self.root), skipped: gaps::skipped(&self.gaps) })
    }
}

fn real_path(path: &Path) -> PathBuf {
    follow_links(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}
