//! The state of a session, and folding events into it.

use std::sync::Arc;

use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::cards::{Choice, OpenCard};
use crate::commit::Proposal;
use crate::consult::Consults;
use crate::context::ContextState;
use crate::conversation::{Conversation, Item, Notice, Reply, RequestMark, Topic};
use crate::diff::DiffState;
use crate::environment::Environment;
use crate::external::{ExternalTools, StatusReported};
use crate::goal::Goal;
use crate::models::Route;
use crate::note::Note;
use crate::pairing::Pairing;
use crate::permissions::Grant;
use crate::plan::Plan;
use crate::review_load::ReviewLoad;
use crate::routing::Routing;
use crate::rules::RuleSet;
use crate::settings::Policy;
use crate::setup::Setup;
use crate::shells::Shells;
use crate::side::{OpenSide, Purpose};
use crate::tasks::Tasks;
use crate::team::{Duty, Team};
use crate::tools::{Progress, Status, ToolCall, ToolResult, Verdict};
use crate::turn::{Ending, ModelResponse, Turn, Waiting};
use crate::usage::{Expense, NanoUsd, UsageState};
use crate::user_command::RunningCommand;
use crate::{Event, Text};

const MAX_ANOMALIES: usize = 100;

/// Cheap to clone: it holds references to bodies, and shares its collections.
///
/// Its serialized form is only ever a checkpoint of one build, so it can change freely.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The last event folded.
    pub seq: u64,
    pub time_ms: i64,
    pub setup: Setup,
    pub policy: Arc<Policy>,
    pub chosen_tools: Option<Arc<[String]>>,
    pub environment: Arc<Environment>,
    pub route: Option<Arc<Route>>,
    pub routing: Arc<Routing>,
    /// The agent that recorded the start of this history, if that was not jar.
    pub imported_from: Option<Arc<str>>,
    pub conversation: Conversation,
    pub context: ContextState,
    pub turn: Turn,
    pub counts: Counts,
    pub usage: Arc<UsageState>,
    pub diff: DiffState,
    pub review_load: ReviewLoad,
    /// The first is the one that is shown.
    pub cards: Vec<OpenCard>,
    pub plan: Plan,
    pub tasks: Arc<Tasks>,
    /// Changes and prompts since the task list was last touched.
    pub(crate) work_since_tasks: u32,
    pub goal: Option<Goal>,
    pub pairing: Arc<Pairing>,
    /// The user has a draft, as far as this driver has said.
    pub is_typing: bool,
    pub grants: Vector<Grant>,
    pub side_calls: Vec<OpenSide>,
    pub consults: Arc<Consults>,
    pub team: Arc<Team>,
    /// Set in a worker's own session.
    pub duty: Option<Arc<Duty>>,
    pub external: Arc<ExternalTools>,
    pub status: Arc<StatusReported>,
    pub commands: Vec<RunningCommand>,
    pub shells: Arc<Shells>,
    /// A guess at the next prompt.
    pub suggestion: Option<Text>,
    pub notes: Vector<Note>,
    pub commit: Option<Proposal>,
    pub anomalies: Vector<Anomaly>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub prompts: u64,
    pub responses: u64,
    pub tool_calls: u64,
    pub tool_results: u64,
    pub compactions: u64,
}

/// An event that made no sense where it stood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anomaly {
    pub seq: u64,
    pub what: String,
}

type Applied = Result<(), &'static str>;

/// Folds the next event in. It never fails: what makes no sense is noted in `anomalies`.
pub fn apply(state: &mut State, time_ms: i64, event: &Event) {
    state.seq += 1;
    state.time_ms = time_ms;
    if let Some(expense) = Expense::of(event, state) {
        Arc::make_mut(&mut state.usage).add(&expense);
    }
    state.fold_into_consults(event);
    state.fold_into_shells(event);
    state.fold_into_duty(event);
    if let Err(what) = state.fold_into_team(event).and(state.fold(event))
        && state.anomalies.len() < MAX_ANOMALIES
    {
        state.anomalies.push_back(Anomaly { seq: state.seq, what: what.into() });
    }
}

impl State {
    /// The card that waits for a person.
    pub fn card(&self) -> Option<&OpenCard> {
        self.cards.first()
    }

    /// Whether anything is running. A turn that waits at a card is not.
    pub fn is_busy(&self) -> bool {
        (self.turn.is_active() && self.cards.is_empty()) || !self.commands.is_empty() || self.consults.is_awaited()
    }

    /// Whether anything still waits for the timer that event `seq` set.
    pub fn awaits_timer(&self, seq: u64) -> bool {
        self.turn.waits_for(seq) || self.team.awaits_timer(seq) || self.shells.awaits_timer(seq)
    }

    /// No further call starts meanwhile.
    pub(crate) fn holds_a_call(&self) -> bool {
        self.consults.holds_a_call()
            || self.team.holds_a_call()
            || crate::shells::holds_a_call(self)
            || self.duty.as_ref().is_some_and(|duty| duty.holds_a_call())
    }

    /// With that of its workers.
    fn known_cost(&self) -> NanoUsd {
        NanoUsd(self.usage.total.known_cost.0.saturating_add(self.team.known_cost().0))
    }

    /// What this run may still spend, if it has a limit.
    pub fn cost_left(&self) -> Option<NanoUsd> {
        let spent = self.known_cost().0.saturating_sub(self.setup.cost_before.0);
        self.setup.limits.max_cost_nano_usd.map(|max| NanoUsd(max.0.saturating_sub(spent)))
    }

    /// Whether a `proceed` input has anything to carry on with.
    pub fn has_unfinished_work(&self) -> bool {
        self.turn.is_active()
            || self.turn.last_ending == Some(Ending::Truncated)
            || self.conversation.awaits_response()
            || !self.conversation.inbox.is_empty()
            || !self.cards.is_empty()
            || self.goal.is_some_and(|goal| goal.is_active())
    }

    fn fold(&mut self, event: &Event) -> Applied {
        let seq = self.seq;
        match event {
            Event::Opened(opened) => {
                // These died with the last driver, and nothing waits for them.
                self.side_calls.clear();
                self.commands.clear();
                if opened.after_redaction {
                    self.conversation.retire_reasoning(seq);
                }
                (self.is_typing, self.status) = Default::default();
                self.setup = Setup {
                    rules: RuleSet::of(&opened.rules),
                    wording: Some(opened.wording),
                    encoder: opened.encoder,
                    attended: opened.attended,
                    limits: opened.limits,
                    bounds: opened.bounds.clone(),
                    responses_before: self.counts.responses,
                    cost_before: self.known_cost(),
                }
            }
            Event::Configured(configured) => {
                self.policy = configured.settings.clone();
                self.chosen_tools = configured.tools.as_deref().map(Into::into);
            }
            Event::Environment(environment) => self.environment = Arc::new(environment.clone()),
            Event::ModelChosen(chosen) => {
                (self.route, self.routing) = (Some(chosen.route.clone().into()), Arc::default())
            }
            Event::ModelsSet(models) => models.apply(self),
            Event::Routed(routed) => routed.apply(self),
            Event::SteppedAside(aside) => aside.apply(self),
            Event::RoleSwitched(switched) => switched.apply(self),
            Event::Prompt(prompt) => {
                self.counts.prompts += 1;
                self.conversation.queue(seq, prompt);
            }
            Event::Withdrawn(withdrawn) => drop(self.conversation.take_queued(withdrawn.prompt_seq)),
            Event::PrefixSet(set) => {
                self.conversation.set_prefix(seq, set, &self.environment);
                Arc::make_mut(&mut self.external).has_changed = false;
            }
            Event::ToolsListed(listed) => Arc::make_mut(&mut self.external).list(listed),
            Event::Diagnosed(diagnosed) => {
                let call = self.turn.calls.iter_mut().find(|call| call.id == diagnosed.call);
                call.ok_or("diagnostics for no open call")?.diagnostics = Some(diagnosed.text);
            }
            Event::StatusReported(status) => self.status = status.clone().into(),
            Event::Notice(notice) => {
                match notice.topic {
                    Topic::Environment => self.conversation.told = self.environment.clone(),
                    Topic::PlanReminder => self.turn.plan_reminders += 1,
                    Topic::Tasks => self.work_since_tasks = 0,
                    Topic::Files => self.diff.mark_told(),
                    _ => {}
                }
                if self.conversation.notices.front() == Some(notice) {
                    self.conversation.notices.pop_front();
                }
                self.conversation.push(seq, notice.item());
            }
            Event::Delivered(delivered) => {
                self.turn.begin(self.time_ms);
                (self.turn.plan_reminders, self.work_since_tasks) = (0, self.work_since_tasks.saturating_add(1));
                self.conversation.deliver(seq, delivered)?;
            }
            Event::ModelRequest(request) => {
                self.turn.begin(self.time_ms);
                self.turn.waiting = Waiting::Response;
                self.suggestion = None;
                if self.conversation.last_request.as_ref().is_some_and(|last| last.model != request.model) {
                    (self.context.measured_tokens, self.context.refused_tokens) = (None, None);
                }
                self.conversation.mark_request(RequestMark {
                    seq,
                    digest: request.digest,
                    model: request.model.clone(),
                });
            }
            Event::ModelResponse(response) => self.respond(response)?,
            Event::ModelFailed(_) => {
                self.turn.waiting = Waiting::Nothing;
            }
            Event::RetryScheduled(retry) => {
                self.turn.retries = retry.retry;
                let until_ms = self.time_ms.saturating_add_unsigned(retry.delay_ms);
                self.turn.waiting = Waiting::Retry { set_seq: seq, until_ms };
            }
            Event::TimerFired(timer) => self.turn.stop_waiting_for(timer.set_seq),
            Event::SnapshotWanted(wanted) => {
                self.turn.scanned |= wanted.scan;
                self.turn.call_mut(&wanted.call).ok_or("a snapshot for no open call")?.progress =
                    Progress::Snapshotting;
            }
            Event::Snapshot(snapshot) => {
                self.diff.record(seq, self.time_ms, snapshot);
                self.turn.finish_snapshot(Progress::Snapshotted);
            }
            Event::BaselineSet(set) => self.diff.set_baseline(set),
            Event::SnapshotFailed(failed) => {
                self.turn.scanned = false;
                self.diff.unobserved |= self.turn.calls.iter().any(|call| call.is_writing());
                self.turn.finish_snapshot(Progress::SnapshotFailed(failed.reason));
            }
            Event::ToolCall(ToolCall { verdict: Verdict::Skipped, .. }) if self.is_import_at_rest() => {
                self.counts.tool_calls += 1;
            }
            Event::ToolResult(ToolResult { status: Status::NotRun, .. }) if self.is_import_at_rest() => {
                self.counts.tool_results += 1;
            }
            Event::ToolCall(call) => self.start_call(call)?,
            Event::ToolResult(result) => self.finish_call(result)?,
            Event::Interrupt(interrupt) if self.turn.is_active() => self.turn.halt = Some(interrupt.cause),
            Event::TurnEnded(ended) => {
                self.turn.end(ended.ending);
                self.context.wanted = None;
            }
            Event::Folded(marks) => self.conversation.fold(seq, *marks),
            Event::Overflowed(overflow) => {
                (self.turn.overflowed, self.context.refused_tokens) = (true, Some(overflow.estimated_tokens));
            }
            Event::CompactionWanted(wanted) => {
                self.turn.only_compacts |= !self.turn.is_active();
                self.turn.begin(self.time_ms);
                self.context.wanted = Some(*wanted);
            }
            Event::Compacted(compacted) => {
                self.counts.compactions += 1;
                self.conversation.compact(seq, compacted);
            }
            Event::NoticeQueued(queued) => {
                self.conversation.notices.push_back(Notice::plain(queued.topic, queued.text))
            }
            Event::CommandStarted(started) => self.commands.push(RunningCommand { seq, started: started.clone() }),
            Event::CommandFinished(finished) => self.commands.retain(|command| command.seq != finished.started_seq),
            Event::SideRequest(request) => {
                self.side_calls.push(OpenSide { seq, purpose: request.purpose });
                if matches!(request.purpose, Purpose::Compaction { .. }) {
                    self.turn.begin(self.time_ms);
                    (self.turn.waiting, self.turn.compaction_tried, self.context.wanted) =
                        (Waiting::Summary, true, None);
                }
            }
            Event::SideResponse(response) => {
                let answered = self.side_calls.extract_if(.., |open| open.seq == response.request_seq).next();
                if answered.is_some_and(|open| matches!(open.purpose, Purpose::Compaction { .. })) {
                    self.turn.waiting = Waiting::Nothing;
                }
            }
            Event::CardOpened(opened) => {
                self.cards.push(OpenCard {
                    seq,
                    card: opened.card.clone(),
                    call: opened.call.clone(),
                    replies: Vec::new(),
                });
            }
            Event::Answer(answer) => {
                if let Some(card) =
                    self.cards.first_mut().filter(|card| answer.choice == Choice::Reply && card.check(answer).is_ok())
                {
                    card.replies.extend_from_slice(&answer.replies);
                }
            }
            Event::CardClosed(closed) => self.cards.retain(|card| card.seq != closed.card_seq),
            Event::Permitted(permitted) => {
                self.grants.extend(permitted.grants.iter().cloned());
                self.turn.call_mut(&permitted.call).ok_or("permission for no open call")?.is_permitted = true;
            }
            Event::Plan(plan) => self.plan = plan.clone(),
            Event::Tasks(tasks) => (self.tasks, self.work_since_tasks) = (tasks.clone().into(), 0),
            Event::GoalChanged(changed) => self.goal = changed.goal,
            Event::PlanRequested(_) | Event::GoalRequested(_) | Event::TasksEdited(_) => {}
            Event::Pairing(pairing) => self.pairing = pairing.clone().into(),
            Event::ResultNoted(noted) => self.conversation.add_note(noted)?,
            Event::Acknowledged(acknowledged) => self.review_load.acknowledge(acknowledged),
            Event::LoadMeasured(measured) => self.review_load.points = measured.points,
            Event::Typing(typing) => self.is_typing = typing.is_typing,
            Event::PairRequested(_) | Event::DiffRead(_) => {}
            Event::CommitProposed(proposed) => self.commit = Some(Proposal::new(seq, proposed)),
            Event::CommitDrafted(drafted) => {
                self.commit.as_mut().ok_or("a draft for no commit")?.draft = Some(drafted.message)
            }
            Event::CommitFinished(finished) => _ = self.commit.take_if(|_| finished.commit.is_some()),
            Event::ConsultWanted(_)
            | Event::ReviewBegun(_)
            | Event::ReviewMaterial(_)
            | Event::ConsultStarted(_)
            | Event::ConsultAnswered(_)
            | Event::Opinion(_)
            | Event::Reviewed(_)
            | Event::Streak(_)
            | Event::PublishApproved(_)
            | Event::AnswerInferred(_) => {}
            Event::Assignment(_)
            | Event::WorkerOrdered(_)
            | Event::WorkerReported(_)
            | Event::WorkerChanged(_)
            | Event::WorkerNews(_)
            | Event::WorkerRequested(_)
            | Event::CallHeld(_)
            | Event::Posted(_)
            | Event::MailRead(_)
            | Event::Assigned(_)
            | Event::Ordered(_)
            | Event::Reported(_)
            | Event::WorkResult(_)
            | Event::Silent(_)
            | Event::RequestAbandoned(_) => {}
            Event::NoticeDropped(dropped) => self.conversation.drop_notice(dropped.text),
            Event::ShellStarted(_)
            | Event::ShellMatched(_)
            | Event::ShellStopped(_)
            | Event::ShellEnded(_)
            | Event::ShellAwaited(_)
            | Event::ShellRead(_)
            | Event::ShellSeen(_) => {}
            Event::Suggested(suggested) => self.suggestion = Some(suggested.text),
            Event::RateLimits(reported) => Arc::make_mut(&mut self.usage).set_limits(self.time_ms, reported),
            Event::Lost(lost) => lost.apply(self),
            Event::Note(note) => self.notes.push_back(*note),
            Event::Imported(imported) => self.imported_from = Some(imported.agent.as_str().into()),
            Event::EditsRebuilt(rebuilt) => {
                self.diff.record_rebuilt(rebuilt);
                rebuilt.charges.iter().for_each(|charge| self.review_load.add(charge));
            }
            Event::Interrupt(_) | Event::Proceed(_) | Event::Spent(_) | Event::Foreign(_) | Event::Unknown { .. } => {}
        }
        Ok(())
    }

    /// An import lists the calls of a response that was cut off, though they never opened.
    fn is_import_at_rest(&self) -> bool {
        self.imported_from.is_some() && self.turn.calls.is_empty()
    }

    fn respond(&mut self, response: &ModelResponse) -> Applied {
        let had_open_calls = !self.turn.calls.is_empty();
        self.counts.responses += 1;
        // An import's requests had another system prompt and other tools.
        if self.turn.waiting == Waiting::Response && response.spend.usage.prompt_tokens() > 0 {
            self.context.measured_tokens =
                Some((self.conversation.estimated_tokens(), response.spend.usage.prompt_tokens()));
        }
        self.turn.respond(self.seq, &response.blocks, response.stop);
        let reply = Reply { blocks: response.blocks.clone(), results: Vec::new() };
        self.conversation.push(self.seq, Item::Reply(Arc::new(reply)));
        if had_open_calls { Err("a response arrived while calls had no result") } else { Ok(()) }
    }

    fn start_call(&mut self, call: &ToolCall) -> Applied {
        self.counts.tool_calls += 1;
        self.work_since_tasks = self.work_since_tasks.saturating_add((call.verdict == Verdict::Writes).into());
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
        let position =
            self.turn.calls.iter().position(|call| call.id == result.id).ok_or("a result for no open call")?;
        let open = self.turn.calls.remove(position);
        self.diff.unobserved |= open.is_writing() && result.status == Status::Unknown;
        self.conversation.add_result(self.seq, open.reply_seq, result);
        if let (Some(charge), Status::Error | Status::NotRun) = (&open.charge, result.status) {
            self.review_load.refund(charge);
        }
        Ok(())
    }
}
