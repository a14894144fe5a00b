//! `jar doctor`

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::recording::Recording;
use crate::skills::skill;

fn finding<'a>(findings: &'a Value, area: &str, words: &str) -> &'a Value {
    let fits = |finding: &&Value| finding["area"] == area && finding["text"].as_str().unwrap().contains(words);
    findings.as_array().unwrap().iter().find(fits).unwrap_or_else(|| panic!("no {area} with {words} in {findings:#}"))
}

#[test]
fn each_fault_comes_with_its_fix_and_no_model_is_asked() {
    let mut jar = Recording::new();
    let other = jar.write(jar.tmp().join("bin/jar"), "#!/bin/sh\n");
    std::fs::set_permissions(&other, PermissionsExt::from_mode(0o755)).unwrap();
    jar.set_env("PATH", format!("{}:/usr/bin:/bin", other.parent().unwrap().display()));
    jar.write(".jar/config.toml", "[status]\ncommand = \"touch ran\"\n");
    jar.write(".jar/skills/good.md", skill("good", "Fine", "Fine."));
    jar.write(".jar/skills/bad/SKILL.md", "No front matter.");
    jar.write(jar.jar_home().join("config.toml"), "[mcp.servers.absent]\ncommand = [\"no-such-server\"]\n");

    let findings = jar.jar(&["doctor", "--json"]).success().json();
    assert_eq!(finding(&findings, "skills", "project: good")["status"], "ok");
    let faults = [
        ("skills", "bad", "front matter"),
        ("settings", "status.command", "jar trust"),
        ("MCP servers", "no-such-server", "mcp.servers.absent"),
        ("PATH", other.to_str().unwrap(), "first in PATH"),
    ];
    for (area, words, fix) in faults {
        let fault = finding(&findings, area, words);
        assert!(fault["status"] == "warning" && fault["fix"].as_str().unwrap().contains(fix), "{fault}");
    }
    assert!(!jar.exists("ran") && jar.server.requests().is_empty());
    jar.jar(&["doctor"]).success().stdout_has("fix: read .jar/config.toml");
}

#[test]
fn a_damaged_session_and_unreadable_settings_each_have_their_exit_code() {
    let jar = Recording::with_a_session();
    jar.jar(&["doctor"]).success().stdout_has("1 verified");
    let (id, log) = (jar.id(), jar.log());
    let whole = std::fs::read(&log).unwrap();
    let mut damaged = whole.clone();
    damaged[200] ^= 1;
    std::fs::write(&log, damaged).unwrap();
    jar.jar(&["doctor"]).exits(3).stdout_has(&format!("jar verify {id}"));

    std::fs::write(&log, whole).unwrap();
    jar.write(jar.jar_home().join("config.toml"), "[ui\n");
    jar.jar(&["doctor"]).exits(2).stdout_has("1 verified").stderr_has("config.toml");
}
