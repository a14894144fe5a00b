//! A sandbox with a scripted model, and ways to look at what jar recorded in it.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use jar_testkit::{Dialect, ModelServer, Output, Reply, Running, Sandbox, wait_until};
use serde_json::{Value, json};

use crate::sandbox::sandbox_with;

/// Printed by [`Recording::start_long_command`], and not part of the command's own text.
pub(crate) const PARTIAL_OUTPUT: &str = "step 42";

pub(crate) struct Recording {
    pub sandbox: Sandbox,
    pub server: ModelServer,
    pub dialect: Dialect,
}

impl Deref for Recording {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Recording {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

pub(crate) fn bash(command: &str) -> Reply {
    Reply::calling("bash", json!({"command": command}))
}

pub(crate) fn read(path: &str) -> Reply {
    Reply::calling("read", json!({"path": path}))
}

/// It ends a headless run with exit code 4, in plan mode too.
pub(crate) fn question() -> Reply {
    Reply::calling("ask", json!({"questions": [{"question": "Go on?"}]}))
}

pub(crate) fn done() -> Reply {
    Reply::text("Done.")
}

impl Recording {
    pub(crate) fn new() -> Self {
        Self::speaking(Dialect::Messages)
    }

    pub(crate) fn speaking(dialect: Dialect) -> Self {
        let server = ModelServer::start([]);
        Self { sandbox: sandbox_with(&server), server, dialect }
    }

    pub(crate) fn in_each_dialect() -> impl Iterator<Item = Self> {
        Dialect::ALL.into_iter().map(Self::speaking)
    }

    /// One with a finished session of a prompt and an answer.
    pub(crate) fn with_a_session() -> Self {
        let recording = Self::new();
        recording.play(&["first prompt"], [done()]).success();
        recording
    }

    /// Starts `jar run` with `args`, against these replies.
    pub(crate) fn begin(&self, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> Running {
        self.server.push(replies);
        self.spawn(&[&["run", "--model", self.dialect.model_spec()], args].concat())
    }

    #[track_caller]
    pub(crate) fn play(&self, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> Output {
        self.begin(args, replies).wait()
    }

    /// Continues the newest session with its own model, which must succeed.
    #[track_caller]
    pub(crate) fn resume(&self, args: &[&str]) {
        self.server.push([done()]);
        self.jar(&[&["run", "--resume", "1"], args].concat()).success();
    }

    /// Starts three calls, and returns once the second has printed and hangs with a child in the background.
    /// Beside jar comes a program that exits when all of that call's processes have.
    pub(crate) fn start_long_command(&self) -> (Running, Running) {
        let pipe = self.tmp().join("held");
        self.start(self.program("mkfifo").arg(&pipe)).wait().success();
        let watcher = self.start(self.program("cat").arg(&pipe));
        let long = format!("exec 3>'{}'; echo second >> calls; sleep 300 & echo step $((6*7)); wait", pipe.display());
        let calls = bash("echo first >> calls")
            .call("bash", json!({"command": long}))
            .call("bash", json!({"command": "echo third >> calls"}));
        let jar = self.begin(&["build it"], [calls]);
        self.wait_until_stored(PARTIAL_OUTPUT);
        (jar, watcher)
    }

    /// Whether a file of the store holds `text`, uncompressed.
    pub(crate) fn stores(&self, text: &str) -> bool {
        let holds = |path: &PathBuf| fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text));
        paths_under(&self.jar_home()).iter().any(holds)
    }

    #[track_caller]
    pub(crate) fn wait_until_stored(&self, text: &str) {
        wait_until(|| self.stores(text));
    }

    #[track_caller]
    pub(crate) fn sessions(&self) -> Vec<Value> {
        serde_json::from_value(self.jar(&["sessions", "--json"]).success().json()).unwrap()
    }

    /// The id of the newest session, which the other methods look at.
    #[track_caller]
    pub(crate) fn id(&self) -> String {
        self.sessions()[0]["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn log(&self) -> PathBuf {
        self.sessions()[0]["log"].as_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn state(&self) -> Value {
        self.jar(&["replay", "1", "--state"]).success().json()
    }

    #[track_caller]
    pub(crate) fn events(&self) -> Vec<Value> {
        self.jar(&["replay", "1", "--events"]).success().json_lines()
    }

    /// One field of each event of `kind`.
    #[track_caller]
    pub(crate) fn fields(&self, kind: &str, field: &str) -> Vec<Value> {
        self.events().iter().filter(|event| event["kind"] == kind).map(|event| event[field].clone()).collect()
    }

    /// The server accepted every request, and the session is intact, checks, and rebuilds each byte for byte.
    #[track_caller]
    pub(crate) fn assert_replays_exactly(&self) {
        self.server.assert_no_rejections();
        self.jar(&["verify", "--all"]).success();
        self.jar(&["replay", "1", "--check"]).success();
        assert_eq!(self.state()["anomalies"], json!([]));
        let (seqs, received) = (self.fields("model_request", "seq"), self.server.received());
        assert_eq!(seqs.len(), received.len());
        for (seq, received) in seqs.iter().zip(received) {
            let rebuilt = self.jar(&["replay", &format!("1@{seq}"), "--request"]);
            assert!(
                rebuilt.success().stdout == received.body,
                "{rebuilt}\n{}",
                String::from_utf8_lossy(&received.body)
            );
        }
    }
}

/// Every file and directory below `directory`.
pub(crate) fn paths_under(directory: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    children.flat_map(|child| paths_under(&child).into_iter().chain([child])).collect()
}
