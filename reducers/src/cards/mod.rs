//! Cards: what waits for a person. A card is data, so every frontend shows the same one, and it outlives a process.

mod answer;
pub(crate) mod questions;

pub use answer::{Answer, Choice, Reply};
pub use questions::AskArgs;
use serde::{Deserialize, Serialize};

use crate::message::CallId;
use crate::pairing::{Checkpoint, checkpoint};
use crate::step::Step;
use crate::tools::{self, OpenCall};
use crate::turn::Ending;
use crate::turn::rules::end;
use crate::{Text, permissions, plan};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Card {
    /// The plan in the state awaits a verdict.
    Plan {},
    Questions(Vec<Question>),
    Permission(Permission),
    Checkpoint(Checkpoint),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: Text,
    pub options: Vec<QuestionOption>,
    pub multi_select: bool,
    /// An index into `options`.
    pub recommended: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuestionOption {
    pub label: Text,
    pub description: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permission {
    pub tool: String,
    pub arguments: Text,
    pub need: permissions::Need,
    /// What `always` would allow for the rest of the session.
    pub grants: Vec<permissions::Grant>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CardOpened {
    pub card: Card,
    /// The call that waits for the answer.
    pub call: Option<CallId>,
}

/// The card has its answer, and is gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CardClosed {
    pub card_seq: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenCard {
    pub seq: u64,
    pub card: Card,
    pub call: Option<CallId>,
    /// To its first questions, when they are answered one at a time.
    pub replies: Vec<Reply<Text>>,
}

impl Card {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Plan {} => "plan",
            Self::Questions(_) => "question",
            Self::Permission(_) => "permission",
            Self::Checkpoint(_) => "checkpoint",
        }
    }

    /// Every card also takes [`Choice::Dismiss`].
    pub fn choices(&self) -> &'static [Choice] {
        match self {
            Self::Plan {} => &[Choice::Approve, Choice::ApproveCompact, Choice::Refine, Choice::Explore, Choice::Stop],
            Self::Questions(_) => &[Choice::Reply, Choice::Chat],
            Self::Permission(asked) if asked.grants.is_empty() => &[Choice::Allow, Choice::Deny],
            Self::Permission(_) => &[Choice::Allow, Choice::Always, Choice::Deny],
            Self::Checkpoint(_) => &[Choice::Continue, Choice::Explain, Choice::Redirect, Choice::Stop],
        }
    }
}

impl OpenCard {
    /// The first that has no reply yet.
    pub fn question(&self) -> Option<&Question> {
        if let Card::Questions(questions) = &self.card { questions.get(self.replies.len()) } else { None }
    }
}

/// A branch may cut between a card's closing and what decided it: its last reply, or an interrupt.
pub(crate) fn close_if_decided(step: &mut Step) {
    let is_answered = |open: &&OpenCard| matches!(open.card, Card::Questions(_)) && open.question().is_none();
    if let Some(card) = step.state.card().filter(is_answered).cloned() {
        settle(step, &card, &Answer::choosing(card.seq, Choice::Reply));
    } else if step.state.turn.halt.is_some() {
        dismiss_all(step);
    }
}

pub(crate) fn open(step: &mut Step, card: Card, call: &OpenCall) {
    step.emit(CardOpened { card, call: Some(call.id.clone()) });
}

/// `card` is as it stood before `answer`. An answer that does not fit it changes nothing.
pub(crate) fn answered(step: &mut Step, card: &OpenCard, answer: &Answer<Text>) {
    let is_partial = answer.choice == Choice::Reply && step.state.card().is_some_and(|now| now.question().is_some());
    if card.check(answer).is_err() || is_partial {
        return;
    }
    if settle(step, card, answer) == Then::HandOver && step.state.turn.is_active() {
        tools::skip_waiting_calls(step);
        end(step, Ending::HandedOver);
    }
}

/// The user moved on without answering. That is never taken for an answer.
pub(crate) fn dismiss_all(step: &mut Step) {
    for card in step.state.cards.clone() {
        settle(step, &card, &Answer::choosing(card.seq, Choice::Dismiss));
        tools::skip_waiting_calls(step);
    }
}

/// What the turn does after a card.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Then {
    GoOn,
    /// It ends, and the user has the word.
    HandOver,
}

fn settle(step: &mut Step, card: &OpenCard, answer: &Answer<Text>) -> Then {
    step.emit(CardClosed { card_seq: card.seq });
    let waiting = step.state.turn.calls.iter().find(|call| Some(&call.id) == card.call.as_ref());
    let call = waiting.cloned();
    match (&card.card, &call) {
        (Card::Checkpoint(shown), call) => checkpoint::answered(step, call.as_ref(), shown, answer),
        (_, None) => Then::GoOn,
        (Card::Plan {}, Some(call)) => plan::rules::answered(step, call, answer),
        (Card::Questions(all), Some(call)) => questions::answered(step, call, all, &card.replies, answer),
        (Card::Permission(permission), Some(call)) => permissions::answered(step, call, permission, answer),
    }
}
