//! Finding the sessions and objects to keep. A second marking reads only the events that the first did not see.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::{ControlFlow, RangeInclusive};

use jar_hash::Hash;

use crate::reach::{self, Reached};
use crate::{Error, History, Ref, Result, SessionId, Store};

pub(super) struct Marking {
    /// A pass that began with the latest marking.
    pub(super) store: Store,
    sessions: BTreeMap<SessionId, Facts>,
    workers: HashMap<SessionId, Vec<SessionId>>,
    kept: BTreeSet<SessionId>,
    /// Removed and damaged. They stay only for what their branches inherit.
    given_up: BTreeSet<SessionId>,
    read: HashMap<SessionId, Progress>,
    objects: HashSet<Reached>,
}

/// What a session's marks and header say.
struct Facts {
    removed: bool,
    parent: Option<SessionId>,
    owner: Option<SessionId>,
}

/// What has been learned from one log.
#[derive(Default)]
struct Progress {
    head: (u64, Option<Hash>),
    named_sessions: BTreeSet<SessionId>,
    /// Snapshots not walked yet. Those that a bundle left out stay here, since an import can still supply them.
    roots: HashSet<Hash>,
}

impl Marking {
    pub(super) fn new(store: &Store) -> Self {
        let (sessions, workers, kept, given_up, read, objects) = Default::default();
        Self { store: store.clone(), sessions, workers, kept, given_up, read, objects }
    }

    /// Marks from the store as it is now. A worker stays or goes with its owner.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        (self.sessions, self.workers, self.kept, self.given_up) = Default::default();
        self.store = self.store.for_new_pass();
        for id in self.store.session_ids()? {
            // An unreadable header matters only if the session is kept, and is reported then.
            let header = self.store.known_header(id);
            let (parent, owner) = header.map_or((None, None), |it| (it.parent.map(|point| point.session), it.owner));
            let marks = self.store.marks(id)?;
            let owner = owner.or(marks.owner);
            if let Some(owner) = owner {
                self.workers.entry(owner).or_default().push(id);
            }
            self.sessions.insert(id, Facts { removed: marks.removed, parent, owner });
        }
        let is_owned = |standing: &Facts| standing.owner.is_some_and(|owner| self.sessions.contains_key(&owner));
        let roots = self.sessions.iter().filter(|(_, standing)| !standing.removed && !is_owned(standing));
        self.keep(roots.map(|(id, _)| *id).collect())?;
        let is_live = |id: &SessionId| matches!(self.store.check_idle(*id), Err(Error::Leased { .. }));
        self.keep(self.unreached().into_iter().filter(is_live).collect())
    }

    /// Keeps these sessions and all that they reach. A parent is kept whole, so its removal can still be undone.
    pub(super) fn keep(&mut self, mut pending: Vec<SessionId>) -> Result<()> {
        while let Some(id) = pending.pop() {
            let Some(parent) = self.sessions.get(&id).map(|standing| standing.parent) else { continue };
            if !self.kept.insert(id) {
                continue;
            }
            pending.extend(parent.iter().chain(self.workers.get(&id).into_iter().flatten()));
            match self.read_on(id) {
                Ok(progress) => {
                    pending.extend(&progress.named_sessions);
                    self.read.insert(id, progress);
                }
                Err(error) if self.may_give_up(id, &error) => _ = self.given_up.insert(id),
                Err(error) => return Err(error),
            }
        }
        self.keep_inheritances()?;
        let replacements = self.store.replacements_in_use(|hash| self.keeps_object(hash))?;
        self.objects.extend(replacements.into_iter().map(Reached::Blob));
        Ok(())
    }

    fn may_give_up(&self, id: SessionId, error: &Error) -> bool {
        error.is_damage()
            && self.sessions[&id].removed
            && !matches!(self.store.check_idle(id), Err(Error::Leased { .. }))
    }

    /// Marks what the branches of sessions that were given up inherit, which must be readable.
    fn keep_inheritances(&mut self) -> Result<()> {
        let is_heir = |id: &SessionId| self.sessions[id].parent.is_some_and(|parent| self.given_up.contains(&parent));
        let mut named = BTreeSet::new();
        for id in self.kept().filter(is_heir).collect::<Vec<_>>() {
            let (history, mut progress) = (self.store.history(id)?, Progress::default());
            self.note_references(&history, 1..=history.header().base().0, &mut progress)?;
            self.walk(&history, progress.roots)?;
            named.extend(progress.named_sessions);
        }
        named.retain(|id| self.sessions.contains_key(id) && !self.kept.contains(id));
        if named.is_empty() { Ok(()) } else { self.keep(named.into_iter().collect()) }
    }

    fn read_on(&mut self, id: SessionId) -> Result<Progress> {
        let history = self.store.history(id)?;
        self.objects.extend(history.0.redactions.0.values().copied().map(Reached::Blob));
        // A failed append takes its frame back, and other events may have taken its place.
        let still_holds = |known: &Progress| history.address(known.head.0).ok() == known.head.1;
        let mut progress = match self.read.remove(&id).filter(still_holds) {
            Some(progress) => progress,
            None => history.own().map_or(Ok(()), |own| own.verify()).map(|()| Progress::default())?,
        };
        let read_through = progress.head.0.max(history.header().base().0);
        self.note_references(&history, read_through.saturating_add(1)..=u64::MAX, &mut progress)?;
        let roots = self.walk(&history, progress.roots)?;
        Ok(Progress { head: history.head(), roots, ..progress })
    }

    fn note_references(&mut self, history: &History, seqs: RangeInclusive<u64>, progress: &mut Progress) -> Result<()> {
        history.scan(seqs, |_, record| {
            for reference in record.refs() {
                match reference {
                    Ref::Body(hash) => self.objects.insert(Reached::Blob(hash)),
                    Ref::Tree(root) => progress.roots.insert(root),
                    Ref::Session(point) => progress.named_sessions.insert(point.session),
                };
            }
            ControlFlow::Continue(())
        })
    }

    /// Returns the snapshots that a bundle left out.
    fn walk(&mut self, history: &History, roots: HashSet<Hash>) -> Result<HashSet<Hash>> {
        let (mut omitted, omitted_through) = (HashSet::new(), history.snapshots_omitted_through()?);
        for root in roots {
            // Any event may name an omitted snapshot again, so it is judged as if the first did.
            if history.omits(&root, 1, omitted_through) {
                omitted.insert(root);
                continue;
            }
            let (_, errors) = reach::walk(history, root, |object| self.objects.insert(object));
            errors.into_iter().next().map_or(Ok(()), Err)?;
        }
        Ok(omitted)
    }

    pub(super) fn keeps_session(&self, id: SessionId) -> bool {
        self.kept.contains(&id)
    }

    pub(super) fn keeps_object(&self, hash: &Hash) -> bool {
        self.objects.contains(&Reached::Blob(*hash)) || self.objects.contains(&Reached::Tree(*hash))
    }

    /// Those that could be read in full.
    pub(super) fn kept(&self) -> impl Iterator<Item = SessionId> {
        self.kept.difference(&self.given_up).copied()
    }

    /// Removed, and kept all the same.
    pub(super) fn spared(&self) -> impl Iterator<Item = SessionId> {
        self.kept.iter().copied().filter(|id| self.sessions[id].removed)
    }

    /// The sessions that are not kept, each before its parent and its owner.
    pub(super) fn unreached(&self) -> Vec<SessionId> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut stack: Vec<_> = self.sessions.keys().map(|id| (*id, false)).collect();
        while let Some((id, needs_are_listed)) = stack.pop() {
            let Some(standing) = self.sessions.get(&id).filter(|_| !self.keeps_session(id)) else { continue };
            if needs_are_listed {
                order.push(id);
            } else if seen.insert(id) {
                stack.push((id, true));
                stack.extend(standing.parent.into_iter().chain(standing.owner).map(|needed| (needed, false)));
            }
        }
        order.reverse();
        order
    }
}
