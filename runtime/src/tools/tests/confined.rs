//! Calls whose access has bounds.

use std::os::unix::fs::symlink;

use super::*;
use crate::platform::sandbox;

const GIT: &str = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; set -e
    git() { command git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always \"$@\"; };";
const REPOSITORY: &str = "git init -q main; cd main; echo a > f; git add f; git commit -qm one;";

impl Project {
    /// Moves into `root`, which alone is writable, along with two caches that do not exist.
    fn within(mut self, root: &str) -> Self {
        let writable = [root, "home/.cache", "home/.npm"].map(|name| self.path(name)).into();
        self.context.access = Access::Within { writable, protected: vec![self.path(root).join("store")] };
        self.context.cwd.push(root);
        self
    }

    fn bounded() -> Self {
        let project = Self::new();
        for name in ["root/f", "root/store/f", "outside/f", "home/f"] {
            project.put(name, "old");
        }
        project.within("root")
    }

    #[track_caller]
    fn git(&self, script: &str) -> String {
        self.text("bash", json!({"command": format!("{GIT} {script}")}))
    }
}

fn lacks_sandbox() -> bool {
    let lacks = !sandbox::is_available();
    if lacks {
        eprintln!("skipped: there is no sandbox");
    }
    lacks
}

#[test]
fn files_are_judged_by_their_real_path() {
    let project = Project::bounded();
    let outside = project.path("../outside").canonicalize().unwrap();
    for (link, target) in [("out", "../outside"), ("dangling", "../outside/new"), ("loop", "loop"), ("alias", "f")] {
        symlink(target, project.path(link)).unwrap();
    }
    let cases = [("out/f", "f"), ("dangling", "new"), ("no/../out/a/b", "a/b"), ("out/../outside/f", "f")];
    for (path, real) in cases {
        project.refuses("write", json!({"path": path, "content": ""}), outside.join(real).to_str().unwrap());
    }
    let edit = |path| json!({"path": path, "edits": [{"oldText": "old", "newText": "new"}]});
    project.refuses("edit", edit("out/f"), "outside the writable");
    project.refuses("edit", edit("store/f"), "jar's own");
    project.refuses("edit", edit("loop"), "symbolic links");
    project.text("edit", edit("alias"));
    project.text("write", json!({"path": "out/no/../../root/a/b", "content": "made"}));
    assert_eq!([project.get("f"), project.get("a/b"), project.get("out/f")], [&b"new"[..], b"made", b"old"]);
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}

#[test]
fn a_project_inside_a_protected_directory_is_writable() {
    let mut project = Project::bounded();
    project.context.cwd.push("store");
    project.text("write", json!({"path": "f", "content": "a"}));
    assert_eq!(project.text("bash", json!({"command": "printf b >> f; cat f"})), "ab");
}

#[test]
fn only_a_denied_write_brings_advice() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::bounded();
    project.refuses("bash", json!({"command": "LC_ALL=C touch ../outside/g"}), "\"unsandboxed\": true");
    assert!(!project.call("bash", json!({"command": "false"})).text.contains("sandbox"));
}

#[test]
fn missing_caches_appear_when_needed() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::bounded();
    project.text("bash", json!({"command": "mkdir -p ../home/.cache/tool"}));
    assert!(!project.path("../home/.npm").exists());
    let install = json!({"command": "cd ../home; LC_ALL=C mkdir -p \"$PWD/.npm\" && touch .npm/f"});
    project.refuses("bash", install.clone(), "Run the command again");
    project.text("bash", install);
}

#[test]
fn a_read_only_phase_can_use_git_and_write_nothing() {
    let mut project = Project::new();
    project.git(&format!("{REPOSITORY} echo b > f"));
    project.context.access = Access::Nowhere;
    assert!(project.git("cd main; git status --short; git diff").starts_with(" M f\ndiff"));
    project.refuses("write", json!({"path": "g", "content": ""}), "read-only phase");
    if !lacks_sandbox() {
        let text = project.call("bash", json!({"command": "LC_ALL=C touch g"})).text;
        assert!(text.contains("write nowhere") && !text.contains("unsandboxed"), "{text}");
    }
    assert!(!project.path("g").exists());
}

#[test]
fn worktrees_and_submodules_can_commit() {
    for (root, setup) in [("linked", "git worktree add ../linked"), ("main/sub", "git submodule add \"$PWD\" sub")] {
        let project = Project::new();
        project.git(&format!("{REPOSITORY} {setup}"));
        assert_eq!(project.within(root).git("echo b > f; git commit -qam two; git rev-list --count HEAD"), "2\n");
    }
}

#[test]
fn a_git_link_that_is_not_returned_opens_nothing() {
    let project = Project::new();
    project.git(&format!("{REPOSITORY} git worktree add ../linked"));
    project.put("root/f", "");
    let project = project.within("root");
    for target in ["../main/.git", "../main/.git/worktrees/linked"] {
        project.put(".git", format!("gitdir: {target}\n"));
        project.refuses("write", json!({"path": format!("{target}/x"), "content": ""}), "outside the writable");
    }
}
