//! A file's patch for a reader.

use jar_session::Session;
use jar_session::changes::file_change;
use jar_workspace::Change;

use super::excerpt;

/// The patch, or the reason why there is none.
pub(super) fn file_patch(session: &Session, change: &Change, max_bytes: usize) -> String {
    let patch = if change.binary {
        jar_describe::change(&file_change(change))
    } else {
        match jar_workspace::patch(session, std::slice::from_ref(change)) {
            // The `index` line holds hashes of the content, which tell a reader nothing.
            Ok(patch) => String::from_utf8_lossy(&patch)
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("index "))
                .collect(),
            Err(error) => format!("no diff of {}: {error}", change.path),
        }
    };
    excerpt(&patch, max_bytes)
}
