//! Each rule is shown by one edit that turns an accepted request into a rejected one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::Dialect::{Chat, Messages, Responses};
use crate::{Dialect, ParsedRequest, Rejection, Reply, Role, tiny_png, validate};

/// A JSON pointer, the value to put there (null removes it), and a part of the rejection that must follow.
type Case = (&'static str, Value, &'static str);

fn check(dialect: Dialect, body: &Value) -> Result<ParsedRequest, Rejection> {
    validate(dialect, body.to_string().as_bytes())
}

fn edited(body: &Value, pointer: &str, value: Value) -> Value {
    let mut body = body.clone();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match (body.pointer_mut(parent).unwrap(), key.parse::<usize>(), value) {
        (Value::Array(items), Ok(index), Value::Null) => drop(items.remove(index)),
        (Value::Array(items), Ok(index), value) => items.insert(index, value),
        (Value::Object(fields), _, Value::Null) => drop(fields.remove(key).unwrap()),
        (parent, _, value) => parent[key] = value,
    }
    body
}

fn assert_rejects(dialect: Dialect, body: &Value, cases: impl IntoIterator<Item = Case>) {
    check(dialect, body).unwrap();
    for (pointer, value, expected) in cases {
        let verdict = check(dialect, &edited(body, pointer, value)).map(drop);
        let fired = verdict.as_ref().is_err_and(|rejection| rejection.message.contains(expected));
        assert!(fired, "{dialect:?} {pointer}: expected {expected:?}, got {verdict:?}");
    }
}

/// The events that the server would send in answer to `body`.
fn events(dialect: Dialect, body: &Value) -> Vec<Value> {
    let reply = Reply::thinking("hm").and_redacted_thinking().and_text("ok").call("read", json!({"path": "a"}));
    let sse = reply.to_sse(&check(dialect, body).unwrap());
    sse.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
}

fn png_url() -> String {
    format!("data:image/png;base64,{}", STANDARD.encode(tiny_png()))
}

fn mark() -> Value {
    json!({"type": "ephemeral"})
}

fn messages_body() -> Value {
    let mut body = json!({
        "model": "m", "max_tokens": 2048, "thinking": {"type": "enabled", "budget_tokens": 1024}, "system": "sys",
        "tools": [{"name": "read", "input_schema": {"type": "object"}}],
        "messages": [{"role": "user", "content": "hi"}],
    });
    let events = events(Messages, &body);
    let issued = |pointer| events.iter().find_map(|event| event.pointer(pointer)).unwrap();
    let source = json!({"type": "base64", "media_type": "image/png", "data": STANDARD.encode(tiny_png())});
    body["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "content": [
            {"type": "thinking", "thinking": "hm", "signature": issued("/delta/signature")},
            {"type": "redacted_thinking", "data": issued("/content_block/data")},
            {"type": "text", "text": "ok"},
            {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "a"}},
        ]}),
        json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "c1", "content": "out"},
            {"type": "image", "source": source},
        ]}),
    ]);
    body
}

fn responses_body() -> Value {
    let mut body = json!({
        "model": "m", "instructions": "sys", "store": false,
        "tools": [{"type": "function", "name": "read", "parameters": {"type": "object"}}],
        "input": [{"role": "user", "content": "hi"}],
    });
    let events = events(Responses, &body);
    let input = body["input"].as_array_mut().unwrap();
    input.extend(events.last().unwrap()["response"]["output"].as_array().unwrap().clone());
    input[4]["call_id"] = json!("c1");
    input.push(json!({"type": "function_call_output", "call_id": "c1", "output": [
        {"type": "input_text", "text": "out"}, {"type": "input_image", "image_url": png_url()},
    ]}));
    body
}

fn chat_body() -> Value {
    json!({
        "model": "m", "max_tokens": 100,
        "tools": [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "system", "content": "sys"},
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": "ok", "reasoning_content": "hm", "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": "read", "arguments": r#"{"path":"a"}"#}},
            ]},
            {"role": "tool", "tool_call_id": "c1", "content": "out"},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": png_url()}}]},
        ],
    })
}

#[test]
fn one_conversation_reads_alike_in_every_dialect() {
    let bodies = [(Messages, messages_body(), 2), (Responses, responses_body(), 2), (Chat, chat_body(), 1)];
    for (dialect, body, thinking_blocks) in bodies {
        let request = check(dialect, &body).unwrap();
        let turns: Vec<_> = request.messages.iter().map(|message| (message.role, message.text.as_str())).collect();
        assert_eq!(turns, [(Role::User, "hi"), (Role::Assistant, "ok"), (Role::User, "")]);
        assert_eq!((request.system.as_str(), request.last_user_text(), request.last_result()), ("sys", "hi", "out"));
        assert_eq!(request.tools, ["read"]);
        assert_eq!(request.calls()[0].arguments, json!({"path": "a"}));
        assert_eq!(request.images()[0].bytes, tiny_png());
        assert_eq!(request.thinking_blocks(), thinking_blocks);
        assert!(request.contains("out") && !request.contains("absent"));
        assert_rejects(dialect, &body, [("/surprise", json!(1), "Extra inputs"), ("/model", Value::Null, "required")]);
    }
}

#[test]
fn bodies_must_be_valid_json() {
    for body in [&b"{"[..], b"{\"model\":\"\\ud800\"}", b"{\"model\":\"\xff\"}"] {
        assert!(validate(Messages, body).unwrap_err().message.contains("not valid JSON"));
    }
}

#[test]
fn messages_settings() {
    let marked = json!({"type": "text", "text": "sys", "cache_control": mark()});
    let cases = [
        ("/max_tokens", Value::Null, "max_tokens: Field required"),
        ("/max_tokens", json!(0), "at least 1"),
        ("/max_tokens", json!(1_000_000), "maximum allowed"),
        ("/max_tokens", json!(1024), "greater than `thinking.budget_tokens`"),
        ("/thinking/budget_tokens", json!(1023), "at least 1024"),
        ("/thinking/type", json!("adaptive"), "budget_tokens: Extra inputs"),
        ("/temperature", json!(0), "`temperature` may only"),
        ("/tool_choice", json!({"type": "any"}), "forces tool use"),
        ("/tools/0/name", json!("a.b"), "should match pattern"),
        ("/tools/0/input_schema", json!({}), "input_schema.type"),
        ("/tools/1", json!({"name": "read", "input_schema": {"type": "object"}}), "must be unique"),
        ("/system", json!(vec![marked; 5]), "maximum of 4 blocks"),
        ("/messages/1/content/0/cache_control", mark(), "cache_control: Extra inputs"),
        ("/messages/1/content/1/cache_control", mark(), "cache_control: Extra inputs"),
    ];
    assert_rejects(Messages, &messages_body(), cases);
}

#[test]
fn messages_history() {
    let body = messages_body();
    let (call, result) = (&body["messages"][1]["content"][3], &body["messages"][2]["content"][0]);
    let failed_silently = json!({"type": "tool_result", "tool_use_id": "c1", "is_error": true});
    let cases = [
        ("/messages", json!([]), "empty array"),
        ("/messages/0", Value::Null, "first message"),
        ("/messages/3", json!({"role": "assistant", "content": "so"}), "must end with a user message"),
        ("/messages/0/role", json!("system"), "invalid value"),
        ("/messages/0/content", json!([]), "non-empty content"),
        ("/messages/1/content/2/text", json!(" \n"), "must be non-empty"),
        ("/messages/1/content", json!([body["messages"][1]["content"][0]]), "final block"),
        ("/messages/2", Value::Null, "without a result"),
        ("/messages/2/content/0", Value::Null, "without a result"),
        ("/messages/2/content/0", json!({"type": "text", "text": "first"}), "without a result"),
        ("/messages/1/content/3", Value::Null, "no open tool call"),
        ("/messages/2/content/1", result.clone(), "no open tool call"),
        ("/messages/2/content/0", failed_silently, "cannot be empty"),
        ("/messages/1/content/4", call.clone(), "must be unique"),
        ("/messages/1/content/3/id", json!("a|b"), "should match pattern"),
        ("/messages/1/content/3/id", json!("a".repeat(65)), "too long"),
        ("/messages/1/content/3/input", json!("{}"), "JSON object"),
        ("/messages/2/content/1/source/data", json!("*"), "invalid base64"),
        ("/messages/2/content/1/source/data", json!("A".repeat((5 << 20) + 4)), "exceeds the maximum"),
        ("/messages/2/content/1/source/media_type", json!("image/jpeg"), "does not match"),
        ("/messages/2/content/1/source/media_type", json!("image/bmp"), "unsupported image"),
    ];
    assert_rejects(Messages, &body, cases);
}

#[test]
fn thinking_is_bound_to_its_text_model_and_prefix() {
    let unbound = "bound to a different conversation";
    let cases = [
        ("/messages/1/content/0/signature", json!(""), "not issued"),
        ("/messages/1/content/0/signature", json!(STANDARD.encode("a.b.c.d")), "not issued"),
        ("/messages/1/content/1/data", json!("bW9jaw=="), "not issued"),
        ("/messages/1/content/0/thinking", json!("hm!"), "was modified"),
        ("/model", json!("other"), "another model"),
        ("/system", json!("other"), unbound),
        ("/tools/0/description", json!("other"), unbound),
        ("/messages/0/content", json!("other"), unbound),
        ("/messages/1/content/0", Value::Null, unbound),
    ];
    assert_rejects(Messages, &messages_body(), cases);
}

#[test]
fn cache_marks_and_spelling_do_not_unbind_thinking() {
    let marked = json!([{"cache_control": mark(), "text": "hi", "type": "text"}]);
    let body = edited(&edited(&messages_body(), "/messages/0/content", marked), "/tools/0/cache_control", mark());
    let request = check(Messages, &body).unwrap();
    assert_eq!((request.cache_marks, request.thinking_blocks()), (2, 2));
}

#[test]
fn unbound_thinking_is_dropped_on_request() {
    let body = edited(&messages_body(), "/thinking/block_binding", json!({"prefix_mismatch_behavior": "drop_block"}));
    assert_eq!(check(Messages, &edited(&body, "/system", json!("other"))).unwrap().thinking_blocks(), 0);
}

#[test]
fn responses_rules() {
    let body = responses_body();
    let input = &body["input"];
    let user = json!({"role": "user", "content": "stop"});
    let cases = [
        ("/previous_response_id", json!("resp_1"), "not found"),
        ("/max_output_tokens", json!(15), "at least 16"),
        ("/prompt_cache_key", json!("k".repeat(65)), "too long"),
        ("/tools/0/strict", json!(true), "strict schema"),
        ("/input/0/content", json!(""), "non-empty content"),
        ("/input/3/content/0/type", json!("input_text"), "invalid value"),
        ("/input/5", Value::Null, "without a result"),
        ("/input/5", user.clone(), "without a result"),
        ("/input/4", Value::Null, "no open tool call"),
        ("/input/5", edited(&input[4], "/id", Value::Null), "must be unique"),
        ("/input/5", input[4].clone(), "duplicate item"),
        ("/input/4/call_id", json!("a".repeat(65)), "too long"),
        ("/input/4/id", json!("call_1"), "begins with 'fc'"),
        ("/input/4/arguments", json!("{\"pa"), "JSON object"),
        ("/input/5/output/1/image_url", json!("a.png"), "data URL"),
        ("/input", json!([input[0], input[4], input[5]]), "required 'reasoning' item"),
        ("/input", json!([input[0], input[2]]), "required following item"),
        ("/input/3", user, "required following item"),
        ("/input/3/id", json!("msg_other"), "required following item"),
        ("/input/1/summary", Value::Null, "summary: Field required"),
        ("/input/1/encrypted_content", Value::Null, "not persisted"),
        ("/input/1/encrypted_content", json!("bW9jaw=="), "could not be verified"),
        ("/input/1/encrypted_content", input[2]["encrypted_content"].clone(), "could not be verified"),
        ("/model", json!("other"), "another model"),
    ];
    assert_rejects(Responses, &body, cases);
    let without_reasoning = json!([input[0], edited(&input[4], "/id", Value::Null), input[5]]);
    assert_eq!(check(Responses, &edited(&body, "/input", without_reasoning)).unwrap().calls().len(), 1);
}

#[test]
fn chat_rules() {
    let body = chat_body();
    let messages = &body["messages"];
    let cases = [
        ("/tools", json!([]), "empty array"),
        ("/max_completion_tokens", json!(100), "together with"),
        ("/stream_options", json!({"include_usage": true}), "only allowed when"),
        ("/messages/1", Value::Null, "first message"),
        ("/messages/5", json!({"role": "assistant", "content": "so"}), "must end with"),
        ("/messages/1/content", json!(""), "non-empty content"),
        ("/messages/2", json!({"role": "assistant", "content": null}), "needs `content` or `tool_calls`"),
        ("/messages/2/tool_calls", json!([]), "empty array"),
        ("/messages/3", Value::Null, "without a result"),
        ("/messages/3", messages[4].clone(), "without a result"),
        ("/messages/2", Value::Null, "no open tool call"),
        ("/messages/2/tool_calls/1", messages[2]["tool_calls"][0].clone(), "must be unique"),
        ("/messages/2/tool_calls/0/id", json!("a".repeat(41)), "too long"),
        ("/messages/2/tool_calls/0/function/arguments", json!("[]"), "JSON object"),
        ("/messages/3/content", messages[4]["content"].clone(), "only allowed for the role 'user'"),
        ("/messages/4/content/0/image_url/url", json!("data:image/png;base64,AAAA"), "does not match"),
    ];
    assert_rejects(Chat, &body, cases);
}
