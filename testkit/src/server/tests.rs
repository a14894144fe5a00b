//! The server as a client meets it, over a socket.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::Dialect::{Chat, Messages, Responses};
use crate::{API_KEY, ClosedPort, Dialect, ModelServer, Reply, Usage, http, wait_until};

fn credentials(dialect: Dialect) -> String {
    match dialect {
        Messages => format!("x-api-key: {API_KEY}\r\nanthropic-version: 2023-06-01\r\n"),
        _ => format!("Authorization: Bearer {API_KEY}\r\n"),
    }
}

fn body(dialect: Dialect) -> String {
    let turns = json!([{"role": "user", "content": "twelve bytes"}]);
    let body = match dialect {
        Messages => json!({"model": "m", "stream": true, "max_tokens": 9, "messages": turns}),
        Responses => json!({"model": "m", "stream": true, "input": turns}),
        Chat => json!({"model": "m", "stream": true, "stream_options": {"include_usage": true}, "messages": turns}),
    };
    body.to_string()
}

fn send(server: &ModelServer, target: &str, headers: &str, body: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    let framing = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    socket.write_all(format!("{target} HTTP/1.1\r\n{headers}{framing}\r\n\r\n{body}").as_bytes()).unwrap();
    socket
}

fn post_with(server: &ModelServer, dialect: Dialect, headers: &str) -> TcpStream {
    send(server, &format!("POST {}", dialect.path()), headers, &body(dialect))
}

fn post(server: &ModelServer, dialect: Dialect) -> TcpStream {
    post_with(server, dialect, &credentials(dialect))
}

struct Response {
    status: u16,
    head: Vec<String>,
    body: String,
    is_whole: bool,
    split_a_character: bool,
}

fn receive(socket: TcpStream) -> Response {
    let mut reader = BufReader::new(socket);
    let lines = std::iter::repeat_with(|| http::read_line(&mut reader).unwrap());
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let (mut body, mut split_a_character) = (Vec::new(), false);
    let is_whole = match head.iter().find_map(|line| line.strip_prefix("content-length: ")) {
        Some(length) => reader.take(length.parse().unwrap()).read_to_end(&mut body).is_ok(),
        None => loop {
            match http::read_chunk(&mut reader, &mut body) {
                Ok(1..) => split_a_character |= str::from_utf8(&body).is_err(),
                end => break end.is_ok(),
            }
        },
    };
    let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
    Response { status, head, body: String::from_utf8(body).unwrap(), is_whole, split_a_character }
}

impl Response {
    /// What `pointer` finds in each event, or in a body that is not a stream.
    fn all(&self, pointer: &str) -> Vec<Value> {
        let values = self.body.lines().flat_map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data:")));
        values.filter_map(|value| value.pointer(pointer).cloned()).collect()
    }

    fn joined(&self, pointer: &str) -> String {
        self.all(pointer).iter().filter_map(Value::as_str).collect()
    }

    fn text(&self, dialect: Dialect) -> String {
        self.joined(pick(dialect, ["/delta/text", "/delta", "/choices/0/delta/content"]))
    }

    fn ends_normally(&self, dialect: Dialect) -> bool {
        self.body.contains(pick(dialect, ["message_stop", "response.completed", "[DONE]"]))
    }
}

/// Chooses among values given in the order of `Dialect::ALL`.
fn pick<T: Copy>(dialect: Dialect, values: [T; 3]) -> T {
    values[dialect as usize]
}

fn answer(dialect: Dialect, reply: Reply) -> Response {
    let server = ModelServer::start([reply]);
    receive(post(&server, dialect))
}

#[test]
fn text_arrives_in_fragments_parted_inside_characters() {
    for dialect in Dialect::ALL {
        let response = answer(dialect, Reply::text("naïve 🫙 of text"));
        assert_eq!(response.text(dialect), "naïve 🫙 of text");
        assert!(response.is_whole && response.split_a_character && response.ends_normally(dialect));
    }
}

#[test]
fn arguments_cut_by_the_token_limit_arrive_as_given() {
    for dialect in Dialect::ALL {
        let response = answer(dialect, Reply::new().raw_call("read", "{\"path\":\"a").cut_by_token_limit());
        let pointer =
            pick(dialect, ["/delta/partial_json", "/delta", "/choices/0/delta/tool_calls/0/function/arguments"]);
        assert!(response.all(pointer).len() > 1);
        assert_eq!(response.joined(pointer), "{\"path\":\"a");
        assert!(response.body.contains(pick(dialect, ["max_tokens", "max_output_tokens", "length"])));
    }
}

#[test]
fn only_openai_counts_cached_tokens_as_input() {
    let reply = Reply::text("a").usage(Usage { input: 1, output: 20, cache_read: 300, cache_write: 4000 });
    let messages = answer(Messages, reply.clone());
    assert_eq!(messages.all("/message/usage/cache_read_input_tokens"), [300]);
    assert_eq!(messages.all("/usage"), [json!({"input_tokens": 1, "output_tokens": 20})]);
    assert_eq!(answer(Responses, reply.clone()).all("/response/usage/input_tokens"), [4301]);
    assert_eq!(answer(Chat, reply).all("/usage/prompt_tokens"), [4301]);
}

#[test]
fn broken_streams_deliver_their_text_but_no_normal_end() {
    for dialect in Dialect::ALL {
        let partial = || Reply::text("partial text");
        let replies = [partial().then_stop(), partial().then_end_early(), partial().then_error("busy")];
        let responses = replies.map(|reply| answer(dialect, reply));
        assert!(
            responses.iter().all(|broken| broken.text(dialect) == "partial text" && !broken.ends_normally(dialect))
        );
        assert_eq!(responses.each_ref().map(|broken| broken.is_whole), [false, true, true]);
        let message = pick(dialect, ["/error/message", "/response/error/message", "/error/message"]);
        assert_eq!(responses[2].joined(message), "busy");
    }
}

#[test]
fn a_hang_lasts_until_release_or_until_the_client_leaves() {
    let server = ModelServer::start([Reply::text("a").then_hang(), Reply::text("b").hang_before_headers()]);
    let leaves = post(&server, Chat);
    server.wait_for_hang();
    drop(leaves);
    wait_until(|| server.hanging() == 0);
    let stays = post(&server, Chat);
    server.wait_for_hang();
    server.release();
    assert!(receive(stays).ends_normally(Chat));
}

#[test]
fn scripted_errors_have_the_providers_shape() {
    let response = answer(Messages, Reply::http_error(529, "Overloaded").retry_after(3));
    assert_eq!((response.status, response.joined("/error/type").as_str()), (529, "overloaded_error"));
    assert!(response.head.iter().any(|line| line == "retry-after: 3"));
}

#[test]
fn bad_headers_and_paths_are_rejected_and_use_up_no_reply() {
    let server = ModelServer::start([Reply::text("kept")]);
    for dialect in Dialect::ALL {
        for headers in [String::new(), credentials(dialect).replace(API_KEY, "wrong")] {
            assert_eq!(receive(post_with(&server, dialect, &headers)).status, 401);
        }
    }
    for headers in [format!("x-api-key: {API_KEY}\r\n"), credentials(Messages).replace("2023", "1999")] {
        assert!(receive(post_with(&server, Messages, &headers)).body.contains("anthropic-version"));
    }
    assert_eq!(receive(send(&server, "POST /v1/v1/responses", &credentials(Chat), "{}")).status, 404);
    assert_eq!(server.rejections().len(), 9);
    assert_eq!(receive(post(&server, Chat)).text(Chat), "kept");
    assert!(receive(post(&server, Chat)).body.contains("no reply left"));
}

#[test]
fn messages_also_takes_its_key_as_a_bearer_token() {
    let server = ModelServer::start([Reply::text("a")]);
    let headers = credentials(Messages).replace("x-api-key:", "authorization: Bearer");
    assert_eq!(receive(post_with(&server, Messages, &headers)).status, 200);
}

#[test]
fn the_window_holds_exactly_its_size() {
    for dialect in Dialect::ALL {
        let server = ModelServer::with(|request| Reply::text(request.last_user_text()));
        server.set_window_tokens(3);
        assert_eq!(receive(post(&server, dialect)).text(dialect), "twelve bytes");
        server.set_window_tokens(2);
        let phrase = pick(dialect, ["prompt is too long", "exceeds the context window", "context_length_exceeded"]);
        assert!(receive(post(&server, dialect)).body.contains(phrase));
    }
}

#[test]
fn completions_are_kept_byte_for_byte_and_listings_are_not() {
    let server = ModelServer::start([Reply::text("a")]);
    for dialect in [Messages, Chat] {
        assert_eq!(
            receive(send(&server, "GET /v1/models", &credentials(dialect), "")).joined("/data/0/id"),
            "scripted"
        );
    }
    let _client = post(&server, Responses);
    server.wait_for_requests(1);
    let received = &server.received()[0];
    assert_eq!(received.body, body(Responses).as_bytes());
    assert_eq!(received.header("authorization"), Some(format!("Bearer {API_KEY}").as_str()));
}

#[test]
fn a_closed_port_refuses_connections() {
    let port = ClosedPort::reserve();
    assert_eq!(TcpStream::connect(port.address()).unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
}
