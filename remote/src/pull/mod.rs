//! Taking sessions in. Each is checked and stored by itself, so a bad one costs no other.

mod labels;
mod place;
mod revise;
mod spool;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jar_events::remote::Memory;
use jar_hash::Hash;
use jar_journal::{CatalogRow, History, SessionId, Store, Trail};
use serde::Serialize;
use spool::Spool;

use crate::index::Index;
use crate::store::{Shelf, Writer};
use crate::wire::{self, Entry};
use crate::{Error, Link, Problem, Result};

/// Parcels are fetched for this many sessions at a time.
const AHEAD: usize = 32;
/// After this many in a row, the remote itself has failed.
const MAX_FAILED_REQUESTS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    New,
    Grown,
    /// Other events have its id here, so it is a branch.
    Branched,
    Redacted,
    Withdrawn,
}

#[derive(Debug, Serialize)]
pub struct Incoming {
    pub id: SessionId,
    pub change: Change,
    /// Of the change.
    pub author: String,
    pub events: u64,
}

#[derive(Debug, Default)]
pub struct Report {
    pub incoming: Vec<Incoming>,
    pub warnings: Vec<String>,
    pub problems: Vec<Problem>,
}

/// An entry, and whose it is.
#[derive(Clone, Copy)]
struct Offer<'a> {
    writer: &'a Writer,
    index: &'a Index,
    entry: &'a Entry,
}

impl Offer<'_> {
    fn digest(self) -> Hash {
        Hash::of(&wire::pack(&(self.writer, self.entry)))
    }

    fn identity(self) -> Hash {
        identity(self.writer, self.entry)
    }
}

fn identity(writer: &Writer, entry: &Entry) -> Hash {
    Hash::of(&wire::pack(&(writer, entry.about.id, entry.since_ms)))
}

/// So that a session which was pushed and then deleted here is not pulled back.
pub(crate) fn note_as_had<'a>(link: &Link<'_>, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
    let note = link.note("pulled");
    let mut memory: Memory = note.read().unwrap_or_default();
    let before = memory.had.len();
    memory.had.extend(entries.map(|entry| identity(link.remote.writer(), entry)));
    if memory.had.len() == before { Ok(()) } else { note.write(&memory) }
}

/// With `again`, every session is looked at anew, and those that were deleted here come back.
pub fn pull(link: &mut Link<'_>, again: bool) -> Result<Report> {
    let (mut report, seen) = (Report::default(), link.note("heads"));
    let mut versions: BTreeMap<Writer, String> = if again { None } else { seen.read() }.unwrap_or_default();
    let mut heads = link.heads()?;
    for error in link.remote.locked() {
        report.problems.push(Problem { cause: error.to_string(), hint: error.hint() });
    }
    if heads.is_empty() && !link.remote.list(Shelf::Heads)?.is_empty() {
        report.warnings.push(format!("{} has only the sessions of other projects", link.address));
    }
    heads.retain(|head| versions.get(&head.name.writer) != Some(&head.version));
    if heads.is_empty() {
        return Ok(report);
    }
    let mut indexes = Vec::new();
    for head in &heads {
        match Index::read(link, &head.name, false) {
            Ok(index) => indexes.push((head, index)),
            Err(error) => report.problems.push(Problem::new("one writer's sessions were not pulled", &error)),
        }
    }
    let mut offers = Vec::new();
    for (head, index) in &indexes {
        offers.extend(index.entries.values().map(|entry| Offer { writer: &head.name.writer, index, entry }));
    }
    let note = link.note("pulled");
    let mut memory: Memory = if again { None } else { note.read() }.unwrap_or_default();
    offers.retain(|offer| !memory.done.contains(&offer.digest()));
    // Where two writers have the same events, they are taken from the one in whose store they began.
    offers.sort_by_key(|offer| (offer.entry.about.is_copy, offer.entry.about.created_ms, offer.entry.since_ms));

    let mut puller = Puller::new(link, &mut memory.packs, report)?;
    // A session stays away once the user has deleted it.
    offers.retain(|offer| !memory.had.contains(&offer.identity()) || !puller.kin(offer.entry.about.id).is_empty());
    let done = puller.take_all(&offers)?;
    let report = puller.report;
    let (done, open): (Vec<Offer<'_>>, Vec<Offer<'_>>) =
        offers.iter().copied().partition(|offer| done.contains(&offer.digest()));
    memory.done.extend(done.iter().map(|offer| offer.digest()));
    let store = link.store();
    let stored = done.iter().filter(|offer| offer.entry.about.is_chosen && store.has_session(offer.entry.about.id));
    memory.had.extend(stored.map(|offer| offer.identity()));
    note.write(&memory)?;
    for (head, _) in indexes.iter().filter(|(head, _)| open.iter().all(|offer| *offer.writer != head.name.writer)) {
        versions.insert(head.name.writer.clone(), head.version.clone());
    }
    seen.write(&versions)?;
    Ok(report)
}

struct Puller<'a, 'b> {
    link: &'a mut Link<'b>,
    /// The store, for what follows the redactions. It begins anew when a log has grown.
    pass: Store,
    /// Those of the last offer, most of which the next in a chain has too.
    ancestors: HashMap<SessionId, History>,
    trail: Trail,
    spool: Spool,
    fetched_packs: &'a mut BTreeSet<Hash>,
    /// For each id, the logs of this project that have it here or had it elsewhere.
    kin: HashMap<SessionId, Vec<SessionId>>,
    report: Report,
    /// Where each change is in the report.
    reported: HashMap<SessionId, usize>,
    /// How many times events were taken in.
    progress: u64,
}

impl<'a, 'b> Puller<'a, 'b> {
    fn new(link: &'a mut Link<'b>, fetched_packs: &'a mut BTreeSet<Hash>, report: Report) -> Result<Self> {
        let (mut owned, mut kin) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for row in link.store().catalog()?.with_removed() {
            let CatalogRow { id, project, pulled, .. } = row?;
            if *owned.entry(project).or_insert_with_key(|key| link.library.project.owns(key)) {
                kin.entry(id).or_default().insert(0, id);
                if let Some(original) = pulled.and_then(|pulled| pulled.fork_of) {
                    kin.entry(original).or_default().push(id);
                }
            }
        }
        let spool = Spool::new(&Link::state_dir(link.store()), link.store().packs().clone())?;
        let (pass, (ancestors, trail, reported)) = (link.store().for_new_pass(), Default::default());
        Ok(Self { link, pass, ancestors, trail, spool, fetched_packs, kin, report, reported, progress: 0 })
    }

    fn kin(&self, id: SessionId) -> Vec<SessionId> {
        self.kin.get(&id).cloned().unwrap_or_default()
    }

    /// Returns the digests of the offers that are dealt with. One may need events that a later one brings.
    fn take_all(&mut self, offers: &[Offer<'_>]) -> Result<HashSet<Hash>> {
        let (mut waiting, mut done, mut failed_requests) = (self.revise(offers)?, HashSet::new(), 0);
        loop {
            let (round, progress) = (std::mem::take(&mut waiting), self.progress);
            for offers in round.chunks(AHEAD) {
                self.fetch_ahead(offers)?;
                for &offer in offers {
                    let taken = self.take(offer);
                    failed_requests = if matches!(taken, Err(Error::Remote(_))) { failed_requests + 1 } else { 0 };
                    match taken {
                        Ok(true) => _ = done.insert(offer.digest()),
                        Ok(false) => waiting.push(offer),
                        Err(error) if failed_requests > MAX_FAILED_REQUESTS => return Err(error),
                        Err(error) => self.refuse(offer, &error),
                    }
                }
            }
            if waiting.is_empty() || self.progress == progress {
                break;
            }
        }
        for offer in waiting {
            let (id, address) = (offer.entry.about.id, &self.link.address);
            self.report.warnings.push(format!(
                "session {id} on {address} continues events that are not here: they were withdrawn or lost, \
                 or deleted here, in which case `jar pull --again` brings them back"
            ));
        }
        Ok(done)
    }

    /// False if it continues events that are not here.
    fn take(&mut self, offer: Offer<'_>) -> Result<bool> {
        labels::check(&offer.entry.about, &self.link.address)?;
        let is_whole = self.take_pieces(offer)?;
        self.relabel(offer).map(|()| is_whole)
    }

    fn fetch_ahead(&mut self, offers: &[Offer<'_>]) -> Result<()> {
        self.spool.make_room()?;
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for offer in offers.iter().filter(|offer| !self.kin.contains_key(&offer.entry.about.id)) {
            wanted.entry(offer.writer).or_default().extend(offer.entry.pieces.first().map(|piece| piece.events));
        }
        for (writer, parcels) in wanted {
            // What fails is fetched again with its session, and reported then.
            _ = self.spool.fetch(self.link, writer, &parcels);
        }
        Ok(())
    }

    fn refuse(&mut self, offer: Offer<'_>, error: &Error) {
        self.report.problems.push(Problem::new(format!("session {} was not pulled", offer.entry.about.id), error));
    }

    fn tell(&mut self, id: SessionId, change: Change, offer: Offer<'_>, events: u64) {
        match self.reported.get(&id).map(|at| &mut self.report.incoming[*at]) {
            Some(told) if change == Change::Grown && told.change != Change::Redacted => told.events += events,
            Some(told) if change == Change::Redacted && told.change == change => {}
            _ => {
                // A withdrawn entry names nobody.
                let pulled = self.link.store().marks(id).ok().and_then(|marks| marks.pulled);
                let author = match pulled {
                    Some(pulled) if matches!(change, Change::New | Change::Withdrawn) => pulled.author,
                    _ => labels::author(&offer.entry.about.author),
                };
                self.reported.insert(id, self.report.incoming.len());
                self.report.incoming.push(Incoming { id, change, author, events });
            }
        }
    }
}
