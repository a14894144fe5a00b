//! The session's notes, by the event that each is about.

use std::collections::BTreeMap;

use crate::ports::Recording;

#[derive(Default)]
pub(super) struct Notes {
    read_through_seq: u64,
    by_seq: BTreeMap<u64, Vec<String>>,
}

impl Notes {
    /// Reads them again if the session has grown.
    pub(super) fn catch_up(&mut self, recording: &dyn Recording) {
        if self.read_through_seq == recording.head_seq() {
            return;
        }
        *self = Self { read_through_seq: recording.head_seq(), ..Self::default() };
        for note in recording.notes() {
            let text = recording.text(note.text).unwrap_or_else(|missing| missing.to_string());
            self.by_seq.entry(note.about_seq).or_default().push(format!("note: {text}"));
        }
    }

    /// Not yet printable.
    pub(super) fn about(&self, seq: u64) -> Option<String> {
        self.by_seq.get(&seq).map(|notes| notes.join("\n"))
    }
}
