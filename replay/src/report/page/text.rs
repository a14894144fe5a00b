//! A text on the page, and how to get what was cut from it.

use jar_describe::figures;
use jar_reducers::plain::printable;
use jar_session::Session;
use serde::Serialize;

use super::prose::{self, Node};
use crate::report::excerpt;

pub(in crate::report) const MAX_TEXT_BYTES: usize = 32 << 10;

#[derive(Default, Serialize)]
pub(super) struct Text {
    /// Shown as it is.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// In place of `text`, for Markdown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prose: Vec<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<Cut>,
}

#[derive(Serialize)]
pub(super) struct Cut {
    size: String,
    /// Prints the whole.
    command: String,
}

impl Cut {
    pub(super) fn new(bytes: usize, command: String) -> Self {
        Self { size: figures::size(bytes as u64), command }
    }
}

impl Text {
    /// Of the event `seq`. With a `max_bytes` of 0, only the way to get it is left.
    pub(super) fn plain(whole: &str, max_bytes: usize, session: &Session, seq: u64) -> Self {
        Self::within(whole, max_bytes, || format!("jar replay {}@{seq} --events | tail -n 1", session.id()))
    }

    /// `command` gives the one that prints it whole.
    pub(super) fn within(whole: &str, max_bytes: usize, command: impl FnOnce() -> String) -> Self {
        let whole = printable(whole.trim_end());
        if whole.len() <= max_bytes {
            return Self { text: whole.into_owned(), ..Self::default() };
        }
        let text = if max_bytes == 0 { String::new() } else { excerpt(&whole, max_bytes) };
        Self { text, prose: Vec::new(), cut: Some(Cut::new(whole.len() - max_bytes, command())) }
    }

    pub(super) fn markdown(whole: &str, session: &Session, seq: u64) -> Self {
        let Self { text, cut, .. } = Self::plain(whole, MAX_TEXT_BYTES, session, seq);
        Self { text: String::new(), prose: prose::parse(&text), cut }
    }
}
