//! Whether a shell line or a tool only reads. Whatever is not known to is taken to change something.

pub(crate) mod bearing;
mod expand;
mod follow;
mod forms;
pub(crate) mod git_contents;
mod inspection;
pub(crate) mod layers;
pub mod programs;
mod reason;
mod sed;
mod syntax;
#[cfg(test)]
mod tests;
mod unwrap;
mod word;

pub use expand::{Pattern, Word};
pub use follow::{Deed, deeds};
pub use inspection::inspecting_entries;
use jar_events::settings::Policy;
pub use programs::{Invocation, invocations, programs};
pub use reason::Reason;
pub use unwrap::commands;

use super::catalog;

/// Accepts a line of plain commands, each of which starts with an `allowed` entry and is in a form that only reads.
pub fn classify(line: &str, allowed: &[String]) -> Result<(), Reason> {
    matching_entries(line, allowed).map(drop)
}

/// Whether [`classify`] accepts the line. Parsing is slow, and needless when the first program is plainly not listed.
pub(crate) fn accepts(line: &str, allowed: &[String]) -> bool {
    let first = line.trim_start().split([' ', '\t', '\n', ';', '&', '|']).next().unwrap_or_default();
    let may_be_listed = first.contains(['\'', '"', '\\', '#'])
        || allowed.iter().any(|entry| entry.split_whitespace().next() == Some(first));
    may_be_listed && classify(line, allowed).is_ok()
}

/// Like [`classify`], with the entry that allows each command of the line.
pub fn matching_entries<'a>(line: &str, allowed: &'a [String]) -> Result<Vec<&'a str>, Reason> {
    let entry_of = |command: &syntax::Command| {
        let entry = allowed.iter().find(|entry| command.starts_with(entry));
        let entry = entry.ok_or_else(|| Reason::NotListed(unlisted_name(command, allowed)))?;
        forms::check(&command.program, &command.args).map(|()| entry.as_str())
    };
    syntax::plain_commands(line)?.iter().map(entry_of).collect()
}

/// The program, with its first argument when other uses of it are listed.
fn unlisted_name(command: &syntax::Command, allowed: &[String]) -> String {
    let is_partly_listed = allowed.iter().any(|entry| entry.split_whitespace().next() == Some(&command.program));
    match command.args.first() {
        Some(first) if is_partly_listed => format!("{} {first}", command.program),
        _ => command.program.clone(),
    }
}

/// How a read-only phase treats a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolVerdict {
    Reads,
    /// It changes only the session's own plan, tasks, goal or cards.
    Workflow,
    /// Unclassified, and in `read_only.trusted_tools`.
    Trusted,
    /// `bash` and `shell`: each command is judged by [`classify`].
    ByCommand,
    Changes,
    Unclassified,
    /// In `read_only.blocked_tools`.
    Blocked,
}

impl ToolVerdict {
    /// Whether every call of the tool may run in a read-only phase.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Reads | Self::Workflow | Self::Trusted)
    }
}

/// An entry that ends in `*` stands for every name that begins so, such as all tools of one server.
pub(crate) fn lists_tool(entries: &[String], name: &str) -> bool {
    entries.iter().any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
}

/// Blocking beats everything, and trust opens only a tool that has no class.
pub fn tool_verdict(name: &str, policy: &Policy) -> ToolVerdict {
    let blocked = &policy.read_only.blocked_tools;
    match catalog::named(name).map(|tool| tool.class) {
        _ if lists_tool(blocked, name) => ToolVerdict::Blocked,
        // Any tool that runs commands would be a way round a blocked `bash`.
        Some(ToolVerdict::ByCommand) if lists_tool(blocked, "bash") => ToolVerdict::Blocked,
        Some(class) => class,
        None if lists_tool(&policy.read_only.trusted_tools, name) => ToolVerdict::Trusted,
        None => ToolVerdict::Unclassified,
    }
}

/// Whether `name` is one of the space-separated `names`.
pub(crate) fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}
