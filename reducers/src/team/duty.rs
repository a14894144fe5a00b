//! A worker's own side: taking orders, and reporting.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Assigned, Assignment, Context, Message, Order, Ordered, Report, Reported, RequestAbandoned, Rights};
use super::{Settlement, Silent, WorkFinding, WorkResult, WorkStatus, discuss};
use crate::cards::{self, Card, CardClosed, Question};
use crate::consult::Severity;
use crate::conversation::{Prompt, Timing};
use crate::message::CallId;
use crate::step::{Effect, Step};
use crate::tools::{self, Handled, OpenCall, Status};
use crate::turn::{self, Ending, Halt, Interrupt, TurnEnded, Waiting};
use crate::{Event, State, Text, describe};

const MAX_HANGS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Duty {
    pub assignment: Assignment,
    /// The session that started it.
    pub parent: String,
    pub(crate) rights: Option<Rights>,
    obeyed_seq: u64,
    heard_message_seq: u64,
    has_begun: bool,
    is_ballot: bool,
    /// An order waits for it to come to rest, or to ask.
    owes_report: bool,
    /// The last order was to work, though an earlier pause may still be taking effect.
    must_work: bool,
    has_unreported_turn: bool,
    result: Option<WorkResult>,
    /// Why its last request failed.
    failure: Option<Text>,
    /// A `discuss` call that waits for the parent, with its report.
    awaited: Option<(u64, CallId)>,
    is_flagged: bool,
    is_abandoning: bool,
    hangs: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ReportArgs {
    #[serde(alias = "action")]
    kind: Kind,
    #[serde(alias = "summary", alias = "message")]
    pub text: String,
    status: Option<WorkStatus>,
    #[serde(default)]
    findings: Vec<Found>,
    ballot: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Progress,
    Question,
    Result,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Found {
    severity: Severity,
    #[serde(default)]
    location: String,
    text: String,
}

impl Duty {
    pub(crate) fn holds_a_call(&self) -> bool {
        self.awaited.is_some()
    }

    fn hear(&mut self, Ordered { from, order, rights }: &Ordered) {
        self.rights = Some(rights.clone());
        match order {
            Order::Work { is_ballot, message } => {
                (self.must_work, self.is_ballot, self.hangs, self.is_flagged) = (true, *is_ballot, 0, false);
                self.heard_message_seq = self.heard_message_seq.max(message.map_or(0, |message| message.seq));
                self.result = None;
            }
            Order::Pause {} => self.must_work = false,
            _ => return,
        }
        (self.obeyed_seq, self.owes_report) = (from.seq, true);
    }
}

impl State {
    /// Besides whatever else `event` does to the state.
    pub(crate) fn fold_into_duty(&mut self, event: &Event) {
        if let Event::Assigned(assigned) = event {
            return self.take_on(assigned);
        }
        let Some(duty) = self.duty.as_mut().map(Arc::make_mut) else { return };
        match event {
            Event::Opened(_) => (duty.owes_report, duty.must_work, duty.awaited) = (false, false, None),
            Event::Ordered(ordered) => duty.hear(ordered),
            Event::Prompt(_) => (duty.has_begun, duty.result) = (true, None),
            Event::ModelRequest(_) => {
                (duty.must_work, duty.is_abandoning, duty.result, duty.failure) = (false, false, None, None)
            }
            Event::ModelResponse(_) => duty.is_flagged = false,
            Event::ModelFailed(failed) => duty.failure = Some(failed.message),
            Event::TurnEnded(ended) => {
                duty.must_work &= ended.ending == Ending::Interrupted;
                duty.has_unreported_turn = duty.owes_report;
            }
            Event::WorkResult(result) => duty.result = Some(result.clone()),
            Event::RequestAbandoned(_) => (duty.is_abandoning, duty.hangs) = (true, duty.hangs + 1),
            Event::ToolResult(result) => {
                duty.awaited.take_if(|(_, call)| *call == result.id);
                duty.is_flagged = false;
            }
            Event::Reported(Reported { report }) => match report {
                Report::Settled(_) | Report::Question { .. } => {
                    (duty.owes_report, duty.must_work, duty.has_unreported_turn) = (false, false, false);
                }
                Report::Stalled { .. } => duty.is_flagged = true,
                Report::Discuss { .. } => {
                    duty.awaited =
                        self.turn.calls.iter().rfind(|call| call.is_running()).map(|call| (self.seq, call.id.clone()));
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// Of a parent's state, a fork keeps only the conversation and how it was set up.
    fn take_on(&mut self, Assigned { from, assignment }: &Assigned) {
        let duty = Duty {
            assignment: assignment.clone(),
            parent: from.session.clone(),
            rights: None,
            obeyed_seq: 0,
            heard_message_seq: 0,
            has_begun: false,
            is_ballot: false,
            owes_report: false,
            must_work: false,
            has_unreported_turn: false,
            result: None,
            failure: None,
            awaited: None,
            is_flagged: false,
            is_abandoning: false,
            hangs: 0,
        };
        let Self { seq, time_ms, setup, policy, environment, mut conversation, turn, counts, .. } =
            std::mem::take(self);
        conversation.forget_what_waits();
        let (turn, duty) = (turn::Turn { calls: turn.calls, ..Default::default() }, Some(duty.into()));
        *self = Self { seq, time_ms, setup, policy, environment, conversation, turn, counts, duty, ..Self::default() };
    }
}

pub(crate) fn read_only_phase(state: &State) -> Option<&'static str> {
    let duty = state.duty.as_ref()?;
    match duty.assignment.context {
        Context::Worktree => {
            duty.rights.as_ref().is_none_or(|rights| rights.is_read_only).then_some("duty.parent_read_only")
        }
        Context::Fresh | Context::Fork => Some("duty.read_only"),
    }
}

/// The calls that were open when it forked are its parent's.
pub(crate) fn assigned(step: &mut Step) {
    let calls = step.state.turn.calls.clone();
    for call in &calls {
        let text = step.say("duty.parents_call", &[]);
        if call.is_running() {
            tools::finish(step, call, Status::NotRun, &text)
        } else {
            tools::refuse(step, call, &text)
        }
    }
    if !calls.is_empty() {
        step.emit(TurnEnded { ending: Ending::HandedOver });
    }
}

/// `before` is the state without the order.
pub(crate) fn ordered(step: &mut Step, before: &State, order: &Order) {
    let Some(duty) = &before.duty else { return };
    match order {
        Order::Work { message, .. } => work(step, duty, message.filter(|message| message.seq > duty.heard_message_seq)),
        Order::Pause {} if step.state.turn.is_active() => {
            cards::dismiss_all(step);
            step.emit(Interrupt { cause: Halt::User });
            step.perform(Effect::Cancel);
        }
        Order::CancelTool {} if step.state.turn.calls.iter().any(OpenCall::is_running) => step.perform(Effect::Cancel),
        Order::Inform { text: Some(text) } => {
            let text = step.read(*text);
            discuss::notify_once(step, &text);
        }
        Order::Reply { report_seq, text, is_error } => {
            let awaited = duty.awaited.as_ref().filter(|(seq, _)| seq == report_seq);
            if let Some(call) = before.turn.calls.iter().find(|call| awaited.is_some_and(|(_, id)| *id == call.id)) {
                let text = step.read(*text);
                tools::finish(step, call, if *is_error { Status::Error } else { Status::Ok }, &text);
            }
        }
        _ => {}
    }
}

fn prompt(step: &mut Step, text: &str) {
    let text = step.write(text);
    step.emit(Prompt { text, images: Vec::new(), timing: Timing::Steer });
}

fn work(step: &mut Step, duty: &Duty, message: Option<Message>) {
    if !duty.has_begun {
        let Assignment { worker, preset, context, prompt: task, .. } = &duty.assignment;
        let mut parts =
            vec![step.say("duty", &[("id", &worker.to_string())]), step.say(&format!("duty.{}", context.name()), &[])];
        parts.extend(preset.map(|preset| step.say(&format!("duty.preset.{}", preset.name()), &[])));
        step.notify_later(crate::conversation::Topic::Team, &parts.join("\n"));
        let task = step.read(*task);
        prompt(step, &task);
    }
    let message = message.map(|message| step.read(message.text));
    if let Some(card) = step.state.card().cloned() {
        step.emit(CardClosed { card_seq: card.seq });
        let text = message.map_or(("duty.unanswered", String::new()), |answer| ("duty.answer", answer));
        let text = step.say(text.0, &[("answer", &text.1)]);
        let asking = step.state.turn.calls.iter().find(|call| Some(&call.id) == card.call.as_ref()).cloned();
        asking.iter().for_each(|call| tools::finish(step, call, Status::Ok, &text));
    } else {
        message.iter().for_each(|message| prompt(step, message));
    }
}

pub(crate) fn report_tool(step: &mut Step, call: &OpenCall, args: &ReportArgs) -> Handled {
    let Some(duty) = step.state.duty.clone().filter(|_| !args.text.trim().is_empty()) else {
        return Err(step.say("duty.needs_text", &[]));
    };
    let text = step.write(args.text.trim());
    match args.kind {
        Kind::Progress => step.emit(Reported { report: Report::Progress { text } }),
        Kind::Question if duty.is_ballot => return Err(step.say("discuss.voting", &[])),
        Kind::Question => {
            let question = Question { text, options: Vec::new(), multi_select: false, recommended: None };
            cards::open(step, Card::Questions(vec![question]), call);
            return Ok(None);
        }
        Kind::Result => {
            let mut finding = |Found { severity, location, text }: &Found| WorkFinding {
                severity: *severity,
                location: step.write(location),
                text: step.write(text),
            };
            let findings = args.findings.iter().map(&mut finding).collect();
            let status = args.status.filter(|status| *status != WorkStatus::Interrupted).unwrap_or_default();
            step.emit(WorkResult { status, summary: text, findings, ballot: args.ballot });
        }
    }
    Ok(Some(step.say("duty.reported", &[])))
}

/// The parent keeps the board, so the call waits for it.
pub(crate) fn discuss_tool(step: &mut Step, call: &OpenCall) -> Handled {
    step.emit(Reported { report: Report::Discuss { arguments: call.arguments } });
    Ok(None)
}

/// A result ends the turn without another request.
pub(crate) fn has_finished(state: &State) -> bool {
    state.duty.as_ref().is_some_and(|duty| duty.result.is_some()) && state.conversation.inbox.is_empty()
}

/// After every input, before the turn goes on.
pub(crate) fn release_if_halted(step: &mut Step) {
    let awaited =
        step.state.duty.as_ref().and_then(|duty| duty.awaited.clone()).filter(|_| step.state.turn.halt.is_some());
    if let Some(call) =
        step.state.turn.calls.iter().find(|call| awaited.as_ref().is_some_and(|(_, id)| *id == call.id)).cloned()
    {
        let text = step.say("call.skipped", &[]);
        tools::finish(step, &call, Status::Interrupted, &text);
    }
}

/// At the end of every step. Every order to work or to pause is answered here.
pub(crate) fn report_if_at_rest(step: &mut Step) {
    if step.state.duty.as_ref().is_some_and(|duty| duty.must_work) {
        turn::rules::wake(step);
    }
    let Some(duty) = step.state.duty.clone().filter(|duty| duty.owes_report) else { return };
    if let Some(question) = step.state.card().and_then(|card| card.question()) {
        step.emit(Reported { report: Report::Question { text: question.text, obeyed_seq: duty.obeyed_seq } });
    } else if !step.state.turn.is_active() {
        let ending = step.state.turn.last_ending.unwrap_or(Ending::Interrupted);
        let (result, totals) = (result(step, &duty, ending), step.state.usage.total);
        let files = step.state.diff.files.values().filter(|_| duty.assignment.context == Context::Worktree);
        let files = files.map(|file| file.change.clone()).collect();
        let settlement = Settlement { obeyed_seq: duty.obeyed_seq, ending, result, files, totals };
        step.emit(Reported { report: Report::Settled(Box::new(settlement)) });
    }
}

fn result(step: &mut Step, duty: &Duty, ending: Ending) -> WorkResult {
    let (status, summary) = match (ending, duty.result.clone()) {
        // A pause that finds it at rest has no new result to bring.
        _ if !duty.has_unreported_turn => (WorkStatus::Interrupted, String::new()),
        (Ending::Done, Some(result)) => return result,
        (Ending::Done, None) => (WorkStatus::Done, step.last_answer()),
        (Ending::Interrupted | Ending::HandedOver, _) => (WorkStatus::Interrupted, String::new()),
        (other, _) => {
            let cause = duty.failure.filter(|_| other == Ending::Failed).map(|text| step.read(text));
            let cause = if duty.is_abandoning { Some(step.say("duty.hung", &[])) } else { cause };
            (
                WorkStatus::Failed,
                [describe::ending(other).to_owned()].into_iter().chain(cause).collect::<Vec<_>>().join(": "),
            )
        }
    };
    let ballot = duty.is_ballot.then(|| ballot_in(&summary)).flatten().filter(|_| status == WorkStatus::Done);
    WorkResult { status, summary: step.write(&summary), findings: Vec::new(), ballot }
}

/// For a voter that answers in prose: the number that its answer begins with, after a word such as `Ballot:`.
fn ballot_in(answer: &str) -> Option<usize> {
    let is_label = |word: &&str| ["ballot", "option", "vote", "i", "for", ""].contains(&word.to_lowercase().as_str());
    answer.split(|c: char| !c.is_alphanumeric()).find(|word| !is_label(word))?.parse().ok()
}

pub(crate) fn silent(step: &mut Step, Silent { for_ms }: &Silent) {
    let Some(duty) = step.state.duty.clone().filter(|_| step.state.is_busy()) else { return };
    let limits = step.state.policy.workers.clone();
    if *for_ms >= limits.stall_seconds.saturating_mul(1000) && !duty.is_flagged {
        step.emit(Reported { report: Report::Stalled { silent_ms: *for_ms } });
    }
    if *for_ms >= limits.stale_seconds.saturating_mul(1000)
        && step.state.turn.waiting == Waiting::Response
        && !duty.is_abandoning
    {
        step.emit(RequestAbandoned {});
        step.perform(Effect::Cancel);
    }
}

/// After a failed request. True if it was abandoned, and is simply sent again.
pub(crate) fn tries_again(state: &State) -> bool {
    state.duty.as_ref().is_some_and(|duty| duty.is_abandoning && duty.hangs < MAX_HANGS)
}
