//! Taking the lease of a session whose last driver may have died a moment ago.

use std::time::{Duration, Instant};

use jar_journal::{Error, Result, SessionId, Store, Writer};

/// A jar that is killed as it starts a command leaves a copy of its lease in the fork, until that has closed its files.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(5);

pub(super) fn resume(store: &Store, id: SessionId) -> Result<Writer> {
    while_leased(PATIENCE, || store.resume(id))
}

fn while_leased<T>(patience: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(Error::Leased { .. }) if started.elapsed() < patience => std::thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_that_ends_is_taken_and_one_that_lasts_is_refused() {
        let leased = || Err(Error::Leased { session: "a".into() });
        let mut outcomes = [leased(), leased(), Ok(7)].into_iter();
        assert_eq!(while_leased(Duration::MAX, || outcomes.next().unwrap()).unwrap(), 7);
        assert!(matches!(while_leased(Duration::ZERO, leased), Err(Error::Leased { .. })));
    }
}
