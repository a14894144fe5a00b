//! What is piped in beside a prompt. Nobody asked jar to read it, so its end may never come.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use jar_reducers::Utterance;
use jar_reducers::limits::MAX_PROMPT_BYTES;
use jar_reducers::rules::utterance::commands::split_own;
use jar_reducers::wording::fixed;
use jar_runtime::platform::producers_ticks;
use jar_session::text::decode_text;

use crate::progress::Progress;
use crate::{Failure, Outcome, Output, stdin};

/// How long the input may be silent while its producer does no work either.
const MAX_IDLE: Duration = Duration::from_secs(5);
/// However busy the producer is.
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const CHUNK_BYTES: usize = 64 << 10;

pub(crate) struct Piped {
    text: String,
    has_ended: bool,
}

impl Piped {
    /// `None` if there is nothing. It takes at most half of the time that is left before `deadline`.
    pub(crate) fn read(output: Output, deadline: Option<Instant>) -> Outcome<Option<Self>> {
        if io::stdin().is_terminal() || stdin::is_null() {
            return Ok(None);
        }
        let max_wait = deadline.map_or(MAX_WAIT, |end| MAX_WAIT.min(end.saturating_duration_since(Instant::now()) / 2));
        let progress = Progress::start("reading standard input");
        let (bytes, ending) = gather(&chunks(), MAX_IDLE, max_wait, producers_ticks);
        drop(progress);
        let refuse = |cause| Failure::usage(cause).hint("save it in a file, and name that in the prompt");
        match &ending {
            Ending::Closed => {}
            Ending::TooLong => return Err(refuse(stdin::too_long(MAX_PROMPT_BYTES))),
            Ending::Failed(error) => output.warn(stdin::unreadable(error)),
            Ending::StillOpen => {
                let taken = if bytes.is_empty() { "without it" } else { "with what has come so far" };
                output.warn(format!("standard input has not ended, so jar goes on {taken}"));
                output.hint("for a slow command, save its output and add `< FILE`; `< /dev/null` skips the wait");
            }
        }
        let text = decode_text(&bytes).ok_or_else(|| refuse("standard input is binary data, not text".into()))?;
        if text.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { text: text.trim_end().to_owned(), has_ended: matches!(ending, Ending::Closed) }))
    }

    /// Alone, it is all that is said, unless it could be taken for a command of the user's.
    pub(crate) fn after(&self, words: Option<&str>) -> String {
        match words {
            None if self.has_ended && split_own(&self.text).is_none() => self.text.clone(),
            words => fixed::with_piped_input(words.unwrap_or_default(), &self.text, self.has_ended),
        }
    }

    /// Adds it to the prompt that `utterance` ends in. It comes after commands are read, so it is never taken for one.
    pub(crate) fn add_to(&self, utterance: &mut Utterance) {
        match utterance {
            Utterance::Prompt(words) => *words = self.after(Some(words)),
            Utterance::All(parts) => {
                if let Some(last) = parts.last_mut() {
                    self.add_to(last);
                }
            }
            _ => {}
        }
    }
}

#[derive(Debug)]
enum Ending {
    Closed,
    StillOpen,
    TooLong,
    Failed(io::Error),
}

/// Reads on a thread of its own, which may stay blocked for good. So it holds no lock on standard input.
fn chunks() -> Receiver<io::Result<Vec<u8>>> {
    let (sender, chunks) = mpsc::sync_channel(1);
    let input = io::stdin().as_fd().try_clone_to_owned().map(File::from);
    std::thread::spawn(move || {
        let Ok(mut input) = input else { return };
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = match input.read(&mut buffer) {
                Ok(0) => return,
                // A parent can hand down a pipe that does not block.
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    std::thread::sleep(Duration::from_millis(10));
                    Ok(Vec::new())
                }
                read => read.map(|count| buffer[..count].to_vec()),
            };
            if sender.send(chunk).is_err() {
                return;
            }
        }
    });
    chunks
}

/// `work` is a number that changes while the producer works, as a compiler does long before it prints.
fn gather(
    chunks: &Receiver<io::Result<Vec<u8>>>,
    max_idle: Duration,
    max_wait: Duration,
    mut work: impl FnMut() -> u64,
) -> (Vec<u8>, Ending) {
    let began = Instant::now();
    let (mut bytes, mut active_at, mut looked_at, mut work_seen) = (Vec::new(), began, began, None);
    let look_every = LOOK_EVERY.min(max_idle / 4).min(max_wait);
    let ending = loop {
        match chunks.recv_timeout(look_every) {
            Err(RecvTimeoutError::Disconnected) => break Ending::Closed,
            Ok(Err(error)) => break Ending::Failed(error),
            Ok(Ok(chunk)) if !chunk.is_empty() => {
                bytes.extend(chunk);
                (active_at, looked_at) = (Instant::now(), Instant::now());
            }
            Ok(Ok(_)) | Err(RecvTimeoutError::Timeout) => {}
        }
        if looked_at.elapsed() >= look_every {
            looked_at = Instant::now();
            let work_done = work();
            if work_seen.replace(work_done).is_some_and(|before| before != work_done) {
                active_at = looked_at;
            }
        }
        if bytes.len() > MAX_PROMPT_BYTES {
            break Ending::TooLong;
        } else if active_at.elapsed() >= max_idle || began.elapsed() >= max_wait {
            break Ending::StillOpen;
        }
    };
    (bytes, ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: Duration = Duration::from_millis(20);

    #[test]
    fn an_input_that_stays_open_gives_what_has_come() {
        let (sender, chunks) = mpsc::channel();
        sender.send(Ok(b"so far".to_vec())).unwrap();
        let (bytes, ending) = gather(&chunks, IDLE, MAX_WAIT, || 7);
        assert!(bytes == b"so far" && matches!(ending, Ending::StillOpen), "{ending:?}");
    }

    #[test]
    fn a_silent_producer_is_waited_for_while_it_works_but_not_for_ever() {
        let (sender, chunks) = mpsc::channel();
        let (mut sender, mut looks) = (Some(sender), 0);
        let (bytes, ending) = gather(&chunks, IDLE * 10, MAX_WAIT, || {
            looks += 1;
            if looks == 10 {
                sender.take().unwrap().send(Ok(b"late".to_vec())).unwrap();
            }
            looks
        });
        assert!(bytes == b"late" && matches!(ending, Ending::Closed), "{ending:?}");

        let ((_sender, chunks), mut ticks) = (mpsc::channel(), 0..);
        assert!(matches!(gather(&chunks, MAX_WAIT, IDLE, || ticks.next().unwrap()).1, Ending::StillOpen));
    }
}
