//! What other agents write: their session files, Codex's scripts and patches, and the payloads of hooks.

use std::fs;
use std::path::Path;

use jar_interop::record::{agent_named, record};
use jar_interop::{Agent, Importer, NestedCall, nested_calls};
use jar_journal::{SessionId, Store, verify};
use jar_reducers::State;
use jar_reducers::tools::edits::{self, PATCH_TOOL};
use jar_runtime::platform::config::Home;
use jar_session::{Library, Session};
use jar_workspace::Project;
use serde_json::{Map, Value, json};
use tempfile::tempdir;

/// The session verifies, and folds without an anomaly to the state that its checkpoint has.
fn check_stored(store: &Store, id: SessionId) {
    let session = Session::open(store, id).unwrap();
    let problems = verify(session.history()).problems;
    assert!(problems.is_empty(), "{problems:?}");
    let state = session.apply_through(State::default(), session.head_seq()).unwrap();
    assert!(state.anomalies.is_empty(), "{:?}", state.anomalies);
    assert_eq!(session.state_at(session.head_seq()).unwrap(), state);
}

/// What imports is sound, and importing it again adds nothing.
pub(super) fn session(input: &[u8]) -> bool {
    let directory = tempdir().unwrap();
    let (root, path) = (directory.path(), directory.path().join("sessions/session.jsonl"));
    fs::create_dir(root.join("sessions")).unwrap();
    fs::write(&path, input).unwrap();
    let store = Store::open(root.join("store"));
    let importer = Importer::new(Library::new(store.clone(), Project::exactly_at(root).unwrap(), root.into()), &[]);
    let Ok(report) = importer.import(&path) else { return false };
    let stored = store.session_ids().unwrap();
    for id in &stored {
        check_stored(&store, *id);
    }
    assert_eq!(importer.import(&path).unwrap().sessions, report.sessions);
    assert_eq!(store.session_ids().unwrap(), stored);
    true
}

/// Each call in a script has an object for arguments, and any text that a script quotes comes back as it was.
pub(super) fn script(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let (calls, as_input) = (nested_calls(&text), json!({ "input": text }).to_string());
    for call in &calls {
        serde_json::from_str::<Map<String, Value>>(&call.arguments).unwrap();
        edits::of_call(&call.name, &call.arguments);
    }
    let quoting = nested_calls(&format!("tools.quoted({})", json!(text)));
    assert_eq!(quoting, [NestedCall { name: "quoted".into(), arguments: as_input.clone() }]);
    !edits::of_call(PATCH_TOOL, &as_input).is_empty() || !calls.is_empty()
}

/// Hooks in any order leave a sound session. Each line is one payload, and the first may name its `agent`.
///
/// The same lines are the agent's transcript, from which the hooks read usage.
pub(super) fn hooks(input: &[u8]) -> bool {
    let directory = tempdir().unwrap();
    let (home, project) = (Home::at(directory.path().join("home")), directory.path().join("project"));
    fs::create_dir(&project).unwrap();
    let transcript = directory.path().join("transcript.jsonl");
    fs::write(&transcript, input).unwrap();
    let lines = input.split(|byte| *byte == b'\n');
    let payloads: Vec<_> = lines.filter_map(|line| confined(line, &project, &transcript)).collect();
    let agent = payloads.first().and_then(|first| agent_named(first["agent"].as_str()?)).unwrap_or(Agent::Claude);
    let session_after = |payload: &Value| record(&home, agent, payload.to_string().as_bytes()).ok()?.session;
    let recorded: Vec<_> = payloads.iter().filter_map(session_after).collect();
    recorded.last().copied().inspect(|id| check_stored(&Store::open(home.store_dir()), *id)).is_some()
}

/// The payload, changed so that it names no file but `transcript` and those in `project`.
fn confined(line: &[u8], project: &Path, transcript: &Path) -> Option<Value> {
    let canonical = serde_json::from_slice::<Value>(line).ok()?.to_string();
    let mut payload: Map<String, Value> = serde_json::from_str(&canonical.replace('/', "_").replace("..", "_")).ok()?;
    payload.insert("cwd".into(), json!(project));
    for (id, path) in [("session_id", "transcript_path"), ("sessionId", "transcriptPath")] {
        payload.extend([(id.into(), json!("s")), (path.into(), json!(transcript))]);
    }
    Some(payload.into())
}

/// An empty store under `root`, for an empty project beside it.
pub(super) fn library_in(root: &Path) -> Library {
    let project = root.join("project");
    fs::create_dir(&project).unwrap();
    Library::new(Store::open(root.join("store")), Project::exactly_at(&project).unwrap(), project)
}

/// The same, with a short session that opens with `prompt`.
pub(super) fn imported(root: &Path, prompt: &str) -> Library {
    let session = include_str!("../seeds/importers/pi-tools.jsonl").replace(r#""Go""#, &json!(prompt).to_string());
    let (library, path) = (library_in(root), root.join("session.jsonl"));
    fs::write(&path, session.replace(r#""project""#, &json!(library.project.root).to_string())).unwrap();
    Importer::new(library.clone(), &[]).import(&path).unwrap();
    library
}
