//! `jar config`, `jar trust`, and what every command shares.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jar_events::settings::{Settings, Spec, Trust};
use jar_testkit::Sandbox;
use serde_json::json;

use crate::sandbox::sandbox;

const PROJECT_FILE: &str = ".jar/config.toml";
const BUDGET: &str = "pair.review_budget";

fn get(sandbox: &Sandbox, key: &str) -> String {
    sandbox.jar(&["config", "get", key]).success().stdout().trim_end().to_owned()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn values_are_set_layered_listed_and_reset() {
    let sandbox = sandbox();
    assert_eq!(get(&sandbox, BUDGET), "200");
    assert!(!sandbox.jar_home().exists(), "reading settings creates nothing");

    sandbox.jar(&["config", "set", BUDGET, "300"]).success();
    assert_eq!((mode(&sandbox.jar_home()), mode(&sandbox.jar_home().join("config.toml"))), (0o700, 0o600));
    sandbox.jar(&["config", "set", "--project", BUDGET, "400"]).success();
    assert_eq!(sandbox.read(PROJECT_FILE), "[pair]\nreview_budget = 400\n");
    sandbox.jar(&["config", "set", BUDGET, "350"]).success().stderr_has("still applies");
    sandbox.jar(&["config", "get", "--global", BUDGET]).stdout_has("350");
    sandbox.jar(&["--set", "pair.review_budget=500", "config", "get", BUDGET]).stdout_has("500");
    let listing = sandbox.jar(&["config", "--json"]).json();
    assert!(listing.as_array().unwrap().contains(&json!({"key": BUDGET, "value": 400, "origin": "project"})));

    sandbox.jar(&["config", "reset", "--project", BUDGET]).success();
    assert_eq!(get(&sandbox, BUDGET), "350");
}

#[test]
fn lists_take_additions_and_removals() {
    let sandbox = sandbox();
    sandbox.jar(&["config", "add", "tools.enabled", "read,grep", "ls", "read"]).success();
    sandbox.jar(&["config", "remove", "tools.enabled", "grep"]).success();
    assert_eq!(sandbox.jar(&["config", "get", "tools.enabled", "--json"]).json(), json!(["read", "ls"]));
    sandbox.jar(&["config", "remove", "tools.enabled", "grep"]).exits(2).stderr_has("`grep` is not in");
    sandbox.jar(&["config", "add", BUDGET, "1"]).exits(2).stderr_has("not a list");
}

#[test]
fn an_inherited_list_is_copied_once_and_that_is_said() {
    let sandbox = sandbox();
    let edit = |line: &str| sandbox.jar(&Vec::from_iter(["config"].into_iter().chain(line.split(' '))));
    edit("add models.cycle plan").success().stderr_has("the default list was copied");
    edit("remove --project models.cycle smol").success().stderr_has("your global list was copied");
    assert_eq!(edit("get models.cycle --json").json(), json!(["default", "slow", "plan"]));
    edit("remove --project models.priority azure").success().stderr_has("the default list was copied");
    for line in ["add models.cycle task", "add permissions.deny Read(a)", "add --project permissions.deny Read(b)"] {
        assert!(!edit(line).success().stderr().contains("copied"), "{line}");
    }
}

#[test]
fn wrong_usage_exits_2_and_writes_nothing() {
    let sandbox = sandbox();
    sandbox.jar(&["config", "set", BUDGET, "-5"]).exits(2).stderr_has("from 40 to 100000").stderr_has("hint:");
    sandbox.jar(&["config", "set", "pair.reviw_budget", "50"]).exits(2).stderr_has("did you mean `pair.review_budget`");
    sandbox.jar(&["config", "reset", "--project", "zebra"]).exits(2).stderr_has("unknown setting");
    sandbox.jar(&["config", "path", "--set", "nonsense"]).exits(2).stderr_has("KEY=VALUE");
    sandbox.jar(&["-C", "absent", "config"]).exits(2).stderr_has("cannot work in absent");
    assert!(!sandbox.jar_home().exists() && !sandbox.exists(PROJECT_FILE));
}

#[test]
fn a_broken_file_is_named_and_the_hint_repairs_it() {
    let sandbox = sandbox();
    for text in ["# mine\n[pair\n", "[pair]\nreview_budget = 1\n", "\npair = 1\n"] {
        sandbox.write(PROJECT_FILE, text);
        let stderr = sandbox.jar(&["config"]).exits(2).stderr_has(".jar/config.toml, line 2").stderr();
        let hinted = stderr.split("`jar ").nth(1).and_then(|rest| rest.split('`').next()).unwrap();
        sandbox.jar(&hinted.split(' ').collect::<Vec<_>>()).success();
        assert_eq!(get(&sandbox, BUDGET), "200");
    }
    let files = std::fs::read_dir(sandbox.path(".jar")).unwrap().map(|entry| entry.unwrap().path());
    let backups = files.filter(|path| !path.ends_with("config.toml")).map(|path| sandbox.read(path));
    assert_eq!(backups.collect::<Vec<_>>(), ["# mine\n[pair\n"]);
}

#[test]
fn a_subdirectory_uses_the_settings_of_its_repository() {
    let sandbox = sandbox();
    sandbox.git(&["init"]);
    sandbox.write(PROJECT_FILE, "pair.review_budget = 77");
    sandbox.write("src/deep/a.txt", "");
    sandbox.jar(&["config", "get", BUDGET, "-C", "src/deep"]).stdout_has("77");
}

#[test]
fn guarded_settings_wait_for_trust() {
    let (sandbox, key) = (sandbox(), "providers.local.key_command");
    sandbox.write(PROJECT_FILE, "pair.review_budget = 77\nproviders.local.key_command = 'echo one'\n");
    sandbox.jar(&["config", "get", BUDGET]).stdout_has("77").stderr_has(key).stderr_has("jar trust");
    sandbox.jar(&["trust", "--show"]).success().stdout_has("echo one");
    sandbox.jar(&["config", "get", key]).exits(1);

    sandbox.jar(&["trust"]).success().stdout_has("echo one");
    assert_eq!(mode(&sandbox.jar_home().join("trust")), 0o700);
    sandbox.jar(&["config", "set", "--project", BUDGET, "78"]).success();
    assert_eq!(get(&sandbox, key), "echo one");

    sandbox.write("../copy/.jar/config.toml", sandbox.read(PROJECT_FILE));
    sandbox.jar(&["-C", "../copy", "config", "get", key]).exits(1);
    sandbox.jar(&["config", "set", "--project", key, "echo two"]).success().stderr_has("jar trust");
    sandbox.jar(&["config", "get", key]).exits(1);
    sandbox.jar(&["trust"]).success();
    sandbox.jar(&["trust", "--revoke"]).success();
    sandbox.jar(&["config", "get", key]).exits(1);
}

#[test]
fn listings_show_no_credential_and_no_escape_sequence() {
    let sandbox = sandbox();
    let provider = "[providers.a]\nurl = 'http://me:hunter2@127.0.0.1'\nheaders.Authorization = 'Bearer hunter2'";
    sandbox.write(PROJECT_FILE, format!("roles.x = \"\\u001b[2J\"\n\"\\u001b[1m\" = 1\n{provider}"));
    let commands =
        "trust|config|config --json|config --project|config get providers|config set providers.b.headers.K hunter2";
    for command in commands.split('|') {
        let output = sandbox.jar(&command.split(' ').collect::<Vec<_>>());
        let printed = output.success().stdout() + &output.stderr();
        assert!(printed.contains("(hidden)") && !printed.contains("hunter2") && !printed.contains('\x1b'), "{output}");
    }
}

#[test]
fn without_jar_home_the_platforms_directory_is_used() {
    let mut sandbox = sandbox();
    sandbox.remove_env("JAR_HOME");
    let path = sandbox.home().join(".config/jar/config.toml");
    sandbox.jar(&["config", "path"]).stdout_has(path.to_str().unwrap());
}

#[test]
fn colour_is_off_in_a_pipe_unless_asked_for() {
    let sandbox = sandbox();
    assert!(!sandbox.jar(&["config"]).success().stdout().contains('\x1b'));
    sandbox.jar(&["config", "--color", "always"]).stdout_has("\x1b[1m");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let sandbox = sandbox();
    sandbox.jar(&["completions", "bash"]).success().stdout_has("trust");
    for args in [&["config"][..], &["config", "--json"], &["completions", "zsh"], &["--help"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = sandbox.command(args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{args:?}");
    }
}

fn table_row(spec: &Spec) -> String {
    let default = Settings::default().get(&spec.pattern()).map(|value| format!("`{value}`")).unwrap_or_default();
    let trust = match spec.trust {
        Trust::Never => "",
        Trust::Always => "always",
        Trust::IfLoosens(_) => "to loosen",
    };
    let recorded = if spec.recorded { "yes" } else { "" };
    format!("| `{}` | {default} | {} | {} | {trust} | {recorded} |\n", spec.pattern(), spec.doc, spec.kind)
}

#[test]
fn the_manual_lists_the_current_schema() {
    const HEADER: &str = "| Key | Default | Meaning | Allowed | Needs trust | Recorded |\n|---|---|---|---|---|---|\n";
    assert_page_ends_with("docs/reference/settings.md", HEADER, &Spec::all().iter().map(table_row).collect::<String>());
}

/// With JAR_UPDATE_DOCS set, this rewrites the table instead.
pub(crate) fn assert_page_ends_with(name: &str, header: &str, rows: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    let page = std::fs::read_to_string(&path).unwrap();
    let (prose, _) = page.split_once(header).expect("the page ends with the table");
    let current = format!("{prose}{header}{rows}");
    if std::env::var_os("JAR_UPDATE_DOCS").is_some() {
        std::fs::write(&path, current).unwrap();
    } else {
        assert!(page == current, "{name} is stale: run this test with JAR_UPDATE_DOCS=1");
    }
}
