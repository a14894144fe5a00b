//! Without snapshots, only edit calls show what changed. This says which other calls may have changed something.

use jar_events::settings::Policy;
use jar_reducers::state::checks::is_check;
use jar_reducers::tools::read_only::{Invocation, inspecting_entries, invocations};
use jar_reducers::tools::reading::Reading;

/// With what usually stands beside them, these write to the repository and leave the files alone.
const GIT_KEEPING_FILES: [&str; 9] = ["add", "commit", "push", "tag", "status", "log", "diff", "show", "branch"];
const PROGRAMS_KEEPING_FILES: [&str; 8] = ["cd", "echo", "cat", "head", "tail", "grep", "true", "sleep"];

pub(super) fn may_change_files(tool: &str, arguments: &str) -> bool {
    match Reading::of(tool, arguments) {
        Reading::Delegate { .. } => true,
        other => other.commands().iter().any(|line| may_write(line)),
    }
}

fn may_write(line: &str) -> bool {
    let only_reads = || inspecting_entries(line, &Policy::default().read_only.commands).is_ok();
    !(is_check(line) || only_reads() || only_commits(line))
}

fn only_commits(line: &str) -> bool {
    // The rest of its line may redirect a here-document. What follows is its text, such as a commit's message.
    let text_at = line.find("<<").and_then(|at| Some(at + line[at..].find('\n')?));
    let line = &line[..text_at.unwrap_or(line.len())];
    let redirects = line.replace("2>&1", "").replace(">/dev/null", "").contains('>');
    let commands = invocations(line.split("<<").next().unwrap_or(line));
    !redirects && !commands.is_empty() && commands.iter().all(keeps_files)
}

fn keeps_files(invocation: &Invocation) -> bool {
    let word = |place: usize| invocation.words.get(place).and_then(Option::as_deref).unwrap_or_default();
    match word(0) {
        "git" => GIT_KEEPING_FILES.contains(&word(1)),
        "gh" => word(2) == "create",
        program => PROGRAMS_KEEPING_FILES.contains(&program),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_checking_and_committing_leave_the_files_alone() {
        let commit = "git add -A && git commit -m \"$(cat <<'E'\nrm the old parser\n\nBy <a@b>\nE\n)\"";
        for line in ["ls src | head", "cargo clippy", "git push 2>&1 | tail -1", commit] {
            assert!(!may_write(line), "{line}");
        }
        for line in ["sed -i s/a/b/ x", "echo a > x", "cat <<E >x\na\nE", "git stash", "git add . && python fix.py"] {
            assert!(may_write(line), "{line}");
        }
    }
}
