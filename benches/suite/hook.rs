//! What `jar record` adds to each step of another agent: one `jar hook` process, from its start to its exit.

use std::fs::File;
use std::time::Duration;

use jar_journal::Store;
use jar_testkit::Sandbox;
use serde_json::{Value, json};

use crate::harness::process::to_exit;
use crate::harness::table::Row;
use crate::harness::text::Texts;
use crate::harness::{git_project, interleave};

const EARLIER_CALLS: usize = 300;
const ROUNDS: usize = 101;
const RESULT_BYTES: usize = 4000;
const LIMIT: Duration = Duration::from_millis(10);

pub(crate) fn run() -> Vec<Row> {
    let sandbox = git_project();
    let mut texts = Texts::load();
    hook(&sandbox, "UserPromptSubmit", json!({"prompt": "Fix the sum."}));
    let mut call = |tool: &str, is_writing: bool| {
        let (id, output) = (format!("call_{}", texts.random()), texts.take(RESULT_BYTES));
        let mut call = json!({"tool_use_id": id, "tool_name": tool, "tool_input": {"file_path": "calc.py"}});
        let before = hook(&sandbox, "PreToolUse", call.clone());
        if is_writing {
            sandbox.write("calc.py", &output);
        }
        call["tool_response"] = output.into();
        [before, hook(&sandbox, "PostToolUse", call)]
    };
    for _ in 0..EARLIER_CALLS {
        call("Read", false);
    }
    let [rounds] = interleave(ROUNDS, [&mut || [call("Read", false), call("Write", true)].concat()]);
    // A hook tells of no failure, so the record must show that they did their work.
    let store = Store::open(sandbox.jar_home());
    let session = jar_runtime::Session::open(&store, store.session_ids().expect("list sessions")[0]).expect("open it");
    let recorded = session.state_at(session.head_seq()).expect("fold it").counts.tool_results;
    assert_eq!(recorded as usize, EARLIER_CALLS + 2 * (ROUNDS + 1));
    let names =
        ["before a read", "after a read", "before a write, snapshot included", "after a write, snapshot included"];
    let row = |(step, name)| Row::under(&format!("Hook {name}"), rounds.median(|walls| walls[step]), LIMIT);
    (0usize..).zip(names).map(row).collect()
}

fn hook(sandbox: &Sandbox, event: &str, mut payload: Value) -> Duration {
    payload["hook_event_name"] = event.into();
    payload["session_id"] = "measured".into();
    payload["cwd"] = json!(sandbox.project());
    let input =
        File::open(sandbox.write(sandbox.tmp().join("payload"), payload.to_string())).expect("open the payload");
    to_exit(sandbox.command(&["hook", "claude"]).stdin(input)).wall
}
