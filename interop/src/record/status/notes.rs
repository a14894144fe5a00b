//! When each agent's hooks last ran, and how that went. Each note is a file in the cache, dated by its own time.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use jar_journal::{Store, create_private_dir};
use jar_reducers::plain::one_line;
use jar_runtime::platform::config::Home;

use crate::Agent;
use crate::record::Receipt;
use crate::record::wiring::settings::text_of;

const MAX_CAUSE_CHARS: usize = 300;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Kind {
    /// Holds the session's id.
    Recorded,
    /// Holds the cause.
    Failed,
    /// There was nothing to record.
    Idle,
}

pub(super) struct Note {
    pub time_ms: i64,
    pub text: String,
}

/// To be called by each hook. A note that cannot be written is done without.
pub fn note_hook(home: &Home, agent: Agent, receipt: &Receipt) {
    let (kind, text) = match receipt {
        Receipt::Recorded(id) => (Kind::Recorded, id.to_string()),
        Receipt::Failed(cause) => (Kind::Failed, one_line(cause, MAX_CAUSE_CHARS)),
        Receipt::NothingToRecord => (Kind::Idle, String::new()),
    };
    let _ = write(&path(&Store::open(home.store_dir()), agent, kind), &text);
}

/// In place: a file that is truncated to nothing is flushed at once by some file systems.
fn write(path: &Path, text: &str) -> io::Result<()> {
    create_private_dir(path.parent().unwrap_or(path))?;
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all(format!("{text}\n").as_bytes())?;
    file.set_len(text.len() as u64 + 1)
}

pub(super) fn read(store: &Store, agent: Agent, kind: Kind) -> Option<Note> {
    let path = path(store, agent, kind);
    Some(Note { time_ms: modified_ms(&path)?, text: text_of(&path).ok()??.trim_end().into() })
}

fn path(store: &Store, agent: Agent, kind: Kind) -> PathBuf {
    store.cache_dir().join("hooks").join(format!("{}.{}", agent.name(), <&str>::from(kind)))
}

pub(super) fn modified_ms(path: &Path) -> Option<i64> {
    path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}
