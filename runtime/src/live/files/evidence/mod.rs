//! Which of the files that changed during a call are that call's. Anyone may have saved a file meanwhile, so each
//! needs evidence. The verdict is recorded in the snapshot, where every reader finds it with `Snapshot::author_of`.

mod arrivals;
mod brought;
mod claims;
mod line;
mod mentions;
mod programs;
mod stored;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use brought::Span;
pub(crate) use claims::is_cache;
use claims::{Changed, Claims};
use jar_events::diff::{Author, Capture, FileStatus, Snapshot};
use jar_journal::{History, Objects, now_ms};
use jar_reducers::state::diff::DiffState;
use jar_reducers::tools::args::{EditArgs, HostCall};
use jar_workspace::restore::Repository;
use jar_workspace::{GitProgram, RelPath, lookup};
pub use stored::{authors, complete, complete_at};

/// A person is unlikely to save a file within so short a call.
const BRIEF: Duration = Duration::from_millis(500);

/// What a call set out to do.
pub enum Act {
    Host(HostCall),
    /// A tool that jar knows only by its name, and by its arguments as JSON.
    Tool {
        name: String,
        arguments: String,
    },
    /// jar itself wrote exactly these files.
    Wrote(Vec<String>),
    /// It was refused, or failed before it wrote.
    Nothing,
}

pub struct EndedCall<'a> {
    pub act: Act,
    /// Where its relative paths begin.
    pub cwd: &'a Path,
    /// With any wait for a permission, since the snapshots lie on both sides of that.
    pub lasted: Duration,
}

impl EndedCall<'_> {
    /// Empty unless it is a shell call.
    pub(crate) fn line(&self) -> &str {
        if let Act::Host(HostCall::Bash(bash)) = &self.act { &bash.command } else { "" }
    }

    /// Lists in `snapshot`, which follows `before` and this call, the changes that git brought in, and those that
    /// nothing ties to the call.
    pub(crate) fn judge(&self, git: &GitProgram, objects: &History, before: &DiffState, snapshot: &mut Snapshot) {
        let line = self.line();
        // A bundle's session has no whole tree to compare with at first.
        snapshot.moved_in = arrivals::moved_in(objects, before, snapshot, line).unwrap_or_default();
        let is_brief = self.lasted < BRIEF && !matches!(self.act, Act::Wrote(_) | Act::Nothing);
        let root = Path::new(&snapshot.root);
        let claims = self.claims(root, git, |edit| explains(edit, self.cwd, objects, before.latest, snapshot));
        let lost = arrivals::lost_below_unlisted(objects, before, snapshot, claims.paths());
        snapshot.lost.extend(lost.unwrap_or_default());
        let head = before.git_head.as_deref();
        if let Some(tree) = before.tree()
            && brought::may_have_run_git(line, head, snapshot)
        {
            let repository = Repository::at(root, git);
            let span = Span { objects, repository, tree, head, ended_ms: now_ms(), has_just_ended: true };
            snapshot.from_git = Some(span.judge(line, &claims, snapshot).into());
        }
        if is_brief || !matches!(snapshot.by, Author::Call(_) | Author::Hook(_)) {
            return;
        }
        let public = snapshot.changes.iter().map(|change| (&change.path, Some(change.status)));
        let private = snapshot.private_changes.iter().map(|path| (path, None::<FileStatus>));
        let mut uncertain = std::mem::take(&mut snapshot.uncertain);
        for (path, status) in public.chain(private) {
            let is_claimed = || Changed::new(root, path, status).is_some_and(|changed| claims.cover(&changed));
            if !snapshot.is_brought(path) && !is_claimed() {
                uncertain.push(path.clone());
            }
        }
        uncertain.sort();
        uncertain.dedup();
        snapshot.uncertain = uncertain;
    }

    fn claims(&self, root: &Path, git: &GitProgram, explains_file: impl Fn(&EditArgs) -> bool) -> Claims {
        let mut claims = Claims::new(root, self.cwd, git);
        match &self.act {
            Act::Host(HostCall::Bash(bash)) => line::read(&bash.command, &mut claims),
            Act::Host(HostCall::External { name, arguments }) | Act::Tool { name, arguments } => {
                mentions::of_tool(name, arguments, &mut claims);
            }
            Act::Host(HostCall::Edit(edit)) if !explains_file(edit) => {}
            Act::Host(call) => {
                if let Some(path) = call.written_path() {
                    claims.file(path);
                }
            }

            Act::Wrote(paths) => claims.files.extend(paths.iter().filter_map(|path| path.parse().ok())),
            Act::Nothing => {}
        }
        claims
    }
}

/// Whether an edit accounts for all that happened to its file. Another agent waits for permission between the two
/// snapshots, and the user may save that very file meanwhile. True also where the contents are not at hand as text.
fn explains(edit: &EditArgs, cwd: &Path, objects: &dyn Objects, before: Option<Capture>, after: &Snapshot) -> bool {
    let text_in = |capture: Capture| {
        let path = RelPath::within(Path::new(&after.root), &cwd.join(&edit.path))?;
        let file = lookup(objects, capture.tree.0, &path).ok()??;
        Some(loosely(str::from_utf8(&objects.object(&file.hash).ok()?).ok()?))
    };
    let (Some(old), Some(new)) = (before.and_then(text_in), text_in(after.capture())) else { return true };
    // Some agents can replace every occurrence.
    [1, usize::MAX].into_iter().any(|times| {
        let mut expected = old.clone();
        for replacement in &edit.edits {
            expected = expected.replacen(&loosely(&replacement.old_text), &loosely(&replacement.new_text), times);
        }
        expected == new
    })
}

/// Agents adapt line ends and trailing blanks to the file.
fn loosely(text: &str) -> String {
    text.split_whitespace().collect()
}
