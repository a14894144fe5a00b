//! Holds to the user's deny and ask rules where the gate cannot see: behind links, in walks and after redirects.

mod covers;
mod git;
mod recorded;
mod tracked;
mod withheld;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jar_reducers::rules::permissions::listed::{self, Anchors, List, PathGlob, Rule, Use};
use jar_reducers::tools::args::HostCall;
use jar_workspace::{GitProgram, real_or_given};

pub(super) use self::covers::Covers;
pub use self::recorded::ClosedPaths;
pub(super) use self::withheld::Withheld;
use super::{Context, resolve};
use crate::Workplace;

/// By default nothing is closed.
#[derive(Clone, Default)]
pub struct Closed(Arc<Fences>);

#[derive(Default)]
struct Fences {
    /// Deny rules first.
    all: Vec<Fence>,
    anchors: Anchors,
    /// For a worker, the project that its own is a copy of.
    original: Option<PathBuf>,
    git: GitProgram,
    /// Where no confined command can write.
    scratch: PathBuf,
}

struct Fence {
    rule: Rule,
    list: List,
    unreadable: Vec<PathGlob>,
    uneditable: Vec<PathGlob>,
}

impl Fence {
    fn holds(&self, how: Use, path: &str) -> bool {
        let globs = if how == Use::Read { &self.unreadable } else { &self.uneditable };
        globs.iter().any(|glob| glob.matches(path))
    }

    fn refusal(&self, what: &str, place: &str) -> String {
        let rule = &self.rule.text;
        match self.list {
            List::Deny => format!("it leads to {place}, which the user's rule {rule} forbids"),
            _ => format!("it leads to {place}, for which the rule {rule} asks the user. Call again with that {what}"),
        }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl Workplace {
    pub(crate) fn closed(&self) -> Closed {
        let home = std::env::home_dir().as_deref().map(text);
        let anchors = Anchors { root: text(self.root()), cwd: text(&self.cwd), home };
        let original = self.parent_root.as_deref().unwrap_or(self.project.main_root());
        let original = if original == self.root() { None } else { Some(original.to_owned()) };
        let in_original = original.as_deref().map(|root| {
            let cwd = root.join(self.cwd.strip_prefix(self.root()).unwrap_or(Path::new("")));
            Anchors { root: text(root), cwd: text(&cwd), ..anchors.clone() }
        });
        let globs = |rule: &Rule, how| {
            let mut globs = Vec::new();
            for glob in [&anchors].into_iter().chain(&in_original).flat_map(|anchors| rule.globs(how, anchors)) {
                // The place that a rule names may itself be a link, or have a copy in a worktree.
                let real = real_or_given(Path::new(&glob.base));
                let copy = original.as_ref().and_then(|root| Some(self.root().join(real.strip_prefix(root).ok()?)));
                for base in [glob.base.clone(), text(&real)].into_iter().chain(copy.as_deref().map(text)) {
                    let mut moved = glob.clone();
                    moved.base = base;
                    if !globs.contains(&moved) {
                        globs.push(moved);
                    }
                }
            }
            globs
        };
        let mut all = Vec::new();
        for list in [List::Deny, List::Ask] {
            for rule in listed::rules(&self.config.settings.policy.permissions, list) {
                all.push(Fence {
                    unreadable: globs(&rule, Use::Read),
                    uneditable: globs(&rule, Use::Edit),
                    rule,
                    list,
                });
            }
        }
        let (git, scratch) = (self.project.git.clone(), self.store.cache_dir().join("closed"));
        Closed(Arc::new(Fences { all, anchors, original, git, scratch }))
    }

    pub(crate) fn rule_against(&self, line: &str) -> Option<String> {
        listed::rule_against(&self.config.settings.policy.permissions, &self.closed().0.anchors, line)
    }

    /// Whether the user's rules keep a model from seeing a file unasked. A relative path starts at the project's top.
    pub fn closed_in_project(&self) -> impl Fn(&Path) -> bool {
        let closed = self.closed();
        move |path| !closed.may_read(&self.root().join(path))
    }
}

impl Closed {
    /// Those that hold `path`, which is absolute, or the file that it leads to.
    fn around(&self, how: Use, path: &Path) -> impl Iterator<Item = &Fence> {
        let has_paths = self.0.all.iter().any(|fence| !fence.uneditable.is_empty());
        let mut forms = Vec::new();
        if has_paths {
            let real = real_or_given(path);
            let inside = real.strip_prefix(&self.0.anchors.root).ok();
            forms.extend(self.0.original.as_ref().zip(inside).map(|(root, inside)| text(&root.join(inside))));
            forms.extend([self.0.anchors.absolute(&text(path)), text(&real)]);
        }
        self.0.all.iter().filter(move |fence| forms.iter().any(|form| fence.holds(how, form)))
    }

    fn root(&self) -> &Path {
        Path::new(&self.0.anchors.root)
    }

    pub(super) fn has_unreadable_paths(&self) -> bool {
        self.0.all.iter().any(|fence| fence.list == List::Deny && !fence.unreadable.is_empty())
    }

    fn forbids_reading(&self) -> Option<&Fence> {
        self.0.all.iter().find(|fence| fence.list == List::Deny && fence.rule.covers_tool("read"))
    }

    pub(crate) fn may_read(&self, path: &Path) -> bool {
        self.forbids_reading().is_none() && self.around(Use::Read, path).next().is_none()
    }

    /// Whether a deny rule names this very path.
    pub(crate) fn denies_reading(&self, path: &Path) -> bool {
        self.around(Use::Read, path).any(|fence| fence.list == List::Deny)
    }

    /// Whether a walk from `root` passes `path` over. The user has been asked about a rule that holds the root.
    pub(super) fn hides(&self, root: &Path, path: &Path) -> bool {
        let was_asked = |fence: &Fence| self.around(Use::Read, root).any(|asked| std::ptr::eq(asked, fence));
        self.around(Use::Read, path).any(|fence| fence.list == List::Deny || !was_asked(fence))
    }

    /// Why a request for `named` may not go on to `host`.
    pub(super) fn host_refusal(&self, named: &str, host: &str) -> Option<String> {
        let stops = |fence: &&Fence| {
            let was_asked = fence.list == List::Ask && fence.rule.covers_host(listed::named_host(named));
            fence.rule.covers_host(host) && !was_asked
        };
        self.0.all.iter().find(stops).map(|fence| fence.refusal("host", host))
    }
}

pub(super) fn names_unreadable_path(call: &HostCall, context: &Context) -> bool {
    listed::named_path(call).is_some_and(|(_, named)| context.closed.denies_reading(&resolve(context, named)))
}

/// Why a tool may not use the file that `call` really means.
pub(super) fn refusal(call: &HostCall, context: &Context) -> Option<String> {
    let Closed(fences) = &context.closed;
    let (how, named) = listed::named_path(call).filter(|_| !fences.all.is_empty())?;
    let (path, as_judged) = (resolve(context, named), fences.anchors.absolute(named));
    let stops = |fence: &&Fence| fence.list == List::Deny || !fence.holds(how, &as_judged);
    // A mention passes no gate.
    let for_all = if matches!(call, HostCall::Read(_)) { context.closed.forbids_reading() } else { None };
    let fence = for_all.or_else(|| context.closed.around(how, &path).find(stops))?;
    Some(format!("Cannot use {named}: {}.", fence.refusal("path", &text(&real_or_given(&path)))))
}
