//! Turns an agent's steps into events, and decides who made each snapshot's changes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jar_events::Text;
use jar_events::conversation::{Delivered, Notice, Prompt, Timing, Topic};
use jar_events::diff::{Author, Doubt};
use jar_events::hook_ledger::{Call, Ledger, Model, Running};
use jar_events::message::{Block, CallId, Stop};
use jar_events::models::ModelId;
use jar_events::tools::{Handling, Status, ToolCall, ToolResult};
use jar_events::turn::{Ending, ModelResponse, TurnEnded};
use jar_events::usage::{Spend, Spent};
use jar_reducers::tools::edits::{PATCH_TOOL, is_patch};
use jar_reducers::tools::reading::shows_no_status;
use jar_reducers::wording;
use jar_runtime::live::Recorder;
use jar_runtime::live::files::evidence::EndedCall;
use jar_session::{Result, now_ms};

use super::ledger::begin_call;
use super::payload::{HookEvent, MADE_UP_ID, ModelCall, Outcome, act, usual_provider};
use super::todos::Edit;
use super::{checkout, transcript};
use crate::Agent;
use crate::transcriber::{plain_call, plain_result};

/// How the agents begin what they submit in the user's name when background work ends.
const NOTIFICATIONS: [&str; 3] = ["<task-notification>", "<subagent_notification>", "<system_notification>"];

pub(super) struct HookWriter<'a> {
    pub agent: Agent,
    pub out: &'a mut Recorder,
    pub ledger: &'a mut Ledger,
}

impl HookWriter<'_> {
    pub(super) fn write(&mut self, step: HookEvent<'_>) -> Result<()> {
        // Not around each call, which the agent waits for.
        if !matches!(step, HookEvent::CallBegan(_) | HookEvent::CallEnded(..)) {
            let is_at_rest = matches!(step, HookEvent::Rest);
            let calls = self.ledger.transcripts.as_mut().map(|all| transcript::read_on(all, is_at_rest));
            calls.into_iter().flatten().for_each(|call| self.count(call));
        }
        match step {
            HookEvent::ModelAnswered(call) => {
                self.count(call);
                Ok(())
            }
            HookEvent::Prompt(text) => self.prompt(text),
            HookEvent::CallBegan(call) if self.command_around(&call).is_some() => Ok(()),
            HookEvent::CallBegan(call) => self.begin(call),
            HookEvent::CallEnded(call, outcome, todo_edit) => {
                let id = self.command_around(&call).unwrap_or_else(|| call.id.clone());
                let unannounced = Running { call, started_ms: now_ms(), is_alone: false, checkout: None };
                let running = self.take_running(&id).unwrap_or(unannounced);
                self.finish(running, &outcome)?;
                if let Some(edit) = todo_edit {
                    self.edit_tasks(edit);
                }
                self.deliver();
                Ok(())
            }
            HookEvent::BatchEnded(calls) => {
                for (id, outcome) in &calls {
                    self.take_running(id).map_or(Ok(()), |running| self.finish(running, outcome))?;
                }
                self.deliver();
                Ok(())
            }
            HookEvent::Compacting => Ok(()),
            HookEvent::TurnEnded(ending, answer) => {
                self.give_way_to_prompt()?;
                self.abandon(|call| call.subagent.is_none())?;
                self.end_turn(ending, answer)
            }
            HookEvent::Rest => {
                self.give_way_to_prompt()?;
                self.abandon(|_| true)?;
                self.end_turn(Ending::Interrupted, "")
            }
        }
    }

    /// Calls reach the journal in responses of their own, so what a real response cost is an event apart.
    fn count(&mut self, ModelCall { model, spend, is_subagents }: ModelCall) {
        if !is_subagents && model.is_some() {
            self.ledger.model.clone_from(&model);
        }
        let purpose = if is_subagents { "subagent" } else { self.out.state().routing.role() }.into();
        self.out.emit(Spent { purpose, model: self.model_id(model.as_ref()), spend });
    }

    fn edit_tasks(&mut self, edit: Edit) {
        edit.apply(&mut self.ledger.todos);
        let mut list = Vec::new();
        for todo in &mut self.ledger.todos {
            todo.content = self.out.place().secrets.scrub(&todo.content).into_owned();
            list.push((self.out.text(&todo.content), todo.status));
        }
        if let Some(tasks) = self.out.state().tasks.relisted(list) {
            self.out.emit(tasks);
        }
    }

    /// While calls run, the user has either typed ahead or interrupted them. Only the next hook tells which.
    fn prompt(&mut self, text: &str) -> Result<()> {
        let is_notification = NOTIFICATIONS.iter().any(|tag| text.trim_start().starts_with(tag));
        if is_notification {
            let text = self.out.text(text);
            self.out.emit(Notice { topic: Topic::Imported, text, images: Vec::new() });
            return Ok(());
        }
        self.out.observe_environment();
        let timing = if self.out.state().turn.is_active() { Timing::Steer } else { Timing::Queue };
        let text = self.out.text(text);
        self.out.emit(Prompt { text, images: Vec::new(), attached: Vec::new(), timing });
        self.ledger.has_waiting_prompt = true;
        self.deliver();
        Ok(())
    }

    /// The model reads a prompt once its calls have ended.
    fn deliver(&mut self) {
        let is_busy = self.ledger.running.iter().any(|running| running.call.subagent.is_none());
        if is_busy || !std::mem::take(&mut self.ledger.has_waiting_prompt) {
            return;
        }
        let waiting: Vec<_> = self.out.state().conversation.inbox.iter().map(|queued| queued.seq).collect();
        for prompt_seq in waiting {
            self.out.emit(Delivered { prompt_seq });
        }
    }

    /// The agent has gone on after a prompt, so the calls that were running then were interrupted.
    fn give_way_to_prompt(&mut self) -> Result<()> {
        if self.ledger.has_waiting_prompt {
            self.abandon(|call| call.subagent.is_none())?;
            self.end_turn(Ending::Interrupted, "")?;
            self.deliver();
        }
        Ok(())
    }

    fn begin(&mut self, call: Call) -> Result<()> {
        if call.subagent.is_none() {
            self.give_way_to_prompt()?;
        }
        let checkout = if call.may_write { Some(self.checkout_of(&call)) } else { None };
        if let Some(checkout) = checkout.as_deref().filter(|checkout| !self.ledger.is_any_writing(checkout)) {
            let (own, by) = (self.out.place().root().to_owned(), self.author_between_calls());
            // The session's own directory comes first, so that it is never taken for one that has moved.
            if self.out.state().diff.latest.is_none() && checkout != own {
                self.snapshot(&own, by.clone(), None, None)?;
            }
            self.snapshot(checkout, by, Some(&call), None)?;
        }
        begin_call(self.ledger, call, checkout, &self.out.place().secrets);
        Ok(())
    }

    fn author_between_calls(&self) -> Author {
        if self.ledger.has_gap { Author::UNOBSERVED } else { Author::Outside }
    }

    fn checkout_of(&mut self, call: &Call) -> PathBuf {
        let Some(checkout) = checkout::of(call, &self.out.place().project) else { return self.last_checkout() };
        if call.subagent.is_none() {
            self.ledger.worktree = if checkout == self.out.place().root() { None } else { Some(checkout.clone()) };
        }
        checkout
    }

    fn last_checkout(&self) -> PathBuf {
        self.ledger.worktree.clone().filter(|top| top.is_dir()).unwrap_or_else(|| self.out.place().root().into())
    }

    fn finish(&mut self, Running { call, started_ms, is_alone, checkout }: Running, outcome: &Outcome) -> Result<()> {
        let id = if call.id.starts_with(MADE_UP_ID) {
            format!("{}-{}", &*call.id, self.out.state().seq).as_str().into()
        } else {
            call.id.clone()
        };
        let (name, status, exit_code) = (call.name.clone(), outcome.status, outcome.exit_code);
        let (arguments, output) = (self.out.text(&call.arguments), self.out.text(&outcome.output));
        let block = Block::ToolCall { id: id.clone(), name: name.clone(), arguments, item: None };
        self.respond(block, Stop::ToolUse, call.model.as_ref());
        let verdict = if call.may_write { Handling::Writes } else { Handling::Reads };
        self.out.emit(ToolCall { subagent: call.subagent.clone(), ..plain_call(&id, &name, arguments, verdict) });
        let duration_ms = if status == Status::Unknown { 0 } else { (now_ms() - started_ms).try_into().unwrap_or(0) };
        if call.may_write {
            let checkout = checkout.filter(|top| top.is_dir()).unwrap_or_else(|| self.checkout_of(&call));
            let is_certain = is_alone && !self.ledger.has_gap && status != Status::Unknown;
            let doubted = Author::Uncertain { call: Some(id.clone()), why: Doubt::Unobserved };
            self.ledger.doubt_others(&checkout);
            let lasted = Duration::from_millis(now_ms().abs_diff(started_ms));
            let deed = EndedCall { act: act(&call, outcome), cwd: &call.cwd, lasted };
            let by = if is_certain { Author::Call(id.clone()) } else { doubted };
            self.snapshot(&checkout, by, Some(&call), Some(&deed))?;
        }
        let mut result = ToolResult { duration_ms, exit_code, ..plain_result(id, name, status, output) };
        if shows_no_status(self.agent.name(), &result) {
            result.status = Status::Unknown;
        }
        self.out.emit(result);
        Ok(())
    }

    /// Ends calls whose end no hook reported.
    fn abandon(&mut self, is_over: impl Fn(&Call) -> bool) -> Result<()> {
        let over: Vec<_> = self.ledger.running.extract_if(.., |running| is_over(&running.call)).collect();
        let outcome = Outcome {
            status: Status::Unknown,
            output: wording::fixed::NO_RESULT.into(),
            is_refusal: false,
            exit_code: None,
        };
        over.into_iter().try_for_each(|running| self.finish(running, &outcome))
    }

    fn end_turn(&mut self, ending: Ending, answer: &str) -> Result<()> {
        if self.ledger.has_gap {
            self.snapshot(&self.last_checkout(), Author::UNOBSERVED, None, None)?;
        }
        if !answer.is_empty() {
            let text = self.out.text(answer);
            self.respond(Block::text(text), Stop::Done, None);
        }
        if self.out.state().turn.is_active() {
            self.out.emit(TurnEnded { ending });
        }
        Ok(())
    }

    fn respond(&mut self, block: Block<Text>, stop: Stop, model: Option<&Model>) {
        let model = self.model_id(model);
        self.out.emit(ModelResponse::plain(model, vec![block], stop, Spend::default()));
    }

    /// Named as an import names it. Without `model`, the one that the agent last used.
    fn model_id(&self, model: Option<&Model>) -> ModelId {
        let (usual_provider, dialect) = usual_provider(self.agent);
        let model = model.or(self.ledger.model.as_ref());
        let provider = model.and_then(|model| model.provider.as_deref()).unwrap_or(usual_provider).into();
        ModelId { provider, name: model.map_or("unknown", |model| &model.name).into(), dialect }
    }

    fn snapshot(&mut self, top: &Path, by: Author, call: Option<&Call>, deed: Option<&EndedCall<'_>>) -> Result<()> {
        let named = call.and_then(|call| call.path.clone());
        let inside = named.filter(|path| path.starts_with(top) && !path.is_dir());
        self.ledger.has_gap = !self.out.observe_files(top, by, inside.as_slice(), deed)?;
        Ok(())
    }

    /// Codex announces a command that holds a patch, and then reports only the patch, under an id of its own.
    fn command_around(&self, patch: &Call) -> Option<CallId> {
        if patch.name != PATCH_TOOL {
            return None;
        }
        let holds_patch = |call: &&Call| {
            call.name == "Bash" && call.subagent == patch.subagent && is_patch("exec_command", &call.arguments)
        };
        self.ledger.running.iter().map(|running| &running.call).find(holds_patch).map(|call| call.id.clone())
    }

    fn take_running(&mut self, id: &CallId) -> Option<Running> {
        self.ledger.running.extract_if(.., |running| running.call.id == *id).next()
    }
}
