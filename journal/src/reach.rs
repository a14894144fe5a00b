//! What a history's snapshots reach. Only typed references are followed, so unknown kinds of event do no harm.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use jar_hash::Hash;

use crate::segment::Segment;
use crate::{EntryKind, Error, History, Objects, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reached {
    Tree(Hash),
    /// The contents of a file, the target of a link, or a body.
    Blob(Hash),
}

/// The objects under `root` for which `is_new` holds, in a fixed order, and the trees that could not be read.
pub(crate) fn walk(
    objects: &impl Objects,
    root: Hash,
    mut is_new: impl FnMut(Reached) -> bool,
) -> (Vec<Reached>, Vec<Error>) {
    let (mut reached, mut errors, mut stack) = (Vec::new(), Vec::new(), vec![Reached::Tree(root)]);
    while let Some(object) = stack.pop() {
        if !is_new(object) {
            continue;
        }
        reached.push(object);
        let Reached::Tree(hash) = object else { continue };
        match objects.tree(&hash) {
            Ok(tree) => stack.extend(tree.entries.iter().map(|entry| match entry.kind {
                EntryKind::Dir => Reached::Tree(entry.hash),
                EntryKind::File | EntryKind::Symlink => Reached::Blob(entry.hash),
            })),
            Err(error) => errors.push(error),
        }
    }
    (reached, errors)
}

/// The trees that one event names.
pub(crate) struct NamedTrees {
    kind: String,
    first: Hash,
    private: Option<Hash>,
}

fn named_trees(segment: &Segment, last_seq: u64) -> Result<Vec<NamedTrees>> {
    let mut named = Vec::new();
    let _ = segment.scan(1..=last_seq, false, &mut |_, _, record| {
        if let Some(first) = record.trees().next() {
            named.push(NamedTrees { kind: record.kind.into(), first, private: record.private_tree() });
        }
        ControlFlow::Continue(())
    })?;
    Ok(named)
}

impl History {
    /// The last event whose snapshots a bundle left out, or 0. Their absence is not damage.
    pub(crate) fn snapshots_omitted_through(&self) -> Result<u64> {
        let Some(store) = &self.0.store else {
            return Ok(self.manifest().map_or(0, |manifest| manifest.snapshots_omitted_through));
        };
        let (mut through, mut outcome) = (0, Ok(()));
        self.each_marked(store, |segment, marks| match marks {
            _ if segment.last.is_none() => {}
            Ok(marks) => through = marks.snapshots_omitted_through.min(segment.last_seq).max(through),
            Err(error) => outcome = Err(error),
        });
        outcome.map(|()| through)
    }

    /// Whether the snapshot that event `seq` is the first to name was left out.
    pub(crate) fn omits(&self, root: &Hash, seq: u64, omitted_through: u64) -> bool {
        (seq <= omitted_through || self.0.redactions.withholds(root))
            && matches!(self.held(root), Err(Error::MissingObject { .. }))
    }

    /// The roots of the private trees up to `last_seq`, but for those that were ordinary snapshots at another time.
    pub fn private_trees(&self, last_seq: u64) -> Result<BTreeSet<Hash>> {
        let (mut unshared, mut shared) = (Vec::new(), Vec::new());
        if let Some(own) = self.own() {
            unshared = named_trees(&own, last_seq)?;
        }
        for link in self.links() {
            if link.segment.last_seq > last_seq {
                unshared.extend(named_trees(&link.segment, last_seq)?);
            } else if let Some(known) = link.trees.get() {
                shared.push(known);
            } else {
                let named = named_trees(&link.segment, last_seq)?;
                shared.push(link.trees.get_or_init(|| named));
            }
        }
        // By the kind of the event: one of another kind may pass a private tree on, which does not make it ordinary.
        let all = || shared.iter().copied().flatten().chain(&unshared);
        let mut private = BTreeSet::from_iter(all().filter_map(|named| Some((named.private?, named.kind.as_str()))));
        for named in all() {
            private.remove(&(named.first, named.kind.as_str()));
        }
        Ok(private.into_iter().map(|(root, _)| root).collect())
    }

    /// Every tree and file of the snapshots up to `last_seq` but the `private` ones, once each, in a fixed order.
    pub(crate) fn snapshot_objects(&self, last_seq: u64, private: &BTreeSet<Hash>) -> Result<Vec<Reached>> {
        let mut roots = Vec::new();
        self.scan(..=last_seq, |seq, record| {
            roots.extend(record.trees().filter(|root| !private.contains(root)).map(|root| (seq, root)));
            ControlFlow::Continue(())
        })?;
        let omitted_through = self.snapshots_omitted_through()?;
        let (mut seen, mut objects) = (HashSet::new(), Vec::new());
        for (seq, root) in roots {
            if self.omits(&root, seq, omitted_through) {
                seen.insert(Reached::Tree(root));
            }
            let (reached, errors) = walk(self, root, |object| seen.insert(object));
            errors.into_iter().next().map_or(Ok(()), Err)?;
            objects.extend(reached);
        }
        Ok(objects)
    }
}
