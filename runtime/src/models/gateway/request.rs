//! Reads a request to the gateway, and keeps only what may go on.

use std::io::{BufRead, Read};

use jar_events::models::{Dialect, ModelId};
use jar_reducers::limits::{MAX_AGENT_HEADER_BYTES, MAX_GATEWAY_REQUEST_BYTES};
use reqwest::StatusCode;
use serde_json::{Map, Value};

/// They switch on features that the body may use.
const PASSED_HEADERS: [&str; 3] = ["anthropic-beta", "anthropic-version", "openai-beta"];

pub(super) struct Request {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

type Refusal = (StatusCode, &'static str);

impl Request {
    /// Whatever model it names, it asks for `model` afterwards.
    pub(super) fn read(client: &mut impl BufRead, model: &ModelId, pass: &str) -> Result<Self, Refusal> {
        let mut lines = client.by_ref().take(MAX_AGENT_HEADER_BYTES).lines().map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        let field = |line: String| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_ascii_lowercase(), value.trim().to_owned()))
        };
        let mut headers: Vec<_> = lines.take_while(|line| !line.is_empty()).filter_map(field).collect();
        let header = |wanted: &str| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
        // Read even if it is refused: closing a socket with unread bytes would lose the answer.
        let length = header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
        if length > MAX_GATEWAY_REQUEST_BYTES {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, "the request is too large"));
        }
        let mut body = Vec::new();
        client.take(length).read_to_end(&mut body).map_err(|_| (StatusCode::BAD_REQUEST, "the request broke off"))?;
        if header("upgrade").is_some() {
            return Err((StatusCode::UPGRADE_REQUIRED, "only plain HTTP is served"));
        }
        if first.split([' ', '?']).take(2).ne(["POST", path(model.dialect)]) {
            return Err((StatusCode::NOT_FOUND, "only the model's own path is served"));
        }
        if !headers.iter().any(|(_, value)| value.ends_with(pass)) {
            return Err((StatusCode::UNAUTHORIZED, "the request lacks this try's key"));
        }
        let unreadable = (StatusCode::BAD_REQUEST, "the body must be a JSON object with a content-length");
        let mut fields: Map<String, Value> =
            serde_json::from_str(&jar_session::json::document(&body)).map_err(|_| unreadable)?;
        fields.insert("model".into(), model.name.as_str().into());
        headers.retain(|(name, _)| PASSED_HEADERS.contains(&name.as_str()));
        Ok(Self { headers, body: Value::Object(fields).to_string().into_bytes() })
    }
}

fn path(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Messages => "/v1/messages",
        Dialect::Responses => "/v1/responses",
        Dialect::Chat => "/v1/chat/completions",
    }
}
