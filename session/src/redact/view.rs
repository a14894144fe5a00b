//! What may leave this machine: the one view of a session that every export is made from. The store is not changed.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::path::PathBuf;

use jar_hash::Hash;
use jar_journal::{Objects, Replacements, SessionId};
use jar_workspace::{Commit, Project, RelPath};

use super::finder::{Finder, Found};
use super::inventory::{Files, Inventory, Role};
use super::values::{self, Values};
use super::{events_holding, known, spreading, tally};
use crate::session::WorkerPart;
use crate::{Library, Located, Result, Session};

pub(super) const LEFT_OUT: &str = "[redacted: an env or key file]\n";
pub const PRIVATE_COMMAND: &str = "[redacted: a private command]";

/// Where this machine keeps secrets that a session may have picked up.
pub struct Local {
    pub keys: Vec<String>,
    /// Their env and key files count.
    pub directories: Vec<PathBuf>,
}

impl Local {
    /// The configured `keys`, the current project, and the one that the session worked in.
    pub fn of(library: &Library, located: &Located, keys: Vec<String>) -> Self {
        let mut directories = vec![library.project.root.clone()];
        // A bundle's directory is one of another machine.
        if !located.is_bundle {
            let moved_to = library.store.marks(located.session.id()).ok().and_then(|marks| marks.moved_to);
            let cwd = moved_to.map_or_else(|| located.session.history().header().cwd.clone(), |place| place.cwd);
            directories.extend(Project::discover(&cwd).ok().map(|project| project.root));
        }
        directories.dedup();
        Self { keys, directories }
    }
}

/// The secrets of a [`Local`], read once for many views.
pub struct Known {
    keys: Found,
    values: Values,
}

impl Known {
    pub fn of(local: &Local) -> Self {
        Self { keys: known(&local.keys), values: Values::on_disk(&local.directories) }
    }

    /// While this stays the same, so does the view of a session that has not changed.
    pub fn digest(&self) -> Hash {
        let hashes = self.keys.keys().map(|key| Hash::of(key)).chain(self.values.sources().copied());
        Hash::of(&Vec::from_iter(hashes.flat_map(|hash| hash.0)))
    }
}

/// A view, as what it replaces.
pub struct View {
    pub replacements: Replacements,
    pub removed: Removed,
    finder: Finder,
}

impl View {
    /// For text that goes along with the session, such as its name.
    pub fn has_secret(&self, text: &str) -> bool {
        self.finder.mask(text) != text
    }
}

/// What a view lacks.
#[derive(Default)]
pub struct Removed {
    found: Found,
    /// Prompts, responses and tool output that had a secret.
    pub texts: u64,
    /// Files that had one.
    pub files: BTreeSet<RelPath>,
    /// Env and key files, of which nothing but the name and size is left.
    pub left_out: BTreeSet<RelPath>,
    /// Those that the user kept from the model.
    pub private_commands: u64,
    /// Events that still hold a secret, outside their bodies.
    pub stuck: Vec<(SessionId, u64)>,
    /// Whether a value of an env or key file is among those secrets, or is part of a path in a snapshot.
    pub is_value_stuck: bool,
    /// Whether anything reads otherwise than in the session itself.
    pub is_any: bool,
    /// Finds the secrets that are stuck.
    in_names: Option<Finder>,
}

impl Removed {
    /// As in "2 API keys, 1 URL password". Empty if none was found.
    pub fn secrets(&self) -> String {
        tally(&self.found)
    }

    /// For text that was made from the view: it may show the names that events hold, and that no view can change.
    pub fn mask(&self, text: String) -> String {
        match &self.in_names {
            Some(finder) => finder.mask(&text),
            None => text,
        }
    }
}

/// `texts`, which were made from `session`, as they may be shown to a reviewer.
pub fn for_sending<const N: usize>(texts: [&str; N], session: &Session, local: &Local) -> [String; N] {
    let mut texts = texts.map(str::to_owned);
    mask_for_sending(&mut texts.each_mut(), session, local);
    texts
}

/// [`for_sending`], in place.
pub fn mask_for_sending(texts: &mut [&mut String], session: &Session, local: &Local) {
    mask_across(texts, &[session], local);
}

/// [`mask_for_sending`], for texts that were made from any number of sessions.
pub fn mask_across(texts: &mut [&mut String], sessions: &[&Session], local: &Local) {
    let (values, mut found) = (Values::on_disk(&local.directories).with_sessions(sessions), known(&local.keys));
    // The first pass finds the secrets whose bare repetitions the second removes.
    let first = finder(&found, &values, false);
    for text in &*texts {
        first.redact(text.as_bytes(), false, &mut found);
    }
    let second = finder(&spreading(found), &values, false);
    for text in texts {
        **text = second.mask(text);
    }
}

fn finder(literals: &Found, values: &Values, is_quoting: bool) -> Finder {
    let mut finder = Finder::with_needles(literals, values.needles(is_quoting), true);
    finder.spared = values.of_templates();
    finder
}

/// What an export of a session would hold.
pub struct Contents<'a> {
    session: &'a Session,
    seq: u64,
    workers: &'a [WorkerPart],
    inventory: Inventory,
    /// The first of `workers` to name each body.
    named_by: HashMap<Hash, &'a WorkerPart>,
}

impl<'a> Contents<'a> {
    pub fn of(session: &'a Session, seq: u64, workers: &'a [WorkerPart], with_files: bool) -> Result<Self> {
        let files = if with_files { Files::Shared } else { Files::None };
        let mut inventory = Inventory::of(session.history(), ..=seq, files)?;
        let mut named_by = HashMap::new();
        for part in workers {
            let (history, own) = (part.session.history(), part.session.inherited_seq() + 1..=part.seq);
            inventory.add(history, own.clone(), files)?;
            history.scan(own, |_, record| {
                for hash in record.bodies() {
                    named_by.entry(hash).or_insert(part);
                }
                ControlFlow::Continue(())
            })?;
        }
        Ok(Self { session, seq, workers, inventory, named_by })
    }

    /// For a report, which also shows what was noted afterwards about its events.
    pub fn with_later_notes(mut self) -> Result<Self> {
        self.inventory.add_notes(self.session.history(), self.seq + 1..)?;
        Ok(self)
    }

    /// The commits that were checked out, in order.
    pub fn git_heads(&self) -> &[String] {
        &self.inventory.git_heads
    }

    pub fn paths(&self) -> BTreeSet<&RelPath> {
        self.inventory.files.values().flatten().collect()
    }

    /// Drops the files that `base` has.
    pub fn leave_to(&mut self, base: &Commit) {
        self.inventory.files.retain(|hash, _| !base.has(hash));
    }

    /// The session without credentials, env and key files and their values, and private commands.
    pub fn redacted(&self, local: &Local) -> Result<(Session, Removed)> {
        let View { replacements, removed, .. } = self.view(&Known::of(local))?;
        Ok((self.session.history().with_replacements(replacements).into(), removed))
    }

    /// What [`Self::redacted`] replaces, in the session and in its workers.
    pub fn view(&self, known: &Known) -> Result<View> {
        let (values, mut literals) = (self.values(known), known.keys.clone());
        let mut removed = Removed { private_commands: self.inventory.private_commands, ..Removed::default() };
        let mut replacements = self.replace(&literals, &values, &mut removed.found)?;
        let discovered = spreading(removed.found.clone());
        if !discovered.is_empty() {
            literals.extend(discovered);
            replacements = self.replace(&literals, &values, &mut removed.found)?;
        }
        self.find_stuck(&literals, &values, &mut removed)?;
        for (hash, role) in self.inventory.objects() {
            let paths = self.inventory.files.get(&hash).into_iter().flatten().cloned();
            let is_secret_file = values.files.contains(&hash) || values.printed.contains(&hash);
            // A copy of a template is the template, unless it had to be changed.
            let is_template = values.is_template(&hash) && !replacements.contains_key(&hash);
            if is_secret_file && !is_template && role != Role::Opaque {
                replacements.insert(hash, LEFT_OUT.as_bytes().into());
                removed.left_out.extend(paths);
            } else if role == Role::Private {
                replacements.insert(hash, PRIVATE_COMMAND.as_bytes().into());
                removed.files.extend(paths);
            } else if replacements.contains_key(&hash) {
                removed.files.extend(paths);
            }
        }
        let is_text = |hash: &&Hash| self.inventory.bodies.get(hash).is_some_and(|role| *role != Role::Private);
        removed.texts = replacements.keys().filter(is_text).count() as u64;
        let history = self.session.history();
        removed.is_any = replacements.iter().any(|(hash, bytes)| history.stored_as(hash) != Hash::of(bytes));
        Ok(View { replacements, removed, finder: finder(&literals, &values, false) })
    }

    /// A worker's findings reach its parent, also where the export leaves the worker out.
    fn values(&self, known: &Known) -> Values {
        let workers = Vec::from_iter(self.session.workers(self.session.head_seq()).into_iter().flatten().flatten());
        let sessions = workers.iter().chain(self.workers).map(|part| &part.session);
        let mut seen = BTreeSet::new();
        let sessions = [self.session].into_iter().chain(sessions).filter(|session| seen.insert(session.id()));
        known.values.with_sessions(&Vec::from_iter(sessions))
    }

    fn replace(&self, literals: &Found, values: &Values, found: &mut Found) -> Result<Replacements> {
        let (anywhere, quoting) = (finder(literals, values, false), finder(literals, values, true));
        let mut replacements = Replacements::new();
        for (hash, role) in self.inventory.objects() {
            let finder = if values.quoting.contains(&hash) { &quoting } else { &anywhere };
            let replacement = role.redact(finder, &self.object(&hash)?, found);
            replacements.extend(replacement.map(|bytes| (hash, bytes.into())));
        }
        Ok(replacements)
    }

    fn object(&self, hash: &Hash) -> Result<std::sync::Arc<[u8]>> {
        let mut workers = self.named_by.get(hash).copied().into_iter().chain(self.workers);
        let in_worker = |error| workers.find_map(|part| part.session.object(hash).ok()).ok_or(error);
        Ok(self.session.history().object(hash).or_else(in_worker)?)
    }

    fn find_stuck(&self, literals: &Found, values: &Values, removed: &mut Removed) -> Result<()> {
        let (finder, mut stuck) = (Finder::with_needles(literals, values.needles(false), false), Found::new());
        let parts = self.workers.iter().map(|part| (&part.session, part.session.inherited_seq() + 1..=part.seq));
        for (session, seqs) in [(self.session, 1..=self.seq)].into_iter().chain(parts) {
            let holding = events_holding(session.history(), seqs, &finder, &mut stuck)?;
            removed.stuck.extend(holding.into_iter().map(|seq| (session.id(), seq)));
        }
        for path in self.paths() {
            finder.note(path.as_path().as_os_str().as_encoded_bytes(), &mut stuck);
        }
        for list in &self.inventory.path_lists {
            finder.note(&self.object(list)?, &mut stuck);
        }
        removed.is_value_stuck = stuck.values().any(|kind| *kind == values::KIND);
        if !stuck.is_empty() {
            removed.in_names = Some(Finder::new(&stuck, false));
        }
        Ok(())
    }
}
