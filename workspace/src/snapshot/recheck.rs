//! The net below notifications: in spare time, every captured file is compared with the disk.
//!
//! It finds what no system announces, which is a write through a hard link that was made out of sight.

use std::time::{Duration, Instant};

use super::Snapshotter;
use super::node::{Node, Stat};
use crate::RelPath;

impl Snapshotter {
    /// Makes the next scan a whole one.
    pub fn look_everywhere(&mut self) {
        self.mark([&RelPath::default()]);
    }

    /// True if snapshots have relied on notifications for `period`. Then call [`Self::recheck_next`] while it is true.
    pub fn begin_recheck(&mut self, period: Duration) -> bool {
        match &mut self.follower {
            Some(follower) if follower.checked.elapsed() >= period => {
                (follower.unchecked, follower.checked) = (vec![RelPath::default()], Instant::now());
                true
            }
            _ => false,
        }
    }

    /// Looks at one directory. What differs is in the next scan.
    pub fn recheck_next(&mut self) -> bool {
        let Some(follower) = &mut self.follower else { return false };
        let Some(dir) = follower.unchecked.pop() else { return false };
        for (name, node) in self.tree.dir_at(&dir).into_iter().flat_map(|found| &found.entries) {
            let path = dir.join(name);
            let on_disk = || self.root.join(path.as_path()).symlink_metadata().ok().map(|found| Stat::of(&found));
            match node {
                Node::Dir(_) => follower.unchecked.push(path),
                Node::Leaf(leaf) if leaf.settled.is_none() || leaf.settled != on_disk() => follower.mark([&path]),
                Node::Leaf(_) => {}
            }
        }
        true
    }
}
