//! Loads the context's bodies into a request that every provider accepts, whatever the history holds.

use std::collections::BTreeSet;
use std::sync::Arc;

use jar_events::message::{Block, CallId, Image, Seal};
use jar_events::{Blob, Bodies, MissingBody, Text};
use jar_hash::Hash;

use super::{Item, Outcome, Reply};
use crate::State;
use crate::state::context::budget::Budget;
use crate::state::message::{CallResult, Message, Outgoing, Part, ToolSpec, identifier};
use crate::wording::notice_tag::{self, FIRST_ENCODER};
use crate::wording::{self, Phrase};

/// The request that `state` describes, or `None` before it has a model and a system prompt.
pub fn outgoing(state: &State, bodies: &dyn Bodies) -> Result<Option<Outgoing>, MissingBody> {
    let conversation = &state.conversation;
    let (Some(route), Some(prefix)) = (&state.route, &conversation.prefix) else { return Ok(None) };
    let blank = wording::say(state, bodies, Phrase::Blank)?;
    let omitted = wording::say(state, bodies, Phrase::Omitted { bytes: "{bytes}" })?;
    let (messages, used_ids) = Default::default();
    let escapes = state.setup.encoder >= FIRST_ENCODER;
    let mut builder = Builder { bodies, messages, used_ids, blank, omitted, escapes, has_escaped: false };
    let template = wording::say(state, bodies, Phrase::System { cwd: "{cwd}", os: "{os}", date: "{date}" })?;
    let system = builder.system(bodies.text(prefix.set.system)?, &template);
    let tools = prefix.tools(bodies)?.into_iter().map(|tool| builder.tool(tool)).collect();
    for entry in &conversation.entries {
        match &entry.item {
            Item::Prompt(prompt) => {
                let text = builder.outside(bodies.text(prompt.text)?);
                builder.user(text, &prompt.images)?;
                for attachment in &prompt.attached {
                    let text = builder.outside(bodies.text(attachment.text)?);
                    builder.user(text, &[])?;
                }
            }
            Item::Notice(text) if entry.seq <= conversation.imported_to_seq => {
                let text = builder.outside(bodies.text(*text)?);
                builder.user(text, &[])?;
            }
            Item::Notice(text) | Item::Summary(text) => {
                let text = builder.notice(*text)?;
                builder.user(text, &[])?;
            }
            Item::Reply(reply) => {
                // Reasoning from before tags were escaped is signed over the text that held them.
                let is_void = builder.has_escaped && entry.seq < conversation.encoder_from_seq;
                let with_reasoning = entry.seq >= conversation.reasoning_from_seq && !is_void;
                builder.reply(entry.seq, reply, with_reasoning, entry.seq >= conversation.signatures_from_seq)?;
            }
        }
    }
    let identity = [prefix.set.system.hash.0, conversation.title.map(|title| title.hash).unwrap_or_default().0];
    let mut route = (**route).clone();
    route.facts.max_output_tokens =
        Budget::of(state).map_or(route.facts.max_output_tokens, |budget| budget.reserve_tokens);
    let cache_key = format!("{:.32}", Hash::of(&identity.concat()).to_string());
    Ok(Some(Outgoing { route, system, tools, messages: builder.messages, cache_key }))
}

struct Builder<'a> {
    bodies: &'a dyn Bodies,
    messages: Vec<Message>,
    used_ids: BTreeSet<CallId>,
    /// Stands in for text that is empty, which providers reject.
    blank: String,
    /// Stands in for a folded result.
    omitted: String,
    /// Whether the session's encoder escapes the tag of jar's notices in other text.
    escapes: bool,
    has_escaped: bool,
}

impl Builder<'_> {
    fn escaped(&mut self, text: String, escape: fn(String) -> String) -> String {
        if !self.escapes {
            return text;
        }
        let bytes_before = text.len();
        let text = escape(text);
        self.has_escaped |= text.len() != bytes_before;
        text
    }

    /// Text that is not jar's.
    fn outside(&mut self, text: String) -> String {
        self.escaped(text, notice_tag::escape)
    }

    fn notice(&mut self, text: Text) -> Result<String, MissingBody> {
        Ok(self.escaped(self.bodies.text(text)?, notice_tag::escape_within))
    }

    /// jar's own words explain the tag. They end where `system` first departs from its `template`.
    fn system(&mut self, mut system: String, template: &str) -> String {
        let own_bytes = system.bytes().zip(template.bytes()).take_while(|(said, meant)| said == meant).count();
        let quoted = system.split_off(system.floor_char_boundary(own_bytes));
        system + &self.outside(quoted)
    }

    fn tool(&mut self, ToolSpec { name, description, parameters }: ToolSpec) -> ToolSpec {
        ToolSpec { name, description: self.outside(description), parameters: self.outside(parameters) }
    }

    fn images(&self, images: &[Image<Blob>]) -> Result<Vec<Image<Arc<[u8]>>>, MissingBody> {
        let load = |image: &Image<Blob>| {
            Ok(Image { media_type: image.media_type.clone(), data: self.bodies.bytes(image.data.hash)? })
        };
        images.iter().map(load).collect()
    }

    fn or_blank(&self, text: String) -> String {
        if text.trim().is_empty() { self.blank.clone() } else { text }
    }

    fn result_text(&mut self, outcome: &Outcome) -> Result<String, MissingBody> {
        if outcome.is_folded {
            return Ok(self.omitted.replace("{bytes}", &outcome.output.bytes.to_string()));
        }
        let output = self.outside(self.or_blank(self.bodies.text(outcome.output)?));
        outcome.notes.iter().try_fold(output, |text, note| Ok(format!("{text}\n\n{}", self.notice(*note)?)))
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

    fn reply(
        &mut self,
        seq: u64,
        reply: &Reply,
        mut with_reasoning: bool,
        with_signatures: bool,
    ) -> Result<(), MissingBody> {
        let (mut blocks, mut results) = (Vec::new(), Vec::new());
        let mut outcomes: Vec<_> = reply.results.iter().collect();
        let is_sent = |block: &&Block<Text>| match block {
            Block::Thinking { seal: Seal::CallExtras(_), .. } => with_signatures,
            _ => with_reasoning || !is_reasoning(block),
        };
        for block in reply.blocks.iter().filter(is_sent).collect::<Vec<_>>() {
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
            } else if matches!(blocks.last(), Some(Block::Thinking { seal: Seal::CallExtras(_), .. })) {
                blocks.pop();
            }
        }
        if !with_reasoning || blocks.last().is_some_and(is_reasoning) {
            strip_reasoning(&mut blocks);
        }
        self.assistant(blocks, results)
    }

    fn assistant(&mut self, blocks: Vec<Block<String>>, results: Vec<CallResult>) -> Result<(), MissingBody> {
        match self.messages.last_mut() {
            _ if blocks.is_empty() => return Ok(()),
            None => self.user(String::new(), &[])?,
            // What is left of responses whose calls have gone. Some servers insist that the roles alternate.
            Some(Message::Assistant { blocks: earlier, results: none }) if none.is_empty() => {
                earlier.extend(blocks);
                *none = results;
                return Ok(());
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
pub fn strip_reasoning(blocks: &mut Vec<Block<String>>) {
    blocks.retain_mut(|block| match block {
        Block::Thinking { seal, .. } => matches!(seal, Seal::CallExtras(_)),
        Block::Text { item, .. } | Block::ToolCall { item, .. } => {
            *item = None;
            true
        }
    });
}

/// A call that a model garbled, or that another agent named freely, must not spoil every later request.
pub fn make_sendable(name: &mut String, arguments: &mut String) {
    *name = identifier(name);
    if serde_json::from_str::<serde_json::Map<_, _>>(arguments).is_err() {
        *arguments = "{}".into();
    }
}
