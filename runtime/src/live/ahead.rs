//! Work that a first request needs, begun on another core while the settings and the session are read.
//! It only warms: whoever needs a result waits for it or makes it, so a thread that cannot start costs only time.

use std::thread::Builder;

use jar_journal::Store;

use crate::models::catalog::table;

/// Builds the tables that are the same in every run, in the order in which a start comes to them.
pub fn build_tables() {
    let _ = Builder::new().spawn(|| {
        table::rows();
        jar_reducers::wording::build_tables();
    });
}

/// Every opening refers to the wording in the packs, which must be read and synced before the step is written.
pub fn sync_packs(store: &Store) {
    let packs = store.packs().clone();
    // The step meets the same error, and reports it.
    let _ = Builder::new().spawn(move || packs.refresh().and_then(|()| packs.sync_found_objects()));
}
