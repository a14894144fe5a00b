//! The bodies that a check gives to the rules. It notices when they read text from which a secret was removed.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use jar_events::message::Block;
use jar_events::{Bodies, Event, MissingBody, NewBodies, Text};
use jar_hash::Hash;
use jar_session::Session;
use jar_session::step::Earlier;

const LARGE_BYTES: usize = 32 << 10;
/// The rules compare a call with those just before it.
const KEPT_BODIES: usize = 64;

type Body = (Hash, Arc<[u8]>);

/// A response's text and the arguments of its calls, which the rules are about to read. Unpacking them is dear.
///
/// What cannot be read is left out, and is reported when the rules ask for it.
pub(super) fn read_ahead(session: &Session, event: &Event) -> Vec<Body> {
    let Event::ModelResponse(response) = event else { return Vec::new() };
    let read = |block: &Block<Text>| match block {
        Block::Text { text, .. } | Block::ToolCall { arguments: text, .. } if (text.bytes as usize) < LARGE_BYTES => {
            Some((text.hash, session.bytes(text.hash).ok()?))
        }
        _ => None,
    };
    response.blocks.iter().filter_map(read).take(KEPT_BODIES).collect()
}

pub(crate) struct Watched<'a> {
    pub session: &'a Session,
    /// Bodies that the record lacks.
    pub added: NewBodies,
    has_read_redacted: Cell<bool>,
    /// If another build made the recording, most steps read its table of wording, which would be hashed each time.
    last_large: RefCell<Option<Body>>,
    /// The latest first.
    recent: VecDeque<Body>,
}

impl<'a> Watched<'a> {
    pub(crate) fn new(session: &'a Session) -> Self {
        Self {
            session,
            added: NewBodies::default(),
            has_read_redacted: Cell::new(false),
            last_large: RefCell::default(),
            recent: VecDeque::new(),
        }
    }

    pub(super) fn keep(&mut self, bodies: Vec<Body>) {
        for body in bodies {
            self.recent.truncate(KEPT_BODIES - 1);
            self.recent.push_front(body);
        }
    }

    /// Since the last time of asking.
    pub(crate) fn take_redacted(&self) -> bool {
        self.has_read_redacted.take()
    }
}

impl Earlier for Watched<'_> {}

impl Bodies for Watched<'_> {
    fn bytes(&self, hash: Hash) -> Result<Arc<[u8]>, MissingBody> {
        if self.session.history().is_redacted(&hash) {
            self.has_read_redacted.set(true);
        }
        if let Some(bytes) = self.added.get(hash) {
            return Ok(bytes.clone());
        }
        if let Some((_, bytes)) = self.recent.iter().chain(&*self.last_large.borrow()).find(|kept| kept.0 == hash) {
            return Ok(bytes.clone());
        }
        let bytes = self.session.bytes(hash)?;
        if bytes.len() >= LARGE_BYTES {
            self.last_large.replace(Some((hash, bytes.clone())));
        }
        Ok(bytes)
    }
}
