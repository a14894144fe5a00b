//! `jar policy`, and its classifier against real bash.

use jar_events::settings::Policy;
use jar_reducers::tools::read_only::{classify, inspecting_entries, invocations};
use jar_testkit::{Output, Sandbox};

use crate::sandbox::sandbox;
use crate::trees::tree_of;

#[test]
fn a_verdict_comes_with_its_entries_or_its_reason() {
    let sandbox = sandbox();
    sandbox.jar(&["policy", "git log --oneline | head -5"]).success().stdout_has("`git log`, `head`");
    sandbox.jar(&["policy", "ls", "-C", "--help"]).success().stdout_has("`ls`");
    sandbox.jar(&["policy", "ls | tee out"]).exits(1).stdout_has("`tee` is not on").stderr_has("jar config add");
    sandbox.jar(&["policy", "ls", ">", "out"]).exits(1).stdout_has("redirection");
    sandbox.jar(&["policy", ""]).exits(1).stdout_has("no command");
    sandbox.jar(&["policy"]).exits(2);
    assert!(!sandbox.exists("out"));
}

#[test]
fn a_projects_longer_list_waits_for_trust() {
    let sandbox = sandbox();
    sandbox.write(".jar/config.toml", "[read_only]\ncommands = [\"yq\"]\n");
    sandbox.jar(&["policy", "yq . a"]).exits(1).stderr_has("jar trust");
    sandbox.jar(&["trust"]).success();
    sandbox.jar(&["policy", "yq . a"]).success();
    sandbox.jar(&["policy", "ls"]).exits(1);
    sandbox.jar(&["--set", "read_only.commands=git", "policy", "git diff --output=a"]).exits(1).stdout_has("write");
}

#[test]
fn tools_are_classed() {
    let sandbox = sandbox();
    let class = |name| sandbox.jar(&["policy", "--tool", name]);
    class("grep").success().stdout_has("reads");
    class("todo").success().stdout_has("workflow");
    class("edit").exits(1).stdout_has("changes");
    class("lookup").exits(1).stdout_has("unclassified");
    sandbox.jar(&["config", "add", "read_only.trusted_tools", "lookup"]).success();
    class("lookup").success().stdout_has("trusted");
    sandbox.jar(&["config", "add", "read_only.blocked_tools", "lookup"]).success();
    class("lookup").exits(1).stdout_has("blocked");
}

/// Each of these changes the scratch tree.
const WRITERS: &[&str] = &[
    "ls ; touch made",
    "ls $(touch made)",
    "ls `touch made`",
    "ls > made",
    "find . -name a -delete",
    "find . -exec touch made ';'",
    "sed -n 'w made' a",
    "sed -n -i 1p a",
    "sort -o made a",
    "uniq a made",
    "ls 2>/dev/null >made",
    "cd . && echo \"$(touch made)\"",
    "find . 2>&1 -name a -delete",
    "ls | xargs rm",
    "awk '{print >\"made\"}' a",
    "git diff --no-index --output=made a a",
];

/// Text that moves the ends of words, quotes, comments and commands.
const INSERTS: &[&str] =
    &["'", "\"", "''", "\"\"", "\\", "\\\\", "\\\n", " \\\n", "\n", "\n\\", "#", " #", "\\ #", " ", " -- ", "=", "é"];

/// `line` with each insert at each place, and with the rest from each place quoted.
fn variants(line: &str) -> impl Iterator<Item = String> {
    (0..=line.len()).map(|at| line.split_at(at)).flat_map(|(head, tail)| {
        let inserted = INSERTS.iter().map(move |insert| format!("{head}{insert}{tail}"));
        inserted.chain(["'", "\""].map(|quote| format!("{head}{quote}{tail}{quote}")))
    })
}

fn bash(sandbox: &Sandbox, script: &str) -> Output {
    sandbox.start(sandbox.program("bash").args(["-c", "--", script])).wait()
}

#[test]
fn accepted_lines_leave_a_tree_unchanged_under_bash() {
    let allowed = Policy::default().read_only.commands;
    let mut accepted_count = 0;
    for writer in WRITERS {
        let sandbox = sandbox();
        sandbox.write("a", "two\none\n");
        let before = tree_of(&sandbox.project());
        for line in variants(writer).filter(|line| inspecting_entries(line, &allowed).is_ok()) {
            let _ = bash(&sandbox, &line);
            assert_eq!(tree_of(&sandbox.project()), before, "after {line:?}");
            accepted_count += 1;
        }
        let _ = bash(&sandbox, writer);
        assert_ne!(tree_of(&sandbox.project()), before, "`{writer}` was meant to write");
    }
    assert!(accepted_count > 200, "only {accepted_count} lines were accepted");
}

#[test]
fn bash_passes_the_words_that_were_judged() {
    const SHOW: &str = "show() { printf '<%s>' show \"$@\"; }\n";
    let (sandbox, allowed) = (sandbox(), ["show".to_owned()]);
    let lines = [r#"show a\ b 'c"'"d\$\e$" && show"#, "show a; show -b\nshow"].into_iter().flat_map(variants);
    let accepted: Vec<_> = lines.filter(|line| classify(line, &allowed).is_ok()).collect();
    assert!(accepted.len() > 100, "only {} lines were accepted", accepted.len());
    for line in accepted {
        let words = invocations(&line).into_iter().flat_map(|invocation| invocation.words);
        let judged: String = words.map(|word| format!("<{}>", word.unwrap())).collect();
        assert_eq!(bash(&sandbox, &format!("{SHOW}{line}")).success().stdout(), judged, "for {line:?}");
    }
}
