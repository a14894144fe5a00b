//! The rule that every tool call has exactly one result, before the conversation goes on.

use std::collections::BTreeSet;

use super::node::{Checked, Node};

#[derive(Default)]
pub(super) struct Pairing {
    seen: BTreeSet<String>,
    open: BTreeSet<String>,
}

impl Pairing {
    pub(super) fn call(&mut self, at: &Node, id: &str) -> Checked {
        self.open.insert(id.to_owned());
        at.require(self.seen.insert(id.to_owned()), format!("tool call ids must be unique, but '{id}' is repeated"))
    }

    pub(super) fn result(&mut self, at: &Node, id: &str) -> Checked {
        at.require(self.open.remove(id), format!("no open tool call found for the result with id '{id}'"))
    }

    pub(super) fn all_answered(&self, at: &Node) -> Checked {
        at.require(self.open.is_empty(), format!("tool calls without a result immediately after: {:?}", self.open))
    }
}
