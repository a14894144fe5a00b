//! The directories of a project that may be the tops of repositories.
//!
//! They are asked for around every command. In a large project the search is repeated only after a notification.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jar_journal::locked;
use jar_workspace::{Notifications, RelPath, Watched, is_build_output};

use super::places::{DOT_GIT, directories};
use crate::platform::watch;

/// Nested repositories are looked for only near the top.
const MAX_LISTINGS: usize = 200;
const MAX_PENDING: usize = 2000;
const MAX_DEPTH: usize = 3;
/// A search of fewer directories is simply repeated.
const MIN_WATCHED: usize = 50;

pub(super) struct Tops {
    /// A real path.
    pub root: PathBuf,
    last: Mutex<Search>,
}

#[derive(Default)]
struct Search {
    tops: Vec<PathBuf>,
    visited: BTreeSet<PathBuf>,
    /// Of all that was visited.
    notifications: Option<Box<dyn Notifications>>,
    is_unwatchable: bool,
}

impl Tops {
    pub(super) fn of(root: &Path) -> Self {
        Self { root: root.to_owned(), last: Mutex::default() }
    }

    /// The outermost come first.
    pub(super) fn list(&self) -> Vec<PathBuf> {
        let mut last = locked(&self.last);
        match last.notifications.as_mut().and_then(|notifications| notifications.changed()) {
            Some(changed) if !changed.iter().any(|path| last.depends_on(&self.root, path)) => return last.tops.clone(),
            Some(_) => {}
            None => {
                let is_worth_it = last.visited.len() >= MIN_WATCHED && !last.is_unwatchable;
                last.notifications = if is_worth_it { watch::of_names(&self.root) } else { None };
            }
        }
        last.repeat(&self.root);
        last.tops.clone()
    }
}

impl Search {
    fn depends_on(&self, root: &Path, changed: &RelPath) -> bool {
        let (path, is_in_reach) = (root.join(changed.as_path()), changed.as_path().iter().count() <= MAX_DEPTH);
        path.ends_with(DOT_GIT) || self.visited.contains(&path) || (is_in_reach && is_searched(&path) && path.is_dir())
    }

    fn repeat(&mut self, root: &Path) {
        (self.tops, self.visited) = Default::default();
        let (mut pending, mut listings) = (VecDeque::from([(root.to_owned(), 0)]), 0);
        while let Some((top, depth)) = pending.pop_front() {
            let watching = self.notifications.as_ref().zip(RelPath::within(root, &top));
            let watched = watching.map(|(notifications, dir)| notifications.watch(&dir));
            if watched == Some(Watched::Impossible) {
                (self.notifications, self.is_unwatchable) = (None, true);
            }
            if watched == Some(Watched::OutOfReach) || top.join(DOT_GIT).symlink_metadata().is_ok() {
                self.tops.push(top.clone());
            }
            if depth < MAX_DEPTH && listings < MAX_LISTINGS {
                listings += 1;
                let below = directories(&top).into_iter().filter(|path| is_searched(path));
                pending.extend(below.map(|path| (path, depth + 1)));
                pending.truncate(MAX_PENDING);
            }
            self.visited.insert(top);
        }
    }
}

fn is_searched(directory: &Path) -> bool {
    !directory.ends_with(DOT_GIT) && !is_build_output(directory)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_repository_is_found_as_soon_as_it_is_made_moved_or_removed() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        for number in 0..MIN_WATCHED {
            fs::create_dir_all(root.join(format!("{number}/b/c"))).unwrap();
        }
        let tops = Tops::of(&root);
        let expect = |names: &[&str]| assert_eq!(tops.list(), Vec::from_iter(names.iter().map(|name| root.join(name))));
        expect(&[]);
        expect(&[]);
        fs::create_dir(root.join("7/b/c/.git")).unwrap();
        expect(&["7/b/c"]);
        fs::create_dir_all(root.join("new/.git")).unwrap();
        expect(&["new", "7/b/c"]);
        fs::rename(root.join("7/b"), root.join("moved")).unwrap();
        expect(&["new", "moved/c"]);
        fs::remove_dir(root.join("moved/c/.git")).unwrap();
        expect(&["new"]);
    }
}
