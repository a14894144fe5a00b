//! The process that a recorded agent's hooks keep in a large project. The tests play Claude Code's part.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use jar_reducers::limits::MAX_RESIDENTS;
use jar_runtime::live::Recorder;
use jar_testkit::{ModelServer, Peer, Reply, Sandbox, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::sandbox::sandbox;

const KEY: &str = "dummy-key-0123456789abcdef";

/// A session whose id no other test has. It ends when this is dropped.
struct Agent<'a> {
    sandbox: &'a Sandbox,
    session: String,
    calls: usize,
}

fn project(files: usize) -> Sandbox {
    let sandbox = sandbox();
    for file in 0..files {
        sandbox.write(format!("src/{}/{file}", file % 10), "");
    }
    sandbox.git(&["init"]);
    sandbox.git(&["add", "-A"]);
    sandbox
}

fn large_project() -> Sandbox {
    project(580)
}

impl<'a> Agent<'a> {
    fn unprompted(sandbox: &'a Sandbox, name: &str) -> Self {
        Self { sandbox, session: format!("{name}{}", sandbox.root().file_name().unwrap().display()), calls: 0 }
    }

    fn new(sandbox: &'a Sandbox, name: &str) -> Self {
        let agent = Self::unprompted(sandbox, name);
        agent.hook("UserPromptSubmit", json!({"prompt": "go"}));
        agent
    }

    fn id(&self) -> String {
        Recorder::session_id(&format!("claude:{}", self.session)).to_string()
    }

    fn payload(&self, event: &str, mut payload: Value) -> String {
        payload["hook_event_name"] = event.into();
        payload["session_id"] = self.session.as_str().into();
        payload["cwd"] = json!(self.sandbox.project());
        payload.to_string()
    }

    fn hook(&self, event: &str, payload: Value) {
        self.sandbox.jar_with_stdin(&["hook", "claude"], self.payload(event, payload)).success();
    }

    fn next_call(&mut self, line: &str) -> Value {
        self.calls += 1;
        let id = format!("call{}", self.calls);
        json!({"tool_use_id": id, "tool_name": "Bash", "tool_input": {"command": line}, "tool_response": "done"})
    }

    fn sh(&self, line: &str) {
        self.sandbox.start(self.sandbox.program("sh").args(["-c", line])).wait().success();
    }

    /// `meanwhile` comes between the command and its second hook.
    fn call_with(&mut self, line: &str, meanwhile: impl FnOnce(&Self)) {
        let call = self.next_call(line);
        self.hook("PreToolUse", call.clone());
        self.sh(line);
        meanwhile(self);
        self.hook("PostToolUse", call);
    }

    fn call(&mut self, line: &str) {
        self.call_with(line, |_| {});
    }

    fn residents(&self) -> Vec<Pid> {
        let words = format!("\0--resident\0{}\0", self.id());
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let own = processes.filter(|process| {
            fs::read_to_string(process.path().join("cmdline")).is_ok_and(|line| line.contains(&words))
        });
        own.filter_map(|process| Pid::from_raw(process.file_name().to_str()?.parse().ok()?)).collect()
    }

    /// A hook that scans for itself replaces it. So while it stays the same, it took every snapshot.
    #[track_caller]
    fn resident(&self) -> Pid {
        wait_until(|| self.residents().len() == 1);
        self.residents()[0]
    }

    #[track_caller]
    fn wait_for_no_resident(&self) {
        wait_until(|| self.residents().is_empty());
    }

    fn socket(&self) -> PathBuf {
        self.sandbox.jar_home().join("cache/resident").join(self.id())
    }

    fn snapshots(&self) -> Vec<Value> {
        let mut events = self.sandbox.jar(&["replay", &self.id(), "--events"]).success().json_lines();
        assert_eq!(events.iter().filter(|event| event["kind"] == "tool_result").count(), self.calls);
        events.retain(|event| event["kind"] == "snapshot");
        assert_eq!(events.len(), 2 * self.calls);
        events
    }

    /// Call N made the Nth of these files, for certain.
    #[track_caller]
    fn assert_made(&self, files: &[&str]) {
        let snapshots = self.snapshots();
        assert_eq!(files.len(), self.calls);
        for (at, (pair, file)) in snapshots.chunks(2).zip(files).enumerate() {
            let changes: Vec<_> = pair[1]["changes"].as_array().unwrap().iter().map(|change| &change["path"]).collect();
            assert_eq!((json!(changes), &pair[1]["by"]), (json!([file]), &json!({"call": format!("call{}", at + 1)})));
        }
        self.sandbox.jar(&["verify", "--all"]).success();
    }
}

impl Drop for Agent<'_> {
    fn drop(&mut self) {
        for resident in self.residents() {
            _ = kill_process(resident, Signal::KILL);
        }
    }
}

fn descriptors(process: Pid) -> Vec<String> {
    let links = fs::read_dir(format!("/proc/{}/fd", process.as_raw_pid())).unwrap().flatten();
    links.filter_map(|link| Some(link.path().read_link().ok()?.display().to_string())).collect()
}

#[test]
fn a_resident_records_what_hooks_alone_would() {
    let sandbox = large_project();
    let mut kept = Agent::new(&sandbox, "kept");
    let mut alone = Agent::new(&sandbox, "alone");
    let lines = [
        "echo 1 > a",
        "mv src/3 moved && mkdir -p new/deep && echo 2 > new/deep/b",
        "echo 'new\n*.log' > .gitignore && echo 3 > c.log && echo 4 > new/deep/b",
        "chmod +x a && ln -s a link && rm -r src/4 && echo $OPENAI_API_KEY > leaked",
        "ln a ../outside",
        "echo 5 >> ../outside",
    ];
    let mut first = None;
    for line in lines {
        let call = kept.next_call(line);
        alone.calls += 1;
        for event in ["PreToolUse", "PostToolUse"] {
            kept.hook(event, call.clone());
            assert_eq!(kept.resident(), *first.get_or_insert(kept.resident()));
            // Its hook finds no resident.
            _ = fs::remove_file(alone.socket());
            alone.hook(event, call.clone());
            if event == "PreToolUse" {
                kept.sh(line);
            }
        }
    }
    let facts =
        |snapshot: &Value| ["tree", "private", "unseen", "changes", "by", "skipped"].map(|key| snapshot[key].clone());
    let [found, expected] = [&kept, &alone].map(|agent| Vec::from_iter(agent.snapshots().iter().map(facts)));
    assert_eq!(found, expected);
    assert_eq!(found[11][3][0]["path"], "a");
    assert!(descriptors(kept.resident()).iter().any(|target| target.contains("inotify")));
}

#[test]
fn a_resident_that_is_killed_or_stalls_loses_nothing_and_repeats_nothing() {
    let sandbox = large_project();
    let mut agent = Agent::new(&sandbox, "one");
    agent.call("touch a");
    agent.call_with("touch b", |agent| kill_process(agent.resident(), Signal::KILL).unwrap());
    let stalled = agent.resident();
    agent.call_with("touch c", |_| kill_process(stalled, Signal::STOP).unwrap());
    // It now finds a request that was given up.
    kill_process(stalled, Signal::CONT).unwrap();
    wait_until(|| !agent.residents().contains(&stalled));
    agent.call("touch d");
    agent.assert_made(&["a", "b", "c", "d"]);
}

#[test]
fn two_agents_share_a_project_and_each_resident_ends_with_its_session() {
    let sandbox = large_project();
    let [mut one, mut two] = ["one", "two"].map(|name| Agent::new(&sandbox, name));
    one.call("touch a");
    two.call("touch b");
    let residents = (one.resident(), two.resident());
    one.call("touch c");
    two.call("touch d");
    assert_eq!((one.resident(), two.resident()), residents);
    one.assert_made(&["a", "c"]);
    two.assert_made(&["b", "d"]);
    one.hook("SessionEnd", json!({}));
    one.wait_for_no_resident();
    assert_eq!(two.resident(), residents.1);
    fs::remove_dir_all(sandbox.project()).unwrap();
    two.wait_for_no_resident();
    assert!(!one.socket().exists() && !two.socket().exists());
}

#[test]
fn a_resident_is_in_nobodys_way_and_follows_what_others_do_to_the_store() {
    let sandbox = large_project();
    let mut agent = Agent::new(&sandbox, "one");
    agent.call("echo plum-pudding-1234 > a");
    let resident = agent.resident();
    sandbox.jar(&["redact", "--all", "--text", "plum-pudding-1234", "--yes"]).success();
    sandbox.jar(&["gc"]).success();
    wait_until(|| descriptors(resident).iter().all(|target| !target.ends_with("(deleted)")));
    agent.hook("Stop", json!({}));
    agent.hook("UserPromptSubmit", json!({"prompt": "more"}));
    agent.call("touch b");
    assert_eq!(agent.resident(), resident);
    agent.assert_made(&["a", "b"]);
    fs::remove_dir_all(sandbox.jar_home().join("cache/resident")).unwrap();
    agent.wait_for_no_resident();
}

#[test]
fn a_key_is_kept_out_whether_it_comes_with_the_settings_or_the_environment() {
    let mut sandbox = large_project();
    sandbox.set_env("OWN_KEY", KEY);
    let mut agent = Agent::new(&sandbox, "one");
    agent.call("touch a");
    let first = agent.resident();
    let settings = "[providers.own]\ndialect = 'chat'\nurl = 'http://127.0.0.1:9'\nkey_env = 'OWN_KEY'\n";
    sandbox.write(sandbox.jar_home().join("config.toml"), settings);
    agent.call(&format!("echo {KEY} > b"));
    assert_eq!(agent.resident(), first);

    let line = format!("echo other-{} > c", KEY.to_uppercase());
    let call = agent.next_call(&line);
    agent.hook("PreToolUse", call.clone());
    agent.sh(&line);
    let payload = sandbox.write(sandbox.tmp().join("payload"), agent.payload("PostToolUse", call));
    let mut hook = sandbox.command(&["hook", "claude"]);
    hook.env("GEMINI_API_KEY", KEY.to_uppercase()).stdin(fs::File::open(payload).unwrap());
    sandbox.start(&mut hook).wait().success();
    wait_until(|| !agent.residents().contains(&first));
    assert_ne!(agent.resident(), first);
    let snapshots = agent.snapshots();
    for (after, file) in [(&snapshots[3], "b"), (&snapshots[5], "c")] {
        assert_eq!((&after["changes"], &after["private_changes"]), (&json!([]), &json!([file])));
    }
}

#[test]
fn a_resident_holds_no_pipe_and_answers_only_who_can_write_to_the_store() {
    let sandbox = large_project();
    let mut agent = Agent::new(&sandbox, "one");
    let call = agent.next_call("true");
    let payload = sandbox.write(sandbox.tmp().join("payload"), agent.payload("PreToolUse", call.clone()));
    // `cat` ends only when nothing holds the pipe, under any number.
    agent.sh(&format!("'{}' hook claude < '{}' 2>&1 7>&1 | cat", env!("CARGO_BIN_EXE_jar"), payload.display()));
    let resident = agent.resident();
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&agent.socket()), mode(agent.socket().parent().unwrap())), (0o600, 0o700));

    let payload = rmpv::Value::Binary(agent.payload("PostToolUse", call.clone()).into_bytes());
    let mut request = Vec::new();
    rmpv::encode::write_value(&mut request, &vec![rmpv::Value::Map(Vec::new()), payload].into()).unwrap();
    for length in [request.len(), usize::MAX] {
        let (mut stream, mut answer) = (UnixStream::connect(agent.socket()).unwrap(), Vec::new());
        stream.write_all(&[&length.to_ne_bytes(), &request[..]].concat()).unwrap();
        _ = stream.read_to_end(&mut answer);
        assert!(answer.iter().all(|byte| *byte == 0), "it answered");
    }
    agent.hook("PostToolUse", call);
    assert_eq!((agent.resident(), agent.snapshots().len()), (resident, 2));
}

#[test]
fn there_is_none_in_a_small_project_or_against_the_settings() {
    let small = project(20);
    let mut agent = Agent::new(&small, "one");
    agent.call("touch a");
    assert!(agent.residents().is_empty() && !agent.socket().exists());

    let large = large_project();
    let mut agent = Agent::new(&large, "one");
    agent.call("touch a");
    agent.resident();
    large.write(large.jar_home().join("config.toml"), "snapshots.resident = false");
    agent.call("touch b");
    agent.wait_for_no_resident();
    agent.assert_made(&["a", "b"]);
}

#[test]
fn a_hook_that_cannot_make_a_socket_works_alone() {
    let sandbox = large_project();
    let mut agent = Agent::new(&sandbox, "one");
    sandbox.write(agent.socket().parent().unwrap(), "in the way");
    agent.call("touch a");
    assert!(agent.residents().is_empty());
    agent.assert_made(&["a"]);
}

#[test]
fn the_resident_that_was_used_longest_ago_makes_room() {
    let sandbox = large_project();
    let mut oldest = Agent::new(&sandbox, "oldest");
    oldest.call("touch a");
    oldest.resident();
    let mut newest = Agent::new(&sandbox, "newest");
    for other in 1..MAX_RESIDENTS {
        sandbox.write(oldest.socket().with_file_name(format!("{other}.ticket")), "");
    }
    newest.call("touch b");
    oldest.wait_for_no_resident();
    assert!(newest.socket().exists());
}

#[test]
fn jar_record_leaves_no_resident_and_its_store_may_lie_deep() {
    let mut sandbox = large_project();
    sandbox.set_env("JAR_HOME", sandbox.root().join("deep".repeat(30)));
    let mut agent = Agent::unprompted(&sandbox, "one");
    let call = agent.next_call("touch a");
    let [before, after] = ["PreToolUse", "PostToolUse"].map(|event| {
        format!("echo '{}' | '{}' hook claude", agent.payload(event, call.clone()), env!("CARGO_BIN_EXE_jar"))
    });
    let script = format!("#!/bin/sh\n{before}\ntouch a\n{after}\nls -1 $JAR_HOME/cache/resident\n");
    let (script, program) = (sandbox.write(sandbox.tmp().join("script"), script), sandbox.tmp().join("claude"));
    assert!(sandbox.program("install").arg(script).arg(&program).status().unwrap().success());
    sandbox.jar(&["record", "--", program.to_str().unwrap()]).success().stdout_has(&format!("{}\n", agent.id()));
    agent.wait_for_no_resident();
    agent.assert_made(&["a"]);
}

/// It would be replaced at each call if the agent gave its hooks another environment each time.
#[test]
fn a_real_agent_keeps_one_resident() {
    for peer in Peer::ALL {
        let mut sandbox = large_project();
        let line = format!("ls -1i '{}' >> seen", sandbox.jar_home().join("cache/resident").display());
        let model = ModelServer::start([peer.shell(&line), peer.shell(&line), Reply::text("Done.")]);
        let Some(_installed) = peer.install(&mut sandbox, &model) else { return };
        let ran = sandbox.jar(&[vec!["record", "--"], peer.headless("look")].concat());
        assert!(!ran.success().stderr().contains("gap"), "{ran}");
        let seen = sandbox.read("seen");
        let sockets: Vec<_> = seen.lines().filter(|line| !line.ends_with(".ticket")).collect();
        assert!(sockets.len() == 2 && sockets[0] == sockets[1], "{}: {seen}", peer.name());
        assert_eq!(sandbox.jar_home().join("cache/resident").read_dir().unwrap().count(), 0);
    }
}
