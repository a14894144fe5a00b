//! Sending sessions. A plan reads the remote and changes nothing there; sending writes parcels first and the head last.

mod choose;
mod chunks;
mod erase;
mod family;
mod ledger;
mod remains;
mod send;
mod unerased;

use std::collections::{BTreeMap, BTreeSet};

use choose::Rows;
use family::{Family, Member, Viewer};
use jar_hash::Hash;
use jar_journal::{CatalogRow, SessionId, now_ms};
use jar_session::redact::{Known, Local};
use jar_workspace::RelPath;
use ledger::Ledger;
use rayon::prelude::*;
use unerased::Unerased;
pub use unerased::note_unerased;

use crate::index::Index;
use crate::store::Past;
use crate::{Error, Link, Problem, Result, pull};

/// Which sessions.
pub enum Choice {
    /// This project's own, but for those that were withdrawn.
    Own,
    /// These, but for those that were withdrawn or are someone else's.
    Among {
        sessions: Vec<SessionId>,
        /// The last event to send of each, and of those logs of theirs that must go.
        through: BTreeMap<SessionId, u64>,
    },
    Named(Vec<SessionId>),
    Withdraw(Vec<SessionId>),
}

pub struct Request {
    pub choice: Choice,
    /// The API keys of this machine.
    pub keys: Vec<String>,
    pub author: String,
    /// Read back all that this store has pushed, and send again what is damaged.
    pub repair: bool,
    /// Gather the paths of the files, as a first push does in any case.
    pub preview: bool,
}

/// A log that gains events on the remote, or changes its name or its place in a run.
pub struct Outgoing {
    pub row: CatalogRow,
    pub events: u64,
    /// It goes only because another session continues it.
    pub is_ancestor: bool,
}

/// What a push is about to do.
#[derive(Default)]
pub struct Preview {
    /// This store has pushed nothing of this project to the remote.
    pub is_first: bool,
    pub outgoing: Vec<Outgoing>,
    pub withdrawn: Vec<SessionId>,
    /// The files in the snapshots that go.
    pub paths: BTreeSet<RelPath>,
    /// Env and key files, of which only the name and size go.
    pub left_out: BTreeSet<RelPath>,
    /// Texts and files that go without a secret.
    pub masked: u64,
    pub private_commands: u64,
    pub warnings: Vec<String>,
    /// What it does to other people's work. The user must agree to it.
    pub doubts: Vec<String>,
    pub problems: Vec<Problem>,
}

pub struct Push<'a, 'b> {
    link: &'a mut Link<'b>,
    index: Index,
    ledger: Ledger,
    families: Vec<Family>,
    /// A digest of what this machine knows to be secret, once all that was pushed has been seen in its light.
    reviewed: Option<Hash>,
    /// That has changed since the last push.
    is_review: bool,
    is_repair: bool,
    pub preview: Preview,
}

impl<'a, 'b> Push<'a, 'b> {
    pub fn plan(link: &'a mut Link<'b>, request: &Request) -> Result<Self> {
        let (mut preview, rows) = (Preview::default(), Rows::read(link.library)?);
        let index = own_index(link, request.repair)?;
        preview.is_first = index.is_none();
        let mut index = index.unwrap_or_default();
        if let Choice::Withdraw(ids) = &request.choice {
            preview.withdrawn = erase::to_withdraw(&index, &rows, ids, &link.address)?;
            for (id, authors) in remains::continued_by(link, &index, &preview.withdrawn, &mut preview.warnings)? {
                preview.doubts.push(format!(
                    "{authors} went on in session {id}: they keep your events, \
                     and without those nobody else can pull their turns"
                ));
            }
            preview.warnings.extend(remains::surviving_files(link, &index, &preview.withdrawn));
        }
        let ledger = Ledger::read(link, &index, request.repair)?;
        let mut wanted = choose::wanted(link, &rows, &index, &request.choice, &mut preview.warnings);
        choose::add_pushed(&mut wanted, &rows, &index);
        wanted.retain(|id, _| !preview.withdrawn.contains(id));
        for id in ledger.drop_damaged(&mut index) {
            preview
                .warnings
                .push(format!("session {id} is damaged on the remote, and goes again if this store has it"));
            wanted.entry(id).and_modify(|want| want.is_due = true);
        }

        let known = Known::of(&Local { keys: request.keys.clone(), directories: rows.directories(link.library) });
        let digest = digest(link, &known);
        let is_review = link.erasable("reviewed").read() != Some(digest);
        let wants_paths = request.preview || preview.is_first;
        let (library, address) = (&link.library.for_one_pass(), link.address.as_str());
        let unerased = Unerased::read(&library.store);
        let viewer = Viewer { library, address, rows: &rows, index: &index, known, unerased, request, is_review };
        let groups = choose::families(&rows, wanted);
        let (mut families, mut reviewed) = (Vec::new(), Some(digest));
        // A few at a time, since each holds the paths of its snapshots until they are merged.
        for groups in groups.chunks(rayon::current_num_threads() * 4) {
            let seen: Vec<_> = groups.par_iter().map(|group| viewer.look_at(group, wants_paths)).collect();
            for (group, seen) in groups.iter().zip(seen) {
                match seen {
                    Ok(Some((family, part))) => {
                        families.push(family);
                        preview.add(part);
                    }
                    Ok(None) => {}
                    Err(error) => {
                        if group.iter().any(|(id, _)| index.entries.contains_key(id)) {
                            reviewed = None;
                        }
                        preview.problems.push(Problem::new(format!("session {} was not pushed", group[0].0), &error));
                    }
                }
            }
        }
        Ok(Self { link, index, ledger, families, reviewed, is_review, is_repair: request.repair, preview })
    }

    /// Returns what was done, with only the warnings that are new, and how many objects were redacted on the remote.
    pub fn send(self) -> Result<(Preview, u64)> {
        let Self { link, mut index, mut ledger, families, reviewed, is_review, is_repair, mut preview } = self;
        if is_repair {
            link.remote.repair()?;
        }
        // Until the end, a kill may leave files that no head names, and that a later redaction would miss.
        let (tidy, owed) = (link.cache("tidy"), link.note("erasing"));
        let was_tidy = tidy.read() == Some(true);
        tidy.delete()?;
        erase::withdraw(link, &mut index, &mut ledger, &preview.withdrawn)?;
        let (redacted, revised) = erase::redact(link, &mut index, &mut ledger, &families, is_review)?;
        erase::drop_unlisted_chunks(link, &mut index, &mut ledger)?;
        let mut packer = send::Packer::new(link, &index, &mut ledger);
        for family in &families {
            match packer.send(family, &index) {
                Ok(entries) => entries.into_iter().for_each(|entry| index.set(entry)),
                Err(error @ Error::Remote(_)) => return Err(error),
                Err(error) => {
                    let id = family.members[0].about.id;
                    preview.outgoing.retain(|outgoing| family.members.iter().all(|it| it.about.id != outgoing.row.id));
                    preview.problems.push(Problem::new(format!("session {id} was not pushed"), &error));
                }
            }
        }
        index.needs_new_pages |= families.iter().flat_map(|family| &family.members).any(Member::erases_name);
        if index.needs_new_pages {
            owed.write(&true)?;
        }
        link.flush()?;
        let left_pages = index.is_changed && index.write(link)?;
        let is_erasing = owed.read() == Some(true);
        if !was_tidy || left_pages || is_erasing || !preview.problems.is_empty() {
            link.keep_only(index.files())?;
        }
        link.remote.commit(if is_erasing { Past::Drop } else { Past::Keep })?;
        owed.delete()?;
        if index.is_changed {
            pull::note_as_had(link, index.entries.values())?;
        }
        ledger.write(link, &index)?;
        reviewed.map_or(Ok(()), |digest| link.erasable("reviewed").write(&digest))?;
        tidy.write(&true)?;
        preview.warnings.clear();
        for (id, authors) in remains::continued_by(link, &index, &revised, &mut preview.warnings)? {
            preview.warnings.push(format!(
                "{authors} went on in session {id}: their events and snapshots may show the secret until they pull and push"
            ));
        }
        Ok((preview, redacted))
    }
}

impl Preview {
    fn add(&mut self, part: Self) {
        self.outgoing.extend(part.outgoing);
        self.paths.extend(part.paths);
        self.left_out.extend(part.left_out);
        self.masked += part.masked;
        self.private_commands += part.private_commands;
        self.warnings.extend(part.warnings);
        self.doubts.extend(part.doubts);
        self.problems.extend(part.problems);
    }
}

/// `None` if there is none, or if a repair is to start from nothing.
fn own_index(link: &mut Link<'_>, repair: bool) -> Result<Option<Index>> {
    let own = link.remote.writer().clone();
    let Some(head) = link.heads()?.into_iter().find(|head| head.name.writer == own) else { return Ok(None) };
    match Index::read(link, &head.name, repair) {
        Err(Error::Damaged { .. }) if repair => Ok(None),
        read => read.map(Some),
    }
}

/// A newer jar may know more patterns.
fn digest(link: &Link<'_>, known: &Known) -> Hash {
    let erased = std::fs::read(link.store().root().join("redactions")).unwrap_or_default();
    Hash::of(&[known.digest().0.as_slice(), env!("CARGO_PKG_VERSION").as_bytes(), &erased].concat())
}

/// A revision that differs from every earlier one, whatever the clock did.
fn after(revision: i64) -> i64 {
    now_ms().max(revision.saturating_add(1))
}
