//! The private and ignored files that a session had and its scratch project has not.

use jar_events::diff::Capture;
use jar_journal::Objects;
use jar_workspace::{RelPath, Unseen};

use super::{Scratch, is_cache};

/// Without these the project is not set up, which must not pass.
const DEPENDENCIES: [&str; 3] = [".venv", "venv", "node_modules"];
const COMPLAINTS: [&str; 7] =
    ["no such file", "enoent", "does not exist", "cannot open", "can't open", "file not found", "directory not found"];

#[derive(Default)]
pub(crate) struct Lacking(Vec<RelPath>);

impl Lacking {
    pub(crate) fn of(scratch: &Scratch, objects: &dyn Objects, recorded: Option<Capture>) -> Self {
        let list = recorded.and_then(|capture| capture.unseen).map(|blob| blob.hash);
        let (unseen, project) = (Unseen::load(objects, list).unwrap_or_default(), scratch.project_dir());
        let is_lacking = |path: &&RelPath| {
            !is_cache(path)
                && !DEPENDENCIES.iter().any(|name| path.as_path().ends_with(name))
                && project.join(path.as_path()).symlink_metadata().is_err()
        };
        Self(unseen.paths().filter(is_lacking).cloned().collect())
    }

    pub(crate) fn named_in(&self, text: &str) -> Option<&RelPath> {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let names: Vec<_> = words.map(|word| word.trim_end_matches('.')).collect();
        self.0.iter().find(|path| names.iter().any(|name| !name.is_empty() && path.as_path().ends_with(name)))
    }

    /// The one that a call's output now says it cannot find.
    pub(crate) fn missed(&self, recorded: &str, now: &str) -> Option<&RelPath> {
        complaints(now).filter(|line| !recorded.contains(line)).find_map(|line| self.named_in(line))
    }
}

/// The lines that tell of a missing file.
pub(crate) fn complaints(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter(|line| COMPLAINTS.iter().any(|words| line.to_lowercase().contains(words)))
}
