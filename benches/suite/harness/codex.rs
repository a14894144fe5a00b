//! Codex as a baseline, in a sandbox's home and against the loopback server.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jar_testkit::{Dialect, ModelServer, Sandbox};

const PATH_VARIABLE: &str = "JAR_BENCH_CODEX";

/// Turns off all that would reach for the network or leave a process behind.
const SETTINGS: &str = r#"
model_provider = "loopback"
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
web_search = "disabled"
analytics = { enabled = false }
feedback = { enabled = false }
features = { plugins = false, apps = false, daemon_auto_start = false }

[model_providers.loopback]
name = "loopback"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"#;

pub(crate) struct Codex {
    binary: PathBuf,
}

impl Codex {
    /// The binary that the environment names, or the reason why there is none.
    pub(crate) fn locate() -> Result<Self, String> {
        let named = std::env::var_os(PATH_VARIABLE).ok_or(format!("set {PATH_VARIABLE}"))?;
        let binary = std::fs::canonicalize(named).map_err(|error| format!("{PATH_VARIABLE}: {error}"))?;
        Ok(Self { binary })
    }

    /// From starting `codex exec` with `args` until its first request arrives.
    ///
    /// The server refuses that request, which ends the run.
    pub(crate) fn time_to_first_request(&self, sandbox: &mut Sandbox, args: &[&str]) -> Duration {
        let server = ModelServer::start([]);
        sandbox.connect(&server);
        let settings = format!("{SETTINGS}base_url = \"{}\"\n", server.openai_url());
        sandbox.write(sandbox.home().join(".codex/config.toml"), settings);
        let mut command = sandbox.program(&self.binary);
        command.args(["exec", "--json"]).args(args);
        let started = Instant::now();
        let output = sandbox.start(&mut command).wait();
        let request = server.received().into_iter().find(|request| request.path == Dialect::Responses.path());
        request.unwrap_or_else(|| panic!("Codex made no request: {}", output.stderr())).arrived - started
    }
}
