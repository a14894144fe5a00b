//! The files that can change with no notification, and so are looked at each time.
//!
//! One that is open can be written through a mapping, and one with several names under a name that is not watched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jar_journal::limits::MAX_POLLED_OPEN_FILES;
use rayon::prelude::*;

use super::node::{Stat, now_ns};
use super::trail::Sighting;
use crate::git::DOT_GIT;
use crate::{Notifications, RelPath};

/// Fewer are not worth waking another thread for.
const MIN_FILES_PER_THREAD: usize = 512;

pub(super) struct Polled {
    files: BTreeMap<RelPath, File>,
    /// How many have joined since the system was last asked what is really open. `None` until it has been.
    unconfirmed: Option<usize>,
}

#[derive(Default)]
struct File {
    /// While it looks like this, it is as it was when it was last reported.
    settled: Option<Stat>,
    link: Option<u64>,
    is_gone: bool,
}

impl Polled {
    /// After a whole walk, which began at `started_ns`.
    pub(super) fn new(met: Vec<(RelPath, Sighting)>, started_ns: i64) -> Self {
        let mut polled = Self { files: BTreeMap::new(), unconfirmed: None };
        polled.add(met, started_ns);
        polled
    }

    /// The files that have gained a name. The other may be anywhere in the project, and is not polled yet.
    pub(super) fn newly_linked(&self, met: &[(RelPath, Sighting)]) -> Vec<RelPath> {
        let known_link = |path: &RelPath| self.files.get(path).and_then(|file| file.link);
        let linked = met.iter().filter(|(path, sighting)| sighting.link.is_some() && sighting.link != known_link(path));
        linked.map(|(path, _)| path.clone()).collect()
    }

    /// They may have been opened before their directory was watched, or under another name.
    pub(super) fn add(&mut self, met: Vec<(RelPath, Sighting)>, started_ns: i64) {
        let before = self.files.len();
        for (path, Sighting { stat, link }) in met {
            let file = self.files.entry(path).or_default();
            file.settled = stat.is_settled(started_ns).then_some(stat);
            file.link = link.or(file.link);
        }
        self.unconfirmed = self.unconfirmed.map(|count| count + self.files.len() - before);
    }

    /// Ask before [`Notifications::changed`]: a file that is closed in between is then in that answer.
    pub(super) fn changed(&mut self, root: &Path, notifications: &mut dyn Notifications) -> Vec<RelPath> {
        let mut opened = notifications.opened();
        if let Some(opened) = &mut opened {
            opened.retain(|path| !self.files.contains_key(path));
        }
        let unconfirmed = self.unconfirmed.zip(opened.as_ref()).map(|(count, opened)| count + opened.len());
        let confirms = unconfirmed.is_none_or(|count| count > MAX_POLLED_OPEN_FILES);
        self.unconfirmed = if confirms { Some(0) } else { unconfirmed };
        let open: BTreeSet<_> = if confirms { notifications.open_now() } else { opened.unwrap_or_default() };
        for path in open.iter().filter(|path| path.names().all(|name| name != DOT_GIT.as_bytes())) {
            self.files.entry(path.clone()).or_default();
        }

        let now_ns = now_ns();
        let files = Vec::from_iter(&mut self.files).into_par_iter().with_min_len(MIN_FILES_PER_THREAD);
        let changed = files.filter_map(|(path, file)| file.poll(root, path, now_ns)).collect();
        self.files.retain(|path, file| !file.is_gone && (!confirms || file.link.is_some() || open.contains(path)));
        changed
    }
}

impl File {
    /// Gives `path` back if it may have changed. That it has gone is always notified.
    fn poll(&mut self, root: &Path, path: &RelPath, now_ns: i64) -> Option<RelPath> {
        let stat = match root.join(path.as_path()).symlink_metadata() {
            Ok(found) if !found.is_dir() => Stat::of(&found),
            _ => {
                self.is_gone = true;
                return None;
            }
        };
        if self.settled == Some(stat) {
            return None;
        }
        self.settled = stat.is_settled(now_ns).then_some(stat);
        Some(path.clone())
    }
}
