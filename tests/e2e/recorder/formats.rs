//! Imports of opencode, Gemini CLI, Copilot CLI and ATIF. The fuzz seeds tell one made-up story in each format.

use std::fs;
use std::path::{Path, PathBuf};

use jar_testkit::{Dialect, Sandbox};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::import::{active, import, jsonl, owner, resume, state, totals};
use crate::sandbox::sandbox;

const OPENCODE: &str = include_str!("../../../fuzz/seeds/opencode/tools.json");
const GEMINI: &str = include_str!("../../../fuzz/seeds/gemini/tools.jsonl");
const COPILOT: &str = include_str!("../../../fuzz/seeds/copilot/tools.jsonl");
const ATIF: &str = include_str!("../../../fuzz/seeds/atif/tools.json");

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn refuses(jar: &Sandbox, text: impl AsRef<[u8]>, cause: &str) {
    jar.write("refused.json", text);
    jar.jar(&["import", "refused.json"]).exits(1).stderr_has(cause).stderr_has("hint");
    assert_eq!(jar.jar(&["sessions", "--all", "--json"]).json(), json!([]));
}

#[test]
fn each_format_gives_the_whole_story_once() {
    let formats =
        [("opencode", OPENCODE, 3, 1), ("gemini", GEMINI, 3, 2), ("copilot", COPILOT, 4, 2), ("atif", ATIF, 3, 2)];
    for (agent, text, calls, sessions) in formats {
        let mut jar = sandbox();
        let report = import(&jar, text);
        let responses = if agent == "copilot" { 5 } else { 4 };
        assert_eq!((&report["agent"], totals(&report)), (&json!(agent), (calls, responses * 10)));
        assert_eq!(report["usage"]["input"], responses * 100, "{agent}");
        assert_eq!(report["sessions"].as_array().unwrap().len(), sessions, "{agent}");
        assert_eq!(import(&jar, text), report);
        let id = active(&report);
        let tasks = state(&jar, id)["tasks"].clone();
        assert_eq!((&tasks[0]["content"], &tasks[1]), (&json!("Weigh them"), &Value::Null), "{agent}");
        jar.jar(&["replay", id, "--diff"]).success().stdout_has("pears.txt").stdout_has("+forty");
        jar.jar(&["replay", id, "--events", "--json"])
            .success()
            .stdout_has(r#""exit_code":3"#)
            .stdout_has("A file will do.");
        jar.jar(&["replay", id, "--check"]).exits(1).stdout_has("skipped");
        let request = resume(&mut jar, Dialect::Messages, id);
        assert!(request.contains("They were counted.") && request.contains("bruised"), "{agent}");
        assert!(!request.contains("Forty.") && !request.contains("Eaten."), "{agent}");
        assert_eq!(request.images().len(), 1, "{agent}");
    }
}

#[test]
fn a_recorded_cost_is_kept_and_a_subagent_has_its_owner() {
    let jar = sandbox();
    assert_eq!(state(&jar, active(&import(&jar, OPENCODE)))["usage"]["cost_usd"], 1.0);
    for text in [COPILOT, ATIF] {
        let report = import(&jar, text);
        let child = report["sessions"][1].as_str().unwrap();
        assert_eq!(owner(&jar, child), active(&report));
        jar.jar(&["replay", child, "--events", "--json"]).stdout_has("look under the tree");
    }
}

#[test]
fn a_log_that_grows_extends_its_session() {
    for (text, lines) in [(GEMINI, 12), (COPILOT, COPILOT.lines().count())] {
        let (jar, lines): (_, Vec<_>) = (sandbox(), text.lines().take(lines).collect());
        let first = import(&jar, lines[..4].join("\n"));
        for end in 8..lines.len() {
            let torn = format!("{}\n{}", lines[..end].join("\n"), &lines[end][..20]);
            assert_eq!(active(&import(&jar, torn)), active(&first), "{end}");
        }
        jar.jar(&["import", "session.jsonl"]).success().stderr_has("import it again later");
    }
}

#[test]
fn geminis_patches_change_what_is_sent_and_its_older_document_is_read() {
    let mut jar = sandbox();
    let header = json!({"sessionId": "two", "projectHash": "f00d"});
    let message = |(id, kind, text): (&str, &str, &str)| json!({"id": id, "type": kind, "content": text});
    let said = [("a", "user", "plums?"), ("b", "gemini", "Six."), ("c", "user", "figs?"), ("d", "gemini", "Nine.")]
        .map(message);
    let mut document = header.clone();
    document["messages"] = json!(said);
    let old = import(&jar, format!("{document:#}"));
    let patch = json!({"$patch": {"id": "c", "content": "dates?", "removeIds": ["b"]}});
    let rows: Vec<_> = [header].into_iter().chain(said).chain([patch]).collect();
    assert_eq!(import(&jar, jsonl(&rows))["sessions"], old["sessions"]);
    let request = resume(&mut jar, Dialect::Chat, active(&old));
    assert!(request.contains("dates?") && request.contains("Nine."));
    assert!(!request.contains("figs?") && !request.contains("Six."));
}

/// A session with the seed's messages, a subagent of it, and a fork that only has copies.
fn database(jar: &Sandbox) -> (PathBuf, Connection) {
    let path = jar.write(jar.home().join(".local/share/opencode/opencode.db"), "");
    let database = Connection::open(&path).unwrap();
    let tables = "PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, parent_id, directory, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, session_id, data);
        INSERT INTO session VALUES ('ses_one', NULL, '/orchard', 1772359200000),
            ('ses_sub', 'ses_one', '/orchard', 1772359200001), ('ses_fork', NULL, '/orchard', 1772359300000);";
    database.execute_batch(tables).unwrap();
    for (session, count) in [("ses_one", 7), ("ses_sub", 2), ("ses_fork", 7)] {
        for message in &parsed(OPENCODE)["messages"].as_array().unwrap()[..count] {
            add_message(&database, session, message);
        }
    }
    (path, database)
}

fn add_message(database: &Connection, session: &str, message: &Value) {
    let (info, parts) = (&message["info"], message["parts"].as_array().unwrap());
    let id = format!("{session}{}", info["id"]);
    let row = (&id, session, info["time"]["created"].as_i64(), info.to_string());
    database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row).unwrap();
    for (number, part) in (0..).zip(parts) {
        database.execute("INSERT INTO part VALUES (?, ?, ?, ?)", (number, &id, session, part.to_string())).unwrap();
    }
}

fn files_beside(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(path.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn opencodes_database_is_read_open_or_closed_and_left_as_it_was() {
    let jar = sandbox();
    let (path, open) = database(&jar);
    let report = jar.jar(&["import", "--json"]).success().json();
    assert_eq!((totals(&report), report["sessions"].as_array().unwrap().len()), ((3, 50), 3));
    assert_eq!(owner(&jar, report["sessions"][1].as_str().unwrap()), active(&report));
    assert_eq!(active(&import(&jar, OPENCODE)), active(&report));
    let message = |id: &str, role: &str, text: &str| {
        let info = json!({"id": id, "role": role, "time": {"created": 1_772_359_200_009_i64}});
        json!({"info": info, "parts": [{"type": "text", "text": text}]})
    };
    add_message(&open, "ses_one", &message("x", "user", "and the plums"));
    add_message(&open, "ses_one", &message("y", "assistant", "Still stream"));
    let grown = jar.jar(&["import", "--json"]).success().stderr_has("unfinished").json();
    assert_eq!(grown["sessions"], report["sessions"]);
    jar.jar(&["replay", active(&report), "--events", "--json"]).stdout_has("and the plums");
    drop(open);
    let before = files_beside(&path);
    assert_eq!(jar.jar(&["import", "--json"]).success().json()["sessions"], report["sessions"]);
    assert!(before == files_beside(&path));
}

#[test]
fn a_locked_or_newer_database_gets_its_cause_and_a_next_step() {
    let jar = sandbox();
    let (_, open) = database(&jar);
    open.execute_batch("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE").unwrap();
    jar.jar(&["import"]).exits(1).stderr_has("locked").stderr_has("import it again");
    open.execute_batch("ALTER TABLE part RENAME TO session_part; COMMIT").unwrap();
    jar.jar(&["import"]).exits(1).stderr_has("not those of opencode 1").stderr_has("update jar");
}

#[test]
fn the_caps_on_a_conversation_hold_for_opencodes_two_tables_together() {
    // A computed column takes no room on disk.
    for (data, cause) in
        [("zeroblob(257 << 20)", "more than 512.0 MiB"), ("printf('%.*c', 5000001, ',')", "10000000 JSON values")]
    {
        let jar = sandbox();
        let (_, open) = database(&jar);
        let tables = format!(
            "DROP TABLE message; DROP TABLE part;
            CREATE TABLE message (id, session_id, time_created, data AS ({data}));
            CREATE TABLE part (id, message_id, session_id, data AS ({data}));
            INSERT INTO message VALUES ('a', 'ses_one', 0); INSERT INTO part VALUES ('b', 'a', 'ses_one');"
        );
        open.execute_batch(&tables).unwrap();
        jar.jar(&["import"]).exits(1).stderr_has("too large to import").stderr_has(cause);
        assert_eq!(jar.jar(&["sessions", "--all", "--json"]).json(), json!([]));
    }
}

#[test]
fn a_bare_import_finds_gemini_and_copilot_and_passes_over_their_other_files() {
    let jar = sandbox();
    let at = |path: &str| jar.home().join(path);
    jar.write(at(".copilot/session-state/one/events.jsonl"), COPILOT);
    jar.write(at(".gemini/tmp/orchard/chats/session-2026-03-01-11111111.jsonl"), GEMINI);
    jar.write(at(".gemini/tmp/orchard/logs.json"), r#"[{"sessionId": "11111111-one"}]"#);
    let child = [
        json!({"sessionId": "child", "projectHash": "f00d", "kind": "subagent"}),
        json!({"id": "a", "type": "user", "content": "look under the tree"}),
    ];
    jar.write(at(".gemini/tmp/orchard/chats/11111111-one/child.jsonl"), jsonl(&child));
    jar.jar(&["import"]).success().stderr_has("5 sessions from 2 files");
    let report = jar.jar(&["import", at(".gemini").to_str().unwrap(), "--json"]).success().json();
    assert_eq!(owner(&jar, report["sessions"][2].as_str().unwrap()), active(&report));
}

#[test]
fn jars_own_trajectory_comes_back_with_its_totals() {
    let jar = sandbox();
    let first = import(&jar, OPENCODE);
    let again =
        import(&jar, jar.jar(&["export", active(&first), "--format", "atif", "-o", "-"]).success().json().to_string());
    assert_eq!(totals(&again).0, 3);
    jar.jar(&["replay", active(&again), "--diff"]).stdout_has("+forty");
}

#[test]
fn what_only_resembles_a_session_is_refused_and_leaves_none() {
    let jar = sandbox();
    let time = "2026-03-01T10:00:00Z";
    let message =
        json!({"type": "message", "id": "1", "timestamp": time, "message": {"role": "user", "content": "hi"}});
    refuses(&jar, jsonl(&[json!({"type": "session_start", "id": "s"}), message.clone()]), "Factory Droid");
    refuses(&jar, jsonl(&[json!({"type": "user", "uuid": "1", "message": {"parts": []}})]), "Qwen Code");
    refuses(&jar, jsonl(&[json!({"type": "session", "version": 4, "id": "s"}), message]), "version 4 of Pi's");
    refuses(&jar, jsonl(&[json!({"type": "summary", "summary": "Pears", "leafUuid": "1"})]), "no conversation");
    for text in [GEMINI, COPILOT] {
        refuses(&jar, text.lines().next().unwrap(), "no conversation");
    }
    refuses(&jar, COPILOT.replace(r#""version":1"#, r#""version":2"#), "version 2 of Copilot");
    refuses(&jar, ATIF.replace("v1.8", "v2.0"), "ATIF-v2.0");
    refuses(&jar, &OPENCODE[..900], "still being written");
}

#[test]
fn a_trajectory_has_no_file_read_outside_its_directory() {
    let jar = sandbox();
    let mut trajectory = parsed(ATIF);
    let references = json!([{"trajectory_path": "../outside.json"}, {"trajectory_path": "inside.json"}]);
    trajectory["steps"][5]["observation"]["results"][0]["subagent_trajectory_ref"] = references;
    for name in ["outside.json", "run/inside.json"] {
        jar.write(name, parsed(ATIF)["subagent_trajectories"][0].to_string().replace("child", name));
    }
    jar.write("run/main.json", trajectory.to_string());
    let report = jar.jar(&["import", "run/main.json", "--json"]).success().stderr_has("../outside.json").json();
    assert_eq!(report["sessions"].as_array().unwrap().len(), 3);
}

#[test]
fn a_small_file_that_would_take_much_memory_or_time_is_refused() {
    let jar = sandbox();
    let with = |pointer: &str, value: Value| {
        let mut trajectory = parsed(ATIF);
        *trajectory.pointer_mut(pointer).unwrap() = value;
        trajectory.to_string()
    };
    fs::File::create(jar.path("wide.png")).unwrap().set_len(30 << 20).unwrap();
    let image = json!({"type": "image", "source": {"path": "wide.png"}});
    refuses(&jar, with("/steps/1/message", json!(vec![image; 18])), "more than 512.0 MiB");
    refuses(&jar, with("/steps/5/tool_calls", json!(vec![json!({}); 2001])), "more than 2000 calls");
    refuses(&jar, with("/steps/5/observation/results", json!(vec![json!({}); 2001])), "more than 2000 calls");
    refuses(&jar, ATIF.replacen("[", &format!("[{}", "0,".repeat(10_000_000)), 1), "JSON values");
    let mut export = parsed(OPENCODE);
    export["messages"][1]["parts"] = json!(vec![json!({"type": "text", "text": "a"}); 2001]);
    refuses(&jar, export.to_string(), "more than 2000 calls");
}
