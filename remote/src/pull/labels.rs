//! What a writer says about its sessions: authors, names, runs and withdrawals. It counts only for logs that it began.

use std::path::{Component, Path};

use jar_hash::Hash;
use jar_journal::{Marks, PartOf, SessionId, Store};
use jar_reducers::plain::{one_line, printable};

use super::{Change, Offer, Puller};
use crate::Result;
use crate::wire::{About, damaged};

const AUTHOR_COLUMNS: usize = 200;
const MAX_LABEL_BYTES: usize = 4096;
const MAX_ANCESTORS: usize = 64;

pub(super) fn author(claimed: &str) -> String {
    let start = &claimed[..claimed.floor_char_boundary(MAX_LABEL_BYTES)];
    match one_line(&printable(start), AUTHOR_COLUMNS) {
        author if author.is_empty() => "unknown".into(),
        author => author,
    }
}

pub(super) fn check(about: &About, address: &str) -> Result<()> {
    let is_odd = |text: &String| text.len() > MAX_LABEL_BYTES || text.contains(char::is_control);
    let flaw = if !Path::new(&about.dir).components().all(|part| matches!(part, Component::Normal(_))) {
        "its directory lies outside the project"
    } else if is_odd(&about.dir) || about.source.as_ref().is_some_and(is_odd) {
        "its directory or source is too long, or has a control character"
    } else if about.ancestors.len() > MAX_ANCESTORS || about.owner == Some(about.id) {
        "its ancestors or its owner are impossible"
    } else {
        return Ok(());
    };
    Err(damaged(&format!("its entry on {address}"), flaw))
}

/// A log's place in its run and in the lists.
pub(super) struct Grouping {
    part_of: Option<PartOf>,
    hooks: Option<SessionId>,
    is_hidden: bool,
    is_withdrawn: bool,
}

impl Grouping {
    /// No log can make itself a part of a session that is someone else's.
    pub(super) fn of(Offer { writer, index, entry }: Offer<'_>, store: &Store) -> Self {
        let is_theirs = |id: &SessionId| {
            let pulled = || store.marks(*id).ok()?.pulled;
            index.entries.contains_key(id)
                && (!store.has_session(*id) || pulled().is_some_and(|pulled| pulled.writer == writer.as_str()))
        };
        Self {
            part_of: entry.about.part_of.filter(|part| is_theirs(&part.whole)),
            hooks: entry.about.hooks.filter(is_theirs),
            is_hidden: entry.is_withdrawn() || !entry.about.is_chosen,
            is_withdrawn: entry.is_withdrawn(),
        }
    }

    pub(super) fn apply(&self, marks: &mut Marks) {
        let Some(pulled) = &mut marks.pulled else { return };
        if pulled.fork_of.is_none() && !self.is_withdrawn {
            (marks.part_of, marks.hooks) = (self.part_of, self.hooks);
        }
        // Otherwise the user's own `jar rm` or `jar rm --undo` stands.
        if pulled.is_hidden != self.is_hidden {
            (pulled.is_hidden, marks.removed) = (self.is_hidden, self.is_hidden);
        }
    }
}

impl Puller<'_, '_> {
    pub(super) fn relabel(&mut self, offer: Offer<'_>) -> Result<()> {
        let (store, entry, writer) = (&self.pass.clone(), offer.entry, offer.writer.as_str());
        for id in self.kin(entry.about.id) {
            let before = store.marks(id)?;
            let mut marks = before.clone();
            for received in marks.received.iter_mut().filter(|received| received.writer == writer) {
                received.is_withdrawn = entry.is_withdrawn();
            }
            if let Some(pulled) = before.pulled.as_ref().filter(|pulled| pulled.writer == writer) {
                let mut grouping = Grouping::of(offer, store);
                // What the user or a third writer added is not this writer's to take away.
                let history = store.history(id)?;
                let theirs = before.received.iter().filter(|received| received.writer == writer);
                let own_events = history.head().0 - history.header().parent.map_or(0, |parent| parent.seq);
                grouping.is_hidden &= theirs.map(|it| it.through - it.after).sum::<u64>() >= own_events;
                grouping.apply(&mut marks);
                if pulled.fork_of.is_none() {
                    self.rename(id, entry.about.name.as_deref(), &mut marks);
                }
            }
            if marks == before {
                continue;
            }
            let (is_withdrawn, is_kept) = (marks.received != before.received && entry.is_withdrawn(), !marks.removed);
            store.update_marks(id, |stored| *stored = marks)?;
            if is_withdrawn && is_kept {
                self.report
                    .warnings
                    .push(format!("part of session {id} was withdrawn; it stays, as others' work is in it"));
            } else if is_withdrawn {
                self.tell(id, Change::Withdrawn, offer, 0);
            }
        }
        Ok(())
    }

    /// A name that the user gave stays until the author changes theirs.
    fn rename(&mut self, id: SessionId, name: Option<&str>, marks: &mut Marks) {
        let named = name.map(|name| Hash::of(name.as_bytes()));
        let Some(pulled) = marks.pulled.as_mut().filter(|pulled| pulled.named != named) else { return };
        pulled.named = named;
        marks.name = name.map(str::to_owned);
        if let Some(Err(error)) = name.map(|name| self.link.library.check_name(name, Some(id))) {
            marks.name = None;
            self.report
                .warnings
                .push(format!("session {id} comes without its name: {}", one_line(&error.to_string(), 200)));
        }
    }
}
