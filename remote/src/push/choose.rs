//! Which logs a push concerns: those chosen, and all that they need.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use jar_journal::{CatalogRow, SessionId};
use jar_session::{Library, Session};
use jar_workspace::Project;

use super::Choice;
use crate::index::Index;
use crate::wire::Entry;
use crate::{Link, Result};

/// Every log of the store.
pub(super) struct Rows {
    pub all: HashMap<SessionId, CatalogRow>,
    /// The sessions of this project that are nobody's workers, the oldest first.
    roots: Vec<SessionId>,
    /// Each session's workers, subagents and parts.
    belongings: HashMap<SessionId, Vec<SessionId>>,
}

/// How much of a log.
#[derive(Clone, Copy, Default)]
pub(super) struct Want {
    pub through: u64,
    /// For its own sake.
    pub is_chosen: bool,
    /// What the remote lacks of it is to be sent. Otherwise it is only looked at for new secrets.
    pub is_due: bool,
    /// Even what was withdrawn.
    pub is_named: bool,
}

pub(super) type Wanted = BTreeMap<SessionId, Want>;

impl Rows {
    pub(super) fn read(library: &Library) -> Result<Self> {
        let rows: Vec<CatalogRow> = library.store.catalog()?.with_removed().collect::<Result<_, _>>()?;
        let (mut owned, mut roots, mut belongings) = (HashMap::new(), Vec::new(), HashMap::<_, Vec<_>>::new());
        for row in rows.iter().rev().filter(|row| !row.removed) {
            let is_here = *owned.entry(&row.project).or_insert_with(|| library.project.owns(&row.project));
            let holders = Vec::from_iter(row.owner.into_iter().chain(row.part_of.map(|part| part.whole)));
            if is_here && !holders.iter().any(|holder| library.store.has_session(*holder)) {
                roots.push(row.id);
            }
            for holder in holders {
                belongings.entry(holder).or_default().push(row.id);
            }
        }
        Ok(Self { all: rows.into_iter().map(|row| (row.id, row)).collect(), roots, belongings })
    }

    /// The worktrees whose env and key files count.
    pub(super) fn directories(&self, library: &Library) -> Vec<PathBuf> {
        let worked_in = BTreeSet::from_iter(self.roots.iter().map(|id| &self.all[id].cwd));
        let roots = worked_in.into_iter().filter_map(|cwd| Project::discover(cwd).ok());
        let roots = roots.filter(|project| library.project.owns(&project.key())).map(|project| project.root);
        BTreeSet::from_iter(roots.chain([library.project.root.clone()])).into_iter().collect()
    }

    /// The logs that it continues, the nearest first.
    pub(super) fn ancestors(&self, id: SessionId) -> Vec<SessionId> {
        let (mut ancestors, mut passed) = (Vec::new(), HashSet::new());
        while let Some(parent) = self.all.get(ancestors.last().unwrap_or(&id)).and_then(|row| row.parent)
            && passed.insert(parent.session)
        {
            ancestors.push(parent.session);
        }
        ancestors
    }

    /// `root` with all that belongs to it, and as much of their ancestors as they continue.
    ///
    /// If `limits` cut it short, only those belongings go that it had heard of by then, or that have a limit too.
    fn closure(&self, library: &Library, root: SessionId, limits: &BTreeMap<SessionId, u64>) -> Wanted {
        let limit = |id: &SessionId| limits.get(id).copied();
        let (mut wanted, mut pending) = (Wanted::new(), vec![(root, limit(&root).unwrap_or(u64::MAX), true)]);
        while let Some((id, seq, is_chosen)) = pending.pop() {
            let Some(row) = self.all.get(&id) else { continue };
            let (through, known) = (seq.min(row.events), wanted.get(&id).copied());
            if known.is_some_and(|want: Want| want.through >= through && (want.is_chosen || !is_chosen)) {
                continue;
            }
            let known = known.unwrap_or_default();
            let want = Want { through: through.max(known.through), is_chosen: is_chosen || known.is_chosen, ..known };
            wanted.insert(id, Want { is_due: true, ..want });
            pending.extend(row.parent.map(|parent| (parent.session, parent.seq.min(seq), false)));
            let belongings = self.belongings.get(&id).map_or(&[][..], Vec::as_slice);
            let is_whole = is_chosen && through == row.events;
            for id in if is_chosen { belongings } else { &[] } {
                let seq = match self.all[id].part_of {
                    _ if !is_whole => limit(id),
                    // A part may have gone further than its whole.
                    Some(part) if !limits.is_empty() => limit(id).max(Some(part.through_seq)),
                    _ => Some(u64::MAX),
                };
                pending.extend(seq.map(|seq| (*id, seq, true)));
            }
            if !is_whole && !belongings.is_empty() {
                // Damage is reported when the log is read for sending.
                let heads = Session::open(&library.store, id).and_then(|session| session.worker_heads(through));
                for (_, head) in heads.into_iter().flatten() {
                    pending.push((head.session, head.seq, is_chosen && belongings.contains(&head.session)));
                }
            }
        }
        wanted
    }

    fn is_own(&self, id: &SessionId) -> bool {
        self.all.get(id).is_some_and(|row| row.pulled.as_ref().is_none_or(|pulled| row.events > pulled.through_seq))
    }
}

pub(super) fn wanted(
    link: &Link<'_>,
    rows: &Rows,
    index: &Index,
    choice: &Choice,
    warnings: &mut Vec<String>,
) -> Wanted {
    let is_named = matches!(choice, Choice::Named(_));
    let no_limits = BTreeMap::new();
    let (roots, limits) = match choice {
        Choice::Own => (&rows.roots[..], &no_limits),
        Choice::Among { sessions, through } => (&sessions[..], through),
        Choice::Named(ids) => (&ids[..], &no_limits),
        Choice::Withdraw(_) => (&[][..], &no_limits),
    };
    let is_withdrawn = |id: &SessionId| !is_named && index.entries.get(id).is_some_and(Entry::is_withdrawn);
    let mut wanted = Wanted::new();
    for root in roots.iter().filter(|root| is_named || (rows.is_own(root) && !is_withdrawn(root))) {
        let closure = rows.closure(link.library, *root, limits);
        if let Some(id) = closure.keys().find(|id| is_withdrawn(id)) {
            warnings
                .push(format!("session {root} stays here: it needs {id}, which was withdrawn. Name it to send both"));
            continue;
        }
        for (id, want) in closure {
            let all = wanted.entry(id).or_insert(Want { is_named, ..want });
            all.through = all.through.max(want.through);
            all.is_chosen |= want.is_chosen;
        }
    }
    wanted
}

/// Whatever was pushed before may hold a secret that is known only now.
pub(super) fn add_pushed(wanted: &mut Wanted, rows: &Rows, index: &Index) {
    for (id, entry) in index.entries.iter().filter(|(_, entry)| !entry.is_withdrawn()) {
        if let Some(row) = rows.all.get(id) {
            let want = wanted.entry(*id).or_default();
            want.through = want.through.max(entry.through().min(row.events));
        }
    }
}

/// Logs that share events or tell of one run, which have one view. Each group begins with its oldest session.
pub(super) fn families(rows: &Rows, mut wanted: Wanted) -> Vec<Vec<(SessionId, Want)>> {
    let mut kin = HashMap::<SessionId, Vec<SessionId>>::new();
    for row in wanted.keys().map(|id| &rows.all[id]) {
        let others = [row.parent.map(|parent| parent.session), row.owner, row.part_of.map(|part| part.whole)];
        for other in others.into_iter().flatten() {
            kin.entry(row.id).or_default().push(other);
            kin.entry(other).or_default().push(row.id);
        }
    }
    let age = |id: &SessionId| (rows.all[id].owner.is_some(), rows.ancestors(*id).len(), rows.all[id].created_ms, *id);
    let mut families = Vec::new();
    while let Some(first) = wanted.keys().next().copied() {
        let (mut family, mut pending) = (Vec::new(), vec![first]);
        while let Some(id) = pending.pop() {
            family.extend(wanted.remove_entry(&id));
            pending.extend(kin.remove(&id).into_iter().flatten());
        }
        family.sort_by_cached_key(|(id, _)| age(id));
        families.push(family);
    }
    families.sort_by_cached_key(|family| age(&family[0].0));
    families
}
