//! Sandboxes for the binary that cargo built. Their methods are in `jar_testkit::Sandbox`.

pub(crate) use jar_runtime::platform::sandbox::is_available as can_confine;
use jar_testkit::{ModelServer, Sandbox};

/// A sandbox whose model URLs refuse connections.
pub(crate) fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_jar"))
}

/// A sandbox whose model URLs lead to `server`.
pub(crate) fn sandbox_with(server: &ModelServer) -> Sandbox {
    let mut sandbox = sandbox();
    sandbox.connect(server);
    // Otherwise every command would wait at a card.
    if !can_confine() {
        sandbox.jar(&["config", "set", "permissions.mode", "full"]).success();
    }
    sandbox
}

#[test]
fn programs_see_only_the_sandbox() {
    let server = ModelServer::start([]);
    let sandbox = sandbox_with(&server);
    let output = sandbox.start(&mut sandbox.program("env")).wait();
    output
        .success()
        .stdout_has(&format!("\nHOME={}\n", sandbox.home().display()))
        .stdout_has(&format!("JAR_HOME={}\n", sandbox.jar_home().display()))
        .stdout_has(&format!("ANTHROPIC_BASE_URL={}\n", server.url()))
        .stdout_has(&format!("OPENAI_BASE_URL={}\n", server.openai_url()));
    assert!(!output.stdout().contains("CARGO"), "inherited variables in {output}");
}

#[test]
fn git_commits_without_the_users_configuration() {
    let sandbox = sandbox();
    sandbox.write("src/a.txt", "a\n");
    sandbox.git(&["init"]);
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-m", "First"]);
    assert_eq!(sandbox.git(&["ls-tree", "-r", "--name-only", "main"]), "src/a.txt");
}
