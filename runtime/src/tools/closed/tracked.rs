//! Whether git has a copy of a closed file.

use jar_reducers::limits::MAX_COMMITS_FOR_RULES;
use jar_reducers::rules::permissions::listed::{List, Use};

use super::{Closed, text};

impl Closed {
    /// A deny rule that closes a file of the index, of HEAD or of a recent commit.
    pub(crate) fn rule_on_tracked_file(&self) -> Option<String> {
        if !self.has_unreadable_paths() {
            return None;
        }
        let rule_on = |args: &[&str]| {
            let names = self.ask_git(args, &[])?;
            names.split('\0').filter(|name| !name.is_empty()).find_map(|name| {
                let path = text(&self.root().join(name));
                let fence = self.0.all.iter().find(|fence| fence.list == List::Deny && fence.holds(Use::Read, &path));
                fence.map(|fence| fence.rule.text.clone())
            })
        };
        let newest = format!("--max-count={MAX_COMMITS_FOR_RULES}");
        let log = "log --all --reflog --root --format= --name-only --no-renames --no-show-signature -z";
        let log: Vec<_> = log.split(' ').chain([newest.as_str()]).collect();
        rule_on(&["ls-files", "-z"])
            .or_else(|| rule_on(&["ls-tree", "-rz", "--name-only", "HEAD"]))
            .or_else(|| rule_on(&log))
    }
}
