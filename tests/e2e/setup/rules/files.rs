//! Settings files with faults.

use serde_json::json;

use super::{SECRET, results, ruled};
use crate::recording::{Recording, done, read};
use crate::workflow::write;

#[test]
fn a_deny_holds_from_each_of_two_keys_and_the_file_is_named() {
    let jar = ruled("full", json!({}));
    let text = r#"{"permissions": {"deny": ["Edit(a)"], "deny": ["Edit(b)"]}, "permissions": {"deny": ["Edit(c)"]}}"#;
    jar.write(".claude/settings.json", text);
    jar.write(".mcp.json", r#"{"mcpServers": {}, "mcpServers": {}}"#);
    let output = jar.play(&["go"], [write("a"), write("b"), write("c"), write("d"), done()]);
    output.success().stderr_has("settings.json has `permissions`").stderr_has(".mcp.json has `mcpServers`");
    assert_eq!(["a", "b", "c", "d"].map(|path| jar.exists(path)), [false, false, false, true]);
}

#[test]
fn a_broken_file_of_claude_codes_is_listed_once() {
    let jar = ruled("full", json!({}));
    jar.write(".claude/settings.json", r#"{"hooks": {}, "permissions": {"#);
    let listing = jar.jar(&["doctor"]).stdout();
    assert_eq!(listing.matches("all of the file").count(), 1, "{listing}");
    assert!(!listing.contains("hook any"), "{listing}");
}

#[test]
fn rules_that_cannot_be_followed_are_listed_and_open_nothing() {
    let deny = ["Read(*.vault)", "Read(!a.vault)", "Bash(description:x)"];
    let jar = ruled("full", json!({"deny": deny, "allow": ["Agent(model:opus)"]}));
    jar.write("a.vault", SECRET);
    jar.play(&["go"], [read("a.vault"), done()]).success().stderr_has("Read(!a.vault)").stderr_has("description:x");
    assert!(results(&jar)[0].contains("forbids"));
    jar.jar(&["doctor"]).stdout_has("only deny and ask rules can name a parameter");
}

#[test]
fn a_faulty_line_of_jars_own_is_named_and_the_rest_loads() {
    let jar = ruled("full", json!({}));
    jar.write(".jar/config.toml", "[ui]\nmascot = nope\n[pair]\nreview_budget = 77\n[retry]\nmax_retries = -1\n");
    jar.play(&["go"], [write("a"), done()]).success().stderr_has(".jar/config.toml, line 2");
    assert!(jar.exists("a"));
    assert_eq!(jar.fields("configured", "settings")[0]["pair"]["review_budget"], 77);
    jar.jar(&["config"]).exits(2).stderr_has("line 2");
    jar.assert_replays_exactly();
}

#[test]
fn a_fault_near_a_guard_makes_changes_ask_and_its_denials_hold() {
    let broken = [
        "[permissions]\ndeny = [\"Read(vault)\"\n\n[roles]\nsmol = 'anthropic/a'\n",
        "[permissions]\ndeny = [\"Read(a),\n  \"Read(vault)\"]\n",
        "[permissions\ndeny = [\n  'Read(vault)', # ours\n]\n",
        "[permissions]\ndeny = []\ndeny = [\"Read(vault)\"]\n",
        "[permissions]\ndeny = \"Read(vault)\" x\nmode = ask\n",
    ];
    for (text, is_users) in broken.into_iter().zip([false, true].into_iter().cycle()) {
        let jar = Recording::new();
        jar.write(if is_users { jar.jar_home() } else { jar.path(".jar") }.join("config.toml"), text);
        jar.write("vault", SECRET);
        jar.play(&["go"], [read("vault"), write("a")]).exits(4).stdout_has("until it is mended");
        assert!(results(&jar)[0].contains("forbids") && !jar.exists("a"), "{text}");
    }
}

#[test]
fn a_fault_in_where_work_goes_or_in_what_is_switched_off_stops_the_start() {
    let broken = [
        "[providers.anthropic]\nurl = \"http://127.0.0.1:1\n",
        "[providers.anthropic\nurl = 'http://127.0.0.1:1'\n",
        "roles.default = local/model\n",
        "[tools]\nenabled = [\"read\"\n",
    ];
    for text in broken {
        let jar = Recording::new();
        jar.write(jar.jar_home().join("config.toml"), text);
        jar.play(&["go"], []).exits(2).stderr_has("config.toml, line");
        assert!(jar.server.received().is_empty());
    }
}
