//! Line counts. They are journaled, so their cost is bounded by size and never by a clock.

use std::collections::HashMap;

use jar_journal::Objects;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::{Change, FileState, Result};

/// As in git, a NUL this early makes a file binary.
const BINARY_PROBE_BYTES: usize = 8000;
/// With more lines than this between the first and the last difference, lines are matched without regard to order.
const MAX_ORDERED_LINES: usize = 40_000;

pub(super) fn count(objects: &dyn Objects, change: &mut Change) -> Result<()> {
    let read = |side: Option<FileState>| side.map(|file| objects.object(&file.hash)).transpose();
    let (old, new) = (read(change.old)?.unwrap_or_default(), read(change.new)?.unwrap_or_default());
    change.binary = is_binary(&old) || is_binary(&new);
    if !change.binary {
        let (old, new): (Vec<_>, Vec<_>) = (split(&old).collect(), split(&new).collect());
        let kept = kept_lines(&old, &new);
        let others = |lines: &[&[u8]]| u32::try_from(lines.len() - kept).unwrap_or(u32::MAX);
        (change.added, change.removed) = (others(&new), others(&old));
    }
    Ok(())
}

pub(super) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(BINARY_PROBE_BYTES)].contains(&0)
}

pub(super) fn split(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|&byte| byte == b'\n')
}

fn kept_lines(old: &[&[u8]], new: &[&[u8]]) -> usize {
    let prefix = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[prefix..], &new[prefix..]);
    let suffix = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[..old.len() - suffix], &new[..new.len() - suffix]);
    let kept =
        if old.len() + new.len() > MAX_ORDERED_LINES { kept_anywhere(old, new) } else { kept_in_order(old, new) };
    prefix + kept + suffix
}

fn kept_in_order(old: &[&[u8]], new: &[&[u8]]) -> usize {
    let operations = capture_diff_slices(Algorithm::Myers, old, new);
    operations.iter().map(|operation| if let DiffOp::Equal { len, .. } = operation { *len } else { 0 }).sum()
}

fn kept_anywhere(old: &[&[u8]], new: &[&[u8]]) -> usize {
    let mut counts: HashMap<&[u8], [usize; 2]> = HashMap::new();
    old.iter().for_each(|line| counts.entry(line).or_default()[0] += 1);
    new.iter().for_each(|line| counts.entry(line).or_default()[1] += 1);
    counts.values().map(|&[old, new]| old.min(new)).sum()
}
