//! The tree of a file's records, without their content, and the branches that it makes.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::lines::{Lines, Position};
use crate::{Report, Result};

/// A record's place in [`Outline::nodes`]. A parent's is always below its children's.
pub(crate) type Index = usize;

/// Stands for an id or a record in memory. It is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    pub(crate) fn of(value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// What a record says that it continues.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Parent<'a> {
    Root,
    Previous,
    Id(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub position: Position,
    /// The bytes of a torn record that precede this one on its line.
    pub torn_bytes: usize,
    /// Whether it was copied from another session, whose totals count it.
    pub inherited: bool,
}

impl Node {
    fn read<'a>(&self, lines: &'a mut Lines) -> Result<Cow<'a, str>> {
        let text = lines.at(self.position)?;
        Ok(if self.torn_bytes == 0 { text } else { text.get(self.torn_bytes..).unwrap_or_default().to_owned().into() })
    }
}

/// A run of records that becomes one session.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Branch {
    /// The record that it continues, which lies on an earlier branch.
    pub after: Option<Index>,
    pub records: Vec<Index>,
}

#[derive(Default)]
pub(crate) struct Outline {
    pub nodes: Vec<Node>,
    parents: Vec<Option<Index>>,
    by_id: HashMap<Fingerprint, Index>,
    seen: HashSet<Fingerprint>,
    /// The further lines of records that have several.
    joined: HashMap<Index, Vec<Node>>,
}

impl Outline {
    /// Agents only append, so a parent that has not come yet is missing or part of a cycle.
    pub(crate) fn add(&mut self, node: Node, text: &str, id: Option<&str>, parent: Parent<'_>, report: &mut Report) {
        let (line, previous) = (node.position.line, self.nodes.len().checked_sub(1));
        if id.is_some() && !self.seen.insert(Fingerprint::of(text)) {
            return report.skip(line, "it repeats an earlier line");
        }
        self.parents.push(match parent {
            Parent::Root => None,
            Parent::Previous => previous,
            Parent::Id(id) => self.find(id).or_else(|| {
                report.warn(line, "its parent is on no earlier line, so it continues the record before it");
                previous
            }),
        });
        self.by_id.extend(id.map(|id| (Fingerprint::of(id), self.nodes.len())));
        self.nodes.push(node);
    }

    /// Adds a record whose parent the format has found by its own rules.
    pub(crate) fn push(&mut self, node: Node, parent: Option<Index>) -> Index {
        self.parents.push(parent);
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Makes `line` a further line of `record`.
    pub(crate) fn join(&mut self, record: Index, line: Node) {
        self.joined.entry(record).or_default().push(line);
    }

    /// The text of `record`, with a newline before each further line.
    pub(crate) fn read<'a>(&self, record: Index, lines: &'a mut Lines) -> Result<Cow<'a, str>> {
        let first = &self.nodes[record];
        let Some(further) = self.joined.get(&record) else { return first.read(lines) };
        let texts = [first].into_iter().chain(further).map(|line| line.read(lines).map(Cow::into_owned));
        Ok(texts.collect::<Result<Vec<_>>>()?.join("\n").into())
    }

    pub(crate) fn find(&self, id: &str) -> Option<Index> {
        self.by_id.get(&Fingerprint::of(id)).copied()
    }

    /// The first record at or after the non-blank line `ordinal`.
    pub(crate) fn find_ordinal(&self, ordinal: u64) -> Index {
        self.nodes.partition_point(|node| node.position.ordinal < ordinal)
    }

    pub(crate) fn is_ancestor(&self, ancestor: Index, of: Index) -> bool {
        let ancestors = std::iter::successors(self.parents[of], |index| self.parents[*index]);
        ancestors.take_while(|index| *index >= ancestor).any(|index| index == ancestor)
    }

    /// The trunk, then the others as they began. A record's first child stays on its branch, so that a file that
    /// grows keeps the branches that it had.
    pub(crate) fn branches(&self) -> Vec<Branch> {
        let mut branches = vec![Branch { after: None, records: Vec::new() }];
        let mut branch_of = Vec::with_capacity(self.nodes.len());
        for (index, &parent) in self.parents.iter().enumerate() {
            let mut branch = parent.map_or(0, |parent| branch_of[parent]);
            if branches[branch].records.last().copied() != parent {
                branch = branches.len();
                branches.push(Branch { after: parent, records: Vec::new() });
            }
            branches[branch].records.push(index);
            branch_of.push(branch);
        }
        branches
    }
}
