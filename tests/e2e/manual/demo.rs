//! `jar demo` outside a terminal.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::recording::paths_under;
use crate::sandbox::sandbox;

#[test]
fn the_demo_shows_both_ways_in_with_only_a_shell_and_leaves_the_user_alone() {
    let mut jar = sandbox();
    let bin = jar.root().join("bin");
    fs::create_dir(&bin).unwrap();
    for program in ["sh", "sed", "mv"] {
        let found = jar.start(jar.program("sh").args(["-c", &format!("command -v {program}")])).wait();
        symlink(found.success().stdout().trim(), bin.join(program)).unwrap();
    }
    jar.set_env("PATH", bin.to_str().unwrap());
    jar.set_env("JAR_SANDBOX", "off");
    let hook = json!({"type": "command", "command": format!(": > {}/hooked", jar.home().display())});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}, "permissions": {"deny": ["Bash"]}});
    jar.write(jar.home().join(".claude/settings.json"), settings.to_string());
    let before = paths_under(&jar.home());

    let shown = jar.jar(&["demo"]);
    shown.success().stdout_has("The model is a script").stdout_has("This is not Claude Code");
    shown.stdout_has("The first bad change").stdout_has("+  sum=$((n))");
    let printed = shown.stdout();
    let (_, pulled) = printed.split_once("$ jar pull").unwrap();
    assert!(pulled.contains("Find the bug and fix it") && pulled.contains("The mean is wrong again"), "{printed}");
    assert_eq!(paths_under(&jar.home()), before);
    assert!(!jar.jar_home().exists() && paths_under(&jar.project()).is_empty());
}

#[test]
fn inside_a_repository_the_demo_is_a_project_of_its_own() {
    let mut jar = sandbox();
    jar.start(jar.program("git").arg("init")).wait().success();
    jar.write("mine.txt", "mine\n");
    jar.jar(&["demo", "it's \"here\""]).success().stdout_has("The mean is wrong again");
    jar.set_env("JAR_HOME", jar.path("it's \"here\"/store"));
    jar.jar(&["restore", "tidy", "--into", "then"]).success();
    assert!(jar.exists("then/stats.sh") && !jar.exists("then/mine.txt"));
}

#[test]
fn the_demo_refuses_a_directory_that_holds_something() {
    let jar = sandbox();
    jar.write("taken/project/stats.sh", "mine\n");
    jar.jar(&["demo", "taken"]).exits(2).stderr_has("taken is not empty");
    assert_eq!(jar.read("taken/project/stats.sh"), "mine\n");
}
