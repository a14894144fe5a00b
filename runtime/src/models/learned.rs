//! The repairs that have worked, kept for later sessions. It is a cache: without it, each is learned again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use jar_events::models::ModelFacts;
use jar_events::repair::Repair;
use jar_hash::Hash;
use jar_journal::{Store, locked};
use serde::{Deserialize, Serialize};

use super::now_seconds;
use crate::platform::config::Home;
use crate::platform::{Readers, read_cache, replace_whole};

/// Servers mend their ways, and only another try shows that.
const LIFETIME_SECONDS: i64 = 7 * 24 * 3600;

pub(super) struct Learned {
    path: PathBuf,
    /// By the hash of the server's address and the model's name, since an address may hold a password. Read at need.
    models: Mutex<Option<BTreeMap<String, Entry>>>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    since_seconds: i64,
    repairs: Vec<Repair>,
}

impl Learned {
    pub(super) fn of(home: &Home) -> Self {
        Self { path: Store::open(home.store_dir()).cache_dir().join("repairs.json"), models: Mutex::default() }
    }

    fn read(&self) -> BTreeMap<String, Entry> {
        let mut models: BTreeMap<String, Entry> = read_cache(&self.path).unwrap_or_default();
        models.retain(|_, entry| (0..LIFETIME_SECONDS).contains(&now_seconds().saturating_sub(entry.since_seconds)));
        models
    }

    pub(super) fn apply(&self, url: &str, model: &str, facts: &mut ModelFacts) {
        let mut models = locked(&self.models);
        let known = models.get_or_insert_with(|| self.read()).get(&key(url, model));
        for repair in known.into_iter().flat_map(|entry| &entry.repairs) {
            repair.apply(facts);
        }
    }

    pub(super) fn add(&self, url: &str, model: &str, repairs: &[Repair]) -> std::io::Result<()> {
        // Another process may have added some.
        let mut held = locked(&self.models);
        let models = held.insert(self.read());
        let fresh = Entry { since_seconds: now_seconds(), repairs: Vec::new() };
        let known = &mut models.entry(key(url, model)).or_insert(fresh).repairs;
        known.retain(|repair| !repairs.contains(repair));
        known.extend(repairs);
        jar_journal::create_private_dir(self.path.parent().expect("it lies in a directory"))?;
        replace_whole(&self.path, &serde_json::to_vec(models)?, Readers::Owner)
    }
}

fn key(url: &str, model: &str) -> String {
    Hash::of(format!("{url}\n{model}").as_bytes()).to_string()
}
