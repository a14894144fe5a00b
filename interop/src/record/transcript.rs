//! Claude Code's hooks carry no usage, so it is read from the transcripts as they grow.

use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::Path;

use jar_events::hook_ledger::{Cursor, Model, Transcripts};
use jar_events::usage::Spend;
use jar_reducers::limits::MAX_IMPORT_LINE_BYTES;
use jar_runtime::platform::open_regular;

use super::payload::ModelCall;
use crate::claude::{Relatives, RowSpend, subagent_files};
use crate::lines::read_capped_line;

/// The calls that no earlier reading gave. One that may be unfinished waits, unless the agent `is_at_rest`.
pub(super) fn read_on(all: &mut Transcripts, is_at_rest: bool) -> Vec<ModelCall> {
    let mut calls = Vec::new();
    for path in [all.main.clone()].into_iter().chain(subagent_files(&Relatives::default(), &all.main)) {
        // A transcript may not exist yet. The next reading tries again from the same place.
        let rows = read_file(all.cursors.entry(path.clone()).or_default(), &path, is_at_rest).unwrap_or_default();
        let recent = rows.into_iter().filter(|row| row.time_ms.is_none_or(|time_ms| time_ms >= all.since_ms));
        calls.extend(recent.map(|row| ModelCall {
            model: row.model.map(|name| Model { provider: None, name }),
            spend: Spend { usage: row.usage, ..Spend::default() },
            is_subagents: path != all.main,
        }));
    }
    calls
}

fn read_file(cursor: &mut Cursor, path: &Path, is_at_rest: bool) -> io::Result<Vec<RowSpend>> {
    let mut reader = BufReader::new(open_regular(path)?);
    let mut offset = reader.seek(SeekFrom::Start(cursor.offset))?;
    let (mut responses, mut last_began, mut line) = (Vec::<RowSpend>::new(), offset, Vec::new());
    while let len = read_capped_line(&mut reader, &mut line, MAX_IMPORT_LINE_BYTES)?
        && (line.ends_with(b"\n") || len > MAX_IMPORT_LINE_BYTES)
    {
        let row = RowSpend::of(String::from_utf8_lossy(&line).trim());
        if let Some(row) = row.filter(|row| Some(&row.response_id) != cursor.counted_response.as_ref()) {
            if responses.pop_if(|last| last.response_id == row.response_id).is_none() {
                last_began = offset;
            }
            responses.push(row);
        }
        offset += len;
    }
    let unfinished = responses.pop_if(|last| !last.is_final && !is_at_rest);
    cursor.offset = if unfinished.is_some() { last_began } else { offset };
    cursor.counted_response = responses.last().map(|last| last.response_id.clone()).or(cursor.counted_response.take());
    Ok(responses)
}
