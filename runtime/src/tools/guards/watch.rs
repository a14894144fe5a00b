//! Keeps a command from changing what git runs: by read-only mounts where it can, and else by putting things back.
//!
//! Commands overlap, and all see the same files. So the watches of a project are checked together, or one would take
//! another's repair, or a change that the user allowed, for its own command's doing.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use jar_journal::locked;
use jar_reducers::rules::permissions::hazards::{self, ASK_FOR_GIT, Checkout};
use jar_workspace::GitDirs;

use super::baseline::{Baseline, Suspicion};
use super::tops::Tops;
use crate::platform::sandbox::{self, Policy};

pub(super) const HOW_TO_ASK: &str = "What makes git run a program, its hooks and such settings, changes only with the \
    user's permission. To ask for it, call again with this comment as the command's first line:";

/// Each worker's worktree is one.
const MAX_KNOWN_PROJECTS: usize = 16;

/// The watches that are under way, in any project.
#[derive(Default)]
pub struct Watches {
    all: Mutex<Vec<Weak<Shared>>>,
    /// What was put back after its call had returned, by project. The next command passes it on.
    unheard: Mutex<Vec<(PathBuf, String)>>,
    tops: Mutex<Vec<Arc<Tops>>>,
}

impl Watches {
    pub(super) fn tops(&self, root: &Path) -> Arc<Tops> {
        let mut known = locked(&self.tops);
        if let Some(tops) = known.iter().find(|tops| tops.root == root) {
            return tops.clone();
        }
        known.retain(|tops| tops.root.is_dir());
        known.insert(0, Arc::new(Tops::of(root)));
        known.truncate(MAX_KNOWN_PROJECTS);
        known[0].clone()
    }
}

struct Shared {
    root: PathBuf,
    home: Option<PathBuf>,
    checkout: Checkout,
    expected: Mutex<Expected>,
}

struct Expected {
    baseline: Baseline,
    policy: Option<Policy>,
    permits: usize,
    untold: Vec<String>,
}

pub(crate) struct Watch {
    watches: Arc<Watches>,
    shared: Arc<Shared>,
}

impl Watch {
    /// Before `line` starts. What can be made read-only for it is added to `policy`.
    pub(crate) fn start(
        watches: &Arc<Watches>,
        root: &Path,
        home: Option<&Path>,
        line: &str,
        is_background: bool,
        policy: Option<&mut Policy>,
    ) -> Self {
        let mut all = locked(&watches.all);
        all.retain(|watch| watch.strong_count() > 0);
        check(&all, root, None);
        let baseline = Baseline::take(watches.tops(root), home);
        let policy = policy.map(|policy| {
            if !sandbox::can_protect() {
                return Policy { writable: policy.writable.clone(), ..Policy::default() };
            }
            policy.protected.extend(read_only(&baseline, root, line, is_background));
            policy.clone()
        });
        // The user may change branch while a background shell runs.
        let checkout = if is_background { Checkout::Perhaps } else { hazards::checkout(line) };
        let untold =
            locked(&watches.unheard).extract_if(.., |(project, _)| project == root).map(|(_, note)| note).collect();
        let expected = Mutex::new(Expected { baseline, policy, permits: 0, untold });
        let shared = Arc::new(Shared { root: root.to_owned(), home: home.map(Path::to_owned), checkout, expected });
        all.push(Arc::downgrade(&shared));
        Self { watches: watches.clone(), shared }
    }

    /// While the command runs. Returns what the model must be told.
    pub(super) fn look(&self) -> Option<String> {
        self.put_back(None)
    }

    /// For a job that has outlived its call.
    pub(super) fn look_unattended(&self) {
        let all = locked(&self.watches.all);
        check(&all, &self.shared.root, None);
        let untold = std::mem::take(&mut locked(&self.shared.expected).untold);
        locked(&self.watches.unheard).extend(untold.into_iter().map(|note| (self.shared.root.clone(), note)));
    }

    /// Once it has ended.
    pub(super) fn finish(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.put_back(Some(&self.shared)));
        let expected = locked(&self.shared.expected);
        let lost = if expected.permits == 0 { expected.baseline.lost_repositories() } else { Vec::new() };
        if !lost.is_empty() {
            let names = lost.join(", ");
            notes.push(format!("The history in {names} is gone, and no restore brings it back. Tell the user."));
        }
        notes
    }

    fn put_back(&self, ended: Option<&Arc<Shared>>) -> Option<String> {
        let all = locked(&self.watches.all);
        check(&all, &self.shared.root, ended);
        let untold = std::mem::take(&mut locked(&self.shared.expected).untold);
        if untold.is_empty() { None } else { Some(format!("{} {HOW_TO_ASK} {ASK_FOR_GIT}", untold.join(" "))) }
    }
}

/// A read-only file needs no comparing, so the user can go on changing it while the command runs.
fn read_only(baseline: &Baseline, root: &Path, line: &str, is_background: bool) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    // `git init` copies any missing samples there, and fails if it cannot.
    if !line.split_whitespace().any(|word| word.starts_with("init")) {
        paths.extend(GitDirs::of(root).map(|dirs| dirs.common.join("hooks")));
    }
    // In the foreground these must follow a checkout.
    if is_background {
        let places = &baseline.places;
        let files = places.hooks().into_iter().chain(places.pointers.iter().cloned());
        paths.extend(files.filter(|file| file.is_file() && places.git_directory_of(file).is_none()));
    }
    paths.retain(|path| path.exists() && !path.is_symlink());
    paths
}

/// Which command made a change cannot be told, so each hears of it. The caller holds the lock on all watches.
/// Returns the watches of the project at `root`.
fn check(all: &[Weak<Shared>], root: &Path, ended: Option<&Arc<Shared>>) -> Vec<Arc<Shared>> {
    let watches: Vec<_> = all.iter().filter_map(Weak::upgrade).filter(|watch| watch.root == root).collect();
    let mut notes = Vec::new();
    for watch in &watches {
        let expected = locked(&watch.expected);
        if expected.permits == 0 {
            let has_ended = ended.is_some_and(|ended| Arc::ptr_eq(ended, watch));
            let suspicion = Suspicion { policy: expected.policy.as_ref(), checkout: watch.checkout, has_ended };
            notes.extend(expected.baseline.put_back(&suspicion));
        }
    }
    for watch in &watches {
        let untold = &mut locked(&watch.expected).untold;
        untold.extend(notes.iter().cloned());
        untold.dedup();
    }
    watches
}

/// Held while a call runs that may change what git runs. The watches that are under way then start afresh.
pub struct Permit {
    watches: Arc<Watches>,
    paused: Vec<Arc<Shared>>,
}

impl Permit {
    pub(crate) fn take(watches: &Arc<Watches>, root: &Path) -> Self {
        let all = locked(&watches.all);
        let paused = check(&all, root, None);
        for watch in &paused {
            locked(&watch.expected).permits += 1;
        }
        Self { watches: watches.clone(), paused }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let _all = locked(&self.watches.all);
        for watch in self.paused.drain(..) {
            let mut expected = locked(&watch.expected);
            expected.baseline = Baseline::take(self.watches.tops(&watch.root), watch.home.as_deref());
            expected.permits -= 1;
        }
    }
}
