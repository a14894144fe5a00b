use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jar_testkit::{Reply, skip};
use serde_json::{Value, json};

use super::script;
use crate::recording::{Recording, bash, done};
use crate::trees::write;

fn lsp(action: &str, path: &str) -> Reply {
    Reply::calling("lsp", json!({"action": action, "path": path}))
}

fn at(action: &str, path: &str, line: u32, symbol: &str) -> Value {
    json!({"action": action, "path": path, "line": line, "symbol": symbol})
}

/// Asks each question in turn, and expects its words in the answer.
#[track_caller]
fn assert_answers(jar: &Recording, questions: &[(Value, &str)]) {
    let calls = questions.iter().map(|(question, _)| Reply::calling("lsp", question.clone()));
    jar.play(&["go"], calls.chain([done()])).success();
    jar.assert_results(&questions.iter().map(|(_, words)| *words).collect::<Vec<_>>());
    jar.assert_replays_exactly();
}

#[test]
fn clangd_answers_each_kind_of_question() {
    if !Path::new("/usr/bin/clangd").exists() {
        return skip("it needs /usr/bin/clangd");
    }
    let jar = Recording::new();
    let source = "int add(int a, int b) { return a + b; }\nint twice(int n) { return add(n, n); }\n";
    jar.write("sum.c", source);
    jar.write("broken.c", "int one(void) {\n  return 1\n}\n");
    let questions = [
        (at("definition", "sum.c", 2, "add"), "sum.c:1:5: int add("),
        (at("references", "sum.c", 1, "add"), "sum.c:2:27"),
        (at("hover", "sum.c", 2, "add"), "int add(int a, int b)"),
        (json!({"action": "symbols", "path": "sum.c"}), "function twice at 2:5"),
        (at("incoming_calls", "sum.c", 1, "add"), "function twice at sum.c:2:5"),
        (json!({"action": "diagnostics", "path": "broken.c"}), "error: Expected ';'"),
        (json!({"action": "code_actions", "path": "broken.c", "line": 3}), "by \";\""),
    ];
    assert_answers(&jar, &questions);
}

#[test]
fn pyright_answers_across_files() {
    let Some(jar) = Recording::with_servers() else { return };
    jar.write("calc.py", "def add(a: int, b: int) -> int:\n    return a + b\n");
    jar.write("main.py", "from calc import add\n\ndef run():\n    return add(1, 'two')\n");
    let questions = [
        (json!({"action": "diagnostics", "path": "main.py"}), "4:19 error"),
        (at("definition", "main.py", 4, "add"), "calc.py:1:5: def add("),
        (at("references", "calc.py", 1, "add"), "main.py:4:12"),
        (at("hover", "main.py", 4, "add"), "-> int"),
        (json!({"action": "symbols", "path": "main.py", "query": "add"}), "function add at calc.py:1:5"),
        (at("outgoing_calls", "main.py", 3, "run"), "function add at calc.py:1:5"),
    ];
    assert_answers(&jar, &questions);
}

#[test]
fn an_edit_gets_twenty_diagnostics_but_only_from_a_server_that_runs() {
    let Some(jar) = Recording::with_servers() else { return };
    jar.configure(&format!("[lsp.servers.lua]\ncommand = [\"node\", {}]", script("language_server.cjs")));
    let calls = [write("a.lua", "bad\n"), lsp("diagnostics", "a.lua"), write("a.lua", &"bad\n".repeat(25)), done()];
    jar.play(&["go"], calls).success();
    jar.assert_results(&["a.lua", "1:1 error: that is bad", "\n20:1 error: that is bad\nand 5 more"]);
    assert!(!jar.server.last_request().results()[0].text.contains("that is bad"));
    jar.assert_replays_exactly();
}

#[test]
fn a_projects_server_needs_trust_and_one_that_fails_is_not_started_again_at_once() {
    let jar = Recording::new();
    let starts = jar.tmp().join("starts");
    let line = format!("echo >> {}; echo no licence >&2; exit 1", starts.display());
    jar.write(".jar/config.toml", format!("[lsp.servers.zig]\ncommand = [\"sh\", \"-c\", {line:?}]"));
    jar.write("a.zig", "");
    jar.play(&["go"], [lsp("symbols", "a.zig"), done()]).success().stderr_has("jar trust");
    assert!(!starts.exists());

    jar.jar(&["trust"]).success();
    jar.play(&["go"], ["a.zig"; 2].map(|path| lsp("symbols", path)).into_iter().chain([done()])).success();
    jar.assert_results(&["no licence", "no licence); it is tried again in"]);
    assert_eq!(jar.read(starts), "\n");
}

#[test]
fn a_server_is_installed_only_with_consent_and_onto_the_sessions_path() {
    let mut jar = Recording::new();
    let installer = "#!/bin/sh\nmkdir -p \"$4/bin\" && cp /bin/true \"$4/bin/bash-language-server\"\n";
    let npm = jar.write(jar.tmp().join("bin/npm"), installer);
    std::fs::set_permissions(&npm, PermissionsExt::from_mode(0o755)).unwrap();
    jar.set_env("PATH", format!("{}:/usr/bin:/bin", npm.parent().unwrap().display()));
    let installed = jar.jar_home().join("tools/bin/bash-language-server");
    jar.write("a.sh", "");
    jar.play(&["go"], [lsp("symbols", "a.sh"), lsp("install", "a.sh")]).exits(4);
    assert!(!installed.exists());

    jar.answer(&["allow"], [bash("command -v bash-language-server"), done()]).success();
    jar.assert_results(&["is not installed", "Installed the bash server", installed.to_str().unwrap()]);
    jar.jar(&["doctor"]).success().stdout_has("integrity hash");
    jar.assert_replays_exactly();
}
