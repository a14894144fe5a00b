//! The rules of OpenAI Responses, for a server that stores nothing.

use std::collections::BTreeSet;

use super::node::{Checked, Node};
use super::pairing::Pairing;
use super::{MAX_TOOL_NAME_CHARS, declare_tool, image};
use crate::request::append_line;
use crate::seal::{self, Prefix, Seal, SealFault};
use crate::{Call, ParsedRequest, Rejection, Role, ToolResult};

const FIELDS: &str = "model input instructions tools tool_choice parallel_tool_calls stream stream_options store \
    include reasoning max_output_tokens max_tool_calls temperature top_p text truncation metadata user service_tier \
    previous_response_id prompt_cache_key prompt_cache_retention safety_identifier";
const MAX_ID_CHARS: usize = 64;
const MIN_OUTPUT_TOKENS: u64 = 16;

pub(super) fn read(root: &Node, request: &mut ParsedRequest) -> Checked {
    root.only_fields(FIELDS)?;
    read_settings(root, request)?;
    let input = root.get("input");
    if input.value.is_string() {
        request.turn(Role::User).text = input.bounded_text(usize::MAX)?.to_owned();
        return Ok(());
    }
    let items = input.some_items()?;
    let mut reader = Reader { request, pairing: Pairing::default(), item_ids: BTreeSet::new() };
    for (index, item) in items.iter().enumerate() {
        reader.item(item, items.get(index + 1))?;
    }
    reader.pairing.all_answered(&input)
}

fn read_settings(root: &Node, request: &mut ParsedRequest) -> Checked {
    if let Some(previous) = root.optional("previous_response_id") {
        return Err(previous.reject("previous response not found").with_code("previous_response_not_found"));
    }
    request.max_tokens = root.optional("max_output_tokens").map(|max| max.at_least(MIN_OUTPUT_TOKENS)).transpose()?;
    root.optional("prompt_cache_key").map(|key| key.bounded_text(64)).transpose()?;
    root.optional("reasoning").map(|reasoning| reasoning.only_fields("effort summary")).transpose()?;
    if let Some(instructions) = root.optional("instructions") {
        request.system = instructions.text()?.to_owned();
    }
    for tool in root.items_of("tools")? {
        tool.only_fields("type name description parameters strict")?;
        tool.get("type").one_of(&["function"])?;
        declare_tool(request, &tool, "parameters")?;
    }
    Ok(())
}

/// Whether `next` can be the item that the model produced after the reasoning item `reasoning_id`.
fn follows(next: &Node, reasoning_id: &str) -> bool {
    let is_output = next.value["type"] == "function_call" || next.value["role"] == "assistant";
    let belongs = next.value["id"].as_str().is_none_or(|id| seal::required_reasoning(id) == Some(reasoning_id));
    next.value["type"] == "reasoning" || (is_output && belongs)
}

struct Reader<'r> {
    request: &'r mut ParsedRequest,
    pairing: Pairing,
    item_ids: BTreeSet<String>,
}

impl Reader<'_> {
    fn item(&mut self, item: &Node, next: Option<&Node>) -> Checked {
        let kinds = ["message", "function_call", "function_call_output", "reasoning"];
        let kind = item.optional("type").map_or(Ok("message"), |kind| kind.one_of(&kinds))?;
        let is_output = matches!(kind, "function_call" | "reasoning") || item.value["role"] == "assistant";
        let continues_turn = self.request.messages.last().is_some_and(|last| last.role == Role::Assistant);
        if kind != "function_call_output" && !(is_output && continues_turn) {
            self.pairing.all_answered(item)?;
        }
        match kind {
            "message" => self.message(item),
            "function_call" => self.call(item),
            "function_call_output" => self.result(item),
            _ => self.reasoning(item, next),
        }
    }

    fn item_id(&mut self, item: &Node, prefix: &str) -> Checked {
        let Some(field) = item.optional("id") else { return Ok(()) };
        let id = field.identifier(MAX_ID_CHARS)?;
        field.require(id.starts_with(prefix), format!("expected an ID that begins with '{prefix}'"))?;
        field.require(self.item_ids.insert(id.to_owned()), format!("duplicate item found with id {id}"))?;
        match seal::required_reasoning(id).filter(|required| !self.item_ids.contains(*required)) {
            Some(required) => Err(item.reject(format!("'{id}' lacks its required 'reasoning' item '{required}'"))),
            None => Ok(()),
        }
    }

    /// Returns the text of `content`, and gives its images to the user's turn.
    fn content(&mut self, content: &Node, allowed: &[&str]) -> Checked<String> {
        if let Some(text) = content.value.as_str() {
            return Ok(text.to_owned());
        }
        let mut text = String::new();
        for part in content.some_items()? {
            if part.get("type").one_of(allowed)? == "input_image" {
                part.only_fields("type image_url detail")?;
                self.request.turn(Role::User).images.push(image::from_data_url(&part.get("image_url"))?);
            } else {
                part.only_fields("type text annotations logprobs")?;
                append_line(&mut text, part.get("text").text()?);
            }
        }
        Ok(text)
    }

    fn message(&mut self, item: &Node) -> Checked {
        item.only_fields("type id role content status phase")?;
        self.item_id(item, "msg")?;
        let content = item.get("content");
        let (text, destination) = match item.get("role").one_of(&["system", "developer", "user", "assistant"])? {
            "user" => {
                item.require(content.value != "", "a user message must have non-empty content")?;
                (self.content(&content, &["input_text", "input_image"])?, &mut self.request.turn(Role::User).text)
            }
            "assistant" => (self.content(&content, &["output_text"])?, &mut self.request.turn(Role::Assistant).text),
            _ => (self.content(&content, &["input_text"])?, &mut self.request.system),
        };
        append_line(destination, &text);
        Ok(())
    }

    fn call(&mut self, item: &Node) -> Checked {
        item.only_fields("type id call_id name arguments status")?;
        self.item_id(item, "fc")?;
        let id = item.get("call_id").bounded_text(MAX_ID_CHARS)?.to_owned();
        self.pairing.call(item, &id)?;
        let name = item.get("name").identifier(MAX_TOOL_NAME_CHARS)?.to_owned();
        let arguments = item.get("arguments").encoded_object()?;
        self.request.turn(Role::Assistant).calls.push(Call { id, name, arguments });
        Ok(())
    }

    fn result(&mut self, item: &Node) -> Checked {
        item.only_fields("type id call_id output status")?;
        let call_id = item.get("call_id").bounded_text(MAX_ID_CHARS)?.to_owned();
        self.pairing.result(item, &call_id)?;
        let text = self.content(&item.get("output"), &["input_text", "input_image"])?;
        self.request.turn(Role::User).results.push(ToolResult { call_id, text, is_error: false });
        Ok(())
    }

    fn reasoning(&mut self, item: &Node, next: Option<&Node>) -> Checked {
        item.only_fields("type id summary content encrypted_content status")?;
        self.item_id(item, "rs")?;
        let id = item.get("id").text()?;
        item.get("summary").items()?;
        let Some(encrypted) = item.optional("encrypted_content") else {
            return Err(Rejection::new(404, format!("Item with id '{id}' not found. Items are not persisted.")));
        };
        let seal = Seal { content: id, model: &self.request.model, prefix: &Prefix::default() };
        seal.verify(encrypted.text()?).map_err(|fault| {
            let cause = if fault == SealFault::OtherModel { "is from another model" } else { "could not be verified" };
            item.reject(format!("the encrypted content for item {id} {cause}")).with_code("invalid_encrypted_content")
        })?;
        let problem = format!("Item '{id}' of type 'reasoning' was provided without its required following item.");
        item.require(next.is_some_and(|next| follows(next, id)), problem)?;
        self.request.turn(Role::Assistant).thinking_blocks += 1;
        Ok(())
    }
}
