//! Reviewing changes, and committing them.

mod commit;
mod diff;
#[cfg(test)]
mod tests;

pub(crate) use commit::CommitPanel;
pub(crate) use diff::DiffPanel;
