//! Refusals, and the envelope each provider puts them in.

use std::fmt;

use serde_json::{Value, json};

use crate::Dialect;

/// Why a request was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub(crate) status: u16,
    /// OpenAI's machine-readable `error.code`. Anthropic has none.
    pub code: Option<&'static str>,
    pub(crate) message: String,
}

impl Rejection {
    pub(crate) fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, code: None, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub(crate) fn with_code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub(crate) fn overflow(dialect: Dialect, tokens: u64, window_tokens: u64) -> Self {
        let message = match dialect {
            Dialect::Messages => format!("prompt is too long: {tokens} tokens > {window_tokens} maximum"),
            Dialect::Responses => "Your input exceeds the context window of this model.".to_owned(),
            Dialect::Chat => format!(
                "This model's maximum context length is {window_tokens} tokens. \
                 However, your messages resulted in {tokens} tokens."
            ),
        };
        Self::invalid(message).with_code("context_length_exceeded")
    }

    pub(crate) fn envelope(&self, dialect: Dialect) -> Value {
        let kind = self.kind(dialect);
        match dialect {
            Dialect::Messages => json!({"type": "error", "error": {"type": kind, "message": self.message}}),
            Dialect::Responses | Dialect::Chat => {
                json!({"error": {"message": self.message, "type": kind, "param": null, "code": self.code}})
            }
        }
    }

    fn kind(&self, dialect: Dialect) -> &'static str {
        match (dialect, self.status) {
            (_, 429) => "rate_limit_error",
            (Dialect::Messages, 401) => "authentication_error",
            (Dialect::Messages, 403) => "permission_error",
            (Dialect::Messages, 404) => "not_found_error",
            (Dialect::Messages, 413) => "request_too_large",
            (Dialect::Messages, 529) => "overloaded_error",
            (Dialect::Messages, 500..) => "api_error",
            (_, 500..) => "server_error",
            _ => "invalid_request_error",
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.status, self.message)
    }
}

impl std::error::Error for Rejection {}
