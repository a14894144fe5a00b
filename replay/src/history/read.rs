//! A stretch of a session.

use std::ops::ControlFlow;

use jar_describe::{calls, count};
use jar_events::{Bodies, Event, Recorded};
use jar_reducers::plain::{one_line, without_escapes};
use jar_reducers::state::message::spoken;
use jar_reducers::tools::reading::End;
use jar_reducers::wording::notice_tag::untagged;
use jar_session::redact::MARKER;
use jar_session::{Error, Result};

use super::question::Stretch;
use super::seen::Seen;
use super::{History, LINE_COLUMNS};
use crate::rfc3339;

/// Of one event among others.
const MAX_ENTRY_BYTES: usize = 1500;

impl History<'_> {
    pub(super) fn read(&self, stretch: &Stretch, page: usize) -> Result<String> {
        let id = self.scope.find(&stretch.session)?;
        if self.asker == Some(id) {
            return Err(Error::usage(format!("{id} is this session"), "recall from it by `query` or `call_id` alone"));
        }
        let seen = self.viewer.open(id)?;
        let (session, seqs) = (&seen.session, stretch.within(&seen.session)?);
        let (first, last) = seqs.clone().into_inner();
        if first == last {
            let whole = session.events(seqs)?.pop().map(|recorded| entry(&recorded, &seen)).transpose()?.flatten();
            return self.page_of(whole.unwrap_or_else(|| format!("Event {first} is only bookkeeping.")), page);
        }
        let (began, events) = (rfc3339(session.history().header().created_ms), count(session.head_seq(), "event"));
        let heading = format!("Session {id} of {began:.10}, {events}: {}\n", seen.title()?);
        let mut pages = Pages { text: String::new(), number: 1, next_seq: None };
        if heading.len() < self.page_bytes / 2 {
            pages.text = heading;
        }
        let mut outcome = Ok(());
        session.scan(seqs, |recorded| match self.shortened(&recorded, &seen) {
            Ok(Some(entry)) => pages.add(&entry, recorded.seq, self.page_bytes, page),
            Ok(None) => ControlFlow::Continue(()),
            Err(error) => {
                outcome = Err(error);
                ControlFlow::Break(())
            }
        })?;
        outcome?;
        match pages.next_seq {
            _ if pages.number < page => Err(super::no_such_page(page, pages.number)),
            Some(next) => Ok(format!("{}\n[More follows. Go on with session=\"{id}@{next}-{last}\".]", pages.text)),
            None if last == session.head_seq() => Ok(format!("{}\n[The session ends here.]", pages.text)),
            None => Ok(format!("{}\n[The session goes on at {id}@{}.]", pages.text, last + 1)),
        }
    }

    /// The middle of a long text is left out, since output says the most at its ends.
    fn shortened(&self, recorded: &Recorded, seen: &Seen) -> Result<Option<String>> {
        let Some(text) = entry(recorded, seen)? else { return Ok(None) };
        let (text, half) = (self.viewer.mask_names(text), MAX_ENTRY_BYTES.min(self.page_bytes / 3) / 2);
        if text.len() <= 2 * half + LINE_COLUMNS {
            return Ok(Some(text));
        }
        let (end, start) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        let (id, seq, cut) = (seen.session.id(), recorded.seq, count((start - end) as u64, "byte"));
        let note = format!("[{cut} left out. session=\"{id}@{seq}-{seq}\" has all of it.]");
        Ok(Some(format!("{}\n{note}\n{}", &text[..end], &text[start..])))
    }
}

/// Fills pages with whole entries, and keeps only the last.
struct Pages {
    text: String,
    number: usize,
    /// The event that did not fit on the page that was wanted.
    next_seq: Option<u64>,
}

impl Pages {
    fn add(&mut self, entry: &str, seq: u64, page_bytes: usize, wanted: usize) -> ControlFlow<()> {
        if !self.text.is_empty() && self.text.len() + entry.len() + 2 > page_bytes {
            if self.number == wanted {
                self.next_seq = Some(seq);
                return ControlFlow::Break(());
            }
            self.number += 1;
            self.text.clear();
        }
        self.text.extend(["\n", entry, "\n"]);
        ControlFlow::Continue(())
    }
}

/// All that an event says. `None` for bookkeeping.
fn entry(Recorded { seq, event, .. }: &Recorded, seen: &Seen) -> Result<Option<String>> {
    let session = &seen.session;
    let (label, text) = match event {
        Event::Prompt(prompt) => {
            let attached = jar_describe::attachments::suffix(&prompt.attached);
            (format!("user{attached}"), session.text(prompt.text)?)
        }
        Event::ModelResponse(response) => match spoken(&response.blocks, session)? {
            text if text.trim().is_empty() => return Ok(None),
            text => ("model".into(), text),
        },
        Event::ToolCall(call) => {
            (format!("{} call", call.name), calls::details(&call.name, &session.text(call.arguments)?))
        }
        Event::ToolResult(result) => {
            let bytes = session.bytes(result.whole.map_or(result.output.hash, |whole| whole.hash))?;
            let answer = calls::answer(result, &String::from_utf8_lossy(&bytes));
            (format!("{} result{}", result.name, ending(&answer.end)), answer.text)
        }
        Event::CommandStarted(started) => ("the user ran".into(), session.text(started.line)?),
        Event::CommandFinished(finished) => ("it printed".into(), session.text(finished.output)?),
        Event::Compacted(compacted) => ("summary".into(), untagged(&session.text(compacted.summary)?).to_owned()),
        Event::Opinion(given) => (jar_describe::opinion(given), session.text(given.text)?),
        Event::Note(note) => (format!("note on event {}", note.about_seq), session.text(note.text)?),
        _ => return Ok(jar_describe::event(event, session)?.map(|line| format!("@{seq} {line}"))),
    };
    Ok(Some(format!("@{seq} {}:\n{}", one_line(&label, LINE_COLUMNS), uncoloured(text.trim_end(), seen))))
}

/// A secret with a colour in its middle is whole again without it.
fn uncoloured(text: &str, seen: &Seen) -> String {
    let plain = without_escapes(text);
    if plain.len() == text.len() || !seen.view.has_secret(&plain) {
        return plain;
    }
    Vec::from_iter(plain.lines().map(|line| if seen.view.has_secret(line) { MARKER } else { line })).join("\n")
}

fn ending(end: &End) -> String {
    match end {
        End::Exited(0) | End::Done => String::new(),
        End::Exited(code) => format!(", exit {code}"),
        End::Failed => ", failed".into(),
        End::TimedOut => ", timed out".into(),
        End::NotRun => ", not run".into(),
        End::Running(_) | End::Interrupted | End::Unknown => ", unfinished".into(),
    }
}
