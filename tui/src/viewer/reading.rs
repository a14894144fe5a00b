//! What is known of the whole session. It is read a slice for each frame, so that a long one opens at once.

use std::collections::BTreeMap;

use jar_describe::outline::Outline;

use crate::ports::{Fetched, Recording};

const SLICE_EVENTS: u64 = 2048;

#[derive(Default)]
pub(super) struct Reading {
    pub outline: Outline,
    /// Why the outline ends before the session does.
    pub error: Option<String>,
    pub notes: Notes,
}

impl Reading {
    pub(super) fn is_whole(&self, recording: &dyn Recording) -> bool {
        self.outline.seq() >= recording.head_seq()
    }

    pub(super) fn is_under_way(&self, recording: &dyn Recording) -> bool {
        self.error.is_none() && !self.is_whole(recording)
    }

    pub(super) fn read_on(&mut self, recording: &dyn Recording) {
        self.notes.catch_up(recording);
        if !self.is_under_way(recording) {
            return;
        }
        let first = self.outline.seq() + 1;
        match recording.events(first..=recording.head_seq().min(first + SLICE_EVENTS - 1)) {
            Ok(events) if events.is_empty() => self.error = Some(format!("event {first} is not in the recording")),
            Ok(events) => events.iter().for_each(|recorded| self.outline.take(recorded, recording)),
            Err(error) => self.error = Some(error),
        }
    }

    /// For a key that cannot be answered from a part.
    pub(super) fn finish(&mut self, recording: &dyn Recording) -> Fetched<&Outline> {
        while self.is_under_way(recording) {
            self.read_on(recording);
        }
        self.error.clone().map_or(Ok(&self.outline), Err)
    }
}

/// The session's notes, by the event that each is about.
#[derive(Default)]
pub(super) struct Notes {
    read_through_seq: u64,
    by_seq: BTreeMap<u64, Vec<String>>,
}

impl Notes {
    /// Reads them again if the session has grown.
    fn catch_up(&mut self, recording: &dyn Recording) {
        if self.read_through_seq == recording.head_seq() {
            return;
        }
        *self = Self { read_through_seq: recording.head_seq(), ..Self::default() };
        for note in recording.notes() {
            let text = recording.text(note.text).unwrap_or_else(|missing| missing.to_string());
            self.by_seq.entry(note.about_seq).or_default().push(format!("note: {text}"));
        }
    }

    pub(super) fn has(&self, seq: u64) -> bool {
        self.by_seq.contains_key(&seq)
    }

    pub(super) fn seqs(&self) -> impl Iterator<Item = u64> {
        self.by_seq.keys().copied()
    }

    /// Not yet printable.
    pub(super) fn about(&self, seq: u64) -> Option<String> {
        self.by_seq.get(&seq).map(|notes| notes.join("\n"))
    }
}
