//! A running worker, as the views see it.

use jar_runtime::live;
use jar_tui::ports::Glimpse;

pub(crate) fn for_views(glimpse: live::Glimpse) -> Glimpse {
    let doing = glimpse.doing();
    let live::Glimpse { state, tail, is_thinking, heard_ms, .. } = glimpse;
    Glimpse { state, doing, tail, is_thinking, heard_ms }
}
