//! What a session, a stretch of it or one call changed.

use std::ops::RangeInclusive;
use std::path::Path;

use jar_events::{Event, Recorded};
use jar_session::changes::{Since, changes_since, file_change, readable_patch};
use jar_session::{Error, Result, Session};
use jar_workspace::RelPath;

use super::History;
use super::question::Stretch;

impl History<'_> {
    pub(super) fn diff(&self, stretch: &Stretch, path: Option<&str>, page: usize) -> Result<String> {
        let seen = self.viewer.open(self.scope.find(&stretch.session)?)?;
        let (session, seqs) = (&seen.session, stretch.within(&seen.session)?);
        let seqs = match (stretch.first, stretch.last) {
            (Some(seq), None) => change_at(session, seq)?,
            _ => seqs,
        };
        let (id, (first, last)) = (session.id(), seqs.into_inner());
        let state = session.state_at(last)?;
        let mut changes = changes_since(session, Since::Event(first - 1), &state)?.unwrap_or_default();
        if let Some(path) = path {
            let only = self.in_project(path)?;
            let is_within = |path: &RelPath| path.starts_with(&only);
            changes.retain(|change| is_within(&change.path) || change.renamed_from.iter().any(is_within));
        }
        if changes.is_empty() {
            let there = if path.is_some() { " at that path" } else { "" };
            return Ok(format!("No change{there} is recorded in {id}@{first}-{last}."));
        }
        let mut text = format!("Changed in {id}@{first}-{last}:\n");
        text.extend(changes.iter().map(|change| format!("  {}\n", jar_describe::change(&file_change(change)))));
        if state.diff.is_rebuilt() {
            text.extend([jar_describe::REBUILT_DIFF, "\n"]);
        }
        let is_closed = self.place.closed_in_project();
        self.page_of(format!("{text}\n{}", readable_patch(session, changes, &is_closed)?), page)
    }

    /// It goes by the name alone, so it tells nothing of what lies outside.
    pub(super) fn in_project(&self, path: &str) -> Result<RelPath> {
        let (root, cwd) = (self.place.root(), &self.place.cwd);
        let within = |directory: &Path| RelPath::within(root, &directory.join(path));
        let near = within(cwd).filter(|near| root.join(near.as_path()).exists());
        near.or_else(|| within(root)).ok_or_else(not_in_project)
    }
}

pub(super) fn not_in_project() -> Error {
    Error::usage("that path names no file of this project", "give a path from the project's top")
}

/// The events that record what the call, result or change at `seq` did.
fn change_at(session: &Session, seq: u64) -> Result<RangeInclusive<u64>> {
    let call = match session.events(seq..=seq)?.pop().map(|recorded| recorded.event) {
        Some(Event::Snapshot(_) | Event::EditsRebuilt(_)) => return Ok(seq..=seq),
        Some(Event::ToolCall(call)) => Some((seq, call.id)),
        Some(Event::ToolResult(result)) => session.find_back(seq, |recorded| match recorded.event {
            Event::ToolCall(call) if call.id == result.id => Some((recorded.seq, call.id)),
            _ => None,
        })?,
        _ => None,
    };
    let Some((seq, id)) = call else {
        let hint = format!("give a stretch, as {0}@{seq}-{1}, or {0} for all", session.id(), session.head_seq());
        return Err(Error::usage(format!("event {seq} is neither a call nor a change"), hint));
    };
    let mut own = Vec::new();
    // Some servers give every call the same id.
    session.find(seq + 1.., |Recorded { seq, event, .. }| {
        match event {
            Event::ToolCall(call) if call.id == id => return Some(()),
            Event::Snapshot(snapshot) if snapshot.by.call() == Some(&id) => {
                own.push(seq);
                return Some(());
            }
            Event::EditsRebuilt(rebuilt) if rebuilt.call == id => own.push(seq),
            _ => {}
        }
        None
    })?;
    Ok(own.first().copied().unwrap_or(seq)..=own.last().copied().unwrap_or(seq))
}
