//! What the remote lacks of a family of logs, and what must be left out of it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use jar_events::workers::WorkerId;
use jar_hash::Hash;
use jar_journal::{CatalogRow, History, Received, Replacements, SessionId, Store};
use jar_session::redact::{Contents, Known, View, narrower};
use jar_session::session::WorkerPart;
use jar_session::{Library, Session};
use jar_workspace::Project;

use super::choose::{Rows, Want};
use super::unerased::{self, Unerased};
use super::{Outgoing, Preview, Request};
use crate::Result;
use crate::index::Index;
use crate::wire::{About, Entry};

const MAX_ANCESTORS: usize = 64;

pub(super) struct Family {
    pub members: Vec<Member>,
    pub replacements: Replacements,
    /// The roots of its private trees.
    pub private: BTreeSet<Hash>,
}

pub(super) struct Member {
    pub about: About,
    /// The author of the events that were recorded here.
    pub pusher: String,
    pub updated_ms: i64,
    /// The events to send, each range as `after..through`.
    pub gaps: Vec<Range<u64>>,
    /// It has an entry, which says something else.
    pub is_relabelled: bool,
    /// The name that it has on the remote may hold a secret.
    had_name: bool,
}

impl Member {
    pub(super) fn erases_name(&self) -> bool {
        self.had_name && self.about.name.is_none()
    }

    pub(super) fn is_changed(&self) -> bool {
        self.is_relabelled || !self.gaps.is_empty()
    }
}

impl Family {
    /// The object as it may leave, given a reading of it. What the store has erased goes from every session.
    pub(super) fn cleared(&self, store: &Store, hash: &Hash, bytes: Arc<[u8]>) -> Result<Arc<[u8]>> {
        let bytes = without_erased(store, hash, bytes)?;
        Ok(match self.replacements.get(hash) {
            Some(replacement) => narrower(hash, bytes, replacement.clone()),
            None => bytes,
        })
    }
}

pub(super) fn without_erased(store: &Store, hash: &Hash, mut bytes: Arc<[u8]>) -> Result<Arc<[u8]>> {
    for erased in BTreeSet::from([*hash, Hash::of(&bytes)]) {
        let replacement = store.replacement_of(&erased);
        if replacement != erased {
            bytes = narrower(hash, bytes, jar_journal::Objects::object(store.packs(), &replacement)?);
        }
    }
    Ok(bytes)
}

pub(super) struct Viewer<'a> {
    pub library: &'a Library,
    pub address: &'a str,
    pub rows: &'a Rows,
    pub index: &'a Index,
    pub known: Known,
    pub unerased: Unerased,
    pub request: &'a Request,
    pub is_review: bool,
}

impl Viewer<'_> {
    /// `None` if the remote has it as it should. Most families are judged without opening a log.
    pub(super) fn look_at(&self, group: &[(SessionId, Want)], wants_paths: bool) -> Result<Option<(Family, Preview)>> {
        let (mut preview, mut members) = (Preview::default(), Vec::new());
        for (id, want) in group {
            members.push(self.member(&self.rows.all[id], *want, &mut preview)?);
        }
        self.hold_back(&mut members, &mut preview);
        let is_pushed = group.iter().any(|(id, _)| self.entry(*id).is_some());
        if !(members.iter().any(Member::is_changed) || (self.is_review && is_pushed)) {
            let family = Family { members, replacements: Replacements::new(), private: BTreeSet::new() };
            return Ok(if preview.warnings.is_empty() && preview.problems.is_empty() {
                None
            } else {
                Some((family, preview))
            });
        }
        let (mut parts, mut private) = (Vec::new(), BTreeSet::new());
        for (id, want) in group {
            let session = Session::open(&self.library.store, *id)?;
            private.extend(session.history().private_trees(want.through)?);
            parts.push(WorkerPart { worker: WorkerId(0), session, seq: want.through });
        }
        let contents = Contents::of(&parts[0].session, parts[0].seq, &parts[1..], true)?;
        let view = contents.view(&self.known)?;
        self.check_names(&view, &mut members, &mut preview);
        for member in members.iter().filter(|member| member.is_changed()) {
            let (row, events) =
                (self.rows.all[&member.about.id].clone(), member.gaps.iter().map(|it| it.end - it.start));
            preview.outgoing.push(Outgoing { row, events: events.sum(), is_ancestor: !member.about.is_chosen });
        }
        if members.iter().any(|member| !member.gaps.is_empty()) {
            if wants_paths {
                let paths = contents.paths().into_iter();
                preview.paths.extend(paths.filter(|path| !view.has_secret(&path.to_string())).cloned());
            }
            preview.left_out = view.removed.left_out;
            preview.masked = view.removed.texts + view.removed.files.len() as u64;
            preview.private_commands = view.removed.private_commands;
        }
        let mut replacements = view.replacements;
        // Those that came with a bundle or a pull. A later pull may have added to them.
        for part in &parts {
            let history = part.session.history();
            for (hash, theirs) in history.bundled_replacements()?.into_iter().filter(|it| !history.withholds(&it.0)) {
                let ours = replacements.remove(&hash).unwrap_or_else(|| theirs.clone());
                replacements.insert(hash, narrower(&hash, theirs, ours));
            }
        }
        Ok(Some((Family { members, replacements, private }, preview)))
    }

    fn entry(&self, id: SessionId) -> Option<&Entry> {
        self.index.entries.get(&id).filter(|entry| !entry.is_withdrawn())
    }

    /// Stops a family that has sent, or would send, an event in which `jar redact` had to leave a secret.
    fn hold_back(&self, members: &mut [Member], preview: &mut Preview) {
        let problem = members.iter().find_map(|member| {
            let id = member.about.id;
            let seqs = self.unerased.of(id);
            let pieces = self.entry(id).into_iter().flat_map(|entry| &entry.pieces);
            let holds = |range: Range<u64>| seqs.iter().any(|seq| range.start < *seq && *seq <= range.end);
            let is_pushed = pieces.map(|piece| piece.after..piece.through).any(holds);
            if is_pushed || member.gaps.iter().cloned().any(holds) {
                Some(unerased::problem(id, "a secret that you redacted", is_pushed))
            } else {
                None
            }
        });
        if let Some(problem) = problem {
            preview.problems.push(problem);
            preview.doubts.clear();
            for member in &mut *members {
                member.gaps.clear();
            }
        }
    }

    /// Events and trees go byte for byte, so a secret in a file's name cannot be taken out of them.
    fn check_names(&self, view: &View, members: &mut [Member], preview: &mut Preview) {
        let id = members[0].about.id;
        for member in &mut *members {
            if member.about.name.take_if(|name| view.has_secret(name)).is_some() {
                member.is_relabelled = self.entry(member.about.id).is_some_and(|entry| entry.about != member.about);
            }
        }
        if view.removed.is_value_stuck {
            let is_pushed = self.entry(id).is_some();
            preview.problems.push(unerased::problem(id, "a value of an env or key file", is_pushed));
            for member in members {
                member.gaps.clear();
            }
        } else if let Some((session, seq)) = view.removed.stuck.first() {
            preview
                .warnings
                .push(format!("a secret is part of {session}@{seq}, as the name of a file is, and stays in it"));
        }
    }

    fn member(&self, row: &CatalogRow, want: Want, preview: &mut Preview) -> Result<Member> {
        let entry = self.entry(row.id);
        let about = match entry {
            Some(entry) if !want.is_chosen => {
                // A redaction takes a name away, whether or not its session is pushed again.
                About { name: row.name.as_ref().and(entry.about.name.clone()), ..entry.about.clone() }
            }
            _ => self.about(row, want, entry),
        };
        let is_known = entry.is_some_and(|entry| {
            want.through <= entry.through() && (want.through < row.events || entry.updated_ms == row.updated_ms)
        });
        let mut gaps = Vec::new();
        if want.is_due && (!is_known || row.damage.is_some() || want.is_named || self.request.repair) {
            gaps = self.gaps(&self.library.store.history(row.id)?, want, preview)?;
        }
        let is_relabelled = entry.is_some_and(|entry| entry.about != about);
        let had_name = entry.is_some_and(|entry| entry.about.name.is_some());
        Ok(Member {
            about,
            pusher: self.request.author.clone(),
            updated_ms: row.updated_ms,
            gaps,
            is_relabelled,
            had_name,
        })
    }

    fn about(&self, row: &CatalogRow, want: Want, entry: Option<&Entry>) -> About {
        let mut ancestors = self.rows.ancestors(row.id);
        let chain = ancestors.iter().chain([&row.id]).filter_map(|id| self.rows.all.get(id));
        ancestors.extend(Vec::from_iter(chain.filter_map(|row| row.pulled.as_ref()?.fork_of)));
        ancestors.truncate(MAX_ANCESTORS);
        let passed_on = row.pulled.as_ref().filter(|pulled| pulled.remote != self.address);
        let author = passed_on.map_or(&self.request.author, |pulled| &pulled.author);
        let (name, part_of, hooks) =
            if want.is_chosen { (row.name.clone(), row.part_of, row.hooks) } else { Default::default() };
        About {
            id: row.id,
            created_ms: row.created_ms,
            author: entry.map_or(author, |entry| &entry.about.author).clone(),
            dir: entry.map_or_else(|| self.directory(&row.cwd), |entry| entry.about.dir.clone()),
            ancestors,
            owner: row.owner,
            source: row.source.clone(),
            name,
            part_of,
            hooks,
            is_chosen: want.is_chosen,
            is_copy: row.pulled.is_some() || row.source.as_ref().is_some_and(|source| source.starts_with("bundle:")),
        }
    }

    fn directory(&self, cwd: &Path) -> String {
        let root = Project::discover(cwd).map_or_else(|_| self.library.project.root.clone(), |project| project.root);
        cwd.strip_prefix(root).unwrap_or(Path::new("")).to_string_lossy().into_owned()
    }

    /// The events that neither this writer nor another has on the remote. A branch with none of its own is an empty gap.
    fn gaps(&self, history: &History, want: Want, preview: &mut Preview) -> Result<Vec<Range<u64>>> {
        let (id, base) = (history.id(), history.header().parent.map_or(0, |parent| parent.seq));
        let own = self.entry(id).into_iter().flat_map(|entry| &entry.pieces);
        let own = own.filter(|piece| history.has_event(piece.through, piece.head));
        let received = history.received()?;
        let theirs = received.iter().filter(|it| it.remote == self.address && !it.is_withdrawn);
        let mut there = Vec::from_iter(own.map(|it| it.after..it.through).chain(theirs.map(|it| it.after..it.through)));
        there.sort_by_key(|range| range.start);
        let (mut gaps, mut next) = (Vec::new(), base);
        if there.is_empty() && want.is_chosen && base > 0 && want.through == base {
            gaps.push(base..base);
        }
        for range in there.into_iter().chain(std::iter::once(want.through..want.through)) {
            let end = range.start.min(want.through);
            if next < end {
                gaps.push(next..end);
            }
            next = next.max(range.end);
        }
        let is_needed = |it: &&Received| gaps.iter().any(|gap| gap.start < it.through && it.after < gap.end);
        let Some(withdrawn) = received.iter().filter(|it| it.is_withdrawn).find(is_needed) else { return Ok(gaps) };
        let fact = format!("session {id} has events that {} withdrew", withdrawn.author);
        if want.is_named {
            preview.doubts.push(format!("{fact}, and this push publishes them again"));
        } else {
            preview.warnings.push(format!("{fact}, so it goes only if you name it"));
            gaps.clear();
        }
        Ok(gaps)
    }
}
