//! Looks through a recording for an event, a page at a time.

use jar_events::{Event, Origin, Recorded, Reference};

use crate::ports::{Fetched, Recording};
use crate::transcript::Way;

const FIRST_PAGE_EVENTS: u64 = 16;
const MAX_PAGE_EVENTS: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum Target {
    #[strum(to_string = "tool call")]
    Call,
    #[strum(to_string = "turn")]
    TurnEnd,
    #[strum(to_string = "change to a file")]
    AnyChange,
    #[strum(to_string = "event about a worker")]
    Worker,
    #[strum(to_string = "change to {0}")]
    ChangeTo(String),
    /// In lower case.
    #[strum(to_string = "match for \"{0}\"")]
    Text(String),
}

impl Target {
    pub(super) fn matches(&self, Recorded { event, .. }: &Recorded, recording: &dyn Recording) -> bool {
        match (self, event) {
            (Self::Call, Event::ToolCall(_)) | (Self::TurnEnd, Event::TurnEnded(_)) => true,
            (Self::AnyChange, event) => !event.file_changes().is_empty(),
            (Self::ChangeTo(path), event) => event.file_changes().iter().any(|file| file.path == *path),
            (Self::Worker, event) => super::workers::named_by(event).is_some(),
            (Self::Text(text), _) => mentions(event, text, recording),
            _ => false,
        }
    }
}

/// Searches the timeline's words and the whole texts behind them. Bookkeeping, such as the system prompt, is left out.
fn mentions(event: &Event, wanted: &str, recording: &dyn Recording) -> bool {
    let has = |text: &str| text.to_lowercase().contains(wanted);
    let Ok(Some(label)) = jar_describe::event(event, recording) else { return false };
    has(&label) || match event {
        Event::Opened(_) => false,
        Event::Snapshot(_) | Event::EditsRebuilt(_) => event.file_changes().iter().any(|file| has(&file.path)),
        _ => Reference::all_in(&event.encode()).into_iter().any(
            |reference| matches!(reference, Reference::Text(text) if recording.text(text).is_ok_and(|text| has(&text))),
        ),
    }
}

/// The nearest event on that side of `seq` that is wanted.
pub(super) fn nearest(
    recording: &dyn Recording,
    mut seq: u64,
    way: Way,
    is_wanted: impl Fn(&Recorded) -> bool,
) -> Fetched<Option<Recorded>> {
    let (head_seq, mut page_events) = (recording.head_seq(), FIRST_PAGE_EVENTS);
    loop {
        let (first, last) = match way {
            Way::Up => (seq.saturating_sub(page_events).max(1), seq.saturating_sub(1)),
            Way::Down => (seq + 1, head_seq.min(seq + page_events)),
        };
        if first > last {
            return Ok(None);
        }
        let mut page = recording.events(first..=last)?.into_iter();
        let (found, reached) = match way {
            Way::Up => (page.rfind(&is_wanted), first),
            Way::Down => (page.find(&is_wanted), last),
        };
        if found.is_some() {
            return Ok(found);
        }
        (seq, page_events) = (reached, (page_events * 2).min(MAX_PAGE_EVENTS));
    }
}

/// The last event before the step that `seq` is part of. The step of a tool's result reaches back to its call.
pub(super) fn before_step(recording: &dyn Recording, seq: u64) -> Fetched<u64> {
    let input = nearest(recording, seq + 1, Way::Up, |recorded| recorded.origin != Origin::Decided)?;
    let start = match &input {
        Some(Recorded { seq, event: Event::ToolResult(result), .. }) => {
            nearest(recording, *seq, Way::Up, |earlier| match &earlier.event {
                Event::ToolCall(call) => call.id == result.id,
                other => matches!(other, Event::ModelResponse(_)),
            })?
        }
        _ => input,
    };
    Ok(start.map_or(0, |start| start.seq - 1))
}
