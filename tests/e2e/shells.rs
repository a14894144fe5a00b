//! Background shells, started by a scripted model.

use jar_testkit::{Reply, Running, skip};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done};
use crate::sandbox::can_confine;

fn start(command: &str) -> Reply {
    Reply::calling("shell", json!({"action": "start", "command": command}))
}

fn act(action: &str) -> Value {
    json!({"action": action, "id": "s1", "timeout": 120})
}

impl Recording {
    fn shell_results(&self) -> Vec<String> {
        self.server.last_request().results().iter().map(|result| result.text.clone()).collect()
    }

    /// A service with a child, and a program that exits when all of the service's processes have.
    fn held_service(&self) -> (Reply, Running) {
        let pipe = self.tmp().join("held");
        self.start(self.program("mkfifo").arg(&pipe)).wait().success();
        let command = format!("exec 3>'{}'; sleep 300 & echo made > file; echo ready; wait", pipe.display());
        let call = json!({"action": "start", "command": command, "watch": "ready", "purpose": "service"});
        (Reply::calling("shell", call).call("shell", act("wait")), self.start(self.program("cat").arg(&pipe)))
    }
}

#[test]
fn a_task_is_awaited_and_its_late_changes_are_laid_at_its_start() {
    let jar = Recording::new();
    let gate = jar.tmp().join("gate");
    let task = format!(
        "until [ -e '{}' ]; do sleep 0.02; done; echo late > out; printf '\\033[31mred\\n'; exit 3",
        gate.display()
    );
    let running = jar.begin(&["build"], [start(&task).call("shell", act("wait")), done()]);
    jar_testkit::wait_until(|| running.stderr_so_far().contains("> shell wait s1"));
    std::fs::write(gate, "").unwrap();
    running.wait().success();
    let result = jar.shell_results().remove(1);
    assert!(result.contains("exited with code 3") && result.ends_with("\nred"), "{result}");
    assert!(!jar.server.last_request().contains("News of"));
    let blamed = &jar.jar(&["blame", "out", "--json"]).success().json()[0];
    assert_eq!((&blamed["tool"], &blamed["uncertain"]), (&json!("shell"), &json!(true)));
    jar.assert_replays_exactly();
}

#[test]
fn a_flood_of_matching_lines_costs_a_bounded_journal_and_no_key_gets_in() {
    let mut jar = Recording::new();
    jar.set_env("OPENAI_API_KEY", "sk-dummy-0123456789");
    let flood = "yes flood | head -c 6000000; printf 'sk-dummy-%s\\n' 0123456789";
    let calls = Reply::calling("shell", json!({"action": "start", "command": flood, "watch": "flood"}))
        .call("shell", act("wait"))
        .call("bash", json!({"command": "true"}));
    let quiet = json!({"action": "start", "command": flood, "name": "again"});
    let later = Reply::calling("shell", quiet).call("shell", json!({"action": "wait", "id": "again", "timeout": 120}));
    let [kill, output] = [act("kill"), json!({"action": "output", "id": 2, "lines": 1_000_000})];
    jar.play(&["go"], [calls, later.call("shell", kill).call("shell", output), done()]).success();
    let output = jar.shell_results().pop().unwrap();
    assert!(output.ends_with("flood\n[API key removed]") && output.len() < 50_000, "{output}");
    assert!(!jar.stores("sk-dummy-0123456789"));
    assert!(jar.fields("shell_matched", "seq").len() <= 2 && jar.events().len() < 100);
    assert!(jar.log().metadata().unwrap().len() < 1 << 20);
    jar.assert_replays_exactly();
}

#[test]
fn a_run_ends_with_its_turn_and_takes_its_shells_along() {
    let jar = Recording::new();
    let (service, watcher) = jar.held_service();
    jar.play(&["serve"], [service, done()]).success().stderr_has("shell s1 was stopped");
    watcher.wait().success();
    jar.play(&["--resume", "1", "and?"], [Reply::calling("shell", act("output")), done()]).success();
    let result = jar.shell_results().pop().unwrap();
    assert!(result.contains("was stopped when the session was last closed.") && result.contains("\nready"), "{result}");
    jar.assert_replays_exactly();
}

#[test]
fn shells_die_with_a_killed_jar_and_the_model_is_told() {
    let jar = Recording::new();
    let (service, watcher) = jar.held_service();
    let running = jar.begin(&["serve"], [service, done().then_hang()]);
    jar.server.wait_for_hang();
    assert_eq!(running.kill().code(), None);
    watcher.wait().success();
    jar.play(&["--resume", "1", "and?"], [done()]).success();
    assert!(jar.server.last_request().contains("is no longer running"));
    assert!(!jar.fields("snapshot", "by").iter().skip(1).any(|by| by == "outside"));
    jar.jar(&["replay", "1", "--check"]).success();
}

#[test]
fn what_a_shell_leaves_running_ends_with_it_and_a_bad_pattern_starts_nothing() {
    let jar = Recording::new();
    let bad = json!({"action": "start", "command": "touch never", "watch": "ready ("});
    let gone = json!({"command": "! kill -0 $(cat pid) 2>/dev/null && echo gone"});
    let calls = start("sleep 300 & echo $! > pid").call("shell", act("wait")).call("bash", gone);
    jar.play(&["go"], [calls.call("shell", bad).call("shell", json!({"action": "list"})), done()]).success();
    let results = jar.shell_results();
    assert!(results[2] == "gone\n" && results[3].contains("`watch` is no regular expression"), "{results:?}");
    assert!(results[4].lines().count() == 1 && !jar.exists("never"), "{results:?}");
}

#[test]
fn a_rerun_starts_services_again_and_brings_in_what_tasks_changed() {
    if !can_confine() {
        return skip("this system has no sandbox");
    }
    let jar = Recording::new();
    // It ends while the call that needs it is still running.
    let service = "mkfifo $TMPDIR/line; echo ready; echo pong > $TMPDIR/line";
    let service = json!({"action": "start", "command": service, "watch": "ready", "purpose": "service"});
    let replies = [
        start("sleep 0.2; echo built >> out").call("shell", act("wait")),
        Reply::calling("shell", service).call("shell", json!({"action": "wait", "id": "s2", "timeout": 120})),
        bash("test \"$(cat out) $(head -1 $TMPDIR/line)\" = 'built pong' && sleep 0.3"),
        done(),
    ];
    jar.play(&["go"], replies).success();
    assert_eq!(jar.shell_results().pop().unwrap(), "(no output)");
    jar.jar(&["replay", "1", "--rerun"]).success().stdout_has("1 call rerun");
}
