//! Which of a call's changes git took from the repository: other people's work, or the session's own earlier work.

use std::path::Path;

use jar_events::TreeId;
use jar_events::diff::{FileChange, FileStatus, FromGit, Snapshot};
use jar_journal::Objects;
use jar_reducers::tools::read_only::{Deed, Word, deeds};
use jar_session::text::is_among;
use jar_workspace::restore::{HeadMove, Movement, Repository};
use jar_workspace::{RelPath, bare_lines, lookup};

use super::claims::{Changed, Claims};
use super::programs::READERS;

pub(super) fn may_have_run_git(line: &str, head_before: Option<&str>, snapshot: &Snapshot) -> bool {
    !snapshot.changes.is_empty() && (line.contains("git") || head_before != snapshot.git_head.as_deref())
}

/// What a shell line says that it does.
#[derive(Default)]
struct Intent {
    merges: bool,
    switches: bool,
    stashes: bool,
    unstashes: bool,
    /// It may throw away changes, which a restore must then bring back.
    discards: bool,
    aborts: bool,
    commits: bool,
    /// It may put content of its own into the repository.
    stages: bool,
    /// Something other than git may write.
    writes: bool,
}

impl Intent {
    fn of(line: &str, claims: &Claims) -> Self {
        let mut intent = Self::default();
        for (_, deed) in deeds(line, &claims.cwd.to_string_lossy(), &claims.root.to_string_lossy()) {
            match deed {
                Deed::Redirect { path, .. } => intent.writes |= !path.text().starts_with("/dev/"),
                Deed::Run { program, args } => {
                    let words: Vec<_> = args.iter().map(Word::text).collect();
                    let words: Vec<_> = words.iter().map(String::as_str).collect();
                    match program.as_str() {
                        "git" => intent.git(&words, claims),
                        "gh" if words.contains(&"checkout") => intent.switches = true,
                        "cd" | "pushd" => {}
                        other => intent.writes |= !is_among(other, READERS) || is_among(other, "source ."),
                    }
                }
            }
        }
        intent
    }

    fn git(&mut self, words: &[&str], claims: &Claims) {
        match words {
            ["-C" | "-c", _, rest @ ..] => self.git(rest, claims),
            [option, rest @ ..] if option.starts_with('-') => self.git(rest, claims),
            ["pull" | "merge" | "rebase" | "cherry-pick" | "am", rest @ ..] => {
                self.merges = true;
                self.aborts |= rest.iter().any(|word| is_among(word, "--abort --skip"));
                self.discards |= self.aborts;
                self.writes |= rest.iter().any(|word| is_among(word, "-x --exec"));
            }
            ["checkout" | "switch" | "bisect", rest @ ..] => {
                self.switches = true;
                self.discards |= rest.iter().any(|word| is_forcing(word) || claims.is_place(word));
            }
            ["stash", "pop" | "apply" | "branch", ..] => self.unstashes = true,
            ["stash", "list" | "show" | "drop" | "clear", ..] => {}
            ["stash", ..] => self.stashes = true,
            ["restore" | "reset" | "revert" | "checkout-index" | "read-tree", ..] => self.discards = true,
            ["commit", ..] => (self.commits, self.stages) = (true, true),
            ["add", ..] => self.stages = true,
            ["apply" | "mv" | "rm" | "clean" | "clone" | "worktree" | "submodule" | "merge-file", ..] => {
                self.writes = true;
            }
            _ => {}
        }
    }

    fn checks_out(&self) -> bool {
        self.merges || self.switches || self.stashes || self.unstashes || self.discards
    }
}

fn is_forcing(word: &str) -> bool {
    let has_short_force = word.strip_prefix('-').is_some_and(|flags| !flags.starts_with('-') && flags.contains('f'));
    has_short_force || is_among(word, "-- --force --discard-changes --ours --theirs")
}

/// What lies between the snapshots on both sides of a call.
pub(super) struct Span<'a> {
    pub objects: &'a dyn Objects,
    pub repository: Option<Repository>,
    /// The files and the commit before the call.
    pub tree: TreeId,
    pub head: Option<&'a str>,
    pub ended_ms: i64,
    /// Later on, the repository also holds whatever has been committed since.
    pub has_just_ended: bool,
}

/// How HEAD moved.
#[derive(Default)]
struct Travel {
    /// The commits that the call made, each after its predecessor.
    own: Vec<(String, String)>,
    /// Those that it reached and that hold nothing of `own`.
    reached: Vec<String>,
    /// It went back on its own history, which discards commits.
    goes_back: bool,
}

/// A file's content, which is `None` where there is no such file.
type Content = Option<Vec<u8>>;

/// git may check text out with other line ends.
fn is_same(a: &Content, b: &Content) -> bool {
    a.as_deref().map(bare_lines) == b.as_deref().map(bare_lines)
}

impl Span<'_> {
    pub(super) fn judge(&self, line: &str, claims: &Claims, snapshot: &Snapshot) -> FromGit {
        let intent = Intent::of(line, claims);
        let travel = self.travel(&intent, snapshot.git_head.as_deref()).unwrap_or_default();
        let mut found = FromGit { commits: travel.reached.clone(), aborts: intent.aborts, ..FromGit::default() };
        if !intent.checks_out() && travel.reached.is_empty() {
            return found;
        }
        let has_switched = intent.switches && self.head != snapshot.git_head.as_deref();
        let only_brings = (intent.merges || intent.stashes || intent.unstashes || has_switched) && !intent.discards;
        // HEAD ends where it began if the call commits on another branch and comes back.
        let commits_aside = intent.switches && intent.commits && !intent.discards;
        for change in &snapshot.changes {
            let Ok(path) = change.path.parse::<RelPath>() else { continue };
            let (Some(old), Some(new)) = (self.content(self.tree, &path), self.content(snapshot.tree, &path)) else {
                continue;
            };
            let holds = |commit: &str, content| self.file_at(commit, &path).is_some_and(|it| is_same(&it, content));
            let was_committed = self.head.is_some_and(|head| holds(head, &old))
                || travel.own.iter().any(|(_, commit)| holds(commit, &old));
            let is_own = |(before, commit): &(String, String)| {
                self.file_at(before, &path) != self.file_at(commit, &path) && !holds(commit, &old)
            };
            let is_from_head = !travel.reached.is_empty()
                && snapshot.git_head.as_deref().is_some_and(|head| holds(head, &new))
                && !travel.own.iter().any(is_own);
            let is_by_git_alone = intent.checks_out() && self.is_by_git_alone(&intent, claims, change, snapshot);
            let loses_nothing = !travel.goes_back && (was_committed || intent.stashes);
            let is_left_aside = commits_aside && self.head.is_some_and(|head| holds(head, &new));
            if (is_from_head && loses_nothing) || (is_by_git_alone && (only_brings || is_left_aside)) {
                found.brought.push(change.path.clone());
                if intent.stashes && !intent.unstashes && !was_committed {
                    found.stashed.push(change.path.clone());
                }
            } else if is_from_head || is_by_git_alone {
                found.checked_out.push(change.path.clone());
            }
        }
        for paths in [&mut found.brought, &mut found.stashed, &mut found.checked_out] {
            paths.sort();
        }
        found
    }

    /// git stores what it writes, also the result of a merge that is not committed.
    fn is_by_git_alone(&self, intent: &Intent, claims: &Claims, change: &FileChange, snapshot: &Snapshot) -> bool {
        let root = Path::new(&snapshot.root);
        let is_named = || Changed::new(root, &change.path, Some(change.status)).is_none_or(|it| claims.names(&it));
        let is_stored = |repository: &Repository| repository.has_content_of(&root.join(&change.path));
        let may_be_stored = self.has_just_ended && !intent.stages && change.status != FileStatus::Deleted;
        !intent.writes || (may_be_stored && !is_named() && self.repository.as_ref().is_some_and(is_stored))
    }

    fn travel(&self, intent: &Intent, to: Option<&str>) -> Option<Travel> {
        let (repository, from, to) = (self.repository.as_ref()?, self.head?, to?);
        if from == to {
            return None;
        }
        let Some(moves) = repository.head_moves(from, to, self.ended_ms) else {
            let only_arrives = (intent.merges || intent.switches) && !intent.commits;
            return only_arrives.then(|| Travel { reached: vec![to.into()], ..Travel::default() });
        };
        let (mut travel, mut with_own) = (Travel::default(), Vec::new());
        for HeadMove { from, to, movement, .. } in moves {
            let parents = repository.parents(&to);
            let holds_own = movement == Movement::Commit
                || (movement == Movement::Pick && !with_own.is_empty())
                || parents.iter().chain([&to]).any(|commit| with_own.contains(commit));
            if movement == Movement::Reset {
                travel.goes_back |= repository.commits(Some(&from), &to, None).is_none_or(|gained| gained.is_empty());
            }
            if movement == Movement::Commit {
                travel.own.push((from, to.clone()));
            }
            if holds_own {
                travel.reached.extend(parents.into_iter().skip(1).filter(|merged| !with_own.contains(merged)));
                with_own.push(to);
            } else {
                // A rebase passes through many commits, of which the last holds the others.
                travel.reached.pop_if(|last| parents.contains(last));
                travel.reached.push(to);
            }
        }
        Some(travel)
    }

    fn file_at(&self, commit: &str, path: &RelPath) -> Option<Content> {
        self.repository.as_ref()?.file_at(commit, path)
    }

    /// `None` if it cannot be read.
    fn content(&self, tree: TreeId, path: &RelPath) -> Option<Content> {
        let file = lookup(self.objects, tree.0, path).ok()?;
        file.map(|file| self.objects.object(&file.hash).map(|bytes| bytes.to_vec())).transpose().ok()
    }
}
