//! Turns a reply into the server-sent events of a dialect.

mod chat;
mod messages;
mod responses;

use serde_json::Value;

use crate::reply::{Block, Fault};
use crate::request::BYTES_PER_TOKEN;
use crate::{Dialect, ParsedRequest, Rejection, Reply, Usage, seal};

const MIN_FRAGMENT_BYTES: usize = 5;
const MAX_FRAGMENTS: usize = 16;

#[derive(Default)]
pub(crate) struct Stream {
    pub(crate) events: Vec<String>,
    /// How many events go out before a fault strikes.
    pub(crate) fault_at: usize,
}

impl Stream {
    /// Adds an event named after its `type`.
    fn named(&mut self, data: &Value) {
        self.events.push(format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default()));
    }

    fn unnamed(&mut self, data: impl std::fmt::Display) {
        self.events.push(format!("data: {data}\n\n"));
    }

    fn comment(&mut self) {
        self.events.push(": keep-alive\n\n".to_owned());
    }

    fn fault_may_strike(&mut self) {
        self.fault_at = self.events.len();
    }

    /// Sends `text` in fragments. A fault strikes after the last.
    fn text(&mut self, text: &str, mut send: impl FnMut(&mut Self, &str)) {
        fragments(text).for_each(|fragment| send(self, fragment));
        self.fault_may_strike();
    }

    /// Sends `arguments` in fragments. A fault strikes after the first.
    fn arguments(&mut self, arguments: &str, mut send: impl FnMut(&mut Self, &str)) {
        let mut fragments = fragments(arguments);
        fragments.next().into_iter().for_each(|first| send(self, first));
        self.fault_may_strike();
        fragments.for_each(|fragment| send(self, fragment));
    }
}

fn fragments(mut rest: &str) -> impl Iterator<Item = &str> {
    let fragment_bytes = rest.len().div_ceil(MAX_FRAGMENTS).max(MIN_FRAGMENT_BYTES);
    std::iter::from_fn(move || {
        let fragment;
        (fragment, rest) = rest.split_at(rest.ceil_char_boundary(fragment_bytes));
        (!fragment.is_empty()).then_some(fragment)
    })
}

/// A reply with its blanks filled in from the request.
struct Answer<'a> {
    reply: &'a Reply,
    request: &'a ParsedRequest,
    usage: Usage,
    /// Derived from the request, so ids are repeatable yet differ from those of every earlier turn.
    id: String,
}

impl Answer<'_> {
    fn block_id(&self, index: usize) -> String {
        format!("{}{index:02}", self.id)
    }

    fn call_id(&self, kind: &str, index: usize, chosen: Option<&str>) -> String {
        chosen.map_or_else(|| format!("{kind}_{}", self.block_id(index)), str::to_owned)
    }

    fn has_calls(&self) -> bool {
        self.reply.blocks.iter().any(|block| matches!(block, Block::Call { .. }))
    }

    /// Picks the dialect's word for why the answer ended.
    fn stop_reason<'w>(&self, token_limit: &'w str, calls: &'w str, done: &'w str) -> &'w str {
        match (self.reply.cut_by_token_limit, self.has_calls()) {
            (true, _) => token_limit,
            (false, true) => calls,
            (false, false) => done,
        }
    }

    /// OpenAI's usage object, whose totals include their details. Its two APIs differ only in two words.
    fn openai_usage(&self, input_word: &str, output_word: &str) -> Value {
        let Usage { input, output, cache_read, cache_write } = self.usage;
        let prompt = input + cache_read + cache_write;
        let reasoned = self.reply.blocks.iter().any(|block| matches!(block, Block::Thinking(_)));
        serde_json::json!({
            format!("{input_word}_tokens"): prompt,
            format!("{input_word}_tokens_details"): {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
            format!("{output_word}_tokens"): output,
            format!("{output_word}_tokens_details"): {"reasoning_tokens": if reasoned { output / 2 } else { 0 }},
            "total_tokens": prompt + output,
        })
    }
}

fn estimate_usage(reply: &Reply, request: &ParsedRequest) -> Usage {
    let block_bytes = |block: &Block| match block {
        Block::Text(text) | Block::Thinking(text) | Block::Call { arguments: text, .. } => text.len(),
        Block::RedactedThinking => 0,
    };
    let output = reply.blocks.iter().map(block_bytes).sum::<usize>().div_ceil(BYTES_PER_TOKEN).max(1);
    Usage { input: request.estimated_tokens(), output: output as u64, ..Usage::default() }
}

pub(crate) fn render(reply: &Reply, request: &ParsedRequest) -> Stream {
    let usage = reply.usage.unwrap_or_else(|| estimate_usage(reply, request));
    let answer = Answer { reply, request, usage, id: seal::tag(&[&request.json.to_string()]) };
    let mut stream = Stream::default();
    match request.dialect {
        Dialect::Messages => messages::write(&mut stream, &answer),
        Dialect::Responses => responses::write(&mut stream, &answer),
        Dialect::Chat => chat::write(&mut stream, &answer),
    }
    if matches!(reply.fault, Some(Fault::ErrorEvent(_) | Fault::ConnectionDrops | Fault::BodyEndsEarly)) {
        stream.events.truncate(stream.fault_at);
    }
    if let Some(Fault::ErrorEvent(message)) = &reply.fault {
        match request.dialect {
            Dialect::Messages => stream.named(&Rejection::new(529, message).envelope(Dialect::Messages)),
            Dialect::Responses => responses::write_failure(&mut stream, &answer, message),
            Dialect::Chat => stream.unnamed(Rejection::new(500, message).envelope(Dialect::Chat)),
        }
    }
    stream
}
