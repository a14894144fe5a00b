//! What imports have read: a table of small values in a sled database of its own.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use jar_hash::Hash;

use super::database::{Database, Result, Unusable};
use crate::{Store, locked};

/// An import that is killed loses the entries of so long.
const SAVE_EVERY: Duration = Duration::from_secs(2);

/// It is read once and saved in batches, so that a long import does not keep another out. Losing it costs only time.
pub struct Ledger {
    home: PathBuf,
    known: OnceLock<HashMap<Vec<u8>, Vec<u8>>>,
    unsaved: Mutex<Unsaved>,
}

struct Unsaved {
    since: Instant,
    entries: Vec<(Hash, Vec<u8>)>,
}

impl Store {
    /// Opens nothing yet.
    pub fn import_ledger(&self) -> Ledger {
        let unsaved = Mutex::new(Unsaved { since: Instant::now(), entries: Vec::new() });
        Ledger { home: self.cache_dir().join("imports"), known: OnceLock::new(), unsaved }
    }
}

impl Ledger {
    /// The value as it was when the first was asked for.
    pub fn get(&self, key: Hash) -> Option<&[u8]> {
        let known = self.known.get_or_init(|| self.or_discard(self.load()).unwrap_or_default());
        known.get(&key.0[..]).map(Vec::as_slice)
    }

    pub fn put(&self, key: Hash, value: Vec<u8>) {
        let mut unsaved = locked(&self.unsaved);
        unsaved.entries.push((key, value));
        if unsaved.since.elapsed() > SAVE_EVERY {
            self.or_discard(self.save(&mut unsaved));
        }
    }

    fn load(&self) -> Result<HashMap<Vec<u8>, Vec<u8>>> {
        let (database, mut known) = (Database::open(&self.home)?, HashMap::new());
        for entry in database.sled.iter() {
            let (key, value) = entry?;
            known.insert(key.to_vec(), value.to_vec());
        }
        Ok(known)
    }

    fn save(&self, unsaved: &mut Unsaved) -> Result<()> {
        unsaved.since = Instant::now();
        if !unsaved.entries.is_empty() {
            let database = Database::open(&self.home)?;
            for (key, value) in unsaved.entries.drain(..) {
                database.sled.insert(&key.0[..], &value[..])?;
            }
            database.sled.flush()?;
        }
        Ok(())
    }

    fn or_discard<T>(&self, outcome: Result<T>) -> Option<T> {
        if matches!(outcome, Err(Unusable::Damaged)) {
            let _ = Database::discard(&self.home);
        }
        outcome.ok()
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.or_discard(self.save(&mut locked(&self.unsaved)));
    }
}
