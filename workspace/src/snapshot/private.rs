//! Which ignored files are small enough to keep for restores.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use jar_journal::limits::{
    MAX_PRIVATE_BYTES, MAX_PRIVATE_DIR_BYTES, MAX_PRIVATE_DIR_ENTRIES, MAX_PRIVATE_FILE_BYTES, MAX_PRIVATE_FILES,
};

use crate::git::DOT_GIT;
use crate::{RelPath, is_build_output};

/// An ignored file or directory, which is kept whole or not at all.
#[derive(PartialEq, Eq)]
pub(super) struct Candidate {
    pub(super) path: RelPath,
    pub(super) is_secret: bool,
    pub(super) size: Size,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Size {
    pub(super) files: u64,
    pub(super) bytes: u64,
}

impl Size {
    pub(super) fn plus(self, other: Self) -> Self {
        Self { files: self.files + other.files, bytes: self.bytes + other.bytes }
    }

    pub(super) fn minus(self, other: Self) -> Self {
        Self { files: self.files.saturating_sub(other.files), bytes: self.bytes.saturating_sub(other.bytes) }
    }
}

/// `None` for a large directory, which is given up after a few hundred names, whatever it holds. `watch` is told of
/// each directory before that is read.
pub(super) fn measure(root: &Path, top: &RelPath, watch: impl Fn(&RelPath)) -> Option<Size> {
    let (mut pending, mut files, mut entries) = (vec![top.clone()], Vec::new(), 0);
    while let Some(dir) = pending.pop() {
        watch(&dir);
        for entry in fs::read_dir(root.join(dir.as_path())).into_iter().flatten().flatten() {
            entries += 1;
            if entries > MAX_PRIVATE_DIR_ENTRIES {
                return None;
            }
            let name = entry.file_name();
            if name == DOT_GIT || is_build_output(name.as_ref()) {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(dir.join(name.as_encoded_bytes()));
            } else {
                files.push(entry);
            }
        }
    }
    let sizes = files.iter().filter_map(|file| Some(file.metadata().ok()?.len()));
    let bytes = sizes.filter(|bytes| *bytes <= MAX_PRIVATE_FILE_BYTES).sum();
    (bytes <= MAX_PRIVATE_DIR_BYTES).then_some(Size { files: files.len() as u64, bytes })
}

/// Those past the caps on all of them together. The choice does not depend on the order in which they were found.
pub(super) fn surplus<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> BTreeSet<RelPath> {
    let mut candidates = Vec::from_iter(candidates);
    let rank = |candidate: &Candidate| (!candidate.is_secret, candidate.size.bytes);
    candidates.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.path.cmp(&b.path)));
    let (mut total, mut surplus) = (Size::default(), BTreeSet::new());
    for candidate in candidates {
        total = total.plus(candidate.size);
        if total.files > MAX_PRIVATE_FILES || total.bytes > MAX_PRIVATE_BYTES {
            surplus.insert(candidate.path.clone());
        }
    }
    surplus
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_caps_secrets_and_the_smallest_stay() {
        let candidate = |path: &str, files, bytes| Candidate {
            path: path.parse().unwrap(),
            is_secret: path == ".env",
            size: Size { files, bytes },
        };
        let half = MAX_PRIVATE_BYTES / 2;
        let by_bytes = [candidate("big", 1, half), candidate("small", 1, 1), candidate(".env", 1, half + 1)];
        assert_eq!(Vec::from_iter(surplus(&by_bytes)), ["big".parse().unwrap()]);
        let by_count = [candidate("many", MAX_PRIVATE_FILES, 2), candidate("small", 1, 1)];
        assert_eq!(Vec::from_iter(surplus(&by_count)), ["many".parse().unwrap()]);
    }
}
