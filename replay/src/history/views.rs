//! The redacted views that a server has made, kept from one question to the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jar_hash::Hash;
use jar_journal::{SessionId, locked};
use jar_session::redact::{Contents, Known, View};
use jar_session::{Result, Session};

/// When there are more, all are dropped.
const KEPT_VIEWS: usize = 128;
const KEPT_BYTES: usize = 64 << 20;

/// A view is made again once its session has grown, another secret is known, or a text that it replaces is erased.
#[derive(Clone, Default)]
pub struct Views(Arc<Mutex<HashMap<SessionId, Kept>>>);

struct Kept {
    head: (u64, Option<Hash>),
    known: Hash,
    view: Arc<View>,
    bytes: usize,
}

impl Kept {
    /// A replacement would still show what has been erased from its object, whenever that was.
    fn suits(&self, session: &Session, known: &Known) -> bool {
        let history = session.history();
        let is_erased = |hash: &Hash| history.stored_as(hash) != *hash;
        self.head == history.head() && self.known == known.digest() && !self.view.replacements.keys().any(is_erased)
    }
}

impl Views {
    pub(super) fn of(&self, session: &Session, known: &Known) -> Result<Arc<View>> {
        if let Some(kept) = locked(&self.0).get(&session.id())
            && kept.suits(session, known)
        {
            return Ok(kept.view.clone());
        }
        let head = session.history().head();
        let view = Arc::new(Contents::of(session, head.0, &[], true)?.view(known)?);
        let bytes = view.replacements.values().map(|replacement| replacement.len()).sum();
        let mut all = locked(&self.0);
        all.remove(&session.id());
        if all.len() >= KEPT_VIEWS || all.values().map(|kept| kept.bytes).sum::<usize>() + bytes > KEPT_BYTES {
            all.clear();
        }
        all.insert(session.id(), Kept { head, known: known.digest(), view: view.clone(), bytes });
        Ok(view)
    }
}
