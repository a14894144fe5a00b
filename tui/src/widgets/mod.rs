//! Pieces that several views share.

pub(crate) mod editor;
pub(crate) mod frame;
pub(crate) mod highlight;
pub(crate) mod markdown;
pub(crate) mod meter;
pub(crate) mod pager;
pub(crate) mod pairs;
pub(crate) mod picker;
pub(crate) mod tabbed;
pub(crate) mod text;

/// The nearest start to `start` for a window of `size` over `total` that shows `cursor` and wastes no room.
pub(crate) fn scrolled(start: usize, cursor: usize, size: usize, total: usize) -> usize {
    start.min(total.saturating_sub(size)).max((cursor + 1).saturating_sub(size)).min(cursor)
}
