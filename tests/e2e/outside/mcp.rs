use jar_testkit::{Reply, wait_until};
use serde_json::json;

use super::script;
use crate::recording::{Recording, done, question};
use crate::workers::{Team, delegate, worker};

const FILES: &str = "[mcp.servers.files]\ncommand = [\"mcp-server-filesystem\", \".\"]\n";
const READ: &str = "mcp__files__read_text_file";

fn call(name: &str) -> Reply {
    Reply::calling(name, json!({}))
}

fn offers(jar: &Recording, name: &str) -> bool {
    jar.server.last_request().tools.iter().any(|tool| tool == name)
}

#[test]
fn the_filesystem_server_writes_between_snapshots_and_its_going_is_an_event() {
    let Some(jar) = Recording::with_servers() else { return };
    jar.configure(FILES);
    let path = jar.path("made.txt");
    let write = Reply::calling("mcp__files__write_file", json!({"path": path, "content": "by the server\n"}));
    jar.play(&["go"], [write, Reply::calling(READ, json!({"path": path})), done()]).success();
    jar.assert_results(&["made.txt", "by the server"]);
    assert_eq!(jar.jar(&["blame", "made.txt", "--json"]).success().json()[0]["tool"], "mcp__files__write_file");

    jar.configure("");
    jar.resume(&["again"]);
    assert!(!offers(&jar, READ));
    assert_eq!(jar.fields("tools_listed", "seq").len(), 2);
    jar.assert_replays_exactly();
}

#[test]
fn a_tool_with_a_read_only_hint_is_closed_in_plan_mode_until_it_is_trusted() {
    let Some(jar) = Recording::with_servers() else { return };
    let read = || Reply::calling(READ, json!({"path": jar.path("notes")}));
    jar.write("notes", "the content");
    for (trusted, is_open) in [("", false), ("\"mcp__files__read_*\"", true)] {
        jar.configure(&format!("{FILES}[read_only]\ntrusted_tools = [{trusted}]"));
        jar.play(&["--plan", "go"], [read(), question()]).exits(4);
        let request = jar.server.last_request();
        assert_eq!((request.results().len(), request.contains("the content")), (1, is_open));
    }
}

#[test]
fn workers_get_the_trusted_tools_and_no_others() {
    let Some(team) = Team::with_files(&[("notes", "the content")]).set_up(Recording::given_servers) else { return };
    team.configure(&format!("{FILES}[read_only]\ntrusted_tools = [{READ:?}]"));
    let write = Reply::calling("mcp__files__write_file", json!({"path": team.path("made"), "content": "x"}));
    for number in [1, 2] {
        team.script(number, [Reply::calling(READ, json!({"path": team.path("notes")})), write.clone()]);
    }
    let tasks = delegate(&[("fresh", "Read the notes."), ("worktree", "Read them too.")]);
    team.lead(&["Share the work."], [tasks, worker("wait", 1), worker("wait", 2)]);
    for request in [1, 2].map(|number| team.last_request_of(number)) {
        assert_eq!(Vec::from_iter(request.tools.iter().filter(|tool| tool.starts_with("mcp__"))), [READ]);
        assert!(request.contains("the content"), "{:#?}", request.messages);
    }
    assert!(!team.exists("made"));
    team.assert_sound();
}

#[test]
fn exclusive_pairing_offers_none() {
    let Some(jar) = Recording::with_servers() else { return };
    jar.configure(FILES);
    for is_exclusive in [false, true] {
        let exclusive = format!("pair.exclusive={is_exclusive}");
        let pairing = ["--set", "pair.mode=agent-driver", "--set", "pair.plan_phase=false", "--set", &exclusive, "go"];
        jar.play(&pairing, [done()]).success();
        assert_eq!(offers(&jar, READ), !is_exclusive);
    }
}

#[test]
fn a_server_that_dies_hangs_or_is_absent_fails_only_its_own_calls() {
    let Some(jar) = Recording::with_servers() else { return };
    let command = format!("command = [\"node\", {}]", script("mcp_server.cjs"));
    let servers = [
        ("frail", &*command),
        ("slow", &format!("{command}\ntimeout_seconds = 1")),
        ("absent", "command = [\"none\"]"),
    ];
    jar.configure(&servers.map(|(name, settings)| format!("[mcp.servers.{name}]\n{settings}\n")).concat());
    let calls = ["mcp__slow__hang", "mcp__frail__greet", "mcp__frail__die", "mcp__frail__greet"].map(call);
    jar.play(&["go"], calls.into_iter().chain([done()])).success().stderr_has("`absent` is not answering");
    jar.assert_results(&["`slow` failed", "hello", "`frail` failed", "hello"]);
    jar.assert_replays_exactly();
}

#[test]
fn streamable_http_carries_calls_and_headers_which_are_not_recorded() {
    let Some(jar) = Recording::with_servers() else { return };
    let server = jar.start(jar.program("node").args([script("mcp_server.cjs").trim_matches('"'), "http"]));
    wait_until(|| server.stdout_so_far().ends_with('\n'));
    let url = format!("http://127.0.0.1:{}/mcp", server.stdout_so_far().trim());
    let headers = "{ X-Caller = \"jar\", Authorization = \"Bearer dummy-0123456789\" }";
    jar.configure(&format!("[mcp.servers.remote]\nurl = {url:?}\nheaders = {headers}"));
    jar.play(&["go"], [call("mcp__remote__greet"), done()]).success();
    drop(server.kill());
    jar.assert_results(&["hello, jar"]);
    jar.configure("");
    assert!(!jar.stores("dummy-0123456789"));
    jar.assert_replays_exactly();
}
