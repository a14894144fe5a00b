//! The rollouts here are written by the tests: no model was involved.

use std::fs;
use std::path::{Path, PathBuf};

use jar_journal::Store;
use jar_reducers::State;
use jar_session::{Library, Session};
use jar_workspace::Project;
use serde_json::{Value, json};

use crate::{Agent, Importer, Report};

struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, bytes).unwrap();
        path
    }

    fn import(&self, file: &Path) -> (Report, State) {
        let (root, store) = (self.0.path(), Store::open(self.0.path().join("store")));
        let library = Library::new(store.clone(), Project::discover(root).unwrap(), root.to_owned());
        let report = Importer::new(library, &[]).import(file).unwrap();
        let session = Session::open(&store, report.sessions[0]).unwrap();
        let state = session.state_at(session.head_seq()).unwrap();
        assert_eq!(report.agent, Agent::Codex);
        assert!(state.anomalies.is_empty(), "{}: {:?}", file.display(), state.anomalies);
        (report, state)
    }
}

fn rollout(header: Value, first_ordinal: usize, turns: &[&str]) -> String {
    let turn = |said: &&str| {
        let usage = json!({"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7});
        [
            ("response_item", json!({"type": "message", "role": "user", "content": "<environment_context>"})),
            ("response_item", json!({"type": "message", "role": "user", "content": said})),
            ("response_item", json!({"type": "custom_tool_call", "name": "exec", "call_id": said, "input": "1"})),
            ("response_item", json!({"type": "custom_tool_call_output", "call_id": said, "output": "1"})),
            ("token_usage_record", json!({"response_id": said, "usage": usage})),
            ("event_msg", json!({"type": "token_count", "info": {"total_token_usage": usage}})),
            ("event_msg", json!({"type": "turn_aborted"})),
        ]
    };
    let line = |((kind, payload), ordinal): ((&str, Value), usize)| {
        json!({"timestamp": "2026-01-01T00:00:00Z", "ordinal": ordinal, "type": kind, "payload": payload}).to_string()
    };
    let records = [("session_meta", header)].into_iter().chain(turns.iter().flat_map(turn));
    records.zip(first_ordinal..).map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn usage_counts_once_and_a_compressed_file_is_the_same_session() {
    let (home, text) = (Home::new(), rollout(json!({"id": "a"}), 0, &["one", "two"]));
    let (report, state) = home.import(&home.write("a.jsonl", &text));
    assert_eq!((report.usage.input, report.usage.cache_read, report.usage.output), (80, 120, 14));
    assert_eq!((report.tool_calls, state.counts.prompts, state.turn.is_active()), (2, 2, false));
    let compressed = home.write("a.jsonl.zst", zstd::encode_all(text.as_bytes(), 1).unwrap());
    assert_eq!(home.import(&compressed).0.sessions, report.sessions);
}

#[test]
fn a_fork_continues_its_base_and_counts_only_its_own() {
    let home = Home::new();
    let header = json!({"id": "b", "history_base": {"thread_id": "a", "end_ordinal_exclusive": 8}});
    let fork = home.write("rollout-b.jsonl", rollout(header, 8, &["three"]) + "\n{\"torn");
    let (alone, state) = home.import(&fork);
    assert_eq!((alone.warnings.len(), state.counts.prompts), (1, 1));
    let base = rollout(json!({"id": "a"}), 0, &["one", "two"]);
    let base = home.write("rollout-a.jsonl.zst", zstd::encode_all(base.as_bytes(), 1).unwrap());
    let (report, state) = home.import(&fork);
    assert_eq!((report.tool_calls, report.usage.output, state.counts.prompts), (1, 7, 2));
    assert_eq!((report.warnings.len(), report.skipped[0].line), (0, 9));
    let (of_base, state) = home.import(&base);
    assert_eq!((of_base.sessions == report.sessions, state.counts.prompts), (false, 2));
}

#[test]
fn a_subagent_leaves_out_the_history_that_it_copied() {
    let (home, header) =
        (Home::new(), json!({"id": "c", "parent_thread_id": "a", "subagent_history_start_ordinal": 8}));
    let (parent, _) = home.import(&home.write("a.jsonl", rollout(json!({"id": "a"}), 0, &["copied"])));
    let (report, state) = home.import(&home.write("c.jsonl", rollout(header, 0, &["copied", "own"])));
    assert_eq!((report.tool_calls, report.usage.output, state.usage.total.usage.output), (1, 7, 7));
    let row = Store::open(home.0.path().join("store")).catalog_row(report.sessions[0]).unwrap();
    assert_eq!(row.owner, Some(parent.sessions[0]));
}

#[test]
fn the_format_before_the_envelope_survives_damage_and_unknown_records() {
    let text = r#"{"id":"old","timestamp":"2025-08-01T00:00:00Z","instructions":null}
        {"record_type":"state"}
        {"type":"message","role":"user","content":[{"type":"input_text","text":"list"}]}
        {"type":"mess
        {"type":"local_shell_call","call_id":"c","action":{"command":["ls"]}}
        {"type":"function_call_output","call_id":"c","output":"a"}
        {"type":"novel"}"#;
    let home = Home::new();
    let (report, state) = home.import(&home.write("old.jsonl", text));
    assert_eq!((report.tool_calls, report.unknown_records, report.skipped[0].line), (1, 1, 4));
    assert_eq!((state.counts.prompts, state.counts.tool_results), (1, 1));
}

#[test]
fn the_corpus_gives_its_totals_and_tasks() {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/corpus");
    let corpus = std::env::var_os("JAR_CORPUS").map_or(beside, PathBuf::from);
    let Ok(expected) = fs::read_to_string(corpus.join("expected.tsv")) else {
        assert!(std::env::var("JAR_TEST_FULL").as_deref() != Ok("1"), "no corpus at {}", corpus.display());
        return eprintln!("skipped: no corpus at {}", corpus.display());
    };
    let rows: Vec<_> = expected.lines().filter(|row| row.starts_with("codex/")).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let row: Vec<_> = row.split('\t').collect();
        let (report, state) = Home::new().import(&corpus.join(row[0]));
        let (done, all) = state.tasks.progress();
        let found = [report.tool_calls.to_string(), report.usage.output.to_string(), format!("{done}/{all}")];
        assert!(
            found.iter().zip(&row[1..]).all(|(found, wanted)| *wanted == "-" || found == wanted),
            "{row:?} {found:?}"
        );
        assert_eq!((report.skipped.len(), report.unknown_records), (0, 0), "{row:?}");
    }
}
