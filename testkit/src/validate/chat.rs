//! The rules of OpenAI Chat Completions.

use super::node::{Checked, Node};
use super::pairing::Pairing;
use super::{MAX_TOOL_NAME_CHARS, declare_tool, image};
use crate::request::append_line;
use crate::{Call, Image, ParsedRequest, Role, ToolResult};

const FIELDS: &str = "model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens \
    max_completion_tokens reasoning_effort temperature top_p stop seed n user metadata store service_tier verbosity \
    response_format frequency_penalty presence_penalty logit_bias logprobs top_logprobs prompt_cache_key \
    prompt_cache_retention safety_identifier";
/// The names under which compatible servers send and accept reasoning.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
const MAX_ID_CHARS: usize = 40;

pub(super) fn read(root: &Node, request: &mut ParsedRequest) -> Checked {
    root.only_fields(FIELDS)?;
    read_settings(root, request)?;
    let mut pairing = Pairing::default();
    let messages = root.get("messages");
    for message in messages.some_items()? {
        let role = message.get("role").one_of(&["system", "developer", "user", "assistant", "tool"])?;
        if role != "tool" {
            pairing.all_answered(&message)?;
        }
        match role {
            "tool" => read_result(&message, request, &mut pairing)?,
            "assistant" => read_assistant(&message, request, &mut pairing)?,
            _ => read_prompt(&message, role, request)?,
        }
    }
    pairing.all_answered(&messages)?;
    // llama.cpp's chat templates insist on both.
    let starts_well = request.messages.first().is_some_and(|first| first.role == Role::User);
    messages.require(starts_well, "the first message after the system prompt must use the user role")?;
    let ends_well = request.messages.last().is_some_and(|last| last.role == Role::User);
    messages.require(ends_well, "the conversation must end with a user message or a tool result")
}

fn read_settings(root: &Node, request: &mut ParsedRequest) -> Checked {
    for limit in ["max_tokens", "max_completion_tokens"].into_iter().filter_map(|name| root.optional(name)) {
        limit.require(request.max_tokens.is_none(), "cannot be set together with `max_tokens`")?;
        request.max_tokens = Some(limit.at_least(1)?);
    }
    if let Some(options) = root.optional("stream_options") {
        options.only_fields("include_usage include_obfuscation")?;
        options.require(root.value["stream"] == true, "only allowed when `stream` is enabled")?;
    }
    root.optional("prompt_cache_key").map(|key| key.bounded_text(64)).transpose()?;
    for tool in root.optional("tools").map_or(Ok(Vec::new()), |tools| tools.some_items())? {
        tool.only_fields("type function")?;
        tool.get("type").one_of(&["function"])?;
        tool.get("function").only_fields("name description parameters strict")?;
        declare_tool(request, &tool.get("function"), "parameters")?;
    }
    Ok(())
}

fn read_content(content: &Node, role: &str) -> Checked<(String, Vec<Image>)> {
    if let Some(text) = content.value.as_str() {
        return Ok((text.to_owned(), Vec::new()));
    }
    let (mut text, mut images) = (String::new(), Vec::new());
    for part in content.some_items()? {
        if part.get("type").one_of(&["text", "image_url"])? == "text" {
            part.only_fields("type text")?;
            append_line(&mut text, part.get("text").text()?);
        } else {
            part.require(role == "user", format!("images are only allowed for the role 'user', not '{role}'"))?;
            images.push(image::from_data_url(&part.get("image_url").get("url"))?);
        }
    }
    Ok((text, images))
}

fn read_prompt(message: &Node, role: &str, request: &mut ParsedRequest) -> Checked {
    message.only_fields("role content name")?;
    let (text, images) = read_content(&message.get("content"), role)?;
    if role != "user" {
        append_line(&mut request.system, &text);
        return Ok(());
    }
    message.require(!text.is_empty() || !images.is_empty(), "a user message must have non-empty content")?;
    let turn = request.turn(Role::User);
    append_line(&mut turn.text, &text);
    turn.images.extend(images);
    Ok(())
}

fn read_assistant(message: &Node, request: &mut ParsedRequest, pairing: &mut Pairing) -> Checked {
    message.only_fields(&format!("role content name refusal tool_calls {}", REASONING_FIELDS.join(" ")))?;
    let content = message.optional("content").map(|content| read_content(&content, "assistant")).transpose()?;
    let calls = message.optional("tool_calls").map_or(Ok(Vec::new()), |calls| calls.some_items())?;
    message.require(content.is_some() || !calls.is_empty(), "an assistant message needs `content` or `tool_calls`")?;
    let turn = request.turn(Role::Assistant);
    append_line(&mut turn.text, &content.unwrap_or_default().0);
    turn.thinking_blocks += REASONING_FIELDS.into_iter().filter_map(|name| message.optional(name)).count();
    for call in calls {
        call.only_fields("id type function")?;
        call.get("type").one_of(&["function"])?;
        let id = call.get("id").bounded_text(MAX_ID_CHARS)?.to_owned();
        pairing.call(&call, &id)?;
        let function = call.get("function");
        let name = function.get("name").identifier(MAX_TOOL_NAME_CHARS)?.to_owned();
        turn.calls.push(Call { id, name, arguments: function.get("arguments").encoded_object()? });
    }
    Ok(())
}

fn read_result(message: &Node, request: &mut ParsedRequest, pairing: &mut Pairing) -> Checked {
    message.only_fields("role content tool_call_id name")?;
    let call_id = message.get("tool_call_id").bounded_text(MAX_ID_CHARS)?.to_owned();
    pairing.result(message, &call_id)?;
    let (text, _) = read_content(&message.get("content"), "tool")?;
    request.turn(Role::User).results.push(ToolResult { call_id, text, is_error: false });
    Ok(())
}
