use super::*;
use crate::restore::Owner::{self, Ours, Theirs, Unsure};
use crate::restore::{FileStep, Plan};

/// Stands in for the system's. Each use is one operation that a test can fail.
pub(super) const WHOLE_SYNC: restore::WholeSync =
    restore::WholeSync { is_possible: |_| true, sync: fs::File::sync_all };

/// A project, and the steps that shell scripts made in it.
pub(super) struct Story {
    pub(super) sandbox: Sandbox,
    steps: Vec<FileStep>,
    now: Snapshot,
}

impl Story {
    pub(super) fn new(setup: &str, scripts: &[(Owner, &str)]) -> Self {
        let sandbox = Sandbox::with(&[]);
        sandbox.sh(setup);
        let (mut now, mut steps) = (sandbox.scan(), Vec::new());
        for &(owner, script) in scripts {
            sandbox.sh(script);
            let before = std::mem::replace(&mut now, sandbox.scan());
            let [unseen_before, unseen_after] =
                [&before, &now].map(|at| Unseen::load(&sandbox.packs, at.unseen).unwrap());
            let options = DiffOptions { unseen_before, unseen_after, ..DiffOptions::default() };
            let changes = diff_trees(&sandbox.packs, Some(before.tree), now.tree, &options).unwrap();
            steps.extend(changes.into_iter().map(|change| FileStep { change, owner }));
        }
        Self { sandbox, steps, now }
    }

    pub(super) fn plan(&self, only: Option<&[RelPath]>, force: bool) -> Plan {
        let unseen = Unseen::load(&self.sandbox.packs, self.now.unseen).unwrap();
        restore::plan(&self.sandbox.packs, &self.steps, self.now.tree, &unseen, only, force).unwrap()
    }

    pub(super) fn marker(&self) -> PathBuf {
        self.sandbox.temp.path().join("restores/marker")
    }

    pub(super) fn apply(&self, plan: &Plan) -> Result<restore::Applied<'_>> {
        restore::apply(&self.sandbox.root, &self.sandbox.packs, plan, &self.marker(), "note", WHOLE_SYNC)
    }

    /// The conflicts, or else the files after restoring and what was left untouched.
    fn outcome(&self, force: bool) -> String {
        let plan = self.plan(None, force);
        if !plan.conflicts.is_empty() {
            assert!(matches!(self.apply(&plan), Err(Error::Conflict(_))));
            return plan.conflicts.iter().map(|conflict| format!("{} {:?}", conflict.path, conflict.reason)).collect();
        }
        self.apply(&plan).unwrap().commit().unwrap();
        let files =
            self.sandbox.sh("find . -type f ! -name .gitignore | sort | while read f; do echo $f=$(cat $f); done");
        let untouched = plan.untouched.iter().map(|(path, reason)| format!(", {path} {reason:?}"));
        files.replace("./", "").replace('\n', ", ") + &untouched.collect::<String>()
    }
}

#[test]
fn each_kind_of_later_edit_is_kept_or_is_a_conflict() {
    let (one, two) = ("seq 3 | sed s/1/one/ >f", "printf 'one\ntwo\n3\n' >f");
    let ignore = (Theirs, "echo f >.gitignore");
    // The steps after `f` holds the lines 1, 2 and 3; the outcome; the outcome under force.
    type Case<'a> = (&'a [(Owner, &'a str)], &'a str, &'a str);
    let cases: &[Case<'_>] = &[
        (&[(Ours, "mv f g"), (Theirs, "echo b >b")], "b=b, f=1 2 3", "b=b, f=1 2 3"),
        (&[(Ours, one), (Theirs, two), (Ours, "echo 4 >>f")], "f=1 two 3", "f=1 two 3"),
        (&[(Theirs, one), (Ours, "seq 3 >f")], "f=one 2 3", "f=one 2 3"),
        (&[(Ours, one), (Ours, "seq 3 >f"), (Theirs, "echo x >f")], "f=x", "f=x"),
        (&[(Ours, one), (Theirs, "echo x >f")], "f Overlap", "f=1 2 3"),
        (&[(Ours, one), (Theirs, "printf '\\0' >>f")], "f Binary", "f=1 2 3"),
        (&[(Ours, one), (Theirs, "rm f")], "f Deleted", "f=1 2 3"),
        (&[(Ours, "rm f"), (Theirs, "echo x >f")], "f Recreated", "f=1 2 3"),
        (&[(Ours, "echo g >g"), (Theirs, "echo x >>g")], "g EditedSinceCreated", "f=1 2 3"),
        (&[(Unsure, one)], "f Unsure", "f=1 2 3"),
        (&[(Unsure, one), (Theirs, "seq 3 >f")], "f=1 2 3", "f=1 2 3"),
        (&[(Ours, "rm f"), (Theirs, "mkdir f; echo x >f/x")], "f Clash(f/x)", "f/x=x, f Clash(f/x)"),
        (
            &[(Ours, "rm f; mkdir f"), (Theirs, "echo x >.gitignore; echo x >f/x")],
            "f Clash(f/x)",
            "f/x=x, f Clash(f/x)",
        ),
        (&[(Ours, "rm f"), ignore, (Theirs, "echo x >f")], "f=x, f Unseen", "f=x, f Unseen"),
        (&[ignore, (Ours, ": >.gitignore")], "f=1 2 3, f Revealed", "f=1 2 3, f Revealed"),
    ];
    for &(steps, plain, forced) in cases {
        assert_eq!(
            [false, true].map(|force| Story::new("seq 3 >f", steps).outcome(force)),
            [plain, forced],
            "{steps:?}"
        );
    }
}

#[test]
fn modes_merge_apart_from_content() {
    let history = Story::new("echo a >f; chmod 644 f", &[(Ours, "chmod 755 f"), (Theirs, "echo b >f; chmod g+w f")]);
    assert_eq!(history.outcome(false), "f=b");
    assert_eq!(history.sandbox.state(&history.sandbox.scan(), "f").mode, 0o664);
}

#[test]
fn only_the_named_paths_are_planned() {
    let plan = Story::new(":", &[(Ours, "mkdir d; touch d/a da")]).plan(Some(&["d".parse().unwrap()]), false);
    assert_eq!(plan.actions.iter().map(|action| action.path.to_string()).collect::<Vec<_>>(), ["d/a"]);
}

#[test]
fn nothing_is_planned_through_a_link_or_inside_git() {
    let history =
        Story::new("mkdir d .GIT ../out; touch d/f .GIT/f", &[(Ours, "rm -r d .GIT"), (Theirs, "ln -s ../out d")]);
    let plan = history.plan(None, true);
    assert_eq!(format!("{:?} {:?}", plan.actions, plan.untouched), "[] [(.GIT/f, InsideGit), (d/f, Clash(d))]");
}
