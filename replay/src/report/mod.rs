//! A session for someone who reviews it: one [`Overview`], shown as text, as markdown or in a page.

mod authorship;
pub mod markdown;
mod overview;
mod page;
mod patch;
mod review;
mod text;

use jar_describe::figures;
use jar_events::Recorded;
use jar_reducers::plain::printable;
use jar_reducers::{State, apply};
use jar_session::{Result, Session};
pub use markdown::markdown;
pub use overview::Overview;
pub(crate) use overview::notes;
pub use page::html;
pub use review::Review;

use crate::events::scan_verified;

/// Visits events 1 to `through_seq`, each with the state after it, and returns the last state.
fn walk(session: &Session, through_seq: u64, mut visit: impl FnMut(&Recorded, &State) -> Result<()>) -> Result<State> {
    let mut state = State::default();
    scan_verified(session, 1..=through_seq, |recorded, _, _| {
        apply(&mut state, recorded.time_ms, &recorded.event);
        visit(&recorded, &state).map(std::ops::ControlFlow::Continue)
    })?;
    Ok(state)
}

/// `text` made printable. Beyond `max_bytes` its middle gives way to a line that says so.
fn excerpt(text: &str, max_bytes: usize) -> String {
    let text = printable(text.trim_end());
    if text.len() <= max_bytes {
        return text.into_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(max_bytes * 3 / 4), text.ceil_char_boundary(text.len() - max_bytes / 4));
    format!("{}\n[{} left out]\n{}", &text[..head], figures::size((tail - head) as u64), &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_both_ends_and_whole_characters() {
        assert_eq!(excerpt("a\x1b\n", 10), r"a\x1b");
        assert_eq!(excerpt(&format!("{}end", "é".repeat(20)), 15), "ééééé\n[30 bytes left out]\nend");
    }
}
