//! Appending to a live session: one frame and one sync for each step.

use std::collections::HashSet;
use std::sync::Arc;

use jar_hash::Hash;

use crate::catalog::Marker;
use crate::disk::Temp;
use crate::frame::{Compressors, Draft, Frame, Tip};
use crate::head::Head;
use crate::log_file::LogFile;
use crate::{Error, Header, History, Pin, Record, Recovered, Result, SessionId, Store, locked};

/// Bodies of this size or more go to the shared packs.
pub(crate) const PACKED_BODY_BYTES: usize = 32 << 10;

/// The one process that may append to a session. Dropping it ends the lease.
pub struct Writer {
    store: Store,
    history: History,
    /// `None` until a new session's first append.
    log: Option<LogFile>,
    marker: Option<Marker>,
    recovered: Option<Recovered>,
    stopped: bool,
    /// Keeps a branch's ancestors from being collected until its log names them.
    ancestors_pin: Option<Pin>,
    compressors: Compressors,
}

impl Store {
    /// Starts a session, or a branch if `header` has a parent. Its log appears with the first append.
    pub fn create(&self, header: Header) -> Result<Writer> {
        if self.log_path(header.id).exists() {
            return Err(Error::Exists { session: header.id.to_string() });
        }
        if self.has_session(header.id) {
            return Err(self.no_log(header.id));
        }
        let ancestors_pin = header.parent.map(|_| self.lock_shared()).transpose()?;
        let history = self.history_of(header, None)?;
        Ok(Writer { ancestors_pin, ..Writer::new(self, history) })
    }

    /// Like [`Self::create`], but the log is on disk at once, with no events of its own.
    pub fn branch(&self, header: Header) -> Result<Writer> {
        let mut writer = self.create(header)?;
        let _store_lock = self.lock_shared()?;
        writer.publish(&writer.history.header().encode()?)?;
        writer.note_head();
        Ok(writer)
    }

    /// Takes the session's lease, and sets a torn tail aside. Reads only the log's two ends.
    pub fn resume(&self, id: SessionId) -> Result<Writer> {
        let (mut log, own) = self.upgrade(LogFile::lease(self, id)?, self.whole_log(id)?)?;
        let history =
            self.history_of(Header::clone(&own.header), Some(own.with_source(own.source.with_len(own.end()))))?;
        let marker = Some(Marker::place(self, id)?);
        let recovered = log.set_aside_torn_tail(&own)?;
        Ok(Writer { log: Some(log), marker, recovered, ..Writer::new(self, history) })
    }
}

impl Writer {
    fn new(store: &Store, history: History) -> Self {
        Self {
            store: store.clone(),
            history,
            log: None,
            marker: None,
            recovered: None,
            stopped: false,
            ancestors_pin: None,
            compressors: Compressors::default(),
        }
    }

    pub fn id(&self) -> SessionId {
        self.history.id()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The number of events, and the address of the last.
    pub fn head(&self) -> (u64, Option<Hash>) {
        self.history.head()
    }

    /// It sees every append at once, and so do its clones.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// The torn tail that resuming set aside. The user should be told.
    pub fn recovered(&self) -> Option<&Recovered> {
        self.recovered.as_ref()
    }

    /// True when folding the events since the last checkpoint costs more than loading a new one would.
    pub fn checkpoint_due(&self) -> bool {
        self.history.checkpoint_due()
    }

    /// Makes `records` and `bodies` durable, wholly or not at all, and returns the records' addresses.
    ///
    /// With no records, nothing is written. After a failure every later append is refused.
    pub fn append(&mut self, records: &[Record], bodies: &[(Hash, Arc<[u8]>)]) -> Result<Vec<Hash>> {
        if self.stopped {
            return Err(Error::Stopped { session: self.id().to_string() });
        }
        if records.is_empty() {
            return Ok(Vec::new());
        }
        self.stopped = true;
        let addresses = self.append_frame(records, bodies)?;
        self.stopped = false;
        Ok(addresses)
    }

    /// Ends the lease. Unlike a drop, it notices a log that was removed since the last append, and puts it back.
    pub fn close(self) -> Result<()> {
        self.log.as_ref().filter(|_| !self.stopped).map_or(Ok(()), LogFile::check_in_place)
    }

    fn append_frame(&mut self, records: &[Record], bodies: &[(Hash, Arc<[u8]>)]) -> Result<Vec<Hash>> {
        self.log.as_ref().map_or(Ok(()), LogFile::check_in_place)?;
        let _store_lock = self.store.lock_shared()?;
        let tip = self.history.own().map_or_else(|| Tip::before(self.history.header()), |own| own.tip());
        let mut draft = Draft::after(tip);
        let addresses = records.iter().map(|record| Ok(draft.push_record(&record.encode()?))).collect::<Result<_>>()?;
        let inlined = self.place_bodies(bodies, &mut draft)?;
        let frame = self.write(draft)?;
        let own = self.history.own().expect("a log that was written to is part of its history");
        for hash in &inlined {
            locked(&own.bodies).insert(hash, &frame);
        }
        self.history.appended(&own, frame);
        self.note_head();
        Ok(addresses)
    }

    fn note_head(&self) {
        let used_ms = self.store.next_use(self.history.updated_ms());
        self.store.note_head(&Head::new(self.history.header(), self.head(), used_ms));
    }

    /// Makes the large bodies durable in packs, adds the new small ones to `draft`, and returns those.
    fn place_bodies(&self, bodies: &[(Hash, Arc<[u8]>)], draft: &mut Draft) -> Result<HashSet<Hash>> {
        let (own, packs) = (self.history.own(), self.store.packs().writer());
        let mut inlined = HashSet::new();
        self.store.packs().redactions().refresh()?;
        for (hash, body) in bodies.iter().filter(|(hash, _)| !self.history.is_redacted(hash)) {
            if body.len() >= PACKED_BODY_BYTES {
                expect_hash(hash, packs.put(body)?)?;
            } else if own.as_ref().is_none_or(|own| own.locate_known(hash).is_none()) && inlined.insert(*hash) {
                expect_hash(hash, Hash::of(body))?;
                draft.push_body(hash, body);
            }
        }
        packs.commit()?;
        Ok(inlined)
    }

    fn write(&mut self, draft: Draft) -> Result<Frame> {
        let compressed = draft.compress(&self.compressors)?;
        if let Some(log) = &mut self.log {
            let (frame, bytes) = compressed.place(log.len());
            return log.append(&bytes).map(|()| frame);
        }
        let header = self.history.header().encode()?;
        let (frame, bytes) = compressed.place(header.len() as u64);
        self.publish(&[header, bytes].concat()).map(|()| frame)
    }

    fn publish(&mut self, bytes: &[u8]) -> Result<()> {
        self.store.packs().format().mark()?;
        self.store.prepare()?;
        let marker = self.marker.insert(Marker::place(&self.store, self.history.id())?);
        let temp = Temp::create(&self.store.sessions_dir())?;
        temp.file().write_at(0, bytes)?;
        let log = LogFile::publish_new(&self.store, self.history.id(), temp)?;
        marker.published();
        self.history.set_own(self.store.open_log(self.id())?);
        self.log = Some(log);
        self.ancestors_pin = None;
        Ok(())
    }

    #[cfg(test)]
    pub(crate) fn break_writes(&mut self) {
        self.log.as_mut().unwrap().break_writes();
    }
}

pub(crate) fn expect_hash(claimed: &Hash, actual: Hash) -> Result<()> {
    if *claimed == actual { Ok(()) } else { Err(Error::WrongHash { hash: *claimed }) }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Writer").field(&self.history).finish()
    }
}
