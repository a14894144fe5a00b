//! Taking things off a remote: whole sessions, and secrets that were learned after a push.
//!
//! A parcel never changes. Another takes its place in the index, and the old one is deleted once the head is written.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::{Needed, SessionId};
use jar_session::redact::PRIVATE_COMMAND;

use super::choose::Rows;
use super::chunks;
use super::family::{Family, without_erased};
use super::ledger::{Ledger, own_parcels};
use crate::index::Index;
use crate::wire::{About, Entry};
use crate::{Link, Result};

/// The sessions of `ids`, with all that belongs to them or continues them.
pub(super) fn to_withdraw(index: &Index, rows: &Rows, ids: &[SessionId], address: &str) -> Result<Vec<SessionId>> {
    let mut all = BTreeSet::new();
    for &id in ids {
        let mut leaving = BTreeSet::from([id]);
        // A session is not whole without its workers and its parts.
        let mut top = id;
        while let Some(holder) = rows.all.get(&top).and_then(|row| row.owner.or(row.part_of.map(|part| part.whole)))
            && leaving.insert(holder)
        {
            top = holder;
        }
        while let Some(next) = index.entries.values().find(|entry| follows(&entry.about, rows, &leaving)) {
            leaving.insert(next.about.id);
        }
        leaving.retain(|id| index.entries.contains_key(id));
        if leaving.is_empty() {
            let cause = format!("this store has pushed nothing of session {id} to {address}");
            return Err(
                jar_session::Error::failed(cause, "only the store that pushed a session can withdraw it").into()
            );
        }
        all.extend(leaving.into_iter().filter(|id| !index.entries[id].is_withdrawn()));
    }
    Ok(all.into_iter().collect())
}

fn follows(about: &About, rows: &Rows, leaving: &BTreeSet<SessionId>) -> bool {
    let part_of = rows.all.get(&about.id).map_or(about.part_of, |row| row.part_of);
    !leaving.contains(&about.id)
        && (needs(about).any(|id| leaving.contains(&id)) || part_of.is_some_and(|part| leaving.contains(&part.whole)))
}

fn needs(about: &About) -> impl Iterator<Item = SessionId> {
    about.ancestors.first().copied().into_iter().chain(about.owner)
}

/// Each leaves an entry with nothing but its id, by which those who pull learn of it, and later pushes leave it out.
pub(super) fn withdraw(link: &mut Link<'_>, index: &mut Index, ledger: &mut Ledger, ids: &[SessionId]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let mut freed = BTreeSet::new();
    for id in ids {
        let Some(entry) = index.entries.get(id).cloned() else { continue };
        freed.extend(entry.files());
        let about = About { name: None, source: None, dir: String::new(), author: String::new(), ..entry.about };
        index.remove(*id);
        index.set(Entry { about, pieces: Vec::new(), ..entry });
    }
    for id in unneeded_ancestors(index) {
        freed.extend(index.entries[&id].files());
        index.remove(id);
    }
    // Packs that other sessions share may hold files that only these had.
    let mut renamed = HashMap::new();
    let (mut shared, used) = still_used(link, index, &freed);
    shared.retain(|pack| ledger.objects(pack).any(|(hash, _)| !used.contains(hash)));
    for hash in shared {
        let mut pack = own_parcels(link, &[hash]).remove(0)?;
        pack.objects.retain(|(hash, _)| used.contains(hash));
        pack.lists.retain(|list| used.contains(&list.object));
        renamed.insert(hash, ledger.put(link, &pack)?);
    }
    rename(index, &renamed, false);
    link.flush()
}

/// Those that were pushed for the sake of sessions which are no longer there.
fn unneeded_ancestors(index: &Index) -> Vec<SessionId> {
    let there = || index.entries.values().filter(|entry| !entry.is_withdrawn()).map(|entry| &entry.about);
    let mut needed = BTreeSet::<SessionId>::new();
    for about in there().filter(|about| about.is_chosen) {
        needed.extend(about.ancestors.iter().chain([&about.id]));
    }
    let is_needed = |about: &About| needed.contains(&about.id) || about.owner.is_some_and(|id| needed.contains(&id));
    there().filter(|about| !is_needed(about)).map(|about| about.id).collect()
}

/// The `freed` packs that can be trimmed, and the objects that must stay. Without its log, a piece keeps its packs whole.
fn still_used(link: &Link<'_>, index: &Index, freed: &BTreeSet<Hash>) -> (BTreeSet<Hash>, HashSet<Hash>) {
    let (mut shared, mut whole, mut used) = (BTreeSet::new(), BTreeSet::new(), HashSet::new());
    for (id, entry) in &index.entries {
        for piece in entry.pieces.iter().filter(|piece| piece.packs.iter().any(|pack| freed.contains(pack))) {
            let needed = link.store().history(*id).ok().and_then(|history| {
                let private = history.private_trees(piece.through).ok()?;
                let needed = history.needed_with(piece.after, piece.through, &private).ok();
                if history.has_event(piece.through, piece.head) { needed } else { None }
            });
            let packs = piece.packs.iter().copied().filter(|pack| freed.contains(pack));
            match needed {
                Some(needed) => {
                    used.extend(needed.into_iter().map(Needed::hash));
                    shared.extend(packs);
                }
                None => whole.extend(packs),
            }
        }
    }
    (&shared - &whole, used)
}

/// Replaces what the families' views now lack, and with `is_review` all that the store has erased.
/// Returns how many objects, and whose.
pub(super) fn redact(
    link: &mut Link<'_>,
    index: &mut Index,
    ledger: &mut Ledger,
    families: &[Family],
    is_review: bool,
) -> Result<(u64, Vec<SessionId>)> {
    let store = link.store();
    store.packs().refresh()?;
    // A file does not become secret because a private command printed the same bytes.
    let is_stale = |family: &Family, hash: &Hash, sent: Hash| {
        family.replacements.get(hash).is_some_and(|new| Hash::of(new) != sent && **new != *PRIVATE_COMMAND.as_bytes())
    };
    let mut stale = BTreeMap::<Hash, Vec<&Family>>::new();
    for family in families.iter().filter(|family| !family.replacements.is_empty()) {
        let entries = family.members.iter().filter_map(|member| index.entries.get(&member.about.id));
        for parcel in BTreeSet::from_iter(entries.flat_map(Entry::files)) {
            if ledger.objects(&parcel).any(|(hash, sent)| is_stale(family, hash, sent.unwrap_or(*hash))) {
                stale.entry(parcel).or_default().push(family);
            }
        }
    }
    let is_erased = |hash: &Hash, sent: Hash| {
        let replacement = store.replacement_of(hash);
        (replacement != *hash && replacement != sent) || store.replacement_of(&sent) != sent
    };
    for parcel in if is_review { index.parcels() } else { BTreeSet::new() } {
        if ledger.objects(&parcel).any(|(hash, sent)| is_erased(hash, sent.unwrap_or(*hash))) {
            stale.entry(parcel).or_default();
        }
    }
    if stale.is_empty() {
        return Ok((0, Vec::new()));
    }
    let (mut renamed, mut redacted, mut reader) = (HashMap::new(), HashSet::new(), chunks::Reader::new(index, ledger));
    for (old, families) in stale {
        let (mut parcel, mut is_changed) = (own_parcels(link, &[old]).remove(0)?, false);
        let clear = |hash: &Hash, bytes: &Arc<[u8]>| -> Result<Arc<[u8]>> {
            let (sent, mut cleared) = (Hash::of(bytes), without_erased(store, hash, bytes.clone())?);
            for family in families.iter().filter(|family| is_stale(family, hash, sent)) {
                cleared = family.cleared(store, hash, cleared)?;
            }
            Ok(cleared)
        };
        for (hash, bytes) in &mut parcel.objects {
            let cleared = clear(hash, bytes)?;
            if cleared != *bytes {
                (*bytes, is_changed) = (cleared, true);
                redacted.insert(*hash);
            }
        }
        for list in std::mem::take(&mut parcel.lists) {
            let (hash, sent) = (list.object, list.content);
            if !is_erased(&hash, sent) && !families.iter().any(|family| is_stale(family, &hash, sent)) {
                parcel.lists.push(list);
                continue;
            }
            match reader.read(link, &list)?.map(|bytes| clear(&hash, &bytes)).transpose()? {
                Some(cleared) if Hash::of(&cleared) == sent => parcel.lists.push(list),
                Some(cleared) => {
                    chunks::replace(&mut parcel, &list, &cleared);
                    redacted.insert(hash);
                    is_changed = true;
                }
                None => is_changed = true,
            }
        }
        if is_changed {
            renamed.insert(old, ledger.put(link, &parcel)?);
        }
    }
    let revised = index.entries.values().filter(|entry| entry.files().any(|hash| renamed.contains_key(&hash)));
    let revised = revised.map(|entry| entry.about.id).collect();
    rename(index, &renamed, true);
    Ok((redacted.len() as u64, revised))
}

/// Finishes a withdrawal or a redaction of large objects, which takes away only their lists.
pub(super) fn drop_unlisted_chunks(link: &mut Link<'_>, index: &mut Index, ledger: &mut Ledger) -> Result<()> {
    let renamed = chunks::drop_unlisted(link, index, ledger)?;
    rename(index, &renamed, false);
    Ok(())
}

/// With `is_redaction`, those who have pulled the sessions read them again.
fn rename(index: &mut Index, renamed: &HashMap<Hash, Hash>, is_redaction: bool) {
    let affected = index.entries.values().filter(|entry| entry.files().any(|hash| renamed.contains_key(&hash)));
    for mut entry in Vec::from_iter(affected.cloned()) {
        for hash in entry.pieces.iter_mut().flat_map(|piece| piece.packs.iter_mut().chain([&mut piece.events])) {
            *hash = renamed.get(hash).copied().unwrap_or(*hash);
        }
        if is_redaction {
            entry.revision = super::after(entry.revision);
        }
        index.set(entry);
        index.needs_new_pages = true;
    }
}
