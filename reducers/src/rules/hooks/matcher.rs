//! Which hooks an event concerns, by Claude Code's matchers and its names for tools.

use std::sync::Arc;

use jar_events::workers::{Assignment, Preset};
use regex::Regex;

use crate::State;
use crate::rules::permissions::listed;
use crate::tools::args::{Call, HostCall};
use crate::tools::catalog;

pub enum Matcher<'a> {
    Any,
    /// With `|` or `,` between them.
    Names(&'a str),
    Pattern(Regex),
}

impl<'a> Matcher<'a> {
    /// `None` if it is neither a list of names nor a regular expression.
    pub fn parse(text: &'a str) -> Option<Self> {
        if matches!(text.trim(), "" | "*") {
            Some(Self::Any)
        } else if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
            Some(Self::Names(text))
        } else {
            Regex::new(text).ok().map(Self::Pattern)
        }
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Names(names) => names.split(['|', ',']).any(|listed| listed.trim() == name),
            Self::Pattern(pattern) => pattern.is_match(name),
        }
    }
}

/// All that a matcher may know a call by. The hook is told the first.
pub(super) fn names_of<'a>(tool: &'a str, call: Option<&Call>) -> Vec<&'a str> {
    // `shell` starts commands too.
    let acts_as = if matches!(call, Some(Call::Host(HostCall::Bash(_)))) { "bash" } else { tool };
    let mut names = catalog::named(acts_as).map_or_else(Vec::new, |tool| tool.claude_names.to_vec());
    if matches!(call, Some(Call::Host(HostCall::Edit(edit))) if edit.path.ends_with(".ipynb")) {
        names.push("NotebookEdit");
    }
    names.extend([tool, acts_as]);
    names
}

pub fn claude_name<'a>(tool: &'a str, call: Option<&Call>) -> &'a str {
    names_of(tool, call).first().copied().unwrap_or(tool)
}

/// The same for a worker, by its preset.
pub(super) fn names_of_worker(assignment: &Assignment) -> Vec<&str> {
    match (&assignment.own_preset, assignment.preset) {
        (None, None | Some(Preset::Task)) => vec!["general-purpose", assignment.kind()],
        (None, Some(Preset::Explore)) => vec!["Explore", assignment.kind()],
        _ => vec![assignment.kind()],
    }
}

/// A hook's `if` holds where that rule, were it the only one, would stop the call or put it in doubt.
pub(super) fn fits(state: &State, rule: &str, tool: &str, call: &Call) -> bool {
    let mut supposed = state.clone();
    let permissions = &mut Arc::make_mut(&mut supposed.policy).permissions;
    permissions.deny = vec![rule.to_owned()];
    permissions.ask.clear();
    permissions.unread.clear();
    listed::objection(&supposed, tool, call).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_whole_and_patterns_anywhere() {
        let matches = |matcher, name| Matcher::parse(matcher).unwrap().matches(name);
        assert!(matches("Edit|Write", "Write") && matches("Edit, Write", "Write") && matches("*", "Bash"));
        assert!(matches("mcp__db__.*", "mcp__db__query") && matches("Edit$", "MultiEdit"));
        assert!(!matches("Edit", "NotebookEdit") && !matches("mcp__db", "mcp__db__query") && !matches("^E", "Read"));
        assert!(Matcher::parse("(").is_none());
    }
}
