//! The objects that events name, and how each may be changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, RangeBounds};

use jar_journal::{EntryKind, Hash, History, Objects};
use jar_reducers::Event;
use jar_reducers::message::{Block, Seal};
use jar_workspace::RelPath;

use super::finder::{Finder, Found};
use crate::Result;
use crate::session::codec::{from_record, stored};

/// Where an object has several roles, the last of these counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    #[default]
    Plain,
    /// JSON with signatures or images among its text.
    ProviderRecord,
    /// A signature, encrypted reasoning, an image, or a list that jar must be able to decode.
    Opaque,
}

impl Role {
    /// The object's replacement, if it needs one.
    pub(super) fn redact(self, finder: &Finder, bytes: &[u8], found: &mut Found) -> Option<Vec<u8>> {
        let is_image = || str::from_utf8(bytes).is_err() && imagesize::blob_size(bytes).is_ok();
        if self == Self::Opaque || is_image() {
            None
        } else {
            finder.redact(bytes, self == Self::ProviderRecord, found)
        }
    }
}

#[derive(Default)]
pub(super) struct Inventory {
    pub(super) bodies: BTreeMap<Hash, Role>,
    /// The contents of files and links, with the paths that they have had.
    pub(super) files: BTreeMap<Hash, BTreeSet<RelPath>>,
    /// The contents of files alone, unless they are empty.
    pub(super) filled: BTreeSet<Hash>,
    /// The commits that were checked out, in order.
    pub(super) git_heads: Vec<String>,
}

impl Inventory {
    pub(super) fn of(history: &History, seqs: impl RangeBounds<u64>, with_files: bool) -> Result<Self> {
        let mut inventory = Self::default();
        inventory.add(history, seqs, with_files).map(|()| inventory)
    }

    pub(super) fn add(&mut self, history: &History, seqs: impl RangeBounds<u64>, with_files: bool) -> Result<()> {
        let mut roots = BTreeSet::new();
        history.scan(seqs, |seq, record| {
            record.bodies().for_each(|hash| self.assign(hash, Role::Plain));
            roots.extend(record.trees());
            if let Ok(recorded) = from_record(seq, &record) {
                self.note(&recorded.event);
            }
            ControlFlow::Continue(())
        })?;
        let may_be_omitted = history.snapshots_omitted_through()? > 0;
        roots.retain(|root| with_files && !(may_be_omitted && history.tree(root).is_err()));
        Ok(jar_workspace::each_file(history, roots, |path, file| {
            self.files.entry(file.hash).or_default().insert(path);
            self.filled.extend((file.kind == EntryKind::File && file.size > 0).then_some(file.hash));
        })?)
    }

    /// Every object, once.
    pub(super) fn objects(&self) -> impl Iterator<Item = (Hash, Role)> {
        let files = self.files.keys().filter(|hash| !self.bodies.contains_key(hash));
        self.bodies.iter().map(|(hash, role)| (*hash, *role)).chain(files.map(|hash| (*hash, Role::Plain)))
    }

    fn assign(&mut self, hash: Hash, role: Role) {
        let known = self.bodies.entry(hash).or_default();
        *known = role.max(*known);
    }

    fn note(&mut self, event: &Event) {
        let mut assign = |hash, role| self.assign(stored(hash), role);
        let blocks = match event {
            Event::ModelResponse(response) => response.blocks.as_slice(),
            Event::ModelFailed(failed) => failed.partial.as_slice(),
            _ => &[],
        };
        for block in blocks {
            match block {
                Block::Thinking { seal: Seal::Signature(seal) | Seal::Redacted(seal), .. } => {
                    assign(seal.hash, Role::Opaque)
                }
                Block::Thinking { seal: Seal::Item(item), .. } => assign(item.hash, Role::ProviderRecord),
                _ => {}
            }
        }
        match event {
            Event::Prompt(prompt) => prompt.images.iter().for_each(|image| assign(image.data.hash, Role::Opaque)),
            Event::ToolResult(result) => result.images.iter().for_each(|image| assign(image.data.hash, Role::Opaque)),
            Event::Foreign(foreign) => assign(foreign.record.hash, Role::ProviderRecord),
            Event::Snapshot(snapshot) => {
                snapshot.unseen.iter().for_each(|list| assign(list.hash, Role::Opaque));
                self.git_heads.extend(snapshot.git_head.clone());
                self.git_heads.dedup();
            }
            _ => {}
        }
    }
}
