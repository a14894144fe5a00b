//! What earlier releases stored, under tests/frozen. Every build must verify, fold, check and resume it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use jar_events::Event;
use jar_hash::Hash;
use jar_testkit::{Dialect, ModelServer, Sandbox, sized};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ci::assert_checked_or_imported;
use crate::recording::{done, paths_under};
use crate::repository::root;
use crate::sandbox::sandbox_with;

/// Each folder, and the digest of its files. A line may be added, and never changed.
const FROZEN: [(&str, &str); 4] = [
    ("format-1", "536c79172022b7363f727847d36d6c11887c51b7512076f7edabe4e182bc86e4"),
    ("format-1-repairs", "592d63799aa318a65033182373c43d61f7b5067f8035078c6e6b7d34312a106b"),
    ("format-1-hooks", "e21b6cd68808ecc903670592962a18ea311623743ce5a5b341c2fc85c4948a35"),
    ("format-2", "af853f91c6378ec2626520cd6e3f51abdbb7e2e640f1b7d69657e12c2d20ed3b"),
];

#[derive(Deserialize)]
struct Expected {
    kinds: BTreeMap<String, KnownEvent>,
    sessions: BTreeMap<String, KnownSession>,
}

#[derive(Deserialize)]
struct KnownEvent {
    session: String,
    seq: u64,
    hash: String,
    state_hash: String,
}

#[derive(Deserialize)]
struct KnownSession {
    #[serde(flatten)]
    listed: Listed,
    state: Value,
    /// The blake3 of its last request, if it made one that can be rebuilt.
    request: Option<String>,
}

/// What `jar sessions` says of its header and marks.
#[derive(Debug, PartialEq, Deserialize)]
struct Listed {
    name: Option<String>,
    archived: bool,
    parent: Option<String>,
    owner: Option<String>,
}

/// A copy of one folder to work on.
struct Thawed {
    name: &'static str,
    expected: Expected,
    sandbox: Sandbox,
    server: ModelServer,
}

fn folder(name: &str) -> PathBuf {
    root().join("tests/frozen").join(name)
}

fn files_under(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = paths_under(directory).into_iter().filter(|path| path.is_file());
    files.map(|path| (path.strip_prefix(directory).unwrap().to_owned(), fs::read(&path).unwrap())).collect()
}

pub(crate) fn copy_store(name: &str, sandbox: &Sandbox) {
    for (path, bytes) in files_under(&folder(name).join("store")) {
        sandbox.write(sandbox.jar_home().join(path), bytes);
    }
}

/// Where `found` lacks something of `expected`. Further keys are allowed.
fn first_difference(expected: &Value, found: &Value) -> Option<String> {
    let at = |key: &dyn ToString, rest: String| format!("/{}{rest}", key.to_string());
    match (expected, found) {
        (Value::Object(expected), Value::Object(found)) => expected.iter().find_map(|(key, value)| {
            found.get(key).map_or(Some(" is missing".into()), |it| first_difference(value, it)).map(|it| at(key, it))
        }),
        (Value::Array(expected), Value::Array(found)) if expected.len() == found.len() => {
            (0..found.len()).find_map(|index| Some(at(&index, first_difference(&expected[index], &found[index])?)))
        }
        _ => (expected != found).then(|| format!(" was {expected}, and is {found}")),
    }
}

impl Thawed {
    fn each() -> impl Iterator<Item = Self> {
        FROZEN.into_iter().map(|(name, _)| {
            let (folder, server) = (folder(name), ModelServer::with(|_| done()));
            let expected = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
            Self { name, expected, sandbox: sandbox_with(&server), server }
        })
    }

    fn with_its_store(self) -> Self {
        copy_store(self.name, &self.sandbox);
        self
    }

    /// The sessions that are no workers, each of which has a bundle.
    fn leading_sessions(&self) -> impl Iterator<Item = (&str, &KnownSession)> {
        let sessions = self.expected.sessions.iter().map(|(id, known)| (id.as_str(), known));
        sessions.filter(|(_, known)| known.listed.owner.is_none())
    }

    /// One of three shares of those, so that a quick run has each session in one test. A small folder is taken whole.
    fn share(&self, number: usize) -> impl Iterator<Item = (&str, &KnownSession)> {
        let (skipped, step) = if self.expected.sessions.len() > 20 { sized((number, 3), (0, 1)) } else { (0, 1) };
        self.leading_sessions().skip(skipped).step_by(step)
    }

    fn bundle(&self, id: &str) -> String {
        folder(self.name).join(format!("bundles/{id}.replay")).to_str().unwrap().to_owned()
    }

    fn state(&self, reference: &str) -> Value {
        self.sandbox.jar(&["replay", reference, "--state"]).success().json()
    }

    fn check(&self, reference: &str) {
        assert_checked_or_imported(&self.sandbox.jar(&["replay", reference, "--check", "--allow-redacted"]));
    }

    /// `reference` holds the session `id` as it was frozen.
    fn assert_reads_as(&self, reference: &str, id: &str) {
        let known = &self.expected.sessions[id];
        self.sandbox.jar(&["verify", reference]).success();
        assert_eq!(first_difference(&known.state, &self.state(reference)), None, "the state of {reference}");
        self.check(reference);
        if let Some(request) = &known.request {
            let rebuilt = self.sandbox.jar(&["replay", reference, "--request"]);
            assert_eq!(&Hash::of(&rebuilt.success().stdout).to_string(), request, "the last request of {reference}");
        }
        let events = self.sandbox.jar(&["replay", reference, "--events"]).success().json_lines();
        for (kind, known) in self.expected.kinds.iter().filter(|(_, known)| known.session == id) {
            let event = &events[known.seq as usize - 1];
            assert_eq!([&event["kind"], &event["hash"]], [kind, &known.hash]);
            assert_eq!(self.state(&format!("{reference}@{}", known.seq))["state_hash"], known.state_hash, "{kind}");
        }
    }

    fn assert_resumes(&self, id: &str, known: &KnownSession) {
        let (requests, frozen_seq) = (self.server.received().len(), &known.state["seq"]);
        let ran = self.sandbox.run(Dialect::Messages, &["--resume", id, "Carry on from here."]);
        ran.success();
        let sent = self.server.requests().split_off(requests);
        assert!(sent.iter().any(|request| request.contains("Carry on from here.")), "{id}: {ran}");
        self.server.assert_no_rejections();
        self.check(id);
        assert_eq!(self.state(&format!("{id}@{frozen_seq}"))["state_hash"], known.state["state_hash"]);
    }
}

#[test]
fn no_frozen_file_has_changed() {
    for (name, digest) in FROZEN {
        let line = |(path, bytes): (PathBuf, Vec<u8>)| format!("{} {}\n", Hash::of(&bytes), path.display());
        let listing: String = files_under(&folder(name)).into_iter().map(line).collect();
        assert_eq!(Hash::of(listing.as_bytes()).to_string(), digest, "restore tests/frozen/{name} from git");
    }
}

#[test]
fn every_event_kind_is_frozen() {
    let frozen: BTreeSet<_> = Thawed::each().flat_map(|thawed| thawed.expected.kinds.into_keys()).collect();
    let known: BTreeSet<_> = Event::KINDS.iter().map(|kind| (*kind).to_owned()).collect();
    assert_eq!(Vec::from_iter(frozen.symmetric_difference(&known)), [""; 0], "see tests/frozen/README.md");
}

#[test]
fn a_frozen_store_verifies_folds_and_checks() {
    for thawed in Thawed::each().map(Thawed::with_its_store) {
        thawed.sandbox.jar(&["verify", "--all"]).success();
        let rows = thawed.sandbox.jar(&["sessions", "--all", "--json"]).success().json();
        for (id, known) in &thawed.expected.sessions {
            let row = rows.as_array().unwrap().iter().find(|row| row["id"] == *id).expect("it is listed");
            assert_eq!(Listed::deserialize(row).unwrap(), known.listed);
            thawed.assert_reads_as(id, id);
        }
    }
}

#[test]
fn a_frozen_store_resumes_and_outlives_a_collection() {
    for thawed in Thawed::each().map(Thawed::with_its_store) {
        thawed.share(0).for_each(|(id, known)| thawed.assert_resumes(id, known));
        thawed.sandbox.jar(&["gc"]).success();
        thawed.sandbox.jar(&["verify", "--all"]).success();
    }
}

#[test]
fn frozen_bundles_verify_fold_and_check() {
    for thawed in Thawed::each() {
        thawed.share(1).for_each(|(id, _)| thawed.assert_reads_as(&thawed.bundle(id), id));
    }
}

#[test]
fn frozen_bundles_import_and_resume() {
    for thawed in Thawed::each() {
        for (id, known) in thawed.share(2) {
            let report = thawed.sandbox.jar(&["import", "--json", &thawed.bundle(id)]).success().json();
            thawed.assert_resumes(report["sessions"][0].as_str().unwrap(), known);
        }
        thawed.sandbox.jar(&["verify", "--all"]).success();
    }
}

#[test]
fn a_state_may_gain_keys_and_nothing_else() {
    let differs = |found| first_difference(&json!({"a": [{"b": null}]}), &found);
    assert_eq!(differs(json!({"a": [{"b": null, "new": 1}], "new": 1})), None);
    assert_eq!(differs(json!({"a": [{"b": 1}]})).unwrap(), "/a/0/b was null, and is 1");
    assert_eq!(differs(json!({"a": [{}]})).unwrap(), "/a/0/b is missing");
    assert!(differs(json!({"a": []})).is_some());
}

/// The files of the session `chunks`, which are large enough to be stored in pieces.
fn assert_has_the_chunked_files(sandbox: &Sandbox, reference: &str) {
    let directory = tempfile::tempdir_in(sandbox.tmp()).unwrap();
    sandbox.jar(&["restore", reference, "--into", directory.path().to_str().unwrap()]).success();
    let rows: String = (1..=30_000).map(|number| format!("row {number} of the table\n")).collect();
    let mut expected = BTreeMap::from([("table.txt".into(), rows.replace("row 15000 ", "changed row ").into_bytes())]);
    for number in 1..=300 {
        let text = if number == 150 { "changed\n" } else { "same\n" };
        expected.insert(PathBuf::from(format!("wide/file-{number}.txt")), text.into());
    }
    assert!(files_under(directory.path()) == expected, "the files of {reference}");
}

#[test]
fn frozen_chunks_give_their_files_from_a_store_and_from_a_remote() {
    let thawed = || Thawed::each().find(|thawed| thawed.name == "format-2").unwrap();
    let (stored, pulling) = (thawed().with_its_store(), thawed());
    let is_chunked = |(_, known): &(&str, &KnownSession)| known.listed.name.as_deref() == Some("chunks");
    let (id, _) = stored.leading_sessions().find(is_chunked).unwrap();
    assert_has_the_chunked_files(&stored.sandbox, id);

    let remote = pulling.sandbox.tmp().join("remote");
    for (path, bytes) in files_under(&folder("format-2").join("remote")) {
        pulling.sandbox.write(remote.join(path), bytes);
    }
    pulling.sandbox.jar(&["pull", remote.to_str().unwrap()]).success();
    pulling.sandbox.jar(&["verify", "--all"]).success();
    assert_eq!(pulling.state(id)["state_hash"], pulling.expected.sessions[id].state["state_hash"]);
    assert_has_the_chunked_files(&pulling.sandbox, id);
}
