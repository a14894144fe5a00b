//! The effects that run a tool for the model, or a command for the user.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jar_events::diff::{Author, Snapshot};
use jar_events::external::Diagnosed;
use jar_events::message::CallId;
use jar_events::tools::{Status, ToolResult};
use jar_events::user_command::CommandFinished;
use jar_events::{Event, Recorded};
use jar_reducers::State;
use jar_reducers::rules::permissions::{Confinement, Writable};
use jar_reducers::state::user_command;
use jar_reducers::tools::args::{BashArgs, HostCall};
use jar_session::Result;

use super::effects::{Effects, Finished, elapsed_ms};
use super::{Live, Streamed, Update};
use crate::live::files::Scope;
use crate::live::files::evidence::{Act, EndedCall};
use crate::live::instructions;
use crate::models::images;
use crate::platform::config::rules;
use crate::platform::sandbox::caches::Caches;
use crate::tools::guards::Permit;
use crate::tools::{self, Access, Closed, Context, Outcome, Services};

impl Live {
    pub(super) fn save_rules(&mut self, allowed: Vec<String>) {
        if let Err(error) = rules::save(&self.place().home, self.place().root(), allowed) {
            let warning = format!("it is allowed for this session only: {error}; {}", error.hint());
            self.updates.push_back(Update::Warning(warning));
        }
    }
}

impl Effects {
    pub(super) fn user_command(&self, started_seq: u64, line: String) -> Finished {
        let call = HostCall::Bash(BashArgs { command: line, timeout: None, unsandboxed: true, background: None });
        let id = user_command::stream_id(started_seq);
        // Rules bind the model, and this command is the user's.
        let context = Context { closed: Closed::default(), ..self.confined(Confinement::Anywhere) };
        let outcome = self.run_streaming(started_seq, &id, &call, &context);
        self.snapshots.allow_for(call.command().unwrap_or_default());
        let mut inputs = self.handle.inputs();
        let (output, whole) = (inputs.text(&outcome.text), outcome.whole.map(|bytes| inputs.raw_output(bytes)));
        let Outcome { status, exit_code, .. } = outcome;
        inputs.push(CommandFinished { started_seq, status, output, whole, exit_code });
        Finished { spool_seq: Some(started_seq), ..inputs.into() }
    }

    fn run_streaming(&self, seq: u64, id: &CallId, call: &HostCall, context: &Context) -> Outcome {
        let mut spool = self.spools.start(seq, &self.place.secrets);
        tools::run(call, context, &mut |piece| {
            if !spool.is_full() {
                self.handle.show(Update::Streamed(Streamed::Output { call: id.clone(), text: spool.add(piece) }));
            }
        })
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
        let context = Context { masks_in_use: self.masks_in_use(state, open)?, ..self.confined(confinement) };
        let seen_files = self.look_before(state, call, &context, open.is_writing());
        let refusal = self.mask_refusal(open, call, &context).or_else(|| seen_files.refusal(open));
        let (started, changing) = (Instant::now(), open.is_writing().then(|| self.snapshots.activity.begin_change()));
        let (outcome, merged) = match (refusal, call) {
            (Some(why), _) => (Outcome::new(Status::NotRun, why), None),
            (None, HostCall::Merge(worker)) => {
                let (outcome, reported) = self.merge(state, *worker);
                (outcome, Some(reported))
            }
            (None, _) => (self.run(state, seq, &id, call, &context), None),
        };
        drop(changing);
        self.snapshots.allow_for(call.command().unwrap_or_default());
        let (mut inputs, duration_ms) = (self.handle.inputs(), elapsed_ms(started));
        let path = call.file_path().map(|path| tools::resolve(&context, path));
        match path.as_ref().filter(|_| outcome.status == Status::Ok) {
            Some(path) if call.may_write() => {
                if let Some(found) = self.servers.lsp(&self.place).after_edit(path, &self.cancel) {
                    let text = inputs.text(&found);
                    inputs.push(Diagnosed { call: id.clone(), text });
                }
            }
            Some(path) => self.servers.lsp(&self.place).warm(path),
            None => {}
        }
        if open.is_writing() {
            let scope = Scope { scan: path.is_none(), paths: path.as_slice() };
            self.snapshots.record(&state.diff, scope, Author::Call(id.clone()), &mut inputs)?;
            if scope.scan
                && let Some(Event::Snapshot(snapshot)) = inputs.events.last_mut()
            {
                self.judge(state, call, duration_ms, snapshot)?;
            }
        }
        if let Some(merged) = merged {
            inputs.push(merged);
        }
        let snapshot = inputs.events.iter().find_map(|event| match event {
            Event::Snapshot(snapshot) => Some(snapshot),
            _ => None,
        });
        let result = ToolResult {
            seen: seen_files.after(&outcome, duration_ms, snapshot),
            whole: outcome.whole.map(|bytes| inputs.raw_output(bytes)),
            images: inputs.images(images::for_route(outcome.images, state.route.as_deref())),
            exit_code: outcome.exit_code,
            duration_ms,
            ..open.result(outcome.status, inputs.text(&outcome.text))
        };
        let above = |path: PathBuf| instructions::nested(&self.place, &path);
        let instructions = path.map(above).unwrap_or_default();
        Ok(Finished { inputs: inputs.with(result), spool_seq: Some(seq), instructions })
    }

    /// Marks in `snapshot`, which follows `call`, the changes that may be someone else's.
    fn judge(&self, state: &State, call: &HostCall, duration_ms: u64, snapshot: &mut Snapshot) -> Result<()> {
        let act = match call {
            HostCall::Merge(_) => Act::Wrote(self.workers.take_applied()),
            call => Act::Host(call.clone()),
        };
        // A card, as before a push, can come between a call's snapshot and its start.
        let taken = |recorded: Recorded| matches!(recorded.event, Event::Snapshot(_)).then_some(recorded.time_ms);
        let waited_ms =
            self.session.find_back(state.seq, taken)?.map_or(0, |taken_ms| state.time_ms.abs_diff(taken_ms));
        let lasted = Duration::from_millis(duration_ms.saturating_add(waited_ms));
        let ended = EndedCall { act, cwd: &self.place.cwd, lasted };
        ended.judge(&self.place.project.git, self.session.history(), &state.diff, snapshot);
        Ok(())
    }

    fn run(&self, state: &State, seq: u64, id: &CallId, call: &HostCall, context: &Context) -> Outcome {
        let Self { place, session, servers, .. } = self;
        let (web, lsp) = (&place.config.settings.web, &servers.lsp(place));
        let services = Services { session, state, place, web, search: place.search(), lsp };
        match call {
            HostCall::Bash(args) if args.background.is_some() => self.start_shell(state, id, args, context.clone()),
            HostCall::External { name, arguments } => {
                tools::mcp::call(&servers.mcp(place), name, arguments, &self.cancel)
            }
            HostCall::WorkerStatus(worker) => self.worker_status(state, *worker),
            _ => tools::serve(call, context, &services).unwrap_or_else(|| self.run_streaming(seq, id, call, context)),
        }
    }

    fn confined(&self, confinement: Confinement) -> Context {
        let root = self.place.root();
        let watches = &self.place.locks.watches;
        let guarded =
            |access| Access::Guarded { bounds: Box::new(access), root: root.to_owned(), watches: watches.clone() };
        let allowed =
            |access| Access::Allowed { bounds: Box::new(access), permit: Arc::new(Permit::take(watches, root)) };
        let access = match confinement {
            Confinement::Nowhere => Access::Nowhere,
            Confinement::Within(paths) => guarded(self.within(paths)),
            Confinement::WithinAndGit(paths) => allowed(self.within(paths)),
            Confinement::AnywhereButGit => guarded(Access::Anywhere),
            Confinement::Anywhere => allowed(Access::Anywhere),
        };
        Context { access, ..self.tool_context() }
    }

    fn within(&self, Writable { directories, spares_parent }: Writable) -> Access {
        let mut writable: Vec<PathBuf> = directories.into_iter().map(Into::into).collect();
        let mut protected = vec![self.place.store.root().into(), self.place.home.config_dir().into()];
        let kept = std::env::home_dir().map(|home| Caches { home: &home }.follow(&mut writable));
        if spares_parent && let Some(parent_root) = &self.place.parent_root {
            protected.extend([parent_root.clone()].into_iter().chain(tools::git_directory_of(self.place.root())));
            writable.extend(self.place.own_env.get("TMPDIR").map(PathBuf::from));
            // Not every sandbox can protect a directory below a writable one, as when the project is in `/tmp`.
            let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
            writable.retain(|directory| !protected.iter().any(|kept| real(kept).starts_with(real(directory))));
        }
        protected.extend(kept.unwrap_or_default());
        Access::Within { writable, protected }
    }

    pub(super) fn tool_context(&self) -> Context {
        self.place.tool_context(self.cancel.clone())
    }
}
