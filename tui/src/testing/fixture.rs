//! A session with a scripted model, built by feeding inputs through the real rules.

use jar_events::conversation::{Prompt, Timing};
use jar_events::diff::{Author, Baseline, Snapshot};
use jar_events::environment::Environment;
use jar_events::message::{Block, Failure, Seal, Stop};
use jar_events::models::{Dialect, Effort, ModelChosen, ModelFacts, ModelId, Route, ThinkingStyle};
use jar_events::setup::{Limits, Opened};
use jar_events::tools::{Status, ToolResult};
use jar_events::turn::{ModelFailed, ModelResponse};
use jar_events::usage::{NanoUsd, Price, Spend, Usage};
use jar_events::{Event, NewBodies, Text, TreeId};
use jar_hash::Hash;
use jar_reducers::state::tools::Progress;
use jar_reducers::{Correction, State, Stepping, WORDING};
use serde_json::Value;

use super::machine::FakeMachine;
use super::recording::{FakeRecording, Files};
use super::workers::FakeBackground;
use crate::ports::ProjectFacts;
use crate::{Colors, Scene, Theme};

/// 2026-01-15 09:00 UTC.
const START_MS: i64 = 1_768_467_600_000;
const STEP_MS: u64 = 1200;
const CWD: &str = "/home/dev/lantern";

#[derive(Clone)]
pub(crate) struct Fixture {
    pub state: State,
    pub recording: FakeRecording,
    pub machine: FakeMachine,
    pub background: FakeBackground,
    pub theme: Theme,
    /// Each input moves it on by one step.
    pub now_ms: i64,
    /// The workspace, as the next snapshot finds it.
    files: Files,
}

impl Fixture {
    /// A session with a model and no prompt yet.
    pub(crate) fn empty() -> Self {
        let mut fixture = Self::without_model();
        fixture.feed(ModelChosen { route: route() });
        fixture
    }

    pub(crate) fn without_model() -> Self {
        let project = ProjectFacts { name: "lantern".into(), cwd: CWD.into(), git_branch: Some("main".into()) };
        let machine = FakeMachine { project, ..FakeMachine::default() };
        let theme = Theme::new(&machine.settings.ui, Colors::True);
        let (state, recording) = (State::default(), FakeRecording::default());
        let mut fixture = Self {
            state,
            recording,
            machine,
            background: FakeBackground::default(),
            theme,
            now_ms: START_MS,
            files: Files::new(),
        };
        let wording = fixture.text(&WORDING);
        fixture.feed(Opened {
            jar_version: "0".into(),
            rules: Correction::all_names(),
            wording,
            encoder: 1,
            attended: true,
            limits: Limits::default(),
            bounds: jar_events::permissions::Bounds { root: "/".into(), sandbox: true, ..Default::default() }.into(),
            salvaged: Vec::new(),
            after_redaction: false,
            takes_over: false,
        });
        let (cwd, os, date) = (CWD.into(), "linux".into(), "2026-01-15".into());
        fixture.feed(Environment { cwd, os, date, git_branch: Some("main".into()), ..Environment::default() });
        fixture
    }

    pub(crate) fn scene(&self) -> Scene<'_> {
        let Self { state, recording, machine, theme, now_ms, .. } = self;
        Scene { state, recording, machine, background: &self.background, theme, now_ms: *now_ms }
    }

    /// Changes a setting on the machine, as typed on a command line. The theme follows it.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> &mut Self {
        self.machine.settings.assign(&jar_events::settings::Assignment::typed(key, value).unwrap());
        self.colors(self.theme.colors)
    }

    pub(crate) fn colors(&mut self, colors: Colors) -> &mut Self {
        self.theme = Theme::new(&self.machine.settings.ui, colors);
        self
    }

    /// Stores a body.
    pub(crate) fn text(&mut self, text: &str) -> Text {
        self.recording.bodies.add_text(text)
    }

    /// Records an input and what the rules make of it, and takes any snapshot that they want.
    pub(crate) fn feed(&mut self, input: impl Into<Event>) -> &mut Self {
        let input = input.into();
        self.now_ms += STEP_MS as i64;
        let bodies = &mut self.recording.bodies;
        let mut step = Stepping::new(&self.state, self.now_ms, input, bodies, &NewBodies::default()).unwrap();
        while let Some(recorded) = step.apply_next(&mut self.state) {
            self.recording.log.push(recorded);
        }
        assert!(self.state.anomalies.is_empty(), "the script makes no sense: {:?}", self.state.anomalies);
        if self.state.turn.calls.iter().any(|call| call.progress == Progress::Snapshotting) {
            self.snapshot(Author::Outside);
        }
        self
    }

    pub(crate) fn prompt(&mut self, text: &str) -> &mut Self {
        self.recording.id.get_or_insert_with(|| "7k3m9q2xw4ab".into());
        let text = self.text(text);
        self.feed(Prompt { text, images: Vec::new(), attached: Vec::new(), timing: Timing::Queue })
    }

    /// The model answers, which ends the turn.
    pub(crate) fn reply(&mut self, text: &str) -> &mut Self {
        self.respond(&[Block::text(text.into())])
    }

    /// The model calls one tool, which runs until `result`.
    pub(crate) fn call(&mut self, name: &str, arguments: Value) -> &mut Self {
        self.respond(&[Self::calling(name, &arguments)])
    }

    /// A block for `respond`, which gives it an id.
    pub(crate) fn calling(name: &str, arguments: &Value) -> Block<String> {
        Block::ToolCall { id: "".into(), name: name.into(), arguments: arguments.to_string(), item: None }
    }

    pub(crate) fn thinking(text: &str) -> Block<String> {
        Block::Thinking { text: text.into(), seal: Seal::None }
    }

    pub(crate) fn respond(&mut self, blocks: &[Block<String>]) -> &mut Self {
        let mut blocks: Vec<_> = blocks.iter().map(|block| block.map(|text| self.text(text))).collect();
        let mut stop = Stop::Done;
        for (index, block) in blocks.iter_mut().enumerate() {
            if let Block::ToolCall { id, .. } = block {
                (*id, stop) = (format!("c{}-{index}", self.state.seq).into(), Stop::ToolUse);
            }
        }
        let route = self.state.route.clone().expect("a response needs a model");
        let usage = Usage { input: 900, output: 150, cache_read: 2000, cache_write: 0, cache_write_1h: 0 };
        let spend = Spend {
            usage,
            cost_nano_usd: route.facts.price.as_ref().map(|price| price.of(usage)),
            duration_ms: STEP_MS,
            ..Spend::default()
        };
        self.feed(ModelResponse::plain(route.model.clone(), blocks, stop, spend))
    }

    /// The request fails.
    pub(crate) fn fail(&mut self, failure: Failure, message: &str) -> &mut Self {
        let (model, message, partial, spend) = (route().model, self.text(message), Vec::new(), Spend::default());
        self.feed(ModelFailed {
            model,
            failure,
            status: None,
            message,
            retry_after_ms: None,
            partial,
            spend,
            cause: None,
            repairs: Vec::new(),
        })
    }

    /// Ends the first running call. If it may write, it is the author of each `file` since the last snapshot.
    pub(crate) fn result(&mut self, status: Status, output: &str) -> &mut Self {
        let call = self.state.turn.calls.iter().find(|call| call.is_running()).expect("no call is running").clone();
        if call.is_writing() {
            self.snapshot(Author::Call(call.id.clone()));
        }
        let exit_code = (call.name == "bash").then_some(i32::from(status != Status::Ok));
        let result = call.result(status, self.text(output));
        self.feed(ToolResult { exit_code, duration_ms: STEP_MS, ..result })
    }

    /// Writes a file, for the next snapshot to find.
    pub(crate) fn file(&mut self, path: &str, content: &str) -> &mut Self {
        let hash = self.text(content).hash;
        self.files.insert(path.into(), hash);
        self
    }

    pub(crate) fn snapshot(&mut self, by: Author) -> &mut Self {
        let tree = TreeId(Hash::of(format!("{:?}", self.files).as_bytes()));
        self.recording.trees.insert(tree, self.files.clone());
        let since = |earlier: Option<TreeId>| -> Vec<_> {
            let diffs = self.recording.compare(&self.recording.files(earlier.or(Some(tree))), &self.files);
            diffs.into_iter().map(|diff| diff.change).collect()
        };
        let changes = since(self.state.diff.tree());
        let mut since_start = since(self.state.diff.baseline(Baseline::Start).map(|capture| capture.tree));
        since_start.retain(|total| changes.iter().any(|change| change.path == total.path));
        self.feed(Snapshot { changes, since_start, ..Snapshot::unchanged(tree, CWD, by) })
    }
}

fn route() -> Route {
    let [input, output, cache_read, cache_write] = [3.0, 15.0, 0.3, 3.75].map(NanoUsd::from_usd);
    Route {
        model: ModelId { provider: "scripted".into(), name: "wick-2".into(), dialect: Dialect::Messages },
        effort: Some(Effort::Medium),
        facts: ModelFacts {
            window_tokens: 32_000,
            max_output_tokens: 4000,
            thinking: ThinkingStyle::Budget,
            images: true,
            price: Some(Price { input, output, cache_read, cache_write, cache_write_1h: None, tiers: Vec::new() }),
            profile: Default::default(),
        },
    }
}
