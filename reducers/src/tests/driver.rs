//! The loop in memory. A test feeds inputs and answers the effects, in any order; every step is held to `invariants`.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::inputs::{Reply, route, snapshot};
use super::invariants;
use super::simulation::Audit;
use crate::consult::{ConsultAnswered, ConsultFailure, ConsultStarted, ReviewMaterial, Standing};
use crate::conversation::{Prompt, Timing, outgoing};
use crate::diff::{Author, Snapshot, SnapshotFailed};
use crate::environment::Environment;
use crate::message::{Block, Failure, Message, Outgoing, Part};
use crate::models::{ModelChosen, ModelId};
use crate::permissions::Bounds;
use crate::routing::{Catalog, Model, ModelsSet, Provider};
use crate::setup::{Configured, Limits, Opened};
use crate::side::SideResponse;
use crate::team::WorkerOrdered;
use crate::tools::{Status, ToolResult};
use crate::turn::{Ending, Halt, Interrupt, ModelFailed, ModelResponse, TimerFired};
use crate::usage::Spend;
use crate::user_command::{CommandFinished, CommandStarted};
use crate::{Bodies, Effect, Event, NewBodies, Origin, Recorded, Rule, State, Text, Utterance, WORDING, apply, decide};

const STEP_MS: i64 = 10;

#[derive(Clone, Default)]
pub(super) struct Driver {
    pub state: State,
    pub bodies: NewBodies,
    pub log: Vec<Recorded>,
    /// Effects that have started and have not yielded their outcome.
    pub outstanding: Vec<Effect>,
    /// Every request sent, with the event that sent it.
    pub requests: Vec<(u64, Rc<Outgoing>)>,
    pub cancels: usize,
    /// For workers, each with its event.
    pub orders: VecDeque<(u64, WorkerOrdered)>,
    pub removed_worktrees: usize,
    /// How far the clock jumps before the next step.
    pub jump_ms: i64,
    /// Set in a simulation.
    pub audit: Option<Audit>,
}

impl Driver {
    /// A session in `/p` with every rule, default settings and a model.
    pub(super) fn new() -> Self {
        Self::audited(None)
    }

    pub(super) fn audited(audit: Option<Audit>) -> Self {
        let mut driver = Self { audit, ..Self::default() };
        driver.open(|_| {});
        driver.choose_model("first");
        driver.change_environment(|environment| {
            *environment = Environment { cwd: "/p".into(), date: "2026-01-01".into(), ..Environment::default() };
        });
        driver
    }

    /// A session whose first request is outstanding.
    pub(super) fn prompted() -> Self {
        let mut driver = Self::new();
        driver.prompt("go");
        driver
    }

    /// A session whose first request got `reply`.
    pub(super) fn answered(reply: Reply) -> Self {
        let mut driver = Self::prompted();
        driver.respond(reply);
        driver
    }

    /// What a crash or a branch after event `seq` leaves. It must be opened before any other input.
    pub(super) fn cut_at(&self, seq: u64) -> Self {
        let log = self.log[..seq as usize].to_vec();
        let requests = self.requests.iter().filter(|(sent_seq, _)| *sent_seq <= seq).cloned().collect();
        let state = fold(State::default(), &log);
        let audit = self.audit.as_ref().map(|audit| audit.restarted(&state, &log));
        Self { state, bodies: self.bodies.clone(), log, requests, audit, ..Self::default() }
    }

    /// Drops all but the journal. It must be opened before any other input.
    pub(super) fn crash(&mut self) {
        let resumed = self.cut_at(self.state.seq);
        assert_eq!(resumed.state, self.state, "a full fold differs from the live state");
        *self = resumed;
    }

    /// Runs one step, and returns the kinds of the events decided.
    pub(super) fn feed(&mut self, input: impl Into<Event>) -> Vec<String> {
        let (input, time_ms) = (input.into(), self.state.time_ms + STEP_MS + std::mem::take(&mut self.jump_ms));
        self.audit.iter().for_each(|audit| audit.begin_step(&input));
        let earlier = self.log.len();
        let decision = decide(&self.state, time_ms, &input, &self.bodies).unwrap();
        let kinds = decision.events.iter().map(|event| event.kind().to_owned()).collect();
        self.bodies.merge(decision.bodies);
        self.record(time_ms, Origin::Input, input);
        decision.events.into_iter().for_each(|event| self.record(time_ms, Origin::Decided, event));
        if let Some(audit) = &mut self.audit {
            audit.check_step(&self.state, &self.log[earlier..], &decision.effects, &self.bodies);
        }
        for effect in decision.effects {
            invariants::of_effect(&self.state, &effect);
            match effect {
                Effect::Cancel => self.cancels += 1,
                Effect::Order { seq, ordered } => self.orders.push_back((seq, *ordered)),
                Effect::RemoveWorktree { .. } => self.removed_worktrees += 1,
                _ => self.outstanding.push(effect),
            }
        }
        self.outstanding
            .retain(|effect| !matches!(effect, Effect::Timer { set_seq, .. } if !self.state.awaits_timer(*set_seq)));
        invariants::after_step(self);
        kinds
    }

    fn record(&mut self, time_ms: i64, origin: Origin, event: Event) {
        apply(&mut self.state, time_ms, &event);
        if matches!(event, Event::ModelRequest(_)) {
            let request = outgoing(&self.state, &self.bodies).unwrap().expect("a request has a model and a prefix");
            invariants::of_request(&request);
            if let Some((earlier_seq, earlier)) = self.requests.last() {
                invariants::of_next_request(earlier, &self.log[*earlier_seq as usize..], &request);
            }
            self.requests.push((self.state.seq, request.into()));
        }
        self.log.push(Recorded { seq: self.state.seq, time_ms, origin, event });
    }
}

/// Inputs from the user and the machine.
impl Driver {
    /// A new process takes the session. The last one's effects died with it.
    pub(super) fn open(&mut self, adjust: impl FnOnce(&mut Opened)) -> Vec<String> {
        let mut opened = Opened {
            jar_version: "0".into(),
            rules: Rule::all_names(),
            wording: self.bodies.add_text(WORDING),
            encoder: 1,
            attended: false,
            limits: Limits::default(),
            bounds: Arc::new(Bounds {
                root: "/p".into(),
                home: Some("/home/u".into()),
                temporary: vec!["/tmp".into()],
                sandbox: true,
            }),
            salvaged: Vec::new(),
            after_redaction: false,
        };
        adjust(&mut opened);
        self.outstanding.clear();
        self.feed(opened)
    }

    pub(super) fn open_without(&mut self, rule: Rule) {
        self.open(|opened| opened.rules.retain(|name| name != rule.name()));
    }

    pub(super) fn set(&mut self, key: &str, value: &str) {
        let mut settings = self.state.policy.clone();
        Arc::make_mut(&mut settings).set(key, value).unwrap();
        self.feed(Configured { settings, tools: None });
    }

    pub(super) fn choose_model(&mut self, name: &str) {
        self.feed(ModelChosen { route: route(name) });
    }

    /// Sets each role to the scripted model `first` or `second`, and talks to the default one.
    pub(super) fn route_by_roles(&mut self, roles: &[(&str, &str)]) {
        roles.iter().for_each(|(role, model)| self.set(&format!("roles.{role}"), &format!("scripted/{model}")));
        self.feed(ModelsSet { catalog: catalog(), choice: "@default".into(), picked: false });
    }

    pub(super) fn change_environment(&mut self, change: impl FnOnce(&mut Environment)) {
        let mut environment = (*self.state.environment).clone();
        change(&mut environment);
        self.feed(environment);
    }

    pub(super) fn prompt(&mut self, text: &str) -> Vec<String> {
        self.prompt_with(text, Timing::Queue)
    }

    pub(super) fn prompt_with(&mut self, text: &str, timing: Timing) -> Vec<String> {
        let text = self.bodies.add_text(text);
        self.feed(Prompt { text, images: Vec::new(), timing })
    }

    /// Says it whether or not the state allows it, and returns the kinds of the events decided.
    pub(super) fn say(&mut self, utterance: Utterance) -> Vec<String> {
        let inputs = utterance.to_events(&mut |text| self.bodies.add_text(text));
        inputs.into_iter().flat_map(|input| self.feed(input)).collect()
    }

    /// A slash command, such as `plan exit`.
    #[track_caller]
    pub(super) fn command(&mut self, line: &str) -> Vec<String> {
        let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
        self.say(Utterance::of_command(name, arguments).unwrap())
    }

    /// What `--answer` takes: an option, and perhaps a text after it.
    #[track_caller]
    pub(super) fn answer(&mut self, line: &str) {
        let (option, text) = line.split_once(' ').map_or((line, None), |(option, text)| (option, Some(text.into())));
        let answer = self.state.card().expect("no card is open").parse_answer(option, text).unwrap();
        self.say(Utterance::Answer(answer));
    }

    pub(super) fn run_command(&mut self, line: &str, private: bool) {
        let line = self.bodies.add_text(line);
        self.feed(CommandStarted { line, private });
    }

    pub(super) fn interrupt(&mut self, cause: Halt) -> Vec<String> {
        self.feed(Interrupt { cause })
    }
}

/// Outcomes of effects. Each panics unless its effect is outstanding.
impl Driver {
    #[track_caller]
    pub(super) fn take(&mut self, is_wanted: impl Fn(&Effect) -> bool) -> Effect {
        let Some(position) = self.outstanding.iter().position(is_wanted) else {
            panic!("that effect is not among {:?}", self.outstanding)
        };
        self.outstanding.remove(position)
    }

    #[track_caller]
    fn take_request(&mut self) -> ModelId {
        self.take(|effect| *effect == Effect::Request);
        self.request().route.model.clone()
    }

    #[track_caller]
    pub(super) fn respond(&mut self, Reply { blocks, stop, spend }: Reply) -> Vec<String> {
        let model = self.take_request();
        let blocks = blocks.iter().map(|block| block.map(|text| self.bodies.add_text(text))).collect();
        self.feed(ModelResponse { model, blocks, stop, spend })
    }

    #[track_caller]
    pub(super) fn fail(&mut self, failure: Failure, retry_after_ms: Option<u64>) -> Vec<String> {
        let (model, message) = (self.take_request(), self.bodies.add_text("it failed"));
        let (partial, spend) = (vec![Block::text(self.bodies.add_text("half an ans"))], Spend::default());
        self.feed(ModelFailed { model, failure, status: None, message, retry_after_ms, partial, spend })
    }

    #[track_caller]
    pub(super) fn answer_side(&mut self, failure: Option<Failure>, text: &str) -> Vec<String> {
        let effect = self.take(|effect| matches!(effect, Effect::Side { .. }));
        let Effect::Side { seq: request_seq, request } = effect else { unreachable!() };
        let text = self.bodies.add_text(text);
        self.feed(SideResponse { request_seq, model: request.route.model, failure, text, spend: Spend::default() })
    }

    #[track_caller]
    pub(super) fn finish_gathering(&mut self, material: ReviewMaterial) {
        let effect = self.take(|effect| matches!(effect, Effect::Gather { .. }));
        let Effect::Gather { seq: begun_seq, .. } = effect else { unreachable!() };
        let patch = Some(self.bodies.add_text("+the patch"));
        self.feed(ReviewMaterial { begun_seq, patch, ..material });
    }

    /// Returns what was asked.
    #[track_caller]
    pub(super) fn answer_consult(&mut self, answer: Result<&str, ConsultFailure>) -> String {
        let effect = self.take(|effect| matches!(effect, Effect::Consult { .. }));
        let Effect::Consult { seq: started_seq, request } = effect else { unreachable!() };
        let (text, model) = (self.bodies.add_text(answer.unwrap_or("it broke")), route("second").model);
        self.feed(ConsultAnswered {
            started_seq,
            failure: answer.err(),
            text,
            sent: None,
            model,
            spend: Spend::default(),
        });
        self.text(request.prompt)
    }

    #[track_caller]
    pub(super) fn finish_command(&mut self, output: &str) -> Vec<String> {
        let effect = self.take(|effect| matches!(effect, Effect::UserCommand { .. }));
        let Effect::UserCommand { seq: started_seq, .. } = effect else { unreachable!() };
        let output = self.bodies.add_text(output);
        self.feed(CommandFinished { started_seq, status: Status::Ok, output, whole: None, exit_code: Some(0) })
    }

    #[track_caller]
    pub(super) fn finish_diff(&mut self) -> Vec<String> {
        let effect = self.take(|effect| matches!(effect, Effect::ReadDiff { .. }));
        let Effect::ReadDiff { to, .. } = effect else { unreachable!() };
        let patch = self.bodies.add_text("+the patch");
        self.feed(crate::pairing::DiffRead { to, patch })
    }

    /// Returns how long the timer ran.
    #[track_caller]
    pub(super) fn fire_timer(&mut self) -> u64 {
        let timer = self.take(|effect| matches!(effect, Effect::Timer { .. }));
        let Effect::Timer { set_seq, delay_ms } = timer else { unreachable!() };
        self.feed(TimerFired { set_seq });
        delay_ms
    }

    #[track_caller]
    pub(super) fn finish_snapshot(&mut self) -> Vec<String> {
        self.finish_snapshot_as(snapshot(Author::Outside))
    }

    #[track_caller]
    pub(super) fn finish_snapshot_as(&mut self, snapshot: Snapshot) -> Vec<String> {
        self.take(|effect| matches!(effect, Effect::Snapshot { .. }));
        self.feed(snapshot)
    }

    #[track_caller]
    pub(super) fn fail_snapshot(&mut self, reason: &str) -> Vec<String> {
        self.take(|effect| matches!(effect, Effect::Snapshot { .. }));
        let reason = self.bodies.add_text(reason);
        self.feed(SnapshotFailed { reason })
    }

    #[track_caller]
    pub(super) fn finish_tool(&mut self, wanted: &str, status: Status, output: &str) -> Vec<String> {
        let effect = self.take(|effect| matches!(effect, Effect::RunTool { id, .. } if **id == *wanted));
        let Effect::RunTool { id, .. } = &effect else { unreachable!() };
        if self.state.turn.calls.iter().any(|open| open.id == *id && open.is_writing()) {
            self.outstanding.push(effect.clone());
            self.feed(snapshot(Author::Call(id.clone())));
            self.take(|outstanding| *outstanding == effect);
        }
        let open = self.state.turn.calls.iter().find(|open| open.id == *id).expect("a running call is open");
        let result = ToolResult::plain(open, status, self.bodies.add_text(output));
        self.feed(result)
    }

    /// Lets every effect succeed, oldest first, until a request finds `script` used up or nothing is outstanding.
    pub(super) fn play(&mut self, script: impl IntoIterator<Item = Reply>) {
        let mut script = script.into_iter();
        while let Some(effect) = self.outstanding.first().cloned() {
            match effect {
                Effect::Request => {
                    let Some(reply) = script.next() else { return };
                    self.respond(reply);
                }
                Effect::RunTool { id, .. } => _ = self.finish_tool(&id, Status::Ok, &format!("output of {id}")),
                Effect::Snapshot { .. } => _ = self.finish_snapshot(),
                Effect::Timer { .. } => _ = self.fire_timer(),
                Effect::Side { .. } => return,
                Effect::Gather { .. } => self.finish_gathering(ReviewMaterial::default()),
                Effect::Consult { .. } => _ = self.answer_consult(Ok("no")),
                Effect::UserCommand { .. } => _ = self.finish_command("output"),
                Effect::Shell(effect) => self.finish_shell_effect(effect),
                Effect::ReadDiff { .. } => _ = self.finish_diff(),
                Effect::Cancel | Effect::Order { .. } | Effect::RemoveWorktree { .. } => {
                    unreachable!("it has no outcome of its own")
                }
            }
        }
        assert!(script.next().is_none(), "the turn ended before its script did");
    }

    /// A prompt, and the replies to it.
    pub(super) fn turn(&mut self, prompt: &str, script: impl IntoIterator<Item = Reply>) {
        self.prompt(prompt);
        self.play(script);
    }
}

/// What tests look at.
impl Driver {
    #[track_caller]
    pub(super) fn request(&self) -> &Outgoing {
        &self.requests.last().expect("no request was sent").1
    }

    /// The last request, with a line for each part.
    pub(super) fn transcript(&self) -> Vec<String> {
        transcript(self.request())
    }

    #[track_caller]
    pub(super) fn consult(&self) -> &ConsultStarted {
        let open = self.outstanding.iter().find_map(|effect| match effect {
            Effect::Consult { request, .. } => Some(request),
            _ => None,
        });
        open.expect("nobody is being consulted")
    }

    pub(super) fn consults_started(&self) -> usize {
        self.log.iter().filter(|recorded| matches!(recorded.event, Event::ConsultStarted(_))).count()
    }

    pub(super) fn standings(&self) -> Vec<Standing> {
        let standing = |recorded: &Recorded| {
            if let Event::Opinion(opinion) = &recorded.event { Some(opinion.standing) } else { None }
        };
        self.log.iter().filter_map(standing).collect()
    }

    pub(super) fn running(&self) -> Vec<&str> {
        let ids = self.outstanding.iter().filter_map(|effect| match effect {
            Effect::RunTool { id, .. } => Some(&**id),
            _ => None,
        });
        ids.collect()
    }

    pub(super) fn results(&self) -> Vec<&ToolResult> {
        let results = self.log.iter().filter_map(|recorded| match &recorded.event {
            Event::ToolResult(result) => Some(result),
            _ => None,
        });
        results.collect()
    }

    pub(super) fn statuses(&self) -> Vec<Status> {
        self.results().iter().map(|result| result.status).collect()
    }

    #[track_caller]
    pub(super) fn assert_last_result(&self, status: Status, part: &str) {
        let result = *self.results().last().expect("no call has a result");
        let output = self.text(result.output);
        assert!(result.status == status && output.contains(part), "{:?}: {output}", result.status);
    }

    /// How many parts of the last request hold `text`.
    pub(super) fn times_told(&self, text: &str) -> usize {
        self.transcript().iter().filter(|line| line.contains(text)).count()
    }

    /// How the last turn ended, or `None` while one is under way.
    pub(super) fn ending(&self) -> Option<Ending> {
        self.state.turn.last_ending.filter(|_| !self.state.turn.is_active())
    }

    pub(super) fn text(&self, text: Text) -> String {
        self.bodies.text(text).unwrap()
    }
}

pub(super) fn catalog() -> Catalog {
    let route = route("first");
    let model = Model { facts: route.facts, efforts: None, served: true };
    let models = ["first", "second"].map(|name| (name.to_owned(), model.clone())).into();
    let provider = Provider { dialect: route.model.dialect, missing_key: None, models };
    Catalog { providers: [(route.model.provider, provider)].into() }
}

pub(super) fn fold<'a>(mut state: State, events: impl IntoIterator<Item = &'a Recorded>) -> State {
    events.into_iter().for_each(|recorded| apply(&mut state, recorded.time_ms, &recorded.event));
    state
}

pub(super) fn transcript(request: &Outgoing) -> Vec<String> {
    let mut lines = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(parts) => lines.extend(parts.iter().map(|part| match part {
                Part::Text(text) => format!("user: {text}"),
                Part::Image(image) => format!("image: {}", image.media_type),
            })),
            Message::Assistant { blocks, results } => {
                lines.extend(blocks.iter().map(|block| match block {
                    Block::Text { text, .. } => format!("model: {text}"),
                    Block::Thinking { text, .. } => format!("thinking: {text}"),
                    Block::ToolCall { name, arguments, .. } => format!("call: {name} {arguments}"),
                }));
                lines.extend(results.iter().map(|result| format!("result: {}", result.text)));
            }
        }
    }
    lines
}
