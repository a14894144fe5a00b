//! The files of a git commit, found by the addresses that snapshots give them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use gix::ObjectId;
use jar_journal::{Hash, Objects};

use crate::RelPath;
use crate::git::GitDirs;

pub struct Commit {
    id: ObjectId,
    repository: gix::ThreadSafeRepository,
    files: BTreeMap<RelPath, ObjectId>,
    /// Filled on first use, because it reads every file.
    by_content: OnceLock<HashMap<Hash, ObjectId>>,
}

impl Commit {
    /// `None` unless `root` is the top of a worktree whose repository has `revision`.
    pub fn open(root: &Path, revision: &str) -> Option<Self> {
        let dirs = GitDirs::of(root)?;
        let repository = dirs.open()?;
        let parse =
            |hex: &str| ObjectId::from_hex(hex.as_bytes()).ok().filter(|id| id.kind() == repository.object_hash());
        let named =
            || dirs.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]);
        let id = parse(revision).or_else(|| parse(&named()?))?;
        let files = list(&repository, repository.find_commit(id).ok()?.tree_id().ok()?.detach())?;
        Some(Self { id, repository: repository.into_sync(), files, by_content: OnceLock::new() })
    }

    /// In hex.
    pub fn id(&self) -> String {
        self.id.to_string()
    }

    pub fn tracks(&self, path: &RelPath) -> bool {
        self.files.contains_key(path)
    }

    /// Whether one of its files has exactly this content.
    pub fn has(&self, hash: &Hash) -> bool {
        self.by_content().contains_key(hash)
    }

    fn by_content(&self) -> &HashMap<Hash, ObjectId> {
        self.by_content.get_or_init(|| {
            // Not on the thread pool: its workers may be the ones that are waiting for this.
            let repository = self.repository.to_thread_local();
            self.files.values().filter_map(|id| Some((Hash::of(&repository.find_blob(*id).ok()?.data), *id))).collect()
        })
    }
}

impl Objects for Commit {
    fn object(&self, hash: &Hash) -> jar_journal::Result<Arc<[u8]>> {
        let read = |id: &ObjectId| Some(self.repository.to_thread_local().find_blob(*id).ok()?.take_data());
        self.by_content()
            .get(hash)
            .and_then(read)
            .map(Arc::from)
            .ok_or(jar_journal::Error::MissingObject { hash: *hash })
    }
}

/// Every file and link below `top`. Submodules are passed over.
fn list(repository: &gix::Repository, top: ObjectId) -> Option<BTreeMap<RelPath, ObjectId>> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![(RelPath::default(), top)]);
    while let Some((dir, id)) = pending.pop() {
        for entry in repository.find_tree(id).ok()?.decode().ok()?.entries {
            if entry.mode.is_tree() {
                pending.push((dir.join(entry.filename), entry.oid.to_owned()));
            } else if entry.mode.is_blob_or_symlink() {
                files.insert(dir.join(entry.filename), entry.oid.to_owned());
            }
        }
    }
    Some(files)
}
