//! The history that a summary is made from, as text that fits one request.

use crate::Text;
use crate::conversation::{Entry, Item};
use crate::message::Block;
use crate::side::{head, tail};
use crate::step::Step;

/// Of a call's arguments, or of a result.
const TOOL_BYTES: usize = 500;

/// The first entry, which is the earlier summary or the opening request, and then as many of the newest as fit.
pub(crate) fn transcript(step: &mut Step, entries: &[Entry], max_bytes: usize) -> String {
    let Some((first, rest)) = entries.split_first() else { return String::new() };
    let (opening, mut newest) = (render(step, first, max_bytes / 3), Vec::new());
    let mut left_bytes = max_bytes.saturating_sub(opening.len());
    for entry in rest.iter().rev() {
        let text = render(step, entry, max_bytes / 3);
        let Some(left) = left_bytes.checked_sub(text.len() + 2) else {
            newest.push(step.say("material.gap", &[("count", &(rest.len() - newest.len()).to_string())]));
            break;
        };
        left_bytes = left;
        newest.push(text);
    }
    newest.push(opening);
    newest.reverse();
    newest.join("\n\n")
}

fn render(step: &mut Step, entry: &Entry, max_bytes: usize) -> String {
    let mut quote = |phrase: &str, name: &str, text: Text, max_bytes| {
        let text = shortened(&step.read(text), max_bytes);
        step.say(phrase, &[("name", name), ("text", &text)])
    };
    let reply = match &entry.item {
        Item::Prompt(prompt) => return quote("material.user", "", prompt.text, max_bytes),
        Item::Notice(text) => return quote("material.notice", "", *text, TOOL_BYTES),
        Item::Summary(text) => return quote("material.notice", "", *text, max_bytes),
        Item::Reply(reply) => reply,
    };
    let mut lines = Vec::new();
    for block in &reply.blocks {
        match block {
            Block::Text { text, .. } => lines.push(quote("material.model", "", *text, max_bytes)),
            Block::ToolCall { id, name, arguments, .. } => {
                lines.push(quote("material.call", name, *arguments, TOOL_BYTES));
                let result = reply.results.iter().find(|result| result.id == *id && !result.is_folded);
                lines.extend(result.map(|result| quote("material.result", id, result.output, TOOL_BYTES)));
            }
            Block::Thinking { .. } => {}
        }
    }
    shortened(&lines.join("\n"), max_bytes)
}

/// Its beginning and its end, if all of it is too long.
pub(crate) fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        [head(text, max_bytes / 2), tail(text, max_bytes / 2)].join(" [...] ")
    }
}
