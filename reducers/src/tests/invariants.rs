//! What holds after every step and of every request, in any session.

use std::collections::BTreeSet;

use super::driver::Driver;
use crate::Effect;
use crate::message::{Block, Message, Outgoing, Part, Seal};

pub(super) fn after_step(driver: &Driver) {
    let is_aside = |effect: &&Effect| match effect {
        Effect::Side { request, .. } => request.purpose == crate::side::Purpose::Suggestion,
        other => matches!(other, Effect::UserCommand { .. }),
    };
    let (turn, effects) = (&driver.state.turn, Vec::from_iter(driver.outstanding.iter().filter(|e| !is_aside(e))));
    assert_eq!(turn.is_active(), !effects.is_empty(), "stuck, or an effect outlived its turn: {turn:?} {effects:?}");
    assert!(turn.is_active() || turn.calls.is_empty(), "calls are open between turns: {turn:?}");
    let only_reads = effects.iter().all(|effect| matches!(effect, Effect::RunTool { call, .. } if !call.may_write()));
    assert!(only_reads || effects.len() == 1, "only reads may overlap: {effects:?}");
    assert!(driver.state.anomalies.is_empty(), "{:?}", driver.state.anomalies);
}

/// The promises in the documentation of [`Outgoing`].
pub(super) fn of_request(request: &Outgoing) {
    let messages = &request.messages;
    let is_users = |message: &Message| matches!(message, Message::User(_));
    assert!(messages.first().is_some_and(is_users), "the user does not speak first: {messages:?}");
    assert!(!messages.windows(2).any(|pair| pair.iter().all(is_users)), "adjacent user messages: {messages:?}");
    let ends_with_model = matches!(messages.last(), Some(Message::Assistant { results, .. }) if results.is_empty());
    assert!(!ends_with_model, "the model has nothing to answer: {messages:?}");
    let mut ids = BTreeSet::new();
    for message in messages {
        match message {
            Message::User(parts) => {
                assert!(!parts.iter().any(|part| matches!(part, Part::Text(text) if is_blank(text))), "{parts:?}");
            }
            Message::Assistant { blocks, results } => {
                let calls = checked_calls(blocks);
                assert_eq!(calls, results.iter().map(|result| &*result.id).collect::<Vec<_>>());
                assert!(calls.into_iter().all(|id| ids.insert(id)), "a call id is used twice: {messages:?}");
                assert!(!results.iter().any(|result| is_blank(&result.text)), "{results:?}");
            }
        }
    }
}

/// Checks the blocks of a response, and returns the ids of its calls.
fn checked_calls(blocks: &[Block<String>]) -> Vec<&str> {
    assert!(!matches!(blocks.last(), None | Some(Block::Thinking { .. })), "a response says nothing: {blocks:?}");
    let mut ids = Vec::new();
    for block in blocks {
        match block {
            Block::Text { text, .. } => assert!(!is_blank(text), "{blocks:?}"),
            Block::Thinking { seal, .. } => assert_ne!(*seal, Seal::None),
            Block::ToolCall { id, name, arguments, .. } => {
                assert!(!name.is_empty() && !name.contains(' '), "{name:?}");
                assert!(serde_json::from_str::<serde_json::Value>(arguments).unwrap().is_object(), "{arguments}");
                ids.push(&**id);
            }
        }
    }
    ids
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}
