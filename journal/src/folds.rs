//! Folding over many sessions, so that the events which they share are visited once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Mutex;

use jar_hash::Hash;

use crate::{History, Point, SessionId, Store, locked};

/// Where branches leave each log. Without them a fold gives the same, and may visit some events again.
#[derive(Clone, Default)]
pub struct Forks(HashMap<SessionId, BTreeSet<u64>>);

impl Forks {
    /// From sessions and their parents.
    pub fn of(sessions: impl IntoIterator<Item = (SessionId, Option<Point>)>) -> Self {
        let parents = HashMap::<_, _>::from_iter(sessions.into_iter().filter_map(|(id, parent)| Some((id, parent?))));
        let mut forks = Self::default();
        for cut in parents.values() {
            // The event may be one that the parent inherited. The bound ends a loop of forged headers.
            let earlier = |log: &SessionId| Some(parents.get(log).filter(|above| cut.seq <= above.seq)?.session);
            let holder = std::iter::successors(Some(cut.session), earlier).take(parents.len() + 1).last();
            forks.0.entry(holder.unwrap_or(cut.session)).or_default().insert(cut.seq);
        }
        forks
    }
}

impl Store {
    /// Reads the header of each.
    pub fn forks(&self, ids: &[SessionId]) -> Forks {
        Forks::of(ids.iter().filter_map(|id| Some((*id, self.header(*id).ok()?.parent))))
    }
}

/// A log, and how its objects were read if that matters.
type Key = (SessionId, Option<Hash>);

/// The values that one fold has had at the events from which branches go on.
pub struct Folds<T> {
    forks: Forks,
    reads_objects: bool,
    kept: Mutex<HashMap<Key, BTreeMap<u64, T>>>,
}

impl<T> Default for Folds<T> {
    fn default() -> Self {
        Self::new(Forks::default())
    }
}

impl<T> Folds<T> {
    /// For a value that depends on the events alone.
    pub fn new(forks: Forks) -> Self {
        Self { forks, reads_objects: false, kept: Mutex::default() }
    }

    /// For one that depends on bodies or files too. Sessions share it only if the same is redacted from both.
    pub fn of_objects(forks: Forks) -> Self {
        Self { reads_objects: true, ..Self::new(forks) }
    }
}

impl<T: Clone> Folds<T> {
    /// The value after event `last_seq`, from `start` before the first.
    ///
    /// `step` carries it over consecutive events of one log. It is not asked for those that an earlier fold has passed.
    pub fn fold<E>(
        &self,
        history: &History,
        last_seq: u64,
        start: T,
        mut step: impl FnMut(T, RangeInclusive<u64>) -> Result<T, E>,
    ) -> Result<T, E> {
        let reading = if self.reads_objects { Some(history.reading()) } else { None };
        // A bundle may have other events under the same id.
        let is_shared = history.0.store.is_some();
        let (own, mut value, mut unread) = (history.own(), start, Vec::new());
        for segment in history.newest_first(&own) {
            let (first, last) = (segment.first_seq(), segment.last_seq.min(last_seq));
            if first > last {
                continue;
            }
            let known = if is_shared { self.latest(&(segment.header.id, reading), first..=last) } else { None };
            let Some((seq, known)) = known else {
                unread.push((segment, first, last));
                continue;
            };
            if seq < last {
                unread.push((segment, seq + 1, last));
            }
            value = known;
            break;
        }
        for (segment, mut first, last) in unread.into_iter().rev() {
            let id = segment.header.id;
            let mut forks = BTreeSet::new();
            forks.extend(self.forks.0.get(&id).into_iter().flat_map(|all| all.range(first..=last)).copied());
            if id != history.id() && last == segment.last_seq {
                forks.insert(last);
            }
            for fork in forks {
                value = step(value, first..=fork)?;
                if is_shared {
                    locked(&self.kept).entry((id, reading)).or_default().insert(fork, value.clone());
                }
                first = fork + 1;
            }
            if first <= last {
                value = step(value, first..=last)?;
            }
        }
        Ok(value)
    }

    fn latest(&self, key: &Key, seqs: RangeInclusive<u64>) -> Option<(u64, T)> {
        locked(&self.kept).get(key)?.range(seqs).next_back().map(|(seq, value)| (*seq, value.clone()))
    }
}

impl<T> std::fmt::Debug for Folds<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Folds")
    }
}
