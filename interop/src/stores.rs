//! Where the agents keep their sessions, and which of those files an earlier import has read.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jar_hash::Hash;
use jar_journal::{Ledger, Store};
use serde::{Deserialize, Serialize};

use crate::{Agent, Report, claude};

/// Where the agents keep their sessions. These need not exist.
pub fn agent_stores() -> Vec<PathBuf> {
    let mut stores: Vec<_> = Agent::readers().flat_map(|(_, reader)| reader.stores()).collect();
    stores.dedup();
    stores
}

pub(crate) fn named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `name` in the directory that `variable` names, or else in `default` below the user's home.
pub(crate) fn below(variable: &str, default: &str, name: &str) -> Option<PathBuf> {
    Some(named_by(variable).or(std::env::home_dir().map(|home| home.join(default)))?.join(name))
}

/// The size and time of a file, and of those that are imported with it.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    /// Another version may read more from the same file.
    jar_version: String,
    files: Vec<(u64, SystemTime)>,
}

/// Keeps one file's report in the store's ledger. Losing it costs only time.
pub(crate) struct Receipt<'a> {
    store: &'a Store,
    ledger: &'a Ledger,
    key: Hash,
    stamp: Stamp,
}

impl<'a> Receipt<'a> {
    /// To be taken before `source` is read, so that what is appended meanwhile counts as a change.
    pub(crate) fn of(
        store: &'a Store,
        ledger: &'a Ledger,
        relatives: &claude::Relatives,
        source: &Path,
    ) -> Option<Self> {
        let measure = |file: PathBuf| file.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
        let companions = Agent::readers().flat_map(|(_, reader)| reader.companions(relatives, source));
        let files = [source.to_owned()].into_iter().chain(companions).map(measure);
        let stamp = Stamp { jar_version: env!("CARGO_PKG_VERSION").into(), files: files.collect::<Option<_>>()? };
        let key = Hash::of(std::path::absolute(source).ok()?.as_os_str().as_encoded_bytes());
        Some(Self { store, ledger, key, stamp })
    }

    pub(crate) fn report_if_unchanged(&self) -> Option<Report> {
        let (stamp, report): (Stamp, Report) = serde_json::from_slice(self.ledger.get(self.key)?).ok()?;
        (stamp == self.stamp && report.sessions.iter().all(|id| self.store.log_path(*id).exists())).then_some(report)
    }

    pub(crate) fn save(&self, report: &Report) {
        // Without its receipt the file is only read again.
        if let Ok(value) = serde_json::to_vec(&(&self.stamp, report)) {
            self.ledger.put(self.key, value);
        }
    }
}
