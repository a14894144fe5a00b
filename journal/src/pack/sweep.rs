//! Which records a collection removes, and in what order. A chunk stays for as long as any list names it, so that a
//! crash leaves no object that seems to be there and cannot be read.

use std::collections::{HashMap, HashSet};

use jar_hash::Hash;

use super::record::{Kind, Slot};
use super::view::View;
use super::{Packs, Reclaimed, list};
use crate::Result;
use crate::disk::File;

/// One pack, divided.
struct Share<'a> {
    file: &'a File,
    kept: Vec<Slot>,
    unwanted: Vec<Slot>,
}

/// `keep` is asked about objects. Their chunks go with them.
fn divide<'a>(view: &'a View, keep: &impl Fn(&Hash) -> bool) -> Result<Vec<Share<'a>>> {
    view.damage().next().map_or(Ok(()), Err)?;
    let packs = view.contents().map(|(file, slots)| Ok((file, slots?))).collect::<Result<Vec<_>>>()?;
    let kept_lists = packs.iter().flat_map(|(file, slots)| lists(file, slots)).filter(|(_, slot)| keep(&slot.hash));
    let needed = list::named(kept_lists, view)?;
    let is_kept = |slot: &Slot| if slot.is_object() { keep(&slot.hash) } else { needed.contains(&slot.hash) };
    let share = |(file, slots): (&'a File, Vec<Slot>)| {
        let (kept, unwanted) = slots.into_iter().partition(is_kept);
        Share { file, kept, unwanted }
    };
    Ok(packs.into_iter().map(share).collect())
}

fn lists<'a>(file: &'a File, slots: &'a [Slot]) -> impl Iterator<Item = (&'a File, &'a Slot)> {
    slots.iter().filter(|slot| slot.kind == Kind::List).map(move |slot| (file, slot))
}

fn stored_bytes<'a>(slots: impl Iterator<Item = &'a Slot>) -> u64 {
    slots.map(|slot| u64::from(slot.len)).sum()
}

pub(super) fn tally(view: &View, keep: &impl Fn(&Hash) -> bool) -> Result<Reclaimed> {
    let shares = divide(view, keep)?;
    let unwanted = || shares.iter().flat_map(|share| &share.unwanted);
    let objects: HashSet<_> = unwanted().filter(|slot| slot.is_object()).map(|slot| slot.hash).collect();
    Ok(Reclaimed { objects: objects.len() as u64, stored_bytes: stored_bytes(unwanted()) })
}

/// Rewrites each pack at most once. False if chunks had to wait for a list in a later pack: they go the second time.
pub(super) fn sweep(packs: &Packs, keep: &impl Fn(&Hash) -> bool) -> Result<bool> {
    let view = View::of(packs.dir())?;
    let torn = view.active.as_ref().filter(|active| !active.is_whole()).map(|active| active.file.path());
    // For each chunk, how many packs still have an unwanted list that names it.
    let (mut shares, mut namers) = (Vec::new(), HashMap::<Hash, usize>::new());
    for share in divide(&view, keep)? {
        let named = list::named(lists(share.file, &share.unwanted), &view)?;
        for key in &named {
            *namers.entry(*key).or_default() += 1;
        }
        shares.push((share, named));
    }
    // One at a time, and the least to copy first, so that collecting needs little spare room.
    shares.sort_by_cached_key(|(share, named)| {
        let is_named_elsewhere = |slot: &&Slot| count(&namers, slot) > usize::from(named.contains(&slot.hash));
        stored_bytes(share.kept.iter().chain(share.unwanted.iter().filter(is_named_elsewhere)))
    });
    let mut is_done = true;
    for (Share { file, mut kept, unwanted }, named) in shares {
        for key in named {
            namers.entry(key).and_modify(|count| *count -= 1);
        }
        let (waiting, going): (Vec<_>, Vec<_>) = unwanted.into_iter().partition(|slot| count(&namers, slot) > 0);
        is_done &= waiting.is_empty();
        if !going.is_empty() || torn == Some(file.path()) {
            kept.extend(waiting);
            packs.rewrite(&[(file, kept)])?;
        }
    }
    Ok(is_done)
}

fn count(namers: &HashMap<Hash, usize>, slot: &Slot) -> usize {
    if slot.is_object() { 0 } else { namers.get(&slot.hash).copied().unwrap_or(0) }
}
