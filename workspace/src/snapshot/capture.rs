//! The second half of a scan: reading and storing the files that changed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use jar_hash::Hash;
use jar_journal::limits::MAX_OBJECT_BYTES;
use jar_journal::{PackWriter, Packs, locked};
use memchr::memmem::Finder;
use rayon::prelude::*;
use rustix::fs::{Mode, OFlags};

use super::gaps::{Gap, Gaps, SkipReason, Stamp};
use super::node::{Dir, Leaf, Node, Stat, now_ns};
use super::walk::{Found, Listing, is_gone};
use super::{Options, Snapshotter};
use crate::{RelPath, Result};

/// Local servers take keys like `ollama` or `dummy`, which ordinary files contain.
const MIN_SECRET_BYTES: usize = 8;
/// Opening a file costs about as much as reading this much of it.
const OPEN_COST_BYTES: u64 = 4096;

pub(super) struct Capture {
    root: PathBuf,
    packs: Packs,
    /// Whether to look each object of the earlier scan up before reusing it. There is no need while its root is there,
    /// and either nothing was erased since or this process made it: `gc` keeps all that a kept tree reaches.
    pub(super) checks_known_objects: bool,
    pub(super) writer: PackWriter,
    max_file_bytes: u64,
    options: Options,
    /// The contents of the private env and key files so far. They stay private under another such name.
    private_secrets: HashSet<Hash>,
    secrets: Vec<Finder<'static>>,
    pub(super) started_ns: i64,
    gaps: Mutex<Gaps>,
    cost_bytes: AtomicU64,
}

impl Capture {
    /// Notes the time, so it must be made before the files are looked at.
    pub(super) fn new(Snapshotter { root, packs, options, private_secrets, .. }: &Snapshotter) -> Self {
        let secrets = options.secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        Self {
            root: root.to_owned(),
            packs: packs.clone(),
            options: options.clone(),
            private_secrets: private_secrets.clone(),
            checks_known_objects: false,
            writer: packs.writer(),
            max_file_bytes: options.max_file_bytes.min(MAX_OBJECT_BYTES as u64),
            secrets: secrets.map(|secret| Finder::new(secret).into_owned()).collect(),
            started_ns: now_ns(),
            gaps: Mutex::default(),
            cost_bytes: AtomicU64::new(0),
        }
    }

    /// `known` is the same directory in an earlier scan.
    pub(super) fn directory(&self, path: &RelPath, listing: Listing, known: Option<&Dir>) -> Result<Dir> {
        if let Some(gap) = listing.gap {
            self.gaps().insert(path.clone(), gap);
        }
        let capture = |(name, found): (Vec<u8>, Found)| {
            let node = self.entry(&path.join(&name), found, known.and_then(|dir| dir.get(&name))).transpose()?;
            Some(node.map(|node| (name.into(), node)))
        };
        let entries = listing.entries.into_par_iter().filter_map(capture).collect::<Result<Vec<_>>>()?;
        let mut dir = Dir { entries: entries.into_iter().collect(), mode: listing.mode, stored: None };
        dir.store(&self.writer)?;
        Ok(dir)
    }

    pub(super) fn entry(&self, path: &RelPath, found: Found, known: Option<&Node>) -> Result<Option<Node>> {
        let (stat, is_ignored) = match found {
            Found::Gap(gap) => return Ok(self.leave_out(path, gap)),
            Found::Dir(Listing { gap: Some(gap @ Gap::Ignored(_)), entries, .. }) if entries.is_empty() => {
                return Ok(self.leave_out(path, gap));
            }
            Found::Dir(listing) => {
                return Ok(Some(Node::Dir(self.directory(path, listing, known.and_then(Node::as_dir))?)));
            }
            Found::Leaf(stat) => (stat, false),
            Found::Private(stat) => (stat, true),
        };
        let leaf = match known {
            Some(Node::Leaf(leaf)) if self.is_reusable(leaf, stat)? => Some(*leaf),
            _ => self.store_file(path, stat)?,
        };
        Ok(leaf.map(|leaf| Node::Leaf(self.classify(path, leaf, is_ignored))))
    }

    fn classify(&self, path: &RelPath, mut leaf: Leaf, is_ignored: bool) -> Leaf {
        let is_copy = self.private_secrets.contains(&leaf.hash) && self.options.is_secret(path);
        let gap = match is_ignored || is_copy {
            true => Some(Gap::Private),
            false => leaf.holds_key.then_some(Gap::Skipped(SkipReason::Secret, Stamp::default())),
        };
        if let Some(gap) = gap {
            self.gaps().insert(path.clone(), gap);
        }
        leaf.is_private = gap.is_some();
        leaf
    }

    fn is_reusable(&self, leaf: &Leaf, stat: Stat) -> Result<bool> {
        Ok(leaf.settled == Some(stat) && (!self.checks_known_objects || self.packs.contains(&leaf.hash)?))
    }

    fn store_file(&self, path: &RelPath, stat: Stat) -> Result<Option<Leaf>> {
        let reason = match self.read(&self.root.join(path.as_path()), stat) {
            Err(error) if is_gone(&error) => return Ok(None),
            Err(_) => SkipReason::Unreadable,
            Ok(content) if content.len() as u64 > self.max_file_bytes => SkipReason::TooLarge,
            Ok(content) => {
                let size = content.len() as u64;
                self.cost_bytes.fetch_add(OPEN_COST_BYTES + size, Relaxed);
                let mut leaf = Leaf::new(self.writer.put(&content)?, size, stat, self.started_ns);
                leaf.holds_key = self.secrets.iter().any(|secret| secret.find(&content).is_some());
                return Ok(Some(leaf));
            }
        };
        self.leave_out(path, Gap::Skipped(reason, Stamp::default()));
        Ok(None)
    }

    /// The file may have grown, or become a link or a pipe, since `stat`: the read is bounded and never waits.
    fn read(&self, file: &Path, stat: Stat) -> io::Result<Vec<u8>> {
        if stat.is_symlink {
            return Ok(fs::read_link(file)?.into_os_string().into_vec());
        }
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::open(file, flags, Mode::empty())?);
        let mut content = Vec::with_capacity(stat.size as usize + 1);
        file.take(self.max_file_bytes + 1).read_to_end(&mut content)?;
        Ok(content)
    }

    fn leave_out(&self, path: &RelPath, gap: Gap) -> Option<Node> {
        self.gaps().insert(path.clone(), gap);
        None
    }

    fn gaps(&self) -> MutexGuard<'_, Gaps> {
        locked(&self.gaps)
    }

    pub(super) fn gap_count(&self) -> u64 {
        self.gaps().len() as u64
    }

    pub(super) fn take_gaps(&self) -> Gaps {
        std::mem::take(&mut self.gaps())
    }

    /// The work that an up-to-date stat cache would have saved.
    pub(super) fn cost_bytes(&self) -> u64 {
        self.cost_bytes.load(Relaxed)
    }
}
