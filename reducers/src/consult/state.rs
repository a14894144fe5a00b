//! What the rules of second opinions remember.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AnswerInferred, Cause, PublishApproved, ReviewBegun, ReviewMark, Reviewed, Standing, Streak, Subject};
use crate::conversation::Topic;
use crate::message::CallId;
use crate::tools::Verdict;
use crate::turn::Waiting;
use crate::{Event, State, Text};

/// Twice the window of the stuck gate, as waits do not count towards that.
const CALLS_REMEMBERED: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Consults {
    pub open: Vec<OpenConsult>,
    pub(super) gathering: Option<(ReviewMark, ReviewBegun)>,
    pub last_review: Option<Reviewed>,
    pub outcomes: BTreeMap<Subject, BTreeMap<Standing, u64>>,
    /// The names and arguments of the calls since the files last changed, newest first.
    pub(super) recent_calls: VecDeque<(String, Text)>,
    pub(super) streak: Option<Streak>,
    streak_grew_this_turn: bool,
    pub(super) automatic: Automatic,
    pub(super) approval: Option<PublishApproved>,
    pub(crate) inferred: Vec<AnswerInferred>,
    /// A call has run since the user last spoke, or since the last turn check.
    pub(super) has_worked: bool,
    /// Since the user last spoke.
    pub(super) nudges: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenConsult {
    pub seq: u64,
    pub cause: Cause,
    /// `None` once that call has a result, as a later one may have its id.
    pub call: Option<CallId>,
    pub reviewer: String,
    /// What it was asked about has passed.
    pub(super) is_stale: bool,
    pub(super) plan_revision: u32,
}

/// The stuck gate's consults, counted when they start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Automatic {
    pub this_prompt: u32,
    pub this_session: u32,
    pub last_ms: Option<i64>,
}

impl Consults {
    pub fn is_reviewing(&self) -> bool {
        self.gathering.is_some() || self.open.iter().any(|open| matches!(open.cause, Cause::Review { .. }))
    }

    /// Whether any answer is still to come.
    pub fn is_pending(&self) -> bool {
        self.gathering.is_some() || !self.open.is_empty()
    }

    /// Whether the user waits for one.
    pub(crate) fn is_awaited(&self) -> bool {
        let is_users = |open: &OpenConsult| {
            use Cause::{PlanReading, PlanVerdict, Review, UserAsked};
            matches!(open.cause, Review { .. } | UserAsked | PlanReading | PlanVerdict { .. })
        };
        self.gathering.is_some() || self.open.iter().any(is_users)
    }

    /// No further call starts meanwhile.
    pub(crate) fn holds_a_call(&self) -> bool {
        self.gathers_for_a_call() || self.open.iter().any(|open| open.call.is_some())
    }

    pub(crate) fn gathers_for_a_call(&self) -> bool {
        self.gathering.as_ref().is_some_and(|(_, begun)| begun.call.is_some())
    }

    fn release(&mut self, id: &CallId) {
        let gathering = self.gathering.iter_mut().map(|(_, begun)| &mut begun.call);
        for call in self.open.iter_mut().map(|open| &mut open.call).chain(gathering) {
            call.take_if(|held| held == id);
        }
        self.inferred.clear();
    }

    fn outdate(&mut self) {
        self.open.iter_mut().for_each(|open| open.is_stale = true);
    }
}

impl State {
    /// Besides whatever else `event` does to the state.
    pub(crate) fn fold_into_consults(&mut self, event: &Event) {
        let (seq, time_ms, rebuilt_edits) = (self.seq, self.time_ms, self.diff.rebuilt_edits);
        let (consults, turn) = (&mut self.consults, &mut self.turn);
        let mut change = |edit: &mut dyn FnMut(&mut Consults)| edit(Arc::make_mut(consults));
        match event {
            Event::Opened(_) => {
                change(&mut |consults| (consults.open, consults.gathering) = (Vec::new(), None));
                if matches!(turn.waiting, Waiting::Opinion { .. }) {
                    turn.waiting = Waiting::Nothing;
                }
            }
            Event::Delivered(_) => change(&mut |consults| {
                consults.outdate();
                consults.recent_calls.clear();
                (consults.automatic.this_prompt, consults.has_worked, consults.nudges) = (0, false, 0);
            }),
            Event::TurnEnded(_) => change(&mut |consults| {
                consults.outdate();
                let grew = std::mem::take(&mut consults.streak_grew_this_turn);
                consults.streak.take_if(|_| !grew);
            }),
            Event::Snapshot(snapshot) if snapshot.changes.is_empty() => {}
            // After a fold, the model may well need to read the same again.
            Event::Snapshot(_) | Event::Folded(_) | Event::Compacted(_) => change(&mut |c| c.recent_calls.clear()),
            Event::ToolCall(call) if matches!(call.verdict, Verdict::Reads | Verdict::Writes) => change(&mut |c| {
                c.recent_calls.truncate(CALLS_REMEMBERED - 1);
                c.recent_calls.push_front((call.name.clone(), call.arguments));
                c.has_worked = true;
            }),
            Event::ToolResult(result) => change(&mut |consults| consults.release(&result.id)),
            Event::Notice(notice) if notice.topic == Topic::Nudge => change(&mut |consults| consults.nudges += 1),
            Event::Streak(streak) => change(&mut |consults| {
                (consults.streak, consults.streak_grew_this_turn) = (Some(*streak).filter(|s| s.count > 0), true);
                if streak.count == 0 {
                    consults.outdate();
                }
            }),
            Event::ReviewBegun(begun) => {
                change(&mut |c| c.gathering = Some((ReviewMark { seq, rebuilt_edits }, begun.clone())))
            }
            Event::ReviewMaterial(material) => {
                change(&mut |consults| drop(consults.gathering.take_if(|(mark, _)| mark.seq == material.begun_seq)));
            }
            Event::ConsultStarted(started) => {
                let (cause, call, reviewer) = (started.cause, started.call.clone(), started.reviewer.to_string());
                let open =
                    OpenConsult { seq, cause, call, reviewer, is_stale: false, plan_revision: self.plan.revision };
                change(&mut |consults| consults.begin(time_ms, open.clone()));
                if matches!(cause, Cause::Failures | Cause::TurnCheck) {
                    turn.waiting = Waiting::Opinion { started_seq: seq };
                }
            }
            Event::ConsultAnswered(answered) => {
                change(&mut |consults| consults.open.retain(|open| open.seq != answered.started_seq));
                turn.stop_waiting_for(answered.started_seq);
            }
            Event::Opinion(opinion) => change(&mut |consults| {
                *consults.outcomes.entry(opinion.subject).or_default().entry(opinion.standing).or_default() += 1;
            }),
            Event::Reviewed(reviewed) => change(&mut |consults| consults.last_review = Some(reviewed.clone())),
            Event::PublishApproved(approved) => change(&mut |consults| consults.approval = Some(*approved)),
            Event::AnswerInferred(inferred) => change(&mut |consults| consults.inferred.push(inferred.clone())),
            _ => {}
        }
    }
}

impl Consults {
    /// The stuck gate's counts are spent here, so that a reviewer who fails is not asked again at once.
    fn begin(&mut self, time_ms: i64, open: OpenConsult) {
        if open.cause.subject() == Subject::Stuck {
            let Automatic { this_prompt, this_session, .. } = self.automatic;
            self.automatic =
                Automatic { this_prompt: this_prompt + 1, this_session: this_session + 1, last_ms: Some(time_ms) };
            self.recent_calls.clear();
            self.streak.iter_mut().for_each(|streak| streak.count = 0);
        }
        self.has_worked &= open.cause != Cause::TurnCheck;
        self.open.push(open);
    }
}
