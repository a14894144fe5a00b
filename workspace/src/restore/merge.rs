//! Three-way merges. Text is merged as lines of bytes, so its encoding and line ends do not matter.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::diff::split;

/// Each bit that either side flipped is flipped.
pub(super) fn bits(base: u32, left: u32, right: u32) -> u32 {
    base ^ ((base ^ left) | (base ^ right))
}

/// `base` with the edits of both sides. `None` if they differ on the same line, or insert at the same place.
pub(super) fn text(base: &[u8], left: &[u8], right: &[u8]) -> Option<Vec<u8>> {
    // The final newline is merged by itself. Otherwise appending to a file without one would edit its last line.
    let sides = [base, left, right];
    let first_line = sides.iter().find_map(|side| split(side).next().filter(|line| line.ends_with(b"\n")));
    let newline: &[u8] = if first_line.is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
    let is_open = |side: &[u8]| side.last().is_some_and(|&last| last != b'\n');
    let ends_open = if is_open(left) == is_open(base) { is_open(right) } else { is_open(left) };
    let closed = sides.map(|side| [side, if is_open(side) { newline } else { b"" }].concat());
    let [base, left, right] = closed.each_ref().map(|side| split(side).collect::<Vec<_>>());

    let mut merged = lines(&base, &left, &right)?;
    if ends_open && let Some(open) = merged.strip_suffix(newline).or_else(|| merged.strip_suffix(b"\n")) {
        merged.truncate(open.len());
    }
    Some(merged)
}

/// Lines that take the place of some of the base's.
#[derive(PartialEq)]
struct Hunk<'a> {
    replaced: Range<usize>,
    lines: &'a [&'a [u8]],
}

fn lines(base: &[&[u8]], left: &[&[u8]], right: &[&[u8]]) -> Option<Vec<u8>> {
    let mut all = hunks(base, left);
    all.extend(hunks(base, right));
    all.sort_by_key(|hunk| (hunk.replaced.start, hunk.replaced.end));
    all.dedup();
    if all.windows(2).any(|pair| pair[1].replaced.start < pair[0].replaced.end || pair[0].replaced == pair[1].replaced)
    {
        return None;
    }
    let (mut merged, mut copied) = (Vec::new(), 0);
    for Hunk { replaced, lines } in all {
        merged.extend_from_slice(&base[copied..replaced.start]);
        merged.extend_from_slice(lines);
        copied = replaced.end;
    }
    merged.extend_from_slice(&base[copied..]);
    Some(merged.concat())
}

/// The stretches between the lines that `side` kept.
fn hunks<'a>(base: &[&[u8]], side: &'a [&'a [u8]]) -> Vec<Hunk<'a>> {
    let operations = capture_diff_slices(Algorithm::Myers, base, side);
    let kept = operations.iter().filter(|operation| operation.tag() == DiffTag::Equal);
    let kept = kept.map(|operation| (operation.old_range(), operation.new_range()));
    let (mut hunks, mut base_at, mut side_at) = (Vec::new(), 0, 0);
    for (in_base, in_side) in kept.chain([(base.len()..base.len(), side.len()..side.len())]) {
        if base_at < in_base.start || side_at < in_side.start {
            hunks.push(Hunk { replaced: base_at..in_base.start, lines: &side[side_at..in_side.start] });
        }
        (base_at, side_at) = (in_base.end, in_side.end);
    }
    hunks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_merge_unless_they_share_a_line() {
        type Bytes = &'static [u8];
        let cases: [([Bytes; 3], Option<Bytes>); 10] = [
            ([b"a\nb\n", b"A\nb\n", b"a\nB\n"], Some(b"A\nB\n")),
            ([b"a\r\nb", b"a\r\nB", b"a\r\nb\r\nc"], Some(b"a\r\nB\r\nc")),
            ([b"a\nb", b"a\nB", b"a\nb\n"], Some(b"a\nB\n")),
            ([b"\xe9\nb\n", b"\xe8\nb\n", b"\xe9\n\xff\n"], Some(b"\xe8\n\xff\n")),
            ([b"a\nours\n", b"a\n", b"a\nours\ntheirs\n"], Some(b"a\ntheirs\n")),
            ([b"ours\n", b"", b"theirs\nours\n"], Some(b"theirs\n")),
            ([b"a\nb\nc\n", b"A\nb\nc\n", b"A\nb\nC\n"], Some(b"A\nb\nC\n")),
            ([b"a\n", b"b\n", b"c\n"], None),
            ([b"a\n", b"a\nb\n", b"a\nc\n"], None),
            ([b"a\nb\n", b"", b"a\nbetween\nb\n"], None),
        ];
        for ([base, left, right], merged) in cases {
            assert_eq!(text(base, left, right).as_deref(), merged, "{}", right.escape_ascii());
            assert_eq!(text(base, right, left).as_deref(), merged, "{}", right.escape_ascii());
        }
    }
}
