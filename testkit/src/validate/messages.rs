//! The rules of Anthropic Messages.

use serde_json::json;

use super::node::{Checked, Node};
use super::pairing::Pairing;
use super::{MAX_TOOL_NAME_CHARS, declare_tool, image};
use crate::request::append_line;
use crate::seal::{REDACTED, Seal, SealFault};
use crate::{Call, ParsedRequest, Role, ToolResult};

const FIELDS: &str = "model messages max_tokens system tools tool_choice stream thinking temperature top_p top_k \
    stop_sequences metadata service_tier output_config cache_control container inference_geo";
const MAX_CACHE_MARKS: usize = 4;
const MAX_ID_CHARS: usize = 64;
const MAX_IMAGE_BASE64_BYTES: usize = 5 << 20;
const MAX_OUTPUT_TOKENS: u64 = 128_000;
const MIN_THINKING_TOKENS: u64 = 1024;

pub(super) fn read(root: &Node, request: &mut ParsedRequest) -> Checked {
    root.only_fields(FIELDS)?;
    let limit = root.get("max_tokens");
    let max_tokens = limit.at_least(1)?;
    limit.require(max_tokens <= MAX_OUTPUT_TOKENS, format!("the maximum allowed is {MAX_OUTPUT_TOKENS}"))?;
    request.max_tokens = Some(max_tokens);
    check_thinking_settings(root, max_tokens)?;
    let drops_unbound = root.value["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let mut reader = Reader { request, pairing: Pairing::default(), drops_unbound };
    reader.cache_mark(root)?;
    reader.tools(root)?;
    reader.system(root)?;
    reader.messages(&root.get("messages"))
}

fn check_thinking_settings(root: &Node, max_tokens: u64) -> Checked {
    let Some(thinking) = root.optional("thinking") else { return Ok(()) };
    match thinking.get("type").one_of(&["enabled", "adaptive", "disabled"])? {
        "disabled" => return thinking.only_fields("type"),
        "adaptive" => thinking.only_fields("type display block_binding")?,
        _ => {
            thinking.only_fields("type budget_tokens display block_binding")?;
            let budget_tokens = thinking.get("budget_tokens").at_least(MIN_THINKING_TOKENS)?;
            root.require(max_tokens > budget_tokens, "`max_tokens` must be greater than `thinking.budget_tokens`")?;
        }
    }
    let neutral = root.value["temperature"].as_f64().is_none_or(|temperature| temperature == 1.0);
    root.require(neutral, "`temperature` may only be set to 1 when thinking is enabled")?;
    let forced = matches!(root.value["tool_choice"]["type"].as_str(), Some("any" | "tool"));
    root.require(!forced, "thinking may not be enabled when `tool_choice` forces tool use")
}

/// The blocks of some content. A bare string stands for one text block.
fn blocks<'a>(content: &Node<'a>) -> Checked<Vec<Node<'a>>> {
    if content.value.is_string() { Ok(vec![content.clone()]) } else { content.items() }
}

fn block_type<'a>(block: &Node<'a>, allowed: &[&str]) -> Checked<&'a str> {
    if block.value.is_string() { Ok("text") } else { block.get("type").one_of(allowed) }
}

fn block_text<'a>(block: &Node<'a>) -> Checked<&'a str> {
    let text = match block.value.as_str() {
        Some(bare) => bare,
        None => block.only_fields("type text cache_control citations").and_then(|()| block.get("text").text())?,
    };
    block.require(!text.trim().is_empty(), "text content blocks must be non-empty and not only whitespace")?;
    Ok(text)
}

struct Reader<'r> {
    request: &'r mut ParsedRequest,
    pairing: Pairing,
    drops_unbound: bool,
}

impl Reader<'_> {
    fn cache_mark(&mut self, holder: &Node) -> Checked {
        let Some(mark) = holder.optional("cache_control") else { return Ok(()) };
        mark.only_fields("type ttl")?;
        mark.get("type").one_of(&["ephemeral"])?;
        mark.optional("ttl").map(|ttl| ttl.one_of(&["5m", "1h"])).transpose()?;
        self.request.cache_marks += 1;
        let problem = format!("A maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided");
        mark.require(self.request.cache_marks <= MAX_CACHE_MARKS, problem)
    }

    /// Counts the block's cache mark, and makes the block part of what later thinking is bound to.
    fn pass(&mut self, place: &str, block: &Node) -> Checked {
        match block.value.as_str() {
            Some(text) => self.request.prefix.push(place, &json!({"type": "text", "text": text})),
            None => self.request.prefix.push(place, block.value),
        }
        self.cache_mark(block)
    }

    fn tools(&mut self, root: &Node) -> Checked {
        for tool in root.items_of("tools")? {
            tool.only_fields("type name description input_schema cache_control strict eager_input_streaming")?;
            declare_tool(self.request, &tool, "input_schema")?;
            self.pass("tools", &tool)?;
        }
        Ok(())
    }

    fn system(&mut self, root: &Node) -> Checked {
        let Some(system) = root.optional("system").filter(|system| system.value != "") else { return Ok(()) };
        for block in blocks(&system)? {
            block_type(&block, &["text"])?;
            append_line(&mut self.request.system, block_text(&block)?);
            self.pass("system", &block)?;
        }
        Ok(())
    }

    fn messages(&mut self, messages: &Node) -> Checked {
        let mut previous = None;
        for message in messages.some_items()? {
            message.only_fields("role content")?;
            let role = message.get("role").one_of(&["user", "assistant"])?;
            message.require(previous.is_some() || role == "user", "the first message must use the user role")?;
            let blocks = blocks(&message.get("content"))?;
            message.require(!blocks.is_empty(), "all messages must have non-empty content")?;
            for block in &blocks {
                if role == "user" { self.user_block(block)? } else { self.assistant_block(block)? }
            }
            if role == "user" {
                self.pairing.all_answered(&message)?;
            } else {
                let ends_in_thinking = blocks.last().is_some_and(|last| last.value["type"] == "thinking");
                message.require(!ends_in_thinking, "the final block in an assistant message cannot be `thinking`")?;
            }
            previous = Some(role);
        }
        self.pairing.all_answered(messages)?;
        messages.require(previous == Some("user"), "the conversation must end with a user message")
    }

    fn user_block(&mut self, block: &Node) -> Checked {
        match block_type(block, &["text", "image", "tool_result"])? {
            "tool_result" => self.tool_result(block)?,
            kind => {
                self.pairing.all_answered(block)?;
                match kind {
                    "image" => self.image(block)?,
                    _ => append_line(&mut self.request.turn(Role::User).text, block_text(block)?),
                }
            }
        }
        self.pass("user", block)
    }

    fn assistant_block(&mut self, block: &Node) -> Checked {
        match block_type(block, &["text", "tool_use", "thinking", "redacted_thinking"])? {
            "text" => append_line(&mut self.request.turn(Role::Assistant).text, block_text(block)?),
            "tool_use" => self.tool_use(block)?,
            "thinking" => {
                block.only_fields("type thinking signature")?;
                return self.thinking(block, block.get("thinking").text()?, "signature");
            }
            _ => {
                block.only_fields("type data")?;
                return self.thinking(block, REDACTED, "data");
            }
        }
        self.pass("assistant", block)
    }

    fn thinking(&mut self, block: &Node, content: &str, seal_field: &str) -> Checked {
        let seal = Seal { content, model: &self.request.model, prefix: &self.request.prefix };
        if let Err(fault) = seal.verify(block.get(seal_field).text()?) {
            let cause = match fault {
                SealFault::OtherPrefix if self.drops_unbound => return Ok(()),
                SealFault::OtherPrefix => "is bound to a different conversation",
                SealFault::OtherModel => "was issued for another model",
                SealFault::Altered => "was modified",
                SealFault::NotIssued => "was not issued by this API",
            };
            return Err(block.reject(format!("Invalid `{seal_field}` in `thinking` block. The block {cause}.")));
        }
        self.request.turn(Role::Assistant).thinking_blocks += 1;
        self.pass("assistant", block)
    }

    fn tool_use(&mut self, block: &Node) -> Checked {
        block.only_fields("type id name input cache_control")?;
        let id = block.get("id").identifier(MAX_ID_CHARS)?.to_owned();
        let name = block.get("name").bounded_text(MAX_TOOL_NAME_CHARS)?.to_owned();
        let input = block.get("input");
        input.require(input.value.is_object(), "must be a JSON object")?;
        self.pairing.call(block, &id)?;
        self.request.turn(Role::Assistant).calls.push(Call { id, name, arguments: input.value.clone() });
        Ok(())
    }

    fn tool_result(&mut self, block: &Node) -> Checked {
        block.only_fields("type tool_use_id content is_error cache_control")?;
        let call_id = block.get("tool_use_id").identifier(MAX_ID_CHARS)?.to_owned();
        self.pairing.result(block, &call_id)?;
        let mut text = block.value["content"].as_str().unwrap_or_default().to_owned();
        let parts = if block.value["content"].is_string() { Vec::new() } else { block.items_of("content")? };
        for part in &parts {
            match part.get("type").one_of(&["text", "image"])? {
                "text" => append_line(&mut text, block_text(part)?),
                _ => self.image(part)?,
            }
            self.cache_mark(part)?;
        }
        let is_error = block.value["is_error"] == true;
        let is_empty = text.is_empty() && parts.is_empty();
        block.require(!(is_error && is_empty), "content cannot be empty if `is_error` is true")?;
        self.request.turn(Role::User).results.push(ToolResult { call_id, text, is_error });
        Ok(())
    }

    fn image(&mut self, block: &Node) -> Checked {
        block.only_fields("type source cache_control")?;
        let source = block.get("source");
        source.only_fields("type media_type data")?;
        source.get("type").one_of(&["base64"])?;
        let (media_type, data) = (source.get("media_type").text()?, source.get("data").text()?);
        let image = image::from_base64(&source, media_type, data, MAX_IMAGE_BASE64_BYTES)?;
        self.request.turn(Role::User).images.push(image);
        Ok(())
    }
}
