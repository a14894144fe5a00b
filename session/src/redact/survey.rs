//! Working out what a redaction has to erase. It changes nothing.
//!
//! Patterns are applied to the sessions that were named. What they find is then looked for in the whole store.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use jar_hash::Hash;
use jar_journal::{Erasure, Folds, Forks, History, Objects, SessionId, Store, Tree};
use jar_workspace::RelPath;

use super::finder::{Finder, Found};
use super::inventory::{Files, Inventory, Role};
use super::{events_holding, known, spreading, tally};
use crate::{Error, Result, Session};

pub enum Wanted {
    /// Whatever looks like a credential, and these keys.
    Patterns {
        known_keys: Vec<String>,
    },
    Texts(Vec<String>),
}

#[derive(Default)]
pub struct Survey {
    pub erasure: Erasure,
    /// Snapshot files that hold a secret.
    pub files: BTreeSet<RelPath>,
    /// Events that hold one outside their bodies, where it cannot be erased.
    pub stuck: Vec<(SessionId, u64)>,
    /// Why each of the erasure's `skipped` sessions could not be searched.
    pub unreadable: Vec<Error>,
    /// Sessions whose names hold one.
    named_after: Vec<SessionId>,
    found: Found,
}

impl Survey {
    /// As in "2 API keys, 1 URL password". Empty if none was found.
    pub fn secrets(&self) -> String {
        tally(&self.found)
    }

    /// How many objects, files and names hold them.
    pub fn places(&self) -> u64 {
        (self.erasure.replacements.len() + self.erasure.side_files.len() + self.named_after.len()) as u64
    }

    /// For whatever is said of the redaction: a file may be named after a secret.
    pub fn mask(&self, text: &str) -> String {
        Finder::new(&self.found, false).mask(text)
    }

    /// Also with nothing found, this finishes a redaction that was cut short.
    pub fn erase(&self, store: &Store) -> jar_journal::Result<()> {
        self.erasure.sessions.iter().try_for_each(|id| store.check_idle(*id))?;
        // First, as the erasure ends by writing the catalog anew.
        for id in &self.named_after {
            store.update_marks(*id, |marks| marks.name = None)?;
        }
        store.erase(&self.erasure)
    }
}

/// `named` is the session to apply patterns to, with its workers, or `None` for all.
pub fn survey(store: &Store, named: Option<SessionId>, wanted: &Wanted) -> Result<Survey> {
    let (mut literals, by_pattern) = match wanted {
        Wanted::Patterns { known_keys } => (known(known_keys), true),
        Wanted::Texts(texts) => (texts.iter().map(|text| (text.clone().into_bytes(), "given text")).collect(), false),
    };
    let (store, mut ids) = (&store.for_one_pass(), store.session_ids()?);
    let (forks, (survey, roles, searched)) = (store.forks(&ids), Default::default());
    let mut search = Search { store, forks, survey, roles, searched };
    let named = named.map(|named| with_workers(store, named, &ids));
    let is_named = |id: SessionId| named.as_ref().is_none_or(|named| named.contains(&id));
    // First, so that what they share with others is searched by pattern.
    ids.sort_by_key(|id| !is_named(*id));
    search.each(&ids, Search::learn_roles);
    if by_pattern {
        let (finder, named_ids) =
            (Finder::new(&literals, true), Vec::from_iter(ids.iter().copied().filter(|id| is_named(*id))));
        search.each(&named_ids, |search, history, folds| search.session(history, &finder, folds));
        literals.extend(spreading(search.survey.found.clone()));
        search.searched.clear();
    }
    let (wide, narrow) = (Finder::new(&literals, by_pattern), Finder::new(&literals, false));
    search.each(&ids, |search, history, folds| {
        let own = history.header().parent.map_or(0, |parent| parent.seq) + 1..;
        let holding = events_holding(history, own, &narrow, &mut search.survey.found)?;
        search.survey.stuck.extend(holding.into_iter().map(|seq| (history.id(), seq)));
        search.session(history, if is_named(history.id()) { &wide } else { &narrow }, folds)
    });
    // Previews of restores and deleted sessions leave objects that no event names.
    for hash in store.packs().hashes()? {
        search.object(hash, &narrow, None)?;
    }
    for path in store.ledgers()? {
        search.side_file(path, &narrow);
    }
    for &id in &ids {
        search.name(id, if is_named(id) { &wide } else { &narrow });
    }
    search.torn_tails(named.as_ref(), &narrow)?;
    Ok(search.survey)
}

/// The other logs of its run, those that it started, and those that it inherited. Damage is reported when they are searched.
fn with_workers(store: &Store, named: SessionId, all: &[SessionId]) -> BTreeSet<SessionId> {
    let heard_of = Session::open(store, named).and_then(|session| session.workers(session.head_seq()));
    let heard_of = heard_of.into_iter().flatten().flatten().map(|part| part.session.id());
    let is_of_run = |id| store.whole_of(id) == named;
    let is_owned = |id| store.catalog_row(id).and_then(|row| row.owner).is_some_and(is_of_run);
    let owned = all.iter().copied().filter(|id| is_of_run(*id) || is_owned(*id));
    heard_of.chain(owned).chain([named]).collect()
}

/// Objects are known here by the hash of their stored bytes.
struct Search<'a> {
    store: &'a Store,
    forks: Forks,
    survey: Survey,
    roles: BTreeMap<Hash, Role>,
    searched: BTreeSet<Hash>,
}

impl Search<'_> {
    /// One damaged session must not keep a secret in all the others.
    fn each<T>(&mut self, ids: &[SessionId], mut visit: impl FnMut(&mut Self, &History, &Folds<T>) -> Result<()>) {
        let folds = Folds::of_objects(self.forks.clone());
        for id in ids {
            if !self.survey.erasure.skipped.contains(id)
                && let Err(error) =
                    self.store.history(*id).map_err(Error::from).and_then(|history| visit(self, &history, &folds))
            {
                self.survey.erasure.skipped.insert(*id);
                self.survey.unreadable.push(error);
            }
        }
    }

    fn learn_roles(&mut self, history: &History, folds: &Folds<()>) -> Result<()> {
        folds.fold(history, u64::MAX, (), |(), seqs| {
            let bodies = Inventory::of(history, seqs, Files::None)?.bodies.into_iter();
            for (hash, role) in bodies.filter(|(_, role)| *role > Role::Plain) {
                let known = self.roles.entry(history.stored_as(&hash)).or_insert(role);
                *known = role.max(*known);
            }
            Ok(())
        })
    }

    /// A branch holds what it inherits. `folds` knows whether that has a secret, once it has been searched.
    fn session(&mut self, history: &History, finder: &Finder, folds: &Folds<bool>) -> Result<()> {
        let search = |holds: bool, seqs| self.events(history, seqs, finder).map(|here| holds || here);
        let mut holds = folds.fold(history, u64::MAX, false, search)?;
        for path in self.store.side_files(history.id())? {
            holds |= self.side_file(path, finder);
        }
        self.survey.erasure.sessions.extend(holds.then_some(history.id()));
        Ok(())
    }

    /// True if an object that they reach holds a secret.
    fn events(&mut self, history: &History, seqs: RangeInclusive<u64>, finder: &Finder) -> Result<bool> {
        let (inventory, mut holds) = (Inventory::of(history, seqs, Files::All)?, false);
        for (hash, _) in inventory.objects() {
            let mut has_secret = self.object(history.stored_as(&hash), finder, Some((history, hash)))?;
            if history.is_recaptured(&hash) {
                has_secret |= self.object(hash, finder, None)?;
            }
            if has_secret {
                self.survey.files.extend(inventory.files.get(&hash).into_iter().flatten().cloned());
                holds = true;
            }
        }
        Ok(holds)
    }

    /// True if it holds a secret.
    fn side_file(&mut self, path: PathBuf, finder: &Finder) -> bool {
        // A live session's spools come and go.
        let content = fs::read(&path).unwrap_or_default();
        let Some(redacted) = finder.redact(&content, false, &mut self.survey.found) else { return false };
        self.survey.erasure.side_files.insert(path, redacted);
        true
    }

    fn name(&mut self, id: SessionId, finder: &Finder) {
        let name = self.store.marks(id).ok().and_then(|marks| marks.name).unwrap_or_default();
        if finder.redact(name.as_bytes(), false, &mut self.survey.found).is_some() {
            self.survey.named_after.push(id);
        }
    }

    /// True if the object holds a secret. It is read from the packs, unless it is `named` by a session.
    fn object(&mut self, hash: Hash, finder: &Finder, named: Option<(&History, Hash)>) -> Result<bool> {
        if self.searched.insert(hash) {
            let bytes = match named {
                Some((history, name)) => history.object(&name)?,
                None => self.store.packs().object(&hash)?,
            };
            let role = self.roles.get(&hash).copied().unwrap_or_default();
            let replacement =
                Tree::decode(&bytes).is_err().then(|| role.redact(finder, &bytes, &mut self.survey.found));
            self.survey.erasure.replacements.extend(replacement.flatten().map(|bytes| (hash, bytes.into())));
            // An object that is erased a second time reads as its first replacement again.
            let earlier = self.store.replacement_of(&hash);
            if earlier != hash {
                self.object(earlier, finder, None)?;
            }
        }
        Ok(self.survey.erasure.replacements.contains_key(&hash))
    }

    /// Part of a compressed frame hides its text, so the named session loses its torn tails in any case.
    fn torn_tails(&mut self, named: Option<&BTreeSet<SessionId>>, finder: &Finder) -> Result<()> {
        let Erasure { sessions, skipped, .. } = &mut self.survey.erasure;
        for (id, path) in self.store.recovered_files("torn")? {
            let is_suspect = named.is_none_or(|named| named.contains(&id))
                || fs::read(path).is_ok_and(|bytes| finder.note(&bytes, &mut Found::new()));
            sessions.extend((is_suspect && self.store.log_path(id).exists()).then_some(id));
        }
        let is_torn = |id: &SessionId| self.store.history(*id).is_ok_and(|history| history.torn_bytes() > 0);
        sessions.extend(named.into_iter().flatten().copied().filter(is_torn));
        sessions.retain(|id| !skipped.contains(id));
        Ok(())
    }
}
