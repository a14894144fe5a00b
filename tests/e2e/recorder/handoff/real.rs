//! A session of each agent goes on in each of the real targets. Their model is scripted.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use jar_testkit::{Peer, Reply};
use serde_json::{Value, json};

use crate::record_peers::{EDIT, PROMPT, record, scripted};
use crate::recording::{Recording, bash, done};
use crate::terminal::pty::{Terminal, text_of};

const TARGETS: [Peer; 4] = [Peer::Claude, Peer::Codex, Peer::Pi, Peer::Opencode];
/// opencode drops what it has not read when a command exits.
const BEFORE: &str = "echo early-$((6*7)) | tee other; sleep 1";
const GO_ON: &str = "take the other way";
const ANOTHER_EDIT: &str = "echo FIX >> notes";

/// Returns the point between its two calls. `None` if the test is skipped.
fn two_steps(jar: &mut Recording, source: Option<Peer>) -> Option<(String, u64)> {
    if let Some(peer) = source {
        record(peer, jar, &scripted([peer.shell(BEFORE), peer.shell(EDIT), done()]))?.success();
        // Only what jar writes is then left in these lists.
        for sessions in [".claude/projects", ".pi/agent/sessions"] {
            _ = std::fs::remove_dir_all(jar.home().join(sessions));
        }
    } else {
        jar.write("notes", "first\n");
        jar.play(&[PROMPT], [bash(BEFORE), bash(EDIT), done()]).success();
    }
    Some((jar.id(), jar.fields("tool_result", "seq")[0].as_u64().unwrap()))
}

fn goes_on_in_each_target(source: Option<Peer>) {
    let mut jar = Recording::new();
    let Some((id, seq)) = two_steps(&mut jar, source) else { return };
    let calls = |jar: &Recording| jar.jar(&["usage", "--json"]).success().json()["total"]["calls"].as_u64().unwrap();
    for target in TARGETS {
        let (model, calls_before) = (scripted([target.shell(ANOTHER_EDIT), Reply::text("Went on.")]), calls(&jar));
        let Some(_installed) = target.install(&mut jar, &model) else { return };
        let (point, sessions_before) = (format!("{id}@{seq}"), jar.sessions().len());
        let resume = ["resume", &point, "--in", target.name(), "--restore", "--force", "--"];
        let ran = jar.jar(&[&resume, &target.headless(GO_ON)[1..]].concat());
        ran.success();
        model.assert_no_rejections();

        let first = model.requests().remove(0).json;
        let history = first.get("messages").unwrap_or(&first["input"]).to_string();
        let shell = format!("\"name\":\"{}\"", shell_tool(target));
        assert!([PROMPT, &shell, "early-42", GO_ON].iter().all(|text| history.contains(text)), "{target:?}: {history}");
        assert!(!history.contains(EDIT), "{target:?}: {history}");
        assert_eq!(jar.read("notes"), "first\nFIX\n", "{ran}");

        let sessions = jar.sessions();
        assert_eq!(sessions.len(), sessions_before + 1, "{ran}\n{sessions:?}");
        let blamed = jar.jar(&["blame", "notes:2", "--json"]).success().json()[0].take();
        let branch = sessions.iter().find(|row| row["id"] == blamed["session"]).unwrap();
        assert_eq!(branch["parent"], id, "{target:?}: {ran}");
        let state = jar.jar(&["replay", branch["id"].as_str().unwrap(), "--state"]).success().json();
        assert_eq!([&state["counts"]["tool_calls"], &state["anomalies"]], [&json!(2), &json!([])], "{target:?}");
        assert_eq!(calls(&jar), calls_before + 2, "{target:?}");

        let said = ran.stderr();
        assert_listed(&jar, target, said.split("as its session ").nth(1).unwrap().lines().next().unwrap());
        jar.write("notes", "first\nBUG\n");
    }
    jar.assert_all_check();
}

fn shell_tool(target: Peer) -> &'static str {
    match target {
        Peer::Claude => "Bash",
        Peer::Codex => "exec_command",
        _ => "bash",
    }
}

fn assert_listed(jar: &Recording, target: Peer, id: &str) {
    let picker = |arguments: &[&str]| {
        let shows_it = |screen: &vt100::Screen| [PROMPT, GO_ON].iter().any(|text| text_of(screen).contains(text));
        Terminal::start(jar.program(target.name()).args(arguments), 120, 40).wait_until("the session", shows_it);
    };
    match target {
        Peer::Claude => {
            let trusted = json!({jar.project().to_str().unwrap(): {"hasTrustDialogAccepted": true}});
            let key = &jar_testkit::API_KEY[jar_testkit::API_KEY.len().saturating_sub(20)..];
            let keys = json!({"approved": [key], "rejected": []});
            let settings = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": keys, "projects": trusted});
            jar.write(jar.home().join(".claude.json"), settings.to_string());
            picker(&["--resume"]);
        }
        Peer::Pi => picker(&["--model", "loopback/scripted", "--resume"]),
        Peer::Codex => assert!(codex_threads(jar).contains(id)),
        _ => _ = jar.start(jar.program(target.name()).args(["session", "list"])).wait().success().stdout_has(id),
    }
}

/// What its picker shows.
fn codex_threads(jar: &Recording) -> String {
    let mut command = jar.program(Peer::Codex.fastest_program());
    let mut server = command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"id": method, "method": method, "params": params})).unwrap();
        lines.by_ref().map(Result::unwrap).find(|line| line.contains(&format!("\"id\":\"{method}\""))).unwrap()
    };
    ask("initialize", json!({"clientInfo": {"name": "test", "version": "0"}}));
    let threads = ask("thread/list", json!({}));
    server.kill().and_then(|()| server.wait()).unwrap();
    threads
}

#[test]
fn from_jar() {
    goes_on_in_each_target(None);
}

#[test]
fn from_claude() {
    goes_on_in_each_target(Some(Peer::Claude));
}

#[test]
fn from_codex() {
    goes_on_in_each_target(Some(Peer::Codex));
}

#[test]
fn from_pi() {
    goes_on_in_each_target(Some(Peer::Pi));
}

#[test]
fn from_opencode() {
    goes_on_in_each_target(Some(Peer::Opencode));
}
