//! jar's own `recall`, over the project's earlier sessions.

use jar_testkit::Reply;
use serde_json::{Value, json};

use super::{Client, assert_has};
use crate::recording::{Recording, bash, done, read};
use crate::trees::write;
use crate::workers::{Team, delegate, worker};

const LESSON: &str = "The migrations failed on a locked table.";

fn recall(arguments: Value) -> Reply {
    Reply::calling("recall", arguments)
}

fn searching() -> Reply {
    recall(json!({"query": "migration"}))
}

#[test]
fn recall_puts_every_question_and_the_session_still_checks() {
    let jar = Recording::with_files(&[("test.sh", "test -e made\n"), ("a.vault", "a migration of quinces\n")]);
    let calls = [read("a.vault"), bash("sh test.sh"), write("made", "here\n"), bash("sh test.sh"), Reply::text(LESSON)];
    jar.play(&["make it"], calls).success();
    let earlier = jar.id();
    jar.jar(&["config", "set", "--global", "permissions.deny", r#"["Read(*.vault)"]"#]).success();
    let questions = [
        (json!({"query": "migration", "session": "", "show": null}), "earlier sessions:"),
        (json!({"query": "migration", "session": "all"}), LESSON),
        (json!({"session": format!("{earlier}@1")}), "withheld"),
        (json!({"session": earlier, "show": "diff"}), "+here"),
        (json!({"show": "blame", "query": "made:1"}), "Prompt: make it"),
        (json!({"show": "checks"}), "made it pass"),
        (json!({"show": ["what"]}), "make no question"),
        (json!({"session": 1}), "is this session"),
    ];
    let asking = questions.iter().map(|(arguments, _)| recall(arguments.clone()));
    jar.play(&["go on"], asking.chain([done()])).success();
    let request = jar.server.last_request();
    assert_eq!(request.results().len(), questions.len());
    for (result, (_, expected)) in request.results().into_iter().zip(&questions) {
        assert_has(&result.text, &[expected]);
    }
    assert!(!request.contains("quinces"));

    // The answers are in its own journal.
    jar.jar(&["rm", &earlier]).success();
    jar.jar(&["replay", "1", "--check"]).success();
    let rebuilt = jar.jar(&["replay", "1", "--request"]);
    assert!(rebuilt.success().stdout == jar.server.received().pop().unwrap().body);
}

#[test]
fn the_terminal_and_an_editor_reach_earlier_sessions() {
    let jar = Recording::new();
    jar.play(&["why"], [Reply::text(LESSON)]).success();

    jar.server.push([searching(), Reply::text("On the screen.")]);
    let mut terminal = jar.live(&[]);
    terminal.converse("go", "On the screen.");
    jar.quit(terminal);
    let mut answered = jar.server.requests().into_iter().filter(|request| !request.results().is_empty());
    assert_has(answered.next().unwrap().last_result(), &[LESSON]);

    jar.server.push([searching(), done()]);
    let mut editor = Client::start(&jar, &["acp", "--model", jar.dialect.model_spec()]);
    editor.request("initialize", json!({"protocolVersion": 1}));
    let id =
        editor.request("session/new", json!({"cwd": jar.project(), "mcpServers": []}))["result"]["sessionId"].take();
    editor.request("session/prompt", json!({"sessionId": id, "prompt": [{"type": "text", "text": "go"}]}));
    drop(editor);
    let request = jar.server.last_request();
    // The terminal's own search is no hit.
    assert_eq!(request.last_result().matches(LESSON).count(), 1, "{}", request.last_result());
    jar.assert_all_check();
}

#[test]
fn a_worker_in_a_worktree_reaches_them_too() {
    let team = Team::with_files(&[("a", "a\n")]);
    team.lead(&["why"], [Reply::text(LESSON)]);
    team.script(1, [searching()]);
    team.lead(&["Go."], [delegate(&[("worktree", "Look it up.")]), worker("wait", 1)]);
    team.assert_heard(1, &[LESSON]);
    team.jar(&["replay", "1", "--check"]).success();
}
