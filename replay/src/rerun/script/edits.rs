//! Another agent's edits, as calls of jar's tools.

use std::path::Path;

use jar_events::diff::Capture;
use jar_journal::{History, Objects};
use jar_reducers::tools::edits::{Action, FileEdit, Hunk};
use jar_workspace::{RelPath, lookup};
use serde_json::{Value, json};

use super::{Place, Transition};

/// One call, which is made at the project's top.
pub(super) struct Part {
    pub tool: &'static str,
    pub arguments: Value,
    pub paths: Vec<RelPath>,
    /// It leaves its paths as the whole call did.
    pub is_final: bool,
}

/// `None` if an edit lies outside the project, or if the snapshots show that the agent made something else of it: by
/// a looser match, or with a formatter.
pub(super) fn parts(
    edits: &[FileEdit],
    place: &Place,
    files: Option<&Transition>,
    history: &History,
) -> Option<Vec<Part>> {
    let inside = |path: &str| RelPath::within(&place.root, &place.cwd.join(path)).filter(|path| !path.is_root());
    let mut parts = Vec::new();
    for FileEdit { path, action } in edits {
        let from = inside(path).filter(|_| !path.starts_with('~'))?;
        let to = if let Action::Change { move_to: Some(to), .. } = action { inside(to)? } else { from.clone() };
        if let Some(files) = files {
            let is_repeated = parts.iter().any(|part: &Part| part.paths.contains(&to));
            let contents = content(history, files.from, &from).zip(content(history, files.to, &to));
            let is_plain = contents.is_none_or(|(before, after)| applied(action, before) == Some(after));
            if is_repeated || !is_plain || !files.paths.contains(&to) {
                return None;
            }
        }
        let shell = |command: String| json!({ "command": command });
        let (old, new) = (quoted(from.as_path()), quoted(to.as_path()));
        if from != to {
            let directory = quoted(to.as_path().parent()?);
            let arguments = shell(format!("mkdir -p {directory} && if [ -e {old} ]; then mv {old} {new}; fi"));
            parts.push(Part { tool: "bash", arguments, paths: vec![from, to.clone()], is_final: false });
        }
        let path = to.to_string();
        let replacement =
            |hunk: &Hunk| json!({"oldText": hunk.old, "newText": hunk.new, "replaceAll": hunk.replace_all});
        let (tool, arguments) = match action {
            Action::Delete => ("bash", shell(format!("rm -f {old}"))),
            Action::Write(content) => ("write", json!({"path": path, "content": content})),
            Action::Change { hunks, .. } => {
                let hunks: Vec<_> = hunks.iter().filter(|hunk| hunk.old != hunk.new).collect();
                if hunks.is_empty() {
                    continue;
                }
                if hunks.iter().any(|hunk| hunk.old.is_empty()) {
                    return None;
                }
                ("edit", json!({"path": path, "edits": Vec::from_iter(hunks.into_iter().map(replacement))}))
            }
        };
        parts.push(Part { tool, arguments, paths: vec![to], is_final: true });
    }
    Some(parts)
}

fn quoted(path: &Path) -> String {
    jar_session::text::shell_quoted(&format!("./{}", path.display()))
}

/// `None` if the bundle lacks the snapshot, and `Some(None)` if that has no such file.
fn content(history: &History, capture: Capture, path: &RelPath) -> Option<Option<Vec<u8>>> {
    match lookup(history, capture.tree.0, path).ok()? {
        Some(file) => Some(Some(history.object(&file.hash).ok()?.to_vec())),
        None => Some(None),
    }
}

/// What jar's tools make of a file, if each hunk has a place of its own in it.
fn applied(action: &Action, before: Option<Vec<u8>>) -> Option<Option<Vec<u8>>> {
    let hunks = match action {
        Action::Delete => return Some(None),
        // jar's `write` would keep such line ends.
        Action::Write(_) if before.as_ref().is_some_and(|bytes| bytes.contains(&b'\r')) => return None,
        Action::Write(content) => return Some(Some(content.clone().into_bytes())),
        Action::Change { hunks, .. } => hunks,
    };
    let mut text = String::from_utf8(before?).ok()?;
    let mut places = Vec::new();
    for hunk in hunks.iter().filter(|hunk| hunk.old != hunk.new && !hunk.old.is_empty()) {
        let found: Vec<_> = text.match_indices(&hunk.old).map(|(at, old)| (at..at + old.len(), &hunk.new)).collect();
        if found.is_empty() || (found.len() > 1 && !hunk.replace_all) {
            return None;
        }
        places.extend(found);
    }
    places.sort_by_key(|(range, _)| range.start);
    if places.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
        return None;
    }
    for (range, new) in places.into_iter().rev() {
        text.replace_range(range, new);
    }
    Some(Some(text.into_bytes()))
}
