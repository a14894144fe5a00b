//! Performs effects. Each runs on its own thread, and its outcome comes back as inputs.

use std::path::PathBuf;
use std::time::Instant;

use jar_reducers::State;
use jar_reducers::diff::{Author, Capture};
use jar_reducers::external::Diagnosed;
use jar_reducers::message::{Block, CallId};
use jar_reducers::models::{ModelId, Route};
use jar_reducers::pairing::DiffRead;
use jar_reducers::side::{SideRequest, SideResponse};
use jar_reducers::tools::{BashArgs, HostCall, Status, ToolResult};
use jar_reducers::turn::{ModelFailed, ModelResponse};
use jar_reducers::usage::{RateLimit, RateLimits, Spend, Usage};
use jar_reducers::user_command::{self, CommandFinished};

use super::spool::Spools;
use super::{Crew, Handle, Inputs, Message, Streamed};
use crate::files::{Camera, Comparison, Scope, readable_patch};
use crate::instructions::{self, InstructionFile};
use crate::providers::{self, Delta};
use crate::session::codec::stored;
use crate::shells::Shells;
use crate::skills::Shelf;
use crate::tools::Access;
use crate::{Cancel, Host, Result, Session, lsp, tools, web};
use jar_reducers::permissions::Confinement;

const REDACTED_CALL: &str = "Not run: these arguments hold a secret and have been redacted. Do it without the secret.";

/// What an effect hands back.
pub(super) struct Finished {
    pub inputs: Inputs,
    /// The spool that `inputs` make redundant.
    pub spool_seq: Option<u64>,
    /// Instruction files above a file that the call touched.
    pub instructions: Vec<InstructionFile>,
}

impl From<Inputs> for Finished {
    fn from(inputs: Inputs) -> Self {
        Self { inputs, spool_seq: None, instructions: Vec::new() }
    }
}

/// All that an effect's thread needs.
#[derive(Clone)]
pub(super) struct Performer {
    pub host: Host,
    pub session: Session,
    pub camera: Camera,
    pub spools: Spools,
    pub shells: Shells,
    pub handle: Handle,
    pub cancel: Cancel,
    pub crew: Crew,
}

impl Performer {
    pub(super) fn spawn(&self, work: impl FnOnce(&Self) -> Result<Finished> + Send + 'static) {
        let performer = self.clone();
        std::thread::spawn(move || {
            // Without an outcome the session would wait for ever.
            let finished = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&performer)));
            let hint = "this is a bug in jar: please report it; the session can be resumed";
            let finished =
                finished.unwrap_or_else(|_| Err(crate::Error::failed("an effect stopped unexpectedly", hint)));
            performer.handle.post(Message::Finished(finished));
        });
    }

    pub(super) fn request(&self, seq: u64, route: &Route, body: Vec<u8>) -> Finished {
        let (started, mut spool) = (Instant::now(), self.spools.start(seq, &self.host.secrets));
        let reply = self.host.models.send(&route.model, body, &self.cancel, &mut |delta| {
            self.handle.post(Message::Streamed(match delta {
                Delta::Text(text) => Streamed::Text(spool.add(text)),
                Delta::Thinking(text) => Streamed::Thinking(text.into()),
                Delta::Call { name, arguments } => Streamed::Call { name: name.into(), arguments: arguments.into() },
            }));
        });
        let spend = spend(route, reply.usage, started);
        let (mut inputs, model) = (self.inputs_after(&route.model, reply.limits), route.model.clone());
        let blocks = reply.blocks.iter().map(|block| block.map(|text| inputs.text(text))).collect();
        match reply.end {
            Ok(stop) => inputs.push(ModelResponse { model, blocks, stop, spend }),
            Err(error) => {
                let (failure, status, retry_after_ms) = (error.failure, error.status, error.retry_after_ms);
                let message = inputs.text(&error.message);
                inputs.push(ModelFailed { model, failure, status, message, retry_after_ms, partial: blocks, spend });
            }
        }
        Finished { spool_seq: Some(seq), ..inputs.into() }
    }

    pub(super) fn side_call(&self, request_seq: u64, request: &SideRequest) -> Result<Finished> {
        let (started, route) = (Instant::now(), &request.route);
        let body = providers::encode(&request.outgoing(&self.session)?);
        let reply = self.host.models.send(&route.model, body, &self.cancel, &mut |_| {});
        let said = reply
            .blocks
            .iter()
            .filter_map(|block| if let Block::Text { text, .. } = block { Some(&**text) } else { None });
        let text = reply.end.as_ref().map_or_else(|error| error.message.clone(), |_| said.collect());
        let (mut inputs, spend) = (self.inputs_after(&route.model, reply.limits), spend(route, reply.usage, started));
        let (text, failure) = (inputs.text(&text), reply.end.err().map(|error| error.failure));
        Ok(inputs.with(SideResponse { request_seq, model: route.model.clone(), failure, text, spend }).into())
    }

    /// The inputs that a model's reply begins with.
    pub(super) fn inputs_after(&self, model: &ModelId, limits: Vec<RateLimit>) -> Inputs {
        let inputs = self.handle.inputs();
        if limits.is_empty() { inputs } else { inputs.with(RateLimits { model: model.clone(), limits }) }
    }

    pub(super) fn user_command(&self, started_seq: u64, line: String) -> Finished {
        let (call, id) = (
            HostCall::Bash(BashArgs { command: line, timeout: None, unsandboxed: true, background: None }),
            user_command::stream_id(started_seq),
        );
        let outcome = self.run_streaming(started_seq, &id, &call, Confinement::Anywhere);
        let mut inputs = self.handle.inputs();
        let (output, whole) = (inputs.text(&outcome.text), outcome.whole.map(|bytes| inputs.raw_output(bytes)));
        inputs.push(CommandFinished {
            started_seq,
            status: outcome.status,
            output,
            whole,
            exit_code: outcome.exit_code,
        });
        Finished { spool_seq: Some(started_seq), ..inputs.into() }
    }

    pub(super) fn access(&self, confinement: Confinement) -> Access {
        let mut writable: Vec<PathBuf> = match confinement {
            Confinement::Nowhere => return Access::Nowhere,
            Confinement::Anywhere => return Access::Anywhere,
            Confinement::Within(paths) => paths.into_iter().map(Into::into).collect(),
        };
        let mut protected = vec![self.host.store.root().into(), self.host.home.config_dir().into()];
        if let Some(parent_root) = &self.host.parent_root {
            protected.extend([parent_root.clone()].into_iter().chain(tools::git_directory_of(self.host.root())));
            // Not every sandbox can protect a directory below a writable one, as when the project is in `/tmp`.
            let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
            writable.retain(|directory| !protected.iter().any(|kept| real(kept).starts_with(real(directory))));
        }
        Access::Within { writable, protected }
    }

    fn run_streaming(&self, seq: u64, id: &CallId, call: &HostCall, confinement: Confinement) -> tools::Outcome {
        let access = self.access(confinement);
        let mut spool = self.spools.start(seq, &self.host.secrets);
        tools::run(call, &tools::Context { access, ..self.tool_context() }, &mut |piece| {
            if !spool.is_full() {
                self.handle.post(Message::Streamed(Streamed::Output { call: id.clone(), text: spool.add(piece) }));
            }
        })
    }

    pub(super) fn read_diff(&self, state: &State, from: Capture, to: Capture) -> Result<Finished> {
        let mut inputs = self.handle.inputs();
        let changes = Comparison::new(&self.session, from, to).changes(&state.diff)?;
        let patch = inputs.text(&readable_patch(&self.session, changes)?);
        Ok(inputs.with(DiffRead { to, patch }).into())
    }

    pub(super) fn snapshot(&self, state: &State, scan: bool, path: Option<&str>) -> Result<Finished> {
        let path = path.map(|path| tools::resolve(&self.tool_context(), path));
        let mut inputs = self.handle.inputs();
        self.camera.shoot(
            &state.diff,
            Scope { scan, paths: path.as_slice() },
            state.diff.author_between_calls(),
            &mut inputs,
        )?;
        Ok(inputs.into())
    }

    /// `state` has just folded the call's `tool_call` event.
    pub(super) fn tool(
        &self,
        state: &State,
        id: CallId,
        call: &HostCall,
        confinement: Confinement,
    ) -> Result<Finished> {
        let open = state.turn.calls.iter().find(|open| open.id == id).expect("a call is open until its result");
        let seq = open.started_seq().unwrap_or(state.seq);
        let (started, changing) = (Instant::now(), open.is_writing().then(|| self.camera.activity.begin_change()));
        let mut merged = None;
        let outcome = match call {
            // It would write the marker where the model meant the secret.
            _ if self.session.history().is_redacted(&stored(open.arguments.hash)) => {
                tools::Outcome::new(Status::Error, REDACTED_CALL)
            }
            HostCall::Bash(args) if args.background.is_some() => {
                let context = tools::Context { access: self.access(confinement), ..self.tool_context() };
                self.start_shell(state, &id, args, context)
            }
            HostCall::Recall(args) => {
                crate::recall::with_parent(args, &self.session, state, &self.host.store, &self.cancel)
            }
            HostCall::LoadSkill(skill) => Shelf::of(&self.host).load(&skill.name),
            HostCall::Lsp(args) => lsp::run(&self.host, args, &self.cancel),
            HostCall::WebFetch(args) => web::fetch(&args.url, &self.host.config.settings.web, &self.cancel),
            HostCall::WebSearch(args) => web::search(args, &self.host.config.settings.web, &self.cancel),
            HostCall::External { name, arguments } => {
                self.host.services.mcp.call(&self.host, name, arguments, &self.cancel)
            }
            HostCall::WorkerStatus(worker) => self.worker_status(state, *worker),
            HostCall::Merge(worker) => {
                let (outcome, reported) = self.merge(state, *worker);
                merged = Some(reported);
                outcome
            }
            _ => self.run_streaming(seq, &id, call, confinement),
        };
        drop(changing);
        let (mut inputs, duration_ms) = (self.handle.inputs(), elapsed_ms(started));
        let path = call.file_path().map(|path| tools::resolve(&self.tool_context(), path));
        match path.as_ref().filter(|_| outcome.status == Status::Ok) {
            Some(path) if call.may_write() => {
                let found =
                    self.host.services.lsp.after_edit(&self.host, path, &self.cancel).map(|text| inputs.text(&text));
                found.into_iter().for_each(|text| inputs.push(Diagnosed { call: id.clone(), text }));
            }
            Some(path) => lsp::Servers::warm(&self.host, path),
            None => {}
        }
        if open.is_writing() {
            let scope = Scope { scan: path.is_none(), paths: path.as_slice() };
            self.camera.shoot(&state.diff, scope, Author::Call(id), &mut inputs)?;
        }
        merged.into_iter().for_each(|merged| inputs.push(merged));
        let result = ToolResult {
            whole: outcome.whole.map(|bytes| inputs.raw_output(bytes)),
            images: inputs.images(outcome.images),
            exit_code: outcome.exit_code,
            duration_ms,
            ..ToolResult::plain(open, outcome.status, inputs.text(&outcome.text))
        };
        let instructions = path.map(|path| instructions::nested(self.host.root(), &path)).unwrap_or_default();
        Ok(Finished { inputs: inputs.with(result), spool_seq: Some(seq), instructions })
    }

    fn tool_context(&self) -> tools::Context {
        self.host.tool_context(self.cancel.clone())
    }
}

fn spend(route: &Route, usage: Usage, started: Instant) -> Spend {
    Spend { usage, cost_nano_usd: route.facts.price.map(|price| price.of(usage)), duration_ms: elapsed_ms(started) }
}

pub(super) fn elapsed_ms(started: Instant) -> u64 {
    started.elapsed().as_millis().try_into().unwrap_or(u64::MAX)
}
