//! A thread that says when the tree has changed and gone quiet.
//!
//! A notification is only a reason to survey the tree. The survey decides, so ignored files never count. Where the
//! snapshots have notifications of their own, a survey only asks those, and the watcher sets up none.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use jar_workspace::Survey;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _, WatcherKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Pace {
    /// The shortest time between surveys, and their interval where notifications fail.
    pub poll: Duration,
    pub quiet: Duration,
}

/// Dropping it ends the thread.
pub(super) struct Watcher {
    pub pace: Pace,
    signals: Sender<Signal>,
}

enum Signal {
    Notified(notify::Result<notify::Event>),
    Stop,
}

struct Rounds {
    pace: Pace,
    signals: Sender<Signal>,
    known: Survey,
    /// `None` while polling.
    notifier: Option<RecommendedWatcher>,
    /// A watched directory may have been replaced, which ends its notifications.
    must_rewatch: bool,
    /// When the last change was seen, until it is reported.
    changed: Option<Instant>,
}

impl Watcher {
    /// `report` is called at once, after each quiet spell, and after each `survey` that fails.
    pub(super) fn start(
        pace: Pace,
        survey: impl Fn() -> Option<Survey> + Send + 'static,
        report: impl Fn() + Send + 'static,
    ) -> Self {
        let (signals, received) = mpsc::channel();
        let known = Survey::default();
        let rounds =
            Rounds { pace, signals: signals.clone(), known, notifier: None, must_rewatch: true, changed: None };
        std::thread::spawn(move || rounds.run(&received, &survey, &report));
        Self { pace, signals }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.signals.send(Signal::Stop);
    }
}

impl Rounds {
    fn run(mut self, received: &Receiver<Signal>, survey: &dyn Fn() -> Option<Survey>, report: &dyn Fn()) {
        // A tree that has not been seen, or could not be, is reported without waiting for quiet.
        let mut is_unknown = true;
        loop {
            let surveyed = survey();
            let has_failed = surveyed.is_none();
            let is_covered = surveyed.is_some_and(|now| self.take_in(now));
            let settled = self.changed.take_if(|changed| is_unknown || changed.elapsed() >= self.pace.quiet);
            if settled.is_some() || is_unknown || has_failed {
                report();
            }
            is_unknown = has_failed;
            self.must_rewatch |= has_failed;
            if !self.wait(received, is_covered) {
                return;
            }
        }
    }

    /// True if every change since this survey began will be notified.
    fn take_in(&mut self, now: Survey) -> bool {
        if now.fingerprint != self.known.fingerprint {
            self.changed = Some(Instant::now());
        }
        if now.is_followed {
            (self.known, self.notifier, self.must_rewatch) = (now, None, true);
            return false;
        }
        let is_rewatched = std::mem::take(&mut self.must_rewatch) || now.directories != self.known.directories;
        if is_rewatched {
            // The system limits watches, so the old ones go first.
            self.notifier = None;
            self.notifier = notifier(&now.directories, self.signals.clone()).ok();
        }
        self.known = now;
        self.notifier.is_some() && !is_rewatched
    }

    /// Until the next survey is due. False if there is to be none.
    fn wait(&mut self, received: &Receiver<Signal>, mut is_covered: bool) -> bool {
        let earliest = Instant::now() + self.pace.poll;
        loop {
            let quiet_at = self.changed.map(|changed| changed + self.pace.quiet);
            let due = quiet_at.into_iter().chain((!is_covered).then_some(earliest)).min();
            let left = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            match received.recv_timeout(left) {
                Ok(Signal::Notified(notified)) => is_covered &= !self.note(notified),
                Err(RecvTimeoutError::Timeout) => return true,
                Ok(Signal::Stop) | Err(RecvTimeoutError::Disconnected) => return false,
            }
            // A flood of notifications never lets the wait time out.
            if left.is_zero() {
                return true;
            }
        }
    }

    /// True if it is worth a survey.
    fn note(&mut self, notified: notify::Result<notify::Event>) -> bool {
        let Survey { directories, left_out, .. } = &self.known;
        let paths = notified.ok().filter(|event| !event.need_rescan()).map(|event| event.paths);
        let Some(paths) = paths.filter(|paths| !paths.iter().any(|path| directories.contains(path))) else {
            self.must_rewatch = true;
            return true;
        };
        let is_watched = |path: &Path| path.parent().is_some_and(|parent| directories.contains(parent));
        paths.iter().any(|path| is_watched(path) && !left_out.contains(path))
    }
}

fn notifier(directories: &BTreeSet<PathBuf>, signals: Sender<Signal>) -> notify::Result<RecommendedWatcher> {
    // Reading is no change, and a survey reads.
    let config = Config::default().with_event_kinds(EventKindMask::CORE);
    let mut notifier = RecommendedWatcher::new(move |event| drop(signals.send(Signal::Notified(event))), config)?;
    for directory in directories {
        // FSEvents watches whole trees at no cost, and takes only a few of them.
        if RecommendedWatcher::kind() != WatcherKind::Fsevent {
            notifier.watch(directory, RecursiveMode::NonRecursive)?;
        } else if !directory.ancestors().skip(1).any(|above| directories.contains(above)) {
            notifier.watch(directory, RecursiveMode::Recursive)?;
        }
    }
    Ok(notifier)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::SeqCst;

    use jar_testkit::wait_until;

    use super::*;

    #[test]
    fn a_directory_that_cannot_be_watched_is_polled() {
        let (dir, pace) = (tempfile::tempdir().unwrap(), Duration::from_millis(5));
        let (missing, counts) = (dir.path().join("missing"), Arc::new([AtomicU64::new(0), AtomicU64::new(0)]));
        let (surveyed, reported, [version, reports]) = (counts.clone(), counts.clone(), &*counts);
        let survey = move || {
            let (fingerprint, directories) = (surveyed[0].load(SeqCst), [missing.clone()].into());
            Some(Survey { fingerprint, directories, ..Survey::default() })
        };
        let _watcher = Watcher::start(Pace { poll: pace, quiet: pace }, survey, move || {
            reported[1].fetch_add(1, SeqCst);
        });
        for round in 1..=3 {
            wait_until(|| reports.load(SeqCst) == round);
            version.fetch_add(1, SeqCst);
        }
    }
}
