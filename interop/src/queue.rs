//! Works on several files at once, and keeps their order wherever one could affect another.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use jar_journal::locked;

/// A file spends some of its time waiting for the disk, or for an earlier file.
const WORKERS_PER_CORE: usize = 2;
const MAX_WORKERS: usize = 12;
/// Bounds memory. A larger file is imported alone.
const MAX_BYTES_AT_ONCE: u64 = 128 << 20;

/// Gives `receive` the results in the order of `files`. After its first error, only work under way is finished.
pub(crate) fn run<F: Send, T: Send, E>(
    files: Vec<F>,
    bytes: impl Fn(&F) -> u64 + Sync,
    work: impl Fn(F, &Turn<'_>) -> T + Sync,
    mut receive: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let workers = (cores * WORKERS_PER_CORE).min(MAX_WORKERS).min(files.len());
    let (queue, waiting) = (Queue::default(), Mutex::new(files.into_iter()));
    let take = || {
        // Held until the file is admitted, so that turns are numbered in order.
        let mut waiting = locked(&waiting);
        waiting.next().map(|file| (queue.admit(bytes(&file)), file))
    };
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, workers) {
            let (take, work) = (&take, &work);
            scope.spawn(move || {
                while let Some((turn, file)) = take()
                    && sender.send((turn.number, work(file, &turn))).is_ok()
                {}
            });
        }
        let (mut early, mut next) = (BTreeMap::new(), 0);
        for (number, result) in results {
            early.insert(number, result);
            while let Some(result) = early.remove(&next) {
                receive(result)?;
                next += 1;
            }
        }
        Ok(())
    })
}

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    admitted: usize,
    under_way: BTreeMap<usize, Progress>,
}

#[derive(Default)]
struct Progress {
    bytes: u64,
    /// The conversations that the file has been found to hold.
    sources: Vec<String>,
    /// The one that it is writing now.
    storing: Option<String>,
}

/// One file's place among those under way, until it is dropped.
pub(crate) struct Turn<'a> {
    queue: &'a Queue,
    number: usize,
}

impl Queue {
    /// Waits until there is room for a file of this size.
    pub(crate) fn admit(&self, bytes: u64) -> Turn<'_> {
        let mut state = self.wait_until(|state| {
            let held: u64 = state.under_way.values().map(|file| file.bytes).sum();
            state.under_way.is_empty() || held + bytes <= MAX_BYTES_AT_ONCE
        });
        let number = state.admitted;
        state.admitted += 1;
        state.under_way.insert(number, Progress { bytes, ..Progress::default() });
        Turn { queue: self, number }
    }

    fn wait_until(&self, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(locked(&self.state), |state| !is_ready(state)).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// Comes before whatever the first file should win, such as a name.
    pub(crate) fn wait_for_earlier(&self) {
        drop(self.queue.wait_until(|state| state.under_way.range(..self.number).next().is_none()));
    }

    /// Files of one `source` share sessions, so they are stored one at a time. `store` must not wait for another file.
    pub(crate) fn storing<T>(&self, source: &str, store: impl FnOnce() -> T) -> T {
        let source = source.to_owned();
        self.update(locked(&self.queue.state), |own| own.sources.push(source.clone()));
        let is_unrelated = |file: &Progress| !file.sources.is_empty() && !file.sources.contains(&source);
        let state = self.queue.wait_until(|state| {
            state.under_way.range(..self.number).all(|(_, earlier)| is_unrelated(earlier))
                && state.under_way.values().all(|file| file.storing.as_ref() != Some(&source))
        });
        self.update(state, |own| own.storing = Some(source));
        let stored = store();
        self.update(locked(&self.queue.state), |own| own.storing = None);
        stored
    }

    fn update(&self, mut state: MutexGuard<'_, State>, change: impl FnOnce(&mut Progress)) {
        state.under_way.entry(self.number).and_modify(change);
        self.queue.changed.notify_all();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        locked(&self.queue.state).under_way.remove(&self.number);
        self.queue.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_keep_their_order_within_a_source_after_a_wait_and_in_the_results() {
        let (stored, named, mut received) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()), Vec::new());
        let work = |file: usize, turn: &Turn<'_>| {
            (0..file % 7).for_each(|_| thread::yield_now());
            turn.storing(&(file / 3).to_string(), || locked(&stored).push(file));
            turn.wait_for_earlier();
            locked(&named).push(file);
            file
        };
        let files: Vec<_> = (0..300).collect();
        let receive = |file| {
            received.push(file);
            Ok::<_, ()>(())
        };
        run(files.clone(), |_| 0, work, receive).unwrap();
        locked(&stored).sort_by_key(|file| file / 3);
        assert_eq!([&*locked(&stored), &*locked(&named), &received], [&files; 3]);
    }

    #[test]
    fn unrelated_files_are_stored_at_once_and_a_large_one_alone() {
        let meeting = std::sync::Barrier::new(2);
        let work = |(name, bytes): (&str, u64), turn: &Turn<'_>| match bytes {
            1 => drop(turn.storing(name, || meeting.wait())),
            _ => assert_eq!(locked(&turn.queue.state).under_way.len(), 1),
        };
        let files = vec![("a", 1), ("b", 1), ("large", MAX_BYTES_AT_ONCE + 1), ("c", 1), ("d", 1)];
        run(files, |file| file.1, work, Ok::<_, ()>).unwrap();
    }
}
