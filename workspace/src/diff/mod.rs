//! What changed between two trees.

mod dirs;
mod lines;
mod renames;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

pub use dirs::{DirChange, diff_dirs};
use jar_hash::Hash;
use jar_journal::{EntryKind, Objects, TreeEntry};
pub(crate) use lines::{Line, Sign, aligned, is_binary, split};
pub use lines::{bare_lines, line_counts};

use crate::tree::{Guard, entries};
use crate::{FileState, RelPath, Result, Unseen};

/// One file that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: RelPath,
    /// `None` for an added file. After a rename, the state at `renamed_from`.
    pub old: Option<FileState>,
    /// `None` for a deleted file.
    pub new: Option<FileState>,
    pub renamed_from: Option<RelPath>,
    /// The file is new to the tree but was ignored or skipped before, so it may well have existed. Undoing must
    /// not delete it, and it has no line counts.
    pub revealed: bool,
    /// Either side is binary, so there are no line counts.
    pub binary: bool,
    pub added: u32,
    pub removed: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Renames {
    /// A rename is a deletion and an addition.
    #[default]
    Off,
    /// Pairs files with identical content, and then text files that share at least half of their content.
    Similar,
}

#[derive(Clone, Debug, Default)]
pub struct DiffOptions {
    /// Only these files and directories. `None` means the whole tree.
    pub paths: Option<Vec<RelPath>>,
    pub renames: Renames,
    /// What the older snapshot did not see. Such a file is marked [`Change::revealed`].
    pub unseen_before: Unseen,
    /// What the newer snapshot did not see. Such a file is left out, since it was not deleted.
    pub unseen_after: Unseen,
    /// Leaves `binary`, `added` and `removed` unset, which saves reading the files.
    pub skip_line_counts: bool,
}

/// Compares two trees as they are, in path order. With `from` as `None`, every file is added.
///
/// To compare snapshots, put their [`Unseen`] lists in `options`, or a file that became skipped looks deleted.
pub fn diff_trees(objects: &dyn Objects, from: Option<Hash>, to: Hash, options: &DiffOptions) -> Result<Vec<Change>> {
    let (wanted, guard) = (options.paths.as_deref().map(Wanted::of), Guard::of(from.into_iter().chain([to])));
    let mut comparison = Comparison { objects, options, wanted, changes: Vec::new(), guard };
    comparison.directories(&RelPath::default(), from, Some(to))?;
    let mut changes = comparison.changes;
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    renames::pair(objects, &mut changes, options.renames)?;
    if !options.skip_line_counts {
        changes.iter_mut().filter(|change| !change.revealed).try_for_each(|change| lines::count(objects, change))?;
    }
    Ok(changes)
}

/// The paths to which a comparison is limited. They may be very many.
struct Wanted<'a> {
    named: HashSet<&'a Path>,
    above: HashSet<&'a Path>,
}

impl<'a> Wanted<'a> {
    fn of(paths: &'a [RelPath]) -> Self {
        let named = HashSet::<_>::from_iter(paths.iter().map(RelPath::as_path));
        let parents = HashSet::<_>::from_iter(paths.iter().filter_map(|path| path.as_path().parent()));
        Self { named, above: parents.into_iter().flat_map(Path::ancestors).collect() }
    }

    fn covers(&self, path: &RelPath) -> bool {
        path.as_path().ancestors().any(|above| self.named.contains(above))
    }
}

struct Comparison<'a> {
    wanted: Option<Wanted<'a>>,
    objects: &'a dyn Objects,
    options: &'a DiffOptions,
    changes: Vec<Change>,
    guard: Guard,
}

impl Comparison<'_> {
    fn directories(&mut self, dir: &RelPath, old: Option<Hash>, new: Option<Hash>) -> Result<()> {
        let is_wanted = |wanted: &Wanted<'_>| wanted.above.contains(dir.as_path()) || wanted.covers(dir);
        if old == new || !self.wanted.as_ref().is_none_or(is_wanted) {
            return Ok(());
        }
        let list = |tree: Option<Hash>| tree.map_or(Ok(Vec::new()), |tree| entries(self.objects, tree, dir));
        let sides = [list(old)?, list(new)?];
        let mut by_name: BTreeMap<&[u8], [Option<&TreeEntry>; 2]> = BTreeMap::new();
        for (side, entries) in sides.iter().enumerate() {
            for entry in entries {
                by_name.entry(&entry.name).or_default()[side] = Some(entry);
            }
        }
        self.guard.visit(self.objects, by_name.len())?;
        let subtree = |entry: &TreeEntry| (entry.kind == EntryKind::Dir).then_some(entry.hash);
        for (name, [old, new]) in by_name.into_iter().filter(|(_, [old, new])| old != new) {
            let path = dir.join(name);
            self.directories(&path, old.and_then(subtree), new.and_then(subtree))?;
            self.files(path, old.and_then(FileState::of), new.and_then(FileState::of));
        }
        Ok(())
    }

    fn files(&mut self, path: RelPath, old: Option<FileState>, new: Option<FileState>) {
        let hidden = new.is_none() && self.options.unseen_after.covers(&path);
        if old == new || hidden || self.wanted.as_ref().is_some_and(|wanted| !wanted.covers(&path)) {
            return;
        }
        let revealed = old.is_none() && self.options.unseen_before.covers(&path);
        self.changes.push(Change { path, old, new, renamed_from: None, revealed, binary: false, added: 0, removed: 0 });
    }
}
