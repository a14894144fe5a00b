//! `jar import`. The sessions written here are scripted; those of the corpus are the agents' own.

use std::fs;

use jar_testkit::{API_KEY, Dialect, ModelServer, ParsedRequest, Reply, Sandbox, corpus};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::{sandbox, sandbox_with};

const TIME: &str = "2025-03-01T10:00:00.000Z";

/// One pixel, in base 64.
pub(crate) const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

fn header(id: &str) -> Value {
    json!({"type": "session", "version": 3, "id": id, "timestamp": TIME, "cwd": "/no/such/directory"})
}

fn message(id: &str, parent: &str, message: Value) -> Value {
    let parent = Some(parent).filter(|parent| !parent.is_empty());
    json!({"type": "message", "id": id, "parentId": parent, "timestamp": TIME, "message": message})
}

fn user(id: &str, parent: &str, text: &str) -> Value {
    message(id, parent, json!({"role": "user", "content": text}))
}

fn assistant(id: &str, parent: &str, stop: &str, part: Value) -> Value {
    let usage = json!({"input": 1, "output": 10, "cost": {"total": 0.25}});
    message(id, parent, json!({"role": "assistant", "content": [part], "stopReason": stop, "usage": usage}))
}

fn call(id: &str) -> Value {
    json!({"type": "toolCall", "id": id, "name": "bash", "arguments": {"command": "ls"}})
}

fn result(id: &str, parent: &str, call: &str) -> Value {
    message(id, parent, json!({"role": "toolResult", "toolCallId": call, "content": "listing"}))
}

/// A header and one turn, with one call and 20 output tokens.
fn turn() -> Vec<Value> {
    vec![
        header("one"),
        user("a", "", "first"),
        assistant("b", "a", "toolUse", call("call_1|fc_1")),
        result("c", "b", "call_1|fc_1"),
        assistant("d", "c", "stop", json!({"type": "text", "text": "answer"})),
    ]
}

fn turn_and(more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    turn().into_iter().chain(more).collect()
}

pub(crate) fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub(crate) fn import(sandbox: &Sandbox, text: impl AsRef<[u8]>) -> Value {
    sandbox.write("session.jsonl", text);
    sandbox.jar(&["import", "session.jsonl", "--json"]).success().json()
}

pub(crate) fn active(report: &Value) -> &str {
    report["sessions"][0].as_str().unwrap()
}

pub(crate) fn totals(report: &Value) -> (u64, u64) {
    (report["tool_calls"].as_u64().unwrap(), report["usage"]["output"].as_u64().unwrap())
}

pub(crate) fn state(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.jar(&["replay", id, "--state"]).success().json()
}

pub(crate) fn owner(sandbox: &Sandbox, id: &str) -> Value {
    let rows = sandbox.jar(&["sessions", "--all", "--json"]).success().json();
    rows.as_array().unwrap().iter().find(|row| row["id"] == id).unwrap()["owner"].clone()
}

pub(crate) fn resume(sandbox: &mut Sandbox, dialect: Dialect, id: &str) -> ParsedRequest {
    let server = ModelServer::start([Reply::text("resumed")]);
    sandbox.connect(&server);
    sandbox.run(dialect, &["--resume", id, "go on"]).success();
    server.assert_no_rejections();
    server.last_request()
}

#[test]
fn the_corpus_gives_its_totals_and_continues_in_every_dialect() {
    let Some(corpus) = corpus() else { return };
    let expected = fs::read_to_string(corpus.join("expected.tsv")).unwrap();
    let rows: Vec<Vec<_>> = expected.lines().skip(1).map(|r| r.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    let cases: Vec<_> = rows.iter().flat_map(|row| Dialect::ALL.map(|dialect| (row, dialect))).collect();
    cases.into_par_iter().for_each(|(row, dialect)| {
        let mut sandbox = sandbox();
        let report = sandbox.jar(&["import", corpus.join(row[0]).to_str().unwrap(), "--json"]).success().json();
        // A composite of trimmed records has no totals.
        if row[1] != "-" {
            assert_eq!(totals(&report), (row[1].parse().unwrap(), row[2].parse().unwrap()), "{}", row[0]);
            assert_eq!((&report["skipped"], &report["unknown_records"]), (&json!([]), &json!(0)), "{}", row[0]);
        }
        let state = state(&sandbox, active(&report));
        assert_eq!(state["anomalies"], json!([]), "{}", row[0]);
        if row[2] != "-" {
            assert_eq!(report["usage"]["output"].to_string(), row[2], "{}", row[0]);
        }
        if row[3] != "-" {
            let tasks = state["tasks"].as_array().unwrap();
            let done = tasks.iter().filter(|task| task["status"] == "completed").count();
            assert_eq!(format!("{done}/{}", tasks.len()), row[3], "{}", row[0]);
        }
        if report["sessions"][1].is_null() {
            assert_eq!(state["counts"]["tool_calls"], report["tool_calls"], "{}", row[0]);
            assert_eq!(state["usage"]["output"], report["usage"]["output"], "{}", row[0]);
        }
        resume(&mut sandbox, dialect, active(&report));
    });
}

#[test]
fn a_file_saved_another_way_is_the_same_session() {
    let (sandbox, clean) = (sandbox(), jsonl(&turn_and([json!({"type": "novel", "message": 7})])));
    let first = import(&sandbox, &clean);
    assert_eq!((totals(&first), &first["unknown_records"]), ((1, 20), &json!(1)));
    sandbox.jar(&["import", "session.jsonl"]).success().stderr_has("unknown type").stdout_has("1 unknown record");
    assert_eq!(state(&sandbox, "1")["usage"]["cost_usd"], 0.5);
    assert_eq!(import(&sandbox, format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n \r\n"))), first);
    assert_eq!(import(&sandbox, clean.replace('\n', "\r")), first);
    let utf16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(import(&sandbox, utf16), first);
}

#[test]
fn a_growing_file_extends_its_session_until_jar_continues_it() {
    let (mut sandbox, records) = (sandbox(), turn_and([user("e", "d", "later")]));
    let first = import(&sandbox, jsonl(&records[..2]));
    for len in 3..=5 {
        assert_eq!(import(&sandbox, jsonl(&records[..len]))["sessions"], first["sessions"]);
    }
    assert_eq!(resume(&mut sandbox, Dialect::Chat, active(&first)).results()[0].text, "listing");
    let grown = import(&sandbox, jsonl(&records));
    assert_ne!(active(&grown), active(&first));
    assert_eq!(import(&sandbox, jsonl(&records)), grown);
    let request = resume(&mut sandbox, Dialect::Chat, active(&grown)).json.to_string();
    assert!(request.contains("later") && !request.contains("resumed"), "{request}");
}

#[test]
fn branches_share_their_past_and_the_last_written_is_active() {
    let mut sandbox = sandbox();
    let trunk = import(&sandbox, jsonl(&turn_and([user("e", "d", "abandoned")])));
    let name = json!({"type": "session_info", "id": "g", "parentId": "f", "name": "chosen"});
    let report = import(&sandbox, jsonl(&turn_and([user("e", "d", "abandoned"), user("f", "d", "instead"), name])));
    assert_eq!((totals(&report), &report["sessions"][1]), ((1, 20), &trunk["sessions"][0]));
    assert_eq!(state(&sandbox, "chosen")["session"], active(&report));
    let request = resume(&mut sandbox, Dialect::Messages, active(&report)).json.to_string();
    assert!(request.contains("listing") && request.contains("instead") && !request.contains("abandoned"), "{request}");
}

#[test]
fn a_fork_counts_only_its_own_records() {
    let (sandbox, mut fork) = (sandbox(), turn_and([assistant("e", "d", "stop", json!({"type": "text"}))]));
    sandbox.write("parent.jsonl", jsonl(&turn()));
    fork[0] = header("two");
    fork[0]["parentSession"] = json!("/moved/parent.jsonl");
    assert_eq!(totals(&import(&sandbox, jsonl(&fork))), (0, 10));
}

#[test]
fn replies_that_were_handed_to_pi_are_no_calls_without_their_original() {
    let (sandbox, mut records) = (sandbox(), turn());
    records[2]["message"]["api"] = json!("unknown");
    records[2]["message"]["usage"] = json!({"input": 0, "output": 0, "cost": {"total": 0}});
    import(&sandbox, jsonl(&records));
    assert_eq!(sandbox.jar(&["usage", "--all", "--json"]).success().json()["total"]["calls"], 1);
}

#[test]
fn damage_costs_only_its_own_line() {
    let mut sandbox = sandbox();
    let text = jsonl(&turn())
        + "not json\n"
        + &jsonl(&[user("e", "lost", "gap HALF")]).replace("HALF", r"\ud83d")
        + r#"{"type":"mess"#
        + &jsonl(&[user("f", "g", "cycle"), user("g", "f", "cycle too"), result("h", "g", "orphan")])
        + r#"{"type":"message","id""#;
    let report = import(&sandbox, &text);
    let skipped: Vec<_> = report["skipped"].as_array().unwrap().iter().map(|remark| &remark["line"]).collect();
    assert_eq!(skipped, [6, 8, 11]);
    assert_eq!(sandbox.read("session.jsonl"), text);
    let request = resume(&mut sandbox, Dialect::Messages, active(&report));
    assert!(request.messages.last().unwrap().text.starts_with("gap \u{fffd}\ncycle\ncycle too"));
    assert_eq!(request.results().len(), 1);
}

#[test]
fn unanswered_calls_get_a_result_and_aborted_ones_stay_out_of_the_context() {
    let mut sandbox = sandbox();
    let records = turn_and([
        assistant("e", "d", "toolUse", call("unanswered")),
        assistant("f", "e", "aborted", call("aborted")),
        assistant("g", "f", "toolUse", call("last")),
    ]);
    let report = import(&sandbox, jsonl(&records));
    assert_eq!(totals(&report), (4, 50));
    let request = resume(&mut sandbox, Dialect::Responses, active(&report));
    let unknown = request.results().into_iter().filter(|result| result.text.starts_with("Outcome unknown"));
    assert_eq!(unknown.map(|result| &result.call_id).collect::<Vec<_>>(), ["unanswered", "last"]);
    let state = state(&sandbox, active(&report));
    assert_eq!((&state["counts"]["tool_results"], &state["anomalies"]), (&json!(4), &json!([])));
}

#[test]
fn a_compaction_that_keeps_a_result_keeps_its_call() {
    for (field, first_kept) in [("firstKeptEntryId", json!("c")), ("firstKeptEntryIndex", json!(3))] {
        let mut sandbox = sandbox();
        let compaction =
            json!({"type": "compaction", "summary": "in short", field: first_kept, "usage": {"output": 5}});
        let report = import(&sandbox, jsonl(&turn_and([compaction])));
        assert_eq!(totals(&report), (1, 25));
        let request = resume(&mut sandbox, Dialect::Messages, active(&report));
        assert!(request.messages[0].text.ends_with("in short\n</summary>"));
        assert_eq!(request.results()[0].text, "listing");
    }
}

#[test]
fn known_keys_are_removed() {
    let sandbox = sandbox_with(&ModelServer::start([]));
    let report = import(&sandbox, jsonl(&turn_and([user("e", "d", API_KEY), json!({"type": "x", "key": API_KEY})])));
    let events = sandbox.jar(&["replay", active(&report), "--events"]).success().stdout();
    assert!(events.contains("API key removed") && !events.contains(API_KEY), "{events}");
}

#[test]
fn a_session_joins_the_project_of_its_own_directory() {
    let (sandbox, mut records) = (sandbox(), turn());
    records[0]["cwd"] = json!(sandbox.home());
    let report = import(&sandbox, jsonl(&records));
    assert_eq!(sandbox.jar(&["sessions", "--json"]).success().json(), json!([]));
    let listed = sandbox.jar(&["-C", sandbox.home().to_str().unwrap(), "sessions", "--json"]).success().json();
    assert_eq!(listed[0]["id"], active(&report));
    assert!(listed[0]["updated"].as_str().unwrap().starts_with("2025-03-01T10:00:00"));
}

#[test]
fn a_file_that_is_no_session_is_refused_and_the_others_are_imported() {
    let sandbox = sandbox();
    sandbox.write("old/a.jsonl", "{\"rows\": 3}\n");
    sandbox.write("old/deeper/b.jsonl", jsonl(&turn()));
    sandbox.write("old/notes.txt", "passed over");
    let output = sandbox.jar(&["import", "absent.jsonl", "old", "--json"]);
    output.exits(1).stderr_has("old/a.jsonl is not a session").stderr_has("cannot read absent.jsonl");
    assert_eq!(output.json()["source"], "old/deeper/b.jsonl");
    assert!(!output.stderr().contains("notes.txt"));
}

#[test]
fn a_bundle_becomes_a_session_of_another_store() {
    let (from, to) = (sandbox(), sandbox());
    let original = import(&from, jsonl(&turn()));
    let bundle = to.path("one.replay");
    from.jar(&["export", active(&original), "--format", "replay", "-o", bundle.to_str().unwrap()]).success();
    let report = to.jar(&["import", "one.replay", "--json"]).success().json();
    assert_eq!((&report["agent"], totals(&report)), (&json!("jar"), (1, 20)));
    assert_eq!(state(&to, "1")["state_hash"], state(&from, "1")["state_hash"]);
    assert_eq!(to.jar(&["import", "one.replay", "--json"]).success().json(), report);
    to.write("one.replay", &fs::read(bundle).unwrap()[..40]);
    to.jar(&["import", "one.replay"]).exits(1).stderr_has("one.replay");
}

#[test]
fn the_directory_that_pis_settings_name_is_searched() {
    let sandbox = sandbox();
    sandbox.write(sandbox.home().join(".pi/agent/settings.json"), r#"{"sessionDir": "~/talks"}"#);
    sandbox.write(sandbox.home().join("talks/one.jsonl"), jsonl(&turn()));
    assert_eq!(totals(&sandbox.jar(&["import", "--json"]).success().json()), (1, 20));
}

#[test]
fn records_saved_as_one_array_are_refused_with_the_cause() {
    let sandbox = sandbox();
    sandbox.write("array.jsonl", format!("{:#}", Value::from(turn())));
    sandbox.jar(&["import", "array.jsonl"]).stderr_has("it is one JSON array");
}

#[test]
fn of_two_hundred_lines_a_damaged_fiftieth_is_the_only_one_lost() {
    let mut sandbox = sandbox();
    let said = |line: u32| match (line.to_string(), if line > 2 { (line - 1).to_string() } else { String::new() }) {
        (id, parent) if line.is_multiple_of(2) => user(&id, &parent, &format!("<line {line}>")),
        (id, parent) => assistant(&id, &parent, "stop", json!({"type": "text", "text": format!("<line {line}>")})),
    };
    let records: Vec<_> = [header("one")].into_iter().chain((2..=200).map(said)).collect();
    let text = jsonl(&records).replace(r#""<line 50>"}}"#, "\"<line");
    let report = import(&sandbox, &text);
    assert_eq!((&report["skipped"][0]["line"], &report["skipped"][1]), (&json!(50), &Value::Null), "{report}");
    assert_eq!(sandbox.read("session.jsonl"), text);
    let request = resume(&mut sandbox, Dialect::Messages, active(&report));
    let lost: Vec<_> = (2..=200).filter(|line| !request.contains(&format!("<line {line}>"))).collect();
    assert_eq!(lost, [50]);
}

#[test]
fn an_imports_signature_outlives_a_redaction_and_is_not_sent_to_another_model() {
    let mut sandbox = sandbox();
    let (token, signed) = (crate::redact::TOKEN, format!("c2ln+{}+bmVk", crate::redact::TOKEN));
    let thinking = json!({"type": "thinking", "thinking": "Private thought.", "thinkingSignature": signed});
    let printed = json!({"role": "toolResult", "toolCallId": "x", "content": format!("the token is {token}")});
    let more =
        [user("e", "d", "more"), assistant("f", "e", "stop", thinking), assistant("g", "f", "toolUse", call("x"))];
    let report = import(&sandbox, jsonl(&turn_and(more.into_iter().chain([message("h", "g", printed)]))));
    let id = active(&report);
    sandbox.jar(&["redact", id]).success().stdout_has("1 GitHub token");
    let events = sandbox.jar(&["replay", id, "--events"]).success().stdout();
    assert!(events.contains("the token is [redacted]") && events.contains("Private thought."), "{events}");
    assert!(events.contains(&signed) && !events.replace(&signed, "").contains(token), "{events}");
    for dialect in Dialect::ALL {
        assert!(!resume(&mut sandbox, dialect, id).json.to_string().contains(token));
    }
}

#[test]
fn records_of_an_unknown_type_are_kept_counted_and_reported() {
    let Some(corpus) = corpus() else { return };
    for file in ["claude/2.1.220-record-catalogue-composite.jsonl", "codex/0.146-record-catalogue-composite.jsonl"] {
        let (sandbox, text) = (sandbox(), fs::read_to_string(corpus.join(file)).unwrap());
        let unknown = import(&self::sandbox(), &text)["unknown_records"].as_u64().unwrap();
        let novel = json!({"type": "invented_next_year", "timestamp": TIME, "payload": {"word": "marmalade"}});
        sandbox.write("session.jsonl", format!("{}\n{novel}\n", text.trim_end()));
        sandbox.jar(&["import", "session.jsonl"]).success().stdout_has(&format!("{} unknown record", unknown + 1));
        let sessions = sandbox.jar(&["sessions", "--all", "--json"]).success().json();
        let events = |row: &Value| sandbox.jar(&["replay", row["id"].as_str().unwrap(), "--events"]).stdout();
        assert!(sessions.as_array().unwrap().iter().any(|row| events(row).contains("marmalade")), "{file}");
    }
}

#[test]
fn what_a_context_edit_hid_or_replaced_is_not_sent_again() {
    let edit = |id: &str, parent: &str, target: &str, replacement: Value| json!({"type": "context_edit", "id": id, "parentId": parent, "targetId": target, "replacement": replacement});
    let server = ModelServer::start([Reply::text("ok")]);
    let sandbox = sandbox_with(&server);
    let report = import(
        &sandbox,
        jsonl(&turn_and([
            user("e", "d", "a walrus"),
            assistant("f", "e", "stop", json!({"type": "text", "text": "a narwhal"})),
            edit("g", "f", "c", Value::Null),
            edit("h", "g", "e", json!({"content": "an otter"})),
            edit("i", "h", "f", Value::Null),
        ])),
    );
    sandbox.run(Dialect::Messages, &["--resume", active(&report), "go on"]).success();
    let sent = format!("{:?}", server.requests());
    let is_sent = ["\"listing\"", "walrus", "narwhal", "an otter", "call_1"].map(|text| sent.contains(text));
    assert_eq!(is_sent, [false, false, false, true, true], "{sent}");
}
