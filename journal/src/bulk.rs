//! Writing many events at once, for imports. Nothing is visible before `finish`, and then all of it is.

use std::collections::HashSet;
use std::sync::Arc;

use jar_hash::Hash;

use crate::batcher::Batcher;
use crate::catalog::Marker;
use crate::disk::Temp;
use crate::frame::Tip;
use crate::head::Head;
use crate::log_file::LogFile;
use crate::redaction::Redactions;
use crate::writer::{PACKED_BODY_BYTES, expect_hash};
use crate::{Error, Header, PackWriter, Pin, Record, Result, SessionId, Store};

pub struct BulkWriter {
    store: Store,
    header: Header,
    temp: Temp,
    batcher: Batcher,
    packs: PackWriter,
    /// Bodies that must not come back.
    erased: Arc<Redactions>,
    /// The log being extended, leased until it is replaced.
    extended: Option<LogFile>,
    /// The head of a missing log with this id, until the new one has reached it. Nothing less may take its place.
    owed: Option<Head>,
    /// Whether this counts as a use of the session, unlike an import, which keeps the place that its times give it.
    pub(crate) is_use: bool,
    marker: Marker,
    stopped: bool,
    _store_lock: Pin,
}

impl Store {
    /// Starts a new log. A parent named in `header` must be finished before this one is read.
    pub fn create_bulk(&self, header: &Header) -> Result<BulkWriter> {
        if self.log_path(header.id).exists() {
            return Err(Error::Exists { session: header.id.to_string() });
        }
        let bytes = header.encode()?;
        let batcher = Batcher::new(Tip::before(header), bytes.len() as u64, HashSet::new());
        let writer = BulkWriter { owed: self.head(header.id), ..BulkWriter::new(self, header, batcher, None)? };
        writer.temp.file().write_at(0, &bytes)?;
        Ok(writer)
    }

    /// Continues an existing log under its lease, for a source that has grown.
    pub fn extend_bulk(&self, id: SessionId) -> Result<BulkWriter> {
        let mut log = LogFile::lease(self, id)?;
        let own = self.whole_log(id)?;
        log.set_aside_torn_tail(&own)?;
        let own = own.with_source(own.source.with_len(own.end()));
        let batcher = Batcher::new(own.tip(), own.end(), own.body_keys()?);
        let writer = BulkWriter::new(self, &own.header, batcher, Some(log))?;
        own.source.copy(0..own.end(), writer.temp.file())?;
        writer.temp.file().write_at(0, &own.upgraded_header()?)?;
        Ok(writer)
    }
}

impl BulkWriter {
    fn new(store: &Store, header: &Header, batcher: Batcher, extended: Option<LogFile>) -> Result<Self> {
        store.packs().format().mark()?;
        store.prepare()?;
        let marker = Marker::place(store, header.id)?;
        let (_store_lock, temp) = (store.lock_shared()?, Temp::create(&store.sessions_dir())?);
        let (packs, erased) = (store.packs().writer(), store.packs().redactions().refresh()?);
        Ok(Self {
            store: store.clone(),
            header: header.clone(),
            temp,
            batcher,
            packs,
            erased,
            extended,
            owed: None,
            is_use: false,
            marker,
            stopped: false,
            _store_lock,
        })
    }

    pub fn id(&self) -> SessionId {
        self.header.id
    }

    /// The number of events, and the address of the last.
    pub fn head(&self) -> (u64, Option<Hash>) {
        (self.batcher.tip().seq, self.batcher.tip().address)
    }

    /// Like [`crate::Writer::append`], but nothing is durable yet.
    pub fn append(&mut self, records: &[Record], bodies: &[(Hash, impl AsRef<[u8]>)]) -> Result<Vec<Hash>> {
        self.check_running()?;
        if records.is_empty() {
            return Ok(Vec::new());
        }
        self.stopped = true;
        let mut sink = |offset, bytes: &[u8]| self.temp.file().write_at(offset, bytes);
        let mut addresses = Vec::with_capacity(records.len());
        for (index, record) in records.iter().enumerate() {
            addresses.push(self.batcher.push_record(record.flags, &record.encode()?, &mut sink)?);
            self.owed.take_if(|owed| owed.address.as_ref() == addresses.last());
            // Bodies go with the first record, so that a branch cut anywhere after it has them.
            for (hash, body) in bodies.iter().filter(|(hash, _)| index == 0 && !self.erased.covers(hash)) {
                place_body(&mut self.batcher, &self.packs, hash, body.as_ref())?;
            }
        }
        self.stopped = false;
        Ok(addresses)
    }

    /// Syncs the packs and then the log, and publishes it. Returns the head.
    pub fn finish(mut self) -> Result<(u64, Option<Hash>)> {
        self.check_running()?;
        let (id, head, time_ms) = (self.id(), self.head(), self.batcher.tip().time_ms);
        if self.owed.is_some() {
            return Err(Error::Exists { session: id.to_string() });
        }
        self.batcher.finish(&mut |offset, bytes| self.temp.file().write_at(offset, bytes))?;
        self.packs.commit()?;
        let used_ms = if self.is_use { self.store.next_use(time_ms) } else { self.store.earlier_use(time_ms) };
        let used_ms = self.store.head(id).map_or(used_ms, |before| before.used_ms.max(used_ms));
        // The new file stays locked until its head is noted, so that no later head is overwritten.
        let _lease = match &self.extended {
            Some(log) => log.replace_with(self.temp)?,
            None => LogFile::publish_new(&self.store, id, self.temp)?,
        };
        self.store.note_head(&Head::new(&self.header, head, used_ms));
        self.marker.published();
        Ok(head)
    }

    fn check_running(&self) -> Result<()> {
        if self.stopped { Err(Error::Stopped { session: self.id().to_string() }) } else { Ok(()) }
    }
}

fn place_body(batcher: &mut Batcher, packs: &PackWriter, hash: &Hash, body: &[u8]) -> Result<()> {
    if body.len() >= PACKED_BODY_BYTES {
        expect_hash(hash, packs.put(body)?)?;
    } else if !batcher.holds(hash) {
        expect_hash(hash, Hash::of(body))?;
        batcher.push_body(hash, body);
    }
    Ok(())
}
