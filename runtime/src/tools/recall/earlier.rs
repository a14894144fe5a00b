//! `recall` beyond its own session. The answers come from a floor above this one, through the workplace.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use jar_events::tools::Status;
use jar_journal::SessionId;
use jar_reducers::tools::args::RecallArgs;
use jar_session::Session;
use serde_json::Value;

use crate::tools::Outcome;
use crate::{Cancel, Workplace};

const POLL: Duration = Duration::from_millis(50);

/// An error is for the model, with what to do instead. An empty answer means that there is nothing to add.
pub type Historian = fn(&Workplace, &Inquiry) -> Result<String, String>;

/// A call of `recall`, without the arguments that were left blank.
pub struct Inquiry {
    /// The session that asks. For a worker, its parent.
    pub asker: SessionId,
    pub session: Option<String>,
    pub show: Option<String>,
    pub query: Option<String>,
    pub page: u64,
    pub page_bytes: usize,
}

impl Inquiry {
    pub(super) fn of(args: &RecallArgs, session: &Session, page_bytes: usize) -> Self {
        let given = |text: &str| if text.trim().is_empty() { None } else { Some(text.trim().to_owned()) };
        let text_of = |value: &Value| match value {
            Value::String(text) => given(text),
            Value::Null => None,
            other => Some(other.to_string()),
        };
        Self {
            asker: session.history().header().owner.unwrap_or(session.id()),
            session: text_of(&args.session),
            show: text_of(&args.show),
            query: args.query.as_deref().and_then(given),
            page: args.page.unwrap_or(1).max(1),
            page_bytes,
        }
    }

    /// Whether it is about the asker's own branch, to which earlier sessions only add a few hits.
    pub fn is_aside(&self) -> bool {
        self.session.is_none() && self.show.is_none()
    }

    /// It is put on a thread of its own, so that an interrupt need not wait for an index to be built.
    pub(super) fn put(self, place: &Workplace, cancel: &Cancel) -> Outcome {
        let Some(historian) = place.historian else {
            return Outcome::new(Status::Error, "No other session can be read here. Leave `session` and `show` out.");
        };
        let (place, (answers, answer)) = (place.clone(), mpsc::channel());
        std::thread::spawn(move || _ = answers.send(historian(&place, &self)));
        while !cancel.is_cancelled() {
            match answer.recv_timeout(POLL) {
                Ok(Ok(text)) => return Outcome::ok(text),
                Ok(Err(why)) => return Outcome::new(Status::Error, why),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Outcome::new(Status::Error, "The history could not be read. Get the facts another way.");
                }
            }
        }
        Outcome::new(Status::Interrupted, "Interrupted before the history was read.")
    }
}
