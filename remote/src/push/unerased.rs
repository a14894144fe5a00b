//! Events in which a redaction had to leave a secret. Only their numbers are kept, so that no push passes them on.

use std::collections::{BTreeMap, BTreeSet};

use jar_journal::{SessionId, Store};

use crate::link::Note;
use crate::{Link, Problem, Result};

pub(super) struct Unerased(BTreeMap<SessionId, BTreeSet<u64>>);

impl Unerased {
    pub(super) fn read(store: &Store) -> Self {
        Self(note(store).read().unwrap_or_default())
    }

    pub(super) fn of(&self, id: SessionId) -> Vec<u64> {
        self.0.get(&id).into_iter().flatten().copied().collect()
    }
}

fn note(store: &Store) -> Note {
    Note(Link::state_dir(store).join("unerased"))
}

/// Keeps these events off every remote.
pub fn note_unerased(store: &Store, events: &[(SessionId, u64)]) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let Unerased(mut all) = Unerased::read(store);
    for (id, seq) in events {
        all.entry(*id).or_default().insert(*seq);
    }
    note(store).write(&all)
}

pub(super) fn problem(id: SessionId, secret: &str, is_pushed: bool) -> Problem {
    let why = format!("{secret} is part of a file's name or another name that cannot be erased");
    if is_pushed {
        Problem {
            cause: format!("session {id} still shows a secret on the remote, and gets no more events: {why}"),
            hint: format!("`jar push REMOTE --withdraw {id}` takes it off; revoke the secret too"),
        }
    } else {
        Problem {
            cause: format!("session {id} was not pushed: {why}"),
            hint: format!(
                "change that name for later sessions; `jar rm {id}` leaves this one out, \
                 and a branch from before the name appeared can be pushed"
            ),
        }
    }
}
