//! The events of OpenAI Responses.

use serde_json::{Value, json};

use super::{Answer, Stream};
use crate::reply::Block;
use crate::seal::{self, Prefix, Seal};

pub(super) fn write(stream: &mut Stream, answer: &Answer) {
    emit(stream, "created", json!({"response": response(answer, "in_progress")}));
    emit(stream, "in_progress", json!({"response": response(answer, "in_progress")}));
    stream.comment();
    stream.fault_may_strike();
    let mut output = Vec::new();
    let mut reasoning_id = None;
    for (index, block) in answer.reply.blocks.iter().enumerate() {
        let unique = answer.block_id(index);
        let place = |kind| Item { index, id: seal::item_id(kind, &unique, reasoning_id.as_deref()) };
        let mut whole = match block {
            Block::Text(text) => place("msg").message(stream, answer, text),
            Block::Call { id, name, arguments } => {
                place("fc").call(stream, &answer.call_id("call", index, id.as_deref()), name, arguments)
            }
            Block::Thinking(_) | Block::RedactedThinking => {
                let summary = if let Block::Thinking(text) = block { text } else { "" };
                let id = reasoning_id.insert(seal::item_id("rs", &unique, None)).clone();
                Item { index, id }.reasoning(stream, answer, summary)
            }
        };
        let is_cut = answer.reply.cut_by_token_limit && index + 1 == answer.reply.blocks.len();
        if is_cut && let Some(status) = whole.get_mut("status") {
            *status = json!("incomplete");
        }
        emit(stream, "output_item.done", json!({"output_index": index, "item": whole}));
        output.push(whole);
    }
    let is_refused = answer.reply.refusal.is_some();
    let status = if is_refused { "incomplete" } else { answer.stop_reason("incomplete", "completed", "completed") };
    let mut last = response(answer, status);
    last["output"] = json!(output);
    last["usage"] = answer.openai_usage("input", "output");
    if is_refused {
        last["incomplete_details"] = json!({"reason": "content_filter"});
    } else if answer.reply.cut_by_token_limit {
        last["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
    emit(stream, status, json!({"response": last}));
}

pub(super) fn write_failure(stream: &mut Stream, answer: &Answer, message: &str) {
    let mut failed = response(answer, "failed");
    failed["error"] = json!({"code": "server_error", "message": message});
    emit(stream, "failed", json!({"response": failed}));
}

fn response(answer: &Answer, status: &str) -> Value {
    json!({
        "id": format!("resp_{}", answer.id), "object": "response", "created_at": 1, "status": status,
        "model": answer.request.model, "output": [], "error": null, "incomplete_details": null, "usage": null,
    })
}

fn emit(stream: &mut Stream, kind: &str, mut fields: Value) {
    fields["type"] = json!(format!("response.{kind}"));
    fields["sequence_number"] = json!(stream.events.len());
    stream.named(&fields);
}

/// One output item. Each method that streams it returns it whole.
struct Item {
    index: usize,
    id: String,
}

impl Item {
    fn add(&self, stream: &mut Stream, mut item: Value) -> Value {
        item["id"] = json!(self.id);
        emit(stream, "output_item.added", json!({"output_index": self.index, "item": item}));
        stream.fault_may_strike();
        item
    }

    fn emit(&self, stream: &mut Stream, kind: &str, mut fields: Value) {
        fields["item_id"] = json!(self.id);
        fields["output_index"] = json!(self.index);
        emit(stream, kind, fields);
    }

    fn message(&self, stream: &mut Stream, answer: &Answer, text: &str) -> Value {
        let part = |text| json!({"type": "output_text", "text": text, "annotations": []});
        let phase = if answer.has_calls() { "commentary" } else { "final_answer" };
        let blank =
            json!({"type": "message", "role": "assistant", "status": "in_progress", "phase": phase, "content": []});
        let mut item = self.add(stream, blank);
        self.emit(stream, "content_part.added", json!({"content_index": 0, "part": part("")}));
        stream.text(text, |stream, delta| {
            self.emit(stream, "output_text.delta", json!({"content_index": 0, "delta": delta}));
        });
        self.emit(stream, "output_text.done", json!({"content_index": 0, "text": text}));
        self.emit(stream, "content_part.done", json!({"content_index": 0, "part": part(text)}));
        item["status"] = json!("completed");
        item["content"] = json!([part(text)]);
        item
    }

    fn call(&self, stream: &mut Stream, call_id: &str, name: &str, arguments: &str) -> Value {
        // The tool of Codex's code mode takes free text.
        if name == "exec" {
            let call = json!({"type": "custom_tool_call", "call_id": call_id, "name": name, "input": arguments});
            return self.add(stream, call);
        }
        let mut blank = json!({
            "type": "function_call", "status": "in_progress", "call_id": call_id, "name": name, "arguments": "",
        });
        // Codex gives each MCP server's tools a namespace.
        if let Some((namespace, own)) = name.split_once("::") {
            blank["namespace"] = json!(namespace);
            blank["name"] = json!(own);
        }
        let mut item = self.add(stream, blank);
        stream.arguments(arguments, |stream, delta| {
            self.emit(stream, "function_call_arguments.delta", json!({"delta": delta}));
        });
        self.emit(stream, "function_call_arguments.done", json!({"arguments": arguments}));
        item["status"] = json!("completed");
        item["arguments"] = json!(arguments);
        item
    }

    fn reasoning(&self, stream: &mut Stream, answer: &Answer, summary: &str) -> Value {
        let part = |text| json!({"type": "summary_text", "text": text});
        let mut item = self.add(stream, json!({"type": "reasoning", "summary": []}));
        if !summary.is_empty() {
            self.emit(stream, "reasoning_summary_part.added", json!({"summary_index": 0, "part": part("")}));
            stream.text(summary, |stream, delta| {
                self.emit(stream, "reasoning_summary_text.delta", json!({"summary_index": 0, "delta": delta}));
            });
            self.emit(stream, "reasoning_summary_text.done", json!({"summary_index": 0, "text": summary}));
            self.emit(stream, "reasoning_summary_part.done", json!({"summary_index": 0, "part": part(summary)}));
            item["summary"] = json!([part(summary)]);
        }
        let seal = Seal { content: &self.id, model: &answer.request.model, prefix: &Prefix::default() };
        item["encrypted_content"] = json!(seal.issue());
        item
    }
}
