//! Loads the context's bodies into a request that every provider accepts, whatever the history holds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Item, Outcome, Reply};
use crate::context::Budget;
use crate::message::{Block, CallId, CallResult, Image, Message, Outgoing, Part, Seal, identifier};
use crate::{Blob, Bodies, Hash, MissingBody, State, wording};

/// The request that `state` describes, or `None` before it has a model and a system prompt.
pub fn outgoing(state: &State, bodies: &dyn Bodies) -> Result<Option<Outgoing>, MissingBody> {
    let conversation = &state.conversation;
    let (Some(route), Some(prefix)) = (&state.route, &conversation.prefix) else { return Ok(None) };
    let blank = wording::say(state, bodies, "blank", &[])?;
    let omitted = wording::say(state, bodies, "omitted", &[])?;
    let mut builder = Builder { bodies, messages: Vec::new(), used_ids: BTreeSet::new(), blank, omitted };
    for entry in &conversation.entries {
        match &entry.item {
            Item::Prompt(prompt) => builder.user(bodies.text(prompt.text)?, &prompt.images)?,
            Item::Notice(text) | Item::Summary(text) => builder.user(bodies.text(*text)?, &[])?,
            Item::Reply(reply) => builder.reply(entry.seq, reply, entry.seq >= conversation.reasoning_from_seq)?,
        }
    }
    let tools = prefix.tools(bodies)?;
    let identity = [prefix.set.system.hash.0, conversation.title.map(|title| title.hash).unwrap_or_default().0];
    let mut route = (**route).clone();
    route.facts.max_output_tokens =
        Budget::of(state).map_or(route.facts.max_output_tokens, |budget| budget.reserve_tokens);
    Ok(Some(Outgoing {
        route,
        system: bodies.text(prefix.set.system)?,
        tools,
        messages: builder.messages,
        cache_key: format!("{:.32}", Hash::of(&identity.concat()).to_string()),
    }))
}

struct Builder<'a> {
    bodies: &'a dyn Bodies,
    messages: Vec<Message>,
    used_ids: BTreeSet<CallId>,
    /// Stands in for text that is empty, which providers reject.
    blank: String,
    /// Stands in for a folded result.
    omitted: String,
}

impl Builder<'_> {
    fn images(&self, images: &[Image<Blob>]) -> Result<Vec<Image<Arc<[u8]>>>, MissingBody> {
        let load = |image: &Image<Blob>| {
            Ok(Image { media_type: image.media_type.clone(), data: self.bodies.bytes(image.data.hash)? })
        };
        images.iter().map(load).collect()
    }

    fn or_blank(&self, text: String) -> String {
        if text.trim().is_empty() { self.blank.clone() } else { text }
    }

    fn result_text(&self, outcome: &Outcome) -> Result<String, MissingBody> {
        if outcome.is_folded {
            return Ok(self.omitted.replace("{bytes}", &outcome.output.bytes.to_string()));
        }
        let output = self.or_blank(self.bodies.text(outcome.output)?);
        outcome.notes.iter().try_fold(output, |text, note| Ok(format!("{text}\n\n{}", self.bodies.text(*note)?)))
    }

    fn user(&mut self, text: String, images: &[Image<Blob>]) -> Result<(), MissingBody> {
        let mut parts = vec![Part::Text(self.or_blank(text))];
        parts.extend(self.images(images)?.into_iter().map(Part::Image));
        match self.messages.last_mut() {
            Some(Message::User(earlier)) => earlier.append(&mut parts),
            _ => self.messages.push(Message::User(parts)),
        }
        Ok(())
    }

    fn reply(&mut self, seq: u64, reply: &Reply, mut with_reasoning: bool) -> Result<(), MissingBody> {
        let (mut blocks, mut results) = (Vec::new(), Vec::new());
        let mut outcomes: Vec<_> = reply.results.iter().collect();
        for block in reply.blocks.iter().filter(|block| with_reasoning || !is_reasoning(block)).collect::<Vec<_>>() {
            let mut block = block.try_map(|text| self.bodies.text(*text))?;
            let keep = match &mut block {
                Block::Text { text, .. } => !text.trim().is_empty(),
                Block::Thinking { seal, .. } => *seal != Seal::None,
                Block::ToolCall { id, name, arguments, .. } => {
                    let outcome = outcomes.iter().position(|outcome| outcome.id == *id).map(|at| outcomes.remove(at));
                    if let Some(outcome) = outcome {
                        *id = self.unique_id(id, seq);
                        make_sendable(name, arguments);
                        let text = self.result_text(outcome)?;
                        let images = self.images(&outcome.images)?;
                        results.push(CallResult { id: id.clone(), text, images, is_error: outcome.is_error });
                    }
                    outcome.is_some()
                }
            };
            if keep {
                blocks.push(block);
            } else if matches!(blocks.last(), Some(Block::Thinking { seal: Seal::Item(_), .. })) {
                // A reasoning item is valid only with the item that followed it.
                with_reasoning = false;
            }
        }
        if !with_reasoning || blocks.last().is_some_and(is_reasoning) {
            strip_reasoning(&mut blocks);
        }
        self.assistant(blocks, results)
    }

    fn assistant(&mut self, mut blocks: Vec<Block<String>>, results: Vec<CallResult>) -> Result<(), MissingBody> {
        match self.messages.last_mut() {
            _ if blocks.is_empty() => return Ok(()),
            None => self.user(String::new(), &[])?,
            // What is left of responses whose calls have gone. Some servers insist that the roles alternate.
            Some(Message::Assistant { blocks: earlier, results: none }) if none.is_empty() => {
                blocks.splice(..0, std::mem::take(earlier));
                self.messages.pop();
            }
            Some(_) => {}
        }
        self.messages.push(Message::Assistant { blocks, results });
        Ok(())
    }

    /// Some servers number their calls from zero in every response.
    fn unique_id(&mut self, id: &CallId, seq: u64) -> CallId {
        let mut unique = id.clone();
        while unique.is_empty() || !self.used_ids.insert(unique.clone()) {
            unique = format!("{unique}_{seq}").into();
        }
        unique
    }
}

fn is_reasoning<T>(block: &Block<T>) -> bool {
    matches!(block, Block::Thinking { .. })
}

/// Item ids go too, or the server looks for the reasoning that they were paired with.
fn strip_reasoning(blocks: &mut Vec<Block<String>>) {
    blocks.retain_mut(|block| match block {
        Block::Thinking { .. } => false,
        Block::Text { item, .. } | Block::ToolCall { item, .. } => {
            *item = None;
            true
        }
    });
}

/// A call that a model garbled, or that another agent named freely, must not spoil every later request.
fn make_sendable(name: &mut String, arguments: &mut String) {
    *name = identifier(name);
    if serde_json::from_str::<serde_json::Map<_, _>>(arguments).is_err() {
        *arguments = "{}".into();
    }
}
