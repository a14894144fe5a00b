//! Runs the user's hooks between two snapshots. Their commands come from the settings, and never from the journal.

mod http;
mod input;
mod output;
mod transcript;
mod unawaited;

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use input::HookInput;
use jar_events::Event;
use jar_events::diff::{Author, Snapshot};
use jar_events::hooks::{Hook, HookEvent, HookOutcome, HooksFinished, HooksSet};
use jar_events::workers::Context;
use jar_hash::Hash;
use jar_reducers::State;
use jar_reducers::state::diff::DiffState;
use jar_reducers::state::hooks::RunningHooks;
use jar_reducers::tools::args::{BashArgs, HostCall};
use jar_session::{Error, Result};
pub use output::Said;
pub(super) use unawaited::AsyncHooks;
pub use unawaited::Leaving;

use super::effects::{Effects, Finished, elapsed_ms};
use super::files::Scope;
use super::files::evidence::{Act, EndedCall};
use super::{Inputs, Live, Update};
use crate::Cancel;
use crate::platform::config::hooks::{OwnHook, scripts};
use crate::platform::process::{self, Captured};

const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// What a hook said, and how long it took.
struct Answer {
    said: Said,
    duration_ms: u64,
}

impl Answer {
    fn record(self, hook: &OwnHook, input: &HookInput, inputs: &mut Inputs) -> HookOutcome {
        let Self { said, duration_ms } = self;
        let arguments = said.updated_input.and_then(|updated| input.arguments_from(updated));
        HookOutcome {
            command: inputs.text(&hook.line()),
            verdict: said.verdict,
            reason: said.reason.map(|text| inputs.text(&text)),
            context: said.context.map(|text| inputs.text(&text)),
            message: said.message.map(|text| inputs.text(&text)),
            arguments: arguments.map(|text| inputs.text(&text)),
            duration_ms,
        }
    }
}

impl Live {
    /// Adds an input if the hooks differ from the record.
    pub(super) fn observe_hooks(&mut self, inputs: &mut Inputs) {
        let config = self.place().config.clone();
        let record = |hook: &OwnHook| Hook {
            id: hook.id,
            event: hook.event,
            matcher: hook.matcher.clone(),
            condition: hook.condition.clone(),
            command: inputs.text(&hook.line()),
        };
        let hooks: Vec<_> = config.hooks.in_force.iter().map(record).collect();
        if hooks != *self.state.hooks.set {
            inputs.push(HooksSet { hooks });
        }
        if let ([first, others @ ..], None) = (&config.hooks.missed[..], &self.place().parent_root) {
            let warning = jar_describe::hooks::left_out(first, others.len());
            self.updates.push_back(Update::Warning(self.place().secrets.scrub(&warning).into_owned()));
        }
    }
}

impl Effects {
    /// `state` has just folded the `hooks_started` event.
    pub(super) fn hooks(&self, state: &State, ids: &[Hash]) -> Result<Finished> {
        let hint = "this is a bug in jar: please report it; the session can be resumed";
        let running = state.hooks.running.as_ref().ok_or_else(|| Error::failed("no hooks are due", hint))?;
        Ok(self.run_hooks(state, running, ids)?.into())
    }

    fn run_hooks(&self, state: &State, running: &RunningHooks, ids: &[Hash]) -> Result<Inputs> {
        let (event, input) = (running.started.event, HookInput::of(self, state, running)?);
        let mut hooks: Vec<&OwnHook> = Vec::new();
        for hook in self.place.config.hooks.in_force.iter().filter(|hook| ids.contains(&hook.id)) {
            if hooks.iter().all(|earlier| earlier.line() != hook.line()) {
                hooks.push(hook);
            }
        }
        let mut awaited = Vec::new();
        for hook in hooks {
            if hook.is_async && self.async_hooks.has_room() {
                self.start_async_hook(hook, running, &input);
            } else {
                awaited.push(hook);
            }
        }
        let hooks = awaited;
        let before = if hooks.is_empty() { None } else { self.look_before_hooks(state, &input)? };
        let (started, changing) = (Instant::now(), before.as_ref().map(|_| self.snapshots.activity.begin_change()));
        let answers = self.run_side_by_side(&hooks, &input);
        drop(changing);

        let mut inputs = self.handle.inputs();
        if let Some(before) = before {
            let scope = Scope { scan: true, paths: input.written.as_slice() };
            self.snapshots.record(&before, scope, Author::Hook(event), &mut inputs)?;
            if let Some(Event::Snapshot(snapshot)) = inputs.events.last_mut() {
                self.doubt_changes(&hooks, started, &input, &before, snapshot);
            }
        }
        let outcomes =
            hooks.iter().zip(answers).map(|(hook, answer)| answer.record(hook, &input, &mut inputs)).collect();
        let is_unawaited = event == HookEvent::SessionEnd;
        Ok(inputs.with(HooksFinished { started_seq: running.seq, event, outcomes, is_unawaited }))
    }

    /// Records the files as the hooks find them. `None` if they cannot be seen, or are the parent's of this worker.
    fn look_before_hooks(&self, state: &State, input: &HookInput) -> Result<Option<DiffState>> {
        let context = state.as_worker.as_ref().map(|as_worker| as_worker.assignment.context);
        if matches!(context, Some(Context::Fresh | Context::Fork)) {
            return Ok(None);
        }
        let (mut inputs, mut diff) = (self.handle.inputs(), state.diff.clone());
        let scope = Scope { scan: true, paths: input.written.as_slice() };
        self.snapshots.record(&diff, scope, diff.author_between_calls(), &mut inputs)?;
        let seen = if let Some(Event::Snapshot(snapshot)) = inputs.events.last() {
            diff.record(state.seq, state.time_ms, snapshot);
            Some(diff)
        } else {
            None
        };
        // At once, so that a crash in mid-hook leaves something to restore.
        self.handle.send(inputs);
        Ok(seen)
    }

    /// The user may save a file while a slow hook runs, so hooks are held to the same evidence as commands.
    fn doubt_changes(
        &self,
        hooks: &[&OwnHook],
        started: Instant,
        input: &HookInput,
        before: &DiffState,
        snapshot: &mut Snapshot,
    ) {
        let command = hooks.iter().map(|hook| hook.command.as_str()).collect::<Vec<_>>().join("\n");
        let act = Act::Host(HostCall::Bash(BashArgs { command, timeout: None, unsandboxed: true, background: None }));
        let ended = EndedCall { act, cwd: &self.place.cwd, lasted: started.elapsed() };
        ended.judge(&self.place.project.git, self.session.history(), before, snapshot);
        snapshot.uncertain.retain(|path| input.written != Some(self.place.root().join(path)));
    }

    fn run_side_by_side(&self, hooks: &[&OwnHook], input: &HookInput) -> Vec<Answer> {
        std::thread::scope(|scope| {
            let start = |&hook: &&OwnHook| {
                let hook = hook.clone();
                scope.spawn(move || self.answer_of(&hook, input, &self.cancel))
            };
            let threads: Vec<_> = hooks.iter().map(start).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.map(|said| said.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    fn answer_of(&self, hook: &OwnHook, input: &HookInput, cancel: &Cancel) -> Answer {
        let (started, json) = (Instant::now(), input.json.to_string());
        let ran = if let Some(post) = &hook.post {
            http::post(hook, post, &json, &self.place.config, cancel)
        } else if let Some(script) = self.changed_script(hook) {
            Err(format!("{script} has changed since it was trusted; the user can read it, run `jar trust` and resume"))
        } else {
            self.run_hook(hook, &json, cancel).map_err(|error| format!("it cannot be started: {error}"))
        };
        Answer { said: Said::of(hook, hook.event, ran, &self.place.secrets), duration_ms: elapsed_ms(started) }
    }

    /// A worker's own files may lack an ignored script.
    fn project_of_hooks(&self) -> &Path {
        self.place.search().root
    }

    /// The model can edit a script in mid-session, and a hook would run it outside the sandbox.
    fn changed_script(&self, hook: &OwnHook) -> Option<String> {
        let (trusted, project) = (hook.scripts.as_ref()?, self.project_of_hooks());
        let mut named = [project, &self.place.cwd].into_iter().flat_map(|base| scripts::named_by(hook, project, base));
        named.find(|script| !trusted.contains(script)).map(|script| script.name)
    }

    fn run_hook(&self, hook: &OwnHook, json: &str, cancel: &Cancel) -> io::Result<Captured> {
        // A pipe would fill up before a hook that does not read it.
        let mut stdin = tempfile::tempfile()?;
        writeln!(stdin, "{json}")?;
        stdin.rewind()?;
        let project = self.project_of_hooks();
        let mut command = self.command_of(hook, project);
        command.envs(&self.place.config.command_env).envs(&self.place.own_env);
        command
            .current_dir(&self.place.cwd)
            .env(PROJECT_VARIABLE, project)
            .env("JAR_SESSION", self.session.id().as_str());
        process::capture_reading(command, stdin.into(), hook.timeout, cancel)
    }

    fn command_of(&self, hook: &OwnHook, project: &Path) -> Command {
        let programs = self.place.programs();
        let Some(args) = &hook.args else {
            let mut shell = programs.command(if programs.find("bash").is_some() { "bash" } else { "sh" });
            shell.args(["-c", &hook.command]);
            return shell;
        };
        let placed = |word: &String| word.replace(&format!("${{{PROJECT_VARIABLE}}}"), &project.to_string_lossy());
        let mut program = programs.command(&placed(&hook.command));
        program.args(args.iter().map(placed));
        program
    }
}
