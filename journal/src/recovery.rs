//! Finding where a log really ends, and telling an unfinished write from damage.

use std::path::PathBuf;

use crate::Result;
use crate::frame::{Frame, HEAD_BYTES, MAGIC};
use crate::source::{Source, Window};

pub(crate) const SEARCH_BYTES: u64 = 16 << 10;

/// The unfinished write that resuming moved out of a log. It was never acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("the log had a torn tail (an unfinished write); its {bytes} bytes were set aside in {}", saved_to.display())]
pub struct Recovered {
    pub bytes: u64,
    pub saved_to: PathBuf,
}

/// The last whole frame of a log whose frames begin at `start`. Whatever follows it is a torn tail.
///
/// A frame that was written to its end and fails a check is damage, since it may have been acknowledged.
pub(crate) fn last_frame(source: &Source, start: u64) -> Result<Option<Frame>> {
    let mut window = Window::new(source, 0);
    let len = source.len();
    let end = if len == start || Frame::start_by_trailer(&mut window, len)?.is_some() {
        len
    } else {
        match last_head(source, start)? {
            Some(frame) if frame.end() <= len => frame.end(),
            Some(frame) => frame.offset,
            None => start,
        }
    };
    if end == start {
        return Ok(None);
    }
    let frame = Frame::read_ending_at(&mut window, end)?;
    frame.check(&mut window)?;
    Ok(Some(frame))
}

fn last_head(source: &Source, start: u64) -> Result<Option<Frame>> {
    let mut end = source.len();
    while end > start {
        let from = end.saturating_sub(SEARCH_BYTES).max(start);
        if let Some(frame) = heads_within(source, from, end)?.pop() {
            return Ok(Some(frame));
        }
        end = from;
    }
    Ok(None)
}

/// The intact frame heads that begin in `from..to`.
pub(crate) fn heads_within(source: &Source, from: u64, to: u64) -> Result<Vec<Frame>> {
    let bytes = source.read(from, ((to + HEAD_BYTES as u64 - 1).min(source.len()) - from) as usize)?;
    let candidates = memchr::memmem::find_iter(&bytes, MAGIC);
    Ok(candidates.filter_map(|at| Frame::decode_head(from + at as u64, &bytes[at..])).collect())
}
