//! Registering the server, and the real agents calling it.

use jar_testkit::{Peer, Reply};
use serde_json::{Value, json};

use super::assert_has;
use crate::record_peers::scripted;
use crate::recording::{Recording, done, paths_under};

fn standing(jar: &Recording, agent: &str) -> Value {
    jar.jar(&["hooks", "status", agent, "--json"]).success().json()[0]["mcp"].take()
}

#[test]
fn registering_keeps_the_users_settings_and_is_undone() {
    let jar = Recording::new();
    let own = [
        (".claude.json", format!("{:#}\n", json!({"userID": "me", "mcpServers": {"db": {"command": "db"}}}))),
        (".codex/config.toml", "# mine\nmodel = 'm'\n\n[mcp_servers.db]\ncommand = 'db' # too\n".into()),
    ];
    let files = own.each_ref().map(|(name, text)| jar.write(jar.home().join(name), text));
    jar.jar(&["hooks", "install", "claude"]).success().stderr_has("--mcp");
    assert_eq!(standing(&jar, "claude"), "not_registered");
    for peer in Peer::SIX {
        jar.jar(&["hooks", "install", peer.name(), "--mcp"]).success().stdout_has("MCP server registered");
        assert_eq!(standing(&jar, peer.name()), "registered");
    }
    assert!(jar.read(&files[1]).starts_with(&own[1].1));
    jar.jar(&["mcp", "list"]).success().stdout_has("`recall` asks the same history");

    jar.jar(&["hooks", "uninstall"]).success().stdout_has("codex: MCP server removed");
    assert_eq!(files.each_ref().map(|file| jar.read(file)), own.map(|(_, text)| text));
    let names_it = |path: &std::path::PathBuf| path.is_file() && jar.read(path).contains("serve\"");
    assert_eq!(paths_under(&jar.home()).into_iter().find(names_it), None);
}

#[test]
fn an_entry_is_mended_and_one_that_is_not_jars_is_left_alone() {
    let jar = Recording::new();
    let moved = "[mcp_servers.jar]\ncommand = '/gone/jar'\nargs = ['mcp', 'serve', '--all']\ntool_timeout_sec = 9\n";
    let file = jar.write(jar.home().join(".codex/config.toml"), moved);
    assert_eq!(standing(&jar, "codex"), "moved");
    jar.jar(&["hooks", "install", "codex"]).success();
    assert_has(&jar.read(&file), &["--all", "tool_timeout_sec = 9"]);
    jar.jar(&["hooks", "status", "codex"]).success().stdout_has("MCP server: registered");

    for (text, found) in [("mcp_servers.jar.command = 'maven'\n", "taken"), ("[oops", "unreadable")] {
        jar.write(&file, text);
        jar.jar(&["hooks", "install", "codex", "--mcp"]).exits(1).stderr_has("unchanged");
        jar.jar(&["hooks", "uninstall", "codex"]).success();
        assert_eq!((standing(&jar, "codex"), jar.read(&file)), (json!(found), text.into()));
    }
}

#[test]
fn a_terminal_is_asked() {
    let jar = Recording::new();
    for (answer, found) in [("", "not_registered"), ("y", "registered")] {
        let mut terminal = jar.on_terminal(&["hooks", "install", "claude"]);
        assert_eq!(terminal.wait_for("[y/N]").submit(answer).wait_for_exit(), 0);
        assert_eq!(standing(&jar, "claude"), found);
    }
}

/// `search` is the tool's name in that agent. Its own call is recorded before it runs, and must not be a hit.
fn finds_an_earlier_session(peer: Peer, search: &str, more_arguments: &[&str]) {
    let mut jar = Recording::new();
    jar.play(&["why"], [Reply::text("The migrations failed on a locked table.")]).success();
    let model = scripted([Reply::calling(search, json!({"query": "migration"})), done()]);
    let Some(_installed) = peer.install(&mut jar, &model) else { return };
    jar.jar(&["hooks", "install", peer.name(), "--mcp"]).success();
    let words = peer.headless("look it up");
    jar.start(jar.program(words[0]).args(&words[1..]).args(more_arguments)).wait().success();
    let sent = String::from_utf8(model.received().pop().unwrap().body).unwrap();
    assert!(sent.contains("locked table") && !sent.contains("search call"), "{sent}");
}

#[test]
fn claude() {
    finds_an_earlier_session(Peer::Claude, "mcp__jar__search", &["mcp__jar"]);
}

#[test]
fn codex() {
    finds_an_earlier_session(Peer::Codex, "mcp__jar::search", &[]);
}

#[test]
fn pi() {
    finds_an_earlier_session(Peer::Pi, "mcp__jar__search", &[]);
}
