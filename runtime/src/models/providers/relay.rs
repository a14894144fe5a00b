//! Passes another program's request on to a provider, and the answer back as it comes.

use std::io::{self, Write};

use jar_events::message::Stop;
use jar_events::models::Dialect;
use jar_reducers::limits::MAX_ERROR_BYTES;
use reqwest::{Response, StatusCode};
use tokio::time::Instant;

use super::client::{interrupted, next_chunk, open, path_of, read_text, until_cancelled};
use super::decode::Reader;
use super::endpoint::shown;
use super::limits::header_text;
use super::{Delta, Endpoint, Reply, RequestError};
use crate::Cancel;

const RETURNED_HEADERS: [&str; 4] = ["content-type", "retry-after", "retry-after-ms", "x-should-retry"];

/// Writes a whole HTTP response to `client`. `settle` hears how it ended before the client does, so that the next
/// request finds this one paid for.
pub(crate) fn relay(
    endpoint: &Endpoint,
    dialect: Dialect,
    body: Vec<u8>,
    cancel: &Cancel,
    client: &mut dyn Write,
    settle: impl FnOnce(&Reply),
) -> io::Result<()> {
    let mut ignore = |_: Delta<'_>| {};
    let mut passage = Passage { reader: Reader::new(dialect, &mut ignore), client, held: Vec::new(), has_head: false };
    let end = until_cancelled(endpoint, cancel, passage.run(endpoint, dialect, body));
    let Passage { reader, client, held, has_head } = passage;
    let reply = reader.into_reply(end);
    settle(&reply);
    match reply.end {
        Err(error) if !has_head => refuse(client, StatusCode::BAD_GATEWAY, &error.message),
        Err(_) => client.write_all(endpoint.hide(&String::from_utf8_lossy(&held)).as_bytes()),
        Ok(_) => client.write_all(&held),
    }
}

/// In a shape that clients of all three APIs read.
pub(crate) fn refuse(client: &mut dyn Write, status: StatusCode, message: &str) -> io::Result<()> {
    let kind = if status.is_server_error() { "api_error" } else { "invalid_request_error" };
    let body = serde_json::json!({"type": "error", "error": {"type": kind, "message": message}}).to_string();
    let headers = format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())
}

struct Passage<'a, 'c> {
    reader: Reader<'a>,
    client: &'c mut dyn Write,
    /// The last of the answer.
    held: Vec<u8>,
    has_head: bool,
}

impl Passage<'_, '_> {
    async fn run(&mut self, endpoint: &Endpoint, dialect: Dialect, body: Vec<u8>) -> Result<Stop, RequestError> {
        let mut response = open(endpoint, dialect, endpoint.url(path_of(dialect))?, Some(body)).await?;
        self.has_head = true;
        self.client.write_all(head(&response).as_bytes()).map_err(|_| interrupted())?;
        if !response.status().is_success() {
            let text = read_text(&mut response, endpoint, MAX_ERROR_BYTES).await.unwrap_or_default();
            let error = RequestError::from_status(response.status(), response.headers(), &text, &shown(response.url()));
            self.held = text.into_bytes();
            return Err(error);
        }
        while let Some(chunk) = next_chunk(&mut response, endpoint, Instant::now() + endpoint.idle_timeout).await? {
            if let Some(end) = self.reader.feed(chunk.as_ref()).transpose() {
                self.held = chunk.as_ref().to_vec();
                return end;
            }
            self.client.write_all(chunk.as_ref()).map_err(|_| interrupted())?;
        }
        self.reader.finish()
    }
}

/// The body ends when the connection does.
fn head(response: &Response) -> String {
    let mut head = format!("HTTP/1.1 {}\r\nconnection: close\r\n", response.status());
    for name in RETURNED_HEADERS {
        if let Some(value) = header_text(response.headers(), name) {
            head += &format!("{name}: {value}\r\n");
        }
    }
    head + "\r\n"
}
