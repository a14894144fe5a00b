//! The value of a setting, and the kinds that say which values are allowed.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// A setting's value on its way between a file, a command line and the typed structs. It is never journaled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<String>),
}

impl Value {
    /// The items of a list; any other value has none.
    pub fn items(&self) -> &[String] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }
}

/// The form that [`Kind::parse`] reads back.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => {
                let quoted: Vec<_> = items.iter().map(|item| quoted(item)).collect();
                write!(f, "[{}]", quoted.join(", "))
            }
        }
    }
}

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// It displays as words that can follow "must be".
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Kind {
    #[display("true or false")]
    Bool,
    #[display("a whole number from {} to {}", _0.start(), _0.end())]
    Integer(RangeInclusive<i64>),
    #[display("a number from {} to {}", _0.start(), _0.end())]
    Float(RangeInclusive<f64>),
    #[display("non-empty text")]
    Text,
    #[display("a URL that starts with http:// or https://")]
    Url,
    /// One line of text that listings and errors never show.
    #[display("one line of text")]
    Secret,
    #[display("one of {}", _0.join(", "))]
    Choice(&'static [&'static str]),
    #[display("a list of non-empty texts")]
    List,
    /// A list of these words. One with a `-` before it is switched off.
    #[display("a list of any of {}", _0.join(", "))]
    Switches(&'static [&'static str]),
}

impl Kind {
    pub fn is_list(&self) -> bool {
        matches!(self, Self::List | Self::Switches(_))
    }

    /// `value` in this kind's own form, if it is allowed.
    pub(crate) fn admit(&self, value: Value) -> Option<Value> {
        let allowed = match (self, &value) {
            (Self::Float(_), Value::Integer(whole)) => return self.admit(Value::Float(*whole as f64)),
            (Self::Bool, Value::Bool(_)) => true,
            (Self::Integer(range), Value::Integer(number)) => range.contains(number),
            (Self::Float(range), Value::Float(number)) => range.contains(number),
            (Self::Text, Value::Text(text)) => !text.trim().is_empty(),
            (Self::Url, Value::Text(text)) => is_http_url(text),
            (Self::Secret, Value::Text(text)) => !text.contains(char::is_control),
            (Self::Choice(choices), Value::Text(text)) => choices.contains(&text.as_str()),
            (Self::List, Value::List(items)) => items.iter().all(|item| !item.trim().is_empty()),
            (Self::Switches(words), Value::List(items)) => {
                items.iter().all(|item| words.contains(&item.strip_prefix('-').unwrap_or(item)))
            }
            _ => false,
        };
        allowed.then_some(value)
    }

    /// Reads a value as typed on a command line: text needs no quotes, and a list is `a,b` or `["a", "b"]`.
    pub fn parse(&self, typed: &str) -> Option<Value> {
        let typed = unquoted(typed.trim());
        self.admit(match self {
            Self::Bool => Value::Bool(parse_bool(typed)?),
            Self::Integer(_) => Value::Integer(typed.replace('_', "").parse().ok()?),
            Self::Float(_) => Value::Float(typed.parse().ok()?),
            Self::Text | Self::Url | Self::Secret | Self::Choice(_) => Value::Text(typed.to_owned()),
            Self::List | Self::Switches(_) => Value::List(parse_list(typed)?),
        })
    }
}

fn is_http_url(text: &str) -> bool {
    let rest = text.strip_prefix("http://").or_else(|| text.strip_prefix("https://"));
    rest.is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/') && !rest.contains(char::is_whitespace))
}

/// Drops TOML's quotes from a single word. Around several words they may be a shell command's own.
fn unquoted(typed: &str) -> &str {
    let inner = typed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|word| !word.contains([' ', '"', '\\'])).unwrap_or(typed)
}

fn parse_bool(typed: &str) -> Option<bool> {
    match typed.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Some(true),
        "false" | "off" | "no" | "0" => Some(false),
        _ => None,
    }
}

fn parse_list(typed: &str) -> Option<Vec<String>> {
    let items = match typed.strip_prefix('[') {
        // Quoted items may hold commas, so they are never split by guesswork.
        Some(_) if typed.contains('"') => return serde_json::from_str(typed).ok(),
        Some(rest) => rest.strip_suffix(']')?,
        None => typed,
    };
    let items = items.split(',').map(str::trim).filter(|item| !item.is_empty());
    let bare = |item: &str| item.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(item).to_owned();
    Some(items.map(bare).collect())
}
