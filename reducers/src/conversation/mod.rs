//! The context: what the next request will hold, as references to bodies.

mod digest;
mod events;
mod outgoing;

use std::sync::Arc;

pub(crate) use digest::next_digest;
pub use events::*;
use imbl::Vector;
pub use outgoing::outgoing;
use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::message::{Block, CallId, Image};
use crate::models::ModelId;
use crate::tools::{Status, ToolResult};
use crate::{Blob, Hash, Text};

pub(crate) const BYTES_PER_TOKEN: u64 = 4;
/// About what providers charge for a full-size image.
const IMAGE_TOKENS: u64 = 1600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub prefix: Option<Arc<Prefix>>,
    pub entries: Vector<Entry>,
    /// Prompts that the model has not been given yet.
    pub inbox: Vec<Queued>,
    pub(crate) notices: Vector<Notice>,
    /// The first prompt.
    pub title: Option<Text>,
    pub latest_prompt: Option<Text>,
    /// The environment as the model knows it.
    pub(crate) told: Arc<Environment>,
    /// Reasoning is bound to all that preceded it, so a change to any of that retires the reasoning before this point.
    pub(crate) reasoning_from_seq: u64,
    pub(crate) last_request: Option<RequestMark>,
    entry_bytes: u64,
}

/// The system prompt and the tool list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub set: PrefixSet,
    environment: Arc<Environment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RequestMark {
    pub seq: u64,
    pub digest: Hash,
    pub model: ModelId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub seq: u64,
    pub prompt: Prompt,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The event that put it in the context.
    pub seq: u64,
    pub item: Item,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Item {
    Prompt(Prompt),
    Notice(Text),
    Summary(Text),
    /// A response with the results of its calls, so that nothing can part them.
    Reply(Arc<Reply>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub blocks: Vec<Block<Text>>,
    pub results: Vec<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub id: CallId,
    pub output: Text,
    pub images: Vec<Image<Blob>>,
    pub is_error: bool,
}

fn weight_bytes(text: Text, images: &[Image<Blob>]) -> u64 {
    u64::from(text.bytes) + images.len() as u64 * IMAGE_TOKENS * BYTES_PER_TOKEN
}

impl Outcome {
    pub(crate) fn bytes(&self) -> u64 {
        weight_bytes(self.output, &self.images)
    }
}

impl Item {
    pub(crate) fn bytes(&self) -> u64 {
        match self {
            Self::Prompt(prompt) => weight_bytes(prompt.text, &prompt.images),
            Self::Notice(text) | Self::Summary(text) => text.bytes.into(),
            Self::Reply(reply) => {
                let said = reply.blocks.iter().map(|block| match block {
                    Block::Text { text, .. } | Block::Thinking { text, .. } => u64::from(text.bytes),
                    Block::ToolCall { arguments, .. } => arguments.bytes.into(),
                });
                said.chain(reply.results.iter().map(Outcome::bytes)).sum()
            }
        }
    }
}

impl Conversation {
    pub fn estimated_tokens(&self) -> u64 {
        let prefix = self.prefix.as_ref().map_or(0, |p| u64::from(p.set.system.bytes) + u64::from(p.set.tools.bytes));
        (prefix + self.entry_bytes).div_ceil(BYTES_PER_TOKEN)
    }

    pub fn last_request_seq(&self) -> Option<u64> {
        self.last_request.as_ref().map(|request| request.seq)
    }

    /// Whether the model owes a response to what stands last.
    pub fn awaits_response(&self) -> bool {
        self.entries.last().is_some_and(|entry| match &entry.item {
            Item::Reply(reply) => !reply.results.is_empty(),
            _ => true,
        })
    }

    pub(crate) fn push(&mut self, seq: u64, item: Item) {
        self.entry_bytes += item.bytes();
        self.entries.push_back(Entry { seq, item });
    }

    pub(crate) fn queue(&mut self, seq: u64, prompt: &Prompt) {
        self.title.get_or_insert(prompt.text);
        self.inbox.push(Queued { seq, prompt: prompt.clone() });
    }

    pub(crate) fn take_queued(&mut self, seq: u64) -> Option<Prompt> {
        let position = self.inbox.iter().position(|queued| queued.seq == seq)?;
        Some(self.inbox.remove(position).prompt)
    }

    pub(crate) fn deliver(&mut self, seq: u64, delivered: &Delivered) -> Result<(), &'static str> {
        let prompt = self.take_queued(delivered.prompt_seq).ok_or("a prompt was delivered that was not waiting")?;
        self.latest_prompt = Some(prompt.text);
        self.push(seq, Item::Prompt(prompt));
        Ok(())
    }

    pub(crate) fn set_prefix(&mut self, seq: u64, set: &PrefixSet, environment: &Arc<Environment>) {
        self.prefix = Some(Arc::new(Prefix { set: set.clone(), environment: environment.clone() }));
        self.told = environment.clone();
        self.reasoning_from_seq = seq;
    }

    pub(crate) fn mark_request(&mut self, mark: RequestMark) {
        if self.last_request.as_ref().is_none_or(|last| last.model != mark.model) {
            self.reasoning_from_seq = mark.seq;
        }
        self.last_request = Some(mark);
    }

    /// Files a result under the response at `reply_seq`.
    pub(crate) fn add_result(&mut self, reply_seq: u64, result: &ToolResult) {
        let Some(index) = self.entries.iter().rposition(|entry| entry.seq == reply_seq) else { return };
        if let Item::Reply(reply) = &mut self.entries[index].item {
            let (id, images) = (result.id.clone(), result.images.clone());
            let outcome = Outcome { id, output: result.output, images, is_error: result.status != Status::Ok };
            self.entry_bytes += outcome.bytes();
            Arc::make_mut(reply).results.push(outcome);
        }
    }

    pub(crate) fn compact(&mut self, seq: u64, compacted: &Compacted) {
        self.entries = self.entries.iter().filter(|entry| entry.seq >= compacted.keep_from_seq).cloned().collect();
        self.entries.push_front(Entry { seq: 0, item: Item::Summary(compacted.summary) });
        self.entry_bytes = self.entries.iter().map(|entry| entry.item.bytes()).sum();
        self.reasoning_from_seq = seq;
        // The notices of later changes may be gone, so they are due again.
        if let Some(prefix) = &self.prefix {
            self.told = prefix.environment.clone();
        }
    }
}
