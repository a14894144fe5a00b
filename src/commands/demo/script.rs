//! The demo's project, and the scripted model and agent that work on it.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use jar_events::message::{Block, Stop};
use jar_events::models::{Dialect, ModelId};
use jar_events::routing::{Catalog, Model, Provider};
use jar_events::usage::Usage;
use jar_journal::locked;
use jar_runtime::models::providers::{Delta, Reply, default_facts};
use jar_runtime::{Cancel, ModelClient};
use serde_json::json;

pub(super) const MODEL: &str = "scripted/demo";

/// A suggestion would take a line of the script.
pub(super) const SETTINGS: &str = "[suggest]\nenabled = false\n";
pub(super) const GIT_SETTINGS: &str = "[user]\nname = Demo\nemail = demo@example.com\n";

/// From the project. `jar record` knows an agent by its program's name.
pub(super) const STAND_IN_PATH: &str = "../stand-in/claude";
/// It needs `jar`, and `cwd` as JSON.
pub(super) const STAND_IN: &str = include_str!("stand-in.sh");

const WORD_PACE: Duration = Duration::from_millis(45);

pub(super) const FILES: [(&str, &str); 2] = [
    (
        "stats.sh",
        "#!/bin/sh\n# Prints the mean of its arguments.\nsum=0\nfor number in \"$@\"; do\n  sum=$((sum + number))\ndone\n\
         echo $((sum / ($# + 1)))\n",
    ),
    (
        "test.sh",
        "#!/bin/sh\nmean=$(sh stats.sh 2 4 6)\n\
         [ \"$mean\" = 4 ] || { echo \"FAIL: the mean of 2 4 6 is 4, not $mean\"; exit 1; }\necho ok\n",
    ),
];

pub(super) const PROMPTS: [&str; 3] =
    ["The test fails. Find the bug and fix it.", "Make it refuse an empty list, too.", "Tidy the loop."];

/// What `TIDY` leaves of the sum.
pub(super) const BUG: &str = "sum=$((n))";
const TIDY: &str = "sed 's/for number/for n/; s/sum + number/n/' stats.sh > tidy && mv tidy stats.sh";

/// What the model says, and the call that it makes.
type Line = (&'static str, Option<(&'static str, serde_json::Value)>);

fn lines() -> Vec<Line> {
    let bash = |command: &str| Some(("bash", json!({ "command": command })));
    let edit =
        |old: &str, new: &str| Some(("edit", json!({"path": "stats.sh", "edits": [{"oldText": old, "newText": new}]})));
    let guard = "[ $# -gt 0 ] || { echo \"usage: stats.sh NUMBER...\" >&2; exit 2; }\nsum=0";
    vec![
        ("I'll run the test first.", bash("sh test.sh")),
        ("", Some(("read", json!({"path": "stats.sh"})))),
        ("It divides by one more than the number of arguments.", edit("($# + 1)", "$#")),
        ("", bash("sh test.sh")),
        ("Fixed: `stats.sh` divided the sum by `$# + 1` where it needs `$#`. The test passes now.", None),
        ("With no arguments it would divide by zero.", edit("sum=0", guard)),
        ("", bash("sh stats.sh; sh test.sh")),
        ("An empty list now gives a usage message and exit code 2, and the test still passes.", None),
        // The bug that bisect and blame go on to find.
        ("A shorter name will do.", bash(TIDY)),
        ("The loop is tidier now. I did not run the test again.", None),
    ]
}

pub(super) struct ScriptedModel {
    remaining: Mutex<VecDeque<Line>>,
    pace: Duration,
}

impl ScriptedModel {
    /// It speaks at a readable pace when someone `is_watching`.
    pub(super) fn new(is_watching: bool) -> Self {
        Self { remaining: Mutex::new(lines().into()), pace: if is_watching { WORD_PACE } else { Duration::ZERO } }
    }
}

impl ModelClient for ScriptedModel {
    fn catalog(&self, _specs: &[&str]) -> Catalog {
        let models = [("demo".into(), Model { facts: default_facts(), efforts: None, served: false })].into();
        Catalog {
            providers: [(
                "scripted".into(),
                Provider { dialect: Dialect::Chat, missing_key: None, missing_url: None, models },
            )]
            .into(),
        }
    }

    fn send(&self, _: &ModelId, _body: Vec<u8>, _: &Cancel, on_delta: &mut dyn FnMut(Delta<'_>)) -> Reply {
        let mut remaining = locked(&self.remaining);
        let (said, call) = remaining.pop_front().unwrap_or(("This model is a script, and the script has ended.", None));
        std::thread::sleep(self.pace * 6);
        for word in said.split_inclusive(' ') {
            on_delta(Delta::Text(word));
            std::thread::sleep(self.pace);
        }
        let stop = if call.is_some() { Stop::ToolUse } else { Stop::Done };
        let call = call.map(|(name, arguments)| Block::ToolCall {
            id: format!("call_{}", remaining.len()).into(),
            name: name.into(),
            arguments: arguments.to_string(),
            item: None,
        });
        let blocks = (!said.is_empty()).then(|| Block::text(said.to_owned())).into_iter().chain(call).collect();
        Reply { blocks, usage: Usage::default(), limits: Vec::new(), end: Ok(stop), refusal: None, cost: None }
    }
}
