//! Failed requests as they go by: a cause is told once, however often it is waited out.

use jar_events::message::{Cause, Failure};
use jar_events::turn::{Ending, RetryScheduled};
use jar_events::{Bodies, Event, MissingBody, Text};
use jar_reducers::State;
use jar_reducers::plain::one_line;
use jar_reducers::state::turn::Waiting;

use crate::{duration, refusals};

const MAX_CAUSE_COLUMNS: usize = 400;
/// A wait of this length is always told, where no countdown shows it.
const LONG_WAIT_MS: u64 = 15_000;

#[derive(Default)]
pub struct Setbacks {
    last: Option<(Kind, Text)>,
    /// What has been waited out since the last response.
    awaited: Vec<Kind>,
    is_repeat: bool,
}

/// The server's words are no part of it, as they differ in ids and times.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind {
    failure: Failure,
    cause: Option<Cause>,
    status: Option<u16>,
}

impl Setbacks {
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::ModelFailed(failed) => {
                let kind = Kind { failure: failed.failure, cause: failed.cause, status: failed.status };
                self.last = Some((kind, failed.message));
            }
            Event::SideResponse(side) if let Some(failure) = side.failure => {
                self.last = Some((Kind { failure, cause: side.cause, status: None }, side.text));
            }
            Event::RetryScheduled(_) if let Some((kind, _)) = self.last => {
                self.is_repeat = self.awaited.contains(&kind);
                if !self.is_repeat {
                    self.awaited.push(kind);
                }
            }
            Event::ModelResponse(_) => *self = Self::default(),
            Event::TurnEnded(_) => self.awaited.clear(),
            _ => {}
        }
    }

    /// For the retry that was just observed: the server's words, unless such a failure has been told.
    pub fn news(&self, retry: &RetryScheduled, bodies: &dyn Bodies) -> Result<Option<String>, MissingBody> {
        let (Some((_, message)), false) = (self.last, self.is_repeat) else { return Ok(None) };
        Ok(Some(format!("{}; {}", one_line(&bodies.text(message)?, MAX_CAUSE_COLUMNS), wait(retry))))
    }

    /// The same, or else a sign of life at ever longer intervals.
    pub fn news_or_reminder(&self, retry: &RetryScheduled, bodies: &dyn Bodies) -> Result<Option<String>, MissingBody> {
        let is_due = (retry.retry > 2 && retry.retry.is_power_of_two()) || retry.delay_ms >= LONG_WAIT_MS;
        if self.is_repeat && is_due {
            return Ok(Some(format!("{}; {}", self.in_brief(), wait(retry))));
        }
        self.news(retry, bodies)
    }

    /// As in `in 7 s: the provider is overloaded`, while a retry is waited for.
    pub fn countdown(&self, state: &State, now_ms: i64) -> Option<String> {
        let Waiting::Retry { until_ms, .. } = state.turn.waiting else { return None };
        let seconds = until_ms.saturating_sub(now_ms).max(1).unsigned_abs().div_ceil(1000);
        Some(format!("in {seconds} s: {}", self.in_brief()))
    }

    /// For a turn that the last failure has ended.
    pub fn next_step(&self, ending: Ending) -> Option<&'static str> {
        let (Kind { failure, cause, status }, _) = self.last?;
        matches!(ending, Ending::Failed | Ending::NotCompacted).then(|| refusals::next_step(failure, cause, status))
    }

    /// What the server last said against a request.
    pub fn message(&self) -> Option<Text> {
        self.last.map(|(_, message)| message)
    }

    fn in_brief(&self) -> &'static str {
        match self.last.map(|(kind, _)| kind) {
            Some(Kind { cause: Some(Cause::Overload), .. }) => "the provider is overloaded",
            Some(Kind { failure: Failure::RateLimited, .. }) => "the rate limit is reached",
            Some(Kind { failure: Failure::Broken, .. }) => "the response broke off",
            Some(Kind { failure: Failure::Unavailable, status: Some(_), .. }) => "the server failed",
            _ => "the server did not answer",
        }
    }
}

fn wait(retry: &RetryScheduled) -> String {
    format!("retry {} in {}", retry.retry, duration(retry.delay_ms))
}

/// A refusal without its status and address, which are no news once it is repaired.
pub fn servers_words(message: &str) -> &str {
    match message.split_once(": ") {
        Some((origin, words)) if origin.starts_with("HTTP ") => words,
        _ => message,
    }
}
