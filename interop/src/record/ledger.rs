//! What one hook leaves for the next. Its file's lock is also how hooks take turns.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use jar_events::hook_ledger::{Call, Ledger, Running};
use jar_journal::{SessionId, Store, create_private_dir};
use jar_session::{Secrets, now_ms};

use super::{RecordError, Result};

pub(super) fn begin_call(ledger: &mut Ledger, mut call: Call, checkout: Option<PathBuf>, secrets: &Secrets) {
    // The ledger is a file in the store too.
    call.arguments = secrets.scrub(&call.arguments).into_owned();
    let is_alone = !checkout.as_ref().is_some_and(|checkout| ledger.is_any_writing(checkout));
    if let Some(checkout) = &checkout {
        ledger.doubt_others(checkout);
    }
    ledger.running.push(Running { call, started_ms: now_ms(), is_alone, checkout });
}

pub(super) struct LedgerFile {
    file: File,
    path: PathBuf,
}

impl LedgerFile {
    /// Waits for other hooks of the session. The file tells of a gap until it is saved, so any failure leaves one.
    pub(super) fn take_turn(store: &Store, id: SessionId) -> Result<(Self, Ledger)> {
        let directory = store.cache_dir().join("recording");
        let path = directory.join(id.as_str());
        let open = || -> io::Result<_> {
            create_private_dir(&directory)?;
            let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            file.lock()?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Ok((file, bytes))
        };
        let (file, bytes) = open().map_err(RecordError::file(&path))?;
        let lost = |_| Ledger { has_gap: store.log_path(id).exists(), ..Ledger::default() };
        let ledger: Ledger = serde_json::from_slice(&bytes).unwrap_or_else(lost);
        let mut file = Self { file, path };
        file.save(&Ledger { has_gap: true, ..ledger.clone() })?;
        Ok((file, ledger))
    }

    pub(super) fn save(&mut self, ledger: &Ledger) -> Result<()> {
        let bytes = serde_json::to_vec(ledger)?;
        let written = self.file.write_all_at(&bytes, 0).and_then(|()| self.file.set_len(bytes.len() as u64));
        written.map_err(RecordError::file(&self.path))
    }
}
