//! Allow, ask and deny.

mod callers;
mod closed;
mod files;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use jar_testkit::{Reply, skip};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done, read};
use crate::sandbox::can_confine;
use crate::workflow::write;

const SECRET: &str = "QUINCE";

fn ruled(mode: &str, permissions: Value) -> Recording {
    let jar = Recording::new();
    jar.jar(&["config", "set", "--global", "permissions.mode", mode]).success();
    jar.write(".claude/settings.json", json!({"permissions": permissions}).to_string());
    jar
}

#[track_caller]
fn has_mounts() -> bool {
    let probe = std::process::Command::new("unshare").args(["-Urm", "true"]).status();
    let has_mounts = can_confine() && probe.is_ok_and(|status| status.success());
    if !has_mounts {
        skip("this machine has no mount namespaces");
    }
    has_mounts
}

fn results(jar: &Recording) -> Vec<String> {
    jar.server.last_request().results().iter().map(|result| result.text.clone()).collect()
}

#[test]
fn a_denied_command_runs_in_no_form_even_in_full_mode() {
    let jar = ruled("full", json!({"deny": ["Bash(touch no:*)"], "allow": ["Bash"]}));
    let lines = [
        "true && touch no",
        "echo $(touch no)",
        "A=1 timeout 5 /usr/bin/touch 'no'",
        "sh -c 'touch no'",
        "f=no; touch $f",
        "cat <<EOF\n$(touch no)\nEOF",
    ];
    let background = Reply::calling("shell", json!({"action": "start", "command": "touch no"}));
    jar.play(&["go"], lines.map(bash).into_iter().chain([background, bash("touch note"), done()])).success();
    assert_eq!(results(&jar).iter().filter(|text| text.contains("Bash(touch no:*) forbids")).count(), 7);
    jar.play(&["--resume", "1", "on"], [bash("touch $(echo no)")]).exits(4).stdout_has("cannot tell");
    assert!(jar.exists("note") && !jar.exists("no"));
    jar.assert_replays_exactly();
}

#[test]
fn a_file_that_may_not_be_read_reaches_the_model_by_no_tool() {
    let jar = ruled("full", json!({"deny": ["Read(./the vault.txt)", "Read(~/keys/**)"]}));
    jar.write("the vault.txt", SECRET);
    jar.write(jar.home().join("keys/a"), SECRET);
    jar.write("open.txt", "QUINTET");
    jar.write("AGENTS.md", "See @link too.");
    std::os::unix::fs::symlink("the vault.txt", jar.path("link")).unwrap();
    let calls = [
        read("the vault.txt"),
        read("link"),
        read("the\u{a0}vault.txt"),
        read("~/keys/a"),
        bash("cat 'the vault.txt'"),
        write("link"),
        Reply::calling("grep", json!({"pattern": "QUIN"})),
        done(),
    ];
    jar.play(&["see @link"], calls).success();
    let request = jar.server.last_request();
    assert!(!request.contains(SECRET) && request.contains("QUINTET"), "{:?}", results(&jar));
    assert_eq!(jar.read("the vault.txt"), SECRET);
    jar.assert_replays_exactly();
}

#[test]
fn the_sandbox_closes_denied_paths_to_commands() {
    if !has_mounts() {
        return;
    }
    for mode in ["workspace", "full"] {
        let jar = ruled(mode, json!({"deny": ["Read(*.vault)", "Read(/private/**)", "Edit(/fixed.txt)"]}));
        for path in ["deep/a.vault", "private/b"] {
            jar.write(path, SECRET);
        }
        jar.write("fixed.txt", "QUINTET");
        jar.write("script", "echo changed > fixed.txt; touch made; grep -r QUIN deep private fixed.txt");
        jar.play(&["go"], [bash("sh script"), done()]).success();
        let request = jar.server.last_request();
        assert!(!request.contains(SECRET) && request.contains("QUINTET"), "{:?}", results(&jar));
        assert!(jar.exists("made") && jar.read("fixed.txt") == "QUINTET");
    }
}

#[test]
fn a_template_does_not_run_a_denied_command() {
    let jar = ruled("full", json!({"deny": ["Bash(touch *)"]}));
    jar.write(jar.home().join(".claude/commands/mark.md"), "Now !`touch no`");
    jar.play(&["/mark"], []).stderr_has("Bash(touch *) forbids");
    assert!(!jar.exists("no"));
}

#[test]
fn an_ask_rule_asks_in_full_mode_and_for_a_read() {
    let jar = ruled("full", json!({"ask": ["Read(notes)"]}));
    jar.write("notes", SECRET);
    jar.play(&["go"], [read("notes")]).exits(4).stdout_has("Read(notes) says to ask");
    jar.answer(&["allow"], [done()]).success();
    assert!(jar.server.last_request().contains(SECRET));
    jar.assert_replays_exactly();
}

#[test]
fn a_projects_allow_needs_trust_and_covers_whole_lines_only() {
    let jar = ruled("ask", json!({"allow": ["Bash(touch *)", "Edit(docs/**)"]}));
    jar.play(&["go"], [bash("touch a")]).exits(4).stderr_has("jar trust");
    assert_eq!(jar.jar(&["trust", "--show"]).success().stderr().matches("`jar trust`").count(), 1);
    let trusted = jar.jar(&["trust"]);
    assert!(!trusted.success().stdout_has("Bash(touch *)").stderr().contains("jar trust"), "{trusted}");
    let line = "cd . && timeout 5 touch b 2>&1 | head -1; sh -c 'touch c'";
    jar.play(&["go"], [bash(line), write("docs/d"), bash("touch e; mkdir f")]).exits(4);
    assert_eq!(["a", "b", "c", "docs/d", "e"].map(|path| jar.exists(path)), [false, true, true, true, false]);
}

#[test]
fn a_project_adds_to_the_users_deny_rules_and_removes_none() {
    let jar = ruled("full", json!({}));
    jar.jar(&["config", "add", "--global", "permissions.deny", "Edit(a)"]).success();
    jar.write(".jar/config.toml", "[permissions]\ndeny = [\"Edit(b)\", \"Agent(Explore)\", \"Skill(git)\"]\n");
    let explore = Reply::calling("delegate", json!({"tasks": [{"prompt": "look", "preset": "explore"}]}));
    let skill = Reply::calling("load_skill", json!({"name": "git"}));
    jar.play(&["go"], [write("a"), write("b"), explore, skill, write("c"), done()]).success();
    let refused: Vec<_> = results(&jar).iter().map(|text| text.contains("forbids")).collect();
    assert_eq!(refused, [true, true, true, true, false]);
}

#[test]
fn a_saved_answer_holds_in_later_sessions_and_trusts_nothing_else() {
    let jar = ruled("ask", json!({"allow": ["Bash(mkdir *)"]}));
    jar.play(&["go"], [bash("touch a")]).exits(4);
    jar.answer(&["save"], [done()]).success();
    jar.assert_replays_exactly();
    assert!(jar.read(".jar/config.toml").contains("Bash(touch *)"));
    jar.play(&["again"], [bash("touch b"), bash("mkdir c")]).exits(4);
    assert!(jar.exists("b") && !jar.exists("c"));
}

#[test]
fn a_broken_file_that_may_deny_makes_each_change_ask() {
    let jar = ruled("full", json!({}));
    jar.write(".claude/settings.json", "{\"permissions\": {\n\"deny\": [\"Edit(b)\",]}}");
    jar.play(&["go"], [bash("ls"), write("a")]).exits(4).stderr_has("line 2").stdout_has("until it is mended");
    jar.write(".claude/settings.json", "{\"model\": }");
    jar.play(&["go"], [write("a"), done()]).success().stderr_has("line 1");
}

#[test]
fn a_redirect_does_not_lead_to_a_denied_host() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            write!(stream, "HTTP/1.0 302 Found\r\nLocation: http://localhost:{port}/\r\n\r\n").unwrap();
        }
    });
    let jar = ruled("full", json!({"deny": ["WebFetch(domain:localhost)"]}));
    jar.jar(&["config", "add", "--global", "web.allow_private", "127.0.0.1", "localhost"]).success();
    let fetch = |host| Reply::calling("web_fetch", json!({"url": format!("http://{host}:{port}/")}));
    jar.play(&["go"], [fetch("localhost"), fetch("127.0.0.1"), done()]).success();
    assert!(results(&jar).iter().all(|text| text.contains("localhost) forbids")), "{:?}", results(&jar));
}

#[test]
fn the_model_does_not_rewrite_the_rules_unasked() {
    let jar = ruled("workspace", json!({"deny": ["Bash(touch no:*)"]}));
    for change in [write(".claude/settings.json"), bash("rm ./.claude/settings.json")] {
        jar.play(&["go"], [change]).exits(4).stdout_has("and with it your rules");
    }
    assert!(jar.read(".claude/settings.json").contains("deny"));
}

#[test]
fn denials_hold_from_a_broken_file_through_a_trap_and_behind_a_commands_link() {
    let jar = ruled("full", json!({"deny": ["Bash(touch no:*)"]}));
    jar.write(".claude/settings.local.json", "{\"permissions\": {\"deny\": [\n  \"Read(./vault.md)\", // ours\n]}}");
    std::fs::create_dir_all(jar.path(".claude/commands")).unwrap();
    std::os::unix::fs::symlink(jar.write("vault.md", SECRET), jar.path(".claude/commands/m.md")).unwrap();
    jar.play(&["go"], [read("vault.md"), bash("trap 'touch no' EXIT"), done()]).success();
    assert!(!jar.server.last_request().contains(SECRET) && !jar.exists("no"));
    jar.play(&["/m"], []).exits(2).stderr_has("a deny rule closes its file");
}

#[test]
fn denials_hold_in_a_subdirectory_and_from_a_worktree() {
    let jar = ruled("full", json!({"deny": ["Read(/vault.txt)"]}));
    jar.write("sub/.claude/settings.json", json!({"permissions": {"deny": ["Bash(touch *)"]}}).to_string());
    for command in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        jar.git(command);
    }
    let vault = jar.write("vault.txt", SECRET);
    jar.play(&["-C", "sub", "go"], [bash("touch no"), done()]).success();
    assert!(!jar.exists("sub/no"));
    jar.play(&["--worktree", "t", "go"], [read(vault.to_str().unwrap()), done()]).success();
    assert!(!jar.server.last_request().contains(SECRET));
}

#[test]
fn a_guard_that_cannot_be_loaded_makes_changes_ask() {
    let jar = Recording::new();
    let guard = json!([{"matcher": "^(?!Read).*", "hooks": [{"type": "command", "command": "exit 2"}]}]);
    jar.write(jar.home().join(".claude/settings.json"), json!({"hooks": {"PreToolUse": guard}}).to_string());
    jar.play(&["go"], [bash("touch no")]).exits(4).stderr_has("cannot run, so each change asks");
}
