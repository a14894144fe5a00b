//! A file's diff on the page.

use jar_reducers::plain::printable;
use jar_session::Session;
use jar_session::changes::file_change;
use jar_workspace::Change;
use serde::Serialize;

use super::code::Code;
use super::text::Cut;
use crate::report::patch::file_patch;

const MAX_PATCH_BYTES: usize = 64 << 10;
/// Past this much output and diff, only the way to get them is left, so that a browser can still open the page.
const MAX_DETAIL_BYTES: usize = 32 << 20;

#[derive(Serialize)]
pub(super) struct FileDiff {
    path: String,
    label: String,
    added: u64,
    removed: u64,
    /// Its hunks, or else why it has none.
    pub patch: Code,
    /// From an edit call, so that its line numbers may not be the file's.
    is_rebuilt: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<Cut>,
}

/// How much of [`MAX_DETAIL_BYTES`] is used up.
#[derive(Default)]
pub(super) struct Allowance(usize);

impl Allowance {
    /// How many bytes a detail of this length may keep.
    pub(super) fn grant(&mut self, bytes: usize, max_bytes: usize) -> usize {
        if self.0 >= MAX_DETAIL_BYTES {
            return 0;
        }
        self.0 += bytes.min(max_bytes);
        max_bytes
    }
}

impl FileDiff {
    /// `command` prints it whole.
    pub(super) fn of(
        session: &Session,
        change: &Change,
        is_rebuilt: bool,
        command: &str,
        room: &mut Allowance,
    ) -> Self {
        let whole = file_patch(session, change, usize::MAX);
        let hunks = whole.find("\n@@").map_or(whole.as_str(), |at| &whole[at + 1..]);
        let kept = first_lines(hunks, room.grant(hunks.len(), MAX_PATCH_BYTES));
        let left_out = hunks.len() - kept.len();
        let file = file_change(change);
        Self {
            path: printable(&file.path).into_owned(),
            label: printable(&jar_describe::change(&file)).into_owned(),
            added: file.added,
            removed: file.removed,
            patch: Code::patch(kept.into(), &file.path),
            is_rebuilt,
            cut: if left_out > 0 { Some(Cut::new(left_out, command.into())) } else { None },
        }
    }
}

/// A diff loses its end and not its middle, after which no line's sign or number would be known.
fn first_lines(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let fitting = &text[..text.floor_char_boundary(max_bytes)];
    match fitting.rfind('\n') {
        Some(end) if end > max_bytes / 2 => &fitting[..end],
        _ => fitting,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_is_cut_between_lines_unless_one_is_very_long() {
        assert_eq!(first_lines("+one\n+two\n+three", 12), "+one\n+two");
        assert_eq!(first_lines("@@\n+éééééé", 9), "@@\n+éé");
    }

    #[test]
    fn nothing_is_granted_past_the_allowance() {
        let mut room = Allowance(MAX_DETAIL_BYTES - 1);
        assert_eq!([room.grant(5, 100), room.grant(5, 100)], [100, 0]);
    }
}
