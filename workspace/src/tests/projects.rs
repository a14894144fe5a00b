use super::*;

fn project(sandbox: &Sandbox, path: &str) -> Project {
    Project::discover(&sandbox.temp.path().join(path)).unwrap()
}

#[test]
fn subdirectories_and_worktrees_are_one_project_but_copies_and_clones_are_not() {
    let Some(sandbox) = Sandbox::repository("", &[("src/a", "a")]) else { return };
    sandbox.sh(
        "git worktree add ../linked; git clone . ../clone; cp -a . ../copy; git init nested; ln -s project ../alias",
    );
    let main = project(&sandbox, "project/src");
    assert_eq!(main.root, sandbox.root);
    assert_eq!(project(&sandbox, "linked/src").root, sandbox.root.with_file_name("linked"));
    for (path, same) in
        [("alias", true), ("linked/src", true), ("clone", false), ("copy", false), ("project/nested", false)]
    {
        let other = project(&sandbox, path);
        assert_eq!((main.owns(&other.key()), other.owns(&main.key())), (same, same), "{path}");
    }
}

#[test]
fn a_moved_repository_keeps_its_sessions() {
    let Some(sandbox) = Sandbox::repository("", &[("a", "a")]) else { return };
    let key = project(&sandbox, "project").key();
    sandbox.sh("cp -a . ../copy; mv ../project '../new name'");
    assert!(project(&sandbox, "new name").owns(&key));
    assert!(!project(&sandbox, "copy").owns(&key));
}

#[test]
fn a_plain_directory_keeps_its_sessions_when_moved_or_recreated() {
    let sandbox = Sandbox::with(&[("app/a", "a")]);
    let key = project(&sandbox, "project/app").key();
    assert!(!project(&sandbox, "project").owns(&key));
    sandbox.sh("mkdir moved; mv app moved");
    assert!(project(&sandbox, "project/moved/app").owns(&key));
    sandbox.sh("rm -r moved; mkdir app");
    assert!(project(&sandbox, "project/app").owns(&key));
}

#[test]
fn git_init_in_or_above_a_plain_directory_keeps_its_sessions() {
    let Some(sandbox) = Sandbox::repository("", &[]) else { return };
    sandbox.sh("rm -rf .git; mkdir sub");
    let keys = ["project", "project/sub"].map(|path| project(&sandbox, path).key());
    sandbox.sh("git init");
    assert!(keys.iter().all(|key| project(&sandbox, "project/sub").owns(key)));
    sandbox.sh("mkdir ../moved; mv ../project ../moved");
    assert!(project(&sandbox, "moved/project").owns(&keys[0]));
}

#[test]
fn a_stray_dot_git_is_no_repository_and_a_missing_directory_is_an_error() {
    let sandbox = Sandbox::with(&[(".git/junk", ""), ("sub/.git", "gitdir: /gone")]);
    assert!(!project(&sandbox, "project/sub").is_repository());
    assert_eq!(project(&sandbox, "project/sub").git_facts(), GitFacts::default());
    assert!(Project::discover(&sandbox.root.join("gone")).unwrap_err().to_string().contains("project/gone"));
}
