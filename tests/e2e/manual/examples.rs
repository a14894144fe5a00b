//! Every fenced example. The lines of a block run in order, and each block starts from the same stage.
//!
//! A line must exit with 0, or with 4 if its comment says `exit 4` or it sends a plan back.

use jar_testkit::Signal;

use super::help::parses;
use super::pages::{Block, Page};
use crate::recording::{Recording, bash, done};
use crate::sandbox::{can_confine, sandbox};
use crate::terminal::pty::Terminal;
use crate::workflow::{PLAN, complete, finish_task, one_task, submit};

/// A line that holds one of these is only parsed.
const CANNOT_RUN: [(&str, &str); 16] = [
    ("jar demo", "demo.rs plays it"),
    ("jar eval ", "it needs tasks, as regress/eval.rs has"),
    (" --in ", "it needs another agent, as recorder/handoff has"),
    ("--rerun --agent", "it needs another agent, as regress/agent.rs has"),
    ("jar record ", "it needs another agent, as record_peers.rs has"),
    ("--reviewer codex", "it needs Codex"),
    ("bisect --commits", "it needs a branch with a bug, as history/commits.rs has"),
    ("jar mcp add", "it names servers that are not on this machine"),
    ("jar mcp login", "it needs such a server"),
    ("jar login", "it would reach OpenAI"),
    ("jar doctor", "it would ask the reader's own local servers"),
    ("jar models", "it would ask the reader's own local servers"),
    ("completions zsh", "it is for zsh"),
    ("completions fish", "it needs the directory that fish makes"),
    ("npm test", "it needs npm"),
    ("--worktree", "it would leave a directory beside the stage"),
];

fn cannot_run(line: &str) -> bool {
    let lacks_sandbox = line.contains("--rerun") && !can_confine();
    lacks_sandbox || CANNOT_RUN.iter().any(|(text, _why)| line.contains(text))
}

/// Brings about what the prose around `line` assumes, and scripts the model.
fn set_the_scene(jar: &Recording, line: &str) {
    let has = |text: &str| line.contains(text);
    if has("--plan") || has("--answer refine") || (has("pair.mode=agent-driver") && !has("--answer")) {
        jar.server.push([submit(PLAN)]);
    } else if has("--goal") {
        jar.server.push([one_task(), finish_task("1"), done(), complete()]);
    } else if has("--answer allow") || has("--answer deny") {
        jar.play(&["--set", "permissions.mode=ask", "go"], [bash("touch asked")]).exits(4);
    } else if has("--onto") {
        jar.git(&["checkout", "src/stats.py"]);
    } else if has("unfinished work") {
        jar.play(&["--max-turns", "1", "go"], [bash("true")]).exits(1);
    }
}

fn run(jar: &Recording, block: &Block, line: &str) -> Result<(), String> {
    set_the_scene(jar, line);
    let line = line.replace(" SPEC", &format!(" {}", jar.dialect.model_spec()));
    let line = if line.contains(" ID ") { line.replace(" ID ", &format!(" {} ", jar.id())) } else { line };
    let ran = jar.enter(&line);
    if ran.stderr().contains("the interface needs a terminal") {
        let mut terminal = Terminal::start(&jar.typed(&format!("exec {line}")), 100, 30);
        terminal.wait_until("the interface", |screen| screen.alternate_screen() && !screen.contents().is_empty());
        let code = terminal.signal(Signal::TERM).wait_for_exit();
        return if code == 0 { Ok(()) } else { Err(format!("`{line}` exits with {code}:\n{}", terminal.screen())) };
    }
    let is_as_shown = match block.text.split_once(&format!("$ {line}\n")) {
        Some((_, rest)) => rest.split("$ ").next() == Some(&ran.stdout()),
        None => ran.code() == Some(if line.contains("exit 4") || line.contains("--answer refine") { 4 } else { 0 }),
    };
    if is_as_shown { Ok(()) } else { Err(ran.to_string()) }
}

#[test]
fn every_example_runs_or_else_parses() {
    let jar = Recording::for_a_reader().with_history();
    jar.save();
    let (mut faults, mut runs) = (Vec::new(), 0);
    // The tour is one story, which tour.rs plays.
    for page in Page::all().into_iter().filter(|page| page.path != "docs/tour.md") {
        for block in &page.blocks {
            let (parsed, lines): (Vec<_>, Vec<_>) = block.commands().into_iter().partition(|it| cannot_run(it));
            if !lines.is_empty() {
                jar.reset();
            }
            let outcomes = lines.iter().map(|line| run(&jar, block, line));
            let outcomes = outcomes.chain(parsed.iter().map(|line| parses(&jar, line)));
            faults.extend(outcomes.filter_map(Result::err).map(|fault| format!("{}: {fault}", page.path)));
            runs += lines.len();
        }
    }
    assert!(faults.is_empty() && runs > 50, "{runs} examples ran\n{}", faults.join("\n\n"));
    jar.server.assert_no_rejections();
}

#[test]
fn every_toml_example_loads_as_settings_without_a_warning() {
    let (sandbox, mut loaded) = (sandbox(), 0);
    for page in Page::all() {
        for block in page.blocks.iter().filter(|block| block.language == "toml") {
            sandbox.write(sandbox.jar_home().join("config.toml"), &block.text);
            let listed = sandbox.jar(&["config", "--json"]);
            assert_eq!(listed.success().stderr(), "", "in {}", page.path);
            listed.stdout_has("\"origin\":\"global\"");
            loaded += 1;
        }
    }
    assert!(loaded > 0);
}
