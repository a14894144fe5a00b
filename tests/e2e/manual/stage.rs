//! A project with all the sessions and files that the manual's examples name.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use jar_testkit::{Dialect, ModelServer, Output, Reply, Sandbox};
use serde_json::json;

use crate::recording::{Recording, bash, done};
use crate::sandbox::sandbox_with;

const PI_SESSION: &str = r#"{"type":"session","version":3,"id":"tour","timestamp":"2026-01-01T00:00:00Z","cwd":"CWD"}
{"type":"message","id":"a","parentId":null,"timestamp":"2026-01-01T00:00:01Z","message":{"role":"user","content":"Why the flaky timeout?"}}
"#;

pub(super) fn put_jar_on_path(sandbox: &mut Sandbox) {
    let bin = sandbox.root().join("bin");
    fs::create_dir(&bin).and_then(|()| symlink(env!("CARGO_BIN_EXE_jar"), bin.join("jar"))).unwrap();
    sandbox.set_env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
}

impl Recording {
    /// A git project whose `test.sh` passes, with `jar` on PATH and a model that is done unless it has a script.
    pub(super) fn for_a_reader() -> Self {
        let server = ModelServer::with(|_| done());
        let mut jar = Self { sandbox: sandbox_with(&server), server, dialect: Dialect::Messages };
        put_jar_on_path(&mut jar.sandbox);
        let model = jar.dialect.model_spec();
        for (key, value) in [("roles.default", model), ("suggest.enabled", "false"), ("setup.local_urls", "[]")] {
            jar.jar(&["config", "set", key, value]).success();
        }
        let history = PI_SESSION.replace("CWD", &jar.project().to_string_lossy());
        jar.write(jar.home().join(".pi/agent/sessions/project/old.jsonl"), &history);
        // Files are told apart by their content.
        jar.write(jar.home().join(".claude/projects/project/old.jsonl"), history.replace("tour", "other"));
        jar.write("test.sh", "! grep -r BUG src\n");
        jar.write("src/stats.py", "pass\n".repeat(20));
        jar.write("docs/index.md", "Stats.\n");
        for args in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
            jar.git(args);
        }
        jar
    }

    /// Adds bundles, a commit with a trailer, and two sessions. The newer has over 40 events and breaks the test.
    pub(super) fn with_history(self) -> Self {
        self.play(&["check it"], [bash("sh test.sh"), done()]).success();
        for bundle in ["fixtures/first.replay", "fix.replay", "bug.replay", "old.replay"] {
            self.jar(&["export", "1", "-o", bundle]).success();
        }
        self.git(&["commit", "--allow-empty", "-m", &format!("Check\n\nJar-Session: {}@1", self.id())]);
        let write = |path, content| Reply::calling("write", json!({"path": path, "content": content}));
        let calls = ["src/a.py", "src/b.py", "src/c.py", "src/d.py", "src/e.py"].map(|path| write(path, "pass\n"));
        self.play(&["extend it"], calls.into_iter().chain([bash("echo BUG >> src/stats.py"), done()])).success();
        self.write("docs/index.md", "Stats, and more.\n");
        self
    }

    /// `line` as a shell runs it.
    pub(super) fn typed(&self, line: &str) -> Command {
        let mut shell = self.program("bash");
        shell.args(["-c", line]);
        shell
    }

    pub(super) fn enter(&self, line: &str) -> Output {
        self.start(&mut self.typed(line)).wait()
    }

    /// Keeps the directories as they are, for `reset`. Sessions hold absolute paths, so a copy could not be used.
    pub(super) fn save(&self) {
        self.enter("cd .. && mkdir saved && cp -a home jar-home project saved").success();
    }

    pub(super) fn reset(&self) {
        self.server.forget_replies();
        self.enter("cd .. && rm -rf home jar-home project sessions && cp -a saved/* .").success();
    }
}
