//! What each event does to the state. It records what was decided, and decides nothing.

use std::sync::Arc;

use jar_events::cards::{Answer, CardOpened, Choice};
use jar_events::commit::CommitProposed;
use jar_events::conversation::{Delivered, Notice, Prompt, Timing, Topic};
use jar_events::diff::{Snapshot, SnapshotFailed};
use jar_events::foreign::Foreign;
use jar_events::lost::Lost;
use jar_events::setup::Opened;
use jar_events::side::{Purpose, SideRequest};
use jar_events::tools::{Handling, Status, ToolCall, ToolResult};
use jar_events::turn::{Ending, ModelRequest, ModelResponse};
use jar_events::{Event, Text};

use super::cards::OpenCard;
use super::conversation::{Item, Reply, RequestMark};
use super::hooks::Start;
use super::shells::Shells;
use super::side::OpenSide;
use super::tools::{OpenCall, Progress};
use super::turn::Waiting;
use super::usage::Expense;
use super::user_command::RunningCommand;
use super::workers::as_worker::AsWorker;
use super::{Anomaly, Proposal, Setup};
use crate::State;

const MAX_ANOMALIES: usize = 100;

/// The error says why the event made no sense where it stood.
pub(super) type Applied = Result<(), &'static str>;

/// Applies the next event. It never fails: what makes no sense is noted in `anomalies`.
pub fn apply(state: &mut State, time_ms: i64, event: &Event) {
    state.seq += 1;
    state.time_ms = time_ms;
    if let Some(expense) = Expense::of(event, state) {
        Arc::make_mut(&mut state.usage).add(&expense);
    }
    if let Err(what) = state.take(event)
        && state.anomalies.len() < MAX_ANOMALIES
    {
        state.anomalies.push_back(Anomaly { seq: state.seq, what: what.into() });
    }
}

impl State {
    /// Every kind is named, so that a new one cannot be forgotten.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn take(&mut self, event: &Event) -> Applied {
        let Self { seq, time_ms, .. } = *self;
        match event {
            // Who drives the session, and with which settings, models and tools.
            Event::Opened(opened) => self.open(opened),
            Event::Imported(imported) => self.imported_from = Some(imported.agent.as_str().into()),
            Event::Lost(lost) => self.bridge_gap(lost),
            Event::Configured(configured) => {
                let (old, new) = (&self.policy, &configured.settings);
                if (&old.models.facts, &old.context) != (&new.models.facts, &new.context) {
                    self.forget_windows();
                }
                self.policy = configured.settings.clone();
                self.chosen_tools = configured.tools.as_deref().map(Into::into);
            }
            Event::Environment(environment) => self.environment = Arc::new(environment.clone()),
            Event::ModelChosen(chosen) => {
                self.route = Some(chosen.route.clone().into());
                self.routing = Arc::default();
            }
            Event::ModelsSet(models) => self.set_models(models),
            Event::Routed(routed) => self.set_route(routed),
            Event::SteppedAside(aside) => self.set_aside(aside),
            Event::RoleSwitched(switched) => self.set_workflow_role(switched),
            Event::RateLimits(reported) => Arc::make_mut(&mut self.usage).set_limits(time_ms, reported),
            Event::ToolsListed(listed) => Arc::make_mut(&mut self.external).list(listed),
            Event::StatusReported(status) => self.status = status.clone().into(),

            // What the model is told.
            Event::PrefixSet(set) => {
                self.conversation.set_prefix(seq, set, &self.environment);
                Arc::make_mut(&mut self.external).has_changed = false;
            }
            Event::Prompt(prompt) => self.queue(prompt),
            Event::Withdrawn(withdrawn) => drop(self.conversation.take_queued(withdrawn.prompt_seq)),
            Event::Delivered(delivered) => self.deliver(delivered)?,
            Event::NoticeQueued(queued) => {
                self.conversation.notices.push_back(Notice::plain(queued.topic, queued.text));
            }
            Event::NoticeDropped(dropped) => {
                self.workers_mut().forget_news(dropped.text);
                self.conversation.drop_notice(dropped.text);
            }
            Event::Notice(notice) => self.tell(notice),
            Event::Foreign(Foreign { edit: Some(edit), .. }) => self.conversation.edit(seq, edit),
            Event::ResultNoted(noted) => self.conversation.add_note(noted)?,

            // Requests, and what becomes of them.
            Event::ModelRequest(request) => self.request(request),
            Event::ModelResponse(response) => self.respond(response)?,
            Event::ModelFailed(failed) => {
                self.if_worker(|as_worker| as_worker.failure = Some(failed.message));
                self.turn.waiting = Waiting::Nothing;
                self.turn.has_failed = true;
            }
            Event::Repaired(repaired) => self.learn(repaired),
            Event::ImagesReplaced(replaced) => self.conversation.replace_images(seq, &replaced.images),
            Event::RetryScheduled(retry) => {
                self.turn.waited_ms = self.turn.waited_ms.saturating_add(retry.delay_ms);
                self.turn.retries = retry.retry;
                let until_ms = time_ms.saturating_add_unsigned(retry.delay_ms);
                self.turn.waiting = Waiting::Retry { set_seq: seq, until_ms };
            }
            Event::TimerFired(timer) => {
                self.if_shells(|shells| _ = shells.awaited.take_if(|(_, set_seq)| *set_seq == timer.set_seq));
                self.turn.stop_waiting_for(timer.set_seq);
            }
            Event::Interrupt(interrupt) => {
                self.if_shells(|shells| shells.awaited = None);
                if self.turn.is_active() {
                    self.turn.halt = Some(interrupt.cause);
                }
            }
            Event::TurnEnded(ended) => {
                self.consults_mut().turn_ended();
                self.if_worker(|as_worker| as_worker.turn_ended(ended.ending));
                self.forget_unproven();
                self.turn.end(ended.ending);
                self.hooks.ended.clear();
                self.context.wanted = None;
            }

            // Tool calls, and the snapshots around them.
            Event::Permitted(permitted) => {
                self.grants.extend(permitted.grants.iter().cloned());
                self.turn.call_mut(&permitted.call).ok_or("permission for no open call")?.permit(permitted);
            }
            Event::SnapshotWanted(wanted) => {
                self.turn.scanned |= wanted.scan;
                let call = self.turn.call_mut(&wanted.call).ok_or("a snapshot for no open call")?;
                call.progress = Progress::Snapshotting;
            }
            Event::Snapshot(snapshot) => self.record_snapshot(snapshot),
            Event::SnapshotFailed(failed) => self.miss_snapshot(failed),
            Event::ToolCall(call) => self.start_call(call)?,
            Event::Diagnosed(diagnosed) => {
                let call = self.turn.calls.iter_mut().find(|call| call.id == diagnosed.call);
                call.ok_or("diagnostics for no open call")?.diagnostics = Some(diagnosed.text);
            }
            Event::ToolResult(result) => self.finish_call(result)?,

            // Keeping within the window, and the side calls that summaries are one kind of.
            Event::Folded(marks) => {
                // The model may well need to read the same again.
                self.consults_mut().recent_calls.clear();
                self.conversation.fold(seq, *marks);
            }
            Event::Overflowed(overflow) => {
                self.turn.overflowed = true;
                self.context.refused_tokens = Some(overflow.estimated_tokens);
            }
            Event::CompactionWanted(wanted) => {
                self.turn.only_compacts |= !self.turn.is_active();
                self.turn.begin(time_ms);
                self.context.wanted = Some(*wanted);
            }
            Event::SideRequest(request) => self.start_side_call(request),
            Event::SideResponse(response) => {
                let answered = self.side_calls.extract_if(.., |open| open.seq == response.request_seq).next();
                if answered.is_some_and(|open| matches!(open.purpose, Purpose::Compaction { .. })) {
                    self.turn.waiting = Waiting::Nothing;
                }
            }
            Event::Compacted(compacted) => {
                self.counts.compactions += 1;
                self.hooks.start = Some(Start::Compact);
                self.hooks.ended.clear();
                self.consults_mut().recent_calls.clear();
                self.conversation.compact(seq, compacted);
            }

            // Cards, the plan, tasks and the goal.
            Event::CardOpened(CardOpened { card, call }) => {
                self.cards.push(OpenCard { seq, card: card.clone(), call: call.clone(), replies: Vec::new() });
            }
            Event::Answer(answer) => self.note_replies(answer),
            Event::CardClosed(closed) => self.cards.retain(|card| card.seq != closed.card_seq),
            Event::Plan(plan) => self.plan = plan.clone(),
            Event::Tasks(tasks) => {
                self.tasks = tasks.clone().into();
                self.work_since_tasks = 0;
            }
            Event::GoalChanged(changed) => self.goal = changed.goal,

            // What the user has yet to review.
            Event::BaselineSet(set) => self.diff.set_baseline(set),
            Event::EditsRebuilt(rebuilt) => {
                self.diff.record_rebuilt(rebuilt);
                for charge in &rebuilt.charges {
                    self.review_load.add(charge);
                }
            }
            Event::Pairing(pairing) => self.pairing = pairing.clone().into(),
            Event::Acknowledged(acknowledged) => self.review_load.acknowledge(acknowledged),
            Event::LoadMeasured(measured) => self.review_load.points = measured.points,

            // Background shells.
            Event::ShellStarted(started) => self.start_shell(started),
            Event::ShellMatched(matched) => self.if_shells(|shells| shells.matched(matched)),
            Event::ShellStopped(stopped) => self.if_shells(|shells| shells.stopped(stopped)),
            Event::ShellEnded(ended) => self.if_shells(|shells| shells.ended(time_ms, ended)),
            Event::ShellAwaited(awaited) => self.if_shells(|shells| shells.awaited = Some((awaited.id, seq))),
            Event::ShellSeen(seen) => self.if_shells(|shells| shells.seen(seen.id)),

            // The user's hooks.
            Event::HooksSet(set) => self.hooks.set = Arc::new(set.hooks.clone()),
            Event::HooksStarted(started) => self.start_hooks(started),
            Event::HooksFinished(finished) => self.finish_hooks(finished)?,

            // Second opinions.
            Event::ReviewBegun(begun) => self.begin_review(begun),
            Event::ReviewMaterial(material) => {
                _ = self.consults_mut().gathering.take_if(|(mark, _)| mark.seq == material.begun_seq);
            }
            Event::ConsultStarted(started) => self.start_consult(started),
            Event::ConsultAnswered(answered) => {
                self.consults_mut().open.retain(|open| open.seq != answered.started_seq);
                self.turn.stop_waiting_for(answered.started_seq);
            }
            Event::Opinion(opinion) => self.consults_mut().count(opinion),
            Event::Reviewed(reviewed) => self.consults_mut().last_review = Some(reviewed.clone()),
            Event::Streak(streak) => self.consults_mut().set_streak(*streak),
            Event::PublishApproved(approved) => self.consults_mut().approval = Some(*approved),
            Event::AnswerInferred(inferred) => self.consults_mut().inferred.push(inferred.clone()),

            // A parent's workers.
            Event::Assignment(assignment) => self.workers_mut().start(seq, assignment),
            Event::WorkerOrdered(ordered) => self.worker_mut(ordered.worker)?.order(seq, ordered),
            Event::WorkerReported(reported) => self.workers_mut().hear(reported),
            Event::WorkerChanged(changed) => self.worker_mut(changed.worker)?.change(seq, changed.standing),
            Event::WorkerNews(news) => {
                self.worker_mut(news.worker)?.news.push(news.text);
                self.conversation.notices.push_back(Notice::plain(Topic::Worker, news.text));
            }
            Event::CallHeld(held) => self.workers_mut().set_hold(seq, held),
            Event::Posted(posted) => self.workers_mut().board.post(posted),
            Event::MailRead(read) => self.workers_mut().board.mark_read(read),

            // A worker's own session.
            Event::Assigned(assigned) => self.take_on(assigned),
            Event::Ordered(ordered) => self.if_worker(|as_worker| as_worker.hear(ordered)),
            Event::Reported(reported) => self.report(&reported.report),
            Event::WorkResult(result) => self.if_worker(|as_worker| as_worker.result = Some(result.clone())),
            Event::RequestAbandoned(_) => self.if_worker(AsWorker::abandon_request),

            // What the user does beside the turn.
            Event::CommandStarted(started) => self.commands.push(RunningCommand { seq, started: started.clone() }),
            Event::CommandFinished(finished) => self.commands.retain(|command| command.seq != finished.started_seq),
            Event::CommitProposed(proposed) => {
                let CommitProposed { contents, patch, subjects } = proposed.clone();
                self.commit = Some(Proposal { seq, contents: contents.into(), draft: None, patch, subjects });
            }
            Event::CommitDrafted(drafted) => {
                self.commit.as_mut().ok_or("a draft for no commit")?.draft = Some(drafted.message);
            }
            Event::CommitFinished(finished) if finished.commit.is_some() => self.commit = None,
            Event::Typing(typing) => self.is_typing = typing.is_typing,
            Event::Suggested(suggested) => self.suggestion = Some(suggested.text),
            Event::Note(note) => self.notes.push_back(*note),

            // These leave nothing behind but their expense, and the events that the rules decide from them.
            Event::Proceed(_)
            | Event::PlanRequested(_)
            | Event::TasksEdited(_)
            | Event::GoalRequested(_)
            | Event::PairRequested(_)
            | Event::DiffRead(_)
            | Event::ShellRead(_)
            | Event::ConsultWanted(_)
            | Event::WorkerRequested(_)
            | Event::Silent(_)
            | Event::CommitFinished(_)
            | Event::Spent(_)
            | Event::Foreign(_)
            | Event::Unknown { .. } => {}
        }
        Ok(())
    }

    fn open(&mut self, opened: &Opened) {
        // These died with the last driver, and nothing waits for them.
        self.consults_mut().abandon();
        if matches!(self.turn.waiting, Waiting::Opinion { .. }) {
            self.turn.waiting = Waiting::Nothing;
        }
        self.lose_shells();
        self.reopen_hooks();
        self.if_worker(AsWorker::forget_orders);
        self.workers_mut().hold = None;
        self.side_calls.clear();
        self.commands.clear();
        self.is_typing = false;
        self.status = Arc::default();
        if opened.takes_over {
            self.forget_permissions();
        }
        if opened.after_redaction {
            self.conversation.retire_all_reasoning(self.seq);
        }
        if opened.encoder > self.setup.encoder {
            self.conversation.encoder_from_seq = self.seq;
        }
        self.setup = Setup {
            wording: Some(opened.wording),
            encoder: opened.encoder,
            attended: opened.attended,
            limits: opened.limits,
            bounds: opened.bounds.clone(),
            responses_before: self.counts.responses,
            cost_before: self.known_cost(),
        };
    }

    fn forget_permissions(&mut self) {
        self.grants.clear();
        self.turn.calls.iter_mut().for_each(OpenCall::forget_permission);
        Arc::make_mut(&mut self.turn.terms).allow.clear();
        let attached = self.conversation.inbox.iter_mut().flat_map(|queued| &mut queued.prompt.attached);
        attached.for_each(|attachment| attachment.terms.allow.clear());
        // The next order brings those of its parent here.
        self.if_worker(|as_worker| as_worker.rights = None);
    }

    /// Whatever was waiting may have happened in the gap, so none of it may happen again unasked.
    fn bridge_gap(&mut self, lost: &Lost) {
        let seq = self.seq;
        self.cards.clear();
        for call in self.turn.calls.iter_mut().filter(|call| !call.is_running()) {
            call.progress = Progress::Running { seq, verdict: Handling::Writes };
        }
        self.diff.unobserved = true;
        while let Some(prompt_seq) = self.conversation.inbox.first().map(|queued| queued.seq) {
            _ = self.conversation.deliver(seq, &Delivered { prompt_seq });
        }
        if let Some(notice) = lost.notice {
            self.conversation.push(seq, Item::Notice(notice));
        }
        self.conversation.retire_reasoning(seq);
    }

    fn queue(&mut self, prompt: &Prompt) {
        if prompt.timing == Timing::Steer {
            self.if_shells(|shells| shells.awaited = None);
        }
        self.if_worker(AsWorker::begin);
        self.counts.prompts += 1;
        if self.turn.last_ending == Some(Ending::TooLarge) {
            self.forget_windows();
        }
        self.conversation.queue(self.seq, prompt);
    }

    fn deliver(&mut self, delivered: &Delivered) -> Applied {
        self.consults_mut().user_spoke();
        self.hooks.prompt_delivered(delivered.prompt_seq);
        self.turn.begin(self.time_ms);
        self.turn.plan_reminders = 0;
        self.turn.is_discussing = false;
        self.work_since_tasks = self.work_since_tasks.saturating_add(1);
        let due = self.conversation.inbox.iter().filter(|queued| queued.seq == delivered.prompt_seq);
        self.turn.take_terms(due.clone().find_map(|queued| queued.prompt.terms()));
        for attachment in due.flat_map(|queued| &queued.prompt.attached) {
            self.seen.record(self.seq, attachment.seen.as_slice());
        }
        self.conversation.deliver(self.seq, delivered)
    }

    fn tell(&mut self, notice: &Notice) {
        match notice.topic {
            Topic::Environment => self.conversation.told = self.environment.clone(),
            Topic::PlanReminder => self.turn.plan_reminders += 1,
            Topic::Tasks => self.work_since_tasks = 0,
            Topic::Imported => self.conversation.imported_to_seq = self.seq,
            Topic::Files => self.diff.untold = None,
            Topic::Nudge => self.consults_mut().nudges += 1,
            Topic::Shell | Topic::ShellGone => self.if_shells(Shells::told),
            Topic::Worker => self.workers_mut().forget_news(notice.text),
            _ => {}
        }
        if self.conversation.notices.front() == Some(notice) {
            self.conversation.notices.pop_front();
        }
        self.conversation.push(self.seq, Item::of(notice));
    }

    fn request(&mut self, request: &ModelRequest) {
        self.if_worker(AsWorker::request);
        self.hooks.request_sent();
        self.turn.begin(self.time_ms);
        self.turn.waiting = Waiting::Response;
        self.turn.has_failed = false;
        self.turn.summary = None;
        self.suggestion = None;
        if self.conversation.last_request.as_ref().is_some_and(|last| last.model != request.model) {
            self.context.measured_tokens = None;
            self.context.refused_tokens = None;
        }
        let mark = RequestMark { seq: self.seq, digest: request.digest, model: request.model.clone() };
        self.conversation.mark_request(mark);
    }

    /// An import lists the calls of a response that was cut off, though they never opened.
    fn is_import_at_rest(&self) -> bool {
        self.imported_from.is_some() && self.turn.calls.is_empty()
    }

    fn respond(&mut self, response: &ModelResponse) -> Applied {
        self.if_worker(|as_worker| as_worker.respond(response));
        let had_open_calls = !self.turn.calls.is_empty();
        self.counts.responses += 1;
        // An import's requests had another system prompt and other tools.
        if self.turn.waiting == Waiting::Response && response.spend.usage.prompt_tokens() > 0 {
            self.context.measured_tokens =
                Some((self.conversation.estimated_tokens(), response.spend.usage.prompt_tokens()));
        }
        self.turn.respond(self.seq, response);
        let reply = Reply { blocks: response.blocks.clone(), results: Vec::new() };
        self.conversation.push(self.seq, Item::Reply(Arc::new(reply)));
        if had_open_calls { Err("a response arrived while calls had no result") } else { Ok(()) }
    }

    fn record_snapshot(&mut self, snapshot: &Snapshot) {
        if !snapshot.changes.is_empty() {
            self.consults_mut().recent_calls.clear();
        }
        if snapshot.by.is_beside_shell() && self.owes_shell_snapshot() {
            self.forget_ended_writers();
        }
        self.diff.record(self.seq, self.time_ms, snapshot);
        if let Some(call) = self.turn.snapshotting_mut() {
            call.stakes.found.clone_from(&snapshot.at_stake);
            call.progress = Progress::Snapshotted;
        }
    }

    fn miss_snapshot(&mut self, failed: &SnapshotFailed) {
        self.diff.unobserved |= self.forget_ended_writers();
        self.diff.unobserved |= self.turn.calls.iter().any(|call| call.is_writing());
        self.turn.scanned = false;
        if let Some(call) = self.turn.snapshotting_mut() {
            call.progress = Progress::SnapshotFailed(failed.reason);
        }
    }

    fn start_side_call(&mut self, request: &SideRequest) {
        self.side_calls.push(OpenSide { seq: self.seq, purpose: request.purpose });
        if matches!(request.purpose, Purpose::Compaction { .. }) {
            self.turn.begin(self.time_ms);
            self.turn.waiting = Waiting::Summary;
            self.turn.compaction_tried = true;
            self.turn.has_failed = false;
            self.turn.summary = Some(request.clone().into());
            self.context.wanted = None;
        }
    }

    fn note_replies(&mut self, answer: &Answer<Text>) {
        if self.card().is_some_and(|card| card.check(answer).is_ok()) {
            self.turn.is_discussing = answer.choice == Choice::Chat;
        }
        if let Some(card) = self.cards.first_mut()
            && answer.choice == Choice::Reply
            && card.check(answer).is_ok()
        {
            card.replies.extend_from_slice(&answer.replies);
        }
    }

    fn start_call(&mut self, call: &ToolCall) -> Applied {
        self.counts.tool_calls += 1;
        match call.verdict {
            Handling::Skipped if self.is_import_at_rest() => return Ok(()),
            Handling::Reads | Handling::Writes => self.consults_mut().remember(call),
            Handling::Aside => {
                let (id, name) = (call.id.clone(), call.name.clone());
                self.turn.calls.push(OpenCall { id, name, arguments: call.arguments, ..OpenCall::default() });
            }
            _ => {}
        }
        if call.verdict == Handling::Writes {
            self.seen.first_change_ms.get_or_insert(self.time_ms);
            self.work_since_tasks = self.work_since_tasks.saturating_add(1);
        }
        let open = self.turn.call_mut(&call.id).ok_or("a call that no response asked for")?;
        open.progress = Progress::Running { seq: self.seq, verdict: call.verdict };
        open.charge = call.charge.clone();
        if let Some(charge) = &call.charge {
            self.review_load.add(charge);
        }
        Ok(())
    }

    fn finish_call(&mut self, result: &ToolResult) -> Applied {
        self.counts.tool_results += 1;
        self.consults_mut().release(&result.id);
        self.if_shells(|shells| shells.call_finished(result));
        self.if_worker(|as_worker| as_worker.call_finished(&result.id));
        if self.workers.hold.as_ref().is_some_and(|hold| hold.call == result.id) {
            self.workers_mut().hold = None;
        }
        if result.status == Status::NotRun && self.is_import_at_rest() {
            return Ok(());
        }
        let position =
            self.turn.calls.iter().position(|call| call.id == result.id).ok_or("a result for no open call")?;
        let open = self.turn.calls.remove(position);
        self.diff.unobserved |= open.is_writing() && result.status == Status::Unknown;
        self.seen.record(self.seq, &result.seen);
        self.hooks.call_ended(&open, result);
        self.conversation.add_result(self.seq, open.reply_seq, result);
        if let (Some(charge), Status::Error | Status::NotRun) = (&open.charge, result.status) {
            self.review_load.refund(charge);
        }
        Ok(())
    }
}
