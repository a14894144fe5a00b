//! The objects that events name, and how each may be changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, RangeBounds};

use jar_events::message::{Block, Seal};
use jar_events::{Event, Reference};
use jar_hash::Hash;
use jar_journal::{History, Objects};
use jar_workspace::RelPath;
use serde_json::Value;

use super::finder::{Finder, Found};
use crate::Result;
use crate::codec::from_record;

/// Where an object has several roles, the last of these counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The line or the output of a command that the user kept from the model.
    Private,
    #[default]
    Plain,
    /// JSON with signatures or images among its text.
    ProviderRecord,
    /// A signature, encrypted reasoning, an image, or a table that jar must be able to decode.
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

/// Which snapshots count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Files {
    None,
    /// All but the private trees.
    Shared,
    All,
}

#[derive(Default)]
pub(super) struct Inventory {
    pub(super) bodies: BTreeMap<Hash, Role>,
    /// The same as the log has them. Read in any other order, each would have its whole frame unpacked again.
    bodies_in_order: Vec<Hash>,
    /// The contents of files and links, with the paths that they have had.
    pub(super) files: BTreeMap<Hash, BTreeSet<RelPath>>,
    /// The bodies that list what a snapshot left out.
    pub(super) path_lists: BTreeSet<Hash>,
    /// The commits that were checked out, in order.
    pub(super) git_heads: Vec<String>,
    pub(super) private_commands: u64,
    private_trees: BTreeSet<Hash>,
}

impl Inventory {
    pub(super) fn of(history: &History, seqs: impl RangeBounds<u64>, files: Files) -> Result<Self> {
        let mut inventory = Self::default();
        inventory.add(history, seqs, files).map(|()| inventory)
    }

    pub(super) fn add(&mut self, history: &History, seqs: impl RangeBounds<u64>, files: Files) -> Result<()> {
        let (mut roots, mut commands, mut last_seq) = (BTreeSet::new(), BTreeSet::new(), 0);
        history.scan(seqs, |seq, record| {
            let event = from_record(seq, &record).ok().map(|recorded| recorded.event);
            let is_private =
                event.as_ref().is_some_and(|event| is_of_private_command(seq, event, history, &mut commands));
            for hash in record.bodies() {
                self.assign(hash, if is_private { Role::Private } else { Role::Plain });
            }
            if let Some(event) = &event
                && !is_private
            {
                self.note(event);
            }
            roots.extend(record.trees());
            last_seq = seq;
            ControlFlow::Continue(())
        })?;
        self.private_commands += commands.len() as u64;
        if files == Files::None {
            return Ok(());
        }
        if files == Files::Shared {
            self.private_trees.extend(history.private_trees(last_seq)?);
        }
        roots.retain(|root| !self.private_trees.contains(root) && !history.lacks_snapshot(root));
        Ok(jar_workspace::each_file(history, roots, |path, file| {
            self.files.entry(file.hash).or_default().insert(path);
        })?)
    }

    pub(super) fn add_notes(&mut self, history: &History, seqs: impl RangeBounds<u64>) -> Result<()> {
        Ok(history.scan(seqs, |_, record| {
            if record.kind == "note" {
                record.bodies().for_each(|hash| self.assign(hash, Role::Plain));
            }
            ControlFlow::Continue(())
        })?)
    }

    /// Every object, once.
    pub(super) fn objects(&self) -> impl Iterator<Item = (Hash, Role)> {
        let files = self.files.keys().filter(|hash| !self.bodies.contains_key(hash));
        let bodies = self.bodies_in_order.iter().map(|hash| (*hash, self.bodies[hash]));
        bodies.chain(files.map(|hash| (*hash, Role::Plain)))
    }

    fn assign(&mut self, hash: Hash, role: Role) {
        if !self.bodies.contains_key(&hash) {
            self.bodies_in_order.push(hash);
        }
        let known = self.bodies.entry(hash).or_insert(role);
        *known = role.max(*known);
    }

    fn note(&mut self, event: &Event) {
        let mut assign = |hash, role| self.assign(hash, role);
        let blocks = match event {
            Event::ModelResponse(response) => response.blocks.as_slice(),
            Event::ModelFailed(failed) => failed.partial.as_slice(),
            _ => &[],
        };
        for block in blocks {
            match block {
                Block::Thinking { seal: Seal::Signature(seal) | Seal::Redacted(seal), .. } => {
                    assign(seal.hash, Role::Opaque);
                }
                Block::Thinking {
                    seal: Seal::Item(item) | Seal::MessageExtras(item) | Seal::CallExtras(item), ..
                } => assign(item.hash, Role::ProviderRecord),
                _ => {}
            }
        }
        match event {
            Event::Prompt(prompt) => prompt.images.iter().for_each(|image| assign(image.data.hash, Role::Opaque)),
            Event::ToolResult(result) => result.images.iter().for_each(|image| assign(image.data.hash, Role::Opaque)),
            Event::Opened(opened) => assign(opened.wording.hash, Role::Opaque),
            Event::Foreign(foreign) => assign(foreign.record.hash, Role::ProviderRecord),
            Event::Snapshot(snapshot) => {
                for reference in Reference::all_in(&event.encode()) {
                    if let Reference::Blob(list) = reference {
                        self.assign(list.hash, Role::Opaque);
                        self.path_lists.insert(list.hash);
                    }
                }
                self.git_heads.extend(snapshot.git_head.clone());
                self.git_heads.dedup();
            }
            _ => {}
        }
    }
}

/// Whether the event belongs to a `!!` command, which the user kept from the model and so from every reader.
/// `started` collects the events that began one.
fn is_of_private_command(seq: u64, event: &Event, history: &History, started: &mut BTreeSet<u64>) -> bool {
    let starts = match event {
        Event::CommandFinished(finished) => return started.contains(&finished.started_seq),
        Event::CommandStarted(command) => command.private,
        // Pi has such commands too, and an import keeps each as the record that it was.
        Event::Foreign(foreign) if foreign.record_type == "message" => {
            let bytes = history.object(&foreign.record.hash).unwrap_or_default();
            serde_json::from_slice::<Value>(&bytes).is_ok_and(|record| record["message"]["excludeFromContext"] == true)
        }
        _ => false,
    };
    if starts {
        started.insert(seq);
    }
    starts
}
