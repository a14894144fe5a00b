//! The stat cache: the last scan, kept on disk so that the next process need not read unchanged files.
//!
//! It is disposable. A torn or concurrent write fails the checksum, so it needs no lock, sync or temporary file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use jar_hash::Hash;

use super::node::Dir;

const FORMAT: &str = "jar stat cache 3";
/// A stale cache costs only the rereading of what changed, so it is rewritten once that outweighs writing it.
const MIN_SAVED_COST_BYTES: u64 = 256 << 10;
/// About what the cache takes for a file.
const ENTRY_BYTES: u64 = 128;

pub(super) struct StatCache {
    dir: PathBuf,
    file: PathBuf,
    checksum_key: [u8; 32],
    unsaved_cost_bytes: u64,
    writing_cost_bytes: u64,
}

impl StatCache {
    pub(super) fn new(dir: &Path, root: &Path, secrets: &[Vec<u8>]) -> Self {
        // An entry also vouches that its file holds no secret, so other secrets must void the cache.
        let mut secrets: Vec<_> = secrets.iter().map(|secret| Hash::of(secret).0).collect();
        secrets.sort_unstable();
        Self {
            dir: dir.to_owned(),
            file: dir.join(format!("{}.stat", Hash::of(root.as_os_str().as_encoded_bytes()))),
            checksum_key: blake3::derive_key(FORMAT, secrets.as_flattened()),
            unsaved_cost_bytes: 0,
            writing_cost_bytes: MIN_SAVED_COST_BYTES,
        }
    }

    /// The scan, and the generation of the store that held all its objects.
    pub(super) fn load(&self) -> Option<(Dir, Hash)> {
        let bytes = fs::read(&self.file).ok()?;
        let (checksum, body) = bytes.split_first_chunk::<32>()?;
        (blake3::keyed_hash(&self.checksum_key, body) == *checksum).then(|| rmp_serde::from_slice(body).ok())?
    }

    /// Makes the next save worthwhile.
    pub(super) fn mark_outdated(&mut self) {
        self.unsaved_cost_bytes = u64::MAX;
    }

    pub(super) fn scale_to(&mut self, files: u64) {
        self.writing_cost_bytes = MIN_SAVED_COST_BYTES.max(files * ENTRY_BYTES);
    }

    pub(super) fn save_if_worthwhile(&mut self, tree: &Dir, generation: Hash, cost_bytes: u64) {
        self.unsaved_cost_bytes = self.unsaved_cost_bytes.saturating_add(cost_bytes);
        if self.unsaved_cost_bytes >= self.writing_cost_bytes && self.save(tree, generation).is_ok() {
            self.unsaved_cost_bytes = 0;
        }
    }

    fn save(&self, tree: &Dir, generation: Hash) -> io::Result<()> {
        let body = rmp_serde::to_vec(&(tree, generation)).map_err(io::Error::other)?;
        jar_journal::create_private_dir(&self.dir)?;
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.file)?;
        file.write_all(blake3::keyed_hash(&self.checksum_key, &body).as_bytes())?;
        file.write_all(&body)
    }
}
