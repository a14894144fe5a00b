use super::*;

const FORMATS: [&str; 3] = ["", "--object-format=sha256", "--ref-format=reftable"];

fn facts(head: Option<&str>, branch: Option<&str>) -> GitFacts {
    GitFacts { head: head.map(str::to_owned), branch: branch.map(str::to_owned) }
}

#[test]
fn git_facts_follow_head_in_every_format() {
    for sandbox in FORMATS.iter().filter_map(|flags| Sandbox::repository(flags, &[])) {
        assert_eq!(GitFacts::read(&sandbox.root, &GitProgram::default()), facts(None, Some("main")));
        let head = sandbox.sh("git commit -q --allow-empty -m first; git pack-refs --all; git rev-parse HEAD");
        assert_eq!(sandbox.scan().git, facts(Some(&head), Some("main")));
        sandbox.sh("git worktree add -b topic/x ../linked; git checkout --detach");
        assert_eq!(GitFacts::read(&sandbox.root, &GitProgram::default()), facts(Some(&head), None));
        assert_eq!(
            GitFacts::read(&sandbox.root.with_file_name("linked"), &GitProgram::default()),
            facts(Some(&head), Some("topic/x"))
        );
    }
}

#[test]
fn the_branch_alone_follows_head_in_every_format() {
    let branch = |root: &std::path::Path| GitFacts::read_branch(root, &GitProgram::default());
    for sandbox in FORMATS.iter().filter_map(|flags| Sandbox::repository(flags, &[])) {
        assert_eq!(branch(&sandbox.root).as_deref(), Some("main"));
        sandbox
            .sh("git commit -q --allow-empty -m first; git worktree add -b topic/x ../linked; git checkout --detach");
        assert_eq!(branch(&sandbox.root), None);
        assert_eq!(branch(&sandbox.root.with_file_name("linked")).as_deref(), Some("topic/x"));
    }
}

#[test]
fn tracked_files_are_captured_though_ignored_in_every_format() {
    let files = [(".gitignore", "*.log\nout/\n"), ("kept.log", ""), ("out/deep/kept", ""), ("out-side", "")];
    for sandbox in FORMATS.iter().filter_map(|flags| Sandbox::repository(flags, &files)) {
        sandbox.sh("touch new.log out/new out/deep/new local global; echo local >> .git/info/exclude");
        sandbox.sh("echo global > ~/ignore; git config core.excludesFile ~/ignore");
        assert_eq!(sandbox.files(&sandbox.scan()), [".gitignore", "kept.log", "out-side", "out/deep/kept"]);
    }
}

#[test]
fn a_linked_worktree_has_its_own_index_and_the_shared_excludes() {
    let Some(mut sandbox) = Sandbox::repository("", &[("a", "a")]) else { return };
    sandbox.sh("echo '*.log' > .git/info/exclude; git worktree add ../linked; cd ../linked; touch b.log c.log; git add -f b.log");
    sandbox.root.set_file_name("linked");
    assert_eq!(sandbox.files(&sandbox.scan()), ["a", "b.log"]);
}

#[test]
fn a_sparse_checkout_gives_the_files_on_disk() {
    let files = [(".gitignore", "*.log\n"), ("in/a.log", ""), ("out/b", "")];
    let Some(sandbox) = Sandbox::repository("", &files) else { return };
    sandbox.sh("git sparse-checkout set --sparse-index in");
    assert_eq!(sandbox.files(&sandbox.scan()), [".gitignore", "in/a.log"]);
}

#[test]
fn nested_repositories_give_their_files_by_their_own_rules_and_no_dot_git_is_touched() {
    let Some(sandbox) = Sandbox::repository("", &[(".gitignore", "*.log\nvendor/\n")]) else { return };
    sandbox.sh("git init nested; cd nested; echo b > .git/info/exclude; touch a.log b; git add .; git commit -m first");
    sandbox.sh("git -c protocol.file.allow=always submodule add -f ./nested vendor/module; touch vendor/other");
    let git_files = || sandbox.sh("find .git nested/.git -type f -exec cksum {} + | sort");
    let before = git_files();
    let snapshot = sandbox.snapshotter().update(&[".git/HEAD", "nested/.git/config", "vendor/module/.git"]).unwrap();
    assert_eq!(sandbox.files(&snapshot), [".gitignore", ".gitmodules", "nested/a.log", "vendor/module/a.log"]);
    assert_eq!(git_files(), before);
}

#[test]
fn ignore_patterns_agree_with_git() {
    let Some(sandbox) = Sandbox::repository("", &[]) else { return };
    sandbox.write(".gitignore", "\u{feff}*.o\r\n/top\r\nbuild/\r\n!keep.o\r\ndocs/**/*.tmp\r\n!build/back");
    sandbox.write("sub/.gitignore", "!mine.o\n/only\ndeep/x\n");
    let paths = "a.o keep.o top sub/top build/back sub/build docs/a/b.tmp b.tmp sub/mine.o mine.o only sub/only sub/deep/only sub/deep/x";
    paths.split(' ').for_each(|path| sandbox.write(path, ""));
    let expected = sandbox.sh("git ls-files --others --exclude-standard");
    assert_eq!(sandbox.files(&sandbox.scan()).join("\n"), expected);
}

#[test]
fn line_ends_are_kept_whatever_git_would_do() {
    let Some(sandbox) = Sandbox::repository("", &[(".gitattributes", "* text"), ("a", "x\r\n")]) else { return };
    assert_eq!(sandbox.content(&sandbox.scan(), "a"), b"x\r\n");
}
