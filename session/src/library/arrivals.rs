//! Which of a session's events came from a remote or in a bundle, and whose they are.

use std::ops::RangeInclusive;

use jar_events::Event;
use jar_journal::Store;

use crate::{Result, Session};

/// Over the whole chain, so a branch has those of its ancestors.
#[derive(Clone, Debug, Default)]
pub struct Arrivals {
    /// From remotes, with their authors.
    stretches: Vec<(RangeInclusive<u64>, String)>,
    /// The last event from elsewhere that names no author: a bundle's, or one that a repair copied.
    unsigned_through: Option<u64>,
}

impl Arrivals {
    pub fn of(store: &Store, session: &Session) -> Self {
        let (history, mut stretches, mut unsigned_through) = (session.history(), Vec::new(), None);
        for (log, seqs, marks) in history.logs_from_elsewhere(store) {
            let unsigned = log.bundled_through().max(marks.foreign_through);
            unsigned_through = unsigned_through.max(unsigned.map(|seq| seq.min(*seqs.end())));
            for received in marks.received {
                // A pull that was killed may have announced events that never came.
                let is_there = received.through > *seqs.end() || history.has_event(received.through, received.head);
                let stretch = received.after + 1..=received.through.min(*seqs.end());
                if is_there && !stretch.is_empty() {
                    stretches.push((stretch, received.author));
                }
            }
        }
        Self { stretches, unsigned_through }
    }

    /// `None` for an event that came from no remote.
    pub fn author_at(&self, seq: u64) -> Option<&str> {
        self.stretches.iter().find(|(seqs, _)| seqs.contains(&seq)).map(|(_, author)| author.as_str())
    }

    pub fn has(&self, seq: u64) -> bool {
        self.author_at(seq).is_some()
    }

    /// The last event from elsewhere, unless jar has since gone on in the session here, with this user's settings.
    pub fn awaiting_takeover(&self, session: &Session) -> Result<Option<u64>> {
        unless_taken_over(session, self.last_pulled_seq().max(self.unsigned_through))
    }

    /// Likewise the last from a remote, whose files are then offered.
    pub fn awaiting_files(&self, session: &Session) -> Result<Option<u64>> {
        unless_taken_over(session, self.last_pulled_seq())
    }

    fn last_pulled_seq(&self) -> Option<u64> {
        self.stretches.iter().map(|(seqs, _)| *seqs.end()).max()
    }
}

fn unless_taken_over(session: &Session, last_seq: Option<u64>) -> Result<Option<u64>> {
    let Some(last_seq) = last_seq else { return Ok(None) };
    let mut is_opened = false;
    let configured = session.find(last_seq + 1.., |recorded| match recorded.event {
        Event::Opened(opened) => {
            is_opened = opened.takes_over;
            None
        }
        Event::Configured(_) if is_opened => Some(()),
        _ => None,
    })?;
    Ok(if configured.is_some() { None } else { Some(last_seq) })
}
